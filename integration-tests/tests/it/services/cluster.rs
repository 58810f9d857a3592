//! The services as separate processes.

use crate::project::Project;
use crate::server::Service;

/// The three services of one project.
pub(super) struct Cluster {
    pub(super) gateway: Service,
    pub(super) rewriter: Service,
    pub(super) selector: Service,
    pub(super) project: Project,
}

impl Cluster {
    pub(super) fn start(project: Project) -> Self {
        let rewriter = Service::start("noctua-rewriter", &project, &[]);
        let selector = Service::start("noctua-source-selector", &project, &[]);
        let gateway = Service::gateway(&project, &rewriter.url, &selector.url);
        Self { gateway, rewriter, selector, project }
    }
}

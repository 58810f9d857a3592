//! Where a command runs: in a project's embedded services, or against a deployment.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::{Args, ValueHint};
use noctua_api::v1::gateway_service_server::{GatewayService, GatewayServiceServer};
use noctua_api::{CaptureClient, DenormalizerClient, GatewayClient, HistoryClient};
use noctua_auto_denormalizer::Denormalizer;
use noctua_gateway::Peers;
use noctua_history::Recorder;
use noctua_query_history_ingester::Ingester;
use noctua_runtime::{Catalog, Models, Project, Server};
use tonic::transport::Channel;

use crate::failure::Failure;
use crate::report::Report;
use crate::terminal::note;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Target {
    /// The project's folder [default: the current one]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) project: Option<PathBuf>,
    /// Use a running server, such as http://127.0.0.1:7420, instead of the embedded services
    #[arg(long, global = true, value_name = "URL", value_hint = ValueHint::Url)]
    pub(crate) server: Option<String>,
    #[arg(skip)]
    history: OnceLock<EmbeddedHistory>,
}

impl Target {
    /// The embedded services of the project in `folder`.
    pub(crate) fn local(folder: &Path) -> Self {
        Self { project: Some(folder.to_owned()), server: None, history: OnceLock::new() }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.project.as_deref().unwrap_or(Path::new("."))
    }

    /// For a command that works on the project's own files, and so must not seem to reach a server.
    pub(crate) fn require_local(&self, command: &str) -> Result<(), Failure> {
        if self.server.is_none() {
            return Ok(());
        }
        let report = Report::new(format!("`{command}` works on a project, not through a server"));
        Err(Failure::Usage(Box::new(report.help(Some("drop --server, or use --project DIR")))))
    }

    pub(crate) async fn gateway(&self) -> Result<GatewayClient, Failure> {
        match &self.server {
            Some(url) => Ok(noctua_api::gateway_client(noctua_runtime::connect(url)?)),
            None => Ok(embed(self, &self.existing_project()?).await?.client()),
        }
    }

    pub(crate) async fn capture(&self) -> Result<CaptureClient, Failure> {
        Ok(noctua_api::capture_client(match &self.server {
            Some(url) => noctua_runtime::connect(url)?,
            None => with_capture(Server::new(), &self.existing_project()?).await?.in_memory(),
        }))
    }

    pub(crate) async fn denormalizer(&self) -> Result<DenormalizerClient, Failure> {
        match &self.server {
            Some(url) => Ok(noctua_api::denormalizer_client(noctua_runtime::connect(url)?)),
            None => embedded_denormalizer(self, &self.existing_project()?).await,
        }
    }

    pub(crate) async fn history(&self) -> Result<HistoryClient, Failure> {
        Ok(noctua_api::history_client(match &self.server {
            Some(url) => noctua_runtime::connect(url)?,
            None => {
                let history = self.embedded_history(&self.existing_project()?);
                if let Err(error) = history.recorder.flush().await {
                    note!("the latest queries may be missing: {error}");
                }
                history.channel.clone()
            }
        }))
    }

    /// This process's query history, which the first call starts.
    pub(crate) fn embedded_history(&self, project: &Project) -> &EmbeddedHistory {
        self.history.get_or_init(|| {
            let ingester = Ingester::new(project);
            let channel = Server::new().with(ingester.service()).in_memory();
            EmbeddedHistory {
                recorder: Recorder::start(project, channel.clone()),
                ingester,
                channel,
            }
        })
    }

    /// Sees that the queries which this process ran are not forgotten when it ends.
    pub(crate) async fn close(&self) {
        if let Some(history) = self.history.get() {
            history.recorder.clone().close().await;
        }
    }

    /// Refuses a folder that is no project, where starting the services would leave a catalog.
    pub(crate) fn existing_project(&self) -> Result<Project, Failure> {
        let project = Project::open(self.folder())?;
        let folder = project.folder();
        if folder.join(".noctua").exists()
            || project.config().catalog != Catalog::default()
            || !project.model_files()?.is_empty()
        {
            return Ok(project);
        }
        let help = "name one with --project DIR, or make one with `noctua init` or `noctua demo`";
        Err(Report::new(format!("no project in {}", folder.display())).help(Some(help)).into())
    }
}

/// An auto-denormalizer in this process, which does only what it is asked.
pub(crate) async fn embedded_denormalizer(
    target: &Target,
    project: &Project,
) -> Result<DenormalizerClient, Failure> {
    let ingester = target.embedded_history(project).channel.clone();
    let (models, denormalizer) =
        (Models::watch(project)?, Denormalizer::open(project, ingester).await?);
    let server = Server::new().with(noctua_auto_denormalizer::service(denormalizer, models));
    Ok(noctua_api::denormalizer_client(server.in_memory()))
}

/// Adds incremental capture, which is apart so that no query waits for the state database.
pub(crate) async fn with_capture(server: Server, project: &Project) -> Result<Server, Failure> {
    let (lake, state) = (project.open_lake().await?, project.open_state().await?);
    Ok(server.with(noctua_incremental_capture::service(lake, state)))
}

/// An ingester in this process, the channel to it, and the recorder that feeds it.
pub(crate) struct EmbeddedHistory {
    pub(crate) ingester: Ingester,
    pub(crate) channel: Channel,
    pub(crate) recorder: Recorder,
}

/// The services that answer queries, in this process, joined by in-memory channels.
pub(crate) struct Embedded<Gateway> {
    /// The rewriter and the source selector.
    pub(crate) peers: Server,
    pub(crate) gateway: GatewayServiceServer<Gateway>,
    pub(crate) models: Models,
}

pub(crate) async fn embed(
    target: &Target,
    project: &Project,
) -> Result<Embedded<impl GatewayService + use<>>, Failure> {
    let (models, lake) = (Models::watch(project)?, project.open_lake().await?);
    let peers = Server::new()
        .with(noctua_rewriter::service(models.clone()))
        .with(noctua_source_selector::service(project, models.clone(), lake.clone()));
    let link = peers.clone().linked();
    let links = Peers { rewriter: link.clone(), source_selector: link };
    let recorder = Some(target.embedded_history(project).recorder.clone());
    let gateway = noctua_gateway::service(project, models.clone(), lake, links, recorder)
        .map_err(Failure::new)?;
    Ok(Embedded { peers, gateway, models })
}

impl<Gateway: GatewayService> Embedded<Gateway> {
    /// A client for the project's owner.
    pub(crate) fn client(self) -> GatewayClient {
        noctua_api::gateway_client(Server::new().with(self.gateway).in_memory())
    }
}

//! Clearing up that takes requests, and so cannot be done while something is dropped.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;
use tracing::debug;

const PATIENCE: Duration = Duration::from_secs(10);

static CHORES: LazyLock<TaskTracker> = LazyLock::new(|| {
    let chores = TaskTracker::new();
    // Closed, it can be waited on whenever it is empty, and still takes more.
    chores.close();
    chores
});

/// Does the work in the background. A failure only leaves something behind.
pub fn later<E: std::fmt::Display>(work: impl Future<Output = Result<(), E>> + Send + 'static) {
    if let Ok(runtime) = Handle::try_current() {
        let work = async { work.await.unwrap_or_else(|error| debug!("cannot clear up: {error}")) };
        CHORES.spawn_on(work, &runtime);
    }
}

/// Gives what is being cleared up some seconds to finish, for a process that is about to end.
pub async fn finish() {
    let _ = tokio::time::timeout(PATIENCE, CHORES.wait()).await;
}

//! The user's job as a process, with those that it starts.

use std::io::{self, IsTerminal};
use std::process::ExitStatus;

use tokio::process::{Child, Command};

/// A script that is stopped would leave its steps running, so a job leads a process group, which is
/// signalled whole. At a terminal it cannot, as only the foreground group may read there.
pub(super) struct Job {
    child: Child,
    group: Option<u32>,
}

impl Job {
    pub(super) fn start(command: &mut Command) -> io::Result<Self> {
        let apart = !io::stdin().is_terminal();
        #[cfg(unix)]
        if apart {
            command.process_group(0);
        }
        let child = command.spawn()?;
        Ok(Self { group: child.id().filter(|_| apart), child })
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Asks the job to stop, and kills what is left of it once `patience` ends.
    #[cfg(unix)]
    pub(super) async fn stop(mut self, patience: impl Future<Output = ()>) {
        use nix::sys::signal::Signal;
        const POLL: std::time::Duration = std::time::Duration::from_millis(50);

        self.signal(Some(Signal::SIGTERM));
        let ended = async {
            let _ = self.wait().await;
            while self.signal(None) {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::select! {
            () = ended => return,
            () = patience => {}
        }
        self.signal(Some(Signal::SIGKILL));
        let _ = self.wait().await;
    }

    #[cfg(not(unix))]
    pub(super) async fn stop(mut self, _: impl Future<Output = ()>) {
        let _ = self.child.kill().await;
    }

    /// Says whether any process was there. A group's id is not used again while it has a member, and
    /// a job that has been waited for has no id.
    #[cfg(unix)]
    fn signal(&self, signal: Option<nix::sys::signal::Signal>) -> bool {
        let group = self.group.map(|id| -id.cast_signed());
        let id = group.or(self.child.id().map(u32::cast_signed));
        id.is_some_and(|id| nix::sys::signal::kill(nix::unistd::Pid::from_raw(id), signal).is_ok())
    }
}

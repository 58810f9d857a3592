//! `noctua capture run`: a job between a capture and its commit.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitStatus;
use std::time::Duration;
use std::{future, io};

use clap::Args;
use noctua_api::{CaptureClient, ErrorKind, v1};
use noctua_runtime::stop_signals;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::time::{Instant, sleep, timeout};
use tonic::Status;

use super::environment;
use super::job::Job;
use super::json::Captured;
use super::request::{Request, duration, duration_message};
use crate::failure::Failure;
use crate::report::Report;
use crate::terminal::note;

/// How long a job gets to stop by itself: under the 30 seconds that orchestrators give this process.
const PATIENCE: Duration = Duration::from_secs(20);
/// So many renewals in a row must fail for a capture to be lost.
const RENEWALS: u32 = 10;
const RETRY_COMMIT_AFTER: Duration = Duration::from_secs(1);
const NOTHING_MOVED: &str = "no checkpoint moved, so the next run gets the same changes";

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    request: Request,
    /// Do not run the job if no table changed
    #[arg(long)]
    skip_unchanged: bool,
    /// How long the capture stays open if this process is killed or loses its server
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "5m")]
    lease: Duration,
    /// The job and its arguments. It finds the change in NOCTUA_CHANGE_TABLE and other variables
    #[arg(last = true, required = true, value_name = "COMMAND")]
    job: Vec<OsString>,
}

/// A capture that this process keeps open.
struct Held {
    client: CaptureClient,
    id: String,
    lease: Duration,
}

impl Run {
    pub(super) async fn run(self, client: &mut CaptureClient) -> Result<(), Failure> {
        let Self { request, skip_unchanged, lease, job } = self;
        let mut stop_asked = stop_signals().map_err(Failure::new)?;
        let limit = request.timeout;
        let request =
            v1::CaptureRequest { timeout: Some(duration_message(lease)), ..request.into_message() };
        let captured = tokio::select! {
            response = client.capture(request) => Captured::from(response?.into_inner()),
            () = stop_asked() => return Err(given_up("the capture was interrupted").into()),
        };
        let held = Held { client: client.clone(), id: captured.id.clone(), lease };

        if skip_unchanged && !captured.changed {
            note!("nothing changed, so the job was not run");
        } else if let Err(failure) = held.during(&job, &captured, limit, &mut stop_asked).await {
            // The job's failure is the one to report, and the capture times out by itself.
            let aborting = timeout(PATIENCE, client.abort(v1::AbortRequest { id: held.id }));
            if !matches!(aborting.await, Ok(Ok(_))) {
                note!("note: capture {} could not be aborted", captured.id);
            }
            return Err(failure);
        }
        tokio::select! {
            committed = held.commit() => committed,
            () = stop_asked() => Err(held.uncommitted("interrupted")),
        }
    }
}

impl Held {
    /// Runs the job to its end, or stops it once there is no point in its going on.
    async fn during(
        &self,
        job: &[OsString],
        captured: &Captured,
        limit: Option<Duration>,
        stop_asked: &mut impl AsyncFnMut(),
    ) -> Result<(), Failure> {
        let (mut child, _file) = start(job, captured)?;
        let out_of_time = async {
            let Some(limit) = limit else { return future::pending().await };
            sleep(limit).await;
            given_up(format!("the job timed out after {}", humantime::format_duration(limit)))
        };
        let report = tokio::select! {
            // A job may exit with 0 on the very signal that cut it short.
            biased;
            () = stop_asked() => given_up("the job was interrupted"),
            report = out_of_time => report,
            status = child.wait() => return judge(status.map_err(Failure::new)?),
            lost = self.keep_open() => given_up(format!("the job was stopped: {lost}")),
        };
        child.stop(async { timeout(PATIENCE, stop_asked()).await.unwrap_or_default() }).await;
        Err(report.into())
    }

    /// Renews the capture until the service says that it is closed.
    async fn keep_open(&self) -> noctua_api::Error {
        let (mut client, period) = (self.client.clone(), self.lease / RENEWALS);
        let request =
            v1::RenewRequest { id: self.id.clone(), timeout: Some(duration_message(self.lease)) };
        loop {
            sleep(period).await;
            if let Ok(Err(status)) = timeout(self.lease / 2, client.renew(request.clone())).await
                && !may_pass(&status)
            {
                return status.into();
            }
        }
    }

    /// A commit may be repeated, so it is tried for as long as the capture may still be open.
    async fn commit(&self) -> Result<(), Failure> {
        let (mut client, started) = (self.client.clone(), Instant::now());
        loop {
            match client.commit(v1::CommitRequest { id: self.id.clone() }).await {
                Ok(_) => return Ok(()),
                Err(status) if !may_pass(&status) => return Err(status.into()),
                Err(status) if started.elapsed() >= self.lease => {
                    return Err(self.uncommitted(&noctua_api::Error::from(status).message));
                }
                Err(_) => sleep(RETRY_COMMIT_AFTER).await,
            }
        }
    }

    fn uncommitted(&self, cause: &str) -> Failure {
        let help = format!("`noctua capture commit {}` commits it, or says why not", self.id);
        let message = format!("the job succeeded, but its capture may not be committed: {cause}");
        Report::new(message).help(Some(help)).into()
    }
}

/// The file that describes the capture is deleted when dropped.
fn start(job: &[OsString], captured: &Captured) -> Result<(Job, NamedTempFile), Failure> {
    let describe = || -> io::Result<_> {
        let mut file = NamedTempFile::with_suffix(".json")?;
        file.write_all(captured.to_string().as_bytes())?;
        Ok(file)
    };
    let file = describe().map_err(Failure::file("write to", &std::env::temp_dir()))?;
    let (program, arguments) = job.split_first().expect("clap requires a command");
    let mut command = Command::new(program);
    environment::apply(command.args(arguments), captured, file.path());
    Ok((Job::start(&mut command).map_err(Failure::file("run", program.as_ref()))?, file))
}

/// A job's failure is passed on as the status that a shell would give it.
fn judge(status: ExitStatus) -> Result<(), Failure> {
    if status.success() {
        return Ok(());
    }
    let code = status.code();
    #[cfg(unix)]
    let code = code.or(std::os::unix::process::ExitStatusExt::signal(&status).map(|n| 128 + n));
    let code = code.and_then(|code| code.try_into().ok()).unwrap_or(1);
    Err(Failure::Job(Box::new(given_up(format!("the job failed ({status})"))), code))
}

/// Whether the fault may be in reaching the service or its database, and not in the capture.
fn may_pass(status: &Status) -> bool {
    status.details().is_empty()
        || noctua_api::Error::from(status.clone()).kind == ErrorKind::Unavailable
}

fn given_up(message: impl ToString) -> Report {
    Report::new(message).help(Some(NOTHING_MOVED))
}

//! Starting a process: its threads, and the flags that every service takes.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{panic, thread};

use noctua_sql::STACK_BYTES;
use tracing::Span;

use crate::telemetry::Telemetry;
use crate::{Error, Exposure, Gate, Models, Project, Server};

/// Runs a future on a tokio runtime whose every thread has the stack that deep SQL needs.
pub fn block_on<F: Future<Output: Send>>(
    start: impl FnOnce() -> F + Send,
) -> io::Result<F::Output> {
    // Dependencies bring two providers, and rustls panics rather than choose. One may be chosen already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    // The main thread's stack is the system's choice, so the future gets a thread of its own.
    let output = thread::scope(|scope| {
        let thread = thread::Builder::new().name("noctua".into()).stack_size(STACK_BYTES);
        let running = thread.spawn_scoped(scope, || runtime.block_on(async { start().await }))?;
        Ok(running.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    });
    // Abandoned work must not keep the process alive.
    runtime.shutdown_background();
    output
}

/// Runs work that does not yield, off the threads that serve calls. A panic in it is an error.
pub async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, noctua_api::Error> {
    let span = Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work))
        .await
        .map_err(noctua_api::Error::internal)
}

/// The flags of a service's own binary, which gives `listen` its default.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// The project's folder
    #[arg(long, env = "NOCTUA_PROJECT", value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// The address to serve on; port 0 takes any free port
    #[arg(long, env = "NOCTUA_LISTEN", value_name = "ADDRESS", required = false)]
    listen: SocketAddr,
    #[command(flatten)]
    exposure: Exposure,
}

impl Options {
    /// The whole of a service's `main`: serves what `build` gives until told to stop.
    pub fn serve(
        self,
        build: impl AsyncFnOnce(&Project, Models) -> Result<Server, Error> + Send,
    ) -> ExitCode {
        self.serve_with_gate(async |project, models, _| build(project, models).await)
    }

    /// As [`Self::serve`], for a service that opens more ports.
    pub fn serve_with_gate(
        self,
        build: impl AsyncFnOnce(&Project, Models, &Gate) -> Result<Server, Error> + Send,
    ) -> ExitCode {
        self.run(async |project, gate| {
            let models = Models::watch(project)?;
            models.require_valid()?;
            build(project, models, gate).await
        })
    }

    /// As [`Self::serve`], for a service that no fault in the model should keep from starting.
    pub fn serve_without_model(
        self,
        build: impl AsyncFnOnce(&Project) -> Result<Server, Error> + Send,
    ) -> ExitCode {
        self.run(async |project, _| build(project).await)
    }

    fn run(
        self,
        build: impl AsyncFnOnce(&Project, &Gate) -> Result<Server, Error> + Send,
    ) -> ExitCode {
        let program = std::env::current_exe().unwrap_or_default();
        let name = program.file_stem().and_then(|name| name.to_str()).unwrap_or("noctua");
        let outcome = block_on(|| async {
            let telemetry = Telemetry::start(name, "warn,noctua=info")?;
            let project = Project::open(&self.project)?;
            let gate = Gate::open(&project, &self.exposure)?;
            let served = build(&project, &gate).await?.behind(&gate).serve(self.listen).await;
            telemetry.finish().await;
            served
        });
        match outcome {
            Ok(Ok(())) => return ExitCode::SUCCESS,
            Ok(Err(error)) => eprintln!("error: {error}"),
            Err(error) => eprintln!("error: cannot start threads: {error}"),
        }
        ExitCode::FAILURE
    }
}

//! Being asked to stop, which a stream with no end of its own must hear of.

use std::{future, io};

use tokio::sync::watch;
use tonic::Request;

/// Whether the server that took a call is stopping.
#[derive(Clone, Debug)]
pub struct Stopping(pub(crate) Option<watch::Receiver<bool>>);

impl Stopping {
    /// That of a request's server. One that serves in memory never stops.
    pub fn of<T>(request: &Request<T>) -> Self {
        request.extensions().get().cloned().unwrap_or(Self(None))
    }

    /// Waits until the server is asked to stop.
    pub async fn asked(self) {
        let Some(mut stopping) = self.0 else { return future::pending().await };
        // It fails only once the server is gone, which is as good.
        let _ = stopping.wait_for(|asked| *asked).await;
    }
}

/// Catches SIGTERM and ctrl-c from now on, and gives a way to wait for the next one.
#[cfg(unix)]
pub fn stop_signals() -> io::Result<impl AsyncFnMut()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Catches ctrl-c from now on, and gives a way to wait for the next one.
#[cfg(windows)]
pub fn stop_signals() -> io::Result<impl AsyncFnMut()> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move || interrupt.recv().await.unwrap_or_default())
}

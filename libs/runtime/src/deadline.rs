//! The caller's deadline, which tonic enforces only until a response begins and does not pass on.

use std::time::Duration;

use noctua_api::Error;
use tokio::time::{Instant, timeout_at};
use tonic::Request;

/// Ends the call just before tonic would, since tonic reports CANCELLED.
const MARGIN: Duration = Duration::from_millis(5);

/// When the caller stops waiting, if ever.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    /// The deadline in a request's `grpc-timeout` header.
    pub fn of<T>(request: &Request<T>) -> Self {
        let header = request.metadata().get("grpc-timeout");
        let timeout = header.and_then(|value| parse(value.to_str().ok()?));
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout.saturating_sub(MARGIN))))
    }

    /// This, or `time` from now if that is sooner.
    #[must_use]
    pub fn within(self, time: Duration) -> Self {
        Self(self.0.into_iter().chain(Instant::now().checked_add(time)).min())
    }

    /// A request to another service, which carries the time that is left, and the trace.
    pub fn request<T>(self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        crate::telemetry::carry(request.metadata_mut());
        if let Some(end) = self.0 {
            request.set_timeout(end.saturating_duration_since(Instant::now()));
        }
        request
    }

    /// Does the work, or drops it when the deadline passes.
    pub async fn bound<T>(self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        match self.0 {
            Some(end) => timeout_at(end, work).await.map_err(|_| Error::deadline())?,
            None => work.await,
        }
    }
}

/// gRPC writes a timeout as at most eight digits and a unit.
fn parse(timeout: &str) -> Option<Duration> {
    let (digits, unit) = timeout.split_at_checked(timeout.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok().filter(|_| digits.len() <= 8)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_unit_and_nothing_else() {
        let read = ["2H", "2M", "2S", "2m", "2u", "2n"].map(|text| parse(text).unwrap().as_nanos());
        assert_eq!(read, [7_200_000_000_000, 120_000_000_000, 2_000_000_000, 2_000_000, 2_000, 2]);
        for text in ["", "S", "2", "2s", "-2S", "2é", "123456789H"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}

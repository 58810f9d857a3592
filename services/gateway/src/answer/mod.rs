//! Streaming an answer: a header, then the rows, in messages that any gRPC client accepts.

mod ipc;
mod output;
mod rows;
mod shape;
mod spool;

use std::sync::LazyLock;

use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use noctua_api::v1::query_response::Part;
use noctua_api::{Error, ErrorKind, all, v1};
use noctua_runtime::Deadline;
use noctua_runtime::telemetry::Counter;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use tracing::{Instrument, debug, info_span};

use self::output::Parts;
pub(crate) use self::output::{Output, Whole};
use crate::attempts::advise;
use crate::discretion::Discretion;
use crate::plan::Plan;
use crate::witness::Witness;

static SCANS: LazyLock<Counter> =
    LazyLock::new(|| Counter::new("noctua.scans", "Event sources in answers, by what served them"));

/// gRPC's default limit on a message, less room for what wraps a part.
const PART_BYTES: usize = (4 << 20) - 1024;

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Arrow,
    Rows,
}

/// A running query.
pub(crate) struct Answer {
    header: v1::Header,
    parts: Parts,
}

impl Answer {
    pub(crate) fn new(plan: Plan, output: Output) -> Self {
        let sources = plan.selection.sources.clone();
        let (watermark, model_version) = (plan.watermark(), plan.model_version.clone());
        let told = plan.told();
        let header = v1::Header {
            columns: all(output.columns.clone()),
            watermark: watermark.map(|cut| cut.to_string()),
            model_version,
            sources: all(told.sources),
            rejections: all(told.rejections),
            pins: all(told.pins),
            cached: output.is_cached,
        };
        let parts = output.into_parts().map_err(move |error| advise(&sources, error));
        Self { header, parts: parts.boxed() }
    }

    /// The answer's messages. The engine stops, and the query's `place` is free, when they are
    /// dropped or the deadline passes.
    pub(crate) fn stream(
        self,
        encoding: Encoding,
        deadline: Deadline,
        witness: Witness,
        discretion: Discretion,
        place: OwnedSemaphorePermit,
    ) -> BoxStream<'static, Result<v1::QueryResponse, Status>> {
        let (sender, receiver) = mpsc::channel(1);
        // A task of its own, so that the deadline holds even while the client is not reading.
        let work = async move {
            let _place = place;
            tokio::select! {
                sent = deadline.bound(self.send(encoding, &sender, &witness)) => {
                    sent.inspect_err(|error| witness.failed(error))
                }
                () = sender.closed() => Ok(()),
            }
        };
        let task = tokio::spawn(work.instrument(info_span!("execute")));
        // Whatever ends the task early, a panic included, must not pass for the end of the rows.
        let failure = stream::once(task).filter_map(move |ended| async move {
            let error = ended.unwrap_or_else(|panic| Err(Error::internal(panic))).err()?;
            Some(Err(discretion.tell(error).into()))
        });
        let parts = ReceiverStream::new(receiver);
        parts.map(|part| Ok(v1::QueryResponse { part: Some(part) })).chain(failure).boxed()
    }

    async fn send(
        mut self,
        encoding: Encoding,
        sender: &mpsc::Sender<Part>,
        witness: &Witness,
    ) -> Result<(), Error> {
        // Sending fails only once the client has gone, which `stream` watches for.
        let send = async |parts: Vec<Part>| {
            for part in parts {
                sender.send(part).await.unwrap_or_default();
            }
        };
        let cached = self.header.cached;
        count_scans(&self.header);
        send(vec![Part::Header(self.header)]).await;
        while let Some(part) = self.parts.try_next().await? {
            let count = ipc::rows(&part)?;
            send(match encoding {
                Encoding::Arrow => vec![Part::Arrow(part)],
                Encoding::Rows => rows::parts(&ipc::decode(&part)?)?,
            })
            .await;
            witness.sent(count);
        }
        witness.answered(cached);
        debug!(cached, "answered");
        Ok(())
    }
}

fn count_scans(header: &v1::Header) {
    let word = |truth| if truth { "true" } else { "false" };
    for source in &header.sources {
        let kind = match source.kind() {
            v1::SourceKind::Rollup => "rollup",
            v1::SourceKind::DimensionSet => "dimension_set",
            v1::SourceKind::Live | v1::SourceKind::Unspecified => "live",
        };
        SCANS.add(
            1,
            &[("kind", kind), ("hybrid", word(source.hybrid)), ("cached", word(header.cached))],
        );
    }
}

/// What an answer would be like, whose columns have `names` and are as the `engine` gives them.
pub(crate) fn describe(names: Vec<String>, engine: &Schema) -> Result<v1::DescribeResponse, Error> {
    let shape = shape::Shape::new(names, engine)?;
    let arrow = ipc::parts(&shape.empty_batch())?.pop().unwrap_or_default();
    Ok(v1::DescribeResponse { columns: all(shape.columns()), arrow })
}

fn row_too_large(bytes: usize) -> Error {
    let message = format!("a row of the answer takes {bytes} bytes, and the limit is 4 MiB");
    Error::new(ErrorKind::Limit, message).with_help("select fewer columns, or part of a long value")
}

/// The engine made a value that the API cannot carry, such as a date in the year 300,000.
fn unsendable(error: ArrowError) -> Error {
    Error::new(ErrorKind::Execution, format!("cannot send a value of the answer: {error}"))
}

//! `noctua capture`: what changed in tables since a consumer last processed them.

mod environment;
mod job;
mod json;
mod request;
mod run;

use std::io::{self, Write};

use clap::{Args, Subcommand};
use noctua_api::v1::reset_checkpoints_request::Action;
use noctua_api::{CaptureClient, all, v1};
use noctua_sql::TableName;
use serde_json::{Map, json};

use self::request::Request;
pub(super) use self::request::time;
use crate::failure::Failure;
use crate::output::{Cell, Format};
use crate::target::Target;
use crate::terminal::note;

#[derive(Subcommand)]
pub(crate) enum Capture {
    /// Run a job on what changed, and commit if it succeeds
    Run(run::Run),
    /// Open a capture, and print what changed as JSON
    Begin(Request),
    /// Move a capture's checkpoints, once its changes have been processed
    Commit {
        /// The capture, as `begin` printed it
        id: String,
    },
    /// Give a capture up, so that the next one gets the same changes
    Abort {
        /// The capture, as `begin` printed it
        id: String,
    },
    /// List checkpoints and open captures
    List(List),
    /// Move or forget a consumer's checkpoints
    Reset(Reset),
    /// Print a line of JSON whenever a table changes
    Watch(Watch),
}

#[derive(Args)]
pub(crate) struct List {
    /// Only this consumer's
    #[arg(long, value_name = "NAME")]
    consumer: Option<String>,
    /// How to write the list
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Args)]
pub(crate) struct Reset {
    /// Whose checkpoints to reset
    #[arg(long, value_name = "NAME")]
    consumer: String,
    /// A table; may be repeated [default: all that the consumer has a checkpoint for]
    #[arg(long = "table", value_name = "TABLE", num_args = 1..)]
    tables: Vec<TableName>,
    /// Where the next capture starts: everything, now, a snapshot's id, or a time
    #[arg(long, value_name = "PLACE", value_parser = request::start, allow_negative_numbers = true)]
    #[arg(required_unless_present = "forget")]
    to: Option<v1::Start>,
    /// Remove the checkpoints, and the tags that keep their snapshots from expiry
    #[arg(long, conflicts_with = "to")]
    forget: bool,
    /// Abort the consumer's open capture, if it has one
    #[arg(long)]
    takeover: bool,
    /// How to write the consumer's checkpoints
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Args)]
pub(crate) struct Watch {
    /// A table; may be repeated
    #[arg(long = "table", value_name = "TABLE", num_args = 1.., required = true)]
    tables: Vec<TableName>,
    /// Also signal what this consumer has not yet processed
    #[arg(long, value_name = "NAME")]
    consumer: Option<String>,
    /// Stop after the first signal
    #[arg(long)]
    once: bool,
}

impl Capture {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        let client = &mut target.capture().await?;
        match self {
            Self::Run(run) => run.run(client).await,
            Self::Begin(request) => begin(client, request).await,
            Self::Commit { id } => {
                let done = client.commit(v1::CommitRequest { id: id.clone() }).await?.into_inner();
                print_closed(&id, &done.consumer, "committed", done.repeated)
            }
            Self::Abort { id } => {
                let done = client.abort(v1::AbortRequest { id: id.clone() }).await?.into_inner();
                print_closed(&id, &done.consumer, "aborted", done.repeated)
            }
            Self::List(List { consumer, format }) => {
                let listed = client.list_checkpoints(v1::ListCheckpointsRequest { consumer });
                let listed = listed.await?.into_inner();
                print_checkpoints(listed.checkpoints, &listed.open_captures, format)
            }
            Self::Reset(reset) => reset.run(client).await,
            Self::Watch(watch) => watch.run(client).await,
        }
    }
}

async fn begin(client: &mut CaptureClient, request: Request) -> Result<(), Failure> {
    let response = client.capture(request.into_message()).await?.into_inner();
    let captured = json::Captured::from(response);
    if let Err(error) = io::stdout().write_all(captured.to_string().as_bytes()) {
        // With its id unread, the capture would only block its consumer.
        client.abort(v1::AbortRequest { id: captured.id }).await?;
        return Err(Failure::new(format!("the capture was aborted: cannot print it: {error}")));
    }
    Ok(())
}

impl Reset {
    async fn run(self, client: &mut CaptureClient) -> Result<(), Failure> {
        let request = v1::ResetCheckpointsRequest {
            consumer: self.consumer,
            tables: all(self.tables),
            action: Some(self.to.map_or(Action::Forget(self.forget), Action::To)),
            takeover: self.takeover,
        };
        let checkpoints = client.reset_checkpoints(request).await?.into_inner().checkpoints;
        print_checkpoints(checkpoints, &[], self.format)
    }
}

impl Watch {
    async fn run(self, client: &mut CaptureClient) -> Result<(), Failure> {
        let request = v1::WatchRequest { tables: all(self.tables), consumer: self.consumer };
        let mut signals = client.watch(request).await?.into_inner();
        note!("watching for changes");
        while let Some(signal) = signals.message().await? {
            writeln!(io::stdout(), "{}", json::signal(signal))?;
            if self.once {
                break;
            }
        }
        Ok(())
    }
}

fn print_closed(id: &str, consumer: &str, status: &str, repeated: bool) -> Result<(), Failure> {
    let closed = json!({"id": id, "consumer": consumer, "status": status, "repeated": repeated});
    Ok(writeln!(io::stdout(), "{closed}")?)
}

fn print_checkpoints(
    checkpoints: Vec<v1::Checkpoint>,
    open: &[v1::OpenCapture],
    format: Format,
) -> Result<(), Failure> {
    let columns =
        ["consumer", "table", "snapshot_id", "committed_at", "open_capture", "open_until"];
    let mut rows: Vec<_> = checkpoints
        .into_iter()
        .map(|v1::Checkpoint { consumer, table, snapshot_id, commit_time }| {
            let (table, time) = (json::table(table), json::time(commit_time));
            (consumer, [Some(table), json::snapshot(snapshot_id), Some(time)])
        })
        .collect();
    // A consumer's first capture is open before it has any checkpoint.
    for capture in open {
        if rows.iter().all(|(consumer, _)| *consumer != capture.consumer) {
            rows.push((capture.consumer.clone(), [None, None, None]));
        }
    }
    rows.sort();

    let mut writer = format.writer(columns.map(str::to_owned).into(), io::stdout());
    for (consumer, checkpoint) in rows {
        let open = open.iter().find(|capture| capture.consumer == consumer);
        let open =
            [open.map(|open| open.id.clone()), open.map(|open| json::time(open.expire_time))];
        let texts = [Some(consumer)].into_iter().chain(checkpoint).chain(open);
        writer.row(texts.map(|text| text.map_or(Cell::Null, Cell::Text)).collect())?;
    }
    Ok(writer.finish(Map::new())?)
}

//! `noctua query`: streams an answer from the gateway to the output.

use std::env;
use std::io::{self, IsTerminal, Write};

use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use clap::Args;
use noctua_api::v1::query_response::Part;
use noctua_api::v1::{Encoding, QueryRequest, QueryResponse, Setting};
use noctua_api::{CALLER_HEADER, GatewayClient};
use tonic::Streaming;
use tonic::metadata::AsciiMetadataValue;

use super::statement::Statement;
use crate::failure::Failure;
use crate::output::{self, Format, Writer};
use crate::prompt;
use crate::provenance::Provenance;
use crate::target::Target;
use crate::terminal::note;

#[derive(Args)]
pub(crate) struct Query {
    #[command(flatten)]
    statement: Statement,
    /// How to write the rows
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Query {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        let (request, is_given) = self.statement.request()?;
        let mut gateway = target.gateway().await?;
        if is_given {
            print(&mut gateway, request, self.format).await.map(drop)
        } else {
            prompt::run(gateway, request, self.format).await
        }
    }
}

/// Runs a query, writes its answer to stdout, and gives the number of rows. JSON says within
/// itself where they came from. For other formats stderr does, but a script is not told that all
/// was simply read live.
pub(crate) async fn print(
    gateway: &mut GatewayClient,
    request: QueryRequest,
    format: Format,
) -> Result<u64, Failure> {
    let (count, provenance) = write(gateway, request, format, io::stdout()).await?;
    if !matches!(format, Format::Json) && (io::stderr().is_terminal() || !provenance.is_plain()) {
        provenance.lines().iter().for_each(|line| note!("{line}"));
    }
    Ok(count)
}

/// Runs a query, and writes its answer and anything notable about its sources to `out`.
pub(crate) async fn answer(
    gateway: &mut GatewayClient,
    sql: &str,
    settings: &[Setting],
    format: Format,
    mut out: impl Write,
) -> Result<u64, Failure> {
    let (sql, settings) = (sql.to_owned(), settings.to_vec());
    let request = QueryRequest { sql, settings, ..QueryRequest::default() };
    let (count, provenance) = write(gateway, request, format, &mut out).await?;
    if !provenance.is_plain() {
        writeln!(out, "{}", provenance.lines().join("\n"))?;
    }
    Ok(count)
}

async fn write(
    gateway: &mut GatewayClient,
    request: QueryRequest,
    format: Format,
    out: impl Write,
) -> Result<(u64, Provenance), Failure> {
    let sql = &request.sql.clone();
    let request = QueryRequest { encoding: Encoding::Arrow.into(), ..request };
    let mut request = tonic::Request::new(request);
    if let Some(user) = user() {
        request.metadata_mut().insert(CALLER_HEADER, user);
    }
    let response = gateway.query(request).await.map_err(|status| Failure::call(status, sql))?;
    let mut parts = Parts { stream: response.into_inner(), sql };
    let Some(Part::Header(header)) = parts.next().await? else {
        return Err(unreadable("it has no header"));
    };

    let provenance = Provenance::of_answer(&header);
    let columns = header.columns.into_iter().map(|column| column.name).collect();
    let mut writer = format.writer(columns, out);
    let count = parts.copy_rows(&mut writer).await?;
    let mut facts = provenance.to_json();
    facts.insert("cached".to_owned(), header.cached.into());
    writer.finish(facts)?;
    Ok((count, provenance))
}

/// Whom query history is to name as the caller.
fn user() -> Option<AsciiMetadataValue> {
    let named = |variable| env::var(variable).ok().filter(|name| !name.is_empty());
    let name = ["NOCTUA_CALLER", "USER", "USERNAME"].into_iter().find_map(named)?;
    name.as_bytes().try_into().ok()
}

struct Parts<'a> {
    stream: Streaming<QueryResponse>,
    sql: &'a str,
}

impl Parts<'_> {
    async fn next(&mut self) -> Result<Option<Part>, Failure> {
        let message =
            self.stream.message().await.map_err(|error| Failure::call(error, self.sql))?;
        message.map(|message| message.part.ok_or_else(|| unreadable("a part is empty"))).transpose()
    }

    async fn copy_rows(&mut self, writer: &mut Writer<'_>) -> Result<u64, Failure> {
        let malformed = |error: ArrowError| unreadable(&error.to_string());
        let mut count = 0;
        while let Some(part) = self.next().await? {
            let Part::Arrow(bytes) = part else {
                return Err(unreadable("a part is not Arrow"));
            };
            for batch in StreamReader::try_new(&bytes[..], None).map_err(malformed)? {
                for row in batch.and_then(|batch| output::rows(&batch)).map_err(malformed)? {
                    writer.row(row)?;
                    count += 1;
                }
                // A fast engine always has the next part ready, and Ctrl-C would never get a turn.
                tokio::task::yield_now().await;
            }
        }
        Ok(count)
    }
}

fn unreadable(reason: &str) -> Failure {
    Failure::new(format!("cannot read the gateway's answer: {reason}"))
}

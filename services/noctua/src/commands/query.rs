//! `noctua query`: streams an answer from the gateway to the output.

use std::io::{self, Write};

use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use clap::Args;
use noctua_api::GatewayClient;
use noctua_api::v1::query_response::Part;
use noctua_api::v1::{Encoding, QueryRequest, QueryResponse, Setting, Source};
use serde_json::{Map, Value, json};
use tonic::Streaming;

use super::statement::Statement;
use crate::failure::Failure;
use crate::output::{self, Format, Writer};
use crate::prompt;
use crate::target::Target;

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
        let sql = self.statement.sql()?;
        let (mut gateway, settings) = (target.gateway().await?, self.statement.settings);
        match sql {
            Some(sql) => {
                answer(&mut gateway, &sql, &settings, self.format, io::stdout()).await.map(drop)
            }
            None => prompt::run(gateway, settings, self.format).await,
        }
    }
}

/// Runs a query, writes its answer, and gives the number of rows.
pub(crate) async fn answer(
    gateway: &mut GatewayClient,
    sql: &str,
    settings: &[Setting],
    format: Format,
    out: impl Write,
) -> Result<u64, Failure> {
    let encoding = Encoding::Arrow.into();
    let request = QueryRequest { sql: sql.to_owned(), settings: settings.to_vec(), encoding };
    let response = gateway.query(request).await.map_err(|status| Failure::call(status, sql))?;
    let mut parts = Parts { stream: response.into_inner(), sql };
    let Some(Part::Header(header)) = parts.next().await? else {
        return Err(unreadable("it has no header"));
    };

    let columns = header.columns.into_iter().map(|column| column.name).collect();
    let mut writer = format.writer(columns, out);
    let count = parts.copy_rows(&mut writer).await?;
    let sources = header.sources.iter().map(source_json).collect();
    let facts = [("watermark".to_owned(), Value::Null), ("sources".to_owned(), sources)];
    writer.finish(Map::from_iter(facts))?;
    Ok(count)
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

/// `live`, for `SOURCE_KIND_LIVE`.
pub(super) fn source_kind(source: &Source) -> String {
    source.kind().as_str_name().trim_start_matches("SOURCE_KIND_").to_lowercase()
}

pub(super) fn source_json(source: &Source) -> Value {
    json!({
        "event_source": source.event_source,
        "kind": source_kind(source),
        "name": source.name,
        "hybrid": source.hybrid,
    })
}

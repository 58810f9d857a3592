//! The arguments that `query` and `explain` share: the SQL, its settings and its parameters.

use std::io::{self, IsTerminal, Read};

use clap::Args;
use noctua_api::v1::{QueryRequest, Setting, Value};
use noctua_sql::MAX_SQL_BYTES;

use super::metrics::MetricFlags;
use crate::failure::Failure;
use crate::report::Report;
use crate::{parameter, setting};

#[derive(Args)]
pub(super) struct Statement {
    /// The query. With `-`, or when stdin is not a terminal, it is read from stdin
    #[arg(allow_hyphen_values = true, value_parser = not_a_flag)]
    sql: Option<String>,
    /// A setting, such as source=live; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting::parse)]
    settings: Vec<Setting>,
    /// The value of $1, then of $2, and so on: a SQL literal such as 42 or DATE '2024-01-31', or
    /// else text
    #[arg(long = "param", value_name = "VALUE", allow_hyphen_values = true)]
    #[arg(value_parser = parameter::parse)]
    parameters: Vec<Value>,
    #[command(flatten)]
    metrics: MetricFlags,
}

impl Statement {
    /// The request, and whether it holds a query: a user at a terminal may have given none.
    pub(super) fn request(self) -> Result<(QueryRequest, bool), Failure> {
        let Self { sql, settings, parameters, metrics } = self;
        let metric_query = metrics.request();
        let sql = match sql.as_deref() {
            None if metric_query.is_some() || io::stdin().is_terminal() => None,
            None | Some("-") => Some(read_stdin()?),
            Some(_) => sql,
        };
        let (is_given, sql) = (sql.is_some() || metric_query.is_some(), sql.unwrap_or_default());
        Ok((
            QueryRequest { sql, settings, parameters, metric_query, ..QueryRequest::default() },
            is_given,
        ))
    }
}

/// SQL may open with a `--` comment, but then it goes on to another line.
fn not_a_flag(text: &str) -> Result<String, &'static str> {
    if text.len() > 1 && text.starts_with('-') && !text.contains('\n') {
        return Err("there is no such option");
    }
    Ok(text.to_owned())
}

fn read_stdin() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_SQL_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Failure::new(format!("cannot read the query from stdin: {error}")))?;
    if bytes.len() > MAX_SQL_BYTES {
        let message = format!("the query is longer than the limit of {} MiB", MAX_SQL_BYTES >> 20);
        let help = "load a long list of values as a table, and join it";
        return Err(Report::new(message).help(Some(help)).into());
    }
    // A byte order mark overrides UTF-8: editors on Windows save UTF-16.
    let (sql, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let report = Report::new(format!("the query is not valid {}", encoding.name()));
        return Err(report.help(Some("save it as UTF-8")).into());
    }
    Ok(sql.into_owned())
}

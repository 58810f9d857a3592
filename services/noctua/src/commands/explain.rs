//! `noctua explain`: the physical SQL of a query, what it reads, and why not the other datasets.

use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use noctua_api::GatewayClient;
use noctua_api::v1::{self, ExplainRequest, ExplainResponse, QueryRequest};
use noctua_sql::Dialect;
use serde_json::json;

use super::statement::Statement;
use crate::failure::Failure;
use crate::provenance::Provenance;
use crate::report::Report;
use crate::target::Target;
use crate::terminal::{printable, printable_lines};

#[derive(Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    statement: Statement,
    /// Also show the query after each rule of the rewriter
    #[arg(long)]
    steps: bool,
    /// The SQL to write: datafusion, trino, spark or duckdb [default: that of the gateway's engine]
    #[arg(long)]
    dialect: Option<Dialect>,
    /// How to write the explanation
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// SQL, with the rest in comments
    #[default]
    Text,
    /// One object
    Json,
}

impl Explain {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        let (QueryRequest { sql, settings, parameters, metric_query, .. }, true) =
            self.statement.request()?
        else {
            let help = "give it as an argument, or on stdin";
            return Err(Failure::Usage(Box::new(
                Report::new("`explain` needs a query").help(Some(help)),
            )));
        };
        let dialect = self.dialect.map(v1::Dialect::from).unwrap_or_default().into();
        let request =
            ExplainRequest { sql, settings, dialect, steps: self.steps, parameters, metric_query };
        let explanation = ask(&mut target.gateway().await?, request).await?;
        let written = match self.format {
            Format::Json => format!("{:#}", to_json(&explanation)),
            Format::Text if io::stdout().is_terminal() => printable_lines(&to_text(&explanation)),
            // SQL that goes to a file or a program must keep its literals as they are.
            Format::Text => to_text(&explanation),
        };
        Ok(writeln!(io::stdout(), "{written}")?)
    }
}

pub(crate) async fn ask(
    gateway: &mut GatewayClient,
    request: ExplainRequest,
) -> Result<ExplainResponse, Failure> {
    let sql = request.sql.clone();
    let response = gateway.explain(request).await.map_err(|status| Failure::call(status, &sql))?;
    Ok(response.into_inner())
}

pub(crate) fn to_text(explanation: &ExplainResponse) -> String {
    let comment = |text: String| format!("-- {}\n", printable(&text));
    let provenance = Provenance::of_explanation(explanation);
    let lines = provenance.lines().into_iter().chain(provenance.snapshots());
    let mut text: String = lines.map(comment).collect();
    // The last step is the physical SQL.
    if explanation.steps.is_empty() {
        text += &explanation.sql;
    }
    for (number, step) in (1..).zip(&explanation.steps) {
        text += &format!("\n{}{};\n", comment(format!("step {number}: {}", step.rule)), step.sql);
    }
    text.trim().to_owned()
}

fn to_json(explanation: &ExplainResponse) -> serde_json::Value {
    let dialect = explanation.dialect().as_str_name().trim_start_matches("DIALECT_").to_lowercase();
    let steps = explanation.steps.iter().map(|step| json!({"rule": step.rule, "sql": step.sql}));
    let mut json = json!({
        "sql": explanation.sql,
        "dialect": dialect,
        "model_version": explanation.model_version,
        "steps": Vec::from_iter(steps),
    });
    for (name, value) in Provenance::of_explanation(explanation).to_json() {
        json[name] = value;
    }
    json
}

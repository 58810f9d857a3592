//! Starting the services, and calling the gateway as any gRPC client would.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use noctua_api::v1::query_response::Part;
use noctua_api::v1::value::Kind;
use noctua_api::{Error, GatewayClient, v1};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tonic::transport::{Channel, Endpoint};
use tonic::{IntoRequest, Status};

use crate::binary;
use crate::project::{self, Project};

/// A running service, killed on drop.
pub(crate) struct Service {
    pub(crate) process: Child,
    pub(crate) url: String,
    log: NamedTempFile,
}

impl Service {
    pub(crate) fn command(name: &str, project: &Project, args: &[&str]) -> Command {
        let mut command = project::command(binary::path(name));
        command.args(args).args(["--listen", "127.0.0.1:0", "--project"]).arg(project.path());
        command.env("NOCTUA_LOG", "noctua=debug");
        command
    }

    pub(crate) fn start(name: &str, project: &Project, args: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = Self::command(name, project, args);
        command.stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut service = Self { process: command.spawn().unwrap(), url: String::new(), log };
        let mut line = String::new();
        BufReader::new(service.process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ");
        service.url = url.unwrap_or_else(|| panic!("{name}: {line}{}", service.log())).into();
        service
    }

    /// Every service in one process.
    pub(crate) fn up(project: &Project) -> Self {
        Self::start("noctua", project, &["up"])
    }

    /// Its history stays in the spool: the selector is named as its ingester, and refuses it.
    pub(crate) fn gateway(project: &Project, rewriter: &str, selector: &str) -> Self {
        let args = ["--rewriter", rewriter, "--source-selector", selector, "--ingester", selector];
        Self::start("noctua-gateway", project, &args)
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub(crate) fn channel(&self) -> Channel {
        Endpoint::from_shared(self.url.clone()).unwrap().connect_lazy()
    }

    /// A client with gRPC's default limit of 4 MiB on a message.
    pub(crate) fn client(&self) -> GatewayClient {
        GatewayClient::new(self.channel())
    }

    /// The header and the other parts of a whole answer.
    pub(crate) async fn answer(
        &self,
        request: impl IntoRequest<v1::QueryRequest>,
    ) -> Result<(v1::Header, Vec<Part>), Status> {
        let mut stream = self.client().query(request).await?.into_inner();
        let mut parts = Vec::new();
        while let Some(response) = stream.message().await? {
            parts.push(response.part.unwrap());
        }
        let Part::Header(header) = parts.remove(0) else { panic!("no header came first") };
        Ok((header, parts))
    }

    /// Plain rows, to compare with `json!([[...], ...])`.
    pub(crate) async fn rows(&self, sql: &str) -> Value {
        let (_, parts) = self.answer(query(sql)).await.map_err(Error::from).unwrap();
        let row = |row: v1::Row| row.values.into_iter().map(to_json).collect::<Value>();
        plain_rows(parts).into_iter().map(row).collect()
    }

    pub(crate) async fn refusal(&self, sql: &str) -> Error {
        self.answer(query(sql)).await.map(|(header, _)| header).unwrap_err().into()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub(crate) fn query(sql: &str) -> v1::QueryRequest {
    v1::QueryRequest { sql: sql.into(), ..Default::default() }
}

pub(crate) fn plain_rows(parts: Vec<Part>) -> Vec<v1::Row> {
    let rows = |part| match part {
        Part::Rows(rows) => rows.rows,
        other => panic!("not plain rows: {other:?}"),
    };
    parts.into_iter().flat_map(rows).collect()
}

pub(crate) fn to_json(value: v1::Value) -> Value {
    match value.kind.unwrap() {
        Kind::Null(_) => Value::Null,
        Kind::Integer(number) => json!(number),
        Kind::Real(number) => json!(number),
        Kind::Boolean(truth) => json!(truth),
        Kind::Decimal(digits) => json!(digits.parse::<f64>().unwrap()),
        Kind::Text(text) | Kind::Date(text) | Kind::Timestamp(text) | Kind::Instant(text) => {
            json!(text)
        }
        other => panic!("compare {other:?} as a message"),
    }
}

/// Waits for something that must come about. The patience is only to end a failing test.
pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let outcome = tokio::time::timeout(Duration::from_secs(60), wait).await;
    assert!(outcome.is_ok(), "waited in vain until {what}");
}

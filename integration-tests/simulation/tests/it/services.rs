//! The real services in this process, joined as `noctua` joins them, and what they answer.

use chrono::DateTime;
use noctua_api::v1::query_response::Part;
use noctua_api::v1::value::Kind;
use noctua_api::{Error, GatewayClient, v1};
use noctua_gateway::Peers;
use noctua_runtime::{Models, Project, Server};

use crate::sabotage::Sabotage;
use crate::value::Value;

pub(crate) struct Services {
    gateway: GatewayClient,
}

#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) rows: Vec<Vec<Value>>,
    /// What served each event source, such as `rollup + live`.
    pub(crate) served_by: Vec<String>,
    pub(crate) watermark: Option<Value>,
    pub(crate) is_cached: bool,
}

impl Services {
    pub(crate) async fn start(
        project: &Project,
        models: &Models,
        sabotage: Option<Sabotage>,
    ) -> Self {
        let lake = project.open_lake().await.unwrap();
        let channel = Server::new()
            .with(noctua_rewriter::service(models.clone()))
            .with(noctua_source_selector::service(project, models.clone(), lake.clone()))
            .in_memory();
        let source_selector = sabotage.map_or(channel.clone(), |it| it.wrap(channel.clone()));
        let peers = Peers { rewriter: channel, source_selector };
        let gateway = noctua_gateway::service(project, models.clone(), lake, peers, None).unwrap();
        Self { gateway: noctua_api::gateway_client(Server::new().with(gateway).in_memory()) }
    }

    pub(crate) async fn ask(&self, sql: String) -> Result<Answer, Error> {
        let request = v1::QueryRequest { sql, ..Default::default() };
        let mut parts = self.gateway.clone().query(request).await?.into_inner();
        let mut answer = Answer::default();
        while let Some(response) = parts.message().await? {
            match response.part.unwrap() {
                Part::Header(header) => {
                    answer.served_by = header.sources.iter().map(served_by).collect();
                    answer.watermark = header.watermark.as_deref().map(instant);
                    answer.is_cached = header.cached;
                }
                Part::Rows(rows) => answer.rows.extend(rows.rows.into_iter().map(row)),
                Part::Arrow(_) => panic!("plain rows were asked for"),
            }
        }
        Ok(answer)
    }
}

fn served_by(source: &v1::Source) -> String {
    let kind = source.kind().as_str_name().trim_start_matches("SOURCE_KIND_");
    kind.to_lowercase().replace('_', " ") + if source.hybrid { " + live" } else { "" }
}

fn row(row: v1::Row) -> Vec<Value> {
    let value = |value: v1::Value| match value.kind.unwrap() {
        Kind::Null(_) => Value::Null,
        Kind::Boolean(value) => Value::Boolean(value),
        Kind::Integer(number) => Value::Integer(number),
        Kind::Real(number) => Value::float(number),
        Kind::Text(text) => Value::Text(text),
        Kind::Date(day) => Value::Date(day.parse().unwrap()),
        Kind::Timestamp(text) => Value::Timestamp(text.parse().unwrap()),
        Kind::Instant(text) => instant(&text),
        // No query should give such a type, and this agrees with nothing.
        other => Value::Text(format!("{other:?}")),
    };
    row.values.into_iter().map(value).collect()
}

fn instant(text: &str) -> Value {
    Value::Instant(DateTime::parse_from_rfc3339(text).unwrap().naive_utc())
}

//! Noctua as a database for sqllogictest, held to one value of the `source` setting.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use noctua_api::v1::value::Kind;
use noctua_api::{Error, v1};
use serde_json::Value;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType};

use super::output;
use crate::server::{self, Service};

#[derive(Clone, Copy)]
pub(super) struct Gateway<'a> {
    pub(super) service: &'a Service,
    pub(super) source: &'a str,
    pub(super) served: &'a Served,
}

/// How many answers read an event source, and how many of those were hybrids.
#[derive(Debug, Default)]
pub(super) struct Served {
    pub(super) answers: AtomicUsize,
    pub(super) hybrids: AtomicUsize,
}

/// An error with its kind and its help, which a case may match too.
#[derive(Debug)]
pub(super) struct Refusal(pub(super) Error);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Error { kind, message, help, .. } = &self.0;
        write!(f, "{kind:?}: {message}; {}", help.as_deref().unwrap_or_default())
    }
}

impl std::error::Error for Refusal {}

impl Gateway<'_> {
    fn settings(&self) -> Vec<v1::Setting> {
        vec![v1::Setting { name: "source".into(), value: self.source.into() }]
    }

    pub(super) async fn rows(&self, sql: &str) -> Result<Vec<Vec<Value>>, Refusal> {
        let settings = self.settings();
        let answer = self.service.answer(v1::QueryRequest { settings, ..server::query(sql) }).await;
        let (v1::Header { sources, .. }, parts) =
            answer.map_err(|status| Refusal(status.into()))?;
        for source in &sources {
            let kind = source.kind().as_str_name().to_lowercase();
            assert_eq!(kind, format!("source_kind_{}", self.source), "{sql}");
        }
        let is_hybrid = sources.iter().any(|source| source.hybrid);
        self.served.answers.fetch_add(usize::from(!sources.is_empty()), Ordering::Relaxed);
        self.served.hybrids.fetch_add(usize::from(is_hybrid), Ordering::Relaxed);
        let row = |row: v1::Row| row.values.into_iter().map(in_utc).collect();
        Ok(server::plain_rows(parts).into_iter().map(row).collect())
    }

    /// The query as each rule left it, but for the last, which leaves the engine's SQL. A step
    /// that compiles to the same SQL as the query, or as an earlier step, need not be run.
    pub(super) async fn steps(&self, sql: &str) -> Result<Vec<v1::Step>, Refusal> {
        let explain = async |sql: &str, steps| {
            let (sql, settings) = (sql.into(), self.settings());
            let request = v1::ExplainRequest { sql, settings, steps, ..Default::default() };
            let explained = self.service.client().explain(request).await;
            explained.map(tonic::Response::into_inner).map_err(|status| Refusal(status.into()))
        };
        let v1::ExplainResponse { sql: physical, mut steps, .. } = explain(sql, true).await?;
        assert_eq!(steps.pop().unwrap().rule, "bind");
        assert!(!steps.last().unwrap().sql.contains("magic."));
        steps.dedup_by(|later, earlier| later.sql == earlier.sql);

        let (mut seen, mut distinct) = (vec![physical], Vec::new());
        for step in steps {
            match explain(&step.sql, false).await {
                Ok(explained) if seen.contains(&explained.sql) => continue,
                Ok(explained) => seen.push(explained.sql),
                Err(_) => {}
            }
            distinct.push(step);
        }
        Ok(distinct)
    }
}

fn in_utc(value: v1::Value) -> Value {
    let Some(Kind::Instant(text)) = &value.kind else { return server::to_json(value) };
    let instant = chrono::DateTime::parse_from_rfc3339(text).unwrap().to_utc();
    instant.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true).into()
}

#[async_trait]
impl AsyncDB for Gateway<'_> {
    type Error = Refusal;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Refusal> {
        self.rows(sql).await.map(output)
    }

    async fn shutdown(&mut self) {}
}

//! DataFusion, in this process.

mod days;
mod failure;
mod frames;
mod functions;
mod guards;
mod nesting;
mod output;
mod partitions;
mod pieces;
mod session;
mod totals;
mod types;
mod yielding;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::execution::context::{SQLOptions, SessionState};
use datafusion::physical_plan::execute_stream;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::future::try_join_all;
use noctua_lake::{Lake, Pin};
use noctua_sql::Dialect;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::{spawn_blocking, yield_now};
use tracing::Instrument;

pub(crate) use self::guards::settle;
use self::session::Sessions;
use crate::scan::{Footers, PinnedTable};
use crate::{Batches, Engine, Error, Reads};

/// What [`Embedded`] may use of the machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EmbeddedConfig {
    /// The bytes that all running queries share for sorting, grouping and joining.
    pub memory_limit: usize,
    /// Where sorts and aggregations put what does not fit. Created if missing.
    pub spill_dir: PathBuf,
}

/// The engine for one machine. The runtime's threads need [`noctua_sql::STACK_BYTES`] of stack.
pub struct Embedded {
    lake: Lake,
    sessions: Sessions,
    footers: Footers,
}

impl Embedded {
    /// Makes an engine that reads the tables of `lake`.
    pub fn new(lake: Lake, config: &EmbeddedConfig) -> Result<Self, Error> {
        Ok(Self { lake, sessions: Sessions::new(config)?, footers: Footers::new() })
    }
}

#[async_trait]
impl Engine for Embedded {
    fn dialect(&self) -> Dialect {
        Dialect::DataFusion
    }

    fn opens_subsets_freely(&self) -> bool {
        true
    }

    #[tracing::instrument(name = "engine.execute", skip_all, fields(tables = tables.len()))]
    async fn execute(&self, sql: &str, tables: &[Pin]) -> Result<Batches, Error> {
        let reads = Reads::default();
        let open = |pin| PinnedTable::open(&self.lake, pin, &self.footers, &reads);
        let tables = try_join_all(tables.iter().map(open)).await?;
        let session = self.sessions.start(tables)?;
        let sql = sql.to_owned();

        // Planning computes for long stretches, which would keep a worker from its timers. It is
        // given up at its next step once the caller has gone.
        let (_waiting, caller_gone) = oneshot::channel::<()>();
        let planning = async move {
            tokio::select! {
                biased;
                _ = caller_gone => Err(Error::Query("the query was cancelled".into())),
                batches = start(&session, &sql) => Ok(batches?.counted_by(reads)),
            }
        }
        .in_current_span();
        spawn_blocking(move || Handle::current().block_on(planning))
            .await
            .map_err(|error| Error::Internal(error.to_string()))?
    }
}

/// Plans `sql`, yielding between the steps, and starts it.
async fn start(session: &SessionState, sql: &str) -> Result<Batches, Error> {
    let only_queries = || Error::Query("only queries can run".into());

    let statement = session
        .sql_to_statement(sql, &session.config_options().sql_parser.dialect)
        .map_err(failure::of)?;
    if !matches!(&statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)))
    {
        return Err(only_queries());
    }
    let plan = session.statement_to_plan(statement).await.map_err(failure::of)?;
    nesting::limit_subqueries(&plan).map_err(failure::of)?;
    // `SELECT ... INTO` and `WITH ... INSERT` parse as queries.
    SQLOptions::new()
        .with_allow_ddl(false)
        .with_allow_dml(false)
        .with_allow_statements(false)
        .verify_plan(&plan)
        .map_err(|_| only_queries())?;
    yield_now().await;

    let plan = session.optimize(&plan).and_then(partitions::by_columns).map_err(failure::of)?;
    let plan = days::once_a_day(plan, session).map_err(failure::of)?;
    yield_now().await;

    let plan =
        session.query_planner().create_physical_plan(&plan, session).await.map_err(failure::of)?;
    yield_now().await;

    let plan = yielding::after_each_batch(plan).map_err(failure::of)?;
    let stream = execute_stream(plan, Arc::new(session.into())).map_err(failure::of)?;
    Ok(output::batches(stream))
}

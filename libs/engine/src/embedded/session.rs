//! How DataFusion is set up: one pool of memory for the process, and one session for each query.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::{fs, thread};

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider,
};
use datafusion::common::Result;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::functions_aggregate::{average::avg_udaf, sum::sum_udaf};
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;

use super::frames::FreshFrames;
use super::guards::GuardExpressions;
use super::nesting::UnlessTall;
use super::pieces::CutDeepExpressions;
use super::types::{DatesAsTimestamps, MicrosecondTimestamps, SignedRanks, UTC};
use super::{EmbeddedConfig, failure, functions, totals};
use crate::Error;
use crate::scan::PinnedTable;

const CATALOG: &str = "lake";

/// Far above what the deepest query that Noctua accepts is rewritten to.
const PARSER_DEPTH: usize = 8192;

/// With less memory than this each, more threads only make each other fail.
const MIN_BYTES_PER_THREAD: usize = 16 << 20;

/// Physical rules, by the start of their names, that trust statistics more than they deserve.
/// `FilterPushdown` would skip row groups by any filter, though Parquet's bounds leave out NaN and
/// some casts keep no order; the scan passes on only the filters that are safe.
const UNSAFE_RULES: [&str; 2] = ["FilterPushdown", "aggregate_statistics"];

/// Starts sessions that share one memory limit.
pub(super) struct Sessions {
    /// It knows no table. A copy costs far less than registering every function again.
    blank: SessionState,
}

impl Sessions {
    pub(super) fn new(config: &EmbeddedConfig) -> Result<Self, Error> {
        let no_spill_dir = |cause: &dyn std::error::Error| {
            Error::Storage(format!(
                "cannot use the spill folder {}: {cause}",
                config.spill_dir.display()
            ))
        };
        fs::create_dir_all(&config.spill_dir).map_err(|error| no_spill_dir(&error))?;
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(config.memory_limit)))
            .with_temp_file_path(&config.spill_dir)
            .build_arc()
            .map_err(|error| no_spill_dir(&error))?;
        let blank = blank_session(runtime, session_config(config.memory_limit));
        Ok(Self { blank: blank.map_err(failure::of)? })
    }

    /// A session that knows `tables` and no others.
    pub(super) fn start(&self, tables: Vec<PinnedTable>) -> Result<SessionState, Error> {
        let mut session = self.blank.clone();
        session.register_catalog_list(catalog(tables).map_err(failure::of)?);
        session.mark_start_execution();
        Ok(session)
    }
}

fn blank_session(runtime: Arc<RuntimeEnv>, config: SessionConfig) -> Result<SessionState> {
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| !UNSAFE_RULES.iter().any(|name| rule.name().starts_with(name)));
    for rule in rules.iter_mut().filter(|rule| rule.name() == "ProjectionPushdown") {
        *rule = Arc::new(UnlessTall(rule.clone()));
    }

    let mut session = SessionStateBuilder::new_with_default_features()
        .with_config(config)
        .with_runtime_env(runtime)
        .with_type_planner(Arc::new(MicrosecondTimestamps))
        // Added rules run after type coercion, so the guards see the final types.
        .with_analyzer_rule(Arc::new(ApplyFunctionRewrites::new(vec![
            Arc::new(GuardExpressions),
            Arc::new(FreshFrames),
        ])))
        .with_physical_optimizer_rules(rules)
        .build();
    session.register_expr_planner(Arc::new(SignedRanks))?;
    session.register_function_rewrite(Arc::new(DatesAsTimestamps))?;
    session.register_function_rewrite(Arc::new(CutDeepExpressions))?;
    session.register_udaf(totals::without_overflow(sum_udaf()))?;
    session.register_udaf(totals::without_overflow(avg_udaf()))?;
    functions::register(&mut session)?;
    Ok(session)
}

fn session_config(memory_limit: usize) -> SessionConfig {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = (memory_limit / MIN_BYTES_PER_THREAD).clamp(1, cores);

    let mut config = SessionConfig::new()
        .with_default_catalog_and_schema(CATALOG, "")
        .with_create_default_catalog_and_schema(false)
        .with_target_partitions(threads);
    let options = config.options_mut();
    options.sql_parser.recursion_limit = PARSER_DEPTH;
    options.sql_parser.map_string_types_to_utf8view = false;
    // The check fails sound plans, whose two halves disagree on whether `IS TRUE` can be NULL.
    options.execution.skip_physical_aggregate_schema_check = true;
    options.execution.time_zone = Some(UTC.into());
    let merge_reserve = &mut options.execution.sort_spill_reservation_bytes;
    *merge_reserve = (*merge_reserve).min(memory_limit / threads / 16);
    // Both only feed filters to the scan at run time, which takes none (see `UNSAFE_RULES`).
    options.optimizer.enable_dynamic_filter_pushdown = false;
    options.optimizer.enable_sort_pushdown = false;
    config
}

fn catalog(tables: Vec<PinnedTable>) -> Result<Arc<dyn CatalogProviderList>> {
    let catalog = MemoryCatalogProvider::new();
    for table in tables {
        let name = table.name().clone();
        let namespace = catalog
            .schema(&name.namespace)
            .unwrap_or_else(|| Arc::new(MemorySchemaProvider::new()));
        if !namespace.table_exist(&name.name) {
            namespace.register_table(name.name, Arc::new(table))?;
        }
        catalog.register_schema(&name.namespace, namespace)?;
    }
    let catalogs = MemoryCatalogProviderList::new();
    catalogs.register_catalog(CATALOG.into(), Arc::new(catalog));
    Ok(Arc::new(catalogs))
}

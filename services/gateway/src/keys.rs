//! Proving that a dimension source's key is unique, before a join relies on it.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::{StreamExt, TryStreamExt, stream};
use moka::future::Cache;
use noctua_api::{DuplicateKey, Error};
use noctua_lake::Pin;
use noctua_rewrite::KeyCheck;
use tracing::{debug, instrument};

use crate::{Gateway, engine_error};

const REMEMBERED_VERDICTS: u64 = 100_000;
/// Checks share the engine's memory, so only a few run together.
const CHECKS_AT_ONCE: usize = 4;

/// Some keys that repeat, with their counts: none if the key is unique.
type Repeats = Vec<(Vec<String>, u64)>;

/// What each check found. Concurrent queries wait for one run, and failures are not remembered.
pub(crate) struct KeyVerdicts(Cache<Subject, Repeats>);

/// What a verdict depends on.
#[derive(Eq, Hash, PartialEq)]
struct Subject {
    /// Each table's UUID and metadata file. That fixes the snapshot, and also the schema: a renamed
    /// column makes no new snapshot.
    tables: Vec<(u128, String)>,
    sql: String,
}

impl KeyVerdicts {
    pub(crate) fn new() -> Self {
        Self(Cache::new(REMEMBERED_VERDICTS))
    }
}

impl Gateway {
    /// The keys that are not unique in the pinned tables, in the order of their checks.
    #[instrument(skip_all)]
    pub(crate) async fn duplicate_keys(
        &self,
        checks: Vec<KeyCheck>,
        pins: &[Pin],
    ) -> Result<Vec<DuplicateKey>, Error> {
        stream::iter(checks)
            .map(|check| self.duplicate_key(check, pins))
            .buffered(CHECKS_AT_ONCE)
            .filter_map(|verdict| std::future::ready(verdict.transpose()))
            .try_collect()
            .await
    }

    async fn duplicate_key(
        &self,
        check: KeyCheck,
        pins: &[Pin],
    ) -> Result<Option<DuplicateKey>, Error> {
        let pins: Vec<_> =
            pins.iter().filter(|pin| check.tables.contains(&pin.name)).cloned().collect();
        let tables = pins.iter().map(|pin| (pin.uuid.as_u128(), pin.metadata_location.clone()));
        let subject = Subject { tables: tables.collect(), sql: check.sql.clone() };
        let verdict = self.key_verdicts.0.try_get_with(subject, self.run_check(&check, &pins));
        let examples = verdict.await.map_err(Arc::unwrap_or_clone)?;
        let KeyCheck { dimension_source, tables, versioned, key, .. } = check;
        Ok((!examples.is_empty()).then_some(DuplicateKey {
            dimension_source,
            tables,
            versioned,
            key,
            examples,
        }))
    }

    async fn run_check(&self, check: &KeyCheck, pins: &[Pin]) -> Result<Repeats, Error> {
        debug!(dimension_source = check.dimension_source, "checking a key");
        let failed = |error| {
            let (error, source) = (engine_error(error), &check.dimension_source);
            Error { message: format!("cannot check the key of `{source}`: {error}"), ..error }
        };
        let batches = self.engine.execute(&check.sql, pins).await.map_err(failed)?;
        let mut found = Repeats::new();
        for batch in batches.try_collect::<Vec<_>>().await.map_err(failed)? {
            found.extend(repeats(&batch).map_err(Error::internal)?);
        }
        Ok(found)
    }
}

/// Reads a check's rows: the key's values, then their count.
fn repeats(batch: &RecordBatch) -> Result<Repeats, ArrowError> {
    let (counts, key) = batch
        .columns()
        .split_last()
        .and_then(|(counts, key)| Some((counts.as_primitive_opt::<Int64Type>()?, key)))
        .ok_or_else(|| ArrowError::SchemaError("a key check must end with a count".into()))?;
    let options = FormatOptions::new().with_null("NULL");
    let key = key.iter().map(|column| ArrayFormatter::try_new(column, &options));
    let key = key.collect::<Result<Vec<_>, _>>()?;
    let repeat = |(row, count): (usize, &i64)| {
        let values = key.iter().map(|column| column.value(row).try_to_string());
        Ok((values.collect::<Result<_, _>>()?, count.unsigned_abs()))
    };
    counts.values().iter().enumerate().map(repeat).collect()
}

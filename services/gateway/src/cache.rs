//! The result cache. A key names all that an answer depends on, so no entry is ever stale.

use std::sync::Arc;

use moka::future::Cache;
use moka::policy::EvictionPolicy;
use noctua_api::Error;
use noctua_model::Restriction;
use noctua_selection::{Reading, Settings};
use noctua_sql::TableName;
use noctua_sql::ast::Expr;
use noctua_time::TimeSet;

use crate::answer::{Output, Whole};
use crate::plan::Plan;
use crate::question::Question;

/// One answer may take this fraction of the cache, so that it cannot push out all the others.
const LARGEST_SHARE: usize = 16;
/// About what an entry, or one part of its key, takes besides its text.
const OVERHEAD: usize = 256;

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Key {
    model_version: String,
    restriction: Restriction,
    sql: String,
    parameters: Vec<String>,
    /// The watermark among them, as an instant.
    settings: Settings,
    /// Each table's UUID and metadata file. That fixes the snapshot, and also the schema: a column
    /// that is dropped and added again makes no new snapshot.
    tables: Vec<(u128, String)>,
    /// What each dataset answers for. Under `max_staleness` that changes with time alone.
    stored: Vec<Option<(TableName, TimeSet)>>,
}

impl Key {
    pub(crate) fn new(question: &Question, plan: &Plan) -> Self {
        let (pins, readings) = (plan.selection.pins.iter(), plan.selection.readings.iter());
        let stored = |reading: &Reading| (reading.table.clone(), reading.stored.clone());
        Self {
            model_version: plan.model_version.clone(),
            restriction: plan.restriction.clone(),
            sql: question.sql.clone(),
            parameters: question.parameters.iter().map(Expr::to_string).collect(),
            settings: plan.settings.clone(),
            tables: pins.map(|pin| (pin.uuid.as_u128(), pin.metadata_location.clone())).collect(),
            stored: readings.map(|reading| reading.as_ref().map(stored)).collect(),
        }
    }

    fn bytes(&self) -> usize {
        let locations = self.tables.iter().map(|(_, location)| location);
        let texts = [&self.sql].into_iter().chain(&self.parameters).chain(locations);
        let ranges = self.stored.iter().flatten().map(|(_, times)| size_of_val(times.ranges()));
        texts.map(String::len).chain(ranges).map(|bytes| bytes + OVERHEAD).sum()
    }
}

/// Whole answers, the least recently used of which make room for new ones.
pub(crate) struct Results {
    kept: Cache<Key, Arc<Whole>>,
    largest: usize,
}

/// Why a run left nothing to share.
enum Unkept {
    Failed(Error),
    TooLarge,
}

impl Results {
    pub(crate) fn new(bytes: usize) -> Self {
        let weigh = |key: &Key, whole: &Arc<Whole>| {
            u32::try_from(key.bytes() + whole.bytes()).unwrap_or(u32::MAX)
        };
        let kept = Cache::builder().max_capacity(bytes as u64).weigher(weigh);
        Self {
            // Once a table moves, its old answers are dead, however popular they were.
            kept: kept.eviction_policy(EvictionPolicy::lru()).build(),
            // A weight is 32 bits.
            largest: (bytes / LARGEST_SHARE).min(1 << 30),
        }
    }

    pub(crate) async fn get(&self, key: &Key) -> Option<Output> {
        self.kept.get(key).await.map(|whole| Output::kept(&whole, true))
    }

    /// Runs the query that `start` starts and keeps its answer or, if an identical one is running,
    /// waits for that. If its caller gives up, one of those waiting takes over.
    ///
    /// An answer too large to keep goes only to the caller that ran it, and the others get none.
    pub(crate) async fn fill(
        &self,
        key: Key,
        start: impl Future<Output = Result<Output, Error>>,
    ) -> Result<Option<Output>, Error> {
        let mut too_large = None;
        let run = async {
            let mut output = start.await.map_err(Unkept::Failed)?;
            output.gather(self.largest).await.map_err(Unkept::Failed)?;
            let whole = output.whole().map(Arc::new);
            whole.ok_or_else(|| {
                too_large = Some(output);
                Unkept::TooLarge
            })
        };
        match self.kept.entry(key).or_try_insert_with(run).await {
            Ok(entry) => {
                // Makes room now, and not at some later insertion.
                self.kept.run_pending_tasks().await;
                Ok(Some(Output::kept(entry.value(), !entry.is_fresh())))
            }
            Err(unkept) => match &*unkept {
                Unkept::Failed(error) => Err(error.clone()),
                Unkept::TooLarge => Ok(too_large),
            },
        }
    }
}

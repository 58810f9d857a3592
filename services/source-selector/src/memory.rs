//! What the selector need not work out twice. Every key names all that its value depends on, or
//! the value is checked before use, so nothing here is ever stale.

use std::hash::Hash;
use std::sync::Arc;

use moka::future::Cache;
use noctua_api::Error;
use noctua_datasets::{Appends, Freshness};
use noctua_lake::Pin;
use noctua_rewrite::{Design, DesignError, Events};
use noctua_runtime::compute;
use noctua_selection::Contents;
use noctua_sql::{Schemas, TableName};
use noctua_time::{TimeSet, Written, Zone};

use crate::pins::Pins;

/// Of each kind of thing.
const ENTRIES: u64 = 20_000;

/// A model's version, and the name of something in it.
pub(crate) type Named = (String, String);

/// Some tables' metadata files, which fix both their rows and their columns.
pub(crate) type Locations = Vec<String>;

pub(crate) struct Memory {
    pub(crate) contents: Meanings<Named, Contents>,
    /// By the model's version.
    pub(crate) designs: Meanings<(String, Arc<Contents>), Design>,
    pub(crate) events: Meanings<(Named, Zone), Events>,
    /// By a dataset's table and then its inputs.
    pub(crate) freshness: Cache<Locations, Arc<(Freshness, Option<Appends>)>>,
    /// Where a dataset's source has events.
    pub(crate) extents: Cache<(TableName, Locations), Arc<TimeSet>>,
    /// An event source's watermark, before it is held back to the present.
    pub(crate) watermarks: Cache<(Named, Zone, Locations), Option<Written>>,
}

impl Memory {
    pub(crate) fn new() -> Self {
        Self {
            contents: Meanings(Cache::new(ENTRIES)),
            designs: Meanings(Cache::new(ENTRIES)),
            events: Meanings(Cache::new(ENTRIES)),
            freshness: Cache::new(ENTRIES),
            extents: Cache::new(ENTRIES),
            watermarks: Cache::new(ENTRIES),
        }
    }
}

pub(crate) fn locations<'a>(pins: impl IntoIterator<Item = &'a Pin>) -> Locations {
    pins.into_iter().map(|pin| pin.metadata_location.clone()).collect()
}

/// Things that follow from the model and some tables' columns, and so outlast changes to rows.
pub(crate) struct Meanings<K, T>(Cache<K, Arc<Meaning<T>>>);

struct Meaning<T> {
    found: Result<Arc<T>, Error>,
    from: Schemas,
}

impl<K, T> Meanings<K, T>
where
    K: Hash + Eq + Send + Sync + 'static,
    T: Send + Sync + 'static,
{
    /// What `work` makes of the pinned tables. It is given each schema that it asks for.
    pub(crate) async fn get(
        &self,
        key: K,
        pins: &mut Pins<'_>,
        work: impl Fn(&Schemas) -> Result<T, DesignError> + Clone + Send + 'static,
    ) -> Result<Arc<T>, Error> {
        if let Some(known) = self.0.get(&key).await
            && known.holds(pins).await
        {
            return known.found.clone();
        }
        let mut schemas = Schemas::new();
        let found = loop {
            let (work, given) = (work.clone(), schemas.clone());
            match compute(move || work(&given)).await? {
                Ok(found) => break Ok(Arc::new(found)),
                Err(DesignError::Invalid(error)) => break Err(Error::from(error)),
                Err(DesignError::NeedsSchema(table)) => {
                    let schema = pins.of(&table).await?.schema.clone();
                    if schemas.insert(table, schema).is_some() {
                        return Err(Error::internal("a schema was asked for twice"));
                    }
                }
            }
        };
        self.0.insert(key, Arc::new(Meaning { found: found.clone(), from: schemas })).await;
        found
    }
}

impl<T> Meaning<T> {
    async fn holds(&self, pins: &mut Pins<'_>) -> bool {
        for (table, schema) in &self.from {
            if !pins.of(table).await.is_ok_and(|pin| pin.schema == *schema) {
                return false;
            }
        }
        true
    }
}

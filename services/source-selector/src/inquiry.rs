//! Finding out, for one query, what its sources' datasets hold and how they stand.

use std::fmt::Display;
use std::sync::Arc;

use futures::future::try_join_all;
use noctua_api::{Demand, Error, ErrorKind};
use noctua_datasets::{Appends, Drift, Freshness, Unusable, appends, freshness};
use noctua_lake::{Lake, Pin};
use noctua_model::{Dataset, Model};
use noctua_rewrite::{Design, DesignError};
use noctua_selection::{Candidate, Contents, Refusal, Standing, Tier};
use noctua_sql::{Schemas, TableName};
use noctua_time::{TimeSet, Written};

use crate::Selector;
use crate::memory::{Memory, Named, locations};
use crate::pins::Pins;
use crate::registry::Automatic;

/// Sets of times are kept to this many ranges, so that their cost does not follow tables' files.
const MAX_RANGES: usize = 256;

pub(crate) struct Inquiry<'a> {
    pub(crate) lake: &'a Lake,
    pub(crate) memory: &'a Memory,
    pub(crate) demand: &'a Demand,
    pub(crate) model: Arc<Model>,
    pub(crate) pins: Pins<'a>,
    /// Whether the engine can read the files that were appended to a table, and no others.
    pub(crate) reads_appended_files: bool,
    automatic: Arc<[Automatic]>,
    /// An input that was written to, and a dataset refreshed from it, after it was pinned.
    overtaken: Option<TableName>,
}

/// One of an event source's datasets.
pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) tier: Tier,
    pub(crate) contents: Result<Arc<Contents>, Refusal>,
}

/// A dataset that is wholly built.
pub(crate) struct Built {
    pub(crate) design: Arc<Design>,
    pub(crate) table: Pin,
    pub(crate) standing: Standing,
    pub(crate) appends: Option<Appends>,
    pub(crate) watermark: Option<Written>,
}

impl<'a> Inquiry<'a> {
    /// Pins the query's own tables, but for those among `pinned`.
    pub(crate) async fn open(
        selector: &'a Selector,
        demand: &'a Demand,
        pinned: Vec<Pin>,
    ) -> Result<Self, Error> {
        let Selector { models, lake, memory, registry } = selector;
        let model = models.at(&demand.model_version).await?;
        let mut pins = Pins::new(lake, pinned);
        pins.of_all(&demand.tables).await?;
        Ok(Self {
            lake,
            memory,
            demand,
            model,
            pins,
            reads_appended_files: false,
            automatic: registry.ready().await,
            overtaken: None,
        })
    }

    /// Fails if a dataset was passed over only for being newer than the pins. The caller then
    /// starts again.
    pub(crate) fn check_pins(&self) -> Result<(), Error> {
        let Some(table) = &self.overtaken else { return Ok(()) };
        Err(Error::new(ErrorKind::Conflict, format!("{table} changed while planning")))
    }

    pub(crate) fn named(&self, name: &str) -> Named {
        (self.demand.model_version.clone(), name.to_owned())
    }

    /// The datasets that the model declares for an event source.
    pub(crate) async fn declared(&mut self, event_source: &str) -> Vec<Listed> {
        let (model, mut listed) = (Arc::clone(&self.model), Vec::new());
        for dataset in model.datasets_of(event_source) {
            let (name, tier) = (dataset.name.clone(), Tier::of(dataset.grain));
            listed.push(Listed { name, tier, contents: self.contents(dataset).await });
        }
        listed
    }

    /// The automatic datasets of an event source.
    pub(crate) fn automatic(&self, event_source: &str) -> impl Iterator<Item = Listed> {
        let listed = |Automatic { name, contents }: &Automatic| Listed {
            name: name.clone(),
            tier: Tier::of(contents.grain),
            contents: Ok(Arc::clone(contents)),
        };
        let is_own = move |it: &&Automatic| it.contents.event_source == event_source;
        self.undeclared().filter(is_own).map(listed)
    }

    /// The event source of the dataset of this name, declared or automatic.
    pub(crate) fn source_of(&self, name: &str) -> Option<&str> {
        let automatic =
            || Some(&*self.undeclared().find(|it| it.name == name)?.contents.event_source);
        self.model.dataset(name).map(|dataset| &*dataset.source).or_else(automatic)
    }

    /// The names of all datasets.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let declared = self.model.datasets().map(|dataset| dataset.name.as_str());
        declared.chain(self.undeclared().map(|dataset| dataset.name.as_str()))
    }

    /// A declared dataset hides an automatic one of its name.
    fn undeclared(&self) -> impl Iterator<Item = &Automatic> {
        self.automatic.iter().filter(|dataset| self.model.dataset(&dataset.name).is_none())
    }

    async fn contents(&mut self, dataset: &Dataset) -> Result<Arc<Contents>, Refusal> {
        let (model, name) = (Arc::clone(&self.model), dataset.name.clone());
        let work = move |schemas: &Schemas| {
            let unknown = || DesignError::Invalid(noctua_sql::Error::unknown("dataset", &name, []));
            noctua_rewrite::contents(&model, model.dataset(&name).ok_or_else(unknown)?, schemas)
        };
        let key = self.named(&dataset.name);
        self.memory.contents.get(key, &mut self.pins, work).await.map_err(invalid)
    }

    async fn design(&mut self, contents: &Arc<Contents>) -> Result<Arc<Design>, Refusal> {
        let (model, held) = (Arc::clone(&self.model), Arc::clone(contents));
        let work = move |schemas: &Schemas| {
            noctua_rewrite::design(&model, Contents::clone(&held), schemas)
        };
        let key = (self.demand.model_version.clone(), Arc::clone(contents));
        self.memory.designs.get(key, &mut self.pins, work).await.map_err(invalid)
    }

    /// Pins these datasets' tables in one trip to the catalog. Any fault is left for
    /// [`Self::built`] to find, and to blame on the one dataset.
    pub(crate) async fn pin_ahead(&mut self, datasets: Vec<&Arc<Contents>>) {
        let mut tables = Vec::new();
        for contents in datasets {
            tables.extend(self.design(contents).await.map(|design| design.table.clone()));
        }
        _ = self.pins.fetch(&tables).await;
    }

    /// The dataset's table, if it is built and means the same in the query's zone.
    pub(crate) async fn built(
        &mut self,
        contents: &Arc<Contents>,
        candidate: &Candidate<'_>,
    ) -> Result<Built, Refusal> {
        let design = self.design(contents).await?;
        if candidate.check_zone(design.is_zone_bound, &TimeSet::everything()).is_err() {
            candidate.check_zone(design.is_zone_bound, &*self.extent(&design).await?)?;
        }

        let table = self.pins.of_dataset(&design.table).await.map_err(broken)?;
        let table = table.ok_or(Refusal::NotBuilt)?;
        let found = self.freshness(&design, &table).await.map_err(|why| match why {
            Unusable::HalfBuilt => Refusal::HalfBuilt,
            why => broken(why),
        })?;
        let (freshness, appends) = Arc::unwrap_or_clone(found);
        let touched = match &freshness.drift {
            Drift::Times(times) => Ok(times.clone()),
            Drift::Input(input) => Err(Refusal::InputChanged(input.clone())),
            Drift::Lost { table: input, cause } => {
                if self.is_ahead(&design, &table).await {
                    self.overtaken = Some(input.clone());
                }
                Err(Refusal::HistoryLost(input.clone(), cause.to_string()))
            }
        };
        let standing = Standing { touched, stale_since: freshness.stale_since };
        Ok(Built { design, table, standing, appends, watermark: freshness.watermark })
    }

    /// The times at which a dataset's source may have events. The first call on a snapshot reads
    /// all its manifests, so this is asked only when it could change the outcome.
    pub(crate) async fn extent(&mut self, design: &Design) -> Result<Arc<TimeSet>, Refusal> {
        let pins = self.pins.of_all(design.events.table.as_slice()).await.map_err(invalid)?;
        let find = async {
            let extent = noctua_datasets::extent(self.lake, &design.events, &pins).await?;
            Ok::<_, noctua_lake::Error>(Arc::new(extent.coarsened(MAX_RANGES)))
        };
        let key = (design.table.clone(), locations(&pins));
        self.memory.extents.try_get_with(key, find).await.map_err(broken)
    }

    async fn freshness(
        &mut self,
        design: &Design,
        of: &Pin,
    ) -> Result<Arc<(Freshness, Option<Appends>)>, Unusable> {
        let tables: Vec<_> = design.inputs.iter().map(|input| input.table.clone()).collect();
        let inputs = self.pins.of_all(&tables).await?;
        let key = locations([of].into_iter().chain(&inputs));
        if let Some(known) = self.memory.freshness.get(&key).await {
            return Ok(known);
        }
        let mut found = freshness(self.lake, design, of, &inputs).await?;
        let mut appended = None;
        if let Drift::Times(times) = &mut found.drift
            && !times.is_empty()
        {
            *times = times.coarsened(MAX_RANGES);
            appended = appends(self.lake, design, of, &inputs).await?;
            appended.iter_mut().for_each(|it| it.restated = it.restated.coarsened(MAX_RANGES));
        }
        let found = Arc::new((found, appended));
        self.memory.freshness.insert(key, Arc::clone(&found)).await;
        Ok(found)
    }

    /// Whether a history that the pins have lost leads on from the inputs as they are now. Only
    /// their columns tell which table a dataset is, so they had to be pinned before it.
    async fn is_ahead(&self, design: &Design, table: &Pin) -> bool {
        let inputs = design.inputs.iter().map(|input| self.lake.pin(&input.table));
        let Ok(inputs) = try_join_all(inputs).await else { return false };
        let found = freshness(self.lake, design, table, &inputs).await;
        found.is_ok_and(|found| !matches!(found.drift, Drift::Lost { .. }))
    }
}

fn invalid(cause: impl Display) -> Refusal {
    Refusal::Invalid(cause.to_string())
}

fn broken(cause: impl Display) -> Refusal {
    Refusal::Broken(cause.to_string())
}

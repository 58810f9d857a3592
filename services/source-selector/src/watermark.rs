//! Where `watermark = true` cuts a query.

use std::sync::Arc;

use noctua_api::{Error, ErrorKind};
use noctua_lake::Pin;
use noctua_selection::{Candidate, Need, Refusal};
use noctua_sql::{Schemas, Type};
use noctua_time::{Moment, Written};

use crate::inquiry::{Inquiry, Listed};
use crate::memory::locations;

impl Inquiry<'_> {
    /// The oldest watermark among the query's event sources and the datasets that could serve it,
    /// as an instant, and the pins that it was found from. `source` has no say in it.
    pub(crate) async fn watermark(mut self) -> Result<(Moment, Vec<Pin>), Error> {
        let demand = self.demand;
        let mut oldest = demand.now;
        for need in &demand.needs {
            let mut found = Vec::from_iter(self.of_source(need).await?);
            for dataset in self.declared(&need.event_source).await {
                found.extend(self.of_dataset(need, dataset).await.unwrap_or_default());
            }
            let instants = need.axis.of(Type::Instant);
            oldest = found.into_iter().map(|time| instants.place(time)).fold(oldest, Moment::min);
        }
        self.check_pins()?;
        Ok((oldest, self.pins.into_all()))
    }

    async fn of_source(&mut self, need: &Need) -> Result<Option<Written>, Error> {
        let (model, name, zone) =
            (Arc::clone(&self.model), need.event_source.clone(), need.axis.zone);
        let unknown = || Error::new(ErrorKind::UnknownName, format!("no event source `{name}`"));
        let tables = model.source(&name).ok_or_else(unknown)?.origin.tables();
        let (pins, named) = (self.pins.of_all(tables).await?, self.named(&name));

        let work = move |schemas: &Schemas| noctua_rewrite::events(&model, &name, zone, schemas);
        let events = self.memory.events.get((named.clone(), zone), &mut self.pins, work).await?;
        let key = (named, zone, locations(&pins));
        if let Some(known) = self.memory.watermarks.get(&key).await {
            return Ok(known);
        }
        // As at the end of time, so that it can be kept. The caller holds it back to the present.
        let found = noctua_datasets::watermark(self.lake, &events, &pins, Moment::MAX).await?;
        self.memory.watermarks.insert(key, found).await;
        Ok(found)
    }

    /// Only a dataset that could serve the need counts, whatever times it would answer for.
    async fn of_dataset(
        &mut self,
        need: &Need,
        dataset: Listed,
    ) -> Result<Option<Written>, Refusal> {
        let contents = dataset.contents?;
        let built = self.built(&contents, &Candidate::new(need, &contents)?).await?;
        built.standing.accept(&self.demand.settings, self.demand.now)?;
        Ok(built.watermark)
    }
}

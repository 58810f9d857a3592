//! What the lake can tell of an event source: counts and rates of change from metadata, and the
//! cardinalities of its values from a sample.

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::{DateTime, Utc};
use indexmap::IndexSet;
use noctua_api::ErrorKind;
use noctua_lake::Pin;
use noctua_lattice::{Demand, JoinStatistics, Statistics, wanted};
use noctua_model::Model;
use noctua_rewrite::Design;
use noctua_selection::Shape;
use noctua_sql::TableName;
use noctua_sql::ast::{Expr, ExprKind};
use tracing::info;

use super::sampling::{Samples, holding};
use super::workload::Asked;
use crate::designs::Designer;
use crate::{Refresher, Result};

/// A scan of a short range is taken to read no less than one such part of the events.
const SLICES: u64 = 1_000;

/// Gathers the statistics of one event source.
pub(super) struct Census<'a> {
    pub(super) refresher: &'a Refresher,
    pub(super) model: &'a Model,
    pub(super) source: &'a str,
    /// What changed since then is expected to change again within the horizon.
    pub(super) since: DateTime<Utc>,
}

/// A source's statistics, and the demands that a dataset of it could meet.
pub(super) struct Counted<'w> {
    pub(super) statistics: Statistics,
    pub(super) asked: Vec<&'w Asked>,
    pub(super) demands: Vec<Demand>,
}

impl Census<'_> {
    /// Shapes from under an older model are left out, as are those with a value that no dataset
    /// can hold. If the source itself is gone, there is nothing.
    pub(super) async fn take<'w>(
        &self,
        mut asked: Vec<&'w Asked>,
        samples: &mut Samples,
    ) -> Result<Option<Counted<'w>>> {
        let lake = &self.refresher.lake;
        let mut designer = Designer::new(lake, self.model);
        let Some(own) = designer.if_valid(&holding(self.source, [])).await? else {
            return Ok(None);
        };
        let mut designs = HashMap::new();
        for value in operands(asked.iter().map(|it| &it.shape)) {
            designs.extend(
                designer.if_valid(&holding(self.source, [value])).await?.map(|it| (value, it)),
            );
        }
        asked.retain(|it| operands([&it.shape]).iter().all(|value| designs.contains_key(value)));

        let pins = self.pins(tables(&own)).await?;
        let (table_rows, changed_rows, _) = self.measure(&pins).await?;
        let extent = noctua_datasets::extent(lake, &own.events, &pins).await?;
        let span = extent.hull().filter(|all| all.is_finite());
        let seconds = span.map(|all| (all.end.0 - all.start.0) as f64 / 1e6);
        let least_share = 1.0 / self.slices(&own, &pins).await? as f64;
        let demand = |asked: &&Asked| Demand {
            shape: asked.shape.clone(),
            weight: asked.weight,
            share: asked.share(seconds).max(least_share),
        };

        let demands = loop {
            asked.retain(|it| !operands([&it.shape]).iter().any(|v| samples.faulty.contains(v)));
            let demands: Vec<_> = asked.iter().map(demand).collect();
            let values = wanted(&demands);
            if samples.drawn.get(self.source).is_some_and(|it| it.serves(&values, table_rows)) {
                break demands;
            }
            match self.refresher.draw(self.model, self.source, &values, table_rows).await {
                Ok(drawn) => _ = samples.drawn.insert(self.source.to_owned(), drawn),
                Err(error)
                    if error.kind == ErrorKind::Execution
                        && self.blame(&asked, samples).await? => {}
                Err(error) => return Err(error),
            }
        };
        let drawn = &samples.drawn[self.source];
        let is_bound =
            |(value, design): (&&Expr, &Design)| design.is_zone_bound.then(|| Expr::clone(value));
        let statistics = Statistics {
            rows: (table_rows as f64 * drawn.events_per_row).round() as u64,
            extent,
            churn: changed_rows as f64 / table_rows.max(1) as f64,
            joins: self.joins(&asked, &mut designer).await?,
            zone_bound: designs.iter().filter_map(is_bound).collect(),
            sample: drawn.sample.clone(),
        };
        Ok(Some(Counted { statistics, asked, demands }))
    }

    /// Looks for values that fail on some event, and says whether it found any. A query may have
    /// filtered such events out, and a dataset cannot.
    pub(super) async fn blame(&self, asked: &[&Asked], samples: &mut Samples) -> Result<bool> {
        let mut designer = Designer::new(&self.refresher.lake, self.model);
        let mut suspects = Vec::new();
        for value in operands(asked.iter().map(|it| &it.shape)) {
            if !samples.faulty.contains(value) {
                suspects.extend(
                    designer.if_valid(&holding(self.source, [value])).await?.map(|_| value),
                );
            }
        }
        let faulty = self.refresher.faulty(self.model, self.source, suspects).await?;
        for value in &faulty {
            info!(
                event_source = self.source,
                "no dataset will hold {value}: it fails on some event"
            );
        }
        let is_any = !faulty.is_empty();
        samples.faulty.extend(faulty);
        Ok(is_any)
    }

    /// A join's tables are those that its values take, and its key does not.
    async fn joins(
        &self,
        asked: &[&Asked],
        designer: &mut Designer<'_>,
    ) -> Result<HashMap<String, JoinStatistics>> {
        let (mut joins, mut seen) = (HashMap::new(), HashSet::new());
        for Asked { shape, .. } in asked {
            for join in shape.joins.iter().filter(|join| seen.insert(&join.alias)) {
                let is_joined = |kind: &ExprKind| matches!(kind, ExprKind::Column { table: Some(table), .. } if table.text == join.alias);
                let keys = shape.joins.iter().flat_map(|join| &join.key);
                let value =
                    operands([shape]).into_iter().chain(keys).find_map(|it| it.find(is_joined));
                let with = designer.if_valid(&holding(self.source, value)).await?;
                let without = designer.if_valid(&holding(self.source, &join.key)).await?;
                let Some((with, without)) = with.zip(without) else { continue };
                let pins = self.pins(&tables(&with) - &tables(&without)).await?;
                let (rows, _, commits) = self.measure(&pins).await?;
                joins.insert(join.alias.clone(), JoinStatistics { rows, changes: commits as f64 });
            }
        }
        Ok(joins)
    }

    async fn pins(&self, tables: BTreeSet<&TableName>) -> Result<Vec<Pin>> {
        let pins = tables.into_iter().map(|table| self.refresher.lake.pin(table));
        Ok(futures::future::try_join_all(pins).await?)
    }

    /// The rows of some tables, the rows that changed lately, and the commits that changed them.
    async fn measure(&self, pins: &[Pin]) -> Result<(u64, u64, u64)> {
        let (lake, mut all) = (&self.refresher.lake, (0, 0, 0));
        for pin in pins {
            let (counts, activity) =
                (lake.counts(pin).await?, lake.activity(pin, self.since).await?);
            all = (
                all.0 + counts.rows,
                activity.rows.saturating_add(all.1),
                all.2 + activity.commits,
            );
        }
        Ok(all)
    }

    /// How many parts the events' files fall into by time. A scan can skip only whole parts.
    async fn slices(&self, own: &Design, pins: &[Pin]) -> Result<usize> {
        let (Some(column), [pin]) = (&own.events.time_column, pins) else { return Ok(1) };
        let profile = self.refresher.lake.profile(pin, &column.name).await?;
        Ok(profile.cuts(profile.counts().rows.div_ceil(SLICES)).len() + 1)
    }
}

fn tables(design: &Design) -> BTreeSet<&TableName> {
    design.inputs.iter().map(|input| &input.table).collect()
}

/// All that shapes work out for each event.
fn operands<'s>(shapes: impl IntoIterator<Item = &'s Shape>) -> IndexSet<&'s Expr> {
    let of_shape = |shape: &'s Shape| {
        let aggregated =
            shape.aggregates.iter().flatten().flat_map(|it| it.args.iter().chain(&it.filter));
        let keys = shape.joins.iter().flat_map(|join| &join.key);
        shape.dimensions.iter().chain(&shape.filters).chain(aggregated).chain(keys)
    };
    shapes.into_iter().flat_map(of_shape).collect()
}

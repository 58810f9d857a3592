//! The chain: for each scan, a rollup, else a dimension set, else live.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use noctua_api::{Error, ErrorKind, ReadFailure, Rejection, Selection, Served, Source};
use noctua_model::Model;
use noctua_selection::{
    Appended, Candidate, Contents, Coverage, Need, Offer, Reading, Refusal, SourceSetting,
    Standing, Tier, WrittenTimes,
};
use noctua_time::{TimeSet, Written};

use crate::inquiry::{Built, Inquiry};

/// How many rejections an answer's header has room for.
const MAX_FAULTS: usize = 100;
/// How many an error's message has room for.
const MAX_REASONS: usize = 8;

/// A dataset that can serve a scan.
struct Bid {
    name: String,
    contents: Arc<Contents>,
    built: Built,
    offer: Offer,
    /// What it covers together with the appended files, if that is more than without them.
    with_appends: Option<Coverage>,
}

/// What became of each of a source's datasets, for one scan.
#[derive(Default)]
struct Verdict {
    chosen: Option<Bid>,
    refused: Vec<(String, Refusal)>,
}

impl Inquiry<'_> {
    /// Chooses what serves each need. Unless it is to `explain`, it reports only the datasets that
    /// need attention, and does not look at a tier that cannot win.
    pub(crate) async fn select(
        mut self,
        failures: &[ReadFailure],
        explain: bool,
    ) -> Result<Selection, Error> {
        let (model, demand) = (Arc::clone(&self.model), self.demand);
        let setting = &demand.settings.source;
        check_name(setting, &self)?;

        let (mut chosen, mut rejections) = (Vec::new(), BTreeSet::new());
        for need in &demand.needs {
            let verdict = self.choose(need, failures, explain).await;
            self.check_pins()?;
            if verdict.chosen.is_none() && binds(setting, need, &self) {
                return Err(cannot_serve(setting, need, &verdict.refused));
            }
            let told = verdict.refused.iter().filter(|(_, refusal)| explain || refusal.is_fault());
            rejections.extend(told.map(|(it, why)| Rejection::new(&need.event_source, it, why)));
            chosen.push(verdict.chosen);
        }

        let sources = sources(&model, &demand.needs, &chosen);
        let readings: Vec<_> = chosen.into_iter().map(|bid| bid.map(Bid::into_reading)).collect();
        let datasets = readings.iter().flatten().map(|reading| &reading.table);
        let tables: BTreeSet<_> = demand.tables.iter().chain(datasets).cloned().collect();
        let pins = self.pins.of_all(&Vec::from_iter(tables)).await?;
        let most = if explain { usize::MAX } else { MAX_FAULTS };
        let rejections = rejections.into_iter().take(most).collect();
        Ok(Selection { readings, sources, rejections, pins })
    }

    async fn choose(&mut self, need: &Need, failures: &[ReadFailure], explain: bool) -> Verdict {
        let (setting, mut verdict) = (&self.demand.settings.source, Verdict::default());
        if *setting == SourceSetting::Live && !explain {
            return verdict;
        }
        let is_bound = *setting == SourceSetting::Live || binds(setting, need, self);
        let mut datasets = self.declared(&need.event_source).await;
        datasets.extend(self.automatic(&need.event_source));
        for tier in [Tier::Rollup, Tier::DimensionSet] {
            let mut fits = Vec::new();
            for dataset in datasets.iter().filter(|dataset| dataset.tier == tier) {
                let fit = match &dataset.contents {
                    _ if is_bound && !tier.is_asked(&dataset.name, setting) => {
                        Err(Refusal::NotAsked(setting.clone()))
                    }
                    Ok(contents) => Candidate::new(need, contents).map(|it| (contents, it)),
                    Err(refusal) => Err(refusal.clone()),
                };
                fits.push((dataset, fit));
            }
            let fitting = fits.iter().filter_map(|(_, fit)| Some(fit.as_ref().ok()?.0));
            self.pin_ahead(fitting.collect()).await;

            let mut bids = Vec::new();
            for (dataset, fit) in fits {
                let bid = match fit {
                    Ok((contents, candidate)) => self.bid(&dataset.name, contents, candidate).await,
                    Err(refusal) => Err(refusal),
                };
                let bid = if is_bound { bid } else { bid.and_then(|bid| bid.vet(failures)) };
                let bid = bid.and_then(|bid| match &verdict.chosen {
                    Some(rollup) => Err(Refusal::Outranked(rollup.name.clone())),
                    None => Ok(bid),
                });
                match bid {
                    Ok(bid) => bids.push(bid),
                    Err(refusal) => verdict.refused.push((dataset.name.clone(), refusal)),
                }
            }
            let mut bids = self.by_work(need, bids).await.into_iter();
            if let Some(best) = bids.next() {
                let costlier = Refusal::Costlier(best.name.clone());
                verdict.refused.extend(bids.map(|bid| (bid.name, costlier.clone())));
                verdict.chosen = Some(best);
                if !explain {
                    break;
                }
            }
        }
        verdict
    }

    async fn bid(
        &mut self,
        name: &str,
        contents: &Arc<Contents>,
        candidate: Candidate<'_>,
    ) -> Result<Bid, Refusal> {
        let built = self.built(contents, &candidate).await?;
        let (settings, now) = (&self.demand.settings, self.demand.now);
        let within = |extent: &TimeSet| candidate.offer(&built.standing, extent, settings, now);
        let offer = match within(&TimeSet::everything()) {
            Ok(offer) if offer.coverage.live.is_empty() && offer.stale_since.is_none() => offer,
            Err(refusal) if refusal.is_fault() => return Err(refusal),
            _ => within(&*self.extent(&built.design).await?)?,
        };
        let mut with_appends = None;
        if let Some(appends) = &built.appends
            && self.reads_appended_files
            && !offer.coverage.live.is_empty()
            && offer.stale_since.is_none()
        {
            let standing = Standing { touched: Ok(appends.restated.clone()), stale_since: None };
            let extent = self.extent(&built.design).await?;
            let wider = candidate.offer(&standing, &extent, settings, now)?.coverage;
            let gain = wider.stored.intersection(&offer.coverage.live);
            with_appends = (!gain.is_empty()).then_some(wider);
        }
        Ok(Bid {
            name: name.to_owned(),
            contents: Arc::clone(contents),
            built,
            offer,
            with_appends,
        })
    }

    /// Least work first. Of two with as many rows to read, the narrower goes first.
    async fn by_work(&mut self, need: &Need, bids: Vec<Bid>) -> Vec<Bid> {
        if bids.len() < 2 {
            return bids;
        }
        let mut weighed = Vec::new();
        for bid in bids {
            let work = self.work(need, &bid.built, bid.coverage(), bid.appended_rows()).await;
            let columns = bid.contents.values.len() + bid.contents.components.len();
            weighed.push(((work.unwrap_or(u64::MAX), columns), bid));
        }
        weighed.sort_by_key(|(weight, _)| *weight);
        weighed.into_iter().map(|(_, bid)| bid).collect()
    }
}

impl Bid {
    /// The most that it can cover.
    fn coverage(&self) -> &Coverage {
        self.with_appends.as_ref().unwrap_or(&self.offer.coverage)
    }

    /// The rows of the appended files that go with [`Self::coverage`].
    fn appended_rows(&self) -> u64 {
        self.with_appends.as_ref().and(self.built.appends.as_ref()).map_or(0, |it| it.rows)
    }

    /// The tests that a dataset is spared when `source` asks for it.
    fn vet(self, failures: &[ReadFailure]) -> Result<Self, Refusal> {
        let table = &self.built.table.name;
        let failure = failures.iter().find(|it| it.table.as_ref().is_none_or(|it| it == table));
        let coverage = self.coverage();
        match failure {
            Some(ReadFailure { table: Some(_), cause }) => Err(Refusal::Broken(cause.clone())),
            Some(ReadFailure { table: None, cause }) => Err(Refusal::Suspected(cause.clone())),
            None if coverage.stored.is_empty() && !coverage.live.is_empty() => {
                Err(Refusal::NothingStored)
            }
            None => Ok(self),
        }
    }

    fn into_reading(self) -> Reading {
        let (table, contents) = (self.built.table.name, Arc::unwrap_or_clone(self.contents));
        let appended = self.built.appends.zip(self.with_appends);
        let appended = appended.map(|(appends, Coverage { stored, live })| Appended {
            events: appends.events,
            since: appends.since,
            stored,
            live,
        });
        let Coverage { stored, live } = self.offer.coverage;
        Reading { table, contents, stored, live, appended }
    }
}

/// Whether `setting` insists on a dataset for this need. A name binds only its own event source.
fn binds(setting: &SourceSetting, need: &Need, inquiry: &Inquiry<'_>) -> bool {
    match setting {
        SourceSetting::Auto | SourceSetting::Live => false,
        SourceSetting::Rollup | SourceSetting::DimensionSet => true,
        SourceSetting::Dataset(name) => inquiry.source_of(name) == Some(&need.event_source),
    }
}

/// One entry for each event source and what serves it, in order of their names.
fn sources(model: &Model, needs: &[Need], chosen: &[Option<Bid>]) -> Vec<Source> {
    let mut groups = BTreeMap::<_, (&Need, Vec<&Bid>)>::new();
    for (need, bid) in needs.iter().zip(chosen) {
        let key = (&need.event_source, bid.as_ref().map(|bid| &bid.name));
        groups.entry(key).or_insert((need, Vec::new())).1.extend(bid);
    }
    let source = |(need, bids): (&Need, Vec<&Bid>)| {
        let event_source = need.event_source.clone();
        let Some(Bid { name, contents, built, .. }) = bids.first() else {
            let table = model.source(&event_source).and_then(|it| it.origin.tables().first());
            return Source { table: table.cloned(), event_source, dataset: None };
        };
        let live = TimeSet::any(bids.iter().map(|bid| &bid.offer.coverage.live));
        let served = Served {
            name: name.clone(),
            tier: Tier::of(contents.grain),
            live: WrittenTimes::new(need.axis, &live),
            stale_since: bids.iter().find_map(|bid| bid.offer.stale_since).map(Written::Instant),
        };
        Source { event_source, table: Some(built.table.name.clone()), dataset: Some(served) }
    };
    groups.into_values().map(source).collect()
}

fn check_name(setting: &SourceSetting, inquiry: &Inquiry<'_>) -> Result<(), Error> {
    match setting {
        SourceSetting::Dataset(name) if inquiry.source_of(name).is_none() => {
            let tiers = ["auto", "rollup", "dimension_set", "live"];
            let error = no_source(setting, &format!("there is no dataset named `{name}`"));
            Err(match noctua_sql::nearest(name, inquiry.names().chain(tiers)) {
                Some(nearest) => error.with_help(format!("did you mean `{nearest}`?")),
                None => error,
            })
        }
        _ => Ok(()),
    }
}

fn cannot_serve(setting: &SourceSetting, need: &Need, refused: &[(String, Refusal)]) -> Error {
    let asked = refused.iter().filter(|(_, refusal)| !matches!(refusal, Refusal::NotAsked(_)));
    let reason = |(name, refusal): &(String, Refusal)| {
        format!("`{name}`: {}", Rejection::new(&need.event_source, name, refusal).reason)
    };
    let mut reasons: Vec<_> = asked.clone().take(MAX_REASONS).map(reason).collect();
    match asked.count() {
        0 => {
            let tier = setting.to_string().replace('_', " ");
            reasons.push(format!("event source `{}` has no {tier}", need.event_source));
        }
        1..=MAX_REASONS => {}
        all => reasons.push(format!("`noctua explain` gives the reasons for all {all}")),
    }
    no_source(setting, &reasons.join(". "))
}

fn no_source(setting: &SourceSetting, reason: &str) -> Error {
    let message = format!("source = '{setting}' cannot serve this query: {reason}");
    Error::new(ErrorKind::NoSource, message).with_help("set source to 'auto' or 'live'")
}

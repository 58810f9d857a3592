//! Counting scans by shape. The stores do the counting; this pages it and puts it in order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use noctua_api::v1::{PeriodUsage, ServedUsage, ShapeUsage, WorkloadRequest, WorkloadResponse};
use noctua_api::{Error, ErrorKind};
use noctua_state::State;
use noctua_state::history::{Budget, Tally};
use prost::Message;

use crate::search::{bad_token, page_size};
use crate::time::{self, Time};
use crate::{History, PAGE_BYTES, Result, decode, invalid};

const DEFAULT_RANGE: TimeDelta = TimeDelta::days(30);
const DEFAULT_PAGE: u32 = 1000;
const MAX_PERIODS: i64 = 1000;
/// About the most counts that a page asks a store for. Elasticsearch stops at 65,535.
const COUNTS_A_PAGE: i64 = 50_000;

/// What one page asks of a store.
pub(crate) struct Survey {
    pub(crate) times: Range<Time>,
    pub(crate) period: TimeDelta,
    /// The id of the last shape of the page before.
    pub(crate) after: Option<i64>,
    pub(crate) shapes: u32,
}

/// What a store found, in order of the shapes' ids.
pub(crate) struct Findings {
    pub(crate) shapes: Vec<Scanned>,
    pub(crate) may_be_more: bool,
}

pub(crate) struct Scanned {
    pub(crate) id: i64,
    pub(crate) shape: Vec<u8>,
    pub(crate) tallies: Vec<Tally>,
}

impl History {
    pub(crate) async fn workload(&self, request: WorkloadRequest) -> Result<WorkloadResponse> {
        let survey = Survey::new(request)?;
        if survey.after.is_none() {
            self.catch_up().await?;
        }
        let Findings { shapes: found, mut may_be_more } = match self.index().await? {
            Some(index) => index.survey(&survey).await?,
            None => survey.of_log(self.state().await?).await?,
        };
        let (mut shapes, mut bytes, mut last) = (Vec::new(), 0, None);
        for Scanned { id, shape, mut tallies } in found {
            if bytes >= PAGE_BYTES {
                may_be_more = true;
                break;
            }
            tallies.sort_by(|a, b| a.service.cmp(&b.service));
            let served = tallies.into_iter().map(usage).collect::<Result<_>>()?;
            let shape = ShapeUsage { shape: Some(decode(&shape)?), served };
            (bytes, last) = (bytes + shape.encoded_len(), Some(id));
            // Retention may have taken its scans since the shape was found.
            shapes.extend(Some(shape).filter(|shape| !shape.served.is_empty()));
        }
        let next_page_token = last.filter(|_| may_be_more).map(|id| id.to_string());
        Ok(WorkloadResponse { shapes, next_page_token: next_page_token.unwrap_or_default() })
    }
}

impl Survey {
    fn new(request: WorkloadRequest) -> Result<Self> {
        let until = request.until.map_or(time::at(Utc::now().timestamp_millis() + 1), time::read);
        let since = request.since.map_or((until - DEFAULT_RANGE).max(time::FIRST), time::read);
        if since > until {
            return Err(invalid("`since` is after `until`"));
        }
        let period = match request.period {
            None => TimeDelta::days(1),
            Some(period) => Duration::try_from(period)
                .ok()
                .and_then(|period| TimeDelta::try_milliseconds(period.as_millis().try_into().ok()?))
                .filter(|period| !period.is_zero() && *period <= time::LAST - time::FIRST)
                .ok_or_else(|| invalid("`period` must be from a millisecond to 8,000 years"))?,
        };
        let periods = (until - since).num_milliseconds() / period.num_milliseconds();
        if periods > MAX_PERIODS {
            let message = format!("the range holds {periods} periods; the limit is {MAX_PERIODS}");
            return Err(
                Error::new(ErrorKind::Limit, message).with_help("ask for a longer `period`")
            );
        }
        let after = match &*request.page_token {
            "" => None,
            token => Some(token.parse().ok().filter(|&id| id >= 0).ok_or_else(bad_token)?),
        };
        let most = u32::try_from(COUNTS_A_PAGE / (periods + 4)).unwrap_or(DEFAULT_PAGE);
        let shapes = page_size(request.page_size, DEFAULT_PAGE)?.min(most);
        Ok(Self { times: since..until, period, after, shapes })
    }

    async fn of_log(&self, state: &State) -> Result<Findings> {
        let budget = Budget { items: self.shapes, bytes: PAGE_BYTES };
        let shapes = state.history_shapes(&self.times, self.after.unwrap_or(-1), budget).await?;
        let bytes: usize = shapes.iter().map(|(_, shape)| shape.len()).sum();
        let may_be_more = shapes.len() == self.shapes as usize || bytes >= PAGE_BYTES;

        let mut tallies = BTreeMap::<i64, Vec<Tally>>::new();
        if let (Some(&(first, _)), Some(&(last, _))) = (shapes.first(), shapes.last()) {
            for tally in state.history_tallies(&self.times, self.period, first..=last).await? {
                tallies.entry(tally.shape_id).or_default().push(tally);
            }
        }
        let scanned =
            |(id, shape)| Scanned { id, shape, tallies: tallies.remove(&id).unwrap_or_default() };
        Ok(Findings { shapes: shapes.into_iter().map(scanned).collect(), may_be_more })
    }
}

fn usage(tally: Tally) -> Result<ServedUsage> {
    let period = |(start, scans)| PeriodUsage { start: Some(time::written(start)), scans };
    let duration = Duration::try_from_secs_f64(tally.seconds).ok();
    Ok(ServedUsage {
        scans: tally.periods.values().sum(),
        periods: tally.periods.into_iter().map(period).collect(),
        bytes: tally.bytes.round() as u64,
        duration: duration.and_then(|duration| duration.try_into().ok()),
        last_time: Some(time::written(tally.last_time)),
        bounded_scans: tally.spans,
        bounded_seconds: tally.span_seconds,
        ..decode(&tally.service)?
    })
}

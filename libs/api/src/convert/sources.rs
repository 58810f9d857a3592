//! What the source selector is asked, and what it answers.

use noctua_selection::{Tier, WrittenTimes};
use noctua_time::{Moment, Written};

use super::{all, malformed, read_settings, required, settings, try_all};
use crate::{Demand, Error, ReadFailure, Rejection, Selection, Served, Source, v1};

impl From<Demand> for v1::Demand {
    fn from(demand: Demand) -> Self {
        Self {
            model_version: demand.model_version,
            needs: all(demand.needs),
            tables: all(demand.tables),
            settings: settings(&demand.settings.pairs()),
            now: demand.now.0,
        }
    }
}

impl TryFrom<v1::Demand> for Demand {
    type Error = Error;

    fn try_from(demand: v1::Demand) -> Result<Self, Error> {
        Ok(Self {
            model_version: demand.model_version,
            needs: try_all(demand.needs)?,
            tables: all(demand.tables),
            settings: read_settings(demand.settings)?,
            now: required(Some(Moment(demand.now)).filter(|now| now.is_finite()), "now")?,
        })
    }
}

impl From<ReadFailure> for v1::ReadFailure {
    fn from(ReadFailure { table, cause }: ReadFailure) -> Self {
        Self { table: table.map(Into::into), cause }
    }
}

impl From<v1::ReadFailure> for ReadFailure {
    fn from(v1::ReadFailure { table, cause }: v1::ReadFailure) -> Self {
        Self { table: table.map(Into::into), cause }
    }
}

impl From<Source> for v1::Source {
    fn from(Source { event_source, table, dataset }: Source) -> Self {
        let (kind, table) = (v1::SourceKind::Live.into(), table.map(Into::into));
        let source = Self { event_source, kind, table, ..Self::default() };
        let Some(Served { name, tier, live, stale_since }) = dataset else { return source };
        let kind = match tier {
            Tier::Rollup => v1::SourceKind::Rollup,
            Tier::DimensionSet => v1::SourceKind::DimensionSet,
        };
        let text = |time: Option<Written>| time.map(|time| time.to_string());
        let range = |&[start, end]: &[_; 2]| v1::LiveRange { start: text(start), end: text(end) };
        Self {
            kind: kind.into(),
            name: Some(name),
            hybrid: !live.is_empty(),
            live: live.ranges.iter().map(range).collect(),
            live_nulls: live.nulls,
            stale_since: text(stale_since),
            ..source
        }
    }
}

impl TryFrom<v1::Source> for Source {
    type Error = Error;

    fn try_from(source: v1::Source) -> Result<Self, Error> {
        let tier = match source.kind() {
            v1::SourceKind::Unspecified => return Err(malformed("kind")),
            v1::SourceKind::Live => None,
            v1::SourceKind::Rollup => Some(Tier::Rollup),
            v1::SourceKind::DimensionSet => Some(Tier::DimensionSet),
        };
        let time = |text: Option<String>| {
            text.map(|text| required(Written::read(&text), "time")).transpose()
        };
        let range = |v1::LiveRange { start, end }| Ok([time(start)?, time(end)?]);
        let ranges = source.live.into_iter().map(range).collect::<Result<_, Error>>()?;
        let served = |tier| {
            let live = WrittenTimes { ranges, nulls: source.live_nulls };
            let (name, stale_since) = (required(source.name, "name")?, time(source.stale_since)?);
            Ok::<_, Error>(Served { name, tier, live, stale_since })
        };
        let dataset = tier.map(served).transpose()?;
        Ok(Self { event_source: source.event_source, table: source.table.map(Into::into), dataset })
    }
}

impl From<Rejection> for v1::Rejection {
    fn from(Rejection { event_source, name, kind, reason }: Rejection) -> Self {
        Self { event_source, name, kind: kind.into(), reason }
    }
}

impl From<v1::Rejection> for Rejection {
    fn from(rejection: v1::Rejection) -> Self {
        let kind = rejection.kind();
        let v1::Rejection { event_source, name, reason, .. } = rejection;
        Self { event_source, name, kind, reason }
    }
}

impl From<Selection> for v1::SelectResponse {
    fn from(Selection { readings, sources, rejections, pins }: Selection) -> Self {
        Self {
            sources: all(sources),
            pins: all(pins),
            readings: all(readings),
            rejections: all(rejections),
        }
    }
}

impl TryFrom<v1::SelectResponse> for Selection {
    type Error = Error;

    fn try_from(response: v1::SelectResponse) -> Result<Self, Error> {
        Ok(Self {
            readings: try_all(response.readings)?,
            sources: try_all(response.sources)?,
            rejections: all(response.rejections),
            pins: try_all(response.pins)?,
        })
    }
}

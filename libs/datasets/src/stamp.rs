//! What a dataset's lineage records besides its inputs.

use std::collections::BTreeMap;

use noctua_time::{Moment, TimeRange, TimeSet, Written};

use crate::Unusable;

const VERSION: &str = "1";

const FORMAT: &str = "dataset.format";
const WATERMARK: &str = "dataset.watermark";
const UNBUILT: &str = "dataset.unbuilt";

/// Stands for the NULL time among ranges.
const NULL: &str = "null";

/// What a refresh says of the rows that it commits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// The event source's [`watermark`](crate::watermark) at that refresh.
    pub watermark: Option<Written>,
    /// The times that a build in batches has yet to reach. The table has no row at any of them.
    pub unbuilt: TimeSet,
}

impl Stamp {
    /// Reads the properties of a lineage.
    pub fn read(properties: &BTreeMap<String, String>) -> Result<Self, Unusable> {
        match properties.get(FORMAT) {
            Some(version) if version == VERSION => {}
            Some(version) => return Err(Unusable::Format(version.clone())),
            None => return Err(Unusable::Foreign),
        }
        let watermark = properties.get(WATERMARK).map(|text| Written::read(text));
        let unbuilt = properties.get(UNBUILT).map_or("", String::as_str);
        Ok(Self {
            watermark: watermark.map(|read| read.ok_or(Unusable::Foreign)).transpose()?,
            unbuilt: read_times(unbuilt).ok_or(Unusable::Foreign)?,
        })
    }

    /// The properties for a lineage.
    pub fn properties(&self) -> BTreeMap<String, String> {
        let stated = [
            (FORMAT, Some(VERSION.to_owned())),
            (WATERMARK, self.watermark.map(|watermark| watermark.to_string())),
            (UNBUILT, (!self.unbuilt.is_empty()).then(|| write_times(&self.unbuilt))),
        ];
        stated.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

/// As in `0..86400000000 null`.
fn write_times(times: &TimeSet) -> String {
    let ranges = times.ranges().iter().map(|range| format!("{}..{}", range.start.0, range.end.0));
    ranges.chain(times.has_nulls().then(|| NULL.to_owned())).collect::<Vec<_>>().join(" ")
}

fn read_times(text: &str) -> Option<TimeSet> {
    let range = |text: &str| {
        let (start, end) = text.split_once("..")?;
        Some(TimeRange { start: Moment(start.parse().ok()?), end: Moment(end.parse().ok()?) })
    };
    let (nulls, ranges): (Vec<_>, Vec<_>) = text.split_whitespace().partition(|part| *part == NULL);
    let ranges = ranges.into_iter().map(range).collect::<Option<Vec<_>>>()?;
    Some(TimeSet::new(ranges, !nulls.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn properties(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    #[test]
    fn the_stored_form_is_fixed() {
        let stored = properties(&[
            ("dataset.format", "1"),
            ("dataset.watermark", "2024-01-02T00:00:00Z"),
            ("dataset.unbuilt", "-9223372036854775808..-5 0..9223372036854775807 null"),
        ]);
        let stamp = Stamp {
            watermark: Some(Written::Instant(Moment::of_day(19_724))),
            unbuilt: TimeSet::between(Moment(-5), Moment(0)).complement(),
        };
        assert_eq!(stamp.properties(), stored);
        assert_eq!(Stamp::read(&stored).unwrap(), stamp);
        assert_eq!(Stamp::read(&Stamp::default().properties()).unwrap(), Stamp::default());
    }

    #[test]
    fn what_cannot_be_read_is_not_trusted() {
        let read = |pairs| Stamp::read(&properties(pairs)).unwrap_err();
        assert!(matches!(read(&[]), Unusable::Foreign));
        assert!(matches!(read(&[(FORMAT, "2")]), Unusable::Format(version) if version == "2"));
        assert!(matches!(read(&[(FORMAT, "1"), (UNBUILT, "1..x")]), Unusable::Foreign));
        assert!(matches!(read(&[(FORMAT, "1"), (WATERMARK, "soon")]), Unusable::Foreign));
    }
}

//! Time zones, and what their clock changes do.

use std::{fmt, str::FromStr};

use chrono::{Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};
use noctua_sql::{Error, Grain};

use crate::{Moment, TimeRange, moment::DAY};

/// A zone of the IANA database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Zone(Tz);

impl Zone {
    /// The default.
    pub const UTC: Self = Self(Tz::UTC);

    fn offset(self, instant: Moment) -> i64 {
        let offset = |time| self.0.offset_from_utc_datetime(&time).fix().local_minus_utc();
        instant.calendar().map_or(0, |time| i64::from(offset(time)) * 1_000_000)
    }

    /// What the zone's clocks show at an instant.
    pub fn wall_clock(self, instant: Moment) -> Moment {
        Moment(instant.0 + self.offset(instant))
    }

    /// When the zone's clocks show a time. As in PostgreSQL, one that they show twice is the
    /// later, and one that they skip is read by the clock as it was before.
    pub fn instant(self, wall_clock: Moment) -> Moment {
        let [before, after] = self.readings(wall_clock);
        if self.wall_clock(after) == wall_clock { after } else { before }
    }

    /// The first instant at which the clocks have reached a time, such as the start of a day.
    pub fn first_instant(self, wall_clock: Moment) -> Moment {
        let [before, _] = self.readings(wall_clock);
        if self.wall_clock(before) == wall_clock { before } else { self.instant(wall_clock) }
    }

    /// The instant by the offset of the day before, and by that of the day after.
    fn readings(self, wall_clock: Moment) -> [Moment; 2] {
        [-DAY, DAY].map(|away| Moment(wall_clock.0 - self.offset(wall_clock.plus(away))))
    }

    /// Whether the two zones cut buckets of `grain` at the same instants, all through `during`.
    pub fn cuts_alike(self, other: Self, grain: Grain, during: TimeRange) -> bool {
        // No zone has kept an odd offset for less than this.
        const SAMPLE: usize = 20 * DAY as usize;
        if self == other || grain >= Grain::Day || !during.is_finite() {
            return self == other;
        }
        let samples = (during.start.0..during.end.0).step_by(SAMPLE).chain([during.end.0]);
        let apart = |at: Moment| self.offset(at) - other.offset(at);
        samples.map(Moment).all(|at| apart(at) % grain.step().micros == 0)
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self::UTC
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

/// Reads a name such as `America/New_York`, in any letter case.
impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        if ["utc", "etc/utc", "gmt", "z"].iter().any(|utc| utc.eq_ignore_ascii_case(name)) {
            return Ok(Self::UTC);
        }
        let found = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
        found.copied().map(Self).ok_or_else(|| {
            Error::unknown("time zone", name, TZ_VARIANTS.iter().map(|zone| zone.name()))
                .or_help("name a zone as in 'America/New_York'")
        })
    }
}

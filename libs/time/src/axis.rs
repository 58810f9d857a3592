//! The line that one source's times lie on.

use noctua_sql::{
    Grain, Interval, Type,
    ast::{BinaryOp, Expr, Literal},
};

use crate::{Moment, TimeRange, TimeSet, Written, Zone};

/// What a [`Moment`] means: the type of a time, and the zone that it is seen from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    /// `Date`, `Timestamp` or `Instant`.
    pub ty: Type,
    /// Where an instant's buckets are cut, and where wall clocks meet instants.
    pub zone: Zone,
}

impl Axis {
    /// The same zone, for times of another type.
    #[must_use]
    pub fn of(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// The zone whose clock changes bear on arithmetic here.
    pub(crate) fn clock(self) -> Zone {
        if self.ty == Type::Instant { self.zone } else { Zone::UTC }
    }

    /// A written time, on this axis. It keeps its time of day, even among dates.
    pub fn place(self, time: Written) -> Moment {
        match (time, self.ty) {
            (Written::Instant(at), Type::Instant) => at,
            (Written::Instant(at), _) => self.zone.wall_clock(at),
            (Written::Date(day), _) => self.clock().first_instant(day),
            (Written::Timestamp(time), _) => self.clock().instant(time),
        }
    }

    /// A moment of this axis, as it would be written.
    pub fn written(self, moment: Moment) -> Written {
        match self.ty {
            Type::Instant => Written::Instant(moment),
            Type::Date if moment.floor(Grain::Day) == moment => Written::Date(moment),
            _ => Written::Timestamp(moment),
        }
    }

    /// A finite moment as a SQL literal.
    pub fn literal(self, moment: Moment) -> Expr {
        let written = self.written(moment);
        let ty = match written {
            Written::Date(_) => Type::Date,
            Written::Timestamp(_) => Type::Timestamp,
            Written::Instant(_) => Type::Instant,
        };
        Expr::literal(Literal::Typed(ty, written.to_string().replace('T', " ")))
    }

    /// The start of the bucket that holds `moment`.
    pub fn floor(self, grain: Grain, moment: Moment) -> Moment {
        let local = self.clock().wall_clock(moment).settled();
        if grain >= Grain::Day || !local.is_finite() {
            return self.clock().first_instant(local.floor(grain)).settled();
        }
        // So the hour that a clock change repeats is two buckets.
        moment.plus(local.floor(grain).0 - local.0)
    }

    /// The end of the bucket that holds `moment`.
    pub fn next(self, grain: Grain, moment: Moment) -> Moment {
        if grain < Grain::Day {
            let later = self.floor(grain, moment).plus(grain.step().micros);
            // A clock that changes by half an hour makes one bucket short.
            return Some(self.floor(grain, later)).filter(|start| *start > moment).unwrap_or(later);
        }
        let next = self.clock().wall_clock(moment).floor(grain).moved(grain.step());
        self.clock().first_instant(next).settled()
    }

    /// `moment` if a bucket starts there, and else the start of the next.
    pub fn ceil(self, grain: Grain, moment: Moment) -> Moment {
        if self.floor(grain, moment) == moment { moment } else { self.next(grain, moment) }
    }

    /// `moment + by`: months and days are steps on the wall clock, and the rest is elapsed time.
    pub fn add(self, moment: Moment, by: Interval) -> Moment {
        let calendar = Interval { micros: 0, ..by };
        if calendar == Interval::default() {
            return moment.plus(by.micros);
        }
        self.clock().instant(self.clock().wall_clock(moment).moved(calendar)).plus(by.micros)
    }

    /// The whole of every bucket that `times` touches.
    pub fn widen(self, grain: Grain, times: &TimeSet) -> TimeSet {
        let widen = |range: &TimeRange| TimeRange {
            start: self.floor(grain, range.start),
            end: self.ceil(grain, range.end),
        };
        TimeSet::new(times.ranges().iter().map(widen), times.has_nulls())
    }

    /// The buckets that lie wholly within `times`.
    pub fn narrow(self, grain: Grain, times: &TimeSet) -> TimeSet {
        self.widen(grain, &times.complement()).complement()
    }

    /// The condition that `time` is one of `times`. Everything needs none.
    pub fn condition(self, time: &Expr, times: &TimeSet) -> Option<Expr> {
        if times.complement().is_empty() {
            return None;
        }
        let bound =
            |op, at: Moment| at.is_finite().then(|| time.clone().binary(op, self.literal(at)));
        let within = |range: &TimeRange| {
            let bounds = [bound(BinaryOp::GtEq, range.start), bound(BinaryOp::Lt, range.end)];
            Expr::all(bounds.into_iter().flatten()).unwrap_or_else(|| time.clone().is_not_null())
        };
        let null = times.has_nulls().then(|| time.clone().is_null());
        let any = Expr::any(times.ranges().iter().map(within).chain(null));
        Some(any.unwrap_or_else(|| Expr::literal(Literal::Boolean(false))))
    }
}

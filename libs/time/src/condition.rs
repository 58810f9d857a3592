//! Which times a condition lets through.

use noctua_sql::{
    DatePart, Grain, Interval, Type,
    ast::{BinaryOp, Expr, ExprKind, Literal, Truth},
};

use crate::{
    Axis, Moment, TimeSet, Written, Zone, bucket_of, buckets::move_of, is_metric_time, moment::DAY,
};

/// A condition that picks more ranges than this is better left as it was written.
const MAX_RANGES: usize = 64;

/// The values of `metric_time` for which a condition is true.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passing {
    /// Those for which it is true whatever else the row holds.
    surely: TimeSet,
    /// Those for which it may be.
    pub possibly: TimeSet,
}

impl Passing {
    fn exactly(times: TimeSet) -> Self {
        Self { surely: times.clone(), possibly: times }
    }

    fn unknown() -> Self {
        Self { surely: TimeSet::default(), possibly: TimeSet::everything() }
    }

    /// The times that pass, if the condition asks nothing else.
    pub fn exact(&self) -> Option<&TimeSet> {
        (self.surely == self.possibly).then_some(&self.possibly)
    }

    fn any(each: &[Self]) -> Self {
        Self {
            surely: TimeSet::any(each.iter().map(|one| &one.surely)),
            possibly: TimeSet::any(each.iter().map(|one| &one.possibly)),
        }
    }

    fn all(each: &[Self]) -> Self {
        Self::any(&each.iter().map(Self::complement).collect::<Vec<_>>()).complement()
    }

    fn complement(&self) -> Self {
        Self { surely: self.possibly.complement(), possibly: self.surely.complement() }
    }

    /// The other outcome of a comparison. A NULL time has neither.
    fn opposite(&self) -> Self {
        Self::all(&[self.complement(), Self::exactly(TimeSet::between(Moment::MIN, Moment::MAX))])
    }
}

impl Axis {
    /// The times for which `condition` is true. What is not understood may be true for any.
    pub fn passing(self, condition: &Expr) -> Passing {
        self.outcome(condition, true)
    }

    /// Takes out of `conditions` those that only pick times, and returns the times that can pass
    /// them all. What is left, together with those times, means what the whole did.
    pub fn take_times(self, conditions: &mut Vec<Expr>) -> TimeSet {
        let mut times = TimeSet::everything();
        conditions.retain(|condition| {
            let passing = self.passing(condition);
            let narrower = times.intersection(&passing.possibly);
            times = narrower.coarsened(MAX_RANGES);
            passing.exact().is_none() || times != narrower
        });
        times
    }

    /// Whether `time`, an expression of `metric_time`, is never earlier for a later event.
    pub fn keeps_order(self, time: &Expr) -> bool {
        let is_even = |by: Interval| by.months == 0 && (by.days == 0 || self.zone == Zone::UTC);
        self.type_of(time).is_some() && time.nodes().filter_map(move_of).all(|(_, by)| is_even(by))
    }

    /// The times for which `condition` is `truth`.
    fn outcome(self, condition: &Expr, truth: bool) -> Passing {
        let each =
            |parts: &[Expr]| parts.iter().map(|p| self.outcome(p, truth)).collect::<Vec<_>>();
        let (holds, negated) = match &condition.kind {
            ExprKind::Not(inner) => return self.outcome(inner, !truth),
            ExprKind::And(all) if truth => return Passing::all(&each(all)),
            ExprKind::Or(any) if !truth => return Passing::all(&each(any)),
            ExprKind::And(parts) | ExprKind::Or(parts) => return Passing::any(&each(parts)),
            ExprKind::Is { expr, negated, truth: Truth::Null } if self.type_of(expr).is_some() => {
                let nulls = Passing::exactly(TimeSet::new([], true));
                return if *negated == truth { nulls.complement() } else { nulls };
            }
            ExprKind::Binary { left, op, right } => {
                let turned = || self.compare(right, mirrored(*op), left);
                (self.compare(left, *op, right).or_else(turned), false)
            }
            ExprKind::Between { expr, negated, low, high } => {
                let low = self.compare(expr, BinaryOp::GtEq, low);
                let both = low.zip(self.compare(expr, BinaryOp::LtEq, high));
                (both.map(|(low, high)| Passing::all(&[low, high])), *negated)
            }
            ExprKind::InList { expr, negated, list } => {
                let each = list.iter().map(|value| self.compare(expr, BinaryOp::Eq, value));
                (each.collect::<Option<Vec<_>>>().map(|each| Passing::any(&each)), *negated)
            }
            _ => (None, false),
        };
        match holds {
            Some(holds) if negated == truth => holds.opposite(),
            Some(holds) => holds,
            None => Passing::unknown(),
        }
    }

    fn compare(self, time: &Expr, op: BinaryOp, constant: &Expr) -> Option<Passing> {
        if let ExprKind::Extract(DatePart::Year, time) = &time.kind {
            let year = time.clone().wrap(|time| ExprKind::DateTrunc(Grain::Year, time));
            let start = Expr::text(&format!("{:04}-01-01", constant.as_position()?));
            return self.compare(&year, op, &start);
        }
        let own = self.of(self.type_of(time)?);
        let value = own.place(match &constant.kind {
            ExprKind::Literal(Literal::Text(text)) => self.typed(Written::read(text)?, own.ty)?,
            _ => self.constant(constant)?,
        });
        let from = |value| {
            let [possibly, surely] = self.reaching(time, [value; 2])?;
            let onwards = |start| TimeSet::between(start, Moment::MAX);
            Some(Passing { surely: onwards(surely), possibly: onwards(possibly) })
        };
        let (at_least, above) = (from(value)?, from(value.plus(1))?);
        let equal = || Passing::all(&[at_least.clone(), above.opposite()]);
        Some(match op {
            BinaryOp::GtEq => at_least,
            BinaryOp::Gt => above,
            BinaryOp::Lt => at_least.opposite(),
            BinaryOp::LtEq => above.opposite(),
            BinaryOp::Eq => equal(),
            BinaryOp::NotEq => equal().opposite(),
            _ => return None,
        })
    }

    /// The type of `time`, if it is `metric_time` cut and moved in ways that are understood.
    fn type_of(self, time: &Expr) -> Option<Type> {
        let timed = |ty| if ty == Type::Date { Type::Timestamp } else { ty };
        match (bucket_of(time), move_of(time), &time.kind) {
            (Some((grain, time)), ..) if grain >= Grain::Day => {
                self.type_of(time).and(Some(Type::Date))
            }
            (Some((_, time)), ..) | (_, Some((time, _)), _) => self.type_of(time).map(timed),
            (.., ExprKind::Cast { expr, to, .. }) if to.is_temporal() => {
                // A wall clock that goes back keeps no order with instants.
                let keeps_order =
                    |from| from == *to || from == Type::Date || self.zone == Zone::UTC;
                self.type_of(expr).filter(|from| keeps_order(*from)).and(Some(*to))
            }
            (.., kind) => is_metric_time(kind).then_some(self.ty),
        }
    }

    /// The `metric_time` before which `time` is below the first of `values`, and that from which it
    /// is not below the second.
    fn reaching(self, time: &Expr, values: [Moment; 2]) -> Option<[Moment; 2]> {
        let own = self.of(self.type_of(time)?);
        let values =
            values.map(|at| if own.ty == Type::Date { own.ceil(Grain::Day, at) } else { at });
        if let Some((inner, by)) = move_of(time) {
            return self.reaching(inner, [0, 1].map(|end| own.before_moving(values[end], by)[end]));
        }
        let [inner] = time.children()[..] else { return Some(values) };
        let axis = self.of(self.type_of(inner)?);
        let values = values.map(|at| axis.place(own.written(at)));
        self.reaching(
            inner,
            bucket_of(time).map_or(values, |(grain, _)| values.map(|at| axis.ceil(grain, at))),
        )
    }

    /// [`Self::reaching`], for a time that is moved. Months are clamped and clocks change, so only
    /// whole days are sure to keep their order.
    fn before_moving(self, value: Moment, by: Interval) -> [Moment; 2] {
        let (value, by) = (value.plus(by.micros.saturating_neg()), Interval { micros: 0, ..by });
        if by.months == 0 && (by.days == 0 || self.clock() == Zone::UTC) {
            return [value.moved(by.reversed()); 2];
        }
        [self.floor(Grain::Day, value), self.ceil(Grain::Day, value)].map(|midnight| {
            let target = self.clock().wall_clock(midnight).floor(Grain::Day);
            let guess = target.moved(by.reversed());
            let mut near = (-8..=8).map(|days| guess.plus(days * DAY));
            self.clock().first_instant(near.find(|day| day.moved(by) >= target).unwrap_or(guess))
        })
    }
}

/// The operator that says the same with its sides swapped.
fn mirrored(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Lt => BinaryOp::Gt,
        BinaryOp::LtEq => BinaryOp::GtEq,
        BinaryOp::Gt => BinaryOp::Lt,
        BinaryOp::GtEq => BinaryOp::LtEq,
        same => same,
    }
}

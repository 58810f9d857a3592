//! Random aggregates, and random functions of time around them.

use super::Dice;
use crate::measure::{Aggregate, Leaf, Measure, Wrapper};
use crate::terms::Field::{Age, Amount, Channel, IsLarge, Paid, Plan, Price, Tier, User};
use crate::terms::Grain::{Day, Hour, Minute, Month, Quarter, Week, Year};
use crate::terms::Interval;

impl Dice {
    /// One that a rollup can store.
    pub(super) fn additive_aggregate(&mut self) -> Aggregate {
        let (number, any) = (self.one_of(&[Amount, Price]), self.one_of(&[Amount, Channel, Tier]));
        let flag = self.one_of(&[Paid, IsLarge]);
        self.one_of(&[
            Aggregate::CountRows,
            Aggregate::Count(any),
            Aggregate::Sum(number),
            Aggregate::Sum(Amount),
            Aggregate::Sum(Age),
            Aggregate::Avg(number),
            Aggregate::Min(any),
            Aggregate::Max(any),
            Aggregate::BoolAnd(flag),
            Aggregate::BoolOr(flag),
            Aggregate::VarPop(number),
            Aggregate::VarSamp(number),
            Aggregate::StddevSamp(number),
        ])
    }

    /// One that needs the values themselves.
    pub(super) fn holistic_aggregate(&mut self) -> Aggregate {
        let (number, any) = (self.one_of(&[Amount, Price]), self.one_of(&[Channel, Tier, Plan]));
        let fraction = self.one_of(&[0.0, 0.25, 0.5, 0.875, 1.0]);
        self.one_of(&[
            Aggregate::CountDistinct(User),
            Aggregate::CountDistinct(User),
            Aggregate::CountDistinct(any),
            Aggregate::SumDistinct(Amount),
            Aggregate::Median(number),
            Aggregate::PercentileCont(fraction, number),
            Aggregate::PercentileDisc(fraction, number),
        ])
    }

    pub(super) fn pick(&mut self) -> Wrapper {
        let per = self.some_of(&[User, Channel, Tier], 0..=2);
        if self.chance(65) { Wrapper::Latest(per) } else { Wrapper::Earliest(per) }
    }

    /// `measure` in a shift, a window or the like, if the language allows the one that is drawn.
    pub(super) fn in_time(&mut self, measure: Measure, by_hours: bool) -> Measure {
        let short = (by_hours && self.chance(20))
            .then(|| self.one_of(&[Interval(1, Hour), Interval(24, Hour), Interval(90, Minute)]));
        let wrapper = match self.within(0..=20) {
            0..=6 => Wrapper::Shift(short.unwrap_or(self.one_of(&[
                Interval(1, Day),
                Interval(-1, Day),
                Interval(7, Day),
                Interval(2, Week),
                Interval(1, Month),
                Interval(1, Month),
                Interval(-1, Month),
                Interval(1, Quarter),
                Interval(1, Year),
            ]))),
            7 => Wrapper::ShiftPeriods(self.one_of(&[1, 1, 2, -1])),
            8..=12 => Wrapper::Rolling(short.unwrap_or(self.one_of(&[
                Interval(1, Day),
                Interval(3, Day),
                Interval(1, Week),
                Interval(28, Day),
                Interval(1, Month),
            ]))),
            13 | 14 => Wrapper::Cumulative(None),
            15 | 16 => Wrapper::Cumulative(Some(self.one_of(&[Day, Week, Month, Month, Quarter]))),
            17 | 18 => self.pick(),
            19 => Wrapper::CumulativeInPeriod,
            _ => Wrapper::Fill,
        };
        let wrapped = measure.clone().wrapped(wrapper);
        if wrapped.leaves().iter().all(is_defined) { wrapped } else { measure }
    }

    /// The sum or the ratio of two measures, or the first alone if they are not both numbers.
    pub(super) fn combined(&mut self, both: [Measure; 2]) -> Measure {
        match both {
            _ if !both.iter().all(is_number) => both[0].clone(),
            // Sums are of whole numbers or of positive ones, so no float's error is magnified.
            _ if self.chance(30) && both.iter().all(is_count) => Measure::Sum(Box::new(both)),
            _ => Measure::Ratio(Box::new(both)),
        }
    }
}

pub(super) fn is_number(measure: &Measure) -> bool {
    measure.leaves().iter().all(|leaf| match leaf.aggregate {
        Aggregate::BoolAnd(_) | Aggregate::BoolOr(_) => false,
        Aggregate::Min(field) | Aggregate::Max(field) => field == Amount,
        _ => true,
    })
}

fn is_count(measure: &Measure) -> bool {
    measure.leaves().iter().all(|leaf| {
        use Aggregate::{Count, CountDistinct, CountRows, Sum};
        matches!(leaf.aggregate, CountRows | Count(_) | CountDistinct(_) | Sum(Age | Price))
    })
}

/// Whether the language gives this nesting one meaning.
fn is_defined(leaf: &Leaf) -> bool {
    let wrappers = leaf.wrappers.as_slice();
    let is_pick =
        |wrapper: &&&Wrapper| matches!(wrapper, Wrapper::Earliest(_) | Wrapper::Latest(_));
    let has_window = |wrappers: &[&Wrapper]| wrappers.iter().any(|wrapper| wrapper.is_window());
    let is_placed_well = |(at, wrapper): (usize, &&Wrapper)| match wrapper {
        // The outer window would hold moved events and the inner a moved end, and months do not
        // move those alike.
        Wrapper::Shift(Interval(_, Month | Quarter | Year)) | Wrapper::ShiftPeriods(_) => {
            !(has_window(&wrappers[..at]) && has_window(&wrappers[at..]))
        }
        // Noctua refuses this by name.
        Wrapper::Filter(condition) if condition.is_of_time() => {
            let mut from_window = wrappers.iter().skip_while(|wrapper| !wrapper.is_window());
            !from_window.any(|wrapper| matches!(wrapper, Wrapper::ShiftPeriods(_)))
        }
        _ => true,
    };
    wrappers.iter().filter(is_pick).count() <= 1 && wrappers.iter().enumerate().all(is_placed_well)
}

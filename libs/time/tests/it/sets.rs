//! Set operations, against sets of whole numbers.

use noctua_time::{Moment, TimeRange, TimeSet};

/// Five times, and NULL.
const MEMBERS: u8 = 6;

fn set(bits: u8) -> TimeSet {
    let held = (0..5).filter(|at| bits >> at & 1 == 1);
    TimeSet::new(
        held.map(|at| TimeRange { start: Moment(at), end: Moment(at + 1) }),
        bits >> 5 & 1 == 1,
    )
}

#[test]
fn every_pair_of_small_sets_combines_as_its_bits_do() {
    for (a, b) in (0..1 << MEMBERS).flat_map(|a| (0..1 << MEMBERS).map(move |b| (a, b))) {
        assert_eq!(set(a).union(&set(b)), set(a | b));
        assert_eq!(set(a).intersection(&set(b)), set(a & b));
        assert_eq!(set(a).without(&set(b)), set(a & !b));
    }
}

#[test]
fn coarsening_closes_the_narrowest_gaps() {
    let of = |ends: &[(i64, i64)]| {
        TimeSet::new(
            ends.iter().map(|&(a, b)| TimeRange { start: Moment(a), end: Moment(b) }),
            false,
        )
    };
    assert_eq!(of(&[(0, 1), (5, 6), (7, 8)]).coarsened(2), of(&[(0, 1), (5, 8)]));
}

#[test]
fn bounds_that_no_literal_can_spell_only_widen() {
    let far =
        TimeSet::new([TimeRange::spanning(Moment(i64::MAX - 9), Moment(i64::MAX - 5))], false);
    let hull = far.hull().unwrap();
    assert!(hull.start.is_finite() && hull.end == Moment::MAX);
}

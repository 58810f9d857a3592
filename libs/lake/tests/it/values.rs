//! Sets of values, against plain sets.

use std::collections::BTreeSet;

use arrow::array::{BinaryArray, Decimal128Array, Float64Array, TimestampNanosecondArray};
use noctua_lake::{Touched, Value, ValueRange};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::fixture::shown;

fn point(value: Value) -> Touched {
    Touched::new([ValueRange { low: Some(value.clone()), high: Some(value) }], false)
}

#[test]
fn ranges_hold_just_the_values_given_in_as_few_pieces_as_can_be() {
    let members = |ranges: &[ValueRange]| -> BTreeSet<i64> {
        let holds = |range: &ValueRange, value: &Value| {
            range.low.iter().all(|low| low <= value) && range.high.iter().all(|high| value <= high)
        };
        (-1..=40).filter(|&n| ranges.iter().any(|range| holds(range, &Value::Integer(n)))).collect()
    };
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..500 {
        let ranges: Vec<_> = (0..random.random_range(0..8))
            .map(|_| {
                let low = random.random_range(2..30);
                let high = low + random.random_range(-2..6);
                let mut end = |n| random.random_ratio(15, 16).then_some(Value::Integer(n));
                ValueRange { low: end(low), high: end(high) }
            })
            .collect();
        let (left, right) = ranges.split_at(ranges.len() / 2);
        let union = Touched::new(left.to_vec(), false).union(&Touched::new(right.to_vec(), true));
        let expected = members(&ranges);
        assert_eq!(members(union.ranges()), expected, "{ranges:?}");
        let runs = expected.iter().filter(|&n| !expected.contains(&(n - 1))).count();
        assert_eq!((union.ranges().len(), union.has_nulls()), (runs, true), "{ranges:?}");
    }
}

#[test]
fn times_mix_and_other_types_only_widen() {
    let day = point(Value::Date("2024-02-29".parse().unwrap()));
    let instant = point(Value::Instant("2024-03-01T00:00:00Z".parse().unwrap()));
    assert_eq!(shown(&day.union(&instant)), "2024-02-29T00:00:00Z..2024-03-01T00:00:00Z");
    assert_eq!(shown(&day.union(&point(Value::Integer(1)))), "..");
}

#[test]
fn an_arrays_values_are_kept_exactly_or_widened() {
    let prices = Decimal128Array::from(vec![Some(-5), None, Some(1250)]);
    let prices = prices.with_precision_and_scale(9, 2).unwrap();
    assert_eq!(shown(&Touched::of_array(&prices)), "-0.05..-0.05 12.50..12.50 null");
    assert_eq!(
        shown(&Touched::of_array(&TimestampNanosecondArray::from(vec![-1500]))),
        "1969-12-31T23:59:59.999998..1969-12-31T23:59:59.999999"
    );
    assert_eq!(shown(&Touched::of_array(&Float64Array::from(vec![-0.0, 0.0]))), "0..0");
    assert_eq!(shown(&Touched::of_array(&Float64Array::from(vec![1.0, f64::NAN]))), "..");
    assert_eq!(shown(&Touched::of_array(&BinaryArray::from_vec(vec![b"a"]))), "..");
}

//! Each aggregate, by its textbook definition.

use super::events::Event;
use crate::measure::Aggregate;
use crate::terms::Field;
use crate::value::Value;

pub(super) fn aggregate(aggregate: Aggregate, events: &[&Event]) -> Value {
    let sorted = |field: Field| {
        let values = events.iter().map(|event| &event.fields[&field]);
        let mut values: Vec<_> = values.filter(|value| !value.is_null()).cloned().collect();
        values.sort();
        values
    };
    let distinct = |field| {
        let mut values = sorted(field);
        values.dedup();
        values
    };
    let numbers = |field| -> Vec<f64> { sorted(field).iter().filter_map(Value::number).collect() };
    let count = |count: usize| Some(Value::Integer(count as i64));
    let value = match aggregate {
        Aggregate::CountRows => count(events.len()),
        Aggregate::Count(x) => count(sorted(x).len()),
        Aggregate::CountDistinct(x) => count(distinct(x).len()),
        Aggregate::Sum(x) => sorted(x).into_iter().reduce(|a, b| add(&a, &b)),
        Aggregate::SumDistinct(x) => distinct(x).into_iter().reduce(|a, b| add(&a, &b)),
        Aggregate::Avg(x) => mean(&numbers(x)).map(Value::float),
        Aggregate::Min(x) | Aggregate::BoolAnd(x) => sorted(x).first().cloned(),
        Aggregate::Max(x) | Aggregate::BoolOr(x) => sorted(x).pop(),
        Aggregate::VarPop(x) => variance(&numbers(x), 0).map(Value::float),
        Aggregate::VarSamp(x) => variance(&numbers(x), 1).map(Value::float),
        Aggregate::StddevSamp(x) => variance(&numbers(x), 1).map(f64::sqrt).map(Value::float),
        Aggregate::Median(x) => interpolate(&numbers(x), 0.5).map(Value::float),
        Aggregate::PercentileCont(p, x) => interpolate(&numbers(x), p).map(Value::float),
        Aggregate::PercentileDisc(p, x) => {
            let values = sorted(x);
            let rank = (p * values.len() as f64).ceil() as usize;
            values.get(rank.max(1) - 1).cloned()
        }
    };
    value.unwrap_or(Value::Null)
}

pub(super) fn add(a: &Value, b: &Value) -> Value {
    match (a, b) {
        (Value::Integer(a), Value::Integer(b)) => Value::Integer(a + b),
        _ => a.number().zip(b.number()).map_or(Value::Null, |(a, b)| Value::float(a + b)),
    }
}

pub(super) fn divide(a: &Value, b: &Value) -> Value {
    let divisor = b.number().filter(|b| *b != 0.0);
    a.number().zip(divisor).map_or(Value::Null, |(a, b)| Value::float(a / b))
}

fn mean(numbers: &[f64]) -> Option<f64> {
    (!numbers.is_empty()).then(|| numbers.iter().sum::<f64>() / numbers.len() as f64)
}

fn variance(numbers: &[f64], lost_degrees: usize) -> Option<f64> {
    let mean = mean(numbers).filter(|_| numbers.len() > lost_degrees)?;
    let squares: f64 = numbers.iter().map(|number| (number - mean).powi(2)).sum();
    Some(squares / (numbers.len() - lost_degrees) as f64)
}

fn interpolate(sorted: &[f64], fraction: f64) -> Option<f64> {
    let place = fraction * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}

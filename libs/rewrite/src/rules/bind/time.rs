//! Buckets, date parts and arithmetic on times.

use noctua_sql::{
    DatePart, Error, Grain, Type,
    ast::{BinaryOp, Expr, ExprKind},
};

use super::{
    Ty,
    coerce::{TIME, Typed, unify},
    zone,
};
use crate::Result;

/// A day or anything coarser is a DATE, whatever it is cut from.
pub(super) fn truncate(grain: Grain, mut time: Typed<'_>) -> Result<(Expr, Type)> {
    let mut ty = time.expect(&format!("the grain `{}`", grain.name()), TIME)?;
    if grain == Grain::Hour && time.is_zoned() {
        // Going back from the instant keeps the hour that a clock change repeats as two buckets.
        let local = zone::cast(time.expr.clone(), ty, Type::Timestamp, time.zone);
        return Ok((Expr::form("a - (b - DATE_TRUNC('hour', b))", [time.expr.take(), local]), ty));
    }
    if grain >= Grain::Day {
        time.on_the_wall_clock()?;
    }
    if grain == Grain::Day {
        let day = time.expr.take();
        return Ok((if ty == Type::Date { day } else { day.cast(Type::Date) }, Type::Date));
    }
    if ty == Type::Date {
        ty = Type::Timestamp;
        time.convert(ty)?;
    }
    let bucket = time.expr.take().wrap(|time| ExprKind::DateTrunc(grain, time));
    Ok(if grain > Grain::Day { (bucket.cast(Type::Date), Type::Date) } else { (bucket, ty) })
}

pub(super) fn extract(part: DatePart, mut time: Typed<'_>) -> Result<(Expr, Type)> {
    use DatePart::*;
    match (time.ty, part) {
        (Some(Type::Interval), Epoch)
        | (Some(Type::Time), Hour | Minute | Second | Microsecond) => {}
        _ => time.expect(&format!("the date part `{}`", part.name()), TIME).map(drop)?,
    }
    if part != Epoch {
        time.on_the_wall_clock()?;
    }
    let mut of = |part| time.expr.take().wrap(|time| ExprKind::Extract(part, time));
    Ok(match part {
        Epoch => (of(Epoch), Type::Double),
        // The engine drops the fraction of a second.
        Second => {
            let micros = of(Microsecond).cast(Type::Double);
            (micros.binary(BinaryOp::Divide, Expr::number(1_000_000)), Type::Double)
        }
        IsoDayOfWeek => {
            let from_monday = of(DayOfWeek).binary(BinaryOp::Add, Expr::number(6));
            let day = from_monday.binary(BinaryOp::Remainder, Expr::number(7));
            (day.binary(BinaryOp::Add, Expr::number(1)), Type::BigInt)
        }
        _ => (of(part).cast(Type::BigInt), Type::BigInt),
    })
}

/// `+` or `-` with a time or an interval on either side.
pub(super) fn arithmetic(mut sides: [Typed<'_>; 2], op: BinaryOp) -> Result<(Expr, Ty)> {
    let is_time = |side: &Typed<'_>| side.ty.is_some_and(Type::is_temporal);
    if op == BinaryOp::Add && is_time(&sides[1]) {
        sides.reverse();
    }
    let days = |side: &mut Typed<'_>| side.expr.take().cast(Type::Integer);
    let ty = match (sides[0].firm_type(), sides[1].firm_type()) {
        (Some(Type::Date), Some(count)) if count.is_integer() => {
            let day = days(&mut sides[0]).binary(op, days(&mut sides[1]));
            return Ok((day.cast(Type::Date), Some(Type::Date)));
        }
        (Some(Type::Interval), Some(Type::Interval)) => Type::Interval,
        // The engine would keep a DATE a DATE, and lose the hours.
        (None | Some(Type::Date | Type::Timestamp), Some(Type::Interval)) => {
            sides[0].convert(Type::Timestamp).map(|()| Type::Timestamp)?
        }
        (Some(Type::Instant), Some(Type::Interval)) if sides[0].is_zoned() => {
            let moved = zone::step(sides[0].expr.take(), op, sides[1].expr.take(), sides[0].zone);
            return Ok((moved, Some(Type::Instant)));
        }
        (Some(Type::Instant), Some(Type::Interval)) => Type::Instant,
        _ if op == BinaryOp::Subtract
            && sides.iter().all(|s| is_time(s) || s.firm_type().is_none()) =>
        {
            if unify(&mut sides)? == Some(Type::Date) {
                let count = days(&mut sides[0]).binary(op, days(&mut sides[1]));
                return Ok((count, Some(Type::Integer)));
            }
            Type::Interval
        }
        _ => {
            let [left, right] =
                sides.map(|side| side.ty.map_or("NULL".into(), |ty| ty.to_string()));
            return Err(Error::invalid(format!("{left} {} {right} has no meaning", op.symbol()))
                .help("move a time by an interval, as in metric_time + INTERVAL '1' DAY"));
        }
    };
    Ok((sides[0].expr.take().binary(op, sides[1].expr.take()), Some(ty)))
}

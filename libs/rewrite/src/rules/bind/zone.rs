//! Writes the `time_zone` setting out. The engine knows only UTC, and `TIMEZONE`.

use noctua_sql::{
    Error, Interval, ScalarFunction, Type,
    ast::{BinaryOp, Expr, ExprKind, Literal},
};
use noctua_time::Zone;

use super::{
    Ty,
    coerce::{TIME, Typed},
};
use crate::Result;

/// A value of type `from` as one of type `to`. A date becomes the first instant of its day.
pub(super) fn cast(value: Expr, from: Type, to: Type, zone: Zone) -> Expr {
    match (from, to) {
        _ if zone == Zone::UTC => value.cast(to),
        (Type::Date | Type::Timestamp, Type::Instant) => timezone(value, zone),
        (Type::Text, Type::Instant) => {
            let has_offset = r"REGEXP_LIKE(a, '\d:\d\d[\d:.]*\s*([A-Za-z]|[+-]\d)')";
            let local = timezone(value.clone().cast(Type::Timestamp), zone);
            Expr::form(
                "IF(a, b, c)",
                [Expr::form(has_offset, [value.clone()]), value.cast(to), local],
            )
        }
        (Type::Instant, Type::Timestamp) => wall_clock(value, zone),
        (Type::Instant, Type::Date | Type::Time) => wall_clock(value, zone).cast(to),
        _ => value.cast(to),
    }
}

fn timezone(time: Expr, zone: Zone) -> Expr {
    let span = time.span;
    ExprKind::Call(ScalarFunction::Timezone, vec![Expr::text(&zone.to_string()), time]).at(span)
}

/// What the clocks show at an instant. One that a calendar step has just made keeps its day, even
/// if the clocks skip its time.
fn wall_clock(instant: Expr, zone: Zone) -> Expr {
    match &instant.kind {
        ExprKind::Call(ScalarFunction::Timezone, args)
            if args[0] == Expr::text(&zone.to_string()) && is_stepped(&args[1]) =>
        {
            args[1].clone()
        }
        _ => timezone(instant, zone),
    }
}

fn is_stepped(time: &Expr) -> bool {
    let ExprKind::Binary { left, .. } = &time.kind else { return false };
    matches!(left.kind, ExprKind::Call(ScalarFunction::Timezone, _)) || is_stepped(left)
}

impl Typed<'_> {
    /// Puts an instant on the zone's wall clock, where its day and its hour can be read.
    pub(super) fn on_the_wall_clock(&mut self) -> Result<()> {
        if self.is_zoned() { self.convert(Type::Timestamp) } else { Ok(()) }
    }

    /// Whether this is an instant, and clock changes must be minded.
    pub(super) fn is_zoned(&self) -> bool {
        self.ty == Some(Type::Instant) && self.zone != Zone::UTC
    }
}

/// An instant, moved. Days and months are steps on the wall clock, and the rest is elapsed time.
pub(super) fn step(instant: Expr, op: BinaryOp, interval: Expr, zone: Zone) -> Expr {
    let ExprKind::Literal(Literal::Interval(by)) = interval.kind else {
        return instant.binary(op, interval);
    };
    let (calendar, elapsed) =
        (Interval { micros: 0, ..by }, Interval { micros: by.micros, ..Interval::default() });
    let mut time = instant;
    if calendar != Interval::default() {
        time = timezone(wall_clock(time, zone).binary(op, Expr::interval(calendar)), zone);
    }
    if by.micros == 0 { time } else { time.binary(op, Expr::interval(elapsed)) }
}

/// `time AT TIME ZONE name`: an instant's wall clock there, or a wall clock's instant.
pub(super) fn at_time_zone(name: &Expr, mut time: Typed<'_>) -> Result<(Expr, Ty)> {
    let ExprKind::Literal(Literal::Text(text)) = &name.kind else {
        return Err(Error::unsupported("a time zone that is not a literal").at(name.span));
    };
    let zone: Zone = text.parse().map_err(|error: Error| error.at(name.span))?;
    let ty = match time.expect("AT TIME ZONE", TIME)? {
        Type::Instant => Type::Timestamp,
        _ => Type::Instant,
    };
    Ok((timezone(time.expr.take(), zone), Some(ty)))
}

/// Refuses to leave it to the engine to meet an instant with a wall clock, which it would do in UTC.
pub(super) fn check_alike(a: Ty, b: Ty, zone: Zone) -> Result<()> {
    if zone != Zone::UTC && a.zip(b).is_some_and(|(a, b)| a != b && [a, b].contains(&Type::Instant))
    {
        return Err(Error::invalid(
            "an instant meets a date or a timestamp here, and a time_zone is set",
        )
        .help("convert one side with CAST"));
    }
    Ok(())
}

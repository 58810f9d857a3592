//! Puts nodes in the place of others that mean the same, so that the engines' forms have less to tell apart.

use noctua_sql::{
    AggregateFunction, Dialect, Error, Interval, RankingFunction, ScalarFunction, Type,
    ast::{Aggregate, BinaryOp, Expr, ExprKind, Literal, OrderBy, Truth, Window, WindowFunction},
};

use super::text_of;
use crate::{Result, context::Context, rules::bind::Ty};

/// What needs no types, and is done before the node's children are translated.
pub(super) fn reshape(expr: &mut Expr, dialect: Dialect, cx: &Context<'_>) -> Result<()> {
    use ScalarFunction::*;
    let span = expr.span;
    let reshaped = match &mut expr.kind {
        // The others would take it for a decimal.
        ExprKind::Literal(Literal::Number(digits)) if digits.parse::<i64>().is_err() => {
            Expr::literal(Literal::Typed(Type::Double, std::mem::take(digits)))
        }
        ExprKind::Is { expr, negated, truth: truth @ (Truth::True | Truth::False) } => {
            let form = match (*truth == Truth::True, *negated) {
                (true, false) => "COALESCE(a, FALSE)",
                (true, true) => "NOT COALESCE(a, FALSE)",
                (false, false) => "NOT COALESCE(a, TRUE)",
                (false, true) => "COALESCE(a, TRUE)",
            };
            Expr::form(form, [expr.take()])
        }
        ExprKind::Binary { left, op: BinaryOp::NotLike, right } => {
            Expr::form("NOT (a LIKE b)", [left.take(), right.take()])
        }
        ExprKind::Binary { left, op: BinaryOp::NotILike, right } => {
            Expr::form("NOT (a ILIKE b)", [left.take(), right.take()])
        }
        ExprKind::Binary { left, op: op @ (BinaryOp::Add | BinaryOp::Subtract), right } => {
            let ExprKind::Literal(Literal::Interval(by)) = right.kind else { return Ok(()) };
            let step = |time: Expr, part| time.binary(*op, Expr::interval(part));
            parts(by).fold(left.take(), step)
        }
        ExprKind::Call(Coalesce, args) if args.len() == 1 => {
            Expr::form("COALESCE(a, NULL)", [args.remove(0)])
        }
        // Trino's give NULL if any value is NULL.
        ExprKind::Call(Greatest | Least, args) if dialect == Dialect::Trino => {
            let values = args.clone();
            for (at, arg) in args.iter_mut().enumerate() {
                let others = values.iter().enumerate().filter(|(other, _)| *other != at);
                let others = others.map(|(_, other)| cx.copy(other));
                let all = [Ok(arg.take())].into_iter().chain(others).collect::<Result<_>>()?;
                *arg = Expr::call(Coalesce, all);
            }
            return Ok(());
        }
        ExprKind::Call(function @ (Concat | ConcatWs), args) => {
            let separator = (*function == Concat).then(|| Expr::text(""));
            let texts = args.drain(..).map(|arg| arg.cast(Type::Text));
            Expr::call(ConcatWs, separator.into_iter().chain(texts).collect())
        }
        ExprKind::Call(Btrim | Ltrim | Rtrim, args) if args.len() == 1 => {
            args.push(Expr::text(" "));
            return Ok(());
        }
        ExprKind::Call(RegexpLike, args) if args.len() == 3 => {
            let (flags, pattern) = (args.remove(2), args.remove(1));
            args.push(Expr::form("'(?' || a || ':' || b || ')'", [flags, pattern]));
            return Ok(());
        }
        ExprKind::Aggregate(aggregate) => {
            use AggregateFunction::*;
            if matches!(aggregate.function, Median | PercentileCont | PercentileDisc | VarPooled) {
                fold_filter(aggregate);
            }
            if aggregate.function == Median {
                aggregate.function = PercentileCont;
                aggregate.args.push(Expr::literal(Literal::Number("0.5".into())));
            }
            return Ok(());
        }
        ExprKind::Window(window) => {
            reshape_window(window);
            return Ok(());
        }
        _ => return Ok(()),
    };
    *expr = reshaped.kind.at(span);
    Ok(())
}

/// Steps of one unit each, in the order that they are taken in. There is always one.
fn parts(by: Interval) -> impl Iterator<Item = Interval> {
    let none = Interval::default();
    let each = [
        Interval { months: by.months, ..none },
        Interval { days: by.days, ..none },
        Interval { micros: by.micros, ..none },
    ];
    each.into_iter().filter(move |part| *part != none).chain((by == none).then_some(none))
}

/// Has the aggregate pass over the rows that its FILTER would, by making their value NULL.
fn fold_filter(aggregate: &mut Aggregate) {
    let Some(condition) = aggregate.filter.take() else { return };
    if aggregate.args.is_empty() {
        aggregate.args.push(Expr::number(1));
    }
    aggregate.args[0] = Expr::form("CASE WHEN a THEN b END", [condition, aggregate.args[0].take()]);
}

/// Ranks must have an order and no frame, and aggregates no FILTER.
fn reshape_window(window: &mut Window) {
    use RankingFunction::*;
    match &mut window.function {
        WindowFunction::Aggregate(aggregate) => fold_filter(aggregate),
        WindowFunction::Ranking(FirstValue | LastValue | NthValue, _) => {}
        WindowFunction::Ranking(..) => {
            window.frame = None;
            if window.order_by.is_empty() {
                let expr = Expr::literal(Literal::Boolean(true));
                window.order_by.push(OrderBy { expr, descending: false, nulls_first: false });
            }
        }
    }
}

/// What is done once the node's children are translated, and their types known.
pub(super) fn convert_operands(expr: &mut Expr, operands: &[Ty], dialect: Dialect) -> Result<()> {
    use BinaryOp::{Add, Multiply, Subtract};
    let is_standard = dialect != Dialect::DuckDb;
    match &mut expr.kind {
        // A whole number is 64 bits wide here, and only as wide as it needs to be there.
        ExprKind::Binary { left, op: Add | Subtract | Multiply, right } => {
            for side in [left, right].into_iter().filter(|side| side.as_position().is_some()) {
                **side = side.take().cast(Type::BigInt);
            }
        }
        ExprKind::Aggregate(sum)
            if sum.function == AggregateFunction::Sum && operands[0] == Some(Type::Real) =>
        {
            sum.args[0] = sum.args[0].take().cast(Type::Double);
        }
        ExprKind::Window(window) if is_standard => {
            use AggregateFunction::*;
            if let WindowFunction::Aggregate(Aggregate { function, .. }) = window.function
                && matches!(function, Median | PercentileCont | PercentileDisc | VarPooled)
            {
                return Err(Error::unsupported(format!("{} OVER", function.name().to_uppercase())));
            }
        }
        ExprKind::Literal(Literal::Interval(by))
            if is_standard && by.months != 0 && parts(*by).count() > 1 =>
        {
            return Err(Error::unsupported("an interval of both months and days or less"));
        }
        ExprKind::Call(ScalarFunction::RegexpReplace, args) if is_standard => replace_every(args)?,
        _ => {}
    }
    Ok(())
}

/// Gives the arguments for a function that replaces every match, and writes a group as `$1`.
fn replace_every(args: &mut Vec<Expr>) -> Result<()> {
    let flags = args.get(3).map_or(Some(""), text_of);
    let (Some(flags @ ("" | "g")), Some(with)) = (flags, text_of(&args[2])) else {
        return Err(Error::unsupported(
            "REGEXP_REPLACE with a computed replacement, or a flag but 'g',",
        ));
    };
    // To replace only the first, a group before the others takes all that leads up to it.
    let only_first = flags.is_empty();
    let (mut replacement, mut chars) =
        (String::from(if only_first { "$1" } else { "" }), with.chars());
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        match (escaped.and_then(|it| it.to_digit(10)), escaped.unwrap_or(c)) {
            (Some(group), _) => replacement += &format!("${}", group + u32::from(only_first)),
            (None, c @ ('$' | '\\' | '0'..='9')) => replacement.extend(['\\', c]),
            (None, c) => replacement.push(c),
        }
    }
    args.splice(2.., [Expr::text(&replacement)]);
    if only_first {
        args[1] = Expr::form("'^((?s:.*?))(?:' || a || ')'", [args[1].take()]);
    }
    Ok(())
}

//! The type of a node that has been bound. Binding has left no operand to convert, so this is short.

use noctua_sql::{
    AggregateFunction, DatePart, RankingFunction, ScalarFunction, Type,
    ast::{BinaryOp, Expr, ExprKind, Literal, WindowFunction},
};

use crate::rules::bind::{Scope, Ty, common};

impl Scope<'_, '_> {
    /// `operands` are the types of its children. A decimal's digits are not worked out.
    pub(super) fn type_of(&self, expr: &Expr, operands: &[Ty]) -> Ty {
        let first = operands.first().copied().flatten();
        Some(match &expr.kind {
            ExprKind::Literal(Literal::Null) | ExprKind::Subquery(_) => return None,
            ExprKind::Literal(Literal::Number(digits)) if digits.parse::<i64>().is_ok() => {
                Type::BigInt
            }
            ExprKind::Literal(Literal::Number(_)) => Type::Double,
            ExprKind::Literal(Literal::Text(_)) => Type::Text,
            ExprKind::Literal(Literal::Interval(_)) => Type::Interval,
            ExprKind::Literal(Literal::Typed(ty, _)) | ExprKind::Cast { to: ty, .. } => *ty,
            ExprKind::Column { table, name } => self.column(table.as_ref(), name)?,
            ExprKind::Negate(_) | ExprKind::DateTrunc(..) => first?,
            ExprKind::Extract(DatePart::Epoch, _) => Type::Double,
            ExprKind::Extract(..) => Type::BigInt,
            ExprKind::Case(case) => {
                let results = operands[usize::from(case.operand.is_some())..].chunks(2);
                widest(results.filter_map(<[Ty]>::last))?
            }
            ExprKind::Binary { op, .. } => of_operator(*op, operands)?,
            ExprKind::Call(function, _) => of_call(*function, operands)?,
            ExprKind::Aggregate(aggregate) => of_aggregate(aggregate.function, first)?,
            ExprKind::Window(window) => {
                use RankingFunction::*;
                match &window.function {
                    WindowFunction::Aggregate(it) => of_aggregate(it.function, first)?,
                    WindowFunction::Ranking(RowNumber | Rank | DenseRank | Ntile, _) => {
                        Type::BigInt
                    }
                    WindowFunction::Ranking(PercentRank | CumeDist, _) => Type::Double,
                    WindowFunction::Ranking(..) => first?,
                }
            }
            _ => Type::Boolean,
        })
    }
}

fn widest<'t>(types: impl IntoIterator<Item = &'t Ty>) -> Ty {
    types.into_iter().fold(None, |widest, ty| common(widest, *ty).unwrap_or(widest))
}

fn of_operator(op: BinaryOp, operands: &[Ty]) -> Ty {
    match op {
        BinaryOp::Subtract if operands[1].is_some_and(Type::is_temporal) => Some(Type::Interval),
        BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Remainder => {
            widest(operands)
        }
        BinaryOp::Divide => Some(Type::Double),
        BinaryOp::Concat => Some(Type::Text),
        _ => Some(Type::Boolean),
    }
}

fn of_call(function: ScalarFunction, operands: &[Ty]) -> Ty {
    use ScalarFunction::*;
    Some(match function {
        Coalesce | NullIf | Greatest | Least => widest(operands)?,
        Abs | Ceil | Floor | Round | Trunc | GenerateSeries => operands[0]?,
        Timezone if operands[1] == Some(Type::Instant) => Type::Timestamp,
        Timezone | ToTimestamp => Type::Instant,
        MakeDate => Type::Date,
        Length | Strpos => Type::Integer,
        StartsWith | EndsWith | RegexpLike => Type::Boolean,
        Lower | Upper | Initcap | Reverse | Btrim | Ltrim | Rtrim | Replace | Translate
        | RegexpReplace | Substr | Left | Right | Repeat | Lpad | Rpad | SplitPart | Concat
        | ConcatWs => Type::Text,
        _ => Type::Double,
    })
}

fn of_aggregate(function: AggregateFunction, value: Ty) -> Ty {
    use AggregateFunction::*;
    Some(match (function, value) {
        (Count | ApproxCountDistinct, _) | (Sum, Some(Type::Integer)) => Type::BigInt,
        (Sum, Some(Type::Real)) => Type::Double,
        (Sum | Min | Max | PercentileDisc | BoolAnd | BoolOr, value) => value?,
        _ => Type::Double,
    })
}

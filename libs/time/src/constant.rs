//! Works out expressions of time that hold no name.

use noctua_sql::{
    Grain, Interval, Type,
    ast::{BinaryOp, Expr, ExprKind, Literal},
};

use crate::{Axis, Written, buckets::move_of};

impl Axis {
    /// The time that `expr` always is, if that is plain to see.
    pub fn constant(self, expr: &Expr) -> Option<Written> {
        if let Some((time, by)) = move_of(expr) {
            let (axis, time) = self.own(time)?;
            let moved = axis.add(axis.place(time), by);
            let axis = if axis.ty == Type::Date { axis.of(Type::Timestamp) } else { axis };
            return Some(axis.written(moved));
        }
        match &expr.kind {
            ExprKind::Literal(Literal::Typed(ty, text)) => match (ty, Written::read(text)?) {
                (Type::Timestamp, instant @ Written::Instant(_)) => Some(instant),
                (_, time) => self.typed(time, *ty),
            },
            ExprKind::Cast { expr, to, .. } => match &expr.kind {
                ExprKind::Literal(Literal::Text(text)) => self.typed(Written::read(text)?, *to),
                _ if *to == Type::Date => self.truncated(Grain::Day, expr),
                _ => self.typed(self.constant(expr)?, *to),
            },
            ExprKind::DateTrunc(grain, time) => self.truncated(*grain, time),
            ExprKind::Binary { left, op: op @ (BinaryOp::Add | BinaryOp::Subtract), right } => {
                let Written::Date(day) = self.constant(left)? else { return None };
                let by =
                    Interval { days: right.as_position()?.try_into().ok()?, ..Interval::default() };
                Some(Written::Date(day.moved(if *op == BinaryOp::Add {
                    by
                } else {
                    by.reversed()
                })))
            }
            _ => None,
        }
    }

    /// `time` as a value of `ty`, unless that would drop its time of day.
    pub fn typed(self, time: Written, ty: Type) -> Option<Written> {
        let typed = self.of(ty).written(self.of(ty).place(time));
        let fits = ty != Type::Date || matches!(typed, Written::Date(_));
        (ty.is_temporal() && fits).then_some(typed)
    }

    fn truncated(self, grain: Grain, time: &Expr) -> Option<Written> {
        let (axis, time) = self.own(time)?;
        if grain >= Grain::Day {
            return Some(Written::Date(self.of(Type::Date).place(time).floor(grain)));
        }
        let axis = if axis.ty == Type::Date { axis.of(Type::Timestamp) } else { axis };
        Some(axis.written(axis.floor(grain, axis.place(time))))
    }

    /// A constant, and the axis of its type.
    fn own(self, expr: &Expr) -> Option<(Self, Written)> {
        let time = self.constant(expr)?;
        let ty = match time {
            Written::Date(_) => Type::Date,
            Written::Timestamp(_) => Type::Timestamp,
            Written::Instant(_) => Type::Instant,
        };
        Some((self.of(ty), time))
    }
}

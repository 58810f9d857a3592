//! Prints the forms that move metrics in time, which only MinervaSQL has.

use super::Printer;
use crate::ast::{Expr, Followed, Literal, TimeFunction};

impl Printer {
    pub(super) fn time_function(&mut self, function: &TimeFunction, metrics: &Expr) {
        self.call(function.name(), |p| {
            p.expr(metrics);
            match function {
                TimeFunction::Shift(by) | TimeFunction::Rolling(by) => {
                    p.push(", ");
                    p.literal(&Literal::Interval(*by));
                }
                TimeFunction::ShiftPeriods(count, grain) => {
                    p.push(&format!(", {count}, "));
                    p.text(&grain.text);
                }
                TimeFunction::Cumulative(Some(grain)) => {
                    p.push(", ");
                    p.text(grain.name());
                }
                TimeFunction::CumulativeInPeriod(grain) => {
                    p.push(", ");
                    p.text(&grain.text);
                }
                TimeFunction::Earliest(per) | TimeFunction::Latest(per) if !per.is_empty() => {
                    p.push(" PER ");
                    p.names(per, ", ");
                }
                _ => {}
            }
        });
    }

    pub(super) fn followed(&mut self, followed: &Followed) {
        self.call("followed_by", |p| {
            p.name(&followed.source);
            p.push(" ON ");
            p.names(&followed.on, ", ");
            if let Some(within) = followed.within {
                p.push(" WITHIN ");
                p.literal(&Literal::Interval(within));
            }
            if let Some(condition) = &followed.condition {
                p.push(" WHERE ");
                p.expr(condition);
            }
        });
    }
}

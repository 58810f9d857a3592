//! Weakens a scan's filters to a condition that bounds can answer.
//!
//! Every row that passes the filters passes the condition. Whatever is not known to be safe is
//! left out, since DataFusion's pruning takes any cast to keep order.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};
use datafusion::physical_expr::PhysicalExpr;

/// The condition is compiled again for each file, so a long one costs more than it saves.
const MAX_COMPARISONS: usize = 64;

/// DataFusion prunes by no longer list than this.
const MAX_LIST: usize = 20;

pub(super) type Condition = Arc<dyn PhysicalExpr>;

/// A condition for Iceberg's statistics.
pub(super) fn for_files(
    session: &dyn Session,
    filters: &[Expr],
    schema: &SchemaRef,
) -> Option<Condition> {
    Weakener { schema, floats: true, budget: MAX_COMPARISONS }.all(session, filters)
}

/// A condition for Parquet's statistics, which do not say whether there are NaNs beyond the bounds.
pub(super) fn for_row_groups(
    session: &dyn Session,
    filters: &[Expr],
    schema: &SchemaRef,
) -> Option<Condition> {
    Weakener { schema, floats: false, budget: MAX_COMPARISONS }.all(session, filters)
}

struct Weakener<'a> {
    schema: &'a SchemaRef,
    floats: bool,
    budget: usize,
}

impl Weakener<'_> {
    fn all(mut self, session: &dyn Session, filters: &[Expr]) -> Option<Condition> {
        let condition =
            filters.iter().filter_map(|filter| self.weaken(filter)).reduce(Expr::and)?;
        session.create_physical_expr(condition, &DFSchema::try_from(self.schema.clone()).ok()?).ok()
    }

    /// Something that `filter` implies, if there is anything. Finding nothing costs no budget.
    fn weaken(&mut self, filter: &Expr) -> Option<Expr> {
        let budget = self.budget;
        let weaker = match filter {
            _ if budget == 0 => None,
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
                [left, right].into_iter().filter_map(|side| self.weaken(side)).reduce(Expr::and)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                self.weaken(left).and_then(|left| Some(left.or(self.weaken(right)?)))
            }
            _ => {
                self.budget -= 1;
                self.comparison(filter)
            }
        };
        if weaker.is_none() {
            self.budget = budget;
        }
        weaker
    }

    fn comparison(&self, filter: &Expr) -> Option<Expr> {
        use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
        let ordered = |term: &Expr| self.ordered_type(term).is_some();
        let column = |term: &Expr| matches!(term, Expr::Column(_)) && ordered(term);
        let literal = |term: &Expr| term.as_literal().is_some();
        let safe = match filter {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Eq | NotEq | Lt | LtEq | Gt | GtEq,
                right,
            }) => (ordered(left) && literal(right)) || (literal(left) && ordered(right)),
            Expr::InList(list) if list.list.len() > MAX_LIST => {
                return ordered(&list.expr).then(|| span(list))?;
            }
            Expr::InList(list) => ordered(&list.expr) && list.list.iter().all(literal),
            Expr::IsNull(term) | Expr::IsNotNull(term) | Expr::Not(term) => column(term),
            Expr::Like(like) => {
                let plain = |pattern: &str| !pattern.contains('\\');
                let pattern = like.pattern.as_literal().and_then(ScalarValue::try_as_str).flatten();
                !like.negated
                    && !like.case_insensitive
                    && like.escape_char.is_none()
                    && column(&like.expr)
                    && pattern.is_some_and(plain)
            }
            term => column(term),
        };
        safe.then(|| filter.clone())
    }

    /// The type of `term`, if it is a column with usable bounds, under casts that keep order.
    fn ordered_type(&self, term: &Expr) -> Option<DataType> {
        match term {
            Expr::Column(column) => {
                let ty = self.schema.field_with_name(&column.name).ok()?.data_type();
                // Writers disagree on the order of UUIDs.
                let unusable = ty.is_nested()
                    || matches!(ty, DataType::FixedSizeBinary(_))
                    || (ty.is_floating() && !self.floats);
                (!unusable).then(|| ty.clone())
            }
            Expr::Cast(cast) => {
                let to = cast.field.data_type();
                keeps_order(&self.ordered_type(&cast.expr)?, to).then(|| to.clone())
            }
            _ => None,
        }
    }
}

fn keeps_order(from: &DataType, to: &DataType) -> bool {
    // In a zone with clock changes, the local time can go back.
    let fixed_calendar = |ty: &DataType| match ty {
        DataType::Timestamp(_, zone) => {
            zone.as_deref().is_none_or(|zone| zone == iceberg::arrow::UTC_TIME_ZONE)
        }
        other => *other == DataType::Date32,
    };
    (from.is_numeric() && to.is_numeric()) || (fixed_calendar(from) && fixed_calendar(to))
}

/// `x IN (...)` as `x BETWEEN least AND greatest`.
fn span(list: &InList) -> Option<Expr> {
    let values: Option<Vec<&ScalarValue>> = list.list.iter().map(Expr::as_literal).collect();
    let values = values.filter(|_| !list.negated)?.into_iter().filter(|value| !value.is_null());
    // Coercion has given the values one type, so they all compare.
    let order = |a: &&ScalarValue, b: &&ScalarValue| a.partial_cmp(b).unwrap_or(Ordering::Equal);
    let (least, greatest) = (values.clone().min_by(order)?, values.max_by(order)?);
    let term = || list.expr.as_ref().clone();
    Some(term().gt_eq(lit(least.clone())).and(term().lt_eq(lit(greatest.clone()))))
}

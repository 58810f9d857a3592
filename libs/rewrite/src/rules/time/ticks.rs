//! Generates the ticks that rows are made of. Where WHERE leaves an end open, the events tell it.

use noctua_model::Source;
use noctua_sql::{
    Grain, Interval, ScalarFunction, Type,
    ast::{Expr, ExprKind, Item, Query, Relation, Select},
};
use noctua_time::{Moment, TimeRange, TimeSet, Written, metric_time};

use super::{
    horizon::Horizon,
    reach::{Extent, LONGEST_PERIOD},
    rows::Rows,
};
use crate::{context::Context, magic::Magic};

const TICKS: &str = "ticks";
const BOUNDS: &str = "bounds";

/// With more ticks than this, it pays to look where the events begin and end.
const FEW_TICKS: i64 = 10_000;

/// A tick's start: on the wall clock, unless ticks are parts of days among instants.
pub(super) fn start() -> Expr {
    Expr::qualified(TICKS, "start")
}

/// The start of the newest event's tick, if WHERE has no upper bound.
pub(super) fn newest() -> Expr {
    Expr::qualified(TICKS, "newest")
}

pub(super) fn ticks<'m>(
    rows: &Rows,
    extent: Option<Extent<'_, 'm>>,
    horizon: &Horizon<'m>,
    cx: &Context<'m>,
) -> Relation {
    let Rows { axis, tick, is_bounded, .. } = *rows;
    let local = tick >= Grain::Day || axis.ty != Type::Instant;
    let ty = if local { Type::Timestamp } else { Type::Instant };
    let TimeRange { start, end } =
        rows.span().unwrap_or(TimeRange { start: Moment(0), end: Moment(0) });
    let start = axis.floor(tick, axis.floor(rows.bucket.unwrap_or(tick), start));
    let likely_end = if end.is_finite() { end } else { axis.place(Written::Instant(cx.now)) };
    let are_many = likely_end.0.saturating_sub(start.0) / tick.step().longest() > FEW_TICKS;
    let longest_row = rows.bucket.map_or(LONGEST_PERIOD, Grain::step).longest();
    let moved = |bound, micros| {
        let by = Expr::interval(Interval { micros, ..Interval::default() });
        Expr::form("a + b", [Expr::qualified(BOUNDS, bound), by])
    };

    let mut firsts = Vec::from_iter(start.is_finite().then(|| rows.literal(start, local)));
    let needs_oldest = firsts.is_empty() || (are_many && extent.is_some());
    if needs_oldest {
        let oldest = moved("oldest", -extent.as_ref().map_or(0, |extent| extent.before));
        firsts.push(oldest.wrap(|time| ExprKind::DateTrunc(tick, time)).cast(ty));
    }
    let mut lasts = Vec::from_iter(is_bounded.then(|| rows.literal(end.plus(-1), local)));
    if !is_bounded {
        // The last row needs all of its ticks, to know its end.
        lasts.push(moved("newest", horizon.lead + longest_row));
    } else if let Some(after) = extent.as_ref().and_then(|extent| extent.after).filter(|_| are_many)
    {
        lasts.push(moved("newest", after + 2 * longest_row));
    }

    let bounds = |sources, start, end| bounds(rows, sources, &TimeSet::between(start, end), ty);
    let from = match (is_bounded, needs_oldest, &extent) {
        (true, false, _) => None,
        (true, true, Some(Extent { source, times, .. })) => {
            let TimeRange { start, end } = times.hull().unwrap_or(TimeRange { start, end: start });
            Some(bounds(std::slice::from_ref(source), start, end))
        }
        (true, true, None) => Some(bounds(&horizon.sources, Moment::MIN, end)),
        (false, true, _) => Some(bounds(&horizon.sources, Moment::MIN, Moment::MAX)),
        (false, false, _) => {
            Some(bounds(&horizon.sources, axis.floor(tick, start.plus(-horizon.lead)), Moment::MAX))
        }
    };
    let (first, last) =
        (Expr::call(ScalarFunction::Greatest, firsts), Expr::call(ScalarFunction::Least, lasts));
    let series = Expr::form("GENERATE_SERIES(a, b, c)", [first, last, Expr::interval(tick.step())]);
    let mut items = vec![Item::named(series, "start")];
    items.extend((!is_bounded).then(|| Item::named(Expr::qualified(BOUNDS, "newest"), "newest")));
    Relation::subquery(Select { items, from, ..Select::default() }, TICKS)
}

/// The ticks of the `oldest` and `newest` events among `times`. With no events, it has no row.
fn bounds(rows: &Rows, sources: &[&Source], times: &TimeSet, ty: Type) -> Relation {
    let extremes = |[oldest, newest]: [Expr; 2]| {
        let extreme = |form, time, name| Item::named(Expr::form(form, [time]).cast(ty), name);
        vec![extreme("MIN(a)", oldest, "oldest"), extreme("MAX(a)", newest, "newest")]
    };
    let tick = metric_time().wrap(|time| ExprKind::DateTrunc(rows.tick, time));
    let of_source = |source: &&Source| {
        let scan =
            Select::of(extremes([tick.clone(), tick.clone()]), Magic::Source(source).relation());
        Query::from(Select { filter: rows.axis.condition(&metric_time(), times), ..scan })
    };
    let each =
        Query::union_all(sources.iter().map(of_source).collect()).expect("a query has a source");
    let [oldest, newest] = ["oldest", "newest"].map(|name| Expr::qualified("each", name));
    let having = Some(Expr::form("MAX(a) IS NOT NULL", [newest.clone()]));
    let all = Select::of(extremes([oldest, newest]), Relation::subquery(each, "each"));
    Relation::subquery(Select { having, ..all }, BOUNDS)
}

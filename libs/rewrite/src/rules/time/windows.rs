//! `ROLLING` and `CUMULATIVE`: each cell is joined to every row whose window holds it.
//!
//! ```text
//! SELECT rows.day, SUM(cells.count) FROM rows JOIN cells
//!   ON rows.block = BLOCK(cells.time) AND cells.time >= rows.start AND cells.time < rows.end
//! GROUP BY 1
//! ```
//!
//! Time is cut into blocks about as long as a window, and a row lists the blocks that its window
//! lies in. That gives the join an equality, so that its cost follows the pairs that it keeps.
//! No total is ever found by subtracting what has left the window, which would lose a float's digits.

use noctua_sql::{
    AggregateFunction, Error, Grain, Interval, RankingFunction, Type,
    ast::{Aggregate, BinaryOp, Expr, ExprKind, Item, JoinKind, Relation, Select, WindowFunction},
};

use super::{
    Stage, calendar,
    cells::{Cells, SEEN, TIME, column},
    layers::Layers,
    rows::{END, Rows},
    shift,
};
use crate::{Result, context::Context};

const ROWS: &str = "rows";
const START: &str = "__start";
const UNTIL: &str = "__until";
const BLOCK: &str = "__block";

/// How many rows a block of a running total spans.
const ROWS_A_BLOCK: i64 = 16;

/// The block of the totals that nothing comes after. It is before that of any time.
const LAST_TOTALS: &str = "-1000000000000000";

/// Whether the aggregates look at their cells' times.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sight {
    Blind,
    /// They pick among cells by their own times.
    OwnTime,
    /// They read `metric_time`.
    MovedTime,
}

fn of_row(name: &str) -> Expr {
    Expr::qualified(ROWS, name)
}

pub(super) fn spread(
    cells: &mut Cells,
    spine: Select,
    rows: &Rows,
    stages: &[Stage],
    sight: Sight,
    cx: &Context<'_>,
) -> Result<()> {
    let keys: Vec<_> = spine
        .items
        .iter()
        .filter_map(Item::alias)
        .filter(|name| *name != END)
        .map(str::to_owned)
        .collect();
    let mut windows = Layers::new(ROWS, spine);
    let ty = if cells.is_local() { Type::Timestamp } else { Type::Instant };
    let mut holds = vec![Expr::form("a < b", [column(TIME), of_row(END)])];
    let can_run = |(_, function): &(_, _)| *function != AggregateFunction::VarPop;
    match bound(&mut windows, stages, ty, cx)? {
        Some(width) => {
            let blocks = [START, END].map(|bound| block(of_row(bound), width));
            windows.push([(BLOCK, Expr::form("GENERATE_SERIES(a, b)", blocks))]);
            holds.push(Expr::form("a >= b", [column(TIME), of_row(START)]));
            holds.push(Expr::form("a = b", [block(column(TIME), width), of_row(BLOCK)]));
        }
        None if sight == Sight::Blind
            && !cells.components.is_empty()
            && cells.components.iter().all(can_run) =>
        {
            let width = ROWS_A_BLOCK * rows.tick.step().longest();
            let sides = vec![Item::named(Expr::form("GENERATE_SERIES(0, 1)", []), "side")];
            let both = Relation::subquery(Select { items: sides, ..Select::default() }, "both");
            let own = [Expr::qualified("both", "side"), block(of_row(END), width), last_totals()];
            windows
                .push([(BLOCK, Expr::form("IF(a = 0, b, c)", own))])
                .joined(|rows| both.join(JoinKind::Inner, rows, None));
            holds.push(Expr::form("a IS NULL OR a >= b", [column(UNTIL), of_row(END)]));
            holds.push(Expr::form("a = b", [column(BLOCK), of_row(BLOCK)]));
            run_totals(cells, width);
        }
        None => {}
    }

    let mut seen = (column(TIME), cells.ty);
    for stage in stages.iter().rev() {
        match stage {
            Stage::Shift(by) => seen = shift::later(seen.0, seen.1, *by),
            Stage::ShiftPeriods(..) if sight == Sight::MovedTime => {
                let feature = "metric_time in a window that is shifted by periods of a calendar";
                return Err(Error::unsupported(feature).help("put the SHIFT inside the window"));
            }
            _ => {}
        }
    }
    let changed = keys.iter().map(|name| (name.as_str(), of_row(name))).chain([(SEEN, seen.0)]);
    cells
        .layers
        .push(changed)
        .joined(|cells| windows.into_relation().join(JoinKind::Inner, cells, Expr::all(holds)));
    Ok(())
}

/// Takes each row's [`END`] through `stages`. If any gives its window a [`START`], this returns
/// about how many microseconds long the window is.
fn bound(
    windows: &mut Layers,
    stages: &[Stage],
    ty: Type,
    cx: &Context<'_>,
) -> Result<Option<i64>> {
    let back = |bound, by| of_row(bound).binary(BinaryOp::Subtract, Expr::interval(by));
    let mut width = None::<i64>;
    for stage in stages {
        let bounds = [END].into_iter().chain(width.map(|_| START));
        // A window inside a window holds the events of both.
        let starting = |start: Expr| match width {
            Some(_) => [(START, Expr::form("GREATEST(a, b)", [of_row(START), start]))],
            None => [(START, start)],
        };
        let length = match stage {
            Stage::Shift(by) => {
                windows.push(bounds.map(|bound| (bound, back(bound, *by))));
                continue;
            }
            Stage::ShiftPeriods(count, grain) => {
                for bound in bounds {
                    calendar::move_back(windows, (bound, of_row(bound)), ty, *count, grain, cx)?;
                }
                continue;
            }
            Stage::Cumulative(None) => continue,
            Stage::Rolling(length) => {
                windows.push(starting(back(END, *length)));
                *length
            }
            Stage::Cumulative(Some(grain)) => {
                let last = back(END, Interval { micros: 1, ..Interval::default() });
                windows
                    .push(starting(last.wrap(|time| ExprKind::DateTrunc(*grain, time)).cast(ty)));
                grain.step()
            }
            Stage::CumulativeInPeriod(grain) => {
                let (start, join) = calendar::period_start(of_row(END), grain, cx)?;
                windows.push(starting(start.cast(ty))).joined(join);
                Grain::Quarter.step()
            }
        };
        width = Some(length.longest().min(width.unwrap_or(i64::MAX)));
    }
    Ok(width)
}

/// Makes each cell the total of itself and all before it, good until the next. A window with no
/// start then holds one cell of a group, and not all of its past.
fn run_totals(cells: &mut Cells, width: i64) {
    let group: Vec<_> = cells.values.iter().map(|name| column(name)).collect();
    let in_order = |function: WindowFunction| function.over(group.clone(), Some(column(TIME)));
    let totals = cells.components.iter().map(|(name, function)| {
        let function = if function.counts() { AggregateFunction::Sum } else { *function };
        (
            name.as_str(),
            in_order(WindowFunction::Aggregate(Aggregate::of(function, vec![column(name)]))),
        )
    });
    let until = in_order(WindowFunction::Ranking(RankingFunction::Lead, vec![column(TIME)]));
    let blocks = Expr::form(
        "GENERATE_SERIES(IF(a IS NULL, d, b), COALESCE(c, d))",
        [column(UNTIL), block(column(TIME), width), block(column(UNTIL), width), last_totals()],
    );
    cells.layers.push(totals.chain([(UNTIL, until)])).push([(BLOCK, blocks)]);
}

fn last_totals() -> Expr {
    Expr::form(LAST_TOTALS, [])
}

/// The number of the block, `width` microseconds long, that holds `time`.
fn block(time: Expr, width: i64) -> Expr {
    let seconds = usize::try_from(width / 1_000_000).unwrap_or(usize::MAX).max(1);
    Expr::form("CAST(FLOOR(EXTRACT(epoch FROM a) / b) AS BIGINT)", [time, Expr::number(seconds)])
}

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
    AggregateFunction, Error, Interval, RankingFunction, ScalarFunction, Type,
    ast::{Aggregate, BinaryOp, Expr, ExprKind, Item, JoinKind, Relation, Select, WindowFunction},
};

use super::{
    Stage,
    cells::{Cells, SEEN, TIME, column},
    rows::{END, Rows, key_name},
    shift,
};
use crate::Result;

const ROWS: &str = "rows";
const START: &str = "__start";
const UNTIL: &str = "__until";
const BLOCK: &str = "__block";

/// How many rows a block of a running total spans.
const ROWS_A_BLOCK: i64 = 16;

/// The block of the totals that nothing comes after. It is before that of any time.
const LAST_TOTALS: &str = "-1000000000000000";

/// `is_steady` says that no aggregate looks at its cells' times.
pub(super) fn spread(
    cells: Cells,
    spine: Select,
    rows: &Rows,
    stages: &[Stage],
    is_steady: bool,
) -> Result<Cells> {
    let ty = if cells.local { Type::Timestamp } else { Type::Instant };
    let of_row = |name: &str| Expr::qualified(ROWS, name);
    let (mut starts, mut end, mut width) = (Vec::<Expr>::new(), of_row(END), None::<i64>);
    let mut seen = (column(TIME), cells.ty);
    for stage in stages {
        let back = |time: Expr, by| time.binary(BinaryOp::Subtract, Expr::interval(by));
        let (start, length) = match stage {
            Stage::Shift(by) => {
                starts = starts.into_iter().map(|start| back(start, *by)).collect();
                end = back(end, *by);
                continue;
            }
            Stage::Rolling(length) => (back(end.clone(), *length), *length),
            Stage::Cumulative(Some(grain)) => {
                let last = back(end.clone(), Interval { micros: 1, ..Interval::default() });
                (last.wrap(|time| ExprKind::DateTrunc(*grain, time)).cast(ty), grain.step())
            }
            Stage::Cumulative(None) => continue,
            Stage::ShiftPeriods(..) => {
                return Err(Error::unsupported("SHIFT of a window by periods of a calendar")
                    .help("put the SHIFT inside the window"));
            }
        };
        starts.push(start);
        width = Some(width.map_or(length.longest(), |width| width.min(length.longest())));
    }
    for stage in stages.iter().rev() {
        if let Stage::Shift(by) = stage {
            seen = shift::later(seen.0, seen.1, *by);
        }
    }

    let keys = || (0..rows.keys.len()).map(key_name).map(|name| Item::named(of_row(&name), &name));
    let mut items: Vec<_> = keys().chain([Item::named(end.clone(), END)]).collect();
    let mut from = Relation::subquery(spine, ROWS);
    let mut holds = vec![Expr::form("a < b", [column(TIME), of_row(END)])];
    let can_run = |(_, function): &(_, _)| *function != AggregateFunction::VarPop;
    let cells = match width {
        Some(width) => {
            let start = Expr::call(ScalarFunction::Greatest, starts);
            let blocks = [block(start.clone(), width), block(end, width)];
            items.push(Item::named(start, START));
            items.push(Item::named(Expr::form("GENERATE_SERIES(a, b)", blocks), BLOCK));
            holds.push(Expr::form("a >= b", [column(TIME), of_row(START)]));
            holds.push(Expr::form("a = b", [block(column(TIME), width), of_row(BLOCK)]));
            cells
        }
        None if is_steady
            && !cells.components.is_empty()
            && cells.components.iter().all(can_run) =>
        {
            let width = ROWS_A_BLOCK * rows.tick.step().longest();
            let both = Select {
                items: vec![Item::named(Expr::form("GENERATE_SERIES(0, 1)", []), "side")],
                ..Select::default()
            };
            from = Relation::subquery(both, "both").join(JoinKind::Inner, from, None);
            let own = Expr::form(
                "IF(a = 0, b, c)",
                [Expr::qualified("both", "side"), block(end, width), last_totals()],
            );
            items.push(Item::named(own, BLOCK));
            holds.push(Expr::form("a IS NULL OR a >= b", [column(UNTIL), of_row(END)]));
            holds.push(Expr::form("a = b", [column(BLOCK), of_row(BLOCK)]));
            running_totals(cells, width)
        }
        None => cells,
    };
    let windows = Relation::subquery(Select::of(items, from), ROWS);
    let changed = keys().chain([Item::named(seen.0, SEEN)]).collect();
    Ok(cells.with(changed).joined(|cells| windows.join(JoinKind::Inner, cells, Expr::all(holds))))
}

/// Makes each cell the total of itself and all before it, good until the next. A window with no
/// start then holds one cell of a group, and not all of its past.
fn running_totals(cells: Cells, width: i64) -> Cells {
    let group: Vec<_> = cells.values.iter().map(|name| column(name)).collect();
    let in_order = |function: WindowFunction| function.over(group.clone(), Some(column(TIME)));
    let total = |(name, function): &(String, AggregateFunction)| {
        let function = if function.counts() { AggregateFunction::Sum } else { *function };
        Item::named(
            in_order(WindowFunction::Aggregate(Aggregate::of(function, vec![column(name)]))),
            name,
        )
    };
    let until = in_order(WindowFunction::Ranking(RankingFunction::Lead, vec![column(TIME)]));
    let totals = cells.components.iter().map(total).chain([Item::named(until, UNTIL)]).collect();
    let blocks = Expr::form(
        "GENERATE_SERIES(IF(a IS NULL, d, b), COALESCE(c, d))",
        [column(UNTIL), block(column(TIME), width), block(column(UNTIL), width), last_totals()],
    );
    cells.with(totals).with(vec![Item::named(blocks, BLOCK)])
}

fn last_totals() -> Expr {
    Expr::form(LAST_TOTALS, [])
}

/// The number of the block, `width` microseconds long, that holds `time`.
fn block(time: Expr, width: i64) -> Expr {
    let seconds = usize::try_from(width / 1_000_000).unwrap_or(usize::MAX).max(1);
    Expr::form("CAST(FLOOR(EXTRACT(epoch FROM a) / b) AS BIGINT)", [time, Expr::number(seconds)])
}

//! Decides which cells a treatment needs, and stacks its layers on them.

use noctua_sql::{
    Grain, Type,
    ast::{Expr, ExprKind, Select},
};
use noctua_time::{Axis, TimeSet, metric_time, uses_time};

use super::{
    Grouping, Stage, Treatment, calendar,
    cells::{self, Builder, Cells},
    fill,
    horizon::{DUE, Horizon},
    pick::Picking,
    reach,
    rows::{self, Rows},
    shift,
    windows::{self, Sight},
};
use crate::{Result, context::Context, rules::watermark};

pub(super) fn lower<'m>(
    treatment: &Treatment,
    mut grouping: Grouping<'m>,
    horizon: &Horizon<'m>,
    cx: &Context<'m>,
) -> Result<Select> {
    let (_, own) = cx.time(grouping.source)?;
    if treatment.fills {
        return fill::fill(grouping, horizon, own, cx);
    }
    let stages = treatment.stages.as_slice();
    let leaves_dates = |stage: &Stage| matches!(stage, Stage::Shift(by) if by.micros != 0);
    let moved = match own.ty {
        Type::Date if stages.iter().any(leaves_dates) => own.of(Type::Timestamp),
        _ => own,
    };
    let (outer, inner) =
        stages.split_at(stages.iter().rposition(Stage::is_window).map_or(0, |at| at + 1));

    // A window holds events and not days' results, so under one each event is moved just once.
    let by_day = outer.is_empty() && grouping.is_by_day();

    let (rows, times) = if outer.is_empty() {
        grouping.conditions.extend(watermark::cut(moved, cx));
        if let (None, Some(moves)) = (&treatment.pick, shift::plain_moves(inner, by_day)) {
            return Ok(shift::substitute(grouping, &moves, own.ty));
        }
        let times = moved.take_times(&mut grouping.conditions);
        grouping.conditions.extend(moved.condition(&metric_time(), &times));
        (None, times)
    } else {
        let rows = Rows::take_from(&mut grouping, "a window", moved, cx)?;
        let times = reach::of_windows(&rows, outer, moved);
        (Some(rows), times)
    };
    let grain = Grain::ALL.iter().rev().copied().find(|&grain| {
        stages.iter().all(|stage| stage.keeps(grain))
            && grouping.exprs().all(|expr| moved.is_steady(expr, grain))
            && rows.as_ref().is_none_or(|rows| rows.end_on(grain))
    });
    let times = reach::before_shifts(times, inner, moved);
    let times = grain.map_or(times.clone(), |grain| own.widen(grain, &times));
    Plan { treatment, own, grain, times, rows, outer, inner, by_day }.stack(grouping, horizon, cx)
}

struct Plan<'t> {
    treatment: &'t Treatment,
    /// The axis of the source's own time.
    own: Axis,
    /// The coarsest grain whose buckets nothing tells apart within. None means single times.
    grain: Option<Grain>,
    /// The events that are read.
    times: TimeSet,
    /// The rows of the windows, if there are any.
    rows: Option<Rows>,
    /// The stages down to the innermost window, which bear on the rows.
    outer: &'t [Stage],
    /// The shifts inside those, which move the cells.
    inner: &'t [Stage],
    by_day: bool,
}

impl Plan<'_> {
    fn stack<'m>(
        self,
        mut grouping: Grouping<'m>,
        horizon: &Horizon<'m>,
        cx: &Context<'m>,
    ) -> Result<Select> {
        let (pick, source) = (self.treatment.pick.as_ref(), grouping.source);
        let sight = match pick {
            _ if grouping.aggregates.iter().any(|(aggregate, _)| uses_time(aggregate)) => {
                Sight::MovedTime
            }
            Some(_) => Sight::OwnTime,
            None => Sight::Blind,
        };
        let untimed: Vec<_> = grouping.conditions.extract_if(.., |c| !uses_time(c)).collect();
        let mut builder = Builder::new(&grouping);
        let mut picking = pick.map(|pick| pick.start(&mut builder, source, cx)).transpose()?;
        let buckets = self.read_from_cells(&mut grouping, &mut builder, picking.as_mut());

        let scanned = self.own.condition(&metric_time(), &self.times).into_iter().chain(untimed);
        let mut cells = builder.finish(source, self.own, self.grain, Expr::all(scanned));
        self.shift(&mut cells, cx)?;
        if let Some(rows) = &self.rows {
            let extent = reach::extent(source, &self.times, &self.treatment.stages);
            let spine = rows.select(cells.is_local(), Some(extent), horizon, cx);
            windows::spread(&mut cells, spine, rows, self.outer, sight, cx)?;
            if rows.run_on(horizon) {
                grouping
                    .aggregates
                    .push((Expr::form("BOOL_OR(a)", [cells::column(DUE)]), DUE.into()));
            }
        }
        if let Some(picking) = picking {
            cells.layers.push([]).passing(Expr::all(grouping.conditions.drain(..)));
            picking.mark(&mut cells, buckets);
        }
        Ok(Select { from: Some(cells.layers.into_relation()), ..grouping.into_select() })
    }

    /// Makes `grouping` one of cells, and returns its keys on time.
    fn read_from_cells(
        &self,
        grouping: &mut Grouping<'_>,
        builder: &mut Builder,
        mut picking: Option<&mut Picking>,
    ) -> Vec<Expr> {
        for (aggregate, _) in &mut grouping.aggregates {
            let ExprKind::Aggregate(call) = &mut aggregate.kind else { continue };
            let chosen =
                picking.as_mut().map(|picking| picking.chosen(call.filter.take(), builder));
            *aggregate = builder.merged(call, chosen).placed_at(aggregate.span);
        }
        grouping.conditions.iter_mut().for_each(|condition| builder.lift(condition));
        let mut buckets = Vec::new();
        for (key, _) in &mut grouping.keys {
            let is_timed = uses_time(key);
            match &self.rows {
                Some(_) if is_timed => *key = cells::column(&rows::key_name(buckets.len())),
                _ => builder.lift(key),
            }
            buckets.extend(is_timed.then(|| key.clone()));
        }
        buckets
    }

    fn shift(&self, cells: &mut Cells, cx: &Context<'_>) -> Result<()> {
        for stage in self.inner.iter().rev() {
            match stage {
                Stage::ShiftPeriods(count, grain) => {
                    calendar::shift(cells, *count, grain, self.by_day, cx)?
                }
                Stage::Shift(by) if by.months != 0 && self.by_day => shift::day_by_day(cells, *by),
                Stage::Shift(by) => shift::forwards(cells, *by),
                _ => {}
            }
        }
        Ok(())
    }
}

//! One SELECT on `magic.<source>`, in the plain form that `noctua_selection` describes.

use indexmap::IndexMap;
use noctua_model::{Definition, Member, Source};
use noctua_selection::Need;
use noctua_sql::{
    Error,
    ast::{BinaryOp, Expr, ExprKind, GroupBy, Item, JoinKind, Relation, Select},
};
use noctua_time::{Axis, TimeSet, at_time, metric_time};

use crate::{
    Result,
    context::Context,
    joins::{Binder, Join, column_name},
};

/// The dimension sources that a query joins, by name.
pub(crate) type Joined<'m> = IndexMap<&'m str, &'m Source>;

/// What a SELECT in plain form reads.
pub(crate) struct Scan<'m> {
    pub(crate) source: &'m Source,
    pub(crate) joins: Vec<Join<'m>>,
    /// Only an event source has one.
    time: Option<Time>,
}

struct Time {
    /// From the source's own row.
    value: Expr,
    axis: Axis,
    /// Those that are read. The SELECT's WHERE no longer says so.
    times: TimeSet,
}

impl<'m> Scan<'m> {
    /// Puts `select` into plain form.
    pub(crate) fn of(select: &mut Select, source: &'m Source, cx: &Context<'m>) -> Result<Self> {
        let joins = Binder::new(cx, source).select(select)?;
        if source.entity().is_some() {
            return Ok(Self { source, joins, time: None });
        }
        Self::timed(select, source, joins, cx)
    }

    /// The scan of a SELECT that is in plain form already.
    pub(crate) fn of_plain(
        select: &mut Select,
        source: &'m Source,
        cx: &Context<'m>,
    ) -> Result<Self> {
        Self::timed(select, source, Binder::new(cx, source).rejoin(select)?, cx)
    }

    fn timed(
        select: &mut Select,
        source: &'m Source,
        mut joins: Vec<Join<'m>>,
        cx: &Context<'m>,
    ) -> Result<Self> {
        let (value, axis) = cx.time(source)?;
        if value.find(ExprKind::is_name).is_some() {
            for expr in select.exprs_mut().chain(joins.iter_mut().flat_map(|join| &mut join.key)) {
                expr.replace(&mut |node| {
                    (*node == value).then(|| metric_time().placed_at(node.span))
                });
            }
        }
        let mut conditions = select.filter.take().map(Expr::into_conjuncts).unwrap_or_default();
        let times = axis.take_times(&mut conditions);
        select.filter = Expr::all(conditions);
        Ok(Self { source, joins, time: Some(Time { value, axis, times }) })
    }

    /// What `select` asks of an event source.
    pub(crate) fn need(&self, select: &Select) -> Option<Need> {
        let Time { axis, times, .. } = self.time.as_ref()?;
        let aggregates: Vec<_> = (select.nodes())
            .filter_map(|node| match &node.kind {
                ExprKind::Aggregate(aggregate) => Some((**aggregate).clone()),
                _ => None,
            })
            .collect();
        let is_grouped = !aggregates.is_empty()
            || select.group_by != GroupBy::Absent
            || (select.distinct && !select.nodes().any(|node| node.kind.spans_rows()));
        let is_value = |expr: &&Expr| {
            expr.find(ExprKind::aggregates).is_none() && expr.find(ExprKind::reads_row).is_some()
        };
        let orders = select.paging.order_by.iter().map(|order| &order.expr);
        let outputs =
            select.items.iter().filter_map(Item::expr).chain(&select.qualify).chain(orders);
        let join = |join: &Join<'m>| noctua_selection::Join {
            alias: join.alias.clone(),
            key: join.key.clone(),
            versioned: join.source().entity().is_some_and(|entity| entity.is_versioned()),
        };
        Some(Need {
            event_source: self.source.name.clone(),
            axis: *axis,
            times: times.clone(),
            conditions: select.filter.clone().map(Expr::into_conjuncts).unwrap_or_default(),
            values: outputs.filter(is_value).cloned().collect(),
            aggregates: is_grouped.then_some(aggregates),
            joins: self.joins.iter().map(join).collect(),
        })
    }

    /// Makes `select` read the source's own rows.
    pub(crate) fn read_live(
        mut self,
        select: &mut Select,
        joined: &mut Joined<'m>,
        cx: &Context<'m>,
    ) -> Result<()> {
        if let Some(Time { value, axis, times }) = &self.time {
            let conditions = axis.condition(&metric_time(), times).into_iter();
            select.filter = Expr::all(conditions.chain(select.filter.take()));
            let keys = self.joins.iter_mut().flat_map(|join| &mut join.key);
            select.exprs_mut().chain(keys).for_each(|expr| *expr = at_time(expr.take(), value));
        }
        let time = self.time.as_ref().map(|time| &time.value);
        let mut from = cx.rows(self.source)?;
        for join in self.joins {
            from = join.add_to(from, time, joined, cx)?;
        }
        select.from = Some(from);
        Ok(())
    }
}

impl<'m> Join<'m> {
    /// Joins the dimension source to `from`, whose events happened at `time`.
    ///
    /// A dimension is worked out before its join, so that an event with no match has NULL there
    /// even if the dimension's SQL can never be NULL.
    pub(crate) fn add_to(
        self,
        from: Relation,
        time: Option<&Expr>,
        joined: &mut Joined<'m>,
        cx: &Context<'m>,
    ) -> Result<Relation> {
        let source = self.source();
        joined.insert(&source.name, source);
        let entity = source.entity().expect("only dimension sources are joined");
        let key = Member::Key(entity);
        let mut binder = Binder::new(cx, source);
        let (mut items, mut matches) = (Vec::new(), Vec::new());
        for (part, (theirs, ours)) in binder.values(key)?.into_iter().zip(self.key).enumerate() {
            let name = column_name(key, part);
            items.push(Item::named(theirs, &name));
            matches.push(ours.binary(BinaryOp::Eq, Expr::qualified(&self.alias, &name)));
        }
        let validity: [(&Option<Definition>, _, _); 2] = [
            (&entity.valid_from, "__from", "a IS NULL OR b >= a"),
            (&entity.valid_to, "__to", "a IS NULL OR b < a"),
        ];
        for (bound, name, form) in validity {
            let Some(bound) = bound else { continue };
            let time = time.ok_or_else(|| {
                Error::invalid(format!(
                    "`{}` has versions, and only an event's time picks one",
                    source.name
                ))
                .help("select from an event source")
            })?;
            items.push(Item::named(binder.value(Member::Validity(bound), bound)?, name));
            matches.push(Expr::form(form, [Expr::qualified(&self.alias, name), time.clone()]));
        }
        for (name, (member, definition)) in self.values {
            items.push(Item::named(binder.value(member, definition)?, &name));
        }
        let rows = Relation::subquery(Select::of(items, cx.rows(source)?), &self.alias);
        Ok(from.join(JoinKind::Left, rows, Expr::all(matches)))
    }
}

//! Conversion metrics. dbt counts each conversion once, and credits it to the last base event
//! before it. `FOLLOWED_BY` counts the base events that are followed, which is another number. So
//! a source is written whose rows are touches: a conversion, with a base event that it follows.

use noctua_model::{Restriction, Rows, Source};
use noctua_sql::{
    Error, Interval,
    ast::{Expr, Ident, Item, JoinKind, Query, Relation, Select},
};

use super::{
    Importer, claim,
    files::Section,
    filter::on_tables,
    manifest::Metric,
    metrics::{Composed, filtered},
    simple::{Simple, agg},
    sql,
    yaml::Map,
};
use crate::{
    Result,
    joins::{Joins, Level, is_first},
    names::Names,
    term::Unit,
};

const CONVERSIONS: &str = "conversions";
const NUMBER: &str = "conversion_number";
const VALUE: &str = "conversion_value";
const TIME: &str = "conversion_time";
const IS_LAST: &str = "is_last_touch";

/// What makes a base event and a conversion a touch.
struct Match {
    /// The SQL of what they must share, on the base event and on the conversion.
    same: Vec<(Expr, Expr)>,
    within: Option<Interval>,
    /// What both times are truncated to.
    unit: Unit,
}

fn own_time(source: &Source) -> &Expr {
    let Rows::Events { time } = &source.rows else { unreachable!("metrics read events") };
    &time.expr
}

impl Match {
    fn time(&self, source: &Source) -> Expr {
        let time = own_time(source).clone();
        if Unit::of(&time) == Some(self.unit) { time } else { self.unit.truncate(time) }
    }
}

impl Importer<'_> {
    pub(super) fn conversion(&mut self, metric: &Metric, name: &str) -> Result<Composed> {
        let it = metric.type_params.conversion_type_params.as_ref();
        let it = it.ok_or_else(|| Error::invalid("it has no conversion_type_params"))?;
        let base = self.input(it.base_metric.as_ref(), it.base_measure.as_ref(), metric)?;
        let later =
            self.input(it.conversion_metric.as_ref(), it.conversion_measure.as_ref(), metric)?;
        let conditions =
            self.conditions(&metric.filter, std::slice::from_ref(&base.source), metric)?;
        let properties = it.constant_properties.iter();
        let pairs = properties.map(|it| (&it.base_property, &it.conversion_property));
        let mut same = Vec::new();
        for (ours, theirs) in [(&it.entity, &it.entity)].into_iter().chain(pairs) {
            let ours = self.own_member(&base.source, ours)?.1;
            same.push((ours, self.own_member(&later.source, theirs)?.1));
        }
        let unit = Unit::Whole(self.finest_grain(&[base.source.clone(), later.source.clone()]));
        let within = it.window.as_ref().map(sql::interval).transpose()?;
        let form = match it.calculation.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("conversion_rate") => "a / b",
            // The base events add nothing but their groups, which dbt gives a row each.
            Some("conversions") => "a + 0 * COALESCE(b, 0)",
            Some(other) => return Err(Error::unsupported(format!("the calculation `{other}`"))),
        };

        let mut earlier = base.clone();
        earlier.restrict(conditions.clone());
        let touches = self.touches(&earlier, &later, &Match { same, within, unit }, name)?;
        let mut credited = Simple {
            file: base.file.clone(),
            source: touches.clone(),
            conditions: vec![Expr::column(IS_LAST)],
            semi_additive: None,
            last_touch_per: Some(NUMBER),
            ..later
        };
        credited.aggregate.args[0] = Expr::column(VALUE);
        let above = agg(&self.name_of(&credited, &format!("{name}_conversions")));
        let below = filtered(agg(&self.name_of(&base, &format!("{name}_base"))), conditions);
        let keys = Map::default().text("sql", Expr::form(form, [above, below]));
        Ok(Composed { sources: vec![base.source, touches], keys, period_agg: None })
    }

    /// Writes the event source of touches, which has the base event's time and dimensions.
    fn touches(&mut self, base: &Simple, later: &Simple, by: &Match, name: &str) -> Result<String> {
        let (model, restriction) = (self.model(), Restriction::default());
        let names = Names { model: &model, restriction: &restriction };
        let [base_source, later_source] = [base, later]
            .map(|it| model.source(&it.source).expect("a simple metric's source is written"));
        let query = touches([(base, base_source), (later, later_source)], by, names)?.to_string();
        if let Some(source) = self.state.derived.get(&query) {
            return Ok(source.clone());
        }
        let source = claim(&mut self.state.source_names, &format!("{name}_touches"));
        let like = self.state.event_sources.iter().find(|it| it.name == base.source);
        let like = like.expect("a simple metric's source is written");
        let description = format!(
            "Each event of {}, once for each event of {} that it may have led to.",
            base.source, later.source,
        );
        let written = (Map::default().text("name", &source).text("description", description))
            .text("sql", &query)
            .text("time", own_time(base_source))
            .and(like.entities.clone())
            .map("dimensions", like.dimensions.clone().text(IS_LAST, IS_LAST));
        self.add_source(&base.file, Section::EventSources, written);
        self.state.derived.insert(query, source.clone());
        Ok(source)
    }
}

fn touches<'m>(events: [(&Simple, &'m Source); 2], by: &Match, names: Names<'m>) -> Result<Query> {
    let [(base, base_source), (later, later_source)] = events;
    let start = |simple: &Simple, source| {
        let mut joins = Joins::new(source, Level::Tables);
        let conditions =
            simple.conditions.iter().map(|it| on_tables(it, &mut joins, source, names));
        let filter = Expr::all(conditions.collect::<Result<Vec<_>>>()?);
        Ok::<_, Error>((joins, filter))
    };
    let theirs = |name: &str| Expr::qualified(CONVERSIONS, name);
    let key = |index: usize| format!("key_{}", index + 1);

    let (mut joins, filter) = start(later, later_source)?;
    let mut items = vec![
        Item::named(Expr::form("ROW_NUMBER() OVER ()", []), NUMBER),
        Item::named(joins.own(&by.time(later_source)), TIME),
        Item::named(joins.own(&later.aggregate.args[0]), VALUE),
    ];
    let keys = by.same.iter().enumerate();
    items.extend(keys.clone().map(|(index, (_, sql))| Item::named(joins.own(sql), &key(index))));
    let conversions = Select { filter, ..Select::of(items, joins.into_relation(JoinKind::Left)) };

    let (mut joins, filter) = start(base, base_source)?;
    let time = joins.own(&by.time(base_source));
    let same =
        keys.map(|(index, (sql, _))| Expr::form("a = b", [joins.own(sql), theirs(&key(index))]));
    let mut follows: Vec<_> = same.collect();
    follows.push(Expr::form("a <= b", [time.clone(), theirs(TIME)]));
    follows.extend(by.within.map(|within| {
        Expr::form("a > b - c", [time.clone(), theirs(TIME), Expr::interval(within)])
    }));
    let is_last = is_first(vec![theirs(NUMBER)], joins.own(own_time(base_source)), true);
    let items = vec![
        Item::Star { table: Some(Ident::new(joins.alias())), star: Ident::new("*") },
        Item::named(theirs(NUMBER), NUMBER),
        Item::named(theirs(VALUE), VALUE),
        Item::named(is_last, IS_LAST),
    ];
    let conversions = Relation::subquery(conversions, CONVERSIONS);
    let from = joins.into_relation(JoinKind::Left);
    let from = from.join(JoinKind::Inner, conversions, Expr::all(follows));
    Ok(Select { filter, ..Select::of(items, from) }.into())
}

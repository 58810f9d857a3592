//! The time spine, which gives rows to times that have no events of their own.

use noctua_model::Source;
use noctua_sql::{
    Error,
    ast::{Expr, Item, JoinKind, Relation, Select},
};

use super::{
    Ask, Speller,
    condition::Condition,
    rows::{Rows, VALUE, column, key_items},
};
use crate::{
    Result,
    joins::magic,
    offset::Offset,
    term::{Cut, Term, Unit},
};

pub(super) const SPINE: &str = "spine";
pub(super) const ROWS: &str = "metric";

impl<'m> Speller<'m> {
    /// The key on time that tells the most rows apart.
    pub(super) fn finest_time<'a>(&self, ask: &'a Ask, sources: &[&'m Source]) -> Option<&'a Term> {
        ask.keys.iter().filter(|key| self.names.is_time(key, sources)).min_by_key(|key| &key.cut)
    }

    pub(super) fn is_on_time(&self, condition: &Condition, sources: &[&'m Source]) -> bool {
        condition.is_only_of(|term| self.names.is_time(term, sources))
    }

    /// `ask`, without the conditions that pick its times.
    pub(super) fn at_any_time(&self, ask: &Ask, sources: &[&'m Source]) -> Ask {
        let mut ask = ask.clone();
        ask.conditions.retain(|condition| !self.is_on_time(condition, sources));
        ask
    }

    /// Each value of `times` that passes `conditions`, from the coarsest spine that can tell.
    pub(super) fn spine(&self, times: &[Term], conditions: &[&Condition]) -> Result<Relation> {
        let terms = times.iter().chain(conditions.iter().flat_map(|condition| condition.terms()));
        let finest = terms.map(|term| term.unit().unwrap_or(Unit::DAY)).min().unwrap_or(Unit::DAY);
        let mut spines = Unit::all().rev().filter(|unit| *unit <= finest);
        let spine = spines.find_map(|unit| self.names.model.source(&unit.spine_name()));
        let Some((spine, entity)) = spine.and_then(|spine| Some((spine, spine.entity()?))) else {
            let message = format!("the model has no time spine of each {}", finest.name());
            let help = format!("declare a calendar or dimension source `{}`", finest.spine_name());
            return Err(Error::invalid(message).help(help));
        };
        let spell = |term: &Term| term.spelt_as(&entity.name);
        let conditions = conditions.iter().map(|condition| condition.of_terms(spell));
        let select = Select {
            distinct: true,
            filter: Expr::all(conditions.collect::<Result<Vec<_>>>()?),
            ..Select::of(key_items(times, spell), magic(&spine.name))
        };
        Ok(Relation::subquery(select, SPINE))
    }

    /// The spine's rows for `ask`: its keys on time, at the times that it picks.
    pub(super) fn spine_for(&self, ask: &Ask, sources: &[&'m Source]) -> Result<Relation> {
        let mut times = ask.keys.clone();
        times.retain(|key| self.names.is_time(key, sources));
        let picks = ask.conditions.iter().filter(|it| self.is_on_time(it, sources));
        self.spine(&times, &picks.collect::<Vec<_>>())
    }

    /// The rows of a join of [`SPINE`] and [`ROWS`], with each key on time from the spine.
    pub(super) fn spined(&self, joined: Relation, ask: &Ask, sources: &[&'m Source]) -> Rows {
        let items = key_items(&ask.keys, |key| self.spined_key(key, sources));
        Rows::new(Select::of(items, joined), Expr::qualified(ROWS, VALUE))
    }

    fn spined_key(&self, key: &Term, sources: &[&'m Source]) -> Expr {
        column(if self.names.is_time(key, sources) { SPINE } else { ROWS }, key)
    }

    /// Gives each time that has no row one with NULL for the other keys. `own` are the conditions
    /// of the metric's definition.
    pub(super) fn fill(
        &self,
        rows: Rows,
        ask: &Ask,
        own: &[Condition],
        sources: &[&'m Source],
    ) -> Result<Rows> {
        let Some(time) = self.finest_time(ask, sources) else { return Ok(rows) };
        let spine = self.spine_for(&ask.and(own.iter().cloned()), sources)?;
        let same = Expr::form("a = b", [column(SPINE, time), column(ROWS, time)]);
        let joined = spine.join(JoinKind::Left, rows.into_relation(ROWS), Some(same));
        let mut filled = self.spined(joined, ask, sources);
        // What is asked of the keys holds of the new rows too.
        let of_keys = ask.conditions.iter().filter(|condition| {
            condition.is_only_of(|term| ask.keys.contains(term))
                && !self.is_on_time(condition, sources)
        });
        let again = of_keys.map(|it| it.of_terms(|key| self.spined_key(key, sources)));
        filled.select.filter = Expr::all(again.collect::<Result<Vec<_>>>()?);
        Ok(filled)
    }

    /// Shows at each time that `ask` picks the row of `rows` that `offset` leads back to.
    pub(super) fn offset(
        &self,
        rows: Rows,
        ask: &Ask,
        offset: &Offset,
        sources: &[&'m Source],
    ) -> Result<Rows> {
        let time = self.finest_time(ask, sources);
        let time =
            time.filter(|time| !matches!(time.cut, Some(Cut::Part(_)))).ok_or_else(|| {
                Error::unsupported("an offset of a derived metric by only parts of dates")
                    .help("group by metric_time__day too")
            })?;
        let (spine, shown) = self.shown(self.spine_for(ask, sources)?, time, offset)?;
        let same = Expr::form("a = b", [shown, column(ROWS, time)]);
        let joined = spine.join(JoinKind::Inner, rows.into_relation(ROWS), Some(same));
        Ok(self.spined(joined, ask, sources))
    }

    /// The value of `time` that each row of `spine` shows, and the spine with the joins to find it.
    pub(super) fn shown(
        &self,
        spine: Relation,
        time: &Term,
        offset: &Offset,
    ) -> Result<(Relation, Expr)> {
        let own = column(SPINE, time);
        let (count, grain) = match offset {
            Offset::By(by) => return Ok((spine, Expr::form("a - b", [own, Expr::interval(*by)]))),
            Offset::ToStart(grain) => return Ok((spine, Unit::Whole(*grain).truncate(own))),
            Offset::Periods(count, grain) => (*count, grain),
        };
        let unknown = || Error::unknown("grain", &grain.text, self.names.model.calendar_grains());
        let (calendar, _) = self.names.model.calendar_grain(&grain.text).ok_or_else(unknown)?;
        // The nth time of a period shows the nth of the other, if that has so many.
        let items = vec![
            Item::named(time.spelt_as(&calendar.name), "time"),
            Item::named(Expr::column(&grain.text), "period"),
        ];
        let times = Select { distinct: true, ..Select::of(items, magic(&calendar.name)) };
        let numbered = [
            ("time", "a"),
            ("place", "DENSE_RANK() OVER (ORDER BY b)"),
            ("nth", "ROW_NUMBER() OVER (PARTITION BY b ORDER BY a)"),
        ];
        let numbered = numbered.map(|(name, form)| {
            Item::named(Expr::form(form, ["time", "period"].map(Expr::column)), name)
        });
        let numbered = Select::of(numbered.into(), Relation::subquery(times, "times"));
        let of = |name| ["later", "earlier"].map(|alias| Expr::qualified(alias, name));
        let ([later, earlier], [to, from]) = (of("time"), of("place"));
        let form = if count < 0 { "a = b - c" } else { "a = b + c" };
        let apart = Expr::form(form, [to, from, Expr::number(count.unsigned_abs() as usize)]);
        let joins = [
            ("later", Expr::form("a = b", [own, later])),
            ("earlier", apart.and(Expr::form("a = b", of("nth")))),
        ];
        let join = |from: Relation, (alias, on)| {
            from.join(JoinKind::Inner, Relation::subquery(numbered.clone(), alias), Some(on))
        };
        Ok((joins.into_iter().fold(spine, join), earlier))
    }
}

//! A source's events, each with every dimension looked up.

use std::collections::BTreeMap;

use super::Tables;
use super::clock::{Clock, Time};
use crate::model::{Model, Origin, Source};
use crate::terms::Field;
use crate::value::{Row, Value};

pub(super) struct Event {
    pub(super) time: Option<Time>,
    pub(super) fields: BTreeMap<Field, Value>,
}

pub(super) fn events(model: &Model, source: Source, tables: &Tables, clock: Clock) -> Vec<Event> {
    let by_id = |table: &str, id: &Value| tables[table].iter().find(|row| row["id"] == *id);
    let of = |row: Option<&Row>, column| row.map_or(Value::Null, |row| row[column].clone());
    let rows = tables[source.name].iter().filter(|row| match source.origin {
        Origin::Table => true,
        Origin::Filtered => row["id"].integer().is_some_and(|id| id % 7 != 0),
        Origin::Joined => by_id("users", &row["user_id"]).is_some(),
    });
    let event = |row: &Row| {
        let falls_back = source.falls_back && row["happened_at"].is_null();
        let time = &row[if falls_back { "due_at" } else { "happened_at" }];
        let factor = if source.origin == Origin::Filtered { 2 } else { 1 };
        let amount = row["amount"].integer().map(|amount| amount * factor);
        let due = clock.place(&row["due_at"]);
        let user = by_id("users", &row["user_id"]).filter(|user| {
            !model.hides_old_users || user["age"].integer().is_some_and(|age| age < 60)
        });
        let region = by_id("regions", &of(user, "region_id"));
        let plan = plan(model, tables["plans"], &row["user_id"], time, clock);
        let fields = [
            (Field::Amount, amount.map_or(Value::Null, Value::Integer)),
            (Field::Price, row["price"].clone()),
            (Field::Channel, row["channel"].clone()),
            (Field::Paid, row["paid"].clone()),
            (Field::IsLarge, amount.map_or(Value::Null, |amount| Value::Boolean(amount >= 50))),
            (Field::DueDay, due.map_or(Value::Null, |due| Value::Date(clock.day(due)))),
            (Field::User, row["user_id"].clone()),
            (Field::Tier, of(user, "tier")),
            (Field::Age, of(user, "age")),
            (Field::Region, of(user, "region_id")),
            (Field::Area, of(region, "area")),
            (Field::Plan, of(plan, "plan")),
        ];
        Event { time: clock.place(time), fields: fields.into() }
    };
    rows.map(event).collect()
}

/// The user's plan that was in force at `time`.
fn plan<'a>(
    model: &Model,
    plans: &'a [Row],
    user: &Value,
    time: &Value,
    clock: Clock,
) -> Option<&'a Row> {
    let clock = clock.with(model.plan_times);
    let time = clock.place(time)?;
    let has_passed = |edge: &Value| clock.place(edge).is_some_and(|edge| edge <= time);
    let is_in_force = |plan: &Row| has_passed(&plan["starts"]) && !has_passed(&plan["ends"]);
    plans.iter().find(|plan| plan["user_id"] == *user && is_in_force(plan))
}

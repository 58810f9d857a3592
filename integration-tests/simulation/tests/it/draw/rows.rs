//! Random rows.

use std::ops::RangeInclusive;

use chrono::TimeDelta;

use super::{DAYS, Dice};
use crate::terms::Field;
use crate::value::{Row, TimeType, Value};

/// Events also name users above this, whom the table of users lacks until they are added.
const FIRST_USERS: i64 = 6;
const USERS: i64 = 9;
const REGIONS: i64 = 4;

impl Dice {
    /// A value that the field may have, other than NULL.
    pub(super) fn value_of(&mut self, field: Field) -> Value {
        match field {
            Field::Amount => Value::Integer(5 * self.within(-4..=20)),
            // Far from zero, where a variance from a sum of squares would lose its digits.
            Field::Price => Value::float(100_000.0 + self.within(0..=400) as f64 / 4.0),
            Field::Channel => Value::text(self.one_of(&["web", "app", "Web", "", "it's"])),
            Field::Paid | Field::IsLarge => Value::Boolean(self.chance(60)),
            Field::DueDay => Value::Date(self.day(DAYS)),
            Field::User => Value::Integer(self.within(1..=USERS)),
            Field::Tier => Value::text(self.one_of(&["gold", "silver", "bronze"])),
            Field::Age => Value::Integer(10 * self.within(2..=6)),
            Field::Region => Value::Integer(self.within(1..=REGIONS + 1)),
            Field::Area => Value::text(self.one_of(&["north", "south", "east"])),
            Field::Plan => Value::text(self.one_of(&["free", "plus", "pro"])),
        }
    }

    fn value_or_null(&mut self, field: Field) -> Value {
        if self.chance(8) { Value::Null } else { self.value_of(field) }
    }

    fn id(&mut self) -> Value {
        self.last_id += 1;
        Value::Integer(self.last_id)
    }

    pub(crate) fn events(
        &mut self,
        ty: TimeType,
        days: RangeInclusive<i64>,
        count: i64,
    ) -> Vec<Row> {
        let event = |_| {
            let due = if self.chance(20) { Value::Null } else { self.time(ty, DAYS) };
            Row::from([
                ("id", self.id()),
                ("happened_at", self.time(ty, days.clone())),
                ("due_at", due),
                ("user_id", self.value_or_null(Field::User)),
                ("channel", self.value_or_null(Field::Channel)),
                ("amount", self.value_or_null(Field::Amount)),
                ("price", self.value_or_null(Field::Price)),
                ("paid", self.value_or_null(Field::Paid)),
            ])
        };
        (0..count).map(event).collect()
    }

    pub(crate) fn users(&mut self) -> Vec<Row> {
        (1..=FIRST_USERS).map(|id| self.user(id)).collect()
    }

    /// A user who is not among `users`, if events can name one.
    pub(crate) fn new_user(&mut self, users: &[Row]) -> Option<Row> {
        let is_free = |id: &i64| users.iter().all(|user| user["id"] != Value::Integer(*id));
        let free: Vec<_> = (1..=USERS).filter(is_free).collect();
        self.some_of(&free, 1..=1).pop().map(|id| self.user(id))
    }

    pub(crate) fn user(&mut self, id: i64) -> Row {
        Row::from([
            ("id", Value::Integer(id)),
            ("tier", self.value_or_null(Field::Tier)),
            ("age", self.value_or_null(Field::Age)),
            ("region_id", self.value_or_null(Field::Region)),
        ])
    }

    pub(crate) fn regions(&mut self) -> Vec<Row> {
        let region =
            |id| Row::from([("id", Value::Integer(id)), ("area", self.value_or_null(Field::Area))]);
        (1..=REGIONS).map(region).collect()
    }

    pub(crate) fn plans(&mut self, ty: TimeType) -> Vec<Row> {
        (1..=USERS).flat_map(|user| self.plans_of(user, ty)).collect()
    }

    /// Versions that never overlap, with gaps between some.
    pub(crate) fn plans_of(&mut self, user: i64, ty: TimeType) -> Vec<Row> {
        let edges = [-60..=-25, -22..=-4, -1..=1, 4..=30].map(|days| self.time(ty, days));
        let mut plans = Vec::new();
        for (index, starts) in edges.iter().enumerate() {
            if self.chance(70) {
                plans.push(Row::from([
                    ("id", self.id()),
                    ("user_id", Value::Integer(user)),
                    ("plan", self.value_or_null(Field::Plan)),
                    ("starts", starts.clone()),
                    ("ends", edges.get(index + 1).cloned().unwrap_or(Value::Null)),
                ]));
            }
        }
        plans
    }

    /// A calendar of periods of four or five weeks, which reaches well beyond the events.
    pub(crate) fn days(&mut self) -> Vec<Row> {
        let mut days = (self.middle - TimeDelta::days(self.within(300..=330))).iter_days();
        let mut rows = Vec::new();
        for period in 1..=32 {
            for day in days.by_ref().take(self.one_of(&[28, 28, 35])) {
                let period = Value::Text(format!("P{period:02}"));
                rows.push(Row::from([("day", Value::Date(day)), ("period", period)]));
            }
        }
        rows
    }
}

//! A model of a small shop, and the file that declares it.

use chrono_tz::Tz;
use serde_json::{Value as Json, json};

use crate::measure::{Measure, Wrapper};
use crate::terms::{Condition, Conversion, Field, Grain};
use crate::value::TimeType;

pub(crate) struct Model {
    pub(crate) sources: [Source; 2],
    /// The type of the times that a user's plans hold from and to.
    pub(crate) plan_times: TimeType,

    /// Whether users are a `sql:` source, which leaves the oldest out.
    pub(crate) hides_old_users: bool,
    /// Each is a [`Measure::Metric`].
    pub(crate) metrics: Vec<Measure>,
    pub(crate) datasets: Vec<Dataset>,
}

/// An event source, over the table `shop.<name>`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Source {
    pub(crate) name: &'static str,
    pub(crate) origin: Origin,
    pub(crate) time_type: TimeType,
    /// Whether its time is `COALESCE(happened_at, due_at)`, of which no file's bounds tell.
    pub(crate) falls_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Table,
    /// A filter and projection: every seventh id is left out, and amounts are doubled.
    Filtered,
    /// A join: only the events of known users.
    Joined,
}

pub(crate) struct Dataset {
    pub(crate) name: String,
    pub(crate) source: Source,
    /// A dimension set has none.
    pub(crate) grain: Option<Grain>,
    pub(crate) zone: Tz,
    pub(crate) dimensions: Vec<Field>,
    /// Some that it can serve. A rollup lists them.
    pub(crate) metrics: Vec<Measure>,
}

impl Model {
    /// The model's file. JSON is YAML.
    pub(crate) fn file(&self) -> String {
        let mut users = json!({
            "name": "users", "entity": "user", "key": "id",
            "entities": {"region": "region_id"}, "dimensions": {"tier": "tier", "age": "age"},
        });
        if self.hides_old_users {
            users["sql"] = "SELECT * FROM shop.users WHERE age < 60".into();
        } else {
            users["table"] = "shop.users".into();
        }
        let plans = json!({
            "name": "plans", "table": "shop.plans", "entity": "user", "key": "user_id",
            "valid_from": "starts", "valid_to": "ends", "dimensions": {"plan": "plan"},
        });

        let regions = json!({
            "name": "regions", "table": "shop.regions", "entity": "region", "key": "id",
            "dimensions": {"area": "area"},
        });
        let datasets = |are_rollups| -> Json {
            let chosen = self.datasets.iter().filter(|it| it.grain.is_some() == are_rollups);
            chosen.map(dataset).collect()
        };
        let file = json!({
            "event_sources": self.sources.map(event_source),
            "dimension_sources": [users, plans, regions],
            "calendars": [{
                "name": "fiscal", "table": "shop.days", "date": "day",
                "grains": {"fiscal_period": "period"},
            }],
            "metrics": self.metrics.iter().map(metric).collect::<Json>(),
            "rollups": datasets(true),
            "dimension_sets": datasets(false),
        });
        format!("{file:#}\n")
    }
}

fn event_source(Source { name, origin, falls_back, .. }: Source) -> Json {
    let (key, origin) = match origin {
        Origin::Table => ("table", format!("shop.{name}")),
        Origin::Filtered => (
            "sql",
            format!(
                "SELECT happened_at, due_at, user_id, channel, paid, price, amount * 2 AS amount \
                 FROM shop.{name} WHERE id % 7 <> 0"
            ),
        ),
        Origin::Joined => {
            ("sql", format!("SELECT e.* FROM shop.{name} e JOIN shop.users u ON e.user_id = u.id"))
        }
    };
    json!({
        "name": name,
        key: origin,
        "time": if falls_back { "COALESCE(happened_at, due_at)" } else { "happened_at" },
        "entities": {"user": "user_id"},
        "dimensions": {
            "channel": "channel", "paid": "paid", "amount": "amount",
            "is_large": "amount >= 50", "due_day": "DATE_TRUNC('day', due_at)",
        },
    })
}

fn metric(metric: &Measure) -> Json {
    let Measure::Metric(name, definition) = metric else { panic!("{metric} has no name") };
    let mut keys = json!({"name": name});
    let mut rest = &**definition;
    // The model has keys of its own for these, when they stand outermost and in this order.
    if let Measure::Wrapped(Wrapper::ZeroIfNull, inner) = rest {
        (keys["if_null"], rest) = (0.into(), inner);
    }
    if let Measure::Wrapped(pick @ (Wrapper::Earliest(per) | Wrapper::Latest(per)), inner) = rest {
        let take = if matches!(pick, Wrapper::Latest(_)) { "last" } else { "first" };
        (keys["semi_additive"], rest) = (json!({"take": take, "per": names(per)}), inner);
    }
    if let Measure::Wrapped(Wrapper::Filter(condition), inner) = rest {
        match condition {
            Condition::FollowedBy(followed) => keys["conversion"] = conversion(followed),
            condition => keys["where"] = condition.to_string().into(),
        }
        rest = inner;
    }
    if let Measure::Aggregate(source, _) = rest {
        keys["source"] = source.name.into();
    }
    keys["sql"] = rest.to_string().into();
    keys
}

fn conversion(Conversion { to, same, within, passing }: &Conversion) -> Json {
    let mut keys = json!({"to": to.name, "same": names(same)});
    within.iter().for_each(|within| keys["within"] = within.to_string().into());
    passing.iter().for_each(|passing| keys["where"] = passing.to_string().into());
    keys
}

fn dataset(dataset: &Dataset) -> Json {
    let mut keys = json!({
        "name": dataset.name,
        "source": dataset.source.name,
        "time_zone": dataset.zone.name(),
        "dimensions": names(&dataset.dimensions),
    });
    if let Some(grain) = dataset.grain {
        keys["grain"] = grain.to_string().into();
        keys["metrics"] = dataset.metrics.iter().map(|it| metric(it)["name"].take()).collect();
    }
    keys
}

fn names(fields: &[Field]) -> Json {
    fields.iter().map(Field::to_string).collect()
}

//! The keys of a model file. The reader and the JSON Schema both come from here, so they agree.

use serde_json::{Map, Value, json};

/// The keys of one kind of YAML map.
pub(crate) struct Shape {
    /// What such a map is called in a message.
    pub(crate) noun: &'static str,
    pub(crate) keys: &'static [Key],
}

pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) required: bool,
    holds: Holds,
    meaning: &'static str,
}

enum Holds {
    Text,
    Name,
    Flag,
    Sql,
    /// An expression, or a list of them.
    SqlList,
    /// A name, or a list of them.
    NameList,
    /// A text, or a list of them.
    TextList,
    OneOf(&'static [&'static str]),
    Map(&'static Shape),
    ListOf(&'static Shape),
    /// A map from names, each to a shape or to the value that is short for one.
    Named(&'static Shape, &'static Holds),
    /// A map from any keys.
    Each(&'static Holds),
}

const fn required(name: &'static str, holds: Holds, meaning: &'static str) -> Key {
    Key { name, required: true, holds, meaning }
}

const fn optional(name: &'static str, holds: Holds, meaning: &'static str) -> Key {
    Key { name, required: false, holds, meaning }
}

const NAME: Key = required("name", Holds::Name, "What queries call it.");
const DESCRIPTION: Key = optional("description", Holds::Text, "What it means.");
const OWNER: Key = optional("owner", Holds::Text, "Whom to ask about it.");
const SYNONYMS: Key = optional("synonyms", Holds::TextList, "Other names that people have for it.");
const TABLE: Key = optional("table", Holds::Text, "The Iceberg table, as namespace.table.");
const SQL: Key = optional("sql", Holds::Text, "A query on Iceberg tables, in place of a table.");
const SOURCE: Key = required("source", Holds::Name, "The event source that it is made from.");
const TIME_ZONE: Key =
    optional("time_zone", Holds::Text, "The zone that it is built in. UTC by default.");
const KNOWN_AS: Key = optional(
    "known_as",
    Holds::NameList,
    "The entities that each row is, so that entity__dimension is its own dimension.",
);
const ENTITIES: Key = optional(
    "entities",
    Holds::Named(&ROLE, &Holds::SqlList),
    "The entities that each row refers to, by role.",
);
const DIMENSIONS: Key = optional(
    "dimensions",
    Holds::Named(&DIMENSION, &Holds::Sql),
    "Values of each row to group and filter by.",
);

pub(crate) const FILE: Shape = Shape {
    noun: "a model file",
    keys: &[
        optional("event_sources", Holds::ListOf(&EVENT_SOURCE), "Tables of things that happened."),
        optional(
            "dimension_sources",
            Holds::ListOf(&DIMENSION_SOURCE),
            "Tables with one row for each of an entity's keys.",
        ),
        optional("metrics", Holds::ListOf(&METRIC), "What can be measured."),
        optional("calendars", Holds::ListOf(&CALENDAR), "Tables that put each day in its periods."),
        optional("rollups", Holds::ListOf(&ROLLUP), "Partial aggregates to keep built."),
        optional(
            "dimension_sets",
            Holds::ListOf(&DIMENSION_SET),
            "Event sources to keep built with dimensions joined.",
        ),
        optional("policies", Holds::ListOf(&POLICY), "What some callers may not see."),
    ],
};

pub(crate) const EVENT_SOURCE: Shape = Shape {
    noun: "an event source",
    keys: &[
        NAME,
        DESCRIPTION,
        OWNER,
        TABLE,
        SQL,
        required("time", Holds::Sql, "When each event happened: its metric_time."),
        KNOWN_AS,
        ENTITIES,
        DIMENSIONS,
    ],
};

pub(crate) const DIMENSION_SOURCE: Shape = Shape {
    noun: "a dimension source",
    keys: &[
        NAME,
        DESCRIPTION,
        OWNER,
        TABLE,
        SQL,
        required("entity", Holds::Name, "The entity that each row describes."),
        required("key", Holds::SqlList, "What tells the rows apart."),
        optional("assume_unique", Holds::Flag, "Trust the key to be unique, without checking it."),
        optional("valid_from", Holds::Sql, "When a row's version came into force."),
        optional("valid_to", Holds::Sql, "When a row's version ceased to be in force."),
        optional(
            "partitions",
            Holds::Named(&DIMENSION, &Holds::Sql),
            "What a metric request also joins on, if the other source has the same name.",
        ),
        KNOWN_AS,
        ENTITIES,
        DIMENSIONS,
    ],
};

pub(crate) const ROLE: Shape = Shape {
    noun: "an entity's role",
    keys: &[
        DESCRIPTION,
        OWNER,
        optional("entity", Holds::Name, "The entity in this role. By default, the role's name."),
        required("key", Holds::SqlList, "The entity's key, from this source's own row."),
    ],
};

pub(crate) const DIMENSION: Shape = Shape {
    noun: "a dimension",
    keys: &[
        DESCRIPTION,
        OWNER,
        SYNONYMS,
        optional("sql", Holds::Sql, "Its value. By default, the column of the same name."),
    ],
};

pub(crate) const METRIC: Shape = Shape {
    noun: "a metric",
    keys: &[
        NAME,
        DESCRIPTION,
        OWNER,
        SYNONYMS,
        optional("source", Holds::Name, "The event source that its plain aggregates read."),
        required("sql", Holds::Sql, "An expression over aggregates and AGG(metric)."),
        optional("where", Holds::Sql, "The condition that its events must pass."),
        optional("if_null", Holds::Sql, "The value to give in place of NULL."),
        optional(
            "semi_additive",
            Holds::Map(&SEMI_ADDITIVE),
            "Reads only each bucket's first or last events.",
        ),
        optional(
            "conversion",
            Holds::Map(&CONVERSION),
            "Reads only the events that another follows.",
        ),
        optional("request", Holds::Map(&REQUEST), "How a metric request reads it."),
    ],
};

pub(crate) const PERIOD_AGGS: &[&str] = &["first", "last", "average"];

pub(crate) const REQUEST: Shape = Shape {
    noun: "`request`",
    keys: &[
        optional("default_grain", Holds::OneOf(GRAINS), "The grain of a bare metric_time."),
        optional(
            "period_agg",
            Holds::OneOf(PERIOD_AGGS),
            "Which of a window's finest values a coarser group shows.",
        ),
        optional(
            "last_touch_per",
            Holds::Name,
            "The column for each value of which only the last event that passes counts.",
        ),
    ],
};

pub(crate) const TAKES: &[&str] = &["first", "last"];

pub(crate) const SEMI_ADDITIVE: Shape = Shape {
    noun: "`semi_additive`",
    keys: &[
        required("take", Holds::OneOf(TAKES), "Which end of each time bucket counts."),
        optional("per", Holds::NameList, "The roles or dimensions that each have their own."),
    ],
};

pub(crate) const CONVERSION: Shape = Shape {
    noun: "`conversion`",
    keys: &[
        required("to", Holds::Name, "The event source of the event that must follow."),
        required(
            "same",
            Holds::NameList,
            "The roles or dimensions that the two events must share.",
        ),
        optional("within", Holds::Text, "How soon it must follow, as in 7 days."),
        optional("where", Holds::Sql, "The condition that it must pass."),
    ],
};

pub(crate) const CALENDAR: Shape = Shape {
    noun: "a calendar",
    keys: &[
        NAME,
        DESCRIPTION,
        OWNER,
        TABLE,
        SQL,
        required("date", Holds::Sql, "The day that each row is."),
        required(
            "grains",
            Holds::Named(&DIMENSION, &Holds::Sql),
            "For each grain, the day's period.",
        ),
    ],
};

pub(crate) const GRAINS: &[&str] =
    &["second", "minute", "hour", "day", "week", "month", "quarter", "year"];

pub(crate) const ROLLUP: Shape = Shape {
    noun: "a rollup",
    keys: &[
        NAME,
        DESCRIPTION,
        OWNER,
        SOURCE,
        required("grain", Holds::OneOf(GRAINS), "The size of its time buckets."),
        TIME_ZONE,
        optional("dimensions", Holds::NameList, "What it groups by."),
        required("metrics", Holds::NameList, "The metrics whose components it holds."),
    ],
};

pub(crate) const DIMENSION_SET: Shape = Shape {
    noun: "a dimension set",
    keys: &[
        NAME,
        DESCRIPTION,
        OWNER,
        SOURCE,
        TIME_ZONE,
        required("dimensions", Holds::NameList, "What it holds besides the source's own columns."),
    ],
};

pub(crate) const POLICY: Shape = Shape {
    noun: "a policy",
    keys: &[
        NAME,
        DESCRIPTION,
        OWNER,
        optional("when", Holds::Each(&Holds::TextList), "The claims of those it applies to."),
        optional("unless", Holds::Each(&Holds::TextList), "The claims of those it spares."),
        optional("rows", Holds::Each(&Holds::Sql), "For each source, what its rows must pass."),
        optional("hide", Holds::Map(&HIDE), "What they cannot name."),
    ],
};

pub(crate) const HIDE: Shape = Shape {
    noun: "`hide`",
    keys: &[
        optional("metrics", Holds::NameList, "Metrics, and so those derived from them."),
        optional(
            "dimensions",
            Holds::Each(&Holds::NameList),
            "For each source, its dimensions or roles.",
        ),
    ],
};

/// The JSON Schema of a model file, for editors.
pub fn json_schema() -> String {
    let mut schema = FILE.schema();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Noctua model".into();
    schema.sort_all_objects();
    format!("{schema:#}\n")
}

impl Shape {
    fn schema(&self) -> Value {
        let property = |key: &Key| {
            let mut schema = key.holds.schema();
            schema["description"] = key.meaning.into();
            (key.name.to_owned(), schema)
        };
        let properties: Map<_, _> = self.keys.iter().map(property).collect();
        let required: Vec<_> = self.keys.iter().filter(|k| k.required).map(|k| k.name).collect();
        json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        })
    }
}

impl Holds {
    fn schema(&self) -> Value {
        match self {
            Self::Text => json!({"type": "string"}),
            Self::Name => json!({"type": "string", "pattern": r"^[^\s\d.@-][^\s.@-]*$"}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Sql => json!({"type": ["string", "number", "boolean"]}),
            Self::SqlList => {
                json!({"type": ["string", "array"], "items": Self::Sql.schema(), "minItems": 1})
            }
            Self::NameList => json!({"type": ["string", "array"], "items": Self::Name.schema()}),
            Self::TextList => {
                json!({"type": ["string", "number", "boolean", "array"], "items": Self::Sql.schema()})
            }
            Self::Each(value) => json!({"type": "object", "additionalProperties": value.schema()}),
            Self::OneOf(words) => json!({"enum": words}),
            Self::Map(shape) => shape.schema(),
            Self::ListOf(shape) => json!({"type": ["array", "null"], "items": shape.schema()}),
            Self::Named(shape, short) => json!({
                "type": ["object", "null"],
                "propertyNames": Self::Name.schema(),
                "additionalProperties": {"anyOf": [short.schema(), shape.schema(), {"type": "null"}]},
            }),
        }
    }
}

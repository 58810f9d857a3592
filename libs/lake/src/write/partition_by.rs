//! A table's partitioning, as users write it.

use std::fmt;
use std::str::FromStr;

use iceberg::spec::{PartitionSpec, PrimitiveType, Schema, SchemaRef, Transform, Type};

use crate::error::list;

const FORMS: &str = "expected COLUMN, year(COLUMN), month(COLUMN), day(COLUMN), hour(COLUMN), bucket(N, COLUMN) or truncate(N, COLUMN)";

/// Partition fields, such as `month(booked_at), bucket(16, user_id), country`. The default has none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PartitionBy(Vec<Field>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Field {
    column: String,
    transform: Transform,
}

impl PartitionBy {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fields of a table's spec, but for those that format v1 keeps as placeholders.
    pub(super) fn of(spec: &PartitionSpec, schema: &Schema) -> Self {
        let fields = spec.fields().iter().filter(|field| field.transform != Transform::Void);
        let fields = fields.map(|field| Field {
            column: schema.name_by_field_id(field.source_id).unwrap_or(&field.name).to_owned(),
            transform: field.transform,
        });
        Self(fields.collect())
    }

    /// The spec that these fields mean for a table of these columns.
    pub(super) fn bind(&self, schema: &SchemaRef) -> Result<PartitionSpec, String> {
        let mut builder = PartitionSpec::builder(schema.clone());
        let mut taken = Vec::new();
        for field in &self.0 {
            let unfit = |cause: &str| format!("it cannot be partitioned by {field}: {cause}");
            let column = schema
                .field_by_name(&field.column)
                .or_else(|| schema.field_by_name_case_insensitive(&field.column))
                .ok_or_else(|| unfit(&no_such_column(&field.column, schema)))?;
            let ty = &*column.field_type;
            // Floats have no dependable equality, and the iceberg crate cannot put bytes in a manifest's key.
            let no_key = matches!(
                field.transform.result_type(ty),
                Err(_)
                    | Ok(Type::Primitive(
                        PrimitiveType::Float
                            | PrimitiveType::Double
                            | PrimitiveType::Fixed(_)
                            | PrimitiveType::Binary
                    ))
            );
            if no_key {
                return Err(unfit(&format!("the column's type is {ty}")));
            }

            let source = schema.name_by_field_id(column.id).unwrap_or(&column.name);
            let mut name = field.name(source);
            let is_other_column =
                |name: &str| schema.field_by_name(name).is_some_and(|other| other.id != column.id);
            while taken.contains(&name) || is_other_column(&name) {
                name.push('_');
            }
            builder = builder
                .add_partition_field(source, &name, field.transform)
                .map_err(|_| unfit("another field already divides that column in the same way"))?;
            taken.push(name);
        }
        builder.build().map_err(|error| error.message().to_owned())
    }
}

fn no_such_column(name: &str, schema: &Schema) -> String {
    let names = || schema.as_struct().fields().iter().map(|field| field.name.as_str());
    match noctua_sql::nearest(name, names()) {
        Some(nearest) => format!("there is no such column; did you mean {nearest}?"),
        None => format!("there is no such column among {}", list(names(), ", ")),
    }
}

/// Whether a manifest, which is Avro, can have a partition field of this name.
pub(crate) fn is_avro_name(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Field {
    /// The name that other engines would give the field, made fit for Avro.
    fn name(&self, column: &str) -> String {
        let suffix = match self.transform {
            Transform::Identity => String::new(),
            Transform::Bucket(count) => format!("_bucket_{count}"),
            Transform::Truncate(width) => format!("_trunc_{width}"),
            other => format!("_{other}"),
        };
        let name = column.replace(|c: char| !c.is_ascii_alphanumeric(), "_") + &suffix;
        if is_avro_name(&name) { name } else { format!("_{name}") }
    }

    fn parse(text: &str) -> Option<Self> {
        let field = |column: &str, transform| {
            let column = match column.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(quoted) => quoted.replace("\"\"", "\""),
                None if column.contains(['(', ')', '"']) => return None,
                None => column.to_owned(),
            };
            (!column.is_empty()).then_some(Self { column, transform })
        };
        let Some(call) = text.strip_suffix(')') else {
            return field(text, Transform::Identity);
        };
        let (function, arguments) = call.split_once('(')?;
        let size =
            |text: &str| text.parse::<i32>().ok().filter(|&size| size > 0).map(i32::unsigned_abs);
        // Spark puts the size first and Trino puts it last.
        let sized = |first, second, transform: fn(u32) -> Transform| match size(first) {
            Some(size) => field(second, transform(size)),
            None => field(first, transform(size(second)?)),
        };
        match (function.trim().to_lowercase().as_str(), split(arguments).as_slice()) {
            ("identity", [column]) => field(column, Transform::Identity),
            ("year" | "years", [column]) => field(column, Transform::Year),
            ("month" | "months", [column]) => field(column, Transform::Month),
            ("day" | "days", [column]) => field(column, Transform::Day),
            ("hour" | "hours", [column]) => field(column, Transform::Hour),
            ("bucket", &[first, second]) => sized(first, second, Transform::Bucket),
            ("truncate", &[first, second]) => sized(first, second, Transform::Truncate),
            _ => None,
        }
    }
}

/// Splits at the commas that are outside parentheses and quotes.
fn split(text: &str) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    let separates = |c| {
        match c {
            '"' => quoted = !quoted,
            '(' if !quoted => depth += 1,
            ')' if !quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !quoted
    };
    text.split(separates).map(str::trim).collect()
}

impl FromStr for PartitionBy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |field| {
            Field::parse(field)
                .ok_or_else(|| format!("`{field}` is not a partition field; {FORMS}"))
        };
        split(text).into_iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// Joins the fields of several, as when a flag is repeated.
impl FromIterator<Self> for PartitionBy {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

impl fmt::Display for PartitionBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&list(&self.0, ", "))
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = if is_avro_name(&self.column) {
            self.column.clone()
        } else {
            format!("\"{}\"", self.column.replace('"', "\"\""))
        };
        match self.transform {
            Transform::Identity => f.write_str(&column),
            Transform::Bucket(count) => write!(f, "bucket({count}, {column})"),
            Transform::Truncate(width) => write!(f, "truncate({width}, {column})"),
            other => write!(f, "{other}({column})"),
        }
    }
}

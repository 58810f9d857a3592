//! The tools that take MinervaSQL.

use noctua_api::{
    Error,
    v1::{self, query_response::Part, value::Kind},
};
use noctua_sql::Type;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    caller::Caller,
    failure::{bounded, invalid},
};

pub(crate) const MAX_ROWS: usize = 1_000;

/// The JSON of one answer's rows or entries, all of which lands in an agent's context.
pub(crate) const MAX_BYTES: usize = 48 << 10;

/// The bytes of one value or description.
const MAX_TEXT: usize = 1_000;

/// Rows past those shown are counted up to here, and then the query is cancelled.
const MAX_COUNTED: usize = 100_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Query {
    /// One MinervaSQL query.
    pub(crate) sql: String,
    /// The values of `$1`, `$2` and so on. Give a date, a time or an interval as text.
    #[serde(default)]
    #[schemars(schema_with = "scalars")]
    parameters: Vec<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Run {
    /// One MinervaSQL query.
    pub(crate) sql: String,
    /// The values of `$1`, `$2` and so on. Give a date, a time or an interval as text.
    #[serde(default)]
    #[schemars(schema_with = "scalars")]
    parameters: Vec<Value>,
    /// The most rows to give: 100 by default, and 1,000 at most.
    max_rows: Option<usize>,
}

fn scalars(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let kinds = ["string", "number", "boolean", "null"].map(|kind| json!({"type": kind}));
    schemars::json_schema!({"type": "array", "items": {"anyOf": kinds}})
}

pub(crate) async fn validate(asked: &Query, caller: &Caller) -> Result<Value, Error> {
    let (sql, parameters) = (asked.sql.clone(), parameters(&asked.parameters)?);
    let request = caller.request(v1::DescribeRequest { sql, parameters, ..Default::default() });
    let described = caller.gateway().describe(request).await?.into_inner();
    Ok(json!({"valid": true, "columns": columns(&described.columns)?}))
}

pub(crate) async fn explain(asked: &Query, caller: &Caller) -> Result<Value, Error> {
    let (sql, parameters) = (asked.sql.clone(), parameters(&asked.parameters)?);
    let request = caller.request(v1::ExplainRequest { sql, parameters, ..Default::default() });
    let plan = caller.gateway().explain(request).await?.into_inner();
    let rejection = |r: &v1::Rejection| json!({"dataset": r.name, "reason": shortened(&r.reason)});
    Ok(json!({
        "physical_sql": cut(&plan.sql, MAX_BYTES / 2),
        "sources": sources(&plan.sources),
        "datasets_not_used": Vec::from_iter(plan.rejections.iter().take(20).map(rejection)),
        "watermark": plan.watermark,
    }))
}

pub(crate) async fn run(asked: &Run, caller: &Caller) -> Result<Value, Error> {
    let most = bounded("max_rows", asked.max_rows, 100, MAX_ROWS)?;
    let answer = fetch(asked.sql.clone(), parameters(&asked.parameters)?, most, caller).await?;
    let mut result = json!({
        "columns": columns(&answer.header.columns)?,
        "rows": answer.rows,
        "truncated": answer.is_cut(),
        "total_rows": answer.total,
        "sources": sources(&answer.header.sources),
        "watermark": answer.header.watermark,
    });
    if answer.is_cut() {
        result["help"] = "these are only the first rows, so do not total or rank them: group more \
                          coarsely, filter, or use ORDER BY with LIMIT"
            .into();
    }
    Ok(result)
}

/// The start of a query's answer.
#[derive(Default)]
pub(crate) struct Answer {
    header: v1::Header,
    pub(crate) rows: Vec<Vec<Value>>,
    /// How many rows the whole answer has, if it was read to its end.
    total: Option<usize>,
}

impl Answer {
    pub(crate) fn is_cut(&self) -> bool {
        self.total != Some(self.rows.len())
    }
}

/// Runs `sql`, and keeps at `most` so many rows.
pub(crate) async fn fetch(
    sql: String,
    parameters: Vec<v1::Value>,
    most: usize,
    caller: &Caller,
) -> Result<Answer, Error> {
    let request = caller.request(v1::QueryRequest { sql, parameters, ..Default::default() });
    let mut parts = caller.gateway().query(request).await?.into_inner();
    let (mut answer, mut count, mut bytes) = (Answer::default(), 0, 0);
    while let Some(response) = parts.message().await? {
        match response.part {
            Some(Part::Header(header)) => answer.header = header,
            Some(Part::Rows(v1::Rows { rows })) => {
                count += rows.len();
                for row in rows {
                    if answer.rows.len() == most || bytes > MAX_BYTES {
                        break;
                    }
                    let row: Vec<_> = row.values.into_iter().map(cell).collect();
                    bytes += row.iter().map(|cell| cell.to_string().len() + 1).sum::<usize>() + 2;
                    answer.rows.extend((bytes <= MAX_BYTES).then_some(row));
                }
            }
            _ => {}
        }
        if count > MAX_COUNTED {
            return Ok(answer);
        }
    }
    Ok(Answer { total: Some(count), ..answer })
}

fn parameters(values: &[Value]) -> Result<Vec<v1::Value>, Error> {
    let parameter = |(value, number): (&Value, usize)| {
        let kind = match value {
            Value::Null => Some(Kind::Null(0)),
            Value::Bool(truth) => Some(Kind::Boolean(*truth)),
            Value::String(text) => Some(Kind::Text(text.clone())),
            Value::Number(n) if n.is_f64() => n.as_f64().map(Kind::Real),
            Value::Number(n) => {
                Some(n.as_i64().map_or(Kind::Decimal(n.to_string()), Kind::Integer))
            }
            Value::Array(_) | Value::Object(_) => None,
        };
        let fault = || {
            invalid(format!("${number} is not text, a number, a boolean or null"))
                .with_help("give each value of a list its own parameter, as in IN ($1, $2)")
        };
        Ok(v1::Value { kind: Some(kind.ok_or_else(fault)?) })
    };
    values.iter().zip(1..).map(parameter).collect()
}

/// A value in JSON. A decimal is text, which keeps it exact.
fn cell(value: v1::Value) -> Value {
    match value.kind {
        None | Some(Kind::Null(_)) => Value::Null,
        Some(Kind::Boolean(truth)) => truth.into(),
        Some(Kind::Integer(whole)) => whole.into(),
        Some(Kind::Real(real)) if real.is_finite() => real.into(),
        Some(Kind::Real(real)) => real.to_string().into(),
        Some(Kind::Binary(bytes)) => {
            let digits = bytes.iter().take(MAX_TEXT).map(|byte| format!("{byte:02x}"));
            shortened(&digits.collect::<String>()).into()
        }
        Some(
            Kind::Decimal(text)
            | Kind::Text(text)
            | Kind::Date(text)
            | Kind::Time(text)
            | Kind::Timestamp(text)
            | Kind::Instant(text)
            | Kind::Interval(text)
            | Kind::Other(text),
        ) => shortened(&text).into(),
    }
}

fn columns(columns: &[v1::Column]) -> Result<Value, Error> {
    let column = |c: &v1::Column| json!({"name": shortened(&c.name), "type": type_name(c.r#type)});
    let listed = Value::from_iter(columns.iter().map(column));
    if listed.to_string().len() > MAX_BYTES {
        let message = format!("the answer's {} columns are too many to show", columns.len());
        return Err(invalid(message).with_help("select fewer"));
    }
    Ok(listed)
}

fn sources(sources: &[v1::Source]) -> Value {
    let source = |source: &v1::Source| {
        let kind = source.kind().as_str_name().trim_start_matches("SOURCE_KIND_").to_lowercase();
        json!({"event_source": source.event_source, "kind": kind, "dataset": source.name})
    };
    sources.iter().map(source).collect()
}

pub(crate) fn type_name(ty: Option<v1::Type>) -> Option<String> {
    Some(Type::try_from(ty?).ok()?.to_string())
}

pub(crate) fn shortened(text: &str) -> String {
    cut(text, MAX_TEXT)
}

fn cut(text: &str, most: usize) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(most));
    if rest.is_empty() { kept.to_owned() } else { format!("{kept}… [cut]") }
}

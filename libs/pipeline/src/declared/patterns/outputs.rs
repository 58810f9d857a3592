//! Checks a pipeline against its tables, before any row is read.

use arrow::datatypes::DataType;
use noctua_lake::Pin;
use noctua_sql::ast::{Ident, Item, Paging, Query, Select};
use noctua_sql::{Column, Error, Type};

use crate::declared::{Pattern, Pipeline};
use crate::run::{audit_of, in_audit};
use crate::{Result, Workspace, tree};

/// The columns of a pipeline's answer, and those that it names.
pub(super) struct Outputs {
    pub(super) columns: Vec<Column>,
    pub(super) key: Vec<Column>,
    pub(super) latest: Vec<Column>,
    pub(super) range: Option<Column>,
}

impl Outputs {
    pub(super) async fn check(
        pipeline: &Pipeline,
        sources: &[Pin],
        workspace: &Workspace,
    ) -> Result<Self> {
        let columns =
            describe(tree::rows_of(tree::subquery(pipeline.sql.clone()), None), workspace).await?;
        let named = |name: &Ident| find(name, &columns, "the query's answer").cloned();
        let key: Vec<_> = pipeline.key.iter().map(named).collect::<Result<_>>()?;
        let latest = pipeline.latest.iter().map(named).collect::<Result<_>>()?;
        let range = pipeline.range.as_ref().map(named).transpose()?;

        if let Some(Column { name, ty }) = range.as_ref().filter(|column| !is_ordinal(column.ty)) {
            let error = Error::invalid(format!("the range `{name}` is {ty}"));
            return Err(error.help("a range is a date, a time or a whole number").into());
        }
        for (source, input) in sources.iter().filter_map(|s| Some((s, pipeline.input(&s.name)?))) {
            let table = &input.table;
            if let (Some(name), Some(range)) = (&input.range, &range) {
                let hint = format!("name its column under `inputs`, as {table}: {{range: COLUMN}}");
                let column = find(name, &source.schema.columns, &table.to_string())
                    .map_err(|error| with_help(error, &hint))?;
                if !is_ordinal(column.ty) || column.ty.is_integer() != range.ty.is_integer() {
                    return Err(mismatch(range, &format!("{table}.{}", column.name), column.ty));
                }
                if range.ty.is_integer() && (input.before, input.after) != (0, 0) {
                    return Err(Error::invalid("`before` and `after` need a range of time").into());
                }
            }
            if pipeline.pattern == Pattern::Keys {
                let parts = input.key.iter().zip(&key);
                let items = parts.map(|(part, column)| Item::named(part.clone(), &column.name));
                let keys = Select::of(items.collect(), tree::table(table));
                let hint = format!(
                    "say how {table} gives the key, as {table}: {{key: [SQL, ...]}} under `inputs`"
                );
                let given =
                    describe(keys.into(), workspace).await.map_err(|e| with_help(e, &hint))?;
                for (given, wanted) in given.iter().zip(&key) {
                    if given.ty != wanted.ty && !(given.ty.is_integer() && wanted.ty.is_integer()) {
                        return Err(mismatch(wanted, &format!("the one from {table}"), given.ty));
                    }
                }
            }
        }
        if let Some(audit) = &pipeline.audit {
            check_audit(pipeline, audit, workspace).await?;
        }
        Ok(Self { columns, key, latest, range })
    }

    /// They may not if the query has a `*`, and an input has gained a column.
    pub(super) fn fit(&self, target: &Pin) -> bool {
        let stored = &target.schema.columns;
        let is_stored = |column: &Column| {
            stored.iter().any(|stored| {
                stored.name.to_lowercase() == column.name.to_lowercase()
                    && (stored.ty == column.ty || column.ty == Type::Other)
            })
        };
        self.columns.len() == stored.len() && self.columns.iter().all(is_stored)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().map(|column| &column.name)
    }
}

/// A mistake in the audit would otherwise show only once every row had been computed.
async fn check_audit(pipeline: &Pipeline, audit: &Query, workspace: &Workspace) -> Result<()> {
    let Pipeline { target, sql, .. } = pipeline;
    let audit = audit_of(audit, target, Some(sql), sql.clone());
    workspace
        .run(&no_rows(tree::rows_of(tree::subquery(audit), None)))
        .await
        .map(drop)
        .map_err(in_audit)
}

fn no_rows(mut query: Query) -> Query {
    query.first_select_mut().paging = Paging { limit: Some(0), ..Paging::default() };
    query
}

fn is_ordinal(ty: Type) -> bool {
    ty.is_integer() || ty.is_temporal()
}

pub(super) fn find<'a>(name: &Ident, columns: &'a [Column], owner: &str) -> Result<&'a Column> {
    name.find_in(columns.iter(), |column| &column.name).first().copied().ok_or_else(|| {
        let known = columns.iter().map(|column| column.name.as_str());
        let message = format!("{owner} has no column `{}`", name.text);
        Error { message, ..Error::unknown("column", &name.text, known) }.into()
    })
}

fn with_help(error: crate::Error, help: &str) -> crate::Error {
    match error {
        crate::Error::Sql(error) => error.help(help).into(),
        other => other,
    }
}

fn mismatch(wanted: &Column, given: &str, ty: Type) -> crate::Error {
    let message = format!("the target's `{}` is {}, but {given} is {ty}", wanted.name, wanted.ty);
    Error::invalid(message).help("make them agree, in `sql` or under `inputs`").into()
}

/// The columns of a SELECT, for which no file is opened.
async fn describe(query: Query, workspace: &Workspace) -> Result<Vec<Column>> {
    let schema = workspace.run(&no_rows(query)).await?.schema();
    let column = |field: &arrow::datatypes::FieldRef| match field.data_type() {
        DataType::Duration(_) | DataType::Interval(_) => {
            let message = format!("`{}` is an interval, which no table can hold", field.name());
            Err(Error::invalid(message).help("make it a number, as with EXTRACT(epoch FROM ...)"))
        }
        ty => Ok(Column { name: field.name().clone(), ty: sql_type(ty) }),
    };
    Ok(schema.fields().iter().map(column).collect::<Result<_, _>>()?)
}

fn sql_type(ty: &DataType) -> Type {
    match *ty {
        DataType::Boolean => Type::Boolean,
        DataType::Int32 => Type::Integer,
        DataType::Int64 => Type::BigInt,
        DataType::Float32 => Type::Real,
        DataType::Float64 => Type::Double,
        DataType::Decimal128(precision, scale) => {
            scale.try_into().map_or(Type::Other, |scale| Type::Decimal { precision, scale })
        }
        DataType::Utf8 => Type::Text,
        DataType::Binary => Type::Binary,
        DataType::Date32 => Type::Date,
        DataType::Time64(_) => Type::Time,
        DataType::Timestamp(_, None) => Type::Timestamp,
        DataType::Timestamp(_, Some(_)) => Type::Instant,
        _ => Type::Other,
    }
}

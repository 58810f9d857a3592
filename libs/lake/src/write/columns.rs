//! Fits the columns of the given batches to a table's.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options, max, min};
use arrow::datatypes::{
    DataType, Date32Type, Field, Fields, Schema as ArrowSchema, SchemaRef as ArrowSchemaRef,
    TimeUnit, TimestampMicrosecondType,
};
use iceberg::arrow::{
    arrow_schema_to_schema_auto_assign_ids, arrow_type_to_type, schema_to_arrow_schema,
    type_to_arrow_type,
};
use iceberg::spec::{FormatVersion, NestedField, NestedFieldRef, Schema, TableMetadata, Type};
use noctua_sql::TableName;

use super::day_of;
use crate::commit::Target;
use crate::error::list;
use crate::{Error, Result};

/// The schema of a new table for these columns. All may be NULL, since later rows may need that.
pub(super) fn fresh(given: &ArrowSchema) -> Result<Schema, String> {
    if given.fields().is_empty() {
        return Err("a table needs at least one column".to_owned());
    }
    let mut seen = HashSet::new();
    if let Some(repeat) =
        given.fields().iter().find(|field| !seen.insert(field.name().to_lowercase()))
    {
        return Err(format!("two columns are called {}", repeat.name()));
    }
    let optional = |field: &Arc<Field>| Field::new(field.name(), field.data_type().clone(), true);
    let fields: Fields = given.fields().iter().map(optional).collect();
    arrow_schema_to_schema_auto_assign_ids(&ArrowSchema::new(fields))
        .and_then(|schema| schema.check_format_compatibility(FormatVersion::V2).map(|()| schema))
        .map_err(|error| error.message().to_owned())
}

/// The schema of a table whose rows are all replaced by rows of these columns.
/// A column of the same name and type stays as it is; the others get ids that the table has never used.
pub(super) fn replacement(table: &TableMetadata, given: &ArrowSchema) -> Result<Schema, String> {
    let old = table.current_schema();
    let old_fields = old.as_struct().fields();
    let survives = |field: &NestedFieldRef| {
        position(given, &field.name)
            .is_some_and(|at| fits(given.field(at).data_type(), &field.field_type))
    };
    if old_fields.len() == given.fields().len() && old_fields.iter().all(survives) {
        return Ok(old.as_ref().clone());
    }

    let fresh = fresh(given)?;
    let fields = fresh.as_struct().fields().iter().map(|field| {
        let same_name =
            |old: &&NestedFieldRef| old.name.to_lowercase() == field.name.to_lowercase();
        match old_fields.iter().find(same_name).filter(|old| survives(old)) {
            Some(old) => old.clone(),
            None => renumbered(field, table.last_column_id()),
        }
    });
    let schema = Schema::builder()
        .with_fields(fields)
        .build()
        .map_err(|error| error.message().to_owned())?;

    // Other engines cannot read a table whose specs, even past ones, name a column that is gone.
    let partitioned =
        table.partition_specs_iter().flat_map(|spec| spec.fields()).map(|field| field.source_id);
    let sorted = table.default_sort_order().fields.iter().map(|field| field.source_id);
    let mut needed = partitioned.chain(sorted).chain(old.identifier_field_ids());
    if let Some(name) =
        needed.find_map(|id| old.name_by_field_id(id).filter(|_| schema.field_by_id(id).is_none()))
    {
        return Err(format!(
            "its column {name} partitions, sorts or identifies its rows, so it cannot be dropped or change type; write to a new table"
        ));
    }
    let builder = schema.into_builder().with_identifier_field_ids(old.identifier_field_ids());
    builder.build().map_err(|error| error.message().to_owned())
}

/// The field with its id, and those of all that it contains, raised by `offset`.
fn renumbered(field: &NestedFieldRef, offset: i32) -> NestedFieldRef {
    let mut ty = field.field_type.as_ref().clone();
    match &mut ty {
        Type::Struct(members) => {
            let fields = members.fields().iter().map(|member| renumbered(member, offset));
            *members = iceberg::spec::StructType::new(fields.collect());
        }
        Type::List(list) => list.element_field = renumbered(&list.element_field, offset),
        Type::Map(map) => {
            map.key_field = renumbered(&map.key_field, offset);
            map.value_field = renumbered(&map.value_field, offset);
        }
        Type::Primitive(_) | Type::Variant(_) => {}
    }
    Arc::new(NestedField::new(field.id + offset, &field.name, ty, field.required))
}

/// The column of exactly this name, else the first that differs only by letter case.
fn position(schema: &ArrowSchema, name: &str) -> Option<usize> {
    let names = || schema.fields().iter().map(|field| field.name());
    let folded = name.to_lowercase();
    names()
        .position(|other| other == name)
        .or_else(|| names().position(|other| other.to_lowercase() == folded))
}

/// Whether `given` is one of the ways in which Arrow can hold values of the stored type.
fn fits(given: &DataType, stored: &Type) -> bool {
    let member_fits =
        |given: &Field, stored: &NestedField| fits(given.data_type(), &stored.field_type);
    match (given, stored) {
        (DataType::Struct(given), Type::Struct(stored)) => {
            given.len() == stored.fields().len()
                && given
                    .iter()
                    .zip(stored.fields())
                    .all(|(g, s)| *g.name() == s.name && member_fits(g, s))
        }
        (
            DataType::List(given) | DataType::LargeList(given) | DataType::FixedSizeList(given, _),
            Type::List(stored),
        ) => member_fits(given, &stored.element_field),
        (DataType::Map(entries, _), Type::Map(stored)) => matches!(
            entries.data_type(),
            DataType::Struct(pair) if pair.iter().zip([&stored.key_field, &stored.value_field]).all(|(g, s)| member_fits(g, s))
        ),
        (_, Type::Primitive(_)) => {
            type_to_arrow_type(stored).is_ok_and(|ty| ty == *given)
                || arrow_type_to_type(given).is_ok_and(|ty| ty == *stored)
        }
        _ => false,
    }
}

/// Puts a batch's columns in the table's order and representation.
pub(super) struct Conformer {
    table: TableName,
    given: Fields,
    stored: ArrowSchemaRef,
    /// For each of the table's columns, its position among the given ones.
    positions: Vec<usize>,
}

impl Conformer {
    pub(super) fn new(target: &Target, given: &ArrowSchema) -> Result<Self> {
        let refused = |reason: String| Error::refused(&target.name, reason);
        let (mut positions, mut missing) = (Vec::new(), Vec::new());
        for field in target.schema().as_struct().fields() {
            let Some(at) = position(given, &field.name).filter(|at| !positions.contains(at)) else {
                missing.push(&field.name);
                continue;
            };
            let ty = given.field(at).data_type();
            if !fits(ty, &field.field_type) {
                return Err(refused(format!(
                    "its column {} is {}, not {ty}",
                    field.name, field.field_type
                )));
            }
            positions.push(at);
        }
        if !missing.is_empty() {
            return Err(refused(format!("the rows lack its columns {}", list(missing, ", "))));
        }
        if positions.len() < given.fields().len() {
            let extra = (0..given.fields().len()).filter(|at| !positions.contains(at));
            return Err(refused(format!(
                "it has no columns {}",
                list(extra.map(|at| given.field(at).name()), ", ")
            )));
        }
        Ok(Self {
            table: target.name.clone(),
            given: given.fields().clone(),
            stored: Arc::new(schema_to_arrow_schema(target.schema())?),
            positions,
        })
    }

    pub(super) fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let refused = |reason: String| Error::refused(&self.table, reason);
        let declared = self.given.iter().map(|field| (field.name(), field.data_type()));
        let actual =
            batch.schema_ref().fields().iter().map(|field| (field.name(), field.data_type()));
        if !declared.eq(actual) {
            return Err(refused("a batch does not have the columns that were declared".to_owned()));
        }
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let columns = self.stored.fields().iter().zip(&self.positions);
        let batch = columns
            .map(|(field, &at)| cast_with_options(batch.column(at), field.data_type(), &strict))
            .collect::<Result<_, _>>()
            .and_then(|columns| RecordBatch::try_new(self.stored.clone(), columns))
            .map_err(|error| refused(error.to_string()))?;
        match batch.columns().iter().position(leaves_calendar) {
            Some(at) => Err(refused(format!(
                "its column {} cannot hold an infinite date, or one over 100,000 years away; use NULL or a real date",
                self.stored.field(at).name()
            ))),
            None => Ok(batch),
        }
    }
}

/// Some tools write infinity as the largest value. Such a date has no month or year, so it would be
/// filed under the wrong partition.
fn leaves_calendar(column: &ArrayRef) -> bool {
    const MAX_DAYS: u32 = 36_525_000;
    let days = match column.data_type() {
        DataType::Date32 => {
            let days = column.as_primitive::<Date32Type>();
            [min(days), max(days)]
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            let times = column.as_primitive::<TimestampMicrosecondType>();
            [min(times).map(day_of), max(times).map(day_of)]
        }
        _ => return false,
    };
    days.into_iter().flatten().any(|day| day.unsigned_abs() > MAX_DAYS)
}

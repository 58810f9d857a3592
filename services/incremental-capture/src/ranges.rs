//! The values of chosen columns that a change touched, in each table and across them.

use std::collections::BTreeSet;

use noctua_api::{Error, ErrorKind};
use noctua_lake::{Change, Pin, Touched};
use noctua_sql::{Column, TableName, Type, nearest};

use crate::Result;
use crate::checkpoints::spelling;

/// A column that counts towards the range of that name.
pub(crate) struct RangeColumn {
    pub(crate) range: String,
    /// None for every table.
    pub(crate) table: Option<TableName>,
    pub(crate) column: String,
}

#[derive(Clone)]
pub(crate) struct Range {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) touched: Touched,
}

impl RangeColumn {
    fn is_in(&self, table: &TableName) -> bool {
        self.table.as_ref().is_none_or(|own| own == table)
    }
}

/// Spells the columns' tables as `tables` does. Where ranges are all that the caller gets, a table
/// without one would have its changes committed unseen.
pub(crate) fn resolve(
    columns: &mut [RangeColumn],
    tables: &[TableName],
    every_table: bool,
) -> Result<()> {
    for table in columns.iter_mut().filter_map(|column| column.table.as_mut()) {
        *table = spelling(table, tables).ok_or_else(|| {
            invalid(format!("a range has a column of {table}, which is not being captured"))
                .with_help(format!("add --table {table}"))
        })?;
    }
    for table in tables {
        let mut names = BTreeSet::new();
        for RangeColumn { range, .. } in columns.iter().filter(|column| column.is_in(table)) {
            if !names.insert(range) {
                return Err(invalid(format!("range `{range}` has two columns of {table}")));
            }
        }
        if every_table && names.is_empty() {
            return Err(invalid(format!("range mode needs a column of {table}"))
                .with_help("name one with --column"));
        }
    }
    Ok(())
}

/// One table's ranges.
pub(crate) fn of(change: &Change, columns: &[RangeColumn]) -> Result<Vec<Range>> {
    let pin = change.pin();
    let range = |wanted: &RangeColumn| {
        let Column { name, ty } = find(pin, &wanted.column)?;
        if matches!(ty, Type::Binary | Type::Other) {
            let message =
                format!("column `{name}` of {} has no order to take a range in", pin.name);
            return Err(invalid(message).with_help("choose a number, a date, a time or text"));
        }
        Ok(Range { name: wanted.range.clone(), ty: *ty, touched: change.touched(name)? })
    };
    columns.iter().filter(|column| column.is_in(&pin.name)).map(range).collect()
}

/// The union of the ranges of each name.
pub(crate) fn across<'a>(ranges: impl Iterator<Item = &'a Range>) -> Result<Vec<Range>> {
    let mut unions: Vec<Range> = Vec::new();
    for range in ranges {
        let Some(union) = unions.iter_mut().find(|union| union.name == range.name) else {
            unions.push(range.clone());
            continue;
        };
        union.ty = common_type(union.ty, range.ty).ok_or_else(|| {
            invalid(format!("range `{}` mixes {} and {}", range.name, union.ty, range.ty))
                .with_help("give each type a range of its own, as in --column NAME=TABLE.COLUMN")
        })?;
        union.touched = union.touched.union(&range.touched);
    }
    Ok(unions)
}

/// The column of exactly this name, else the only one that differs from it by letter case alone.
fn find<'a>(pin: &'a Pin, name: &str) -> Result<&'a Column> {
    let columns = &pin.schema.columns;
    let mut alike =
        columns.iter().filter(|column| column.name.to_lowercase() == name.to_lowercase());
    let exact = columns.iter().find(|column| column.name == name);
    exact.or_else(|| alike.next().filter(|_| alike.next().is_none())).ok_or_else(|| {
        let help = match nearest(name, columns.iter().map(|column| column.name.as_str())) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => {
                "where tables name it differently, give --column NAME=TABLE.COLUMN for each".into()
            }
        };
        Error::new(ErrorKind::UnknownName, format!("{} has no column `{name}`", pin.name))
            .with_help(help)
    })
}

/// The type that holds both without changing what a bound means. A date is not its first instant.
fn common_type(a: Type, b: Type) -> Option<Type> {
    match (a, b) {
        _ if a == b => Some(a),
        _ if a.is_integer() && b.is_integer() => Some(Type::BigInt),
        (Type::Real, Type::Double) | (Type::Double, Type::Real) => Some(Type::Double),
        (Type::Decimal { precision, scale }, Type::Decimal { precision: other, scale: same })
            if scale == same =>
        {
            Some(Type::Decimal { precision: precision.max(other), scale })
        }
        _ => None,
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

//! Settles the columns of a load from the table, the options and the files, in that order of authority.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use noctua_sql::TableName;

use crate::error::types_flag;
use crate::source::{Found, Source};
use crate::{Error, Fault, LoadOptions, Mode, types};

/// Where a column's type came from, which decides what may be converted to it and how a misfit is fixed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Declared,
    Table,
    Inferred,
}

/// What is known of the columns before any file is read.
pub(crate) struct Wanted {
    table: TableName,
    existing: Option<Schema>,
    pub(crate) options: LoadOptions,
}

impl Wanted {
    pub(crate) fn new(
        table: TableName,
        existing: Option<Schema>,
        options: LoadOptions,
    ) -> Result<Self, Error> {
        let wanted = Self { table, existing, options };
        for field in wanted.binding_schema().iter().flat_map(|schema| schema.fields()) {
            if let Some(declared) =
                wanted.options.types.get(field.name()).filter(|ty| *ty != field.data_type())
            {
                return Err(Error::Options(format!(
                    "column {} of {} is {}, not {}; only --mode replace can change a type",
                    field.name(),
                    wanted.table,
                    types::name(field.data_type()),
                    types::name(declared),
                )));
            }
        }
        Ok(wanted)
    }

    /// The column's type, if the files have no say in it.
    pub(crate) fn settled(&self, column: &str) -> Option<(&DataType, Origin)> {
        let declared = self.options.types.get(column).map(|ty| (ty, Origin::Declared));
        declared.or_else(|| Some((self.stored(column)?.data_type(), Origin::Table)))
    }

    /// Checks a file's column names, before its rows are read.
    pub(crate) fn check_names(&self, names: &[String]) -> Result<(), Fault> {
        let mut seen = HashSet::new();
        if let Some(repeat) = names.iter().find(|name| !seen.insert(name.to_lowercase())) {
            return Err(Fault::new(format!("two columns are called {repeat}; rename one")));
        }
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        if let Some(difference) =
            self.binding_schema().and_then(|schema| difference(&names, &names_of(schema)))
        {
            return Err(Fault::new(format!(
                "compared with {}, the file {difference}; fix the file, or use --mode replace to change the table",
                self.table
            )));
        }
        if let Some(unknown) =
            self.options.types.columns().find(|name| !seen.contains(&name.to_lowercase()))
        {
            let hint = match noctua_sql::nearest(unknown, names.iter().copied()) {
                Some(nearest) => format!("did you mean {nearest}?"),
                None => format!("it has {}", names.join(", ")),
            };
            return Err(Fault::new(format!(
                "--types names {unknown}, which is not a column of the file; {hint}"
            )));
        }
        Ok(())
    }

    /// The columns that the files must have: the table's, unless it is being replaced.
    fn binding_schema(&self) -> Option<&Schema> {
        self.existing.as_ref().filter(|_| self.options.mode != Mode::Replace)
    }

    fn stored(&self, column: &str) -> Option<&Field> {
        let fields = self.existing.as_ref()?.fields();
        fields.iter().find(|field| same_name(field.name(), column)).map(Arc::as_ref)
    }
}

/// The columns that every file's rows are converted to.
pub(crate) struct Plan {
    pub(crate) schema: SchemaRef,
    origins: Vec<Origin>,
    pub(crate) notes: Vec<String>,
}

impl Plan {
    pub(crate) fn new(sources: &[Source], wanted: &Wanted) -> Result<Self, Error> {
        let first = &sources[0];
        let names = first.names();
        for source in sources {
            if let Some(difference) = difference(&source.names(), &names) {
                let message =
                    format!("compared with {}, the file {difference}", first.path.display());
                return Err(Fault::new(message).in_file(&source.path));
            }
        }

        let (mut fields, mut origins, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for &name in &names {
            let (ty, origin) = match (inferred(name, sources)?, wanted.settled(name)) {
                (Some(ty), _) => (ty, Origin::Inferred),
                (None, Some((ty, origin))) => (ty.clone(), origin),
                (None, None) => {
                    let flag = types_flag(name, "TYPE");
                    notes.push(format!(
                        "column {name} has no values, so it is text; {flag} gives it another type"
                    ));
                    (DataType::Utf8, Origin::Inferred)
                }
            };
            fields.push(Field::new(name, ty, wanted.stored(name).is_none_or(Field::is_nullable)));
            origins.push(origin);
        }
        if let Some(difference) =
            wanted.existing.as_ref().and_then(|old| difference(&names, &names_of(old)))
        {
            notes.push(format!("the columns changed: {} now {difference}", wanted.table));
        }
        Ok(Self { schema: Arc::new(Schema::new(fields)), origins, notes })
    }

    /// Pairs the plan's columns with those of a file that it was made from.
    pub(crate) fn columns_for(&self, found: &[Found]) -> Columns<'_> {
        let fields = self.schema.fields().iter().zip(&self.origins);
        let columns = fields.filter_map(|(field, &origin)| {
            let position = found.iter().position(|found| same_name(&found.name, field.name()))?;
            Some(Column { field, origin, position })
        });
        Columns { schema: &self.schema, columns: columns.collect() }
    }
}

/// The plan's columns, each with its place in one file.
pub(crate) struct Columns<'a> {
    schema: &'a SchemaRef,
    columns: Vec<Column<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    pub(crate) field: &'a Field,
    pub(crate) origin: Origin,
    pub(crate) position: usize,
}

impl<'a> Columns<'a> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = Column<'a>> {
        self.columns.iter().copied()
    }

    pub(crate) fn batch(&self, arrays: Vec<ArrayRef>) -> Result<RecordBatch, Fault> {
        RecordBatch::try_new(self.schema.clone(), arrays).map_err(Fault::new)
    }
}

impl Column<'_> {
    pub(crate) fn truncation_note(&self) -> String {
        format!(
            "column {} has times finer than a microsecond, which were cut to one",
            self.field.name()
        )
    }

    /// The last words of a message about a value that is not of the column's type.
    pub(crate) fn retype_hint(&self) -> String {
        let flag = types_flag(self.field.name(), "TYPE");
        match self.origin {
            Origin::Table => format!("change the table's column with --mode replace {flag}"),
            Origin::Declared | Origin::Inferred => format!("choose another type with {flag}"),
        }
    }
}

/// The narrowest type that holds the column's values in every file.
fn inferred(name: &str, sources: &[Source]) -> Result<Option<DataType>, Error> {
    let mut common: Option<DataType> = None;
    for source in sources {
        let found = source.columns.iter().find(|found| same_name(&found.name, name));
        let Some(ty) = found.and_then(|found| found.ty.as_ref()) else {
            continue;
        };
        let earlier = common.as_ref().unwrap_or(ty);
        let Some(wider) = types::common(earlier, ty) else {
            let (here, before, flag) =
                (types::name(ty), types::name(earlier), types_flag(name, "TYPE"));
            let message = format!(
                "it is {here} here but {before} in an earlier file; choose one type with {flag}"
            );
            return Err(Fault::new(message).in_column(name).in_file(&source.path));
        };
        common = Some(wider);
    }
    Ok(common)
}

fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || (!a.is_ascii() && a.to_lowercase() == b.to_lowercase())
}

fn names_of(schema: &Schema) -> Vec<&str> {
    schema.fields().iter().map(|field| field.name().as_str()).collect()
}

/// Says how the columns differ from those expected, in words that follow a subject.
fn difference(actual: &[&str], expected: &[&str]) -> Option<String> {
    let only_in = |these: &[&str], those: &[&str]| {
        let those: HashSet<_> = those.iter().map(|name| name.to_lowercase()).collect();
        let names: Vec<_> =
            these.iter().copied().filter(|name| !those.contains(&name.to_lowercase())).collect();
        let noun = if names.len() == 1 { "column" } else { "columns" };
        (!names.is_empty()).then(|| format!("{noun} {}", names.join(", ")))
    };
    match (only_in(expected, actual), only_in(actual, expected)) {
        (Some(missing), Some(extra)) => {
            Some(format!("lacks the {missing} and has the extra {extra}"))
        }
        (Some(missing), None) => Some(format!("lacks the {missing}")),
        (None, Some(extra)) => Some(format!("has the extra {extra}")),
        (None, None) => None,
    }
}

//! Parquet files, whose columns already have types.

mod convert;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{LogicalType, Type as PhysicalType};
use parquet::schema::types::TypePtr;

use self::convert::{Converter, storable};
use crate::columns::{Columns, Origin, Wanted};
use crate::error::types_flag;
use crate::progress::Meter;
use crate::source::{BATCH_ROWS, Emit, Found, Scan};
use crate::value::{Spelling, uuid_text};
use crate::{DecimalMark, Fault, types};

pub(crate) struct ParquetFile {
    /// For columns of text that are loaded as another type.
    spelling: Spelling,
}

impl ParquetFile {
    /// Reads only the footer.
    pub(crate) fn scan(path: &Path, wanted: &Wanted, meter: &Meter) -> Result<Scan<Self>, Fault> {
        let file = File::open(path)?;
        let metadata = footer(&file)?;
        let fields = metadata.schema().fields();
        wanted.check_names(&fields.iter().map(|field| field.name().clone()).collect::<Vec<_>>())?;

        let found = |(field, stored): (&Arc<Field>, &TypePtr)| {
            let (name, own) = (field.name(), field.data_type());
            if let DataType::Interval(_) = own {
                // The Parquet reader drops an interval's months, so not even text would be right.
                let message = "a table cannot store intervals; export them as numbers or text";
                return Err(Fault::new(message).in_column(name));
            }
            let ty = match (wanted.settled(name), storable(own)) {
                // The lake compares a struct, list or map with the table's.
                (Some((_, Origin::Table)), Some(ty)) if ty.is_nested() => Some(ty),
                (Some(_), _) => None,
                _ if own.is_null() => None,
                _ if is_uuid(stored) => Some(DataType::Utf8),
                (None, Some(ty)) => Some(ty),
                (None, None) => {
                    let message = format!(
                        "a table cannot store {own}; load it as text with {}",
                        types_flag(name, "TEXT")
                    );
                    return Err(Fault::new(message).in_column(name));
                }
            };
            Ok(Found { name: name.clone(), ty })
        };
        let columns =
            fields.iter().zip(stored_fields(&metadata)).map(found).collect::<Result<_, _>>()?;
        meter.advance(file.metadata()?.len())?;

        let options = &wanted.options;
        let spelling = Spelling {
            mark: options.decimal_mark.unwrap_or(DecimalMark::Point),
            order: options.date_order,
        };
        Ok(Scan { file: Self { spelling }, columns, notes: Vec::new() })
    }

    /// Emits the rows as these columns, and gives any notes.
    pub(crate) fn read(
        &self,
        path: &Path,
        columns: &Columns,
        meter: &Meter,
        emit: &mut Emit,
    ) -> Result<Vec<String>, Fault> {
        let file = File::open(path)?;
        let (metadata, bytes) = (footer(&file)?, file.metadata()?.len());
        let stored = stored_fields(&metadata);
        if stored.len() != columns.iter().count() {
            return Err(Fault::new("changed while it was being loaded"));
        }
        let rows = metadata.metadata().file_metadata().num_rows().unsigned_abs();
        let bytes_before = |row: u64| {
            (u128::from(bytes) * u128::from(row.min(rows)) / u128::from(rows.max(1))) as u64
        };
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone());
        let batches = builder.with_batch_size(BATCH_ROWS).build().map_err(damaged)?;

        let mut converters: Vec<_> =
            columns.iter().map(|column| Converter::new(column, self.spelling)).collect();
        let mut done = 0;
        for batch in batches {
            let batch = batch.map_err(damaged)?;
            let arrays = columns.iter().zip(&mut converters).map(|(column, converter)| {
                let array = batch.column(column.position);
                if is_uuid(&stored[column.position]) && *column.field.data_type() == DataType::Utf8
                {
                    return converter.convert(&uuids_as_text(array), done);
                }
                converter.convert(array, done)
            });
            emit(columns.batch(arrays.collect::<Result<_, _>>()?)?)?;
            let before = bytes_before(done);
            done += batch.num_rows() as u64;
            meter.advance(bytes_before(done) - before)?;
        }
        meter.advance(bytes - bytes_before(done))?;
        let truncated =
            columns.iter().zip(&converters).filter(|(_, converter)| converter.truncated());
        Ok(truncated.map(|(column, _)| column.truncation_note()).collect())
    }
}

/// Spark's INT96 timestamps are instants. They are read as microseconds, since nanoseconds overflow after 2262.
fn footer(file: &File) -> Result<ArrowReaderMetadata, Fault> {
    let metadata = ArrowReaderMetadata::load(file, ArrowReaderOptions::new()).map_err(damaged)?;
    let is_int96 = |stored: &TypePtr| {
        stored.is_primitive() && stored.get_physical_type() == PhysicalType::INT96
    };
    if !stored_fields(&metadata).iter().any(is_int96) {
        return Ok(metadata);
    }
    let fields =
        metadata.schema().fields().iter().zip(stored_fields(&metadata)).map(|(field, stored)| {
            let field = field.as_ref().clone();
            if is_int96(stored) { field.with_data_type(types::instant()) } else { field }
        });
    let options =
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).map_err(damaged)
}

fn stored_fields(metadata: &ArrowReaderMetadata) -> &[TypePtr] {
    metadata.parquet_schema().root_schema().get_fields()
}

fn is_uuid(stored: &TypePtr) -> bool {
    stored.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid)
}

/// As text, UUIDs can be shown, compared with literals, and joined to those from CSV files.
fn uuids_as_text(array: &ArrayRef) -> ArrayRef {
    match array.as_fixed_size_binary_opt() {
        Some(uuids) => {
            Arc::new(uuids.iter().map(|uuid| uuid.map(uuid_text)).collect::<StringArray>())
        }
        None => array.clone(),
    }
}

fn damaged(error: impl std::fmt::Display) -> Fault {
    Fault::new(format!("is not a whole Parquet file: {error}"))
}

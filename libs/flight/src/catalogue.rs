//! What tools browse: one catalog, with one table, `magic.all`.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{RecordBatch, StringArray},
    datatypes::{DataType, Field, IntervalUnit, Schema, TimeUnit},
};
use arrow_flight::{
    error::FlightError,
    sql::{
        Command, SqlInfo, SqlNullOrdering, SqlSupportedTransaction, metadata::SqlInfoDataBuilder,
    },
};
use noctua_api::v1;
use noctua_sql::Type;
use tonic::Status;

use crate::{
    Result,
    caller::{Caller, explained},
};

const CATALOG: &str = "noctua";
const SCHEMA: &str = "magic";
const TABLE_TYPE: &str = "TABLE";

/// The answer to a catalogue call. Without a `caller` to ask as, only its schema is right.
pub(crate) async fn answer(command: Command, caller: Option<&Caller>) -> Result<RecordBatch> {
    let batch = match command {
        Command::CommandGetCatalogs(command) => {
            let mut catalogs = command.into_builder();
            catalogs.append(CATALOG);
            catalogs.build()
        }
        Command::CommandGetDbSchemas(command) => {
            let mut schemas = command.into_builder();
            schemas.append(CATALOG, SCHEMA);
            schemas.build()
        }
        Command::CommandGetTables(command) => {
            let columns = match caller {
                Some(caller) if command.include_schema => columns(caller).await?,
                _ => Schema::empty(),
            };
            let mut tables = command.into_builder();
            tables.append(CATALOG, SCHEMA, "all", TABLE_TYPE, &columns)?;
            tables.build()
        }
        Command::CommandGetTableTypes(_) => {
            let types = Arc::new(StringArray::from(vec![TABLE_TYPE]));
            RecordBatch::try_from_iter([("table_type", types as _)]).map_err(FlightError::from)
        }
        Command::CommandGetSqlInfo(command) => command.into_builder(&sql_info().build()?).build(),
        Command::CommandGetPrimaryKeys(_) => Ok(no_primary_keys()),
        Command::CommandGetExportedKeys(_)
        | Command::CommandGetImportedKeys(_)
        | Command::CommandGetCrossReference(_) => Ok(no_foreign_keys()),
        other => return Err(unsupported(&other)),
    };
    Ok(batch?)
}

pub(crate) fn unsupported(command: &Command) -> Status {
    let name = command.type_url().rsplit('.').next().unwrap_or_default();
    Status::unimplemented(format!("{name} is not supported: only SQL queries run"))
}

/// The dimensions and then the metrics that the caller may see. A dimension keeps a shared name.
async fn columns(caller: &Caller) -> Result<Schema> {
    let request = caller.request(v1::GetCatalogueRequest { types: true });
    let response = caller.gateway().get_catalogue(request).await;
    let catalogue = response.map_err(|status| explained(status, ""))?.into_inner();
    let dimensions = catalogue.dimensions.iter();
    let metrics = (catalogue.metrics.iter())
        .filter(|metric| !catalogue.dimensions.iter().any(|other| other.name == metric.name));
    let fields = (dimensions.map(|d| field(&d.name, d.r#type, d.description(), "dimension")))
        .chain(metrics.map(|m| field(&m.name, m.r#type, m.description(), "metric")));
    Ok(Schema::new(fields.flatten().collect::<Vec<_>>()))
}

/// A column, unless it has no type, and so does not fit its tables.
fn field(name: &str, ty: Option<v1::Type>, description: &str, role: &str) -> Option<Field> {
    let ty = Type::try_from(ty?).ok()?;
    let metadata = [
        ("ARROW:FLIGHT:SQL:TYPE_NAME", ty.to_string()),
        ("ARROW:FLIGHT:SQL:REMARKS", description.to_owned()),
        ("ARROW:FLIGHT:SQL:IS_READ_ONLY", "1".to_owned()),
        ("noctua:role", role.to_owned()),
    ];
    let metadata = HashMap::from(metadata.map(|(key, value)| (key.to_owned(), value)));
    Some(Field::new(name, data_type(ty), true).with_metadata(metadata))
}

fn data_type(ty: Type) -> DataType {
    match ty {
        Type::Boolean => DataType::Boolean,
        Type::Integer => DataType::Int32,
        Type::BigInt => DataType::Int64,
        Type::Real => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Decimal { precision, scale } => DataType::Decimal128(precision, scale.cast_signed()),
        Type::Binary => DataType::Binary,
        Type::Date => DataType::Date32,
        Type::Time => DataType::Time64(TimeUnit::Microsecond),
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::Instant => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        _ => DataType::Utf8,
    }
}

fn sql_info() -> SqlInfoDataBuilder {
    let mut info = SqlInfoDataBuilder::new();
    info.append(SqlInfo::FlightSqlServerName, "Noctua");
    info.append(SqlInfo::FlightSqlServerVersion, env!("CARGO_PKG_VERSION"));
    info.append(SqlInfo::FlightSqlServerArrowVersion, arrow::ARROW_VERSION);
    info.append(SqlInfo::FlightSqlServerReadOnly, true);
    info.append(SqlInfo::FlightSqlServerSql, true);
    info.append(SqlInfo::FlightSqlServerSubstrait, false);
    info.append(SqlInfo::FlightSqlServerTransaction, SqlSupportedTransaction::None as i32);
    info.append(SqlInfo::FlightSqlServerCancel, false);
    info.append(SqlInfo::SqlDdlCatalog, false);
    info.append(SqlInfo::SqlDdlSchema, false);
    info.append(SqlInfo::SqlDdlTable, false);
    info.append(SqlInfo::SqlIdentifierQuoteChar, "\"");
    info.append(SqlInfo::SqlNullOrdering, SqlNullOrdering::SqlNullsSortedHigh as i32);
    info.append(SqlInfo::SqlSearchStringEscape, "\\");
    info.append(SqlInfo::SqlTransactionsSupported, false);
    info
}

fn no_primary_keys() -> RecordBatch {
    RecordBatch::new_empty(Arc::new(Schema::new(vec![
        Field::new("catalog_name", DataType::Utf8, true),
        Field::new("db_schema_name", DataType::Utf8, true),
        Field::new("table_name", DataType::Utf8, false),
        Field::new("column_name", DataType::Utf8, false),
        Field::new("key_sequence", DataType::Int32, false),
        Field::new("key_name", DataType::Utf8, true),
    ])))
}

fn no_foreign_keys() -> RecordBatch {
    let mut fields = Vec::new();
    for side in ["pk", "fk"] {
        let names = [("catalog", true), ("db_schema", true), ("table", false), ("column", false)];
        let field =
            |(name, nullable)| Field::new(format!("{side}_{name}_name"), DataType::Utf8, nullable);
        fields.extend(names.map(field));
    }
    fields.extend([
        Field::new("key_sequence", DataType::Int32, false),
        Field::new("fk_key_name", DataType::Utf8, true),
        Field::new("pk_key_name", DataType::Utf8, true),
        Field::new("update_rule", DataType::UInt8, false),
        Field::new("delete_rule", DataType::UInt8, false),
    ]);
    RecordBatch::new_empty(Arc::new(Schema::new(fields)))
}

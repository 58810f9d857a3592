//! What a table's rows were computed from, kept in the snapshot's summary so that the two cannot part.

use std::collections::BTreeMap;

use iceberg::spec::{NestedField, Operation, SnapshotRef};
use iceberg::table::Table;
use noctua_sql::TableName;
use serde::{Deserialize, Serialize};

use crate::change::ancestors;
use crate::{Break, Change, Error, Lake, Pin, Position, Result};

/// The summary property, whose value is a [`Stored`] in JSON.
pub(crate) const PROPERTY: &str = "noctua.lineage";
const VERSION: u32 = 1;

/// What a snapshot's rows were computed from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// The tables that were read.
    pub inputs: Vec<Input>,
    /// Whatever else the writer needs to remember.
    pub properties: BTreeMap<String, String>,
}

/// One table that was read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// Its name.
    #[serde(with = "StoredName")]
    pub table: TableName,
    /// How far it was read.
    #[serde(flatten)]
    pub position: Position,
    /// The columns that were used. Changing one makes no snapshot, so they are compared apart.
    pub columns: Vec<UsedColumn>,
}

/// A column as it was when read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsedColumn {
    /// Its name.
    pub name: String,
    id: i32,
    /// As in Iceberg's metadata, with the ids of any members.
    #[serde(rename = "type")]
    ty: serde_json::Value,
}

impl UsedColumn {
    fn of(field: &NestedField) -> Result<Self> {
        let ty = serde_json::to_value(&field.field_type)?;
        Ok(Self { name: field.name.clone(), id: field.id, ty })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TableName")]
struct StoredName {
    namespace: String,
    name: String,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    #[serde(flatten)]
    lineage: T,
}

impl Lineage {
    pub(crate) fn encode(&self) -> String {
        serde_json::json!(Stored { version: VERSION, lineage: self }).to_string()
    }

    fn decode(text: &str) -> Result<Self, String> {
        let damaged = |error| format!("its lineage is damaged ({error}); build the table again");
        let stored: Stored<serde_json::Value> = serde_json::from_str(text).map_err(damaged)?;
        if stored.version != VERSION {
            return Err(format!("its lineage has version {}; upgrade Noctua", stored.version));
        }
        serde_json::from_value(stored.lineage).map_err(damaged)
    }
}

impl Lake {
    /// The record of having read these columns of a pin.
    pub async fn input(&self, pin: &Pin, columns: &[impl AsRef<str>]) -> Result<Input> {
        let table = self.open_pin(pin).await?;
        let used = columns.iter().map(|name| UsedColumn::of(pin.field(&table, name.as_ref())?));
        let columns = used.collect::<Result<_>>()?;
        Ok(Input { table: pin.name.clone(), position: pin.position(), columns })
    }

    /// The [changes](Self::changes) since `input` was read, provided that its columns are as they were.
    pub async fn changes_since(&self, pin: &Pin, input: &Input) -> Result<Change> {
        if input.position.uuid == pin.uuid {
            let table = self.open_pin(pin).await?;
            let schema = table.metadata().current_schema().as_struct();
            for used in &input.columns {
                let now = schema.field_by_name(&used.name).map(|field| UsedColumn::of(field));
                if now.transpose()?.as_ref() != Some(used) {
                    return Err(Error::broken(&pin.name, Break::ColumnChanged(used.name.clone())));
                }
            }
        }
        self.changes(pin, input.position).await
    }

    /// The lineage of the pinned rows. It outlives compaction by any engine, and no other commit:
    /// there is none if the last writer to change the rows stated none.
    pub async fn lineage(&self, pin: &Pin) -> Result<Option<Lineage>> {
        let table = self.open_pin(pin).await?;
        let lineage = inherited(pin, &table, PROPERTY)?.map(Lineage::decode).transpose();
        lineage.map_err(|cause| Error::unreadable(&pin.name.to_string(), cause))
    }

    /// Whether the table's columns have changed since its rows last did, which makes no snapshot.
    pub async fn is_altered(&self, pin: &Pin) -> Result<bool> {
        let table = self.open_pin(pin).await?;
        let mut schemas = same_rows(&table, pin.snapshot(&table)?).filter_map(|it| it.schema_id());
        Ok(schemas.any(|id| id != table.metadata().current_schema_id()))
    }
}

/// A summary property of the pinned snapshot, or of one that only compaction parts it from.
pub(crate) fn inherited<'a>(pin: &Pin, table: &'a Table, key: &str) -> Result<Option<&'a str>> {
    let stated = |snapshot: &'a SnapshotRef| snapshot.summary().additional_properties.get(key);
    Ok(same_rows(table, pin.snapshot(table)?).find_map(stated).map(String::as_str))
}

/// A snapshot and its ancestors, back to the last that changed rows.
pub(crate) fn same_rows<'a>(
    table: &'a Table,
    newest: Option<&'a SnapshotRef>,
) -> impl Iterator<Item = &'a SnapshotRef> {
    let mut only_compaction = true;
    ancestors(table.metadata(), newest).take_while(move |snapshot| {
        std::mem::replace(&mut only_compaction, snapshot.summary().operation == Operation::Replace)
    })
}

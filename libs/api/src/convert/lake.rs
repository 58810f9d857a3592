//! Pinned tables, and the lake's errors.

use noctua_lake::{Break, Pin};
use noctua_sql::TableSchema;

use super::{all, required, try_all};
use crate::{Error, ErrorKind, v1};

impl From<noctua_lake::Error> for Error {
    fn from(error: noctua_lake::Error) -> Self {
        let kind = match error {
            noctua_lake::Error::NoSuchTable { .. }
            | noctua_lake::Error::NoSuchColumn { .. }
            | noctua_lake::Error::NoSuchSnapshot { .. } => ErrorKind::UnknownName,
            noctua_lake::Error::Broken { cause: Break::Replaced, .. } => ErrorKind::TableReplaced,
            noctua_lake::Error::Broken { cause: Break::RolledBack, .. } => ErrorKind::RolledBack,
            noctua_lake::Error::Broken { cause: Break::Expired, .. } => ErrorKind::HistoryExpired,
            noctua_lake::Error::AmbiguousTable { .. } => ErrorKind::Ambiguous,
            _ => ErrorKind::Unavailable,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<Pin> for v1::Pin {
    fn from(pin: Pin) -> Self {
        Self {
            table: Some(pin.name.into()),
            uuid: pin.uuid.to_string(),
            metadata_location: pin.metadata_location,
            snapshot_id: pin.snapshot_id,
            columns: all(pin.schema.columns),
        }
    }
}

impl TryFrom<v1::Pin> for Pin {
    type Error = Error;

    fn try_from(pin: v1::Pin) -> Result<Self, Error> {
        Ok(Self {
            name: required(pin.table, "table")?.into(),
            uuid: required(pin.uuid.parse().ok(), "uuid")?,
            metadata_location: pin.metadata_location,
            snapshot_id: pin.snapshot_id,
            schema: TableSchema { columns: try_all(pin.columns)? },
            subset: None,
        })
    }
}

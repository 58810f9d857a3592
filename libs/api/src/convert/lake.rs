//! Pinned tables, and what the selector makes of them.

use noctua_lake::{Break, Pin};
use noctua_sql::TableSchema;

use super::{all, malformed, required, try_all};
use crate::{Error, ErrorKind, Selection, Source, v1};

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

impl From<Source> for v1::Source {
    fn from(Source { event_source, table }: Source) -> Self {
        let kind = v1::SourceKind::Live.into();
        Self { event_source, kind, name: None, hybrid: false, table: Some(table.into()) }
    }
}

impl TryFrom<v1::Source> for Source {
    type Error = Error;

    fn try_from(source: v1::Source) -> Result<Self, Error> {
        match source.kind() {
            v1::SourceKind::Unspecified => Err(malformed("kind")),
            v1::SourceKind::Live => Ok(Self {
                event_source: source.event_source,
                table: required(source.table, "table")?.into(),
            }),
        }
    }
}

impl From<Selection> for v1::SelectResponse {
    fn from(selection: Selection) -> Self {
        Self { sources: all(selection.sources), pins: all(selection.pins) }
    }
}

impl TryFrom<v1::SelectResponse> for Selection {
    type Error = Error;

    fn try_from(response: v1::SelectResponse) -> Result<Self, Error> {
        Ok(Self { sources: try_all(response.sources)?, pins: try_all(response.pins)? })
    }
}

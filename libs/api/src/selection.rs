//! What the source selector answers.

use noctua_lake::Pin;
use noctua_sql::TableName;

/// What a query reads.
#[derive(Clone, Debug)]
pub struct Selection {
    /// What serves each event source.
    pub sources: Vec<Source>,
    /// Every table, at one snapshot.
    pub pins: Vec<Pin>,
}

/// An event source that is served live.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Its name in the model.
    pub event_source: String,
    /// The table that holds its events.
    pub table: TableName,
}

//! Writes rows as they arrive: as a table, CSV or JSON.

mod cell;
mod csv;
mod json;
mod table;

use std::io::{self, Write};

use clap::ValueEnum;
use serde_json::{Map, Value};

pub(crate) use self::cell::{Cell, rows};

/// How rows are written.
#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns, for people
    #[default]
    Table,
    /// A header, then a line for each row
    Csv,
    /// One object with `columns` and `rows`
    Json,
}

/// One answer being written. Nothing is written before the first row or the end, so a query that
/// fails at once leaves no output.
pub(crate) trait RowWriter {
    fn row(&mut self, row: Vec<Cell>) -> io::Result<()>;

    /// Ends a whole answer. `facts` are about the answer, for a format that has room for them.
    fn finish(&mut self, facts: Map<String, Value>) -> io::Result<()>;

    /// Ends an answer that failed, such that what was written cannot pass for all of it.
    fn abandon(&mut self) -> io::Result<()>;
}

impl Format {
    pub(crate) fn writer<'a>(
        self,
        columns: Vec<String>,
        out: impl Write + 'a,
    ) -> Box<dyn RowWriter + 'a> {
        let out = io::BufWriter::new(out);
        match self {
            Self::Table => Box::new(table::Table::new(columns, out)),
            Self::Csv => Box::new(csv::Csv::new(columns, out)),
            Self::Json => Box::new(json::Json::new(columns, out)),
        }
    }
}

#[cfg(test)]
mod tests;

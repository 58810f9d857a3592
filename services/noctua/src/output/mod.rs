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

impl Format {
    pub(crate) fn writer<'a>(self, columns: Vec<String>, out: impl Write + 'a) -> Writer<'a> {
        let out = io::BufWriter::new(out);
        let layout: Box<dyn Layout> = match self {
            Self::Table => Box::new(table::Table::new(columns, out)),
            Self::Csv => Box::new(csv::Csv::new(columns, out)),
            Self::Json => Box::new(json::Json::new(columns, out)),
        };
        Writer { layout, finished: false }
    }
}

/// One answer being written. Nothing is written before the first row or the end, so a query that
/// fails at once leaves no output. Dropped unfinished, it leaves output that cannot pass for whole.
pub(crate) struct Writer<'a> {
    layout: Box<dyn Layout + 'a>,
    finished: bool,
}

impl Writer<'_> {
    pub(crate) fn row(&mut self, row: Vec<Cell>) -> io::Result<()> {
        self.layout.row(row)
    }

    /// `facts` are about the answer, for a format that has room for them.
    pub(crate) fn finish(mut self, facts: Map<String, Value>) -> io::Result<()> {
        self.finished = true;
        self.layout.finish(facts)
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        if !self.finished {
            // Whatever stopped the answer is the failure to report.
            let _ = self.layout.abandon();
        }
    }
}

/// What differs from one format to another.
trait Layout {
    fn row(&mut self, row: Vec<Cell>) -> io::Result<()>;
    fn finish(&mut self, facts: Map<String, Value>) -> io::Result<()>;
    fn abandon(&mut self) -> io::Result<()>;
}

#[cfg(test)]
mod tests;

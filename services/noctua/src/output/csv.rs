//! CSV that tells NULL from the empty string, and that a spreadsheet can open safely.

use std::io::{self, Write};

use serde_json::{Map, Value};

use super::{Cell, Layout};

pub(super) struct Csv<W> {
    /// The columns' names, until they have been written.
    header: Option<Vec<String>>,
    out: W,
}

impl<W: Write> Csv<W> {
    pub(super) fn new(columns: Vec<String>, out: W) -> Self {
        Self { header: Some(columns), out }
    }

    fn start(&mut self) -> io::Result<()> {
        match self.header.take() {
            Some(names) => self.line(names.into_iter().map(Cell::Text)),
            None => Ok(()),
        }
    }

    fn line(&mut self, cells: impl IntoIterator<Item = Cell>) -> io::Result<()> {
        let fields: Vec<_> = cells.into_iter().map(field).collect();
        writeln!(self.out, "{}", fields.join(","))
    }
}

impl<W: Write> Layout for Csv<W> {
    fn row(&mut self, row: Vec<Cell>) -> io::Result<()> {
        self.start()?;
        self.line(row)
    }

    fn finish(&mut self, _: Map<String, Value>) -> io::Result<()> {
        self.start()?;
        self.out.flush()
    }

    fn abandon(&mut self) -> io::Result<()> {
        if self.header.is_none() {
            // The open quote stops a strict reader, and a lax one shows the words.
            writeln!(self.out, "\"incomplete: the query failed")?;
        }
        self.out.flush()
    }
}

fn field(cell: Cell) -> String {
    let is_number = cell.is_number();
    let Some(mut text) = cell.into_text() else {
        return String::new();
    };
    if !is_number && is_formula(&text) {
        text.insert(0, '\'');
    }
    // Spreadsheets in some regions split at semicolons and tabs too.
    if text.is_empty() || text.trim() != text || text.contains([',', '"', '\n', '\r', ';', '\t']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

fn is_formula(text: &str) -> bool {
    let is_signed_number = text.parse().is_ok_and(f64::is_finite);
    text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@']) && !is_signed_number)
}

//! Aligned columns for people.

use std::io::{self, Write};

use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement};
use serde_json::{Map, Value};

use super::{Cell, Layout};
use crate::terminal::printable;

/// Widths are known only from rows already seen, so a long answer is a series of tables.
pub(super) const PAGE_ROWS: usize = 1000;

pub(super) struct Table<W> {
    columns: Vec<String>,
    page: Vec<Vec<Cell>>,
    started: bool,
    out: W,
}

impl<W: Write> Table<W> {
    pub(super) fn new(columns: Vec<String>, out: W) -> Self {
        Self { columns, page: Vec::new(), started: false, out }
    }

    fn write_page(&mut self) -> io::Result<()> {
        let mut table = comfy_table::Table::new();
        // On a terminal, text wraps to fit. Numbers never do.
        table.load_preset(UTF8_FULL_CONDENSED).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_header(self.columns.iter().map(|name| printable(name)));
        for (position, column) in table.column_iter_mut().enumerate() {
            if self.page.iter().any(|row| row.get(position).is_some_and(Cell::is_number)) {
                column.set_cell_alignment(CellAlignment::Right);
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        for row in self.page.drain(..) {
            let texts = row.into_iter().map(Cell::into_text);
            table.add_row(texts.map(|text| printable(text.as_deref().unwrap_or("NULL"))));
        }
        self.started = true;
        writeln!(self.out, "{table}")?;
        self.out.flush()
    }
}

impl<W: Write> Layout for Table<W> {
    fn row(&mut self, row: Vec<Cell>) -> io::Result<()> {
        if self.page.len() == PAGE_ROWS {
            self.write_page()?;
        }
        self.page.push(row);
        Ok(())
    }

    fn finish(&mut self, _: Map<String, Value>) -> io::Result<()> {
        self.write_page()
    }

    fn abandon(&mut self) -> io::Result<()> {
        if self.started {
            writeln!(self.out, "incomplete: the query failed")?;
        }
        self.out.flush()
    }
}

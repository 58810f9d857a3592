//! One JSON object, a row a line, closed only when the answer is whole.

use std::io::{self, Write};

use serde_json::{Map, Value};

use super::{Cell, Layout};

pub(super) struct Json<W> {
    /// The columns' names, until they have been written.
    header: Option<Vec<String>>,
    out: W,
}

impl<W: Write> Json<W> {
    pub(super) fn new(columns: Vec<String>, out: W) -> Self {
        Self { header: Some(columns), out }
    }

    /// Opens the object, or else writes `otherwise`.
    fn open_or(&mut self, otherwise: &str) -> io::Result<()> {
        match self.header.take() {
            Some(names) => {
                let names = Cell::List(names.into_iter().map(Cell::Text).collect());
                write!(self.out, "{{\"columns\": {names},\n \"rows\": [")
            }
            None => self.out.write_all(otherwise.as_bytes()),
        }
    }
}

impl<W: Write> Layout for Json<W> {
    fn row(&mut self, row: Vec<Cell>) -> io::Result<()> {
        self.open_or(",")?;
        write!(self.out, "\n  {}", Cell::List(row))
    }

    fn finish(&mut self, facts: Map<String, Value>) -> io::Result<()> {
        self.open_or("\n ")?;
        write!(self.out, "]")?;
        for (name, value) in facts {
            write!(self.out, ",\n {}: {value}", Value::String(name))?;
        }
        writeln!(self.out, "}}")?;
        self.out.flush()
    }

    fn abandon(&mut self) -> io::Result<()> {
        if self.header.is_none() {
            writeln!(self.out)?;
        }
        self.out.flush()
    }
}

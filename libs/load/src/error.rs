//! Why a load failed, and where.

use std::fmt;
use std::path::{Path, PathBuf};

/// A failed load, which has committed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read, is ambiguous, or does not fit the table.
    #[error("{}{}{fault}", path.display(), if fault.has_place() { ", " } else { ": " })]
    File {
        /// The file, as the caller named it.
        path: PathBuf,
        /// The place in it, the cause and the fix.
        fault: Fault,
    },
    /// The options do not suit the files or the table.
    #[error("{0}")]
    Options(String),
    /// The table could not be read or written.
    #[error(transparent)]
    Lake(#[from] noctua_lake::Error),
    /// The thread that reads the files ended early.
    #[error("reading the files stopped: {0}")]
    Stopped(#[from] tokio::task::JoinError),
}

/// What is wrong in a file. Its `Display` gives the place, the cause and the fix.
#[derive(Debug)]
pub struct Fault {
    place: Option<Place>,
    column: Option<String>,
    message: String,
}

#[derive(Debug)]
enum Place {
    Line(u64),
    Row(u64),
}

impl Fault {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { place: None, column: None, message: message.to_string() }
    }

    /// At this line of a text file, counting from 1.
    pub(crate) fn on_line(self, line: u64) -> Self {
        Self { place: Some(Place::Line(line)), ..self }
    }

    /// At this row of a Parquet file, counting from 1.
    pub(crate) fn in_row(self, row: u64) -> Self {
        Self { place: Some(Place::Row(row)), ..self }
    }

    pub(crate) fn in_column(self, name: &str) -> Self {
        Self { column: Some(name.to_owned()), ..self }
    }

    pub(crate) fn in_file(self, path: &Path) -> Error {
        Error::File { path: path.to_owned(), fault: self }
    }

    fn has_place(&self) -> bool {
        self.place.is_some() || self.column.is_some()
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::new(format!("cannot be read: {error}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let after_place = if self.column.is_some() { ", " } else { ": " };
        match self.place {
            Some(Place::Line(line)) => write!(f, "line {line}{after_place}")?,
            Some(Place::Row(row)) => write!(f, "row {row}{after_place}")?,
            None => {}
        }
        if let Some(column) = &self.column {
            write!(f, "column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// A value as a message shows it: in backquotes, short, and with nothing that could drive a terminal.
pub(crate) fn shown(value: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    let mut text = String::from("`");
    for c in value.chars().take(MAX_CHARACTERS) {
        if c.is_control() {
            text.extend(c.escape_default());
        } else {
            text.push(c);
        }
    }
    if value.chars().nth(MAX_CHARACTERS).is_some() {
        text.push('…');
    }
    text + "`"
}

/// A flag as it would be typed into a shell.
pub(crate) fn flag(name: &str, value: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_=/.".contains(c);
    if value.chars().all(plain) {
        format!("--{name} {value}")
    } else {
        format!("--{name} '{}'", value.replace('\'', r"'\''"))
    }
}

/// The flag that declares a column's type.
pub(crate) fn types_flag(column: &str, ty: &str) -> String {
    flag("types", &format!("{column}={ty}"))
}

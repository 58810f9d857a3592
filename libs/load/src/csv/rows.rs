//! The rows of data in a CSV file: the records below the header, but for blank ones.

use std::borrow::Cow;

use super::layout::Layout;
use super::records::{Record, Records};
use super::text::Text;
use crate::Fault;
use crate::error::shown;
use crate::value::trimmed;

pub(super) struct Rows<'a> {
    records: Records<'a>,
    layout: &'a Layout,
    /// The line and length of the first row.
    first: Option<(u64, usize)>,
    /// The records passed over because they have no values, or repeat the header.
    pub(super) empty: u64,
    pub(super) repeated_headers: u64,
}

/// A field that is not NULL.
pub(super) enum Field<'a> {
    Value(Cow<'a, str>),
    /// A text that means NULL, but in quotes. That makes it a value only in a column of text.
    QuotedNull(Cow<'a, str>),
}

impl<'a> Rows<'a> {
    pub(super) fn new(text: Text<'a>, layout: &'a Layout) -> Result<Self, Fault> {
        let mut records = Records::new(text, layout.delimiter);
        records.skip_lines(layout.header_line - 1)?;
        records.next()?;
        Ok(Self { records, layout, first: None, empty: 0, repeated_headers: 0 })
    }

    /// The line of the first row, once there has been one.
    pub(super) fn first_line(&self) -> Option<u64> {
        self.first.map(|(line, _)| line)
    }

    /// The next row, which has a field for every column.
    pub(super) fn next(&mut self) -> Result<Option<Record<'_>>, Fault> {
        let names = &self.layout.names;
        while let Some(line) = self.records.advance_record()? {
            let record = self.records.current(line);
            let length = record.len();
            if (0..length).all(|at| record.is_blank(at))
                && !(length == names.len() && is_empty_text(&record))
            {
                // An empty line among several columns is never a row, so it is not worth a note.
                self.empty += u64::from(length > 1 || names.len() == 1);
                continue;
            }
            if length < names.len() || (names.len()..length).any(|at| !record.is_blank(at)) {
                return Err(wrong_length(&record, names.len(), "the header"));
            }
            let is_name = |(at, name): (usize, &String)| {
                record.text(at).trim_start_matches('\u{feff}').trim() == name
            };
            if names.len() > 1 && names.iter().enumerate().all(is_name) {
                self.repeated_headers += 1;
                continue;
            }
            // Separators at the end of every row are harmless. On some, they show that fields have shifted.
            let (first_line, first_length) = *self.first.get_or_insert((line, length));
            if length != first_length {
                return Err(wrong_length(&record, first_length, &format!("line {first_line}")));
            }
            return Ok(Some(self.records.current(line)));
        }
        Ok(None)
    }
}

/// A row of one column whose value is `""`.
fn is_empty_text(record: &Record) -> bool {
    record.len() == 1 && record.is_quoted(0)
}

fn wrong_length(record: &Record, expected: usize, authority: &str) -> Fault {
    let fix = if record.len() > expected {
        "quote any field that contains the delimiter, or pass --skip-lines if the header is further down"
    } else {
        "add the missing fields, or remove the line"
    };
    let (start, length) = (shown(&record.text(0)), record.len());
    let fields = if length == 1 { "field" } else { "fields" };
    Fault::new(format!(
        "the row starting {start} has {length} {fields}, but {authority} has {expected}; {fix}"
    ))
    .on_line(record.line)
}

/// The record's field at this position, unless it is NULL.
pub(super) fn field<'a>(
    record: &Record<'a>,
    at: usize,
    spaced: bool,
    nulls: &[String],
) -> Option<Field<'a>> {
    let (quoted, mut text) = (record.is_quoted(at), record.text(at));
    if let (Cow::Borrowed(unquoted), true) = (&text, spaced && !quoted) {
        text = Cow::Borrowed(unquoted.trim());
    }
    let bare = trimmed(&text);
    let mut means_null = text.is_empty();
    for null in nulls {
        means_null |= null.len() == bare.len() && null == bare;
    }
    match (means_null, quoted) {
        (false, _) => Some(Field::Value(text)),
        (true, true) => Some(Field::QuotedNull(text)),
        (true, false) => None,
    }
}

//! Splits text into records and fields, by RFC 4180 with any line ending.
//!
//! The csv crate does not say whether a field was quoted, which is what tells NULL from an empty string,
//! and it reads on past a stray quote, which can merge rows silently.

use std::borrow::Cow;

use super::text::{Text, Undecodable};
use crate::error::shown;
use crate::{Delimiter, Fault};

const CHUNK_BYTES: usize = 256 << 10;
/// Without a limit, one quote left open would draw the whole file into memory.
const MAX_RECORD_BYTES: usize = 64 << 20;

/// One record, which is one line unless a quoted field has line breaks.
pub(super) struct Record<'a> {
    /// The line on which it starts, counting from 1.
    pub(super) line: u64,
    text: &'a str,
    cells: &'a [Cell],
}

#[derive(Clone, Copy)]
struct Cell {
    start: usize,
    end: usize,
    quoting: Quoting,
}

#[derive(Clone, Copy)]
enum Quoting {
    None,
    Plain,
    /// Has doubled quotes inside.
    Escaped,
}

impl<'a> Record<'a> {
    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.cells[self.cells.len() - 1].end - self.cells[0].start
    }

    pub(super) fn text(&self, at: usize) -> Cow<'a, str> {
        let Cell { start, end, quoting } = self.cells[at];
        let text = &self.text[start..end];
        match quoting {
            Quoting::Escaped => Cow::Owned(text.replace("\"\"", "\"")),
            Quoting::None | Quoting::Plain => Cow::Borrowed(text),
        }
    }

    pub(super) fn is_quoted(&self, at: usize) -> bool {
        !matches!(self.cells[at].quoting, Quoting::None)
    }

    /// Whether the field has nothing but spaces, if that.
    pub(super) fn is_blank(&self, at: usize) -> bool {
        self.text(at).trim().is_empty()
    }
}

pub(super) struct Records<'a> {
    source: Text<'a>,
    /// Why the source ended early. It is reported once the text before it has been read.
    failure: Option<Undecodable>,
    more: bool,
    text: String,
    at: usize,
    line: u64,
    delimiter: u8,
    cells: Vec<Cell>,
}

/// How far [`split`] got.
enum Split {
    /// The next record starts at `next`, this many lines on.
    Record { next: usize, lines: u64 },
    /// The text ends inside the record, in a quote opened this many lines into it, if any.
    Partial { open_quote: Option<u64> },
    /// A quoted field, opened this many lines into the record and at this offset, goes on after its closing quote.
    AfterQuote { lines: u64, start: usize },
}

impl<'a> Records<'a> {
    pub(super) fn new(source: Text<'a>, delimiter: Delimiter) -> Self {
        Self {
            source,
            failure: None,
            more: true,
            text: String::new(),
            at: 0,
            line: 1,
            delimiter: delimiter.0,
            cells: Vec::new(),
        }
    }

    /// Passes over lines without looking at their quotes.
    pub(super) fn skip_lines(&mut self, lines: u64) -> Result<(), Fault> {
        for _ in 0..lines {
            if self.advance(false)?.is_none() {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn advance_record(&mut self) -> Result<Option<u64>, Fault> {
        self.advance(true)
    }

    /// The record last advanced to, which starts on `line`.
    pub(super) fn current(&self, line: u64) -> Record<'_> {
        Record { line, text: &self.text, cells: &self.cells }
    }

    pub(super) fn next(&mut self) -> Result<Option<Record<'_>>, Fault> {
        Ok(self.advance(true)?.map(|line| self.current(line)))
    }

    fn advance(&mut self, quotes: bool) -> Result<Option<u64>, Fault> {
        loop {
            let ended = !self.more && self.failure.is_none();
            // DOS ends a file with Ctrl-Z.
            if ended && matches!(self.text.as_bytes()[self.at..], [] | [0x1A]) {
                return Ok(None);
            }
            let line = self.line;
            match split(
                self.text.as_bytes(),
                self.at,
                self.delimiter,
                quotes,
                ended,
                &mut self.cells,
            ) {
                Split::Record { next, lines } => {
                    (self.at, self.line) = (next, line + lines);
                    return Ok(Some(line));
                }
                Split::AfterQuote { lines, start } => {
                    let field = shown(self.text[start..].lines().next().unwrap_or_default());
                    let message = format!(
                        "the field at {field} goes on after its closing quote; \
                         put the whole field in quotes, and write each quote inside it twice"
                    );
                    return Err(Fault::new(message).on_line(line + lines));
                }
                Split::Partial { open_quote } => self.refill(open_quote)?,
            }
        }
    }

    fn refill(&mut self, open_quote: Option<u64>) -> Result<(), Fault> {
        self.text.drain(..self.at);
        self.at = 0;
        if let Some(failure) = self.failure.take() {
            return Err(self.explain(failure));
        }
        if !self.more || self.text.len() > MAX_RECORD_BYTES {
            return Err(match open_quote {
                Some(lines) => {
                    Fault::new("a quote opens here and is never closed").on_line(self.line + lines)
                }
                None => {
                    Fault::new(format!("the line is longer than {} MiB", MAX_RECORD_BYTES >> 20))
                        .on_line(self.line)
                }
            });
        }
        // Doubling keeps the work of splitting a long record again in proportion to its length.
        let limit = CHUNK_BYTES.max(self.text.len());
        match self.source.read(&mut self.text, limit) {
            Ok(more) => self.more = more,
            Err(failure) => (self.more, self.failure) = (false, Some(failure)),
        }
        Ok(())
    }

    fn explain(&self, failure: Undecodable) -> Fault {
        let (encoding, bytes) = match failure {
            Undecodable::Io(error) => return error.into(),
            Undecodable::Malformed { encoding, bytes } => (encoding, bytes),
        };
        let lines = self.text.replace("\r\n", "\n").matches(['\n', '\r']).count() as u64;
        let before =
            self.text.rsplit(['\n', '\r', char::from(self.delimiter)]).next().unwrap_or_default();
        let value = shown(&format!("{before}{}", bytes.escape_ascii()));
        let message = format!(
            "{value} is not {encoding}; name the file's encoding, as in --encoding windows-1252"
        );
        Fault::new(message).on_line(self.line + lines)
    }
}

/// Finds the fields of the record that starts at `at`. Every byte of a file passes through here twice,
/// so the loops index plainly, which is fast in an unoptimised build too.
fn split(
    bytes: &[u8],
    mut at: usize,
    delimiter: u8,
    quotes: bool,
    ended: bool,
    cells: &mut Vec<Cell>,
) -> Split {
    let end = bytes.len();
    let mut lines = 0;
    cells.clear();
    loop {
        let start = at;
        while at < end && bytes[at] == b' ' && delimiter != b' ' {
            at += 1;
        }
        if quotes && at < end && bytes[at] == b'"' {
            let (opening, opened_after) = (at, lines);
            let mut quoting = Quoting::Plain;
            loop {
                at += 1;
                match bytes[at..] {
                    [] => return Split::Partial { open_quote: Some(opened_after) },
                    [b'"', b'"', ..] => (quoting, at) = (Quoting::Escaped, at + 1),
                    [b'"', ..] => break,
                    [b'\r', b'\n', ..] => {}
                    [b'\r' | b'\n', ..] => lines += 1,
                    _ => {}
                }
            }
            cells.push(Cell { start: opening + 1, end: at, quoting });
            at += 1;
            while at < end && bytes[at] == b' ' && delimiter != b' ' {
                at += 1;
            }
            if at < end && bytes[at] != delimiter && !matches!(bytes[at], b'\r' | b'\n') {
                return Split::AfterQuote { lines: opened_after, start: opening };
            }
        } else {
            while at < end && bytes[at] != delimiter && !matches!(bytes[at], b'\r' | b'\n') {
                at += 1;
            }
            cells.push(Cell { start, end: at, quoting: Quoting::None });
        }

        if at < end && bytes[at] == delimiter {
            at += 1;
            continue;
        }
        let ending = match bytes[at..] {
            // More text may add to the field, or put a line feed after the carriage return.
            [] | [b'\r'] if !ended => return Split::Partial { open_quote: None },
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        return Split::Record { next: at + ending, lines: lines + 1 };
    }
}

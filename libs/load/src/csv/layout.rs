//! Finds a CSV file's delimiter and header from its first lines.

use std::collections::HashMap;

use super::records::Records;
use super::text::Text;
use crate::error::{flag, shown};
use crate::value::{boolean, is_figure};
use crate::{Delimiter, Fault, LoadOptions};

const COMMA: Delimiter = Delimiter(b',');
const DELIMITERS: [Delimiter; 4] = [COMMA, Delimiter(b';'), Delimiter(b'\t'), Delimiter(b'|')];
const SAMPLE_RECORDS: usize = 200;

/// Opens the file again from its start.
pub(super) type Open<'a> = dyn Fn() -> Result<Text<'static>, Fault> + 'a;

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) delimiter: Delimiter,
    pub(super) header_line: u64,
    pub(super) names: Vec<String>,
    /// Whether the file puts a space after each delimiter, so that unquoted text is trimmed.
    pub(super) spaced: bool,
}

/// A record that is not blank.
struct Row {
    line: u64,
    fields: Vec<String>,
    spaced: bool,
}

/// The first rows of the file as one delimiter splits them.
struct Sample {
    delimiter: Delimiter,
    rows: Vec<Row>,
    /// What cut the sample short.
    fault: Option<Fault>,
}

impl Layout {
    pub(super) fn find(
        open: &Open,
        options: &LoadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self, Fault> {
        let announced = announced_delimiter(open)?;
        let skip = options.skip_lines.unwrap_or(0).max(announced.is_some().into());
        let sample = match options.delimiter.or(announced) {
            Some(delimiter) => Sample::take(open, skip, delimiter)?,
            None => best_sample(open, skip)?,
        };
        let Some(first) = sample.rows.first() else {
            return Err(sample
                .fault
                .unwrap_or_else(|| Fault::new("has no header: a line of column names")));
        };
        let header = match options.skip_lines {
            Some(_) => first,
            None => sample.header()?,
        };
        if header.line > first.line {
            notes.push(format!(
                "skipped the title {} above the header on line {}",
                shown(first.first_filled()),
                header.line
            ));
        }
        Ok(Self {
            delimiter: sample.delimiter,
            header_line: header.line,
            names: header.names()?,
            spaced: header.spaced,
        })
    }
}

/// The delimiter of a first line such as `sep=;`, which Excel reads.
fn announced_delimiter(open: &Open) -> Result<Option<Delimiter>, Fault> {
    let mut records = Records::new(open()?, Delimiter(0));
    // A fault is reported when the line is read as CSV, with the right delimiter.
    let Ok(Some(line)) = records.next() else {
        return Ok(None);
    };
    Ok(match line.text(0).to_ascii_lowercase().as_bytes() {
        [b's', b'e', b'p', b'=', delimiter, padding @ ..]
            if padding.iter().all(|byte| byte == delimiter) =>
        {
            Some(Delimiter(*delimiter)).filter(|_| delimiter.is_ascii())
        }
        _ => None,
    })
}

/// The sample whose delimiter gives the most rows the same number of fields.
fn best_sample(open: &Open, skip: u64) -> Result<Sample, Fault> {
    let mut best = Sample::take(open, skip, COMMA)?;
    let mut rival = None;
    for &delimiter in &DELIMITERS[1..] {
        let sample = Sample::take(open, skip, delimiter)?;
        if sample.score() > best.score() {
            (best, rival) = (sample, None);
        } else if sample.score() == best.score() && best.score() > 0 {
            rival = Some(delimiter);
        }
    }
    match (rival, best.rows.first()) {
        (Some(rival), Some(row)) => {
            let [one, other] =
                [best.delimiter, rival].map(|delimiter| flag("delimiter", &delimiter.to_string()));
            Err(Fault::new(format!(
                "two characters could separate the fields; pass {one} or {other}"
            ))
            .on_line(row.line))
        }
        _ => Ok(best),
    }
}

impl Sample {
    fn take(open: &Open, skip: u64, delimiter: Delimiter) -> Result<Self, Fault> {
        let mut records = Records::new(open()?, delimiter);
        records.skip_lines(skip)?;
        let mut rows = Vec::new();
        let fault = loop {
            let record = match records.next() {
                Ok(Some(record)) if rows.len() < SAMPLE_RECORDS => record,
                Ok(_) => break None,
                Err(fault) => break Some(fault),
            };
            let fields: Vec<_> =
                (0..record.len()).map(|at| record.text(at).trim().to_owned()).collect();
            let has_space = |at| {
                record.is_quoted(at) || record.is_blank(at) || record.text(at).starts_with(' ')
            };
            let spaced = (1..record.len()).all(has_space)
                && (1..record.len()).any(|at| !record.is_quoted(at) && !record.is_blank(at));
            if fields.iter().any(|field| !field.is_empty()) {
                rows.push(Row { line: record.line, fields, spaced });
            }
        };
        Ok(Self { delimiter, rows, fault })
    }

    /// The commonest number of fields, and the number of rows that have it.
    fn usual_length(&self) -> (usize, usize) {
        let mut counts = HashMap::new();
        for row in &self.rows {
            *counts.entry(row.fields.len()).or_insert(0) += 1;
        }
        counts.into_iter().max_by_key(|&(length, rows)| (rows, length)).unwrap_or((0, 0))
    }

    fn score(&self) -> usize {
        match self.usual_length() {
            (2.., rows) => rows,
            _ => 0,
        }
    }

    /// The row of column names: the first, unless those before it are plainly a title.
    fn header(&self) -> Result<&Row, Fault> {
        let (length, _) = self.usual_length();
        let usual = self.rows.iter().filter(|row| row.fields.len() == length);
        let width = usual.map(Row::filled).max().unwrap_or(0);
        let is_title = |row: &Row| row.fields.len() < width || row.filled() * 2 <= width;
        let at = self.rows.iter().position(|row| !is_title(row)).unwrap_or(0);
        let (first, candidate, below) = (&self.rows[0], &self.rows[at], &self.rows[at + 1..]);

        let column_has_values = |column: usize| {
            below.iter().any(|row| row.fields.get(column).is_some_and(|field| is_value(field)))
        };
        let mut columns = candidate.fields.iter().enumerate();
        if let Some((_, value)) =
            columns.find(|&(column, field)| is_figure(field) && column_has_values(column))
        {
            if at == 0 {
                let message = format!(
                    "{} looks like a value, not a column's name; add a header line, \
                     or pass --skip-lines {} if this is the header",
                    shown(value),
                    candidate.line - 1
                );
                return Err(Fault::new(message).on_line(candidate.line));
            }
            if first.fields.len() >= width && !first.fields.iter().skip(1).all(String::is_empty) {
                // A header with unnamed columns, as pandas writes above an index.
                return Ok(first);
            }
        } else {
            // Without such a sign, the "title" may be the header of one column whose values have commas.
            let set_apart = |above: &Row| above.line + 1 < candidate.line && above.filled() == 1;
            let names_over_values = (0..candidate.fields.len()).any(column_has_values)
                && !candidate.fields.iter().any(|field| is_value(field));
            if at == 0 || names_over_values || set_apart(&self.rows[at - 1]) {
                return Ok(candidate);
            }
        }
        let message = format!(
            "{} has fewer fields than line {}; if it is a title, pass --skip-lines {}; \
             if it is the header, add the missing names or pass another --delimiter",
            shown(first.first_filled()),
            candidate.line,
            candidate.line - 1
        );
        Err(Fault::new(message).on_line(first.line))
    }
}

fn is_value(field: &str) -> bool {
    is_figure(field) || boolean(field).is_some()
}

impl Row {
    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    fn first_filled(&self) -> &str {
        self.fields.iter().find(|field| !field.is_empty()).map_or("", String::as_str)
    }

    /// The fields as column names. Empty ones at the end are trailing separators, and the others are numbered.
    fn names(&self) -> Result<Vec<String>, Fault> {
        let named =
            self.fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1);
        let name = |(number, field): (usize, &String)| {
            // A second byte-order mark is left where a marked file was marked again.
            let words: Vec<_> = field
                .trim_start_matches('\u{feff}')
                .split(['\r', '\n', '\t'])
                .filter(|word| !word.is_empty())
                .collect();
            match words.join(" ") {
                name if name.contains(char::is_control) => Err(Fault::new(format!(
                    "{} is not a column's name; is this a text file?",
                    shown(&name)
                ))
                .on_line(self.line)),
                name if name.is_empty() => Ok(format!("column{number}")),
                name => Ok(name),
            }
        };
        (1..).zip(&self.fields[..named]).map(name).collect()
    }
}

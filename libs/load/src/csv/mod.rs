//! CSV files, from bytes to batches.

mod infer;
mod layout;
mod profile;
mod records;
mod rows;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use arrow::datatypes::DataType;
use flate2::read::MultiGzDecoder;

use self::infer::{Conventions, Scanned, check_first_row};
use self::layout::Layout;
use self::profile::{Example, Profile};
use self::records::Record;
use self::rows::{Field, Rows, field};
use self::text::Text;
use crate::columns::{Columns, Wanted};
use crate::error::types_flag;
use crate::progress::Meter;
use crate::source::{BATCH_ROWS, Emit, Found, Scan};
use crate::value::{Builder, Spelling};
use crate::{Encoding, Fault};

/// A batch of long rows ends early, at this much text.
const BATCH_BYTES: usize = 16 << 20;

pub(crate) struct CsvFile {
    packing: Packing,
    layout: Layout,
    nulls: Vec<String>,
    /// For each of the file's columns.
    spellings: Vec<Spelling>,
}

/// What stands between a file's bytes and its text.
#[derive(Clone, Copy)]
struct Packing {
    gzipped: bool,
    encoding: Option<Encoding>,
}

impl Packing {
    fn unpack<'a>(self, bytes: impl Read + 'a) -> Text<'a> {
        let bytes: Box<dyn Read> =
            if self.gzipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        Text::new(bytes, self.encoding.map(|encoding| encoding.0))
    }
}

impl CsvFile {
    /// Reads the whole file, so that no value can come too late to change its column's type.
    pub(crate) fn scan(
        path: &Path,
        gzipped: bool,
        wanted: &Wanted,
        meter: &Meter,
    ) -> Result<Scan<Self>, Fault> {
        let options = &wanted.options;
        let packing = Packing { gzipped, encoding: options.encoding };
        let mut notes = Vec::new();
        let layout = Layout::find(&|| Ok(packing.unpack(File::open(path)?)), options, &mut notes)?;
        wanted.check_names(&layout.names).map_err(|fault| fault.on_line(layout.header_line))?;

        let scanned = layout.names.iter().map(|name| Scanned {
            name,
            settled: wanted.settled(name).map(|(ty, _)| ty),
            profile: Profile::default(),
        });
        let mut scanned: Vec<_> = scanned.collect();
        let mut rows = Rows::new(packing.unpack(meter.watch(File::open(path)?)), &layout)?;
        let mut total_row = None;
        while let Some(record) = rows.next()? {
            for (at, column) in scanned.iter_mut().enumerate() {
                if !matches!(column.settled, Some(DataType::Utf8))
                    && !column.profile.is_surely_text()
                    && let Some(Field::Value(text)) =
                        field(&record, at, layout.spaced, &options.null)
                {
                    column.profile.add(record.line, &text);
                }
            }
            total_row = label_of_total(&record);
        }
        if let Some((at, label)) =
            total_row.filter(|(at, _)| options.types.get(&layout.names[*at]).is_none())
        {
            let flag = types_flag(&layout.names[at], "TEXT");
            return Err(label.fault(&format!("starts a last row that may count the others twice; remove it, or pass {flag} if it is data")));
        }
        for (count, what) in
            [(rows.empty, "with no values"), (rows.repeated_headers, "repeating the header")]
        {
            if count > 0 {
                notes.push(format!(
                    "skipped {count} {} {what}",
                    if count == 1 { "row" } else { "rows" }
                ));
            }
        }
        if let Some(line) = rows.first_line() {
            check_first_row(&scanned, line)?;
        }
        drop(rows);

        let conventions = Conventions::new(&scanned, layout.delimiter, options);
        let (mut columns, mut spellings) = (Vec::new(), Vec::new());
        for column in &scanned {
            let (ty, spelling) = conventions
                .infer(column, &mut notes)
                .map_err(|fault| fault.in_column(column.name))?;
            columns.push(Found { name: column.name.to_owned(), ty });
            spellings.push(spelling);
        }
        let file = Self { packing, layout, nulls: options.null.clone(), spellings };
        Ok(Scan { file, columns, notes })
    }

    /// Emits the rows as these columns, and gives any notes.
    pub(crate) fn read(
        &self,
        path: &Path,
        columns: &Columns,
        meter: &Meter,
        emit: &mut Emit,
    ) -> Result<Vec<String>, Fault> {
        let mut builders: Vec<_> = columns
            .iter()
            .map(|column| Builder::new(column, self.spellings[column.position]))
            .collect();
        let mut flush = |builders: &mut [Builder]| {
            let arrays = builders.iter_mut().map(Builder::finish).collect::<Result<_, _>>()?;
            emit(columns.batch(arrays)?)
        };

        let mut rows =
            Rows::new(self.packing.unpack(meter.watch(File::open(path)?)), &self.layout)?;
        let (mut batch_rows, mut batch_bytes) = (0, 0);
        while let Some(record) = rows.next()? {
            for builder in &mut builders {
                let pushed = match field(
                    &record,
                    builder.column().position,
                    self.layout.spaced,
                    &self.nulls,
                ) {
                    Some(Field::Value(text)) => builder.push(&text),
                    Some(Field::QuotedNull(text)) if builder.is_text() => builder.push(&text),
                    Some(Field::QuotedNull(_)) | None => builder.push_null(),
                };
                if let Err(fault) = pushed {
                    return Err(fault.on_line(record.line));
                }
            }
            (batch_rows, batch_bytes) = (batch_rows + 1, batch_bytes + record.bytes());
            if batch_rows == BATCH_ROWS || batch_bytes >= BATCH_BYTES {
                flush(&mut builders)?;
                (batch_rows, batch_bytes) = (0, 0);
            }
        }
        flush(&mut builders)?;
        let truncated = builders.iter().filter(|builder| builder.truncated());
        Ok(truncated.map(|builder| builder.column().truncation_note()).collect())
    }
}

/// The word with which a spreadsheet's row of sums starts, and its position.
fn label_of_total(record: &Record) -> Option<(usize, Example)> {
    let at = (0..record.len()).find(|&at| !record.is_blank(at))?;
    let text = record.text(at);
    let word = text.trim().trim_end_matches(':');
    let is_label = record.len() > 1
        && ["total", "totals", "grand total", "sum"]
            .iter()
            .any(|label| label.eq_ignore_ascii_case(word));
    is_label.then(|| (at, Example { line: record.line, text: text.to_string() }))
}

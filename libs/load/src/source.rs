//! One file to load, whatever its format.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;

use crate::columns::{Plan, Wanted};
use crate::csv::CsvFile;
use crate::parquet::ParquetFile;
use crate::progress::Meter;
use crate::{Error, Fault};

/// The most rows in a batch.
pub(crate) const BATCH_ROWS: usize = 8192;

/// Where converted rows go.
pub(crate) type Emit<'a> = dyn FnMut(RecordBatch) -> Result<(), Fault> + 'a;

/// A column as a file has it.
pub(crate) struct Found {
    pub(crate) name: String,
    /// The type that its values call for. None if it has no values, or if its type is already settled.
    pub(crate) ty: Option<DataType>,
}

/// What the first pass learnt of a file.
pub(crate) struct Scan<F> {
    pub(crate) file: F,
    pub(crate) columns: Vec<Found>,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) columns: Vec<Found>,
    notes: Vec<String>,
    format: Format,
}

enum Format {
    Csv(CsvFile),
    Parquet(ParquetFile),
}

impl Source {
    /// The first pass.
    pub(crate) fn scan(path: &Path, wanted: &Wanted, meter: &Meter) -> Result<Self, Error> {
        Self::scan_by_content(path, wanted, meter).map_err(|fault| fault.in_file(path))
    }

    /// The format is told by the first bytes, since names are often wrong.
    fn scan_by_content(path: &Path, wanted: &Wanted, meter: &Meter) -> Result<Self, Fault> {
        let mut start = Vec::new();
        File::open(path)?.take(8).read_to_end(&mut start)?;
        let unsupported = |what: &str, fix: &str| {
            Err(Fault::new(format!("is {what}, not CSV or Parquet; {fix}")))
        };
        match start.as_slice() {
            [b'P', b'A', b'R', b'1', next, ..] if !next.is_ascii_graphic() => {
                Ok(Self::new(path, ParquetFile::scan(path, wanted, meter)?, Format::Parquet))
            }
            [b'P', b'K', 3, 4, ..] => {
                unsupported("a ZIP archive or a workbook", "unpack it, or save the sheet as CSV")
            }
            [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                unsupported("an Excel workbook", "save the sheet as CSV")
            }
            [0x28, 0xB5, 0x2F, 0xFD, ..]
            | [0xFD, b'7', b'z', b'X', b'Z', ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
                unsupported("compressed by something other than gzip", "decompress it first")
            }
            [b'{', b'"' | b'\r' | b'\n', ..] | [b'[', b'{' | b'\r' | b'\n', ..] => {
                unsupported("JSON", "convert it first")
            }
            _ => {
                let gzipped = start.starts_with(&[0x1F, 0x8B]);
                Ok(Self::new(path, CsvFile::scan(path, gzipped, wanted, meter)?, Format::Csv))
            }
        }
    }

    fn new<F>(path: &Path, scan: Scan<F>, format: fn(F) -> Format) -> Self {
        Self {
            path: path.to_owned(),
            columns: scan.columns,
            notes: scan.notes,
            format: format(scan.file),
        }
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// The second pass: emits the rows as the plan's columns, and gives the notes on the file.
    pub(crate) fn read(
        mut self,
        plan: &Plan,
        meter: &Meter,
        emit: &mut Emit,
    ) -> Result<Vec<String>, Error> {
        let columns = plan.columns_for(&self.columns);
        let read = match &self.format {
            Format::Csv(file) => file.read(&self.path, &columns, meter, emit),
            Format::Parquet(file) => file.read(&self.path, &columns, meter, emit),
        };
        self.notes.extend(read.map_err(|fault| fault.in_file(&self.path))?);
        Ok(self.notes.iter().map(|note| format!("{}: {note}", self.path.display())).collect())
    }
}

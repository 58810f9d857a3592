//! What the caller can say about a load.

use std::fmt;
use std::str::FromStr;

use arrow::datatypes::DataType;
use noctua_lake::{Mode, PartitionBy};
use noctua_sql::Type;

use crate::types;

/// How to load. The default appends, and works out the rest from the files.
#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    /// What becomes of the rows that the table already has.
    pub mode: Mode,
    /// The partitioning of a new or replaced table.
    pub partition_by: PartitionBy,
    /// Texts that mean NULL in CSV, as an unquoted empty field always does.
    pub null: Vec<String>,
    /// Types to use in place of inferred ones.
    pub types: ColumnTypes,
    /// The character between CSV fields.
    pub delimiter: Option<Delimiter>,
    /// The encoding of CSV files that have no byte-order mark.
    pub encoding: Option<Encoding>,
    /// How to read a date such as `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// How to read a number such as `1,234`.
    pub decimal_mark: Option<DecimalMark>,
    /// The number of lines above the header of each CSV file.
    pub skip_lines: Option<u64>,
}

/// Types for some columns, such as `zip=TEXT,price=DECIMAL(10,2)`.
#[derive(Debug, Clone, Default)]
pub struct ColumnTypes(Vec<(String, DataType)>);

impl ColumnTypes {
    /// The type given last for this column, ignoring letter case.
    pub(crate) fn get(&self, column: &str) -> Option<&DataType> {
        let column = column.to_lowercase();
        self.0.iter().rev().find(|(name, _)| name.to_lowercase() == column).map(|(_, ty)| ty)
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}

impl FromStr for ColumnTypes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A comma ends an item only after a whole type, so names and `DECIMAL(10,2)` may have commas.
        let (mut typed, mut in_parentheses) = (false, false);
        let separates = |c| {
            match c {
                '=' => (typed, in_parentheses) = (true, false),
                '(' | ')' => in_parentheses = c == '(',
                ',' if !in_parentheses => return std::mem::take(&mut typed),
                _ => {}
            }
            false
        };
        let parse = |item: &str| {
            let (column, ty) =
                item.rsplit_once('=').ok_or_else(|| format!("`{item}` is not COLUMN=TYPE"))?;
            let column = column.trim().to_owned();
            let ty = ty.trim().parse::<Type>().map_err(|error| format!("{column}: {error}"))?;
            let stored =
                types::of_sql(ty).ok_or_else(|| format!("{column}: a table cannot store {ty}"))?;
            Ok((column, stored))
        };
        text.split(separates).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// Joins several lists, as when a flag is repeated.
impl FromIterator<Self> for ColumnTypes {
    fn from_iter<I: IntoIterator<Item = Self>>(lists: I) -> Self {
        Self(lists.into_iter().flat_map(|list| list.0).collect())
    }
}

/// The character between CSV fields: one ASCII character, or the word `tab`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delimiter(pub(crate) u8);

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.as_bytes() {
            b"tab" | b"TAB" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err("expected `tab`, or one ASCII character other than a quote or a line break"
                .to_owned()),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            b'\t' => f.write_str("tab"),
            byte => write!(f, "{}", char::from(byte)),
        }
    }
}

/// A text encoding, by any label that browsers know, such as `windows-1252` or `shift_jis`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(
            || "expected an encoding such as utf-8, utf-16le, windows-1252 or shift_jis".to_owned(),
        )
    }
}

/// The order of the parts of a date that does not start with a four-digit year.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// `dmy`: 31/12/2024.
    DayMonthYear,
    /// `mdy`: 12/31/2024.
    MonthDayYear,
    /// `ymd`: 24/12/31.
    YearMonthDay,
}

impl FromStr for DateOrder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "dmy" => Ok(Self::DayMonthYear),
            "mdy" => Ok(Self::MonthDayYear),
            "ymd" => Ok(Self::YearMonthDay),
            _ => Err("expected dmy, mdy or ymd".to_owned()),
        }
    }
}

/// The character before a number's fraction. The other one may separate thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// `point`: 1,234.5.
    Point,
    /// `comma`: 1.234,5.
    Comma,
}

impl FromStr for DecimalMark {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("expected point or comma".to_owned()),
        }
    }
}

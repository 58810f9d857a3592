//! Decides each column's type and spelling from its profile, or says what is in doubt.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};

use super::profile::{Profile, Seen};
use crate::error::{flag, types_flag};
use crate::value::Spelling;
use crate::{DateOrder, DecimalMark, Delimiter, Fault, LoadOptions, types};

/// A column of the file after the first pass.
pub(super) struct Scanned<'a> {
    pub(super) name: &'a str,
    /// Its type, if the table or the options give it one.
    pub(super) settled: Option<&'a DataType>,
    pub(super) profile: Profile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Empty,
    Text,
    Boolean,
    Number,
    Moment,
    Time,
}

/// What the options and the file as a whole say of how it writes numbers and dates.
pub(super) struct Conventions<'a> {
    options: &'a LoadOptions,
    delimiter: Delimiter,
    /// The mark and order that some columns show and none contradicts.
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
}

impl<'a> Conventions<'a> {
    pub(super) fn new(columns: &[Scanned], delimiter: Delimiter, options: &'a LoadOptions) -> Self {
        let any = |kind, shows: fn(&Profile) -> bool| {
            columns.iter().any(|column| column.kind() == kind && shows(&column.profile))
        };
        let point = any(Kind::Number, |profile| profile.by_comma.unreadable.any());
        let comma = any(Kind::Number, |profile| {
            profile.by_point.unreadable.any() && profile.by_comma.fraction_digits > 0
        });
        let day_first = any(Kind::Moment, |profile| profile.day_first.any());
        let month_first = any(Kind::Moment, |profile| profile.month_first.any());
        Self {
            options,
            delimiter,
            mark: (point != comma).then_some(if point {
                DecimalMark::Point
            } else {
                DecimalMark::Comma
            }),
            order: (day_first != month_first).then_some(if day_first {
                DateOrder::DayMonthYear
            } else {
                DateOrder::MonthDayYear
            }),
        }
    }

    /// The type that the column's values call for, if it needs one, and how they are spelled.
    pub(super) fn infer(
        &self,
        column: &Scanned,
        notes: &mut Vec<String>,
    ) -> Result<(Option<DataType>, Spelling), Fault> {
        let mut spelling = Spelling { mark: DecimalMark::Point, order: self.options.date_order };
        match column.kind() {
            Kind::Number => spelling.mark = self.mark_of(column)?,
            Kind::Moment => spelling.order = self.order_of(column)?,
            _ => {}
        }
        if column.settled.is_some() {
            return Ok((None, spelling));
        }

        let ty = column.inferred_type(spelling.mark, notes)?;
        if let (Some(ty), Some(missing)) =
            (ty.as_ref().filter(|ty| **ty != DataType::Utf8), &column.profile.missing.first)
        {
            let (ty, null) = (types::name(ty), flag("null", &missing.text));
            let keep = column.keep_as_text();
            return Err(missing.fault(&format!(
                "is among {ty} values; if it means NULL, pass {null}, or else {keep}"
            )));
        }
        Ok((ty, spelling))
    }

    fn mark_of(&self, column: &Scanned) -> Result<DecimalMark, Fault> {
        if let Some(mark) = self.options.decimal_mark {
            return Ok(mark);
        }
        let Profile { by_point, by_comma, either_mark, .. } = &column.profile;
        let keep = column.keep_as_text();
        match (&by_comma.unreadable.first, &by_point.unreadable.first, &either_mark.first) {
            (Some(point), Some(comma), _) => Err(comma.fault(&format!(
                "and {point} have different decimal marks; correct one, or {keep}"
            ))),
            (Some(_), None, _) | (None, None, None) => Ok(DecimalMark::Point),
            (None, Some(comma), _) => {
                // With no comma in sight, `192.168.100.200` is more likely an address than a number.
                if by_comma.fraction_digits > 0
                    || self.mark == Some(DecimalMark::Comma)
                    || self.delimiter.0 == b';'
                {
                    return Ok(DecimalMark::Comma);
                }
                Err(comma.fault(&format!("may be a number with points between thousands; pass --decimal-mark comma, or {keep}")))
            }
            (None, None, Some(either)) => {
                // Where commas separate the fields, `1.234` is standard CSV.
                let standard = self.delimiter.0 == b',' && by_comma.fraction_digits == 0;
                let mark = self.mark.or(standard.then_some(DecimalMark::Point));
                mark.ok_or_else(|| either.fault("may have a fraction or thousands; pass --decimal-mark point or --decimal-mark comma"))
            }
        }
    }

    fn order_of(&self, column: &Scanned) -> Result<Option<DateOrder>, Fault> {
        if self.options.date_order.is_some() {
            return Ok(self.options.date_order);
        }
        let Profile { day_first, month_first, either_order, short_years, .. } = &column.profile;
        let keep = column.keep_as_text();
        if let Some(short) = &short_years.first {
            return Err(short.fault(&format!(
                "has no four-digit year; pass --date-order dmy, mdy or ymd, or {keep}"
            )));
        }
        match (&day_first.first, &month_first.first, &either_order.first) {
            (Some(day), Some(month), _) => Err(day.fault(&format!(
                "has the day first, but {month} has the month first; correct one, or {keep}"
            ))),
            (Some(_), None, _) => Ok(Some(DateOrder::DayMonthYear)),
            (None, Some(_), _) => Ok(Some(DateOrder::MonthDayYear)),
            (None, None, Some(either)) if self.order.is_none() => Err(either.fault(
                "may have the day or the month first; pass --date-order dmy or --date-order mdy",
            )),
            (None, None, _) => Ok(self.order),
        }
    }
}

/// Fails if the first row is all words, and is the only thing that makes some column text.
/// Then it holds units, or it is the header and the line taken for the header is a title.
pub(super) fn check_first_row(columns: &[Scanned], line: u64) -> Result<(), Fault> {
    let is_on_line = |seen: &Seen| seen.first.as_ref().is_some_and(|first| first.line == line);
    let has_value = |column: &Scanned| {
        column.kinds().any(|(kind, seen)| kind != Kind::Text && is_on_line(seen))
    };
    if columns.iter().any(has_value) {
        return Ok(());
    }
    for column in columns.iter().filter(|column| column.settled.is_none()) {
        let texts = &column.profile.texts;
        let rest_are_values =
            column.kinds().any(|(kind, seen)| kind != Kind::Text && seen.count > 1);
        if let Some(word) = texts
            .first
            .as_ref()
            .filter(|_| texts.count == 1 && is_on_line(texts) && rest_are_values)
        {
            let (skip, keep) = (line - 1, column.keep_as_text());
            let message = format!(
                "looks like a second header; remove its line, pass --skip-lines {skip} if it is the header, or {keep}"
            );
            return Err(word.fault(&message).in_column(column.name));
        }
    }
    Ok(())
}

impl Scanned<'_> {
    /// Each kind of value that the column has, with how many and the first of them.
    fn kinds(&self) -> impl Iterator<Item = (Kind, &Seen)> {
        let profile = &self.profile;
        let kinds = [
            (Kind::Text, &profile.texts),
            (Kind::Boolean, &profile.booleans),
            (Kind::Number, &profile.numbers),
            (Kind::Number, &profile.formatted),
            (Kind::Time, &profile.times),
            (Kind::Moment, &profile.dates),
            (Kind::Moment, &profile.timestamps),
            (Kind::Moment, &profile.instants),
        ];
        kinds.into_iter().filter(|(_, seen)| seen.any())
    }

    fn kind(&self) -> Kind {
        match self.settled {
            Some(ty) if ty.is_numeric() => Kind::Number,
            Some(DataType::Date32 | DataType::Timestamp(..)) => Kind::Moment,
            Some(_) => Kind::Text,
            None => {
                let shared = self
                    .kinds()
                    .map(|(kind, _)| kind)
                    .reduce(|a, b| if a == b { a } else { Kind::Text });
                shared.unwrap_or(if self.profile.missing.any() { Kind::Text } else { Kind::Empty })
            }
        }
    }

    fn inferred_type(
        &self,
        mark: DecimalMark,
        notes: &mut Vec<String>,
    ) -> Result<Option<DataType>, Fault> {
        Ok(Some(match self.kind() {
            Kind::Empty => return Ok(None),
            Kind::Boolean => DataType::Boolean,
            Kind::Time => types::TIME,
            Kind::Number => match &self.profile.formatted.first {
                Some(formatted) => {
                    let keep = self.keep_as_text();
                    return Err(formatted.fault(&format!(
                        "is a formatted number; save the column as plain numbers, or {keep}"
                    )));
                }
                None => self.number_type(mark, notes),
            },
            Kind::Moment => self.moment_type()?,
            Kind::Text => {
                notes.extend(self.stray_note());
                DataType::Utf8
            }
        }))
    }

    /// The narrowest of BIGINT, DOUBLE, DECIMAL and text that keeps every digit.
    fn number_type(&self, mark: DecimalMark, notes: &mut Vec<String>) -> DataType {
        let reading = self.profile.reading(mark);
        if let Some(padded) = &reading.zero_padded.first {
            notes.push(format!(
                "column {} is text, to keep the leading zeros of {padded}",
                self.name
            ));
            return DataType::Utf8;
        }
        let integral = reading.fraction_digits == 0 && !reading.scientific;
        let digits =
            reading.whole_digits.max(self.profile.integer_digits) + reading.fraction_digits;
        let scale = i8::try_from(reading.fraction_digits).ok();
        if integral && !reading.beyond_bigint {
            DataType::Int64
        } else if !integral && !reading.beyond_double {
            DataType::Float64
        } else if let Some(scale) =
            scale.filter(|_| !reading.scientific && digits <= DECIMAL128_MAX_PRECISION.into())
        {
            types::decimal(scale)
        } else {
            let flag = types_flag(self.name, "DOUBLE");
            notes.push(format!(
                "column {} is text, as no type of number keeps all its digits; {flag} rounds them",
                self.name
            ));
            DataType::Utf8
        }
    }

    fn moment_type(&self) -> Result<DataType, Fault> {
        let Profile { dates, timestamps, instants, .. } = &self.profile;
        match (&instants.first, timestamps.first.as_ref().or(dates.first.as_ref())) {
            (Some(zoned), Some(local)) => {
                let flag = types_flag(self.name, &types::name(&types::instant()));
                Err(local.fault(&format!(
                    "has no time zone, but {zoned} has; pass {flag} to read it as UTC"
                )))
            }
            (Some(_), None) => Ok(types::instant()),
            (None, _) if timestamps.any() => Ok(types::TIMESTAMP),
            (None, _) => Ok(DataType::Date32),
        }
    }

    /// Explains a column that is text because of a few values unlike the rest.
    fn stray_note(&self) -> Option<String> {
        let total: u64 = self.kinds().map(|(_, seen)| seen.count).sum();
        let (usual, _) =
            self.kinds().find(|(kind, seen)| *kind != Kind::Text && seen.count * 2 > total)?;
        let strays = self
            .kinds()
            .filter(|(kind, _)| *kind != usual)
            .filter_map(|(_, seen)| seen.first.as_ref());
        let stray =
            strays.min_by_key(|example| example.line).filter(|_| !self.profile.is_surely_text())?;
        Some(format!("column {} is text, because of {stray}", self.name))
    }

    fn keep_as_text(&self) -> String {
        format!("keep the column as text with {}", types_flag(self.name, "TEXT"))
    }
}

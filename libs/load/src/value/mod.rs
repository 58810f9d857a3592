//! Numbers, dates and times as people write them, and the arrays that they become.

mod builder;
mod moment;
mod number;

pub(crate) use self::builder::Builder;
pub(crate) use self::moment::{Day, Moment, Time};
pub(crate) use self::number::Number;
use crate::{DateOrder, DecimalMark};

/// How one column of one file writes its values.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spelling {
    pub(crate) mark: DecimalMark,
    /// None if no date needs one.
    pub(crate) order: Option<DateOrder>,
}

/// What other programs write where a value is missing.
const MISSING: [&str; 22] = [
    "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "\\n", "none", "nil", "-",
    "--", "–", "—", "?", ".", "#div/0!", "#value!", "#ref!", "#num!",
];

pub(crate) fn looks_missing(text: &str) -> bool {
    text.len() <= 7 && MISSING.iter().any(|token| token.eq_ignore_ascii_case(text))
}

/// `true` or `false`, in any letter case.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.len() {
        4 if text.eq_ignore_ascii_case("true") => Some(true),
        5 if text.eq_ignore_ascii_case("false") => Some(false),
        _ => None,
    }
}

/// The text without the spaces around it. Nearly no field has any, which the first test sees quickly.
pub(crate) fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

/// Whether the text is a number, date or time in any spelling. A column's name seldom is.
pub(crate) fn is_figure(text: &str) -> bool {
    let text = trimmed(text);
    is_number(text) || Moment::parse(text).is_some() || Time::parse(text).is_some()
}

/// Whether the text is a number in a spreadsheet's dress: `$5`, `5 %`, `(5)`, `5-`, or with full-width digits.
pub(crate) fn is_formatted_number(text: &str) -> bool {
    let is_dress = |c: char| c.is_whitespace() || "$€£¥₹₩₽¢%‰()-−–".contains(c);
    let narrow = |c: char| match c {
        '，'..='９' => {
            char::from_u32(u32::from(c) + u32::from('0') - u32::from('０')).unwrap_or(c)
        }
        _ => c,
    };
    let bare: String = text.trim_matches(is_dress).chars().map(narrow).collect();
    is_number(&bare)
}

fn is_number(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma]
        .into_iter()
        .any(|mark| Number::parse(text, mark).is_some())
}

/// The well-known spelling of a UUID.
pub(crate) fn uuid_text(bytes: &[u8]) -> String {
    let hyphen = |at| if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
    bytes.iter().enumerate().map(|(at, byte)| format!("{}{byte:02x}", hyphen(at))).collect()
}

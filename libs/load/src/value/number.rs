//! Numbers with either decimal mark, and with or without thousands separators.

use crate::DecimalMark;

/// A number, digit for digit.
#[derive(Debug)]
pub(crate) struct Number {
    /// As Rust would write it: `-1234.5e6`.
    plain: String,
    /// The digits before and after the decimal mark.
    pub(crate) whole_digits: usize,
    pub(crate) fraction_digits: usize,
    pub(crate) exponent: Option<i32>,
    /// Whether it has a zero in front, as codes do: `007`.
    pub(crate) zero_padded: bool,
}

impl Number {
    /// The value of a short integer with no padding or separators, which most fields are.
    pub(crate) fn small_integer(text: &str) -> Option<i64> {
        /// Any integer of this many digits is exact in a double too.
        const MAX_DIGITS: usize = 15;
        let (sign, mut digits) = match text.as_bytes() {
            [b'-', digits @ ..] => (-1, digits),
            digits => (1, digits),
        };
        if digits.len() > MAX_DIGITS || matches!(digits, [] | [b'0', _, ..]) {
            return None;
        }
        let mut value = 0;
        while let [digit @ b'0'..=b'9', rest @ ..] = digits {
            value = value * 10 + (*digit - b'0') as i64;
            digits = rest;
        }
        if digits.is_empty() { Some(sign * value) } else { None }
    }

    pub(crate) fn parse(text: &str, mark: DecimalMark) -> Option<Self> {
        let (sign, text) = match text.as_bytes() {
            [b'0'..=b'9' | b'.' | b',', ..] => ("", text),
            [b'+', ..] => ("", &text[1..]),
            _ => ("-", text.strip_prefix(['-', '−'])?),
        };
        let (mark, other_mark) = match mark {
            DecimalMark::Point => (b'.', ','),
            DecimalMark::Comma => (b',', '.'),
        };
        let (mantissa, exponent) = match split_at(text, b'e', b'E') {
            Some((mantissa, exponent)) => {
                (mantissa, Some(i32::from(exponent.parse::<i16>().ok()?)))
            }
            None => (text, None),
        };
        let (whole, fraction) = match split_at(mantissa, mark, mark) {
            // `1.` is as likely a rank as a number, and `,5` a broken list.
            Some((_, "")) => return None,
            Some(("", _)) if mark == b',' => return None,
            Some(parts) => parts,
            None if mantissa.is_empty() => return None,
            None => (mantissa, ""),
        };
        if !all_digits(fraction) {
            return None;
        }

        let mut plain = String::with_capacity(text.len() + 2);
        plain.push_str(sign);
        if all_digits(whole) {
            plain.push_str(whole);
        } else {
            plain.push_str(&ungrouped(whole, other_mark)?);
        }
        let whole_digits = plain.len() - sign.len();
        if !fraction.is_empty() {
            plain.push('.');
            plain.push_str(fraction);
        }
        if let Some(exponent) = exponent {
            plain = format!("{plain}e{exponent}");
        }
        Some(Self {
            plain,
            whole_digits,
            fraction_digits: fraction.len(),
            exponent,
            zero_padded: matches!(whole.as_bytes(), [b'0', _, ..]),
        })
    }

    /// Whether it is written with neither a fraction nor an exponent.
    pub(crate) fn is_integer(&self) -> bool {
        self.fraction_digits == 0 && self.exponent.is_none()
    }

    /// The value times ten to the `scale`, if that is an integer and fits.
    pub(crate) fn scaled(&self, scale: i8) -> Option<i128> {
        let mantissa = self.plain.split('e').next()?.replace('.', "");
        let digits = mantissa.trim_end_matches('0');
        if matches!(digits, "" | "-") {
            return Some(0);
        }
        let zeros = (mantissa.len() - digits.len()) as i64;
        let power = i64::from(scale) + i64::from(self.exponent.unwrap_or(0)) + zeros
            - self.fraction_digits as i64;
        digits.parse::<i128>().ok()?.checked_mul(10_i128.checked_pow(power.try_into().ok()?)?)
    }

    /// The nearest double, unless the number is beyond a double's range.
    pub(crate) fn double(&self) -> Option<f64> {
        let value = self.plain.parse::<f64>().ok()?;
        (value.is_finite() && (value != 0.0 || self.scaled(0) == Some(0))).then_some(value)
    }

    /// Whether a double keeps every digit written. With an exponent, a number is taken to be approximate.
    pub(crate) fn fits_double(&self) -> bool {
        if self.exponent.is_none()
            && self.whole_digits + self.fraction_digits <= f64::DIGITS as usize
        {
            return true;
        }
        let Some(value) = self.double() else {
            return false;
        };
        let written = match self.fraction_digits {
            0 => self.plain.as_str(),
            _ => self.plain.trim_end_matches('0').trim_end_matches('.'),
        };
        // Programs print a double either as its shortest spelling or to a fixed number of places.
        let places = written.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        self.exponent.is_some()
            || value.to_string() == written
            || (places < 400 && format!("{value:.places$}") == written)
    }
}

/// The text before and after the first of either of two ASCII characters.
fn split_at(text: &str, one: u8, other: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == one || byte == other)?;
    Some((&text[..at], &text[at + 1..]))
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of `1,234,567`, `1 234`, `1'234` or the Indian `12,34,567`.
fn ungrouped(whole: &str, mark: char) -> Option<String> {
    let separator = whole.chars().find(|c| !c.is_ascii_digit())?;
    if separator != mark && !" \u{a0}\u{202f}\u{2009}'’".contains(separator) {
        return None;
    }
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = groups.as_slice() else {
        return None;
    };
    let grouped_by =
        |size| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    let regular = last.len() == 3
        && !first.starts_with('0')
        && (grouped_by(3) || (separator == ',' && grouped_by(2)));
    Some(groups.concat()).filter(|digits| regular && all_digits(digits))
}

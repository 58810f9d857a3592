//! What tools write for PostgreSQL that MinervaSQL spells more simply.
//!
//! Only keywords and punctuation are replaced, and padded to their length, so that the client's
//! texts and the places of errors stay as they were.

use super::lex::{Kind, Token};
use crate::values::Type;

/// Functions that read a text by an ISO 8601 pattern, and the literal that each then is.
const READERS: &[(&str, &str, &str)] = &[
    ("to_date", "'YYYY-MM-DD'", "DATE"),
    ("to_timestamp", "'YYYY-MM-DD HH24:MI:SS'", "TIMESTAMP"),
    ("to_timestamp", "'YYYY-MM-DD HH24:MI:SS.US'", "TIMESTAMP"),
];

/// `statement` begins at the first token.
pub(super) fn respell(statement: &str, tokens: &[Token]) -> String {
    let mut text = statement.to_owned();
    let mut write = |token: &Token, word: &str| {
        let (at, length) = (token.start - tokens[0].start, token.text.len());
        text.replace_range(at..at + length, &format!("{word:length$}"));
    };
    for at in 0..tokens.len() {
        match &tokens[at..] {
            // SQLAlchemy: `LIMIT $1::INTEGER`.
            [clause, count, cast, ty, ..]
                if clause.is_any(&["limit", "offset"])
                    && count.kind == Kind::Parameter
                    && cast.is("::")
                    && Type::named(ty.text).is_some_and(Type::is_integer) =>
            {
                write(cast, "");
                write(ty, "");
            }
            // Superset: `TO_DATE('2025-01-31', 'YYYY-MM-DD')`.
            [function, open, time, comma, pattern, close, ..]
                if open.is("(") && time.kind == Kind::Text && comma.is(",") && close.is(")") =>
            {
                let reader =
                    READERS.iter().find(|(name, iso, _)| function.is(name) && pattern.is(iso));
                if let Some((_, _, ty)) = reader {
                    write(function, ty);
                    [open, comma, pattern, close].into_iter().for_each(|token| write(token, ""));
                }
            }
            _ => {}
        }
    }
    text
}

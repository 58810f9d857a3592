//! Turns text into tokens with byte offsets, by way of sqlparser's tokenizer.

use std::any::TypeId;

use sqlparser::{
    dialect::{Dialect, PostgreSqlDialect},
    tokenizer::{Location, Token, Tokenizer},
};

use crate::{Error, ErrorKind, MAX_SQL_BYTES, Span};

pub(super) struct Lexeme {
    /// An unquoted word is in lower case.
    pub(super) token: Token,
    pub(super) span: Span,
}

/// The tokens of `sql` without spaces and comments, ending in [`Token::EOF`].
pub(super) fn lex(sql: &str) -> Result<Vec<Lexeme>, Error> {
    if sql.len() > MAX_SQL_BYTES {
        let message = format!("the SQL is {} bytes long, and the limit is 1 MiB", sql.len());
        return Err(Error::new(ErrorKind::Limit, message)
            .help("load a long list of values into a table, and filter with IN (SELECT ...)"));
    }
    // Editors on Windows start a file with a byte order mark.
    let text = sql.trim_start_matches('\u{feff}');
    let mut offsets = Offsets { sql, byte: sql.len() - text.len(), at: Location::new(1, 1) };
    let tokens = Tokenizer::new(&Lexicon, text).tokenize_with_location().map_err(|error| {
        let start = offsets.seek(error.location);
        Error::new(ErrorKind::Syntax, error.message).at(Span { start, end: sql.len() })
    })?;

    let mut lexemes = Vec::with_capacity(tokens.len() / 2 + 1);
    for found in tokens {
        let span =
            Span { start: offsets.seek(found.span.start), end: offsets.seek(found.span.end) };
        match found.token {
            Token::Whitespace(_) => {}
            // `x<@a.b` is a comparison with a dimension.
            Token::ArrowAt => lexemes.extend([
                Lexeme { token: Token::Lt, span: Span { end: span.start + 1, ..span } },
                Lexeme { token: Token::AtSign, span: Span { start: span.start + 1, ..span } },
            ]),
            Token::Word(mut word) if word.quote_style.is_none() => {
                word.value = word.value.to_lowercase();
                lexemes.push(Lexeme { token: Token::Word(word), span });
            }
            token => lexemes.push(Lexeme { token, span }),
        }
    }
    lexemes.push(Lexeme { token: Token::EOF, span: Span { start: sql.len(), end: sql.len() } });
    Ok(lexemes)
}

/// PostgreSQL's words, strings and comments, without its user-defined operators.
#[derive(Debug)]
struct Lexicon;

impl Dialect for Lexicon {
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }
}

/// Converts the tokenizer's lines and columns, which only ever grow, to bytes.
struct Offsets<'a> {
    sql: &'a str,
    byte: usize,
    at: Location,
}

impl Offsets<'_> {
    fn seek(&mut self, target: Location) -> usize {
        for c in self.sql[self.byte..].chars() {
            if self.at >= target {
                break;
            }
            self.byte += c.len_utf8();
            self.at = match c {
                '\n' => Location::new(self.at.line + 1, 1),
                _ => Location::new(self.at.line, self.at.column + 1),
            };
        }
        self.byte
    }
}

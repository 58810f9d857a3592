//! Type names, and the literals that begin with one.

use sqlparser::tokenizer::Token;

use super::{Parser, Result};
use crate::{
    Error, Interval, ScalarFunction, Type,
    ast::{Expr, ExprKind, Literal},
};

const TYPE_NAMES: [&str; 13] = [
    "BOOLEAN",
    "INTEGER",
    "BIGINT",
    "REAL",
    "DOUBLE",
    "DECIMAL",
    "TEXT",
    "VARCHAR",
    "BYTEA",
    "DATE",
    "TIME",
    "TIMESTAMP",
    "TIMESTAMPTZ",
];

impl Parser<'_> {
    pub(super) fn column_type(&mut self) -> Result<Type> {
        let name = self.any_name()?;
        Ok(match name.text.as_str() {
            "boolean" | "bool" => Type::Boolean,
            "integer" | "int" | "int4" | "smallint" | "int2" | "tinyint" => Type::Integer,
            "bigint" | "int8" | "long" => Type::BigInt,
            "real" | "float4" => Type::Real,
            "double" | "float" | "float8" => {
                self.eat_words("precision");
                Type::Double
            }
            "decimal" | "numeric" => self.decimal().map_err(|error| error.at(name.span))?,
            "text" | "string" | "varchar" => {
                self.size()?;
                Type::Text
            }
            "bytea" | "binary" | "varbinary" | "blob" => Type::Binary,
            "date" => Type::Date,
            "time" => Type::Time,
            "timestamp" | "datetime" => {
                self.size()?;
                if self.eat_words("with time zone") {
                    Type::Instant
                } else {
                    self.eat_words("without time zone");
                    Type::Timestamp
                }
            }
            "timestamptz" => Type::Instant,
            "interval" => Type::Interval,
            other => {
                return Err(Error::unknown("type", other, TYPE_NAMES)
                    .or_help(format!("the types are {}", TYPE_NAMES.join(", ")))
                    .at(name.span));
            }
        })
    }

    fn size(&mut self) -> Result<Option<usize>> {
        (self.peek() == &Token::LParen).then(|| self.parenthesised(Self::whole_number)).transpose()
    }

    fn decimal(&mut self) -> Result<Type> {
        let sizes = self.parenthesised(|parser| parser.list(Self::whole_number));
        match sizes.as_deref() {
            Ok(&[precision @ 1..=38]) => Ok(Type::Decimal { precision, scale: 0 }),
            Ok(&[precision @ 1..=38, scale]) if scale <= precision => {
                Ok(Type::Decimal { precision, scale })
            }
            _ => Err(Error::invalid(
                "DECIMAL needs its digits in all, up to 38, and after the point",
            )
            .help("write it as in DECIMAL(18, 2)")),
        }
    }

    /// The type after `AS` or `::`, and the cast of `expr` to it.
    pub(super) fn cast_of(&mut self, expr: Expr, lenient: bool) -> Result<ExprKind> {
        let cast = |to| ExprKind::Cast { expr: Box::new(expr), to, lenient };
        let sized = self.lexeme(1).token == Token::LParen;
        Ok(match self.word(0) {
            // PostgreSQL's NUMERIC has no bound on its digits, and no engine has that.
            "numeric" | "decimal" if !sized => {
                self.advance();
                cast(Type::Double)
            }
            "varchar" if sized => {
                self.advance();
                let length = Expr::number(self.size()?.unwrap_or_default());
                ExprKind::Call(ScalarFunction::Left, vec![cast(Type::Text).at(self.here()), length])
            }
            _ => cast(self.column_type()?),
        })
    }

    /// `DATE '...'` and its kin, if one comes next. Otherwise the word is a name.
    pub(super) fn typed_literal(&mut self) -> Result<Option<Literal>> {
        let next = &self.lexeme(1).token;
        let quoted = matches!(next, Token::SingleQuotedString(_));
        let zoned = matches!(self.word(1), "with" | "without") && self.word(2) == "time";
        match self.word(0) {
            "interval" if quoted || matches!(next, Token::Number(..)) => {
                self.interval().map(|interval| Some(Literal::Interval(interval)))
            }
            "date" | "time" | "timestamp" | "timestamptz" if quoted || zoned => {
                let ty = self.column_type()?;
                let text = self.eat_text().ok_or_else(|| self.expected("a time in quotes"))?;
                Ok(Some(Literal::Typed(ty, text)))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn interval(&mut self) -> Result<Interval> {
        let start = self.here();
        self.expect_words("interval")?;
        let mut text = match self.eat_text() {
            Some(text) => text,
            None => self.whole_number::<u64>()?.to_string(),
        };
        if text.split_whitespace().count() == 1 && Interval::unit(self.word(0)).is_some() {
            text = format!("{text} {}", self.word(0));
            self.advance();
        }
        text.parse().map_err(|error: Error| error.at(self.since(start)))
    }
}

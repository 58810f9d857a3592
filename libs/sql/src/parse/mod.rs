//! Parses MinervaSQL, with PostgreSQL's precedence.
//!
//! sqlparser supplies the tokens but not the grammar. Its parser reads other dialects' syntax,
//! binds `IS DISTINCT FROM` and `||` differently from PostgreSQL, and builds trees of any height.
//! This one never backtracks, and measures the tree as it grows.

mod call;
mod expr;
mod grouping;
mod lex;
mod outline;
mod query;
mod relation;
mod time;
mod types;
mod window;
mod words;

use std::collections::BTreeMap;

use sqlparser::tokenizer::Token;

use self::lex::Lexeme;
pub use self::outline::outline;
pub(crate) use self::words::is_reserved;
use crate::{
    Error, ErrorKind, MAX_DEPTH, Span, Type,
    ast::{Expr, Ident, Statement},
    limits::MAX_NESTING,
};

type Result<T> = std::result::Result<T, Error>;

/// Parses one query. The thread needs [`STACK_BYTES`](crate::STACK_BYTES) of stack.
pub fn parse(sql: &str) -> Result<Statement> {
    Parser::whole(sql, Parser::statement)
}

/// Parses one query, putting the value of each `$name` in its place. Names are in lower case.
pub fn parse_with(sql: &str, parameters: &BTreeMap<String, Expr>) -> Result<Statement> {
    Parser::whole(sql, |parser| {
        parser.parameters = Some(parameters);
        parser.statement()
    })
}

/// Parses one expression, such as a metric's definition.
pub fn parse_expr(sql: &str) -> Result<Expr> {
    Parser::whole(sql, Parser::expr)
}

pub(crate) fn parse_dotted_name(text: &str) -> Result<Vec<Ident>> {
    Parser::whole(text, Parser::dotted_name)
}

pub(crate) fn parse_type(text: &str) -> Result<Type> {
    Parser::whole(text, Parser::column_type)
}

struct Parser<'a> {
    sql: &'a str,
    lexemes: Vec<Lexeme>,
    next: usize,
    parameters: Option<&'a BTreeMap<String, Expr>>,
    /// Calls of [`Self::nested`] in progress.
    nesting: usize,
    /// The height of the tallest tree parsed so far in the innermost of those calls.
    height: usize,
    windows: window::NamedWindows,
    /// The tokens that have been read again, for named windows.
    reread: usize,
}

impl<'a> Parser<'a> {
    fn whole<T>(sql: &'a str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (next, parameters, nesting, height, windows, reread) = Default::default();
        let lexemes = lex::lex(sql)?;
        let mut parser = Self { sql, lexemes, next, parameters, nesting, height, windows, reread };
        let parsed = rule(&mut parser)?;
        match parser.peek() {
            Token::EOF => Ok(parsed),
            _ => Err(parser.expected("the end")),
        }
    }

    /// Parses a subtree. Every cycle in the grammar passes through here.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.too_deep(MAX_NESTING));
        }
        self.nesting += 1;
        let siblings = std::mem::take(&mut self.height);
        let parsed = rule(self)?;
        self.height = self.height.max(siblings);
        self.nesting -= 1;
        Ok(parsed)
    }

    /// Counts a node made on top of all that was parsed in this subtree.
    fn grow(&mut self) -> Result<()> {
        self.height += 1;
        if self.height > MAX_DEPTH { Err(self.too_deep(MAX_DEPTH)) } else { Ok(()) }
    }

    fn too_deep(&self, limit: usize) -> Error {
        Error::new(
            ErrorKind::Limit,
            format!("the SQL nests deeper than the limit of {limit} levels"),
        )
        .at(self.here())
        .help("group a long chain of operators with parentheses, or split it over several CTEs")
    }

    fn lexeme(&self, ahead: usize) -> &Lexeme {
        &self.lexemes[(self.next + ahead).min(self.lexemes.len() - 1)]
    }

    fn peek(&self) -> &Token {
        &self.lexeme(0).token
    }

    /// The unquoted word that many tokens ahead, or nothing.
    fn word(&self, ahead: usize) -> &str {
        match &self.lexeme(ahead).token {
            Token::Word(word) if word.quote_style.is_none() => &word.value,
            _ => "",
        }
    }

    fn here(&self) -> Span {
        self.lexeme(0).span
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.lexemes[self.next.saturating_sub(1)].span)
    }

    fn advance(&mut self) {
        self.next = (self.next + 1).min(self.lexemes.len() - 1);
    }

    fn eat(&mut self, token: &Token) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance();
        }
        found
    }

    /// Takes the space-separated words of `phrase` if they all come next.
    fn eat_words(&mut self, phrase: &str) -> bool {
        let found = phrase.split(' ').enumerate().all(|(ahead, word)| self.word(ahead) == word);
        if found {
            self.next += phrase.split(' ').count();
        }
        found
    }

    fn expect(&mut self, token: &Token) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expect_words(&mut self, phrase: &str) -> Result<()> {
        if self.eat_words(phrase) { Ok(()) } else { Err(self.expected(&phrase.to_uppercase())) }
    }

    /// Parses `rule` if `phrase` comes next.
    fn after<T>(&mut self, phrase: &str, rule: fn(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat_words(phrase).then(|| rule(self)).transpose()
    }

    fn list<T>(&mut self, rule: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(&Token::Comma) {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    fn parenthesised<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(&Token::LParen)?;
        let parsed = rule(self)?;
        self.expect(&Token::RParen)?;
        Ok(parsed)
    }

    /// A name, where a keyword could not be meant.
    fn any_name(&mut self) -> Result<Ident> {
        match self.peek() {
            Token::Word(word) if !word.value.is_empty() => {
                let (text, quoted) = (word.value.clone(), word.quote_style.is_some());
                let span = self.here();
                self.advance();
                Ok(Ident { text, quoted, span })
            }
            _ => Err(self.expected("a name")),
        }
    }

    fn at_name(&self) -> bool {
        matches!(self.peek(), Token::Word(_)) && !is_reserved(self.word(0))
    }

    fn dotted_name(&mut self) -> Result<Vec<Ident>> {
        let mut parts = vec![self.any_name()?];
        while self.eat(&Token::Period) {
            parts.push(self.any_name()?);
        }
        Ok(parts)
    }

    /// Takes a string literal if one comes next.
    fn eat_text(&mut self) -> Option<String> {
        let text = match self.peek() {
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text.clone(),
            _ => return None,
        };
        self.advance();
        Some(text)
    }

    fn whole_number<T: std::str::FromStr>(&mut self) -> Result<T> {
        if let Token::Number(digits, false) = self.peek()
            && let Ok(number) = digits.parse()
        {
            self.advance();
            return Ok(number);
        }
        Err(self.expected("a whole number"))
    }

    /// Refuses `feature`, which starts at the next token.
    fn refuse<T>(&self, feature: &str) -> Result<T> {
        Err(Error::unsupported(feature).at(self.here()))
    }

    fn expected(&self, what: &str) -> Error {
        let span = self.here();
        if let Some(feature) = words::unsupported(self.word(0)) {
            return Error::unsupported(feature).at(span);
        }
        let found = match self.peek() {
            Token::EOF => "the end".to_owned(),
            _ => {
                format!("`{}`", self.sql[span.start..span.end].chars().take(40).collect::<String>())
            }
        };
        let error =
            Error::new(ErrorKind::Syntax, format!("expected {what}, found {found}")).at(span);
        match self.peek() {
            Token::Char('`') | Token::LBracket => error.help("names are quoted with double quotes"),
            _ if is_reserved(self.word(0)) && what == expr::EXPRESSION => {
                error.help("if this is a name, put it in double quotes")
            }
            _ => error,
        }
    }
}

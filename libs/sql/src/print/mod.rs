//! Prints trees as text.
//!
//! The printer spells; it does not translate. A tree means in each dialect what that dialect says
//! it means, and the rewriter's last rule is what makes the meanings agree.

mod dialect;
mod expr;
mod query;
mod time;
mod trino;

use std::fmt;

pub use self::{dialect::Dialect, trino::TrinoQuery};
use crate::{
    ast::{Expr, Ident, Query, Statement},
    parse::is_reserved,
};

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::run(None, |printer| printer.statement(self)))
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::run(None, |printer| printer.query(self)))
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::run(None, |printer| printer.expr(self)))
    }
}

struct Printer {
    /// The engine to print for, or none for MinervaSQL.
    dialect: Option<Dialect>,
    out: String,
    indent: usize,
}

impl Printer {
    fn new(dialect: Option<Dialect>) -> Self {
        Self { dialect, out: String::new(), indent: 0 }
    }

    fn run(dialect: Option<Dialect>, print: impl FnOnce(&mut Self)) -> String {
        let mut printer = Self::new(dialect);
        print(&mut printer);
        printer.out
    }

    /// Appends SQL's own words. What a user wrote goes through [`Self::text`] or [`Self::name`].
    fn push(&mut self, sql: &str) {
        self.out.push_str(sql);
    }

    fn push_upper(&mut self, word: &'static str) {
        self.out.extend(word.chars().map(|c| c.to_ascii_uppercase()));
    }

    fn new_line(&mut self, sql: &str) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", self.indent));
        self.push(sql);
    }

    fn list<T>(&mut self, items: &[T], separator: &str, mut each: impl FnMut(&mut Self, &T)) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.push(separator);
            }
            each(self, item);
        }
    }

    fn parenthesised(&mut self, inner: impl FnOnce(&mut Self)) {
        self.push("(");
        inner(self);
        self.push(")");
    }

    fn quoted(&mut self, text: &str, quote: char) {
        self.out.push(quote);
        if text.bytes().any(|byte| char::from(byte) == quote) {
            self.out.push_str(&text.replace(quote, &String::from_iter([quote; 2])));
        } else {
            self.out.push_str(text);
        }
        self.out.push(quote);
    }

    fn text(&mut self, text: &str) {
        if self.dialect != Some(Dialect::Spark) {
            return self.quoted(text, '\'');
        }
        // Spark escapes with backslashes, and puts its settings in place of `${name}`.
        let escaped = text.replace('\\', r"\\").replace('\'', r"\'").replace("${", r"\u0024{");
        self.out.extend(["'", &escaped, "'"]);
    }

    /// Engines get every name in quotes, since each has keywords of its own.
    fn name(&mut self, name: &Ident) {
        if self.dialect.is_none() && is_plain(name) {
            self.push(&name.text);
        } else {
            self.quoted(&name.text, if self.dialect == Some(Dialect::Spark) { '`' } else { '"' });
        }
    }

    fn names(&mut self, names: &[Ident], separator: &str) {
        self.list(names, separator, Self::name);
    }
}

/// Whether a name reads back as itself without quotes, wherever it stands.
fn is_plain(name: &Ident) -> bool {
    let text = name.text.as_str();
    let letter =
        |c: char| c.is_ascii_lowercase() || c == '_' || (!name.quoted && c.is_alphabetic());
    text.starts_with(letter)
        && text.chars().all(|c| letter(c) || c.is_ascii_digit())
        && !is_reserved(text)
        && !matches!(text, "recursive" | "values")
}

//! The FROM clause.

use sqlparser::tokenizer::Token;

use super::{Parser, Result};
use crate::{
    Error,
    ast::{Alias, Ident, Join, JoinCondition, JoinKind, Relation},
};

impl Parser<'_> {
    pub(super) fn relations(&mut self) -> Result<Relation> {
        self.nested(|parser| {
            let mut left = parser.joins()?;
            while parser.eat(&Token::Comma) {
                left = left.join(JoinKind::Inner, parser.joins()?, None);
                parser.grow()?;
            }
            Ok(left)
        })
    }

    fn joins(&mut self) -> Result<Relation> {
        self.nested(|parser| {
            let mut left = parser.relation()?;
            loop {
                left = if parser.eat_words("cross join") {
                    left.join(JoinKind::Inner, parser.relation()?, None)
                } else if let Some(kind) = parser.join_kind()? {
                    let right = parser.relation()?;
                    let condition = parser.join_condition()?;
                    Relation::Join(Box::new(Join { left, kind, right, condition }))
                } else {
                    return Ok(left);
                };
                parser.grow()?;
            }
        })
    }

    fn join_kind(&mut self) -> Result<Option<JoinKind>> {
        let kind = match self.word(0) {
            "join" | "inner" => JoinKind::Inner,
            "left" => JoinKind::Left,
            "right" => JoinKind::Right,
            "full" => JoinKind::Full,
            _ => return Ok(None),
        };
        if kind == JoinKind::Inner {
            self.eat_words("inner");
        } else {
            self.advance();
            self.eat_words("outer");
        }
        self.expect_words("join")?;
        Ok(Some(kind))
    }

    fn join_condition(&mut self) -> Result<JoinCondition> {
        if self.eat_words("using") {
            return self
                .parenthesised(|parser| parser.list(Self::any_name))
                .map(JoinCondition::Using);
        }
        self.expect_words("on")?;
        self.expr().map(JoinCondition::On)
    }

    fn relation(&mut self) -> Result<Relation> {
        if self.peek() == &Token::LParen {
            if !self.parentheses_hold_query() {
                return self.parenthesised(Self::joins);
            }
            let query = Box::new(self.parenthesised(Self::query)?);
            let alias = self.alias()?.map(|name| self.column_aliases(name)).transpose()?;
            return Ok(Relation::Subquery { query, alias });
        }
        let start = self.here();
        let not_a_table = |feature| {
            let help = "load the data into a table with `noctua load`, and name that table";
            Err(Error::unsupported(feature).at(start).help(help))
        };
        if self.eat_text().is_some() {
            return not_a_table("reading a file by its path");
        }
        if !self.at_name() {
            return Err(self.expected("a table"));
        }
        let name = self.dotted_name()?;
        if self.peek() == &Token::LParen {
            return not_a_table("a table function");
        }
        Ok(Relation::Table { name, alias: self.alias()? })
    }

    /// Tells `((SELECT ...) UNION ...)` from `((SELECT ...) AS t JOIN ...)`, looking ahead.
    fn parentheses_hold_query(&self) -> bool {
        let opened = (0..).take_while(|&ahead| self.lexeme(ahead).token == Token::LParen).count();
        if !matches!(self.word(opened), "select" | "with" | "values") {
            return false;
        }
        // It is a query if each of the inner parentheses closes into more of a query.
        let (mut unclosed, mut depth, mut ahead) = (opened, opened, opened);
        while unclosed > 1 {
            match self.lexeme(ahead).token {
                Token::LParen => depth += 1,
                Token::RParen => depth -= 1,
                Token::EOF => break,
                _ => {}
            }
            ahead += 1;
            if depth < unclosed {
                unclosed = depth;
                let goes_on = ["union", "intersect", "except", "order", "limit", "offset", "fetch"];
                if self.lexeme(ahead).token != Token::RParen && !goes_on.contains(&self.word(ahead))
                {
                    return false;
                }
            }
        }
        true
    }

    pub(super) fn column_aliases(&mut self, name: Ident) -> Result<Alias> {
        let columns = match self.peek() {
            Token::LParen => self.parenthesised(|parser| parser.list(Self::any_name))?,
            _ => Vec::new(),
        };
        Ok(Alias { name, columns })
    }
}

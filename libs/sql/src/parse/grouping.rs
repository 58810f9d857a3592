//! GROUP BY, with `ROLLUP` and `CUBE` spelt out as the sets that they stand for.

use sqlparser::tokenizer::Token;

use super::{Parser, Result};
use crate::{
    Error, ErrorKind,
    ast::{Expr, GroupBy},
};

/// The most grouping sets: a CUBE of seven keys. Each is aggregated apart.
const MAX_SETS: usize = 128;

/// Grouping sets, as indexes into the keys that have been met.
type Sets = Vec<Vec<usize>>;

impl Parser<'_> {
    pub(super) fn group_by(&mut self) -> Result<GroupBy> {
        if self.eat_words("all") {
            return Ok(GroupBy::All);
        }
        let mut keys = Vec::new();
        let mut sets = vec![Vec::new()];
        loop {
            let next = self.grouping(&mut keys)?;
            self.limit_sets(sets.len() * next.len())?;
            if let [only] = &next[..] {
                sets.iter_mut().for_each(|set| set.extend(only));
            } else {
                let each =
                    |set: &Vec<_>| next.iter().map(|more| [&set[..], more].concat()).collect();
                sets = sets.iter().flat_map::<Sets, _>(each).collect();
            }
            if !self.eat(&Token::Comma) {
                break;
            }
        }
        Ok(if sets.len() == 1 && !keys.is_empty() {
            GroupBy::Keys(keys)
        } else {
            tidy(&keys, sets)
        })
    }

    fn grouping(&mut self, keys: &mut Vec<Expr>) -> Result<Sets> {
        let opens = self.lexeme(1).token == Token::LParen;
        if self.eat_words("grouping sets") {
            let sets =
                self.elements(|parser| parser.nested(|parser| parser.grouping(keys)))?.concat();
            return self.limit_sets(sets.len()).map(|()| sets);
        }
        if opens && self.eat_words("rollup") {
            let parts = self.elements(|parser| parser.key_set(keys))?;
            self.limit_sets(parts.len() + 1)?;
            return Ok((0..=parts.len()).rev().map(|kept| parts[..kept].concat()).collect());
        }
        if opens && self.eat_words("cube") {
            let parts = self.elements(|parser| parser.key_set(keys))?;
            let count = 1 << parts.len().min(MAX_SETS.ilog2() as usize + 1);
            self.limit_sets(count)?;
            let subset = |left_out: usize| {
                let kept = parts.iter().enumerate().filter(|(part, _)| left_out >> part & 1 == 0);
                kept.flat_map(|(_, keys)| keys).copied().collect()
            };
            return Ok((0..count).map(subset).collect());
        }
        self.key_set(keys).map(|set| vec![set])
    }

    /// One key, or any number of them in parentheses.
    fn key_set(&mut self, keys: &mut Vec<Expr>) -> Result<Vec<usize>> {
        let first = keys.len();
        if self.peek() == &Token::LParen && self.lexeme(1).token == Token::RParen {
            self.next += 2;
        } else if self.at_key_list() {
            keys.extend(self.elements(Self::expr)?);
        } else {
            keys.push(self.expr()?);
        }
        Ok((first..keys.len()).collect())
    }

    /// Tells `(a, b)` from `(a + b) * c` and from a subquery, looking ahead.
    fn at_key_list(&self) -> bool {
        if self.peek() != &Token::LParen || matches!(self.word(1), "select" | "with" | "values") {
            return false;
        }
        let mut depth = 1;
        for ahead in 1.. {
            match self.lexeme(ahead).token {
                Token::Comma if depth == 1 => return true,
                Token::LParen => depth += 1,
                Token::RParen if depth > 1 => depth -= 1,
                Token::RParen | Token::EOF => break,
                _ => {}
            }
        }
        false
    }

    fn elements<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesised(|parser| {
            let mut all = vec![rule(parser)?];
            while parser.eat(&Token::Comma) {
                all.push(rule(parser)?);
            }
            Ok(all)
        })
    }

    fn limit_sets(&self, count: usize) -> Result<()> {
        if count <= MAX_SETS {
            return Ok(());
        }
        let message = format!("there are more than {MAX_SETS} grouping sets, which is the limit");
        Err(Error::new(ErrorKind::Limit, message).at(self.here()))
    }
}

/// Keeps each key once, in the order that the sets use them, which is how they print.
fn tidy(written: &[Expr], mut sets: Sets) -> GroupBy {
    let (mut keys, mut places) = (Vec::new(), std::collections::HashMap::new());
    for key in sets.iter_mut().flatten() {
        let expr = &written[*key];
        *key = *places.entry(expr).or_insert_with(|| {
            keys.push(expr.clone());
            keys.len() - 1
        });
    }
    GroupBy::Sets { keys, sets }
}

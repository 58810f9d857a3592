//! What follows `OVER`. A named window is written out at each use.

use std::collections::HashMap;

use sqlparser::tokenizer::Token;

use super::{Parser, Result};
use crate::{
    Error, ErrorKind,
    ast::{Expr, ExprKind, Frame, FrameBound, OrderBy, Window, WindowFunction},
};

/// The most tokens that the uses of named windows may add to a query.
const MAX_REREAD: usize = 1_000_000;

/// The WINDOW clause of the SELECT being parsed, which comes after most of its uses.
#[derive(Default)]
pub(super) struct NamedWindows {
    /// The SELECT's first token.
    select: usize,
    /// The first token of each definition, once they have been looked for.
    definitions: Option<HashMap<String, usize>>,
}

#[derive(Default)]
struct Definition {
    partition_by: Vec<Expr>,
    order_by: Vec<OrderBy>,
    frame: Option<Frame>,
}

impl Parser<'_> {
    pub(super) fn window(&mut self, function: WindowFunction) -> Result<ExprKind> {
        let Definition { partition_by, order_by, frame } =
            if self.at_name() { self.named_window()? } else { self.window_definition()? };
        Ok(ExprKind::Window(Box::new(Window { function, partition_by, order_by, frame })))
    }

    /// Says that the SELECT which starts here has windows of its own.
    pub(super) fn start_windows(&mut self) {
        self.windows = NamedWindows { select: self.next, definitions: None };
    }

    /// Checks the WINDOW clause, and passes over it.
    pub(super) fn window_clause(&mut self) -> Result<()> {
        let mut names = Vec::new();
        while if names.is_empty() { self.eat_words("window") } else { self.eat(&Token::Comma) } {
            let name = self.any_name()?;
            if names.contains(&name) {
                return Err(
                    Error::invalid(format!("two windows are called `{}`", name.text)).at(name.span)
                );
            }
            names.push(name);
            self.expect_words("as")?;
            self.window_definition()?;
        }
        Ok(())
    }

    fn window_definition(&mut self) -> Result<Definition> {
        self.parenthesised(|parser| {
            let builds_on =
                parser.at_name() && !matches!(parser.word(0), "partition" | "rows" | "range");
            let mut window = if builds_on { parser.named_window()? } else { Definition::default() };
            if window.partition_by.is_empty() {
                window.partition_by =
                    parser.after("partition by", |p| p.list(Self::expr))?.unwrap_or_default();
            }
            if window.order_by.is_empty() {
                window.order_by = parser.order_by()?;
            }
            if window.frame.is_none() {
                window.frame = parser.frame()?;
            }
            Ok(window)
        })
    }

    fn named_window(&mut self) -> Result<Definition> {
        let name = self.any_name()?;
        if self.windows.definitions.is_none() {
            self.windows.definitions = Some(self.find_windows());
        }
        let known = self.windows.definitions.iter().flatten();
        let Some(&start) = self.windows.definitions.as_ref().and_then(|all| all.get(&name.text))
        else {
            let error = Error::unknown("window", &name.text, known.map(|(name, _)| name.as_str()));
            return Err(error
                .or_help("define it after HAVING, as in WINDOW w AS (...)")
                .at(name.span));
        };
        let resume = std::mem::replace(&mut self.next, start);
        let window = self.nested(Self::window_definition)?;
        self.reread += std::mem::replace(&mut self.next, resume) - start;
        if self.reread > MAX_REREAD {
            let message = format!(
                "named windows expand to more than {MAX_REREAD} tokens, which is the limit"
            );
            return Err(Error::new(ErrorKind::Limit, message).at(name.span));
        }
        Ok(window)
    }

    fn find_windows(&self) -> HashMap<String, usize> {
        let (mut found, mut depth, mut in_clause) = (HashMap::new(), 0_usize, false);
        let rest = &self.lexemes[self.windows.select..];
        for (offset, pair) in rest.windows(2).enumerate() {
            match (&pair[0].token, &pair[1].token) {
                (Token::LParen, _) => depth += 1,
                (Token::RParen, _) if depth == 0 => break,
                (Token::RParen, _) => depth -= 1,
                (Token::Word(word), next) if depth == 0 => match (word.quote_style, &*word.value) {
                    (None, "union" | "intersect" | "except") => break,
                    (None, "window") => in_clause = true,
                    (_, name)
                        if in_clause && matches!(next, Token::Word(next) if next.value == "as") =>
                    {
                        found.insert(name.to_owned(), self.windows.select + offset + 2);
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        found
    }

    fn frame(&mut self) -> Result<Option<Frame>> {
        let by_value = self.eat_words("range");
        if !by_value && !self.eat_words("rows") {
            return Ok(None);
        }
        let between = self.eat_words("between");
        let start = self.frame_bound()?;
        let end = if between {
            self.expect_words("and")?;
            self.frame_bound()?
        } else {
            FrameBound::CurrentRow
        };
        Ok(Some(Frame { by_value, start, end }))
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        if self.eat_words("current row") {
            return Ok(FrameBound::CurrentRow);
        }
        let distance = self.literal()?;
        if distance.is_none() {
            self.expect_words("unbounded")?;
        }
        if self.eat_words("preceding") {
            return Ok(FrameBound::Preceding(distance));
        }
        self.expect_words("following")?;
        Ok(FrameBound::Following(distance))
    }
}

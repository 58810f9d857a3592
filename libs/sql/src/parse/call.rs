//! Everything of the form `name(...)`, with its FILTER and OVER.

use std::ops::RangeInclusive;

use sqlparser::tokenizer::Token;

use super::{Parser, Result};
use crate::{
    AggregateFunction, Error, RankingFunction, ScalarFunction, Type,
    ast::{Aggregate, BinaryOp, Case, Expr, ExprKind, Ident, WindowFunction},
};

/// Names with a grammar of their own, for suggestions.
const FORMS: &[&str] = &[
    "agg",
    "measure",
    "cast",
    "date_trunc",
    "date_part",
    "extract",
    "shift",
    "rolling",
    "cumulative",
    "earliest",
    "latest",
    "fill",
    "followed_by",
];

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<ExprKind> {
        let name = self.any_name()?;
        if let Some(function) = AggregateFunction::named(&name.text) {
            return self.aggregate(&name, function);
        }
        if let Some(function) = RankingFunction::named(&name.text) {
            let args = self.parenthesised(|parser| parser.arguments(&name, function.arity()))?;
            self.expect_words("over")?;
            return self.window(WindowFunction::Ranking(function, args));
        }
        self.parenthesised(|parser| parser.inside(&name))
    }

    /// What stands between the parentheses after `name`.
    fn inside(&mut self, name: &Ident) -> Result<ExprKind> {
        Ok(match name.text.as_str() {
            "agg" | "measure" => ExprKind::Metric(self.any_name()?),
            "column" => ExprKind::TableColumn(self.any_name()?),
            "sourced" => ExprKind::Sourced(self.any_name()?, Box::new(self.next_argument()?)),
            "shift" | "rolling" | "cumulative" | "earliest" | "latest" | "fill" => {
                self.time_function(name)?
            }
            "followed_by" => self.followed()?,
            "exists" => ExprKind::Exists(Box::new(self.query()?)),
            "cast" | "try_cast" => {
                let expr = self.expr()?;
                self.expect_words("as")?;
                self.cast_of(expr, name.text == "try_cast")?
            }
            "date" => self.expr()?.cast(Type::Date).kind,
            "date_trunc" => self.date_trunc()?,
            "date_part" => ExprKind::Extract(self.date_part()?, Box::new(self.next_argument()?)),
            "extract" => {
                let part = self.date_part()?;
                self.expect_words("from")?;
                ExprKind::Extract(part, Box::new(self.expr()?))
            }
            "mod" => self.expr()?.binary(BinaryOp::Remainder, self.next_argument()?).kind,
            "if" => {
                let branches = vec![(self.expr()?, self.next_argument()?)];
                let otherwise = Some(self.next_argument()?);
                ExprKind::Case(Box::new(Case { operand: None, branches, otherwise }))
            }
            "position" => {
                let part = self.value_expr()?;
                self.expect_words("in")?;
                ExprKind::Call(ScalarFunction::Strpos, vec![self.expr()?, part])
            }
            "substring" => self.substring()?,
            "trim" => self.trim()?,
            other => {
                let function =
                    ScalarFunction::named(other).ok_or_else(|| unknown_function(name))?;
                ExprKind::Call(function, self.arguments(name, function.arity())?)
            }
        })
    }

    pub(super) fn next_argument(&mut self) -> Result<Expr> {
        self.expect(&Token::Comma)?;
        self.expr()
    }

    fn arguments(&mut self, name: &Ident, arity: RangeInclusive<usize>) -> Result<Vec<Expr>> {
        let args = if self.peek() == &Token::RParen { Vec::new() } else { self.list(Self::expr)? };
        if arity.contains(&args.len()) {
            return Ok(args);
        }
        let wanted = match arity.into_inner() {
            (1, 1) => "1 argument".to_owned(),
            (least, usize::MAX) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        let message = format!("{} takes {wanted}, not {}", name.text.to_uppercase(), args.len());
        Err(Error::invalid(message).at(name.span))
    }

    /// `text, start [, length]` or `text [FROM start] [FOR length]`.
    fn substring(&mut self) -> Result<ExprKind> {
        let mut args = vec![self.expr()?];
        let has_start = self.eat_words("from") || self.eat(&Token::Comma);
        args.push(if has_start { self.expr()? } else { Expr::number(1) });
        if self.eat_words("for") || self.eat(&Token::Comma) {
            args.push(self.expr()?);
        }
        Ok(ExprKind::Call(ScalarFunction::Substr, args))
    }

    /// `text [, characters]` or `[side] [characters] FROM text`.
    fn trim(&mut self) -> Result<ExprKind> {
        let function = if self.eat_words("leading") {
            ScalarFunction::Ltrim
        } else if self.eat_words("trailing") {
            ScalarFunction::Rtrim
        } else {
            self.eat_words("both");
            ScalarFunction::Btrim
        };
        self.eat_words("from");
        let mut args = vec![self.expr()?];
        if self.eat_words("from") {
            args.insert(0, self.expr()?);
        } else if self.eat(&Token::Comma) {
            args.push(self.expr()?);
        }
        Ok(ExprKind::Call(function, args))
    }

    fn aggregate(&mut self, name: &Ident, function: AggregateFunction) -> Result<ExprKind> {
        let is_percentile = matches!(
            function,
            AggregateFunction::PercentileCont | AggregateFunction::PercentileDisc
        );
        let mut aggregate = self.parenthesised(|parser| {
            let distinct = !parser.eat_words("all") && parser.eat_words("distinct");
            let rows = function == AggregateFunction::Count && !distinct && parser.eat(&Token::Mul);
            let arity = if is_percentile { 1..=2 } else { function.arity() };
            let args = if rows { Vec::new() } else { parser.arguments(name, arity)? };
            Ok(Aggregate { function, args, distinct, filter: None })
        })?;
        if aggregate.distinct && (is_percentile || function == AggregateFunction::VarPooled) {
            let feature = format!("DISTINCT in {}", name.text.to_uppercase());
            return Err(Error::unsupported(feature).at(name.span));
        }
        if is_percentile && aggregate.args.len() == 1 {
            aggregate.args.insert(0, self.within_group()?);
        }
        while self.word(0) == "filter" && self.lexeme(1).token == Token::LParen {
            let condition = self.filter_clause()?;
            aggregate.filter = Expr::all(aggregate.filter.into_iter().chain([condition]));
        }
        if self.eat_words("over") {
            return self.window(WindowFunction::Aggregate(aggregate));
        }
        Ok(ExprKind::Aggregate(Box::new(aggregate)))
    }

    /// What a percentile is taken of, in the standard's spelling.
    fn within_group(&mut self) -> Result<Expr> {
        self.expect_words("within group")?;
        self.parenthesised(|parser| {
            parser.expect_words("order by")?;
            let value = parser.expr()?;
            if !parser.eat_words("asc") && parser.word(0) == "desc" {
                return parser.refuse("DESC in WITHIN GROUP");
            }
            Ok(value)
        })
    }

    fn filter_clause(&mut self) -> Result<Expr> {
        self.expect_words("filter")?;
        self.parenthesised(|parser| parser.expect_words("where").and_then(|()| parser.expr()))
    }

    /// FILTER after anything but a plain aggregate.
    pub(super) fn filter_of(&mut self, metrics: Expr) -> Result<ExprKind> {
        let condition = Box::new(self.filter_clause()?);
        Ok(ExprKind::Filter { metrics: Box::new(metrics), condition })
    }
}

fn unknown_function(name: &Ident) -> Error {
    let known = (ScalarFunction::names().chain(AggregateFunction::names()))
        .chain(RankingFunction::names())
        .chain(FORMS.iter().copied());
    Error::unknown("function", &name.text, known).at(name.span)
}

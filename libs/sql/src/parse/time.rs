//! Units of time, and the forms that move metrics in time.

use sqlparser::tokenizer::Token;

use super::{Parser, Result};
use crate::{
    DatePart, Error, Grain, Interval,
    ast::{ExprKind, Followed, Ident, Literal, TimeFunction},
};

impl Parser<'_> {
    /// The name of a unit of time, with or without quotes.
    fn unit_name(&mut self) -> Result<Ident> {
        let span = self.here();
        let text = match self.eat_text() {
            Some(text) => text,
            None => self.any_name()?.text,
        };
        Ok(Ident { span, ..Ident::new(text.to_lowercase()) })
    }

    pub(super) fn date_part(&mut self) -> Result<DatePart> {
        let Ident { text, span, .. } = self.unit_name()?;
        DatePart::named(&text).ok_or_else(|| {
            let names: Vec<_> = DatePart::names().collect();
            let all = format!("a date part is one of {}", names.join(", "));
            Error::unknown("date part", &text, names).or_help(all).at(span)
        })
    }

    /// A grain that is not SQL's may be a calendar's, which only the model can tell.
    pub(super) fn date_trunc(&mut self) -> Result<ExprKind> {
        let (name, time) = (self.unit_name()?, Box::new(self.next_argument()?));
        Ok(match Grain::named(&name.text) {
            Some(grain) => ExprKind::DateTrunc(grain, time),
            None => ExprKind::Period(name, time),
        })
    }

    pub(super) fn time_function(&mut self, name: &Ident) -> Result<ExprKind> {
        let metrics = Box::new(self.expr()?);
        let function = match name.text.as_str() {
            "fill" => TimeFunction::Fill,
            "earliest" => TimeFunction::Earliest(self.per()?),
            "latest" => TimeFunction::Latest(self.per()?),
            "cumulative" if self.eat(&Token::Comma) => {
                let name = self.unit_name()?;
                let grain = Grain::named(&name.text);
                grain.map_or(TimeFunction::CumulativeInPeriod(name), |_| {
                    TimeFunction::Cumulative(grain)
                })
            }
            "cumulative" => TimeFunction::Cumulative(None),
            "rolling" => {
                self.expect(&Token::Comma)?;
                TimeFunction::Rolling(self.length()?)
            }
            _ => self.expect(&Token::Comma).and_then(|()| self.shift())?,
        };
        Ok(ExprKind::Time(function, metrics))
    }

    /// An interval, or a number of periods and their grain.
    fn shift(&mut self) -> Result<TimeFunction> {
        let backwards = self.eat(&Token::Minus);
        if !matches!(self.peek(), Token::Number(..)) {
            let by = self.length()?;
            return Ok(TimeFunction::Shift(if backwards { by.reversed() } else { by }));
        }
        let count: i32 = self.whole_number()?;
        let count = if backwards { -count } else { count };
        let how = "say how far, as in SHIFT(x, INTERVAL '1' MONTH) or SHIFT(x, 1, 'fiscal_year')";
        self.expect(&Token::Comma).map_err(|error| error.help(how))?;
        let grain = self.unit_name()?;
        Ok(match Grain::named(&grain.text) {
            Some(_) => TimeFunction::Shift(format!("{count} {}", grain.text).parse()?),
            None => TimeFunction::ShiftPeriods(count, grain),
        })
    }

    /// An interval, written out or given as a parameter.
    fn length(&mut self) -> Result<Interval> {
        let span = self.here();
        match self.eat_parameter()? {
            None => self.interval(),
            Some(ExprKind::Literal(Literal::Interval(interval))) => Ok(interval),
            Some(ExprKind::Literal(Literal::Text(text))) => {
                text.parse().map_err(|error: Error| error.at(span))
            }
            Some(_) => Err(Error::invalid("this parameter must be an interval").at(span)),
        }
    }

    fn per(&mut self) -> Result<Vec<Ident>> {
        Ok(self.after("per", |parser| parser.list(Self::dimension))?.unwrap_or_default())
    }

    /// A dimension's name, as `a__b` or `@a.b`.
    fn dimension(&mut self) -> Result<Ident> {
        let start = self.here();
        if !self.eat(&Token::AtSign) {
            return self.any_name();
        }
        let parts = self.dotted_name()?;
        let text = parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join("__");
        Ok(Ident { text, quoted: parts.iter().any(|part| part.quoted), span: self.since(start) })
    }

    pub(super) fn followed(&mut self) -> Result<ExprKind> {
        let source = self.any_name()?;
        self.expect_words("on")?;
        Ok(ExprKind::Followed(Box::new(Followed {
            source,
            on: self.list(Self::dimension)?,
            within: self.after("within", Self::length)?,
            condition: self.after("where", Self::expr)?,
        })))
    }
}

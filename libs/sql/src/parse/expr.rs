//! Operators and operands.

use sqlparser::tokenizer::Token;

use super::{Parser, Result, is_reserved};
use crate::{
    Error, ErrorKind, ScalarFunction,
    ast::{BinaryOp, Case, Expr, ExprKind, Literal, Truth},
};

pub(super) const EXPRESSION: &str = "an expression";

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    Membership,
    Concat,
    Sum,
    Product,
    Power,
    Sign,
    Postfix,
}

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Result<Expr> {
        self.expr_above(Binding::Lowest)
    }

    /// An expression that stops before `IN`, for `POSITION(a IN b)`.
    pub(super) fn value_expr(&mut self) -> Result<Expr> {
        self.expr_above(Binding::Membership)
    }

    fn expr_above(&mut self, floor: Binding) -> Result<Expr> {
        self.nested(|parser| {
            let start = parser.here();
            let mut left = parser.operand()?;
            while let Some(binding) = parser.next_binding().filter(|binding| *binding > floor) {
                left = parser.operator(left, binding)?.at(parser.since(start));
            }
            Ok(left)
        })
    }

    fn next_binding(&self) -> Option<Binding> {
        use Token::*;
        Some(match (self.peek(), self.word(0)) {
            (_, "or") => Binding::Or,
            (_, "and") => Binding::And,
            (_, "is") => Binding::Is,
            (Eq | Neq | Lt | LtEq | Gt | GtEq, _) => Binding::Comparison,
            (_, "not" | "between" | "in" | "like" | "ilike") => Binding::Membership,
            (StringConcat | Tilde | TildeAsterisk, _) => Binding::Concat,
            (ExclamationMarkTilde | ExclamationMarkTildeAsterisk, _) => Binding::Concat,
            (Plus | Minus, _) => Binding::Sum,
            (Mul | Div | Mod, _) => Binding::Product,
            (Caret, _) => Binding::Power,
            (DoubleColon, _) => Binding::Postfix,
            (_, "filter") if self.lexeme(1).token == LParen => Binding::Postfix,
            (_, "at") if self.word(1) == "time" => Binding::Postfix,
            _ => return None,
        })
    }

    fn operator(&mut self, left: Expr, binding: Binding) -> Result<ExprKind> {
        let kind = match binding {
            Binding::Or | Binding::And => return self.connective(left, binding),
            Binding::Is => self.is(left)?,
            Binding::Membership => self.membership(left)?,
            Binding::Postfix if self.eat(&Token::DoubleColon) => self.cast_of(left, false)?,
            Binding::Postfix if self.word(0) == "at" => {
                self.expect_words("at time zone")?;
                ExprKind::Call(ScalarFunction::Timezone, vec![self.operand()?, left])
            }
            Binding::Postfix => self.filter_of(left)?,
            _ => {
                let symbol = self.peek().clone();
                self.advance();
                apply_symbol(left, &symbol, self.expr_above(binding)?).kind
            }
        };
        self.grow()?;
        Ok(kind)
    }

    /// AND or OR. Runs of either are flattened, through parentheses too, and add one level.
    fn connective(&mut self, left: Expr, binding: Binding) -> Result<ExprKind> {
        let height_below = |side: &Expr, height: usize| match (&side.kind, binding) {
            (ExprKind::And(_), Binding::And) | (ExprKind::Or(_), Binding::Or) => height - 1,
            _ => height,
        };
        self.advance();
        let left_height = height_below(&left, std::mem::take(&mut self.height));
        let right = self.expr_above(binding)?;
        self.height = left_height.max(height_below(&right, self.height));
        self.grow()?;
        Ok(if binding == Binding::And { left.and(right) } else { left.or(right) }.kind)
    }

    fn is(&mut self, expr: Expr) -> Result<ExprKind> {
        self.advance();
        let negated = self.eat_words("not");
        if self.eat_words("distinct from") {
            let op = if negated { BinaryOp::NotDistinctFrom } else { BinaryOp::DistinctFrom };
            return Ok(expr.binary(op, self.expr_above(Binding::Is)?).kind);
        }
        let truth = match self.word(0) {
            "null" | "unknown" => Truth::Null,
            "true" => Truth::True,
            "false" => Truth::False,
            _ => return Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM")),
        };
        self.advance();
        Ok(ExprKind::Is { expr: Box::new(expr), negated, truth })
    }

    fn membership(&mut self, expr: Expr) -> Result<ExprKind> {
        let negated = self.eat_words("not");
        let expr = Box::new(expr);
        if self.eat_words("between") {
            let low = Box::new(self.value_expr()?);
            self.expect_words("and")?;
            return Ok(ExprKind::Between {
                expr,
                negated,
                low,
                high: Box::new(self.value_expr()?),
            });
        }
        if self.eat_words("in") {
            return self.parenthesised(|parser| {
                Ok(if parser.at_query() {
                    ExprKind::InQuery { expr, negated, query: Box::new(parser.query()?) }
                } else {
                    ExprKind::InList { expr, negated, list: parser.list(Self::expr)? }
                })
            });
        }
        let op = match (self.word(0), negated) {
            ("like", false) => BinaryOp::Like,
            ("like", true) => BinaryOp::NotLike,
            ("ilike", false) => BinaryOp::ILike,
            ("ilike", true) => BinaryOp::NotILike,
            _ => return Err(self.expected("BETWEEN, IN, LIKE or ILIKE")),
        };
        self.advance();
        Ok(ExprKind::Binary { left: expr, op, right: Box::new(self.pattern()?) })
    }

    /// A LIKE pattern, respelt if need be so that its escape is the backslash.
    fn pattern(&mut self) -> Result<Expr> {
        let mut pattern = self.value_expr()?;
        if !self.eat_words("escape") {
            return Ok(pattern);
        }
        let escape = self.eat_text().and_then(|text| text.parse::<char>().ok());
        match (escape, &mut pattern.kind) {
            (Some('\\'), _) => {}
            (Some(escape), ExprKind::Literal(Literal::Text(text))) => *text = respell(text, escape),
            _ => {
                let feature = "an ESCAPE other than one character after a literal pattern";
                return Err(Error::unsupported(feature).at(self.since(pattern.span)));
            }
        }
        Ok(pattern)
    }

    fn operand(&mut self) -> Result<Expr> {
        let start = self.here();
        let kind = if self.eat(&Token::Plus) {
            return self.expr_above(Binding::Sign);
        } else if self.eat(&Token::Minus) {
            ExprKind::Negate(Box::new(self.expr_above(Binding::Sign)?))
        } else if self.eat_words("not") {
            ExprKind::Not(Box::new(self.expr_above(Binding::Not)?))
        } else if self.eat(&Token::LParen) {
            if !self.at_query() {
                return self.rest_of_parentheses();
            }
            let query = self.query()?;
            self.expect(&Token::RParen)?;
            ExprKind::Subquery(Box::new(query))
        } else {
            self.primary()?
        };
        self.grow()?;
        Ok(kind.at(self.since(start)))
    }

    fn rest_of_parentheses(&mut self) -> Result<Expr> {
        let inner = self.expr()?;
        if self.peek() == &Token::Comma {
            return self.refuse("a row of several values");
        }
        self.expect(&Token::RParen)?;
        Ok(inner)
    }

    fn primary(&mut self) -> Result<ExprKind> {
        if let Some(literal) = self.literal()? {
            return Ok(ExprKind::Literal(literal));
        }
        if let Some(value) = self.eat_parameter()? {
            return Ok(value);
        }
        if self.eat(&Token::AtSign) {
            return Ok(ExprKind::Path(self.dotted_name()?));
        }
        if self.eat_words("case") {
            return self.case();
        }
        let word = self.word(0);
        let callable = matches!(word, "cast" | "left" | "right") || self.at_name();
        match self.peek() {
            _ if callable && self.lexeme(1).token == Token::LParen => self.call(),
            _ if !is_reserved(word) && callable => self.column(),
            _ => self.clock().ok_or_else(|| self.expected(EXPRESSION)),
        }
    }

    /// Takes a parameter if one comes next, and gives its value.
    pub(super) fn eat_parameter(&mut self) -> Result<Option<ExprKind>> {
        let Token::Placeholder(written) = self.peek() else { return Ok(None) };
        let Some(parameters) = self.parameters else { return self.refuse("a parameter") };
        let (name, span) = (written.trim_start_matches('$').to_lowercase(), self.here());
        let Some(value) = parameters.get(&name) else {
            let error = Error::unknown("parameter", &name, parameters.keys().map(String::as_str));
            let help = format!("{} parameter(s) came with the query", parameters.len());
            return Err(error.or_help(help).at(span));
        };
        self.advance();
        Ok(Some(value.clone().placed_at(span).kind))
    }

    /// `CURRENT_DATE` and `CURRENT_TIMESTAMP`, which need no parentheses.
    fn clock(&mut self) -> Option<ExprKind> {
        let function = ScalarFunction::named(self.word(0)).filter(|f| f.arity() == (0..=0))?;
        self.advance();
        if self.peek() == &Token::LParen && self.lexeme(1).token == Token::RParen {
            self.next += 2;
        }
        Some(ExprKind::Call(function, Vec::new()))
    }

    pub(super) fn literal(&mut self) -> Result<Option<Literal>> {
        if let Some(text) = self.eat_text() {
            return Ok(Some(Literal::Text(text)));
        }
        let literal = match (self.peek(), self.word(0)) {
            (Token::Number(digits, long), _) => {
                // `1_000` and `2e` would otherwise be a number and its alias.
                let next = self.lexeme(1);
                let joined =
                    matches!(next.token, Token::Word(_)) && next.span.start == self.here().end;
                if *long || joined || digits.parse::<f64>().is_err() {
                    return Err(Error::new(ErrorKind::Syntax, "a number runs into a letter")
                        .at(self.here().to(next.span))
                        .help("write digits alone, or put a name that starts with one in double quotes"));
                }
                Literal::Number(digits.clone())
            }
            (_, "null") => Literal::Null,
            (_, "true") => Literal::Boolean(true),
            (_, "false") => Literal::Boolean(false),
            _ => return self.typed_literal(),
        };
        self.advance();
        Ok(Some(literal))
    }

    fn column(&mut self) -> Result<ExprKind> {
        let mut parts = self.dotted_name()?;
        let name = parts.pop().expect("a dotted name has a part");
        // In `namespace.table.column`, the table's name is enough.
        Ok(ExprKind::Column { table: parts.pop(), name })
    }

    fn case(&mut self) -> Result<ExprKind> {
        let operand = (self.word(0) != "when").then(|| self.expr()).transpose()?;
        let mut branches = Vec::new();
        while branches.is_empty() || self.word(0) == "when" {
            self.expect_words("when")?;
            let when = self.expr()?;
            self.expect_words("then")?;
            branches.push((when, self.expr()?));
        }
        let otherwise = self.after("else", Self::expr)?;
        self.expect_words("end")?;
        Ok(ExprKind::Case(Box::new(Case { operand, branches, otherwise })))
    }
}

fn apply_symbol(left: Expr, symbol: &Token, right: Expr) -> Expr {
    let op = match symbol {
        Token::Eq => BinaryOp::Eq,
        Token::Neq => BinaryOp::NotEq,
        Token::Lt => BinaryOp::Lt,
        Token::LtEq => BinaryOp::LtEq,
        Token::Gt => BinaryOp::Gt,
        Token::GtEq => BinaryOp::GtEq,
        Token::StringConcat => BinaryOp::Concat,
        Token::Plus => BinaryOp::Add,
        Token::Minus => BinaryOp::Subtract,
        Token::Mul => BinaryOp::Multiply,
        Token::Div => BinaryOp::Divide,
        Token::Mod => BinaryOp::Remainder,
        Token::Caret => return Expr::call(ScalarFunction::Power, vec![left, right]),
        _ => return regex_match(left, symbol, right),
    };
    left.binary(op, right)
}

/// `~`, `~*`, `!~` and `!~*`.
fn regex_match(text: Expr, symbol: &Token, pattern: Expr) -> Expr {
    let mut args = vec![text, pattern];
    if matches!(symbol, Token::TildeAsterisk | Token::ExclamationMarkTildeAsterisk) {
        args.push(Expr::literal(Literal::Text("i".into())));
    }
    let found = Expr::call(ScalarFunction::RegexpLike, args);
    match symbol {
        Token::Tilde | Token::TildeAsterisk => found,
        _ => found.wrap(ExprKind::Not),
    }
}

fn respell(pattern: &str, escape: char) -> String {
    let mut respelt = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let escaped = if c == escape { chars.next() } else { None };
        match escaped.unwrap_or(c) {
            '\\' => respelt.push_str(r"\\"),
            wildcard @ ('%' | '_') if escaped.is_some() => respelt.extend(['\\', wildcard]),
            plain => respelt.push(plain),
        }
    }
    respelt
}

//! Statements, set operations and the clauses of a SELECT.

use sqlparser::tokenizer::Token;

use super::{Parser, Result, words};
use crate::{
    Error, ErrorKind,
    ast::{
        Body, Cte, Expr, ExprKind, Ident, Item, Literal, OrderBy, Paging, Query, Relation, Select,
        SetOperation, SetOperator, Setting, Statement,
    },
};

/// The most rows in VALUES. Each is a SELECT to the engine.
const MAX_VALUES: usize = 1000;

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        let query = self.query()?;
        let settings = self.after("settings", |p| p.list(Self::setting))?.unwrap_or_default();
        if self.eat(&Token::SemiColon) && self.peek() != &Token::EOF {
            let error = Error::unsupported("more than one statement");
            return Err(error.at(self.here()).help("send each query by itself"));
        }
        Ok(Statement { query, settings })
    }

    fn setting(&mut self) -> Result<Setting> {
        let name = self.any_name()?;
        self.expect(&Token::Eq)?;
        let value = match self.literal()? {
            Some(Literal::Text(text) | Literal::Number(text) | Literal::Typed(_, text)) => text,
            Some(Literal::Boolean(value)) => value.to_string(),
            Some(Literal::Interval(interval)) => interval.to_string(),
            Some(Literal::Null) => "none".to_owned(),
            None => self.any_name()?.text,
        };
        Ok(Setting { name, value })
    }

    pub(super) fn at_query(&self) -> bool {
        matches!(self.word(0), "select" | "with")
            || (self.word(0) == "values" && self.lexeme(1).token == Token::LParen)
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            if parser.word(0) == "with" && parser.word(1) == "recursive" {
                return parser.refuse("WITH RECURSIVE");
            }
            let outer_windows = std::mem::take(&mut parser.windows);
            let with = parser.after("with", |p| p.list(Self::cte))?.unwrap_or_default();
            let mut query = parser.union()?;
            let paging = parser.paging()?;
            parser.windows = outer_windows;
            let paged = paging != Paging::default();
            // A query in parentheses may have these clauses already, and its own apply first.
            if (paged && *paging_of(&mut query) != Paging::default())
                || (!with.is_empty() && !query.with.is_empty())
            {
                query = select_all_from(query);
                parser.grow()?;
            }
            if paged {
                *paging_of(&mut query) = paging;
            }
            if !with.is_empty() {
                query.with = with;
                parser.grow()?;
            }
            Ok(query)
        })
    }

    fn cte(&mut self) -> Result<Cte> {
        let name = self.any_name()?;
        let alias = self.column_aliases(name)?;
        self.expect_words("as")?;
        // These are hints to PostgreSQL's planner, and change no answer.
        let _ = self.eat_words("materialized") || self.eat_words("not materialized");
        Ok(Cte { alias, query: self.parenthesised(Self::query)? })
    }

    fn union(&mut self) -> Result<Query> {
        let operators = [("union", SetOperator::Union), ("except", SetOperator::Except)];
        self.set_operations(&operators, |parser| {
            parser.set_operations(&[("intersect", SetOperator::Intersect)], Self::query_operand)
        })
    }

    fn set_operations(
        &mut self,
        operators: &[(&str, SetOperator)],
        operand: fn(&mut Self) -> Result<Query>,
    ) -> Result<Query> {
        let mut left = self.nested(operand)?;
        while let Some(&(_, operator)) = operators.iter().find(|(word, _)| self.eat_words(word)) {
            let all = !self.eat_words("distinct") && self.eat_words("all");
            let right = self.nested(operand)?;
            let set = SetOperation { left, operator, all, right, paging: Paging::default() };
            left = Query { with: Vec::new(), body: Body::Set(Box::new(set)) };
            self.grow()?;
        }
        Ok(left)
    }

    fn query_operand(&mut self) -> Result<Query> {
        match self.word(0) {
            "select" => self.select().map(Query::from),
            "values" => self.values(),
            word if words::begins_command(word) => {
                let message = format!("{} is not supported: only queries run", word.to_uppercase());
                Err(Error::new(ErrorKind::Unsupported, message).at(self.here()))
            }
            _ if self.peek() == &Token::LParen => self.parenthesised(Self::query),
            _ => Err(self.expected("SELECT")),
        }
    }

    /// `VALUES`, as the union of its rows.
    fn values(&mut self) -> Result<Query> {
        self.expect_words("values")?;
        let rows = self.list(|parser| parser.parenthesised(|parser| parser.list(Self::expr)))?;
        if rows.len() > MAX_VALUES {
            let message = format!("VALUES has more than {MAX_VALUES} rows, which is the limit");
            let error = Error::new(ErrorKind::Limit, message).at(self.here());
            return Err(error.help("load the rows into a table"));
        }
        (0..=rows.len().ilog2() + 1).try_for_each(|_| self.grow())?;
        let select = |row: Vec<Expr>| {
            let named = |(value, number)| Item::named(value, &format!("column{number}"));
            let items = row.into_iter().zip(1..).map(named).collect();
            Query::from(Select { items, ..Select::default() })
        };
        Ok(Query::union_all(rows.into_iter().map(select).collect()).expect("a list has an item"))
    }

    fn select(&mut self) -> Result<Select> {
        self.start_windows();
        self.expect_words("select")?;
        let distinct = !self.eat_words("all") && self.eat_words("distinct");
        if distinct && self.word(0) == "on" {
            return self.refuse("DISTINCT ON");
        }
        let select = Select {
            distinct,
            items: self.list(Self::item)?,
            from: self.after("from", Self::relations)?,
            filter: self.after("where", Self::expr)?,
            group_by: self.after("group by", Self::group_by)?.unwrap_or_default(),
            having: self.after("having", Self::expr)?,
            qualify: self.window_clause().and_then(|()| self.after("qualify", Self::expr))?,
            paging: Paging::default(),
        };
        self.grow()?;
        Ok(select)
    }

    fn item(&mut self) -> Result<Item> {
        let mut table = None;
        if self.lexeme(1).token == Token::Period && self.lexeme(2).token == Token::Mul {
            table = Some(self.any_name()?);
            self.advance();
        }
        let star = Ident { span: self.here(), ..Ident::new("*") };
        if self.eat(&Token::Mul) {
            return Ok(Item::Star { table, star });
        }
        Ok(Item::Expr { expr: self.expr()?, alias: self.alias()? })
    }

    pub(super) fn alias(&mut self) -> Result<Option<Ident>> {
        let settings = self.word(0) == "settings" && self.lexeme(2).token == Token::Eq;
        (self.eat_words("as") || (self.at_name() && !settings)).then(|| self.any_name()).transpose()
    }

    pub(super) fn order_by(&mut self) -> Result<Vec<OrderBy>> {
        Ok(self.after("order by", |parser| parser.list(Self::order))?.unwrap_or_default())
    }

    fn order(&mut self) -> Result<OrderBy> {
        let expr = self.expr()?;
        let descending = !self.eat_words("asc") && self.eat_words("desc");
        // NULL sorts as the largest value unless told otherwise.
        let nulls_first =
            self.eat_words("nulls first") || (!self.eat_words("nulls last") && descending);
        Ok(OrderBy { expr, descending, nulls_first })
    }

    fn paging(&mut self) -> Result<Paging> {
        let order_by = self.order_by()?;
        let early_offset = self.after("offset", Self::row_count)?;
        let limit = if self.eat_words("limit all") {
            None
        } else if self.eat_words("fetch first") || self.eat_words("fetch next") {
            let count = if self.eat_rows() { 1 } else { self.row_count()? };
            if self.word(0) == "with" {
                return self.refuse("WITH TIES");
            }
            self.expect_words("only")?;
            Some(count)
        } else {
            self.after("limit", Self::row_count)?
        };
        let offset = match early_offset {
            None => self.after("offset", Self::row_count)?,
            given => given,
        };
        Ok(Paging { order_by, limit, offset })
    }

    fn row_count(&mut self) -> Result<u64> {
        let span = self.here();
        let count: i64 = match self.eat_parameter()? {
            None => self.whole_number()?,
            Some(ExprKind::Literal(Literal::Number(digits) | Literal::Text(digits)))
                if let Ok(count @ 0..) = digits.parse() =>
            {
                count
            }
            Some(_) => return Err(Error::invalid("this parameter must be a whole number").at(span)),
        };
        self.eat_rows();
        Ok(count.unsigned_abs())
    }

    fn eat_rows(&mut self) -> bool {
        self.eat_words("rows") || self.eat_words("row")
    }
}

fn paging_of(query: &mut Query) -> &mut Paging {
    match &mut query.body {
        Body::Select(select) => &mut select.paging,
        Body::Set(set) => &mut set.paging,
    }
}

fn select_all_from(query: Query) -> Query {
    let items = vec![Item::Star { table: None, star: Ident::new("*") }];
    let from = Some(Relation::Subquery { query: Box::new(query), alias: None });
    Select { items, from, ..Select::default() }.into()
}

//! Prints expressions, with parentheses wherever two dialects could read them differently.

use super::{Dialect, Printer, dialect::standard_interval};
use crate::{
    AggregateFunction, ScalarFunction, Type,
    ast::{
        Aggregate, BinaryOp, Case, Expr, ExprKind, FrameBound, Ident, Literal, Truth, Window,
        WindowFunction,
    },
};

/// Engines parse a run of ANDs or ORs into a tree as tall as the run is long, so a longer run
/// than this is printed as two halves.
const LONGEST_RUN: usize = 16;

/// The precedence that all dialects share, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Predicate,
    Concat,
    Sum,
    Product,
    Sign,
    Atom,
}

fn level(expr: &Expr) -> Level {
    match &expr.kind {
        ExprKind::Or(_) => Level::Or,
        ExprKind::And(_) => Level::And,
        ExprKind::Not(_) => Level::Not,
        ExprKind::Is { .. }
        | ExprKind::Between { .. }
        | ExprKind::InList { .. }
        | ExprKind::InQuery { .. } => Level::Predicate,
        ExprKind::Binary { op, .. } => match op {
            BinaryOp::Concat => Level::Concat,
            BinaryOp::Add | BinaryOp::Subtract => Level::Sum,
            BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::Remainder => Level::Product,
            // These print their own parentheses.
            BinaryOp::DistinctFrom | BinaryOp::NotDistinctFrom => Level::Atom,
            _ => Level::Predicate,
        },
        ExprKind::Negate(_) => Level::Sign,
        _ => Level::Atom,
    }
}

impl BinaryOp {
    /// The operator as SQL spells it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Concat => "||",
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
            Self::DistinctFrom => "IS DISTINCT FROM",
            Self::NotDistinctFrom => "IS NOT DISTINCT FROM",
            Self::Like => "LIKE",
            Self::NotLike => "NOT LIKE",
            Self::ILike => "ILIKE",
            Self::NotILike => "NOT ILIKE",
        }
    }
}

impl Printer {
    pub(super) fn exprs(&mut self, exprs: &[Expr]) {
        self.list(exprs, ", ", Self::expr);
    }

    pub(super) fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Literal(literal) => self.literal(literal),
            ExprKind::Column { table, name } => {
                self.qualifier(table.as_ref());
                self.name(name);
            }
            ExprKind::Path(parts) => {
                self.push("@");
                self.names(parts, ".");
            }
            ExprKind::TableColumn(name) => self.call("column", |p| p.name(name)),
            ExprKind::Negate(operand) => {
                self.push("-");
                self.at_least(Level::Atom, operand);
            }
            ExprKind::Not(operand) => {
                self.push("NOT ");
                self.at_least(Level::Atom, operand);
            }
            ExprKind::And(all) => self.run_of(all, " AND "),
            ExprKind::Or(any) => self.run_of(any, " OR "),
            ExprKind::Binary { left, op, right } => self.binary(level(expr), left, *op, right),
            ExprKind::Is { expr, negated, truth } => {
                self.at_least(Level::Sum, expr);
                self.push(if *negated { " IS NOT " } else { " IS " });
                self.push(match truth {
                    Truth::Null => "NULL",
                    Truth::True => "TRUE",
                    Truth::False => "FALSE",
                });
            }
            ExprKind::Between { expr, negated, low, high } => {
                self.predicate(expr, *negated, "BETWEEN ");
                self.at_least(Level::Sum, low);
                self.push(" AND ");
                self.at_least(Level::Sum, high);
            }
            ExprKind::InList { expr, negated, list } => {
                self.predicate(expr, *negated, "IN ");
                self.parenthesised(|p| p.exprs(list));
            }
            ExprKind::InQuery { expr, negated, query } => {
                self.predicate(expr, *negated, "IN ");
                self.subquery(query);
            }
            ExprKind::Exists(query) => {
                self.push("EXISTS ");
                self.subquery(query);
            }
            ExprKind::Subquery(query) => self.subquery(query),
            ExprKind::Case(case) => self.case(case),
            ExprKind::Cast { expr, to, lenient } => {
                self.cast(if *lenient { "try_cast" } else { "cast" }, |p| p.expr(expr), *to);
            }
            ExprKind::DateTrunc(grain, time) => self.call("date_trunc", |p| {
                p.text(grain.name());
                p.push(", ");
                p.expr(time);
            }),
            ExprKind::Period(grain, time) => self.call("date_trunc", |p| {
                p.text(&grain.text);
                p.push(", ");
                p.expr(time);
            }),
            ExprKind::Extract(part, time) => self.call("extract", |p| {
                p.push_upper(part.name());
                p.push(" FROM ");
                p.expr(time);
            }),
            ExprKind::Call(ScalarFunction::GenerateSeries, args) if self.dialect.is_some() => {
                self.call("unnest", |p| p.call("series", |p| p.exprs(args)));
            }
            ExprKind::Call(function, args) => {
                let name = match (self.dialect, function) {
                    (Some(Dialect::DataFusion), ScalarFunction::Sign) => "signum",
                    _ => function.name(),
                };
                self.call(name, |p| p.exprs(args));
            }
            ExprKind::Aggregate(aggregate) => self.aggregate(aggregate),
            ExprKind::Window(window) => self.window(window),
            ExprKind::Metric(name) => self.call("agg", |p| p.name(name)),
            ExprKind::Sourced(source, aggregate) => self.call("sourced", |p| {
                p.name(source);
                p.push(", ");
                p.expr(aggregate);
            }),
            ExprKind::Filter { metrics, condition } => {
                match metrics.kind {
                    ExprKind::Aggregate(_) => self.parenthesised(|p| p.expr(metrics)),
                    _ => self.at_least(Level::Atom, metrics),
                }
                self.filter(condition);
            }
            ExprKind::Time(function, metrics) => self.time_function(function, metrics),
            ExprKind::Followed(followed) => self.followed(followed),
            ExprKind::Native(form, parts) => self.native(form, parts),
        }
    }

    fn native(&mut self, form: &'static str, parts: &[Expr]) {
        let mut pieces = form.split('{');
        self.push(pieces.next().unwrap_or_default());
        for (number, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            let part = number.parse().ok().and_then(|number: usize| parts.get(number));
            self.at_least(Level::Atom, part.expect("a form has all its parts"));
            self.push(rest);
        }
    }

    pub(super) fn qualifier(&mut self, table: Option<&Ident>) {
        if let Some(table) = table {
            self.name(table);
            self.push(".");
        }
    }

    fn at_least(&mut self, least: Level, expr: &Expr) {
        if level(expr) >= least { self.expr(expr) } else { self.parenthesised(|p| p.expr(expr)) }
    }

    fn run_of(&mut self, operands: &[Expr], connective: &str) {
        if self.dialect.is_some() && operands.len() > LONGEST_RUN {
            let (first, second) = operands.split_at(operands.len() / 2);
            self.list(&[first, second], connective, |p, half| {
                p.parenthesised(|p| p.run_of(half, connective));
            });
        } else {
            self.list(operands, connective, |p, operand| p.at_least(Level::Not, operand));
        }
    }

    fn binary(&mut self, own: Level, left: &Expr, op: BinaryOp, right: &Expr) {
        let (left_least, right_least) = match own {
            Level::Concat if level(left) == Level::Concat => (Level::Concat, Level::Atom),
            Level::Concat => (Level::Atom, Level::Atom),
            Level::Sum => (Level::Sum, Level::Product),
            Level::Product => (Level::Product, Level::Sign),
            _ => (Level::Sum, Level::Sum),
        };
        let print = |p: &mut Self| {
            p.at_least(left_least, left);
            p.out.extend([" ", op.symbol(), " "]);
            p.at_least(right_least, right);
        };
        if own == Level::Atom { self.parenthesised(print) } else { print(self) }
    }

    fn predicate(&mut self, subject: &Expr, negated: bool, keyword: &str) {
        self.at_least(Level::Sum, subject);
        self.push(if negated { " NOT " } else { " " });
        self.push(keyword);
    }

    pub(super) fn call(&mut self, name: &'static str, arguments: impl FnOnce(&mut Self)) {
        self.push_upper(name);
        self.parenthesised(arguments);
    }

    pub(super) fn literal(&mut self, literal: &Literal) {
        match literal {
            Literal::Null => self.push("NULL"),
            Literal::Boolean(value) => self.push(if *value { "TRUE" } else { "FALSE" }),
            Literal::Number(digits) => self.push(digits),
            Literal::Text(text) => self.text(text),
            Literal::Typed(ty, text) if self.dialect.is_none() || *ty == Type::Date => {
                self.push(&format!("{ty} "));
                self.text(text);
            }
            Literal::Typed(ty, text) => self.cast("cast", |p| p.text(text), *ty),
            Literal::Interval(interval) => self.push(&match self.dialect {
                Some(Dialect::Trino | Dialect::Spark) => standard_interval(*interval),
                _ => format!("INTERVAL '{interval}'"),
            }),
        }
    }

    fn cast(&mut self, name: &'static str, value: impl FnOnce(&mut Self), to: Type) {
        self.call(name, |p| {
            value(p);
            p.push(" AS ");
            p.push(&p.dialect.map_or_else(|| to.to_string(), |dialect| dialect.type_name(to)));
        });
    }

    fn case(&mut self, case: &Case) {
        let mut part = |keyword: &str, expr: Option<&Expr>| {
            if let Some(expr) = expr {
                self.push(keyword);
                self.expr(expr);
            }
        };
        part("CASE ", case.operand.as_ref());
        for (index, (when, then)) in case.branches.iter().enumerate() {
            let opens = index == 0 && case.operand.is_none();
            part(if opens { "CASE WHEN " } else { " WHEN " }, Some(when));
            part(" THEN ", Some(then));
        }
        part(" ELSE ", case.otherwise.as_ref());
        self.push(" END");
    }

    fn aggregate(&mut self, aggregate: &Aggregate) {
        let name = match (self.dialect, aggregate.function) {
            (
                Some(Dialect::DataFusion | Dialect::Trino),
                AggregateFunction::ApproxCountDistinct,
            ) => "approx_distinct",
            (_, function) => function.name(),
        };
        self.call(name, |p| {
            p.push(if aggregate.distinct { "DISTINCT " } else { "" });
            if aggregate.args.is_empty() { p.push("*") } else { p.exprs(&aggregate.args) }
        });
        if let Some(condition) = &aggregate.filter {
            self.filter(condition);
        }
    }

    fn filter(&mut self, condition: &Expr) {
        self.push(" FILTER (WHERE ");
        self.expr(condition);
        self.push(")");
    }

    fn window(&mut self, window: &Window) {
        match &window.function {
            WindowFunction::Aggregate(aggregate) => self.aggregate(aggregate),
            WindowFunction::Ranking(function, args) => {
                self.call(function.name(), |p| p.exprs(args))
            }
        }
        self.push(" OVER (");
        let mut gap = "";
        if !window.partition_by.is_empty() {
            self.push("PARTITION BY ");
            self.exprs(&window.partition_by);
            gap = " ";
        }
        if !window.order_by.is_empty() {
            self.push(gap);
            self.order_by(&window.order_by);
            gap = " ";
        }
        if let Some(frame) = &window.frame {
            self.push(gap);
            self.push(if frame.by_value { "RANGE BETWEEN " } else { "ROWS BETWEEN " });
            self.list(&[&frame.start, &frame.end], " AND ", |p, bound| p.frame_bound(bound));
        }
        self.push(")");
    }

    fn frame_bound(&mut self, bound: &FrameBound) {
        let (distance, direction) = match bound {
            FrameBound::CurrentRow => return self.push("CURRENT ROW"),
            FrameBound::Preceding(distance) => (distance, " PRECEDING"),
            FrameBound::Following(distance) => (distance, " FOLLOWING"),
        };
        match distance {
            Some(distance) => self.literal(distance),
            None => self.push("UNBOUNDED"),
        }
        self.push(direction);
    }
}

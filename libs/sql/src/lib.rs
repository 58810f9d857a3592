//! MinervaSQL as a syntax tree: its parser, limits and printer.
//!
//! The tree can hold only what Noctua understands, so other dialects' syntax is refused by the
//! parser and cannot reach an engine. All SQL that Noctua emits is built as a tree and printed
//! here, which is what keeps users' text text.

pub mod ast;
mod error;
mod function;
mod interval;
mod limits;
mod parse;
mod print;
mod schema;
mod suggest;
mod time;

pub use error::{Error, ErrorKind, Span};
pub use function::{AggregateFunction, RankingFunction, ScalarFunction};
pub use interval::Interval;
pub use limits::{MAX_DEPTH, MAX_SQL_BYTES, STACK_BYTES};
pub use parse::{outline, parse, parse_expr, parse_with};
pub use print::{Dialect, TrinoQuery};
pub use schema::{Column, Schemas, TableName, TableSchema, Type};
pub use suggest::{did_you_mean, nearest};
pub use time::{DatePart, Grain};

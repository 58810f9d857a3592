//! The syntax tree.
//!
//! Nodes remember where they were written, but places take no part in equality: two trees are
//! equal when they say the same. `Display` prints MinervaSQL that parses back to an equal tree.

#![expect(missing_docs, reason = "fields and variants are named after the SQL that they hold")]

mod build;
mod expr;
mod ident;
mod query;
mod walk;

pub use expr::{
    Aggregate, BinaryOp, Case, Expr, ExprKind, Followed, Frame, FrameBound, Literal, TimeFunction,
    Truth, Window, WindowFunction,
};
pub use ident::Ident;
pub use query::{
    Alias, Body, Cte, GroupBy, Item, Join, JoinCondition, JoinKind, OrderBy, Paging, Query,
    Relation, Select, SetOperation, SetOperator, Setting, Statement,
};

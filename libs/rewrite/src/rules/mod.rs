//! The rules, in the order that they run. Each takes a tree and leaves one that gives the same
//! rows, and that is still MinervaSQL after every rule but [`bind`].

mod normalise;

mod choose_source;

mod resolve_names;

mod expand_metrics;

mod split;

pub(crate) mod join_dimensions;

pub(crate) mod bind;

use noctua_sql::ast::Query;

use crate::{Result, context::Context};

pub(crate) struct Rule {
    pub(crate) name: &'static str,
    pub(crate) apply: fn(&mut Query, &Context<'_>) -> Result<()>,
}

/// The rules that hold whichever tables serve the query.
pub(crate) const LOGICAL: &[Rule] = &[
    Rule { name: "normalise", apply: normalise::normalise },
    Rule { name: "choose_source", apply: choose_source::choose_source },
    Rule { name: "resolve_names", apply: resolve_names::resolve_names },
    Rule { name: "expand_metrics", apply: expand_metrics::expand_metrics },
    Rule { name: "split", apply: split::split },
];

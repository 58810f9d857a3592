//! The rules, in the order that they run. Each takes a tree and leaves one that gives the same
//! rows, and that is still MinervaSQL after every rule but [`bind`].

mod normalise;

mod choose_source;

mod resolve_names;

pub(crate) mod expand_metrics;

mod read_clock;

mod grouping_sets;

mod split;
mod time;

mod conversions;

mod watermark;

pub(crate) mod policies;

pub(crate) mod join_dimensions;

pub(crate) mod join_calendars;

pub(crate) mod bind;

use noctua_sql::ast::Query;

use crate::{Result, context::Context, scan::Joined};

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
    Rule { name: "read_clock", apply: read_clock::read_clock },
    Rule { name: "grouping_sets", apply: grouping_sets::grouping_sets },
    Rule { name: "split", apply: split::split },
    Rule { name: "conversions", apply: conversions::conversions },
    Rule { name: policies::NAME, apply: policies::apply_policies },
    Rule { name: "cut_at_watermark", apply: watermark::cut_at_watermark },
];

/// The rules that a query needs which reads no magic table.
pub(crate) fn plain(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    normalise::normalise(query, cx)?;
    grouping_sets::grouping_sets(query, cx)
}

/// Takes a query through every rule, to be read live, and gives the types of its columns.
pub(crate) fn live(query: &mut Query, cx: &Context<'_>) -> Result<Vec<bind::Ty>> {
    LOGICAL.iter().try_for_each(|rule| (rule.apply)(query, cx))?;
    join_dimensions::join_dimensions(query, &[], &mut Joined::new(), cx)?;
    join_calendars::join_calendars(query, &mut Joined::new(), cx)?;
    bind::bind(query, cx)
}

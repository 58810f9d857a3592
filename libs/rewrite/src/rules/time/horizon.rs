//! How far the rows of a SELECT run when WHERE has no upper bound.
//!
//! A window gives rows up to the bucket of the newest event in any source. A SHIFT beside it gives
//! rows beyond that, and the window must have its value there too, without adding rows of its own.
//! So it runs on, and every part says which of its rows are [`DUE`].

use noctua_model::Source;
use noctua_sql::ast::Expr;

use super::{Stage, Treatment, reach};

/// The column that says whether a part's row is reason enough for a row of the answer.
pub(super) const DUE: &str = "__due";

pub(in crate::rules) struct Horizon<'m> {
    /// All of the SELECT's.
    pub(super) sources: Vec<&'m Source>,
    /// How many microseconds past the newest event its windows must run on.
    pub(super) lead: i64,
}

impl<'m> Horizon<'m> {
    pub(in crate::rules) fn new<'t>(
        sources: Vec<&'m Source>,
        treatments: impl Iterator<Item = &'t Treatment>,
    ) -> Self {
        let (windows, others): (Vec<_>, Vec<_>) =
            treatments.partition(|t| t.stages.iter().any(Stage::is_window));
        let lead = others.iter().map(|other| reach::forwards(&other.stages)).max();
        Self { sources, lead: lead.filter(|_| !windows.is_empty()).unwrap_or(0) }
    }

    /// The condition that a row which is joined from these parts is due, if any can fail it.
    pub(in crate::rules) fn is_due<'p>(
        &self,
        parts: impl Iterator<Item = &'p str>,
    ) -> Option<Expr> {
        Expr::any(parts.map(|part| Expr::qualified(part, DUE))).filter(|_| self.lead > 0)
    }
}

//! What the line editor knows of MinervaSQL: its words, and when a statement is over.

use std::collections::BTreeSet;

use noctua_api::v1::GetCatalogueResponse;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::statements;

const WORDS: &str = "AGG( AND BETWEEN BY DESC DISTINCT FILTER FROM GROUP HAVING LIMIT OFFSET ORDER \
                     RESET SELECT SET SETTINGS WHERE magic.all metric_time";
const GRAINS: [&str; 8] = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"];
const SETTINGS: [&str; 6] =
    ["source", "hybrid_denormalization", "watermark", "max_staleness", "time_zone", "cache"];

pub(super) struct Editing {
    metrics: Vec<String>,
    /// Everything that can stand outside `AGG(...)`.
    words: BTreeSet<String>,
}

impl Editing {
    pub(super) fn new(catalogue: GetCatalogueResponse) -> Self {
        let mut words: BTreeSet<_> = WORDS.split_whitespace().map(str::to_owned).collect();
        words.extend(GRAINS.map(|grain| format!("metric_time__{grain}")));
        for dimension in catalogue.dimensions {
            words.insert(format!("@{}", dimension.name.replace("__", ".")));
            words.insert(dimension.name);
            words.extend(dimension.event_sources.iter().map(|source| format!("magic.{source}")));
        }
        Self { metrics: catalogue.metrics.into_iter().map(|metric| metric.name).collect(), words }
    }

    /// Where the word at the end of `typed` starts, and what it may become.
    fn candidates(&self, typed: &str) -> (usize, Vec<String>) {
        let before = typed.trim_end_matches(|c: char| c.is_alphanumeric() || "_@.".contains(c));
        let start = typed[before.len()..].to_lowercase();
        let context = before.trim_end().to_uppercase();
        let follows = |words: &[&str]| {
            words.contains(
                &context.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(""),
            )
        };
        let pool: Vec<&str> = if context.ends_with("AGG(") || context.ends_with("MEASURE(") {
            self.metrics.iter().map(String::as_str).collect()
        } else if follows(&["SET", "RESET", "SETTINGS"]) {
            SETTINGS.to_vec()
        } else {
            self.words.iter().map(String::as_str).collect()
        };
        let matching = pool.into_iter().filter(|word| word.to_lowercase().starts_with(&start));
        (before.len(), matching.map(str::to_owned).collect())
    }
}

impl Completer for Editing {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.candidates(&line[..cursor]))
    }
}

impl Validator for Editing {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let input = context.input();
        Ok(if statements::is_quit(input) || statements::split(input).complete {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl Hinter for Editing {
    type Hint = String;
}

impl Highlighter for Editing {}

impl Helper for Editing {}

#[cfg(test)]
mod tests {
    use noctua_api::v1::{Dimension, Metric};

    use super::*;

    #[test]
    fn completes_what_can_stand_at_the_cursor() {
        let editing = Editing::new(GetCatalogueResponse {
            metrics: vec![Metric { name: "guests".to_owned(), ..Default::default() }],
            dimensions: vec![Dimension {
                name: "guest__country".to_owned(),
                event_sources: vec!["bookings".to_owned()],
                ..Default::default()
            }],
            ..Default::default()
        });
        let cases: [(&str, usize, &[&str]); 7] = [
            ("sel", 0, &["SELECT"]),
            ("SELECT 'é', agg( GU", 18, &["guests"]),
            ("SELECT gu", 7, &["guest__country"]),
            ("SELECT @guest.c", 7, &["@guest.country"]),
            ("FROM magic.", 5, &["magic.all", "magic.bookings"]),
            ("set so", 4, &["source"]),
            ("OFFSET sel", 7, &["SELECT"]),
        ];
        for (typed, start, words) in cases {
            let (at, found) = editing.candidates(typed);
            assert_eq!(at, start, "{typed}");
            assert_eq!(found, words, "{typed}");
        }
    }
}

//! What the rewriter answers.

use noctua_rewrite::{Analysis, KeyCheck, Outcome, Physical, Step, WantedTable};

use super::{all, read_settings, required, settings, try_all};
use crate::v1::analyze_response;
use crate::{Error, v1};

impl From<Outcome> for v1::AnalyzeResponse {
    fn from(outcome: Outcome) -> Self {
        let outcome = match outcome {
            Outcome::Analysis(analysis) => analyze_response::Outcome::Analysis(v1::Analysis {
                needs: all(analysis.needs),
                shapes: all(analysis.shapes),
                metrics: (analysis.metrics.into_iter())
                    .map(|(event_source, metrics)| v1::SourceMetrics {
                        event_source,
                        metrics: all(metrics),
                    })
                    .collect(),
                tables: all(analysis.tables),
                settings: settings(&analysis.settings.pairs()),
                steps: all(analysis.steps),
            }),
            Outcome::NeedsSchemas(tables) => {
                analyze_response::Outcome::Wanted(v1::WantedTables { tables: all(tables) })
            }
        };
        Self { outcome: Some(outcome) }
    }
}

impl TryFrom<v1::AnalyzeResponse> for Outcome {
    type Error = Error;

    fn try_from(response: v1::AnalyzeResponse) -> Result<Self, Error> {
        Ok(match required(response.outcome, "outcome")? {
            analyze_response::Outcome::Analysis(analysis) => Self::Analysis(Analysis {
                needs: try_all(analysis.needs)?,
                shapes: try_all(analysis.shapes)?,
                metrics: (analysis.metrics.into_iter())
                    .map(|read| (read.event_source, read.metrics.into_iter().collect()))
                    .collect(),
                tables: all(analysis.tables),
                settings: read_settings(analysis.settings)?,
                steps: all(analysis.steps),
            }),
            analyze_response::Outcome::Wanted(wanted) => {
                Self::NeedsSchemas(try_all(wanted.tables)?)
            }
        })
    }
}

impl From<WantedTable> for v1::WantedTable {
    fn from(wanted: WantedTable) -> Self {
        Self { table: Some(wanted.name.into()), span: wanted.span.map(Into::into) }
    }
}

impl TryFrom<v1::WantedTable> for WantedTable {
    type Error = Error;

    fn try_from(wanted: v1::WantedTable) -> Result<Self, Error> {
        Ok(Self {
            name: required(wanted.table, "table")?.into(),
            span: wanted.span.map(Into::into),
        })
    }
}

impl From<Step> for v1::Step {
    fn from(Step { rule, sql }: Step) -> Self {
        Self { rule, sql }
    }
}

impl From<v1::Step> for Step {
    fn from(v1::Step { rule, sql }: v1::Step) -> Self {
        Self { rule, sql }
    }
}

impl From<Physical> for v1::BindResponse {
    fn from(Physical { sql, columns, key_checks, is_volatile: volatile, steps }: Physical) -> Self {
        Self { sql, columns, key_checks: all(key_checks), steps: all(steps), volatile }
    }
}

impl TryFrom<v1::BindResponse> for Physical {
    type Error = Error;

    fn try_from(response: v1::BindResponse) -> Result<Self, Error> {
        let v1::BindResponse { sql, columns, key_checks, steps, volatile: is_volatile } = response;
        Ok(Self { sql, columns, key_checks: all(key_checks), is_volatile, steps: all(steps) })
    }
}

impl From<KeyCheck> for v1::KeyCheck {
    fn from(KeyCheck { dimension_source, tables, versioned, key, sql }: KeyCheck) -> Self {
        Self { dimension_source, tables: all(tables), versioned, key, sql }
    }
}

impl From<v1::KeyCheck> for KeyCheck {
    fn from(v1::KeyCheck { dimension_source, tables, versioned, key, sql }: v1::KeyCheck) -> Self {
        Self { dimension_source, tables: all(tables), versioned, key, sql }
    }
}

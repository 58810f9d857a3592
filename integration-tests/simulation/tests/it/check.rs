//! Asks one query of every source that might serve it, and compares each answer with the oracle's.

use std::fmt;

use chrono::Utc;
use noctua_api::{Error, ErrorKind};

use crate::query::{Query, Watermark};
use crate::tally::Tally;
use crate::value::{Value, list};
use crate::world::World;

/// How many rows of a difference are shown.
const SHOWN: usize = 6;

/// The settings that say what may serve a query.
#[derive(Clone, Debug)]
pub(crate) struct Way {
    pub(crate) source: String,
    pub(crate) is_hybrid_allowed: bool,
    /// Whether it is a failure if this source cannot serve.
    pub(crate) must_serve: bool,
}

#[derive(Debug)]
pub(crate) enum Fault {
    /// The rows that only one side has.
    WrongRows {
        served_by: Vec<String>,
        missing: Vec<Vec<Value>>,
        extra: Vec<Vec<Value>>,
    },
    /// Not the watermark that the first way reported.
    WrongWatermark {
        expected: Option<Value>,
        found: Option<Value>,
    },
    Failed(Error),
}

pub(crate) struct Mismatch {
    sql: String,
    way: Way,
    pub(crate) fault: Fault,
}

impl Way {
    pub(crate) fn of(source: &str, must_serve: bool) -> Self {
        Self { source: source.into(), is_hybrid_allowed: true, must_serve }
    }

    fn sql(&self, query: &Query) -> String {
        let hybrid = if self.is_hybrid_allowed { "" } else { ", hybrid_denormalization = false" };
        format!("{query}, source = '{}'{hybrid}", self.source)
    }
}

impl World {
    /// Live, then each dataset of the query's sources by name, then the selector's own choice.
    pub(crate) fn ways(&mut self, query: &Query) -> Vec<Way> {
        let sources = query.sources();
        let datasets = self.model.datasets.iter().filter(|it| sources.contains(&it.source));
        let mut ways = vec![Way::of("live", true)];
        ways.extend(datasets.map(|dataset| Way::of(&dataset.name, false)));
        ways.push(match self.dice.within(0..=9) {
            0 => Way::of(self.dice.one_of(&["rollup", "dimension_set"]), false),
            1 => Way { is_hybrid_allowed: false, ..Way::of("auto", true) },
            _ => Way::of("auto", true),
        });
        ways
    }

    /// The first mismatch, on as simple a query as still shows it.
    pub(crate) async fn check(
        &self,
        query: &Query,
        ways: &[Way],
        tally: &mut Tally,
    ) -> Option<Mismatch> {
        let mut found = self.compare(query, ways, tally).await.err()?;
        // Live stays first, since it gives the watermark.
        let ways = [Way::of("live", true), found.way.clone()];
        let mut untried = query.simpler();
        while let Some(simpler) = untried.pop() {
            if let Err(again) = self.compare(&simpler, &ways, &mut Tally::default()).await
                && again.fault.is_like(&found.fault)
            {
                (found, untried) = (again, simpler.simpler());
            }
        }
        Some(*found)
    }

    async fn compare(
        &self,
        query: &Query,
        ways: &[Way],
        tally: &mut Tally,
    ) -> Result<(), Box<Mismatch>> {
        tally.query(query);
        // Where files' bounds tell nothing the watermark is now, which moves between answers.
        let began = Some(Value::Instant(Utc::now().naive_utc()));
        let is_now = |watermark: &Option<Value>| *watermark >= began;
        let mut oracle = None;
        for way in ways {
            let sql = way.sql(query);
            let mismatch = |fault| Box::new(Mismatch { sql: sql.clone(), way: way.clone(), fault });
            let answer = match self.services.ask(sql.clone()).await {
                Err(error) if error.kind == ErrorKind::NoSource && !way.must_serve => {
                    tally.refusal();
                    continue;
                }
                outcome => outcome.map_err(|error| mismatch(Fault::Failed(error)))?,
            };
            let (watermark, expected) = oracle.get_or_insert_with(|| {
                let cut = match &query.watermark {
                    Watermark::Off => None,
                    Watermark::Oldest => answer.watermark.as_ref(),
                    Watermark::At(time) => Some(time),
                };
                (answer.watermark.clone(), self.expected(query, cut))
            });
            if answer.watermark != *watermark && !(is_now(&answer.watermark) && is_now(watermark)) {
                let (expected, found) = (watermark.clone(), answer.watermark);
                return Err(mismatch(Fault::WrongWatermark { expected, found }));
            }
            tally.answer(&answer);
            let (missing, extra) = difference(expected.clone(), answer.rows, query.key_columns());
            if !missing.is_empty() || !extra.is_empty() {
                let served_by = answer.served_by;
                return Err(mismatch(Fault::WrongRows { served_by, missing, extra }));
            }
        }
        Ok(())
    }
}

/// The rows that only `expected` has, and those that only `found` has.
fn difference(
    mut expected: Vec<Vec<Value>>,
    found: Vec<Vec<Value>>,
    keys: usize,
) -> (Vec<Vec<Value>>, Vec<Vec<Value>>) {
    expected.sort();
    let mut extra = Vec::new();
    for row in found {
        let agrees = |other: &[Value]| {
            other.len() == row.len() && other.iter().zip(&row).all(|(a, b)| a.agrees_with(b))
        };
        match expected.binary_search_by(|other| other[..keys].cmp(&row[..keys])) {
            Ok(index) if agrees(&expected[index]) => drop(expected.remove(index)),
            _ => extra.push(row),
        }
    }
    extra.sort();
    (expected, extra)
}

impl Fault {
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Failed(a), Self::Failed(b)) => a.message.get(..20) == b.message.get(..20),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.sql)?;
        match &self.fault {
            Fault::Failed(error) => writeln!(f, "failed: {error}"),
            Fault::WrongWatermark { expected, found } => {
                writeln!(f, "has the watermark {found:?}, but live has {expected:?}")
            }
            Fault::WrongRows { served_by, missing, extra } => {
                writeln!(f, "was served by: {}", list(served_by))?;
                for (whose, rows) in [("the oracle", missing), ("Noctua", extra)] {
                    writeln!(f, "rows that only {whose} has: {}", rows.len())?;
                    rows.iter().take(SHOWN).try_for_each(|row| writeln!(f, "  {}", list(row)))?;
                }
                Ok(())
            }
        }
    }
}

//! The registry of automatic datasets: those that no model declares.
//!
//! It says which datasets there are. Whether one is right for a query is still for its lineage to say.

use chrono::{DateTime, Utc};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Result, State};

/// An automatic dataset, or one that was lately given up.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// What queries and commands call it.
    pub name: String,
    /// What it holds, encoded.
    pub contents: Vec<u8>,
    /// How far it has got.
    pub stage: Stage,
    /// When it reached that stage.
    pub since: DateTime<Utc>,
    /// Its rows, as far as they were known then.
    pub rows: u64,
    /// Its bytes, likewise.
    pub bytes: u64,
    /// What it was built for.
    pub forecast: Forecast,
}

/// How far an automatic dataset has got. Only one that is ready serves queries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Its build has begun.
    Building,
    /// It was built within the budget.
    Ready,
    /// Its build was stopped for passing the budget.
    Outgrown,
    /// Its build failed.
    Failed,
    /// No query used it, although it seemed to fit some.
    Unused,
}

/// What a dataset was expected to do, to hold against what it does.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Forecast {
    /// The share of their work that it was to save the scans that it was built for.
    pub saving: f64,
    /// How long one of them took without it, on average.
    pub former_seconds: f64,
    /// How many bytes one of them read.
    pub former_bytes: f64,
}

impl Stage {
    const ALL: [Self; 5] =
        [Self::Building, Self::Ready, Self::Outgrown, Self::Failed, Self::Unused];

    fn name(self) -> &'static str {
        match self {
            Self::Building => "building",
            Self::Ready => "ready",
            Self::Outgrown => "outgrown",
            Self::Failed => "failed",
            Self::Unused => "unused",
        }
    }
}

impl State {
    /// The whole registry, by name.
    pub async fn registry(&self) -> Result<Vec<Entry>> {
        let sql = "SELECT name, contents, stage, since, size_rows, size_bytes, expected_saving,
                       former_seconds, former_bytes
                   FROM noctua_registry ORDER BY name";
        let rows = sqlx::query(sql).fetch_all(&self.pool).await?;
        Ok(rows.iter().map(entry).collect::<Result<_, _>>()?)
    }

    /// Adds an entry, in place of any of its name.
    pub async fn register(&self, entry: &Entry) -> Result<()> {
        let signed = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        sqlx::query(
            "INSERT INTO noctua_registry (name, contents, stage, since, size_rows, size_bytes,
                 expected_saving, former_seconds, former_bytes)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
             ON CONFLICT (name) DO UPDATE SET contents = $2, stage = $3, since = $4, size_rows = $5,
                 size_bytes = $6, expected_saving = $7, former_seconds = $8, former_bytes = $9",
        )
        .bind(&entry.name)
        .bind(&entry.contents)
        .bind(entry.stage.name())
        .bind(entry.since.timestamp_millis())
        .bind(signed(entry.rows))
        .bind(signed(entry.bytes))
        .bind(entry.forecast.saving)
        .bind(entry.forecast.former_seconds)
        .bind(entry.forecast.former_bytes)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Removes the entry of this name, if there is one.
    pub async fn unregister(&self, name: &str) -> Result<()> {
        let sql = "DELETE FROM noctua_registry WHERE name = $1";
        sqlx::query(sql).bind(name).execute(&self.pool).await?;
        Ok(())
    }
}

fn entry(row: &AnyRow) -> sqlx::Result<Entry> {
    let count = |column| row.try_get::<i64, _>(column).map(i64::unsigned_abs);
    let stage: String = row.try_get("stage")?;
    let stage = Stage::ALL.into_iter().find(|known| known.name() == stage);
    Ok(Entry {
        name: row.try_get("name")?,
        contents: row.try_get("contents")?,
        stage: stage.ok_or_else(|| sqlx::Error::Decode("an unknown stage".into()))?,
        since: DateTime::from_timestamp_millis(row.try_get("since")?).unwrap_or_default(),
        rows: count("size_rows")?,
        bytes: count("size_bytes")?,
        forecast: Forecast {
            saving: row.try_get("expected_saving")?,
            former_seconds: row.try_get("former_seconds")?,
            former_bytes: row.try_get("former_bytes")?,
        },
    })
}

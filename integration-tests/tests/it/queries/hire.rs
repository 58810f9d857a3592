//! The project that the cases run on, loaded with the twins' rows.

use super::read;
use super::twin::Twin;
use crate::project::Project;

/// For each table of events: how it is partitioned, and which rows come late. Some of those fall
/// among older ones, some after them, and some have no time.
const EVENTS: [(&str, &str, &str); 4] = [
    (
        "trips",
        "month(started_at)",
        "id % 2 AND (started_at BETWEEN '2024-02-20' AND '2024-03' OR started_at IS NULL) \
         OR started_at > '2024-04-20'",
    ),
    (
        "repairs",
        "month(done_on)",
        "done_on = '2024-01-20' AND part = 'tyre' OR done_on > '2024-04'",
    ),
    ("counts", "year(counted_on)", "counted_on BETWEEN '2024-01-30' AND '2024-02-02'"),
    ("pings", "year(pinged_at)", "pinged_at > '2024-11-03T06:10'"),
];

/// The model, with no tables.
pub(super) fn empty() -> Project {
    let project = Project::new();
    project.write("noctua.yaml", "refresh: {every: never}");
    for file in ["model/hire.yaml", "model/time.yaml", "model/datasets.yaml"] {
        project.write(file, read(file));
    }
    project
}

/// Loads all but the late rows, calls `between`, and loads those.
pub(super) async fn loaded(between: impl FnOnce(&Project)) -> Project {
    let (project, mut twin) = (empty(), Twin::new().await.unwrap());
    for table in twin.tables().await {
        let (early, flags) = match EVENTS.iter().find(|(name, ..)| *name == table) {
            Some((_, by, late)) => (format!("({late}) IS NOT TRUE"), vec!["--partition-by", by]),
            None => ("TRUE".to_owned(), Vec::new()),
        };
        project.load(&format!("hire.{table}"), &twin.csv(&table, &early).await, &flags);
    }
    between(&project);
    for (table, _, late) in EVENTS {
        project.load(&format!("hire.{table}"), &twin.csv(table, late).await, &[]);
    }
    project
}

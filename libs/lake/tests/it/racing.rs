//! Writers that share a catalog but, like separate processes, no connection or cache.

use arrow::array::RecordBatch;
use futures::stream;
use noctua_lake::{CatalogConfig, Committed, Error, Lake, Mode, Precondition, WriteOptions};

use crate::fixture::{FEBRUARY, Fixture, JANUARY, batch, options, sales, write};

/// Writes `ours`, with another writer's commit landing after the write has been planned.
async fn overtaken(
    fixture: &Fixture,
    ours: (WriteOptions, RecordBatch),
    theirs: (WriteOptions, RecordBatch),
) -> Result<Committed, Error> {
    let other = Lake::open(&fixture.config).await.unwrap();
    let (options, rows) = ours;
    let batches = stream::once(async {
        write(&other, theirs.0, theirs.1).await?;
        Ok(rows.clone())
    });
    fixture.lake.write(&sales(), options, &rows.schema(), batches).await
}

fn append(id: i64, at: &str) -> (WriteOptions, RecordBatch) {
    (options(Mode::Append, "month(at)"), batch(&[(id, None, at)]))
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_start_together_on_an_empty_folder_all_land() {
    let mut fixture = Fixture::new().await;
    fixture.config = CatalogConfig::in_folder(&fixture.folder.path().join("new"));
    let writers = (0..6).map(|id| {
        let config = fixture.config.clone();
        tokio::spawn(async move {
            let (options, rows) = append(id, JANUARY);
            write(&Lake::open(&config).await?, options, rows).await
        })
    });
    let outcomes = futures::future::try_join_all(writers).await.unwrap();
    let creators = outcomes.into_iter().filter(|outcome| outcome.as_ref().unwrap().created);
    assert_eq!(creators.count(), 1);
    assert_eq!(fixture.ids().await, [0, 1, 2, 3, 4, 5]);
    assert_eq!(fixture.summary("total-records").await, "6");
}

#[tokio::test]
async fn a_replacement_also_replaces_what_overtook_it() {
    let fixture = Fixture::new().await;
    fixture.write(Mode::Append, "month(at)", &[(1, None, JANUARY)]).await;
    let ours = (options(Mode::ReplacePartitions, ""), batch(&[(4, None, JANUARY)]));
    let theirs = (options(Mode::Append, ""), batch(&[(2, None, JANUARY), (3, None, FEBRUARY)]));
    overtaken(&fixture, ours, theirs).await.unwrap();
    assert_eq!(fixture.ids().await, [3, 4]);

    let is_metadata =
        |path: &&std::path::PathBuf| path.extension().is_some_and(|extension| extension == "json");
    assert_eq!(
        fixture.files().iter().filter(is_metadata).count(),
        3,
        "the lost attempt's files are removed"
    );
}

#[tokio::test]
async fn a_precondition_makes_an_overtaken_write_fail() {
    let fixture = Fixture::new().await;
    let guarded = |id, precondition| {
        let (options, rows) = append(id, JANUARY);
        (WriteOptions { precondition, ..options }, rows)
    };
    let outcome = overtaken(&fixture, guarded(10, Precondition::Absent), append(1, JANUARY)).await;
    assert!(matches!(outcome, Err(Error::Conflict { .. })));

    let pin = fixture.lake.pin(&sales()).await.unwrap();
    let outcome =
        overtaken(&fixture, guarded(11, Precondition::Unchanged(pin)), append(2, JANUARY)).await;
    assert!(matches!(outcome, Err(Error::Conflict { .. })));

    let (options, rows) =
        guarded(3, Precondition::Unchanged(fixture.lake.pin(&sales()).await.unwrap()));
    write(&fixture.lake, options, rows).await.unwrap();
    assert_eq!(fixture.ids().await, [1, 2, 3]);
}

#[tokio::test]
async fn files_are_not_added_to_a_table_whose_columns_changed() {
    let fixture = Fixture::new().await;
    let other_columns = batch(&[(1, None, JANUARY)]).project(&[2, 0]).unwrap();
    let outcome = overtaken(
        &fixture,
        append(2, JANUARY),
        (options(Mode::Append, "month(at)"), other_columns),
    )
    .await;
    assert!(outcome.unwrap_err().to_string().contains("other columns or partitioning"));
    assert_eq!(fixture.ids().await, [1]);
}

//! Writes that remove chosen files, and commit only if the table has not moved.

use arrow::array::Int64Array;
use iceberg::spec::Operation;
use noctua_lake::{Draft, Error, Mode, Pin, Touched};

use crate::fixture::{FEBRUARY, Fixture, JANUARY, MARCH, Sale, batch, options, sales};

async fn draft(fixture: &Fixture, rows: &[Sale<'_>]) -> Draft {
    let (rows, options) = (batch(rows), options(Mode::Append, ""));
    let mut draft = fixture.lake.draft(&sales(), options, &rows.schema()).await.unwrap();
    draft.push(&rows).await.unwrap();
    draft
}

async fn holding(fixture: &Fixture, id: i64) -> Pin {
    let values = Touched::of_array(&Int64Array::from(vec![id]));
    fixture.lake.narrow(&fixture.pin().await, "id", &values).await.unwrap()
}

async fn operation(fixture: &Fixture) -> Operation {
    fixture.table().await.metadata().current_snapshot().unwrap().summary().operation.clone()
}

#[tokio::test]
async fn the_operation_and_the_totals_follow_what_was_removed() {
    let fixture = Fixture::new().await;
    fixture.append(&[(1, None, JANUARY), (2, None, FEBRUARY)]).await;
    fixture.append(&[(3, None, MARCH)]).await;
    for (removed, rows, expected, ids) in [
        (1, &[(4, None, JANUARY)][..], Operation::Overwrite, &[2, 3, 4][..]),
        (3, &[], Operation::Delete, &[2, 4]),
        (99, &[(5, None, MARCH)], Operation::Append, &[2, 4, 5]),
    ] {
        let mut draft = draft(&fixture, rows).await;
        draft.remove(&holding(&fixture, removed).await).await.unwrap();
        let previewed = fixture.lake.counts(&draft.preview().await.unwrap()).await.unwrap();
        let committed = draft.commit().await.unwrap();
        assert_eq!((operation(&fixture).await, &*fixture.ids().await), (expected, ids));
        assert_eq!(fixture.lake.counts(&committed.pin).await.unwrap(), previewed);
        assert_eq!(fixture.summary("total-records").await, ids.len().to_string());
        assert_eq!(fixture.summary("total-files-size").await, previewed.bytes.to_string());
    }
}

#[tokio::test]
async fn removing_files_conflicts_with_a_commit_but_not_with_a_tag() {
    let fixture = Fixture::new().await;
    fixture.append(&[(1, None, JANUARY)]).await;
    let (stale, mut overtaken) =
        (holding(&fixture, 1).await, draft(&fixture, &[(2, None, MARCH)]).await);
    overtaken.remove(&stale).await.unwrap();
    let pin = fixture.append(&[(3, None, MARCH)]).await;
    let files = fixture.files();
    assert!(matches!(overtaken.commit().await, Err(Error::Conflict { .. })));
    assert_eq!(fixture.files(), files);

    let mut fresh = draft(&fixture, &[(2, None, MARCH)]).await;
    assert!(matches!(fresh.remove(&stale).await, Err(Error::Conflict { .. })));
    fresh.remove(&holding(&fixture, 1).await).await.unwrap();
    fixture.lake.retain(&sales(), pin.uuid, "job", &[pin.snapshot_id.unwrap()]).await.unwrap();
    fresh.commit().await.unwrap();
    assert_eq!(fixture.ids().await, [2, 3]);
}

#[tokio::test]
async fn files_that_the_table_no_longer_has_cannot_be_removed() {
    let fixture = Fixture::new().await;
    let start = fixture.append(&[(1, None, JANUARY)]).await;
    fixture.write(Mode::Replace, "", &[(2, None, JANUARY)]).await;
    let mut draft = draft(&fixture, &[(3, None, MARCH)]).await;
    draft.remove(&fixture.changes(&start).await.unwrap().before()).await.unwrap();
    assert!(matches!(draft.commit().await, Err(Error::Refused { .. })));
    assert_eq!(fixture.ids().await, [2]);
}

#[tokio::test]
async fn a_draft_that_was_read_and_dropped_leaves_nothing() {
    let fixture = Fixture::new().await;
    let mut draft = draft(&fixture, &[(1, None, JANUARY)]).await;
    assert_eq!(fixture.lake.counts(&draft.added().await.unwrap()).await.unwrap().rows, 1);
    draft.push(&batch(&[(2, None, MARCH)])).await.unwrap();
    let preview = draft.preview().await.unwrap();
    assert_eq!(fixture.lake.counts(&preview).await.unwrap().rows, 2);
    // As it would reach another process.
    assert!(fixture.lake.counts(&Pin { subset: None, ..preview }).await.is_err());
    drop(draft);
    assert!(fixture.files().is_empty() && fixture.lake.tables().await.unwrap().is_empty());
}

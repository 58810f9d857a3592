//! Leases, and what is remembered of datasets' tables.

use chrono::{DateTime, Utc};
use futures::future::try_join_all;
use noctua_sql::TableName;
use noctua_state::datasets::DatasetTable;
use uuid::Uuid;

use crate::Database;

fn at(second: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(second, 0).unwrap()
}

#[tokio::test]
async fn a_lease_has_one_holder_until_it_runs_out_or_is_released() {
    let database = Database::new().await;
    let state = database.open().await.unwrap();
    let (a, b) = (Uuid::new_v4(), Uuid::new_v4());
    let take =
        async |holder, now| state.take_lease("x", holder, at(now), at(now + 10)).await.unwrap();
    assert!(take(a, 0).await && !take(b, 9).await);
    assert!(take(a, 9).await && !take(b, 18).await, "renewed");
    assert!(take(b, 19).await && !take(a, 20).await, "run out");
    state.release_lease("x", a).await.unwrap();
    assert!(!take(a, 21).await, "not its own to release");
    state.release_lease("x", b).await.unwrap();
    assert!(take(a, 22).await);
}

#[tokio::test]
async fn of_processes_that_race_for_a_lease_one_wins() {
    let database = Database::new().await;
    let states = try_join_all((0..8).map(|_| database.open())).await.unwrap();
    for now in [0, 10] {
        let take =
            states.iter().map(|it| it.take_lease("x", Uuid::new_v4(), at(now), at(now + 10)));
        assert_eq!(try_join_all(take).await.unwrap().iter().filter(|won| **won).count(), 1);
    }
}

#[tokio::test]
async fn a_table_is_remembered_until_it_is_unwanted_and_forgotten() {
    let database = Database::new().await;
    let (state, table) = (database.open().await.unwrap(), "a.b".parse::<TableName>().unwrap());
    state.want_dataset(&table).await.unwrap();
    state.forget_dataset(&table).await.unwrap();
    state.record_refresh(&table, at(1)).await.unwrap();
    state.record_failure(&table, at(2), "key = '\0'").await.unwrap();
    for now in [3, 4] {
        state.unwant_dataset(&table, at(now)).await.unwrap();
    }
    let expected = DatasetTable {
        table: table.clone(),
        refreshed_at: Some(at(1)),
        failure: Some((at(2), "key = '\u{fffd}'".into())),
        unwanted_since: Some(at(3)),
    };
    assert_eq!(state.dataset_tables().await.unwrap(), [expected]);
    state.forget_dataset(&table).await.unwrap();
    assert_eq!(state.dataset_tables().await.unwrap(), []);
}

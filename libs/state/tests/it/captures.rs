//! Checkpoints move all together, once, and only by an open capture.

use chrono::{DateTime, Utc};
use futures::future::{join_all, try_join_all};
use noctua_sql::TableName;
use noctua_state::State;
use noctua_state::captures::{Checkpoint, Mark, Move, Status};
use uuid::Uuid;

use crate::Database;

fn at(second: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(1_800_000_000 + second, 0).unwrap()
}

fn to(table: &str, snapshot_id: Option<i64>) -> Move {
    let mark = Mark { table_uuid: Uuid::new_v4(), snapshot_id, held_by: Uuid::new_v4() };
    let table = TableName { namespace: "shop".into(), name: table.into() };
    Move { table, was_held_by: None, to: Some(mark) }
}

/// A capture that opens at second 0, and times out at second 100.
async fn begin(state: &State, consumer: &str, moves: &[Move]) -> Uuid {
    let id = state.open_capture(consumer, at(0), at(100)).await.unwrap().unwrap();
    state.plan_capture(id, moves).await.unwrap();
    id
}

async fn snapshots(state: &State, consumer: &str) -> Vec<Option<i64>> {
    let checkpoints = state.checkpoints(Some(consumer)).await.unwrap();
    checkpoints.iter().map(|checkpoint| checkpoint.mark.snapshot_id).collect()
}

async fn status(state: &State, id: Uuid, second: i64) -> Status {
    state.capture(id, at(second)).await.unwrap().unwrap().status
}

#[tokio::test]
async fn what_is_written_is_read_back() {
    let database = Database::new().await;
    let state = database.open().await.unwrap();
    let forget = Move { was_held_by: Some(Uuid::new_v4()), to: None, ..to("c", None) };
    let moves = [to("b'; --é", Some(i64::MIN)), to("B", None), to("a", Some(i64::MAX)), forget];
    let id = begin(&state, "o'brien", &moves).await;
    assert_eq!(state.capture_moves(id).await.unwrap(), moves);
    assert!(state.commit_capture(id, at(7)).await.unwrap());

    let expected = [1, 2, 0].map(|place| Checkpoint {
        consumer: "o'brien".into(),
        table: moves[place].table.clone(),
        mark: moves[place].to.unwrap(),
        committed_at: at(7),
    });
    assert_eq!(database.open().await.unwrap().checkpoints(None).await.unwrap(), expected);
}

#[tokio::test]
async fn a_commit_moves_only_its_own_checkpoints_and_only_once() {
    let database = Database::new().await;
    let state = database.open().await.unwrap();
    let start = [to("a", Some(1)), to("b", Some(2)), to("c", Some(3))];
    let (first, other) = (begin(&state, "x", &start).await, begin(&state, "y", &start).await);
    assert_eq!(snapshots(&state, "x").await, []);
    for id in [first, other] {
        assert!(state.commit_capture(id, at(1)).await.unwrap());
    }

    let second = begin(&state, "x", &[to("a", Some(4)), Move { to: None, ..to("b", None) }]).await;
    assert!(state.commit_capture(second, at(2)).await.unwrap());
    assert!(!state.commit_capture(first, at(3)).await.unwrap());
    assert!(!state.abort_capture(first, at(3)).await.unwrap());
    assert_eq!(status(&state, first, 500).await, Status::Committed);
    assert_eq!(snapshots(&state, "x").await, [Some(4), Some(3)]);
    assert_eq!(snapshots(&state, "y").await, [Some(1), Some(2), Some(3)]);
}

#[tokio::test]
async fn a_commit_that_fails_half_way_moves_nothing() {
    let database = Database::new().await;
    let state = database.open().await.unwrap();
    let first = begin(&state, "x", &[to("a", Some(1))]).await;
    state.commit_capture(first, at(1)).await.unwrap();
    // Two moves of one table break the checkpoints' key, in the commit's last statement.
    let id = begin(&state, "x", &[to("a", Some(2)), to("b", Some(3)), to("b", Some(4))]).await;
    assert!(state.commit_capture(id, at(2)).await.is_err());
    assert_eq!(snapshots(&state, "x").await, [Some(1)]);
    assert_eq!(status(&state, id, 3).await, Status::Open);
}

#[tokio::test]
async fn an_abort_or_a_time_out_moves_nothing_and_frees_the_consumer() {
    let database = Database::new().await;
    let state = database.open().await.unwrap();
    let aborted = begin(&state, "x", &[to("a", Some(1))]).await;
    assert!(state.abort_capture(aborted, at(1)).await.unwrap());
    assert!(!state.renew_capture(aborted, at(1), at(200)).await.unwrap());
    assert!(!state.commit_capture(aborted, at(2)).await.unwrap());

    let late = begin(&state, "x", &[to("a", Some(2))]).await;
    assert!(state.renew_capture(late, at(99), at(200)).await.unwrap());
    assert_eq!(state.open_capture("x", at(199), at(300)).await.unwrap().unwrap_err().id, late);
    assert!(!state.renew_capture(late, at(200), at(300)).await.unwrap());
    assert!(!state.commit_capture(late, at(200)).await.unwrap());
    assert!(state.open_capture("x", at(200), at(300)).await.unwrap().is_ok());
    // By a clock that is behind.
    assert!(!state.commit_capture(late, at(150)).await.unwrap());

    assert_eq!(status(&state, aborted, 201).await, Status::Aborted);
    assert_eq!(status(&state, late, 201).await, Status::TimedOut);
    assert_eq!(snapshots(&state, "x").await, []);
}

#[tokio::test]
async fn racing_processes_open_one_capture_and_close_it_one_way() {
    let database = Database::new().await;
    let states = try_join_all((0..4).map(|_| database.open())).await.unwrap();
    let mut expected = vec![];
    for round in 0..10 {
        let opened = join_all(states.iter().map(|state| state.open_capture("x", at(0), at(9))));
        let opened: Vec<_> = opened.await.into_iter().map(Result::unwrap).collect();
        let [id] = opened.iter().flatten().copied().collect::<Vec<_>>()[..] else {
            panic!("{opened:?}")
        };
        assert!(opened.into_iter().filter_map(Result::err).all(|other| other.id == id));

        states[0].plan_capture(id, &[to("a", Some(round))]).await.unwrap();
        let (first, second, abort) = futures::try_join!(
            states[1].commit_capture(id, at(1)),
            states[2].commit_capture(id, at(1)),
            states[3].abort_capture(id, at(1)),
        )
        .unwrap();
        assert_eq!([first, second, abort].iter().filter(|won| **won).count(), 1);
        if !abort {
            expected = vec![Some(round)];
        }
        assert_eq!(snapshots(&states[0], "x").await, expected);
    }
}

#[tokio::test]
async fn a_capture_is_remembered_until_after_it_is_cleared() {
    let database = Database::new().await;
    let state = database.open().await.unwrap();
    let id = begin(&state, "x", &[to("a", Some(1))]).await;
    state.mark_capture_cleared(id, at(1)).await.unwrap();
    assert_eq!(state.uncleared_captures(at(99)).await.unwrap(), []);
    state.forget_captures(at(500)).await.unwrap();
    assert_eq!(state.uncleared_captures(at(100)).await.unwrap()[0].id, id);

    state.mark_capture_cleared(id, at(101)).await.unwrap();
    assert_eq!(state.uncleared_captures(at(102)).await.unwrap(), []);
    state.forget_captures(at(101)).await.unwrap();
    assert_eq!(status(&state, id, 102).await, Status::TimedOut);
    state.forget_captures(at(102)).await.unwrap();
    assert_eq!(state.capture(id, at(103)).await.unwrap(), None);
    assert_eq!(state.capture_moves(id).await.unwrap(), []);
}

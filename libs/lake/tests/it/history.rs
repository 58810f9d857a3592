//! Rollback, expiry and replacement are reported, and never read as "no change".

use chrono::{DateTime, TimeDelta, Utc};
use noctua_lake::{Break, ChangeRows, Error, Mode, Pin, RestatementKind};

use crate::fixture::{Fixture, JANUARY, MARCH, sales, shown};
use crate::other_engine::{expire, roll_back};

fn cause<T: std::fmt::Debug>(outcome: Result<T, Error>) -> Break {
    match outcome {
        Err(Error::Broken { cause, .. }) => cause,
        other => panic!("{other:?}"),
    }
}

/// Three appends, of the ids 10, 20 and 30.
async fn three() -> (Fixture, Vec<Pin>) {
    let (fixture, mut pins) = (Fixture::new().await, Vec::new());
    for id in [10, 20, 30] {
        pins.push(fixture.append(&[(id, None, JANUARY)]).await);
        // So that no two commits have the same time.
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    }
    (fixture, pins)
}

async fn touched_ids(fixture: &Fixture, since: &Pin) -> String {
    shown(&fixture.changes(since).await.unwrap().touched("id").unwrap())
}

#[tokio::test]
async fn a_rollback_breaks_only_the_positions_that_it_undid() {
    let (fixture, pins) = three().await;
    roll_back(&fixture, pins[1].snapshot_id).await;
    assert_eq!(cause(fixture.changes(&pins[2]).await), Break::RolledBack);
    let redone = fixture.append(&[(40, None, MARCH)]).await;
    assert_eq!(cause(fixture.changes(&pins[2]).await), Break::RolledBack);
    assert_eq!(touched_ids(&fixture, &pins[0]).await, "20..20 40..40");

    expire(&fixture, &[pins[0].snapshot_id, pins[1].snapshot_id]).await;
    assert_eq!(cause(fixture.changes(&pins[2]).await), Break::RolledBack);
    // Now the rollback cannot be seen, but the rows that it removed can.
    fixture.append(&[(50, None, MARCH)]).await;
    expire(&fixture, &[redone.snapshot_id]).await;
    assert_eq!(touched_ids(&fixture, &pins[2]).await, "30..30 40..40 50..50");
}

#[tokio::test]
async fn a_table_made_again_is_another_table() {
    let (fixture, pins) = three().await;
    fixture.lake.purge(&sales()).await.unwrap();
    fixture.append(&[(10, None, JANUARY)]).await;
    assert_eq!(
        fixture.changes(&pins[2]).await.unwrap_err().to_string(),
        "cannot tell what changed in shop.sales: the table was replaced"
    );
    assert_eq!(
        cause(fixture.lake.changes(&fixture.pin().await, pins[0].origin()).await),
        Break::Replaced
    );
    assert_eq!(
        cause(fixture.lake.retain(&sales(), pins[0].uuid, "job", &[1]).await),
        Break::Replaced
    );
    fixture.lake.retain(&sales(), pins[0].uuid, "job", &[]).await.unwrap();
}

#[tokio::test]
async fn an_expired_position_is_followed_only_while_every_later_commit_is_known() {
    let (fixture, pins) = three().await;
    expire(&fixture, &[pins[0].snapshot_id]).await;
    assert_eq!(touched_ids(&fixture, &pins[0]).await, "20..20 30..30");
    expire(&fixture, &[pins[1].snapshot_id]).await;
    assert_eq!(cause(fixture.changes(&pins[0]).await), Break::Expired);

    fixture.write(Mode::Replace, "", &[]).await;
    expire(&fixture, &[pins[2].snapshot_id]).await;
    assert_eq!(cause(fixture.changes(&pins[2]).await), Break::Expired);
}

#[tokio::test]
async fn across_expired_snapshots_the_files_are_compared() {
    let (fixture, pins) = three().await;
    expire(&fixture, &[pins[1].snapshot_id]).await;
    let change = fixture.changes(&pins[0]).await.unwrap();
    assert_eq!((change.restatements(), change.appended_counts().rows), (&[][..], 2));

    fixture.compact().await;
    expire(&fixture, &[pins[2].snapshot_id]).await;
    let change = fixture.changes(&pins[0]).await.unwrap();
    assert_eq!(change.restatements()[0].kind, RestatementKind::Expired);
    assert_eq!(shown(&change.touched("id").unwrap()), "10..30");
    let name = "changes.sales".parse().unwrap();
    let skipping = fixture.lake.create_change_table(&name, &change, ChangeRows::Appended).await;
    assert_eq!(cause(skipping), Break::Expired);
}

#[tokio::test]
async fn a_position_is_found_by_snapshot_or_by_time() {
    let (fixture, pins) = three().await;
    let (lake, table) = (&fixture.lake, fixture.table().await);
    let id = pins[1].snapshot_id.unwrap();
    assert_eq!(lake.position_at_snapshot(&pins[2], id).await.unwrap(), pins[1].position());
    let unknown = lake.position_at_snapshot(&pins[2], 7).await.unwrap_err();
    assert_eq!(unknown.to_string(), "shop.sales has no snapshot 7");

    let second = table.metadata().snapshot_by_id(id).unwrap().timestamp().unwrap();
    let just_before = second - TimeDelta::milliseconds(1);
    for (time, expected) in [
        (DateTime::UNIX_EPOCH, pins[0].origin()),
        (just_before, pins[0].position()),
        (second, pins[1].position()),
        (DateTime::<Utc>::MAX_UTC, pins[2].position()),
    ] {
        assert_eq!(lake.position_at_time(&pins[2], time).await.unwrap(), expected);
    }
    expire(&fixture, &[pins[0].snapshot_id]).await;
    assert_eq!(
        cause(lake.position_at_time(&fixture.pin().await, just_before).await),
        Break::Expired
    );
}

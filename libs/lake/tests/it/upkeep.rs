//! Tags, compaction, expiry and purging.

use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use iceberg::spec::{FormatVersion, Operation, SnapshotReference, SnapshotRetention, Transform};
use noctua_lake::{Break, Error, Expiry, Mode, Pin};

use crate::fixture::{Fixture, JANUARY, MARCH, batch, ids_of, options, sales};
use crate::other_engine::{create, delete, evolve, spec};

async fn expire_all(fixture: &Fixture) -> Expiry {
    fixture.lake.expire(&sales(), DateTime::<Utc>::MAX_UTC).await.unwrap()
}

async fn retain(fixture: &Fixture, owner: &str, pins: &[&Pin]) -> Result<(), Error> {
    let ids: Vec<_> = pins.iter().filter_map(|pin| pin.snapshot_id).collect();
    fixture.lake.retain(&sales(), fixture.pin().await.uuid, owner, &ids).await
}

fn data_files(fixture: &Fixture) -> usize {
    let files = fixture.files();
    files.iter().filter(|path| path.extension().is_some_and(|it| it == "parquet")).count()
}

/// A file that a killed writer left in the folder of `shop.sales`.
fn stray(fixture: &Fixture, name: &str, modified: SystemTime) -> PathBuf {
    let path = fixture.folder.path().join("warehouse/shop/sales/data").join(name);
    File::create(&path).unwrap().set_modified(modified).unwrap();
    path
}

#[tokio::test]
async fn each_owner_has_exactly_the_tags_that_it_last_asked_for() {
    let fixture = Fixture::new().await;
    let first = fixture.append(&[(1, None, JANUARY)]).await;
    let second = fixture.append(&[(2, None, JANUARY)]).await;
    let both = [&first, &second];
    let (a, b) =
        tokio::join!(retain(&fixture, "job", &both), retain(&fixture, "job.1", &both[..1]));
    a.and(b).unwrap();
    retain(&fixture, "job", &[&second]).await.unwrap();

    let table = fixture.table().await;
    let has = |owner: &str, pin: &Pin| {
        let tag = format!("noctua.{owner}.{}", pin.snapshot_id.unwrap());
        table.metadata().snapshot_for_ref(&tag).is_some()
    };
    assert_eq!(
        [has("job", &first), has("job", &second), has("job.1", &first)],
        [false, true, true]
    );
    let tagged = fixture.pin().await;
    assert_eq!(tagged.position(), second.position());
    retain(&fixture, "job", &[&second]).await.unwrap();
    assert_eq!(fixture.pin().await, tagged);
}

#[tokio::test]
async fn compaction_merges_small_files_and_keeps_deleted_rows_deleted() {
    let fixture = create(FormatVersion::V2, spec(2, "region", Transform::Identity)).await;
    let (eu, us) = (Some("eu"), Some("us"));
    fixture.append(&[(1, eu, JANUARY), (2, eu, JANUARY), (3, us, JANUARY)]).await;
    delete(&fixture, 1, "eu").await;
    let stale = fixture.append(&[(4, eu, MARCH), (5, us, MARCH)]).await;
    let pin = fixture.append(&[(6, us, MARCH)]).await;
    assert!(fixture.lake.compact(&pin, 10).await.unwrap().is_none());
    assert!(matches!(fixture.lake.compact(&stale, u64::MAX).await, Err(Error::Conflict { .. })));

    let compacted = fixture.compact().await;
    assert_eq!(fixture.ids().await, [2, 3, 4, 5, 6]);
    assert_eq!(fixture.lake.counts(&compacted).await.unwrap().files, 3);
    let table = fixture.table().await;
    assert_eq!(
        table.metadata().current_snapshot().unwrap().summary().operation,
        Operation::Replace
    );
    assert!(fixture.lake.compact(&compacted, u64::MAX).await.unwrap().is_none());
}

#[tokio::test]
async fn expiry_spares_what_is_tagged_what_followers_need_and_what_was_lately_current() {
    let fixture = Fixture::new().await;
    let mut pins = Vec::new();
    for id in 0..5 {
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        pins.push(fixture.write(Mode::Replace, "", &[(id, None, JANUARY)]).await.pin);
    }
    let tag = SnapshotRetention::Tag { max_ref_age_ms: None };
    let tag = SnapshotReference::new(pins[0].snapshot_id.unwrap(), tag);
    evolve(&fixture, |table| table.set_ref("audit", tag)).await;
    retain(&fixture, "job", &[&pins[2]]).await.unwrap();

    assert_eq!((expire_all(&fixture).await.snapshots, data_files(&fixture)), (1, 4));
    assert_eq!(fixture.changes(&pins[2]).await.unwrap().restatements().len(), 2);
    assert_eq!(ids_of(&fixture.lake.open_pin(&pins[0]).await.unwrap()).await, [0]);
    let too_late = retain(&fixture, "other", &[&pins[1]]).await;
    assert!(matches!(too_late, Err(Error::Broken { cause: Break::Expired, .. })));

    retain(&fixture, "job", &[]).await.unwrap();
    let table = fixture.table().await;
    let fourth = table.metadata().snapshot_by_id(pins[3].snapshot_id.unwrap()).unwrap();
    let expiry = fixture.lake.expire(&sales(), fourth.timestamp().unwrap()).await.unwrap();
    assert_eq!((expiry.snapshots, data_files(&fixture)), (1, 3));
    assert_eq!(ids_of(&fixture.lake.open_pin(&pins[3]).await.unwrap()).await, [3]);
    assert_eq!((expire_all(&fixture).await.snapshots, data_files(&fixture)), (1, 2));
    assert_eq!(fixture.ids().await, [4]);
}

#[tokio::test]
async fn expiry_keeps_files_that_live_on_and_sweeps_only_old_strays() {
    let fixture = Fixture::new().await;
    fixture.append(&[(1, None, JANUARY), (2, None, MARCH)]).await;
    fixture.write(Mode::ReplacePartitions, "", &[(3, None, MARCH)]).await;
    for path in fixture.files().iter().filter(|path| path.is_file()) {
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
    }
    let old = stray(&fixture, "old", SystemTime::UNIX_EPOCH);
    let young = stray(&fixture, "young", SystemTime::now());
    // A manifest list, a manifest, a data file and the stray.
    assert_eq!(expire_all(&fixture).await, Expiry { snapshots: 1, files: 4 });
    assert!(!old.exists() && young.exists());
    assert_eq!(fixture.ids().await, [1, 3]);
}

#[tokio::test]
async fn tables_that_share_a_folder_keep_each_others_files() {
    let fixture = Fixture::new().await;
    let (lake, rows) = (&fixture.lake, batch(&[(1, None, JANUARY)]));
    let names = [r#"shop."a b""#, "shop.a_b"].map(|name| name.parse().unwrap());
    for name in &names {
        let batches = futures::stream::iter([Ok::<_, Error>(rows.clone())]);
        lake.write(name, options(Mode::Append, ""), &rows.schema(), batches).await.unwrap();
    }
    for path in fixture.files().iter().filter(|path| path.is_file()) {
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
    }
    assert_eq!(lake.expire(&names[0], Utc::now()).await.unwrap(), Expiry::default());
    assert!(lake.purge(&names[0]).await.unwrap());
    assert!(!lake.purge(&names[0]).await.unwrap());
    assert_eq!(data_files(&fixture), 1);
    let survivor = lake.pin(&names[1]).await.unwrap();
    assert_eq!(ids_of(&lake.open_pin(&survivor).await.unwrap()).await, [1]);

    assert!(lake.purge(&names[1]).await.unwrap());
    assert_eq!(fixture.files(), [fixture.folder.path().join("warehouse/shop")]);
}

//! A recorder whose ingester cannot take events.

use std::fs;

use noctua_history::Recorder;
use serde_json::json;

use crate::stores::{Stores, eventually};

/// Stores whose database cannot be made, until what this gives is called.
fn blocked(history: serde_json::Value) -> (Stores, impl FnOnce()) {
    let stores = Stores::exactly(&json!({"state": {"uri": "sqlite:db/state"}, "history": history}));
    let obstacle = stores.project.folder().join("db");
    fs::write(&obstacle, "").unwrap();
    (stores, move || fs::remove_file(obstacle).unwrap())
}

#[tokio::test]
async fn events_outlast_their_process_and_arrive_unasked_once_the_ingester_is_back() {
    let (stores, unblock) = blocked(json!({}));
    let ended = Recorder::start(&stores.project, stores.channel());
    let running = ended.begin("SELECT 'still running'".into());
    tokio::join!(ended.close(), async { drop(running) });

    let recorder = Recorder::start(&stores.project, stores.channel());
    (0..1200).for_each(|n| drop(recorder.begin(format!("SELECT {n}"))));
    let error = recorder.flush().await.unwrap_err();
    assert!(error.message.contains("cannot open the state database"), "{error}");

    unblock();
    let (ingester, spool) = (stores.ingester(), stores.project.folder().join(".noctua/spool"));
    eventually(async || fs::read_dir(&spool).unwrap().next().is_none()).await;
    let mut found: Vec<_> = ingester.all().await.into_iter().map(|event| event.sql).collect();
    found.reverse();
    assert_eq!(found.remove(0), "SELECT 'still running'");
    assert!(found.into_iter().eq((0..1200).map(|n| format!("SELECT {n}"))));
    assert_eq!(ingester.status().await.dropped, 0);
}

#[tokio::test]
async fn the_spool_keeps_to_its_limit_and_every_event_is_kept_or_counted() {
    let (stores, unblock) = blocked(json!({"spool_limit": "1MB"}));
    for _process in 0..2 {
        let recorder = Recorder::start(&stores.project, stores.channel());
        (0..20).for_each(|_| drop(recorder.begin("x".repeat(60_000))));
        recorder.close().await;
    }
    let files = fs::read_dir(stores.project.folder().join(".noctua/spool")).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!((700_000..=1_000_000).contains(&bytes), "{bytes}");

    unblock();
    Recorder::start(&stores.project, stores.channel()).flush().await.unwrap();
    let status = stores.ingester().status().await;
    assert_eq!((status.recorded, status.dropped), (bytes / 60_000, 40 - bytes / 60_000));
}

#[tokio::test]
async fn drops_are_counted_even_with_no_spool_to_count_them_in() {
    let stores = Stores::exactly(&json!({"history": {"spool_dir": "noctua.yaml/spool"}}));
    let recorder = Recorder::start(&stores.project, stores.channel());
    (0..3).for_each(|_| drop(recorder.begin("SELECT 1".into())));
    let error = recorder.flush().await.unwrap_err();
    assert!(error.message.contains("cannot use the spool"), "{error}");
    assert_eq!(stores.ingester().status().await.dropped, 3);
}

//! Compaction, expiry, and the end of a dataset's table.

use std::fs;
use std::time::Duration;

use noctua_lake::{Mode, Pin};

use crate::world::{DAILY, SOURCES, WIDE, World, model, test};

async fn data_files(world: &World) -> u64 {
    let table = world.stored().await.name;
    let folder = world.folder.path().join("warehouse").join(table.namespace).join(table.name);
    fs::read_dir(folder.join("data")).unwrap().count() as u64
}

#[test]
fn small_files_are_merged_and_then_deleted_once_no_query_can_need_them() {
    test(async |mut world| {
        world.policy.surplus_files = 2;
        world.refresh().await;
        let reading = Pin { name: "s.old".parse().unwrap(), ..world.stored().await };
        let mut files = Vec::new();
        for _ in 0..2 {
            world.sell(Mode::Append, "2024-01-01T11:00:00Z,3,128").await;
            world.refresh().await;
            files.push(world.lake.counts(&world.stored().await).await.unwrap().files);
        }
        // January, February and NULL.
        assert_eq!((files, data_files(&world).await), (vec![4, 3], 6));
        assert_eq!(world.rows_of("SELECT SUM(\"sum\") FROM s.old", &[reading]).await, ["127"]);

        world.policy.keep = Duration::ZERO;
        world.sell(Mode::Append, "2024-03-01T11:00:00Z,3,256").await;
        assert_eq!(world.refresh().await, "took in 1 appended row");
        assert_eq!(data_files(&world).await, 4);
    });
}

#[test]
fn expiring_a_source_leaves_what_the_next_refresh_needs() {
    test(async |world| {
        world.refresh().await;
        world.write("s.towns", Mode::Replace, "town,region\n10,100\n20,200\n30,300").await;
        world.lake.expire(&"s.towns".parse().unwrap(), chrono::Utc::now()).await.unwrap();
        assert_eq!(world.refresh().await, "recomputed 2024-01-02, 2024-02-01");
    });
}

#[test]
fn a_table_goes_only_when_no_replicas_model_has_declared_it_for_a_while() {
    test(async |mut world| {
        world.refresh().await;
        let table = world.stored().await.name;
        let (old, new) = (model(&[SOURCES, DAILY]), model(&[SOURCES, WIDE]));
        for _ in 0..2 {
            assert_eq!(world.refresher().retire(&new).await.unwrap(), []);
        }
        world.policy.retire_after = Duration::ZERO;
        let refresher = world.refresher();
        // A replica with the old model speaks up, and the time starts again.
        assert_eq!(refresher.retire(&old).await.unwrap(), []);
        assert_eq!(refresher.retire(&new).await.unwrap(), []);
        assert_eq!(refresher.retire(&new).await.unwrap(), std::slice::from_ref(&table));

        assert_eq!(world.dataset_tables().await, []);
        assert_eq!(world.state.dataset_tables().await.unwrap(), []);
        assert!(
            !world.folder.path().join("warehouse").join(table.namespace).join(table.name).exists()
        );
        // Its checkpoint no longer holds the source's snapshot back.
        world.sell(Mode::Append, "2024-01-01T11:00:00Z,3,128").await;
        let expiry = world.lake.expire(&"s.sales".parse().unwrap(), chrono::Utc::now()).await;
        assert_eq!(expiry.unwrap().snapshots, 1);
    });
}

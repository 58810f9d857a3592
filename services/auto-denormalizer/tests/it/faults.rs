//! Refreshes that are killed, race, or meet bad data or a damaged table.

use std::fs;
use std::sync::Mutex;
use std::time::Duration;

use noctua_api::ErrorKind;
use noctua_auto_denormalizer::Progress;
use noctua_datasets::Stamp;
use noctua_lake::Mode;
use tokio::sync::Notify;

use crate::world::{SHOPS, World, test};

async fn is_whole(world: &World) -> bool {
    let lineage = world.lake.lineage(&world.stored().await).await.unwrap().unwrap();
    Stamp::read(&lineage.properties).unwrap().unbuilt.is_empty()
}

#[test]
fn a_killed_build_goes_on_from_its_last_batch_though_its_inputs_changed() {
    test(async |mut world| {
        world.policy.batch_rows = 2;
        // Two key checks and two batches come before it.
        let (refresher, engine) = world.hanging_at(4);
        tokio::select! {
            done = world.refresh_with(&refresher) => panic!("{done:?}"),
            () = engine.hung.notified() => {}
        }
        assert!(!is_whole(&world).await);
        assert_eq!(world.rows("SELECT SUM(\"sum\") FROM s.stored").await, ["15"]);

        world.sell(Mode::Append, "2024-01-01T11:00:00Z,3,128\n2024-02-01T11:00:00Z,3,256").await;
        world.write("s.shops", Mode::Replace, &SHOPS.replace("2,20", "2,30")).await;
        let steps = Mutex::new(Vec::new());
        let report = |step| steps.lock().unwrap().push(step);
        let (refresher, dataset) = (world.refresher(), world.model.dataset("d").unwrap());
        let done = refresher.refresh(&world.model, dataset, &report).await.unwrap();
        assert_eq!(
            done.summary.unwrap(),
            "finished an interrupted build; took in 2 appended rows; recomputed 2024-01-02"
        );
        let mut steps = steps.into_inner().unwrap();
        steps.retain(|step| *step != Progress::Waiting);
        assert!(matches!(steps[0], Progress::Building { done: 4..=5, total: 9 }), "{steps:?}");
        assert!(is_whole(&world).await);
        world.check().await;
    });
}

#[test]
fn a_second_refresher_waits_for_the_lease_and_finds_nothing_to_do() {
    test(async |mut world| {
        world.policy.lease = Duration::from_secs(600);
        let ((first, engine), waiting) = (world.hanging_at(0), Notify::new());
        let second = async {
            engine.hung.notified().await;
            let report = |step| {
                assert_eq!(step, Progress::Waiting);
                waiting.notify_one();
            };
            world
                .refresher()
                .refresh(&world.model, world.model.dataset("d").unwrap(), &report)
                .await
        };
        let let_go = async {
            waiting.notified().await;
            engine.let_go.notify_one();
        };
        let (first, second, ()) = tokio::join!(world.refresh_with(&first), second, let_go);
        assert_eq!((first.unwrap().summary, second.unwrap().summary), (Some("built".into()), None));
        world.check().await;
    });
}

#[test]
fn a_refresher_that_outlives_its_lease_adds_no_row_twice() {
    test(async |mut world| {
        world.policy.lease = Duration::ZERO;
        for _ in ["the first build", "an append"] {
            let (slow, engine) = world.hanging_at(0);
            let overtaking = async {
                engine.hung.notified().await;
                world.refresh().await;
                engine.let_go.notify_one();
            };
            let (slow, ()) = tokio::join!(world.refresh_with(&slow), overtaking);
            assert_eq!(slow.unwrap().added_rows, 0);
            world.check().await;
            world.sell(Mode::Append, "2024-01-01T11:00:00Z,3,128").await;
        }
    });
}

#[test]
fn a_duplicate_key_publishes_nothing_and_is_remembered_until_a_refresh_succeeds() {
    test(async |world| {
        let refused = async || {
            world.write("s.shops", Mode::Append, "shop,town,staff\n2,30,1").await;
            let error = world.refresh_with(&world.refresher()).await.unwrap_err();
            assert_eq!(error.kind, ErrorKind::DuplicateKey);
            assert!(error.message.contains("shop = 2 is on 2 rows"), "{error}");
            let failure = world.state.dataset_tables().await.unwrap().remove(0).failure;
            assert_eq!(failure.unwrap().1, error.message);
            world.write("s.shops", Mode::Replace, SHOPS).await;
        };
        refused().await;
        assert_eq!(world.dataset_tables().await, []);
        world.refresh().await;
        let built = world.stored().await.position();
        refused().await;
        assert_eq!(world.stored().await.position(), built);
        assert_eq!(world.refresh().await, "nothing");
        assert_eq!(world.state.dataset_tables().await.unwrap()[0].failure, None);
    });
}

#[test]
fn a_damaged_table_is_built_again() {
    test(async |world| {
        world.refresh().await;
        let table = world.stored().await.name;
        let folder = world.folder.path().join("warehouse").join(&table.namespace).join(&table.name);
        let file = fs::read_dir(folder.join("data")).unwrap().next().unwrap().unwrap().path();
        fs::write(file, "cut short").unwrap();
        assert!(world.refresh().await.contains("it has 9 bytes"));
        fs::remove_dir_all(&folder).unwrap();
        assert!(world.refresh().await.contains("it is missing"));
    });
}

#[test]
fn rows_that_another_writer_put_there_are_replaced() {
    test(async |world| {
        world.refresh().await;
        let row = "metric_time,shop__town__region,sum\n,1,1";
        world.write(&world.stored().await.name.to_string(), Mode::Append, row).await;
        assert_eq!(
            world.refresh().await,
            "built again, since another writer has changed its table"
        );
    });
}

//! Each kind of change costs no more than it must.

use noctua_lake::Mode;

use crate::world::{DAILY, SALES, SHOPS, SOURCES, TOWNS, WIDE, World, model, test};

fn for_both_kinds(body: impl AsyncFn(&World) + Sync) {
    for dataset in [DAILY, WIDE] {
        test(async |mut world| {
            world.model = model(&[SOURCES, dataset]);
            assert_eq!(world.refresh().await, "built");
            body(&world).await;
        });
    }
}

#[test]
fn appended_events_are_all_that_is_read_however_late() {
    for_both_kinds(async |world| {
        let built = world.stored().await.position();
        assert_eq!(world.refresh().await, "nothing");
        assert_eq!(world.stored().await.position(), built);

        // Without the earlier files, anything that read them would fail.
        let data = world.folder.path().join("warehouse/s/sales/data");
        let aside = world.folder.path().join("aside");
        std::fs::rename(&data, &aside).unwrap();
        world
            .sell(Mode::Append, "2024-02-02T00:00:00Z,1,128\n2024-01-01T23:00:00Z,1,256\n,1,512")
            .await;
        let done = world.refresh_with(&world.refresher()).await.unwrap();
        assert_eq!(done.summary.unwrap(), "took in 3 appended rows");
        assert_eq!((done.added_rows, done.removed_rows), (3, 0));
        for file in std::fs::read_dir(aside).unwrap().map(Result::unwrap) {
            std::fs::rename(file.path(), data.join(file.file_name())).unwrap();
        }
        world.check().await;
    });
}

#[test]
fn an_overwrite_recomputes_its_own_buckets_and_not_those_of_appends_beside_it() {
    for_both_kinds(async |world| {
        world.sell(Mode::Append, "2024-01-03T11:00:00Z,2,128\n2024-01-05T11:00:00Z,2,256").await;
        world.sell(Mode::ReplacePartitions, "2024-01-03T12:00:00Z,3,512").await;
        world.sell(Mode::Append, "2024-01-03T13:00:00Z,2,1024").await;
        assert_eq!(world.refresh().await, "took in 3 appended rows; recomputed 2024-01-03");

        world.sell(Mode::ReplacePartitions, ",1,2048").await;
        assert_eq!(world.refresh().await, "recomputed the NULL time");
        world.sell(Mode::Replace, "2024-01-02T10:00:00Z,2,2").await;
        world.refresh().await;
    });
}

#[test]
fn a_changed_dimension_recomputes_the_buckets_that_hold_its_changed_keys() {
    for_both_kinds(async |world| {
        let replace = async |table, csv: String| {
            world.write(table, Mode::Replace, &csv).await;
            world.refresh().await
        };
        assert_eq!(replace("s.shops", SHOPS.replace(",5", ",6")).await, "nothing");
        let moved = SHOPS.replace("1,10", "1,30");
        assert_eq!(replace("s.shops", moved).await, "recomputed 2024-01-01, 2024-01-03");
        // Two hops away: a town changes, and then vanishes.
        let changed = TOWNS.replace("20,100", "20,200");
        assert_eq!(replace("s.towns", changed).await, "recomputed 2024-01-02, 2024-02-01");
        let vanished = "town,region\n20,200".to_owned();
        assert_eq!(
            replace("s.towns", vanished).await,
            "recomputed 2024-01-01, 2024-01-03 to 2024-01-04, the NULL time"
        );
        // An event that matched nothing finds its shop.
        world.write("s.shops", Mode::Append, "shop,town,staff\n9,20,1").await;
        assert_eq!(world.refresh().await, "recomputed 2024-01-05");
    });
}

#[test]
fn a_new_key_that_only_new_events_hold_recomputes_nothing() {
    for_both_kinds(async |world| {
        world.write("s.shops", Mode::Append, "shop,town,staff\n4,40,1").await;
        world.write("s.towns", Mode::Append, "town,region\n40,400").await;
        world.sell(Mode::Append, "2024-01-02T11:00:00Z,4,128").await;
        assert_eq!(world.refresh().await, "took in 1 appended row");
    });
}

#[test]
fn a_changed_version_recomputes_only_the_buckets_in_which_it_was_in_force() {
    test(async |mut world| {
        let versioned =
            SOURCES.replace("key: shop,", "key: shop, valid_from: from_at, valid_to: to_at,");
        let rollup = DAILY.replace("shop__town__region", "shop__staff");
        world.model = model(&[&versioned, &rollup]);
        let first = "shop,town,staff,from_at,to_at\n1,10,5,,2024-01-03T00:00:00Z";
        let mut summaries = Vec::new();
        for staff in [6, 7] {
            let shops = format!("{first}\n1,10,{staff},2024-01-03T00:00:00Z,");
            world.write("s.shops", Mode::Replace, &shops).await;
            summaries.extend(world.refresh_with(&world.refresher()).await.unwrap().summary);
        }
        assert_eq!(summaries, ["built", "recomputed 2024-01-03"]);
        let by_staff = "SELECT shop__staff, SUM(\"sum\") FROM s.stored GROUP BY 1";
        assert_eq!(world.rows(by_staff).await, [",122", "5,1", "7,4"]);
    });
}

#[test]
fn buckets_are_cut_in_the_rollups_own_zone() {
    test(async |mut world| {
        let rollup = DAILY.replace("grain: day", "grain: month, time_zone: Pacific/Honolulu");
        (world.model, world.policy.batch_rows) = (model(&[SOURCES, &rollup]), 1);
        world.refresh_with(&world.refresher()).await.unwrap();
        // Its clocks are ten hours behind, so the sale at ten was just in February, and this is not.
        world.sell(Mode::ReplacePartitions, "2024-02-01T09:59:59Z,2,128").await;
        let done = world.refresh_with(&world.refresher()).await.unwrap();
        assert_eq!(done.summary.unwrap(), "recomputed 2024-01-01 to 2024-02-29");
        let by_month = "SELECT metric_time, SUM(\"sum\") FROM s.stored GROUP BY 1";
        assert_eq!(world.rows(by_month).await, [",64", "2024-01-01T10:00:00Z,159"]);
    });
}

#[test]
fn a_source_whose_times_bounds_cannot_tell_is_appended_to_and_else_recomputed_whole() {
    test(async |mut world| {
        let opaque = "time: 'CASE WHEN amount > 0 THEN sold_at END'";
        world.model = model(&[&SOURCES.replace("time: sold_at", opaque), DAILY]);
        world.refresh().await;
        world.sell(Mode::Append, "2024-01-02T11:00:00Z,1,128").await;
        assert_eq!(world.refresh().await, "took in 1 appended row");
        world.sell(Mode::ReplacePartitions, "2024-01-03T12:00:00Z,3,256").await;
        assert_eq!(world.refresh().await, "recomputed every bucket");
    });
}

#[test]
fn any_change_under_a_source_that_combines_rows_recomputes_everything() {
    test(async |mut world| {
        let summed =
            "sql: 'SELECT sold_at, shop, SUM(amount) AS amount FROM s.sales GROUP BY 1, 2'";
        world.model = model(&[&SOURCES.replace("table: s.sales", summed), WIDE]);
        world.refresh().await;
        world.sell(Mode::Append, "2024-01-01T10:00:00Z,1,128").await;
        assert_eq!(world.refresh().await, "recomputed every bucket");
        assert_eq!(world.rows("SELECT COUNT(*) FROM s.stored").await, ["7"]);
    });
}

#[test]
fn a_replaced_table_builds_the_dataset_again() {
    for_both_kinds(async |world| {
        world.lake.purge(&"s.sales".parse().unwrap()).await.unwrap();
        world.write("s.sales", Mode::Append, &SALES.replace(",32", ",33")).await;
        assert!(world.refresh().await.starts_with("built again (cannot tell what changed"));
    });
}

//! Change tables show the right rows, and nothing done to them harms their source.

use std::path::PathBuf;

use iceberg::spec::{FormatVersion, PrimitiveType, Transform};
use iceberg::table::Table;
use iceberg::{Catalog, TableIdent};
use noctua_lake::{Change, ChangeRows, Error, Mode};
use noctua_sql::TableName;

use crate::fixture::{FEBRUARY, Fixture, JANUARY, MARCH, ids_of, sales};
use crate::other_engine::{create, delete, evolve, schema, set_property, spec};

fn name() -> TableName {
    "changes.sales".parse().unwrap()
}

fn ident() -> TableIdent {
    TableIdent::from_strs(["changes", "sales"]).unwrap()
}

/// The change table as another engine finds it.
async fn made(fixture: &Fixture, change: &Change, rows: ChangeRows) -> Table {
    fixture.lake.drop_change_table(&name()).await.unwrap();
    fixture.lake.create_change_table(&name(), change, rows).await.unwrap();
    fixture.catalog().await.load_table(&ident()).await.unwrap()
}

fn only_files(fixture: &Fixture) -> Vec<PathBuf> {
    fixture.files().into_iter().filter(|path| path.is_file()).collect()
}

#[tokio::test]
async fn it_has_the_appended_rows_and_the_sources_shape_in_every_format() {
    for version in [FormatVersion::V1, FormatVersion::V2, FormatVersion::V3] {
        let fixture =
            create(version.min(FormatVersion::V2), spec(3, "month", Transform::Month)).await;
        set_property(&fixture, "owner", "finance").await;
        let start = fixture.append(&[(1, None, JANUARY)]).await;
        fixture.append(&[(2, None, JANUARY), (3, None, MARCH)]).await;
        fixture.compact().await;
        fixture.write(Mode::ReplacePartitions, "", &[(4, None, MARCH)]).await;
        evolve(&fixture, |table| table.upgrade_format_version(version)).await;

        let before = only_files(&fixture);
        let change = fixture.changes(&start).await.unwrap();
        let (table, source) =
            (made(&fixture, &change, ChangeRows::Appended).await, fixture.table().await);
        assert_eq!(ids_of(&table).await, [2, 3]);
        let (own, source) = (table.metadata(), source.metadata());
        assert_eq!(own.format_version(), version);
        assert_eq!(own.current_schema(), source.current_schema());
        assert_eq!(own.default_partition_spec(), source.default_partition_spec());
        assert_eq!(own.properties()["owner"], "finance");
        assert_ne!(own.uuid(), source.uuid());
        let mut new = only_files(&fixture).into_iter().filter(|path| !before.contains(path));
        assert!(new.all(|path| path.extension().unwrap() != "parquet"));

        let nothing = fixture.changes(&fixture.pin().await).await.unwrap();
        for rows in [ChangeRows::Appended, ChangeRows::TouchedPartitions] {
            assert_eq!(ids_of(&made(&fixture, &nothing, rows).await).await, [0; 0]);
        }
    }
}

#[tokio::test]
async fn it_keeps_the_field_ids_of_an_evolved_source() {
    let fixture = create(FormatVersion::V2, spec(3, "month", Transform::Month)).await;
    let columns = [
        (4, "id", PrimitiveType::Long),
        (2, "region", PrimitiveType::String),
        (3, "at", PrimitiveType::Timestamp),
    ];
    evolve(&fixture, |table| table.add_current_schema(schema(&columns))).await;
    let start = fixture.append(&[(1, None, JANUARY)]).await;
    fixture.append(&[(2, None, JANUARY)]).await;
    evolve(&fixture, |table| table.add_default_partition_spec(spec(3, "day", Transform::Day)))
        .await;
    fixture.append(&[(3, None, MARCH)]).await;
    let change = fixture.changes(&start).await.unwrap();
    assert_eq!(ids_of(&made(&fixture, &change, ChangeRows::Appended).await).await, [2, 3]);
}

#[tokio::test]
async fn the_first_one_and_touched_partitions_leave_deleted_rows_out() {
    let fixture = create(FormatVersion::V2, spec(2, "region", Transform::Identity)).await;
    let (eu, us) = (Some("eu"), Some("us"));
    let start = fixture.append(&[(1, eu, JANUARY), (2, eu, JANUARY), (3, us, JANUARY)]).await;
    delete(&fixture, 1, "eu").await;
    let end = fixture.append(&[(1, eu, MARCH)]).await;

    let everything = fixture.lake.changes(&end, end.origin()).await.unwrap();
    assert_eq!(ids_of(&made(&fixture, &everything, ChangeRows::Appended).await).await, [1, 2, 3]);
    let change = fixture.changes(&start).await.unwrap();
    assert_eq!(ids_of(&made(&fixture, &change, ChangeRows::TouchedPartitions).await).await, [1, 2]);
}

#[tokio::test]
async fn touched_partitions_have_their_rows_from_every_spec() {
    let fixture = create(FormatVersion::V2, spec(3, "month", Transform::Month)).await;
    fixture.append(&[(1, None, JANUARY), (2, None, FEBRUARY), (3, None, MARCH)]).await;
    evolve(&fixture, |table| table.add_default_partition_spec(spec(3, "day", Transform::Day)))
        .await;
    let start = fixture.append(&[(4, None, JANUARY), (5, None, "2024-01-20T00:00:00")]).await;
    fixture.append(&[(6, None, JANUARY), (7, None, "2024-03-01T00:00:00")]).await;
    let change = fixture.changes(&start).await.unwrap();
    let table = made(&fixture, &change, ChangeRows::TouchedPartitions).await;
    assert_eq!(ids_of(&table).await, [1, 4, 6, 7]);
}

#[tokio::test]
async fn dropping_or_purging_it_leaves_the_source_whole() {
    let fixture = Fixture::new().await;
    let pin = fixture.append(&[(1, None, JANUARY)]).await;
    let folder = fixture.table().await.metadata().metadata_location().unwrap();
    set_property(&fixture, "write.metadata.path", &folder).await;
    let change = fixture.lake.changes(&fixture.pin().await, pin.origin()).await.unwrap();
    let source_files = only_files(&fixture);

    made(&fixture, &change, ChangeRows::Appended).await;
    let again = fixture.lake.create_change_table(&name(), &change, ChangeRows::Appended).await;
    assert!(matches!(again, Err(Error::Refused { .. })));
    assert!(matches!(fixture.lake.purge(&name()).await, Err(Error::Refused { .. })));
    assert!(fixture.lake.drop_change_table(&name()).await.unwrap());
    assert_eq!(only_files(&fixture), source_files);

    made(&fixture, &change, ChangeRows::Appended).await;
    fixture.catalog().await.purge_table(&ident()).await.unwrap();
    assert_eq!(only_files(&fixture), source_files);

    // What a crash leaves: files, but no entry in the catalog.
    made(&fixture, &change, ChangeRows::Appended).await;
    fixture.catalog().await.drop_table(&ident()).await.unwrap();
    assert!(!fixture.lake.drop_change_table(&name()).await.unwrap());
    assert_eq!(only_files(&fixture), source_files);

    assert_eq!(
        fixture.lake.drop_change_table(&sales()).await.unwrap_err().to_string(),
        "cannot write to shop.sales: it is not a change table, so it is not dropped"
    );
    assert_eq!(fixture.ids().await, [1]);
}

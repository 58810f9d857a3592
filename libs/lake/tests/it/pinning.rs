//! Opening the lake, and finding and pinning tables.

use futures::stream;
use noctua_lake::{CatalogConfig, Error, Lake, Mode, WriteOptions};
use noctua_sql::{TableName, Type};
use tempfile::TempDir;

use crate::fixture::{Fixture, JANUARY, batch, ids_of, sales, write};

async fn create(lake: &Lake, namespace: &str, name: &str) -> TableName {
    let name = TableName { namespace: namespace.into(), name: name.into() };
    let rows = batch(&[(1, None, JANUARY)]);
    let batches = stream::iter([Ok::<_, Error>(rows.clone())]);
    lake.write(&name, WriteOptions::default(), &rows.schema(), batches).await.unwrap();
    name
}

#[tokio::test]
async fn a_pin_outlasts_later_commits() {
    let fixture = Fixture::new().await;
    fixture.write(Mode::Append, "", &[(1, None, JANUARY)]).await;
    let pin = fixture.lake.pin(&sales()).await.unwrap();
    fixture.write(Mode::Replace, "", &[(2, None, JANUARY)]).await;

    let other_process = Lake::open(&fixture.config).await.unwrap();
    assert_eq!(ids_of(&other_process.open_pin(&pin).await.unwrap()).await, [1]);
    let columns: Vec<_> =
        pin.schema.columns.iter().map(|column| (column.name.as_str(), column.ty)).collect();
    assert_eq!(columns, [("id", Type::BigInt), ("region", Type::Text), ("at", Type::Timestamp)]);
}

#[tokio::test]
async fn a_name_matches_ignoring_case_or_gets_a_suggestion() {
    let Fixture { lake, folder: _folder, .. } = Fixture::new().await;
    let stored = create(&lake, "Shop", "Sales").await;
    assert_eq!(lake.pin(&sales()).await.unwrap().name, sales());
    create(&lake, "shop", "sales").await;
    assert_eq!(lake.tables().await.unwrap(), [stored]);

    create(&lake, "shop", "returns").await;
    for asked in ["shop.retruns", "other.returns"] {
        let error = lake.pin(&asked.parse().unwrap()).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("there is no table {asked}; did you mean shop.returns?")
        );
    }
}

#[tokio::test]
async fn odd_folders_and_names_work_and_stay_in_the_warehouse() {
    let root = TempDir::new().unwrap();
    let folder = root.path().join("my project 100%25 é#?&'");
    let lake = Lake::open(&CatalogConfig::in_folder(&folder)).await.unwrap();
    let name = create(&lake, "a.b", "../../../x y'").await;

    let pin = lake.pin(&name).await.unwrap();
    assert_eq!(ids_of(&lake.open_pin(&pin).await.unwrap()).await, [1]);
    assert!(folder.join("catalog.db").is_file());
    assert_eq!(std::fs::read_dir(root.path()).unwrap().count(), 1);
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
}

#[tokio::test]
async fn a_catalog_without_the_type_column_is_used_as_it_is() {
    let Fixture { config, folder: _folder, .. } = Fixture::new().await;
    let database = sqlx::SqlitePool::connect(&config.uri).await.unwrap();
    sqlx::query("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type")
        .execute(&database)
        .await
        .unwrap();

    let lake = Lake::open(&config).await.unwrap();
    write(&lake, WriteOptions::default(), batch(&[(1, None, JANUARY)])).await.unwrap();
    assert_eq!(lake.tables().await.unwrap(), [sales()]);
}

#[tokio::test]
async fn other_databases_and_storage_are_refused() {
    let Fixture { config, folder: _folder, .. } = Fixture::new().await;
    let mysql = CatalogConfig { uri: "mysql://me:secret@db.invalid/db".into(), ..config.clone() };
    let error = Lake::open(&mysql).await.unwrap_err().to_string();
    assert!(error.contains("sqlite:") && !error.contains("secret"), "{error}");

    let remote = CatalogConfig { warehouse: "gs://bucket/lake".into(), ..config };
    assert!(Lake::open(&remote).await.unwrap_err().to_string().contains("a local folder or start"));
}

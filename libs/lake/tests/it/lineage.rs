//! Lineage commits with the rows, and lasts exactly as long as they do.

use chrono::{DateTime, Utc};
use iceberg::spec::{Operation, PrimitiveType};
use noctua_lake::{Break, Error, Lineage, Mode};

use crate::fixture::{Fixture, JANUARY, batch, options, sales};
use crate::other_engine::{evolve, recommit, schema};

async fn lineage(fixture: &Fixture) -> Result<Option<Lineage>, Error> {
    fixture.lake.lineage(&fixture.pin().await).await
}

#[tokio::test]
async fn it_outlives_compaction_and_expiry_but_no_other_commit() {
    let fixture = Fixture::new().await;
    fixture.append(&[(1, None, JANUARY)]).await;
    let pin = fixture.append(&[(2, None, JANUARY)]).await;
    assert_eq!(lineage(&fixture).await.unwrap(), None);

    let stated = Lineage {
        inputs: vec![fixture.lake.input(&pin, &["id", "at"]).await.unwrap()],
        properties: [("sql".to_owned(), "SELECT \"é\"\n".to_owned())].into(),
    };
    let (name, schema) = (sales(), batch(&[]).schema());
    let mut draft = fixture.lake.draft(&name, options(Mode::Append, ""), &schema).await.unwrap();
    draft.set_lineage(&stated);
    draft.commit().await.unwrap();
    assert!(fixture.changes(&pin).await.unwrap().is_empty());

    fixture.compact().await;
    recommit(&fixture, Operation::Replace, &[]).await;
    fixture.lake.expire(&name, DateTime::<Utc>::MAX_UTC).await.unwrap();
    assert_eq!(lineage(&fixture).await.unwrap(), Some(stated));

    fixture.append(&[(3, None, JANUARY)]).await;
    recommit(&fixture, Operation::Replace, &[]).await;
    assert_eq!(lineage(&fixture).await.unwrap(), None);
}

#[tokio::test]
async fn the_stored_form_is_versioned() {
    let fixture = Fixture::new().await;
    let pin = fixture.append(&[(1, None, JANUARY)]).await;
    let first_version = format!(
        r#"{{"version": 1, "properties": {{}}, "inputs": [{{"table": {{"namespace": "shop", "name": "sales"}},
            "uuid": "{}", "snapshot_id": {}, "columns": [{{"name": "id", "id": 1, "type": "long"}}]}}]}}"#,
        pin.uuid,
        pin.snapshot_id.unwrap()
    );
    recommit(&fixture, Operation::Append, &[("noctua.lineage", &first_version)]).await;
    let input = fixture.lake.input(&pin, &["id"]).await.unwrap();
    assert_eq!(lineage(&fixture).await.unwrap().unwrap().inputs, [input]);

    for (stored, advice) in
        [(r#"{"version": 2}"#, "upgrade Noctua"), ("{", "build the table again")]
    {
        recommit(&fixture, Operation::Append, &[("noctua.lineage", stored)]).await;
        assert!(lineage(&fixture).await.unwrap_err().to_string().ends_with(advice));
    }
}

#[tokio::test]
async fn a_used_column_that_is_added_again_is_another_column() {
    let fixture = Fixture::new().await;
    let pin = fixture.append(&[(1, None, JANUARY)]).await;
    let lake = &fixture.lake;
    let (id, region) = (lake.input(&pin, &["id"]).await, lake.input(&pin, &["region"]).await);
    let columns = [
        (1, "id", PrimitiveType::Long),
        (4, "region", PrimitiveType::String),
        (3, "at", PrimitiveType::Timestamp),
    ];
    evolve(&fixture, |table| table.add_current_schema(schema(&columns))).await;
    let pin = fixture.pin().await;
    assert!(lake.changes_since(&pin, &id.unwrap()).await.unwrap().is_empty());
    let broken = lake.changes_since(&pin, &region.unwrap()).await;
    assert!(
        matches!(broken, Err(Error::Broken { cause: Break::ColumnChanged(name), .. }) if name == "region")
    );
}

#[tokio::test]
async fn a_table_is_altered_from_a_change_of_its_columns_until_its_rows_change() {
    let fixture = Fixture::new().await;
    let is_altered = async || fixture.lake.is_altered(&fixture.pin().await).await.unwrap();
    fixture.append(&[(1, Some("eu"), JANUARY)]).await;
    assert!(!is_altered().await);
    let columns = [
        (1, "id", PrimitiveType::Long),
        (4, "region", PrimitiveType::String),
        (3, "at", PrimitiveType::Timestamp),
    ];
    evolve(&fixture, |table| table.add_current_schema(schema(&columns))).await;
    recommit(&fixture, Operation::Replace, &[]).await;
    assert!(is_altered().await);
    fixture.append(&[(2, None, JANUARY)]).await;
    assert!(!is_altered().await);
}

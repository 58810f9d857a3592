//! Files that lack what a reader looks for are read rightly or refused, never misread.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Int32Array, RecordBatch, StructArray};
use arrow::datatypes::DataType;
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::spec::{FormatVersion, Literal, NestedField, PrimitiveType, Schema, Transform};
use noctua_engine::Error;

use crate::harness::Harness;
use crate::table::{Column, Table, schema};

const ID: Column = (1, "id", "int");
const CITY: Column = (2, "city", "string");

#[track_caller]
fn check_unreadable(sql: &str, table: &mut Table, advice: &str) {
    let answer = Harness::new().rows(sql, &table.pin());
    assert!(matches!(&answer, Err(Error::Storage(cause)) if cause.contains(advice)), "{answer:?}");
}

#[test]
fn a_member_added_with_a_default_is_not_read_as_null() {
    let point = |more: &str| {
        format!(
            r#"{{"type": "struct", "fields": [{{"id": 2, "name": "x", "required": false, "type": "int"}}{more}]}}"#
        )
    };
    let before = point("");
    let columns = [(1, "point", before.as_str())];
    let arrow = Arc::new(schema_to_arrow_schema(&schema(&columns)).unwrap());
    let DataType::Struct(members) = arrow.field(0).data_type() else { unreachable!() };
    let points = StructArray::new(members.clone(), vec![Arc::new(Int32Array::from(vec![1]))], None);
    let mut table = Table::new(&columns);
    let file = table.file_of(&RecordBatch::try_new(arrow.clone(), vec![Arc::new(points)]).unwrap());
    table.commit([file]);

    table.alter(|table| table.upgrade_format_version(FormatVersion::V3));
    let plain = r#", {"id": 3, "name": "y", "required": false, "type": "int"}"#;
    table.evolve(&[(1, "point", &point(plain))]);
    Harness::new().check("SELECT point FROM db.t", &table.pin(), "{x: 1, y: -}");

    let defaulted =
        r#", {"id": 4, "name": "z", "required": false, "type": "int", "initial-default": 7}"#;
    table.evolve(&[(1, "point", &point(defaulted))]);
    check_unreadable("SELECT point FROM db.t", &mut table, "nested default in column point");
    Harness::new().check("SELECT count(*) FROM db.t", &table.pin(), "1");
}

#[test]
fn an_imported_file_with_deletes_is_read_by_its_mapping_and_never_by_position() {
    let mut table = Table::new(&[ID, (2, "shop", "int")]);
    let file = table.imported_file(&[(1, "shop", "int"), (2, "id", "int")], "2,1 3,2 1,3");
    let file = table.commit([file]).remove(0);
    let deletes =
        [table.position_deletes(&[(&file, 2)]), table.equality_deletes(&[ID], "2", "0,0")];
    table.commit(deletes);
    check_unreadable("SELECT * FROM db.t", &mut table, "name-mapping");

    let mapping = r#"[{"field-id": 1, "names": ["id"]}, {"field-id": 2, "names": ["shop"]}]"#;
    let mapping = HashMap::from([("schema.name-mapping.default".into(), mapping.into())]);
    table.alter(|table| table.set_properties(mapping));
    Harness::new().check("SELECT * FROM db.t", &table.pin(), "1,2");
}

#[test]
fn a_key_that_an_older_file_lacks_is_null_there() {
    for (key, keys, left) in
        [(&[CITY][..], "a", "2"), (&[CITY], "-", "0"), (&[ID, CITY], "1,- 2,a", "1")]
    {
        let mut table = Table::new(&[ID]);
        table.append("1 2");
        table.evolve(&[ID, CITY]);
        let deletes = table.equality_deletes(key, keys, "0,-");
        table.commit([deletes]);
        Harness::new().check("SELECT count(id) FROM db.t", &table.pin(), left);
    }
}

#[test]
fn a_key_that_a_file_has_only_as_a_partition_value_or_a_default_is_refused() {
    let mut table = Table::new(&[ID, CITY]);
    table.partition_by(&[(2, Transform::Identity)]);
    let file = table.partial_file(&[ID], "1 2", "0,Oslo");
    table.commit([file]);
    let deletes = table.equality_deletes(&[ID, CITY], "1,Oslo", "0,Oslo");
    table.commit([deletes]);
    check_unreadable("SELECT id FROM db.t", &mut table, "matches on city");

    let mut table = Table::new(&[ID]);
    table.append("1 2");
    table.evolve(&[ID, CITY]);
    let deletes = table.equality_deletes(&[CITY], "Oslo", "0,-");
    table.commit([deletes]);
    let city = NestedField::optional(2, "city", PrimitiveType::String.into())
        .with_initial_default(Literal::string("Oslo"));
    let fields = [schema(&[ID]).as_struct().fields()[0].clone(), Arc::new(city)];
    table.alter(|table| {
        let table = table.upgrade_format_version(FormatVersion::V3)?;
        table.add_current_schema(Schema::builder().with_fields(fields).build()?)
    });
    check_unreadable("SELECT id FROM db.t", &mut table, "matches on city");
}

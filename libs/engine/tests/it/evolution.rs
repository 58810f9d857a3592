//! Files are read by field id, whatever has happened to the schema since.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, ListArray, RecordBatch, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::spec::{FormatVersion, Literal, NestedField, PrimitiveType, Transform};
use noctua_engine::Error;

use crate::harness::Harness;
use crate::table::{Table, schema};

#[test]
fn swapped_names_fool_neither_reading_nor_row_group_pruning() {
    let mut table = Table::new(&[(1, "a", "int"), (2, "b", "int")]);
    table.append("1,100 2,200 3,300 4,400");
    table.evolve(&[(2, "a", "int"), (1, "b", "int")]);
    table.append("500,5");
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT * FROM db.t ORDER BY b", &pins, "100,1 200,2 300,3 400,4 500,5");
    engine.check("SELECT b FROM db.t WHERE a = 300", &pins, "3");
    engine.check("SELECT a FROM db.t WHERE b < 3 ORDER BY a", &pins, "100 200");
}

#[test]
fn a_dropped_column_does_not_come_back_under_its_name() {
    let mut table = Table::new(&[(1, "id", "int"), (2, "note", "string")]);
    table.append("1,old");
    table.evolve(&[(1, "id", "int")]);
    table.evolve(&[(3, "note", "string"), (1, "id", "int")]);
    table.append("new,2");
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT * FROM db.t ORDER BY id", &pins, "-,1 new,2");
    engine.check("SELECT id FROM db.t WHERE note IS NULL", &pins, "1");
    engine.check("SELECT id FROM db.t WHERE note = 'old'", &pins, "");
    engine.check("SELECT count(note), count(*) FROM db.t", &pins, "1,2");
}

#[test]
fn promoted_columns_are_read_and_pruned_in_their_new_type() {
    let mut table = Table::new(&[(1, "n", "int"), (2, "x", "float"), (3, "d", "decimal(5,2)")]);
    table.partition_by(&[(1, Transform::Identity)]);
    table.append("7,1.5,1.25");
    table.evolve(&[(1, "n", "long"), (2, "x", "double"), (3, "d", "decimal(20,2)")]);
    table.append("5000000000,0.1,123456789012.50");
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check(
        "SELECT * FROM db.t ORDER BY n",
        &pins,
        "7,1.5,1.25 5000000000,0.1,123456789012.50",
    );
    engine.check(
        "SELECT n FROM db.t WHERE n < 5000000000 AND x = 1.5 AND d < 123456789012",
        &pins,
        "7",
    );
}

#[test]
fn a_pin_has_the_schema_of_its_time_even_without_a_new_snapshot() {
    let mut table = Table::new(&[(1, "id", "int")]);
    let empty = table.pin();
    table.append("1");
    let first = table.pin();
    table.evolve(&[(1, "key", "int"), (2, "added", "date")]);
    let evolved = table.pin();
    table.append("2,2024-01-01");
    let engine = Harness::new();
    engine.check("SELECT count(*), max(id) FROM db.t", &empty, "0,-");
    engine.check("SELECT id FROM db.t", &first, "1");
    engine.check("SELECT key, added FROM db.t", &evolved, "1,-");

    let mut earlier = table.pin();
    earlier[0].snapshot_id = first[0].snapshot_id;
    engine.check("SELECT key, added FROM db.t", &earlier, "1,-");
}

#[test]
fn older_files_take_a_new_columns_initial_default() {
    let mut table = Table::new(&[(1, "id", "int")]);
    table.append("1");
    let size = NestedField::optional(2, "size", PrimitiveType::Long.into())
        .with_initial_default(Literal::long(9));
    let wider =
        schema(&[(1, "id", "int")]).into_builder().with_fields([Arc::new(size)]).build().unwrap();
    table.evolve(&[(1, "id", "int"), (2, "size", "long")]);
    table.append("2,- 3,4");
    table.alter(|table| table.upgrade_format_version(FormatVersion::V3)?.add_current_schema(wider));
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT * FROM db.t ORDER BY id", &pins, "1,9 2,- 3,4");
    engine.check("SELECT id FROM db.t WHERE size = 9", &pins, "1");
}

#[test]
fn files_without_field_ids_are_read_through_the_name_mapping() {
    let mut table = Table::new(&[(1, "id", "int"), (2, "name", "string")]);
    let file = table.imported_file(
        &[(1, "label", "string"), (2, "name", "int"), (3, "id", "int")],
        "a,8,1 b,9,2",
    );
    table.commit([file]);
    let engine = Harness::new();
    let unmapped = engine.rows("SELECT * FROM db.t", &table.pin());
    assert!(
        matches!(&unmapped, Err(Error::Storage(cause)) if cause.contains("name-mapping")),
        "{unmapped:?}"
    );

    let mapping =
        r#"[{"field-id": 1, "names": ["id"]}, {"field-id": 2, "names": ["title", "label"]}]"#;
    table.alter(|table| {
        table
            .set_properties(HashMap::from([("schema.name-mapping.default".into(), mapping.into())]))
    });
    engine.check("SELECT * FROM db.t ORDER BY id", &table.pin(), "1,a 2,b");
    engine.check("SELECT id FROM db.t WHERE name = 'b'", &table.pin(), "2");
}

#[test]
fn identity_partition_columns_need_not_be_in_the_files() {
    let mut table = Table::new(&[(1, "id", "int"), (2, "city", "string"), (3, "day", "date")]);
    table.partition_by(&[(2, Transform::Identity), (3, Transform::Identity)]);
    let files = [("1 2", "0,Oslo,2024-01-01"), ("3", "0,Rome,2024-01-02"), ("4", "0,-,2024-01-02")]
        .map(|(rows, like)| table.partial_file(&[(1, "id", "int")], rows, like));
    let files = table.commit(files);
    let engine = Harness::new();
    let all = "1,Oslo,2024-01-01 2,Oslo,2024-01-01 3,Rome,2024-01-02 4,-,2024-01-02";
    engine.check("SELECT * FROM db.t ORDER BY id", &table.pin(), all);
    engine.check(
        "SELECT city, count(*) FROM db.t GROUP BY 1 ORDER BY 1",
        &table.pin(),
        "Oslo,2 Rome,1 -,1",
    );
    engine.check(
        "SELECT id FROM db.t WHERE city = 'Rome' OR city IS NULL ORDER BY 1",
        &table.pin(),
        "3 4",
    );

    let deletes = table.position_deletes(&[(&files[0], 0)]);
    table.commit([deletes]);
    engine.check("SELECT city, id FROM db.t WHERE day = DATE '2024-01-01'", &table.pin(), "Oslo,2");
}

#[test]
fn members_of_structs_are_read_by_field_id_too() {
    let points = |first: &str, second: &str| {
        format!(
            r#"{{"type": "list", "element-id": 2, "element-required": false, "element": {{"type": "struct", "fields": [
                {{"id": 3, "name": "{first}", "required": false, "type": "int"}},
                {{"id": 4, "name": "{second}", "required": false, "type": "int"}}]}}}}"#
        )
    };
    let before = points("x", "y");
    let columns = [(1, "points", before.as_str())];
    let arrow = Arc::new(schema_to_arrow_schema(&schema(&columns)).unwrap());
    let DataType::List(element) = arrow.field(0).data_type() else { unreachable!() };
    let DataType::Struct(members) = element.data_type() else { unreachable!() };
    let values = [1, 2].map(|value| Arc::new(Int32Array::from(vec![value])) as ArrayRef);
    let point = Arc::new(StructArray::new(members.clone(), values.into(), None));
    let list = ListArray::new(element.clone(), OffsetBuffer::from_lengths([1]), point, None);

    let mut table = Table::new(&columns);
    let file = table.file_of(&RecordBatch::try_new(arrow.clone(), vec![Arc::new(list)]).unwrap());
    let file = table.commit([file]).remove(0);
    table.evolve(&[(1, "route", &points("y", "x"))]);
    let engine = Harness::new();
    engine.check("SELECT route FROM db.t", &table.pin(), "[{y: 1, x: 2}]");

    let deletes = table.position_deletes(&[(&file, 1)]);
    table.commit([deletes]);
    let answer = engine.rows("SELECT route FROM db.t", &table.pin());
    assert!(
        matches!(&answer, Err(Error::Storage(cause)) if cause.contains("compact")),
        "{answer:?}"
    );
    engine.check("SELECT count(*) FROM db.t", &table.pin(), "1");
}

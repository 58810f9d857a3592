//! Position and equality delete files.

use iceberg::spec::Transform;
use noctua_engine::Error;

use crate::harness::Harness;
use crate::table::{Column, Table};

const ID: Column = (1, "id", "int");
const CITY: Column = (2, "city", "string");

#[test]
fn position_deletes_remove_rows_from_every_answer() {
    let mut table = Table::new(&[ID, CITY]);
    let first = table.append("1,a 2,b 3,c 4,d 5,e");
    let second = table.append("6,f 7,g");
    table.append("8,h");
    let before = table.pin();
    let deletes = [
        table.position_deletes(&[(&first, 0), (&first, 3), (&second, 1)]),
        table.position_deletes(&[(&first, 2), (&first, 3)]),
    ];
    table.commit(deletes);
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT city, id FROM db.t ORDER BY id", &pins, "b,2 e,5 f,6 h,8");
    engine.check("SELECT count(*) FROM db.t", &pins, "4");
    engine.check("SELECT min(id), count(city) FROM db.t WHERE id < 8", &pins, "2,3");
    engine.check("SELECT count(*), min(id) FROM db.t", &before, "8,1");
}

#[test]
fn an_equality_delete_reaches_only_older_rows_and_a_position_delete_its_own_commit_too() {
    let mut table = Table::new(&[ID, CITY]);
    table.append("1,old 2,old");
    let upserted = table.file("1,superseded 1,new");
    let positions = table.position_deletes(&[(&upserted.build().unwrap(), 0)]);
    let keys = table.equality_deletes(&[ID], "1 3", "0,-");
    table.commit([upserted, positions, keys]);
    table.append("3,later");
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT * FROM db.t ORDER BY id", &pins, "1,new 2,old 3,later");
    engine.check("SELECT city FROM db.t ORDER BY 1", &pins, "later new old");
    engine.check("SELECT count(*) FROM db.t", &pins, "3");
}

#[test]
fn equality_deletes_match_whole_keys_and_null_matches_null() {
    let mut table = Table::new(&[ID, CITY]);
    table.append("1,a 1,b 1,- 2,- -,a -,-");
    let keys = table.equality_deletes(&[ID, CITY], "1,a 2,-", "0,-");
    table.commit([keys]);
    Harness::new().check("SELECT * FROM db.t ORDER BY 1, 2", &table.pin(), "1,b 1,- -,a -,-");
}

#[test]
fn an_equality_delete_keeps_to_its_partition_unless_it_has_none() {
    let mut table = Table::new(&[ID, CITY]);
    table.append("1,early 2,early");
    table.partition_by(&[(2, Transform::Identity)]);
    table.append("1,a 2,a 3,a");
    table.append("1,b 2,b");
    let local = table.equality_deletes(&[ID], "1", "0,a");
    table.commit([local]);
    table.partition_by(&[]);
    let global = table.equality_deletes(&[ID], "2", "0,-");
    table.commit([global]);
    Harness::new().check("SELECT * FROM db.t ORDER BY 2, 1", &table.pin(), "3,a 1,b 1,early");
}

#[test]
fn deletes_outlive_the_renaming_promotion_and_dropping_of_their_columns() {
    let mut table = Table::new(&[ID, CITY, (3, "shop", "int")]);
    table.partition_by(&[(3, Transform::Identity)]);
    table.append("1,a,7 2,b,7 3,c,7 4,d,7");
    let by_city = table.equality_deletes(&[CITY], "a", "0,-,7");
    let by_id = table.equality_deletes(&[ID], "2", "0,-,7");
    table.commit([by_city, by_id]);
    table.evolve(&[(1, "key", "long"), (3, "shop", "long"), (4, "city", "string")]);
    let promoted = table.equality_deletes(&[(1, "key", "long")], "3", "0,7,-");
    table.commit([promoted]);
    Harness::new().check("SELECT * FROM db.t", &table.pin(), "4,7,-");
}

#[test]
fn a_lost_delete_file_is_an_error() {
    for by_position in [true, false] {
        let mut table = Table::new(&[ID]);
        let data = table.append("1 2");
        let deletes = if by_position {
            table.position_deletes(&[(&data, 0)])
        } else {
            table.equality_deletes(&[ID], "1", "0")
        };
        let lost = table.commit([deletes]).remove(0);
        std::fs::remove_file(lost.file_path()).unwrap();
        let answer = Harness::new().rows("SELECT * FROM db.t", &table.pin());
        assert!(
            matches!(&answer, Err(Error::Storage(cause)) if cause.contains(lost.file_path())),
            "{answer:?}"
        );
    }
}

//! A dataset's table is named by what it means. A name that changed without cause would rebuild
//! every user's datasets, and one that failed to change would serve old rows.

use noctua_rewrite::{contents, design};

use crate::{model, schemas, whole};

const ROLLUP: &str = "---\nrollups:\n  - {name: mine, source: trips, grain: day, \
                      dimensions: [kind, start__name], metrics: [minutes, long_share]}\n";

fn table(yaml: &str, dataset: &str) -> String {
    let (model, schemas) = (model(yaml), schemas());
    let contents = contents(&model, model.dataset(dataset).unwrap(), &schemas).unwrap();
    design(&model, contents, &schemas).unwrap().table.to_string()
}

#[track_caller]
fn is_renamed_by(from: &str, to: &str) -> bool {
    let yaml = whole() + ROLLUP;
    assert!(yaml.contains(from), "{from}");
    table(&yaml, "mine") != table(&yaml.replace(from, to), "mine")
}

#[test]
fn names_are_the_same_in_every_release() {
    assert_eq!(table(&(whole() + ROLLUP), "mine"), "noctua_datasets.trips_2ad08346ba12d5d6327e");
    assert_eq!(table(&whole(), "trips_wide"), "noctua_datasets.trips_530c5d8335665444178d");
}

#[test]
fn how_it_is_written_makes_no_difference() {
    for (from, to) in [
        ("name: mine,", "name: MINE, owner: me, description: Mine.,"),
        ("[kind, start__name]", "['@start.name', Kind]"),
        ("[minutes, long_share]", "[long_share, minutes, trips, long_trips]"),
        ("grain: day, dimensions: [kind, s", "grain: day, time_zone: utc, dimensions: [kind, s"),
        ("sql: SUM(minutes)}", "sql: sum( MINUTES )}"),
        ("AGG(long_trips) / AGG(trips)", "100 * AGG(long_trips) / AGG(trips)"),
        ("MAX(minutes)", "MIN(minutes)"),
        ("docks: docks", "docks: docks + 1"),
        ("hire.bikes", "hire.motors"),
    ] {
        assert!(!is_renamed_by(from, to), "{to}");
    }
    let renamed = whole() + &ROLLUP.replace("mine", "yours");
    assert_eq!(table(&renamed, "yours"), table(&(whole() + ROLLUP), "mine"));
}

#[test]
fn whatever_its_rows_depend_on_does() {
    for (from, to) in [
        ("grain: day, dimensions: [kind, s", "grain: week, dimensions: [kind, s"),
        ("name: mine,", "name: mine, time_zone: Europe/Paris,"),
        ("[kind, start__name]", "[kind, finish__name]"),
        ("[minutes, long_share]", "[minutes, long_share, fares]"),
        ("sql: SUM(minutes)}", "sql: SUM(minutes), where: fare > 0}"),
        ("duration > 30", "duration > 31"),
        ("duration: minutes", "duration: minutes + 1"),
        ("time: started_at\n", "time: started_at + INTERVAL '1' HOUR\n"),
        ("key: start_id", "key: finish_id"),
        ("entity: station\n", "entity: station\n    assume_unique: true\n"),
        ("name: name\n", "name: UPPER(name)\n"),
        ("table: hire.stations", "sql: SELECT * FROM hire.stations WHERE docks > 5"),
        ("entity: station\n", "entity: station\n    valid_to: DATE '2024-01-01'\n"),
    ] {
        assert!(is_renamed_by(from, to), "{to}");
    }
}

//! Checking a model against its tables.

use noctua_rewrite::validate;

use crate::{HIRE, model, schemas};

/// Makes `edits` to the model, and expects a fault on the line that holds each first text.
#[track_caller]
fn check(edits: &[(&str, &str)], expected: &[(&str, &str)]) {
    let yaml = edits.iter().fold(HIRE.to_owned(), |yaml, (from, to)| yaml.replace(from, to));
    let faults = validate(&model(&yaml), &schemas());
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (fault, (line, words)) in faults.iter().zip(expected) {
        let found = yaml.lines().nth(fault.line - 1).unwrap();
        assert!(found.contains(line) && fault.to_string().contains(words), "{found}: {fault}");
    }
}

#[test]
fn a_sound_model_has_no_faults() {
    check(&[], &[]);
}

#[test]
fn each_unknown_column_is_reported_where_it_is_written() {
    check(
        &[
            ("duration: minutes", "duration: minuets"),
            ("MAX(minutes)", "MAX(minuets)"),
            ("docks: docks", "berths: berths"),
            ("key: station_id", "key: staton_id"),
        ],
        &[
            (
                "duration:",
                "unknown column `minuets` in table hire.trips, in dimension `duration` of `trips`; did you mean `Minutes`?",
            ),
            ("staton_id", "did you mean `station_id`?"),
            ("berths:", "unknown column `berths`"),
            ("name: longest", "unknown column `minuets`"),
        ],
    );
}

#[test]
fn a_missing_table_is_one_fault() {
    check(
        &[("hire.stations", "hire.station")],
        &[("hire.station", "unknown table `hire.station`")],
    );
}

#[test]
fn cycles_and_ambiguous_paths() {
    check(
        &[("duration: minutes", "duration: NOT is_long")],
        &[("duration:", "duration -> is_long -> duration")],
    );
    check(&[("bike__watts", "docks")], &[("watt_minutes", "start__docks, finish__docks")]);
}

#[test]
fn types() {
    check(&[("time: done_on\n", "time: part\n")], &[("time: part", "`part` is TEXT, not a date")]);
    check(
        &[("town: city", "town: docks")],
        &[("town:", "is BIGINT, and that of `cities` is TEXT")],
    );
    check(&[("SUM(cost)", "SUM(part)")], &[("name: cost", "SUM needs a number")]);
    check(&[("start_id}", "bike__year}")], &[("bike__year", "cannot be defined by the joined")]);
}

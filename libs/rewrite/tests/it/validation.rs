//! Checking a model against its tables.

use noctua_rewrite::validate;

use crate::{HIRE, model, schemas, whole};

/// Makes `edits` to the model, and expects a fault on the line that holds each first text.
#[track_caller]
fn check(edits: &[(&str, &str)], expected: &[(&str, &str)]) {
    check_in(HIRE.to_owned(), edits, expected);
}

#[track_caller]
fn check_in(yaml: String, edits: &[(&str, &str)], expected: &[(&str, &str)]) {
    let yaml = edits.iter().fold(yaml, |yaml, (from, to)| yaml.replace(from, to));
    let faults = validate(&model(&yaml), &schemas());
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (fault, (line, words)) in faults.iter().zip(expected) {
        let found = yaml.lines().nth(fault.line - 1).unwrap();
        assert!(found.contains(line) && fault.to_string().contains(words), "{found}: {fault}");
    }
}

#[test]
fn a_sound_model_has_no_faults() {
    check_in(whole(), &[], &[]);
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

/// One edit to the whole model gives one fault, on the line of the edit.
#[track_caller]
fn blamed(from: &str, to: &str, words: &str) {
    check_in(whole().replacen(from, to, 1), &[], &[(to.lines().next().unwrap(), words)]);
}

#[test]
fn versions() {
    blamed("valid_from: since", "valid_from: snice", "did you mean `since`?");
    blamed("valid_to: until", "valid_to: depot", "`depot` is TEXT, not a date");
}

#[test]
fn queries_as_sources() {
    blamed("COUNT(*) AS repairs", "COUNT(kynd) AS repairs", "did you mean `kind`?");
    blamed("FROM hire.repairs", "FROM hire.repair", "unknown table `hire.repair`");
    blamed("repairs > 2", "cost > 2", "unknown column `cost`");
}

#[test]
fn calendars() {
    blamed("fiscal_period: period", "fiscal_period: perod", "did you mean `period`?");
    blamed("date: day", "date: dya", "did you mean `day`?");
}

#[test]
fn a_metrics_where_and_if_null() {
    blamed("if_null: -1", "if_null: \"'none'\"", "'none' is not a valid DOUBLE");
    blamed("AGG(long_share), where: kind", "AGG(long_share), where: kynd", "did you mean `kind`?");
}

#[test]
fn a_semi_additive_metrics_per() {
    blamed("take: first, per: start", "take: first, per: strat", "did you mean `start`?");
}

#[test]
fn a_conversions_two_events() {
    let in_punctures = |from, to, words| {
        check_in(whole(), &[(from, to)], &[("COUNT(DISTINCT bike_id)", words)]);
    };
    in_punctures("same: [bike]", "same: [finish]", "`finish`");
    in_punctures("to: repairs, same: [", "to: repars, same: [", "did you mean `repairs`?");
    in_punctures("where: part =", "where: prat =", "did you mean `part`?");
    in_punctures("same: [bike]", "same: [bike], within: 0 days", "above zero");
}

#[test]
fn datasets() {
    let monthly = "dimensions: [kind], metrics: [trips,";
    blamed(monthly, "dimensions: [kynd], metrics: [trips,", "did you mean `kind`?");
    blamed(
        monthly,
        "dimensions: [kind], metrics: [median_minutes,",
        "a dimension set can serve it",
    );
    blamed(monthly, "dimensions: [kind], metrics: [breakdowns,", "needs single events");
}

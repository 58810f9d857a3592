//! A refusal names the cause, points at the place and gives the fix.

use noctua_sql::ErrorKind;

use crate::{HIRE, bind};

/// The place is between `«` and `»`.
#[track_caller]
fn check(marked: &str, words: &[&str]) {
    let sql = marked.replace(['«', '»'], "");
    let error = bind(HIRE, &sql).unwrap_err();
    let said = format!("{error}; {}", error.help.as_deref().unwrap_or_default());
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
    let span = error.span.unwrap();
    assert_eq!(
        format!("{}«{}»{}", &sql[..span.start], &sql[span.start..span.end], &sql[span.end..]),
        marked
    );
}

#[test]
fn unknown_names() {
    check("SELECT AGG(«tirps») FROM magic.all", &["unknown metric `tirps`", "`trips`"]);
    check("SELECT «@start.nmae», AGG(trips) FROM magic.all", &["`start__name`"]);
    check("SELECT «metric_time__mnth», AGG(trips) FROM magic.all", &["`metric_time__month`"]);
    check("SELECT DATE_TRUNC(«'mnth'», metric_time), AGG(trips) FROM magic.all", &["`month`"]);
    check("SELECT «start.name», AGG(trips) FROM magic.all", &["`@start.name`"]);
    check("SELECT «trips» FROM magic.all", &["AGG(trips)"]);
    check(
        "SELECT «plan_code», AGG(trips) FROM magic.all",
        &["column of table hire.trips", "magic.trips"],
    );
    check("SELECT 1 FROM magic.«trip»", &["`trips`"]);
    check("SELECT «dokcs» FROM hire.stations", &["`docks`"]);
    check(r#"SELECT «"minutes"» FROM hire.trips"#, &["`Minutes`"]);
    check("SELECT 1 FROM «trips»", &["namespace.table"]);
    check("SELECT 1 SETTINGS «cahce» = true", &["`cache`"]);
}

#[test]
fn ambiguity() {
    check("SELECT «docks», AGG(trips) FROM magic.all", &["start__docks", "finish__docks"]);
    check("SELECT DISTINCT «docks» FROM magic.all", &["start__docks", "finish__docks"]);
    check("SELECT «kind» FROM magic.all", &["trips, repairs", "AGG", "magic.trips"]);
    check("SELECT «*» FROM magic.all", &["AGG", "magic.<source>"]);
    check("SELECT «COUNT(*)», AGG(trips) FROM magic.all", &["AGG", "magic.<source>"]);
    check("SELECT «id» FROM hire.stations, hire.bikes", &["stations.id", "bikes.id"]);
    check("SELECT «plan», AGG(trips) FROM magic.all", &["several parts"]);
}

#[test]
fn dimensions_out_of_reach() {
    check(
        "SELECT AGG(trips), AGG(cost) FROM magic.all WHERE «is_long»",
        &["`cost`", "`is_long`", "FILTER"],
    );
    check(
        "SELECT AGG(trips_per_repair) FILTER (WHERE «tier» = 'day') FROM magic.all",
        &["`repairs`", "`tier`"],
    );
    check("SELECT is_long, «part» FROM magic.all", &["no event source has both"]);
    check("SELECT «AGG(cost)» FROM magic.trips", &["magic.all"]);
}

#[test]
fn things_out_of_place() {
    check("SELECT kind, «is_long», AGG(trips) FROM magic.all GROUP BY 1", &["GROUP BY"]);
    check("SELECT AGG(trips) FROM magic.all WHERE «AGG(trips)» > 1", &["HAVING"]);
    check("SELECT SUM(«AGG(trips)») FROM magic.all", &["subquery"]);
    check("SELECT AGG(trips) FROM magic.all ORDER BY «2»", &["from 1 to 1"]);
    check("SELECT «kind» FILTER (WHERE is_long), AGG(trips) FROM magic.all", &["holds none"]);
    check("SELECT «AGG(trips)» FROM hire.trips", &["magic.all"]);
    check("SELECT 1 FROM «magic.all» JOIN hire.bikes ON TRUE", &["subquery or CTE"]);
    // An outer column of this name would be the stored fare, and not the dimension.
    check(
        "SELECT id FROM magic.trips WHERE EXISTS (SELECT 1 FROM hire.bikes WHERE «fare» > 1)",
        &["unknown"],
    );
}

#[test]
fn types_that_do_not_fit() {
    check("SELECT AGG(trips) FROM magic.all WHERE kind = «1»", &["TEXT and BIGINT", "CAST"]);
    check(
        "SELECT AGG(trips) FROM magic.all WHERE duration > «'long'»",
        &["'long' is not a valid BIGINT"],
    );
    check("SELECT AGG(trips) FROM magic.all WHERE «duration»", &["true or false"]);
    check("SELECT AGG(trips) FROM magic.all WHERE metric_time > «'01-02-03'»", &["2024-01-31"]);
    check(
        "SELECT AGG(repairs) FROM magic.all WHERE metric_time < «'2024-01-01 12:00'»",
        &["TIMESTAMP"],
    );
    check("SELECT «kind__month», AGG(trips) FROM magic.all", &["a date or a timestamp"]);
    check("SELECT SUM(«kind») FROM magic.trips", &["SUM needs a number"]);
    check("SELECT «DATE '2024-02-30'»", &["not a valid DATE"]);
}

#[test]
fn definitions_that_double_at_each_level_are_stopped() {
    let doubling =
        (1..60).map(|n| format!("  - {{name: m{n}, sql: AGG(m{0}) + AGG(m{0})}}\n", n - 1));
    let yaml = format!("{HIRE}  - {{name: m0, sql: AGG(trips)}}\n{}", doubling.collect::<String>());
    assert_eq!(bind(&yaml, "SELECT AGG(m59) FROM magic.all").unwrap_err().kind, ErrorKind::Limit);
}

//! Each rule's output, as `explain --steps` shows it.

use crate::{HIRE, bind};

fn steps(sql: &str) -> String {
    let mut steps = bind(HIRE, sql).unwrap().steps;
    steps.dedup_by(|later, earlier| later.sql == earlier.sql);
    let shown = steps.iter().map(|step| format!("\n\n-- {}\n{}", step.rule, step.sql));
    format!("{sql}{}", shown.collect::<String>())
}

#[test]
fn a_filtered_ratio_by_a_path_of_two_joins() {
    insta::assert_snapshot!(steps(
        "SELECT @start.town.country, AGG(long_share) FILTER (WHERE tier = 'day') AS share \
         FROM magic.all HAVING share > 0.5 ORDER BY share DESC"
    ));
}

#[test]
fn two_sources_by_month() {
    insta::assert_snapshot!(steps(
        "SELECT metric_time__month, colour, AGG(fares), AGG(repairs) FROM magic.all \
         WHERE metric_time >= '2024-01-01'"
    ));
}

#[test]
fn the_values_of_an_attribute() {
    insta::assert_snapshot!(steps("SELECT DISTINCT @finish.name FROM magic.all WHERE finish > 3"));
}

#[test]
fn columns_are_named_by_alias_then_metric_then_path() {
    let sql = "SELECT @Start.Name, tier, DATE_TRUNC('week', metric_time), AGG(trips) AS \"N\", \
               MEASURE(Fares), ROUND(AGG(fares)), AGG(fares) / AGG(trips) FROM magic.all";
    let expected = [
        "start__name",
        "tier",
        "metric_time__week",
        "N",
        "fares",
        "fares",
        "AGG(fares) / AGG(trips)",
    ];
    assert_eq!(bind(HIRE, sql).unwrap().columns, expected);
}

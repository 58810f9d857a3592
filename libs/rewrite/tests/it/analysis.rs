//! What a query is said to need.

use noctua_rewrite::{Outcome, Request, analyze};
use noctua_selection::SourceSetting;
use noctua_sql::{Schemas, TableName};

use crate::{HIRE, bind, model, request, schemas};

fn names<'a>(tables: impl IntoIterator<Item = &'a TableName>) -> Vec<&'a str> {
    tables.into_iter().map(|table| table.name.as_str()).collect()
}

#[test]
fn schemas_are_asked_for_once_and_joins_are_only_those_used() {
    let sql = "SELECT * FROM hire.plans, (SELECT @start.town.country, AGG(trips_per_repair) FROM magic.all)";
    let (model, mut known) = (model(HIRE), Schemas::new());
    let Ok(Outcome::NeedsSchemas(wanted)) = analyze(&model, &request(sql, &known)) else {
        panic!()
    };
    assert_eq!(names(wanted.iter().map(|table| &table.name)), ["repairs", "trips", "plans"]);
    assert_eq!(wanted[2].span.map(|span| &sql[span.start..span.end]), Some("hire.plans"));

    known.extend(wanted.into_iter().filter_map(|table| schemas().remove_entry(&table.name)));
    let Ok(Outcome::Analysis(analysis)) = analyze(&model, &request(sql, &known)) else { panic!() };
    assert_eq!(names(&analysis.tables), ["trips", "repairs", "plans", "stations", "cities"]);
    assert_eq!(analysis.needs[0].event_source, "trips");
    assert_eq!(
        analysis.needs[0].joins.iter().map(|join| &join.alias).collect::<Vec<_>>(),
        ["start", "start__town"]
    );
}

#[test]
fn the_querys_own_settings_win() {
    let (model, schemas) = (model(HIRE), schemas());
    let source = |sql| {
        let settings = [("source".into(), "rollup".into()), ("Source".into(), "'live'".into())];
        match analyze(&model, &Request { settings: &settings, ..request(sql, &schemas) }) {
            Ok(Outcome::Analysis(analysis)) => analysis.settings.source,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(source("SELECT 1"), SourceSetting::Live);
    assert_eq!(source("SELECT 1 SETTINGS source = daily"), SourceSetting::Dataset("daily".into()));
}

#[test]
fn each_joined_source_is_checked_once_unless_assumed_unique() {
    let checked = |yaml: &str| {
        let physical =
            bind(yaml, "SELECT start__name, finish__name, tier, bike, AGG(trips) FROM magic.all");
        let checks = physical.unwrap().key_checks.into_iter();
        checks
            .map(|check| format!("{} {:?}", check.dimension_source, check.key))
            .collect::<Vec<_>>()
    };
    assert_eq!(checked(HIRE), [r#"stations ["id"]"#, r#"plans ["city", "code"]"#]);
    assert_eq!(
        checked(&HIRE.replace("entity: plan,", "entity: plan, assume_unique: true,")).len(),
        1
    );
}

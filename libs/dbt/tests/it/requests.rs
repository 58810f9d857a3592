use noctua_dbt::MetricQuery;
use noctua_model::{Model, ModelFile, Restriction, Viewer};
use noctua_sql::{Error, ErrorKind};
use serde_json::json;

use crate::{derived, filter, library, model, simple};

fn request(metrics: &str, group_by: &str, filters: &[&str]) -> MetricQuery {
    let names = |text: &str| text.split_whitespace().map(str::to_owned).collect();
    let filters = filters.iter().map(|filter| (*filter).to_owned()).collect();
    MetricQuery {
        metrics: names(metrics),
        group_by: names(group_by),
        filters,
        ..Default::default()
    }
}

fn spelt(request: &MetricQuery, model: &Model, restriction: &Restriction) -> Result<String, Error> {
    let sql = request.to_sql(model, restriction)?;
    noctua_sql::parse(&sql).unwrap();
    Ok(sql.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn sql(request: &MetricQuery) -> Result<String, Error> {
    spelt(request, &model(&library([]), ""), &Restriction::default())
}

/// What WHERE is, for one filter.
fn condition(filter: &str) -> Result<String, Error> {
    Ok(sql(&request("fines", "", &[filter]))?.split_once(" WHERE ").unwrap().1.to_owned())
}

#[test]
fn a_plain_request_is_one_select() {
    let request = MetricQuery {
        start_time: Some("2024-02-14".into()),
        end_time: Some("2024-05-02 10:00:00".into()),
        order_by: vec!["-fines".into(), "metric_time".into()],
        limit: Some(5),
        ..request("Fines readers fines", "metric_time__quarter loan__shelf", &[])
    };
    let expected = "SELECT metric_time__quarter AS metric_time__quarter, shelf AS loan__shelf, \
        AGG(fines) AS fines, AGG(readers) AS readers FROM magic.loans \
        WHERE metric_time__quarter >= DATE '2024-01-01' AND metric_time__quarter <= DATE '2024-04-01' \
        GROUP BY 1, 2 ORDER BY 3 DESC NULLS LAST, 1 LIMIT 5";
    assert_eq!(sql(&request).unwrap(), expected);
}

#[test]
fn an_end_at_midnight_does_not_take_in_its_day() {
    // An imported source states its grain, which then decides. This one does not.
    let own = "event_sources: [{name: visits, table: lib.visits, time: came_at}]\n\
               metrics: [{name: visits, source: visits, sql: COUNT(*)}]";
    let model = model(&library([]), own);
    let until = |end: &str| {
        let request = MetricQuery { end_time: Some(end.into()), ..request("visits", "", &[]) };
        spelt(&request, &model, &Restriction::default()).unwrap()
    };
    assert!(until("2024-05-02").ends_with("metric_time__day <= DATE '2024-05-02'"));
    let midnight = until("2024-05-02T00:00:00");
    assert!(midnight.ends_with("second <= TIMESTAMP '2024-05-02 00:00:00'"), "{midnight}");
}

#[test]
fn every_spelling_of_a_template_names_the_same_thing() {
    let spellings = [
        "{{ TimeDimension('reader__born', 'year') }}",
        "{{TimeDimension(\"born\", time_granularity_name='YEAR', entity_path=['reader',])}}",
        "{{- Dimension('reader__born').grain('year') -}} {# of birth #}",
        "reader__born__year",
    ];
    for spelling in spellings {
        let spelt = condition(&format!("{spelling} IS NULL")).unwrap();
        assert_eq!(spelt, "reader__born__year IS NULL");
    }
    assert_eq!(
        condition("{{ Dimension('reader__born') }} = 1").unwrap(),
        "reader__born__month = 1"
    );
    let part = "{{ TimeDimension('metric_time', date_part_name='dow') }} = 7";
    assert_eq!(condition(part).unwrap(), "metric_time__extract_dow = 7");
}

#[test]
fn a_filter_is_one_condition_and_no_more() {
    let faulty = [
        "TRUE) UNION SELECT (1",
        "TRUE; SELECT 1",
        "{{ Dimension('shelf\" OR \"shelf') }} = 1",
        "{{ Dimension('loan__shelf' }} = 1",
        "{{ Dimension('loan__shelf') = 1",
        "{{ ref('loans') }}",
        "{% if true %} TRUE {% endif %}",
        "SUM(1) > 1",
        "",
    ];
    for filter in faulty {
        assert_eq!(condition(filter).unwrap_err().span, None, "{filter}");
    }
    let both = sql(&request("fines", "", &["TRUE OR FALSE -- or so", "FALSE"])).unwrap();
    assert!(both.ends_with("WHERE (TRUE OR FALSE) AND FALSE"), "{both}");
}

#[test]
fn refusals_say_what_to_do() {
    let late = json!([{"name": "fines", "offset_window": {"count": 1, "granularity": "week"}}]);
    let model = model(&library([derived("late", "fines", late)]), "");
    let ordered = MetricQuery { order_by: vec!["readers".into()], ..request("fines", "", &[]) };
    let timed = MetricQuery { start_time: Some("May".into()), ..request("fines", "", &[]) };
    let cases = [
        (request("fnies", "", &[]), "did you mean `fines`?"),
        (request("fines", "twon", &[]), "did you mean `reader__town`?"),
        (request("fines", "reader__born__day", &[]), "use `reader__born__month`"),
        (request("late", "loan__shelf", &[]), "group by metric_time"),
        (request("", "", &[]), "name some metrics"),
        (ordered, "order by one of fines"),
        (timed, "2024-01-31"),
    ];
    for (request, help) in cases {
        let error = request.to_sql(&model, &Restriction::default()).unwrap_err();
        assert!(error.help.as_ref().unwrap().contains(help), "{error:?}");
    }
}

#[test]
fn what_a_policy_hides_is_never_named() {
    let mut local = simple("local_fines", "fine");
    local["filter"] = filter("{{ Dimension('reader__town') }} = 'Hay'");
    let policy =
        "policies:\n  - name: p\n    hide: {metrics: readers, dimensions: {readers: town}}\n";
    let model = model(&library([local]), policy);
    let restriction = model.restriction(&Viewer::default());
    let by_metric = "{{ Metric('readrs', ['reader']) }} > 1";
    let slips = [
        (request("readrs", "", &[]), "readers"),
        (request("fines", "", &[by_metric]), "readers"),
        (request("fines", "reader__twon", &[]), "town"),
        (request("", "twon", &[]), "town"),
    ];
    for (request, hidden) in slips {
        let error = spelt(&request, &model, &restriction).unwrap_err();
        assert!(!format!("{error:?}").contains(hidden), "{error:?}");
    }
    for request in [request("readers", "", &[]), request("fines", "reader__town", &[])] {
        assert_eq!(spelt(&request, &model, &restriction).unwrap_err().kind, ErrorKind::UnknownName);
    }
    let shown = spelt(&request("local_fines", "", &[]), &model, &restriction);
    assert!(!format!("{shown:?}").contains("town"), "{shown:?}");
}

#[test]
fn a_model_with_no_spine_keeps_its_own_meaning() {
    let yaml = "\
event_sources: [{name: loans, table: lib.loans, time: lent_on, dimensions: {late: late}}]
metrics:
  - {name: loans, source: loans, sql: COUNT(*)}
  - {name: late_share, sql: AGG(loans) FILTER (WHERE late) / AGG(loans)}
";
    let model =
        noctua_model::read(&[ModelFile { path: "m.yaml".into(), content: yaml.into() }]).model;
    let sql = spelt(&request("late_share", "metric_time", &[]), &model, &Restriction::default());
    let expected = "SELECT metric_time__day AS metric_time__day, AGG(late_share) AS late_share \
                    FROM magic.all GROUP BY 1";
    assert_eq!(sql.unwrap(), expected);
}

#[test]
fn metrics_that_double_at_each_level_meet_a_limit() {
    let level = |n: usize| {
        let below = if n == 0 { "fines".to_owned() } else { format!("m{}", n - 1) };
        let on_a_shelf = filter("{{ Dimension('loan__shelf') }} = 'a'");
        let inputs = json!([
            {"name": below, "alias": "a"},
            {"name": below, "alias": "b", "filter": on_a_shelf},
        ]);
        derived(&format!("m{n}"), "a + b", inputs)
    };
    let model = model(&library((0..30).map(level)), "");
    let error = request("m29", "", &[]).to_sql(&model, &Restriction::default()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Limit);
}

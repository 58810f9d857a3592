use noctua_dbt::Provenance;
use noctua_model::ModelFile;
use serde_json::{Value, json};

use crate::{derived, filter, imported, library, model, simple, time};

fn omitted(manifest: &Value) -> Vec<String> {
    imported(manifest).omitted.iter().map(ToString::to_string).collect()
}

#[test]
fn a_semantic_model_is_one_readable_file() {
    let files = imported(&library([])).files;
    let file = files.iter().find(|file| file.path == "model/dbt_loans.yaml").unwrap();
    let text = String::from_utf8(file.content.clone()).unwrap();
    let expected = "\
event_sources:
  - name: loans
    table: lib.loans
    time: CAST(lent_on AS DATE)
    known_as: loan
    entities:
      reader: reader_id
    dimensions:
      lent_on: CAST(lent_on AS DATE)
      shelf: shelf

metrics:
  - name: fines
    source: loans
    sql: SUM(fine)
  - name: readers
    source: loans
    sql: COUNT(DISTINCT reader_id)
";
    assert_eq!(text.split_once("\n\n").unwrap().1, expected);
}

#[test]
fn both_specs_give_the_same_files() {
    let newer = |name: &str, agg: &str, expr: &str| {
        let aggregation = json!({"semantic_model": "loans", "agg": agg});
        let parameters = json!({"expr": expr, "metric_aggregation_params": aggregation});
        json!({"name": name, "type": "simple", "type_params": parameters})
    };
    let mut manifest = library([]);
    manifest["semantic_models"][0]["measures"] = json!([]);
    manifest["metrics"] =
        json!([newer("fines", "sum", "fine"), newer("readers", "count_distinct", "reader_id")]);
    assert_eq!(imported(&manifest).files, imported(&library([])).files);
}

#[test]
fn text_survives_yaml() {
    let texts = [
        "a: b # c",
        "- [x] {y} 'z' \"q\" \\",
        "null",
        "@home & *away",
        "one\n  two\n\nthree: #",
        "trailing \nspace\r\nand\ttab \u{7} \u{2028} é",
    ];
    for text in texts {
        let mut metric = simple("odd", "fine");
        metric["description"] = text.into();
        let literal = format!("'{}'", text.replace('\'', "''"));
        metric["filter"] = filter(&format!("{{{{ Entity('reader') }}}} <> {literal}"));
        let model = model(&library([metric]), "");
        let odd = model.metric("odd").unwrap();
        assert_eq!(odd.about.description.as_deref(), Some(text));
        assert!(odd.sql.contains(&literal), "{}", odd.sql);
    }
}

#[test]
fn what_cannot_be_carried_over_is_named_with_all_that_needs_it() {
    let mut by_zone = simple("by_zone", "fine");
    by_zone["filter"] = filter("{{ Dimension('loan__zone') }} = 1");
    let mut manifest = library([
        by_zone,
        derived("twice", "2 * by_zone", json!([{"name": "by_zone"}])),
        json!({"name": "odd", "type": "forecast"}),
        derived("hen", "egg", json!([{"name": "egg"}])),
        derived("egg", "hen", json!([{"name": "hen"}])),
    ]);
    let zone = json!({"name": "zone", "type": "categorical", "expr": "H3_CELL(place)"});
    manifest["semantic_models"][0]["dimensions"].as_array_mut().unwrap().push(zone);
    manifest["saved_queries"] = json!([{"name": "report"}]);
    let notes = omitted(&manifest);
    let names: Vec<_> = notes.iter().map(|note| note.split(':').next().unwrap()).collect();
    let expected = "dimension loans.zone, metric by_zone, metric twice, metric odd, metric egg, \
                    metric hen, saved query report";
    assert_eq!(names.join(", "), expected);
    assert!(notes[0].contains("H3_CELL(place)"), "{}", notes[0]);
    assert!(notes[2].contains("needs `by_zone`"), "{}", notes[2]);
    assert_eq!(imported(&manifest).metrics, 2);
}

#[test]
fn an_offset_to_a_grain_of_a_distinct_window_is_not_guessed_at() {
    let parameters = json!({"measure": {"name": "reader_count"}});
    let ever = json!({"name": "ever", "type": "cumulative", "type_params": parameters});
    let opening = derived("opening", "ever", json!([{"name": "ever", "offset_to_grain": "month"}]));
    assert!(
        omitted(&library([ever, opening]))[0].starts_with("metric opening: `ever` has a window")
    );
}

#[test]
fn a_measure_with_no_metric_becomes_one() {
    let mut manifest = library([]);
    manifest["metrics"] = json!([]);
    assert_eq!(model(&manifest, "").metric("fine").unwrap().sql, "SUM(fine)");
}

#[test]
fn each_time_of_a_measure_has_a_source() {
    let mut manifest = library([simple("returns", "returned")]);
    let loans = &mut manifest["semantic_models"][0];
    loans["dimensions"].as_array_mut().unwrap().push(time("back_at", "hour"));
    let measure =
        json!({"name": "returned", "agg": "count", "expr": "id", "agg_time_dimension": "back_at"});
    loans["measures"].as_array_mut().unwrap().push(measure);
    assert_eq!(model(&manifest, "").metric("returns").unwrap().event_sources, ["loans_by_back_at"]);
}

#[test]
fn a_name_cannot_lead_out_of_the_model_folder() {
    let mut manifest = library([]);
    manifest["semantic_models"][1]["name"] = "../../readers".into();
    assert!(omitted(&manifest)[0].starts_with("semantic model ../../readers"));
    assert!(imported(&manifest).files.iter().all(|file| !file.path.contains("..")));
}

#[test]
fn other_json_is_refused() {
    for json in ["", "[]", r#"{"nodes": {}}"#, r#"{"semantic_models": [7]}"#] {
        assert!(noctua_dbt::import(json).unwrap_err().help.unwrap().contains("dbt parse"));
    }
}

#[test]
fn a_file_knows_whether_it_was_edited() {
    let file = imported(&library([])).files.remove(0);
    let text = String::from_utf8(file.content).unwrap();
    let of = |path: &str, text: String| {
        Provenance::of(&ModelFile { path: path.into(), content: text.into_bytes() })
    };
    assert_eq!(of(&file.path, text.clone()), Provenance::Imported);
    assert_eq!(of(&file.path, text.replace('\n', "\r\n")), Provenance::Imported);
    assert_eq!(of(&file.path, format!("{text}# Mine.\n")), Provenance::Edited);
    assert_eq!(of("model/moved.yaml", text), Provenance::Edited);
    assert_eq!(of(&file.path, "metrics: []".into()), Provenance::Written);
}

//! A file as people save it gives the clean file's model, or a fault that names the cause.

use noctua_sql::ast::Expr;

use crate::{SHOP, read};

#[track_caller]
fn same_model(content: impl Into<Vec<u8>>) {
    let reading = read(content);
    assert_eq!(reading.faults, []);
    assert_eq!(reading.model.catalogue(), read(SHOP).model.catalogue());
}

#[track_caller]
fn refused(content: impl Into<Vec<u8>>, line: usize, words: &str) {
    let faults = read(content).faults;
    assert!(faults.iter().any(|f| f.line == line && f.to_string().contains(words)), "{faults:#?}");
}

#[test]
fn encodings_and_line_endings() {
    same_model(format!("\u{feff}{SHOP}"));
    same_model(SHOP.replace('\n', "\r\n"));
    same_model(SHOP.replace('\n', "\r"));
    same_model(SHOP.replace('\n', "  \n\n"));
    let utf16 = || "\u{feff}".encode_utf16().chain(SHOP.encode_utf16());
    same_model(utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    same_model(utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    refused(SHOP.chars().map(|c| c as u8).collect::<Vec<_>>(), 9, "save the file as UTF-8");
    refused(SHOP.replace("metrics:", "\0metrics:"), 19, "save the file as UTF-8");
}

#[test]
fn letter_case() {
    same_model(SHOP.replace("name: orders", "Name: Orders").replace("metrics:", "METRICS:"));
    same_model(
        SHOP.replace("entity: person\n", "entity: Person\n").replace("country:", "Country:"),
    );
}

#[test]
fn documents_anchors_and_short_forms() {
    same_model(format!("---\n{}...\n", SHOP.replace("metrics:", "---\nmetrics:")));
    same_model(
        SHOP.replace("buyer: {", "buyer: &role {")
            .replace("mentor: {entity: person,", "mentor: {<<: *role,"),
    );
    same_model(SHOP.replace("country: country", "country:").replace("sql: channel, ", ""));
}

#[test]
fn a_column_whose_name_is_not_sql() {
    for name in ["Placed At", "end"] {
        let model = read(SHOP.replace("placed_at", &format!("\"{name}\""))).model;
        let time = model.source("orders").unwrap().member("metric_time").unwrap();
        assert_eq!(time.definitions()[0].expr, Expr::column(&name.to_lowercase()));
    }
}

#[test]
fn what_yaml_would_misread() {
    refused(format!("Shop model\n{SHOP}"), 2, "if `Shop model` is a title");
    refused(SHOP.replace("    owner", "\towner"), 2, "indent with plain spaces");
    refused(SHOP.replace("COUNT(*)", "COALESCE(SUM(a), 0)"), 20, "a comma ends a value");
    refused(format!("{SHOP}metrics: []\n").replace("[]", "[{}]"), 22, "`metrics` is given twice");
    refused(SHOP.replace("country: country", "country: !hidden country"), 18, "unknown YAML tag");
    refused(format!("metrics: {}{}", "[".repeat(99), "]".repeat(99)), 1, "nests deeper");
}

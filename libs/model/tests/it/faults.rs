use crate::{SHOP, read};

#[track_caller]
fn check(model: &str, expected: &[&str]) {
    let faults: Vec<_> = read(model).faults.iter().map(ToString::to_string).collect();
    assert_eq!(faults, expected);
}

#[test]
fn every_fault_is_reported_at_once_and_none_twice() {
    let model = SHOP
        .replace("time:", "tmie:")
        .replace("entity: person, key: mentor_id", "entity: persn, key: mentor_id")
        .replace("country: country", "country: UPPER(country")
        + "  - {name: a, sql: AGG(b) + AGG(ordres)}\n"
        + "  - {name: b, sql: AGG(a)}\n"
        + "  - {name: c, sql: AGG(b)}\n"
        + "  - {name: Orders, source: order, sql: SUM(x) + y}\n";
    check(
        &model,
        &[
            "m.yaml:5:5: unknown key `tmie` in an event source; did you mean `time`?",
            "m.yaml:16:7: unknown entity `persn`; did you mean `person`?",
            "m.yaml:18:16: expected `)`, found the end (character 14 of the SQL); inside { } or [ ] \
             a comma ends a value, so put double quotes round SQL or text that holds one",
            "m.yaml:22:20: metrics are defined in a cycle: a -> b -> a; define one of them without the others",
            "m.yaml:22:20: unknown metric `ordres` in metric `a`; did you mean `orders`?",
            "m.yaml:25:12: there is already a metric called `orders`; rename this one, or the one at m.yaml:20",
            "m.yaml:25:40: `y` stands outside any aggregate; put a column inside SUM, MAX or the like, \
             and a metric inside AGG",
        ],
    );
}

#[test]
fn a_metric_reads_an_event_source() {
    check(
        &SHOP.replace("source: orders", "source: order"),
        &["m.yaml:20:40: unknown source `order` in metric `orders`; did you mean `orders`?"],
    );
    check(
        &SHOP.replace("source: orders", "source: people"),
        &["m.yaml:20:41: `people` is a dimension source, and a metric needs events; \
           declare an event source on table shop.people too"],
    );
    check(
        &SHOP.replace("source: orders, ", ""),
        &["m.yaml:20:25: `COUNT(*)` has no events to aggregate; \
           give the metric a `source`, or build it from other metrics with AGG"],
    );
}

#[test]
fn keys_and_paths_fit_together() {
    check(
        &SHOP.replace("key: buyer_id", "key: [shop_id, buyer_id]"),
        &["m.yaml:7:7: the key of `buyer` has 2 part(s), and that of `people` has 1; \
           list the same parts, in the same order"],
    );
    let sibling = "  - {name: homes, table: a.b, entity: person, key: id, dimensions: {country: c}}\nmetrics:";
    check(
        &SHOP.replace("metrics:", sibling),
        &[
            "m.yaml:19:78: the path `person__country` is ambiguous: `people` and `homes` both have it; \
           rename one of them",
        ],
    );
}

#[test]
fn a_chain_of_metrics_has_a_limit_in_either_order() {
    let links = (1..=500).map(|n| format!("  - {{name: m{n}, sql: AGG(m{})}}\n", n - 1));
    for links in [links.clone().collect::<String>(), links.rev().collect()] {
        let model = format!("{SHOP}  - {{name: m0, sql: AGG(orders)}}\n{links}");
        assert!(read(model).faults[0].message.contains("more than 64 levels"));
    }
}

#[test]
fn a_no_break_space_after_a_key_is_named() {
    let faults = read(SHOP.replacen("table: ", "table:\u{a0}", 1)).faults;
    assert!(faults[0].to_string().contains("line 4 has a no-break space"), "{faults:?}");
}

#[test]
fn a_conversions_window_may_be_written_as_in_sql() {
    let sql_of = |within: &str| {
        let conversion = format!("conversion: {{to: orders, same: buyer, within: {within}}}");
        let model =
            read(format!("{SHOP}  - {{name: again, sql: AGG(orders), {conversion}}}\n")).model;
        model.metric("again").unwrap().sql.clone()
    };
    assert_eq!(sql_of("INTERVAL '7' DAY"), sql_of("7 days"));
}

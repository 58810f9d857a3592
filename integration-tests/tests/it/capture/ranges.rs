//! The changed values of columns, in one table and across several.

use serde_json::{Value, json};

use super::{ORDERS, Shop, assert_says};

/// A range of days in January 2025.
fn days(disjoint: &[(u32, u32)], nulls: bool) -> Value {
    let day = |day| format!("2025-01-{day:02}");
    let bounds = |&(lower, upper)| json!({"lower": day(lower), "upper": day(upper)});
    json!({
        "type": "DATE",
        "empty": disjoint.is_empty(),
        "lower": disjoint.first().map(|first| day(first.0)),
        "upper": disjoint.last().map(|last| day(last.1)),
        "nulls": nulls,
        "disjoint": disjoint.iter().map(bounds).collect::<Value>(),
    })
}

#[test]
fn a_range_spans_tables_and_covers_what_was_removed() {
    let shop = Shop::new();
    shop.0.load("shop.refunds", "paid_on\n2025-01-10\n2025-01-12\n", &[]);
    let options = format!(
        "{ORDERS} shop.refunds --mode range --column shop.orders.day --column day=shop.refunds.PAID_ON"
    );
    shop.commit(&shop.begin(&options));
    let idle = shop.begin(&options);
    assert_eq!(idle["ranges"], json!({"day": days(&[], false)}));
    shop.commit(&idle);

    shop.append(&[(3, 5), (4, 11)]);
    shop.0.load("shop.refunds", "paid_on,n\n2025-01-20,1\n,2\n", &["--mode", "replace"]);
    let capture = shop.begin(&options);
    let [orders, refunds] = [0, 1].map(|place| &capture["tables"][place]);
    assert_eq!(orders["ranges"]["day"], days(&[(5, 5), (11, 11)], false));
    assert_eq!(refunds["ranges"]["day"], days(&[(10, 12), (20, 20)], true));
    assert_eq!(capture["ranges"]["day"], days(&[(5, 5), (10, 12), (20, 20)], true));
    assert_eq!((&refunds["removed_rows"], &refunds["change_table"]), (&json!(2), &Value::Null));
}

#[test]
fn a_range_misses_no_table_and_mixes_no_types() {
    let shop = Shop::new();
    shop.0.load("shop.refunds", "day\n2025-01-10T12:00:00Z\n", &[]);
    let refusal =
        |columns| shop.capture(&format!("begin {ORDERS} shop.refunds {columns}")).refused();
    assert_says(&refusal("--column day"), &["`day` mixes DATE and TIMESTAMPTZ"]);
    assert_says(&refusal("--column id"), &["shop.refunds has no column `id`"]);
    assert_says(&refusal("--mode range --column shop.orders.id"), &["a column of shop.refunds"]);
}

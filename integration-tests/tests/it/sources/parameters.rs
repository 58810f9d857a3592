//! `$1`, `$2` and so on.

use noctua_api::v1::value::Kind;
use noctua_api::{ErrorKind, v1};
use serde_json::{Value, json};

use super::{Shop, TOTAL};
use crate::server::query;

#[tokio::test]
async fn they_are_values_and_are_served_like_literals() {
    let shop = Shop::new();
    let send = async |sql: &str, values: &[Kind]| {
        let parameters = values.iter().map(|kind| v1::Value { kind: Some(kind.clone()) }).collect();
        shop.send(v1::QueryRequest { parameters, ..query(sql) }).await
    };
    let since = format!("{TOTAL} WHERE metric_time >= $1");
    for (value, expected, served) in [
        (Kind::Date("2024-02-01".into()), 28, "monthly"),
        (Kind::Text("2024-02-12".into()), 16, "daily"),
        (Kind::Instant("2024-02-01T09:00:00+09:00".into()), 28, "monthly"),
    ] {
        let answer = send(&since, &[value]).await.unwrap();
        assert_eq!((&answer.rows, &*answer.served()), (&json!([[expected]]), served));
    }

    let values = [
        Kind::Text(r"x\' OR TRUE --".into()),
        Kind::Integer(i64::MIN),
        Kind::Real(-0.1),
        Kind::Decimal("-12.5".into()),
        Kind::Boolean(true),
        Kind::Null(0),
        Kind::Interval("P1M".into()),
    ];
    let echo = "SELECT $1, $2, -$3, 1-$4, $5, $6 + 1, CAST(DATE '2024-01-31' + $7 AS DATE)";
    let expected = json!([[r"x\' OR TRUE --", i64::MIN, 0.1, 13.5, true, null, "2024-02-29"]]);
    assert_eq!(send(echo, &values).await.unwrap().rows, expected);

    assert_eq!(send(&since, &[]).await.unwrap_err().kind, ErrorKind::UnknownName);
    let error = send(&since, &[Kind::Date("2024-02-30".into())]).await.unwrap_err();
    assert_eq!(error.message, "$1 is not a date such as 2024-03-01");
}

#[test]
fn the_cli_takes_them_in_order() {
    let Shop { project, .. } = Shop::unbuilt("");
    let sql = "SELECT AGG(revenue) * $1 FROM magic.all WHERE channel = $2 AND metric_time >= $3";
    let rest =
        [sql, "--param", "-2", "--param", "web", "--param", "2024-02-01", "--format", "json"];
    let run = |command| -> Value {
        serde_json::from_str(&project.run(&[&[command], &rest[..]].concat()).ok()).unwrap()
    };
    assert_eq!(run("query")["rows"], json!([[-24]]));
    assert!(run("explain")["sql"].as_str().unwrap().contains("= 'web'"));
}

//! What the gateway answers when all is well.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::ipc::reader::StreamReader;
use arrow::util::display::array_value_to_string;
use noctua_api::v1::query_response::Part;
use noctua_api::v1::value::Kind;
use noctua_api::v1::{self, TypeKind};
use noctua_api::{Error, ErrorKind};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::{BY_COUNTRY, shop, shop_with_numbers};
use crate::server::{plain_rows, query};

fn arrow_query(sql: &str) -> v1::QueryRequest {
    v1::QueryRequest { encoding: v1::Encoding::Arrow.into(), ..query(sql) }
}

fn batches(parts: Vec<Part>) -> Vec<RecordBatch> {
    let read = |part| match part {
        Part::Arrow(bytes) => StreamReader::try_new(&bytes[..], None).unwrap().next().unwrap(),
        other => panic!("not Arrow: {other:?}"),
    };
    parts.into_iter().map(read).map(Result::unwrap).collect()
}

#[tokio::test]
async fn three_processes_give_the_rows_of_embedded_mode() {
    let Cluster { gateway, project, .. } = &Cluster::start(shop());
    let by_month = "SELECT metric_time__month, AGG(orders), AGG(revenue) / AGG(orders) AS mean
                    FROM magic.all WHERE @customer.country = 'FR' ORDER BY 1";
    for (sql, expected) in [
        (BY_COUNTRY, json!([["FR", 70], ["JP", 80], [null, 160]])),
        (by_month, json!([["2024-01-01", 2, 15.0], ["2024-02-01", 1, 40.0]])),
    ] {
        assert_eq!(gateway.rows(sql).await, expected);
        let mut embedded = project.query(sql);
        assert_eq!(embedded["rows"], expected);
        // The gateway has just answered it.
        embedded["cached"] = true.into();
        let remote = project.run(&["query", sql, "--format", "json", "--server", &gateway.url]);
        assert_eq!(serde_json::from_str::<Value>(&remote.ok()).unwrap(), embedded);
    }
}

#[tokio::test]
async fn arrow_and_plain_rows_agree_on_every_type() {
    let Cluster { gateway, .. } = &Cluster::start(shop());
    let text = |kind: fn(String) -> Kind, text: &'static str| (kind(text.into()), text);
    let cases = [
        ("amount > 5", TypeKind::Boolean, (Kind::Boolean(true), "true")),
        ("CAST(id AS INTEGER)", TypeKind::Integer, (Kind::Integer(2), "2")),
        ("-amount", TypeKind::Bigint, (Kind::Integer(-20), "-20")),
        ("CAST(amount AS REAL)", TypeKind::Real, (Kind::Real(20.0), "20.0")),
        ("amount / 8", TypeKind::Double, (Kind::Real(2.5), "2.5")),
        ("CAST(amount AS DECIMAL(9, 2))", TypeKind::Decimal, text(Kind::Decimal, "20.00")),
        ("@customer.country", TypeKind::Text, text(Kind::Text, "FR")),
        ("metric_time__day", TypeKind::Date, text(Kind::Date, "2024-01-20")),
        ("TIME '17:30:00'", TypeKind::Time, text(Kind::Time, "17:30:00")),
        (
            "TIMESTAMP '2024-03-01 17:30:00'",
            TypeKind::Timestamp,
            text(Kind::Timestamp, "2024-03-01T17:30:00"),
        ),
        ("placed_at", TypeKind::Instant, text(Kind::Instant, "2024-01-20T11:30:00Z")),
        ("INTERVAL '2' DAY", TypeKind::Interval, (Kind::Interval("P2D".into()), "2 days")),
        (
            "TIMESTAMP '2400-01-01 00:00:01' - TIMESTAMP '2000-01-01 00:00:00'",
            TypeKind::Interval,
            (Kind::Interval("P146097DT1S".into()), "146097 days 1.000000000 secs"),
        ),
        ("NULLIF(id, 2)", TypeKind::Bigint, (Kind::Null(0), "")),
    ];
    // One name for all: an answer's names may repeat, though an engine's may not.
    let select: Vec<_> = cases.iter().map(|(sql, ..)| format!("{sql} AS x")).collect();
    let sql = format!("SELECT {} FROM magic.orders WHERE id = 2", select.join(", "));

    let (header, plain) = gateway.answer(query(&sql)).await.unwrap();
    let (arrow_header, arrow) = gateway.answer(arrow_query(&sql)).await.unwrap();
    assert_eq!(v1::Header { cached: true, ..header.clone() }, arrow_header);
    let (rows, batches) = (plain_rows(plain), batches(arrow));
    assert_eq!((rows.len(), batches.len(), batches[0].num_rows()), (1, 1, 1));
    for (i, (sql, ty, (value, printed))) in cases.into_iter().enumerate() {
        let column = &header.columns[i];
        assert_eq!((&*column.name, column.r#type.unwrap().kind()), ("x", ty), "{sql}");
        assert_eq!(rows[0].values[i].kind, Some(value), "{sql}");
        assert_eq!(batches[0].schema().field(i).name(), "x");
        assert_eq!(array_value_to_string(batches[0].column(i), 0).unwrap(), printed, "{sql}");
    }

    let none = format!("{sql} AND amount < 0");
    assert_eq!(gateway.answer(query(&none)).await.unwrap(), (header, vec![]));
    let empty = self::batches(gateway.answer(arrow_query(&none)).await.unwrap().1);
    assert_eq!(empty, [batches[0].slice(0, 0)]);
}

#[tokio::test]
async fn a_large_answer_comes_in_messages_that_a_default_client_accepts() {
    let Cluster { gateway, .. } = &Cluster::start(shop_with_numbers(5_000));
    // 12.5 MB, which the engine gives as one batch.
    let sql = "SELECT n, REPEAT('x', n) FROM shop.numbers ORDER BY n";
    let expected: Vec<_> = (1..=5_000).map(|n| (n as i64, "x".repeat(n))).collect();

    let mut arrow = Vec::new();
    for batch in batches(gateway.answer(arrow_query(sql)).await.unwrap().1) {
        let numbers = batch.column(0).as_primitive::<Int64Type>().values().iter().copied();
        arrow.extend(
            numbers.zip(batch.column(1).as_string::<i32>().iter().flatten().map(Into::into)),
        );
    }
    assert!(arrow == expected);
    assert!(gateway.rows(sql).await == json!(expected));

    let one_huge_row = "SELECT REPEAT('x', n * 1000) FROM shop.numbers WHERE n = 5000";
    for request in [query(one_huge_row), arrow_query(one_huge_row)] {
        let error = Error::from(gateway.answer(request).await.map(drop).unwrap_err());
        assert_eq!(error.kind, ErrorKind::Limit, "{error}");
    }
}

#[tokio::test]
async fn explain_and_compile_describe_what_query_runs() {
    let Cluster { gateway, project, .. } = &Cluster::start(shop());
    let explain = async |steps| {
        let request = v1::ExplainRequest { sql: BY_COUNTRY.into(), steps, ..Default::default() };
        gateway.client().explain(request).await.unwrap().into_inner()
    };
    let (header, _) = gateway.answer(query(BY_COUNTRY)).await.unwrap();
    let request = v1::CompileRequest { sql: BY_COUNTRY.into(), ..Default::default() };
    let compiled = gateway.client().compile(request).await.unwrap().into_inner();
    let before = explain(true).await;

    assert_eq!(compiled.columns, ["customer__country", "revenue"]);
    assert_eq!(compiled.dialect(), v1::Dialect::Datafusion);
    assert!(compiled.sql.contains(r#""shop"."orders""#), "{}", compiled.sql);
    assert_eq!((&before.sql, &before.steps.last().unwrap().sql), (&compiled.sql, &compiled.sql));
    assert_eq!([&compiled.model_version, &before.model_version], [&header.model_version; 2]);
    assert_eq!(before.sources, header.sources);
    let [source] = &header.sources[..] else { panic!("{header:?}") };
    assert_eq!((&*source.event_source, source.kind()), ("orders", v1::SourceKind::Live));

    project.load("shop.customers", "id,country\n9,BR\n", &[]);
    let after = explain(false).await;
    assert_eq!(after.steps, []);
    let moved = |(a, b): (&v1::Pin, &v1::Pin)| {
        (a.table.clone().unwrap().name, a.snapshot_id.unwrap() != b.snapshot_id.unwrap())
    };
    let moved: Vec<_> = before.pins.iter().zip(&after.pins).map(moved).collect();
    assert_eq!(moved, [("customers".into(), true), ("orders".into(), false)]);
    assert_eq!(gateway.rows(BY_COUNTRY).await, json!([["BR", 160], ["FR", 70], ["JP", 80]]));
}

#[tokio::test]
async fn the_catalogue_lists_the_model() {
    let Cluster { gateway, .. } = &Cluster::start(shop());
    let catalogue =
        gateway.client().get_catalogue(v1::GetCatalogueRequest::default()).await.unwrap();
    let v1::GetCatalogueResponse { metrics, dimensions, .. } = catalogue.into_inner();
    let revenue = v1::Metric {
        name: "revenue".into(),
        sql: "SUM(amount)".into(),
        description: Some("Money taken".into()),
        owner: Some("finance".into()),
        event_sources: vec!["orders".into()],
        ..Default::default()
    };
    assert_eq!((&*metrics[0].name, &metrics[1..]), ("orders", &[revenue][..]));
    let country = dimensions.iter().find(|dimension| dimension.name == "customer__country");
    assert_eq!(country.unwrap().event_sources, ["orders"]);
}

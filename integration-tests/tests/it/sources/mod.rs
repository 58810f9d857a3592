//! What serves a query, and what it says of that. The simulation proves that all sources agree.

mod cache;
mod chain;
mod faults;
mod parameters;
mod settings;

use noctua_api::{Error, v1};
use serde_json::{Value, json};

use crate::project::Project;
use crate::server::{Service, plain_rows, query, to_json};

const MODEL: &str = "\
event_sources:
  - name: orders
    table: shop.orders
    time: placed_at
    entities: {customer: customer_id}
    dimensions: {channel: channel}
  - {name: refunds, table: shop.refunds, time: paid_on}
dimension_sources:
  - {name: customers, table: shop.customers, entity: customer, key: id, dimensions: {country: country}}
metrics:
  - {name: revenue, source: orders, sql: SUM(amount)}
  - {name: typical, source: orders, sql: MEDIAN(amount)}
  - {name: refunded, source: refunds, sql: SUM(amount)}
rollups:
  - {name: daily, source: orders, grain: day, dimensions: [customer], metrics: [revenue]}
  - {name: monthly, source: orders, grain: month, metrics: [revenue]}
dimension_sets:
  - {name: wide, source: orders, dimensions: [customer__country]}
";

/// Amounts are powers of two, so that a sum tells which orders were counted.
const ORDERS: &str = "\
2024-01-05T10:00:00Z,1,web,1
2024-01-20T02:30:00Z,2,app,2
2024-02-01T00:00:00Z,1,web,4
2024-02-11T23:59:59Z,3,web,8
2024-02-12T08:00:00Z,9,app,16
";

const TOTAL: &str = "SELECT AGG(revenue) FROM magic.all";
const BY_COUNTRY: &str = "SELECT @customer.country, AGG(revenue) FROM magic.all ORDER BY 1";

/// A project that is being served, and is refreshed only when a test says so.
struct Shop {
    server: Service,
    project: Project,
}

/// A whole answer.
#[derive(Debug)]
struct Answer {
    header: v1::Header,
    rows: Value,
}

impl Shop {
    fn unbuilt(config: &str) -> Self {
        let project = Project::new();
        project.write("model/shop.yaml", MODEL);
        project.write("noctua.yaml", format!("refresh: {{every: never}}\n{config}"));
        load_orders(&project, ORDERS, &["--partition-by", "day(placed_at)"]);
        project.load("shop.customers", "id,country\n1,FR\n2,FR\n3,JP\n", &[]);
        project.load("shop.refunds", "paid_on,amount\n2024-01-07,100\n2024-01-31,200\n", &[]);
        Self { server: Service::up(&project), project }
    }

    fn new() -> Self {
        let shop = Self::unbuilt("");
        shop.refresh();
        shop
    }

    fn refresh(&self) {
        self.project.run(&["refresh"]).ok();
    }

    fn order(&self, rows: &str) {
        load_orders(&self.project, rows, &[]);
    }

    async fn send(&self, request: v1::QueryRequest) -> Result<Answer, Error> {
        let (header, parts) = self.server.answer(request).await?;
        let row = |row: v1::Row| row.values.into_iter().map(to_json).collect::<Value>();
        Ok(Answer { header, rows: plain_rows(parts).into_iter().map(row).collect() })
    }

    async fn ask(&self, sql: &str) -> Answer {
        self.send(query(sql)).await.unwrap()
    }

    /// Checks a query of one number, and gives its answer.
    async fn check(&self, sql: &str, expected: i64, served: &str) -> Answer {
        let answer = self.ask(sql).await;
        assert_eq!((&answer.rows, &*answer.served()), (&json!([[expected]]), served), "{sql}");
        answer
    }

    async fn explain(&self, sql: &str) -> v1::ExplainResponse {
        let request = v1::ExplainRequest { sql: sql.into(), ..Default::default() };
        self.server.client().explain(request).await.unwrap().into_inner()
    }
}

fn load_orders(project: &Project, rows: &str, flags: &[&str]) {
    project.load("shop.orders", &format!("placed_at,customer_id,channel,amount\n{rows}"), flags);
}

impl Answer {
    /// As in `daily + 02-13T00..`, for a rollup and the events from February 13 on.
    fn served(&self) -> String {
        let short = |time: &Option<String>| time.as_ref().map_or("", |it| &it[5..13]).to_owned();
        let source = |source: &v1::Source| {
            assert_eq!(source.hybrid, source.live_nulls || !source.live.is_empty());
            let name = source.name.clone().unwrap_or("live".into());
            let live = source.live.iter().map(|it| short(&it.start) + ".." + &short(&it.end));
            let nulls = source.live_nulls.then(|| "null".to_owned());
            Vec::from_iter([name].into_iter().chain(live).chain(nulls)).join(" + ")
        };
        Vec::from_iter(self.header.sources.iter().map(source)).join(", ")
    }
}

fn kinds(rejections: &[v1::Rejection]) -> Vec<(&str, v1::RejectionKind)> {
    rejections.iter().map(|rejection| (&*rejection.name, rejection.kind())).collect()
}

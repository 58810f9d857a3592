//! A shop with enough sales to be worth a rollup, and what its queries must answer.

use std::collections::BTreeMap;
use std::env;
use std::fmt::Write;

use chrono::{Datelike, Days, NaiveDate};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, Value, json};
use sqlx::{AnyConnection, Connection, Executor};

use crate::project::{Project, Run};
use crate::server::{Service, eventually};

pub(super) const MODEL: &str = "
event_sources:
  - name: sales
    table: s.sales
    time: sold_on
    entities: {shop: shop}
    dimensions: {channel: channel, product: product, clerk: clerk}
dimension_sources:
  - {name: shops, table: s.shops, entity: shop, key: shop, dimensions: {town: town}}
metrics:
  - {name: revenue, source: sales, sql: SUM(amount)}
  - {name: orders, source: sales, sql: COUNT(*)}
";

pub(super) const BY_TOWN: [&str; 2] = [
    "SELECT metric_time__day, shop__town, AGG(revenue) FROM magic.all",
    "SELECT metric_time__week, AGG(orders) FROM magic.all WHERE channel = 1",
];
pub(super) const BY_PRODUCT: [&str; 1] =
    ["SELECT metric_time__day, product, AGG(revenue) FROM magic.all"];

const SALES: usize = 30_000;
const SHOPS: u32 = 200;
const HEADER: &str = "sold_on,shop,channel,product,clerk,amount\n";

#[derive(Clone, Copy)]
pub(super) struct Sale {
    pub(super) day: NaiveDate,
    /// The last is in no town.
    pub(super) shop: u32,
    pub(super) channel: u32,
    pub(super) product: u32,
    pub(super) amount: u32,
}

impl Sale {
    pub(super) fn town(&self) -> Option<u32> {
        (self.shop < SHOPS).then_some(self.shop % 5)
    }
}

pub(super) struct Shop {
    pub(super) project: Project,
    pub(super) sales: Vec<Sale>,
    state: String,
    /// The lines of `noctua.yaml` that name the stores.
    stores: String,
    rng: ChaCha8Rng,
}

impl Shop {
    pub(super) async fn new() -> Self {
        sqlx::any::install_default_drivers();
        let project = Project::new();
        let own = format!("test_{:x}", rand::random::<u64>());
        let (state, mut stores) = (project.path().join(".noctua/state.db"), String::new());
        let mut state = format!("sqlite:{}", state.display());
        if let Ok(server) = env::var("NOCTUA_TEST_POSTGRES") {
            state = format!("{server}?options[search_path]={own}");
            let url = env::var("NOCTUA_TEST_ELASTICSEARCH").unwrap();
            stores = format!(
                "state: {{uri: '{state}'}}\nhistory: {{elasticsearch: {{url: '{url}', index: {own}}}}}"
            );
        }
        let mut shop =
            Self { project, sales: Vec::new(), state, stores, rng: ChaCha8Rng::seed_from_u64(6) };
        if !shop.stores.is_empty() {
            shop.in_state(&format!("CREATE SCHEMA {own}")).await;
        }
        shop.configure("denormalize: {every: never}\nrefresh: {every: never}");
        shop.project.write("model/shop.yaml", MODEL);
        shop.number_towns(1);
        shop.sell(SALES, 90);
        shop
    }

    pub(super) fn configure(&self, lines: &str) {
        self.project
            .write("noctua.yaml", format!("{}\nsettings: {{cache: false}}\n{lines}", self.stores));
    }

    /// Loads the shops anew, with each town's number times `scale`.
    pub(super) fn number_towns(&self, scale: u32) {
        let rows: String =
            (0..SHOPS).map(|shop| format!("{shop},{}\n", shop % 5 * scale)).collect();
        self.project.load("s.shops", &format!("shop,town\n{rows}"), &["--mode", "replace"]);
    }

    /// Loads so many sales, on the year's first `days`.
    pub(super) fn sell(&mut self, count: usize, days: u32) {
        let mut csv = HEADER.to_owned();
        for _ in 0..count {
            let [day, shop, channel, product, clerk, amount] =
                [days, SHOPS + 1, 3, 18, 7, 1_000].map(|values| self.rng.random_range(0..values));
            let day = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap() + Days::new(day.into());
            writeln!(csv, "{day},{shop},{channel},{product},{clerk},{amount}").unwrap();
            self.sales.push(Sale { day, shop, channel, product, amount });
        }
        self.project.load("s.sales", &csv, &["--partition-by", "month(sold_on)"]);
    }

    pub(super) async fn in_state(&self, sql: &str) {
        AnyConnection::connect(&self.state).await.unwrap().execute(sql).await.unwrap();
    }

    /// Asks each query so many times, and waits until history has them.
    pub(super) async fn ask(&self, queries: &[&str], times: u64) {
        let server = Service::up(&self.project);
        let recorded = async || {
            let mut history = noctua_api::history_client(server.channel());
            let status = history.get_history_status(noctua_api::v1::GetHistoryStatusRequest {});
            status.await.unwrap().into_inner().recorded
        };
        let all = recorded().await + times * queries.len() as u64;
        for _ in 0..times {
            for sql in queries {
                server.rows(sql).await;
            }
        }
        eventually("history has every query", async || recorded().await >= all).await;
    }

    /// The rows of `noctua denormalize`, by column.
    pub(super) fn denormalize(&self, flags: &[&str]) -> Vec<Value> {
        records(&self.try_denormalize(flags).ok())
    }

    pub(super) fn try_denormalize(&self, flags: &[&str]) -> Run {
        self.project.run(&[&["denormalize", "--format", "json"], flags].concat())
    }

    /// The rows of `noctua list datasets`, by column.
    pub(super) fn datasets(&self) -> Vec<Value> {
        records(&self.project.run(&["list", "datasets", "--format", "json"]).ok())
    }

    /// How many datasets' tables have data files.
    pub(super) fn tables(&self) -> usize {
        let found = self
            .project
            .shell("find . -path '*noctua_datasets*' -name '*.parquet' | cut -d/ -f5 | sort -u");
        found.ok().lines().count()
    }

    /// A query like [`BY_TOWN`]'s, but none of them, and its rows.
    pub(super) fn towns(&self) -> (&'static str, Value) {
        let sql = "SELECT shop__town, AGG(revenue), AGG(orders) FROM magic.all
            WHERE channel <> 0 AND metric_time >= DATE '2024-02-10' ORDER BY 1 NULLS FIRST";
        let passes = |sale: &Sale| sale.channel != 0 && sale.day.ordinal() >= 41;
        let totals = self.totals(|sale| passes(sale).then(|| sale.town())).into_iter();
        (sql, totals.map(|(town, (revenue, orders))| json!([town, revenue, orders])).collect())
    }

    /// Likewise for [`BY_PRODUCT`].
    pub(super) fn products(&self) -> (&'static str, Value) {
        let sql = "SELECT metric_time__extract_month, AGG(revenue) FROM magic.all WHERE product < 4 ORDER BY 1";
        let totals = self.totals(|sale| (sale.product < 4).then(|| sale.day.month())).into_iter();
        (sql, totals.map(|(month, (revenue, _))| json!([month, revenue])).collect())
    }

    /// The revenue and the orders of each group.
    pub(super) fn totals<K: Ord>(
        &self,
        group: impl Fn(&Sale) -> Option<K>,
    ) -> BTreeMap<K, (u32, u32)> {
        let mut totals = BTreeMap::<_, (_, _)>::new();
        for (key, amount) in self.sales.iter().filter_map(|sale| Some((group(sale)?, sale.amount)))
        {
            let total = totals.entry(key).or_insert((0, 0));
            *total = (total.0 + amount, total.1 + 1);
        }
        totals
    }

    /// Checks a query's rows, and says what served it.
    #[track_caller]
    pub(super) fn source_of(&self, (sql, expected): (&str, Value)) -> Value {
        let mut answer = self.project.query(sql);
        assert_eq!(answer["rows"], expected, "{}", answer["sources"]);
        answer["sources"][0].take()
    }
}

pub(super) fn records(json: &str) -> Vec<Value> {
    let table: Value = serde_json::from_str(json).unwrap();
    let names =
        || table["columns"].as_array().unwrap().iter().map(|it| it.as_str().unwrap().to_owned());
    let record = |row: &Value| Map::from_iter(names().zip(row.as_array().unwrap().clone())).into();
    table["rows"].as_array().unwrap().iter().map(record).collect()
}

/// One column of some records, as text.
pub(super) fn column<'a>(records: &'a [Value], name: &str) -> Vec<&'a str> {
    records.iter().map(|record| record[name].as_str().unwrap()).collect()
}

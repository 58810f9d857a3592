//! Tables of seeded random rows.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

pub(super) struct Table {
    pub(super) name: &'static str,
    pub(super) columns: &'static str,
    pub(super) rows: Vec<Value>,
}

/// Draws values, one in ten of them NULL.
struct Dice(ChaCha8Rng);

impl Dice {
    fn maybe(&mut self, value: Value) -> Value {
        if self.0.random_ratio(1, 10) { Value::Null } else { value }
    }

    fn number(&mut self, from: i64, to: i64) -> Value {
        let number = self.0.random_range(from..=to);
        self.maybe(json!(number))
    }

    fn money(&mut self, most: u32) -> Value {
        let quarters = self.0.random_range(1..=most * 4);
        self.maybe(json!(f64::from(quarters) / 4.0))
    }

    fn word(&mut self, words: &[&str]) -> Value {
        let word = words[self.0.random_range(0..words.len())];
        self.maybe(json!(word))
    }

    /// A day from December 2023 to April 2024, with an hour if `format` shows one.
    fn time(&mut self, format: &str) -> Value {
        let seconds = 1_701_388_800 + self.0.random_range(0..150 * 48) * 1800;
        let time = chrono::DateTime::from_timestamp(seconds, 0).unwrap();
        self.maybe(json!(time.format(format).to_string()))
    }
}

/// Events refer to more keys than the dimension tables hold, and to fewer.
pub(super) fn tables() -> Vec<Table> {
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(7));
    let mut table = |name, columns, count, row: fn(&mut Dice, i64) -> Value| Table {
        name,
        columns,
        rows: (1..=count).map(|id| row(&mut dice, id)).collect(),
    };
    vec![
        table(
            "trips",
            "id,started_at,bike_id,start_id,finish_id,city,plan_code,Minutes,fare,kind,year",
            400,
            |d, id| {
                json!([
                    id,
                    d.time("%FT%TZ"),
                    d.number(1, 24),
                    d.number(1, 9),
                    d.number(0, 6),
                    d.word(&["ams", "lis", "osl"]),
                    d.number(1, 3),
                    d.number(1, 60),
                    d.money(20),
                    d.word(&["city", "cargo", "Tandem"]),
                    d.number(2020, 2023),
                ])
            },
        ),
        table("repairs", "done_on,bike_id,station_id,kind,part,paint,cost", 60, |d, _| {
            json!([
                d.time("%F"),
                d.number(10, 30),
                d.number(3, 8),
                d.word(&["city", "child"]),
                d.word(&["chain", "tyre"]),
                d.word(&["red", "blue", "gold"]),
                d.money(50),
            ])
        }),
        table("stations", "id,name,docks,city", 8, |d, id| {
            let names = json!(["Quay", r"O'Hare \", "Mill", null, "Mill", "Zoo", "gate", "Pier"]);
            json!([
                id,
                names[id as usize - 1],
                d.number(2, 20),
                d.word(&["ams", "lis", "rom", "rtm"])
            ])
        }),
        table("cities", "code,country", 4, |_, id| {
            json!([["ams", "NL"], ["rtm", "NL"], ["lis", "PT"], ["ber", "DE"]][id as usize - 1])
        }),
        table("bikes", "id,year,colour", 20, |d, id| {
            json!([id, d.number(2015, 2017), d.word(&["red", "blue", "green"])])
        }),
        table("motors", "bike_id,watts", 6, |_, id| json!([id * 4, 250 + id % 2 * 100])),
        table("plans", "city,code,tier", 4, |d, id| {
            json!([
                if id % 2 == 0 { "ams" } else { "lis" },
                (id + 1) / 2,
                d.word(&["day", "annual"])
            ])
        }),
    ]
}

//! The examples' pipelines and a few more, random changes to their inputs, and a full recompute of
//! each target that shares no code with them.

use std::collections::{BTreeMap, BTreeSet};

use noctua_pipeline::Pipelines;
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::world::{self, DAY, HOUR, Row, Table, World};

pub(crate) const PLAYBACK: &str =
    include_str!("../../../../examples/playback/pipelines/playback.yaml");
const ADS: &str = include_str!("../../../../examples/ads/pipelines/funnel.yaml");

/// The patterns that the examples lack, chained so that a merge and a full stage are upstream.
const MORE: &str = "
pipelines:
  - name: fans
    target: playback.fans
    pattern: keys
    key: title_id
    sql: SELECT title_id, COUNT(DISTINCT user_id) AS fans FROM playback.copy GROUP BY title_id
  - name: copy
    target: playback.copy
    pattern: full
    sql: SELECT * FROM playback.last_plays
  - name: last_plays
    target: playback.last_plays
    partition_by: truncate(2, user_id)
    pattern: merge
    key: user_id
    latest: played_at
    sql: SELECT user_id, played_at, title_id FROM playback.plays
  - name: last_seen
    target: playback.last_seen
    pattern: keys
    key: title_id
    sql: SELECT title_id, COUNT(*) AS users, MAX(played_at) AS last FROM playback.last_plays GROUP BY 1
";

pub(crate) const RAW: Table = Table {
    name: "playback.raw",
    columns: &["received_at", "played_at", "user_id", "title_id", "seconds"],
    partition_by: Some("day(received_at)"),
};
const IMPRESSIONS: Table = Table {
    name: "ads.impressions",
    columns: &["shown_at", "impression_id", "campaign"],
    partition_by: Some("day(shown_at)"),
};
const CLICKS: Table = Table {
    name: "ads.clicks",
    columns: &["clicked_at", "click_id", "impression_id"],
    partition_by: Some("day(clicked_at)"),
};
const PURCHASES: Table = Table {
    name: "ads.purchases",
    columns: &["bought_at", "click_id", "cents"],
    partition_by: Some("day(bought_at)"),
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scenario {
    Playback,
    EveryPattern,
    Ads,
}

impl Scenario {
    pub(crate) const ALL: [Self; 3] = [Self::Playback, Self::EveryPattern, Self::Ads];

    pub(crate) fn pipelines(self) -> Pipelines {
        match self {
            Self::Playback => world::read(&[PLAYBACK], &[]),
            Self::EveryPattern => world::read(&[MORE, PLAYBACK], &[]),
            Self::Ads => world::read(&[ADS], &[]),
        }
    }

    fn tables(self) -> &'static [Table] {
        if self == Self::Ads { &[IMPRESSIONS, CLICKS, PURCHASES] } else { &[RAW] }
    }

    pub(crate) async fn start(self, world: &mut World, rng: &mut ChaCha8Rng) {
        for table in self.tables() {
            world.append(*table, (0..16).map(|_| row(*table, rng)).collect()).await;
        }
    }

    /// Appends late rows to one of the inputs.
    pub(crate) async fn deliver(self, world: &mut World, rng: &mut ChaCha8Rng) {
        let table = *self.tables().choose(rng).unwrap();
        world.append(table, (0..rng.random_range(1..4)).map(|_| row(table, rng)).collect()).await;
    }

    /// Mostly delivers, and otherwise restates, compacts or replaces an input.
    pub(crate) async fn disturb(self, world: &mut World, rng: &mut ChaCha8Rng) {
        let table = *self.tables().choose(rng).unwrap();
        let mut survivors = world.inputs[table.name].clone();
        survivors.retain(|_| rng.random_ratio(9, 10));
        match rng.random_range(0..16) {
            0 | 1 => world.replace_days(table, vec![row(table, rng)]).await,
            2 => world.replace(table, survivors).await,
            3 | 4 => {
                let tables = world.lake.tables().await.unwrap();
                let pin = world.lake.pin(tables.choose(rng).unwrap()).await.unwrap();
                world.lake.compact(&pin, u64::MAX).await.unwrap();
            }
            5 => {
                world.lake.purge(&table.name.parse().unwrap()).await.unwrap();
                world.replace(table, survivors).await;
            }
            _ => self.deliver(world, rng).await,
        }
    }

    pub(crate) async fn check(self, world: &World, context: &str) {
        for pipeline in self.pipelines().all() {
            let target = pipeline.target.to_string();
            let mut expected = recompute(&target, &world.inputs);
            expected.sort();
            assert_eq!(world.rows(&target).await, expected, "{target}, {context}");
        }
    }
}

/// Times fall on quarter hours around 1970, so that many are on the edge of a bucket or a window.
fn row(table: Table, rng: &mut ChaCha8Rng) -> Row {
    let quarters = |count: i64| count * HOUR / 4;
    let id = rng.random_range(0..12);
    // What belongs to one impression happens at about the same time, but not always soon enough.
    let shown = quarters(id * 47 - 200);
    let mut draw = |range| Some(rng.random_range(range));
    let mut row = match table.name {
        "playback.raw" => {
            let played = draw(-12..12).map(|steps| steps * DAY / 4);
            return vec![
                draw(3..6).map(|day| day * DAY),
                played.filter(|_| id > 0),
                draw(0..6).filter(|&user| user > 0),
                draw(0..4).filter(|&title| title > 0),
                draw(0..40),
            ];
        }
        "ads.impressions" => vec![draw(0..2).map(|n| shown + quarters(n)), Some(id), draw(0..2)],
        "ads.clicks" => vec![draw(-1..7).map(|n| shown + quarters(n)), Some(id), Some(id)],
        _ => vec![draw(-1..14).map(|n| shown + quarters(8 * n)), Some(id), draw(1..100)],
    };
    row[0] = row[0].filter(|_| rng.random_ratio(15, 16));
    row
}

fn groups(rows: Vec<Row>, key: impl Fn(&Row) -> Row) -> impl Iterator<Item = (Row, Vec<Row>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        groups.entry(key(&row)).or_default().push(row);
    }
    groups.into_iter()
}

fn values(rows: &[Row], column: usize) -> impl Iterator<Item = i64> {
    rows.iter().filter_map(move |row| row[column])
}

fn distinct(rows: &[Row], column: usize) -> Option<i64> {
    Some(values(rows, column).collect::<BTreeSet<_>>().len() as i64)
}

fn recompute(target: &str, inputs: &BTreeMap<&str, Vec<Row>>) -> Vec<Row> {
    let of = |table| recompute(table, inputs);
    let count = |rows: &[Row]| Some(rows.len() as i64);
    let sum = |rows: &[Row], column| values(rows, column).reduce(|a, b| a + b);
    match target {
        "playback.plays" => {
            let watched = inputs["playback.raw"].iter().filter(|row| row[4] >= Some(5));
            watched.map(|row| row[1..].to_vec()).collect()
        }
        "playback.viewing" => {
            let key = |row: &Row| vec![row[1], row[0].map(|time| time.div_euclid(DAY))];
            let totals = groups(of("playback.plays"), key);
            totals.map(|(key, rows)| [key, vec![count(&rows), sum(&rows, 3)]].concat()).collect()
        }
        "playback.last_plays" | "playback.copy" => groups(of("playback.plays"), |row| vec![row[1]])
            .map(|(_, rows)| rows.iter().map(|row| vec![row[1], row[0], row[2]]).max().unwrap())
            .collect(),
        "playback.fans" => groups(of("playback.copy"), |row| vec![row[2]])
            .map(|(key, rows)| vec![key[0], distinct(&rows, 0)])
            .collect(),
        "playback.last_seen" => groups(of("playback.last_plays"), |row| vec![row[2]])
            .map(|(key, rows)| vec![key[0], count(&rows), values(&rows, 1).max()])
            .collect(),
        "ads.funnel" => {
            let key = |row: &Row| vec![row[0].map(|time| time - time.rem_euclid(HOUR)), row[1]];
            let totals = |rows: &[Row]| vec![distinct(rows, 2), distinct(rows, 3), sum(rows, 4)];
            groups(journeys(inputs), key).map(|(key, rows)| [key, totals(&rows)].concat()).collect()
        }
        _ => panic!("no oracle for {target}"),
    }
}

/// The time, campaign and id of each impression, with each of its clicks and their purchases.
fn journeys(inputs: &BTreeMap<&str, Vec<Row>>) -> Vec<Row> {
    let mut journeys = Vec::new();
    for impression in &inputs["ads.impressions"] {
        let follows = |row: &Row, within| {
            row[0]
                .zip(impression[0])
                .is_some_and(|(at, shown)| (0..=within).contains(&(at - shown)))
        };
        // A left join: the column of each match, or one NULL.
        let matches = |table, (on, value): (usize, Option<i64>), within, column: usize| {
            let rows = inputs[table].iter().filter(|row| row[on] == value && follows(row, within));
            let found: Row = rows.map(|row| row[column]).collect();
            if found.is_empty() { vec![None] } else { found }
        };
        for click in matches("ads.clicks", (2, impression[1]), HOUR, 1) {
            for cents in matches("ads.purchases", (1, click), DAY, 2) {
                journeys.push(vec![impression[0], impression[2], impression[1], click, cents]);
            }
        }
    }
    journeys
}

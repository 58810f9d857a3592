//! Half a year of a made-up marketplace for places to stay, the same on every run.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const USERS: u32 = 400;
/// The first users are the hosts.
const HOSTS: u32 = 60;
const LISTINGS: u32 = 150;
const BOOKINGS: u32 = 2_000;
const SEARCHES: u32 = 8_000;
const VIEWS: u32 = 200_000;

/// From the first of January 2025 to the end of June.
const OPENING: DateTime<Utc> = DateTime::from_timestamp_nanos(1_735_689_600_000_000_000);
const SEASON: TimeDelta = TimeDelta::days(181);

/// A name, a region, and what a private room costs there for a night.
const MARKETS: [(&str, &str, u32); 6] = [
    ("Lisbon", "Europe", 55),
    ("Paris", "Europe", 90),
    ("Kyoto", "Asia", 70),
    ("Seoul", "Asia", 50),
    ("Mexico City", "Americas", 35),
    ("New York", "Americas", 120),
];

// Each choice comes with its weight.
const COUNTRIES: [(&str, u32); 4] = [("US", 4), ("FR", 3), ("JP", 2), ("BR", 1)];
const CHANNELS: [(&str, u32); 3] = [("web", 5), ("ios", 3), ("android", 2)];
const NIGHTS: [(u32, u32); 7] = [(1, 3), (2, 6), (3, 5), (4, 3), (5, 2), (7, 2), (14, 1)];
/// A room type, and its price as a percentage of a private room's.
const ROOMS: [((&str, u32), u32); 3] =
    [(("entire home", 180), 6), (("private room", 100), 3), (("shared room", 50), 1)];

/// A table, as the CSV file that it is loaded from.
pub(super) struct Table {
    pub(super) name: &'static str,
    pub(super) partition_by: Option<&'static str>,
    pub(super) csv: String,
}

impl Table {
    fn new(name: &'static str, header: &str, rows: impl Iterator<Item = String>) -> Self {
        let csv = rows.fold(format!("{header}\n"), |csv, row| csv + &row + "\n");
        Self { name, partition_by: None, csv }
    }

    fn partitioned(self, by: &'static str) -> Self {
        Self { partition_by: Some(by), ..self }
    }
}

struct Listing {
    host: u32,
    market: usize,
    room_type: &'static str,
    bedrooms: u32,
    nightly_price: u32,
}

pub(super) fn generate() -> Vec<Table> {
    let rng = &mut ChaCha8Rng::seed_from_u64(2025);
    let listings: Vec<_> = (0..LISTINGS).map(|_| listing(rng)).collect();
    vec![
        Table::new(
            "markets",
            "market_id,name,region",
            (1..).zip(MARKETS).map(|(id, (name, region, _))| format!("{id},{name},{region}")),
        ),
        Table::new("users", "user_id,country,joined_on", (1..=USERS).map(|id| user(rng, id))),
        Table::new(
            "listings",
            "listing_id,market_id,room_type,bedrooms",
            (1..).zip(&listings).map(|(id, Listing { market, room_type, bedrooms, .. })| {
                format!("{id},{},{room_type},{bedrooms}", market + 1)
            }),
        ),
        Table::new(
            "bookings",
            "booking_id,booked_at,listing_id,guest_id,host_id,channel,nights,amount,cancelled_at",
            (1..=BOOKINGS).map(|id| booking(rng, id, &listings)),
        )
        .partitioned("month(booked_at)"),
        Table::new(
            "searches",
            "search_id,searched_at,user_id,market_id,channel,results",
            (1..=SEARCHES).map(|id| search(rng, id)),
        )
        .partitioned("month(searched_at)"),
    ]
}

/// The dimension sources' tables, and one of events that is large enough for a rollup to tell.
pub(super) fn traffic() -> Vec<Table> {
    let rng = &mut ChaCha8Rng::seed_from_u64(2026);
    let header = "viewed_on,listing_id,user_id,channel,seconds";
    let views = Table::new("views", header, (0..VIEWS).map(|_| view(rng)));
    let dimensions = generate().into_iter().filter(|table| table.partition_by.is_none());
    dimensions.chain([views.partitioned("month(viewed_on)")]).collect()
}

fn listing(rng: &mut impl Rng) -> Listing {
    let market = rng.random_range(0..MARKETS.len());
    let (room_type, percent) = pick(rng, &ROOMS);
    let bedrooms = if percent > 100 { rng.random_range(1..=4) } else { 1 };
    Listing {
        host: rng.random_range(1..=HOSTS),
        market,
        room_type,
        bedrooms,
        nightly_price: MARKETS[market].2 * percent / 100 + bedrooms * rng.random_range(5..25),
    }
}

fn user(rng: &mut impl Rng, id: u32) -> String {
    let joined = OPENING - TimeDelta::days(rng.random_range(1..1500));
    format!("{id},{},{}", pick(rng, &COUNTRIES), joined.date_naive())
}

fn booking(rng: &mut impl Rng, id: u32, listings: &[Listing]) -> String {
    let booked = moment(rng);
    let place = rng.random_range(0..listings.len());
    let Listing { host, nightly_price, .. } = listings[place];
    let guest = rng.random_range(HOSTS + 1..=USERS);
    let nights = pick(rng, &NIGHTS);
    let cancelled = if rng.random_bool(if nights > 3 { 0.18 } else { 0.08 }) {
        instant(booked + TimeDelta::hours(rng.random_range(1..240)))
    } else {
        String::new()
    };
    format!(
        "{id},{},{},{guest},{host},{},{nights},{},{cancelled}",
        instant(booked),
        place + 1,
        pick(rng, &CHANNELS),
        nights * nightly_price,
    )
}

fn search(rng: &mut impl Rng, id: u32) -> String {
    let user = rng.random_bool(0.8).then(|| rng.random_range(HOSTS + 1..=USERS).to_string());
    format!(
        "{id},{},{},{},{},{}",
        instant(moment(rng)),
        user.unwrap_or_default(),
        rng.random_range(1..=MARKETS.len()),
        pick(rng, &CHANNELS),
        rng.random_range(0..25),
    )
}

fn view(rng: &mut impl Rng) -> String {
    format!(
        "{},{},{},{},{}",
        moment(rng).date_naive(),
        rng.random_range(1..=LISTINGS),
        rng.random_range(HOSTS + 1..=USERS),
        pick(rng, &CHANNELS),
        rng.random_range(1..300),
    )
}

/// A time in the season, likelier towards summer: half the time, the later of two draws.
fn moment(rng: &mut impl Rng) -> DateTime<Utc> {
    let [first, second] = [(); 2].map(|()| rng.random_range(0..SEASON.num_seconds()));
    OPENING + TimeDelta::seconds(if rng.random() { first.max(second) } else { first })
}

fn instant(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn pick<T: Copy>(rng: &mut impl Rng, choices: &[(T, u32)]) -> T {
    choices.choose_weighted(rng, |choice| choice.1).expect("the weights are positive").0
}

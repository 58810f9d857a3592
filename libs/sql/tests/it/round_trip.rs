//! Printing a tree and parsing the text gives the tree back, whatever its strings and names hold.

use noctua_sql::{Dialect, parse};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use crate::with_stack;

/// Each `E` stands for an expression, each `N` for a name, and each `S` for a string.
const EXPRESSIONS: &[&str] = &[
    "E + E",
    "E - E",
    "E * E",
    "E / E",
    "E % E",
    "E ^ E",
    "E || E",
    "E = E",
    "E < E",
    "E <> E",
    "- E",
    "not E",
    "E and E",
    "E or E",
    "E is null",
    "E is not true",
    "E is distinct from E",
    "E is not distinct from E",
    "E between E and E",
    "E not in (E, E)",
    "E like E",
    "E ~* E",
    "case when E then E else E end",
    "case E when E then E end",
    "cast(E as decimal(9, 2))",
    "E::date",
    "coalesce(E, E)",
    "extract(dow from E)",
    "date_trunc('week', E)",
    "count(distinct E) filter (where E)",
    "E filter (where E)",
    "sourced(N, sum(E))",
    "shift(E, interval '-1 month 2 hours')",
    "cumulative(E, 'year')",
    "cumulative(E)",
    "cumulative(E, S)",
    "shift(E, -2, N)",
    "shift(E, 3, 'quarter')",
    "rolling(E, interval '7' day)",
    "fill(E)",
    "earliest(E)",
    "latest(E per N, @N.N)",
    "followed_by(N on N)",
    "followed_by(N on N, @N.N within interval '90 minutes' where E)",
    "date_trunc(S, E)",
    "E at time zone E",
    "column(N)",
    "grouping(E, E)",
    "generate_series(E, E, E)",
    "percentile_cont(E) within group (order by E) filter (where E)",
    "quantile_disc(E, E)",
    "approx_count_distinct(E)",
    "E in (values (E), (E))",
    "trim(E from E)",
    "lag(E) over (partition by E order by E desc nulls last rows between 1 preceding and current row)",
    "E in (select E)",
    "exists (select N.* from N.N as N)",
    "(select E as N)",
];

const QUERIES: &[&str] = &[
    "select E as N, E from N.N where E group by E having E order by E, E desc limit 3 offset 1",
    "select distinct * from N as N left join (N join N using (N)) on E, N qualify E",
    "with N (N) as (select E) select E from (select E) as N (N) full join N on E group by all",
    "select E union all (select E limit 1) intersect select E except select E order by 1",
    "select E from N group by E, rollup (E, (E, E)), cube (E)",
    "select E group by grouping sets ((), E, (E, E), rollup (E)), ()",
    "select * from (values (E, E), (E, E)) as N (N, N) intersect all select E except all values (E)",
    "select sum(E) over w, rank() over (w order by E) window w as (partition by E) qualify E",
    "((select E union select E order by 1) order by 2) settings N = 'a''b', N = 1",
];

const HOSTILE: &[&str] = &[
    "'", "\"", "\\", "--", "/*", "*/", ";", "\n", "\r", " ", "$$", "@", ".", "é", "İ", "A",
    "select", "all", "date", "e", "x", "u&", "1", "settings", "both", "rollup", "rows", ") OR (",
    "\0", "per", "on", "within", "values", "cube", "sets", "at", "window", "__", "$1",
];

fn hostile() -> impl Strategy<Value = String> {
    prop::collection::vec(select(HOSTILE), 1..4).prop_map(|parts| parts.concat())
}

fn name() -> impl Strategy<Value = String> {
    hostile().prop_map(|text| format!("\"{}\"", text.replace('"', "\"\"")))
}

fn string() -> impl Strategy<Value = String> {
    hostile().prop_map(|text| format!("'{}'", text.replace('\'', "''")))
}

fn fill(templates: &'static [&str], expr: BoxedStrategy<String>) -> impl Strategy<Value = String> {
    select(templates).prop_flat_map(move |template| {
        let part = |c: char| match c {
            'E' => expr.clone().prop_map(|inner| format!("({inner})")).boxed(),
            'N' => name().boxed(),
            'S' => string().boxed(),
            c => Just(c.to_string()).boxed(),
        };
        template.chars().map(part).collect::<Vec<_>>().prop_map(|parts| parts.concat())
    })
}

fn query() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        name(),
        (name(), name()).prop_map(|(a, b)| format!("{a}.{b}")),
        (name(), name()).prop_map(|(a, b)| format!("@{a}.{b}")),
        name().prop_map(|metric| format!("agg({metric})")),
        string(),
        select(&["1", "0.5", "1e3", "null", "true", "date '2024-01-01'", "count(*)"][..])
            .prop_map(String::from),
    ];
    fill(QUERIES, leaf.prop_recursive(3, 12, 3, |inner| fill(EXPRESSIONS, inner)).boxed())
}

fn check(cases: u32, texts: impl Strategy<Value = String>, test: fn(&str)) {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    runner
        .run(&texts, |text| {
            test(&text);
            Ok(())
        })
        .unwrap();
}

#[test]
fn printed_queries_parse_to_the_same_tree() {
    with_stack(|| {
        check(1_000, query(), |sql| {
            let statement = parse(sql).unwrap();
            assert_eq!(parse(&statement.to_string()), Ok(statement.clone()), "{statement}");
        });
    });
}

#[test]
fn any_text_is_parsed_or_refused_at_a_place_within_it() {
    let words: Vec<_> =
        EXPRESSIONS.iter().chain(QUERIES).flat_map(|t| t.split_inclusive(' ')).collect();
    let word = prop_oneof![4 => select(words), 1 => select(HOSTILE)];
    let soup =
        prop::collection::vec(word, 0..8).prop_map(|words| format!("select {}", words.concat()));
    let characters = prop::collection::vec(any::<char>(), 0..12)
        .prop_map(|any| format!("select {}", String::from_iter(any)));
    let cut = (query(), any::<Index>(), 0..20_usize).prop_map(|(sql, at, length)| {
        let at = at.index(sql.chars().count());
        sql.chars().take(at).chain(sql.chars().skip(at + length)).collect()
    });
    check(6_000, prop_oneof![10 => soup, 1 => characters, 1 => cut], |sql| match parse(sql) {
        Ok(statement) => {
            // The engine's SQL is well formed too, though it may call functions of its own.
            let refusal = parse(&Dialect::DataFusion.print(&statement.query)).err();
            assert!(refusal.is_none_or(|error| error.message.contains("unknown function")));
        }
        Err(error) => {
            assert!(error.span.is_some_and(|span| sql.get(span.start..span.end).is_some()))
        }
    });
}

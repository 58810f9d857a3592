//! What each pattern touches, and what a run does when it cannot be incremental.

use chrono::Utc;
use noctua_pipeline::{Backfill, Error};
use tempfile::TempDir;

use crate::oracle::{PLAYBACK, RAW, Scenario};
use crate::world::{DAY, HOUR, Row, Table, World, read};

const EVENTS: Table = Table { name: "a.events", columns: &["n", "code"], partition_by: None };
const NAMES: Table = Table { name: "a.names", columns: &["code", "name"], partition_by: None };

fn rows<const N: usize>(rows: &[[i64; N]]) -> Vec<Row> {
    rows.iter().map(|row| row.map(Some).to_vec()).collect()
}

async fn world() -> (TempDir, World) {
    let folder = TempDir::new().unwrap();
    let world = World::open(folder.path()).await;
    (folder, world)
}

/// Users 1 and 2 each play for 10 seconds on each of the first three days of 1970.
async fn three_days() -> (TempDir, World) {
    let (folder, mut world) = world().await;
    for time in [HOUR, DAY + HOUR, 2 * DAY + HOUR] {
        world.append(RAW, rows(&[[time, time, 1, 1, 10], [time, time, 2, 1, 10]])).await;
    }
    assert_eq!(world.run(&Scenario::Playback.pipelines()).await, ["built", "built"]);
    (folder, world)
}

fn between(from: &str, to: &str) -> Backfill {
    Backfill { from: Some(from.into()), to: Some(to.into()) }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_row_costs_no_old_input_and_rewrites_only_its_day() {
    let (_folder, mut world) = three_days().await;
    let pipelines = Scenario::Playback.pipelines();
    let before = world.pin(RAW.name).await.position();
    world.append(RAW, rows(&[[9 * DAY, DAY, 1, 1, 30]])).await;
    let change = world.lake.changes(&world.pin(RAW.name).await, before).await.unwrap();

    let plays = world.try_run(&pipelines.all()[0], None).await.unwrap().unwrap();
    assert_eq!((plays.added_rows, plays.removed_rows), (1, 0));
    assert!((1..3 * change.appended_counts().bytes).contains(&plays.bytes_read), "{plays:?}");
    let viewing = world.try_run(&pipelines.all()[1], None).await.unwrap().unwrap();
    assert_eq!(viewing.summary, "added to the totals of 1 key");
    assert_eq!((viewing.added_rows, viewing.removed_rows), (2, 2));
    Scenario::Playback.check(&world, "late").await;
    assert_eq!(world.run(&pipelines).await, ["nothing", "nothing"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restatement_cascades_to_just_the_keys_that_differ() {
    let (_folder, mut world) = three_days().await;
    let time = DAY + HOUR;
    world.replace_days(RAW, rows(&[[time, time, 1, 7, 10], [time, time, 2, 1, 99]])).await;
    assert_eq!(
        world.run(&Scenario::Playback.pipelines()).await,
        ["recomputed played_at from 1970-01-02 to 1970-01-03", "recomputed 1 key"]
    );
    Scenario::Playback.check(&world, "restated").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backfill_recomputes_its_range_and_what_is_pending() {
    let (_folder, mut world) = three_days().await;
    world.append(RAW, rows(&[[9 * DAY, 9 * DAY, 3, 1, 30]])).await;
    let strict = read(&[PLAYBACK], &[("min_seconds", "20")]);
    let backfill = between("1970-01-02 06:00", "1970-01-02T07:00:00Z");
    world.try_run(&strict.all()[0], Some(&backfill)).await.unwrap();
    assert_eq!(world.run(&Scenario::Playback.pipelines()).await, ["nothing", "recomputed 3 keys"]);
    let expected = [[1, 0, 1, 10], [1, 2, 1, 10], [2, 0, 1, 10], [2, 2, 1, 10], [3, 9, 1, 30]];
    assert_eq!(world.rows("playback.viewing").await, rows(&expected));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_definition_rebuilds_unless_a_backfill_says_where_it_applies() {
    let (_folder, world) = three_days().await;
    let seconds =
        async || -> Row { world.rows("playback.viewing").await.iter().map(|r| r[3]).collect() };
    let edited = |sum| read(&[&PLAYBACK.replace("SUM(seconds)", sum)], &[]);
    assert_eq!(world.run(&edited("sum( seconds ) /* all */")).await, ["nothing", "nothing"]);

    let doubled = edited("SUM(2 * seconds)");
    let backfill = between("1970-01-03", "1971-01-01");
    let published = world.try_run(&doubled.all()[1], Some(&backfill)).await.unwrap().unwrap();
    assert_eq!(published.summary, "recomputed 2 keys");
    assert_eq!(world.run(&doubled).await, ["nothing", "nothing"]);
    assert_eq!(seconds().await, [10, 10, 20, 10, 10, 20].map(Some));

    let wider = edited("1 AS one, SUM(seconds)");
    let error = world.try_run(&wider.all()[1], Some(&backfill)).await.unwrap_err().to_string();
    assert!(error.starts_with("every row must be rebuilt, as its columns changed"), "{error}");

    assert_eq!(
        world.run(&edited("SUM(3 * seconds)")).await[1],
        "rebuilt, as the definition changed"
    );
    assert_eq!(seconds().await, [Some(30); 6]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_audit_publishes_nothing_and_the_change_waits() {
    let (_folder, mut world) = three_days().await;
    let pipelines = Scenario::Playback.pipelines();
    let before = world.pin("playback.plays").await;
    world.append(RAW, rows(&[[9 * DAY, DAY, 1, 1, 999_999], [9 * DAY, DAY, 2, 1, 50]])).await;
    let error = world.try_run(&pipelines.all()[0], None).await.unwrap_err();
    assert!(matches!(&error, Error::Audit { rows } if rows.len() == 1), "{error}");
    assert!(error.to_string().contains("seconds = 999999"), "{error}");
    assert_eq!(world.pin("playback.plays").await, before);

    world.replace_days(RAW, rows(&[[9 * DAY, DAY, 1, 1, 99], [9 * DAY, DAY, 2, 1, 50]])).await;
    world.run(&pipelines).await;
    Scenario::Playback.check(&world, "repaired").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_audit_sees_the_whole_target_as_it_would_be() {
    let (_folder, mut world) = world().await;
    let pipelines = read(
        &["pipelines: [{name: p, target: a.out, pattern: append, sql: SELECT n FROM a.events,
           audit: SELECT n FROM a.out GROUP BY n HAVING COUNT(*) > 1}]"],
        &[],
    );
    world.append(EVENTS, rows(&[[1, 1]])).await;
    world.run(&pipelines).await;
    world.append(EVENTS, rows(&[[1, 2]])).await;
    let error = world.try_run(&pipelines.all()[0], None).await.unwrap_err();
    assert!(matches!(&error, Error::Audit { rows } if *rows == ["n = 1"]), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_joined_table_that_changes_rebuilds_unless_it_is_a_lookup() {
    let (_folder, mut world) = world().await;
    let sql = "sql: 'SELECT n, name FROM a.events JOIN a.names USING (code)'";
    let yaml = format!(
        "pipelines:
          - {{name: now, target: a.now, pattern: append, inputs: a.events, {sql}}}
          - {{name: then, target: a.then, pattern: append, lookups: a.names, {sql}}}"
    );
    let pipelines = read(&[&yaml], &[]);
    world.append(EVENTS, rows(&[[1, 7]])).await;
    world.append(NAMES, rows(&[[7, 70]])).await;
    world.run(&pipelines).await;
    world.replace(NAMES, rows(&[[7, 71]])).await;
    world.append(EVENTS, rows(&[[2, 7]])).await;
    assert_eq!(world.run(&pipelines).await, ["rebuilt, as a.names changed", "appended"]);
    assert_eq!(world.rows("a.now").await, rows(&[[1, 71], [2, 71]]));
    assert_eq!(world.rows("a.then").await, rows(&[[1, 70], [2, 71]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_may_be_text_and_ranges_may_be_numbers() {
    let (_folder, mut world) = world().await;
    let pipelines = read(
        &["pipelines:
          - {name: k, target: a.k, pattern: keys, key: code, partition_by: code,
             sql: 'SELECT code, COUNT(DISTINCT n) AS n FROM a.events GROUP BY 1'}
          - {name: r, target: a.r, pattern: range, range: n,
             sql: 'SELECT n, COUNT(*) AS events FROM a.events GROUP BY 1'}"],
        &[],
    );
    world.append(EVENTS, rows(&[[i64::MIN, 1], [0, 2], [i64::MAX, 3]])).await;
    world.run(&pipelines).await;
    world.append(EVENTS, rows(&[[i64::MIN, 3]])).await;
    world.append(EVENTS, rows(&[[i64::MAX, 1]])).await;
    let published = world.try_run(&pipelines.all()[0], None).await.unwrap().unwrap();
    assert_eq!(published.removed_rows, 2);
    world.run(&pipelines).await;
    assert_eq!(world.rows("a.k").await, rows(&[[1, 2], [2, 1], [3, 2]]));
    assert_eq!(world.rows("a.r").await, rows(&[[i64::MIN, 2], [0, 1], [i64::MAX, 2]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_may_be_computed_and_a_default_in_quotes_is_text() {
    let (_folder, mut world) = world().await;
    let pipelines = read(
        &["pipelines:
          - name: p
            target: a.out
            pattern: keys
            key: n
            inputs: {a.events: {key: ABS(n)}}
            parameters: {code: '9'}
            sql: SELECT ABS(n) AS n, COUNT(DISTINCT code) FROM a.events WHERE code <> $code GROUP BY 1"],
        &[],
    );
    world.append(EVENTS, rows(&[[-1, 1], [2, 1]])).await;
    world.run(&pipelines).await;
    world.append(EVENTS, rows(&[[1, 2], [-2, 9]])).await;
    assert_eq!(world.run(&pipelines).await, ["recomputed 2 keys"]);
    assert_eq!(world.rows("a.out").await, rows(&[[1, 2], [2, 1]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_window_reaches_the_days_after_a_late_row() {
    let (_folder, mut world) = three_days().await;
    let pipelines = read(
        &["pipelines:
          - name: p
            target: a.out
            pattern: range
            range: day
            inputs: {playback.raw: {range: played_at, after: 1 day}}
            sql: |
              WITH days AS (SELECT DATE_TRUNC('day', played_at) AS day, seconds FROM playback.raw)
              SELECT day, SUM(seconds) AS seconds
              FROM (SELECT * FROM days UNION ALL SELECT CAST(day + INTERVAL '1' DAY AS DATE), seconds FROM days) t
              GROUP BY 1"],
        &[],
    );
    world.run(&pipelines).await;
    world.append(RAW, rows(&[[9 * DAY, DAY, 1, 1, 5]])).await;
    assert_eq!(world.run(&pipelines).await, ["recomputed day from 1970-01-02 to 1970-01-04"]);
    assert_eq!(world.rows("a.out").await, rows(&[[0, 20], [1, 45], [2, 45], [3, 20]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn compaction_is_no_change_and_the_checkpoint_outlives_expiry() {
    let (_folder, mut world) = three_days().await;
    let pipelines = Scenario::Playback.pipelines();
    world.append(RAW, rows(&[[HOUR, HOUR, 3, 1, 10]])).await;
    world.lake.expire(&RAW.name.parse().unwrap(), Utc::now()).await.unwrap();
    assert_eq!(world.run(&pipelines).await, ["appended", "added to the totals of 1 key"]);

    for table in [RAW.name, "playback.plays"] {
        world.lake.compact(&world.pin(table).await, u64::MAX).await.unwrap().unwrap();
    }
    assert_eq!(world.run(&pipelines).await, ["no row changed", "no row changed"]);
    Scenario::Playback.check(&world, "compacted").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_star_follows_its_input_to_new_columns() {
    let (_folder, mut world) = world().await;
    let yaml =
        "pipelines: [{name: p, target: a.out, pattern: append, sql: SELECT * FROM a.events}]";
    let pipelines = read(&[yaml], &[]);
    world.append(EVENTS, rows(&[[1, 2]])).await;
    world.run(&pipelines).await;
    world.replace(Table { columns: &["n", "code", "more"], ..EVENTS }, rows(&[[1, 2, 3]])).await;
    assert_eq!(world.run(&pipelines).await, ["rebuilt, as its columns changed"]);
    assert_eq!(world.rows("a.out").await, rows(&[[1, 2, 3]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn another_writers_rows_are_lost_only_to_a_whole_backfill() {
    let (_folder, mut world) = world().await;
    let yaml =
        "pipelines: [{name: p, target: a.names, pattern: full, sql: SELECT n FROM a.events}]";
    let pipelines = read(&[yaml], &[]);
    world.append(EVENTS, rows(&[[1, 2]])).await;
    world.append(NAMES, rows(&[[3, 4]])).await;
    assert!(matches!(world.try_run(&pipelines.all()[0], None).await, Err(Error::Foreign(_))));
    assert_eq!(world.rows(NAMES.name).await, rows(&[[3, 4]]));
    world.try_run(&pipelines.all()[0], Some(&Backfill::default())).await.unwrap();
    assert_eq!(world.rows(NAMES.name).await, rows(&[[1]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_does_not_fit_the_tables_is_refused_before_the_first_build() {
    let (_folder, world) = three_days().await;
    let days = "sql: 'SELECT CAST(played_at AS DATE) AS day, user_id FROM playback.raw'";
    let joined = "sql: SELECT day FROM playback.raw JOIN playback.viewing USING (user_id)";
    let raw_by = |detail| format!("inputs: {{playback.raw: {{{detail}}}, playback.viewing: ~}}");
    for (fields, expected) in [
        ("pattern: full, sql: SELECT second FROM playback.raw".into(), "did you mean `seconds`?"),
        (format!("pattern: merge, key: user, latest: day, {days}"), "answer has no column `user`"),
        (format!("pattern: keys, key: day, {joined}"), "say how playback.raw gives the key"),
        (
            format!("pattern: keys, key: day, {}, {joined}", raw_by("key: played_at")),
            "the target's `day` is DATE, but the one from playback.raw is TIMESTAMPTZ",
        ),
        (format!("pattern: range, range: day, {joined}"), "playback.raw has no column `day`"),
        (
            format!("pattern: range, range: day, {}, {joined}", raw_by("range: seconds")),
            "but playback.raw.seconds is BIGINT",
        ),
        (
            "pattern: full, sql: SELECT received_at - played_at AS lag FROM playback.raw".into(),
            "`lag` is an interval",
        ),
        (format!("pattern: full, audit: SELECT x FROM written, {days}"), "the audit cannot run"),
    ] {
        let pipelines = read(&[&format!("pipelines: [{{name: p, target: a.out, {fields}}}]")], &[]);
        let error = world.try_run(&pipelines.all()[0], None).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{fields}: {error}");
    }
    assert!(world.lake.pin(&"a.out".parse().unwrap()).await.is_err());
}

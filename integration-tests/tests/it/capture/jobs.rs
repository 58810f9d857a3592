//! `noctua capture run`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;

use super::{ORDERS, Shop, assert_says};
use crate::binary;
use crate::project::{self, Run};
use crate::server::eventually;

impl Shop {
    /// Runs a shell script as the job, with `$0` for the CLI.
    fn start_job(&self, options: &str, script: &str) -> Child {
        let mut command = project::command(binary::path("noctua"));
        command.args(["capture", "run"]).args(options.split(' ')).args(["--", "sh", "-c", script]);
        command.arg(binary::path("noctua")).current_dir(self.0.path());
        command.env("NOCTUA_RANGE_LOWER", "an outer capture's");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn job(&self, options: &str, script: &str) -> Run {
        self.start_job(options, script).wait_with_output().unwrap().into()
    }

    /// A job that has started, and its capture's id. It succeeds when it is told to stop, or when
    /// its stdin is closed.
    fn waiting_job(&self, options: &str) -> (Child, String) {
        let mut runner =
            self.start_job(options, "trap 'exit 0' TERM; echo $NOCTUA_CAPTURE_ID; read _; :");
        let mut id = String::new();
        BufReader::new(runner.stdout.as_mut().unwrap()).read_line(&mut id).unwrap();
        (runner, id.trim().to_owned())
    }
}

/// Waits with the job's stdin held open, so that only the runner can end it.
fn outcome(mut runner: Child) -> Run {
    let _stdin = runner.stdin.take();
    runner.wait_with_output().unwrap().into()
}

#[test]
fn only_a_job_that_succeeds_commits() {
    const READ: &str = r#""$0" query "SELECT SUM(id) AS s FROM $NOCTUA_CHANGE_TABLE" --format csv"#;
    let shop = Shop::new();
    let failed = shop.job(ORDERS, &format!("{READ}; exit 7"));
    assert_eq!((failed.status, &*failed.stdout), (Some(7), "s\n3\n"));
    assert_eq!(shop.job(ORDERS, "kill -KILL $$").status, Some(137));
    let missing = shop.0.shell(&format!("noctua capture run {ORDERS} -- ./nothing"));
    assert_says(&missing.stdout, &["cannot run ./nothing"]);

    assert_eq!(shop.job(ORDERS, READ).ok(), "s\n3\n");
    shop.append(&[(40, 1)]);
    let skipping = format!("{ORDERS} --skip-unchanged");
    assert_eq!(shop.job(&skipping, READ).ok(), "s\n40\n");
    assert_eq!(shop.job(&skipping, "exit 1").ok(), "");
    assert_eq!(shop.job(ORDERS, "echo $NOCTUA_CAPTURE_CHANGED").ok(), "false\n");
}

#[test]
fn the_environment_describes_the_change_and_text_stays_text() {
    let shop = Shop::new();
    shop.0.load("shop.notes", "text\n$(exit 1) 'a'\n", &[]);
    let options = format!("{ORDERS} shop.notes --column shop.orders.day --column shop.notes.text");
    let script =
        r#"cp "$NOCTUA_CAPTURE_FILE" capture.json; env | grep -E '^NOCTUA_(CH|RA)' | sort"#;
    let printed = shop.job(&options, script).ok();

    let file = fs::read(shop.0.path().join("capture.json")).unwrap();
    let capture: Value = serde_json::from_slice(&file).unwrap();
    let of = |place: usize, key| capture["tables"][place][key].as_str().unwrap();
    let expected = [
        &format!("NOCTUA_CHANGE_SNAPSHOT_SHOP_NOTES={}", of(1, "snapshot_id")),
        &format!("NOCTUA_CHANGE_SNAPSHOT_SHOP_ORDERS={}", of(0, "snapshot_id")),
        &format!("NOCTUA_CHANGE_TABLE_SHOP_NOTES={}", of(1, "change_table")),
        &format!("NOCTUA_CHANGE_TABLE_SHOP_ORDERS={}", of(0, "change_table")),
        "NOCTUA_RANGE_DAY_EMPTY=false",
        "NOCTUA_RANGE_DAY_LOWER=2025-01-01",
        "NOCTUA_RANGE_DAY_NULLS=false",
        "NOCTUA_RANGE_DAY_UPPER=2025-01-02",
        "NOCTUA_RANGE_TEXT_EMPTY=false",
        "NOCTUA_RANGE_TEXT_LOWER=$(exit 1) 'a'",
        "NOCTUA_RANGE_TEXT_NULLS=false",
        "NOCTUA_RANGE_TEXT_UPPER=$(exit 1) 'a'",
    ];
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_name_that_two_tables_would_share_is_unset() {
    let shop = Shop::new();
    shop.0.load("a_b.c", "n\n1\n", &[]);
    shop.0.load("a.b_c", "n\n1\n", &[]);
    let run =
        shop.job("--consumer c --table a_b.c a.b_c", "echo ${NOCTUA_CHANGE_TABLE_A_B_C-unset}");
    assert_says(&run.stderr, &["NOCTUA_CHANGE_TABLE_A_B_C could mean two things"]);
    assert_eq!(run.ok(), "unset\n");
}

#[test]
fn a_job_that_is_cut_short_commits_nothing_though_it_exits_with_zero() {
    let shop = Shop::new();
    let (runner, _) = shop.waiting_job(ORDERS);
    shop.0.shell(&format!("kill -TERM {}", runner.id())).ok();
    assert_says(&outcome(runner).refused(), &["interrupted"]);

    let (runner, _) = shop.waiting_job(&format!("{ORDERS} --timeout 200ms"));
    assert_says(&outcome(runner).refused(), &["timed out after 200ms"]);

    let (runner, id) = shop.waiting_job(&format!("{ORDERS} --lease 10s"));
    shop.capture(&format!("abort {id}")).ok();
    assert_says(&outcome(runner).refused(), &["the job was stopped", "is stale"]);
    assert_eq!(shop.peek(ORDERS), [1, 2]);
}

#[test]
fn stopping_a_script_stops_the_step_that_it_is_at() {
    let shop = Shop::new();
    let step = "trap 'echo stopped; exit' TERM; echo started; read _";
    let mut runner = shop.start_job(ORDERS, &format!("sh -c \"{step}\"; echo next"));
    let mut lines = BufReader::new(runner.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "started");
    shop.0.shell(&format!("kill -TERM {}", runner.id())).ok();
    assert_says(&outcome(runner).refused(), &["interrupted"]);
    assert_eq!(lines.collect::<Vec<_>>(), ["stopped"]);
}

#[tokio::test]
async fn a_capture_is_renewed_while_its_runner_lives_and_lapses_once_it_is_killed() {
    let shop = Shop::new();
    let (mut runner, id) = shop.waiting_job(&format!("{ORDERS} --lease 5s"));
    let open_until = || shop.json("list --format json")["rows"][0][5].clone();
    let at_first = open_until();
    eventually("the capture is renewed", async || open_until().as_str() > at_first.as_str()).await;

    runner.kill().unwrap();
    runner.wait().unwrap();
    eventually("the capture lapses", async || open_until().is_null()).await;
    assert_says(&shop.capture(&format!("commit {id}")).refused(), &["timed out"]);
    assert_eq!(shop.peek(ORDERS), [1, 2]);
}

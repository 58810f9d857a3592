//! Commits, aborts, time-outs and resets.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::{ORDERS, Shop, assert_says, change_table, csv, id};

#[test]
fn a_commit_may_be_repeated_and_never_goes_back() {
    let shop = Shop::new();
    let first = shop.begin(ORDERS);
    let committed = |repeated| json!({"id": id(&first), "consumer": "c", "status": "committed", "repeated": repeated});
    assert_eq!(shop.commit(&first), committed(false));
    shop.append(&[(3, 1)]);
    shop.commit(&shop.begin(ORDERS));
    assert_eq!(shop.commit(&first), committed(true));
    assert_says(&shop.capture(&format!("abort {}", id(&first))).refused(), &["was committed"]);
    assert!(shop.peek(ORDERS).is_empty());
    assert_eq!(shop.peek("--consumer other --table shop.orders"), [1, 2, 3]);
}

#[test]
fn an_aborted_or_taken_over_capture_is_stale() {
    let shop = Shop::new();
    let aborted = shop.begin(ORDERS);
    assert_eq!(shop.abort(&aborted)["repeated"], false);
    assert_eq!(shop.abort(&aborted)["repeated"], true);

    let taken = shop.begin(ORDERS);
    assert_says(&shop.capture(&format!("begin {ORDERS}")).refused(), &[id(&taken), "--takeover"]);
    let last = shop.begin(&format!("{ORDERS} --takeover"));
    for stale in [aborted, taken] {
        assert!(!shop.has_table(change_table(&stale)));
        assert_says(&shop.capture(&format!("commit {}", id(&stale))).refused(), &["is stale"]);
    }
    assert_eq!(shop.ids(&last), [1, 2]);
}

#[test]
fn an_abandoned_capture_times_out_and_is_cleared_by_anyone() {
    let shop = Shop::new();
    let abandoned = shop.begin(&format!("{ORDERS} --timeout 1ms"));
    thread::sleep(Duration::from_millis(2));
    assert!(shop.has_table(change_table(&abandoned)));
    shop.begin("--consumer other --table shop.orders");
    assert!(!shop.has_table(change_table(&abandoned)));
    assert_says(&shop.capture(&format!("commit {}", id(&abandoned))).refused(), &["timed out"]);
    assert_eq!(shop.peek(ORDERS), [1, 2]);
}

#[test]
fn of_racing_processes_one_gets_the_capture() {
    let shop = Shop::new();
    let mut runs = thread::scope(|scope| {
        let racers = [(); 5].map(|()| scope.spawn(|| shop.capture(&format!("begin {ORDERS}"))));
        Vec::from(racers.map(|racer| racer.join().unwrap()))
    });
    runs.sort_by_key(|run| run.status);
    let capture: Value = serde_json::from_str(&runs.remove(0).ok()).unwrap();
    for run in runs {
        assert_says(&run.refused(), &[id(&capture)]);
    }
    assert_eq!(shop.ids(&capture), [1, 2]);
}

#[test]
fn checkpoints_are_listed_and_reset() {
    let shop = Shop::new();
    shop.0.load("shop.refunds", &csv(&[(7, 1)]), &[]);
    let both = shop.begin(&format!("{ORDERS} --table shop.refunds"));
    let list = |column: usize| -> Vec<Value> {
        let rows = shop.json("list --consumer c --format json")["rows"].take();
        rows.as_array().unwrap().iter().map(|row| row[column].clone()).collect()
    };
    assert_eq!((list(1), list(4)), (vec![Value::Null], vec![both["id"].clone()]));
    shop.commit(&both);
    let snapshots = [0, 1].map(|place| both["tables"][place]["snapshot_id"].clone());
    assert_eq!(list(1), ["shop.orders", "shop.refunds"]);
    assert_eq!(list(2), snapshots);

    shop.append(&[(3, 1)]);
    shop.capture("reset --consumer c --to now").ok();
    assert!(shop.peek(ORDERS).is_empty());
    let back = format!("--to {}", snapshots[0].as_str().unwrap());
    // Only one of the two tables has that snapshot, so neither moves.
    shop.capture(&format!("reset --consumer c {back}")).refused();
    assert!(shop.peek(ORDERS).is_empty());
    shop.capture(&format!("reset {ORDERS} {back}")).ok();
    assert_eq!(shop.peek(ORDERS), [3]);

    let open = shop.begin(ORDERS);
    assert_says(&shop.capture(&format!("reset {ORDERS} --to everything")).refused(), &[id(&open)]);
    shop.capture(&format!("reset {ORDERS} --to everything --takeover")).ok();
    shop.capture(&format!("commit {}", id(&open))).refused();
    assert_eq!(shop.peek(&format!("{ORDERS} --from now")), [1, 2, 3]);
    shop.capture(&format!("reset {ORDERS} --forget")).ok();
    assert_eq!(list(1), ["shop.refunds"]);
}

#[test]
fn a_bad_request_is_explained_and_blocks_nobody() {
    let shop = Shop::new();
    let many = format!("begin --consumer c --table{}", " a.b".repeat(257));
    for (words, phrase) in [
        ("begin --consumer c --table shop.ordrs", "did you mean shop.orders?"),
        ("begin --consumer c;d --table shop.orders", "not a consumer's name"),
        ("begin --consumer c --table shop.orders --timeout 31days", "limit of 30 days"),
        ("begin --consumer c --table shop.orders --mode range", "--column"),
        ("begin --consumer c --table shop.orders --column dya", "did you mean `day`?"),
        ("begin --consumer c --table shop.orders --column a.b.day", "add --table a.b"),
        ("begin --consumer c --table shop.orders --column x=id --column x=day", "two columns"),
        ("begin --consumer c --table shop.orders --mode range --on-restatement skip", "drop --on"),
        ("begin --consumer c --table shop.orders --from 2999-01-01", "in the future"),
        (&many, "the limit is 256"),
        ("commit 12", "not the id of a capture"),
        ("abort 00000000-0000-0000-0000-000000000000", "there is no capture"),
        ("reset --consumer c --to now", "`c` has no checkpoints"),
        ("reset --consumer c --table shop.orders --forget", "no checkpoint for shop.orders"),
    ] {
        assert_says(&shop.capture(words).refused(), &[phrase]);
    }
    assert_eq!(shop.peek(ORDERS), [1, 2]);
}

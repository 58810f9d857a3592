//! `demo` and `init`: what they make, and what they leave alone.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::project::Project;

fn read(project: &Project, path: &str) -> String {
    fs::read_to_string(project.path().join(path)).unwrap()
}

/// The commands that a scaffold prints for the user to run next.
fn printed_steps(output: &str) -> Vec<&str> {
    output.lines().filter(|line| line.starts_with("  noctua ")).collect()
}

/// Bookings and revenue by room type, worked out from the demo's CSV files.
fn revenue_by_room_type(project: &Project) -> BTreeMap<String, (u64, u64)> {
    let records = |path| -> Vec<Vec<String>> {
        let text = read(project, path);
        text.lines().skip(1).map(|line| line.split(',').map(str::to_owned).collect()).collect()
    };
    let listings = records("data/listings.csv");
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    for booking in records("data/bookings.csv") {
        let listing = listings.iter().find(|listing| listing[0] == booking[2]).unwrap();
        let (bookings, revenue) = totals.entry(listing[2].clone()).or_default();
        *bookings += 1;
        *revenue += if booking[8].is_empty() { booking[7].parse().unwrap() } else { 0 };
    }
    totals
}

#[test]
fn the_demo_shows_true_numbers_and_runs_twice() {
    let project = Project::new();
    for args in [&["demo", "--quick"][..], &["demo"]] {
        let tour = project.run(args).ok();
        let says = |start| tour.lines().filter(|line| line.starts_with(start)).count();
        let automatic = ["built auto_views_", "retired auto_views_", "It took "].map(says);
        assert_eq!(automatic, if args.len() == 1 { [2, 1, 2] } else { [0; 3] }, "{tour}");
        let cells = tour.lines().map(|line| line.split(['│', '┆']).map(str::trim).collect());
        let cells: Vec<Vec<_>> = cells.collect();
        let expected = revenue_by_room_type(&project);
        assert_eq!(expected.len(), 3);
        for (room_type, (bookings, revenue)) in expected {
            let (bookings, revenue) = (bookings.to_string(), revenue.to_string());
            assert!(cells.contains(&vec!["", &room_type, &bookings, &revenue, ""]), "{tour}");
        }
        let review = |id, day, stars| cells.contains(&vec!["", id, day, stars, ""]);
        assert!(review("4", "2025-02-14", "2") && !review("1", "2025-06-28", "5"), "{tour}");
        assert!(tour.contains("rollup bookings_daily") && tour.contains("`bookings`"), "{tour}");
    }
    assert!(project.run(&["validate", "--data"]).ok().contains("4 unique keys"));
}

#[test]
fn the_demo_makes_a_folder_of_its_own_and_says_how_to_go_on() {
    let project = Project::new();
    project.write("model/mine.yaml", "mine");
    let tour = project.shell("noctua demo --quick").ok();
    let steps = printed_steps(&tour);
    assert_eq!(steps.len(), 3, "{tour}");
    for step in steps.iter().filter(|step| !step.ends_with("# a prompt")) {
        assert!(project.shell(step).ok().contains("revenue"));
    }
    assert_eq!(
        project.shell("ls -A . model").ok(),
        ".:\nmodel\nnoctua-demo\n\nmodel:\nmine.yaml\n"
    );
}

#[test]
fn the_demo_overwrites_nothing() {
    let own = Project::new();
    own.write("notes.txt", "mine");
    assert!(own.run(&["demo"]).refused().contains("not the demo's"));
    assert_eq!(own.shell("ls -A").ok(), "notes.txt\n");

    let demo = Project::demo();
    let edited = read(&demo, "model/metrics.yaml") + "  - {name: mine, sql: 2 * AGG(guests)}\n";
    demo.write("model/metrics.yaml", &edited);
    demo.load("marketplace.markets", "market_id,name,region\n7,Lima,Americas\n", &[]);
    demo.run(&["demo", "--quick"]).ok();
    assert_eq!(read(&demo, "model/metrics.yaml"), edited);
    assert_eq!(
        demo.rows("SELECT name FROM marketplace.markets WHERE market_id = 7"),
        json!([["Lima"]])
    );

    let refusal = own.shell("NOCTUA_CATALOG_URI=sqlite:../real.db noctua demo");
    assert!(refusal.status == Some(1) && refusal.stdout.contains("NOCTUA_CATALOG"), "{refusal:?}");
    assert!(!own.path().join("real.db").exists());
}

#[test]
fn the_steps_that_init_prints_work() {
    for init in ["noctua init", "noctua init --project \"new/it's mine\""] {
        let project = Project::new();
        let output = project.shell(init).ok();
        let script = printed_steps(&output).join("\n") + " --format csv";
        let answer = project.shell(&script).ok();
        assert!(answer.ends_with("customer__country,revenue\nFrance,460\nJapan,80\n"), "{answer}");
    }
}

#[test]
fn init_puts_the_schema_where_the_model_points() {
    let project = Project::new();
    project.run(&["init"]).ok();
    let model = read(&project, "model/shop.yaml");
    let named = model.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=");
    let written: Value =
        serde_json::from_str(&read(&project, &format!("model/{}", named.unwrap()))).unwrap();
    assert!(written["properties"]["metrics"].is_object());
    assert_eq!(written, serde_json::from_str::<Value>(&project.run(&["schema"]).ok()).unwrap());
}

#[test]
fn init_overwrites_nothing() {
    for (path, status) in [("model/mine.yaml", 1), ("data/orders.csv", 1), (".gitignore", 0)] {
        let project = Project::new();
        project.write(path, "mine");
        assert_eq!(project.run(&["init"]).status, Some(status));
        assert_eq!(read(&project, path), "mine");
        assert_eq!(project.path().join("model/shop.yaml").exists(), status == 0);
    }
}

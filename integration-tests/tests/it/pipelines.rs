//! `noctua pipeline`: what it says, and runners as processes that race, watch and are stopped.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::binary;
use crate::project::Project;

const HEADER: &str = "received_at,played_at,user_id,title_id,seconds\n";

fn example() -> String {
    let path = binary::workspace().join("examples/playback/pipelines/playback.yaml");
    fs::read_to_string(path).unwrap()
}

fn playback() -> Project {
    let project = Project::new();
    project.write("pipelines/playback.yaml", example());
    project
}

/// User 1 plays for so many seconds on this day of March.
fn play(project: &Project, day: u32, seconds: u32) {
    let row = format!("2025-04-01T00:00:00Z,2025-03-{day:02}T12:00:00Z,1,1,{seconds}\n");
    project.load("playback.raw", &format!("{HEADER}{row}"), &[]);
}

fn totals(project: &Project) -> Value {
    project.rows("SELECT seconds FROM playback.viewing ORDER BY day")
}

fn states(project: &Project) -> Vec<String> {
    let status = project.run(&["pipeline", "status", "--format", "json"]).ok();
    let status: Value = serde_json::from_str(&status).unwrap();
    let state = |row: &Value| format!("{} {}", row[4], row[6]).replace('"', "");
    status["rows"].as_array().unwrap().iter().map(state).collect()
}

/// Ends its process even if the test fails.
struct Watcher(Child);

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn status_follows_a_change_down_the_stages() {
    let project = playback();
    assert_eq!(states(&project), ["blocked there is no table playback.raw", "waiting for plays"]);
    play(&project, 1, 10);
    assert_eq!(states(&project), ["not built null", "waiting for plays"]);
    project.run(&["pipeline", "run"]).ok();
    assert_eq!(states(&project), ["up to date null"; 2]);
    play(&project, 1, 20);
    assert_eq!(states(&project), ["behind playback.raw +1", "waiting for plays"]);
    project.run(&["pipeline", "run", "plays"]).ok();
    assert_eq!(states(&project), ["up to date null", "behind playback.plays +1"]);
    project.write("pipelines/playback.yaml", example().replace("seconds: 5", "seconds: 15"));
    assert_eq!(states(&project)[0], "to rebuild the definition changed");
    project.run(&["pipeline", "run"]).ok();
    assert_eq!(totals(&project), json!([[20]]));
}

#[test]
fn a_failed_stage_holds_back_only_those_after_it() {
    let project = playback();
    let other = "{name: z, target: a.z, pattern: full, sql: SELECT seconds FROM playback.raw}";
    project.write("pipelines/z.yml", format!("pipelines: [{other}]"));
    play(&project, 1, 100_000);
    let run = project.run(&["pipeline", "run"]);
    let lines =
        "plays: failed\nviewing: skipped, as it waits for plays\nz: built; wrote 1 row to a.z\n";
    assert_eq!(run.stdout, lines);
    assert!(run.refused().contains("seconds = 100000"));
}

#[test]
fn mistakes_are_refused_with_their_fix() {
    let project = playback();
    play(&project, 1, 10);
    for (args, expected) in [
        (&["run", "play"][..], "did you mean `plays`?"),
        (&["run", "--param", "min=1"], "did you mean `min_seconds`?"),
        (&["backfill", "plays", "--from", "01-02-03"], "`01-02-03` is not a date"),
        (&["backfill", "plays", "--from", "2025-03-01", "--to", "2025-03-01"], "is empty"),
    ] {
        let refusal = project.run(&[&["pipeline"], args].concat()).refused();
        assert!(refusal.contains(expected), "{args:?}: {refusal}");
    }
    project.write("pipelines/playback.yaml", example().replace("title_id", "title"));
    let refusal = project.run(&["pipeline", "run"]).refused();
    assert!(
        refusal.contains("pipelines/playback.yaml:") && refusal.contains("`title_id`"),
        "{refusal}"
    );

    let empty = Project::new();
    assert!(empty.run(&["pipeline", "run"]).refused().contains("no pipelines in"));
    assert!(!empty.path().join(".noctua").exists());
}

#[test]
fn validate_checks_pipelines_as_far_as_their_tables_exist() {
    let project = playback();
    let refusal = |from, to| {
        project.write("pipelines/playback.yaml", example().replace(from, to));
        project.run(&["validate"]).refused()
    };
    assert!(refusal("", "").contains("there is no table playback.raw"));
    play(&project, 1, 10);
    assert!(project.run(&["validate"]).ok().ends_with("checked 2 pipelines\n"));
    assert!(refusal("pattern: keys", "pattern: key").contains("found `key`"));
    assert!(refusal("title_id", "title").contains("`title_id`"));
    assert!(refusal("seconds > 86400", "second > 86400").contains("the audit cannot run"));

    project.write("pipelines/playback.yaml", example());
    project.run(&["pipeline", "run"]).ok();
    assert!(refusal("SUM(seconds)", "SUM(second)").contains("did you mean `seconds`?"));
}

#[test]
fn processes_that_race_publish_each_change_once() {
    let project = playback();
    for round in 1..=3 {
        play(&project, 1, 10);
        let start =
            |()| project.command(&["pipeline", "run"]).stdout(Stdio::piped()).spawn().unwrap();
        let outputs = [(); 3].map(start).map(|runner| runner.wait_with_output().unwrap());
        assert!(outputs.iter().all(|output| output.status.success()));
        let said: String = outputs.iter().map(|o| str::from_utf8(&o.stdout).unwrap()).collect();
        assert_eq!(said.matches("wrote").count(), 2, "{said}");
        assert_eq!(totals(&project), json!([[10 * round]]));
    }
}

#[test]
fn a_watcher_runs_on_a_change_or_on_its_schedule_and_follows_edits() {
    let project = playback();
    let scheduled = |cron: &str| {
        let yaml = example().replace("range: day", &format!("range: day\n    schedule: '{cron}'"));
        // A rename, so that the watcher never reads half a file.
        let saved = project.write("saved", yaml);
        fs::rename(saved, project.path().join("pipelines/playback.yaml")).unwrap();
    };
    scheduled("0 0 0 1 1 * 2999");
    play(&project, 1, 10);
    let mut command = project.command(&["pipeline", "run", "--watch"]);
    let mut watcher =
        Watcher(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut lines = BufReader::new(watcher.0.stdout.take().unwrap()).lines();
    let mut expect = |start: &str| {
        let line = lines.next().unwrap().unwrap();
        assert!(line.split_once(' ').unwrap().1.starts_with(start), "{line}");
    };

    expect("plays: built");
    play(&project, 2, 20);
    expect("plays: appended");
    scheduled("* * * * * *");
    expect("viewing: built");
    assert_eq!(totals(&project), json!([[10], [20]]));

    project.shell(&format!("kill -TERM {}", watcher.0.id())).ok();
    assert!(watcher.0.wait().unwrap().success());
}

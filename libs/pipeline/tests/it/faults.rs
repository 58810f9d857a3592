//! Faults that show without the tables.

use noctua_model::ModelFile;
use noctua_pipeline::Unreadable;

use crate::oracle::{PLAYBACK, Scenario};

fn refusal(yaml: &str, values: &[(&str, &str)]) -> String {
    let file = ModelFile { path: "p.yaml".into(), content: yaml.into() };
    let values: Vec<_> = values.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    match noctua_pipeline::read(&[file], &values).unwrap_err() {
        Unreadable::Faults(faults) => faults.iter().map(|fault| format!("{fault}\n")).collect(),
        Unreadable::Parameter(error) => format!("{error}; {}", error.help.clone().unwrap()),
    }
}

#[test]
fn a_fault_names_its_place_cause_and_fix() {
    for (from, to, expected) in [
        ("pattern: append", "pattern: apend", "expected one of append, merge, keys, range, full"),
        ("pattern: append", "patern: append", "unknown key `patern` in a pipeline; did you mean"),
        ("pattern: append", "pattern: merge", "a pipeline needs `key`"),
        ("pattern: append", "pattern: full", "the pattern full has no use for `range`"),
        ("SELECT played_at", "SELECT DISTINCT played_at", "so it cannot run DISTINCT"),
        ("$min_seconds", "$min_secnds", "of the SQL); did you mean `min_seconds`?"),
        ("FROM playback.raw", "FROM playback.viewing", "depends on its own target"),
        ("FROM playback.raw", "FROM magic.all", "a pipeline cannot read magic.all"),
        ("target: playback.viewing", "target: Playback.PLAYS", "already writes playback.plays"),
        ("name: viewing", "name: Plays", "there is already a pipeline called `plays`"),
        ("playback.plays:", "playback.play:", "did you mean `playback.plays`?"),
        ("key: [user_id, day]", "key: [day]", "the key has 1 part(s), and this has 2"),
        ("GROUP BY 1, 2\n", "GROUP BY 1, 2 LIMIT 9\n", "cannot run LIMIT or OFFSET"),
        (
            "CAST(played_at AS DATE) AS day",
            "DATE_TRUNC('month', played_at) AS day",
            "`grain: month`",
        ),
        ("COUNT(*) AS plays", "RANK() OVER (PARTITION BY user_id ORDER BY 1)", "values of `day`"),
        ("SELECT user_id, CAST", "SELECT ABS(user_id) AS user_id, CAST", "a `key` with "),
        ("SELECT played_at,", "SELECT received_at AS played_at,", "holds received_at, but input"),
        ("target: playback.viewing", "target: magic.all", "a pipeline cannot write magic.all"),
        ("range: played_at", "schedule: nightly", "`nightly` is neither on_change nor cron"),
    ] {
        assert!(PLAYBACK.contains(from), "{from}");
        let refusal = refusal(&PLAYBACK.replace(from, to), &[]);
        assert!(refusal.starts_with("p.yaml:") && refusal.contains(expected), "{to}: {refusal}");
    }
}

#[test]
fn a_value_must_fit_a_declared_parameter() {
    assert!(refusal(PLAYBACK, &[("min_second", "1")]).ends_with("did you mean `min_seconds`?"));
    let refusal = refusal(PLAYBACK, &[("min_seconds", "0 OR TRUE")]);
    assert!(refusal.contains("`min_seconds` is a number, and was given `0 OR TRUE`"), "{refusal}");
}

#[test]
fn a_running_total_needs_the_grain_that_it_runs_over() {
    let yaml = "pipelines:
      - name: p
        target: a.out
        pattern: range
        range: day
        grain: day
        sql: |
          SELECT day, SUM(SUM(n)) OVER (PARTITION BY DATE_TRUNC('month', day) ORDER BY day) AS n
          FROM a.events GROUP BY 1";
    assert!(refusal(yaml, &[]).contains("set `grain: month`"));
    crate::world::read(&[&yaml.replace("grain: day", "grain: month")], &[]);
}

#[test]
fn stages_are_ordered_by_what_they_read() {
    let pipelines = Scenario::EveryPattern.pipelines();
    let names = |origin| -> Vec<_> {
        let downstream = pipelines.downstream(pipelines.named(origin).unwrap());
        downstream.into_iter().map(|pipeline| pipeline.name.as_str()).collect()
    };
    assert_eq!(names("Plays"), ["last_plays", "copy", "fans", "last_seen", "viewing"]);
    assert_eq!(names("copy"), ["fans"]);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved =
        format!("\u{feff}{}", PLAYBACK.replace('\n', "\r\n").replace("pattern:", "Pattern:"));
    let fingerprints = |yaml| -> Vec<_> {
        let pipelines = crate::world::read(&[yaml], &[]);
        pipelines
            .all()
            .iter()
            .map(|p| noctua_pipeline::Recipe::fingerprint(&p.recipe(None)))
            .collect()
    };
    assert_eq!(fingerprints(&saved), fingerprints(PLAYBACK));
}

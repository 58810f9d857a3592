//! Runs the examples of the README and of `docs/`, each page in a demo project of its own.
//!
//! - `sql` blocks hold queries, which must be answered.
//! - `sh` blocks are scripts, which must succeed.
//! - In `console` blocks, each `$ ` command (continued by `> `) must print the lines below it,
//!   where a line of `...` stands for any lines.
//! - `bash` blocks are not run here. Those that call grpcurl are run by `cli/test_grpcurl.py`.

use std::path::PathBuf;
use std::{fs, iter};

use crate::binary;
use crate::project::{Project, Run};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(binary::workspace().join("docs")).unwrap();
    let docs = docs.map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    iter::once(binary::workspace().join("README.md")).chain(pages).collect()
}

struct Block {
    line: usize,
    language: String,
    text: String,
}

fn blocks(page: &str) -> Vec<Block> {
    let mut lines = (1..).zip(page.lines());
    let mut blocks = Vec::new();
    while let Some((line, opening)) = lines.next() {
        if let Some((indent, language)) =
            opening.split_once("```").filter(|(a, _)| a.trim().is_empty())
        {
            let body = lines.by_ref().map(|(_, text)| text.strip_prefix(indent).unwrap_or(text));
            let text =
                body.take_while(|text| *text != "```").map(|text| format!("{text}\n")).collect();
            blocks.push(Block { line, language: language.to_owned(), text });
        }
    }
    blocks
}

fn succeeded(run: Run) -> Result<(), String> {
    if run.status == Some(0) { Ok(()) } else { Err(run.stdout + &run.stderr) }
}

fn transcript(project: &Project, text: &str) -> Result<(), String> {
    let commands = text.strip_prefix("$ ").ok_or("a console block starts with `$ `")?;
    for exchange in commands.split("\n$ ") {
        let mut lines = exchange.lines().peekable();
        let mut command = lines.next().unwrap().to_owned();
        while let Some(more) = lines.next_if(|line| line.starts_with("> ")) {
            command += &format!("\n{}", &more[2..]);
        }
        let printed = project.shell(&command).stdout;
        if !fits(&significant(lines), &significant(printed.lines())) {
            return Err(format!("$ {command}\nprinted:\n{printed}"));
        }
    }
    Ok(())
}

fn significant<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    lines.map(str::trim_end).filter(|line| !line.is_empty()).collect()
}

fn fits(expected: &[&str], printed: &[&str]) -> bool {
    match expected {
        [] => printed.is_empty(),
        [gap, rest @ ..] if gap.trim() == "..." => {
            (0..=printed.len()).any(|skipped| fits(rest, &printed[skipped..]))
        }
        [line, rest @ ..] => printed.first() == Some(line) && fits(rest, &printed[1..]),
    }
}

fn run_example(project: &Project, block: &Block) -> Result<(), String> {
    match block.language.as_str() {
        "sql" => {
            let mut queries = block.text.split(";\n").filter(|sql| !sql.trim().is_empty());
            queries.try_for_each(|sql| succeeded(project.pipe(&["query"], sql)))
        }
        "sh" => succeeded(project.shell(&block.text)),
        _ => transcript(project, &block.text),
    }
}

#[test]
fn every_example_works() {
    let (mut examples, mut failures) = (0, Vec::new());
    for page in pages() {
        let mut blocks = blocks(&fs::read_to_string(&page).unwrap());
        blocks.retain(|block| ["sql", "sh", "console"].contains(&block.language.as_str()));
        let mut project = None;
        for block in blocks {
            examples += 1;
            if let Err(why) = run_example(project.get_or_insert_with(Project::demo), &block) {
                failures.push(format!("{}:{}\n{why}", page.display(), block.line));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(examples > 0);
}

#[test]
fn the_pipeline_examples_do_as_their_readmes_say() {
    for name in ["playback", "ads"] {
        let (project, folder) = (Project::new(), binary::workspace().join("examples").join(name));
        let mut copy = crate::project::command("cp");
        copy.arg("-R")
            .args(["data", "pipelines"].map(|part| folder.join(part)))
            .arg(project.path());
        assert!(copy.status().unwrap().success());
        let page = fs::read_to_string(folder.join("README.md")).unwrap();
        run_example(&project, &blocks(&page)[0]).unwrap_or_else(|why| panic!("{name}: {why}"));
    }
}

/// Its blocks are one model, which stands in for the demo's own.
#[test]
fn the_model_page_defines_the_demos_metrics() {
    let sql = "SELECT metric_time__fiscal_period, AGG(cancel_rate), AGG(revenue), AGG(median_stay), \
               AGG(guests_28d), AGG(going_rate), AGG(search_conversion) FROM magic.all ORDER BY 1";
    let project = Project::demo();
    let answer = || project.run(&["query", sql, "--set", "source=live"]).ok();
    let expected = answer();
    fs::remove_dir_all(project.path().join("model")).unwrap();
    let page = fs::read_to_string(binary::workspace().join("docs/model.md")).unwrap();
    for block in blocks(&page).iter().filter(|block| block.language == "yaml") {
        project.write(&format!("model/{}.yaml", block.line), &block.text);
    }
    project.run(&["validate", "--data"]).ok();
    assert_eq!(answer(), expected);
}

#[test]
fn a_wrong_example_is_caught() {
    let project = Project::new();
    project.load("a.b", "n\n1\n", &[]);
    let works = |page: &str| run_example(&project, &blocks(page)[0]).is_ok();
    assert!(works("```console\n$ printf 'a\\nb\\n'\n> echo c\n...\nc\n```"));
    assert!(!works("```console\n$ echo a\nb\n```"));
    assert!(!works("```console\n$ echo a\n```"));
    assert!(!works("```sh\nfalse\ntrue\n```"));
    assert!(works("```sql\nSELECT n FROM a.b;\n```"));
    assert!(!works("  ```sql\n  SELECT n FROM a.b;\n  SELECT m FROM a.b\n  ```"));
}

#[test]
fn the_readme_lists_every_page() {
    let pages = pages();
    let readme = fs::read_to_string(&pages[0]).unwrap();
    for page in &pages[1..] {
        let link = format!("(docs/{})", page.file_name().unwrap().display());
        assert!(readme.contains(&link), "no link {link}");
    }
}

#[test]
fn the_cli_page_names_every_command_and_option() {
    let project = Project::new();
    let page = fs::read_to_string(binary::workspace().join("docs/cli.md")).unwrap();
    let (mut commands, mut seen) = (vec![String::new()], Vec::new());
    while let Some(command) = commands.pop() {
        assert!(page.contains(&format!("`{command}")), "{command}");
        let words: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        let help = project.run(&words).ok();
        let starts = help.lines().filter_map(|line| line.split_whitespace().next());
        for option in starts.filter(|word| word.starts_with("--")) {
            assert!(page.contains(option), "{command} {option}");
        }
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let inner = listed.map_while(|line| line.split_whitespace().next());
        let inner = inner.filter(|name| *name != "help");
        commands.extend(inner.map(|name| format!("{command} {name}").trim().to_owned()));
        seen.push(command);
    }
    assert!(seen.iter().any(|command| command == "capture begin"), "{seen:?}");
}

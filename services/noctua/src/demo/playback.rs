//! The demo's pipelines: the playback example, before and after its late rows.

use std::io::{self, Write};

use noctua_load::{LoadOptions, Mode};
use noctua_runtime::Project;

use crate::commands::load;
use crate::commands::pipeline::Session;
use crate::failure::Failure;
use crate::scaffold::{self, example};

const PIPELINES: (&str, &str) = example!("playback", "pipelines/playback.yaml");
const PLAYS: (&str, &str) = example!("playback", "data/plays.csv");
const LATE_PLAYS: (&str, &str) = example!("playback", "data/late_plays.csv");

const TABLE: &str = "playback.raw";

/// Loads the rows only the first time, so that a second demo adds none.
pub(super) async fn show(project: &Project) -> Result<(), Failure> {
    let (folder, mut out) = (project.folder(), io::stdout());
    for (path, text) in [PIPELINES, PLAYS, LATE_PLAYS] {
        scaffold::create(folder, path, text)?;
    }
    let session = Session::open(folder, Vec::new()).await?;
    let run = async || {
        writeln!(io::stdout(), "    noctua pipeline run\n")?;
        session.run(&[]).await
    };
    let (lake, table) = (project.open_lake().await?, TABLE.parse().map_err(Failure::new)?);
    if lake.tables().await.map_err(Failure::new)?.contains(&table) {
        return run().await;
    }
    for ((path, _), mode) in [(PLAYS, Mode::Replace), (LATE_PLAYS, Mode::Append)] {
        let partition_by = "day(received_at)".parse().map_err(Failure::new)?;
        let options = LoadOptions { mode, partition_by, ..LoadOptions::default() };
        load::load(&lake, &table, &[folder.join(path)], &options).await?;
        let gap = if mode == Mode::Append { "\n" } else { "" };
        writeln!(out, "{gap}    noctua load {TABLE} {path}")?;
        run().await?;
    }
    Ok(())
}

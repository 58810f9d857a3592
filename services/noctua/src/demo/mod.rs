//! `noctua demo`: makes an example project, and walks through real queries on it.

mod automatic;
mod data;
mod datasets;
mod late_data;
mod playback;
mod tour;

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use noctua_api::GatewayClient;
use noctua_api::v1::ExplainRequest;
use noctua_load::{LoadOptions, Mode, PartitionBy};
use noctua_runtime::{Catalog, Project, State};
use noctua_sql::TableName;

use self::tour::{Action, STEPS, Step};
use crate::commands::{explain, load, query};
use crate::failure::Failure;
use crate::output::Format;
use crate::report::Report;
use crate::scaffold::{self, GITIGNORE, example};
use crate::target::{Target, embed};
use crate::terminal::note;

const DEFAULT_FOLDER: &str = "noctua-demo";

/// Tells the demo's folder from one of the user's own.
const MARKER: (&str, &str) =
    (".noctua-demo", "`noctua demo` made this folder, and may add to it.\n");

const MODEL: [(&str, &str); 4] = [
    example!("marketplace", "model/events.yaml"),
    example!("marketplace", "model/dimensions.yaml"),
    example!("marketplace", "model/metrics.yaml"),
    example!("marketplace", "model/datasets.yaml"),
];

pub(crate) async fn run(target: &Target, quick: bool) -> Result<(), Failure> {
    target.require_local("demo")?;
    let folder = target.project.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER));
    let project = prepare(folder).await?;
    let mut gateway = embed(target, &project).await?.client();
    let mut out = io::stdout();
    let steps = STEPS.iter().filter(|step| !(quick && matches!(step.action, Action::Automatic)));
    for (number, step) in (1..).zip(steps) {
        writeln!(out, "\n{number}. {}\n", step.title)?;
        let shown = show(step, target, &project, &mut gateway, &mut out).await;
        if matches!(shown, Err(Failure::Refused(_))) && is_edited(folder) {
            note!(
                "The model in {} was edited. Delete that folder to start afresh.",
                folder.display()
            );
        }
        shown?;
    }

    let (noctua, folder) = (scaffold::program(), scaffold::shell_word(folder));
    let sql = "SELECT @host.country, AGG(revenue) FROM magic.all";
    writeln!(out, "\nThe project stays in {folder}, with its model under model/. Go on with:")?;
    writeln!(out, "  {noctua} --project {folder} list metrics")?;
    writeln!(out, "  {noctua} --project {folder} query '{sql}'")?;
    writeln!(out, "  {noctua} --project {folder} query    # a prompt")?;
    Ok(())
}

/// Adds the files and tables that are missing. What a user changed since an earlier run stays.
async fn prepare(folder: &Path) -> Result<Project, Failure> {
    let occupied = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
    if occupied && !folder.join(MARKER.0).exists() {
        let report =
            Report::new(format!("{} holds files that are not the demo's", folder.display()));
        return Err(report.help(Some("give the demo a new folder with --project DIR")).into());
    }
    for (path, text) in [MARKER, GITIGNORE].into_iter().chain(MODEL) {
        scaffold::create(folder, path, text)?;
    }

    let project = Project::open(folder)?;
    if project.config().catalog != Catalog::default() || project.config().state != State::default()
    {
        let help = "unset the NOCTUA_CATALOG_* and NOCTUA_STATE_* variables, and take `catalog` \
                    and `state` out of its noctua.yaml";
        return Err(Report::new("the demo writes to no databases but its own")
            .help(Some(help))
            .into());
    }
    let lake = project.open_lake().await?;
    let loaded = lake.tables().await.map_err(Failure::new)?;
    for table in data::generate() {
        let file = format!("data/{}.csv", table.name);
        scaffold::create(folder, &file, &table.csv)?;
        let name = TableName { namespace: "marketplace".to_owned(), name: table.name.to_owned() };
        if !loaded.contains(&name) {
            let partition_by = table.partition_by.iter().map(|field| field.parse::<PartitionBy>());
            let partition_by = partition_by.collect::<Result<_, _>>().map_err(Failure::new)?;
            // Two demos at once must not double the rows.
            let mode = Mode::Replace;
            let options = LoadOptions { mode, partition_by, ..LoadOptions::default() };
            note!("{}", load::load(&lake, &name, &[folder.join(file)], &options).await?);
        }
    }
    Ok(project)
}

fn is_edited(folder: &Path) -> bool {
    MODEL
        .iter()
        .any(|(path, text)| fs::read(folder.join(path)).is_ok_and(|now| now != text.as_bytes()))
}

async fn show(
    step: &Step,
    target: &Target,
    project: &Project,
    gateway: &mut GatewayClient,
    out: &mut io::Stdout,
) -> Result<(), Failure> {
    if let Action::Query(sql) | Action::Explain(sql) | Action::Mistake(sql) = step.action {
        for line in sql.lines() {
            writeln!(out, "    {line}")?;
        }
        writeln!(out)?;
    }
    match step.action {
        Action::Automatic => automatic::show(project.folder()).await,
        Action::Datasets => datasets::show(target, project, gateway, out).await,
        Action::LateData => late_data::show(project, gateway, out).await,
        Action::Pipelines => playback::show(project).await,
        Action::Query(sql) => query::answer(gateway, sql, &[], Format::Table, out).await.map(drop),
        Action::Explain(sql) => {
            let request = ExplainRequest { sql: sql.to_owned(), ..ExplainRequest::default() };
            let explanation = explain::ask(gateway, request).await?;
            Ok(writeln!(out, "{}", explain::to_text(&explanation))?)
        }
        Action::Mistake(sql) => {
            match query::answer(gateway, sql, &[], Format::Table, io::sink()).await {
                Ok(_) => Err(Failure::new("this query should have been refused")),
                Err(refusal) => Ok(writeln!(out, "{}", refusal.render(out.is_terminal()))?),
            }
        }
    }
}

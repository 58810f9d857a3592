//! `noctua import dbt`: a dbt project's semantic layer, as model files.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Subcommand, ValueHint};
use noctua_dbt::{Imported, Provenance};
use noctua_model::ModelFile;
use noctua_runtime::Project;

use crate::failure::Failure;
use crate::report::Report;
use crate::target::Target;
use crate::terminal::{count, note, printable};

#[derive(Subcommand)]
pub(crate) enum Import {
    /// Write the semantic models, metrics and time spines of a dbt project as model/dbt_*.yaml
    Dbt {
        /// The target/semantic_manifest.json that `dbt parse` writes
        #[arg(value_hint = ValueHint::FilePath)]
        manifest: PathBuf,
        /// Replace files that were edited since the last import, and import even if that leaves the
        /// model with faults
        #[arg(long)]
        force: bool,
    },
}

impl Import {
    pub(crate) fn run(self, target: &Target) -> Result<(), Failure> {
        let Self::Dbt { manifest, force } = self;
        target.require_local("import")?;
        let bytes = fs::read(&manifest).map_err(Failure::file("read", &manifest))?;
        let imported =
            noctua_dbt::import(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| {
                Report::new(format!("cannot import {}: {error}", manifest.display()))
                    .help(error.help)
            })?;
        let folder = target.folder();
        let before = if folder.exists() { Project::open(folder)?.model_files()? } else { vec![] };
        let is_replaced = |old: &ModelFile| {
            imported.files.iter().any(|new| new.path.eq_ignore_ascii_case(&old.path))
        };
        // An earlier import's file that this one does not write holds what dbt no longer has.
        let (gone, kept): (Vec<_>, Vec<_>) = (before.iter().cloned())
            .partition(|old| is_replaced(old) || Provenance::of(old) == Provenance::Imported);
        if !force {
            refuse_losses(&gone)?;
            refuse_new_faults(&before, &[&kept[..], &imported.files].concat())?;
        }

        for file in imported.files.iter().filter(|file| !before.contains(file)) {
            write(folder, file)?;
            note!("wrote {}", file.path);
        }
        for old in gone.iter().filter(|old| !is_replaced(old)) {
            let path = folder.join(&old.path);
            fs::remove_file(&path).map_err(Failure::file("remove", &path))?;
            note!("removed {}", old.path);
        }
        for old in kept.iter().filter(|old| Provenance::of(old) == Provenance::Edited) {
            note!("kept {}, which you edited, though this manifest has nothing for it", old.path);
        }
        summarise(&imported)
    }
}

fn refuse_losses(gone: &[ModelFile]) -> Result<(), Failure> {
    let loss = |file: &ModelFile| {
        let why = match Provenance::of(file) {
            Provenance::Imported => return None,
            Provenance::Edited => "was edited after it was imported",
            Provenance::Written => "is not from an import",
        };
        let help = "move what is yours to another file, or replace it with --force";
        Some(Report::new(format!("{} {why}, so nothing was written", file.path)).help(Some(help)))
    };
    let losses: Vec<_> = gone.iter().filter_map(loss).collect();
    if losses.is_empty() { Ok(()) } else { Err(Failure::Refused(losses)) }
}

/// A model with a fault answers nothing, so an import must not quietly break one that works.
fn refuse_new_faults(before: &[ModelFile], after: &[ModelFile]) -> Result<(), Failure> {
    let known = noctua_model::read(before).faults;
    let mut faults = noctua_model::read(after).faults;
    faults.retain(|fault| known.iter().all(|old| old.message != fault.message));
    if faults.is_empty() {
        return Ok(());
    }
    let summary = Report::new(
        "the import does not fit the model's other files; nothing was written",
    )
    .help(Some("rename what clashes, or import with --force and mend the files afterwards"));
    let reports = faults.iter().map(|fault| Report::fault_in(fault, after));
    Err(Failure::Refused(reports.chain([summary]).collect()))
}

/// Writes beside the file and renames, since a running server may read the model at any moment.
fn write(folder: &Path, file: &ModelFile) -> Result<(), Failure> {
    let path = folder.join(&file.path);
    let model = folder.join("model");
    fs::create_dir_all(&model).map_err(Failure::file("create", &model))?;
    let partial = path.with_extension("partial");
    fs::write(&partial, &file.content).map_err(Failure::file("write", &partial))?;
    fs::rename(&partial, &path).map_err(Failure::file("write", &path))
}

fn summarise(imported: &Imported) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    let models = count(imported.semantic_models as u64, "semantic model");
    writeln!(out, "Imported {} and {models}.", count(imported.metrics as u64, "metric"))?;
    let lists = [
        ("Not carried over", &imported.omitted),
        ("Carried over with a difference", &imported.changed),
    ];
    for (title, notes) in lists.into_iter().filter(|(_, notes)| !notes.is_empty()) {
        writeln!(out, "\n{title}:")?;
        for note in notes {
            writeln!(out, "  {}", printable(&note.to_string()))?;
        }
    }
    Ok(writeln!(out, "\n`noctua validate` checks the model against your tables.")?)
}

//! `noctua init`: a project to start from.

use std::io::{self, Write};

use noctua_runtime::Project;

use crate::failure::Failure;
use crate::report::Report;
use crate::scaffold::{self, GITIGNORE, example};
use crate::target::Target;
use crate::terminal::note;

const STARTER: [(&str, &str); 3] = [
    example!("starter", "model/shop.yaml"),
    example!("starter", "data/orders.csv"),
    example!("starter", "data/customers.csv"),
];

const QUERY: &str = "SELECT @customer.country, AGG(revenue) FROM magic.all ORDER BY 1";

pub(crate) fn run(target: &Target) -> Result<(), Failure> {
    target.require_local("init")?;
    let folder = target.folder();
    if folder.exists() && !Project::open(folder)?.model_files()?.is_empty() {
        let report =
            Report::new(format!("{} already holds a model", folder.join("model").display()));
        return Err(report.help(Some("start another project with --project DIR")).into());
    }
    // The printed steps would load the user's file as if it were the sample.
    if let Some(path) = STARTER.iter().map(|(path, _)| folder.join(path)).find(|path| path.exists())
    {
        let report = Report::new(format!("{} is in the way of a sample file", path.display()));
        return Err(report
            .help(Some("start the project in a new folder with --project DIR"))
            .into());
    }

    let schema = noctua_model::json_schema();
    for (path, text) in
        STARTER.into_iter().chain([("model/model.schema.json", &*schema), GITIGNORE])
    {
        let verb = if scaffold::create(folder, path, text)? { "wrote" } else { "kept your" };
        note!("{verb} {path}");
    }

    let mut noctua = scaffold::program();
    if let Some(folder) = &target.project {
        noctua += &format!(" --project {}", scaffold::shell_word(folder));
    }
    let mut out = io::stdout();
    writeln!(out, "Try the sample, then edit model/shop.yaml to describe your own tables:")?;
    for table in ["orders", "customers"] {
        let file = scaffold::shell_word(&folder.join(format!("data/{table}.csv")));
        writeln!(out, "  {noctua} load shop.{table} {file}")?;
    }
    Ok(writeln!(out, "  {noctua} validate\n  {noctua} query '{QUERY}'")?)
}

//! `noctua load`: files into a table, straight to the project's lake.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use noctua_lake::Lake;
use noctua_load::{
    ColumnTypes, DateOrder, DecimalMark, Delimiter, Encoding, LoadOptions, Mode, PartitionBy,
    Progress, Stage,
};
use noctua_runtime::Project;
use noctua_sql::TableName;

use crate::failure::Failure;
use crate::target::Target;
use crate::terminal::{count, note, printable};

#[derive(Args)]
pub(crate) struct Load {
    /// The table, as namespace.table; it is created if need be
    table: TableName,
    /// CSV or Parquet files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What becomes of the table's rows: append, replace or replace-partitions
    #[arg(long, default_value_t)]
    mode: Mode,
    /// How to partition a new or replaced table, such as 'day(created_at),country'
    #[arg(long, value_name = "FIELDS")]
    partition_by: Vec<PartitionBy>,
    /// Types to use instead of inferred ones, such as 'zip=TEXT,price=DECIMAL(10,2)'
    #[arg(long, value_name = "COLUMN=TYPE,...")]
    types: Vec<ColumnTypes>,
    #[command(flatten)]
    csv: CsvOptions,
}

#[derive(Args)]
#[command(next_help_heading = "CSV options")]
struct CsvOptions {
    /// A text that means NULL, as an unquoted empty field always does; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,
    /// The character between fields, or `tab`
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<Delimiter>,
    /// The encoding, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// How to read 01/02/2024: dmy, mdy or ymd
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// What comes before a number's fraction: point or comma
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,
    /// How many lines are above the header
    #[arg(long, value_name = "N")]
    skip_lines: Option<u64>,
}

impl Load {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        target.require_local("load")?;
        let lake = Project::open(target.folder())?.open_lake().await?;
        let CsvOptions { null, delimiter, encoding, date_order, decimal_mark, skip_lines } =
            self.csv;
        let options = LoadOptions {
            mode: self.mode,
            partition_by: self.partition_by.into_iter().collect(),
            types: self.types.into_iter().collect(),
            null,
            delimiter,
            encoding,
            date_order,
            decimal_mark,
            skip_lines,
        };
        // Dropping the load deletes its files, which being killed by the signal would not.
        let summary = tokio::select! {
            summary = load(&lake, &self.table, &self.files, &options) => summary?,
            Ok(()) = tokio::signal::ctrl_c() => return Err(Failure::new("the load was interrupted")),
        };
        Ok(writeln!(io::stdout(), "{summary}")?)
    }
}

/// Loads with a progress bar on a terminal, and gives a line that says what was done.
pub(crate) async fn load(
    lake: &Lake,
    table: &TableName,
    files: &[PathBuf],
    options: &LoadOptions,
) -> Result<String, Failure> {
    let style = ProgressStyle::with_template(
        "{msg:8} {wide_bar} {percent:>3}% of {total_bytes}, {eta} left",
    )
    .expect("the template is well formed");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    // Only this function keeps the bar alive, so it is cleared however the load ends.
    let watched = bar.downgrade();
    let progress = move |progress| watched.upgrade().iter().for_each(|bar| advance(bar, &progress));
    let loaded = noctua_load::load(lake, table, files, options, progress).await;
    bar.finish_and_clear();

    let loaded = loaded.map_err(Failure::new)?;
    for text in &loaded.notes {
        note!("note: {}", printable(text));
    }
    let mut summary = format!("loaded {} into {}", count(loaded.rows, "row"), loaded.table);
    if loaded.created {
        let columns =
            loaded.schema.columns.iter().map(|column| format!("{} {}", column.name, column.ty));
        summary += &format!(" ({})", columns.collect::<Vec<_>>().join(", "));
    }
    if loaded.removed_rows > 0 {
        summary += &format!(", in place of {}", count(loaded.removed_rows, "row"));
    }
    Ok(printable(&summary))
}

fn advance(bar: &ProgressBar, progress: &Progress) {
    if progress.done < bar.position() {
        bar.reset_eta();
    }
    bar.update(|state| {
        state.set_len(progress.total);
        state.set_pos(progress.done);
    });
    bar.set_message(match progress.stage {
        Stage::Scanning => "scanning",
        Stage::Loading => "loading",
    });
}

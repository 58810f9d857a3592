//! `noctua refresh`: builds datasets, or brings them up to date.

use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressFinish};
use noctua_api::DenormalizerClient;
use noctua_api::v1::refresh_response::Event;
use noctua_api::v1::{RefreshPhase, RefreshProgress, RefreshRequest, RefreshResponse, Refreshed};

use crate::failure::Failure;
use crate::report::Report;
use crate::target::Target;
use crate::terminal::{count, note, printable};

#[derive(Args, Default)]
pub(crate) struct Refresh {
    /// The rollups and dimension sets to refresh [default: all]
    #[arg(value_name = "DATASET")]
    datasets: Vec<String>,
    /// Build them again from scratch
    #[arg(long)]
    full: bool,
}

impl Refresh {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        self.through(&mut target.denormalizer().await?).await
    }

    pub(crate) async fn through(self, client: &mut DenormalizerClient) -> Result<(), Failure> {
        let request = RefreshRequest { datasets: self.datasets, full: self.full };
        let mut news = client.refresh(request).await?.into_inner();
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(100));
        let (mut is_any, mut reports) = (false, Vec::new());
        while let Some(RefreshResponse { dataset, event }) = news.message().await? {
            is_any = true;
            let line = match event {
                Some(Event::Refreshed(refreshed)) => describe(&refreshed),
                Some(Event::Failure(error)) => {
                    let message = format!("{dataset}: {}", error.message);
                    reports.push(Report::new(message).help(error.help));
                    "failed".to_owned()
                }
                Some(Event::Progress(progress)) => {
                    show(&dataset, progress, &spinner);
                    continue;
                }
                None => continue,
            };
            // A reader that has had enough is no reason to leave the other datasets behind.
            let _ = spinner.suspend(|| writeln!(io::stdout(), "{dataset}: {}", printable(&line)));
        }
        drop(spinner);
        if !is_any {
            note!(
                "The model has no `rollups` or `dimension_sets`, so there is nothing to refresh."
            );
        }
        if reports.is_empty() { Ok(()) } else { Err(Failure::Refused(reports)) }
    }
}

/// A terminal shows every step. A log gets only those that tell why a refresh is taking long.
pub(super) fn show(dataset: &str, progress: RefreshProgress, spinner: &ProgressBar) {
    let RefreshProgress { done_rows: done, total_rows: total, .. } = progress;
    let (doing, is_notable) = match progress.phase() {
        RefreshPhase::Waiting => ("waiting for another refresh of it".to_owned(), true),
        RefreshPhase::Building if done > 0 => {
            (format!("building, {} of {} done", HumanCount(done), count(total, "row")), true)
        }
        RefreshPhase::Building => ("building".to_owned(), false),
        RefreshPhase::CatchingUp | RefreshPhase::Unspecified => ("catching up".to_owned(), false),
    };
    if is_notable && spinner.is_hidden() {
        note!("{dataset}: {doing}");
    }
    spinner.set_message(format!("{dataset}: {doing}"));
}

fn describe(Refreshed { summary, added_rows, removed_rows, .. }: &Refreshed) -> String {
    let wrote = format!("{summary}; wrote {}", count(*added_rows, "row"));
    match (added_rows, removed_rows) {
        (0, 0) => summary.clone(),
        (_, 0) => wrote,
        _ => format!("{wrote} in place of {}", HumanCount(*removed_rows)),
    }
}

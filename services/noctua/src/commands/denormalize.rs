//! `noctua denormalize`: the datasets that recent queries would repay.

use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish};
use noctua_api::v1::apply_response::Event;
use noctua_api::v1::{
    ActualSaving, ApplyRequest, ApplyResponse, DatasetAction, Plan, Proposal, ProposeRequest,
    Shape, StoredColumn,
};
use noctua_api::{DenormalizerClient, required};
use noctua_sql::Grain;
use serde_json::Map;

use super::refresh::show;
use crate::failure::Failure;
use crate::output::{Cell, Format};
use crate::report::Report;
use crate::target::Target;
use crate::terminal::{count, note, printable};

/// How many of a dataset's shapes are shown to people.
const SHAPES: usize = 5;

#[derive(Args, Default)]
pub(crate) struct Denormalize {
    /// Build and retire datasets, instead of only saying which
    #[arg(long)]
    apply: bool,
    /// What automatic datasets may take together, such as 500MB [default: denormalize.budget]
    #[arg(long, value_name = "SIZE", value_parser = noctua_runtime::parse_budget)]
    budget: Option<u64>,
    /// How to write the proposals
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Denormalize {
    pub(crate) fn applying() -> Self {
        Self { apply: true, ..Self::default() }
    }

    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        // This takes in the events that earlier commands left in the spool.
        target.history().await?;
        let plan = self.ask(&mut target.denormalizer().await?).await?;
        match self.format {
            Format::Table => self.for_people(&plan, &mut io::stdout())?,
            Format::Csv | Format::Json => self.for_programs(&plan)?,
        }
        let is_change = |proposal: &Proposal| proposal.action() != DatasetAction::Keep;
        if !self.apply && plan.proposals.iter().any(is_change) {
            note!("Nothing was changed. `--apply` carries this out, as a server does by itself.");
        }
        let failure = |Proposal { name, failure, .. }| {
            failure.map(|error| Report::new(format!("{name}: {}", error.message)).help(error.help))
        };
        let reports: Vec<_> = plan.proposals.into_iter().filter_map(failure).collect();
        if reports.is_empty() { Ok(()) } else { Err(Failure::Refused(reports)) }
    }

    async fn ask(&self, client: &mut DenormalizerClient) -> Result<Plan, Failure> {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        spinner.set_message("reading history, and sampling events");
        spinner.enable_steady_tick(Duration::from_millis(100));
        let (budget, mut plan) = (self.budget, None);
        if self.apply {
            let mut news = client.apply(ApplyRequest { budget }).await?.into_inner();
            while let Some(ApplyResponse { dataset, event }) = news.message().await? {
                match event {
                    Some(Event::Progress(_)) if dataset.is_empty() => {
                        spinner.suspend(|| {
                            note!("Waiting for another process that is choosing datasets.")
                        });
                    }
                    Some(Event::Progress(progress)) => show(&dataset, progress, &spinner),
                    Some(Event::Plan(done)) => plan = Some(done),
                    None => {}
                }
            }
        } else {
            plan = client.propose(ProposeRequest { budget }).await?.into_inner().plan;
        }
        required(plan, "plan").map_err(Failure::new)
    }

    fn action(&self, proposal: &Proposal) -> &'static str {
        match (proposal.action(), self.apply) {
            _ if proposal.failure.is_some() => "failed",
            (DatasetAction::Build, false) => "build",
            (DatasetAction::Build, true) => "built",
            (DatasetAction::Retire, false) => "retire",
            (DatasetAction::Retire, true) => "retired",
            (DatasetAction::Keep | DatasetAction::Unspecified, false) => "keep",
            (DatasetAction::Keep | DatasetAction::Unspecified, true) => "kept",
        }
    }

    fn for_people(&self, plan: &Plan, out: &mut impl Write) -> io::Result<()> {
        for proposal in &plan.proposals {
            self.describe(proposal)
                .iter()
                .try_for_each(|line| writeln!(out, "{}", printable(line)))?;
            writeln!(out)?;
        }
        let stays = |it: &&Proposal| it.action() != DatasetAction::Retire && it.failure.is_none();
        let staying = || plan.proposals.iter().filter(stays);
        let (queries, budget) = (queries(plan.scans), HumanBytes(plan.budget));
        match (staying().count(), plan.scans) {
            (0, 0) => writeln!(out, "There is no recent query that a dataset could have served."),
            (0, _) => {
                writeln!(out, "No new dataset within {budget} would pay for itself on {queries}.")
            }
            (datasets, _) => writeln!(
                out,
                "{} in {} of {budget}, for {} of {queries}.",
                count(datasets as u64, "automatic dataset"),
                HumanBytes(staying().map(|it| it.bytes).sum()),
                indicatif::HumanCount(staying().map(|it| it.scans).sum()),
            ),
        }
    }

    fn describe(&self, proposal: &Proposal) -> Vec<String> {
        let contents = proposal.contents.clone().unwrap_or_default();
        let is_estimate = proposal.action() == DatasetAction::Build
            && (!self.apply || proposal.failure.is_some());
        let zone = (contents.time_zone != "UTC").then(|| format!(" in {}", contents.time_zone));
        let mut lines = vec![format!(
            "{} {}: {} of {}{}, {}{} in {}",
            self.action(proposal),
            proposal.name,
            grain(contents.grain()).map_or("dimension set".to_owned(), |it| format!("{it} rollup")),
            contents.event_source,
            zone.unwrap_or_default(),
            if is_estimate { "about " } else { "" },
            count(proposal.rows, "row"),
            HumanBytes(proposal.bytes),
        )];
        let held: Vec<_> = texts(&contents.values).chain(texts(&contents.components)).collect();
        lines.push(format!("  holds   {}", held.join(", ")));
        lines.extend(proposal.reason.iter().map(|reason| format!("  since   {reason}")));
        if proposal.scans > 0 {
            let shapes = count(proposal.shape_count, "shape");
            lines.push(format!("  serves  {} of {shapes}", queries(proposal.scans)));
            let width = proposal.scans.to_string().len();
            for served in proposal.shapes.iter().take(SHAPES) {
                let shape = served.shape.as_ref().map(brief).unwrap_or_default();
                lines.push(format!("          {:>width$} {shape}", served.scans));
            }
        }
        let expected =
            format!("  saves   expected {} of the work", percent(proposal.expected_saving));
        lines.push(match proposal.actual_saving {
            None => expected,
            Some(ActualSaving { scans, time, bytes }) => format!(
                "{expected}; actual {} of the time and {} of the bytes, on {}",
                time.map_or("none".to_owned(), percent),
                bytes.map_or("none".to_owned(), percent),
                queries(scans),
            ),
        });
        lines
    }

    fn for_programs(&self, plan: &Plan) -> io::Result<()> {
        let columns = self.cells(&Proposal::default()).into_iter().map(|(name, _)| name.to_owned());
        let mut writer = self.format.writer(columns.collect(), io::stdout());
        for proposal in &plan.proposals {
            writer.row(self.cells(proposal).into_iter().map(|(_, cell)| cell).collect())?;
        }
        let facts = [("budget", plan.budget), ("queries", plan.scans)];
        writer.finish(Map::from_iter(facts.map(|(name, value)| (name.to_owned(), value.into()))))
    }

    fn cells(&self, proposal: &Proposal) -> Vec<(&'static str, Cell)> {
        let text = |text: Option<&str>| text.map_or(Cell::Null, |it| Cell::Text(it.to_owned()));
        let number = |number: u64| Cell::Number(number.to_string());
        let share =
            |share: Option<f64>| share.map_or(Cell::Null, |it| Cell::Number(format!("{it:.4}")));
        let list = |columns| Cell::List(texts(columns).map(|it| text(Some(it))).collect());
        let contents = proposal.contents.clone().unwrap_or_default();
        let (grain, actual) = (grain(contents.grain()), proposal.actual_saving.unwrap_or_default());
        let failure = proposal.failure.as_ref().map(|failure| failure.message.as_str());
        let shapes = proposal.shapes.iter().filter_map(|served| {
            let shape = ("shape".to_owned(), Cell::Text(brief(served.shape.as_ref()?)));
            Some(Cell::Struct(vec![shape, ("queries".to_owned(), number(served.scans))]))
        });
        vec![
            ("action", text(Some(self.action(proposal)))),
            ("name", text(Some(&proposal.name))),
            ("kind", text(Some(if grain.is_some() { "rollup" } else { "dimension_set" }))),
            ("event_source", text(Some(&contents.event_source))),
            ("grain", text(grain)),
            ("time_zone", text(Some(&contents.time_zone))),
            ("values", list(&contents.values)),
            ("components", list(&contents.components)),
            ("rows", number(proposal.rows)),
            ("bytes", number(proposal.bytes)),
            ("queries", number(proposal.scans)),
            ("shapes", Cell::List(shapes.collect())),
            ("expected_saving", share(Some(proposal.expected_saving))),
            ("served_queries", number(actual.scans)),
            ("actual_time_saving", share(actual.time)),
            ("actual_bytes_saving", share(actual.bytes)),
            ("reason", text(failure.or(proposal.reason.as_deref()))),
        ]
    }
}

fn texts(columns: &[StoredColumn]) -> impl Iterator<Item = &str> {
    columns.iter().map(|column| column.sql.as_str())
}

fn grain(grain: noctua_api::v1::Grain) -> Option<&'static str> {
    Option::<Grain>::from(grain).map(Grain::name)
}

fn queries(scans: u64) -> String {
    format!(
        "{} recent {}",
        indicatif::HumanCount(scans),
        if scans == 1 { "query" } else { "queries" }
    )
}

/// Rounded down, so that 100% is all.
fn percent(share: f64) -> String {
    format!("{}%", (100.0 * share).floor())
}

/// As in `COUNT(*) by month, listing.room_type where guest.country`.
fn brief(shape: &Shape) -> String {
    let time = shape.timed.then(|| grain(shape.grain()).unwrap_or("metric_time"));
    let by: Vec<_> = time.into_iter().chain(shape.dimensions.iter().map(String::as_str)).collect();
    let parts = [
        match (shape.grouped, shape.aggregates.is_empty()) {
            (false, _) => "events".to_owned(),
            (true, true) => "groups".to_owned(),
            (true, false) => shape.aggregates.join(", "),
        },
        by.join(", "),
        shape.filters.join(", "),
    ];
    let leads = ["", if shape.grouped { " by " } else { " with " }, " filtered on "];
    let said = leads.into_iter().zip(parts).filter(|(_, part)| !part.is_empty());
    said.map(|(lead, part)| lead.to_owned() + &part).collect()
}

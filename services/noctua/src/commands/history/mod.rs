//! `noctua history`: past queries, and new ones as they end.

mod lines;

use std::io::{self, Write};
use std::time::SystemTime;

use clap::{Args, ValueEnum};
use noctua_api::HistoryClient;
use noctua_api::v1::{self, EventFilter, GetHistoryStatusRequest, SearchRequest, SubscribeRequest};
use prost_types::Timestamp;

use self::lines::{Format, Lines};
use super::capture::time;
use crate::failure::Failure;
use crate::target::Target;
use crate::terminal::{count, note};

const LARGEST_PAGE: usize = 1000;

#[derive(Args)]
pub(crate) struct History {
    /// Only queries whose SQL holds all these words, in any letter case
    words: Vec<String>,
    /// How many of the latest queries to show
    #[arg(long, short = 'n', value_name = "COUNT", default_value_t = 20)]
    limit: usize,
    /// Go on to show each new query, until interrupted
    #[arg(long, short)]
    follow: bool,
    /// Follow from a cursor that --format json gave, in place of the latest queries
    #[arg(long, conflicts_with = "limit")]
    cursor: Option<String>,
    /// Count the queries that are kept, dropped or waiting, and show none
    #[arg(long, conflicts_with_all = ["words", "limit", "follow", "cursor", "Filter"])]
    status: bool,
    /// How to write them
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
struct Filter {
    /// At or after a time, such as 2024-03-01T09:00:00Z, or so long ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Before a time, written likewise
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
    /// By this caller
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
    /// That ended this way
    #[arg(long, value_enum, ignore_case = true)]
    outcome: Option<Outcome>,
    /// That name this metric
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// That scan this event source
    #[arg(long, value_name = "NAME")]
    event_source: Option<String>,
    /// That this dataset served
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
    /// With this fingerprint, which like queries share
    #[arg(long, value_name = "HEX")]
    fingerprint: Option<String>,
    /// In this trace
    #[arg(long, value_name = "HEX")]
    trace_id: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Outcome {
    Answered,
    Cached,
    Failed,
    Cancelled,
}

impl History {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        let mut history = target.history().await?;
        let status = history.get_history_status(GetHistoryStatusRequest {}).await?.into_inner();
        if self.status {
            return Ok(writeln!(io::stdout(), "{}", self.format.status(&status))?);
        }
        let missing = status.dropped + status.rejected.unwrap_or_default();
        if missing > 0 {
            note!("history has lost {}; see `noctua history --status`", count(missing, "event"));
        }

        let filter = self.filter.into_message(self.words.join(" "));
        let mut lines = Lines::new(self.format, io::stdout());
        let cursor = match self.cursor {
            Some(cursor) => cursor,
            None => {
                let (events, cursor) = latest(&mut history, &filter, self.limit).await?;
                lines.write(&events, &cursor)?;
                if !self.follow {
                    if events.is_empty() {
                        note!("no queries found");
                    }
                    return Ok(());
                }
                cursor
            }
        };
        let request = SubscribeRequest { cursor, filter: Some(filter) };
        let mut stream = history.subscribe(request).await?.into_inner();
        while let Some(response) = stream.message().await? {
            lines.write(&response.events, &response.cursor)?;
        }
        Ok(())
    }
}

/// The latest events, oldest first, and the cursor that follows them.
async fn latest(
    history: &mut HistoryClient,
    filter: &EventFilter,
    limit: usize,
) -> Result<(Vec<v1::QueryEvent>, String), Failure> {
    let (mut events, mut page_token) = (Vec::new(), String::new());
    loop {
        let page_size = (limit - events.len()).clamp(1, LARGEST_PAGE) as u32;
        let request = SearchRequest { filter: Some(filter.clone()), page_size, page_token };
        let page = history.search(request).await?.into_inner();
        events.extend(page.events);
        page_token = page.next_page_token;
        if events.len() >= limit || page_token.is_empty() {
            events.truncate(limit);
            events.reverse();
            return Ok((events, page.cursor));
        }
    }
}

impl Filter {
    fn into_message(self, words: String) -> EventFilter {
        let outcome = match self.outcome {
            None => v1::Outcome::Unspecified,
            Some(Outcome::Answered) => v1::Outcome::Answered,
            Some(Outcome::Cached) => v1::Outcome::Cached,
            Some(Outcome::Failed) => v1::Outcome::Failed,
            Some(Outcome::Cancelled) => v1::Outcome::Cancelled,
        };
        EventFilter {
            since: self.since,
            until: self.until,
            caller: self.caller.unwrap_or_default(),
            trace_id: self.trace_id.unwrap_or_default(),
            fingerprint: self.fingerprint.unwrap_or_default(),
            outcome: outcome.into(),
            event_source: self.event_source.unwrap_or_default(),
            metric: self.metric.unwrap_or_default(),
            dataset: self.dataset.unwrap_or_default(),
            words,
            ..EventFilter::default()
        }
    }
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || {
        let length = humantime::parse_duration(text.trim_end_matches("ago").trim()).ok()?;
        SystemTime::now().checked_sub(length)
    };
    let moment = time(text).map(SystemTime::from).or_else(ago);
    moment.map(Into::into).ok_or("give a time such as 2024-03-01T09:00:00Z, or a length such as 2h")
}

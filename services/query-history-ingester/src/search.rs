//! Finding events, a page at a time.

use noctua_api::v1::{QueryEvent, SearchRequest, SearchResponse};
use noctua_api::{Error, ErrorKind};
use noctua_state::history::{Budget, Search};
use uuid::Uuid;

use crate::cursor::Cursor;
use crate::filter::{Filter, time_of};
use crate::time::{self, Time};
use crate::{History, PAGE_BYTES, Result, decode, invalid};

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 1000;

/// Where a page starts.
pub(crate) struct Page {
    /// The log's end when the first page was read.
    pub(crate) end: Cursor,
    /// The time and id of the last event of the page before.
    pub(crate) after: Option<(Time, Uuid)>,
}

impl History {
    pub(crate) async fn search(&self, request: SearchRequest) -> Result<SearchResponse> {
        let filter = Filter::new(request.filter.unwrap_or_default())?;
        let items = page_size(request.page_size, DEFAULT_PAGE)?;
        let page = match &*request.page_token {
            "" => Page { end: self.catch_up().await?, after: None },
            token => read_token(token).ok_or_else(bad_token)?,
        };
        let bodies = match self.index().await? {
            Some(index) => index.search(&filter, &page, items).await?,
            None => {
                let terms = filter.terms.iter().map(ToString::to_string).collect();
                let (times, head, after) = (filter.times, page.end.position, page.after);
                let (search, budget) =
                    (Search { times, terms, head, after }, Budget { items, bytes: PAGE_BYTES });
                let found = self.state().await?.search_history(&search, budget).await?;
                found.into_iter().map(|(_, body)| body).collect()
            }
        };

        let (mut events, mut bytes) = (Vec::<QueryEvent>::new(), 0);
        for body in bodies {
            if bytes < PAGE_BYTES {
                bytes += body.len();
                events.push(decode(&body)?);
            }
        }
        let is_full = events.len() == items as usize || bytes >= PAGE_BYTES;
        let token = |last: &QueryEvent| {
            format!("{}.{}.{}", page.end, time_of(last).timestamp_millis(), last.id)
        };
        let next_page_token = events.last().filter(|_| is_full).map(token).unwrap_or_default();
        Ok(SearchResponse { events, next_page_token, cursor: page.end.to_string() })
    }
}

fn read_token(token: &str) -> Option<Page> {
    let (end, last) = token.split_once('.')?;
    let (millis, id) = last.split_once('.')?;
    let after = Some((time::at(millis.parse().ok()?), id.parse().ok()?));
    Some(Page { end: end.parse().ok()?, after })
}

pub(crate) fn page_size(asked: u32, default: u32) -> Result<u32> {
    match asked {
        0 => Ok(default),
        1..=MAX_PAGE => Ok(asked),
        _ => Err(Error::new(ErrorKind::Limit, format!("`page_size` is {MAX_PAGE} at most"))),
    }
}

pub(crate) fn bad_token() -> Error {
    invalid("that is not a page token").with_help("give the last page's `next_page_token`, or none")
}

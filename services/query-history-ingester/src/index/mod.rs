//! Query history in Elasticsearch: one index for each day, in UTC, of the events' times.
//!
//! It keeps to the API that Elasticsearch and OpenSearch share, and so deletes old indices itself:
//! their lifecycle policies differ.

mod bulk;
mod connection;
mod document;
mod queries;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use chrono::NaiveDate;
use elasticsearch::Elasticsearch;
use elasticsearch::indices::{IndicesDeleteParts, IndicesGetAliasParts, IndicesRefreshParts};
use serde::de::IgnoredAny;

use self::connection::answer;
use crate::time::Time;
use crate::{Result, invalid};

/// In every index's name. Documents of another layout go to other indices.
const LAYOUT: &str = "v1";
const DAY: &str = "%Y.%m.%d";

pub(crate) struct Index {
    client: Elasticsearch,
    /// The server and the prefix, with no secret.
    name: String,
    /// What the indices' names start with, before the `-` and the day.
    prefix: String,
    retention: Duration,
    /// False at first and after a failure, when the server may be one that lacks the template.
    has_template: AtomicBool,
}

impl Index {
    /// Reaches no server yet.
    pub(crate) fn new(config: &noctua_runtime::Elasticsearch, folder: &Path) -> Result<Self> {
        let index = &config.index;
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if !index.starts_with(is_plain)
            || !index.chars().all(|c| is_plain(c) || "-_.".contains(c))
            || index.len() > 200
        {
            return Err(invalid(format!(
                "`history.elasticsearch.index` cannot be `{index}`; use up to 200 lower-case \
                 letters and digits, with `-`, `_` or `.` after the first"
            )));
        }
        let (client, url) = connection::client(config, folder)?;
        let prefix = format!("{index}-{LAYOUT}");
        let name = format!("{}/{prefix}", url.as_str().trim_end_matches('/'));
        let (retention, has_template) = (config.retention, AtomicBool::new(false));
        Ok(Self { client, name, prefix, retention, has_template })
    }

    /// Tells these indices from those of another server or prefix.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Makes all that has been added searchable.
    pub(crate) async fn refresh(&self) -> Result<()> {
        let (indices, all) = (self.client.indices(), self.pattern());
        let sent = indices.refresh(IndicesRefreshParts::Index(&[&all])).send().await;
        answer::<IgnoredAny>(sent).await?;
        Ok(())
    }

    /// Deletes the indices whose every event is past retention.
    pub(crate) async fn expire(&self, now: Time) -> Result<()> {
        let (indices, all) = (self.client.indices(), self.pattern());
        let sent = indices.get_alias(IndicesGetAliasParts::Index(&[&all])).send().await;
        for name in answer::<BTreeMap<String, IgnoredAny>>(sent).await?.keys() {
            let day = name.rsplit('-').next().and_then(|d| NaiveDate::parse_from_str(d, DAY).ok());
            if day.is_some_and(|day| *name == self.index_of(day) && self.has_expired(day, now)) {
                let name = [name.as_str()];
                let deletion = indices.delete(IndicesDeleteParts::Index(&name));
                answer::<IgnoredAny>(deletion.ignore_unavailable(true).send().await).await?;
            }
        }
        Ok(())
    }

    fn has_expired(&self, day: NaiveDate, now: Time) -> bool {
        day < (now - self.retention).date_naive()
    }

    fn index_of(&self, day: NaiveDate) -> String {
        format!("{}-{}", self.prefix, day.format(DAY))
    }

    fn pattern(&self) -> String {
        format!("{}-*", self.prefix)
    }
}

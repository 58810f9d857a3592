//! Starting a query again: when its model or tables moved meanwhile, or a dataset failed it.

use std::time::Duration;

use noctua_api::{Error, ErrorKind, ReadFailure, Source};
use noctua_sql::TableName;
use tracing::{debug, info};

use crate::Gateway;
use crate::plan::Plan;
use crate::question::Question;

/// The pauses before each new attempt after a conflict, in milliseconds.
const RETRY_PAUSES: [u64; 6] = [0, 50, 150, 300, 500, 1000];

/// After this many failures, a dataset is blamed only by name. The query itself may be at fault,
/// and must not run once for every dataset that fits it.
const GUESSES: usize = 2;

/// The attempts at one query.
pub(crate) struct Attempts<'a> {
    gateway: &'a Gateway,
    question: &'a Question,
    conflicts: usize,
    failures: Vec<ReadFailure>,
}

impl<'a> Attempts<'a> {
    pub(crate) fn new(gateway: &'a Gateway, question: &'a Question) -> Self {
        Self { gateway, question, conflicts: 0, failures: Vec::new() }
    }

    /// A plan that reads none of the datasets that have failed.
    pub(crate) async fn plan(&mut self) -> Result<Plan, Error> {
        loop {
            match self.gateway.plan(self.question, &self.failures).await {
                Err(error) if error.kind == ErrorKind::Conflict => self.wait_out(error).await?,
                outcome => return outcome,
            }
        }
    }

    /// Takes note that `plan` ended in `error`, and gives that back unless another could do better.
    ///
    /// The dataset that the error names is passed over, or else the only one that was read. Failing
    /// that all are, and the source's own tables say whether the query itself is at fault.
    pub(crate) async fn recover(&mut self, plan: &Plan, error: Error) -> Result<(), Error> {
        use ErrorKind::{Conflict, Deadline, DuplicateKey, Memory};
        if error.kind == Conflict {
            return self.wait_out(error).await;
        }
        let is_hopeless = matches!(error.kind, Deadline | DuplicateKey | Memory);
        let read: Vec<_> = plan.optional_datasets().collect();
        let table = match read[..] {
            [only] if self.failures.len() < GUESSES => Some(only),
            _ => read.iter().copied().find(|table| error.message.contains(&table.name)),
        };
        let is_known = self.failures.iter().any(|failure| failure.table.as_ref() == table);
        if is_hopeless || is_known || read.is_empty() {
            return Err(advise(&plan.selection.sources, error));
        }
        match table {
            Some(table) => info!(%table, "passing over a dataset: {error}"),
            None => debug!("trying again without datasets: {error}"),
        }
        self.failures.push(ReadFailure { table: table.cloned(), cause: error.message });
        Ok(())
    }

    async fn wait_out(&mut self, conflict: Error) -> Result<(), Error> {
        let Some(&pause) = RETRY_PAUSES.get(self.conflicts) else { return Err(conflict) };
        debug!("trying again: {conflict}");
        self.conflicts += 1;
        tokio::time::sleep(Duration::from_millis(pause)).await;
        self.gateway.models.reload().await;
        Ok(())
    }
}

/// Says how to repair the dataset whose table an error names, if there is one among `sources`.
pub(crate) fn advise(sources: &[Source], error: Error) -> Error {
    let named = sources.iter().find_map(|source| {
        let is_named = error.message.contains(&source.table.as_ref()?.name);
        Some(&source.dataset.as_ref().filter(|_| is_named)?.name)
    });
    match named {
        Some(name) if error.help.is_none() => error.with_help(format!(
            "repair `{name}` with `noctua refresh {name}`, or set source to 'auto'"
        )),
        _ => error,
    }
}

impl Plan {
    /// The tables of the datasets that it reads though `source` does not ask for them.
    pub(crate) fn optional_datasets(&self) -> impl Iterator<Item = &TableName> {
        self.selection.sources.iter().filter_map(|source| {
            let dataset = source.dataset.as_ref()?;
            let is_asked = dataset.tier.is_asked(&dataset.name, &self.settings.source);
            source.table.as_ref().filter(|_| !is_asked)
        })
    }
}

//! An answer's rows on their way from the engine, as Arrow IPC parts that each fit in a message.

use std::path::Path;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use noctua_api::Error;
use noctua_engine::Batches;
use noctua_sql::Column;

use super::shape::Shape;
use super::{ipc, spool};
use crate::engine_error;

/// How much of an answer is held back in memory. The rest goes to a file.
const HELD_IN_MEMORY: usize = 16 << 20;

pub(super) type Parts = BoxStream<'static, Result<Bytes, Error>>;

/// A query's rows: those that are ready, then those still to be computed.
pub(crate) struct Output {
    pub(super) columns: Vec<Column>,
    /// Whether another caller's query computed them.
    pub(super) is_cached: bool,
    ready: Vec<Bytes>,
    rest: Option<Parts>,
}

/// All of a query's rows.
pub(crate) struct Whole {
    columns: Vec<Column>,
    parts: Vec<Bytes>,
}

impl Whole {
    pub(crate) fn bytes(&self) -> usize {
        let columns = self.columns.iter().map(|column| size_of::<Column>() + column.name.len());
        self.parts.iter().map(Bytes::len).chain(columns).sum()
    }
}

impl Output {
    /// Puts `names` on the engine's columns. An answer with no rows has one part, with none.
    pub(crate) fn new(names: Vec<String>, batches: Batches) -> Result<Self, Error> {
        let shape = Shape::new(names, &batches.schema())?;
        let columns = shape.columns().collect();
        let batches = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
        let mut is_first = true;
        let parts = batches.map(Some).chain(stream::iter([None])).map(move |next| {
            let parts = match (next, std::mem::take(&mut is_first)) {
                (Some(batch), _) => ipc::parts(&shape.conform(&batch.map_err(engine_error)?)?)?,
                (None, true) => ipc::parts(&shape.empty_batch())?,
                (None, false) => Vec::new(),
            };
            Ok::<_, Error>(stream::iter(parts).map(Ok))
        });
        let rest = Some(parts.try_flatten().boxed());
        Ok(Self { columns, is_cached: false, ready: Vec::new(), rest })
    }

    pub(crate) fn kept(whole: &Whole, is_cached: bool) -> Self {
        Self { columns: whole.columns.clone(), is_cached, ready: whole.parts.clone(), rest: None }
    }

    /// Computes rows until there are no more, or more than `most` bytes of them are ready.
    pub(crate) async fn gather(&mut self, most: usize) -> Result<(), Error> {
        let mut bytes: usize = self.ready.iter().map(Bytes::len).sum();
        while let Some(rest) = self.rest.as_mut().filter(|_| bytes <= most) {
            match rest.try_next().await? {
                Some(part) => {
                    bytes += part.len();
                    self.ready.push(part);
                }
                None => self.rest = None,
            }
        }
        Ok(())
    }

    pub(crate) fn whole(&self) -> Option<Whole> {
        let whole = || Whole { columns: self.columns.clone(), parts: self.ready.clone() };
        self.rest.is_none().then(whole)
    }

    /// Computes all the rows now, so that a failure comes before any is sent.
    pub(crate) async fn hold_back(&mut self, folder: &Path) -> Result<(), Error> {
        self.gather(HELD_IN_MEMORY).await?;
        if let Some(rest) = self.rest.take() {
            self.rest = Some(spool::through_file(rest, folder).await?);
        }
        Ok(())
    }

    pub(super) fn into_parts(self) -> Parts {
        let rest = stream::iter(self.rest).flatten();
        stream::iter(self.ready).map(Ok).chain(rest).boxed()
    }
}

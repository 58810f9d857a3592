//! A query's answer, as it is computed.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};

use crate::{Error, Reads};

/// The rows of a query. Dropping this stops the query.
///
/// Columns have plain types: no views, dictionaries or unsigned integers. Timestamps are in
/// microseconds, and instants have the zone `UTC`.
pub struct Batches {
    schema: SchemaRef,
    reads: Reads,
    stream: BoxStream<'static, Result<RecordBatch, Error>>,
}

impl Batches {
    /// Wraps a stream whose batches all have `schema`.
    pub fn new(
        schema: SchemaRef,
        stream: impl Stream<Item = Result<RecordBatch, Error>> + Send + 'static,
    ) -> Self {
        Self { schema, reads: Reads::default(), stream: stream.boxed() }
    }

    pub(crate) fn counted_by(self, reads: Reads) -> Self {
        Self { reads, ..self }
    }

    /// What the query has read. The handle goes on counting, and outlives the batches.
    pub fn reads(&self) -> Reads {
        self.reads.clone()
    }

    /// The schema of every batch. An answer without rows has one too.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Stream for Batches {
    type Item = Result<RecordBatch, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.stream.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("schema", &self.schema).finish_non_exhaustive()
    }
}

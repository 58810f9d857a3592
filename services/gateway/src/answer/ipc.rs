//! Batches as Arrow IPC.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use noctua_api::Error;

use super::{PART_BYTES, row_too_large, unsendable};

/// The batch as whole IPC streams, halved until each fits in a message.
pub(super) fn parts(batch: &RecordBatch) -> Result<Vec<Bytes>, Error> {
    let bytes = encode(batch).map_err(unsendable)?;
    let rows = batch.num_rows();
    if bytes.len() <= PART_BYTES {
        // With no spare capacity, so that the cache knows what it holds.
        return Ok(vec![bytes.into_boxed_slice().into()]);
    } else if rows <= 1 {
        return Err(row_too_large(bytes.len()));
    }
    drop(bytes);
    let mut halves = parts(&batch.slice(0, rows / 2))?;
    halves.extend(parts(&batch.slice(rows / 2, rows - rows / 2))?);
    Ok(halves)
}

/// The batch in one of those parts.
pub(super) fn decode(part: &[u8]) -> Result<RecordBatch, Error> {
    let batch = StreamReader::try_new(part, None).map_err(Error::internal)?.next();
    batch.ok_or_else(|| Error::internal("a part has no batch"))?.map_err(Error::internal)
}

fn encode(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    writer.into_inner()
}

//! Batches as Arrow IPC.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::writer::StreamWriter;
use noctua_api::Error;
use noctua_api::v1::query_response::Part;

use super::{PART_BYTES, row_too_large, unsendable};

/// The batch as whole IPC streams, halved until each fits in a message.
pub(super) fn parts(batch: &RecordBatch) -> Result<Vec<Part>, Error> {
    let bytes = encode(batch).map_err(unsendable)?;
    let rows = batch.num_rows();
    if bytes.len() <= PART_BYTES {
        return Ok(vec![Part::Arrow(bytes.into())]);
    } else if rows <= 1 {
        return Err(row_too_large(bytes.len()));
    }
    drop(bytes);
    let mut halves = parts(&batch.slice(0, rows / 2))?;
    halves.extend(parts(&batch.slice(rows / 2, rows - rows / 2))?);
    Ok(halves)
}

fn encode(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    writer.into_inner()
}

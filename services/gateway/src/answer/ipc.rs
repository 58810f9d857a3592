//! Batches as Arrow IPC.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::root_as_message;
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

/// How many rows one of those parts holds, without decoding them.
pub(super) fn rows(part: &[u8]) -> Result<u64, Error> {
    // A message is a marker, its header's length and its header. The schema's has nothing after it.
    fn split(stream: &[u8]) -> Option<(&[u8], &[u8])> {
        let (length, rest) = stream.get(4..)?.split_first_chunk()?;
        rest.split_at_checked(u32::from_le_bytes(*length) as usize)
    }
    let count = || {
        let (header, _) = split(split(part)?.1)?;
        root_as_message(header).ok()?.header_as_record_batch()?.length().try_into().ok()
    };
    count().ok_or_else(|| Error::internal("a part has no batch"))
}

fn encode(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    writer.into_inner()
}

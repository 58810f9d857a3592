//! Holding a large answer back on disk.

use std::io;
use std::path::Path;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use noctua_api::{Error, ErrorKind};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use super::output::Parts;

/// The most that one answer puts on disk. What is left of a larger one is sent as it is computed.
const MAX_BYTES: usize = 1 << 30;

/// The same parts, computed ahead into a file in `folder`. It has no name, and goes with them.
pub(super) async fn through_file(parts: Parts, folder: &Path) -> Result<Parts, Error> {
    tokio::fs::create_dir_all(folder).await.map_err(unusable)?;
    let mut file = File::from_std(tempfile::tempfile_in(folder).map_err(unusable)?);
    let (mut parts, mut lengths, mut bytes) = (parts.fuse(), Vec::new(), 0);
    while bytes < MAX_BYTES
        && let Some(part) = parts.try_next().await?
    {
        file.write_all(&part).await.map_err(unusable)?;
        lengths.push(part.len());
        bytes += part.len();
    }
    file.flush().await.map_err(unusable)?;
    file.rewind().await.map_err(unusable)?;

    let read = stream::try_unfold((file, lengths.into_iter()), async |(mut file, mut lengths)| {
        let Some(length) = lengths.next() else { return Ok(None) };
        let mut part = vec![0; length];
        file.read_exact(&mut part).await.map_err(unusable)?;
        Ok(Some((Bytes::from(part), (file, lengths))))
    });
    Ok(read.chain(parts).boxed())
}

fn unusable(error: io::Error) -> Error {
    Error::new(
        ErrorKind::Unavailable,
        format!("cannot hold the answer in engine.spill_dir: {error}"),
    )
}

//! Messages to and from one client.
//!
//! pgwire's codec trusts a message's counts and reads up to 1 GiB, so frames are cut and checked
//! here before it decodes them. Every wait can be dropped without losing or tearing a message.

use std::time::Duration;

use bytes::{Buf, BytesMut};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Result, state};

/// Room for the longest SQL that the gateway takes, and for its parameters.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// It must fit among the 16 KiB of headers that a gRPC server reads.
const MAX_PASSWORD_BYTES: usize = 12 << 10;
/// Rows are written when this many bytes of them are waiting.
const WRITE_BYTES: usize = 64 << 10;
const READ_BYTES: usize = 8 << 10;
/// How long a stopping server waits for a client that neither reads nor writes.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a closing connection waits for its last words to be read.
const LINGER: Duration = Duration::from_secs(1);

/// A socket, with or without TLS.
pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub(crate) fn split(socket: Box<dyn Socket>, stopping: CancellationToken) -> (Incoming, Outgoing) {
    let (reader, writer) = tokio::io::split(socket);
    (
        Incoming { reader, buffer: BytesMut::new() },
        Outgoing { writer, buffer: BytesMut::new(), stopping },
    )
}

/// Ends once the server has been stopping for as long as it waits on a client.
pub(crate) async fn patience(stopping: &CancellationToken) {
    stopping.cancelled().await;
    sleep(PATIENCE).await;
}

/// Says why the connection ends, if there is a reason to give.
pub(crate) async fn close(mut incoming: Incoming, mut outgoing: Outgoing, why: Option<Failure>) {
    let farewell = async {
        if let Some(failure) = why {
            outgoing.send(failure.fatal())?;
            outgoing.flush().await?;
            // Closing with input unread resets the connection, and the client loses the reason.
            while !incoming.buffer.is_empty() {
                incoming.buffer.clear();
                incoming.fill().await?;
            }
        }
        Ok::<_, Failure>(outgoing.writer.shutdown().await?)
    };
    // There is nobody to tell if this fails.
    let _ = timeout(LINGER, farewell).await;
}

/// What the client sends.
pub(crate) struct Incoming {
    reader: tokio::io::ReadHalf<Box<dyn Socket>>,
    buffer: BytesMut,
}

impl Incoming {
    pub(crate) async fn message(&mut self) -> Result<PgWireFrontendMessage> {
        let mut frame = self.frame(MAX_MESSAGE_BYTES).await?;
        let (tag, body) = (frame[0], &frame[5..]);
        let malformed = || Failure::protocol(format!("invalid message of type {:?}", tag as char));
        Body(body).check(tag).ok_or_else(malformed)?;
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = false;
        context.awaiting_frontend_startup = false;
        PgWireFrontendMessage::decode(&mut frame, &context).ok().flatten().ok_or_else(malformed)
    }

    /// Read apart from other messages, since a JWT can be longer than pgwire allows.
    pub(crate) async fn password(&mut self) -> Result<Vec<u8>> {
        match &self.frame(MAX_PASSWORD_BYTES).await?[..] {
            [b'p', _, _, _, _, password @ .., 0] => Ok(password.to_vec()),
            _ => Err(Failure::protocol("expected a password")),
        }
    }

    /// The type of the next message, if it has begun to arrive.
    pub(crate) fn next_tag(&self) -> Option<u8> {
        self.buffer.first().copied()
    }

    /// Ends when the client goes away. What it sends meanwhile is kept.
    pub(crate) async fn hangup(&mut self) -> Failure {
        while self.buffer.len() < MAX_MESSAGE_BYTES {
            if let Err(failure) = self.fill().await {
                return failure;
            }
        }
        std::future::pending().await
    }

    async fn frame(&mut self, most: usize) -> Result<BytesMut> {
        loop {
            if let Some(mut length) = self.buffer.get(1..5) {
                let length = length.get_u32() as usize;
                if length < 4 {
                    return Err(Failure::protocol("invalid message length"));
                } else if length > most {
                    let message =
                        format!("a message of {length} bytes is past the limit of {most}");
                    return Err(Failure::limit(message));
                } else if self.buffer.len() > length {
                    return Ok(self.buffer.split_to(length + 1));
                }
            }
            self.fill().await?;
        }
    }

    async fn fill(&mut self) -> Result<()> {
        self.buffer.reserve(READ_BYTES);
        match self.reader.read_buf(&mut self.buffer).await? {
            0 => Err(Failure::hung_up()),
            _ => Ok(()),
        }
    }
}

/// What is left of a message that is being checked.
struct Body<'a>(&'a [u8]);

impl<'a> Body<'a> {
    /// Whether it holds exactly the fields that its type and its own counts call for.
    fn check(mut self, tag: u8) -> Option<()> {
        match tag {
            b'Q' => self.text()?,
            b'P' => {
                self.text()?;
                self.text()?;
                self.list(4)?;
            }
            b'B' => {
                self.text()?;
                self.text()?;
                self.list(2)?;
                for _ in 0..self.take(2)?.get_u16() {
                    let length = self.take(4)?.get_i32();
                    self.take(length.max(0) as usize)?;
                }
                self.list(2)?;
            }
            b'D' | b'C' => {
                self.take(1).filter(|target| matches!(target, [b'S' | b'P']))?;
                self.text()?;
            }
            b'E' => {
                self.text()?;
                self.take(4)?;
            }
            b'H' | b'S' | b'X' => {}
            _ => return None,
        }
        self.0.is_empty().then_some(())
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn text(&mut self) -> Option<()> {
        let length = self.0.iter().position(|byte| *byte == 0)?;
        str::from_utf8(self.take(length + 1)?).ok().map(drop)
    }

    fn list(&mut self, item_bytes: usize) -> Option<()> {
        let count = self.take(2)?.get_u16();
        self.take(usize::from(count) * item_bytes).map(drop)
    }
}

/// What the client is sent.
pub(crate) struct Outgoing {
    writer: tokio::io::WriteHalf<Box<dyn Socket>>,
    buffer: BytesMut,
    stopping: CancellationToken,
}

impl Outgoing {
    /// Queues a message until the next flush.
    pub(crate) fn send(&mut self, message: impl Message) -> Result<()> {
        let start = self.buffer.len();
        message.encode(&mut self.buffer).map_err(|error| {
            self.buffer.truncate(start);
            Failure::internal(error)
        })
    }

    /// Flushes if much is queued, so that a slow client slows the query and costs no memory.
    pub(crate) async fn drain(&mut self) -> Result<()> {
        if self.buffer.len() < WRITE_BYTES { Ok(()) } else { self.flush().await }
    }

    pub(crate) async fn flush(&mut self) -> Result<()> {
        let stalled = || Failure::new(state::CONNECTION_FAILURE, "the client is not reading");
        while !self.buffer.is_empty() {
            tokio::select! {
                written = self.writer.write_buf(&mut self.buffer) => if written? == 0 {
                    return Err(Failure::hung_up());
                },
                () = patience(&self.stopping) => return Err(stalled()),
            }
        }
        tokio::select! {
            flushed = self.writer.flush() => Ok(flushed?),
            () = patience(&self.stopping) => Err(stalled()),
        }
    }
}

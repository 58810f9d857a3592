//! Decodes a file's bytes as text.

use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Why no more text can be read.
pub(super) enum Undecodable {
    Io(std::io::Error),
    /// All the text before the bad bytes has been delivered.
    Malformed {
        encoding: &'static str,
        bytes: Vec<u8>,
    },
}

pub(super) struct Text<'a> {
    bytes: Box<dyn Read + 'a>,
    asked: Option<&'static Encoding>,
    /// Made on the first read, when the first bytes are known.
    decoder: Option<Decoder>,
}

impl<'a> Text<'a> {
    pub(super) fn new(bytes: Box<dyn Read + 'a>, asked: Option<&'static Encoding>) -> Self {
        Self { bytes, asked, decoder: None }
    }

    /// Decodes up to `limit` more bytes onto the text, and says whether the file goes on.
    /// A byte-order mark outranks the encoding asked for, and is dropped.
    pub(super) fn read(&mut self, text: &mut String, limit: usize) -> Result<bool, Undecodable> {
        let mut bytes = Vec::with_capacity(limit);
        self.bytes.by_ref().take(limit as u64).read_to_end(&mut bytes).map_err(Undecodable::Io)?;
        let more = bytes.len() == limit;
        if self.decoder.is_none()
            && matches!(bytes[..], [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..])
        {
            return Err(Undecodable::Io(std::io::Error::other("it is UTF-32; save it as UTF-8")));
        }
        let decoder = self
            .decoder
            .get_or_insert_with(|| self.asked.unwrap_or_else(|| guess(&bytes)).new_decoder());

        let mut rest = bytes.as_slice();
        loop {
            text.reserve(rest.len() + 16);
            let (outcome, read) = decoder.decode_to_string_without_replacement(rest, text, !more);
            match outcome {
                DecoderResult::InputEmpty => return Ok(more),
                DecoderResult::OutputFull => rest = &rest[read..],
                DecoderResult::Malformed(length, after) => {
                    let end = read.saturating_sub(after.into());
                    let bytes = rest[end.saturating_sub(length.into())..end].to_vec();
                    return Err(Undecodable::Malformed {
                        encoding: decoder.encoding().name(),
                        bytes,
                    });
                }
            }
        }
    }
}

/// UTF-16 shows by the zero bytes of its ASCII characters. The older encodings cannot be told apart, so none is guessed.
fn guess(start: &[u8]) -> &'static Encoding {
    let start = &start[..start.len().min(256)];
    let zeros_from = |first| start.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
    match (zeros_from(0), zeros_from(1)) {
        (even, odd) if even.max(odd) * 8 <= start.len() => UTF_8,
        (even, odd) if even > odd => UTF_16BE,
        _ => UTF_16LE,
    }
}

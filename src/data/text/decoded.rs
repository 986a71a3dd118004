//! Turns bytes into UTF-8 as they arrive.

use std::io::{self, BufRead};

use encoding_rs::{Decoder, DecoderResult, UTF_8};

const CHUNK_BYTES: usize = 1 << 13;

/// Replaces bytes that do not fit the encoding. It is invalid in UTF-8, so only their line is
/// refused.
const MALFORMED: u8 = 0xff;

pub(super) struct DecodedStream {
    bytes: Box<dyn BufRead + Send>,
    /// A byte-order mark overrides the decoder's encoding.
    pub decoder: Decoder,
    text: Vec<u8>,
    consumed: usize,
    is_done: bool,
}

impl DecodedStream {
    pub fn new(bytes: Box<dyn BufRead + Send>) -> Self {
        Self { bytes, decoder: UTF_8.new_decoder(), text: Vec::new(), consumed: 0, is_done: false }
    }

    /// The coming text: at least `len` bytes, unless it ends before.
    pub fn ahead(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.text.len() - self.consumed < len && !self.is_done {
            self.text.drain(..std::mem::take(&mut self.consumed));
            let bytes = match self.bytes.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                bytes => bytes?,
            };
            let (mut chunk, is_last) = ([0; CHUNK_BYTES], bytes.is_empty());
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(bytes, &mut chunk, is_last);
            self.bytes.consume(read);
            self.text.extend_from_slice(&chunk[..written]);
            self.text.extend(matches!(result, DecoderResult::Malformed(..)).then_some(MALFORMED));
            self.is_done = is_last && result == DecoderResult::InputEmpty;
        }
        Ok(&self.text[self.consumed..])
    }

    pub fn consume(&mut self, len: usize) {
        self.consumed += len;
    }

    /// Whether any bytes have been decoded.
    pub fn has_begun(&self) -> bool {
        self.is_done || !self.text.is_empty()
    }

    /// All the text that is left.
    pub fn take_rest(&mut self) -> io::Result<Vec<u8>> {
        self.ahead(usize::MAX)?;
        self.text.drain(..std::mem::take(&mut self.consumed));
        Ok(std::mem::take(&mut self.text))
    }
}

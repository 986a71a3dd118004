//! Unpacks gzip, but not without end.

use std::io::{self, BufRead, Cursor, Read};

use flate2::bufread::GzDecoder;

/// Real data packs to between a third and a fiftieth. Past this size and ratio, a file is refused.
const FREE_BYTES: u64 = 32 << 20;
const MAX_RATIO: u64 = 200;

pub(super) struct Unpacker<R> {
    /// `None` after the last member.
    decoder: Option<GzDecoder<io::Take<R>>>,
    unpacked: u64,
    ahead: Cursor<Vec<u8>>,
}

impl<R: BufRead> Unpacker<R> {
    pub fn new(packed: R) -> Self {
        // What is left of the limit counts the packed bytes.
        let decoder = Some(GzDecoder::new(packed.take(u64::MAX)));
        Self { decoder, unpacked: 0, ahead: Cursor::default() }
    }

    fn is_suspect(&self) -> bool {
        let packed = |decoder: &GzDecoder<io::Take<R>>| u64::MAX - decoder.get_ref().limit();
        self.decoder.as_ref().is_some_and(|decoder| self.unpacked / MAX_RATIO > packed(decoder))
    }

    fn unpack(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let len = decoder.read(buffer)?;
            self.unpacked += len as u64;
            if self.unpacked > FREE_BYTES && self.is_suspect() {
                let cause = format!(
                    "it unpacks to over {MAX_RATIO} times its size: if that is right, unpack it first"
                );
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            if let Some(mut rest) = self.decoder.take().map(GzDecoder::into_inner) {
                // Tapes and some archivers pad a file with zeros.
                while rest.fill_buf()?.first() == Some(&0) {
                    rest.consume(1);
                }
                self.decoder = (!rest.fill_buf()?.is_empty()).then(|| GzDecoder::new(rest));
            }
        }
        Ok(0)
    }
}

impl<R: BufRead> Read for Unpacker<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.fill_buf()?.is_empty() {
            // A suspect stretch is unpacked ahead, so that a refusal comes before the work on it.
            let (mut ahead, mut chunk) = (Vec::new(), [0; 1 << 13]);
            while self.is_suspect() {
                let len = self.unpack(&mut chunk)?;
                ahead.extend_from_slice(&chunk[..len]);
            }
            if ahead.is_empty() {
                return self.unpack(buffer);
            }
            self.ahead = Cursor::new(ahead);
        }
        self.ahead.read(buffer)
    }
}

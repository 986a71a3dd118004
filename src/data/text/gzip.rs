//! Unpacks gzip, and refuses decompression bombs.

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;

/// Real data packs to between a third and a fiftieth. Past this size and ratio, a file is refused.
const FREE_BYTES: u64 = 32 << 20;
const MAX_RATIO: u64 = 200;

pub(super) struct Unpacker<R> {
    decoder: MultiGzDecoder<io::Take<R>>,
    unpacked: u64,
}

impl<R: BufRead> Unpacker<R> {
    pub fn new(packed: R) -> Self {
        // `Take` serves only to count the packed bytes that have been read.
        Self { decoder: MultiGzDecoder::new(packed.take(u64::MAX)), unpacked: 0 }
    }
}

impl<R: BufRead> Read for Unpacker<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.decoder.read(buffer)?;
        self.unpacked += len as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.unpacked > FREE_BYTES && self.unpacked / MAX_RATIO > packed {
            let cause = format!(
                "it unpacks to over {MAX_RATIO} times its size: if that is right, unpack it first"
            );
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        Ok(len)
    }
}

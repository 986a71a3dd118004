//! Framed, atomic, versioned files.

pub(crate) mod atomic_file;
pub(crate) mod envelope;
pub(crate) mod fields;
pub(crate) mod message_pack;
pub(crate) mod packed;

use std::io::{self, Read};
use std::path::Path;

/// Longer than the magic bytes of any kind of file.
const HEAD: u64 = 64;

/// Reads the whole file if it begins with `magic`. Otherwise it reads only the first bytes, which
/// are enough for the decoder to refuse the file.
pub(crate) fn read_if_begins(path: &Path, magic: &[u8]) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
    file.by_ref().take(HEAD).read_to_end(&mut bytes)?;
    if bytes.starts_with(magic) {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

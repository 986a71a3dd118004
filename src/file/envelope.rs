//! The frame of every saved file: magic bytes, a format version, the body and a checksum.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::atomic_file;

/// One kind of file.
pub(crate) struct FileEnvelope {
    pub magic: &'static [u8],
    pub version: u32,
    /// What messages call the file.
    pub noun: &'static str,
}

/// A writer, and the checksum of what it has taken.
struct Summed<W>(W, crc32fast::Hasher);

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&len| self.1.update(&bytes[..len]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl FileEnvelope {
    /// The bytes that come before the body.
    pub fn head(&self) -> Vec<u8> {
        [self.magic, &self.version.to_le_bytes()].concat()
    }

    /// Appends the checksum to a head and its body.
    pub fn seal(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Streams what `body` writes into a framed file, which replaces the file at `path` all at
    /// once.
    pub fn save(
        &self,
        path: &Path,
        body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> crate::Result<()> {
        atomic_file::write_with(path, |file| {
            let mut out = BufWriter::new(Summed(file, crc32fast::Hasher::new()));
            out.write_all(&self.head())?;
            body(&mut out)?;
            let Summed(file, checksum) = out.into_inner()?;
            file.write_all(&checksum.finalize().to_le_bytes())
        })
    }

    /// The body of a whole, undamaged file of this version or an earlier one.
    pub fn open<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8], String> {
        let Self { magic, version: known, noun } = *self;
        let damaged = || format!("the {noun} is damaged or cut short: its checksum does not match");
        if !bytes.starts_with(magic) {
            return Err(format!("this is not a structmin {noun}"));
        }
        let (content, checksum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        let (version, body) =
            content.get(magic.len()..).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
        if crc32fast::hash(content) != u32::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        match u32::from_le_bytes(*version) {
            version if (1..=known).contains(&version) => Ok(body),
            other => Err(format!(
                "the {noun} has format version {other}, but this release of structmin reads version {known}"
            )),
        }
    }
}

//! Turns bytes into numbered lines, whatever their compression, encoding and line ends.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::gzip::Unpacker;
use crate::data::TokenArrays;
use crate::{Error, Result};

/// A longer line is no tagged text, and is refused before it fills the memory.
const MAX_LINE_BYTES: usize = 16 << 20;

const BUFFER_BYTES: usize = 1 << 16;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A source of text lines, read as they are needed.
///
/// Gzip is recognised by its content. The text is UTF-8, unless a byte-order mark or
/// [`with_encoding`](Self::with_encoding) says otherwise; bytes that do not fit are an error,
/// never replaced. A line ends at LF, CRLF or CR.
pub struct Input {
    name: String,
    bytes: Box<dyn BufRead + Send>,
    decoder: Decoder,
    /// Decoded text, of which the part from `position` on is unread.
    text: String,
    position: usize,
    supply: Supply,
    follows_cr: bool,
    lines_decoded: usize,
    peeked: VecDeque<String>,
    pub(crate) arrays: Option<TokenArrays>,
}

/// What follows the decoded text.
#[derive(Clone, Copy, PartialEq)]
enum Supply {
    More,
    End,
    Malformed,
}

impl Input {
    /// Opens a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display();
        Self::from_reader(
            name.to_string(),
            File::open(&path).map_err(|error| Error::io(&name, error))?,
        )
    }

    /// Reads from any source. Errors call it `name`.
    pub fn from_reader(
        name: impl Into<String>,
        mut reader: impl Read + Send + 'static,
    ) -> Result<Self> {
        let (name, mut head) = (name.into(), Vec::new());
        reader.by_ref().take(2).read_to_end(&mut head).map_err(|error| Error::io(&name, error))?;
        let is_gzip = head == GZIP_MAGIC;
        let bytes = BufReader::with_capacity(BUFFER_BYTES, io::Cursor::new(head).chain(reader));
        Ok(Self {
            name,
            bytes: if is_gzip {
                Box::new(BufReader::with_capacity(BUFFER_BYTES, Unpacker::new(bytes)))
            } else {
                Box::new(bytes)
            },
            decoder: UTF_8.new_decoder(),
            text: String::new(),
            position: 0,
            supply: Supply::More,
            follows_cr: false,
            lines_decoded: 0,
            peeked: VecDeque::new(),
            arrays: None,
        })
    }

    /// Reads the text in the encoding of this name, such as `latin1`, `utf-16le` or `shift_jis`.
    pub fn with_encoding(self, name: &str) -> Result<Self> {
        let find = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
        let encoding = find(name).or_else(|| find(&name.replace(['-', '_'], "")));
        let encoding =
            encoding.ok_or_else(|| Error::Unsupported(format!("unknown encoding `{name}`")))?;
        Ok(Self { decoder: encoding.new_decoder(), ..self })
    }

    /// Gives each token, or each row of a table, the next row of `arrays` as further features.
    #[must_use]
    pub fn with_arrays(self, arrays: TokenArrays) -> Self {
        Self { arrays: Some(arrays), ..self }
    }

    pub(crate) fn array_width(&self) -> usize {
        self.arrays.as_ref().map_or(0, |arrays| arrays.width)
    }

    /// Puts back the line that was read last.
    pub(crate) fn unread(&mut self, line: String) {
        self.peeked.push_front(line);
    }

    /// The name that errors use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reads the next line, without its ending, into `line`. Returns false at the end.
    pub fn read_line(&mut self, line: &mut String) -> Result<bool> {
        match self.peeked.pop_front() {
            Some(peeked) => {
                *line = peeked;
                Ok(true)
            }
            None => self.decode_line(line),
        }
    }

    /// An error about the line that was read last.
    pub fn error(&self, cause: impl ToString) -> Error {
        Error::line(&self.name, self.line_number(), cause)
    }

    pub(crate) fn line_number(&self) -> usize {
        self.lines_decoded - self.peeked.len()
    }

    /// About `count` of the coming lines, which stay unread.
    pub(crate) fn peek(&mut self, count: usize) -> Result<impl Iterator<Item = &str>> {
        let (mut line, mut bytes) =
            (String::new(), self.peeked.iter().map(String::len).sum::<usize>());
        while self.peeked.len() < count && bytes < MAX_LINE_BYTES && self.decode_line(&mut line)? {
            bytes += line.len();
            self.peeked.push_back(std::mem::take(&mut line));
        }
        Ok(self.peeked.iter().map(String::as_str))
    }

    fn decode_line(&mut self, line: &mut String) -> Result<bool> {
        line.clear();
        loop {
            if self.position < self.text.len() && std::mem::take(&mut self.follows_cr) {
                self.position += usize::from(self.text.as_bytes()[self.position] == b'\n');
            }
            let unread = &self.text[self.position..];
            let end = memchr::memchr3(b'\n', b'\r', 0, unread.as_bytes());
            line.push_str(&unread[..end.unwrap_or(unread.len())]);
            if line.len() > MAX_LINE_BYTES {
                return Err(self
                    .error_ahead(format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20)));
            }
            match (end.map(|end| (end, unread.as_bytes()[end])), self.supply) {
                (Some((_, 0)), _) => {
                    return Err(self.error_ahead("found a NUL byte: this is not text, or it is UTF-16 (pass --encoding utf-16le)"));
                }
                (Some((end, ending)), _) => {
                    self.position += end + 1;
                    self.follows_cr = ending == b'\r';
                    break;
                }
                (None, Supply::More) => self.decode_more()?,
                (None, Supply::Malformed) => {
                    let encoding = self.decoder.encoding().name();
                    return Err(self.error_ahead(format!("not valid {encoding}: name the file's encoding with --encoding, such as latin1")));
                }
                (None, Supply::End) => {
                    self.position = self.text.len();
                    if line.is_empty() {
                        return Ok(false);
                    }
                    break;
                }
            }
        }
        // Files that were joined end to end keep their byte-order marks.
        if line.strip_prefix('\u{feff}').is_some_and(|rest| !rest.starts_with([' ', '\t'])) {
            line.remove(0);
        }
        self.lines_decoded += 1;
        Ok(true)
    }

    fn decode_more(&mut self) -> Result<()> {
        self.text.clear();
        self.text.reserve(BUFFER_BYTES);
        self.position = 0;
        let bytes = match self.bytes.fill_buf() {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            Err(error) => return Err(Error::io(&self.name, error)),
        };
        let is_last = bytes.is_empty();
        let (result, used) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.text, is_last);
        self.bytes.consume(used);
        self.supply = match result {
            DecoderResult::Malformed(..) => Supply::Malformed,
            DecoderResult::InputEmpty if is_last => Supply::End,
            _ => Supply::More,
        };
        Ok(())
    }

    fn error_ahead(&self, cause: impl ToString) -> Error {
        Error::line(&self.name, self.lines_decoded + 1, cause)
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Input")
            .field("name", &self.name)
            .field("line", &self.line_number())
            .finish_non_exhaustive()
    }
}

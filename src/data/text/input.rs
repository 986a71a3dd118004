//! Turns bytes into numbered lines, whatever their compression, encoding and line ends.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::Encoding;

use super::decoded::DecodedStream;
use super::gzip::Unpacker;
use crate::data::{Caller, Notes, Remedy, TokenArrays};
use crate::{Error, Result, memory};

/// A longer line is no tagged text, and is refused before it fills the memory.
const MAX_LINE_BYTES: usize = 16 << 20;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A source of text lines, read as they are needed.
///
/// Gzip is recognised by its content. The text is UTF-8, unless a byte-order mark or
/// [`with_encoding`](Self::with_encoding) says otherwise; bytes that do not fit are an error.
/// A line ends at LF, CRLF or CR.
pub struct Input {
    name: String,
    text: DecodedStream,
    follows_cr: bool,
    lines_decoded: usize,
    peeked: VecDeque<String>,
    /// Whether the input is interactive: another program waits for each answer, so nothing may be
    /// read ahead.
    pub(crate) is_live: bool,
    /// An error that peeking met in interactive input. It is returned after the peeked lines.
    failure: Option<Error>,
    /// Whether a line was refused before its end.
    is_in_bad_line: bool,
    pub(crate) notes: Notes,
    pub(crate) arrays: Option<TokenArrays>,
    /// The lines that [`hold`](Self::hold) has read ahead, each with an LF, and the offset of the
    /// next.
    held: (String, usize),
}

impl Input {
    /// Opens a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display();
        let file = File::open(&path).map_err(|error| Error::io(&name, error))?;
        Self::from_reader(name.to_string(), file)
    }

    /// Reads from any source. Errors call it `name`.
    pub fn from_reader(
        name: impl Into<String>,
        reader: impl Read + Send + 'static,
    ) -> Result<Self> {
        let (name, mut head, mut reader) = (name.into(), Vec::new(), BufReader::new(reader));
        let read = reader.by_ref().take(GZIP_MAGIC.len() as u64).read_until(b'\n', &mut head);
        read.map_err(|error| Error::io(&name, error))?;
        let (is_gzip, bytes) = (head == GZIP_MAGIC, io::Cursor::new(head).chain(reader));
        Ok(Self {
            name,
            text: DecodedStream::new(match is_gzip {
                true => Box::new(BufReader::new(Unpacker::new(bytes))),
                false => Box::new(bytes),
            }),
            follows_cr: false,
            lines_decoded: 0,
            peeked: VecDeque::new(),
            is_live: false,
            failure: None,
            is_in_bad_line: false,
            notes: Notes::default(),
            arrays: None,
            held: Default::default(),
        })
    }

    /// Reads the text in the encoding of this name, such as `latin1`, `utf-16le` or `shift_jis`.
    /// Fails once a line has been read.
    pub fn with_encoding(mut self, name: &str) -> Result<Self> {
        let find = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
        let encoding = find(name).or_else(|| find(&name.replace(['-', '_'], "")));
        let encoding =
            encoding.ok_or_else(|| Error::InvalidOptions(format!("unknown encoding `{name}`")))?;
        if self.text.has_begun() {
            return Err(Error::file(&self.name, "its reading has begun"));
        }
        self.text.decoder = encoding.new_decoder();
        Ok(self)
    }

    /// Gives each token, or each row of a table, the next row of `arrays` as further features.
    #[must_use]
    pub fn with_arrays(self, arrays: TokenArrays) -> Self {
        Self { arrays: Some(arrays), ..self }
    }

    /// Makes the messages about this input, and about training on it, name options as `caller` sets them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_caller(mut self, caller: Caller) -> Self {
        self.notes.caller = caller;
        self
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
            None => self.failure.take().map_or_else(|| self.next_line(line), Err),
        }
    }

    fn next_line(&mut self, line: &mut String) -> Result<bool> {
        let (text, start) = &mut self.held;
        let Some(len) = memchr::memchr(b'\n', &text.as_bytes()[*start..]) else {
            return self.decode_line(line);
        };
        text[*start..*start + len].clone_into(line);
        *start += len + 1;
        self.lines_decoded += 1;
        Ok(true)
    }

    /// All the coming lines, which stay unread. Their text is held in memory.
    pub(crate) fn hold(&mut self) -> Result<Vec<&str>> {
        let (first, mut text, mut line) = (self.line_number(), String::new(), String::new());
        let ensure = |bytes| memory::ensure(bytes, || "holding the text".into());
        while self.read_line(&mut line)? {
            if text.len() + line.len() >= text.capacity() {
                ensure(2 * text.len()).map_err(|cause| self.error(cause))?;
            }
            text.push_str(&line);
            text.push('\n');
        }
        let count = self.lines_decoded - first;
        ensure(count * size_of::<&str>()).map_err(|cause| self.error(cause))?;
        (self.held, self.lines_decoded) = ((text, 0), first);
        let (text, mut start, mut lines) = (&self.held.0, 0, Vec::with_capacity(count));
        let ends = memchr::memchr_iter(b'\n', text.as_bytes());
        lines.extend(ends.map(|end| &text[std::mem::replace(&mut start, end + 1)..end]));
        Ok(lines)
    }

    /// An error about the line that was read last.
    pub fn error(&self, cause: impl ToString) -> Error {
        Error::line(&self.name, self.line_number(), cause)
    }

    pub(crate) fn line_number(&self) -> usize {
        self.lines_decoded - self.peeked.len() - usize::from(self.failure.is_some())
    }

    /// Up to `count` of the coming lines, which stay unread.
    pub(crate) fn peek(&mut self, count: usize) -> Result<impl Iterator<Item = &str> + Clone> {
        let mut bytes: usize = self.peeked.iter().take(count).map(String::len).sum();
        while self.peeked.len() < count && bytes < MAX_LINE_BYTES && self.failure.is_none() {
            let mut line = String::new();
            match self.next_line(&mut line) {
                Ok(true) => {
                    bytes += line.len();
                    self.peeked.push_back(line);
                }
                Ok(false) => break,
                Err(error @ Error::Line { .. }) if self.is_live => self.failure = Some(error),
                Err(error) => return Err(error),
            }
        }
        Ok(self.peeked.iter().take(count).map(String::as_str))
    }

    /// The first coming line that is `wanted`, among `count`. It reads no further than that line.
    pub(crate) fn peek_for(
        &mut self,
        count: usize,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<&str>> {
        for len in 1..=count {
            let is_wanted = self.peek(len)?.nth(len - 1).map(&wanted);
            match is_wanted {
                Some(true) => return Ok(Some(&self.peeked[len - 1])),
                Some(false) => {}
                None => break,
            }
        }
        Ok(None)
    }

    /// About the first `len` bytes of the text. `None` once a line is read, and if the input is live.
    pub(crate) fn head(&mut self, len: usize) -> Result<Option<&[u8]>> {
        let head = (!self.is_live && self.lines_decoded == 0).then(|| self.text.ahead(len));
        head.transpose().map_err(|error| Error::io(&self.name, error))
    }

    /// The whole text, of which no line has been read.
    pub(crate) fn take_text(&mut self) -> Result<String> {
        let text = self.text.take_rest().map_err(|error| Error::io(&self.name, error))?;
        String::from_utf8(text).map_err(|error| {
            let sound = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            self.lines_decoded = memchr::memchr_iter(b'\n', sound).count();
            self.misencoded()
        })
    }

    /// Makes `lines` the input, in place of the text that was taken. Errors then add `suffix` to
    /// the name.
    pub(crate) fn replace_lines(&mut self, lines: Vec<String>, suffix: &str) {
        (self.lines_decoded, self.peeked) = (lines.len(), lines.into());
        self.name += suffix;
    }

    fn misencoded(&mut self) -> Error {
        let advice = self.encoding_option(Remedy::ENCODING).map(|option| {
            format!(" or, if it is the data, name its encoding with {option}, such as latin1")
        });
        let (encoding, advice) = (self.text.decoder.encoding().name(), advice.unwrap_or_default());
        self.error_ahead(format!("not valid {encoding}: save the file as UTF-8{advice}"))
    }

    fn found_nul(&mut self) -> Error {
        let advice = self.encoding_option(Remedy::UTF16).map(|option| format!(" (pass {option})"));
        let advice = advice.unwrap_or_default();
        self.error_ahead(format!("found a NUL byte: this is not text, or it is UTF-16{advice}"))
    }

    /// `None` for Python, which has no option for the encoding.
    fn encoding_option(&self, remedy: Remedy) -> Option<String> {
        (self.notes.caller != Caller::Python).then(|| self.notes.caller.spell(remedy))
    }

    fn decode_line(&mut self, line: &mut String) -> Result<bool> {
        while self.is_in_bad_line {
            let unread = self.text.ahead(1).map_err(|error| Error::io(&self.name, error))?;
            let (end, len) = (memchr::memchr(b'\n', unread), unread.len());
            self.is_in_bad_line = end.is_none() && len > 0;
            self.text.consume(end.map_or(len, |end| end + 1));
        }
        let mut bytes = std::mem::take(line).into_bytes();
        bytes.clear();
        if !self.split_line(&mut bytes)? {
            return Ok(false);
        }
        *line = String::from_utf8(bytes).map_err(|_| self.misencoded())?;
        // Files that were joined end to end keep their byte-order marks.
        if line.strip_prefix('\u{feff}').is_some_and(|rest| !rest.starts_with([' ', '\t'])) {
            line.remove(0);
        }
        self.lines_decoded += 1;
        Ok(true)
    }

    /// Reads the bytes of one line. Unlike `BufRead::read_line`, it ends a line at a lone CR too,
    /// and bounds its length.
    fn split_line(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        loop {
            let unread = self.text.ahead(1).map_err(|error| Error::io(&self.name, error))?;
            let Some(&first) = unread.first() else { return Ok(!line.is_empty()) };
            let start = usize::from(std::mem::take(&mut self.follows_cr) && first == b'\n');
            let len = memchr::memchr3(b'\n', b'\r', 0, &unread[start..]);
            let end = len.map_or(unread.len(), |len| start + len);
            line.extend_from_slice(&unread[start..end]);
            let ending = unread.get(end).copied();
            self.text.consume(end + usize::from(ending.is_some()));
            if line.len() > MAX_LINE_BYTES {
                let cause = format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                self.is_in_bad_line = ending.is_none_or(|ending| ending == 0);
                return Err(self.error_ahead(cause));
            }
            match ending {
                Some(0) => {
                    self.is_in_bad_line = true;
                    return Err(self.found_nul());
                }
                Some(ending) => {
                    self.follows_cr = ending == b'\r';
                    return Ok(true);
                }
                None => {}
            }
        }
    }

    /// An error about the line that is being decoded, which then counts as read.
    fn error_ahead(&mut self, cause: impl ToString) -> Error {
        self.lines_decoded += 1;
        Error::line(&self.name, self.lines_decoded, cause)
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

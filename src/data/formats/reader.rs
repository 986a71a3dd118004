//! Cuts a file into sentences.

use std::sync::Arc;

use super::parser::{InputSpec, Parser, is_blank};
use super::{choice, scored};
use crate::data::lines::Role;
use crate::data::{Caller, Extraction, Format, Input, Layout, Notes, ReadOptions, Sentence};
use crate::{Error, Result, memory};

/// From this many lines on, each doubling of a sentence checks that there is memory for another.
const LONG_SENTENCE: usize = 1 << 16;

/// About what a token's features and scores take.
const BYTES_PER_LINE: usize = 400;

/// The most tokens to reserve room for. Most sentences have fewer.
const MAX_ROOM: usize = 48;

/// This many lines without an item make a sentence of their own, so that they need not all be held.
const MAX_IDLE_LINES: usize = 1 << 12;

/// An iterator over the sentences of an [`Input`]. It ends after the first error.
///
/// Every line belongs to some sentence, so that a file can be written back. Lines after the last
/// item, or very many between two, may therefore make up a sentence that [is empty](Sentence::is_empty).
#[derive(Debug)]
pub struct Reader {
    input: Input,
    parser: Box<dyn Parser>,
    /// The empty sentence that each new one is cloned from.
    blank: Sentence,
    extraction: Arc<Extraction>,
    line: String,
    /// The tokens that a sentence has room for at its start, since growing in small steps is slow.
    room: usize,
    /// Whether the last error came before the end of its sentence.
    is_inside: bool,
    is_done: bool,
}

impl Reader {
    /// Reads labelled data. Without a `format`, it is told from the lines.
    pub fn labelled(input: Input, format: Option<Format>) -> Result<Self> {
        Self::with_options(input, &ReadOptions { format, ..ReadOptions::new() })
    }

    /// Reads labelled data. Fails on an option that the format has no use for, and where the file
    /// could be read in two ways. A table or columns of tokens are read to their end here, and their
    /// text is held in memory.
    pub fn with_options(mut input: Input, options: &ReadOptions) -> Result<Self> {
        let parser = choice::for_training(&mut input, options)?;
        Ok(Self::new(input, parser, Arc::new(options.extraction.clone())))
    }

    /// Reads tagged output, with the guess as each item's word.
    pub(crate) fn scored(mut input: Input, options: &ReadOptions) -> Result<Self> {
        let parser = scored::parser(&mut input, options)?;
        Ok(Self::new(input, parser, Arc::default()))
    }

    /// Reads data for a model.
    pub(crate) fn matching(
        mut input: Input,
        wanted: InputSpec,
        extraction: &Arc<Extraction>,
    ) -> Result<Self> {
        let arrays = wanted.layout.check_arrays(input.array_width());
        arrays.map_err(|cause| Error::file(input.name(), cause))?;
        let parser = choice::for_model(&mut input, wanted)?;
        Ok(Self::new(input, parser, Arc::clone(extraction)))
    }

    fn new(input: Input, parser: Box<dyn Parser>, extraction: Arc<Extraction>) -> Self {
        let blank = Sentence {
            extraction: Some(Arc::clone(&extraction)),
            ..Sentence::new(&parser.layout())
        };
        Self {
            input,
            parser,
            blank,
            extraction,
            line: String::new(),
            room: 0,
            is_inside: false,
            is_done: false,
        }
    }

    /// The format being read.
    pub fn format(&self) -> Format {
        self.blank.format
    }

    /// The name of the input.
    pub fn name(&self) -> &str {
        self.input.name()
    }

    pub(crate) fn caller(&self) -> Caller {
        self.input.notes.caller
    }

    pub(crate) fn has_rows(&self) -> bool {
        self.blank.is_row
    }

    pub(crate) fn extraction(&self) -> &Arc<Extraction> {
        &self.extraction
    }

    /// The file's layout, which is complete once an item has been read.
    pub(crate) fn layout(&self) -> Layout {
        Layout { array_width: self.input.array_width(), ..self.parser.layout() }
    }

    /// The remarks and warnings about the lines so far.
    pub(crate) fn notes(&self) -> Notes {
        let mut notes = self.input.notes.clone();
        self.parser.report(&mut notes);
        notes.with_counts_as_lines()
    }

    /// Skips to the next sentence after an error in interactive input. Returns false if its start
    /// cannot be found.
    pub(crate) fn recover(&mut self, error: &Error, was_first: bool) -> bool {
        // The rows of an array would no longer match the tokens.
        if !matches!(error, Error::Line { .. }) || self.input.arrays.is_some() && self.is_inside {
            return false;
        }
        self.parser.forget(was_first);
        let is_one_line =
            self.has_rows() || matches!(self.format(), Format::Jsonl | Format::Tagged);
        while self.is_inside && !is_one_line {
            match self.input.read_line(&mut self.line) {
                Ok(true) if self.parser.starts_another(&self.line) => {
                    self.input.unread(std::mem::take(&mut self.line));
                    break;
                }
                Ok(true) if !is_blank(&self.line) => {}
                Err(Error::Line { .. }) => {}
                Ok(_) => break,
                Err(_) => return false,
            }
        }
        (self.is_inside, self.is_done) = (false, false);
        true
    }

    fn read(&mut self) -> Result<Sentence> {
        let mut sentence = self.blank.clone();
        sentence.labels.reserve(self.room);
        sentence.items.fields.reserve(2 * self.room);
        sentence.lines.text.reserve(2 * self.room);
        sentence.lines.roles.reserve(self.room);
        self.is_inside = true;
        while self.input.read_line(&mut self.line)? {
            if !sentence.is_empty() && self.parser.starts_another(&self.line) {
                self.input.unread(std::mem::take(&mut self.line));
                self.is_inside = false;
                return Ok(sentence);
            }
            let len = sentence.len();
            self.input.notes.line = self.input.line_number();
            let role = self.parser.parse(&self.line, &mut sentence, &mut self.input.notes);
            let role = role.map_err(|cause| self.input.error(cause))?;
            if sentence.lines.roles.is_empty() {
                sentence.lines.first = self.input.line_number();
            }
            sentence.lines.push(&self.line, role);
            if let Some(arrays) = &mut self.input.arrays {
                (len..sentence.len())
                    .try_for_each(|_| arrays.read_row(&mut sentence.items.arrays))?;
            }
            let lines = sentence.lines.len();
            if lines >= LONG_SENTENCE && lines.is_power_of_two() {
                let what = || format!("a sentence of over {lines} lines");
                memory::ensure(2 * lines * BYTES_PER_LINE, what)
                    .map_err(|cause| self.input.error(cause))?;
            }
            let is_idle = sentence.is_empty() && sentence.weight == 1.0 && lines >= MAX_IDLE_LINES;
            let ends = match role {
                Role::Item => sentence.is_row,
                Role::Sequence => true,
                Role::Blank | Role::DocumentStart => !sentence.is_empty(),
                _ => false,
            };
            if ends || is_idle {
                self.is_inside = false;
                return Ok(sentence);
            }
        }
        (self.is_inside, self.is_done) = (false, true);
        self.parser.finish(self.caller()).map_err(|cause| self.input.error(cause))?;
        self.input.arrays.as_ref().map_or(Ok(()), |arrays| arrays.finish())?;
        Ok(sentence)
    }

    fn read_checked(&mut self) -> Result<Sentence> {
        let sentence = self.read()?;
        self.room = if sentence.is_row { 0 } else { (2 * sentence.len()).min(MAX_ROOM) };
        match &self.extraction.template {
            Some(template) if !sentence.is_empty() => {
                template.check_columns(sentence.items.num_columns()).map(|()| sentence)
            }
            _ => Ok(sentence),
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Sentence>;

    fn next(&mut self) -> Option<Result<Sentence>> {
        if self.is_done {
            return None;
        }
        match self.read_checked() {
            Ok(sentence) if sentence.lines.roles.is_empty() => None,
            result => {
                self.is_done |= result.is_err();
                Some(result)
            }
        }
    }
}

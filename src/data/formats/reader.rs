//! Cuts a file into sentences.

use std::sync::Arc;

use super::parser::Parser;
use crate::data::lines::Role;
use crate::data::{Extraction, Format, Input, Layout, ReadOptions, Sentence};
use crate::{Error, Result};

/// This many lines without an item make a sentence of their own, so that they need not all be held.
const MAX_IDLE_LINES: usize = 1 << 12;

/// An iterator over the sentences of an [`Input`]. It ends after the first error.
///
/// Every line belongs to some sentence, so that a file can be written back. Lines after the last
/// item, or very many between two, may therefore make up a sentence that [is empty](Sentence::is_empty).
#[derive(Debug)]
pub struct Reader {
    input: Input,
    parser: Parser,
    extraction: Arc<Extraction>,
    line: String,
    is_done: bool,
}

impl Reader {
    /// Reads labelled data. Without a `format`, it is told from the first lines.
    pub fn labelled(input: Input, format: Option<Format>) -> Result<Self> {
        Self::with_options(input, &ReadOptions { format, ..ReadOptions::new() })
    }

    /// Reads labelled data. Fails on an option that the format has no use for.
    pub fn with_options(mut input: Input, options: &ReadOptions) -> Result<Self> {
        let parser = Parser::for_training(&mut input, options)?;
        Ok(Self::new(input, parser, Arc::new(options.extraction.clone())))
    }

    /// Reads tagged output, with the guess as each token's word.
    pub(crate) fn scored(mut input: Input, label: Option<&str>) -> Result<Self> {
        let parser = Parser::for_scoring(&mut input, label)?;
        Ok(Self::new(input, parser, Arc::default()))
    }

    /// Reads data for a model that was trained on `layout`.
    pub(crate) fn matching(
        mut input: Input,
        layout: &Layout,
        extraction: &Arc<Extraction>,
        needs_labels: bool,
    ) -> Result<Self> {
        layout
            .check_arrays(input.array_width())
            .map_err(|cause| Error::file(input.name(), cause))?;
        let parser = Parser::for_model(&mut input, layout, needs_labels)?;
        Ok(Self::new(input, parser, Arc::clone(extraction)))
    }

    fn new(input: Input, parser: Parser, extraction: Arc<Extraction>) -> Self {
        Self { input, parser, extraction, line: String::new(), is_done: false }
    }

    /// The format being read.
    pub fn format(&self) -> Format {
        self.parser.format()
    }

    /// The name of the input.
    pub fn name(&self) -> &str {
        self.input.name()
    }

    pub(crate) fn extraction(&self) -> &Arc<Extraction> {
        &self.extraction
    }

    /// Complete once an item has been read.
    pub(crate) fn layout(&self) -> Layout {
        Layout { array_width: self.input.array_width(), ..self.parser.layout() }
    }

    fn read(&mut self) -> Result<Sentence> {
        let mut sentence = Sentence {
            extraction: Some(Arc::clone(&self.extraction)),
            ..Sentence::new(self.format())
        };
        while self.input.read_line(&mut self.line)? {
            if !sentence.is_empty() && self.parser.starts_another(&self.line) {
                self.input.unread(std::mem::take(&mut self.line));
                return Ok(sentence);
            }
            let role = self
                .parser
                .parse(&self.line, &mut sentence)
                .map_err(|cause| self.input.error(cause))?;
            if sentence.lines.roles.is_empty() {
                sentence.lines.first = self.input.line_number();
            }
            sentence.lines.push(&self.line, role);
            if role == Role::Item {
                self.input
                    .arrays
                    .as_mut()
                    .map_or(Ok(()), |arrays| arrays.read_row(&mut sentence.items.arrays))?;
            }
            let is_idle = sentence.is_empty()
                && sentence.weight == 1.0
                && sentence.lines.len() >= MAX_IDLE_LINES;
            let ends = match role {
                Role::Item => sentence.format.is_table(),
                Role::Blank | Role::DocumentStart => !sentence.is_empty(),
                _ => false,
            };
            if ends || is_idle {
                return Ok(sentence);
            }
        }
        self.is_done = true;
        self.parser.finish().map_err(|cause| self.input.error(cause))?;
        self.input.arrays.as_ref().map_or(Ok(()), |arrays| arrays.finish())?;
        Ok(sentence)
    }

    fn read_checked(&mut self) -> Result<Sentence> {
        let sentence = self.read()?;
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

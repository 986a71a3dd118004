//! Raw text, and where its tokens lie.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// The bytes of each word and sign, by Unicode's word boundaries (UAX 29).
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_word_bound_indices().filter_map(|(start, piece)| {
        // A combining mark joins even a space before it.
        let token = piece.trim();
        let start = start + piece.len() - piece.trim_start().len();
        (!token.is_empty()).then(|| start..start + token.len())
    })
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RawText {
    pub text: String,
    pub bytes: Vec<Range<usize>>,
    /// The same places, counted in characters.
    pub characters: Vec<Range<usize>>,
}

impl RawText {
    pub fn new(text: &str) -> Self {
        let (bytes, mut byte, mut character) = (Vec::from_iter(tokens(text)), 0, 0);
        let mut advance = |to: usize| {
            character += text[std::mem::replace(&mut byte, to)..to].chars().count();
            character
        };
        let characters =
            bytes.iter().map(|token| advance(token.start)..advance(token.end)).collect();
        Self { text: text.into(), bytes, characters }
    }

    /// The characters and the text of a run of tokens.
    pub fn of_tokens(&self, start: usize, end: usize) -> (Range<usize>, &str) {
        let text = &self.text[self.bytes[start].start..self.bytes[end - 1].end];
        (self.characters[start].start..self.characters[end - 1].end, text)
    }
}

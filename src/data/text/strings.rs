//! Many short strings in one allocation.

use std::ops::Range;

/// A list of strings.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Makes room for this many strings of about a word each.
    pub fn reserve(&mut self, count: usize) {
        self.text.reserve(8 * count);
        self.ends.reserve(count);
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    /// Where a string lies in the [text](Self::text).
    #[inline]
    pub fn span(&self, index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[index]
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.text[self.span(index)]
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, string: &str) {
        self.push_with(|text| text.push_str(string));
    }

    /// Adds the string that `write` appends.
    #[inline]
    pub fn push_with<R>(&mut self, write: impl FnOnce(&mut String) -> R) -> R {
        let result = write(&mut self.text);
        self.ends.push(self.text.len());
        result
    }
}

//! Many short strings in one allocation.

use std::ops::Range;

use crate::kernels::prefetch;

/// This many bytes of a string are hashed and compared at once, whatever its length.
pub(super) const HEAD: usize = 32;

/// Its last [`HEAD`] + n bytes begin with a mask that keeps n.
const MASKS: [[u8; HEAD]; 2] = [[0xff; HEAD], [0; HEAD]];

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

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.ends[previous])
    }

    /// Where a string lies in the [text](Self::text).
    #[inline]
    pub fn span(&self, index: usize) -> Range<usize> {
        self.start(index)..self.ends[index]
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.text[self.span(index)]
    }

    /// The [head](Self::head_of) of a string, and all its bytes.
    #[inline(always)]
    pub fn with_head(&self, index: usize) -> ([u128; 2], &[u8]) {
        let (span, text) = (self.span(index), self.text.as_bytes());
        (Self::head_of(&text[span.start..], span.len()), &text[span])
    }

    /// The first `len` of `bytes`, cut or filled with zeros to [`HEAD`].
    #[inline(always)]
    pub fn head_of(bytes: &[u8], len: usize) -> [u128; 2] {
        let head = bytes.first_chunk::<HEAD>().copied().unwrap_or_else(|| {
            let mut padded = [0; HEAD];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        });
        let mask = &MASKS.as_flattened()[HEAD - len.min(HEAD)..][..HEAD];
        let half = |bytes: &[u8], half: usize| u128::from_ne_bytes(bytes.as_chunks().0[half]);
        [half(&head, 0) & half(mask, 0), half(&head, 1) & half(mask, 1)]
    }

    /// Prepares for [`prefetch_text`](Self::prefetch_text). Neither needs a valid index.
    #[inline]
    pub fn prefetch_place(&self, index: usize) {
        prefetch(self.ends.as_ptr().wrapping_add(index.min(self.len())));
    }

    #[inline]
    pub fn prefetch_text(&self, index: usize) {
        let start = self.text.as_ptr().wrapping_add(self.start(index.min(self.len())));
        prefetch(start);
        prefetch(start.wrapping_add(HEAD - 1));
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

    /// Adds the strings that make up `text`, and end at `ends` in it.
    pub fn extend(&mut self, text: &str, ends: impl Iterator<Item = usize>) {
        let len = self.text.len();
        self.text.push_str(text);
        self.ends.extend(ends.map(|end| len + end));
    }

    /// Adds the strings of `other` at `indices`.
    pub fn extend_from(&mut self, other: &Self, indices: Range<usize>) {
        let span = other.start(indices.start)..other.start(indices.end);
        self.extend(
            &other.text[span.clone()],
            other.ends[indices].iter().map(|end| end - span.start),
        );
    }
}

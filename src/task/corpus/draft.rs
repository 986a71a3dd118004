//! A sentence's features, extracted without changing the shared vocabulary.
//!
//! Many are drafted at once. Their new names are then added in the order of the sentences, so every
//! name gets the same number on any number of threads.

use super::counted::CountedNames;
use crate::data::{Extraction, Names, Sentence, UNKNOWN, Vocabulary};
use crate::{Result, SparseRows};

/// The new names of a longer sentence would fill the memory.
const MAX_ITEMS: usize = 1000;

pub(super) struct Draft {
    /// A feature number of `known` or more refers to one of the `new` names.
    rows: SparseRows,
    known: usize,
    new: Names,
}

impl Draft {
    /// `None` for an empty, very long or invalid sentence, which the builder then extracts itself.
    pub fn of(sentence: &Sentence, extraction: &Extraction, names: &Vocabulary) -> Option<Self> {
        let (known, mut new) = (names.len(), Names::default());
        let number = |asked: &Names, ids: &mut Vec<u32>| {
            names.find_all(asked, ids);
            for (index, id) in ids.iter_mut().enumerate().filter(|(_, id)| **id == UNKNOWN) {
                *id = (known + new.len()) as u32;
                new.push_from(asked, index);
            }
        };
        let items = Some(&sentence.items).filter(|items| (1..=MAX_ITEMS).contains(&items.len()))?;
        let rows: Result<_> = extraction.of(items).rows(None, number);
        Some(Self { rows: rows.ok()?, known, new })
    }

    /// Adds the new names to `attributes`, counts all names, and returns the rows with their final
    /// numbers.
    pub fn finish(self, attributes: &mut CountedNames) -> SparseRows {
        let (Self { mut rows, known, new }, mut ids) = (self, Vec::new());
        attributes.add_all(&new, &mut ids);
        rows.renumber_by(|id| match (id as usize).checked_sub(known) {
            Some(place) => ids[place],
            None => attributes.count(id),
        });
        rows
    }
}

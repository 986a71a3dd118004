//! Finds a token's built-in features without writing their names.
//!
//! A feature's name joins up to three views of tokens, such as a suffix or a shape. Each view's
//! text gets a number, so a feature is looked up by at most three numbers. For a known word, the
//! numbers of its views are stored.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;

use super::built_in::{FeatureSet, REACH, WORD_VIEWS, recipes, write_views};
use super::names::Names;
use super::vocabulary::{UNKNOWN, Vocabulary};
use crate::data::Items;
use crate::weights::kernels::{filled, prefetch};
use crate::{SparseRows, scratch};

/// A key packs three numbers of this many bits. The largest number stands for an unknown text.
const BITS: usize = 21;
const NO_TEXT: u32 = (1 << BITS) - 1;

/// Any `|` in a name may separate two views. With more bars than this, there are too many splits to
/// index.
const MAX_BARS: usize = 32;

/// The tokens whose features are looked up together, so that their cache misses overlap.
const BATCH_TOKENS: usize = 8;

/// Indexing this many attributes takes about as long as the index saves on one token.
const ATTRIBUTES_PER_TOKEN: usize = 8;

#[derive(Default)]
struct LookupBuffers {
    fields: Names,
    field_ids: Vec<u32>,
    views: Vec<u32>,
    keys: Vec<(u64, usize)>,
    features: Vec<u32>,
}

thread_local! {
    static BUFFERS: Cell<LookupBuffers> = Cell::default();
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct IndexSlot {
    key: u64,
    feature: u32,
}

const FREE: IndexSlot = IndexSlot { key: u64::MAX, feature: UNKNOWN };

/// The hash table of one template's features. Each template has a separate one, so that a small
/// table stays in the cache.
struct TemplateTable {
    /// Where the template's views are among a token's. `mask` clears the unused ones from a key.
    views: [usize; 3],
    mask: u64,
    start: usize,
    /// A probe starts at one of 2^`bits` slots.
    bits: u32,
}

impl TemplateTable {
    #[inline]
    fn first_place(&self, key: u64) -> usize {
        self.start + (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.bits)) as usize
    }
}

pub(crate) struct FeatureIndex {
    texts: Vocabulary,
    /// For each text as a word, the numbers of its other views.
    views: Vec<[u32; WORD_VIEWS]>,
    tables: Vec<TemplateTable>,
    /// All tables, end to end. They are probed linearly, and each ends in a free slot.
    slots: Vec<IndexSlot>,
}

/// Calls `visit` with the key of each way to cut `text` into `count` views.
fn for_cuts(text: &str, count: usize, texts: &mut Vocabulary, visit: &mut dyn FnMut(u64)) {
    match count {
        0 => visit(0),
        1 => visit(texts.intern(text) as u64),
        _ => {
            for (bar, _) in text.match_indices('|') {
                let first = texts.intern(&text[..bar]) as u64;
                for_cuts(&text[bar + 1..], count - 1, texts, &mut |rest| {
                    visit(first | rest << BITS)
                });
            }
        }
    }
}

fn views_of(word: &str, texts: &Vocabulary) -> [u32; WORD_VIEWS] {
    let (mut text, mut spans) =
        (String::with_capacity(2 * word.len()), [const { 0..0 }; WORD_VIEWS]);
    write_views(word, &mut text, &mut spans);
    spans.map(|span| texts.find(&text[span]).map_or(NO_TEXT, |id| id as u32))
}

impl FeatureIndex {
    /// The index for tokens with this many `columns`. `None` if the names do not fit the keys.
    fn new(set: FeatureSet, columns: usize, attributes: &Vocabulary) -> Option<Self> {
        let (recipes, mut texts) = (recipes(set, columns), Vocabulary::from_iter([""]));
        let by_start = HashMap::from_iter(recipes.iter().map(|recipe| &*recipe.start).zip(0..));
        let mut entries = vec![Vec::new(); recipes.len()];
        for (feature, name) in (0..).zip(attributes.names()) {
            let (start, text) = name.split_at(name.find('=').map_or(name.len(), |sign| sign + 1));
            let Some(&recipe): Option<&usize> = by_start.get(start) else { continue };
            let count = recipes[recipe].views.len();
            if count > 1 && text.matches('|').count() > MAX_BARS || texts.len() >= NO_TEXT as usize
            {
                return None;
            }
            for_cuts(text, count, &mut texts, &mut |key| {
                entries[recipe].push(IndexSlot { key, feature })
            });
        }
        let (mut tables, mut len) = (Vec::new(), 0);
        for (recipe, slots) in recipes.iter().zip(&entries) {
            let views = std::array::from_fn(|view| recipe.views.get(view).copied().unwrap_or(0));
            let (mask, bits) =
                ((1 << (BITS * recipe.views.len())) - 1, (3 * slots.len() + 2).ilog2() + 1);
            tables.push(TemplateTable { views, mask, start: len, bits });
            // A probe may run past the 2^bits slots, so leave room that keeps it out of the next
            // table.
            len += (1 << bits) + slots.len() + 1;
        }
        let views = texts.names().map(|word| views_of(word, &texts)).collect();
        let mut index = Self { texts, views, tables, slots: filled(FREE, len) };
        for (table, slots) in entries.into_iter().enumerate() {
            for slot in slots {
                let place = index.probe(slot.key, index.tables[table].first_place(slot.key));
                index.slots[place] = slot;
            }
        }
        (index.texts.len() < NO_TEXT as usize).then_some(index)
    }

    #[inline]
    fn probe(&self, key: u64, mut place: usize) -> usize {
        loop {
            let found = self.slots[place].key;
            if (found == key) | (found == FREE.key) {
                return place;
            }
            place += 1;
        }
    }

    /// The numbers of each token's views, with empty tokens on both sides.
    fn write_views(
        &self,
        items: &Items,
        LookupBuffers { fields, field_ids, views, .. }: &mut LookupBuffers,
    ) {
        let columns = items.num_columns();
        views.clear();
        views.resize((items.len() + 2 * REACH) * (WORD_VIEWS + columns), 0);
        fields.clear();
        (0..items.len() * columns).for_each(|field| fields.push(items.fields.get(field)));
        self.texts.find_all(fields, field_ids);
        for &word in field_ids.iter().step_by(columns) {
            prefetch(self.views.as_ptr().wrapping_add(self.views.len().min(word as usize)));
        }
        let tokens = views.chunks_exact_mut(WORD_VIEWS + columns).skip(REACH);
        for (token, (views, ids)) in tokens.zip(field_ids.chunks_exact(columns)).enumerate() {
            let (of_word, of_columns) = views.split_at_mut(WORD_VIEWS);
            match self.views.get(ids[0] as usize) {
                Some(known) => of_word.copy_from_slice(known),
                None => of_word
                    .copy_from_slice(&views_of(items.fields.get(token * columns), &self.texts)),
            }
            of_columns.iter_mut().zip(ids).for_each(|(view, id)| *view = id & NO_TEXT);
        }
    }

    /// The same rows that looking up the features by name would give. `items` must not be empty.
    pub fn rows(&self, items: &Items) -> SparseRows {
        scratch::with(&BUFFERS, |buffers| {
            self.write_views(items, buffers);
            let (LookupBuffers { views, keys, features, .. }, mut rows) =
                (buffers, SparseRows::new());
            rows.reserve(items.len(), items.len() * self.tables.len());
            for first in (0..items.len()).step_by(BATCH_TOKENS) {
                keys.clear();
                for token in first..items.len().min(first + BATCH_TOKENS) {
                    let views = &views[token * (WORD_VIEWS + items.num_columns())..];
                    keys.extend(self.tables.iter().map(|table| {
                        let view =
                            |view: usize| u64::from(views[table.views[view]]) << (BITS * view);
                        let key = (view(0) | view(1) | view(2)) & table.mask;
                        prefetch(self.slots.as_ptr().wrapping_add(table.first_place(key)));
                        (key, table.first_place(key))
                    }));
                }
                features.clear();
                features.extend(
                    keys.iter().map(|&(key, place)| self.slots[self.probe(key, place)].feature),
                );
                features.chunks_exact(self.tables.len()).for_each(|row| rows.push_units(row));
            }
            rows
        })
    }
}

/// An index that is made once enough tokens have been tagged without it.
#[derive(Default)]
pub(crate) struct LazyIndex {
    tokens: AtomicUsize,
    index: OnceLock<Option<FeatureIndex>>,
}

/// A copy of a model may get other attributes, so it starts without an index.
impl Clone for LazyIndex {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl LazyIndex {
    /// The index, once it pays to have one. `set`, `attributes` and the number of columns must be
    /// the same at every call.
    pub fn get(
        &self,
        set: FeatureSet,
        items: &Items,
        attributes: &Vocabulary,
    ) -> Option<&FeatureIndex> {
        let seen = || self.tokens.fetch_add(items.len(), Ordering::Relaxed);
        if self.index.get().is_none() && seen() < attributes.len() / ATTRIBUTES_PER_TOKEN {
            return None;
        }
        self.index.get_or_init(|| FeatureIndex::new(set, items.num_columns(), attributes)).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::data::{Extraction, Sentence};

    #[test]
    fn it_finds_exactly_the_features_of_the_names() {
        let random = &mut rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let pieces = ["a", "B", "|", "=", "İ", "7", "", "a-very-long-piece-of-a-word"];
        for (columns, feature_set) in
            [(1, FeatureSet::Second), (2, FeatureSet::First), (3, FeatureSet::Second)]
        {
            let mut sentence = || {
                let len = random.random_range(1..20);
                let mut cell =
                    |_| String::from_iter([(); 3].map(|()| *pieces.choose(random).unwrap()));
                let rows =
                    Vec::from_iter((0..len).map(|_| Vec::from_iter((0..columns).map(&mut cell))));
                Sentence::from_columns(&rows).unwrap()
            };
            let (extraction, mut attributes) =
                (Extraction { feature_set, ..Extraction::default() }, Vocabulary::default());
            for seen in [(); 40].map(|()| sentence()) {
                seen.for_each_attribute(|_, name, _| _ = attributes.intern(name));
            }
            let index = FeatureIndex::new(feature_set, columns, &attributes).unwrap();
            for Sentence { items, .. } in [(); 100].map(|()| sentence()) {
                let by_name =
                    extraction.of(&items).rows(None, |names, ids| attributes.find_all(names, ids));
                assert_eq!(index.rows(&items), by_name.unwrap());
            }
        }
    }
}

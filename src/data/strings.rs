//! Many short strings in one allocation.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A list of strings.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.text[start..self.ends[index]]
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

/// Distinct strings, numbered in order of arrival.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vocabulary {
    names: Strings,
    /// Each name's number with half of its hash, so that growing and most probes skip the text.
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
}

/// The table reads both ends of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, id: usize) -> &str {
        self.names.get(id)
    }

    /// All names, end to end.
    pub fn text(&self) -> &str {
        self.names.text()
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter()
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<usize> {
        self.find_hashed(name, self.hasher.hash_one(name) as u32)
    }

    #[inline]
    fn find_hashed(&self, name: &str, hash: u32) -> Option<usize> {
        let matches =
            |&(id, stored): &(u32, u32)| stored == hash && self.names.get(id as usize) == name;
        self.table.find(widen(hash), matches).map(|&(id, _)| id as usize)
    }

    /// The number of `name`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, name: &str) -> usize {
        let hash = self.hasher.hash_one(name) as u32;
        self.find_hashed(name, hash).unwrap_or_else(|| {
            let id = self.names.len();
            self.names.push(name);
            self.table.insert_unique(widen(hash), (id as u32, hash), |&(_, hash)| widen(hash));
            id
        })
    }
}

impl<'a> FromIterator<&'a str> for Vocabulary {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let names = names.into_iter();
        let mut vocabulary =
            Self { table: HashTable::with_capacity(names.size_hint().0), ..Self::default() };
        for name in names {
            vocabulary.intern(name);
        }
        vocabulary
    }
}

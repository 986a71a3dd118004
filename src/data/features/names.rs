//! A list of names in a form that is quick to hash and compare.

use crate::data::text::strings::Strings;

/// A name of up to [`SHORT`] bytes, padded with zeros, and then its length. The key of a longer
/// name holds that name's index in a separate list, and [`LONG`] for the length.
pub(super) type Key = [u8; SHORT + 1];

pub(super) const SHORT: usize = 31;
const LONG: u8 = u8::MAX;

/// The key of `name`, if it is short.
#[inline]
pub(super) fn key_of(name: &str) -> Option<Key> {
    let mut key = [0; SHORT + 1];
    key[..SHORT].get_mut(..name.len())?.copy_from_slice(name.as_bytes());
    key[SHORT] = name.len() as u8;
    Some(key)
}

#[inline]
pub(super) fn is_long(key: &Key) -> bool {
    key[SHORT] == LONG
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub(super) keys: Vec<Key>,
    long: Strings,
}

impl Names {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.long.clear();
    }

    pub fn get(&self, index: usize) -> &str {
        let key = &self.keys[index];
        match key.get(..usize::from(key[SHORT])) {
            Some(name) => str::from_utf8(name).expect("keys are made of whole characters"),
            None => self.long.get(u64::from_le_bytes(key.as_chunks().0[0]) as usize),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, name: &str) {
        let key = self.adopt(name);
        self.keys.push(key);
    }

    /// Adds one of the names of `other`.
    #[inline]
    pub fn push_from(&mut self, other: &Self, index: usize) {
        match other.keys[index] {
            key if is_long(&key) => self.push(other.get(index)),
            key => self.keys.push(key),
        }
    }

    /// The key for `name`. A long name is stored in this list first.
    #[inline]
    pub(super) fn adopt(&mut self, name: &str) -> Key {
        key_of(name).unwrap_or_else(|| {
            let mut key = [LONG; SHORT + 1];
            key[..8].copy_from_slice(&(self.long.len() as u64).to_le_bytes());
            self.long.push(name);
            key
        })
    }
}

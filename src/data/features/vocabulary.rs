//! Numbers distinct strings.
//!
//! A lookup among many names misses the cache twice: in the hash table and at the name. So
//! [`Vocabulary::find_all`] takes a batch of names through each stage, and prefetches for the next.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::names::{Key, Names, is_long, key_of};
use crate::weights::kernels::{filled, prefetch, with_room};

/// Stands for a name that is not in the vocabulary.
pub(crate) const UNKNOWN: u32 = u32::MAX;

/// Distinct strings, numbered in order of arrival.
#[derive(Clone, Debug)]
pub(crate) struct Vocabulary {
    names: Names,
    /// Probed linearly. The length is a power of two, and over a third are free.
    slots: Vec<NameSlot>,
    hasher: RandomState,
}

/// A slot stores the hash, so that growing the table and most probes need not read the name.
#[derive(Clone, Copy, Debug)]
struct NameSlot {
    hash: u32,
    id: u32,
}

const FREE: NameSlot = NameSlot { hash: 0, id: UNKNOWN };

impl Default for Vocabulary {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

fn slots_for(names: usize) -> usize {
    (names + names * 5 / 8 + 1).next_power_of_two()
}

impl Vocabulary {
    fn with_capacity(names: usize) -> Self {
        // Prediction looks up many unknown names, whose probes are long in a crowded table.
        let slots = filled(FREE, slots_for(2 * names));
        let mut list = Names::default();
        list.keys = with_room(names);
        Self { names: list, slots, hasher: RandomState::default() }
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, id: usize) -> &str {
        self.names.get(id)
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter()
    }

    #[inline]
    fn hash(&self, key: &Key) -> u32 {
        let half = |half: usize| u128::from_ne_bytes(key.as_chunks().0[half]);
        self.hasher.hash_one((half(0), half(1))) as u32
    }

    /// The hash of `name`, and the place of its slot or of the free one that it would take.
    fn locate(&self, name: &str) -> (u32, usize) {
        let key = key_of(name);
        let hash = key.map_or_else(|| self.hasher.hash_one(name) as u32, |key| self.hash(&key));
        let is_same = |id: usize| match key {
            Some(key) => self.names.keys[id] == key,
            None => self.name(id) == name,
        };
        (hash, self.probe(hash, is_same))
    }

    /// The place of the first slot for `hash` that is free, or whose name `is_wanted`.
    #[inline]
    fn probe(&self, hash: u32, is_wanted: impl Fn(usize) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut place = hash as usize & mask;
        loop {
            let slot = self.slots[place];
            if slot.id == UNKNOWN || slot.hash == hash && is_wanted(slot.id as usize) {
                return place;
            }
            place = (place + 1) & mask;
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let id = self.slots[self.locate(name).1].id;
        (id != UNKNOWN).then_some(id as usize)
    }

    /// Writes the number of each of `names`, or [`UNKNOWN`].
    pub fn find_all(&self, names: &Names, ids: &mut Vec<u32>) {
        let (mask, known_keys) = (self.slots.len() - 1, &self.names.keys[..]);
        ids.clear();
        ids.extend(names.keys.iter().map(|key| {
            let hash = self.hash(key);
            prefetch(self.slots.as_ptr().wrapping_add(hash as usize & mask));
            hash
        }));
        for id in ids.iter_mut() {
            *id = self.slots[self.probe(*id, |_| true)].id;
            let key = known_keys.as_ptr().wrapping_add(known_keys.len().min(*id as usize));
            prefetch(key);
            prefetch(key.wrapping_add(1).cast::<u8>().wrapping_sub(1));
        }
        for (index, (id, key)) in ids.iter_mut().zip(&names.keys).enumerate() {
            if is_long(key) || known_keys.get(*id as usize).unwrap_or(key) != key {
                *id = self.find(names.get(index)).map_or(UNKNOWN, |id| id as u32);
            }
        }
    }

    /// The number of `name`, which is added if it is new.
    pub fn intern(&mut self, name: &str) -> usize {
        self.intern_at(self.locate(name), |list| list.push(name))
    }

    /// As [`intern`](Self::intern), for one of `names`. It reuses that name's key.
    pub fn intern_from(&mut self, names: &Names, index: usize) -> usize {
        let key = &names.keys[index];
        if is_long(key) {
            return self.intern(names.get(index));
        }
        let hash = self.hash(key);
        let place = self.probe(hash, |id| self.names.keys[id] == *key);
        self.intern_at((hash, place), |list| list.keys.push(*key))
    }

    #[inline]
    fn intern_at(&mut self, (hash, place): (u32, usize), push: impl FnOnce(&mut Names)) -> usize {
        if self.slots[place].id != UNKNOWN {
            return self.slots[place].id as usize;
        }
        let len = self.len();
        push(&mut self.names);
        self.slots[place] = NameSlot { hash, id: len as u32 };
        if slots_for(len + 1) > self.slots.len() {
            let old = std::mem::replace(&mut self.slots, filled(FREE, slots_for(len + 1)));
            for slot in old.into_iter().filter(|slot| slot.id != UNKNOWN) {
                let place = self.probe(slot.hash, |_| false);
                self.slots[place] = slot;
            }
        }
        len
    }

    /// Renumbers the names, so that name `order[i]` gets number i. `new_ids` is the inverse of
    /// `order`.
    pub fn reorder(&mut self, order: &[usize], new_ids: &[u32]) {
        self.names.keys = order.iter().map(|&id| self.names.keys[id]).collect();
        for slot in self.slots.iter_mut().filter(|slot| slot.id != UNKNOWN) {
            slot.id = new_ids[slot.id as usize];
        }
    }
}

impl<'a> FromIterator<&'a str> for Vocabulary {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let names = names.into_iter();
        let mut vocabulary = Self::with_capacity(names.size_hint().0);
        for name in names {
            vocabulary.intern(name);
        }
        vocabulary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Among this many names, some 32-bit hashes collide. Both short and long names occur.
    #[test]
    fn batches_find_exactly_the_names_that_were_added() {
        let name = |index: usize| format!("{}{}", "é".repeat(index % 20), index / 2);
        let known: Vec<String> = (0..300_000).map(|index| name(2 * index)).collect();
        let vocabulary: Vocabulary = known.iter().map(String::as_str).collect();
        let (mut asked, mut ids) = (Names::default(), Vec::new());
        (0..600_000).for_each(|index| asked.push(&name(index)));
        asked.push("0\0");
        vocabulary.find_all(&asked, &mut ids);
        let expected = (0..600_000).map(|index| if index % 2 == 0 { index / 2 } else { UNKNOWN });
        assert!(ids.into_iter().eq(expected.chain([UNKNOWN])));
    }
}

//! Numbers names, and counts how often each occurs.

use std::cmp::Reverse;

use crate::SparseRows;
use crate::data::{Names, UNKNOWN, Vocabulary};

#[derive(Clone, Debug, Default)]
pub(crate) struct CountedNames {
    pub names: Vocabulary,
    counts: Vec<u32>,
}

impl CountedNames {
    pub fn add(&mut self, name: &str) -> usize {
        let id = self.names.intern(name);
        self.count_any(id)
    }

    /// Counts a name by its number, which may be new.
    fn count_any(&mut self, id: usize) -> usize {
        if id == self.counts.len() {
            self.counts.push(0);
        }
        self.counts[id] = self.counts[id].saturating_add(1);
        id
    }

    pub fn add_all(&mut self, names: &Names, ids: &mut Vec<u32>) {
        self.names.find_all(names, ids);
        for (index, id) in ids.iter_mut().enumerate() {
            *id = if *id == UNKNOWN {
                let new = self.names.intern_from(names, index);
                self.count_any(new) as u32
            } else {
                self.count(*id)
            };
        }
    }

    /// Counts a known name, and returns its number.
    #[inline]
    pub fn count(&mut self, id: u32) -> u32 {
        self.counts[id as usize] = self.counts[id as usize].saturating_add(1);
        id
    }

    /// Counts the names in `rows` again for each copy after the first, with `copies` rounded up.
    pub fn count_copies(&mut self, rows: &SparseRows, copies: f64) {
        if copies > 1.0 {
            let further = copies.ceil() as u32 - 1;
            for (id, _) in (0..rows.num_rows()).flat_map(|row| rows.entries(row)) {
                self.counts[id] = self.counts[id].saturating_add(further);
            }
        }
    }

    pub fn count_of(&self, id: usize) -> usize {
        self.counts[id] as usize
    }

    /// Each name as often as it was counted.
    pub fn occurrences(&self) -> impl Iterator<Item = &str> {
        self.names
            .names()
            .zip(&self.counts)
            .flat_map(|(name, &count)| std::iter::repeat_n(name, count as usize))
    }

    /// Puts the most frequent first, and returns each old number's new one.
    pub fn sort_by_frequency(&mut self) -> Vec<u32> {
        let mut order: Vec<usize> = (0..self.counts.len()).collect();
        order.sort_by_key(|&id| Reverse(self.counts[id]));
        let mut new_number = vec![0; order.len()];
        for (rank, &id) in order.iter().enumerate() {
            new_number[id] = rank as u32;
        }
        self.names.reorder(&order, &new_number);
        self.counts = order.iter().map(|&id| self.counts[id]).collect();
        new_number
    }

    /// Keeps the names that pass `keep`. Returns the new number of each old one, if it is kept.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) -> Vec<Option<usize>> {
        let old = std::mem::take(self);
        let renumber = |(name, count): (&str, u32)| {
            keep(name).then(|| {
                self.counts.push(count);
                self.names.intern(name)
            })
        };
        old.names.names().zip(old.counts).map(renumber).collect()
    }

    /// Drops the names that occur fewer than `least` times, and returns how many are left. The
    /// names must be sorted by frequency.
    pub fn drop_below(&mut self, least: usize) -> usize {
        self.counts.retain(|&count| count as usize >= least);
        self.names = self.names.names().take(self.counts.len()).collect();
        self.counts.len()
    }
}

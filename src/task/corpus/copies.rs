//! Finds duplicate examples, so that no held-out example has a copy among the training examples.
//!
//! Equal rows of a table with few categories do not count as copies. They recur by chance, and will
//! recur in new data too.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::encoded::EncodedExample;
use crate::task::{Corpus, TaskKind};

/// With fewer than `FEW` distinct examples, which occur `OFTEN` times on average, new data will
/// repeat them too.
const FEW: usize = 20;
const OFTEN: usize = 3;

/// The frequencies of a table's values are taken from about this many rows.
const SAMPLE_ROWS: usize = 1000;

pub(crate) struct Copies {
    /// For each example, the first one with the same features.
    pub originals: Vec<usize>,
    /// The number of examples that are not copies of earlier ones, over all ranks.
    pub distinct: usize,
    /// The n in the default λ: the distinct examples, plus the repeats that are explained by
    /// chance.
    pub independent: f64,
}

impl Copies {
    /// The examples that are not copies of earlier ones.
    pub fn firsts(&self) -> impl Iterator<Item = usize> {
        (0..self.originals.len()).filter(|&index| self.originals[index] == index)
    }
}

impl Corpus {
    pub(crate) fn copies(&self) -> Copies {
        let all_distinct = |independent| Copies {
            originals: (0..self.examples.iter().filter(|example| !example.is_sample).count())
                .collect(),
            distinct: self.num_examples(),
            independent,
        };
        if self.ranks.is_some() {
            return all_distinct(self.num_examples() as f64);
        }
        let mut firsts = HashMap::default();
        let first = |(index, example)| *firsts.entry(hash(example)).or_insert(index);
        let mut originals = Vec::from_iter(self.examples.iter().enumerate().map(first));
        let total: f64 = self.examples.iter().map(occurrences).sum();
        let recur = firsts.len() < FEW && total >= (OFTEN * firsts.len()) as f64;
        if recur || firsts.len() as f64 == total {
            return all_distinct(total);
        }
        let is_table = self.kind != TaskKind::Sequence;
        let (is_expected, mut independent) = (is_table.then(|| expected_rows(&self.examples)), 0.0);
        for (index, (original, example)) in originals.iter_mut().zip(&self.examples).enumerate() {
            let is_repeated = *original != index || example.copies > 1.0;
            if is_repeated && is_expected.as_ref().is_some_and(|is_expected| is_expected(example)) {
                *original = index;
                independent += occurrences(example);
            } else if *original == index {
                independent += 1.0;
            }
        }
        let copies = Copies { originals, distinct: 0, independent };
        Copies { distinct: copies.firsts().count(), ..copies }
    }
}

/// How often an example was observed. A fraction of a copy counts as once.
fn occurrences(example: &EncodedExample) -> f64 {
    example.copies.max(1.0)
}

fn hash(example: &EncodedExample) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    example.features.hash_into(&mut hasher);
    hasher.finish()
}

/// A test of whether a row is expected at least once by chance, if the columns were independent.
fn expected_rows(rows: &[EncodedExample]) -> impl Fn(&EncodedExample) -> bool {
    let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS));
    let total: f64 = rows.iter().map(occurrences).sum();
    let share = sample.clone().map(occurrences).sum::<f64>().recip();
    let mut shares = HashMap::<_, f64>::default();
    for row in sample {
        for (attribute, value) in row.features.entries(0) {
            *shares.entry((attribute, value.to_bits())).or_default() += occurrences(row) * share;
        }
    }
    move |row| {
        let mut expected = total;
        row.features.entries(0).all(|(attribute, value)| {
            expected *= shares.get(&(attribute, value.to_bits())).unwrap_or(&0.0);
            expected >= 1.0
        })
    }
}

//! Finds the examples that are copies of each other, so that none is tested on itself.
//!
//! In a table of a few categories, equal rows are no copies: they recur by chance, and will in new data too.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::examples::EncodedExample;
use crate::task::{Corpus, TaskKind};

/// If so few different examples come so often on average, new data will have the same ones.
const FEW: usize = 20;
const OFTEN: usize = 3;

/// The frequencies of a table's values are taken from about this many rows.
const SAMPLE_ROWS: usize = 1000;

pub(crate) struct Copies {
    /// For each example, the first one with the same features.
    pub originals: Vec<usize>,
    /// The number of examples that are their own originals, on all ranks of any cluster.
    pub distinct: usize,
}

impl Copies {
    /// The examples that are their own originals.
    pub fn firsts(&self) -> impl Iterator<Item = usize> {
        (0..self.originals.len()).filter(|&index| self.originals[index] == index)
    }
}

impl Corpus {
    pub(crate) fn copies(&self) -> Copies {
        let own = || Copies {
            originals: (0..self.examples.iter().filter(|own| !own.is_sample).count()).collect(),
            distinct: self.num_examples(),
        };
        if self.ranks.is_some() {
            return own();
        }
        let mut firsts = HashMap::default();
        let first = |(index, example)| *firsts.entry(hash(example)).or_insert(index);
        let mut originals = Vec::from_iter(self.examples.iter().enumerate().map(first));
        let recur = firsts.len() < FEW && originals.len() >= OFTEN * firsts.len();
        if recur || firsts.len() == originals.len() {
            return own();
        }
        if self.kind != TaskKind::Sequence {
            let is_expected = expected_rows(&self.examples);
            for (index, original) in originals.iter_mut().enumerate() {
                if *original != index && is_expected(&self.examples[index]) {
                    *original = index;
                }
            }
        }
        let copies = Copies { originals, distinct: 0 };
        Copies { distinct: copies.firsts().count(), ..copies }
    }
}

fn hash(example: &EncodedExample) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    example.features.hash_into(&mut hasher);
    hasher.finish()
}

/// Whether one such row or more would be expected if the columns were independent.
fn expected_rows(rows: &[EncodedExample]) -> impl Fn(&EncodedExample) -> bool {
    let (sample, total) =
        (rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS)), rows.len() as f64);
    let (share, mut shares) = ((sample.len() as f64).recip(), HashMap::<_, f64>::default());
    for (attribute, value) in sample.flat_map(|row| row.features.entries(0)) {
        *shares.entry((attribute, value.to_bits())).or_default() += share;
    }
    move |row| {
        let mut expected = total;
        row.features.entries(0).all(|(attribute, value)| {
            expected *= shares.get(&(attribute, value.to_bits())).unwrap_or(&0.0);
            expected >= 1.0
        })
    }
}

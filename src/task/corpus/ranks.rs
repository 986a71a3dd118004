//! The part of a corpus that one rank of a cluster keeps.
//!
//! Every rank reads all sentences, so all ranks number the names alike. Besides its share, each
//! keeps the same random sample of the whole corpus, so all ranks compute the same feature scales.

use rand::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::encoded::EncodedExample;

use crate::cluster::Cluster;
use crate::{Error, Result};

/// The sample is thinned out to at most this many features. Below that it has every example.
const SAMPLE_FEATURES: usize = 1 << 21;

#[derive(Clone, Debug)]
pub(crate) struct Ranks {
    pub cluster: Cluster,
    /// The numbers of examples and of items, over all ranks.
    pub examples: usize,
    pub items: usize,
    /// The examples whose random key is at most `max_key`, with their keys. They move to the corpus
    /// when it is built.
    sample: Vec<(u32, EncodedExample)>,
    max_key: u32,
    features: usize,
}

impl Ranks {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self {
            cluster: cluster.clone(),
            examples: 0,
            items: 0,
            sample: Vec::new(),
            max_key: u32::MAX,
            features: 0,
        }
    }

    /// Counts an example of this many `items`, and gives it back if it is this rank's.
    pub(super) fn assign(
        &mut self,
        example: EncodedExample,
        items: usize,
    ) -> Option<EncodedExample> {
        let position = self.examples;
        (self.examples, self.items) = (position + 1, self.items + items);
        // Sample at random, since taking every n-th example could miss a whole class. The first
        // example is always kept.
        let key = if position == 0 {
            0
        } else {
            Xoshiro256PlusPlus::seed_from_u64(position as u64).next_u32()
        };
        if key <= self.max_key {
            self.features += example.features.num_entries();
            self.sample.push((key, EncodedExample { is_sample: true, ..example.clone() }));
        }
        while self.features > SAMPLE_FEATURES && self.max_key > 0 && self.sample.len() > 1 {
            self.max_key /= 2;
            self.sample.retain(|entry| entry.0 <= self.max_key);
            self.features = self.sample.iter().map(|entry| entry.1.features.num_entries()).sum();
        }
        (position % self.cluster.size() == self.cluster.rank()).then_some(example)
    }

    /// Fails unless all ranks have read the same, and each has something to learn from. It is collective.
    pub(super) fn check(&self, name: &str, checksum: u32, marks: &[String]) -> Result<()> {
        let Self { cluster, examples, .. } = self;
        cluster.check_same(
            &[checksum.into()],
            &format!("{name}: the ranks have read different data"),
        )?;
        let cause = if *examples < cluster.size() {
            format!("there are {examples} examples for {} ranks", cluster.size())
        } else if !marks.is_empty() {
            format!("`{}` marks tokens without a label, and a cluster needs every label", marks[0])
        } else {
            return Ok(());
        };
        Err(Error::file(name, cause))
    }

    /// Puts the sample before this rank's `examples`.
    pub(super) fn prepend_sample(&mut self, examples: &mut Vec<EncodedExample>) {
        examples.splice(..0, std::mem::take(&mut self.sample).into_iter().map(|entry| entry.1));
    }
}

/// The examples that feature scales are computed from: the shared sample on a cluster, and
/// otherwise all.
pub(crate) fn sample_of(examples: &[EncodedExample]) -> &[EncodedExample] {
    match examples.partition_point(|example| example.is_sample) {
        0 => examples,
        len => &examples[..len],
    }
}

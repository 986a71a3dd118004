//! The order in which examples are visited.

use serde::{Deserialize, Serialize};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    pub len: usize,
    pub generator: Xoshiro256PlusPlus,
}

impl Default for Order {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl Order {
    pub fn new(len: usize, seed: u64) -> Self {
        Self { len, generator: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Every example once, in a new random order.
    pub fn shuffled(&mut self) -> Vec<usize> {
        let mut indices: Vec<usize> = (0..self.len).collect();
        indices.shuffle(&mut self.generator);
        indices
    }
}

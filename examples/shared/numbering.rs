//! Numbers features by a hash of their template and values.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use structmin::{Result, SparseRows};

pub fn key(template: usize, values: impl Hash) -> u64 {
    FixedState::default().hash_one((template, values))
}

/// The keys of these templates, each of which is a value or a tuple of them.
macro_rules! keys {
    ($($values:expr),+ $(,)?) => {{
        let mut template = 100 * line!() as usize;
        [$({
            template += 1;
            $crate::shared::numbering::key(template, $values)
        }),+]
    }};
}
pub(crate) use keys;

pub struct Numbering(HashMap<u64, usize>);

impl Numbering {
    /// Numbers the keys that occur at least `least` times, as they get there.
    pub fn new(keys: impl IntoIterator<Item = u64>, least: usize) -> Self {
        let (mut counts, mut numbers) = (HashMap::default(), HashMap::default());
        for key in keys {
            let count = counts.entry(key).or_insert(0);
            *count += 1;
            if *count == least {
                numbers.insert(key, numbers.len());
            }
        }
        Self(numbers)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A row for each list of keys, without those that have no number.
    pub fn rows<K: IntoIterator<Item = u64>>(
        &self,
        items: impl IntoIterator<Item = K>,
    ) -> Result<SparseRows> {
        let mut rows = SparseRows::new();
        for keys in items {
            rows.push_row(keys.into_iter().filter_map(|key| Some((*self.0.get(&key)?, 1.0))))?;
        }
        Ok(rows)
    }
}

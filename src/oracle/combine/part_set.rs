//! A set of parts.

use std::ops::Range;
use std::sync::Arc;

use crate::{Parts, Result, check};

/// Stored as ranges, since a constraint often names all but one of an item's labels.
#[derive(Clone, Debug, Default)]
pub(super) struct PartSet(Arc<[Range<usize>]>);

impl PartSet {
    pub fn new(parts: impl IntoIterator<Item = usize>, num_parts: usize) -> Result<Self> {
        let (mut parts, mut runs) = (Vec::from_iter(parts), Vec::<Range<usize>>::new());
        parts.sort_unstable();
        for part in parts {
            check::index("part", part, num_parts)?;
            match runs.last_mut() {
                Some(run) if part <= run.end => run.end = part + 1,
                _ => runs.push(part..part + 1),
            }
        }
        Ok(Self(runs.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().cloned().flatten()
    }

    pub fn contains(&self, part: usize) -> bool {
        let run = self.0.get(self.0.partition_point(|run| run.end <= part));
        run.is_some_and(|run| run.contains(&part))
    }

    pub fn add_to(&self, scores: &mut [f64], amount: f64) {
        for run in self.0.iter() {
            scores[run.clone()].iter_mut().for_each(|score| *score += amount);
        }
    }

    /// The sum of its parts' values in an output.
    pub fn count(&self, parts: &Parts) -> f64 {
        parts.iter().filter(|entry| self.contains(entry.0)).fold(0.0, |sum, entry| sum + entry.1)
    }

    /// The expected sum of its parts' values.
    pub fn expected_count(&self, marginals: &[f64]) -> f64 {
        self.0.iter().map(|run| marginals[run.clone()].iter().sum::<f64>()).sum()
    }
}

//! The sparse vector that describes an output.

use crate::{Result, check};

/// The parts Φ(y) of an output: a sparse vector whose dot product with the part scores is the
/// output's score. Entries with the same index add up.
///
/// ```
/// let mut parts = structmin::Parts::new();
/// parts.push(0, 1.0);
/// parts.push(2, 0.5);
/// assert_eq!(parts.dot(&[3.0, 9.0, 4.0])?, 5.0);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parts {
    entries: Vec<(usize, f64)>,
}

impl Parts {
    /// An empty vector.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `value` to part `index`.
    #[inline]
    pub fn push(&mut self, index: usize, value: f64) {
        self.entries.push((index, value));
    }

    /// Removes all entries and keeps the allocation.
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// The `(index, value)` entries, in the order they were pushed.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, f64)> + '_ {
        self.entries.iter().copied()
    }

    /// The dot product with `scores`. Fails if an index lies outside them.
    pub fn dot(&self, scores: &[f64]) -> Result<f64> {
        self.iter().try_fold(0.0, |sum, (index, value)| {
            check::index("part", index, scores.len())?;
            // An absent part may be a forbidden one, and 0 · −∞ is NaN.
            Ok(if value == 0.0 { sum } else { sum + value * scores[index] })
        })
    }

    /// Subtracts `other`. Equal entries at the same position, which are most of them, are dropped
    /// at once.
    pub(crate) fn subtract(&mut self, other: &Self) {
        let len = self.entries.len();
        self.entries.resize(len + other.entries.len(), (0, 0.0));
        let (mut kept, mut added) = (0, len);
        for place in 0..len.max(other.entries.len()) {
            let (ours, theirs) =
                (self.entries[..len].get(place).copied(), other.entries.get(place).copied());
            if ours != theirs {
                if let Some(ours) = ours {
                    self.entries[kept] = ours;
                    kept += 1;
                }
                if let Some((index, value)) = theirs {
                    self.entries[added] = (index, -value);
                    added += 1;
                }
            }
        }
        self.entries.truncate(added);
        self.entries.drain(kept..len);
    }

    pub(crate) fn scale(&mut self, factor: f64) {
        self.entries.iter_mut().for_each(|(_, value)| *value *= factor);
    }

    /// Adds `scale` times this vector to `dense`. Fails if an index lies outside it.
    pub fn add_to(&self, dense: &mut [f64], scale: f64) -> Result<()> {
        for (index, value) in self.iter() {
            check::index("part", index, dense.len())?;
            dense[index] += scale * value;
        }
        Ok(())
    }
}

impl Extend<(usize, f64)> for Parts {
    fn extend<I: IntoIterator<Item = (usize, f64)>>(&mut self, entries: I) {
        self.entries.extend(entries);
    }
}

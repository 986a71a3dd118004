//! The range to which an attribute's values are clipped, in training and in prediction.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::data::Vocabulary;
use crate::{Result, SparseRows, check};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub attribute: String,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Limits {
    named: Vec<Limit>,
    ranges: HashMap<usize, (f64, f64)>,
    /// The attributes whose range lacks zero, with what an absent one becomes.
    absent: Vec<(usize, f64)>,
}

impl Limits {
    /// For features that are numbered by `attributes`.
    pub fn new(named: Vec<Limit>, attributes: &Vocabulary) -> Result<Self> {
        let mut limits = Self::default();
        for &Limit { ref attribute, low, high } in &named {
            check::parameter("a lower limit", low, low <= high, "at most the upper one")?;
            if let Some(feature) = attributes.find(attribute) {
                limits.ranges.insert(feature, (low, high));
                limits
                    .absent
                    .extend((low > 0.0 || high < 0.0).then(|| (feature, 0f64.clamp(low, high))));
            }
        }
        Ok(Self { named, ..limits })
    }

    pub fn named(&self) -> &[Limit] {
        &self.named
    }

    /// Clips the first `items` of the rows.
    pub fn clip(&self, rows: &mut SparseRows, items: usize) -> Result<()> {
        if self.ranges.is_empty() {
            return Ok(());
        }
        let (old, mut row) = (std::mem::take(rows), Vec::new());
        for item in 0..old.num_rows() {
            row.extend(old.entries(item).map(|(feature, value)| match self.ranges.get(&feature) {
                Some(&(low, high)) => (feature, value.clamp(low, high)),
                None => (feature, value),
            }));
            let is_absent = |entry: &&(usize, f64)| {
                item < items && !old.row(item).indices.contains(&(entry.0 as u32))
            };
            row.extend(self.absent.iter().filter(is_absent));
            rows.push_row(row.drain(..))?;
        }
        rows.shrink();
        Ok(())
    }
}

//! Clips outliers to an attribute's usual range, in training and in prediction.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::data::Vocabulary;
use crate::{Result, SparseRows, check};

/// The usual range of one attribute's values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ValueLimit {
    pub attribute: String,
    pub low: f64,
    pub high: f64,
    /// Values beyond the range, in ascending order, with what each becomes. Between them the map is linear.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub knots: Vec<[f64; 2]>,
}

impl ValueLimit {
    fn apply(&self, value: f64) -> f64 {
        let clipped = value.clamp(self.low, self.high);
        if clipped == value {
            return value;
        }
        let (before, after) =
            self.knots.split_at(self.knots.partition_point(|knot| knot[0] < value));
        let is_on_this_side = |knot: &&[f64; 2]| (knot[0] > self.high) == (value > self.high);
        match (before.last().filter(is_on_this_side), after.first().filter(is_on_this_side)) {
            (Some([from, low]), Some([to, high])) => {
                low + (high - low) * ((value - from) / (to - from))
            }
            (Some(knot), None) | (None, Some(knot)) => knot[1],
            (None, None) => clipped,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ValueLimits {
    named: Vec<ValueLimit>,
    /// The place in `named` of each feature's limit.
    places: HashMap<usize, usize>,
    /// The attributes whose range excludes zero, each with the value that an absent one is clipped
    /// to.
    absent: Vec<(usize, f64)>,
}

impl ValueLimits {
    /// Looks up the attribute of each limit in `attributes`.
    pub fn new(named: Vec<ValueLimit>, attributes: &Vocabulary) -> Result<Self> {
        let mut limits = Self::default();
        for (place, limit) in named.iter().enumerate() {
            let &ValueLimit { ref attribute, low, high, .. } = limit;
            check::parameter("a lower limit", low, low <= high, "at most the upper one")?;
            if let Some(feature) = attributes.find(attribute) {
                limits.places.insert(feature, place);
                limits
                    .absent
                    .extend((low > 0.0 || high < 0.0).then(|| (feature, limit.apply(0.0))));
            }
        }
        Ok(Self { named, ..limits })
    }

    pub fn named(&self) -> &[ValueLimit] {
        &self.named
    }

    /// Clips the first `items` of the rows.
    pub fn clip(&self, rows: &mut SparseRows, items: usize) -> Result<()> {
        if self.places.is_empty() {
            return Ok(());
        }
        let (old, mut row) = (std::mem::take(rows), Vec::new());
        for item in 0..old.num_rows() {
            row.extend(old.entries(item).map(|(feature, value)| match self.places.get(&feature) {
                Some(&place) => (feature, self.named[place].apply(value)),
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

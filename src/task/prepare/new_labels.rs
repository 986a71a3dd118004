//! Lets a continued model learn the labels that it lacked.
//!
//! The inherited weights are regularised strongly, but the earlier examples say nothing about a new
//! label. So each row of weights gets a second row for the new labels only. Its feature values are
//! scaled up, which cancels the extra regularisation.

use crate::model::SparseLinear;
use crate::task::corpus::encoded::EncodedExample;
use crate::task::{Corpus, Predictor};
use crate::weights::pattern::Pattern;
use crate::{Result, SparseRows};

pub(super) struct NewLabels {
    columns: Vec<usize>,
    /// The number of first rows. The second ones follow them in the same order.
    pub rows: usize,
    /// The factor on the feature values of a second row.
    pub gain: f64,
}

impl NewLabels {
    /// `None` if `base` has all the labels.
    pub fn of(corpus: &Corpus, base: &Predictor, rows: usize, penalty_factor: f64) -> Option<Self> {
        let labels = (0..).zip(corpus.labels.names());
        let columns = Vec::from_iter(
            labels.filter(|(_, name)| base.labels.find(name).is_none()).map(|label| label.0),
        );
        (!columns.is_empty()).then(|| Self { columns, rows, gain: (penalty_factor - 1.0).sqrt() })
    }

    pub fn add_rows(&self, examples: &mut [EncodedExample]) -> Result<()> {
        for example in examples {
            let old = std::mem::replace(&mut example.features, SparseRows::new());
            for item in 0..old.num_rows() {
                let second =
                    old.entries(item).map(|(row, value)| (self.rows + row, self.gain * value));
                example.features.push_row(old.entries(item).chain(second))?;
            }
        }
        Ok(())
    }

    /// Restricts the second rows of `model` to the new labels. `sizes` are the first rows'
    /// multiplicities.
    pub fn restrict(&self, model: SparseLinear, mut sizes: Vec<u32>) -> SparseLinear {
        let mut pattern = Pattern::new(model.storage().shape, self.rows);
        for row in self.rows..2 * self.rows {
            self.columns.iter().for_each(|&column| pattern.push(row, column));
        }
        sizes.resize(self.rows, 1);
        model.with_multiplicities(sizes.repeat(2)).with_pattern(pattern)
    }
}

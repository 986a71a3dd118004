//! Makes a model smaller by dropping its weakest weights.

use crate::task::Predictor;
use crate::task::limits::ValueLimits;
use crate::weights::matrix::WeightMatrix;

impl Predictor {
    /// Keeps only the `count` weights of attributes that are largest in size, and all transitions
    /// and biases. Attributes that lose all their weights are dropped. The record of the
    /// [training](Self::training) still describes the model as it was trained.
    ///
    /// The log loss leaves almost no weight at zero, so its models gain most. Sizes compare well
    /// only between attributes of one scale, as in text.
    #[must_use]
    pub fn pruned(self, count: usize) -> Self {
        let attributes = self.attributes.len();
        let sizes_of = |row| self.weights.row(row).map(|(_, weight)| weight.abs());
        let mut sizes = Vec::from_iter((0..attributes).flat_map(sizes_of));
        if sizes.len() <= count {
            return self;
        }
        let (larger, &mut cut, _) = sizes.select_nth_unstable_by(count, |a, b| b.total_cmp(a));
        // Among equal weights, those of frequent attributes come first and stay.
        let mut ties_left = larger.iter().filter(|&&size| size == cut).count();
        let mut is_kept = |&(_, weight): &(usize, f64)| {
            let is_kept_tie = weight.abs() == cut && ties_left > 0;
            ties_left -= usize::from(is_kept_tie);
            weight.abs() > cut || is_kept_tie
        };
        let (mut names, mut rows) = (Vec::new(), Vec::new());
        for (row, name) in self.attributes.names().enumerate() {
            let kept = Vec::from_iter(self.weights.row(row).filter(&mut is_kept));
            if !kept.is_empty() {
                names.push(name);
                rows.push(kept);
            }
        }
        rows.extend(
            (attributes..self.weights.num_rows()).map(|row| self.weights.row(row).collect()),
        );
        let (shape, attributes) =
            (self.structure().shape(names.len()), names.into_iter().collect());
        let weights =
            shape.and_then(|shape| WeightMatrix::new(shape, |row, out| out.extend(&rows[row])));
        match (weights, ValueLimits::new(self.limits.named().to_vec(), &attributes)) {
            (Ok(weights), Ok(limits)) => {
                Self { attributes, index: Default::default(), weights, limits, ..self }
            }
            // Only a lack of memory can get here.
            _ => self,
        }
    }
}

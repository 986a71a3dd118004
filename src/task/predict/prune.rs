//! Makes a model smaller by dropping its weakest weights.

use crate::task::Predictor;

impl Predictor {
    /// Keeps only the `count` weights of attributes that are largest in size, and all transitions
    /// and biases. Attributes that lose all their weights are dropped. The record of the
    /// [training](Self::training) still describes the model as it was trained.
    ///
    /// The log loss leaves almost no weight at zero, so its models gain most. Sizes compare well
    /// only between attributes of one scale, as in text.
    #[must_use]
    pub fn pruned(self, count: usize) -> Self {
        let width = self.labels.len();
        let (rows, last_rows) = self.weights.split_at(self.attributes.len() * width);
        let mut sizes: Vec<f64> = rows.iter().map(|w| w.abs()).filter(|&size| size > 0.0).collect();
        if sizes.len() <= count {
            return self;
        }
        let (larger, &mut cut, _) = sizes.select_nth_unstable_by(count, |a, b| b.total_cmp(a));
        // Among equal weights, those of frequent attributes come first and stay.
        let mut ties_left = larger.iter().filter(|&&size| size == cut).count();
        let mut keep = |&weight: &f64| {
            let is_kept_tie = weight.abs() == cut && ties_left > 0;
            ties_left -= usize::from(is_kept_tie);
            if weight.abs() > cut || is_kept_tie { weight } else { 0.0 }
        };
        let (mut names, mut weights) = (Vec::new(), Vec::new());
        for (name, row) in self.attributes.names().zip(rows.chunks_exact(width)) {
            let start = weights.len();
            weights.extend(row.iter().map(&mut keep));
            if weights[start..].iter().any(|&weight| weight != 0.0) {
                names.push(name);
            } else {
                weights.truncate(start);
            }
        }
        weights.extend_from_slice(last_rows);
        Self { attributes: names.into_iter().collect(), weights, ..self }
    }
}

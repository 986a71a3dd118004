//! Finds how a task loss on listed outputs splits over their parts, if it does.

use ndarray::{Array1, Array2, Axis, aview_mut1, s};

use crate::Parts;

/// The relative size below which a squared residual or a difference of losses counts as rounding.
const ROUNDING: f64 = 1e-9;

/// A task loss as a bilinear form in the parts of the truth and of the output.
///
/// Each output's parts, with a 1 appended, are a linear combination of those of some *basis*
/// outputs. The loss splits if it equals the same combination of the losses among the basis
/// outputs.
pub(super) struct Split {
    /// Maps a vector of parts to its coefficients: one row for each basis output.
    coordinates: Array2<f64>,
    /// The losses among the basis outputs, indexed by truth and then by output.
    losses: Array2<f64>,
}

impl Split {
    /// Returns `None` if the loss does not split. `loss` takes the indices of a truth and an
    /// output.
    pub fn find(
        num_parts: usize,
        parts: &[&Parts],
        loss: &dyn Fn(usize, usize) -> f64,
    ) -> Option<Self> {
        let mut points = Array2::zeros((parts.len(), num_parts + 1));
        for (output_parts, mut point) in parts.iter().zip(points.rows_mut()) {
            output_parts
                .iter()
                .chain([(num_parts, 1.0)])
                .for_each(|(part, value)| point[part] += value);
        }
        let (mut basis, mut coordinates) = (Vec::new(), Array2::zeros((0, num_parts + 1)));
        for (index, point) in points.rows().into_iter().enumerate() {
            let (shares, mut rest) = (coordinates.dot(&point), point.to_owned());
            basis.iter().zip(&shares).for_each(|(&row, &share): (&usize, &f64)| {
                rest.scaled_add(-share, &points.row(row))
            });
            if rest.dot(&rest) > ROUNDING * point.dot(&point) {
                rest /= rest.dot(&rest);
                coordinates
                    .rows_mut()
                    .into_iter()
                    .zip(shares)
                    .for_each(|(mut row, share)| row.scaled_add(-share, &rest));
                coordinates.push(Axis(0), rest.view()).ok()?;
                basis.push(index);
            }
        }
        let losses =
            Array2::from_shape_fn((basis.len(), basis.len()), |(a, b)| loss(basis[a], basis[b]));
        let allowed = ROUNDING * losses.fold(f64::MIN_POSITIVE, |most, loss| loss.max(most));
        let shares = points.dot(&coordinates.t());
        let fits = |truth: usize| {
            let implied = shares.dot(&shares.row(truth).dot(&losses));
            implied
                .iter()
                .enumerate()
                .all(|(output, implied)| (loss(truth, output) - implied).abs() <= allowed)
        };
        (0..parts.len()).all(fits).then_some(Self { coordinates, losses })
    }

    /// Writes the costs of `split_loss`, and returns its constant.
    pub fn write_costs(&self, marginals: &[f64], costs: &mut [f64]) -> f64 {
        let point = Array1::from_iter(marginals.iter().copied().chain([1.0]));
        let all = self.coordinates.dot(&point).dot(&self.losses).dot(&self.coordinates);
        aview_mut1(costs).assign(&all.slice(s![..-1]));
        all[marginals.len()]
    }
}

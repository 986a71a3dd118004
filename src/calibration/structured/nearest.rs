//! The exact projection onto the convex hull of listed points, by Wolfe's method.

use linfa_linalg::cholesky::SolveCInplace;
use ndarray::{Array1, Array2, Axis};

use crate::calibration::search::argmax;

/// A point joins the active set if it gains more than this. Otherwise rounding would let in
/// affinely dependent points.
const GAIN: f64 = 1e-11;

/// The distribution p that maximises p·`scores` − ‖`rows`ᵀp‖²/2, for rows no longer than 1.
pub(super) fn nearest_mixture(rows: &Array2<f64>, scores: &Array1<f64>) -> Array1<f64> {
    let (mut weights, mut active) = (Array1::zeros(scores.len()), Vec::new());
    for _ in 0..20 * scores.len() {
        let gains = scores - rows.dot(&weights.dot(rows));
        let next = argmax(gains.iter().copied());
        if !active.is_empty() && gains[next] <= gains.dot(&weights) + GAIN {
            break;
        }
        active.push(next);
        // Moves towards the best point of the affine hull, and drops each weight that reaches 0.
        loop {
            let Some(target) = affine_best(rows, scores, &active) else { return weights };
            let room = |(&point, &to): (&usize, &f64)| match to < 0.0 {
                true => weights[point] / (weights[point] - to),
                false => 1.0,
            };
            let rooms = Vec::from_iter(active.iter().zip(&target).map(room));
            let first = argmax(rooms.iter().map(|room| -room));
            for (&point, to) in active.iter().zip(&target) {
                weights[point] = (weights[point] + rooms[first] * (to - weights[point])).max(0.0);
            }
            if rooms[first] >= 1.0 {
                break;
            }
            weights[active.swap_remove(first)] = 0.0;
        }
    }
    weights
}

/// The best weights of the `active` points that sum to 1, whatever their signs.
fn affine_best(rows: &Array2<f64>, scores: &Array1<f64>, active: &[usize]) -> Option<Array1<f64>> {
    let points = rows.select(Axis(0), active);
    let sides =
        Array2::from_shape_fn((active.len(), 2), |(at, side)| [scores[active[at]], 1.0][side]);
    let solved = (points.dot(&points.t()) + 1.0).solvec_into(sides).ok()?;
    let (free, shift) = (solved.column(0), solved.column(1));
    Some(&free + &shift * ((1.0 - free.sum()) / shift.sum()))
}

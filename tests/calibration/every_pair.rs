//! H of the quadratic surrogate by one quadratic program for each pair of labels, with no pruning.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, SupportedConeT};
use ndarray::{Array2, s};
use rayon::prelude::*;

/// `projection` is onto the scores, which can predict the `reachable` labels.
pub fn h(loss: &Array2<f64>, projection: &Array2<f64>, reachable: &[usize], eps: f64) -> f64 {
    let ((k, m), projected) = (loss.dim(), projection.dot(loss));
    let of_pair = |(best, prediction): (usize, usize)| {
        let regrets = &loss.row(prediction) - &loss.row(best);
        if regrets.iter().all(|&regret| regret < eps) {
            return f64::INFINITY;
        }
        // The variables are q, and z with f = P(z − Lq). Each row is at most its limit.
        let (mut rows, mut limits) = (Array2::zeros((2 + m + k, m + k)), vec![0.0; 2 + m + k]);
        rows.slice_mut(s![0, ..m]).fill(1.0);
        rows.slice_mut(s![1, ..m]).assign(&-regrets);
        (limits[0], limits[1]) = (1.0, -eps);
        rows.slice_mut(s![2..2 + m, ..m]).diag_mut().fill(-1.0);
        rows.slice_mut(s![2 + m.., ..m]).assign(&(&projected.row(prediction) - &projected));
        rows.slice_mut(s![2 + m.., m..]).assign(&(projection - &projection.row(prediction)));
        rows.mapv_inplace(|entry: f64| if entry.abs() < 1e-13 { 0.0 } else { entry });

        let hessian = CscMatrix::new_from_triplets(
            m + k,
            m + k,
            (m..m + k).collect(),
            (m..m + k).collect(),
            vec![1.0; k],
        );
        let cones = [SupportedConeT::ZeroConeT(1), SupportedConeT::NonnegativeConeT(1 + m + k)];
        let settings = DefaultSettings { verbose: false, ..DefaultSettings::default() };
        let constraints = CscMatrix::from(rows.rows());
        let mut solver = DefaultSolver::new(
            &hessian,
            &vec![0.0; m + k],
            &constraints,
            &limits,
            &cones,
            settings,
        )
        .unwrap();
        solver.solve();
        solver.solution.obj_val / k as f64
    };
    let pairs = reachable
        .par_iter()
        .flat_map_iter(|&best| reachable.iter().map(move |&other| (best, other)));
    pairs.filter(|(best, other)| best != other).map(of_pair).reduce(|| f64::INFINITY, f64::min)
}

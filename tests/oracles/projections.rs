//! Projections against an interior-point solution over listed outputs.

use approx::assert_abs_diff_eq;
use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT, ZeroConeT};
use ndarray::{Array1, Array2, Axis, aview1, concatenate};
use proptest::prelude::*;
use rand::Rng;
use structmin::Result;
use structmin::loss::{Loss, ProjectionLoss, ProjectionSmoothing, Smoothing};
use structmin::oracle::*;

use crate::cases::{generator, seeded, sequences};
use crate::distributions::{parts_matrix, some_scores};
use crate::subsets;

/// The highest ⟨weights, gains⟩ − (μ/2)‖mean parts‖² on the simplex, and those mean parts.
fn best_mixture(parts: &Array2<f64>, gains: &Array1<f64>, mu: f64) -> (f64, Array1<f64>) {
    let len = parts.nrows();
    let sparse = |matrix: Array2<f64>| {
        CscMatrix::from(&Vec::from_iter(matrix.rows().into_iter().map(|row| row.to_vec())))
    };
    let limits = sparse(concatenate![Axis(0), Array2::ones((1, len)), -Array2::<f64>::eye(len)]);
    let (sides, cones) =
        ([vec![1.0], vec![0.0; len]].concat(), [ZeroConeT(1), NonnegativeConeT(len)]);
    let settings = DefaultSettings {
        verbose: false,
        tol_gap_abs: 1e-11,
        tol_gap_rel: 1e-11,
        ..Default::default()
    };
    let square = sparse(parts.dot(&parts.t()) * mu).to_triu();
    let mut solver =
        DefaultSolver::new(&square, &(-gains).to_vec(), &limits, &sides, &cones, settings).unwrap();
    solver.solve();
    (-solver.solution.obj_val, aview1(&solver.solution.x).dot(parts))
}

fn assert_agrees<O: InferenceOracle>(
    oracle: &O,
    mut outputs: Vec<O::Output>,
    scores: &[f64],
    seed: u64,
) -> Result<()> {
    let is_allowed = |output: &O::Output| {
        parts_matrix(oracle, std::slice::from_ref(output))
            .iter()
            .zip(scores)
            .all(|(x, score)| *x == 0.0 || score.is_finite())
    };
    outputs.retain(is_allowed);
    if outputs.is_empty() {
        assert!(Projection::new(oracle, scores).is_err());
        return Ok(());
    }
    let (parts, place) =
        (parts_matrix(oracle, &outputs), generator(seed).random_range(0..outputs.len()));
    let plain =
        parts.dot(&aview1(scores).mapv(|score| if score.is_finite() { score } else { 0.0 }));
    let (truth, true_parts) = (&outputs[place], parts.row(place));
    let projection = Projection::new(oracle, scores)?;
    assert_abs_diff_eq!(
        aview1(projection.marginals()),
        best_mixture(&parts, &plain, 1.0).1,
        epsilon = 1e-4
    );
    assert!(projection.gap() < 1e-9, "{}", projection.gap());

    let augmented =
        &plain + &Array1::from_iter(outputs.iter().map(|output| oracle.task_loss(truth, output)));
    for (gains, mu, calls) in
        [(&plain, 1.0, 1000), (&plain, 1.0, 2), (&augmented, 0.7, 1000), (&augmented, 3.0, 3)]
    {
        let mut gradient = vec![0.0; scores.len()];
        let found = match mu {
            1.0 => ProjectionLoss::default().with_max_calls(calls)?.evaluate(
                oracle,
                truth,
                scores,
                &mut gradient,
            )?,
            _ => ProjectionSmoothing::default().with_max_calls(calls)?.evaluate(
                mu,
                oracle,
                truth,
                scores,
                &mut gradient,
            )?,
        };
        let (highest, mean) = best_mixture(&parts, gains, mu);
        let expected = highest - plain[place] + mu / 2.0 * true_parts.dot(&true_parts);
        assert!(
            found.value <= expected + 1e-7 && expected <= found.upper_bound + 1e-7,
            "{found:?} against {expected}"
        );
        if calls == 1000 {
            assert!(found.upper_bound - found.value < 1e-9 && found.capped == 0.0, "{found:?}");
            assert_abs_diff_eq!(aview1(&gradient), mean - true_parts, epsilon = 1e-4);
        }
        if let Some(hinge) = found.hinge {
            assert_abs_diff_eq!(
                hinge,
                gains.fold(f64::MIN, |a, b| b.max(a)) - plain[place],
                epsilon = 1e-9
            );
        }
    }
    Ok(())
}

fn all<O: TopKOracle>(oracle: &O) -> Result<Vec<O::Output>> {
    Ok(oracle
        .top_k(&vec![0.0; oracle.num_parts()], None, 1000)?
        .into_iter()
        .map(|scored| scored.output)
        .collect())
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn shipped_oracles(len in 1..5usize, size in 0..3, seed: u64) {
        // Small scores lie within the hull, where a mixture needs many outputs.
        let scores = |parts| Vec::from_iter(some_scores(parts, seed).iter().map(|score| score * 0.2f64.powi(size)));
        assert_agrees(&Candidates::new(len)?, (0..len).collect(), &scores(len), seed)?;
        assert_agrees(&LabelSets::f1(len), subsets(len), &scores(len), seed)?;
        let (matching, chain, boxes) = (Matching::new(len, 4)?, Chain::new(len, 2)?, Boxes::new(len.min(3), 2)?);
        assert_agrees(&matching, all(&matching)?, &scores(4 * len), seed)?;
        assert_agrees(&chain, sequences(len, 2), &scores(chain.num_parts()), seed)?;
        assert_agrees(&boxes, all(&boxes)?, &scores(boxes.num_parts()), seed)?;
        let cut = GraphCut::grid(2, len.min(3))?;
        let mut scores = scores(cut.num_parts());
        scores[cut.num_nodes()..].iter_mut().for_each(|edge| *edge = edge.max(0.0));
        assert_agrees(&cut, subsets(cut.num_nodes()), &scores, seed)?;
    }
}

#[test]
fn a_point_deep_in_a_large_hull_is_its_own_projection() -> Result<()> {
    let (matching, uniform) = (Matching::new(12, 12)?, [1.0 / 12.0; 144]);
    assert_abs_diff_eq!(
        Projection::new(&matching, &uniform)?.marginals(),
        &uniform[..],
        epsilon = 1e-6
    );
    Ok(())
}

//! Features and sums on which one step size for all would fail.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, Gradient, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::{Array1, Array2};
use rand::Rng;
use structmin::loss::{Hinge, L2Smoothing, LogLoss};
use structmin::model::{DenseLinear, SparseLinear};
use structmin::oracle::{Boxes, Candidates, Chain, Matching, Rect};
use structmin::problem::{Example, FiniteSum, Risk};
use structmin::solver::*;
use structmin::{Result, SparseRows};

use crate::common::*;

/// Chains of the usual sizes, whose dense features go through `distort`. It gets the example and the feature too.
pub fn dense_risk(count: usize, distort: impl Fn(usize, usize, f64) -> f64) -> ChainRisk {
    let random = &mut generator(1);
    let example = |index| {
        let (truth, mut rows) =
            (Vec::from_iter((0..3).map(|_| random.random_range(0..LABELS))), SparseRows::new());
        for &label in &truth {
            let value =
                |feature| f64::from(feature % LABELS == label) + random.random_range(-1.0..1.0);
            let values = Vec::from_iter((0..FEATURES).map(value));
            rows.push_row((0..FEATURES).map(|k| (k, distort(index, k, values[k])))).unwrap();
        }
        Example::new(rows, Chain::new(3, LABELS).unwrap(), truth)
    };
    Risk::new(chain_model(), (0..count).map(example).collect(), Hinge, 1.0 / count as f64).unwrap()
}

fn dual() -> Catalyst<WorkingSet> {
    Catalyst::new(WorkingSet::new())
}

#[test]
fn the_defaults_prove_their_gap_soon_on_awkward_features() {
    type Distortion = fn(usize, usize, f64) -> f64;
    let distortions: [(&str, Distortion); 5] = [
        ("uncentred", |_, _, x| x + 1e3),
        ("scaled", |_, k, x| x * [1e-3, 1.0, 1e3][k % 3]),
        ("both", |_, k, x| (x + 1e3) * [1e-3, 1.0, 1e3][k % 3]),
        ("with constants", |_, k, x| if k < 3 { x + 50.0 } else { 7.0 }),
        ("rare huge", |index, _, x| if index % 100 == 3 { 50.0 * x } else { x }),
    ];
    for (name, distort) in distortions {
        let hinge = dense_risk(200, distort);
        let log = hinge.with_loss(LogLoss);
        let limits = |state: TrainState| state.tolerance(1e-4).max_passes(100.0);
        let states = [
            run(hinge.clone(), dual(), limits),
            run(log.clone(), Catalyst::new(Svrg::new()), limits),
        ];
        let [on_hinge, on_log] = states.map(Result::unwrap);
        assert_eq!([on_hinge.stop(), on_log.stop()], [Some(Stop::Converged); 2], "{name}");

        // The risks themselves know nothing of the solvers' coordinates.
        let [w, v] = [&on_hinge, &on_log].map(|state| state.get_best_param().unwrap());
        assert_relative_eq!(hinge.cost(w).unwrap(), on_hinge.get_best_cost(), max_relative = 1e-10);
        assert_relative_eq!(log.cost(v).unwrap(), on_log.get_best_cost(), max_relative = 1e-10);
        let casimir =
            run(hinge, Casimir::new(L2Smoothing::default()), |s| s.max_passes(150.0)).unwrap();
        let above = casimir.get_best_cost() / on_hinge.lower_bound().unwrap();
        assert!((1.0..1.01).contains(&above), "{name}: {above}");
        let flat =
            run(log.clone(), Catalyst::new(Svrg::new()), |s| s.tolerance(1e-11).max_passes(600.0))
                .unwrap();
        let [slope, first] = [flat.get_best_param().unwrap(), &Array1::zeros(WEIGHTS)]
            .map(|at| log.gradient(at).unwrap().pow2().sum().sqrt());
        assert!(
            slope < 1e-4 * first && on_log.lower_bound().unwrap() <= flat.get_best_cost(),
            "{name}: {slope}"
        );
    }
}

#[test]
fn catalyst_keeps_up_with_its_inner_solver_where_an_output_sums_many_parts() {
    const SIDE: usize = 12;
    let random = &mut generator(3);
    let example = |_| {
        let [rows, columns] =
            [(); 2].map(|()| random.random_range(0..4)..random.random_range(7..=SIDE));
        let mut features = SparseRows::new();
        for (row, column) in ndarray::indices((SIDE, SIDE)) {
            let cue = f64::from(rows.contains(&row) && columns.contains(&column))
                + random.random_range(-8.0..8.0);
            features.push_row([(0, cue / 144.0), (1, 1.0 / 144.0)]).unwrap();
        }
        for line in 0..4 * SIDE {
            features.push_row([(2 + line / SIDE, (line % SIDE) as f64 / SIDE as f64)]).unwrap();
        }
        Example::new(
            features,
            Boxes::new(SIDE, SIDE).unwrap().with_sides(),
            Rect::new(rows, columns).unwrap(),
        )
    };
    let risk =
        Risk::new(SparseLinear::new(6, 1).unwrap(), (0..40).map(example).collect(), Hinge, 0.025)
            .unwrap();
    let limits = |state: TrainState| state.tolerance(1e-3).max_passes(200.0);
    let [outer, alone] =
        [run(risk.clone(), dual(), limits), run(risk.clone(), WorkingSet::new(), limits)]
            .map(Result::unwrap);
    assert!(
        outer.passes() <= 1.5 * alone.passes(),
        "{} against {}",
        outer.passes(),
        alone.passes()
    );
    let casimir =
        run(risk, Casimir::new(L2Smoothing::default()), |state| state.max_passes(60.0)).unwrap();
    assert_relative_eq!(casimir.get_best_cost(), alone.lower_bound().unwrap(), max_relative = 4e-3);
}

#[test]
fn separable_data_is_solved_at_a_tiny_lambda() {
    // The margin is 1 at ‖w‖² = 2 · (1/2)², so that F = λ/4.
    let example = |index: usize| {
        let x = [1.0, -1.0][index % 2] * (1.0 + (index / 2) as f64);
        Example::new(Array2::from_elem((1, 1), x), Candidates::new(2).unwrap(), index % 2)
    };
    let risk =
        Risk::new(DenseLinear::new(1, 2).unwrap(), (0..50).map(example).collect(), Hinge, 1e-7)
            .unwrap();
    let state = run(risk, dual(), |state| state.tolerance(1e-3).max_passes(60.0)).unwrap();
    assert_eq!(
        state.stop(),
        Some(Stop::Converged),
        "{} {:?}",
        state.get_best_cost(),
        state.lower_bound()
    );
    assert_relative_eq!(state.get_best_cost(), 0.25e-7, max_relative = 1e-3);
}

#[test]
fn catalyst_keeps_up_with_its_inner_solver_on_separable_data_with_faint_features() {
    const SIDE: usize = 12;
    let random = &mut generator(5);
    let example = |_| {
        let mut distances = SparseRows::new();
        for (left, right) in ndarray::indices((SIDE, SIDE)) {
            let level = if left == right { 0.0..0.8 } else { 1.0..3.0 };
            let level: f64 = random.random_range(level);
            let value =
                |k: usize| (k, level + random.random_range(-0.3..0.3) * 0.85f64.powi(k as i32));
            distances.push_row((0..40).map(value)).unwrap();
        }
        Example::new(distances, Matching::new(SIDE, SIDE).unwrap(), (0..SIDE).map(Some).collect())
    };
    let examples = (0..80).map(example).collect();
    let risk = Risk::new(SparseLinear::new(40, 1).unwrap(), examples, Hinge, 1e-3).unwrap();
    let limits = |state: TrainState| state.tolerance(1e-2).max_passes(100.0);
    let [outer, alone] = [run(risk.clone(), dual(), limits), run(risk, WorkingSet::new(), limits)]
        .map(Result::unwrap);
    assert_eq!(outer.stop(), Some(Stop::Converged));
    assert!(outer.passes() <= 2.0 * alone.passes(), "{} {}", outer.passes(), alone.passes());
}

#[test]
fn one_pass_of_the_dual_solver_comes_near_the_optimum_on_dense_features() {
    let risk = dense_risk(300, |_, _, x| x + 10.0);
    let optimum = run(risk.clone(), dual(), |state| state.tolerance(1e-3)).unwrap();
    let early = run(risk, dual(), |state| state.max_passes(2.1)).unwrap();
    let above = early.get_best_cost() / optimum.lower_bound().unwrap();
    // The pass's last iterate is at 1.76.
    assert!((1.0..1.1).contains(&above), "{above}");
}

#[test]
fn a_few_long_sequences_take_no_more_passes_than_lbfgs() {
    const LEN: usize = 200;
    let random = &mut generator(6);
    let example = |_| {
        let (mut rows, mut truth, mut label) = (SparseRows::new(), Vec::new(), 0);
        let mut noise = Array1::zeros(FEATURES);
        for _ in 0..LEN {
            if random.random_bool(0.05) {
                label = random.random_range(0..LABELS);
            }
            noise.mapv_inplace(|old: f64| 0.9 * old + random.random_range(-0.7..0.7));
            rows.push_row((0..FEATURES).map(|k| (k, noise[k] + f64::from(k % LABELS == label))))
                .unwrap();
            truth.push(label);
        }
        Example::new(rows, Chain::new(LEN, LABELS).unwrap(), truth)
    };
    let risk = Risk::new(chain_model(), (0..40).map(example).collect(), LogLoss, 2.0).unwrap();
    let limits = |state: TrainState| state.param(Array1::zeros(WEIGHTS)).tolerance(1e-3);
    let lbfgs = ArgminSolver::new(LBFGS::new(MoreThuenteLineSearch::new(), 10)).with_lambda(2.0);
    let [ours, peer] =
        [run(risk.clone(), Catalyst::new(Svrg::new()), limits), run(risk, lbfgs.unwrap(), limits)]
            .map(Result::unwrap);
    assert_relative_eq!(ours.get_best_cost(), peer.get_best_cost(), max_relative = 1e-3);
    assert!(ours.passes() <= peer.passes(), "{} {}", ours.passes(), peer.passes());
}

/// Least squares with no features that a solver could see. Its minimiser is `SCALES`' inverses.
#[derive(Clone)]
struct Hidden(Array2<f64>);

const SCALES: [f64; 5] = [1e-3, 0.1, 1.0, 10.0, 1e3];

impl FiniteSum for Hidden {
    fn num_examples(&self) -> usize {
        self.0.nrows()
    }

    fn num_weights(&self) -> usize {
        SCALES.len()
    }

    fn lambda(&self) -> f64 {
        0.0
    }

    fn example(&self, index: usize, weights: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let features = &self.0.row(index) * &ndarray::aview1(&SCALES);
        let error = features.dot(&ndarray::aview1(weights)) - self.0.row(index).sum();
        ndarray::aview_mut1(gradient).scaled_add(error, &features);
        Ok(error * error / 2.0)
    }
}

#[test]
fn each_weight_of_a_users_sum_gets_its_own_step() {
    let problem = Hidden(numbers(&mut generator(4), 500).into_shape_with_order((100, 5)).unwrap());
    let limits = |state: TrainState| state.max_passes(60.0);
    for (state, accuracy) in [
        (run(problem.clone(), Svrg::new(), limits), 1e-6),
        (run(problem.clone(), Catalyst::new(Svrg::new()), limits), 1e-6),
        (run(problem, Sgd::new(), limits), 1e-2),
    ] {
        let found = state.unwrap().into_best_param().unwrap() * ndarray::aview1(&SCALES);
        assert_relative_eq!(found, Array1::ones(5), max_relative = accuracy);
    }
}

#[test]
fn two_passes_give_a_model() {
    // At this λ the first weights have a higher objective than zero has.
    let hinge = chain_risk(1, 200, 1e-6);
    let zero = hinge
        .examples()
        .iter()
        .filter(|example| {
            example.predict(hinge.model(), &[0.0; WEIGHTS]).unwrap() == *example.truth()
        })
        .count();
    for passes in [2.0, 3.0] {
        let limits = |state: TrainState| state.max_passes(passes);
        for state in [
            run(hinge.clone(), dual(), limits),
            run(hinge.clone(), WorkingSet::new(), limits),
            run(hinge.clone(), Bcfw::new(), limits),
            run(hinge.clone(), Sgd::new(), limits),
            run(hinge.with_loss(LogLoss), Catalyst::new(Svrg::new()), limits),
        ] {
            let state = state.unwrap();
            let weights = state.get_best_param().unwrap().to_vec();
            let is_right = |example: &&Example<SparseRows, Chain>| {
                example.predict(hinge.model(), &weights).unwrap() == *example.truth()
            };
            let right = hinge.examples().iter().filter(is_right).count();
            assert!(right > 2 * zero, "{passes}: {right} against {zero}");
            assert!(state.passes() <= passes + 1e-9);
        }
    }
}

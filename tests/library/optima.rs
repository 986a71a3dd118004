//! Objectives and lower bounds against an interior-point solution of the same quadratic program.

use approx::assert_relative_eq;
use argmin::core::State;
use clarabel::algebra::CscMatrix;
use clarabel::solver::{
    DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT, SecondOrderConeT, SolverStatus,
};
use proptest::prelude::*;
use rand::Rng;
use structmin::Parts;
use structmin::loss::{Hinge, L2Smoothing, LogLoss};
use structmin::model::ScoreModel;
use structmin::oracle::InferenceOracle;
use structmin::problem::{Bounds, FiniteSum, Risk};
use structmin::solver::{Casimir, Catalyst, Schedule, Stop, Svrg, TrainState, WorkingSet};

use crate::common::*;
use crate::run_all;

/// The index, lower limit and upper limit of a weight.
pub type Limit = (usize, f64, f64);

/// min (1/n) Σ ξᵢ + (λ/2)‖w‖² + λ₁ Σ tₖ, with each ξᵢ above the violation of every output, and tₖ ≥ |wₖ|.
pub fn hinge_optimum(risk: &ChainRisk, limits: &[Limit]) -> f64 {
    rescaled_optimum(risk, limits, |_| 1.0)
}

/// The same, where an output's lead over the truth has the `factor` of its task loss.
pub fn rescaled_optimum(risk: &ChainRisk, limits: &[Limit], factor: fn(f64) -> f64) -> f64 {
    conic_optimum(risk, limits, factor, 0.0)
}

/// The hinge's, plus `strength` times the length of each row of weights.
pub fn group_lasso_optimum(risk: &ChainRisk, strength: f64) -> f64 {
    conic_optimum(risk, &[], |_| 1.0, strength)
}

fn conic_optimum(risk: &ChainRisk, limits: &[Limit], factor: fn(f64) -> f64, strength: f64) -> f64 {
    let (n, mut rows, mut sides) = (risk.num_examples(), Vec::new(), Vec::new());
    let sizes = if risk.l1() > 0.0 { WEIGHTS } else { 0 };
    let groups = if strength > 0.0 { WEIGHTS / LABELS } else { 0 };
    let unit = |index: usize, value: f64| {
        (0..WEIGHTS + n + sizes + groups)
            .map(|k| if k == index { value } else { 0.0 })
            .collect::<Vec<_>>()
    };
    for (index, example) in risk.examples().iter().enumerate() {
        let (oracle, truth) = (example.oracle(), example.truth());
        for output in sequences(truth.len(), LABELS) {
            let (mut row, mut slope) = (unit(WEIGHTS + index, -1.0), vec![0.0; oracle.num_parts()]);
            let factor = factor(oracle.task_loss(truth, &output));
            for (output, sign) in [(&output, factor), (truth, -factor)] {
                let mut parts = Parts::new();
                oracle.parts(output, &mut parts);
                parts.add_to(&mut slope, sign * example.weight()).unwrap();
            }
            chain_model().pull_back(&[], example.input(), &slope, &mut row[..WEIGHTS]).unwrap();
            rows.push(row);
            sides.push(-example.weight() * oracle.task_loss(truth, &output));
        }
    }
    for &(index, lower, upper) in limits {
        for (sign, side) in
            [(-1.0, -lower), (1.0, upper)].into_iter().filter(|(_, side)| side.is_finite())
        {
            rows.push(unit(index, sign));
            sides.push(side);
        }
    }
    for (index, sign) in (0..sizes).flat_map(|index| [(index, 1.0), (index, -1.0)]) {
        let mut row = unit(WEIGHTS + n + index, -1.0);
        row[index] = sign;
        rows.push(row);
        sides.push(0.0);
    }
    let mut cones = vec![NonnegativeConeT(rows.len())];
    for group in 0..groups {
        let members =
            [WEIGHTS + n + sizes + group].into_iter().chain(group * LABELS..(group + 1) * LABELS);
        rows.extend(members.map(|index| unit(index, -1.0)));
        sides.extend([0.0; 1 + LABELS]);
        cones.push(SecondOrderConeT(1 + LABELS));
    }
    let square: Vec<_> = (0..WEIGHTS + n + sizes + groups)
        .map(|k| unit(k, if k < WEIGHTS { risk.lambda() } else { 0.0 }))
        .collect();
    let linear = [
        vec![0.0; WEIGHTS],
        vec![1.0 / n as f64; n],
        vec![risk.l1(); sizes],
        vec![strength; groups],
    ]
    .concat();
    let settings = DefaultSettings {
        verbose: false,
        tol_gap_abs: 1e-11,
        tol_gap_rel: 1e-10,
        tol_feas: 1e-10,
        ..Default::default()
    };
    let square = CscMatrix::from(&square);
    let mut solver =
        DefaultSolver::new(&square, &linear, &CscMatrix::from(&rows), &sides, &cones, settings)
            .unwrap();
    solver.solve();
    assert!(matches!(solver.solution.status, SolverStatus::Solved | SolverStatus::AlmostSolved));
    solver.solution.obj_val
}

pub fn bounds(limits: &[Limit]) -> Bounds {
    let add = |bounds: Bounds, &(index, lower, upper): &Limit| {
        bounds.with_limit([index], lower, upper).unwrap()
    };
    limits.iter().fold(Bounds::new(), add)
}

/// Weighted examples. Every second problem has bounds, some of which exclude zero or pin a weight.
pub fn problems() -> impl Strategy<Value = (ChainRisk, Vec<Limit>)> {
    (any::<u64>(), 1..10usize, -2.0..0.5f64, any::<bool>()).prop_map(
        |(seed, n, exponent, is_bounded)| {
            let mut random = generator(seed);
            let weigh = |(index, example): (usize, structmin::problem::Example<_, _>)| {
                example.with_weight([1.0, 2.5, 1.0, 0.0][index % 4]).unwrap()
            };
            let examples = chain_examples(seed, n).into_iter().enumerate().map(weigh).collect();
            let ranges = [(0.0, f64::INFINITY), (f64::NEG_INFINITY, -0.1), (-0.1, 0.1), (0.3, 0.3)];
            let limit = |index| {
                let (lower, upper) = ranges[random.random_range(0..ranges.len())];
                (is_bounded && random.random_bool(0.4)).then_some((index, lower, upper))
            };
            let limits: Vec<Limit> = (0..WEIGHTS).filter_map(limit).collect();
            let risk = Risk::new(chain_model(), examples, Hinge, 10f64.powf(exponent)).unwrap();
            (risk.with_bounds(bounds(&limits)).unwrap(), limits)
        },
    )
}

/// Returns the highest bound and the lowest objective.
pub fn assert_consistent(results: Vec<(String, structmin::Result<TrainState>)>) -> (f64, f64) {
    let states: Vec<_> =
        results.into_iter().map(|(name, state)| (state.expect(&name), name)).collect();
    let lowest =
        states.iter().map(|(state, _)| state.get_best_cost()).fold(f64::INFINITY, f64::min);
    let bounds = states.iter().map(|(state, name)| {
        let bound = state.lower_bound().expect(name);
        assert!(bound <= lowest * (1.0 + 1e-11), "{name} proves {bound}, but {lowest} is reached");
        bound
    });
    (bounds.fold(f64::NEG_INFINITY, f64::max), lowest)
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn no_bound_exceeds_any_objective((risk, limits) in problems(), passes in 1.0..80.0) {
        let budget = |name: &str, state: TrainState| {
            (limits.is_empty() || !name.ends_with("lbfgs")).then(|| state.max_passes(passes))
        };
        let (bound, objective) = assert_consistent(run_all!(hinge_solvers, &risk, budget));
        let optimum = hinge_optimum(&risk, &limits);
        assert!((bound - 1e-9..objective + 1e-9).contains(&optimum), "{bound} {optimum} {objective}");
        assert_consistent(run_all!(smooth_solvers, &risk.with_loss(LogLoss), budget));
    }

    #[test]
    fn the_dual_solver_and_casimir_agree_with_the_quadratic_program((risk, limits) in problems()) {
        let optimum = hinge_optimum(&risk, &limits);
        let tight = |state: TrainState| state.tolerance(1e-7).max_passes(5e3);
        let top_k = run(risk.clone(), Catalyst::new(WorkingSet::new()), tight);
        for dual in [top_k.unwrap(), run(risk.clone(), Catalyst::new(WorkingSet::max_only()), tight).unwrap()] {
            assert_eq!(dual.stop(), Some(Stop::Converged));
            assert_relative_eq!(dual.get_best_cost(), optimum, max_relative = 1e-6);
            assert_relative_eq!(dual.lower_bound().unwrap(), optimum, max_relative = 1e-6);
        }
        let casimir = run(risk, Casimir::new(L2Smoothing::default()), |s| s.tolerance(5e-4).max_passes(2e5));
        assert_relative_eq!(casimir.unwrap().get_best_cost(), optimum, max_relative = 1e-3);
    }
}

#[test]
fn every_hinge_solver_approaches_the_optimum() {
    for limits in
        [vec![], (18..27).map(|index| (index, 0.0, 0.2)).chain([(0, -1.0, 0.1)]).collect()]
    {
        let risk = chain_risk(2, 40, 0.02).with_bounds(bounds(&limits)).unwrap();
        let optimum = hinge_optimum(&risk, &limits);
        let budget = |name: &str, state: TrainState| {
            (limits.is_empty() || !name.ends_with("lbfgs")).then(|| state.max_passes(800.0))
        };
        for (name, state) in run_all!(hinge_solvers, &risk, budget) {
            let excess = state.unwrap().get_best_cost() / optimum - 1.0;
            let allowed = if name == "sgd constant" { 0.15 } else { 0.03 };
            assert!((-1e-8..allowed).contains(&excess), "{name}: {excess}");
        }
    }
}

#[test]
fn without_regularisation_the_linear_program_is_solved() {
    let (risk, l2) = (chain_risk(2, 40, 0.0), L2Smoothing::default());
    let (optimum, budget) = (hinge_optimum(&risk, &[]), |state: TrainState| state.max_passes(2e3));
    for (state, accuracy) in [
        (run(risk.clone(), Catalyst::new(WorkingSet::new()), budget), 1e-6),
        (run(risk.clone(), Casimir::new(l2), budget), 1e-2),
        (run(risk.clone(), Casimir::new(l2).with_schedule(Schedule::Published), budget), 2e-2),
        (run(risk.clone(), Casimir::plain(l2), budget), 2e-2),
    ] {
        let state = state.unwrap();
        assert_relative_eq!(state.get_best_cost(), optimum, max_relative = accuracy);
        assert_eq!(state.lower_bound(), None);
    }
}

#[test]
fn huge_features_prove_no_false_bound() {
    for seed in 0..20 {
        let random = &mut generator(seed);
        let example = |label: usize| {
            let mut rows = structmin::SparseRows::new();
            rows.push_row([(label, 1e12 * random.random_range(0.5..2.0)), (3, 1.0)]).unwrap();
            structmin::problem::Example::new(
                rows,
                structmin::oracle::Chain::new(1, LABELS).unwrap(),
                vec![label],
            )
        };
        let risk =
            Risk::new(chain_model(), [0, 1, 2, 0].map(example).into(), LogLoss, 0.01).unwrap();
        // A weight of 10⁻¹⁰ on each label's own feature already gives less than this.
        for (name, state) in run_all!(smooth_solvers, &risk, |_: &str, state| Some(state)) {
            assert!(state.expect(&name).lower_bound().is_none_or(|bound| bound < 1e-9), "{name}");
        }
    }
}

#[test]
fn a_tolerance_that_sgd_cannot_prove_ends_in_a_stall() {
    let state = run(chain_risk(1, 10, 1e-3), structmin::solver::Sgd::new(), |s| s.tolerance(1e-9));
    assert_eq!(state.unwrap().stop(), Some(Stop::Stalled));
}

#[test]
fn a_named_loss_and_solver_reach_the_optimum_of_the_typed_ones() {
    use structmin::task::{TrainOptions, minimize};
    let risk = chain_risk(4, 12, 0.05).with_l1(0.01).unwrap();
    let typed = run(risk.with_loss(LogLoss), Catalyst::new(Svrg::new()), |own| own.tolerance(1e-8));
    let options =
        TrainOptions::new().with_loss("log".parse().unwrap()).with_tolerance(1e-7).unwrap();
    let optimum = typed.unwrap().get_best_cost();
    for solver in ["auto", "lbfgs"] {
        let named = options.clone().with_solver(solver.parse().unwrap());
        let (_, training) = minimize(&risk, &named, |_| {}).unwrap();
        assert!((training.objective - optimum).abs() < 1e-6, "{solver}: {training:?}");
    }
    assert!(minimize(&risk, &options.with_raw_features(), |_| {}).is_err());
}

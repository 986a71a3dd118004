//! Checkpoints of earlier releases from the solvers that only the library has. Never write them anew.
//!
//! The release of each format version saved `version-V-NAME.checkpoint` early in each run below.
//! `version-V-resumed.json` has the objective, bound, passes and weights that it resumed each to.

use std::path::{Path, PathBuf};

use approx::assert_relative_eq;
use argmin::core::{Executor, State};
use ndarray::{Array1, Array2, array};
use structmin::loss::{EntropySmoothing, Hinge, LogLoss};
use structmin::model::{Activation, DenseLinear, Identity, Network, SparseLinear};
use structmin::oracle::{Candidates, Chain};
use structmin::problem::{Bounds, Example, FiniteSum, Risk};
use structmin::solver::*;
use structmin::{Result, SparseRows, Trained};

use crate::common::{ChainRisk, around_casimir};
use crate::family::{AnySolver, lbfgs};

/// A run goes on under today's rules, and may end this much above the release that saved it.
const SLACK: f64 = 1.02;

const BUDGET: f64 = 70.0;
const LAMBDA: f64 = 0.01;

fn fixture(version: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/version-{version}-{name}"))
}

/// A checkpoint's bytes up to the end of its header, and those of the solver and its state.
pub fn split(path: &Path) -> (Vec<u8>, Vec<u8>) {
    let bytes = std::fs::read(path).unwrap();
    let content = &bytes[..bytes.len() - size_of::<u32>()];
    let mut run = &content[b"structmin-run\0\r\n".len() + size_of::<u32>()..];
    rmpv::decode::read_value(&mut run).unwrap();
    (content[..content.len() - run.len()].to_vec(), run.to_vec())
}

pub fn split_fixture(name: &str) -> (Vec<u8>, Vec<u8>) {
    split(&fixture(1, &format!("{name}.checkpoint")))
}

/// Numbers in [−1, 1] that no release of a random generator can change.
fn noise(index: usize) -> f64 {
    (index * index * 7919 % 1009) as f64 / 504.0 - 1.0
}

fn chains() -> ChainRisk {
    let example = |index: usize| {
        let truth = Vec::from_iter((0..1 + index % 3).map(|item| (index + item * item) % 3));
        let mut rows = SparseRows::new();
        for (item, label) in truth.iter().enumerate() {
            let [hint, other] = [0, 1].map(|k| noise(7 * index + 2 * item + k));
            rows.push_row([(*label, 0.5 + hint), ((index + item) % 4, other)]).unwrap();
        }
        Example::new(rows, Chain::new(truth.len(), 3).unwrap(), truth)
    };
    let model = SparseLinear::new(4, 3).unwrap().with_shared_parts(9).unwrap();
    Risk::new(model, (0..10).map(example).collect(), Hinge, LAMBDA).unwrap()
}

fn quadrants() -> Result<Risk<Network, Candidates, Hinge>> {
    let network = Network::new(1, 1, 2)?.dense(4)?.activation(Activation::Tanh).dense(2)?;
    let example = |index: usize| -> Result<Example<Array2<f64>, Candidates>> {
        let [x, y] = [noise(2 * index + 1), noise(2 * index + 2)];
        Ok(Example::new(array![[x, y]], Candidates::new(2)?, usize::from(x * y > 0.0)))
    };
    Risk::new(network, (0..10).map(example).collect::<Result<_>>()?, Hinge, LAMBDA)
}

/// A test of one saved run.
pub trait Visit {
    fn visit<P: FiniteSum + Clone>(&mut self, name: &str, problem: &P, solver: impl AnySolver<P>);
}

pub fn saved_runs(test: &mut impl Visit) -> Result<()> {
    let (hinge, deep) = (chains(), quadrants()?);
    let bounded = hinge.clone().with_bounds(Bounds::new().with_limit(12..16, 0.0, 0.2)?)?;
    let (log, bounded_log) = (hinge.with_loss(LogLoss), bounded.with_loss(LogLoss));
    let dual = Catalyst::new(WorkingSet::max_only());
    let extrapolated = Catalyst::new(Svrg::new()).with_warm_start(WarmStart::Extrapolated);
    let constant = Sgd::new().with_step(0.1)?.with_step_rule(StepRule::Constant);
    let around_lbfgs =
        Catalyst::new(ArgminSolver::new(lbfgs()).with_lambda(LAMBDA)?.with_iterations(2)?);

    test.visit("prox-linear", &deep, around_casimir().with_warm_up(3.0)?);
    test.visit("prox-linear-dual", &deep, ProxLinear::new(dual).with_gamma(0.5)?);
    test.visit("working-set", &bounded, WorkingSet::new());
    test.visit("bounded-bcfw", &bounded, Bcfw::new());
    test.visit("bounded-sgd", &bounded, constant.with_averaging(Averaging::Uniform));
    test.visit("published", &hinge, Casimir::plain(EntropySmoothing));
    test.visit("extrapolated", &bounded_log, extrapolated.with_inner_stop(InnerStop::Rounds(2))?);
    test.visit("forgetful", &log, Svrg::new().with_gradient_memory(0));
    test.visit("catalyst-lbfgs", &log, around_lbfgs);
    test.visit("lbfgs-alone", &log, ArgminSolver::new(lbfgs()).with_lambda(LAMBDA)?);
    Ok(())
}

/// Goes on from the checkpoint at `path`, which it replaces.
fn resume<P: FiniteSum + Clone>(
    problem: &P,
    solver: impl AnySolver<P>,
    path: &Path,
    limits: impl Fn(TrainState) -> TrainState,
) -> Result<TrainState> {
    let file = CheckpointFile::new(path, problem)?.resuming(&limits);
    // With these weights a run that started afresh would fail.
    let executor = Executor::new(problem.clone(), solver).checkpointing(file);
    Ok(executor.configure(|state| limits(state.param(Array1::zeros(1)))).run()?.state)
}

struct ReachesTheReleasedResult {
    version: u32,
    results: serde_json::Value,
}

impl Visit for ReachesTheReleasedResult {
    fn visit<P: FiniteSum + Clone>(&mut self, name: &str, problem: &P, solver: impl AnySolver<P>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let saved = std::fs::read(fixture(self.version, &format!("{name}.checkpoint")));
        std::fs::write(&path, saved.unwrap()).unwrap();
        let at_start =
            resume(problem, solver.clone(), &path, |state| state.max_iters(0)).expect(name);
        let state = resume(problem, solver, &path, |state| state.max_passes(BUDGET)).expect(name);
        // A run that took no step might already lie within the slack.
        let gap = |own: &TrainState| own.get_best_cost() - own.lower_bound().unwrap_or(0.0);
        assert!(state.passes() > at_start.passes() && gap(&state) < gap(&at_start), "{name}");
        let (objective, bound, _passes, weights): (f64, Option<f64>, f64, Vec<f64>) =
            serde_json::from_value(self.results[name].take()).expect(name);
        let (found, problem_cost) = (state.get_best_cost(), |weights: &[f64]| {
            let loss = problem.full_pass(weights, None, &mut Default::default()).unwrap().value;
            loss + problem.lambda() / 2.0 * weights.iter().map(|w| w * w).sum::<f64>()
        });
        // A network may find another valley.
        let slack = if problem.is_convex() { SLACK } else { 1.25 };
        assert_relative_eq!(problem_cost(&weights), objective, max_relative = 1e-9);
        assert_relative_eq!(
            problem_cost(&state.get_best_param().unwrap().to_vec()),
            found,
            max_relative = 1e-9
        );
        assert!(
            (bound.unwrap_or(0.0) - 1e-9..slack * objective).contains(&found),
            "{name}: {found} for {objective}"
        );
        assert_eq!(state.lower_bound().is_some(), bound.is_some(), "{name}");
        assert!(state.lower_bound() <= Some(objective + 1e-9), "{name}");
    }
}

#[test]
fn checkpoints_resume_to_the_released_results() {
    let of = |version| {
        let text = std::fs::read(fixture(version, "resumed.json")).unwrap();
        ReachesTheReleasedResult { version, results: serde_json::from_slice(&text).unwrap() }
    };
    saved_runs(&mut of(1)).unwrap();
    saved_runs(&mut of(2)).unwrap();
    of(2).visit("stochastic-prox-linear", &quadrants().unwrap(), StochasticProxLinear::new());
}

#[test]
fn trained_models_of_version_1_open_whole() -> Result<()> {
    let dense = Trained::<DenseLinear>::load(fixture(1, "dense.weights"))?;
    let certificate = dense.certificate();
    assert_eq!((dense.note(), dense.weights()[7]), (Some("a chain"), -0.6624578207915046));
    assert_eq!(
        (certificate.objective, certificate.lower_bound),
        (0.35578350474758574, Some(0.35575996584112557))
    );
    assert_eq!((certificate.passes, certificate.stop), (41.0, Stop::Converged));
    assert_eq!(dense.least_risk(&Array2::eye(2), &Chain::new(2, 2)?)?.output, [0, 1]);

    // The projection loss trained it, and has its optimum at 2/7 times the features.
    let (sparse, mut row) =
        (Trained::<SparseLinear>::load(fixture(1, "sparse.weights"))?, SparseRows::new());
    row.push_row([(0, 1.0)])?;
    assert_relative_eq!(sparse.scores(&row)?[1], 2.0 / 7.0, epsilon = 1e-3);
    assert_eq!(sparse.least_risk(&row, &Candidates::new(2)?)?.output, 1);

    let identity = Trained::<Identity>::load(fixture(1, "identity.weights"))?;
    assert_relative_eq!(identity.weights(), &[-0.25, 0.25][..], epsilon = 1e-12);
    Ok(())
}

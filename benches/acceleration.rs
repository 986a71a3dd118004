//! Oracle passes that SVRG needs with and without Catalyst, as λ falls 100-fold.
//!
//! The problem is generated: short chains whose dense features are strongly correlated, under the
//! smoothed hinge. Accuracy is relative to an optimum that L-BFGS finds. Passes do not depend on
//! the machine, so one run is enough.

use argmin::core::{Executor, Solver, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;
use structmin::loss::{EntropySmoothing, SmoothedHinge};
use structmin::model::DenseLinear;
use structmin::oracle::Chain;
use structmin::problem::{Example, FiniteSum, Risk};
use structmin::solver::{ArgminSolver, Catalyst, Svrg, TrainState};

const EXAMPLES: usize = 300;
const LEN: usize = 5;
const LABELS: usize = 6;
const FEATURES: usize = 60;
const ACCURACY: f64 = 1e-4;
const MAX_PASSES: f64 = 20_000.0;

/// Multiples of the step that SVRG finds, from which its best fixed step is chosen.
const STEP_MULTIPLES: [f64; 4] = [0.5, 1.0, 2.0, 4.0];

type Problem = Risk<DenseLinear, Chain, SmoothedHinge<EntropySmoothing>>;

fn generate() -> Result<Problem> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut noise = |rows, columns| {
        Array2::from_shape_simple_fn((rows, columns), || random.random_range(-1.0..1.0))
    };
    // The k-th hidden factor has strength 1/k, and shows in every feature.
    let strengths = Array1::range(1.0, FEATURES as f64 + 1.0, 1.0).recip();
    let (mixing, centers) = (noise(FEATURES, FEATURES) * strengths, noise(LABELS, FEATURES));
    let example = |index: usize| {
        let truth: Vec<usize> = (0..LEN).map(|t| (index + t * (index / LABELS)) % LABELS).collect();
        let hidden = 0.4 * centers.select(ndarray::Axis(0), &truth) + noise(LEN, FEATURES);
        Ok(Example::new(hidden.dot(&mixing.t()), Chain::new(LEN, LABELS)?, truth))
    };
    let model = DenseLinear::new(FEATURES, LABELS)?.with_shared_parts(LABELS * LABELS)?;
    let examples = (0..EXAMPLES).map(example).collect::<Result<_>>()?;
    Risk::new(model, examples, SmoothedHinge::entropy(1.0)?, 0.0)
}

fn run(
    problem: &Problem,
    solver: impl Solver<Problem, TrainState>,
    limits: impl FnOnce(TrainState) -> TrainState,
) -> Result<TrainState> {
    let start = Array1::zeros(problem.num_weights());
    Ok(Executor::new(problem.clone(), solver)
        .configure(|state| limits(state.param(start)))
        .run()?
        .state)
}

/// The passes to reach `target`, or infinity if `budget` is not enough.
fn passes(
    problem: &Problem,
    solver: impl Solver<Problem, TrainState>,
    target: f64,
    budget: f64,
) -> Result<f64> {
    let state = run(problem, solver, |state| state.target_cost(target).max_passes(budget))?;
    Ok(if state.get_best_cost() <= target { state.passes() } else { f64::INFINITY })
}

fn found_step(problem: &Problem) -> Result<f64> {
    let trace = structmin::report::Trace::new();
    let executor = Executor::new(problem.clone(), Svrg::new().without_row_steps());
    executor.add_observer(trace.observer(), argmin::core::observers::ObserverMode::Always).run()?;
    Ok(trace.points().last().and_then(|point| point.step).unwrap_or(1.0))
}

fn main() -> Result<()> {
    println!("Passes to {ACCURACY:e} of the optimum, relative, on {EXAMPLES} generated chains");
    println!(
        "{:>8} {:>8} {:>16} {:>14} {:>6}",
        "lambda n", "SVRG", "with best step", "with Catalyst", "ratio"
    );
    let unregularised = generate()?;
    for times_n in [1.0, 0.1, 0.01] {
        let problem = unregularised.clone().with_lambda(times_n / EXAMPLES as f64)?;
        let lbfgs = ArgminSolver::new(LBFGS::new(MoreThuenteLineSearch::new(), 30))
            .with_lambda(problem.lambda())?;
        let optimum =
            run(&problem, lbfgs, |state| state.tolerance(ACCURACY / 1000.0))?.get_best_cost();
        let target = optimum * (1.0 + ACCURACY);

        let automatic = passes(&problem, Svrg::new(), target, MAX_PASSES)?;
        let (step, mut best) = (found_step(&problem)?, automatic.min(MAX_PASSES));
        for multiple in STEP_MULTIPLES {
            best =
                best.min(passes(&problem, Svrg::new().with_step(multiple * step)?, target, best)?);
        }
        let accelerated = passes(&problem, Catalyst::new(Svrg::new()), target, MAX_PASSES)?;
        println!(
            "{times_n:8} {automatic:8.0} {best:16.0} {accelerated:14.0} {:6.1}",
            best / accelerated
        );
    }
    Ok(())
}

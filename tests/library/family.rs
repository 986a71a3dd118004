//! Every solver in every form, so that a test can run them all.

use argmin::core::Solver;
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::Array1;
use serde::Serialize;
use serde::de::DeserializeOwned;
use structmin::loss::{EntropySmoothing, Hinge, L2Smoothing, Loss};
use structmin::model::SparseLinear;
use structmin::oracle::{ExpOracle, TopKOracle};
use structmin::problem::{FiniteSum, Risk};
use structmin::solver::*;

type Weights = Array1<f64>;
pub type Lbfgs = LBFGS<MoreThuenteLineSearch<Weights, Weights, f64>, Weights, Weights, f64>;

pub fn lbfgs() -> Lbfgs {
    LBFGS::new(MoreThuenteLineSearch::new(), 10)
}

fn adapted(problem: &impl FiniteSum) -> ArgminSolver<Lbfgs> {
    let l1 = problem.l1();
    let lbfgs = if l1 > 0.0 { lbfgs().with_l1_regularization(l1).unwrap() } else { lbfgs() };
    ArgminSolver::new(lbfgs)
        .non_negative()
        .with_lambda(problem.lambda())
        .unwrap()
        .with_l1(l1)
        .unwrap()
}

pub trait AnySolver<P>:
    Solver<P, TrainState> + Clone + Send + Sync + Serialize + DeserializeOwned
{
}
impl<P, S: Solver<P, TrainState> + Clone + Send + Sync + Serialize + DeserializeOwned> AnySolver<P>
    for S
{
}

/// A test of one solver on problems `P`. The names of those around L-BFGS end in `lbfgs`.
pub trait Check<P> {
    fn check(&mut self, name: &str, solver: impl AnySolver<P>);
}

fn sgd_forms<P: FiniteSum>(check: &mut impl Check<P>) {
    check.check("sgd", Sgd::new());
    check.check("sgd constant", Sgd::new().with_step_rule(StepRule::Constant));
    check.check("sgd uniform", Sgd::new().with_averaging(Averaging::Uniform));
    check.check("sgd pegasos", Sgd::new().with_step_rule(StepRule::Pegasos));
    check.check("sgd truncated", StochasticProxLinear::new());
}

pub fn smooth_solvers<O, L>(
    problem: &Risk<SparseLinear, O, L>,
    check: &mut impl Check<Risk<SparseLinear, O, L>>,
) where
    O: TopKOracle<Output: Send + Sync> + Send + Sync,
    L: Loss<O> + Sync,
{
    sgd_forms(check);
    let catalyst = || Catalyst::new(Svrg::new());
    check.check("svrg", Svrg::new());
    check.check("svrg forgetful", Svrg::new().with_gradient_memory(0));
    check.check("svrg plain", Svrg::plain());
    check.check("secant", Secant::new(Svrg::new()));
    check.check("catalyst", catalyst());
    check.check("catalyst kappa", catalyst().with_kappa(0.1).unwrap());
    check.check("catalyst previous", catalyst().with_warm_start(WarmStart::PreviousIterate));
    check.check("catalyst extrapolated", catalyst().with_warm_start(WarmStart::Extrapolated));
    check.check("catalyst rounds", catalyst().with_inner_stop(InnerStop::Rounds(3)).unwrap());
    check.check("catalyst accuracy", catalyst().with_inner_stop(InnerStop::Accuracy).unwrap());
    check.check("lbfgs", adapted(problem));
    check.check("catalyst lbfgs", Catalyst::new(adapted(problem)));
}

pub fn hinge_solvers<O>(
    problem: &Risk<SparseLinear, O, Hinge>,
    check: &mut impl Check<Risk<SparseLinear, O, Hinge>>,
) where
    O: TopKOracle<Output: Send + Sync> + ExpOracle + Send + Sync,
{
    sgd_forms(check);
    check.check("bcfw", Bcfw::new());
    check.check("working set", WorkingSet::new());
    let dual = || Catalyst::new(WorkingSet::new());
    check.check("dual", dual());
    check.check("dual max", Catalyst::new(WorkingSet::max_only()));
    check.check("dual accuracy", dual().with_inner_stop(InnerStop::Accuracy).unwrap());
    let l2 = L2Smoothing::default();
    let casimir = || Casimir::new(l2);
    check.check("casimir", casimir());
    check.check("casimir entropy", Casimir::new(EntropySmoothing));
    check.check("casimir constant", Casimir::constant(l2, 0.1).unwrap());
    check.check("casimir plain", Casimir::plain(l2));
    check.check("casimir plain entropy", Casimir::plain(EntropySmoothing));
    check.check("casimir published", casimir().with_schedule(Schedule::Published));
    check.check("casimir previous", casimir().with_warm_start(WarmStart::PreviousIterate));
    check.check("casimir extrapolated", casimir().with_warm_start(WarmStart::Extrapolated));
    check.check("casimir accuracy", casimir().with_inner_stop(InnerStop::Accuracy).unwrap());
    check.check("casimir lbfgs", Casimir::constant(l2, 0.1).unwrap().with_inner(adapted(problem)));
    let entropy = Casimir::constant(EntropySmoothing, 0.05).unwrap();
    check.check("casimir entropy lbfgs", entropy.with_inner(adapted(problem)));
}

/// Collects each solver's result on one problem, from zero.
pub struct Runs<'a, P> {
    pub problem: &'a P,
    /// For L-BFGS, which adds the ℓ₁ term itself.
    pub without_l1: P,
    pub limits: &'a dyn Fn(&str, TrainState) -> Option<TrainState>,
    pub results: Vec<(String, structmin::Result<TrainState>)>,
}

impl<P: FiniteSum + Clone> Check<P> for Runs<'_, P> {
    fn check(&mut self, name: &str, solver: impl AnySolver<P>) {
        let start = <TrainState as argmin::core::State>::new()
            .param(Array1::zeros(self.problem.num_weights()));
        if let Some(state) = (self.limits)(name, start) {
            let problem = if name.ends_with("lbfgs") { &self.without_l1 } else { self.problem };
            self.results
                .push((name.into(), crate::common::run(problem.clone(), solver, |_| state)));
        }
    }
}

/// Runs a family on `problem`. `limits` configures the named solver's state, or skips it with `None`.
#[macro_export]
macro_rules! run_all {
    ($family:ident, $problem:expr, $limits:expr) => {{
        let problem = $problem;
        let without_l1 = problem.clone().with_l1(0.0).unwrap();
        let mut runs =
            $crate::family::Runs { problem, without_l1, limits: &$limits, results: vec![] };
        $crate::family::$family(problem, &mut runs);
        runs.results
    }};
}

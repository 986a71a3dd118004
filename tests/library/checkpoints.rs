//! Runs that are stopped, killed or interrupted, and then resumed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use argmin::core::checkpointing::CheckpointingFrequency;
use argmin::core::{CostFunction, Executor, State};
use ndarray::Array1;
use structmin::Result;
use structmin::loss::LogLoss;
use structmin::problem::{Bounds, FiniteSum};
use structmin::solver::{
    Bcfw, Catalyst, CheckpointFile, InnerAccuracy, Interrupt, ProxLinear, Sgd, Stop, TrainState,
    WorkingSet,
};

use crate::bounds::guarded_risk;
use crate::common::*;
use crate::family::{AnySolver, Check, hinge_solvers, smooth_solvers};

const BUDGET: f64 = 45.0;

fn resume<P: FiniteSum + Clone>(
    problem: &P,
    solver: impl AnySolver<P>,
    path: &Path,
    limits: impl Fn(TrainState) -> TrainState,
) -> Result<TrainState> {
    let file = CheckpointFile::new(path, problem)?.with_frequency(CheckpointingFrequency::Every(3));
    let executor = Executor::new(problem.clone(), solver).checkpointing(file.resuming(&limits));
    Ok(executor.configure(|state| limits(state.param(Array1::zeros(WEIGHTS)))).run()?.state)
}

/// Counts oracle calls, and at a chosen one either fails or raises the interrupt.
#[derive(Default)]
struct Tripwire {
    calls: AtomicUsize,
    fail_at: AtomicUsize,
    interrupt_at: AtomicUsize,
    interrupt: std::sync::Mutex<Interrupt>,
}

impl Tripwire {
    fn admit(&self) -> bool {
        let call = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        if call == self.interrupt_at.load(Ordering::Relaxed) {
            self.interrupt.lock().unwrap().raise();
        }
        call != self.fail_at.load(Ordering::Relaxed)
    }

    /// Sets the next events, and returns the calls since the last were set.
    fn arm(&self, fail_at: usize, interrupt_at: usize) -> usize {
        self.fail_at.store(fail_at, Ordering::Relaxed);
        self.interrupt_at.store(interrupt_at, Ordering::Relaxed);
        *self.interrupt.lock().unwrap() = Interrupt::new();
        self.calls.swap(0, Ordering::Relaxed)
    }
}

struct Resumes<'a, P> {
    problem: &'a P,
    wire: &'a Tripwire,
}

impl<P> Check<P> for Resumes<'_, P>
where
    P: FiniteSum + Clone + CostFunction<Param = Array1<f64>, Output = f64>,
{
    fn check(&mut self, name: &str, solver: impl AnySolver<P>) {
        let Self { problem, wire } = *self;
        if name.ends_with("lbfgs") && *problem.bounds() != Bounds::new() {
            return;
        }
        let folder = tempfile::tempdir().unwrap();
        let go = |file: &str, limits: &dyn Fn(TrainState) -> TrainState| {
            resume(problem, solver.clone(), &folder.path().join(file), limits)
        };
        let whole = |state: TrainState| state.max_passes(BUDGET);
        let summary = |state: Result<TrainState>| {
            let state = state.expect(name);
            (
                state.get_best_cost(),
                state.lower_bound(),
                state.passes(),
                state.stop(),
                state.into_best_param(),
            )
        };
        wire.arm(0, 0);
        let expected = summary(go("unbroken", &whole));
        let all_calls = wire.arm(0, 0);
        assert_eq!(summary(go("unbroken", &whole)), expected, "{name}, run again");

        for passes in [1.0, 2.5, 4.0, 7.0, 8.0, 13.3, 30.0] {
            go("budget", &|state| state.max_passes(passes)).unwrap();
        }
        wire.arm(0, 0);
        assert_eq!(summary(go("budget", &whole)), expected, "{name}, with a larger budget");
        // Long inner runs are seldom whole when the budget ends.
        let saves_often = !name.ends_with("lbfgs") && !name.ends_with("accuracy");
        assert!(wire.arm(0, 0) < all_calls || !saves_often, "{name} started afresh");

        go("iterations", &|state| whole(state).max_iters(5)).unwrap();
        assert_eq!(summary(go("iterations", &whole)), expected, "{name}, with more iterations");

        wire.arm(all_calls * 3 / 4, 0);
        go("killed", &whole).expect_err(name);
        assert_eq!(summary(go("killed", &whole)), expected, "{name}, after a failure");

        wire.arm(0, all_calls / 3);
        let interrupt = wire.interrupt.lock().unwrap().clone();
        let cut = go("interrupted", &|state| whole(state).interrupted_by(&interrupt)).unwrap();
        assert_eq!(cut.stop(), Some(Stop::Interrupted), "{name}");
        let cost = problem.cost(cut.get_best_param().unwrap()).unwrap();
        approx::assert_relative_eq!(cut.get_best_cost(), cost, max_relative = 1e-12);
        assert_eq!(summary(go("interrupted", &whole)), expected, "{name}, after an interrupt");
    }
}

#[test]
fn every_solver_resumes_bit_for_bit() {
    let wire = Arc::new(Tripwire::default());
    let guard = Arc::clone(&wire);
    let free = guarded_risk(move |_| guard.admit()).with_lambda(1e-3).unwrap();
    let bounded =
        free.clone().with_bounds(Bounds::new().with_limit(15..24, 0.0, 0.3).unwrap()).unwrap();
    for hinge in [free, bounded] {
        hinge_solvers(&hinge, &mut Resumes { problem: &hinge, wire: &wire });
        let log = hinge.with_loss(LogLoss);
        smooth_solvers(&log, &mut Resumes { problem: &log, wire: &wire });
    }
}

#[test]
fn runs_on_rotated_features_resume_bit_for_bit() {
    fn assert_resumes<P: FiniteSum + Clone>(problem: &P, solver: impl AnySolver<P>) {
        let folder = tempfile::tempdir().unwrap();
        let go = |file: &str, passes: f64| {
            let state = resume(problem, solver.clone(), &folder.path().join(file), |state| {
                state.max_passes(passes)
            })
            .unwrap();
            (state.lower_bound(), state.get_func_counts().clone(), state.into_best_param())
        };
        let last = [5.0, 6.0, 9.0, 12.0, 16.0].map(|passes| go("broken", passes));
        assert_eq!(last[4], go("whole", 16.0));
        assert_ne!(last[4].2, last[3].2);
    }
    let hinge = crate::awkward::dense_risk(40, |_, _, x| x + 100.0).with_lambda(1e-4).unwrap();
    assert_resumes(&hinge, Catalyst::new(WorkingSet::new()));
    assert_resumes(&hinge.with_loss(LogLoss), Catalyst::new(structmin::solver::Svrg::new()));
}

#[test]
fn prox_linear_resumes_bit_for_bit() {
    let wire = Arc::new(Tripwire::default());
    let guard = Arc::clone(&wire);
    let problem = guarded_risk(move |_| guard.admit()).with_lambda(1e-3).unwrap();
    let mut resumes = Resumes { problem: &problem, wire: &wire };
    let solver = around_casimir().with_inner_accuracy(InnerAccuracy::Passes(6.0)).unwrap();
    resumes.check("prox-linear", solver.clone());
    resumes.check("prox-linear, warmed up", solver.with_warm_up(5.0).unwrap());
    let dual = ProxLinear::new(Catalyst::new(WorkingSet::new()));
    resumes.check(
        "prox-linear by accuracy",
        dual.with_inner_accuracy(InnerAccuracy::Gap(0.1)).unwrap(),
    );
}

#[test]
fn a_checkpoint_that_does_not_fit_is_refused_and_kept() {
    let folder = tempfile::tempdir().unwrap();
    let (path, risk) = (folder.path().join("run"), chain_risk(1, 9, 0.1));
    resume(&risk, Sgd::new(), &path, |state| state.max_passes(12.0)).unwrap();
    let saved = std::fs::read(&path).unwrap();
    let refusal = |result: Result<TrainState>| result.unwrap_err().to_string();
    for other in [chain_risk(2, 9, 0.1), chain_risk(1, 8, 0.1), chain_risk(1, 9, 0.2)] {
        assert!(refusal(resume(&other, Sgd::new(), &path, |s| s)).contains("from another run"));
    }
    assert!(refusal(resume(&risk, Bcfw::new(), &path, |s| s)).contains("not from this solver"));
    assert_eq!(std::fs::read(&path).unwrap(), saved);

    for (bytes, cause) in
        [(&saved[..saved.len() / 2], "damaged"), (b"my thesis", "not a structmin checkpoint")]
    {
        std::fs::write(&path, bytes).unwrap();
        assert!(refusal(resume(&risk, Sgd::new(), &path, |s| s)).contains(cause));
        assert_eq!(std::fs::read(&path).unwrap(), bytes);
    }
}

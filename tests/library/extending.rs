//! The traits that a user implements to bring a problem or an inner solver.

use approx::assert_relative_eq;
use argmin::core::{State, TerminationReason};
use structmin::loss::LossValue;
use structmin::problem::{FiniteSum, PassMemory, Proximal, SparseSteps};
use structmin::solver::{
    Advice, Budget, Catalyst, Evaluation, Method, Outline, Stop, Svrg, TrainState,
};
use structmin::{Design, Result, SparseRows};

use crate::common::run;

const LAMBDA: f64 = 0.01;
const TARGETS: [f64; 3] = [3.0, -1.0, 0.5];

/// Example i has the loss (2wᵢ − targetᵢ)²/2.
struct Ridge(Vec<SparseRows>);

impl Ridge {
    fn new() -> Self {
        let row = |index| {
            let mut rows = SparseRows::new();
            rows.push_row([(index, 2.0)]).map(|()| rows).unwrap()
        };
        Self((0..TARGETS.len()).map(row).collect())
    }
}

fn assert_optimal(state: TrainState) {
    for (weight, target) in state.into_best_param().unwrap().iter().zip(TARGETS) {
        assert_relative_eq!(*weight, 2.0 * target / (4.0 + 3.0 * LAMBDA), epsilon = 1e-5);
    }
}

impl FiniteSum for Ridge {
    fn num_examples(&self) -> usize {
        self.0.len()
    }

    fn num_weights(&self) -> usize {
        self.0.len()
    }

    fn lambda(&self) -> f64 {
        LAMBDA
    }

    fn example(&self, _: usize, _: &[f64], _: &mut [f64]) -> Result<f64> {
        unreachable!("sparse steps serve every solver")
    }

    fn sparse_steps(&self) -> Option<&dyn SparseSteps> {
        Some(self)
    }
}

impl SparseSteps for Ridge {
    fn design(&self, index: usize) -> Result<Design<'_>> {
        Design::sparse(&self.0[index], self.0.len(), 1, 0)
    }

    fn loss(&self, index: usize, scores: &[f64], gradient: &mut [f64]) -> Result<LossValue> {
        gradient[0] = scores[0] - TARGETS[index];
        Ok(LossValue::new(gradient[0].powi(2) / 2.0))
    }
}

/// One step of gradient descent for each subproblem.
#[derive(Default)]
struct Descent(PassMemory);

impl Method<Ridge> for Descent {
    fn outline<'a>(&self, problem: &'a Ridge) -> Outline<'a> {
        Outline::of(problem)
    }

    fn evaluate(&mut self, problem: &Ridge, weights: &[f64]) -> Result<Evaluation> {
        let loss = problem.full_pass(weights, None, &mut self.0)?.value;
        Ok(Evaluation::new(loss + LAMBDA / 2.0 * weights.iter().map(|w| w * w).sum::<f64>()))
    }

    fn step(
        &mut self,
        subproblem: Proximal<'_, Ridge>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let (mut gradient, kappa) = (vec![0.0; weights.len()], subproblem.kappa());
        budget.spend(1.0);
        subproblem.problem().full_pass(weights, Some(&mut gradient), &mut self.0)?;
        for ((weight, slope), center) in weights.iter_mut().zip(gradient).zip(subproblem.center()) {
            *weight -= 0.3 * (slope + LAMBDA * *weight + kappa * (*weight - center));
        }
        Ok(())
    }

    fn advice(&self) -> Advice {
        let mut advice = Advice::default();
        advice.kappa = Some(0.1);
        advice
    }
}

#[test]
fn sparse_steps_of_ones_own_reach_the_closed_form() {
    assert_optimal(run(Ridge::new(), Svrg::new(), |state| state.max_passes(400.0)).unwrap());
}

#[test]
fn catalyst_drives_an_inner_solver_of_ones_own() {
    let solver = Catalyst::new(Descent::default());
    assert_optimal(run(Ridge::new(), solver, |state| state.max_passes(400.0)).unwrap());
}

#[test]
fn a_foreign_reason_to_stop_is_not_taken_for_convergence() {
    let stop = |reason| TrainState::new().terminate_with(reason).stop();
    assert_eq!(stop(TerminationReason::SolverExit("diverged".into())), Some(Stop::Other));
    assert_eq!(stop(TerminationReason::TargetCostReached), Some(Stop::Converged));
}

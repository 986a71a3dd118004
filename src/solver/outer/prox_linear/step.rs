//! One step of prox-linear: solve, accept or shorten, and adapt γ.

use argmin::core::{Problem, Solver, State};
use ndarray::{Array1, aview1};

use super::{InnerAccuracy, ProxLinear};
use crate::Result;
use crate::problem::{Linearizable, ProxStep};
use crate::solver::control::gamma;
use crate::solver::outer::subsolver;
use crate::solver::outer::subsolver::{NextSubproblem, Subsolver};
use crate::solver::{Evaluation, TrainState};
use crate::weights::sweep;

/// A step that raises F is tried again at these shares of its length.
pub(super) const LENGTHS: [f64; 3] = [1.0, 0.4, 0.1];

/// Without a tolerance, a run has converged at this share of its first prox-gradient norm.
const CONVERGED_SHARE: f64 = 1e-6;

/// Keeps the doubled effort finite.
const MAX_EFFORT: f64 = 1e12;

/// At a wider relative gap, a subproblem could be left at its start.
const LOOSEST_GAP: f64 = 0.5;

/// A solved subproblem.
struct Candidate {
    /// w⁺ − z
    step: Array1<f64>,
    /// By how much the subproblem fell.
    promise: f64,
    gap: Option<f64>,
}

impl<I> ProxLinear<I> {
    fn solve<P: Linearizable>(&mut self, problem: &P, state: &mut TrainState) -> Result<Candidate>
    where
        I: Solver<P::Linearized, TrainState> + Subsolver,
    {
        let prox = ProxStep::new(state.weights(), problem.lambda(), self.gamma)?;
        let (subproblem, start) = (problem.linearize(&prox)?, Array1::from(prox.start()));
        let (first_cost, steps) = (state.get_cost() - prox.constant(), self.steps as f64 + 1.0);
        let relative_gap = match self.settings.accuracy {
            InnerAccuracy::Gap(first) => {
                Some((first / (steps * self.effort * first_cost)).clamp(0.0, LOOSEST_GAP))
            }
            InnerAccuracy::Passes(_) => None,
        };
        let solved = state.delegate(self.inner_passes(), 1.0, |inner| {
            let inner = if let Some(gap) = relative_gap { inner.tolerance(gap) } else { inner };
            subsolver::run(
                &mut self.inner,
                &mut Problem::new(subproblem),
                inner.param(start.clone()),
            )
        })?;
        self.steps += 1;
        self.inner.carry_over(&NextSubproblem {
            mu_factor: (steps / (steps + 1.0)).powf(self.settings.mu_decay),
        });
        let cost = solved.get_best_cost();
        let gap = solved.proved_gap();
        Ok(Candidate {
            step: aview1(solved.best_weights()).to_owned() - start,
            promise: first_cost - cost,
            gap,
        })
    }

    /// Tries the step and then shorter ones. Returns the share of its length that was taken, and
    /// the gain of the full step.
    fn search<P: Linearizable>(
        problem: &P,
        step: &Array1<f64>,
        state: &mut TrainState,
    ) -> Result<(f64, f64)> {
        let mut full_step_gain = None;
        for length in LENGTHS {
            if full_step_gain.is_some() && !state.affords(1.0) {
                break;
            }
            let mut weights = step * length + aview1(state.weights());
            problem.bounds().clip(sweep::slice_mut(&mut weights));
            state.count_evaluation(false);
            let objective = Evaluation::of(problem, sweep::slice(&weights))?.cost();
            let gain = *full_step_gain.get_or_insert(state.get_cost() - objective);
            if objective <= state.get_cost() {
                state.advance(weights, objective)?;
                return Ok((length, gain));
            }
        }
        state.stall.count_evaluation();
        Ok((0.0, full_step_gain.unwrap_or(0.0)))
    }

    /// Makes one step, and returns the keys for observers.
    pub(super) fn step<P: Linearizable>(
        &mut self,
        problem: &P,
        state: &mut TrainState,
    ) -> Result<Vec<(&'static str, f64)>>
    where
        I: Solver<P::Linearized, TrainState> + Subsolver,
    {
        let (gamma, Candidate { step, promise, gap }) = (self.gamma, self.solve(problem, state)?);
        let distance = step.dot(&step).sqrt();
        let has_moved = distance > 0.0 && promise > 0.0;
        let (length, gain) =
            if has_moved { Self::search(problem, &step, state)? } else { (0.0, 0.0) };

        // The gap bounds the distance from w⁺ to the subproblem's minimiser.
        let distance_error = gap.map_or(f64::INFINITY, |gap| {
            (2.0 * gap.max(0.0) / (problem.lambda() + gamma.recip())).sqrt()
        });
        if has_moved {
            self.tolerance.get_or_insert(CONVERGED_SHARE * distance / gamma);
        }
        let allowed = gamma * self.tolerance.unwrap_or(0.0);
        self.has_converged = distance + distance_error <= allowed && (length > 0.0 || !has_moved);
        if !has_moved || distance <= allowed {
            // Unless the run has converged, the inner solver stopped too early, so it gets more
            // passes next time.
            state.stall.count_evaluation();
            self.effort = (2.0 * self.effort).min(MAX_EFFORT);
        } else {
            self.gamma = gamma::next(gamma, distance, promise, gain);
        }
        let mut report =
            vec![("gamma", gamma), ("prox_gradient", distance / gamma), ("step_length", length)];
        report.extend(gap.map(|gap| ("subproblem_gap", gap)));
        Ok(report)
    }
}

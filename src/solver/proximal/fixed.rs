//! The outer loop on a problem that stays the same: Catalyst, and an inner solver on its own.

use std::sync::Arc;

use super::outer_loop::OuterLoop;
use super::stage::Stage;
use crate::problem::FiniteSum;
use crate::solver::control::secants::{self, Secants};
use crate::solver::{NoBound, TrainState};
use crate::{Result, check};

impl OuterLoop {
    pub fn begin_fixed<P>(&mut self, stage: &mut Stage<P>, state: &mut TrainState) -> Result<()> {
        let len = stage.inner.num_weights(stage.problem);
        let start = match stage.inner.finite_sum(stage.problem) {
            Some(problem) => state.begin_storing(problem, len.unwrap_or(problem.num_weights()))?,
            None => state.begin(len)?,
        };
        state.results.is_non_negative |= stage.inner.advice().is_non_negative;
        state
            .rule_out_bound(NoBound::of_penalty(stage.penalty(), state.results.is_non_negative))?;
        let evaluation = self.begin(stage, start, state)?;
        if let Some(weights) = self.latest.take() {
            let is_suited = stage.inner.advice().has_tangents
                && stage.bounds().limits().is_empty()
                && stage.penalty().l1 == 0.0
                && weights.len() <= secants::MAX_WEIGHTS;
            self.secants = (is_suited && self.settings.are_automatic()).then(Secants::default);
            self.restart_secants(stage, &weights);
            self.latest = Some(weights);
        }
        self.record(evaluation.objective, state)?;
        self.certify(stage, state)?;
        self.pacing.observe(state);
        self.plan(stage.inner.advice(), state);
        share_findings(stage, state);
        state.rule_out_bound(state.why_no_bound())
    }

    pub fn iterate_fixed<P>(&mut self, stage: &mut Stage<P>, state: &mut TrainState) -> Result<()> {
        // While the state shares the pattern, the solver would have to copy it to add a weight.
        state.results.pattern = None;
        let mut is_due = self.begin_iteration(state)?;
        if !is_due {
            let outcome = self.step(stage, state)?;
            if let Some(evaluation) = outcome.evaluation {
                self.record(evaluation.objective, state)?;
            }
            self.certify(stage, state)?;
            is_due = outcome.evaluation.is_none()
                && (stage.inner.advice().awaits_evaluation
                    || self.pacing.is_due(outcome.guess, state));
        }
        if is_due {
            let scale = stage.inner.best_scale(stage.problem, self.latest())?;
            if check::positive("the best scale", scale)? != 1.0 {
                self.latest.iter_mut().for_each(|weights| *weights *= scale);
                self.scale = Some(scale);
            }
            let evaluation = stage.evaluate(self.latest(), state)?;
            self.record(evaluation.objective, state)?;
            self.pacing.observe(state);
            self.recover(stage.inner, state);
        }
        self.plan(stage.inner.advice(), state);
        share_findings(stage, state);
        Ok(())
    }

    fn certify<P>(&mut self, stage: &Stage<P>, state: &mut TrainState) -> Result<()> {
        self.certificate.add(stage.inner.minorant(), stage.penalty(), state)
    }
}

fn share_findings<P>(stage: &Stage<P>, state: &mut TrainState) {
    state.heed(stage.inner.finite_sum(stage.problem).and_then(FiniteSum::doubt));
    state.results.pattern = stage.inner.growth().map(|growth| Arc::clone(growth.pattern));
}

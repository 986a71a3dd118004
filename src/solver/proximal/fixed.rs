//! The outer loop on a problem that stays the same: Catalyst, and an inner solver on its own.

use super::outer_loop::OuterLoop;
use super::stage::Stage;
use crate::solver::control::secants::{self, Secants};
use crate::solver::{NoBound, TrainState};
use crate::{Result, check};

impl OuterLoop {
    pub fn begin_fixed<P>(&mut self, stage: &mut Stage<P>, state: &mut TrainState) -> Result<()> {
        let start = match stage.inner.finite_sum(stage.problem) {
            Some(problem) => state.begin_on(problem)?,
            None => state.begin(stage.inner.num_weights(stage.problem))?,
        };
        state.results.is_non_negative |= stage.inner.advice().is_non_negative;
        state.rule_out_bound((stage.lambda() == 0.0).then_some(NoBound::ZeroLambda))?;
        let evaluation = self.begin(stage, start, state)?;
        if let Some(weights) = self.latest.take() {
            let is_suited = stage.inner.advice().has_tangents
                && stage.bounds().limits().is_empty()
                && weights.len() <= secants::MAX_WEIGHTS;
            self.secants = (is_suited && self.settings.are_automatic()).then(Secants::default);
            self.restart_secants(stage, &weights);
            self.latest = Some(weights);
        }
        self.record(evaluation.objective, state)?;
        self.certify(stage, state)?;
        self.pacing.observe(state);
        self.plan(stage.inner.advice(), state);
        state.rule_out_bound(state.why_no_bound())
    }

    pub fn iterate_fixed<P>(&mut self, stage: &mut Stage<P>, state: &mut TrainState) -> Result<()> {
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
        Ok(())
    }

    fn certify<P>(&mut self, stage: &Stage<P>, state: &mut TrainState) -> Result<()> {
        self.certificate.add(stage.inner.minorant(), stage.lambda(), stage.bounds(), state)
    }
}

//! One step of the accelerated proximal-point method: solve a subproblem, and choose the next
//! centre.

use ndarray::Array1;

use super::Driver;
use crate::problem::Proximal;
use crate::solver::control::momentum::{self, Momentum, root_q};
use crate::solver::control::monitor::turns_back;
use crate::solver::control::secants::Secants;
use crate::solver::{Evaluation, InnerStop, WarmStart};
use crate::weights::sweep;
use crate::{Result, check};

/// A subproblem that is still not accurate after this many rounds is left as it is.
const MAX_ROUNDS: usize = 100;

/// This share of the value is added to the allowed gap, which near the optimum would be lost in
/// rounding.
const VALUE_ROUNDING: f64 = 1e-14;

impl Driver<'_> {
    /// Whether each step is evaluated.
    pub(super) fn evaluates(&self) -> bool {
        self.method.advice().needs_evaluation || self.acceleration.inner_stop == InnerStop::Accuracy
    }

    fn next_kappa(&self) -> f64 {
        let (lambda, acceleration) = (self.method.outline().lambda, &self.acceleration);
        match self.memory.steps {
            _ if self.memory.secants.is_some() => 0.0,
            steps @ 1.. if acceleration.kappa_grows && lambda == 0.0 => {
                self.memory.kappa * (steps + 1) as f64 / steps as f64
            }
            _ => acceleration.fixed_kappa.or(self.method.advice().kappa).unwrap_or(lambda),
        }
    }

    /// Centres the next subproblem on `weights`, with no momentum.
    pub(super) fn restart_at(&mut self, weights: Array1<f64>) {
        sweep::copy(&mut self.memory.center, sweep::slice(&weights));
        if self.acceleration.keeps_last_center() {
            self.memory.previous_center = weights.clone();
        }
        (self.memory.iterate, self.memory.momentum) = (weights, Momentum::default());
        (self.memory.is_evaluated, self.memory.kappa) = (false, self.next_kappa());
    }

    /// Starts a new secant model at the iterate, which was just evaluated, if the run can use one.
    pub(super) fn restart_secants(&mut self) {
        let (outline, iterate) = (self.method.outline(), &self.memory.iterate);
        let is_smooth = self.method.advice().has_tangents
            && outline.bounds.limits().is_empty()
            && outline.l1 == 0.0;
        let tangent = self.method.minorant().filter(|plane| plane.slope.len() == iterate.len());
        let tangent = tangent.filter(|_| self.acceleration.has_secants && is_smooth);
        self.memory.secants =
            tangent.map(|plane| Secants::new(iterate, plane.slope, outline.lambda));
        self.memory.kappa = self.next_kappa();
    }

    pub(super) fn proximal_step(&mut self) -> Result<()> {
        let (weights, mut evaluation) = self.solve()?;
        let previous = std::mem::replace(&mut self.memory.iterate, weights);
        (self.memory.is_evaluated, self.state.plan.is_pending) = (evaluation.is_some(), true);
        if evaluation.is_none() && self.evaluates() {
            evaluation = Some(self.evaluate()?);
        }
        let has_overshot =
            evaluation.as_mut().map(|evaluation| self.check_step(evaluation)).transpose()?;
        self.extrapolate(&previous, has_overshot);
        self.memory.spare = previous;
        match evaluation {
            Some(evaluation) => self.record(evaluation),
            None => self.certify(),
        }
    }

    /// Returns whether the step has gone too far. After a blow-up it goes back to the best weights.
    fn check_step(&mut self, evaluation: &mut Evaluation) -> Result<bool> {
        let (trend, shift) = (&self.memory.trend, evaluation.shift);
        self.state.stall.note_fall(trend.lowest, evaluation.value);
        let mut has_overshot =
            trend.has_overshot(evaluation.value, shift) && !self.acceleration.is_plain;
        if trend.has_diverged(evaluation.value)
            && self.state.affords(self.method.advice().evaluation_passes)
            && self.method.back_off()
        {
            check::length("weights", self.memory.iterate.len(), self.state.best_weights().len())?;
            sweep::copy(&mut self.memory.iterate, self.state.best_weights());
            (*evaluation, has_overshot) = (self.evaluate()?, true);
            self.restart_secants();
        }
        let is_circling = self.memory.trend.observe(evaluation.value, shift);
        Ok((is_circling && self.method.back_off()) || has_overshot)
    }

    /// Sets the next centre and κ. `has_overshot` is known if the iterate was evaluated.
    fn extrapolate(&mut self, previous: &Array1<f64>, has_overshot: Option<bool>) {
        let (lambda, kappa) = (self.method.outline().lambda, self.memory.kappa);
        self.memory.steps += 1;
        self.memory.kappa = self.next_kappa();
        let (memory, previous) = (&mut self.memory, sweep::slice(previous));
        let tangent = self.method.minorant().filter(|plane| plane.slope.len() == previous.len());
        if let (Some(secants), Some(tangent)) = (&mut memory.secants, tangent) {
            secants.observe(&memory.iterate, previous, tangent.slope, lambda);
            return secants.write_center(sweep::slice(&memory.iterate), &mut memory.center);
        }
        let weights = sweep::slice(&memory.iterate);
        let has_overshot = has_overshot.unwrap_or_else(|| {
            kappa > 0.0
                && !self.acceleration.is_plain
                && (self.state.stall.is_noisy()
                    || turns_back(sweep::slice(&memory.center), weights, previous))
        });
        let beta = if has_overshot || self.method.advice().is_rough {
            memory.momentum = Momentum::default();
            0.0
        } else {
            memory.momentum.next_beta(lambda, kappa, memory.kappa)
        };
        if self.acceleration.keeps_last_center() {
            std::mem::swap(&mut memory.center, &mut memory.previous_center);
        }
        momentum::extrapolate(sweep::slice_mut(&mut memory.center), weights, previous, beta);
    }

    fn warm_start(&mut self) -> Array1<f64> {
        let (outline, memory) = (self.method.outline(), &mut self.memory);
        let is_centered = self.acceleration.warm_start == WarmStart::ProxCenter;
        let mut start = std::mem::take(&mut memory.spare);
        let source = if is_centered { &memory.center } else { &memory.iterate };
        sweep::copy(&mut start, sweep::slice(source));
        if self.acceleration.keeps_last_center() && memory.kappa > 0.0 {
            let share = memory.kappa / (memory.kappa + outline.lambda);
            start.scaled_add(share, &(&memory.center - &memory.previous_center));
        }
        outline.bounds.clip(sweep::slice_mut(&mut start));
        start
    }

    /// Lets the method step until the [`InnerStop`] is met. Returns the weights, and their
    /// evaluation if one was made.
    pub(super) fn solve(&mut self) -> Result<(Array1<f64>, Option<Evaluation>)> {
        let (mut weights, acceleration) = (self.warm_start(), self.acceleration);
        let by_accuracy = acceleration.inner_stop == InnerStop::Accuracy;
        let is_flexible = acceleration.fixed_kappa.is_none() && !acceleration.is_plain;
        let rounds = match acceleration.inner_stop {
            InnerStop::Rounds(rounds) => check::at_least_one("the number of rounds", rounds)?,
            InnerStop::Accuracy => MAX_ROUNDS,
        };
        for round in 1..=rounds {
            let center = sweep::slice(&self.memory.center);
            let mut subproblem = Proximal::new(&(), self.memory.kappa, center)?;
            subproblem.is_flexible = is_flexible && !by_accuracy;
            (subproblem.is_new, subproblem.lower_bound) = (round == 1, self.state.lower_bound());
            self.state.spend(self.method.advice().evaluation_passes, |budget| {
                self.method.step(subproblem, sweep::slice_mut(&mut weights), budget)
            })?;
            let (advice, evaluates) = (self.method.advice(), self.evaluates());
            let another =
                advice.min_passes + advice.evaluation_passes * (1.0 + f64::from(evaluates));
            if round == rounds || !self.state.affords(another) {
                break;
            }
            if evaluates {
                std::mem::swap(&mut self.memory.iterate, &mut weights);
                let evaluation = self.evaluate()?;
                let is_done = self.memory.trend.has_diverged(evaluation.value)
                    || by_accuracy && self.is_accurate(evaluation.value)?;
                std::mem::swap(&mut self.memory.iterate, &mut weights);
                if is_done {
                    return Ok((weights, Some(evaluation)));
                }
            }
        }
        Ok((weights, None))
    }

    /// Catalyst's test: the subproblem's gap is at most δ·(κ/2)‖w − z‖².
    fn is_accurate(&self, value: f64) -> Result<bool> {
        let (outline, kappa) = (self.method.outline(), self.memory.kappa);
        let (weights, center) =
            (sweep::slice(&self.memory.iterate), sweep::slice(&self.memory.center));
        let Some(plane) = self.method.minorant().filter(|_| kappa > 0.0) else { return Ok(true) };
        check::length("entries of a slope", weights.len(), plane.slope.len())?;
        let delta = match root_q(outline.lambda, kappa) {
            0.0 => (self.memory.steps as f64 + 2.0).powi(-2),
            root => root / (2.0 - root),
        };
        let proximal_term =
            kappa / 2.0 * sweep::sums(weights, center, |w, z| [(w - z) * (w - z)])[0];
        let gap =
            value + proximal_term - plane.depth - plane.lowest(outline.penalty(), kappa, center);
        Ok(gap <= delta * proximal_term + VALUE_ROUNDING * value.abs())
    }
}

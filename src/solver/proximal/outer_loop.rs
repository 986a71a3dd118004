//! The outer iteration that Catalyst and Casimir share, and that runs an inner solver on its own.

use ndarray::Array1;

use super::settings::Settings;
use super::stage::Stage;
use crate::problem::Proximal;
use crate::solver::control::momentum::{self, Momentum, root_q};
use crate::solver::control::monitor::{Trend, turns_back};
use crate::solver::control::secants::Secants;
use crate::solver::run::certificate::Certificate;
use crate::solver::run::pacing::Pacing;
use crate::solver::{Advice, Evaluation, InnerSolver, InnerStop, TrainState, WarmStart};
use crate::weights::sweep;
use crate::{Result, check};

/// A subproblem that is still not accurate after this many rounds is left as it is.
const MAX_ROUNDS: usize = 100;

/// Near the optimum the allowed gap falls below this share of the value, which rounding hides.
const VALUE_ROUNDING: f64 = 1e-14;

/// What is known of the newest iterate.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    pub evaluation: Option<Evaluation>,
    pub guess: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct OuterLoop {
    pub settings: Settings,
    pub steps: u64,
    pub kappa: f64,
    pub momentum: Momentum,
    /// Where they are kept, they take the place of the momentum.
    pub secants: Option<Secants>,
    /// The state's weights over the iterate that they came from, if they were scaled.
    pub scale: Option<f64>,
    /// z
    pub center: Array1<f64>,
    /// Kept only for the extrapolated warm start.
    pub previous_center: Array1<f64>,
    /// The newest iterate, until it is recorded in the state.
    pub latest: Option<Array1<f64>>,
    pub spare: Array1<f64>,
    pub trend: Trend,
    pub certificate: Certificate,
    pub pacing: Pacing,
    /// Passes that must be left after each step, for the caller's own evaluation.
    pub reserve: f64,
}

impl OuterLoop {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// Whether the inner solver's result is evaluated within each step.
    fn evaluates(&self, advice: Advice) -> bool {
        advice.needs_evaluation || self.settings.inner_stop == InnerStop::Accuracy
    }

    /// Tells the state what the next step needs.
    pub fn plan(&self, advice: Advice, state: &mut TrainState) {
        let passes = advice.min_passes + self.passes_after_solve(advice);
        state.plan(passes, self.latest.is_some());
    }

    fn passes_after_solve(&self, advice: Advice) -> f64 {
        (f64::from(self.evaluates(advice)) + self.reserve).max(1.0)
    }

    fn next_kappa(&self, advice: Advice, lambda: f64) -> f64 {
        let Settings { fixed_kappa, kappa_grows, .. } = self.settings;
        match self.steps {
            steps @ 1.. if kappa_grows && lambda == 0.0 => {
                self.kappa * (steps + 1) as f64 / steps as f64
            }
            _ => fixed_kappa.or(advice.kappa).unwrap_or(lambda),
        }
    }

    /// Warms up from `weights`, and evaluates the result.
    pub fn begin<P>(
        &mut self,
        stage: &mut Stage<P>,
        mut weights: Array1<f64>,
        state: &mut TrainState,
    ) -> Result<Evaluation> {
        *self = Self { reserve: self.reserve, ..Self::new(self.settings.clone()) };
        let is_warm = stage.inner.advice().is_warm;
        stage.bounds().check_fit(weights.len())?;
        stage.bounds().clip(sweep::slice_mut(&mut weights));
        state.spend(self.reserve + 1.0, |budget| {
            stage.inner.warm_up(stage.problem, sweep::slice_mut(&mut weights), budget)
        })?;
        self.restart_at(sweep::slice(&weights));
        self.kappa = self.next_kappa(stage.inner.advice(), stage.lambda());
        if stage.inner.advice().solves_first
            && (is_warm || state.learns_first(stage.bounds(), &weights))
        {
            self.solve(stage, &mut weights, state)?;
            self.restart_at(sweep::slice(&weights));
            self.kappa = self.next_kappa(stage.inner.advice(), stage.lambda());
        }
        let evaluation = stage.evaluate(sweep::slice(&weights), state)?;
        (self.trend, self.latest) = (Trend::new(evaluation.value), Some(weights));
        Ok(evaluation)
    }

    /// Whether this iteration must only evaluate the last step. Fails if the state and the loop
    /// are not of one run.
    pub fn begin_iteration(&self, state: &mut TrainState) -> Result<bool> {
        let (len, is_closing) = (self.center.len(), state.begin_closing());
        state.check_fit(len)?;
        if is_closing || self.latest.is_some() {
            check::length("weights of the newest iterate", len, self.latest().len())?;
        }
        if self.settings.warm_start == WarmStart::Extrapolated {
            check::length("weights of the last centre", len, self.previous_center.len())?;
        }
        for vector in self.secants.iter().flat_map(Secants::vectors) {
            check::length("entries of a secant", len, vector.len())?;
        }
        Ok(is_closing)
    }

    /// Solves a subproblem and extrapolates. Any evaluation is under the next problem.
    pub fn step<P>(&mut self, stage: &mut Stage<P>, state: &mut TrainState) -> Result<Outcome> {
        let (lambda, mut weights) = (stage.lambda(), std::mem::take(&mut self.spare));
        self.write_start(lambda, state, &mut weights);
        stage.bounds().clip(sweep::slice_mut(&mut weights));
        let needs_evaluation = self.evaluates(stage.inner.advice());
        let mut outcome = self.solve(stage, &mut weights, state)?;

        let shift = stage.advance();
        if needs_evaluation && outcome.evaluation.is_none() {
            outcome.evaluation = Some(stage.evaluate(sweep::slice(&weights), state)?);
        }
        let mut has_overshot = false;
        if let Some(evaluation) = &mut outcome.evaluation {
            state.stall.note_fall(self.trend.lowest, evaluation.value);
            has_overshot =
                self.trend.has_overshot(evaluation.value, shift) && !self.settings.is_plain;
            if self.trend.has_diverged(evaluation.value)
                && state.affords(self.reserve + 1.0)
                && stage.inner.back_off()
            {
                sweep::copy(&mut weights, state.best_weights());
                *evaluation = stage.evaluate(sweep::slice(&weights), state)?;
                has_overshot = true;
                self.restart_secants(stage, &weights);
            }
            if self.trend.observe(evaluation.value, shift) {
                has_overshot |= stage.inner.back_off();
            }
        }
        let is_evaluated = outcome.evaluation.is_some();
        self.extrapolate(stage, &weights, is_evaluated.then_some(has_overshot), state);
        self.spare = self.latest.replace(weights).unwrap_or_default();
        Ok(outcome)
    }

    /// Sets the next centre and κ. `has_overshot` is known if `weights` were evaluated.
    fn extrapolate<P>(
        &mut self,
        stage: &Stage<P>,
        weights: &Array1<f64>,
        has_overshot: Option<bool>,
        state: &TrainState,
    ) {
        let (lambda, kappa) = (stage.lambda(), self.kappa);
        self.steps += 1;
        self.kappa = self.next_kappa(stage.inner.advice(), lambda);
        let previous = self.latest.as_ref().map_or(state.weights(), sweep::slice);
        if let (Some(secants), Some(tangent)) = (&mut self.secants, stage.tangent(weights)) {
            secants.observe(weights, previous, tangent.slope, lambda);
            return secants.write_center(sweep::slice(weights), &mut self.center);
        }
        let (weights, previous) =
            (sweep::slice(weights), (previous, self.scale.take().map_or(1.0, f64::recip)));
        let has_overshot = has_overshot.unwrap_or_else(|| {
            kappa > 0.0
                && !self.settings.is_plain
                && (state.stall.is_noisy()
                    || turns_back(sweep::slice(&self.center), weights, previous))
        });
        let beta = if has_overshot {
            self.momentum = Momentum::default();
            0.0
        } else {
            self.momentum.next_beta(lambda, kappa, self.kappa)
        };
        if self.settings.warm_start == WarmStart::Extrapolated {
            std::mem::swap(&mut self.center, &mut self.previous_center);
        }
        momentum::extrapolate(sweep::slice_mut(&mut self.center), weights, previous, beta);
    }

    /// Forgets all steps before `weights`, which were just evaluated.
    pub(super) fn restart_secants<P>(&mut self, stage: &Stage<P>, weights: &Array1<f64>) {
        let tangent = self.secants.take().and(stage.tangent(weights));
        self.secants = tangent.map(|tangent| Secants::new(weights, tangent.slope, stage.lambda()));
    }

    fn write_start(&self, lambda: f64, state: &TrainState, start: &mut Array1<f64>) {
        let previous = self.latest.as_ref().map_or(state.weights(), sweep::slice);
        let is_centered = self.settings.warm_start == WarmStart::ProxCenter;
        sweep::copy(start, if is_centered { sweep::slice(&self.center) } else { previous });
        if self.settings.warm_start == WarmStart::Extrapolated && self.kappa > 0.0 {
            let share = self.kappa / (self.kappa + lambda);
            start.scaled_add(share, &(&self.center - &self.previous_center));
        }
    }

    /// Runs the inner solver on one subproblem until the rule for stopping it is met.
    fn solve<P>(
        &mut self,
        stage: &mut Stage<P>,
        weights: &mut Array1<f64>,
        state: &mut TrainState,
    ) -> Result<Outcome> {
        let Settings { fixed_kappa, is_plain, inner_stop, .. } = self.settings;
        let by_accuracy = inner_stop == InnerStop::Accuracy;
        let rounds = if let InnerStop::Rounds(rounds) = inner_stop { rounds } else { MAX_ROUNDS };
        let advice = stage.inner.advice();
        let (evaluates, after_solve) = (self.evaluates(advice), self.passes_after_solve(advice));
        let mut outcome = Outcome { evaluation: None, guess: None };
        for round in 1..=rounds {
            let subproblem = Proximal::new(stage.problem, self.kappa, sweep::slice(&self.center))?
                .flexible(fixed_kappa.is_none() && !is_plain && !by_accuracy);
            outcome.guess = state.spend(after_solve, |budget| {
                stage.inner.solve(subproblem, sweep::slice_mut(weights), budget)
            })?;
            if let Some(growth) = stage.inner.growth() {
                self.grow(weights, growth.added, state);
            }
            let weights = sweep::slice(weights);
            outcome.evaluation = None;
            let another = f64::from(evaluates) + stage.inner.advice().min_passes + after_solve;
            if round == rounds || !state.affords(another) {
                break;
            }
            if evaluates {
                let evaluation = stage.evaluate(weights, state)?;
                outcome.evaluation = stage.next.is_none().then_some(evaluation);
                let is_lost = self.trend.has_diverged(evaluation.value);
                if is_lost || by_accuracy && self.is_accurate(stage, weights, evaluation)? {
                    break;
                }
            }
        }
        Ok(outcome)
    }

    /// Appends the weights that the inner solver has `added`. Everywhere else they were zero.
    fn grow(&mut self, weights: &mut Array1<f64>, added: &[f64], state: &mut TrainState) {
        let (start, len) = (weights.len(), weights.len() + added.len());
        sweep::pad(weights, len);
        sweep::slice_mut(weights)[start..].copy_from_slice(added);
        let own = [&mut self.center, &mut self.previous_center, &mut self.certificate.slope];
        let points = [&mut self.latest, &mut state.results.param, &mut state.results.best_param];
        own.into_iter().chain(points.into_iter().flatten()).for_each(|old| sweep::pad(old, len));
    }

    /// Catalyst's test: the subproblem's gap is at most δ·(κ/2)‖w − z‖².
    fn is_accurate<P>(
        &self,
        stage: &Stage<P>,
        weights: &[f64],
        evaluation: Evaluation,
    ) -> Result<bool> {
        let (lambda, kappa, center) = (stage.lambda(), self.kappa, sweep::slice(&self.center));
        let Some(plane) = stage.inner.minorant().filter(|_| kappa > 0.0) else { return Ok(true) };
        check::length("entries of a slope", weights.len(), plane.slope.len())?;
        let root = root_q(lambda, kappa);
        let delta =
            if lambda > 0.0 { root / (2.0 - root) } else { (self.steps as f64 + 2.0).powi(-2) };
        let pull = kappa / 2.0 * sweep::sums(weights, center, |w, z| [(w - z) * (w - z)])[0];
        let gap = evaluation.value + pull - plane.lowest(stage.penalty(), kappa, center);
        Ok(gap <= delta * pull + VALUE_ROUNDING * evaluation.value.abs())
    }

    /// The newest iterate, between a step and its [`record`](Self::record).
    pub fn latest(&self) -> &[f64] {
        self.latest.as_ref().map_or(&[], sweep::slice)
    }

    /// Hands the newest iterate to the state, with its objective.
    pub fn record(&mut self, objective: f64, state: &mut TrainState) -> Result<()> {
        if let Some(weights) = self.latest.take() {
            self.spare = state.advance(weights, objective)?;
        }
        Ok(())
    }

    /// Goes back to the best weights if the ones just recorded, which the inner solver did not
    /// evaluate itself, have diverged.
    pub fn recover<P>(&mut self, inner: &mut dyn InnerSolver<P>, state: &mut TrainState) {
        if state.has_diverged() && !self.evaluates(inner.advice()) && inner.back_off() {
            state.return_to_best();
            self.scale = None;
            self.restart_at(state.weights());
        }
    }

    /// Centres the next subproblem on `weights`, with no momentum.
    fn restart_at(&mut self, weights: &[f64]) {
        sweep::copy(&mut self.center, weights);
        if self.settings.warm_start == WarmStart::Extrapolated {
            self.previous_center = self.center.clone();
        }
        self.momentum = Momentum::default();
    }
}

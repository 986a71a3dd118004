//! The step size of SGD and SVRG.
//!
//! The solvers say what they have observed, and ask for each row's step.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cluster::Communicator;
use crate::solver::settings::settings;

/// One epoch's ratio is noisy, so it changes the step by a factor within this range.
const EPOCH_CHANGE: [f64; 2] = [0.25, 2.0];

/// A probe scores its example twice more, so an epoch has only about this many.
const PROBES_IN_EPOCH: usize = 512;

/// How the step of [`Sgd`](crate::solver::Sgd) changes with the number t of steps taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StepRule {
    /// η throughout.
    Constant,
    /// The smaller of η/√(1 + t/n), which suits any problem, and η/(1 + ηλt/2), which suits a
    /// strongly convex one.
    #[default]
    Decaying,
    /// 1/(λt), with no η at all. It needs λ > 0.
    Pegasos,
}

impl StepRule {
    /// What the rule makes of η = `step` after `time` steps on this many `examples`.
    pub(crate) fn at(self, time: f64, examples: usize, lambda: f64) -> impl Fn(f64) -> f64 {
        let slowdown = (1.0 + time / examples as f64).sqrt();
        move |step| match self {
            Self::Constant => step,
            Self::Decaying => step / slowdown.max(1.0 + step * lambda * time / 2.0),
            Self::Pegasos => (lambda * (time + 1.0)).recip(),
        }
    }
}

/// Two sums over the *probes*, which are a sample of SVRG's steps δ. A step changes the squared
/// distance to the anchor in proportion to noise − 2·contraction, so their ratio shows how near the
/// step size is to instability.
#[derive(Default)]
pub(crate) struct Probes {
    /// η‖δ‖²
    noise: f64,
    /// ⟨δ, w − w̃⟩
    contraction: f64,
    count: usize,
}

impl Probes {
    pub fn add(&mut self, noise: f64, contraction: f64) {
        // Negative curvature makes a step no less stable.
        (self.noise, self.contraction) = (self.noise + noise, self.contraction + contraction.abs());
        self.count += 1;
    }

    /// Adds the sums of the other ranks.
    pub fn pool(self, communicator: Communicator) -> Result<Self> {
        let [noise, contraction, count] =
            communicator.sums([self.noise, self.contraction, self.count as f64])?;
        Ok(Self { noise, contraction, count: count as usize })
    }

    /// ηL/2 on a quadratic of curvature L.
    fn noise_ratio(&self) -> f64 {
        if self.noise > 0.0 { self.noise / (2.0 * self.contraction) } else { 0.0 }
    }
}

/// An event that changes the step size.
pub(crate) enum Observation {
    /// The pass of SGD before SVRG's first epoch has ended.
    WarmedUp,
    /// Each step will be cut short where its example's loss would reach zero.
    Truncated,
    /// New factors for the rows have lengthened a step by this ratio.
    Rescaled(f64),
    /// A loss was on its way to overflow, or the objective diverged or stopped falling.
    Trouble,
    /// An epoch of SVRG has ended. Its shortest row step is this factor of η.
    Epoch { probes: Probes, smallest_factor: f64, convexity: f64, steps: usize },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StepControl {
    /// The step that the user has set. It does not adapt, and shrinks only on
    /// [`Observation::Trouble`].
    fixed: Option<f64>,
    /// η, or 0 before the start.
    step: f64,
}

impl StepControl {
    pub fn new(fixed: Option<f64>) -> Self {
        Self { fixed, ..Self::default() }
    }

    pub fn fixed(&self) -> Option<f64> {
        self.fixed
    }

    pub fn step(&self) -> f64 {
        self.step
    }

    pub fn start_at(&mut self, step: f64) {
        self.step = step;
    }

    /// Takes the shortest step of any rank.
    pub fn pool(&mut self, communicator: Communicator) -> Result<()> {
        self.step = -communicator.maxima([-self.step])?[0];
        Ok(())
    }

    /// Returns the map from a row's factor to its step, for an epoch of this many `steps` and the
    /// strong convexity ρ = `convexity`.
    pub fn row_steps(&self, convexity: f64, steps: usize) -> impl Fn(f64) -> f64 + use<> {
        let limit = if self.fixed.is_some() { f64::INFINITY } else { limit(convexity, steps) };
        let step = self.step;
        move |factor| (step * factor).min(limit)
    }

    /// Every how many steps to probe, if at all.
    pub fn probe_interval(&self, examples: usize) -> Option<usize> {
        self.fixed.is_none().then_some((examples / PROBES_IN_EPOCH).max(1))
    }

    pub fn observe(&mut self, observation: Observation) {
        self.step *= match observation {
            Observation::WarmedUp => settings().after_warm_up,
            Observation::Rescaled(ratio) => ratio.recip(),
            Observation::Truncated => settings().truncated_gain,
            Observation::Trouble => settings().back_off,
            Observation::Epoch { probes, smallest_factor, convexity, steps } => {
                // Once every row is at its limit, a larger step would change nothing.
                let is_limited = self.step * smallest_factor > limit(convexity, steps);
                let (room, [least, most]) =
                    (settings().noise_target / probes.noise_ratio(), EPOCH_CHANGE);
                let ratio = probes.noise_ratio();
                let least_trust = if ratio > 1.0 { settings().unstable_trust * ratio } else { 0.0 };
                // With full trust, the square root below takes the ratio halfway to its target, in
                // logarithm.
                let trust =
                    (probes.count as f64 / settings().trusted_probes).max(least_trust).min(1.0);
                let may_change = probes.count > 0 && (!is_limited || room < 1.0);
                if may_change { room.sqrt().clamp(least, most).powf(trust) } else { 1.0 }
            }
        };
    }
}

fn limit(convexity: f64, steps: usize) -> f64 {
    settings().longest_step / (convexity * steps as f64)
}

//! The one owner of the step size of SGD and SVRG.
//!
//! The solvers say what they have observed, and ask for each row's step.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cluster::Team;

/// With a step above this many 1/(ρn), an epoch forgets its start, and only the noise grows.
const MAX_STEP_TIMES_CONVEXITY: f64 = 4.0;

/// A step that diverged may be far too long, so it is cut by more than half.
const BACK_OFF: f64 = 0.25;

/// The first step is sized for one example's gain, and an epoch of them needs a margin.
const AFTER_WARM_UP: f64 = 0.5;

/// A truncated step cannot overshoot its example, so it may be this many times as long.
const TRUNCATED_GAIN: f64 = 3.0;

/// The step is steered towards this [noise ratio](Probes::noise_ratio). At 1, steps stop
/// contracting. The margin is wide since the ratio is a mean, which hides a few steep directions.
const NOISE_TARGET: f64 = 0.4;

/// Trouble that the probes missed lowers their target by this factor, or they would undo the
/// back-off. The floor keeps a run from freezing.
const TARGET_BACK_OFF: f64 = 0.75;
const MIN_NOISE_TARGET: f64 = NOISE_TARGET / 4.0;

/// Past this ratio, on enough probes to rule out one odd example, the step is cut at once.
const UNSTABLE_NOISE: f64 = 2.0;
const UNSTABLE_PROBES: usize = 8;
const UNSTABLE_CUT: f64 = 0.5;

/// One epoch's ratio is noisy, so it changes the step by a factor within this range.
const EPOCH_CHANGE: [f64; 2] = [0.25, 2.0];

/// An epoch with fewer probes than this moves the step only part of the way. A sign of
/// instability still gets the least trust below.
const TRUSTED_PROBES: f64 = 64.0;
const TRUST_IN_INSTABILITY: f64 = 0.5;

/// A probe scores its example twice more. So an epoch aims at this many, but probes at least
/// every so many steps, to catch instability early.
const PROBES_IN_EPOCH: usize = 512;
const MAX_PROBE_INTERVAL: usize = 8;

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

/// Two sums over sampled steps δ of SVRG. A step moves the squared distance to the anchor by
/// noise − 2·contraction, so their ratio says how near the step is to instability.
#[derive(Default)]
pub(crate) struct Probes {
    /// η‖δ‖²
    noise: f64,
    /// ⟨δ, w − w̃⟩
    contraction: f64,
    count: usize,
}

impl Probes {
    /// Takes in those of the other ranks.
    pub fn pool(self, team: Team) -> Result<Self> {
        let [noise, contraction, count] =
            team.sums([self.noise, self.contraction, self.count as f64])?;
        Ok(Self { noise, contraction, count: count as usize })
    }

    /// ηL/2 on a quadratic of curvature L.
    fn noise_ratio(&self) -> f64 {
        if self.noise > 0.0 { self.noise / (2.0 * self.contraction).max(0.0) } else { 0.0 }
    }
}

/// What a solver has seen of its step.
pub(crate) enum Observation {
    /// The pass of SGD before SVRG's first epoch has ended.
    WarmedUp,
    /// Each step will be cut short where its example's loss would reach zero.
    Truncated,
    /// New factors for the rows have lengthened a step by this ratio.
    Rescaled(f64),
    /// One example's loss was on its way to overflow.
    RanAway,
    /// The objective diverged or went in circles.
    Trouble,
    /// An epoch of SVRG has ended. Its shortest row step is this factor of η.
    Epoch { probes: Probes, smallest_factor: f64, convexity: f64, steps: usize },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StepControl {
    /// The user's η. It is not steered or limited, and shrinks only in trouble.
    fixed: Option<f64>,
    /// η, or 0 before the start.
    step: f64,
    noise_target: f64,
}

impl StepControl {
    pub fn new(fixed: Option<f64>) -> Self {
        Self { fixed, ..Self::default() }
    }

    pub fn restored(fixed: Option<f64>, step: f64, noise_target: f64) -> Self {
        Self { fixed, step, noise_target }
    }

    pub fn fixed(&self) -> Option<f64> {
        self.fixed
    }

    pub fn step(&self) -> f64 {
        self.step
    }

    pub fn noise_target(&self) -> f64 {
        self.noise_target
    }

    pub fn start_at(&mut self, step: f64) {
        (self.step, self.noise_target) = (step, NOISE_TARGET);
    }

    /// Takes the shortest step of any rank.
    pub fn pool(&mut self, team: Team) -> Result<()> {
        self.step = -team.maxima([-self.step])?[0];
        Ok(())
    }

    /// A row's step from its factor, in an epoch of this many `steps` at this strong convexity ρ.
    pub fn row_steps(&self, convexity: f64, steps: usize) -> impl Fn(f64) -> f64 + use<> {
        let limit = if self.fixed.is_some() { f64::INFINITY } else { limit(convexity, steps) };
        let step = self.step;
        move |factor| (step * factor).min(limit)
    }

    /// Every how many steps to probe, if at all.
    pub fn probe_interval(&self, examples: usize) -> Option<usize> {
        self.fixed.is_none().then_some((examples / PROBES_IN_EPOCH).clamp(1, MAX_PROBE_INTERVAL))
    }

    /// Adds a probe to this epoch's.
    pub fn probe(&mut self, probes: &mut Probes, noise: f64, contraction: f64) {
        probes.noise += noise;
        probes.contraction += contraction;
        probes.count += 1;
        if probes.count >= UNSTABLE_PROBES && probes.noise_ratio() > UNSTABLE_NOISE {
            self.step *= UNSTABLE_CUT;
            *probes = Probes::default();
        }
    }

    pub fn observe(&mut self, observation: Observation) {
        self.step *= match observation {
            Observation::WarmedUp => AFTER_WARM_UP,
            Observation::Rescaled(ratio) => ratio.recip(),
            Observation::Truncated => TRUNCATED_GAIN,
            Observation::RanAway => BACK_OFF,
            Observation::Trouble => {
                self.noise_target = (TARGET_BACK_OFF * self.noise_target).max(MIN_NOISE_TARGET);
                BACK_OFF
            }
            Observation::Epoch { probes, smallest_factor, convexity, steps } => {
                // Once every row is at its limit, a larger step would change nothing.
                let is_limited = self.step * smallest_factor > limit(convexity, steps);
                let may_change = !is_limited || probes.noise_ratio() > self.noise_target;
                if probes.count > 0 && may_change { self.correction(&probes) } else { 1.0 }
            }
        };
    }

    /// The factor that takes the noise ratio halfway, in logarithm, to its target.
    fn correction(&self, probes: &Probes) -> f64 {
        let (ratio, [least, most]) = (probes.noise_ratio(), EPOCH_CHANGE);
        let least_trust = if ratio > 1.0 { TRUST_IN_INSTABILITY } else { 0.0 };
        let trust = (probes.count as f64 / TRUSTED_PROBES).clamp(least_trust, 1.0);
        (self.noise_target / ratio).sqrt().clamp(least, most).powf(trust)
    }
}

fn limit(convexity: f64, steps: usize) -> f64 {
    MAX_STEP_TIMES_CONVEXITY / (convexity * steps as f64)
}

//! Cost-weighted surrogate losses, which are consistent for any task loss.

use super::{Loss, LossValue};
use crate::oracle::InferenceOracle;
use crate::{Result, check};

/// No best score lies beyond this. The shipped links are flat there, to rounding.
const FAR: f64 = 40.0;

/// The functions a and b of a [`CostWeighted`] loss.
///
/// The loss is consistent if a and b′/a′ rise strictly, and u·a + b is convex and bounded below,
/// with one minimiser, for each cost u in [0, 1].
pub trait Link {
    /// a(`score`), and its derivative.
    fn a(&self, score: f64) -> (f64, f64);

    /// b(`score`), and its derivative.
    fn b(&self, score: f64) -> (f64, f64);

    /// Whether u·a + b is convex for each cost u. Only then is a lower bound reported.
    fn is_convex(&self) -> bool {
        false
    }

    /// Whether u·a + b is never negative, for each cost u.
    fn is_non_negative(&self) -> bool {
        false
    }

    /// What messages call it.
    fn name(&self) -> &str {
        "custom"
    }

    /// The score within ±40 that minimises `cost`·a + b. The default bisects.
    fn best_score(&self, cost: f64) -> f64 {
        let (mut low, mut high) = (-FAR, FAR);
        for _ in 0..60 {
            let middle = low.midpoint(high);
            *if cost * self.a(middle).1 + self.b(middle).1 > 0.0 { &mut high } else { &mut low } =
                middle;
        }
        low
    }

    /// A lower bound on the excess loss of two outputs that must share one score, if their costs
    /// lie `distance` apart. It must be convex. Divided by the number of outputs, it bounds the
    /// calibration function from below. The default is zero.
    fn least_excess(&self, _distance: f64) -> f64 {
        0.0
    }
}

/// a(f) = f and b(f) = ln(1 + e⁻ᶠ).
#[derive(Clone, Copy, Debug, Default)]
pub struct LogisticLink;

/// a(f) = eᶠ − e⁻ᶠ and b(f) = e⁻ᶠ.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExponentialLink;

fn log_odds_against(cost: f64) -> f64 {
    let cost = cost.clamp(0.0, 1.0);
    (1.0 - cost).ln() - cost.ln()
}

impl Link for LogisticLink {
    fn is_convex(&self) -> bool {
        true
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn name(&self) -> &str {
        "logistic"
    }

    fn a(&self, score: f64) -> (f64, f64) {
        (score, 1.0)
    }

    fn b(&self, score: f64) -> (f64, f64) {
        ((-score).max(0.0) + (-score.abs()).exp().ln_1p(), -(1.0 + score.exp()).recip())
    }

    fn best_score(&self, cost: f64) -> f64 {
        log_odds_against(cost).clamp(-FAR, FAR)
    }

    fn least_excess(&self, distance: f64) -> f64 {
        let term = |x: f64| if x > -1.0 { (1.0 + x) * x.ln_1p() } else { 0.0 };
        term(distance) + term(-distance)
    }
}

impl Link for ExponentialLink {
    fn is_convex(&self) -> bool {
        true
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn name(&self) -> &str {
        "exponential"
    }

    fn a(&self, score: f64) -> (f64, f64) {
        (2.0 * score.sinh(), 2.0 * score.cosh())
    }

    fn b(&self, score: f64) -> (f64, f64) {
        ((-score).exp(), -(-score).exp())
    }

    /// At a cost of 1, a and b cancel. Beyond ±18 that would lose more than the score gains.
    fn best_score(&self, cost: f64) -> f64 {
        (log_odds_against(cost) / 2.0).clamp(-18.0, 18.0)
    }

    fn least_excess(&self, distance: f64) -> f64 {
        let square = (distance * distance).min(1.0);
        2.0 * square / (1.0 + (1.0 - square).sqrt())
    }
}

/// The mean over k listed outputs c of ℓ(truth, c)/Lmax · a(f_c) + b(f_c), for a [`Link`] (a, b).
///
/// Output c of the oracle is its part c, as in [`Candidates`](crate::oracle::Candidates). With
/// a(f) = f and b(f) = f²/2 this is the [`Quadratic`](super::Quadratic) surrogate, up to a
/// constant.
///
/// # Reference
///
/// Zhang, *Statistical Analysis of Some Multi-Category Large Margin Classification Methods*,
/// JMLR 2004.
#[derive(Clone, Copy, Debug)]
pub struct CostWeighted<A> {
    link: A,
    max_loss: f64,
}

impl<A: Link> CostWeighted<A> {
    /// `max_loss` is Lmax, which is positive and no less than any task loss.
    pub fn new(link: A, max_loss: f64) -> Result<Self> {
        Ok(Self { link, max_loss: check::positive("the largest task loss", max_loss)? })
    }

    /// One output's term at this expected task loss, and its derivative in the score.
    pub(crate) fn term(&self, loss: f64, score: f64) -> (f64, f64) {
        let (cost, a, b) = (loss / self.max_loss, self.link.a(score), self.link.b(score));
        (cost * a.0 + b.0, cost * a.1 + b.1)
    }
}

impl<O: InferenceOracle<Output = usize>, A: Link> Loss<O> for CostWeighted<A> {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &usize,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        check::length("part scores", oracle.num_parts(), scores.len())?;
        oracle.check_output(truth)?;
        let (share, mut sum) = ((scores.len() as f64).recip(), 0.0);
        for (output, (&score, slope)) in scores.iter().zip(gradient).enumerate() {
            let loss = oracle.task_loss(truth, &output);
            check::parameter("a task loss", loss, loss <= self.max_loss, "at most the largest")?;
            let (value, derivative) = self.term(loss, score);
            *slope += share * derivative;
            sum += value;
        }
        Ok(LossValue::new(share * sum))
    }

    fn is_convex(&self) -> bool {
        self.link.is_convex()
    }

    fn is_non_negative(&self) -> bool {
        self.link.is_non_negative()
    }
}

impl<A: Link + ?Sized> Link for std::sync::Arc<A> {
    fn is_convex(&self) -> bool {
        (**self).is_convex()
    }

    fn is_non_negative(&self) -> bool {
        (**self).is_non_negative()
    }

    fn name(&self) -> &str {
        (**self).name()
    }

    fn a(&self, score: f64) -> (f64, f64) {
        (**self).a(score)
    }

    fn b(&self, score: f64) -> (f64, f64) {
        (**self).b(score)
    }

    fn best_score(&self, cost: f64) -> f64 {
        (**self).best_score(cost)
    }

    fn least_excess(&self, distance: f64) -> f64 {
        (**self).least_excess(distance)
    }
}

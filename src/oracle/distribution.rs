//! What follows from the marginals of any oracle.

use super::scores::mean_score;
use super::{Decision, ExpOracle, TopKOracle, dense_parts, parts_of};
use crate::weights::kernels::add_scaled;
use crate::{Result, check};

/// The number of samples that estimate the risk, if the task loss does not split.
const SAMPLES: usize = 256;

/// Multiplying the scores and μ by this keeps the distribution, but makes the added task loss too
/// small to shift it.
const LOSS_SUPPRESSION: f64 = (1u64 << 44) as f64;

/// The step of a finite difference, in units of score. At this size the truncation error is about
/// as small as the rounding error.
const STEP: f64 = 2e-3;

/// The distribution p(y) ∝ exp(score(y)) over the outputs of an oracle. It is what the log loss
/// learns.
///
/// ```
/// use structmin::oracle::{Chain, Distribution, InferenceOracle};
///
/// // The sequences 00, 10 and 11 have the probabilities 0.4, 0.3 and 0.3.
/// let (chain, never) = (Chain::new(2, 2)?, f64::NEG_INFINITY);
/// let scores = [0.0, 0.0, 0.0, 0.0, 0.4f64.ln(), never, 0.3f64.ln(), 0.3f64.ln()];
/// let decision = Distribution::new(&chain, &scores)?.least_risk()?;
/// assert_eq!((chain.max(&scores, None)?.output, decision.output), (vec![0, 0], vec![1, 0]));
/// assert!((decision.risk - 0.7).abs() < 1e-12);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Distribution<'a, O> {
    oracle: &'a O,
    scores: Vec<f64>,
    marginals: Vec<f64>,
    log_partition: f64,
}

impl<'a, O: ExpOracle> Distribution<'a, O> {
    /// Sums over the outputs once.
    pub fn new(oracle: &'a O, scores: &[f64]) -> Result<Self> {
        Self::at_temperature(oracle, scores, 1.0)
    }

    /// The distribution of the scores divided by a positive `temperature`.
    pub fn at_temperature(oracle: &'a O, scores: &[f64], temperature: f64) -> Result<Self> {
        check::positive("the temperature", temperature)?;
        check::length("part scores", oracle.num_parts(), scores.len())?;
        let scores = Vec::from_iter(scores.iter().map(|score| score / temperature));
        let mut marginals = vec![0.0; scores.len()];
        let log_partition = oracle.marginals(&scores, None, 1.0, &mut marginals)?.log_partition;
        Ok(Self { oracle, scores, marginals, log_partition })
    }

    /// E\[Φ(y)\].
    pub fn marginals(&self) -> &[f64] {
        &self.marginals
    }

    /// ln Σ exp(score(y)).
    pub fn log_partition(&self) -> f64 {
        self.log_partition
    }

    /// ln p(`output`), which is −∞ if a score forbids it.
    pub fn log_probability(&self, output: &O::Output) -> Result<f64> {
        self.oracle.check_output(output)?;
        Ok((parts_of(self.oracle, output).dot(&self.scores)? - self.log_partition).min(0.0))
    }

    /// −E\[ln p(y)\].
    pub fn entropy(&self) -> f64 {
        self.cross_entropy_from(&self.marginals)
    }

    /// −E\[ln q(y)\], for a distribution q over the same outputs. It is ∞ if q forbids a part that
    /// may occur here.
    pub fn cross_entropy(&self, other: &Distribution<O>) -> Result<f64> {
        check::length("parts of the other distribution", self.scores.len(), other.scores.len())?;
        Ok(other.cross_entropy_from(&self.marginals))
    }

    /// The Kullback-Leibler divergence E\[ln p(y) − ln q(y)\], where q is `other`.
    pub fn kl(&self, other: &Distribution<O>) -> Result<f64> {
        Ok((self.cross_entropy(other)? - self.entropy()).max(0.0))
    }

    fn cross_entropy_from(&self, marginals: &[f64]) -> f64 {
        (self.log_partition - mean_score(&self.scores, marginals)).max(0.0)
    }

    /// E\[ℓ(`truth`, y)\]. It calls the oracle's `marginals` again, unless the task loss splits.
    pub fn expected_task_loss(&self, truth: &O::Output) -> Result<f64> {
        self.oracle.check_output(truth)?;
        let mut costs = vec![0.0; self.scores.len()];
        if let Some(constant) =
            self.oracle.split_loss(&dense_parts(self.oracle, truth)?, &mut costs)
        {
            return Ok((constant + mean_score(&costs, &self.marginals)).max(0.0));
        }
        let scores = Vec::from_iter(self.scores.iter().map(|score| LOSS_SUPPRESSION * score));
        Ok(self
            .oracle
            .marginals(&scores, Some(truth), LOSS_SUPPRESSION, &mut costs)?
            .expected_task_loss)
    }

    /// Cov(Φ)·`vector`. This is the derivative of the marginals along `vector`, and also the
    /// gradient of E\[⟨`vector`, Φ(y)⟩\] with respect to the scores.
    ///
    /// It is a finite difference of four calls of `marginals`. The error is about 10⁻⁹ of that
    /// expectation.
    pub fn covariance_product(&self, vector: &[f64]) -> Result<Vec<f64>> {
        check::length("entries of the vector", self.scores.len(), vector.len())?;
        // A part that never occurs has no covariance, and its entry may be the −∞ of a score.
        let used = |(&entry, &marginal): (&f64, &f64)| if marginal == 0.0 { 0.0 } else { entry };
        let vector = Vec::from_iter(vector.iter().zip(&self.marginals).map(used));
        let mean: f64 = vector.iter().zip(&self.marginals).map(|(v, u)| (v * u).abs()).sum();
        let size =
            vector.iter().fold(check::finite("the vector", mean)?, |size, v| v.abs().max(size));
        let (mut product, mut marginals) = (vec![0.0; vector.len()], vec![0.0; vector.len()]);
        for (steps, weight) in
            [(1.0, 8.0), (-1.0, -8.0), (2.0, -1.0), (-2.0, 1.0)].into_iter().filter(|_| size > 0.0)
        {
            let moved =
                self.scores.iter().zip(&vector).map(|(score, v)| score + steps * STEP * (v / size));
            self.oracle.marginals(&Vec::from_iter(moved), None, 1.0, &mut marginals)?;
            add_scaled(&mut marginals, -1.0, &self.marginals);
            add_scaled(&mut product, weight * size / (12.0 * STEP), &marginals);
        }
        Ok(product)
    }

    /// Draws `count` independent outputs.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Vec<O::Output>> {
        self.oracle.sample(&self.scores, 1.0, count, seed)
    }

    /// The output with the least expected task loss. It is exact if that loss
    /// [splits](super::InferenceOracle::split_loss). Otherwise it draws 256 samples, and picks from
    /// them and the likeliest output the one with the least mean loss on the samples.
    pub fn least_risk(&self) -> Result<Decision<O::Output>> {
        if let Some(decision) =
            Decision::from_marginals(self.oracle, &self.scores, &self.marginals)?
        {
            return Ok(decision);
        }
        let best = (self.oracle.max(&self.scores, None)?.output, 0.0);
        let samples = self.sample(SAMPLES, 0)?.into_iter().map(|output| (output, 1.0));
        Decision::among(self.oracle, [best].into_iter().chain(samples))
    }

    /// The output with the least risk, if the distribution is cut down to its `k` likeliest
    /// outputs. It works with any task loss.
    pub fn least_risk_of_top(&self, k: usize) -> Result<Decision<O::Output>>
    where
        O: TopKOracle,
    {
        let top = self.oracle.top_k(&self.scores, None, check::at_least_one("top-k", k)?)?;
        let best = top.first().map_or(0.0, |best| best.score);
        Decision::among(
            self.oracle,
            top.into_iter().map(|scored| (scored.output, (scored.score - best).exp())),
        )
    }
}

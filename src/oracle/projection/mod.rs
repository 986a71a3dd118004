//! The nearest point in the hull of the outputs' parts, from calls of max alone.

mod active_set;

use super::scores::check_scores;
use super::{Decision, InferenceOracle, Scored, dense_parts, parts_of};
use crate::weights::kernels::add_scaled;
use crate::{Result, check};
use active_set::ActiveSet;

/// An output joins the mixture only if its gain, relative to its size, is above this rounding
/// level.
const ROUNDING: f64 = 1e-13;

/// The Euclidean projection P(θ) of the part scores onto the convex hull of all Φ(y).
///
/// The [projection loss](crate::loss::ProjectionLoss) learns scores whose projection is the mean of
/// the true parts. So the projection can replace the marginals, for an oracle that has only max.
///
/// ```
/// use structmin::oracle::{Matching, Projection};
///
/// let matching = Matching::new(2, 2)?;
/// let projection = Projection::new(&matching, &[0.9, 0.0, 0.4, 0.3])?;
/// assert!((projection.marginals()[0] - 0.7).abs() < 1e-12);
/// assert_eq!(projection.least_risk()?.output, [Some(0), Some(1)]);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # References
///
/// Wolfe, *Finding the Nearest Point in a Polytope*, Mathematical Programming 1976. Niculae,
/// Martins, Blondel and Cardie, *SparseMAP: Differentiable Sparse Structured Inference*, ICML 2018.
#[derive(Clone, Debug)]
pub struct Projection<'a, O> {
    oracle: &'a O,
    scores: Vec<f64>,
    marginals: Vec<f64>,
    gap: f64,
}

impl<'a, O: InferenceOracle> Projection<'a, O> {
    /// Uses the oracle's [fast path](InferenceOracle::project) if it has one. Otherwise it calls
    /// max once or twice for each output in the mixture, and at most 1,000 times.
    pub fn new(oracle: &'a O, scores: &[f64]) -> Result<Self> {
        let Nearest { marginals, gap, .. } =
            Nearest::of(oracle, scores, None, 1.0, Nearest::<O::Output>::MAX_CALLS)?;
        Ok(Self { oracle, scores: scores.to_vec(), marginals, gap })
    }

    /// The mean parts of a mixture of outputs.
    pub fn marginals(&self) -> &[f64] {
        &self.marginals
    }

    /// An upper bound on half the squared distance from the true projection, if the oracle is
    /// exact. It is only rounding error unless the limit on calls was reached.
    pub fn gap(&self) -> f64 {
        self.gap
    }

    /// The output with the least expected task loss under these marginals, if that loss
    /// [splits](InferenceOracle::split_loss). Otherwise the marginals do not determine the risk. It
    /// then finds one mixture of outputs that has these marginals, and picks the best output of
    /// that mixture.
    pub fn least_risk(&self) -> Result<Decision<O::Output>> {
        if let Some(decision) =
            Decision::from_marginals(self.oracle, &self.scores, &self.marginals)?
        {
            return Ok(decision);
        }
        let nearest =
            Nearest::by_max(self.oracle, &self.scores, None, 1.0, Nearest::<O::Output>::MAX_CALLS)?;
        Decision::among(self.oracle, nearest.mixture)
    }
}

/// The mixture of outputs with the highest ⟨θ, u⟩ + E ℓ − (μ/2)‖u‖², where u is its mean parts.
pub(crate) struct Nearest<Y> {
    pub marginals: Vec<f64>,
    pub expected_task_loss: f64,
    /// An upper bound on how much higher another mixture's value can be.
    pub gap: f64,
    /// The score and upper bound of the best single output. After the oracle's fast path it is
    /// `None`, and `mixture` is empty.
    pub best: Option<Scored<()>>,
    mixture: Vec<(Y, f64)>,
    pub calls: usize,
    pub is_capped: bool,
}

impl<Y> Nearest<Y> {
    pub const MAX_CALLS: usize = 1000;

    /// Tries the oracle's fast path, and falls back on calls of max. The task loss counts only with
    /// a `truth`.
    pub fn of<O: InferenceOracle<Output = Y>>(
        oracle: &O,
        scores: &[f64],
        truth: Option<&Y>,
        mu: f64,
        max_calls: usize,
    ) -> Result<Self> {
        check_scores(oracle.num_parts(), scores)?;
        let mut marginals = vec![0.0; scores.len()];
        if truth.is_some() || mu != 1.0 || !oracle.project(scores, &mut marginals) {
            return Self::by_max(oracle, scores, truth, mu, max_calls);
        }
        Ok(Self {
            marginals,
            expected_task_loss: 0.0,
            gap: 0.0,
            best: None,
            mixture: Vec::new(),
            calls: 1,
            is_capped: false,
        })
    }

    /// Wolfe's method: the best output at θ − μu joins the mixture, whose weights are then solved
    /// for exactly.
    pub fn by_max<O: InferenceOracle<Output = Y>>(
        oracle: &O,
        scores: &[f64],
        truth: Option<&Y>,
        mu: f64,
        max_calls: usize,
    ) -> Result<Self> {
        let task_loss = |output: &Y| truth.map_or(0.0, |truth| oracle.task_loss(truth, output));
        let Scored { output: first, score, slack } = oracle.max(scores, truth)?;
        // Parts are stored as differences from the first output's, which are sparse.
        let (first_parts, origin, first_loss) =
            (parts_of(oracle, &first), dense_parts(oracle, &first)?, task_loss(&first));
        let (mut set, mut marginals) = (ActiveSet::new(first, scores.len()), origin.clone());
        let (mut calls, mut bound, mut is_solved) = (1, f64::INFINITY, false);
        let mut shifted = vec![0.0; scores.len()];
        while calls < max_calls && !is_solved {
            shifted.copy_from_slice(scores);
            add_scaled(&mut shifted, -mu, &marginals);
            let rival = oracle.max(&shifted, truth)?;
            calls += 1;
            let mut step = parts_of(oracle, &rival.output);
            step.subtract(&first_parts);
            let gain = (step.dot(scores)? + task_loss(&rival.output) - first_loss) / mu
                - step.dot(&origin)?;
            let before = set.value();
            let lead = set.offer(
                rival.output,
                &step,
                check::finite("the score of an output", gain)?,
                ROUNDING,
            )?;
            bound = bound.min(before + lead.max(0.0) + rival.slack / mu);
            is_solved = set.value() <= before;
            marginals.copy_from_slice(&origin);
            set.add_mean(&mut marginals);
        }
        let gap = mu * (bound - set.value()).max(0.0);
        let mixture = set.into_mixture();
        let expected_task_loss =
            mixture.iter().map(|(output, weight)| weight * task_loss(output)).sum();
        let best = Some(Scored { output: (), score, slack });
        Ok(Self { marginals, expected_task_loss, gap, best, mixture, calls, is_capped: !is_solved })
    }
}

//! The regularised empirical risk of a structured predictor.

mod cost_function;
mod impute;
mod linearize;
mod planes;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use self::cost_function::LastPoint;
use super::{Bounds, CallCounter, Doubt, Example, FiniteSum, OracleCalls, Smoothable, SparseSteps};
use crate::cluster::{Cluster, Share};
use crate::loss::{Hinge, Loss, LossValue, SmoothedHinge, Smoothing};
use crate::model::{ScoreModel, check_no_nan, check_zero_is_no_trap};
use crate::oracle::scores::check_own_loss;
use crate::oracle::{Exactness, InferenceOracle, OracleKind};
use crate::{Design, Error, Result, check};

/// F(w) = (1/n) Σ weightᵢ · loss(θ(w, inputᵢ), truthᵢ) + (λ/2)‖w‖² + λ₁‖w‖₁, for any model, oracle
/// and loss.
///
/// As a `CostFunction` and `Gradient` it computes both in one pass and remembers the last point,
/// so a line search pays for the oracles once. That takes exact oracles. Clones share the
/// examples and the count of oracle calls, and cost next to nothing.
pub struct Risk<M: ScoreModel, O: InferenceOracle, L> {
    data: Arc<Data<M, O>>,
    loss: L,
    lambda: f64,
    l1: f64,
    bounds: Arc<Bounds>,
    /// Truths that replace the examples' own, in a subproblem of CCCP.
    truths: Option<Arc<[O::Output]>>,
    share: Option<Share>,
    /// The exactness of the least exact oracle on any rank.
    exactness: Exactness,
    /// Never shared with a clone, whose loss or λ may differ.
    last_point: Mutex<LastPoint>,
}

struct Data<M: ScoreModel, O: InferenceOracle> {
    model: M,
    examples: Vec<Example<M::Input, O>>,
    has_designs: bool,
    calls: Arc<CallCounter>,
    /// The first example whose oracle proved to be inexact, or `usize::MAX`.
    inexact_example: AtomicUsize,
    /// The first example whose truth has a task loss against itself, and that loss. It is looked
    /// for once a loss has a margin.
    truth_loss: OnceLock<Option<(usize, f64)>>,
}

impl<M: ScoreModel, O: InferenceOracle> Data<M, O> {
    fn check_own_losses(&self) -> Result<()> {
        let loss_of = |example: &Example<M::Input, O>| {
            example.oracle().task_loss(example.truth(), example.truth())
        };
        let find = || {
            self.examples
                .iter()
                .map(loss_of)
                .enumerate()
                .find(|found| check_own_loss(found.1).is_err())
        };
        self.truth_loss.get_or_init(find).map_or(Ok(()), |(index, loss)| {
            check_own_loss(loss).map_err(|error| error.in_example(index))
        })
    }
}

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O>> Risk<M, O, L> {
    /// Builds the risk with λ = `lambda`.
    ///
    /// # Errors
    ///
    /// If there are no examples, `lambda` is negative or not finite, or an example does not fit:
    /// the model and the oracle disagree on its parts, the oracle refuses its truth, or under a
    /// hinge the truth's own task loss is not zero.
    pub fn new(
        model: M,
        examples: Vec<Example<M::Input, O>>,
        loss: L,
        lambda: f64,
    ) -> Result<Self> {
        Self::counting(model, examples, loss, Arc::default())?.with_lambda(lambda)
    }

    /// Builds the risk at λ = 0. Its oracle calls are added to `calls`.
    fn counting(
        model: M,
        examples: Vec<Example<M::Input, O>>,
        loss: L,
        calls: Arc<CallCounter>,
    ) -> Result<Self> {
        if examples.is_empty() {
            return Err(Error::NoExamples);
        }
        for (index, example) in examples.iter().enumerate() {
            (model.num_parts(example.input()))
                .and_then(|parts| {
                    check::length("parts from the model", example.oracle().num_parts(), parts)
                })
                .and_then(|()| example.oracle().check_truth(example.truth()))
                .map_err(|error| error.in_example(index))?;
        }
        let has_designs = examples.iter().all(|example| model.design(example.input()).is_some());
        let exactness = examples.iter().map(|example| example.oracle().exactness()).max();
        let (exactness, inexact_example) =
            (exactness.unwrap_or(Exactness::Exact), usize::MAX.into());
        let data = Arc::new(Data {
            model,
            examples,
            has_designs,
            calls,
            inexact_example,
            truth_loss: OnceLock::new(),
        });
        if loss.has_margin() {
            data.check_own_losses()?;
        }
        Ok(Self {
            data,
            loss,
            lambda: 0.0,
            l1: 0.0,
            bounds: Arc::default(),
            truths: None,
            share: None,
            exactness,
            last_point: Mutex::default(),
        })
    }

    /// The same examples under another loss.
    pub fn with_loss<K: Loss<O>>(&self, loss: K) -> Risk<M, O, K> {
        Risk {
            data: Arc::clone(&self.data),
            loss,
            lambda: self.lambda,
            l1: self.l1,
            bounds: Arc::clone(&self.bounds),
            truths: self.truths.clone(),
            share: self.share.clone(),
            exactness: self.exactness,
            last_point: Mutex::default(),
        }
    }

    /// The same problem with another λ.
    pub fn with_lambda(self, lambda: f64) -> Result<Self> {
        Ok(Self {
            lambda: check::non_negative("lambda", lambda)?,
            last_point: Mutex::default(),
            ..self
        })
    }

    /// The same problem with the term `l1`·‖w‖₁: the lasso at λ = 0, and otherwise the elastic net.
    ///
    /// This crate's solvers then give exact zeros, and a lower bound even at λ = 0. As a `Gradient`
    /// it gives the shortest subgradient. For argmin's own solvers, leave this out and see
    /// [`ArgminSolver::with_l1`](crate::solver::ArgminSolver::with_l1).
    pub fn with_l1(self, l1: f64) -> Result<Self> {
        Ok(Self { l1: check::non_negative("l1", l1)?, last_point: Mutex::default(), ..self })
    }

    /// The same problem with its weights kept within `bounds`. As a `CostFunction` or `Gradient`
    /// it then fails outside them, so that a solver without bounds cannot ignore them.
    pub fn with_bounds(self, bounds: Bounds) -> Result<Self> {
        bounds.check_fit(self.data.model.num_weights())?;
        Ok(Self { bounds: Arc::new(bounds), last_point: Mutex::default(), ..self })
    }

    /// The risk over the examples of all ranks, of which these are this rank's. It is collective.
    ///
    /// All ranks give it the same model, loss and penalty, and run the same solver on it: the dual
    /// solver, BCFW, SVRG, Catalyst, Secant or Casimir around those, or any of argmin's own. Each
    /// then ends with the same weights and bound. Only the examples and the [count of
    /// calls](Self::oracle_calls) differ between ranks.
    pub fn across(self, cluster: &Cluster) -> Result<Self> {
        let share = Some(Share::new(cluster, self.data.examples.len())?);
        let sizes = [self.data.model.num_weights() as f64, self.lambda, self.l1];
        cluster.check_same(&sizes, "the ranks' risks differ in their weights or their penalty")?;
        let kinds = [Exactness::Exact, Exactness::Bounded, Exactness::Approximate];
        let mut worst = [kinds.partition_point(|&kind| kind < self.exactness) as f64];
        cluster.max(&mut worst)?;
        Ok(Self {
            share,
            exactness: kinds[worst[0] as usize],
            last_point: Mutex::default(),
            ..self
        })
    }

    /// The score model.
    pub fn model(&self) -> &M {
        &self.data.model
    }

    /// The training examples.
    pub fn examples(&self) -> &[Example<M::Input, O>] {
        &self.data.examples
    }

    /// The oracle calls of this problem and of all that share its examples.
    pub fn oracle_calls(&self) -> OracleCalls {
        self.data.calls.get()
    }

    pub(crate) fn call_counter(&self) -> Arc<CallCounter> {
        Arc::clone(&self.data.calls)
    }

    fn example_at(&self, index: usize) -> Result<&Example<M::Input, O>> {
        check::index("example", index, self.data.examples.len())?;
        Ok(&self.data.examples[index])
    }

    fn truth_at(&self, index: usize) -> &O::Output {
        self.truths.as_ref().map_or(self.data.examples[index].truth(), |truths| &truths[index])
    }

    /// Whether this kind of search never understates the loss, if the oracle is right about itself.
    fn is_trusted(exactness: Exactness, kind: OracleKind) -> bool {
        exactness == Exactness::Exact || exactness == Exactness::Bounded && kind == OracleKind::Max
    }

    fn note_inexact(&self, index: usize, kind: OracleKind) {
        if Self::is_trusted(self.data.examples[index].oracle().exactness(), kind) {
            self.data.inexact_example.fetch_min(index, Ordering::Relaxed);
            self.share.iter().for_each(|share| {
                _ = share.inexact_example.fetch_max(index + 1, Ordering::Relaxed)
            });
        }
    }

    fn checked_scores(&self, example: &Example<M::Input, O>, weights: &[f64]) -> Result<Vec<f64>> {
        let mut scores = vec![0.0; example.oracle().num_parts()];
        self.data.model.scores(weights, example.input(), &mut scores)?;
        check_no_nan(&scores).map(|()| scores)
    }

    fn loss_in_scores(
        &self,
        index: usize,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let example = self.example_at(index)?;
        // `with_loss` cannot fail, so the loss may be new to these examples.
        if self.loss.has_margin() {
            self.data.check_own_losses()?;
        }
        let loss = self.loss.evaluate(
            example.oracle(),
            self.truth_at(index),
            &example.total_scores(scores),
            gradient,
        )?;
        self.data.calls.count(self.loss.oracle_kind(), loss.capped > 0.0);
        if loss.further_calls > 0 {
            self.data.calls.update(|calls| calls.max += loss.further_calls as u64);
        }
        if loss.has_missed_truth {
            self.note_inexact(index, self.loss.oracle_kind());
        }
        if example.weight() != 1.0 {
            gradient.iter_mut().for_each(|entry| *entry *= example.weight());
        }
        Ok(loss.weighted(example.weight()))
    }

    fn loss_in_weights(
        &self,
        index: usize,
        weights: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let (example, mut loss) = (self.example_at(index)?, None);
        let mut evaluate = |scores: &[f64], part_gradient: &mut [f64]| {
            for parts in [scores.len(), part_gradient.len()] {
                check::length("parts from the model", example.oracle().num_parts(), parts)?;
            }
            check_no_nan(scores)?;
            loss = Some(self.loss_in_scores(index, scores, part_gradient)?);
            Ok(())
        };
        self.data.model.backpropagate(weights, example.input(), &mut evaluate, gradient)?;
        // Left in the weights, a NaN would be blamed on the next example.
        if gradient.iter().fold(false, |any, slope| any | slope.is_nan()) {
            check::finite("the model's gradient", f64::NAN)?;
        }
        loss.ok_or_else(|| {
            Error::Unsupported("the model's `backpropagate` did not call the loss".into())
        })
    }
}

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O> + Clone> Clone for Risk<M, O, L> {
    fn clone(&self) -> Self {
        self.with_loss(self.loss.clone())
    }
}

impl<M: ScoreModel, O: InferenceOracle, L> std::fmt::Debug for Risk<M, O, L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Risk")
            .field("examples", &self.data.examples.len())
            .field("weights", &self.data.model.num_weights())
            .field("lambda", &self.lambda)
            .finish_non_exhaustive()
    }
}

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O>> FiniteSum for Risk<M, O, L>
where
    Self: Sync,
{
    fn num_examples(&self) -> usize {
        self.data.examples.len()
    }

    fn num_weights(&self) -> usize {
        self.data.model.num_weights()
    }

    fn lambda(&self) -> f64 {
        self.lambda
    }

    fn l1(&self) -> f64 {
        self.l1
    }

    fn example(&self, index: usize, weights: &[f64], gradient: &mut [f64]) -> Result<f64> {
        Ok(self.loss_in_weights(index, weights, gradient)?.value)
    }

    fn is_convex(&self) -> bool {
        self.data.model.is_affine() && self.loss.is_convex()
    }

    fn is_non_negative(&self) -> bool {
        self.loss.is_non_negative()
    }

    fn doubt(&self) -> Option<Doubt> {
        let is_trusted = Self::is_trusted(self.exactness, self.loss.oracle_kind());
        let on_any_rank =
            |share: &Share| share.inexact_example.load(Ordering::Relaxed).wrapping_sub(1);
        match self
            .share
            .as_ref()
            .map_or(self.data.inexact_example.load(Ordering::Relaxed), on_any_rank)
        {
            usize::MAX => (!is_trusted).then_some(Doubt::Approximate),
            example => Some(Doubt::Beaten { example }),
        }
    }

    fn starting_weights(&self) -> Result<Option<Vec<f64>>> {
        let Data { model, examples, .. } = &*self.data;
        let weights = model.starting_weights();
        if weights.is_none() && !model.is_affine() {
            check_zero_is_no_trap(model, examples.iter().map(Example::input), &self.bounds)?;
        }
        Ok(weights)
    }

    fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    fn share(&self) -> Option<&Share> {
        self.share.as_ref()
    }

    fn sparse_steps(&self) -> Option<&dyn SparseSteps> {
        Some(self)
    }
}

/// A model without designs is seen through the identity: its "scores" are the weights.
impl<M: ScoreModel, O: InferenceOracle, L: Loss<O>> SparseSteps for Risk<M, O, L>
where
    Self: Sync,
{
    fn design(&self, index: usize) -> Result<Design<'_>> {
        let Data { model, has_designs, .. } = &*self.data;
        let design = model.design(self.example_at(index)?.input()).filter(|_| *has_designs);
        Ok(design.unwrap_or_else(|| Design::identity(model.num_weights())))
    }

    fn loss(&self, index: usize, scores: &[f64], gradient: &mut [f64]) -> Result<LossValue> {
        if self.data.has_designs {
            self.loss_in_scores(index, scores, gradient)
        } else {
            self.loss_in_weights(index, scores, gradient)
        }
    }

    fn value(&self, index: usize, scores: &[f64], buffer: &mut [f64]) -> Result<LossValue> {
        if self.data.has_designs {
            return self.loss(index, scores, buffer);
        }
        let example = self.example_at(index)?;
        let model_scores = self.checked_scores(example, scores)?;
        self.loss_in_scores(index, &model_scores, &mut vec![0.0; model_scores.len()])
    }
}

impl<M: ScoreModel, O: InferenceOracle, S: Smoothing<O> + Clone> Smoothable<S> for Risk<M, O, Hinge>
where
    Self: Sync,
    Risk<M, O, SmoothedHinge<S>>: Sync,
{
    type Smoothed = Risk<M, O, SmoothedHinge<S>>;

    fn smoothed(&self, smoothing: &S, mu: f64) -> Result<Self::Smoothed> {
        Ok(self.with_loss(SmoothedHinge::new(smoothing.clone(), mu)?))
    }
}

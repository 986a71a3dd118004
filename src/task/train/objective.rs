//! A risk with its oracle and loss hidden, so that each solver is compiled once and not for every pair.

use std::sync::Arc;

use argmin::core::{CostFunction, Error as ArgminError, Gradient};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use crate::cluster::{Communicator, Share};
use crate::loss::{
    AnyLoss, Hinge, L2Smoothing, LogLoss, Loss, LossValue, OnAnyOracle, ProjectionLoss,
    ProjectionSmoothing, Quadratic, SmoothedHinge,
};
use crate::model::ScoreModel;
use crate::oracle::InferenceOracle;
use crate::problem::{
    Bounds, Doubt, DualBlocks, FiniteSum, MaxOnly, Planes, Risk, Smoothable, SparseSteps, TopK,
};
use crate::{Design, Error, Result};

/// Checkpoints hold the names of its variants.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Smoother {
    L2(L2Smoothing),
    Entropy,
    Projection(ProjectionSmoothing),
}

/// argmin's own two traits cannot be trait objects.
pub(super) trait AnyRisk: FiniteSum {
    fn cost(&self, weights: &Array1<f64>) -> Result<f64, ArgminError>;
    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, ArgminError>;
}

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O>> AnyRisk for Risk<M, O, L>
where
    Self: Sync,
{
    fn cost(&self, weights: &Array1<f64>) -> Result<f64, ArgminError> {
        CostFunction::cost(self, weights)
    }

    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, ArgminError> {
        Gradient::gradient(self, weights)
    }
}

/// What the dual solver takes.
pub(super) trait AnyDual: FiniteSum + DualBlocks<MaxOnly> + DualBlocks<TopK> {}

impl<R: FiniteSum + DualBlocks<MaxOnly> + DualBlocks<TopK>> AnyDual for R {}

pub(super) trait AnyProjection: AnyRisk + AnyDual {}

impl<R: AnyRisk + AnyDual> AnyProjection for R {}

pub(super) trait AnyHinge: AnyDual {
    fn smoothed_by(&self, smoother: &Smoother, mu: f64) -> Result<Box<dyn AnyRisk>>;
    fn under_l2(&self, loss: SmoothedHinge<L2Smoothing>) -> Box<dyn AnyRisk>;
    fn under_log_loss(&self) -> Box<dyn AnyRisk>;
    fn under_quadratic(&self) -> Box<dyn AnyRisk>;
    fn under_projection(&self) -> Box<dyn AnyProjection>;
}

impl<M, O> AnyHinge for Risk<M, O, OnAnyOracle<Hinge>>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync + 'static,
    O: InferenceOracle<Output: Send + Sync> + Send + Sync + 'static,
{
    fn under_l2(&self, loss: SmoothedHinge<L2Smoothing>) -> Box<dyn AnyRisk> {
        under(self, OnAnyOracle(loss))
    }

    fn under_log_loss(&self) -> Box<dyn AnyRisk> {
        under(self, OnAnyOracle(LogLoss))
    }

    fn under_quadratic(&self) -> Box<dyn AnyRisk> {
        under(self, OnAnyOracle(Quadratic))
    }

    fn under_projection(&self) -> Box<dyn AnyProjection> {
        Box::new(self.with_loss(ProjectionLoss::default()))
    }

    fn smoothed_by(&self, smoother: &Smoother, mu: f64) -> Result<Box<dyn AnyRisk>> {
        Ok(match smoother {
            Smoother::L2(l2) => self.under_l2(SmoothedHinge::new(*l2, mu)?),
            Smoother::Entropy => under(self, OnAnyOracle(SmoothedHinge::entropy(mu)?)),
            Smoother::Projection(projection) => under(self, SmoothedHinge::new(*projection, mu)?),
        })
    }
}

fn under<M, O>(
    risk: &Risk<M, O, impl Loss<O>>,
    loss: impl Loss<O> + Send + Sync + 'static,
) -> Box<dyn AnyRisk>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync + 'static,
    O: InferenceOracle<Output: Send + Sync> + Send + Sync + 'static,
{
    Box::new(risk.with_loss(AnyLoss(Box::new(loss))))
}

/// The risk itself has no λ₁, so that as a `CostFunction` it is the smooth part, which OWL-QN wants.
pub(super) struct Objective<R: ?Sized> {
    pub risk: Box<R>,
    pub l1: f64,
    /// The examples that count, unless all do. A `CostFunction` has all.
    pub part: Option<Part>,
}

/// Some of a risk's examples.
#[derive(Clone)]
pub(super) struct Part {
    /// On a cluster, those of this rank.
    pub places: Arc<[usize]>,
    share: Option<Share>,
    /// How many times as many the risk has, over all ranks.
    pub factor: f64,
}

impl Part {
    pub fn of(risk: &impl FiniteSum, places: impl IntoIterator<Item = usize>) -> Result<Self> {
        let places = Arc::<[usize]>::from_iter(places);
        let share = risk.share().map(|share| share.part(places.len())).transpose()?;
        let all = Communicator(risk.share()).examples(risk.num_examples());
        let factor = all as f64 / Communicator(share.as_ref()).examples(places.len()) as f64;
        Ok(Self { places, share, factor })
    }
}

impl<R: FiniteSum + ?Sized> Objective<R> {
    fn place(&self, index: usize) -> usize {
        self.part.as_ref().map_or(index, |part| part.places[index])
    }

    fn steps(&self) -> Result<&dyn SparseSteps> {
        self.risk.sparse_steps().ok_or_else(|| Error::internal("a risk has designs"))
    }
}

impl<R: FiniteSum + ?Sized> SparseSteps for Objective<R> {
    fn design(&self, index: usize) -> Result<Design<'_>> {
        self.steps()?.design(self.place(index))
    }

    fn loss(&self, index: usize, scores: &[f64], gradient: &mut [f64]) -> Result<LossValue> {
        self.steps()?.loss(self.place(index), scores, gradient)
    }
}

impl<R: FiniteSum + ?Sized> FiniteSum for Objective<R> {
    fn num_examples(&self) -> usize {
        self.part.as_ref().map_or(self.risk.num_examples(), |part| part.places.len())
    }

    fn num_weights(&self) -> usize {
        self.risk.num_weights()
    }

    fn lambda(&self) -> f64 {
        self.risk.lambda()
    }

    fn l1(&self) -> f64 {
        self.l1
    }

    fn example(&self, index: usize, weights: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.risk.example(self.place(index), weights, gradient)
    }

    fn is_convex(&self) -> bool {
        self.risk.is_convex()
    }

    fn is_non_negative(&self) -> bool {
        self.risk.is_non_negative()
    }

    fn doubt(&self) -> Option<Doubt> {
        self.risk.doubt()
    }

    fn starting_weights(&self) -> Result<Option<Vec<f64>>> {
        self.risk.starting_weights()
    }

    fn bounds(&self) -> &Bounds {
        self.risk.bounds()
    }

    fn share(&self) -> Option<&Share> {
        self.part.as_ref().map_or(self.risk.share(), |part| part.share.as_ref())
    }

    fn sparse_steps(&self) -> Option<&dyn SparseSteps> {
        Some(self)
    }
}

impl CostFunction for Objective<dyn AnyRisk> {
    type Param = Array1<f64>;
    type Output = f64;

    fn cost(&self, weights: &Array1<f64>) -> Result<f64, ArgminError> {
        self.risk.cost(weights)
    }
}

impl Gradient for Objective<dyn AnyRisk> {
    type Param = Array1<f64>;
    type Gradient = Array1<f64>;

    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, ArgminError> {
        self.risk.gradient(weights)
    }
}

impl<S, R: DualBlocks<S> + ?Sized> DualBlocks<S> for Objective<R> {
    fn planes(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()> {
        self.risk.planes(self.place(index), scores, planes)
    }

    fn is_cheap(&self) -> bool {
        self.risk.is_cheap()
    }
}

impl Smoothable<Smoother> for Objective<dyn AnyHinge> {
    type Smoothed = Objective<dyn AnyRisk>;

    fn smoothed(&self, smoother: &Smoother, mu: f64) -> Result<Self::Smoothed> {
        let risk = self.risk.smoothed_by(smoother, mu)?;
        Ok(Objective { risk, l1: self.l1, part: self.part.clone() })
    }
}

//! Projected averaged SGD on a stream.

use argmin::core::{IterState, KV, Problem, Solver, TerminationReason, TerminationStatus};

use crate::model::StreamModel;
use crate::problem::SampleStream;
use crate::{Error, Result, check};

/// The samples are split into this many iterations, since argmin copies the model in each.
const ITERATIONS: u64 = 32;

/// The state of [`ProjectedSgd`]. Its parameter is the averaged model. It has no cost, since a
/// population risk cannot be evaluated.
pub type StreamState<M> = IterState<M, (), (), (), (), f64>;

/// Stochastic gradient descent from W = 0 with a constant step, projected onto the ball ‖W‖ ≤ D,
/// with a fresh sample at each step. The result is the mean of all iterates.
///
/// If the loss is convex, the ball holds the best W, and M bounds the gradients, then N samples at
/// the step 2D/(M√N) leave an expected excess risk of at most 2DM/√N. The `calibration` module has
/// D and M for the quadratic surrogate. Observers get `samples`, and `loss`: the iteration's mean
/// loss on each sample just before it was learned.
///
/// ```
/// use argmin::core::{Executor, State};
/// use structmin::model::{KernelModel, RbfKernel, StreamModel};
/// use structmin::oracle::{Candidates, InferenceOracle};
/// use structmin::{loss::Quadratic, problem::Stream, solver::ProjectedSgd};
///
/// let classes = Candidates::new(2)?;
/// let xor = [([0., 0.], 0), ([0., 1.], 1), ([1., 0.], 1), ([1., 1.], 0)];
/// let stream = Stream::new(xor.into_iter().cycle(), classes.clone(), Quadratic);
/// let solver = ProjectedSgd::new(KernelModel::new(RbfKernel::new(2.0)?, 2)?, 10.0, 0.5, 100)?;
/// let state = Executor::new(stream, solver).run()?.state;
/// let scores = state.get_param().unwrap().scores(&[0.1, 0.9])?;
/// assert_eq!(classes.max(&scores, None)?.output, 1);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # Requirements on the optimization problem
///
/// It implements [`SampleStream`]. If the stream ends early, so does the run.
///
/// # Reference
///
/// Osokin, Bach and Lacoste-Julien, *On Structured Prediction Theory with Calibrated Convex
/// Surrogate Losses*, NeurIPS 2017.
#[derive(Clone, Debug)]
pub struct ProjectedSgd<M> {
    iterate: M,
    /// The sum of all iterates.
    sum: M,
    squared_norm: f64,
    radius: f64,
    step: f64,
    samples: u64,
    taken: u64,
    has_stream_ended: bool,
}

impl<M: StreamModel> ProjectedSgd<M> {
    /// Trains a model of the same shape as `model` on this many `samples`. `radius` is D.
    pub fn new(mut model: M, radius: f64, step: f64, samples: u64) -> Result<Self> {
        let (radius, step) =
            (check::positive("the radius", radius)?, check::positive("the step", step)?);
        check::parameter("the number of samples", samples as f64, samples > 0, "at least 1")?;
        model.scale(0.0);
        Ok(Self {
            sum: model.clone(),
            iterate: model,
            squared_norm: 0.0,
            radius,
            step,
            samples,
            taken: 0,
            has_stream_ended: false,
        })
    }

    /// Returns the sample's loss, or `None` at the end of the stream.
    fn learn<P: SampleStream<Input = M::Input>>(&mut self, stream: &mut P) -> Result<Option<f64>> {
        let Some((input, truth)) = stream.next_sample()? else { return Ok(None) };
        let scores = self.iterate.scores(&input)?;
        let mut change = vec![0.0; scores.len()];
        let loss = check::finite("the loss", stream.loss(&truth, &scores, &mut change)?)?;
        change.iter_mut().for_each(|slope| *slope *= -self.step);

        let along: f64 = change.iter().zip(&scores).map(|(change, score)| change * score).sum();
        let growth = 2.0 * along + self.iterate.squared_step(&change, &input)?;
        self.squared_norm = check::finite("the norm of the weights", self.squared_norm + growth)?;
        self.iterate.add(&change, input)?;
        if self.squared_norm > self.radius * self.radius {
            self.iterate.scale(self.radius / self.squared_norm.sqrt());
            self.squared_norm = self.radius * self.radius;
        }
        self.sum.add_model(1.0, &self.iterate)?;
        self.taken += 1;
        Ok(Some(loss))
    }
}

impl<M: StreamModel, P: SampleStream<Input = M::Input>> Solver<P, StreamState<M>>
    for ProjectedSgd<M>
{
    fn name(&self) -> &str {
        "Projected averaged SGD"
    }

    fn next_iter(
        &mut self,
        problem: &mut Problem<P>,
        state: StreamState<M>,
    ) -> Result<(StreamState<M>, Option<KV>), argmin::core::Error> {
        let stream = problem.problem.as_mut().ok_or(Error::NoExamples)?;
        let (first, mut total) = (self.taken, 0.0);
        let last = self.samples.min(first.saturating_add(self.samples.div_ceil(ITERATIONS)));
        while self.taken < last && !self.has_stream_ended {
            let loss = self.learn(stream).map_err(|error| error.in_example(self.taken as usize))?;
            (total, self.has_stream_ended) = (total + loss.unwrap_or(0.0), loss.is_none());
        }
        if self.taken == 0 {
            return Err(Error::NoExamples.into());
        }
        let (mut average, mut kv) = (self.sum.clone(), KV::new());
        average.scale((self.taken as f64).recip());
        kv.insert("samples", self.taken.into());
        if self.taken > first {
            kv.insert("loss", (total / (self.taken - first) as f64).into());
        }
        Ok((state.param(average), Some(kv)))
    }

    fn terminate(&mut self, _state: &StreamState<M>) -> TerminationStatus {
        let reason = match self.has_stream_ended {
            true => "the stream ended",
            false if self.taken == self.samples => "all samples were drawn",
            false => return TerminationStatus::NotTerminated,
        };
        TerminationStatus::Terminated(TerminationReason::SolverExit(reason.into()))
    }
}

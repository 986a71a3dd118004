//! One type for all oracles, since Python picks the oracle and the loss only as it runs.

use std::any::Any;
use std::sync::Arc;

use structmin::oracle::{
    self, Exactness, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking, Scored,
    TopKOracle,
};
use structmin::solver::Interrupt;
use structmin::{Error, Parts, Result};

pub type Output = Box<dyn Any + Send + Sync>;

type Truth<'a, O> = Option<&'a <O as InferenceOracle>::Output>;
type Rank<O> = fn(&O, &[f64], Truth<O>, &mut Ranking<<O as InferenceOracle>::Output>) -> Result<()>;
type Sum<O> = fn(&O, &[f64], Truth<O>, f64, &mut [f64]) -> Result<Partition>;
type MeanSquare<O> = fn(&O, &[f64], &<O as InferenceOracle>::Output, &mut [f64]) -> Result<f64>;

/// An oracle, with those of the further searches that it has.
pub struct Searches<O: InferenceOracle> {
    oracle: O,
    rank: Option<Rank<O>>,
    sum: Option<Sum<O>>,
    mean_square: Option<MeanSquare<O>>,
}

impl<O: InferenceOracle<Output: Send + Sync> + Send + Sync + 'static> Searches<O> {
    pub fn of(oracle: O) -> Self {
        Self { oracle, rank: None, sum: None, mean_square: None }
    }

    pub fn top_k(self) -> Self
    where
        O: TopKOracle,
    {
        Self { rank: Some(O::rank), ..self }
    }

    pub fn exp(self) -> Self
    where
        O: ExpOracle,
    {
        Self { sum: Some(O::marginals), ..self }
    }

    pub fn moments(self) -> Self
    where
        O: MomentOracle,
    {
        Self { mean_square: Some(O::mean_square), ..self }
    }

    pub fn oracle(&self) -> &O {
        &self.oracle
    }

    pub fn erased(self) -> AnyOracle {
        AnyOracle { has_top_k: self.rank.is_some(), inner: Arc::new(self), interrupt: None }
    }
}

/// An output comes only from its own oracle, so it has that one's type.
pub fn typed<Y: 'static>(output: &Output) -> &Y {
    output.downcast_ref().expect("an output has its oracle's type")
}

fn lacks(search: &str, user: &str) -> Error {
    Error::Unsupported(format!("this oracle has no {search}, which {user}"))
}

impl<O: InferenceOracle<Output: Send + Sync + 'static>> InferenceOracle for Searches<O> {
    type Output = Output;

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn parts(&self, output: &Output, parts: &mut Parts) {
        self.oracle.parts(typed(output), parts);
    }

    fn task_loss(&self, truth: &Output, output: &Output) -> f64 {
        self.oracle.task_loss(typed(truth), typed(output))
    }

    fn max(&self, scores: &[f64], truth: Option<&Output>) -> Result<Scored<Output>> {
        Ok(self.oracle.max(scores, truth.map(typed))?.map(|own| Box::new(own) as Output))
    }

    fn check_output(&self, output: &Output) -> Result<()> {
        self.oracle.check_output(typed(output))
    }

    fn check_truth(&self, truth: &Output) -> Result<()> {
        self.oracle.check_truth(typed(truth))
    }

    fn exactness(&self) -> Exactness {
        self.oracle.exactness()
    }
}

impl<O: InferenceOracle<Output: Send + Sync + 'static>> TopKOracle for Searches<O> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Output>,
        ranking: &mut Ranking<Output>,
    ) -> Result<()> {
        let search = |own: &mut Ranking<O::Output>| match self.rank {
            Some(rank) => rank(&self.oracle, scores, truth.map(typed), own),
            None if own.remaining() > 1 => Err(lacks("top-K search", "l2 smoothing needs")),
            None => {
                let best = self.oracle.max(scores, truth.map(typed))?;
                own.offer(best.output, best.score);
                Ok(())
            }
        };
        ranking.take_mapped(search, |own| Box::new(own) as Output)
    }
}

impl<O: InferenceOracle<Output: Send + Sync + 'static>> ExpOracle for Searches<O> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let sum = self
            .sum
            .ok_or_else(|| lacks("marginals", "the log loss and entropy smoothing need"))?;
        sum(&self.oracle, scores, truth.map(typed), mu, marginals)
    }
}

impl<O: InferenceOracle<Output: Send + Sync + 'static>> MomentOracle for Searches<O> {
    fn mean_square(&self, scores: &[f64], truth: &Output, gradient: &mut [f64]) -> Result<f64> {
        let own = self.mean_square.ok_or_else(|| lacks("moments", "the quadratic loss needs"))?;
        own(&self.oracle, scores, typed(truth), gradient)
    }
}

trait Complete: TopKOracle<Output = Output> + ExpOracle + MomentOracle + Send + Sync {}

impl<O: InferenceOracle<Output: Send + Sync + 'static> + Send + Sync> Complete for Searches<O> {}

#[derive(Clone)]
pub struct AnyOracle {
    inner: Arc<dyn Complete>,
    pub has_top_k: bool,
    interrupt: Option<Interrupt>,
}

impl AnyOracle {
    /// A solver would first finish its pass, which may take long. So its next search fails.
    pub fn ended_by(self, interrupt: &Interrupt) -> Self {
        Self { interrupt: Some(interrupt.clone()), ..self }
    }

    fn running(&self) -> Result<&dyn Complete> {
        match self.interrupt.as_ref().is_some_and(Interrupt::is_raised) {
            true => Err(Error::user("interrupted")),
            false => Ok(&*self.inner),
        }
    }
}

impl InferenceOracle for AnyOracle {
    type Output = Output;

    fn num_parts(&self) -> usize {
        self.inner.num_parts()
    }

    fn parts(&self, output: &Output, parts: &mut Parts) {
        self.inner.parts(output, parts);
    }

    fn task_loss(&self, truth: &Output, output: &Output) -> f64 {
        self.inner.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Output>) -> Result<Scored<Output>> {
        self.running()?.max(scores, truth)
    }

    fn check_output(&self, output: &Output) -> Result<()> {
        self.inner.check_output(output)
    }

    fn check_truth(&self, truth: &Output) -> Result<()> {
        self.inner.check_truth(truth)
    }

    fn exactness(&self) -> Exactness {
        self.inner.exactness()
    }

    fn searches() -> oracle::Searches<Self> {
        oracle::Searches::max_only().with_top_k().with_exp().with_moments()
    }
}

impl TopKOracle for AnyOracle {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Output>,
        ranking: &mut Ranking<Output>,
    ) -> Result<()> {
        self.running()?.rank(scores, truth, ranking)
    }
}

impl ExpOracle for AnyOracle {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        self.running()?.marginals(scores, truth, mu, marginals)
    }
}

impl MomentOracle for AnyOracle {
    fn mean_square(&self, scores: &[f64], truth: &Output, gradient: &mut [f64]) -> Result<f64> {
        self.running()?.mean_square(scores, truth, gradient)
    }
}

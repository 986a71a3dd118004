//! A choice between two output spaces.

use super::push_shifted;
use crate::oracle::scores::{check_cost, soft_max};
use crate::oracle::{
    Dynamic, Exactness, ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches,
    TopKOracle,
};
use crate::{Error, Parts, Result, check};

/// An output of a [`Union`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Either<A, B> {
    /// One of the first space.
    First(A),
    /// One of the second.
    Second(B),
}

/// The outputs of one space or of another, such as "no object" or a box. Nest unions for more.
///
/// The parts are the first member's and then the second's. Within the truth's space the task loss
/// is that space's own, and outside it a constant. It has max, top-K and marginals if both members
/// have them.
///
/// ```
/// use structmin::oracle::{Candidates, Either, InferenceOracle, Union};
///
/// let union = Union::new(Candidates::new(1)?, Candidates::new(2)?, 1.0)?;
/// assert_eq!(union.max(&[0.5, 0.0, 2.0], None)?.output, Either::Second(1));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Union<A, B> {
    first: A,
    second: B,
    loss_across: f64,
}

/// The arguments of a search for one member of the union.
struct Side<'a, Y> {
    scores: &'a [f64],
    truth: Option<&'a Y>,
    /// The task loss of each of this member's outputs, if the truth lies in the other member.
    shift: f64,
}

type Sides<'a, A, B> = (Side<'a, A>, Side<'a, B>);

/// Turns `Error::Infeasible` into `None`, since the other member may still have an output.
fn feasible<T>(result: Result<T>) -> Result<Option<T>> {
    if matches!(result, Err(Error::Infeasible)) { Ok(None) } else { result.map(Some) }
}

impl<A: InferenceOracle, B: InferenceOracle> Union<A, B> {
    /// `loss_across` is the task loss of an output from the wrong space. It is not negative.
    pub fn new(first: A, second: B, loss_across: f64) -> Result<Self> {
        Ok(Self { first, second, loss_across: check_cost("the loss across a union", loss_across)? })
    }

    fn split<'a>(
        &self,
        scores: &'a [f64],
        truth: Option<&'a Either<A::Output, B::Output>>,
    ) -> Result<Sides<'a, A::Output, B::Output>> {
        check::length("part scores", self.num_parts(), scores.len())?;
        let (first, second) = scores.split_at(self.first.num_parts());
        let (a, b, shifts) = match truth {
            Some(Either::First(truth)) => (Some(truth), None, [0.0, self.loss_across]),
            Some(Either::Second(truth)) => (None, Some(truth), [self.loss_across, 0.0]),
            None => (None, None, [0.0; 2]),
        };
        let first = Side { scores: first, truth: a, shift: shifts[0] };
        Ok((first, Side { scores: second, truth: b, shift: shifts[1] }))
    }

    fn rank_by(
        &self,
        first: &impl TopKOracle<Output = A::Output>,
        second: &impl TopKOracle<Output = B::Output>,
        scores: &[f64],
        truth: Option<&<Self as InferenceOracle>::Output>,
        ranking: &mut Ranking<<Self as InferenceOracle>::Output>,
    ) -> Result<()> {
        let (a, b) = self.split(scores, truth)?;
        let mut found = Vec::from_iter(a.rank(first, Either::First, ranking)?);
        found.extend(b.rank(second, Either::Second, ranking)?);
        if found.is_empty() && ranking.remaining() > 0 {
            return Err(Error::Infeasible);
        }
        ranking.offer_sorted(found);
        Ok(())
    }

    fn marginals_by(
        &self,
        first: &impl ExpOracle<Output = A::Output>,
        second: &impl ExpOracle<Output = B::Output>,
        scores: &[f64],
        truth: Option<&<Self as InferenceOracle>::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let (a, b) = self.split(scores, truth)?;
        check::length("marginals", scores.len(), marginals.len())?;
        let (of_first, of_second) = marginals.split_at_mut(a.scores.len());
        let sums = [a.sum(first, mu, of_first)?, b.sum(second, mu, of_second)?];
        let mut shares = sums.map(|sum| sum[0]);
        let log_partition = soft_max(&mut shares, mu);
        if log_partition == f64::NEG_INFINITY {
            return Err(Error::Infeasible);
        }
        for (marginals, share) in [of_first, of_second].into_iter().zip(shares) {
            marginals.iter_mut().for_each(|marginal| *marginal *= share);
        }
        Ok(Partition::new(log_partition, shares[0] * sums[0][1] + shares[1] * sums[1][1]))
    }
}

impl<Y> Side<'_, Y> {
    fn max<Z>(
        &self,
        oracle: &impl InferenceOracle<Output = Y>,
        wrap: fn(Y) -> Z,
    ) -> Result<Option<Scored<Z>>> {
        let best = feasible(oracle.max(self.scores, self.truth))?;
        Ok(best.map(|best| best.rescored(1.0, self.shift).map(wrap)))
    }

    fn rank<Z>(
        &self,
        oracle: &impl TopKOracle<Output = Y>,
        wrap: fn(Y) -> Z,
        ranking: &Ranking<Z>,
    ) -> Result<impl Iterator<Item = Scored<Z>>> {
        let mut inner = ranking.relay(1.0, self.shift);
        feasible(oracle.rank(self.scores, self.truth, &mut inner))?;
        Ok(inner
            .into_outputs()
            .into_iter()
            .map(move |found| found.rescored(1.0, self.shift).map(wrap)))
    }

    fn sum(
        &self,
        oracle: &impl ExpOracle<Output = Y>,
        mu: f64,
        out: &mut [f64],
    ) -> Result<[f64; 2]> {
        let Some(sum) = feasible(oracle.marginals(self.scores, self.truth, mu, out))? else {
            out.fill(0.0);
            return Ok([f64::NEG_INFINITY, 0.0]);
        };
        Ok([sum.log_partition + self.shift, sum.expected_task_loss + self.shift])
    }
}

impl<A: InferenceOracle, B: InferenceOracle> InferenceOracle for Union<A, B> {
    type Output = Either<A::Output, B::Output>;

    fn num_parts(&self) -> usize {
        self.first.num_parts() + self.second.num_parts()
    }

    fn parts(&self, output: &Self::Output, parts: &mut Parts) {
        match output {
            Either::First(inner) => self.first.parts(inner, parts),
            Either::Second(inner) => {
                push_shifted(&self.second, inner, self.first.num_parts(), parts)
            }
        }
    }

    fn task_loss(&self, truth: &Self::Output, output: &Self::Output) -> f64 {
        match (truth, output) {
            (Either::First(truth), Either::First(inner)) => self.first.task_loss(truth, inner),
            (Either::Second(truth), Either::Second(inner)) => self.second.task_loss(truth, inner),
            _ => self.loss_across,
        }
    }

    fn max(&self, scores: &[f64], truth: Option<&Self::Output>) -> Result<Scored<Self::Output>> {
        let (a, b) = self.split(scores, truth)?;
        let both = [a.max(&self.first, Either::First)?, b.max(&self.second, Either::Second)?];
        let better = |a: Scored<_>, b: Scored<_>| {
            let bound = a.upper_bound().max(b.upper_bound());
            if b.score > a.score { b } else { a }.with_upper_bound(bound)
        };
        both.into_iter().flatten().reduce(better).ok_or(Error::Infeasible)
    }

    fn check_output(&self, output: &Self::Output) -> Result<()> {
        match output {
            Either::First(inner) => self.first.check_output(inner),
            Either::Second(inner) => self.second.check_output(inner),
        }
    }

    fn check_truth(&self, truth: &Self::Output) -> Result<()> {
        match truth {
            Either::First(inner) => self.first.check_truth(inner),
            Either::Second(inner) => self.second.check_truth(inner),
        }
    }

    fn exactness(&self) -> Exactness {
        self.first.exactness().max(self.second.exactness())
    }

    fn searches() -> Searches<Self> {
        Searches::<Self> {
            rank: Some(|union, scores, truth, ranking| {
                union.rank_by(
                    &Dynamic(&union.first),
                    &Dynamic(&union.second),
                    scores,
                    truth,
                    ranking,
                )
            }),
            marginals: Some(|union, scores, truth, mu, marginals| {
                union.marginals_by(
                    &Dynamic(&union.first),
                    &Dynamic(&union.second),
                    scores,
                    truth,
                    mu,
                    marginals,
                )
            }),
            ..Searches::max_only()
        }
        .needing::<A>()
        .needing::<B>()
    }
}

impl<A: TopKOracle, B: TopKOracle> TopKOracle for Union<A, B> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        ranking: &mut Ranking<Self::Output>,
    ) -> Result<()> {
        self.rank_by(&self.first, &self.second, scores, truth, ranking)
    }
}

impl<A: ExpOracle, B: ExpOracle> ExpOracle for Union<A, B> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        self.marginals_by(&self.first, &self.second, scores, truth, mu, marginals)
    }
}

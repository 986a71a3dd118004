//! Independent output spaces, side by side.

use std::ops::Range;

use super::push_shifted;
use crate::oracle::searches::Marginals;
use crate::oracle::shortlist::Shortlist;
use crate::oracle::{
    Dynamic, Exactness, ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches,
    TopKOracle,
};
use crate::{Error, Parts, Result, check};

/// One output from each of several independent spaces: a pair `(A, B)` of any oracles, or a `Vec`
/// of one kind.
///
/// The parts of the members are concatenated, and their task losses add up. It has max, top-K and
/// marginals if every member has them.
///
/// ```
/// use structmin::oracle::{Candidates, IndependentLabels, InferenceOracle, Product};
///
/// let both = Product::new((Candidates::new(2)?, IndependentLabels::new(2)));
/// assert_eq!(both.max(&[0.0, 1.0, 2.0, -1.0], None)?.output, (1, vec![true, false]));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Product<Members>(Members);

impl<Members> Product<Members> {
    /// The product of a pair or a `Vec` of oracles.
    pub fn new(members: Members) -> Self {
        Self(members)
    }
}

/// The top outputs of one member: as many as `ranking` could use.
fn list<O: TopKOracle, Y>(
    (oracle, scores, truth): (&O, &[f64], Option<&O::Output>),
    ranking: &Ranking<Y>,
) -> Result<Vec<Scored<O::Output>>> {
    let mut inner = ranking.relay(1.0, f64::INFINITY);
    oracle.rank(scores, truth, &mut inner)?;
    Some(inner.into_outputs()).filter(|outputs| !outputs.is_empty()).ok_or(Error::Infeasible)
}

/// Offers the best sums of one score from each sorted list. A tuple of ranks is extended only in
/// the list that was advanced last, or in a later one, so each tuple is generated once.
fn offer_sums<Y>(lists: &[Vec<f64>], ranking: &mut Ranking<Y>, output: impl Fn(&[usize]) -> Y) {
    let mut shortlist = Shortlist::default();
    let mut next = Some((lists.iter().map(|list| list[0]).sum::<f64>(), (vec![0; lists.len()], 0)));
    while let Some((score, (ranks, first))) = next {
        if !ranking.offer(output(&ranks), score) {
            return;
        }
        shortlist.follow(ranking);
        for (member, list) in lists.iter().enumerate().skip(first) {
            if let [current, worse, ..] = list[ranks[member]..]
                && score - (current - worse) > shortlist.score_to_beat()
            {
                let mut stepped = ranks.clone();
                stepped[member] += 1;
                shortlist.push(score - (current - worse), (stepped, member));
            }
        }
        next = shortlist.pop();
    }
}

fn scores_of<Y>(list: &[Scored<Y>]) -> Vec<f64> {
    list.iter().map(|found| found.score).collect()
}

fn plus(a: Partition, b: Partition) -> Partition {
    Partition::new(a.log_partition + b.log_partition, a.expected_task_loss + b.expected_task_loss)
}

impl<A: InferenceOracle, B: InferenceOracle> Product<(A, B)> {
    fn split<'a>(&self, scores: &'a [f64]) -> Result<(&'a [f64], &'a [f64])> {
        check::length("part scores", self.num_parts(), scores.len())?;
        Ok(scores.split_at(self.0.0.num_parts()))
    }

    fn marginals_by(
        &self,
        of_a: &impl ExpOracle<Output = A::Output>,
        of_b: &impl ExpOracle<Output = B::Output>,
        scores: &[f64],
        truth: Option<&<Self as InferenceOracle>::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let (first, second) = self.split(scores)?;
        check::length("marginals", scores.len(), marginals.len())?;
        let (of_first, of_second) = marginals.split_at_mut(first.len());
        let a = of_a.marginals(first, truth.map(|truth| &truth.0), mu, of_first)?;
        Ok(plus(a, of_b.marginals(second, truth.map(|truth| &truth.1), mu, of_second)?))
    }
}

impl<A: InferenceOracle, B: InferenceOracle> InferenceOracle for Product<(A, B)> {
    type Output = (A::Output, B::Output);

    fn num_parts(&self) -> usize {
        self.0.0.num_parts() + self.0.1.num_parts()
    }

    fn parts(&self, output: &Self::Output, parts: &mut Parts) {
        self.0.0.parts(&output.0, parts);
        push_shifted(&self.0.1, &output.1, self.0.0.num_parts(), parts);
    }

    fn task_loss(&self, truth: &Self::Output, output: &Self::Output) -> f64 {
        self.0.0.task_loss(&truth.0, &output.0) + self.0.1.task_loss(&truth.1, &output.1)
    }

    fn max(&self, scores: &[f64], truth: Option<&Self::Output>) -> Result<Scored<Self::Output>> {
        let (first, second) = self.split(scores)?;
        let a = self.0.0.max(first, truth.map(|truth| &truth.0))?;
        let b = self.0.1.max(second, truth.map(|truth| &truth.1))?;
        Ok(Scored {
            output: (a.output, b.output),
            score: a.score + b.score,
            slack: a.slack + b.slack,
        })
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let len = self.0.0.num_parts();
        let first = self.0.0.split_loss(&marginals[..len], &mut costs[..len])?;
        Some(first + self.0.1.split_loss(&marginals[len..], &mut costs[len..])?)
    }

    fn check_output(&self, output: &Self::Output) -> Result<()> {
        self.0.0.check_output(&output.0).and(self.0.1.check_output(&output.1))
    }

    fn check_truth(&self, truth: &Self::Output) -> Result<()> {
        self.0.0.check_truth(&truth.0).and(self.0.1.check_truth(&truth.1))
    }

    fn exactness(&self) -> Exactness {
        self.0.0.exactness().max(self.0.1.exactness())
    }

    fn searches() -> Searches<Self> {
        Searches::<Self> {
            marginals: Some(|product, scores, truth, mu, marginals| {
                product.marginals_by(
                    &Dynamic(&product.0.0),
                    &Dynamic(&product.0.1),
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

impl<A: TopKOracle<Output: Clone>, B: TopKOracle<Output: Clone>> TopKOracle for Product<(A, B)> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        ranking: &mut Ranking<Self::Output>,
    ) -> Result<()> {
        let (first, second) = self.split(scores)?;
        if ranking.remaining() > 0 {
            let a = list((&self.0.0, first, truth.map(|truth| &truth.0)), ranking)?;
            let b = list((&self.0.1, second, truth.map(|truth| &truth.1)), ranking)?;
            offer_sums(&[scores_of(&a), scores_of(&b)], ranking, |ranks| {
                (a[ranks[0]].output.clone(), b[ranks[1]].output.clone())
            });
        }
        Ok(())
    }
}

impl<A: ExpOracle, B: ExpOracle> ExpOracle for Product<(A, B)> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        self.marginals_by(&self.0.0, &self.0.1, scores, truth, mu, marginals)
    }
}

/// An oracle with its parts and its truth.
type Member<'a, O> = (&'a O, Range<usize>, Option<&'a <O as InferenceOracle>::Output>);

impl<O: InferenceOracle> Product<Vec<O>> {
    fn with_parts(&self) -> impl Iterator<Item = (&O, Range<usize>)> {
        self.0.iter().scan(0, |end, oracle| {
            let start = std::mem::replace(end, *end + oracle.num_parts());
            Some((oracle, start..*end))
        })
    }

    fn split<'a>(
        &'a self,
        scores: &[f64],
        truth: Option<&'a Vec<O::Output>>,
    ) -> Result<impl Iterator<Item = Member<'a, O>> + use<'a, O>> {
        check::length("part scores", self.num_parts(), scores.len())?;
        check::length("outputs in the truth", self.0.len(), truth.map_or(self.0.len(), Vec::len))?;
        let members = self.with_parts().enumerate();
        Ok(members
            .map(move |(index, (oracle, parts))| (oracle, parts, truth.map(|all| &all[index]))))
    }

    fn check_each(
        &self,
        outputs: &[O::Output],
        check: fn(&O, &O::Output) -> Result<()>,
    ) -> Result<()> {
        check::length("outputs", self.0.len(), outputs.len())?;
        self.0.iter().zip(outputs).try_for_each(|(oracle, output)| check(oracle, output))
    }

    fn marginals_by(
        &self,
        sum_of: Marginals<O>,
        scores: &[f64],
        truth: Option<&Vec<O::Output>>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        check::length("marginals", self.num_parts(), marginals.len())?;
        self.split(scores, truth)?.try_fold(
            Partition::new(0.0, 0.0),
            |sum, (oracle, range, truth)| {
                Ok(plus(
                    sum,
                    sum_of(oracle, &scores[range.clone()], truth, mu, &mut marginals[range])?,
                ))
            },
        )
    }
}

impl<O: InferenceOracle> InferenceOracle for Product<Vec<O>> {
    type Output = Vec<O::Output>;

    fn num_parts(&self) -> usize {
        self.0.iter().map(O::num_parts).sum()
    }

    fn parts(&self, outputs: &Self::Output, parts: &mut Parts) {
        for ((oracle, range), output) in self.with_parts().zip(outputs) {
            push_shifted(oracle, output, range.start, parts);
        }
    }

    fn task_loss(&self, truth: &Self::Output, outputs: &Self::Output) -> f64 {
        let members = self.0.iter().zip(truth).zip(outputs);
        members.fold(0.0, |sum, ((oracle, truth), output)| sum + oracle.task_loss(truth, output))
    }

    fn max(&self, scores: &[f64], truth: Option<&Self::Output>) -> Result<Scored<Self::Output>> {
        let mut all = Scored::new(Vec::with_capacity(self.0.len()), 0.0);
        for (oracle, parts, truth) in self.split(scores, truth)? {
            let best = oracle.max(&scores[parts], truth)?;
            (all.score, all.slack) = (all.score + best.score, all.slack + best.slack);
            all.output.push(best.output);
        }
        Ok(all)
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let split_member = |(oracle, parts): (&O, Range<usize>)| {
            oracle.split_loss(&marginals[parts.clone()], &mut costs[parts])
        };
        self.with_parts().map(split_member).sum()
    }

    fn check_output(&self, outputs: &Self::Output) -> Result<()> {
        self.check_each(outputs, O::check_output)
    }

    fn check_truth(&self, truth: &Self::Output) -> Result<()> {
        self.check_each(truth, O::check_truth)
    }

    fn exactness(&self) -> Exactness {
        self.0.iter().map(O::exactness).max().unwrap_or(Exactness::Exact)
    }

    fn searches() -> Searches<Self> {
        let marginals: Marginals<Self> = |product, scores, truth, mu, marginals| {
            let sum_of: Marginals<O> = |member, scores, truth, mu, marginals| {
                Dynamic(member).marginals(scores, truth, mu, marginals)
            };
            product.marginals_by(sum_of, scores, truth, mu, marginals)
        };
        Searches { marginals: Some(marginals), ..Searches::max_only() }.needing::<O>()
    }
}

impl<O: TopKOracle<Output: Clone>> TopKOracle for Product<Vec<O>> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        ranking: &mut Ranking<Self::Output>,
    ) -> Result<()> {
        let members = self.split(scores, truth)?;
        if ranking.remaining() > 0 {
            let lists = members
                .map(|(oracle, range, truth)| list((oracle, &scores[range], truth), ranking));
            let lists: Vec<_> = lists.collect::<Result<_>>()?;
            offer_sums(
                &Vec::from_iter(lists.iter().map(|list| scores_of(list))),
                ranking,
                |ranks| {
                    lists
                        .iter()
                        .zip(ranks)
                        .map(|(list, &index)| list[index].output.clone())
                        .collect()
                },
            );
        }
        Ok(())
    }
}

impl<O: ExpOracle> ExpOracle for Product<Vec<O>> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        self.marginals_by(O::marginals, scores, truth, mu, marginals)
    }
}

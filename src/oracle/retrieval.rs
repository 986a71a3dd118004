//! Rankings of documents.

use std::ops::Range;
use std::sync::Arc;

use super::scores::check_scores;
use super::{InferenceOracle, Scored, parts_of};
use crate::{Error, Parts, Result, check};

/// All orders of one query's documents, under the task loss 1 − AP or 1 − NDCG.
///
/// An output lists the documents from the top down. A truth has the P relevant documents before the
/// N irrelevant ones. Part `d` belongs to document `d`. Its value is the number of documents of the
/// opposite relevance below `d`, divided by P·N. Without a truth, the best output is therefore the
/// documents sorted by score. A document that scores −∞ comes after all those of the opposite
/// relevance.
///
/// The loss-augmented max is exact, and takes O(n log n) time. Swapping two documents of equal
/// relevance changes no part, so there is no top-K: use
/// [`WorkingSet::max_only`](crate::solver::WorkingSet::max_only).
///
/// ```
/// use structmin::oracle::{InferenceOracle, Retrieval};
///
/// let query = Retrieval::average_precision([false, true, true]);
/// let order = query.max(&[2.0, 3.0, 1.0], None)?.output;
/// assert_eq!(order, [1, 0, 2]);
/// assert!((query.task_loss(&query.ideal(), &order) - 1.0 / 6.0).abs() < 1e-15);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # References
///
/// Yue, Finley, Radlinski and Joachims, *A Support Vector Method for Optimizing Average Precision*,
/// SIGIR 2007. Mohapatra, Rolínek, Jawahar, Kolmogorov and Kumar, *Efficient Optimization for
/// Rank-based Loss Functions*, CVPR 2018.
#[derive(Clone, Debug)]
pub struct Retrieval {
    is_relevant: Arc<[bool]>,
    relevant: usize,
    measure: Measure,
    /// The sum of the gains in a truth.
    ideal_gain: f64,
}

#[derive(Clone, Copy, Debug)]
enum Measure {
    AveragePrecision,
    Ndcg,
}

impl Measure {
    /// What the `nth` relevant document adds at this `rank`. Both count from 1.
    fn gain(self, nth: usize, rank: usize) -> f64 {
        match self {
            Self::AveragePrecision => nth as f64 / rank as f64,
            Self::Ndcg => (rank as f64 + 1.0).log2().recip(),
        }
    }
}

impl Retrieval {
    /// With the loss 1 − AP. It is 0 if no document is relevant.
    pub fn average_precision(is_relevant: impl Into<Arc<[bool]>>) -> Self {
        Self::new(is_relevant.into(), Measure::AveragePrecision)
    }

    /// With the loss 1 − NDCG over the whole list, a gain of 1 and the discount 1/log₂(1 + rank).
    pub fn ndcg(is_relevant: impl Into<Arc<[bool]>>) -> Self {
        Self::new(is_relevant.into(), Measure::Ndcg)
    }

    fn new(is_relevant: Arc<[bool]>, measure: Measure) -> Self {
        let relevant = is_relevant.iter().filter(|&&is_relevant| is_relevant).count();
        let ideal_gain = (1..=relevant).map(|nth| measure.gain(nth, nth)).sum();
        Self { is_relevant, relevant, measure, ideal_gain }
    }

    /// A truth: the relevant documents, and then the others.
    pub fn ideal(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.is_relevant.len());
        order.sort_by_key(|&document| !self.is_relevant[document]);
        order
    }

    fn pairs(&self) -> f64 {
        (self.relevant as f64 * (self.is_relevant.len() - self.relevant) as f64).max(1.0)
    }

    fn is_relevant_document(&self, document: usize) -> bool {
        self.is_relevant.get(document) == Some(&true)
    }

    /// For each irrelevant document, its *slot*: how many relevant documents go before it. Both
    /// arguments are scores in descending order.
    ///
    /// Each slot can be optimised alone, and the best slots never decrease. So solving the middle
    /// document splits the range of slots for the two halves.
    fn slots(&self, relevant: &[f64], others: &[f64]) -> Vec<usize> {
        let mut slots = vec![0; others.len()];
        let mut open: Vec<(Range<usize>, [usize; 2])> =
            vec![(0..others.len(), [0, relevant.len()])];
        while let Some((range, [first, last])) = open.pop() {
            if first == last || range.is_empty() {
                slots[range].fill(first);
                continue;
            }
            let middle = range.start.midpoint(range.end);
            let (mut best, mut gain) = ((0.0, last), 0.0);
            for slot in (first..last).rev() {
                // Passing this relevant document moves it down by one rank.
                let [before, after] =
                    [1, 2].map(|down| self.measure.gain(slot + 1, slot + middle + down));
                gain += (before - after) / self.ideal_gain
                    + (others[middle] - relevant[slot]) / self.pairs();
                best = if gain > best.0 { (gain, slot) } else { best };
            }
            slots[middle] = best.1;
            open.extend([
                (range.start..middle, [first, best.1]),
                (middle + 1..range.end, [best.1, last]),
            ]);
        }
        slots
    }

    /// Moves the documents of a sorted `order` to where the score plus the loss is highest.
    fn augment(&self, order: &[usize], scores: &[f64]) -> Vec<usize> {
        let (relevant, others): (Vec<usize>, Vec<usize>) =
            order.iter().partition(|&&d| self.is_relevant_document(d));
        let [of_relevant, of_others] = [&relevant, &others].map(|documents| {
            Vec::from_iter(
                documents.iter().map(|&d| scores[d]).take_while(|score| score.is_finite()),
            )
        });
        let slots = self.slots(&of_relevant, &of_others).into_iter();
        let (mut merged, mut placed) = (Vec::with_capacity(order.len()), 0);
        for (other, slot) in others.into_iter().zip(slots.chain(std::iter::repeat(relevant.len())))
        {
            merged.extend(&relevant[std::mem::replace(&mut placed, slot)..slot]);
            merged.push(other);
        }
        merged.extend(&relevant[placed..]);
        merged
    }
}

impl InferenceOracle for Retrieval {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        self.is_relevant.len()
    }

    fn parts(&self, order: &Vec<usize>, parts: &mut Parts) {
        let mut below = [0.0; 2];
        for &document in order.iter().rev() {
            let kind = usize::from(self.is_relevant_document(document));
            parts.push(document, below[1 - kind] / self.pairs());
            below[kind] += 1.0;
        }
    }

    fn task_loss(&self, _truth: &Vec<usize>, order: &Vec<usize>) -> f64 {
        let ranks = (1..).zip(order).filter(|&(_, &document)| self.is_relevant_document(document));
        let gain: f64 = (1..).zip(ranks).map(|(nth, (rank, _))| self.measure.gain(nth, rank)).sum();
        if self.relevant == 0 { 0.0 } else { 1.0 - gain / self.ideal_gain }
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        check_scores(self.num_parts(), scores)?;
        let mut order = Vec::from_iter(0..scores.len());
        // Adding 0 makes the two zeros tie.
        order.sort_by(|&a, &b| (scores[b] + 0.0).total_cmp(&(scores[a] + 0.0)));
        if truth.is_some() {
            order = self.augment(&order, scores);
        }
        let score = parts_of(self, &order).dot(scores)?
            + truth.map_or(0.0, |truth| self.task_loss(truth, &order));
        if score.is_finite() { Ok(Scored::new(order, score)) } else { Err(Error::Infeasible) }
    }

    fn check_output(&self, order: &Vec<usize>) -> Result<()> {
        check::length("documents in the order", self.num_parts(), order.len())?;
        let mut is_listed = vec![false; order.len()];
        for &document in order {
            check::index("document", document, order.len())?;
            if std::mem::replace(&mut is_listed[document], true) {
                return Err(Error::InvalidOutput(format!("document {document} is listed twice")));
            }
        }
        Ok(())
    }

    fn check_truth(&self, order: &Vec<usize>) -> Result<()> {
        self.check_output(order)?;
        match order[..self.relevant].iter().find(|&&document| !self.is_relevant_document(document))
        {
            Some(early) => Err(Error::InvalidOutput(format!(
                "a truth has the relevant documents first, but document {early} is not one"
            ))),
            None => Ok(()),
        }
    }
}

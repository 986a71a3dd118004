//! Sets of labels that do not interact.

use std::cell::Cell;

use super::label_sets::SortedLabels;
use super::scores::{check_moment_scores, check_scores, hamming};
use super::shortlist::Shortlist;
use super::{
    Complexity, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking, Scored, Searches,
    SlackOracle, TopKOracle,
};
use crate::{Parts, Result, check, scratch};

#[derive(Default)]
struct Buffers {
    /// The score lost by flipping each label, and that label, cheapest first.
    flips: Vec<(f64, usize)>,
    /// Each candidate is the rank of an output, and the index in `flips` of one more flip.
    shortlist: Shortlist<(usize, usize)>,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

/// All subsets of `len` labels, each scored on its own: multilabel classification.
///
/// An output says which labels are on, and part `j` is label `j` being on. The task loss is the
/// number of wrong labels. A label that scores zero is off in the best output. For labels that
/// interact, or have more than two values, use a [`FactorGraph`](super::FactorGraph).
///
/// ```
/// use structmin::oracle::{IndependentLabels, TopKOracle};
///
/// let best = IndependentLabels::new(3).top_k(&[2.0, -0.5, -3.0], None, 2)?;
/// assert_eq!(best[0].output, [true, false, false]);
/// assert_eq!(best[1].output, [true, true, false]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct IndependentLabels {
    len: usize,
}

impl IndependentLabels {
    /// `len` labels.
    pub fn new(len: usize) -> Self {
        Self { len }
    }

    /// The augmented score of each label being off, and being on.
    fn choices<'a>(
        &self,
        scores: &'a [f64],
        truth: Option<&'a Vec<bool>>,
    ) -> Result<impl Iterator<Item = (f64, f64)> + Clone + 'a> {
        check_scores(self.len, scores)?;
        truth.map_or(Ok(()), |truth| self.check_output(truth))?;
        Ok(scores.iter().enumerate().map(move |(label, &score)| match truth {
            Some(truth) if truth[label] => (1.0, score),
            Some(_) => (0.0, score + 1.0),
            None => (0.0, score),
        }))
    }
}

impl InferenceOracle for IndependentLabels {
    type Output = Vec<bool>;

    fn num_parts(&self) -> usize {
        self.len
    }

    fn parts(&self, output: &Vec<bool>, parts: &mut Parts) {
        parts.extend((0..).zip(output).filter(|(_, is_on)| **is_on).map(|(label, _)| (label, 1.0)));
    }

    fn task_loss(&self, truth: &Vec<bool>, output: &Vec<bool>) -> f64 {
        hamming(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<bool>>) -> Result<Scored<Vec<bool>>> {
        let choices = self.choices(scores, truth)?;
        let score = choices.clone().fold(0.0, |sum, (off, on)| sum + off.max(on));
        Ok(Scored::new(choices.map(|(off, on)| on > off).collect(), score))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        costs.iter_mut().zip(marginals).for_each(|(cost, on)| *cost = 1.0 - 2.0 * on);
        Some(marginals.iter().sum())
    }

    fn project(&self, scores: &[f64], marginals: &mut [f64]) -> bool {
        marginals.iter_mut().zip(scores).for_each(|(on, score)| *on = score.clamp(0.0, 1.0));
        true
    }

    fn check_output(&self, output: &Vec<bool>) -> Result<()> {
        check::length("labels in the output", self.len, output.len())
    }

    fn complexity(&self) -> Complexity {
        Complexity::Separable
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp().with_moments()
    }
}

impl TopKOracle for IndependentLabels {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Vec<bool>>,
        ranking: &mut Ranking<Vec<bool>>,
    ) -> Result<()> {
        let best = self.max(scores, truth)?;
        if !ranking.offer(best.output, best.score) {
            return Ok(());
        }
        let regrets = self.choices(scores, truth)?.map(|(off, on)| (on - off).abs());
        scratch::with(&BUFFERS, |Buffers { flips, shortlist }| {
            let (floor, wanted) = (ranking.floor(), ranking.remaining());
            let cheaper =
                |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
            flips.clear();
            flips.extend(regrets.zip(0..).filter(|(regret, _)| best.score - regret > floor));
            if flips.len() > wanted {
                flips.select_nth_unstable_by(wanted, cheaper);
                flips.truncate(wanted);
            }
            flips.sort_unstable_by(cheaper);

            // Each set of flips is reached once, from the set without its most expensive flip.
            shortlist.clear();
            let (mut parent_score, mut first_free) = (best.score, 0);
            loop {
                shortlist.follow(ranking);
                let parent = ranking.outputs().len() - 1;
                (first_free..flips.len())
                    .all(|index| shortlist.push(parent_score - flips[index].0, (parent, index)));
                let Some((score, (parent, index))) = shortlist.pop() else { return Ok(()) };
                let mut labels = ranking.outputs()[parent].output.clone();
                labels[flips[index].1] ^= true;
                if !ranking.offer(labels, score) {
                    return Ok(());
                }
                (parent_score, first_free) = (score, index + 1);
            }
        })
    }
}

impl ExpOracle for IndependentLabels {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Vec<bool>>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        check::positive("mu", mu)?;
        check::length("marginals", self.len, marginals.len())?;
        let (mut log_partition, mut task_loss) = (0.0, 0.0);
        for (label, (off, on)) in self.choices(scores, truth)?.enumerate() {
            let odds = (-(on - off).abs() / mu).exp();
            let (likely, unlikely) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
            let (p_off, p_on) = if on > off { (unlikely, likely) } else { (likely, unlikely) };
            log_partition += off.max(on) + mu * odds.ln_1p();
            marginals[label] = p_on;
            task_loss += truth.map_or(0.0, |truth| if truth[label] { p_off } else { p_on });
        }
        Ok(Partition::new(log_partition, task_loss))
    }
}

impl SlackOracle for IndependentLabels {
    fn max_rescaled(&self, scores: &[f64], truth: &Vec<bool>) -> Result<Scored<Vec<bool>>> {
        let rescaled = |[missed, spurious]: [f64; 2], gain| (missed + spurious) * (1.0 + gain);
        SortedLabels::of(self, scores, truth)?.rescaled(rescaled)
    }
}

/// With the best constant added to the scores, the result is half the variance over all sets.
impl MomentOracle for IndependentLabels {
    fn mean_square(&self, scores: &[f64], truth: &Vec<bool>, gradient: &mut [f64]) -> Result<f64> {
        check_moment_scores(self.len, scores, gradient)?;
        let mut squares = 0.0;
        for ((off, on), slope) in self.choices(scores, Some(truth))?.zip(gradient) {
            *slope += (on - off) / 4.0;
            squares += (on - off) * (on - off);
        }
        Ok(squares / 8.0)
    }
}

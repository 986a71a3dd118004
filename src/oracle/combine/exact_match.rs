//! The 0-1 task loss on entire outputs.

use crate::oracle::scores::{true_score, worst_of};
use crate::oracle::{
    Exactness, InferenceOracle, Ranking, Scored, Searches, SlackOracle, TopKOracle,
};
use crate::{Parts, Result};

/// An oracle with its task loss replaced by 1 for any output but the truth. A loss-augmented search
/// asks the inner oracle's top-K for one extra output.
///
/// The log loss does not need this wrapper, because the likeliest output already has the least 0-1
/// risk.
///
/// ```
/// use structmin::oracle::{ExactMatch, IndependentLabels, InferenceOracle};
///
/// let oracle = ExactMatch::new(IndependentLabels::new(2));
/// let rival = oracle.max(&[0.5, 3.0], Some(&vec![true, true]))?;
/// assert_eq!((rival.output, rival.score), (vec![false, true], 4.0));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ExactMatch<O> {
    oracle: O,
}

impl<O: TopKOracle<Output: PartialEq>> ExactMatch<O> {
    /// The outputs of `oracle` under the 0-1 loss.
    pub fn new(oracle: O) -> Self {
        Self { oracle }
    }
}

impl<O: TopKOracle<Output: PartialEq>> InferenceOracle for ExactMatch<O> {
    type Output = O::Output;

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn parts(&self, output: &O::Output, parts: &mut Parts) {
        self.oracle.parts(output, parts);
    }

    fn task_loss(&self, truth: &O::Output, output: &O::Output) -> f64 {
        f64::from(truth != output)
    }

    fn max(&self, scores: &[f64], truth: Option<&O::Output>) -> Result<Scored<O::Output>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }

    fn check_output(&self, output: &O::Output) -> Result<()> {
        self.oracle.check_output(output)
    }

    fn exactness(&self) -> Exactness {
        // Top-K gives no upper bound.
        match self.oracle.exactness() {
            Exactness::Exact => Exactness::Exact,
            _ => Exactness::Approximate,
        }
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k()
    }
}

impl<O: TopKOracle<Output: PartialEq>> TopKOracle for ExactMatch<O> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        let Some(truth) = truth else { return self.oracle.rank(scores, None, ranking) };
        // The loss moves only the truth down, so one extra output is enough. The list starts short
        // and doubles, since the ranking may stop early.
        let mut len = ranking.remaining().min(4);
        loop {
            let mut found = self.oracle.top_k(scores, None, len + 1)?;
            let is_all = found.len() <= len || len == ranking.remaining();
            found
                .iter_mut()
                .for_each(|scored| scored.score += self.task_loss(truth, &scored.output));
            let mut probe = ranking.relay::<()>(1.0, 0.0);
            probe.offer_sorted(found.iter().map(|scored| Scored::new((), scored.score)));
            if is_all || probe.outputs().len() < len {
                ranking.offer_sorted(found);
                return Ok(());
            }
            len = ranking.remaining().min(2 * len);
        }
    }
}

impl<O: TopKOracle<Output: Clone + PartialEq>> SlackOracle for ExactMatch<O> {
    fn max_rescaled(&self, scores: &[f64], truth: &O::Output) -> Result<Scored<O::Output>> {
        let (truth_score, rival) =
            (true_score(self, scores, truth)?, self.max(scores, Some(truth))?);
        let rival = (rival.output != *truth).then_some((rival.output, rival.score - truth_score));
        Ok(worst_of(truth.clone(), rival.into_iter()))
    }
}

//! A search for witnesses. δφ is convex in the scores and in the distribution, but not in both, so
//! it alternates between the two, from many starts. Every witness is valid, but the worst one may
//! be missed.

use std::sync::OnceLock;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::learner::Learner;
use crate::calibration::rounding::ROUNDING;
use crate::calibration::search::{argmax, cheapest, repair};
use crate::calibration::setting::{LEAST_EPS, Pair};
use crate::calibration::surrogate_analysis::{SurrogateAnalysis, Sweep};
use crate::calibration::{Exactness, Level, Point, Witness};
use crate::{Result, parallel};

const STARTS: usize = 24;

/// The best starts get further rounds. A round that gains nothing is tried again with a shorter
/// step.
const POLISHED: usize = 4;
const ROUNDS: usize = 20;
const LEAST_STEP: f64 = 0.02;

pub(super) struct Alternation {
    learner: Learner,
    level: OnceLock<Level>,
}

impl Alternation {
    pub fn new(learner: Learner) -> Self {
        Self { learner, level: OnceLock::new() }
    }

    /// The pair of a witness.
    fn pair(&self, witness: &Witness) -> Pair {
        let pair = Pair { best: witness.best, prediction: witness.prediction, reach: 0.0 };
        Pair { reach: self.learner.setting.regrets(pair).fold(0.0, f64::max), ..pair }
    }

    /// Seeded random pairs from `pairs`, each with a distribution under which its risks differ by
    /// `eps(pair)`.
    fn starts(&self, pairs: &[Pair], eps: impl Fn(Pair) -> f64) -> Vec<(Pair, Vec<f64>)> {
        let (setting, mut pairs) = (&self.learner.setting, pairs.to_vec());
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        // The pair with the largest reach stays first.
        pairs.get_mut(1..).unwrap_or_default().shuffle(&mut random);
        let start = |(index, pair): (usize, Pair)| {
            let surpluses = setting.surpluses(pair, eps(pair));
            let mut shares = vec![0.0; surpluses.len()];
            let costs = setting.loss.values().row(pair.prediction).to_vec();
            cheapest(&costs, &surpluses)?.vertex.add_to(&mut shares, 1.0);
            // With two labels one has a majority, but most failures need a distribution without
            // one.
            for _ in 0..(index + index / pairs.len()) % 4 {
                shares[random.random_range(0..surpluses.len())] += random.random_range(0.2..0.8);
            }
            Some((pair, repair(shares, &surpluses)))
        };
        pairs.iter().copied().cycle().take(STARTS).enumerate().filter_map(start).collect()
    }

    /// One round: first the best distribution under which the pair's risks differ by `eps`, and
    /// then the best scores for it.
    fn alternate(
        &self,
        scores: &[f64],
        pair: Pair,
        eps: f64,
        step: f64,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let learner = &self.learner;
        let shares = learner
            .form
            .least_excess_distribution(scores, &learner.setting.surpluses(pair, eps))?;
        Ok((learner.best_scores_for(pair.prediction, &shares, Some(scores), step)?, shares))
    }

    /// The witness with the least excess surrogate risk that is found at `eps`.
    fn least(&self, eps: f64, before: Option<&Witness>) -> Option<Witness> {
        let learner = &self.learner;
        let round = |scores: &[f64], pair: Pair, step| {
            let (scores, shares) = self.alternate(scores, pair, eps, step)?;
            learner.witness(pair.prediction, scores, shares)
        };
        let first = |(pair, shares): (Pair, Vec<f64>)| {
            round(&learner.best_scores_for(pair.prediction, &shares, None, 0.0)?, pair, 1.0)
        };
        let again = |witness: &Witness, step| round(&witness.scores, self.pair(witness), step);
        let starts = self.starts(learner.setting.pairs_reaching(eps), |_| eps);
        let mut found: Vec<_> = parallel::map(starts, first).into_iter().flatten().collect();
        let before = before.filter(|witness| self.pair(witness).reach >= eps);
        found.extend(before.and_then(|witness| again(witness, 1.0).ok()));
        polish(found, again, |witness| witness.excess_surrogate_risk / learner.form.unit)
    }

    /// Searches from `pair` for a distribution under which `scores` are optimal, but have the most
    /// excess task risk.
    fn worst_witness(&self, scores: &[f64], mut pair: Pair) -> Result<Witness> {
        let (setting, made) = (&self.learner.setting, self.learner.predictions(scores));
        let mut worst: Option<Witness> = None;
        loop {
            let gains = Vec::from_iter(setting.regrets(pair).map(|gain| gain / setting.max_loss));
            let shares = self.learner.form.worst_distribution(scores, &gains)?;
            let risks = setting.risks(&shares);
            let index = argmax(made.iter().map(|&label| risks[label]));
            let prediction = *made.get(index).ok_or(crate::Error::Infeasible)?;
            let next = setting.witness(prediction, scores.to_vec(), shares, 0.0);
            let gain = |worst: &Witness| next.excess_task_risk - worst.excess_task_risk;
            if let Some(worst) =
                worst.take_if(|previous| gain(previous) <= ROUNDING * setting.max_loss)
            {
                return Ok(worst);
            }
            if next.excess_task_risk <= 0.0
                || (next.best, prediction) == (pair.best, pair.prediction)
            {
                return Ok(next);
            }
            (pair, worst) = (self.pair(&next), Some(next));
        }
    }

    /// The witness for the level. Each round fits scores for a larger excess task risk, and then
    /// measures what those scores attain.
    fn worst(&self) -> Option<Witness> {
        let (learner, setting) = (&self.learner, &self.learner.setting);
        let again = |witness: &Witness, step: f64| {
            let (pair, now) = (self.pair(witness), witness.excess_task_risk);
            let eps = now + step * (pair.reach - now);
            self.worst_witness(&self.alternate(&witness.scores, pair, eps, step)?.0, pair)
        };
        // Equal scores tie everything, which is often the worst case.
        let equal = vec![0.0; learner.form.len()];
        let first = |(pair, shares): (Pair, Vec<f64>)| {
            let fitted = learner.best_scores_for(pair.prediction, &shares, None, 0.0).ok();
            let alternated = |share| {
                Some(self.alternate(fitted.as_ref()?, pair, share * pair.reach, 1.0).ok()?.0)
            };
            let scores =
                [alternated(0.25), alternated(1.0), Some(equal.clone())].into_iter().flatten();
            Vec::from_iter(scores.flat_map(|candidate| self.worst_witness(&candidate, pair)))
        };
        let starts = self.starts(&setting.pairs, |pair| pair.reach / 4.0);
        let found = parallel::map(starts, first).into_iter().flatten().collect();
        polish(found, again, |witness| -witness.excess_task_risk / setting.max_loss)
            .filter(|witness| witness.excess_task_risk > LEAST_EPS * setting.max_loss)
    }
}

/// The witness with the least `key`, after more rounds for the best of those `found`. A round in
/// which the solver fails is ignored, which can only loosen the bound.
fn polish(
    mut found: Vec<Witness>,
    round: impl Fn(&Witness, f64) -> Result<Witness> + Sync,
    key: impl Fn(&Witness) -> f64 + Sync,
) -> Option<Witness> {
    let is_better = |a: &Witness, b: &Witness| key(a) < key(b) - ROUNDING;
    found.sort_by(|a, b| key(a).total_cmp(&key(b)));
    // Symmetric copies of one start would crowd out the others.
    found.dedup_by(|next, kept| !is_better(kept, next));
    found.truncate(POLISHED);
    let descend = |mut best: Witness| {
        let mut step = 1.0;
        for _ in 0..ROUNDS {
            match round(&best, step) {
                Ok(next) if is_better(&next, &best) => {
                    (best, step) = (next, f64::min(2.0 * step, 1.0))
                }
                _ if step > LEAST_STEP => step /= 4.0,
                _ => break,
            }
        }
        best
    };
    let lower = |a, b| if is_better(&b, &a) { b } else { a };
    parallel::map(found, descend).into_iter().reduce(lower)
}

impl SurrogateAnalysis for Alternation {
    fn predict(&self, scores: &[f64]) -> usize {
        self.learner.predict(scores)
    }

    fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        self.learner.excess(scores, distribution)
    }

    fn sweep(&self) -> Result<Sweep<'_>> {
        let Level { value: level, witness: mut before, .. } = self.level()?;
        Ok(Box::new(move |eps| {
            if eps > level + ROUNDING * self.learner.setting.max_loss {
                before = self.least(eps, before.as_ref());
            }
            Ok(Point::searched(eps, 0.0, before.clone()))
        }))
    }

    fn level(&self) -> Result<Level> {
        if self.learner.setting.pairs.is_empty() {
            return Ok(Level::new(Exactness::Exact, None));
        }
        if let Some(level) = self.level.get() {
            return Ok(level.clone());
        }
        let level = Level::new(Exactness::LowerBound, self.worst());
        Ok(self.level.get_or_init(|| level).clone())
    }
}

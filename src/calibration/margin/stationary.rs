//! Witnesses that a smoothed hinge is inconsistent.
//!
//! Scores are optimal for q exactly if q is stationary for the Markov chain y → p(·|y). So any
//! scores are optimal for some q. The search looks for scores that predict badly under their q.

use super::corners::Corners;
use super::newton::Evaluated;
use super::subset::{Margin, Subset};
use crate::calibration::rounding::{ROUNDING, above_rounding};
use crate::calibration::setting::Setting;
use crate::calibration::{Exactness, Level, Witness};
use crate::{Result, parallel};

const MAX_ROUNDS: usize = 200;
const POLISHED: usize = 12;

struct Optimum {
    scores: Vec<f64>,
    distribution: Vec<f64>,
    /// The prediction's risk minus the least risk of any other label. It is negative if the
    /// prediction is best.
    regret: f64,
}

/// The stationary distribution, by state reduction (Grassmann, Taksar and Heyman). It never
/// subtracts, so tiny transition rates stay accurate.
fn stationary(mut chain: Vec<f64>, len: usize) -> Vec<f64> {
    let mut first = 0;
    for last in (1..len).rev() {
        let outflow: f64 = chain[last * len..][..last].iter().sum();
        if outflow <= 1e-150 {
            first = last;
            break;
        }
        for from in 0..last {
            chain[from * len + last] /= outflow;
            for to in 0..last {
                chain[from * len + to] += chain[from * len + last] * chain[last * len + to];
            }
        }
    }
    let mut shares = vec![0.0; len];
    shares[first] = 1.0;
    for state in first + 1..len {
        shares[state] = (0..state).map(|from| shares[from] * chain[from * len + state]).sum();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
    }
    shares
}

impl Optimum {
    fn at(subset: &Subset, prediction: usize, scores: Vec<f64>) -> Result<Self> {
        let Evaluated { scores, weights, .. } = Evaluated::new(subset, scores)?;
        let distribution = stationary(weights, subset.len());
        let regret = |best| {
            distribution
                .iter()
                .enumerate()
                .map(|(truth, q)| q * subset.regret((best, prediction), truth))
                .sum()
        };
        let regret = (0..subset.len())
            .filter(|&best| best != prediction)
            .map(regret)
            .fold(f64::NEG_INFINITY, f64::max);
        Ok(Self { scores, distribution, regret })
    }

    /// A pattern search from `start`, whose largest score is 0 and at `prediction`. It ends at
    /// steps of `precision`, as a share of μ or of the largest loss.
    fn worst_near(
        subset: &Subset,
        prediction: usize,
        start: Vec<f64>,
        precision: f64,
    ) -> Result<Self> {
        let (mut worst, mut step) = (Self::at(subset, prediction, start)?, subset.margin.mu());
        let least_step = precision * step.min(subset.span - step);
        for _ in 0..MAX_ROUNDS {
            let mut has_moved = false;
            for (label, sign) in (0..subset.len()).flat_map(|label| [(label, 1.0), (label, -1.0)]) {
                let mut scores = worst.scores.clone();
                scores[label] += sign * step;
                let top = scores[prediction];
                scores.iter_mut().for_each(|score| *score = (*score - top).min(0.0));
                if scores != worst.scores {
                    let next = Self::at(subset, prediction, scores)?;
                    if next.regret > worst.regret + 1e-13 * subset.span {
                        (worst, has_moved) = (next, true);
                    }
                }
            }
            step *= if has_moved { 1.2 } else { 0.3 };
            if step < least_step {
                break;
            }
        }
        Ok(worst)
    }
}

/// Searches each subset roughly, and then all labels from the best of those.
pub(super) fn level(
    setting: &Setting,
    margin: Margin,
    subsets: &[(Subset, Corners)],
) -> Result<Level> {
    if setting.loss.is_zero_one() || setting.pairs.is_empty() {
        // By symmetry the best scores keep the order of the probabilities.
        return Ok(Level::new(Exactness::Exact, None));
    }
    let search = |subset: &Subset, prediction, start, precision| {
        let Optimum { scores, distribution, .. } =
            Optimum::worst_near(subset, prediction, start, precision)?;
        Ok(subset.witness(setting, prediction, &scores, &distribution, 0.0))
    };
    let within = |(subset, corners): &(Subset, Corners)| {
        let tops = |scores: &[f64]| {
            Vec::from_iter((0..scores.len()).filter(|&label| scores[label] == 0.0))
        };
        // A change of prediction takes a tie, so the worst cases lie near ties.
        let starts = corners.all.iter().filter(|corner| tops(&corner.scores).len() > 1);
        let starts = starts
            .flat_map(|corner| tops(&corner.scores).into_iter().map(move |top| (top, corner)));
        starts
            .map(|(top, corner)| search(subset, top, corner.scores.clone(), 1e-2))
            .collect::<Result<Vec<_>>>()
    };
    let mut found: Vec<Witness> = parallel::try_map(subsets.iter(), within)?.concat();
    found.sort_by(|a, b| b.excess_task_risk.total_cmp(&a.excess_task_risk));
    found.dedup_by(|next, kept| {
        (next.excess_task_risk - kept.excess_task_risk).abs() <= ROUNDING * setting.max_loss
    });

    let full = Subset::full(setting, margin)?;
    let mut starts = Vec::from_iter(
        found.into_iter().take(POLISHED).map(|witness| (witness.prediction, witness.scores)),
    );
    starts.extend((0..full.len()).map(|top| (top, vec![0.0; full.len()])));
    let polished: Vec<Witness> =
        parallel::try_map(starts, |(top, start)| search(&full, top, start, 1e-7))?;
    let worst =
        polished.into_iter().max_by(|a, b| a.excess_task_risk.total_cmp(&b.excess_task_risk));
    let kind = if full.len() == 2 { Exactness::Exact } else { Exactness::LowerBound };
    Ok(Level::new(
        kind,
        worst.filter(|worst| above_rounding(worst.excess_task_risk, setting.max_loss) > 0.0),
    ))
}

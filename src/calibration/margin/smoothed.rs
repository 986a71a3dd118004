//! The smoothed hinges: local searches from many starts, whose results are proved by duality.

use std::sync::{Arc, OnceLock};

use super::corners::Corners;
use super::hinge::{HingeAnalysis, MAX_EXACT};
use super::newton::Evaluated;
use super::stationary;
use super::subset::{Margin, Subset};
use crate::calibration::envelope::Floor;
use crate::calibration::search::{Descent, ExcessRisk, Tangent, Vertex, dot, repair};
use crate::calibration::setting::Setting;
use crate::calibration::surrogate_analysis::{SurrogateAnalysis, Sweep};
use crate::calibration::{Level, Point, Witness};
use crate::{Error, Result, parallel};

/// The number of best starts that are improved by local search.
const POLISHED: usize = 12;
const STEPS: usize = 60;
const PROBES: usize = 30;

/// The best case among three labels is then improved among this many.
const WIDENED: usize = 8;

/// Every label keeps this much probability while the scores are fitted, so that each has a finite
/// score and a gradient.
const LEAST_SHARE: f64 = 1e-7;

pub struct SmoothedAnalysis {
    setting: Arc<Setting>,
    margin: Margin,
    /// Each subset with the corners of the plain hinge, which are good starts.
    subsets: Vec<(Subset, Corners)>,
    /// The plain hinge, if there are few enough labels to analyse it exactly. It gives a lower
    /// bound.
    hinge: Option<HingeAnalysis>,
    level: OnceLock<Level>,
}

/// Two fits of the scores: one `constrained` to make `prediction`, and one `free`.
struct Gap<'a> {
    subset: &'a Subset,
    prediction: usize,
    constrained: Evaluated,
    free: Evaluated,
}

impl<'a> Gap<'a> {
    fn new(subset: &'a Subset, prediction: usize) -> Result<Self> {
        let free = Evaluated::new(subset, vec![0.0; subset.len()])?;
        Ok(Self { subset, prediction, constrained: free.clone(), free })
    }

    /// Fits both sets of scores, and returns an upper bound on δφ of the constrained ones.
    fn fit(&mut self, distribution: &[f64]) -> Result<f64> {
        self.free.minimise(self.subset, distribution, None)?;
        self.constrained.minimise(self.subset, distribution, Some(self.prediction))?;
        Ok(dot(&self.constrained.values, distribution)
            - self.free.least_risk(self.subset, distribution))
    }
}

fn spread(distribution: &[f64], least: f64) -> Vec<f64> {
    let kept = 1.0 - least * distribution.len() as f64;
    distribution.iter().map(|share| kept * share + least).collect()
}

impl ExcessRisk for Gap<'_> {
    fn tangent(&mut self, distribution: &[f64], slope: &mut [f64]) -> Result<Tangent> {
        let value = self.fit(&spread(distribution, LEAST_SHARE))?;
        slope.iter_mut().enumerate().for_each(|(truth, slope)| {
            *slope = self.constrained.values[truth] - self.free.values[truth]
        });
        Ok(Tangent { value, offset: 0.0, factor: Some(0.0) })
    }
}

struct Start<'a> {
    subset: &'a Subset,
    pair: (usize, usize),
    distribution: Vec<f64>,
}

impl SmoothedAnalysis {
    pub fn new(setting: Arc<Setting>, margin: Margin) -> Result<Self> {
        let with_corners = |subset: Subset| {
            Corners::of(&Subset::new(&setting, subset.labels.clone(), Margin::Hinge)?)
                .map(|corners| (subset, corners))
        };
        let subsets = parallel::try_map(Subset::all(&setting, 3, margin)?, with_corners)?;
        let hinge = (setting.loss.num_labels() <= MAX_EXACT)
            .then(|| HingeAnalysis::new(setting.clone()))
            .transpose()?;
        Ok(Self { setting, margin, subsets, hinge, level: OnceLock::new() })
    }

    fn surpluses(&self, subset: &Subset, pair: (usize, usize), eps: f64) -> Vec<f64> {
        (0..subset.len())
            .map(|truth| self.setting.surplus(subset.regret(pair, truth), eps))
            .collect()
    }

    /// Starting distributions: the plain hinge's worst case, and the centre of the distributions
    /// whose mean surplus is zero. With few labels, also the vertices of that set.
    fn starts(
        &self,
        subset: &Subset,
        corners: &Corners,
        pair: (usize, usize),
        eps: f64,
    ) -> Vec<Vec<f64>> {
        let Some(worst) = corners.least(&self.setting, subset, pair, eps) else {
            return Vec::new();
        };
        let (surpluses, zeros) = (self.surpluses(subset, pair, eps), vec![0.0; subset.len()]);
        let crossings = subset
            .pairs()
            .filter(|&(above, below)| surpluses[above] >= 0.0 && surpluses[below] < 0.0);
        let (mut starts, mut middle) =
            (vec![repair(worst.distribution, &surpluses)], zeros.clone());
        for (above, below) in crossings {
            let vertex = Vertex {
                above,
                below,
                share: surpluses[above] / (surpluses[above] - surpluses[below]),
            };
            let mut corner = zeros.clone();
            vertex.add_to(&mut corner, 1.0);
            vertex.add_to(&mut middle, 1.0);
            starts.extend(self.hinge.is_some().then_some(corner));
        }
        starts.push(repair(middle, &surpluses));
        starts
    }

    fn polish(&self, start: &Start, eps: f64) -> Result<Witness> {
        let Start { subset, pair, .. } = *start;
        let (surpluses, mut gap) = (self.surpluses(subset, pair, eps), Gap::new(subset, pair.1)?);
        let mut descent = Descent::new(repair(start.distribution.clone(), &surpluses), &surpluses);
        descent.run(&mut gap, STEPS, PROBES, f64::INFINITY)?;
        let excess = gap.fit(&descent.distribution)?;
        Ok(subset.witness(
            &self.setting,
            pair.1,
            &gap.constrained.scores,
            &descent.distribution,
            excess,
        ))
    }

    /// Tries to improve `witness` on a larger subset, by adding the labels with the least risk.
    fn widen(&self, witness: &Witness, eps: f64) -> Result<Witness> {
        let (risks, shares) = (self.setting.risks(&witness.distribution), &witness.distribution);
        let is_new = |label: usize| {
            shares[label] == 0.0 && label != witness.best && label != witness.prediction
        };
        let mut labels = Vec::from_iter(0..risks.len());
        labels.sort_by(|&a, &b| is_new(a).cmp(&is_new(b)).then(risks[a].total_cmp(&risks[b])));
        labels.truncate(WIDENED);
        let index = |label| labels.iter().position(|&other| other == label).unwrap_or(0);
        let pair = (index(witness.best), index(witness.prediction));
        let distribution = Vec::from_iter(labels.iter().map(|&label| shares[label]));
        let subset = &Subset::new(&self.setting, labels, self.margin)?;
        let starts = [0.0, 0.3 / subset.len() as f64].map(|least| Start {
            subset,
            pair,
            distribution: spread(&distribution, least),
        });
        self.best_of(&starts, eps)
    }

    fn best_of(&self, starts: &[Start], eps: f64) -> Result<Witness> {
        let all: Vec<Witness> = parallel::try_map(starts, |start| self.polish(start, eps))?;
        all.into_iter().reduce(lower).ok_or(Error::Infeasible)
    }

    fn least(&self, eps: f64) -> Result<Witness> {
        let rate = |start: &Start| {
            Gap::new(start.subset, start.pair.1)?.fit(&spread(&start.distribution, LEAST_SHARE))
        };
        let starts =
            self.subsets.iter().flat_map(|(subset, corners)| {
                subset.pairs().flat_map(move |pair| {
                    self.starts(subset, corners, pair, eps)
                        .into_iter()
                        .map(move |distribution| Start { subset, pair, distribution })
                })
            });
        let starts: Vec<Start> = starts.collect();
        let values: Vec<f64> = parallel::try_map(&starts, rate)?;
        let mut rated: Vec<_> = values.into_iter().zip(starts).collect();
        rated.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Symmetric copies of one start would crowd out the others.
        rated.dedup_by(|next, kept| (next.0 - kept.0).abs() <= 1e-7 * kept.0.abs());
        let witness = self.best_of(
            &Vec::from_iter(rated.into_iter().take(POLISHED).map(|(_, start)| start)),
            eps,
        )?;
        Ok(if self.setting.loss.num_labels() > 3 {
            lower(self.widen(&witness, eps)?, witness)
        } else {
            witness
        })
    }
}

fn lower(a: Witness, b: Witness) -> Witness {
    if b.excess_surrogate_risk < a.excess_surrogate_risk { b } else { a }
}

/// H for two labels under the 0-1 loss, where it is known.
fn two_labels(margin: Margin, eps: f64) -> Option<f64> {
    match margin {
        Margin::L2(mu) if mu <= 1.0 => Some(eps - mu * eps * (1.0 - eps) / (1.0 + eps)),
        Margin::Entropy(mu) => {
            // Written in terms of b = exp(−1/μ), and of the best odds times b, so that nothing
            // overflows.
            let b = (-mu.recip()).exp();
            let rise = eps + (eps * eps + b * b * (1.0 - eps * eps)).sqrt();
            let wrong =
                if eps < 1.0 { (1.0 - eps) * (b * b + rise / (1.0 - eps)).ln() } else { 0.0 };
            Some(
                eps + mu * (b.ln_1p() - ((1.0 + eps) * ((1.0 - eps) / rise).ln_1p() + wrong) / 2.0),
            )
        }
        _ => None,
    }
}

impl SurrogateAnalysis for SmoothedAnalysis {
    fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        let full = Subset::full(&self.setting, self.margin)?;
        let mut best = Evaluated::new(&full, vec![0.0; scores.len()])?;
        best.minimise(&full, &spread(distribution, LEAST_SHARE), None)?;
        best.minimise(&full, distribution, None)?;
        Ok(dot(&full.values(scores)?, distribution) - best.least_risk(&full, distribution))
    }

    fn sweep(&self) -> Result<Sweep<'_>> {
        let (level, floor, len) = (self.level()?, self.floor(), self.setting.loss.num_labels());
        let largest_bonus = self.margin.bonus(std::iter::repeat_n((len as f64).recip(), len));
        Ok(Box::new(move |eps| {
            if let Some(witness) = level.witness.as_ref().filter(|_| eps <= level.value) {
                return Ok(Point::between(eps, 0.0, witness.clone()));
            }
            let plain = self.hinge.as_ref().map(|hinge| hinge.least(eps)).transpose()?;
            let lower_bound =
                plain.map_or(0.0, |plain| plain.excess_surrogate_risk - largest_bonus);
            Ok(Point::between(eps, lower_bound.max(floor(eps)), self.least(eps)?))
        }))
    }

    fn level(&self) -> Result<Level> {
        if let Some(level) = self.level.get() {
            return Ok(level.clone());
        }
        let level = stationary::level(&self.setting, self.margin, &self.subsets)?;
        Ok(self.level.get_or_init(|| level).clone())
    }

    fn floor(&self) -> Floor {
        let (loss, unit) = (&self.setting.loss, self.setting.max_loss);
        let is_known = loss.num_labels() == 2 && loss.is_zero_one() && unit > 0.0;
        let margin = if is_known { self.margin.over(unit) } else { Margin::Hinge };
        Arc::new(move |eps| {
            two_labels(margin, (eps / unit).min(1.0)).map_or(0.0, |h| unit * h.max(0.0))
        })
    }
}

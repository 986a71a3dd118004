//! The hinge on a few labels, exactly.
//!
//! φ is piecewise linear in f, so some worst f is a corner of its pieces. By duality, δφ there is
//! the least cost of a transport plan from q to itself. Every such plan is a mixture of cycles of
//! labels, so only finitely many scores and plans matter.

use std::collections::BTreeMap;

use super::subset::Subset;
use crate::Result;
use crate::calibration::rounding::ROUNDING;
use crate::calibration::search::cheapest;
use crate::calibration::setting::Setting;

pub(super) struct Corners {
    pub all: Vec<Corner>,
    cycles: Vec<Vec<usize>>,
}

pub(super) struct Corner {
    /// The largest is zero.
    pub scores: Vec<f64>,
    /// The cost of each cycle at these scores.
    costs: Vec<f64>,
}

/// The worst case for one pair of a subset.
pub(super) struct Worst<'a> {
    pub excess: f64,
    pub scores: &'a [f64],
    pub distribution: Vec<f64>,
}

/// Each cycle once, starting at its least label.
fn cycles(len: usize) -> Vec<Vec<usize>> {
    let (mut all, mut done) = (Vec::from_iter((0..len).map(|label| vec![label])), 0);
    while let Some(cycle) = all.get(done).cloned() {
        let unused = (cycle[0]..len).filter(|label| !cycle.contains(label));
        all.extend(unused.map(|label| [&cycle[..], &[label]].concat()));
        done += 1;
    }
    all
}

/// The scores at all corners. It fixes one label at a time, so that it ties with a fixed label in
/// score, or in loss-augmented score under some truth.
fn corner_scores(subset: &Subset) -> Vec<Vec<f64>> {
    let (len, grid) = (subset.len(), 1e-12 * subset.span.max(f64::MIN_POSITIVE));
    let mut partial = vec![Vec::from_iter((0..len).map(|label| (label == 0).then_some(0.0)))];
    for _ in 1..len {
        let mut grown = BTreeMap::new();
        for scores in &partial {
            for (old, new) in subset.pairs() {
                let (Some(anchor), None) = (scores[old], scores[new]) else { continue };
                for gap in (0..len).map(|truth| subset.regret((new, old), truth)).chain([0.0]) {
                    let mut next = scores.clone();
                    next[new] = Some(anchor + gap);
                    let key = Vec::from_iter(
                        next.iter().map(|score| score.map(|score| (score / grid).round() as i64)),
                    );
                    grown.insert(key, next);
                }
            }
        }
        partial = grown.into_values().collect();
    }
    let lowered = |scores: Vec<Option<f64>>| {
        let top = scores.iter().flatten().fold(0.0, |top, score| score.max(top));
        scores
            .into_iter()
            .flatten()
            .map(|score| if top - score > grid { score - top } else { 0.0 })
            .collect()
    };
    partial.into_iter().map(lowered).collect()
}

impl Corners {
    /// The subset `hinge` must have the plain hinge as its margin.
    pub fn of(hinge: &Subset) -> Result<Self> {
        let cycles = cycles(hinge.len());
        let corner = |scores: Vec<f64>| {
            let values = hinge.values(&scores)?;
            // Around a cycle the scores themselves cancel.
            let cost = |cycle: &Vec<usize>| {
                let steps = cycle.iter().zip(cycle.iter().cycle().skip(1));
                let total: f64 =
                    steps.map(|(&truth, &next)| values[truth] - hinge.loss[[next, truth]]).sum();
                if total > 1e-3 * ROUNDING * hinge.span { total / cycle.len() as f64 } else { 0.0 }
            };
            Ok(Corner { costs: cycles.iter().map(cost).collect(), scores })
        };
        Ok(Self {
            all: corner_scores(hinge).into_iter().map(corner).collect::<Result<_>>()?,
            cycles,
        })
    }

    fn predicting(&self, prediction: usize) -> impl Iterator<Item = &Corner> {
        self.all.iter().filter(move |corner| corner.scores[prediction] == 0.0)
    }

    fn regrets(&self, subset: &Subset, pair: (usize, usize)) -> Vec<f64> {
        let mean = |cycle: &Vec<usize>| {
            cycle.iter().map(|&truth| subset.regret(pair, truth)).sum::<f64>() / cycle.len() as f64
        };
        self.cycles.iter().map(mean).collect()
    }

    fn mix(&self, len: usize, cycles: [(usize, f64); 2]) -> Vec<f64> {
        let mut distribution = vec![0.0; len];
        for (cycle, share) in cycles.map(|(index, share)| (&self.cycles[index], share)) {
            cycle.iter().for_each(|&label| distribution[label] += share / cycle.len() as f64);
        }
        distribution
    }

    /// `None` if the pair's risks cannot differ by `eps`.
    pub fn least(
        &self,
        setting: &Setting,
        subset: &Subset,
        pair: (usize, usize),
        eps: f64,
    ) -> Option<Worst<'_>> {
        let surpluses = Vec::from_iter(
            self.regrets(subset, pair).into_iter().map(|regret| setting.surplus(regret, eps)),
        );
        let plans = self.predicting(pair.1).map_while(|corner| {
            let vertex = cheapest(&corner.costs, &surpluses)?.vertex;
            Some((vertex.dot(&corner.costs), vertex, corner))
        });
        let (excess, vertex, corner) = plans.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let distribution = self
            .mix(subset.len(), [(vertex.above, 1.0 - vertex.share), (vertex.below, vertex.share)]);
        Some(Worst { excess, scores: &corner.scores, distribution })
    }

    /// The pair's largest excess task risk at zero excess surrogate risk, and a case that attains
    /// it.
    pub fn level(&self, subset: &Subset, pair: (usize, usize)) -> Option<(f64, Worst<'_>)> {
        let regrets = self.regrets(subset, pair);
        let free = self.predicting(pair.1).flat_map(|corner| {
            (0..regrets.len())
                .filter(|&cycle| corner.costs[cycle] == 0.0)
                .map(move |cycle| (cycle, corner))
        });
        let (cycle, corner) = free.max_by(|a, b| regrets[a.0].total_cmp(&regrets[b.0]))?;
        let distribution = self.mix(subset.len(), [(cycle, 0.5); 2]);
        Some((regrets[cycle], Worst { excess: 0.0, scores: &corner.scores, distribution }))
    }
}

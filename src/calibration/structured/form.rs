//! One form for five losses: Φ(f, y) = max over distributions p of p·(f + margin(y)) + Ω(p) − f(y).

use ndarray::{Array1, Array2, ArrayView1};

use super::nearest::nearest_mixture;
use crate::Result;
use crate::calibration::Surrogate;
use crate::calibration::linalg::orthonormal_basis;
use crate::calibration::margin::Margin;
use crate::calibration::search::{argmax, dot};
use crate::calibration::setting::Setting;

/// The regulariser Ω.
pub(super) enum Bonus {
    /// None, or μ times an entropy or a square of p.
    Outputs(Margin),
    /// −‖Rᵀp‖²/2. The rows of R are the parts, rotated into as few columns as they need.
    Parts(Array2<f64>),
}

/// A loss in that form. The fields are divided by `unit`, to scale them for the conic solver. The
/// methods take and return unscaled values, unless they say "in units".
pub(super) struct Form {
    pub bonus: Bonus,
    /// Row y is the margin of the truth y.
    pub margins: Array2<f64>,
    pub unit: f64,
    /// An orthonormal basis of the scores, unless they are free.
    pub span: Option<Array2<f64>>,
    has_margins: bool,
}

impl Form {
    pub fn new(setting: &Setting, surrogate: &Surrogate) -> Result<Self> {
        let (space, len) = (&setting.space, setting.space.num_predictions());
        let usable = |unit: f64| if unit > 0.0 { unit } else { 1.0 };
        let (bonus, unit) = match (surrogate, surrogate.margin()) {
            (_, Some(margin)) => {
                let unit = usable(margin.span(setting.max_loss)?);
                (Bonus::Outputs(margin.over(unit)), unit)
            }
            (Surrogate::Projection, _) => {
                let rows = space.basis().dot(&orthonormal_basis(&space.basis().t().to_owned())?);
                let squares = rows.rows().into_iter().map(|row| row.dot(&row));
                let unit = usable(squares.fold(0.0, f64::max));
                (Bonus::Parts(rows / unit.sqrt()), unit)
            }
            _ => (Bonus::Outputs(Margin::Entropy(1.0)), 1.0),
        };
        let has_margins = surrogate.margin().is_some();
        let margins = match has_margins {
            true => &setting.loss.values().t() / unit,
            false => Array2::zeros((len, len)),
        };
        let span = (!space.is_free()).then(|| space.orthonormal().clone());
        Ok(Self { bonus, margins, unit, span, has_margins })
    }

    pub fn len(&self) -> usize {
        self.margins.nrows()
    }

    /// Whether this is the log loss on free scores, which can fit any distribution.
    pub fn fits_any(&self) -> bool {
        !self.has_margins && self.span.is_none() && matches!(self.bonus, Bonus::Outputs(_))
    }

    /// `truths` in groups that share a margin, and so one maximum.
    pub fn groups<'a>(&self, truths: &'a [usize]) -> impl Iterator<Item = &'a [usize]> + use<'a> {
        truths.chunks(if self.has_margins { 1 } else { self.len() })
    }

    /// f + margin(`truth`), in units.
    pub fn augmented(&self, scores: &[f64], truth: usize) -> Array1<f64> {
        &ArrayView1::from(scores) / self.unit + self.margins.row(truth)
    }

    /// Ω(`weights`), in units.
    pub fn bonus_of(&self, weights: &Array1<f64>) -> f64 {
        match &self.bonus {
            Bonus::Outputs(margin) => margin.bonus(weights.iter().copied()),
            Bonus::Parts(rows) => -weights.dot(rows).pow2().sum() / 2.0,
        }
    }

    /// The p that attains the maximum.
    pub fn weights(&self, scores: &[f64], truth: usize) -> Array1<f64> {
        let augmented = self.augmented(scores, truth);
        let top = argmax(augmented.iter().copied());
        let gaps = &augmented - augmented[top];
        let weights = match self.bonus {
            Bonus::Parts(ref rows) => nearest_mixture(rows, &gaps),
            Bonus::Outputs(Margin::Hinge) => self.certain(top),
            Bonus::Outputs(Margin::Entropy(mu)) => (gaps / mu).exp(),
            Bonus::Outputs(Margin::L2(mu)) => {
                let mut sorted = gaps.to_vec();
                sorted.sort_by(|a, b| b.total_cmp(a));
                let (mut sum, mut level) = (-mu, -mu);
                for (count, gap) in (1..).zip(sorted) {
                    sum += gap;
                    level = level.max(sum / f64::from(count));
                }
                gaps.mapv(|gap| (gap - level).max(0.0))
            }
        };
        &weights / weights.sum()
    }

    /// The one-hot distribution on `output`.
    pub fn certain(&self, output: usize) -> Array1<f64> {
        Array1::from_shape_fn(self.len(), |other| f64::from(other == output))
    }

    /// Φ(f, y) for each y, up to a constant for each y that cancels in any excess risk.
    pub fn values(&self, scores: &[f64]) -> Vec<f64> {
        let (truths, mut values) = (Vec::from_iter(0..self.len()), Vec::new());
        for group in self.groups(&truths) {
            let weights = self.weights(scores, group[0]);
            let top = weights.dot(&self.augmented(scores, group[0])) + self.bonus_of(&weights);
            values.extend(group.iter().map(|&truth| self.unit * top - scores[truth]));
        }
        values
    }

    /// φ(f, q).
    pub fn risk(&self, scores: &[f64], distribution: &[f64]) -> f64 {
        dot(&self.values(scores), distribution)
    }

    /// δφ, or a close upper bound on it.
    pub fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        Ok(self.risk(scores, distribution) - self.least_risk(distribution)?)
    }
}

/// The labels that have some probability.
pub(super) fn support(distribution: &[f64]) -> Vec<usize> {
    (0..distribution.len()).filter(|&label| distribution[label] > 0.0).collect()
}

//! A loss with its decoder: what scores predict, and the best scores that make a prediction.

use std::sync::{Arc, OnceLock};

use ndarray::{Array1, ArrayView1};

use super::form::{Bonus, Form};
use super::scores::Region;
use crate::calibration::rounding::ROUNDING;
use crate::calibration::search::argmax;
use crate::calibration::setting::Setting;
use crate::calibration::{Decoder, Surrogate, Witness};
use crate::{Error, Result};

/// Scores this near the largest, in units, tie with it.
const TIE: f64 = 1e-8;

const HALVINGS: usize = 40;

pub(super) struct Learner {
    pub setting: Arc<Setting>,
    pub form: Form,
    /// Whether the decoder is `Risk`, and the mean parts determine which prediction has the least
    /// risk.
    pub splits: bool,
    /// The form that turns scores into the decoder's distribution: by projection, or by softmax.
    belief: Form,
    /// For each prediction, scores that make it by a clear margin, if any were found.
    anchors: Vec<OnceLock<Option<Vec<f64>>>>,
}

impl Learner {
    pub fn new(setting: Arc<Setting>, surrogate: &Surrogate) -> Result<Self> {
        let belief = if surrogate.margin().is_some() { &Surrogate::Log } else { surrogate };
        Ok(Self {
            form: Form::new(&setting, surrogate)?,
            belief: Form::new(&setting, belief)?,
            splits: setting.decoder == Decoder::Risk
                && setting.space.determines_risks(&setting.loss)?,
            anchors: vec![OnceLock::new(); setting.loss.num_predictions()],
            setting,
        })
    }

    /// The decoder's prediction, the first among ties.
    pub fn predict(&self, scores: &[f64]) -> usize {
        if self.setting.decoder == Decoder::Best {
            return argmax(scores.iter().copied());
        }
        let (loss, shares) = (self.setting.loss.values(), self.belief.weights(scores, 0));
        let mut risks = loss.dot(&shares);
        // As in `Projection::least_risk`, only the mixture's own outputs are then candidates.
        if !self.splits && loss.is_square() && matches!(self.belief.bonus, Bonus::Parts(_)) {
            risks.zip_mut_with(&shares, |risk, &share| {
                *risk = if share > 0.0 { *risk } else { f64::INFINITY }
            });
        }
        let least = risks.fold(f64::INFINITY, |least, &risk| least.min(risk));
        argmax(
            risks.iter().map(|&risk| f64::from(risk <= least + ROUNDING * self.setting.max_loss)),
        )
    }

    /// What `scores` predict once a tie is broken, in any way that the space allows.
    pub fn predictions(&self, scores: &[f64]) -> Vec<usize> {
        let predicted = self.predict(scores);
        if self.setting.decoder == Decoder::Risk {
            return vec![predicted];
        }
        let ties = |label: &usize| scores[*label] >= scores[predicted] - TIE * self.form.unit;
        self.setting.reachable.iter().copied().filter(ties).collect()
    }

    /// Scores that make `prediction`, with the least risk that one step finds.
    ///
    /// Under `Decoder::Best` the problem is convex. Under `Decoder::Risk` it is not, so this takes
    /// a step of at most `reach` from `before`, which are scores that already make the prediction.
    pub fn best_scores_for(
        &self,
        prediction: usize,
        distribution: &[f64],
        before: Option<&[f64]>,
        reach: f64,
    ) -> Result<Vec<f64>> {
        let form = &self.form;
        if self.setting.decoder == Decoder::Best {
            let rivals = (0..form.len()).filter(|&rival| rival != prediction);
            let lead = |rival| (form.certain(prediction) - form.certain(rival), 0.0);
            let region = Region { leads: rivals.map(lead).collect(), ..form.anywhere() };
            let scores = form.best_scores_in(&region, distribution)?;
            let is_made = self.predictions(&scores).contains(&prediction);
            return is_made.then_some(scores).ok_or(Error::Infeasible);
        }
        let step = match before.and_then(|scores| self.tangent_region(prediction, scores, reach)) {
            Some(region) => form.best_scores_in(&region, distribution)?,
            None => form.best_scores(distribution)?,
        };
        let candidates = [self.steered(prediction, step), before.map(<[f64]>::to_vec)];
        let rated = candidates
            .into_iter()
            .flatten()
            .map(|scores| (form.risk(&scores, distribution), scores));
        rated.min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1).ok_or(Error::Infeasible)
    }

    /// The scores near `scores` at which `prediction` keeps the least risk, to first order. It is
    /// `None` for the projection loss, whose mixture is not differentiable.
    fn tangent_region(&self, prediction: usize, scores: &[f64], radius: f64) -> Option<Region> {
        let Bonus::Outputs(_) = self.belief.bonus else { return None };
        let (loss, shares) = (self.setting.loss.values(), self.belief.weights(scores, 0));
        let lead = |rival: ArrayView1<f64>| {
            let regrets = (&rival - &loss.row(prediction)) / self.setting.max_loss;
            let lead = regrets.dot(&shares);
            ((regrets - lead) * &shares, lead.max(0.0))
        };
        let leads = loss.rows().into_iter().map(lead).collect();
        Some(Region { centre: scores.to_vec(), radius, leads })
    }

    /// Moves `scores` towards the anchor of `prediction`, just until they make it.
    fn steered(&self, prediction: usize, scores: Vec<f64>) -> Option<Vec<f64>> {
        if self.predict(&scores) == prediction {
            return Some(scores);
        }
        let anchor = self.anchors[prediction].get_or_init(|| {
            let scores = self.belief.best_scores(&self.setting.clearest[prediction]).ok()?;
            (self.predict(&scores) == prediction).then_some(scores)
        });
        let (mut outside, mut inside) = (scores, anchor.clone()?);
        for _ in 0..HALVINGS {
            let middle = blend(&outside, &inside, 0.5);
            let is_inside = self.predict(&middle) == prediction;
            *if is_inside { &mut inside } else { &mut outside } = middle;
        }
        Some(inside)
    }

    /// δφ of scores that a caller gave.
    pub fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        let given = Array1::from(scores.to_vec());
        let size =
            given.fold(self.form.unit.max(self.setting.max_loss), |size, f| size.max(f.abs()));
        if !self.form.within_span(given.clone()).abs_diff_eq(&given, 1e-6 * size) {
            return Err(Error::InvalidInput("the scores do not lie in the score space".into()));
        }
        self.form.excess(scores, distribution)
    }

    pub fn witness(
        &self,
        prediction: usize,
        scores: Vec<f64>,
        shares: Vec<f64>,
    ) -> Result<Witness> {
        let excess = self.form.excess(&scores, &shares)?;
        Ok(self.setting.witness(prediction, scores, shares, excess))
    }
}

/// The linear interpolation from `from` to `to`.
pub(super) fn blend(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}

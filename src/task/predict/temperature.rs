//! Makes probabilities of scores: one temperature, fitted on held-out data.

use argmin::core::{CostFunction, Executor};
use argmin::solver::brent::BrentOpt;
use rayon::prelude::*;

use super::claims::{Decided, Reliability};
use super::dev::DevSet;
use crate::Result;
use crate::data::{Input, Sentence};
use crate::task::{Predictor, TemperatureFit};

/// The temperature lies within this many powers of 2 of 1.
const RANGE: i32 = 12;

/// The log loss of the confidences, as a function of the temperature's binary logarithm.
#[derive(Clone, Copy)]
struct ConfidenceLoss<'a>(&'a Predictor, &'a [Decided]);

impl ConfidenceLoss<'_> {
    fn claims(&self, exponent: f64) -> Result<Vec<(f64, bool)>> {
        let claims = self.1.par_iter().map(|decided| decided.claims(self.0, exponent.exp2()));
        Ok(claims.collect::<Result<Vec<_>>>()?.concat())
    }

    fn calibration_error(&self, exponent: f64) -> Result<f64> {
        let mut reliability = Reliability::default();
        reliability.add(&self.claims(exponent)?);
        Ok(reliability.error())
    }
}

impl CostFunction for ConfidenceLoss<'_> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, exponent: &f64) -> Result<f64, argmin::core::Error> {
        let claims = self.claims(*exponent)?;
        // As in Platt scaling, so that data without a mistake does not ask for certainty.
        let doubt = (claims.len() as f64 + 2.0).recip();
        let loss = |&(confidence, is_right): &(f64, bool)| {
            let (target, p) =
                (if is_right { 1.0 - doubt } else { doubt }, confidence.clamp(1e-12, 1.0 - 1e-12));
            -(target * p.ln() + (1.0 - target) * (1.0 - p).ln())
        };
        Ok(claims.iter().map(loss).sum())
    }
}

impl Predictor {
    /// What the scores are divided by to give confidences, if that has been fitted. Otherwise it is
    /// 1, which suits only the log loss.
    pub fn temperature(&self) -> Option<f64> {
        self.temperature
    }

    /// Fits the temperature on labelled data that training has not seen. No prediction changes.
    pub fn fit_temperature(&mut self, input: Input) -> Result<TemperatureFit> {
        self.fit_temperature_on(&DevSet::read(self.reader(input, true, false)?, &self.labels, &[])?)
    }

    /// As [`fit_temperature`](Self::fit_temperature), for [labelled](Sentence::with_labels) sentences in memory.
    pub fn fit_temperature_on_sentences(
        &mut self,
        sentences: impl IntoIterator<Item = Sentence>,
    ) -> Result<TemperatureFit> {
        let sentences = sentences.into_iter().map(Sentence::without_pins).collect();
        self.fit_temperature_on(&DevSet::new(None, sentences)?)
    }

    pub(crate) fn fit_temperature_on(&mut self, dev: &DevSet) -> Result<TemperatureFit> {
        let decide = |(position, sentence): (usize, &Sentence)| {
            Decided::new(self, sentence, true)
                .map_err(|cause| sentence.blame(dev.file.as_deref(), position, cause))
        };
        let sentences =
            dev.sentences.par_iter().enumerate().filter(|(_, sentence)| sentence.can_be_scored());
        let decided: Vec<Decided> = sentences.map(decide).collect::<Result<_>>()?;
        let loss = ConfidenceLoss(self, &decided);
        // The loss is flat at both ends, so a coarse scan finds the valley first.
        let mut best = (loss.cost(&0.0)?, 0.0);
        for exponent in (-RANGE..=RANGE).step_by(2).map(f64::from) {
            best = std::cmp::min_by(best, (loss.cost(&exponent)?, exponent), |a, b| {
                a.0.total_cmp(&b.0)
            });
        }
        let search =
            Executor::new(loss, BrentOpt::new(best.1 - 2.0, best.1 + 2.0).set_tolerance(0.0, 1e-3));
        let state = search.configure(|state| state.max_iters(50)).ctrlc(false).run()?.state;
        let exponent = state.best_param.filter(|_| state.best_cost < best.0).unwrap_or(best.1);
        let (calibration_error_before, calibration_error_after) =
            (loss.calibration_error(0.0)?, loss.calibration_error(exponent)?);
        self.temperature = Some(exponent.exp2());
        Ok(TemperatureFit {
            temperature: exponent.exp2(),
            calibration_error_before,
            calibration_error_after,
        })
    }
}

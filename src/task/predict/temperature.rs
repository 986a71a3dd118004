//! Makes probabilities of scores: one temperature, fitted on held-out data.

use argmin::core::{CostFunction, Executor};
use argmin::solver::brent::BrentOpt;
use rayon::prelude::*;

use super::claims::{Decided, Reliability};
use super::dev::DevSet;
use super::test_result::nothing_to_evaluate;
use crate::Result;
use crate::data::{Input, Sentence};
use crate::task::{LossKind, Predictor, TemperatureFit};

/// The temperature lies within this many powers of 2 of 1.
const RANGE: f64 = 12.0;

/// The search strides by this many powers of 2, and ends this near the best.
const STRIDE: f64 = 2.0;
const TOLERANCE: f64 = 0.01;

/// The log loss of claiming an event with this probability, which was one of `count` claims.
pub(crate) fn log_loss(probability: f64, has_happened: bool, count: usize) -> f64 {
    // As in Platt scaling, so that data without a mistake does not ask for certainty.
    let doubt = (count as f64 + 2.0).recip();
    let target = if has_happened { 1.0 - doubt } else { doubt };
    let probability = probability.clamp(1e-12, 1.0 - 1e-12);
    -(target * probability.ln() + (1.0 - target) * (1.0 - probability).ln())
}

/// A loss of the temperature, as a function of its binary logarithm.
#[derive(Clone, Copy)]
struct OfExponent<'a>(&'a dyn Fn(f64) -> Result<f64>);

impl CostFunction for OfExponent<'_> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, exponent: &f64) -> Result<f64, argmin::core::Error> {
        Ok(self.0(exponent.exp2())?)
    }
}

/// The temperature at which `loss` is least.
pub(crate) fn best_temperature(loss: &dyn Fn(f64) -> Result<f64>) -> Result<f64> {
    let loss = OfExponent(loss);
    let (at_one, below) = (loss.cost(&0.0)?, loss.cost(&-STRIDE)?);
    // Where all probabilities have rounded to 0 or 1 the loss is flat, and the valley lies above.
    let (stride, mut best) =
        if below < at_one { (-STRIDE, (below, -STRIDE)) } else { (STRIDE, (at_one, 0.0)) };
    while best.1.abs() < RANGE {
        match loss.cost(&(best.1 + stride))? {
            next if next <= best.0 => best = (next, best.1 + stride),
            _ => break,
        }
    }
    let valley = BrentOpt::new(best.1 - STRIDE, best.1 + STRIDE).set_tolerance(0.0, TOLERANCE);
    let search = Executor::new(loss, valley).configure(|state| state.max_iters(50));
    let state = search.ctrlc(false).run()?.state;
    Ok(state.best_param.filter(|_| state.best_cost < best.0).unwrap_or(best.1).exp2())
}

impl Predictor {
    /// What the scores are divided by to give probabilities. Training fits it on held-out examples,
    /// unless it makes no trials. Without it they are divided by 1, which suits only the log loss.
    pub fn temperature(&self) -> Option<f64> {
        self.temperature
    }

    /// Whether its confidences can be taken for probabilities: it has a temperature, or the log loss.
    pub fn is_calibrated(&self) -> bool {
        self.temperature.is_some() || self.training.loss == LossKind::Log
    }

    /// Fits the temperature on labelled data that training has not seen. No prediction changes.
    pub fn fit_temperature(&mut self, input: Input) -> Result<TemperatureFit> {
        self.fit_temperature_on(&DevSet::read(self.reader(input, true, false)?, &self.labels)?)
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
        let decided: Vec<_> =
            dev.sentences.par_iter().enumerate().map(decide).collect::<Result<_>>()?;
        let decided = Vec::from_iter(decided.into_iter().flatten());
        if decided.is_empty() {
            return Err(nothing_to_evaluate(dev.file.as_deref()));
        }
        let claims = |temperature| -> Result<Vec<(f64, bool)>> {
            let claims = decided.par_iter().map(|decided| decided.claims(self, temperature));
            Ok(claims.collect::<Result<Vec<_>>>()?.concat())
        };
        let temperature = best_temperature(&|temperature| {
            let claims = claims(temperature)?;
            Ok(claims.iter().map(|&(own, is_right)| log_loss(own, is_right, claims.len())).sum())
        })?;
        let error = |temperature| -> Result<f64> {
            let mut reliability = Reliability::default();
            reliability.add(&claims(temperature)?);
            Ok(reliability.error())
        };
        let fit = TemperatureFit {
            temperature,
            calibration_error_before: error(self.temperature.unwrap_or(1.0))?,
            calibration_error_after: error(temperature)?,
        };
        self.temperature = Some(temperature);
        Ok(fit)
    }
}

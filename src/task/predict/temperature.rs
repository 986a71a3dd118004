//! Temperature scaling: fits one temperature on held-out data, to calibrate the probabilities.

use super::dev::DevSet;
use super::forecasts::LabelledPrediction;
use super::test_result::nothing_to_evaluate;
use crate::data::{Input, Sentence};
use crate::task::{Decoder, Decoding, LossKind, Predictor, TemperatureFit};
use crate::{Result, parallel};

/// The largest |log₂| of the temperature.
const RANGE: f64 = 12.0;

/// In log₂ of the temperature: the step while bracketing the minimum, and how near to the best
/// point both ends of the bracket must come.
const STRIDE: f64 = 2.0;
const BRACKET: f64 = 0.2;

/// The log loss of giving an event this probability. `count` is the number of forecasts in the
/// sample.
pub(crate) fn log_loss(probability: f64, has_happened: bool, count: usize) -> f64 {
    // Smooth the targets as Platt scaling does, so that data without a mistake does not drive the
    // temperature to zero.
    let smoothing = (count as f64 + 2.0).recip();
    let target = if has_happened { 1.0 - smoothing } else { smoothing };
    let probability = probability.clamp(1e-12, 1.0 - 1e-12);
    -(target * probability.ln() + (1.0 - target) * (1.0 - probability).ln())
}

/// The temperature that minimises `loss`. Each value takes many oracle calls, and the loss is
/// smooth in the log of the temperature. So the minimum is bracketed, and then found by parabolic
/// interpolation.
pub(crate) fn best_temperature(loss: &dyn Fn(f64) -> Result<f64>) -> Result<f64> {
    let at = |exponent: f64| loss(exponent.exp2()).map(|value| (exponent, value));
    let (one, below) = (at(0.0)?, at(-STRIDE)?);
    // At low temperatures all probabilities round to 0 or 1 and the loss is flat, so on a tie
    // search upwards.
    let (mut last, mut best) = if below.1 < one.1 { (one, below) } else { (below, one) };
    let mut next = at(2.0 * best.0 - last.0)?;
    while next.1 <= best.1 {
        if next.0.abs() >= RANGE {
            return Ok(next.0.exp2());
        }
        (last, best, next) = (best, next, at(2.0 * next.0 - best.0)?);
    }
    let [mut low, mut high] = if last.0 < next.0 { [last, next] } else { [next, last] };
    loop {
        let (left, right) = (best.0 - low.0, high.0 - best.0);
        let (a, b) = (right * (low.1 - best.1), left * (high.1 - best.1));
        let to_vertex = (a * right - b * left) / (2.0 * (a + b));
        if left.max(right) < BRACKET || !to_vertex.is_finite() {
            return Ok((best.0 + if to_vertex.is_finite() { to_vertex } else { 0.0 }).exp2());
        }
        // Take a minimum step, or the far end of the bracket would never move in.
        let step = match to_vertex.abs() < BRACKET / 2.0 {
            true => (0.9 * BRACKET).copysign(right - left),
            false => to_vertex,
        };
        let point = at(best.0 + step)?;
        match (point.1 < best.1, step < 0.0) {
            (true, true) => (high, best) = (best, point),
            (true, false) => (low, best) = (best, point),
            (false, true) => low = point,
            (false, false) => high = point,
        }
    }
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

    /// Fits the temperature on labelled data that training has not seen, and then any
    /// [threshold](Self::threshold). It keeps its decoder, and no best output changes.
    pub fn fit_temperature(&mut self, input: Input) -> Result<TemperatureFit> {
        let dev = DevSet::read(self.reader(input, true, false)?, &self.labels)?;
        self.fit_temperature_on(&dev, Self::fit_threshold)
    }

    /// As [`fit_temperature`](Self::fit_temperature), for [labelled](Sentence::with_labels) sentences in memory.
    pub fn fit_temperature_on_sentences(
        &mut self,
        sentences: impl IntoIterator<Item = Sentence>,
    ) -> Result<TemperatureFit> {
        let sentences = sentences.into_iter().map(Sentence::without_pins).collect();
        self.fit_temperature_on(&DevSet::new(None, sentences)?, Self::fit_threshold)
    }

    /// Fits the temperature on `dev`, and then calls `adapt` to refit the decoder for it.
    pub(crate) fn fit_temperature_on(
        &mut self,
        dev: &DevSet,
        adapt: impl FnOnce(&mut Self, &DevSet) -> Result<()>,
    ) -> Result<TemperatureFit> {
        let error = |model: &Self| -> Result<f64> {
            let result = dev.test(model, &Decoding::new().with_confidence())?;
            Ok(result.calibration_error.unwrap_or_default())
        };
        let (temperature, calibration_error_before) = (self.temperature_for(dev)?, error(self)?);
        self.temperature = Some(temperature);
        adapt(self, dev)?;
        let calibration_error_after = error(self)?;
        Ok(TemperatureFit { temperature, calibration_error_before, calibration_error_after })
    }

    fn temperature_for(&self, dev: &DevSet) -> Result<f64> {
        // Calibrate on the best output, because its labels do not change with the temperature.
        let best = Decoding::new().with_decoder(Decoder::Best);
        let predict = |(position, sentence): (usize, &Sentence)| {
            LabelledPrediction::new(self, sentence, &best)
                .map_err(|cause| sentence.locate_error(dev.file.as_deref(), position, cause))
        };
        let predicted = parallel::try_map(dev.sentences.iter().enumerate(), predict)?;
        let predicted = Vec::from_iter(predicted.into_iter().flatten());
        if predicted.is_empty() {
            return Err(nothing_to_evaluate(dev.file.as_deref()));
        }
        let forecasts = |temperature| -> Result<Vec<(f64, bool)>> {
            let forecasts =
                parallel::try_map(&predicted, |predicted| predicted.forecasts(self, temperature));
            Ok(forecasts?.concat())
        };
        best_temperature(&|temperature| {
            let forecasts = forecasts(temperature)?;
            Ok(forecasts
                .iter()
                .map(|&(confidence, is_right)| log_loss(confidence, is_right, forecasts.len()))
                .sum())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A margin m that is right with probability p has its best temperature at m / logit(p).
    #[test]
    fn the_search_finds_the_closed_form() {
        for (margin, right) in [(1.0, 0.99f64), (0.03, 0.7), (40.0, 0.9), (2.2, 0.9), (300.0, 0.6)]
        {
            let loss = |temperature: f64| {
                let of = |margin: f64| f64::ln_1p((-margin / temperature).exp());
                Ok(right * of(margin) + (1.0 - right) * of(-margin))
            };
            let expected = margin / (right / (1.0 - right)).ln();
            approx::assert_relative_eq!(
                best_temperature(&loss).unwrap(),
                expected,
                max_relative = 0.01
            );
        }
    }
}

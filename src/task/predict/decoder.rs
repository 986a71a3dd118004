//! A model's default decoder, and its threshold.

use super::dev::DevSet;
use super::risk::{Decoded, LeastRisk, TargetLoss, threshold};
use crate::Result;
use crate::task::{Decoder, Decoding, Predictor};

impl Predictor {
    /// Its default decoder, which [`Decoding::with_decoder`] overrides. Training chooses
    /// [`Risk`](Decoder::Risk) where that does clearly better on held-out examples.
    pub fn decoder(&self) -> Decoder {
        self.decoder
    }

    /// Sets its default decoder, which is saved with it.
    #[must_use]
    pub fn with_decoder(self, decoder: Decoder) -> Self {
        Self { decoder, ..self }
    }

    /// The probability that a chunk needs under [`Decoder::Risk`], if that aims at chunk F1. It is
    /// half the F1 on held-out examples, or ½ if the model has met none.
    pub fn threshold(&self) -> Option<f64> {
        let recorded = || self.training.held_out_f1().map_or(threshold::HIGHEST, threshold::of_f1);
        matches!(self.target_loss(), TargetLoss::ChunkF1(_))
            .then(|| self.threshold.unwrap_or_else(recorded))
    }

    pub(crate) fn target_loss(&self) -> TargetLoss<'_> {
        TargetLoss::of(
            self.kind,
            self.costs.as_ref(),
            self.rules.as_ref().map(|rules| &rules.roles),
        )
    }

    /// The output that `decoding` asks for, where `best` is the best under these `scores` of `len` items.
    pub(crate) fn decode(
        &self,
        len: usize,
        scores: &[f64],
        best: Vec<usize>,
        decoding: &Decoding,
    ) -> Result<Decoded> {
        if len == 0 || decoding.decoder.unwrap_or(self.decoder) == Decoder::Best {
            return Ok(Decoded { labels: best, probabilities: None });
        }
        let least_risk = LeastRisk {
            structure: self.structure(),
            target_loss: self.target_loss(),
            loss: self.training.loss,
            temperature: self.temperature.unwrap_or(1.0),
            threshold: decoding.threshold.or(self.threshold()).unwrap_or(threshold::HIGHEST),
        };
        let mut decoded = least_risk.decode(len, scores, &best)?;
        self.put_in_order(&mut decoded.labels);
        Ok(decoded)
    }

    /// Fits the threshold, if it has one, for its temperature and data like `dev`.
    pub(super) fn fit_threshold(&mut self, dev: &DevSet) -> Result<()> {
        if self.threshold().is_none() {
            return Ok(());
        }
        let best = dev.test(self, &Decoding::new().with_decoder(Decoder::Best))?;
        let chunks: usize = best.per_type.iter().map(|of_type| of_type.support).sum();
        let (threshold, ()) = threshold::fit(
            chunks as f64,
            best.found.map_or(0.0, |scores| scores.f1),
            |threshold| {
                let risk = Decoding::new().with_decoder(Decoder::Risk).with_threshold(threshold)?;
                Ok((dev.test(self, &risk)?.found.map_or(0.0, |scores| scores.f1), ()))
            },
        )?;
        self.threshold = Some(threshold);
        Ok(())
    }
}

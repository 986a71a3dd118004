//! Compares the two decoders on held-out examples, and chooses the model's default.

use serde::{Deserialize, Serialize};

use super::eval_metric::{EvalMetric, Tallies, WeightedLabels};
use super::held_out::HeldOut;
use super::scorer::Scorer;
use super::task_oracle::TaskOracle;
use crate::cluster::Communicator;
use crate::data::{Sentence, Vocabulary};
use crate::oracle::OracleKind;
use crate::task::predict::dev::DevSet;
use crate::task::predict::forecasts::LabelledPrediction;
use crate::task::predict::risk::{LeastRisk, TargetLoss, threshold};
use crate::task::{Decoder, DecoderScores, Decoding, LossKind, Predictor, TaskKind};
use crate::{Result, parallel};

/// The least-risk decoder must lead by this many standard errors: a one-sided test at the 5% level.
const CLEAR_LEAD: f64 = 1.645;

/// The chosen decoder and threshold, with the scores that decided.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct DecoderChoice {
    decoder: Decoder,
    threshold: Option<f64>,
    scores: Option<DecoderScores>,
}

/// Held-out examples, with their best outputs.
struct HeldOutSample<'a> {
    communicator: Communicator<'a>,
    labels: &'a Vocabulary,
    truths: Vec<WeightedLabels>,
    best: Vec<Vec<usize>>,
}

/// Whether the two decoders can disagree. Among classes without costs, the likeliest also has the
/// least risk.
fn may_differ(kind: TaskKind, target_loss: TargetLoss) -> bool {
    !matches!((kind, target_loss), (TaskKind::Multiclass, TargetLoss::WrongLabels))
}

impl HeldOutSample<'_> {
    fn tallies(&self, metric: &EvalMetric, guesses: &[Vec<usize>]) -> Result<Tallies> {
        let pairs = self.truths.iter().zip(guesses);
        Tallies::of(self.communicator, pairs.map(|(truth, guess)| metric.tally(truth, guess)))
    }

    /// Chooses the least-risk decoder if it is clearly better by `target_loss`, and no worse by the
    /// metric it was `trained_for`. The two differ for sets, class weights and partial labels.
    /// `decode` gives its outputs at a threshold.
    fn compare(
        &self,
        target_loss: TargetLoss,
        trained_for: &EvalMetric,
        decode: impl Fn(f64) -> Result<Vec<Vec<usize>>>,
    ) -> Result<DecoderChoice> {
        let metric = EvalMetric::of_target_loss(target_loss, self.labels);
        let best = self.tallies(&metric, &self.best)?;
        let at = |threshold| -> Result<_> {
            let guesses = decode(threshold)?;
            let tallies = self.tallies(&metric, &guesses)?;
            Ok((tallies.score(), (tallies, guesses)))
        };
        let (threshold, (risk, guesses)) = match target_loss {
            TargetLoss::ChunkF1(_) => threshold::fit(best.size() / 2.0, best.score(), at)
                .map(|(threshold, outcome)| (Some(threshold), outcome))?,
            _ => (None, at(threshold::HIGHEST)?.1),
        };
        let usual = |guesses| self.tallies(trained_for, guesses).map(|tallies| tallies.signed());
        let (leads, is_worse) =
            (risk.leads(&best, CLEAR_LEAD), usual(&guesses)? < usual(&self.best)?);
        let scores = DecoderScores {
            metric: metric.name().into(),
            held_out: best.0.len(),
            best: best.score(),
            risk: risk.score(),
            standard_error: risk.lead(&best).1,
            worse_by: (is_worse && risk.signed() >= best.signed())
                .then(|| trained_for.name().into()),
        };
        let decoder = if leads && !is_worse { Decoder::Risk } else { Decoder::Best };
        Ok(DecoderChoice { decoder, threshold, scores: Some(scores) })
    }
}

impl DecoderChoice {
    /// The choice of the model that is continued.
    pub fn of_model(model: &Predictor) -> Self {
        Self { decoder: model.decoder, threshold: model.threshold(), scores: None }
    }

    /// Compares the decoders on a trial's held-out examples. `None` if they cannot disagree.
    pub fn of_trial<O: TaskOracle>(
        scorer: &Scorer<O>,
        folds: &[HeldOut],
        loss: LossKind,
        temperature: f64,
    ) -> Result<Option<Self>> {
        let (structure, target_loss) = (scorer.structure, scorer.target_loss());
        if !may_differ(structure.kind, target_loss) {
            return Ok(None);
        }
        let places = folds.iter().flat_map(HeldOut::places);
        let best = HeldOut::map(scorer, folds, OracleKind::Max, |_, place, scores| {
            Ok(structure.best(scorer.num_items(place), scores, 1)?.swap_remove(0).output)
        })?;
        let truths = places.map(|place| scorer.truths[place].clone()).collect();
        let sample = HeldOutSample {
            communicator: scorer.communicator(),
            labels: scorer.metric.labels(),
            truths,
            best,
        };
        let decode = |threshold| {
            let decoder = LeastRisk { structure, target_loss, loss, temperature, threshold };
            HeldOut::map(scorer, folds, OracleKind::Exp, |number, place, scores| {
                Ok(decoder.decode(scorer.num_items(place), scores, &sample.best[number])?.labels)
            })
        };
        sample.compare(target_loss, scorer.metric, decode).map(Some)
    }

    /// Compares the decoders on a dev set. Every rank of a cluster has all of it.
    pub fn of_dev(
        model: &Predictor,
        dev: &DevSet,
        trained_for: &EvalMetric,
    ) -> Result<Option<Self>> {
        if !may_differ(model.kind, model.target_loss()) {
            return Ok(None);
        }
        let predict = |decoding: Decoding| {
            let predict = |sentence: &Sentence| LabelledPrediction::new(model, sentence, &decoding);
            parallel::try_map(&dev.sentences, predict)
        };
        // A true label that the model lacks gets a number too, and counts as missed.
        let (mut labels, mut truths, mut best) = (model.labels.clone(), Vec::new(), Vec::new());
        let predicted = predict(Decoding::new().with_decoder(Decoder::Best))?;
        for (sentence, predicted) in dev.sentences.iter().zip(predicted) {
            let Some(LabelledPrediction { labels: guess, known, .. }) = predicted else { continue };
            let all = sentence.label_list();
            truths.push((known.iter().map(|&item| labels.intern(all[item])).collect(), 1.0));
            best.push(guess);
        }
        let decode = |threshold| {
            let predicted =
                predict(Decoding::new().with_decoder(Decoder::Risk).with_threshold(threshold)?)?;
            Ok(predicted.into_iter().flatten().map(|predicted| predicted.labels).collect())
        };
        let sample =
            HeldOutSample { communicator: Communicator(None), labels: &labels, truths, best };
        sample.compare(model.target_loss(), &trained_for.with_labels(&labels), decode).map(Some)
    }

    pub fn apply_to(&self, model: &mut Predictor) {
        // A model that already has the least-risk decoder keeps it, because only that decoder uses
        // its costs.
        model.decoder = if model.decoder == Decoder::Best { self.decoder } else { model.decoder };
        model.threshold = self.threshold;
        model.training.decoders = self.scores.clone();
    }
}

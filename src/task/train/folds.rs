//! Cross-validates the whole of training.

use serde::Serialize;

use super::eval_metric::{EvalMetric, Tallies};
use super::split;
use crate::task::corpus::copies::Copies;
use crate::task::corpus::encoded::EncodedExample;
use crate::task::{Corpus, Decoding, Predictor, TaskKind, TrainOptions};
use crate::{Error, Result, SparseRows, check};

/// How models did on the folds that they were not trained on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Folds {
    /// The field of a [`TestResult`](crate::task::TestResult) that the scores are.
    pub metric: &'static str,
    /// The mean of the scores.
    pub mean: f64,
    /// One for each fold. An interrupt leaves out those that were not finished.
    pub scores: Vec<f64>,
}

impl Corpus {
    /// Splits the examples at random into `folds` parts, and scores each with a model trained on
    /// the others. Copies of an example stay in one part.
    ///
    /// Each model is scaled and chooses its loss and λ on its own examples, so the scores are fair
    /// to new data. The score is the mean cost, the Hamming loss or chunk F1 where one applies, and
    /// otherwise accuracy. No checkpoint is written.
    pub fn cross_validate(&self, options: &TrainOptions, folds: usize) -> Result<Folds> {
        options.suited(self.clone())?.score_folds(options, folds)
    }

    fn score_folds(&self, options: &TrainOptions, folds: usize) -> Result<Folds> {
        let copies = self.copies_for(folds)?;
        let options = TrainOptions { checkpoint: None, resumes: false, ..options.clone() };
        let firsts =
            Vec::from_iter(self.examples.iter().map(|example| example.labels.first().copied()));
        // Use another seed than the inner search for λ, whose folds would otherwise mirror these.
        let fold_of = split::assign_folds(self.kind, &firsts, &copies, (folds, !options.seed));
        let (metric, mut scores) =
            (EvalMetric::new(self, self.costs.clone(), self.num_unlabelled() > 0), Vec::new());
        for fold in 0..folds {
            let (mut others, mut folds) = (self.clone(), fold_of.iter());
            let held =
                Vec::from_iter(others.examples.extract_if(.., |_| folds.next() == Some(&fold)));
            let predictor = Predictor::fit(others, &options)?;
            if options.interrupt.is_raised() {
                break;
            }
            let features = Vec::from_iter(
                self.attributes.names.names().map(|name| predictor.attributes.find(name)),
            );
            let tally = |example: EncodedExample| {
                let guess = self.predict(&predictor, &features, &example)?;
                Ok(metric.tally(&(example.labels, 1.0), &guess))
            };
            scores.push(Tallies(held.into_iter().map(tally).collect::<Result<_>>()?).score());
        }
        let mean = scores.iter().sum::<f64>() / scores.len() as f64;
        Ok(Folds { metric: metric.name(), mean, scores })
    }

    /// Fails if [`cross_validate`](Self::cross_validate) would refuse so many folds. Ask before a long training.
    #[doc(hidden)]
    pub fn check_folds(&self, folds: usize) -> Result<()> {
        self.copies_for(folds).map(drop)
    }

    fn copies_for(&self, folds: usize) -> Result<Copies> {
        if self.ranks.is_some() {
            return Err(Error::InvalidOptions("a cluster does not cross-validate".into()));
        }
        let copies = self.copies();
        let is_valid = (2..=copies.distinct).contains(&folds);
        check::parameter(
            "the number of folds",
            folds as f64,
            is_valid,
            "between 2 and the number of different examples",
        )?;
        Ok(copies)
    }

    /// `features` has the predictor's number for each attribute.
    fn predict(
        &self,
        predictor: &Predictor,
        features: &[Option<usize>],
        example: &EncodedExample,
    ) -> Result<Vec<usize>> {
        let (len, mut rows) = (example.num_items(self.kind), SparseRows::new());
        let bias = (self.kind != TaskKind::Sequence).then_some((predictor.attributes.len(), 1.0));
        for item in 0..len {
            let known = example
                .features
                .entries(item)
                .filter_map(|(attribute, x)| Some((features[attribute]?, x)));
            rows.push_row(known.chain(bias))?;
        }
        let mut scores = predictor.scores_of(rows, |item, visit| {
            let pairs = example.pair_features.entries(item - 1);
            pairs.for_each(|(pair, _)| visit(self.pair_attributes.names.name(pair)));
        })?;
        predictor.apply_scheme(len, &mut scores);
        let best = predictor.best(len, &scores, 1)?.swap_remove(0).output;
        Ok(predictor.decode(len, &scores, best, &Decoding::new())?.labels)
    }
}

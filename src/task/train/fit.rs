//! Turns a corpus into a risk over the right oracle, and its optimum into a predictor.

use std::cell::RefCell;
use std::rc::Rc;

use super::early_stopping::{DevObserver, EarlyStopping};
use super::objective::TaskOracle;
use super::solvers::{RunInputs, train};
use super::{identity, lambda_search, least_squares};
use crate::loss::Hinge;
use crate::oracle::{Candidates, IndependentLabels};
use crate::problem::{Example, FiniteSum, Risk};
use crate::report::Progress;
use crate::task::corpus::examples::EncodedExample;
use crate::task::predict::dev::DevScore;
use crate::task::prepare::preprocessing::{Prepared, Preprocessing};
use crate::task::{Corpus, DevResult, Predictor, SolverKind, TaskKind, TrainOptions, Training};
use crate::{Result, SparseRows};

type OnProgress = Rc<RefCell<dyn FnMut(&Progress)>>;

impl Predictor {
    /// Trains on rayon's current thread pool.
    pub fn fit(corpus: Corpus, options: &TrainOptions) -> Result<Self> {
        Self::fit_with_progress(corpus, options, |_| {})
    }

    /// As [`fit`](Self::fit), and calls `on_progress` after each iteration.
    pub fn fit_with_progress(
        corpus: Corpus,
        options: &TrainOptions,
        on_progress: impl FnMut(&Progress) + 'static,
    ) -> Result<Self> {
        Self::fit_reporting(corpus, options, Rc::new(RefCell::new(on_progress)))
    }

    /// Not generic, so that the solvers are compiled once and not in every caller.
    fn fit_reporting(
        corpus: Corpus,
        options: &TrainOptions,
        on_progress: OnProgress,
    ) -> Result<Self> {
        options.check_with(&corpus)?;
        let Prepared { preprocessing, mut examples, base_scores, start } =
            Prepared::new(corpus, options.has_raw_features)?;
        let structure = preprocessing.structure;
        let costs = preprocessing.weigh_classes(&mut examples, options.class_weights.as_ref())?;
        let options =
            preprocessing.row_size.map_or_else(|| options.clone(), |size| options.for_table(size));
        let fit = Fit { preprocessing: Rc::new(preprocessing), options, start, on_progress };
        match structure.kind {
            TaskKind::Sequence => fit.run(examples, base_scores, |truth| {
                let chain = structure.chain(truth.len())?;
                let Some(costs) = &costs else { return Ok((chain, truth)) };
                Ok((chain.with_label_costs(costs.clone())?, truth))
            }),
            TaskKind::Multiclass => {
                let plain = Candidates::new(structure.width)?;
                let classes = costs.map_or(Ok(plain.clone()), |costs| plain.with_costs(costs))?;
                fit.run(examples, base_scores, |truth| Ok((classes.clone(), truth[0])))
            }
            TaskKind::Multilabel => fit.run(examples, base_scores, |truth| {
                let are_on = (0..structure.width).map(|label| truth.contains(&label)).collect();
                Ok((IndependentLabels::new(structure.width), are_on))
            }),
        }
    }
}

struct Fit {
    preprocessing: Rc<Preprocessing>,
    options: TrainOptions,
    start: Option<Vec<f64>>,
    on_progress: OnProgress,
}

impl Fit {
    /// `space` gives an example's oracle and its truth, from its labels.
    fn run<O: TaskOracle>(
        self,
        examples: Vec<EncodedExample>,
        base_scores: Vec<Vec<f64>>,
        space: impl Fn(Vec<usize>) -> Result<(O, O::Output)>,
    ) -> Result<Predictor> {
        let (Preprocessing { corpus, structure, .. }, mut base_scores) =
            (&*self.preprocessing, base_scores.into_iter());
        let lambda = self.options.lambda(
            examples.len(),
            if structure.kind == TaskKind::Multilabel { 2 } else { structure.width },
        );
        let to_example =
            |EncodedExample { features, labels, weight, .. }| -> Result<Example<SparseRows, O>> {
                let (oracle, truth) = space(labels)?;
                let example = Example::new(features, oracle, truth).with_weight(weight)?;
                match base_scores.next() {
                    Some(scores) => example.with_base_scores(scores),
                    None => Ok(example),
                }
            };
        let examples = examples.into_iter().map(to_example).collect::<Result<_>>()?;
        let risk = Risk::new(self.preprocessing.model()?, examples, Hinge, lambda)?;
        let is_cold = self.start.is_none() && corpus.base.is_none();
        // From zero, L-BFGS spends dozens of passes on the most frequent label.
        let is_lbfgs = self.options.solver() == SolverKind::Lbfgs;
        let rough = (is_cold && (is_lbfgs || !self.options.has_room_to_learn()))
            .then(|| least_squares::fit(&risk, structure.kind, &self.options))
            .transpose()?;
        let fit_at = |lambda| {
            let risk = risk.clone().with_lambda(lambda)?;
            let (weights, training) =
                train(&risk, &self.options, self.inputs(risk.num_weights(), rough.as_ref()))?;
            Ok(self.preprocessing.predictor(weights, training))
        };
        let Some(dev) = &corpus.dev else { return fit_at(lambda) };

        let trial = |lambda| {
            let predictor = fit_at(lambda)?;
            Ok((dev.score(&predictor)?, predictor))
        };
        let (DevScore { metric, score, .. }, mut predictor) = match self.options.tunes_lambda {
            true => lambda_search::run(lambda, &self.options.interrupt, trial)?,
            false => trial(lambda)?,
        };
        let confidence = predictor.fit_temperature_on(dev)?;
        predictor.training.dev = Some(DevResult { metric: metric.into(), score, confidence });
        Ok(predictor)
    }

    fn inputs(&self, num_weights: usize, rough: Option<&Vec<f64>>) -> RunInputs {
        let (data, on_progress) = (Rc::clone(&self.preprocessing), Rc::clone(&self.on_progress));
        let early_stopping = self.preprocessing.corpus.dev.clone().map(|dev| {
            let score = move |weights: &[f64]| {
                Ok(dev.score(&data.predictor(weights.to_vec(), Training::blank()))?.signed)
            };
            DevObserver(EarlyStopping::new(num_weights, &self.options), Box::new(score))
        });
        let identify = |_| identity::of(&self.options, &self.preprocessing).to_string();
        let tag = self.options.checkpoint.as_ref().map(identify).unwrap_or_default();
        RunInputs {
            tag,
            start: self.start.as_ref().or(rough).cloned(),
            is_saved: rough.is_none() || self.options.solver() == SolverKind::Lbfgs,
            early_stopping,
            on_progress: Box::new(move |progress| on_progress.borrow_mut()(progress)),
        }
    }
}

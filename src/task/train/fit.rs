//! Turns a corpus into a risk over the right oracle, and its optimum into a predictor.

use std::cell::RefCell;
use std::rc::Rc;

use super::early_stopping::{DevObserver, EarlyStopping};
use super::objective::{HingeRisk, TaskOracle};
use super::solvers::{RunInputs, Solution, train};
use super::{identity, lambda_search, least_squares, patterns};
use crate::loss::Hinge;
use crate::oracle::{Candidates, IndependentLabels};
use crate::problem::{Example, FiniteSum, Risk};
use crate::report::Progress;
use crate::solver::WorkingSet;
use crate::task::corpus::examples::EncodedExample;
use crate::task::predict::dev::DevScore;
use crate::task::prepare::preprocessing::{Prepared, Preprocessing};
use crate::task::prepare::weights::Trained;
use crate::task::{
    Corpus, DevResult, Pairs, Predictor, SolverKind, TaskKind, TrainOptions, Training,
};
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
            Prepared::new(corpus, options.has_raw_features, options.l1 == 0.0)?;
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
        mut self,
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
        let examples: Vec<_> = examples.into_iter().map(to_example).collect::<Result<_>>()?;
        let mut model = self.preprocessing.model()?;
        if self.options.pairs == Pairs::Seen {
            let seen =
                patterns::seen(&model, &examples, self.preprocessing.constant_rows().into_iter());
            model = model.with_pattern(seen);
            self.start = self.start.map(|start| model.storage().restrict(&start));
        }
        let risk = Risk::new(model, examples, Hinge, lambda)?;
        let is_cold = self.start.is_none() && corpus.base.is_none();
        // From zero, L-BFGS spends dozens of passes on the most frequent label.
        let is_lbfgs = self.options.solver() == SolverKind::Lbfgs;
        let rough = (is_cold && (is_lbfgs || !self.options.has_room_to_learn()))
            .then(|| least_squares::fit(&risk, structure.kind, &self.options))
            .transpose()?;
        let fit_at = |lambda| {
            let risk = risk.clone().with_lambda(lambda)?;
            let solution = Solution {
                dual: None,
                ..train(&risk, &self.options, self.inputs(&risk, rough.as_ref())?)?
            };
            self.preprocessing.predictor(solution.trained(), solution.training.clone())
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

    fn inputs<O: TaskOracle>(
        &self,
        risk: &HingeRisk<O>,
        rough: Option<&Vec<f64>>,
    ) -> Result<RunInputs> {
        let (start, seen) =
            (self.start.as_ref().or(rough).cloned(), risk.model().pattern().cloned());
        let may_grow = start.is_none() && self.options.solver() == SolverKind::Dual;
        let growing = if may_grow { patterns::growing(risk)? } else { None };
        let (data, on_progress) = (Rc::clone(&self.preprocessing), Rc::clone(&self.on_progress));
        let early_stopping = self.preprocessing.corpus.dev.clone().map(|dev| {
            let score = move |trained: Trained| {
                let trained = Trained { pattern: trained.pattern.or(seen.as_deref()), ..trained };
                Ok(dev.score(&data.predictor(trained, Training::blank())?)?.signed)
            };
            DevObserver(
                EarlyStopping::new(risk.num_weights(), growing.is_some(), &self.options),
                Box::new(score),
            )
        });
        let identify = |_| identity::of(&self.options, &self.preprocessing).to_string();
        let tag = self.options.checkpoint.as_ref().map(identify).unwrap_or_default();
        Ok(RunInputs {
            tag,
            notes: String::new(),
            part: None,
            start,
            dual: growing.map(|pattern| WorkingSet::new().growing(pattern)),
            is_saved: rough.is_none() || self.options.solver() == SolverKind::Lbfgs,
            early_stopping,
            on_progress: Box::new(move |progress| on_progress.borrow_mut()(progress)),
        })
    }
}

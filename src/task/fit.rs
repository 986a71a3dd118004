//! Turns a corpus into a risk over the right oracle, and its optimum into a predictor.

use std::cell::RefCell;
use std::rc::Rc;

use ndarray::{ArcArray2, Array2};

use super::blueprint::{Blueprint, Prepared};
use super::corpus::Labelled;
use super::dev::Verdict;
use super::objective::TaskOracle;
use super::train::{Hooks, train};
use super::watch::Judge;
use super::{Corpus, DevResult, LossKind, Predictor, TaskKind, TrainOptions, Training};
use crate::loss::Hinge;
use crate::oracle::{Candidates, IndependentLabels};
use crate::problem::{Example, Risk};
use crate::report::Progress;
use crate::{Error, Result, SparseRows};

/// The search for λ moves by this factor, at most this many times each way.
const LAMBDA_FACTOR: f64 = 3.0;
const LAMBDA_STEPS: usize = 8;

/// A direction is given up after this many trials in a row without gain.
const LAMBDA_PATIENCE: usize = 2;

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
        options.check()?;
        if corpus.dev.is_none() && options.needs_dev() {
            return Err(Error::Unsupported(
                "patience and the choice of lambda need a dev set".into(),
            ));
        }
        if corpus.costs.is_some() && options.loss == LossKind::Log {
            return Err(Error::Unsupported(
                "costs have no effect on the log loss: use the entropy loss".into(),
            ));
        }
        let Prepared { blueprint, mut examples, base_scores, start } =
            Prepared::new(corpus, options.has_raw_features)?;
        let (grid, costs) = (blueprint.grid, weigh_classes(&blueprint, &mut examples, options)?);
        let options =
            blueprint.row_size.map_or_else(|| options.clone(), |size| options.for_table(size));
        let job = Job { blueprint: Rc::new(blueprint), options, start, on_progress };
        match grid.kind {
            TaskKind::Sequence => job.run(examples, base_scores, |truth| {
                let chain = grid.chain(truth.len())?;
                Ok((
                    if let Some(costs) = &costs {
                        chain.with_label_costs(costs.clone())?
                    } else {
                        chain
                    },
                    truth,
                ))
            }),
            TaskKind::Multiclass => {
                let plain = Candidates::new(grid.width)?;
                let classes = costs.map_or(Ok(plain.clone()), |costs| plain.with_costs(costs))?;
                job.run(examples, base_scores, |truth| Ok((classes.clone(), truth[0])))
            }
            TaskKind::Multilabel => job.run(examples, base_scores, |truth| {
                let are_on = (0..grid.width).map(|label| truth.contains(&label)).collect();
                Ok((IndependentLabels::new(grid.width), are_on))
            }),
        }
    }
}

/// Applies the class weights to the examples or to the costs, and returns the costs to train with.
fn weigh_classes(
    blueprint: &Blueprint,
    examples: &mut [Labelled],
    options: &TrainOptions,
) -> Result<Option<ArcArray2<f64>>> {
    let Corpus { kind, labels, costs, .. } = &blueprint.corpus;
    let Some(weights) = &options.class_weights else { return Ok(costs.clone()) };
    let factors = weights.of(labels, examples)?;
    match kind {
        TaskKind::Multilabel => Err(Error::Unsupported("class weights do not apply to sets of labels".into())),
        TaskKind::Multiclass => {
            examples.iter_mut().for_each(|example| example.weight *= factors[example.labels[0]]);
            Ok(costs.clone())
        }
        TaskKind::Sequence if options.loss == LossKind::Log => {
            Err(Error::Unsupported("on sequences, class weights scale costs, which the log loss lacks: use the entropy loss".into()))
        }
        TaskKind::Sequence => {
            let cost = |(guess, truth)| factors[truth] * costs.as_ref().map_or(f64::from(guess != truth), |costs| costs[[guess, truth]]);
            Ok(Some(Array2::from_shape_fn((labels.len(), labels.len()), cost).into()))
        }
    }
}

struct Job {
    blueprint: Rc<Blueprint>,
    options: TrainOptions,
    start: Option<Vec<f64>>,
    on_progress: OnProgress,
}

impl Job {
    /// `space` gives an example's oracle and its truth, from its labels.
    fn run<O: TaskOracle>(
        self,
        examples: Vec<Labelled>,
        base_scores: Vec<Vec<f64>>,
        space: impl Fn(Vec<usize>) -> Result<(O, O::Output)>,
    ) -> Result<Predictor> {
        let (Blueprint { corpus, grid, .. }, mut base_scores) =
            (&*self.blueprint, base_scores.into_iter());
        let lambda = self
            .options
            .lambda(examples.len(), if grid.kind == TaskKind::Multilabel { 2 } else { grid.width });
        let to_example =
            |Labelled { features, labels, weight, .. }| -> Result<Example<SparseRows, O>> {
                let (oracle, truth) = space(labels)?;
                let example = Example::new(features, oracle, truth).with_weight(weight)?;
                base_scores.next().into_iter().try_fold(example, Example::with_base_scores)
            };
        let examples = examples.into_iter().map(to_example).collect::<Result<_>>()?;
        let risk = Risk::new(self.blueprint.model()?, examples, Hinge, lambda)?;
        let fit_at = |lambda| {
            let (weights, training) =
                train(&risk.clone().with_lambda(lambda)?, &self.options, self.hooks())?;
            Ok(self.blueprint.predictor(weights, training))
        };
        let Some(dev) = &corpus.dev else { return fit_at(lambda) };

        let judged =
            |lambda| fit_at(lambda).and_then(|predictor| Ok((dev.judge(&predictor)?, predictor)));
        let mut best = judged(lambda)?;
        for factor in [LAMBDA_FACTOR.recip(), LAMBDA_FACTOR] {
            // Upwards is tried only if downwards did not help.
            let is_wanted = self.options.tunes_lambda && best.1.training.lambda == lambda;
            let (mut trial, mut misses) = (lambda, 0);
            for _ in 0..if is_wanted { LAMBDA_STEPS } else { 0 } {
                if misses == LAMBDA_PATIENCE || self.options.interrupt.is_raised() {
                    break;
                }
                trial *= factor;
                match judged(trial)? {
                    next if next.0.merit > best.0.merit => (best, misses) = (next, 0),
                    _ => misses += 1,
                }
            }
        }
        let (Verdict { metric, score, .. }, mut predictor) = best;
        let confidence = predictor.fit_temperature_on(dev)?;
        predictor.training.dev = Some(DevResult { metric: metric.into(), score, confidence });
        Ok(predictor)
    }

    fn hooks(&self) -> Hooks {
        let (blueprint, on_progress) = (Rc::clone(&self.blueprint), Rc::clone(&self.on_progress));
        let judge = self.blueprint.corpus.dev.clone().map(|dev| -> Judge {
            Box::new(move |weights| {
                Ok(dev.judge(&blueprint.predictor(weights.to_vec(), Training::blank()))?.merit)
            })
        });
        let tag = if self.options.checkpoint.is_some() { self.tag() } else { String::new() };
        Hooks {
            tag,
            start: self.start.clone(),
            judge,
            on_progress: Box::new(move |progress| on_progress.borrow_mut()(progress)),
        }
    }

    /// What a checkpoint cannot see in the features.
    fn tag(&self) -> String {
        let (corpus, mut hash) = (
            &self.blueprint.corpus,
            crc32fast::Hasher::new_with_initial(self.blueprint.fingerprint),
        );
        let inherited = corpus.base.iter().flat_map(|base| &base.weights);
        corpus
            .costs
            .iter()
            .flatten()
            .chain(inherited)
            .for_each(|number| hash.update(&number.to_le_bytes()));
        let dev = corpus.dev.as_ref().map(|dev| format!(", dev set {:08x}", dev.fingerprint()));
        format!(
            "{}{} and labels {:08x}",
            self.options.describe(),
            dev.unwrap_or_default(),
            hash.finalize()
        )
    }
}

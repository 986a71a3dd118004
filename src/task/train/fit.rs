//! Turns a corpus into a risk over the right oracle, and its optimum into a predictor.

use std::cell::RefCell;
use std::rc::Rc;

use super::decoders::DecoderChoice;
use super::defaults::DataKind;
use super::early_stopping::{DevObserver, EarlyStopping};
use super::eval_metric::{EvalMetric, WeightedLabels};
use super::resumption::{Findings, Resumption};
use super::scorer::Scorer;
use super::selection::{ModelSelection, select};
use super::solvers::RunInputs;
use super::task_oracle::{HingeRisk, TaskOracle, train};
use super::{diagnosis, identity, lambda_search, least_squares, partial, patterns};
use crate::cluster::Communicator;
use crate::loss::Hinge;
use crate::oracle::{Candidates, IndependentLabels};
use crate::problem::{Bounds, Example, FiniteSum, Risk};
use crate::report::Progress;
use crate::task::corpus::encoded::EncodedExample;
use crate::task::predict::dev::DevScore;
use crate::task::predict::rules::SchemeRules;
use crate::task::prepare::preprocessing::{PreparedCorpus, Preprocessing};
use crate::task::prepare::weights::SolverWeights;
use crate::task::{
    Corpus, DevResult, Pairs, Predictor, SolverKind, TaskKind, TrainOptions, Training, Trial,
};
use crate::weights::pattern::Pattern;
use crate::{Error, Result, SparseRows};

type SharedCallback = Rc<RefCell<dyn FnMut(&Progress)>>;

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
        on_progress: SharedCallback,
    ) -> Result<Self> {
        let mut corpus = options.suited(corpus)?;
        options.check_with(&corpus)?;
        let (mut options, left_out) = options.for_labels_of(&mut corpus)?;
        if let Some(cluster) = corpus.cluster() {
            options.interrupt = cluster.interrupt(&options.interrupt);
        }
        let options = &options;
        let resumed = Resumption::of(options, corpus.cluster())?;
        let mut steps = options.steps(corpus.cluster().is_some());
        if let Some(resumed) = &resumed {
            if !resumed.has_second_feature_set {
                corpus = corpus.with_first_feature_set()?;
            }
            steps = resumed.steps(steps);
        }
        let PreparedCorpus { preprocessing, mut examples, base_scores, start, warning } =
            PreparedCorpus::new(corpus, steps)?;
        identity::check_ranks(options, &preprocessing)?;
        let structure = preprocessing.structure;
        let costs = preprocessing.weigh_classes(&mut examples, options.class_weights.as_ref())?;
        let fit = Fit {
            metric: EvalMetric::new(&preprocessing.corpus, costs.clone(), options.is_partial),
            preprocessing: Rc::new(preprocessing),
            options: options.clone(),
            resumed,
            warnings: left_out.into_iter().chain(warning).collect(),
            start,
            on_progress,
        };
        let predictor = match structure.kind {
            TaskKind::Sequence if options.is_partial => fit.run(examples, base_scores, |labels| {
                partial::truths(structure.chain(labels.len())?, &labels, structure.width)
            }),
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
        };
        predictor.map(diagnosis::qualified)
    }
}

struct Fit {
    preprocessing: Rc<Preprocessing>,
    metric: EvalMetric,
    options: TrainOptions,
    resumed: Option<Resumption>,
    warnings: Vec<String>,
    start: Option<Vec<f64>>,
    on_progress: SharedCallback,
}

impl Fit {
    /// `space` gives an example's oracle and its truth, from its labels.
    fn run<O: TaskOracle>(
        mut self,
        mut examples: Vec<EncodedExample>,
        mut base_scores: Vec<Vec<f64>>,
        space: impl Fn(Vec<usize>) -> Result<(O, O::Output)>,
    ) -> Result<Predictor> {
        let offset = self.preprocessing.structure.offset(self.options.loss);
        if offset != 0.0 {
            base_scores.resize(examples.len(), vec![0.0; self.preprocessing.structure.width]);
            base_scores.iter_mut().flatten().for_each(|score| *score += offset);
        }
        let mut truths =
            Vec::from_iter(examples.iter().map(|one| (one.labels.clone(), one.weight)));
        // A risk divides by the number of its examples, but the mean is over their copies.
        let mean_copies = examples.iter().map(|one| one.copies).sum::<f64>() / truths.len() as f64;
        let (mut base_scores, frequent) = (base_scores.into_iter(), self.frequent(&mut examples)?);
        let to_example =
            |EncodedExample { features, labels, weight, .. }| -> Result<Example<SparseRows, O>> {
                let (oracle, truth) = space(labels)?;
                let example =
                    Example::new(features, oracle, truth).with_weight(weight / mean_copies)?;
                match base_scores.next() {
                    Some(scores) => example.with_base_scores(scores),
                    None => Ok(example),
                }
            };
        let examples = examples.into_iter().map(to_example).collect::<Result<_>>()?;
        let risk = self.risk(examples, &truths, frequent)?;
        truths.iter_mut().for_each(|truth| truth.1 /= mean_copies);
        let Preprocessing { ref corpus, structure, .. } = *self.preprocessing;
        let rows = Communicator(risk.share()).examples(truths.len());
        self.options.data = DataKind::of(structure.kind, rows, corpus.attributes.names.len());
        self.options.needs_momentum = self.resumed.as_ref().is_some_and(|run| run.has_momentum);
        self.options.suit(&risk);
        let forbidden = corpus.scheme.and_then(|scheme| SchemeRules::new(scheme, &corpus.labels));
        let (costs, metric) = (corpus.costs.as_ref(), &self.metric);
        let scorer =
            Scorer { risk: &risk, structure, offset, forbidden, costs, metric, truths: &truths };
        let ModelSelection { loss, lambda, findings, mut warm } =
            select(&scorer, &self.preprocessing, &self.options, self.resumed.as_ref())?;
        self.options.loss = loss;
        if warm.is_some() {
            // Any checkpoint so far holds the trials, so do not resume the final run from it. If an
            // interrupt cut the trials short, do not overwrite it either.
            self.options.resumes = false;
            self.options.checkpoint.take_if(|_| self.options.interrupt.is_raised());
        }
        let mut fit_at = |lambda| -> Result<Predictor> {
            let mut inputs = self.inputs(&risk, &findings, warm.is_some())?;
            if let Some((run, part)) = warm.take() {
                inputs.go_on_from(run, Some((&part, risk.num_examples())));
            }
            let mut solution = train(&risk.clone().with_lambda(lambda)?, &self.options, inputs)?;
            solution.dual = None;
            solution.training.choice = findings.choice.clone();
            let warnings = diagnosis::warnings(&scorer, &self.preprocessing, &solution)?;
            solution.training.warnings.extend(self.warnings.iter().cloned().chain(warnings));
            let mut predictor =
                self.preprocessing.predictor(solution.trained(), solution.training.clone())?;
            predictor.temperature = findings.temperature;
            findings.verdict.iter().for_each(|verdict| verdict.apply_to(&mut predictor));
            Ok(predictor)
        };
        let Some(dev) = &self.preprocessing.corpus.dev else { return fit_at(lambda) };

        let mut trial = |lambda| {
            let predictor = fit_at(lambda)?;
            let on_dev = dev.score(&predictor)?;
            if self.options.tunes_lambda {
                self.options.on_trial.0(&Trial {
                    loss,
                    lambda,
                    score: on_dev.score,
                    log_loss: None,
                });
            }
            Ok((on_dev, predictor))
        };
        let (_, mut predictor) = match self.options.tunes_lambda {
            true => lambda_search::run(lambda, &self.options.interrupt, trial)?,
            false => trial(lambda)?,
        };
        let confidence = predictor.fit_temperature_on(dev, |model, dev| {
            DecoderChoice::of_dev(model, dev, metric)?.inspect(|verdict| verdict.apply_to(model));
            Ok(())
        })?;
        let DevScore { metric, score, .. } = dev.score(&predictor)?;
        let training = &mut predictor.training;
        training.dev = Some(DevResult { metric: metric.into(), score, confidence });
        training.oracle_calls = risk.oracle_calls().pool(Communicator(risk.share()))?;
        training.oracle_passes = training.oracle_calls.total() as f64 / training.examples as f64;
        if let Some(choice) = training.choice.as_mut().filter(|_| training.lambda != lambda) {
            choice.reason += &format!("; the dev set then moved lambda to {:.3e}", training.lambda);
        }
        Ok(predictor)
    }

    /// The sparsity pattern for a minimum frequency. Features of value 0 count as seen, and are
    /// then dropped.
    fn frequent(&self, examples: &mut [EncodedExample]) -> Result<Option<Pattern>> {
        let Some(least) = self.options.min_frequency else { return Ok(None) };
        let model = self.preprocessing.model()?;
        let pattern = patterns::frequent(&model, examples, (self.options.pairs, least));
        for EncodedExample { features, .. } in examples {
            *features = features.mapped(|row, value| (value != 0.0).then_some((row, value)))?;
        }
        Ok(pattern)
    }

    fn risk<O: TaskOracle>(
        &mut self,
        examples: Vec<Example<SparseRows, O>>,
        truths: &[WeightedLabels],
        frequent: Option<Pattern>,
    ) -> Result<HingeRisk<O>> {
        let mut model = self.preprocessing.model()?;
        let TrainOptions { pairs, transitions, min_frequency, .. } = self.options;
        let pattern = match (min_frequency, pairs) {
            (Some(_), _) => frequent,
            (None, Pairs::Seen) => {
                Some(patterns::seen(&model, &examples, truths, &self.preprocessing.constant_rows()))
            }
            (None, Pairs::All) => None,
        };
        if let Some(pattern) = pattern {
            model = model.with_pattern(pattern);
            self.start = self.start.take().map(|start| model.storage().restrict(&start));
        }
        let bounds = match self.options.counts_transitions() {
            true => patterns::transition_bounds(
                &model,
                truths,
                (transitions, min_frequency.unwrap_or(0.0)),
            )?,
            false => Bounds::new(),
        };
        let risk = Risk::new(model, examples, Hinge, 0.0)?.with_bounds(bounds)?;
        self.preprocessing.corpus.cluster().into_iter().try_fold(risk, Risk::across)
    }

    /// The starting weights, and whether they were chosen because the budget is small.
    fn start<O: TaskOracle>(&self, risk: &HingeRisk<O>) -> Result<(Option<Vec<f64>>, bool)> {
        let (corpus, is_lbfgs) =
            (&self.preprocessing.corpus, self.options.solver() == SolverKind::Lbfgs);
        // From zero, L-BFGS spends dozens of passes on the most frequent label.
        if corpus.base.is_none()
            && !self.options.is_partial
            && (is_lbfgs || !self.options.has_room_to_learn())
        {
            return Ok((Some(least_squares::fit(risk, corpus.kind, &self.options)?), !is_lbfgs));
        }
        Ok((self.start.clone(), false))
    }

    fn inputs<O: TaskOracle>(
        &self,
        risk: &HingeRisk<O>,
        findings: &Findings,
        is_warm: bool,
    ) -> Result<RunInputs> {
        let (start, depends_on_budget) = self.start(risk)?;
        let is_compact = start.is_none()
            && self.options.solver() == SolverKind::Dual
            && !self.options.is_partial;
        let dual = if is_compact && !is_warm { patterns::compact_dual(risk)? } else { None };
        let (data, seen) = (Rc::clone(&self.preprocessing), risk.model().pattern().cloned());
        let loss = self.options.loss;
        let early_stopping = self.preprocessing.corpus.dev.clone().map(|dev| {
            let score = move |trained: SolverWeights| {
                let trained =
                    SolverWeights { pattern: trained.pattern.or(seen.as_deref()), ..trained };
                Ok(dev
                    .score(&data.predictor(trained, Training { loss, ..Training::blank() })?)?
                    .signed)
            };
            DevObserver(EarlyStopping::new(risk.num_weights(), &self.options), Box::new(score))
        });
        let identify = |_| identity::of(&self.options, &self.preprocessing).to_string();
        let (on_progress, earlier) = (
            Rc::clone(&self.on_progress),
            findings.choice.as_ref().map_or(0.0, |choice| choice.oracle_passes),
        );
        let on_progress = move |progress: &Progress| {
            on_progress.borrow_mut()(&Progress {
                passes: progress.passes.map(|passes| earlier + passes),
                ..*progress
            })
        };
        Ok(RunInputs {
            tag: self.options.checkpoint.as_ref().map(identify).unwrap_or_default(),
            notes: match &self.resumed {
                Some(resumed) => resumed.notes.clone(),
                None => serde_json::to_string(findings).map_err(Error::internal)?,
            },
            part: None,
            is_quiet: is_warm && early_stopping.is_none(),
            start,
            dual,
            is_saved: !depends_on_budget,
            early_stopping,
            on_progress: Some(Box::new(on_progress)),
        })
    }
}

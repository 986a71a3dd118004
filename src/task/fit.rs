//! Turns a corpus into a risk over the right oracle, and its optimum into a predictor.

use super::corpus::Labelled;
use super::scaling::Scaling;
use super::train::{TaskOracle, train};
use super::{Corpus, Predictor, TaskKind, TrainOptions, Training};
use crate::loss::Hinge;
use crate::model::SparseLinear;
use crate::oracle::{Candidates, Chain, IndependentLabels};
use crate::problem::{Example, Risk};
use crate::report::Progress;
use crate::{Result, SparseRows};

impl TaskKind {
    /// Its weights are a row for each attribute, and then a row for each previous label or one of biases.
    pub(super) fn model(self, attributes: usize, labels: usize) -> Result<SparseLinear> {
        match self {
            Self::Sequence => {
                SparseLinear::new(attributes, labels)?.with_shared_parts(labels * labels)
            }
            Self::Multiclass | Self::Multilabel => SparseLinear::new(attributes + 1, labels),
        }
    }
}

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
        let fingerprint = corpus.fingerprint();
        let Corpus { kind, layout, labels, attributes, mut examples, costs } = corpus;
        let width = labels.len();
        let scaling = match kind {
            TaskKind::Sequence => None,
            _ if options.has_raw_features => Some(Scaling::none(attributes.len())),
            _ => Some(Scaling::fitted(&examples, attributes.len())),
        };
        let options = match &scaling {
            Some(scaling) => options.for_table(scaling.apply(&mut examples)?),
            None => options.clone(),
        };
        let model = kind.model(attributes.len(), width)?;
        let lambda =
            options.lambda(examples.len(), if kind == TaskKind::Multilabel { 2 } else { width });
        let job = Job {
            model,
            examples,
            lambda,
            options,
            fingerprint,
            on_progress: Box::new(on_progress),
        };
        let (mut all_weights, training) = match kind {
            TaskKind::Sequence => {
                let chain = |len| Chain::new(len, width);
                job.run(|truth| match &costs {
                    Some(costs) => {
                        Ok((chain(truth.len())?.with_label_costs(costs.clone())?, truth))
                    }
                    None => Ok((chain(truth.len())?, truth)),
                })
            }
            TaskKind::Multiclass => {
                let plain = Candidates::new(width)?;
                let classes =
                    costs.clone().map_or(Ok(plain.clone()), |costs| plain.with_costs(costs))?;
                job.run(|truth| Ok((classes.clone(), truth[0])))
            }
            TaskKind::Multilabel => job.run(|truth| {
                let are_on = (0..width).map(|label| truth.contains(&label)).collect();
                Ok((IndependentLabels::new(width), are_on))
            }),
        }?;
        if let Some(scaling) = scaling {
            scaling.undo(&mut all_weights, width);
        }

        let (rows, last_rows) = all_weights.split_at(attributes.len() * width);
        let used = || {
            let named = attributes.names().zip(rows.chunks_exact(width));
            named.filter(|(_, row)| row.iter().any(|&weight| weight != 0.0))
        };
        let mut weights = Vec::new();
        used()
            .map(|(_, row)| row)
            .chain([last_rows])
            .for_each(|row| weights.extend_from_slice(row));
        let attributes = used().map(|(name, _)| name).collect();
        Ok(Self { kind, layout, labels, attributes, weights, costs, training })
    }
}

struct Job {
    model: SparseLinear,
    examples: Vec<Labelled>,
    lambda: f64,
    options: TrainOptions,
    fingerprint: u32,
    on_progress: Box<dyn FnMut(&Progress)>,
}

impl Job {
    /// `space` gives an example's oracle and its truth, from its labels.
    fn run<O: TaskOracle>(
        self,
        space: impl Fn(Vec<usize>) -> Result<(O, O::Output)>,
    ) -> Result<(Vec<f64>, Training)> {
        let to_example = |Labelled { features, labels, weight }| -> Result<Example<SparseRows, O>> {
            let (oracle, truth) = space(labels)?;
            Example::new(features, oracle, truth).with_weight(weight)
        };
        let examples = self.examples.into_iter().map(to_example).collect::<Result<_>>()?;
        let risk = Risk::new(self.model, examples, Hinge, self.lambda)?;
        let (weights, training) = train(&risk, &self.options, self.fingerprint, self.on_progress)?;
        Ok((weights.into_raw_vec_and_offset().0, training))
    }
}

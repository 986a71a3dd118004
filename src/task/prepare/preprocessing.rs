//! Turns a corpus into the inputs of a risk.

use ndarray::{ArcArray2, Array2};

use super::columns::Cells;
use super::duplicates::DuplicateFeatures;
use super::inheritance::{self, Inheritance};
use super::new_labels::NewLabels;
use super::scaling::Scaling;
use super::{blocks, outliers, pieces};
use crate::model::{ScoreModel, SparseLinear};
use crate::task::corpus::copies::Copies;
use crate::task::corpus::encoded::EncodedExample;
use crate::task::corpus::ranks::sample_of;
use crate::task::limits::ValueLimits;
use crate::task::structure::{PAIR_SEPARATOR, Structure};
use crate::task::{ClassWeights, Corpus, TaskKind};
use crate::{Error, Result, SparseRows, check};

/// A corpus without its examples, and how their features were rewritten.
pub(crate) struct Preprocessing {
    pub corpus: Corpus,
    pub structure: Structure,
    pub(super) scaling: Option<Scaling>,
    pub(super) duplicates: DuplicateFeatures,
    /// The weights of the model that is continued, if training learns a correction to them.
    pub(super) inheritance: Option<Inheritance>,
    pub(super) new_labels: Option<NewLabels>,
    /// Which examples are equal.
    pub copies: Copies,
    /// How many examples the inherited weights were learned from.
    pub earlier_examples: usize,
    pub fingerprint: u32,
    /// The mean squared length of an item's features, as they are trained on.
    pub item_size: f64,
    pub limits: ValueLimits,
    /// The number of outliers that were found in this corpus.
    pub num_outliers: usize,
    /// Whether robust scales have changed anything.
    pub has_robust_scales: bool,
}

/// How the features are scaled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scales {
    /// Not at all.
    Raw,
    /// Only a table's features, each by its full range. Older checkpoints need this.
    Plain,
    /// Outliers are clipped first, and a sequence's real values are scaled too.
    Robust,
}

/// What is done to a corpus before training.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub scales: Scales,
    pub keeps_outliers_apart: bool,
    pub cuts_long_sequences: bool,
    pub merges_duplicates: bool,
    pub frees_new_labels: bool,
}

pub(crate) struct PreparedCorpus {
    pub preprocessing: Preprocessing,
    pub examples: Vec<EncodedExample>,
    /// What the model that is continued gives to each example's parts.
    pub base_scores: Vec<Vec<f64>>,
    pub start: Option<Vec<f64>>,
    /// What a user should be told of the steps.
    pub warning: Option<String>,
}

/// Gives each (pair attribute, previous label) a row of weights, and each example its rows for them.
fn add_pair_rows(corpus: &mut Corpus, structure: Structure) -> Result<()> {
    let (first, width) = (corpus.attributes.names.len(), structure.width);
    check::memory(
        structure.model(first + corpus.pair_attributes.names.len() * width)?.num_weights(),
        1,
    )?;
    for name in corpus.pair_attributes.names.names() {
        for previous in corpus.labels.names() {
            corpus.attributes.names.intern(&format!("{name}{PAIR_SEPARATOR}{previous}"));
        }
    }
    for example in &mut corpus.examples {
        structure.chain(example.labels.len())?;
        let pairs = std::mem::take(&mut example.pair_features);
        for (position, previous) in (0..pairs.num_rows())
            .flat_map(|position| (0..width).map(move |previous| (position, previous)))
        {
            example.features.push_row(
                pairs
                    .row(position)
                    .indices
                    .iter()
                    .map(|&pair| (first + pair as usize * width + previous, 1.0)),
            )?;
        }
    }
    Ok(())
}

impl PreparedCorpus {
    pub fn new(mut corpus: Corpus, steps: Steps) -> Result<Self> {
        let Steps { scales, merges_duplicates, .. } = steps;
        let warning = if steps.cuts_long_sequences { pieces::cut(&mut corpus)? } else { None };
        let copies = corpus.copies();
        let structure = Structure::new(corpus.kind, corpus.labels.len(), &corpus.extraction);
        let fingerprint = corpus.fingerprint();
        if structure.has_pairs {
            add_pair_rows(&mut corpus, structure)?;
        }
        let (mut examples, attributes) =
            (std::mem::take(&mut corpus.examples), corpus.attributes.names.len());
        let mut inheritance = corpus
            .base
            .as_ref()
            .map(|base| Inheritance::new(base, &corpus, structure))
            .transpose()?;
        // On the model's own training data, only warm-start: regularising towards the model would
        // count that data twice.
        let is_known = corpus.ranks.is_none()
            && corpus.base.as_ref().is_some_and(|base| base.fingerprint == Some(fingerprint));
        let mut start = inheritance.take_if(|_| is_known).map(|inheritance| inheritance.weights);

        let (kind, names) = (corpus.kind, &corpus.attributes.names);
        // Inherited weights are for values within the limits of their own model.
        let (mut limits, num_outliers) = match &corpus.base {
            Some(base) => (base.limits.named().to_vec(), 0),
            None if scales == Scales::Robust => {
                outliers::find(Cells { examples: sample_of(&examples), kind }, names)
            }
            None => (Vec::new(), 0),
        };
        if !steps.keeps_outliers_apart {
            limits.iter_mut().for_each(|limit| limit.knots.clear());
        }
        let limits = ValueLimits::new(limits, names)?;
        for example in &mut examples {
            let items = example.num_items(kind);
            limits.clip(&mut example.features, items)?;
        }

        let mut base_scores = Vec::new();
        if let Some(Inheritance { weights, .. }) = &inheritance {
            let model = structure.model(attributes)?;
            for EncodedExample { features, .. } in
                examples.iter().filter(|example| !example.is_sample)
            {
                let mut with_bias = SparseRows::new();
                if corpus.kind != TaskKind::Sequence {
                    with_bias.push_row(features.entries(0).chain([(attributes, 1.0)]))?;
                }
                let rows = if corpus.kind == TaskKind::Sequence { features } else { &with_bias };
                let mut scores = vec![0.0; model.num_parts(rows)?];
                model.scores(weights, rows, &mut scores)?;
                base_scores.push(scores);
            }
        }
        let cells = Cells { examples: sample_of(&examples), kind };
        let scaling = match (kind, scales) {
            (TaskKind::Sequence, Scales::Robust) => blocks::scaling(cells, names),
            (TaskKind::Sequence, _) => None,
            (_, Scales::Raw) => Some(Scaling::none(attributes)),
            _ => Some(Scaling::of_table(cells, attributes)),
        };
        scaling.iter().try_for_each(|scaling| scaling.apply(&mut examples, kind))?;
        let item_size = Cells { examples: sample_of(&examples), kind }.mean_square();
        let has_robust_scales =
            num_outliers > 0 || (kind == TaskKind::Sequence && scaling.is_some());
        if let (Some(scaling), Some(start)) = (&scaling, &mut start) {
            scaling.scale_weights(start, structure.width);
        }
        examples.retain(|example| !example.is_sample);
        let duplicates = match corpus.kind {
            TaskKind::Sequence if merges_duplicates => {
                DuplicateFeatures::merge(&mut examples, attributes, corpus.cluster())?
            }
            _ => DuplicateFeatures::none(attributes),
        };
        let start = start.map(|start| duplicates.fold(&start, structure.width));
        let base = corpus.base.as_deref().filter(|_| inheritance.is_some());
        let earlier_examples = base.map_or(0, inheritance::examples_behind);
        let new_labels = base.filter(|_| steps.frees_new_labels).and_then(|base| {
            let rows = duplicates.num_rows() + usize::from(kind != TaskKind::Sequence);
            NewLabels::of(
                &corpus,
                base,
                rows,
                inheritance::penalty_factor(earlier_examples, &copies),
            )
        });
        new_labels.iter().try_for_each(|labels| labels.add_rows(&mut examples))?;
        Ok(Self {
            preprocessing: Preprocessing {
                corpus,
                structure,
                scaling,
                duplicates,
                inheritance,
                new_labels,
                copies,
                earlier_examples,
                fingerprint,
                item_size,
                limits,
                num_outliers,
                has_robust_scales,
            },
            examples,
            base_scores,
            start,
            warning,
        })
    }
}

impl Preprocessing {
    /// The model that is trained.
    pub fn model(&self) -> Result<SparseLinear> {
        let (model, sizes) =
            (self.structure.model(self.num_rows())?, self.duplicates.sizes.clone());
        Ok(match &self.new_labels {
            Some(labels) => labels.restrict(model, sizes),
            None => model.with_multiplicities(sizes),
        })
    }

    /// The rows of weights that are trained, apart from the structure's last rows.
    pub(super) fn num_rows(&self) -> usize {
        self.duplicates.num_rows() + self.new_labels.as_ref().map_or(0, |labels| labels.rows)
    }

    /// The factor on λ that accounts for the examples behind the inherited weights.
    pub fn penalty_factor(&self) -> f64 {
        inheritance::penalty_factor(self.earlier_examples, &self.copies)
    }

    /// The rows, apart from shared ones, that hold a table's biases or plain transitions.
    pub fn constant_rows(&self) -> Vec<usize> {
        let Corpus { kind, attributes, labels, .. } = &self.corpus;
        if *kind != TaskKind::Sequence {
            return vec![attributes.names.len()];
        }
        let plain = |previous| attributes.names.find(&format!("B{PAIR_SEPARATOR}{previous}"));
        let found = labels.names().filter(|_| self.structure.has_pairs).filter_map(plain);
        found.map(|attribute| self.duplicates.share(attribute).0).collect()
    }

    /// Applies the class weights to the examples or to the costs, and returns the costs to train with.
    pub fn weigh_classes(
        &self,
        examples: &mut [EncodedExample],
        weights: Option<&ClassWeights>,
    ) -> Result<Option<ArcArray2<f64>>> {
        let Corpus { kind, labels, costs, .. } = &self.corpus;
        let Some(weights) = weights else { return Ok(costs.clone()) };
        let factors = weights.of(labels, examples, self.corpus.cluster())?;
        match kind {
            TaskKind::Multilabel => {
                Err(Error::InvalidOptions("class weights do not apply to sets of labels".into()))
            }
            TaskKind::Multiclass => {
                examples
                    .iter_mut()
                    .for_each(|example| example.weight *= factors[example.labels[0]]);
                Ok(costs.clone())
            }
            TaskKind::Sequence => {
                let cost = |(guess, truth)| {
                    let plain = f64::from(guess != truth);
                    factors[truth] * costs.as_ref().map_or(plain, |costs| costs[[guess, truth]])
                };
                Ok(Some(Array2::from_shape_fn((labels.len(), labels.len()), cost).into()))
            }
        }
    }
}

//! Turns a corpus into the inputs of a risk, and that risk's weights into a predictor.

use std::sync::Arc;

use ndarray::{ArcArray2, Array2};

use super::inheritance::Inheritance;
use super::scaling::Scaling;
use super::twins::Twins;
use crate::model::{ScoreModel, SparseLinear};
use crate::task::corpus::examples::EncodedExample;
use crate::task::structure::{PAIR_SEPARATOR, Structure};
use crate::task::{ClassWeights, Corpus, Predictor, TaskKind, Training};
use crate::{Error, Result, SparseRows, check};

/// A corpus without its examples, and how their features were rewritten.
pub(crate) struct Preprocessing {
    pub corpus: Corpus,
    pub structure: Structure,
    scaling: Option<Scaling>,
    twins: Twins,
    /// The weights of the model that is continued, where the trained ones add to them.
    inheritance: Option<Inheritance>,
    pub fingerprint: u32,
    /// For a table, the mean squared length of its rows.
    pub row_size: Option<f64>,
}

pub(crate) struct Prepared {
    pub preprocessing: Preprocessing,
    pub examples: Vec<EncodedExample>,
    /// What the model that is continued gives to each example's parts.
    pub base_scores: Vec<Vec<f64>>,
    pub start: Option<Vec<f64>>,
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

impl Prepared {
    pub fn new(mut corpus: Corpus, has_raw_features: bool) -> Result<Self> {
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
        // Data that the model already knows would count twice if training were also drawn towards it.
        let is_known =
            corpus.base.as_ref().is_some_and(|base| base.fingerprint == Some(fingerprint));
        let mut start = inheritance.take_if(|_| is_known).map(|inheritance| inheritance.weights);

        let mut base_scores = Vec::new();
        if let Some(Inheritance { weights, .. }) = &inheritance {
            let model = structure.model(attributes)?;
            for EncodedExample { features, .. } in &examples {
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
        let scaling = match corpus.kind {
            TaskKind::Sequence => None,
            _ if has_raw_features => Some(Scaling::none(attributes)),
            _ => Some(Scaling::fitted(&examples, attributes)),
        };
        let row_size = scaling.as_ref().map(|scaling| scaling.apply(&mut examples)).transpose()?;
        if let (Some(scaling), Some(start)) = (&scaling, &mut start) {
            scaling.redo(start, structure.width);
        }
        let twins = match corpus.kind {
            TaskKind::Sequence => Twins::merge(&mut examples, attributes)?,
            _ => Twins::none(attributes),
        };
        let start = start.map(|start| twins.fold(&start, structure.width));
        Ok(Self {
            preprocessing: Preprocessing {
                corpus,
                structure,
                scaling,
                twins,
                inheritance,
                fingerprint,
                row_size,
            },
            examples,
            base_scores,
            start,
        })
    }
}

impl Preprocessing {
    /// The model that is trained.
    pub fn model(&self) -> Result<SparseLinear> {
        Ok(self
            .structure
            .model(self.twins.num_rows())?
            .with_multiplicities(self.twins.sizes.clone()))
    }

    /// Applies the class weights to the examples or to the costs, and returns the costs to train with.
    pub fn weigh_classes(
        &self,
        examples: &mut [EncodedExample],
        weights: Option<&ClassWeights>,
    ) -> Result<Option<ArcArray2<f64>>> {
        let Corpus { kind, labels, costs, .. } = &self.corpus;
        let Some(weights) = weights else { return Ok(costs.clone()) };
        let factors = weights.of(labels, examples)?;
        match kind {
            TaskKind::Multilabel => {
                Err(Error::Unsupported("class weights do not apply to sets of labels".into()))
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

    /// Keeps only the attributes that have a weight.
    pub fn predictor(&self, mut trained: Vec<f64>, mut training: Training) -> Predictor {
        let (corpus, width) = (&self.corpus, self.structure.width);
        if let Some(scaling) = &self.scaling {
            scaling.undo(&mut trained, width);
        }
        let own = corpus.attributes.names.len();
        training.weights = (own + self.structure.last_rows()) * width;
        let inherited = self.inheritance.as_ref().map_or(&[][..], |old| &old.weights);
        let last_rows =
            (self.twins.num_rows()..).map(|row| (row, 1.0)).take(self.structure.last_rows());
        let (mut weights, mut names, mut kept_last) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (row, share)) in self.twins.shares().chain(last_rows).enumerate() {
            let target = if place < own { &mut weights } else { &mut kept_last };
            let start = target.len();
            target.extend(trained[row * width..][..width].iter().map(|weight| share * weight));
            let old = inherited.get(place * width..).unwrap_or_default();
            target[start..].iter_mut().zip(old).for_each(|(change, weight)| *change += weight);
            if place < own && target[start..].iter().all(|&weight| weight == 0.0) {
                target.truncate(start);
            } else if place < own {
                names.push(corpus.attributes.names.name(place));
            }
        }
        if let Some(Inheritance { other_attributes, other_weights, .. }) = &self.inheritance {
            names.extend(other_attributes.names());
            weights.extend_from_slice(other_weights);
        }
        weights.append(&mut kept_last);
        let mut predictor = Predictor {
            kind: corpus.kind,
            layout: corpus.layout.clone(),
            extraction: Arc::clone(&corpus.extraction),
            labels: corpus.labels.clone(),
            attributes: names.into_iter().collect(),
            weights,
            costs: corpus.costs.clone(),
            rules: None,
            temperature: None,
            fingerprint: self.inheritance.is_none().then_some(self.fingerprint),
            training,
        };
        predictor.keep_to(corpus.scheme);
        predictor
    }
}

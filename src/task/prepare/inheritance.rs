//! The weights of a model that training continues from.

use crate::data::Vocabulary;
use crate::task::corpus::copies::Copies;
use crate::task::structure::Structure;
use crate::task::{Corpus, Predictor, TaskKind};
use crate::{Result, check};

/// What an imported model, which has no record of its training, is taken to have seen.
const IMPORTED_EXAMPLES: usize = 1000;

/// How many examples a model was learned from, with those of the models that it continues.
pub(super) fn examples_behind(model: &Predictor) -> usize {
    match model.training.imported_from {
        Some(_) => IMPORTED_EXAMPLES,
        None => model.training.examples.saturating_add(model.training.earlier_examples),
    }
}

/// How many new examples one earlier example counts for. It was tuned on training splits: at 1, a
/// few new sentences made a small tagger worse.
const EARLIER_WEIGHT: f64 = 2.0;

/// The factor on λ when a model is continued. The inherited weights summarise the earlier examples,
/// so it is the weighted number of all examples over the number of new ones.
pub(super) fn penalty_factor(earlier_examples: usize, new: &Copies) -> f64 {
    1.0 + EARLIER_WEIGHT * earlier_examples as f64 / new.independent
}

/// A model's weights in the labels and attributes of a corpus.
pub(super) struct Inheritance {
    pub weights: Vec<f64>,
    /// The attributes that the corpus lacks, with their rows.
    pub other_attributes: Vocabulary,
    pub other_weights: Vec<f64>,
}

impl Inheritance {
    pub fn new(base: &Predictor, corpus: &Corpus, structure: Structure) -> Result<Self> {
        let (attributes, width) = (&corpus.attributes.names, structure.width);
        let columns: Vec<usize> =
            base.labels().filter_map(|label| corpus.labels.find(label)).collect();
        let len = (attributes.len() + structure.last_rows()) * width;
        check::memory(len + base.attributes.len() * width, 1)?;
        let mut inheritance = Self {
            weights: vec![0.0; len],
            other_attributes: Vocabulary::default(),
            other_weights: Vec::new(),
        };
        for index in 0..base.weights.num_rows() {
            let (target, place) = match index.checked_sub(base.attributes.len()) {
                Some(previous) if structure.kind == TaskKind::Sequence => {
                    (&mut inheritance.weights, attributes.len() + columns[previous])
                }
                Some(_) => (&mut inheritance.weights, attributes.len()),
                None => match attributes.find(base.attributes.name(index)) {
                    Some(place) => (&mut inheritance.weights, place),
                    None => {
                        inheritance.other_weights.extend(std::iter::repeat_n(0.0, width));
                        (
                            &mut inheritance.other_weights,
                            inheritance.other_attributes.intern(base.attributes.name(index)),
                        )
                    }
                },
            };
            for (label, weight) in base.weights.row(index) {
                target[place * width + columns[label]] = weight;
            }
        }
        Ok(inheritance)
    }
}

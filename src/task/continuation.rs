//! Goes on from a trained model, with new data, features and labels.

use std::sync::Arc;

use super::corpus::MAX_LABELS;
use super::grid::Grid;
use super::{Corpus, Predictor, TaskKind};
use crate::data::{Format, ReadOptions, Vocabulary};
use crate::{Error, Result};

impl Corpus {
    /// Makes training continue from `model`, whose labels and attributes are matched by name and all kept.
    ///
    /// The regulariser then draws the weights towards the model's instead of towards zero, so what
    /// this data does not contradict stays as it was. On the very data that the model was trained on,
    /// it is only a warm start. Costs are not inherited: give them after this call.
    pub fn continuing(mut self, model: impl Into<Arc<Predictor>>) -> Result<Self> {
        let model = model.into();
        if (model.kind, self.kind) == (TaskKind::Multilabel, TaskKind::Multiclass) {
            self.kind = TaskKind::Multilabel;
        }
        let conflict = if model.kind != self.kind
            || model.format().has_columns() != self.layout.format.has_columns()
        {
            format!(
                "the model is for {} data in the {} format, but this is {} data in the {} format",
                model.kind,
                model.format(),
                self.kind,
                self.layout.format
            )
        } else if model.extraction.has_pairs() != self.extraction.has_pairs() {
            "the model's transitions and this template's must both be plain `B`, or both not".into()
        } else if self.costs.is_some() {
            "the costs must be given after the model, which may add labels".into()
        } else if model
            .labels()
            .map(|label| self.labels.intern(label))
            .any(|label| label >= MAX_LABELS)
        {
            format!("the model and the data have more than {MAX_LABELS} labels together")
        } else if self.scheme.zip(model.scheme()).is_some_and(|(own, other)| own != other) {
            return Ok(Self { scheme: None, base: Some(model), ..self });
        } else {
            return Ok(Self { scheme: self.scheme.or(model.scheme()), base: Some(model), ..self });
        };
        Err(Error::Unsupported(conflict))
    }
}

impl Predictor {
    /// The options that its training data was read with, to read more of it.
    pub fn read_options(&self) -> ReadOptions {
        let places = self.layout.places;
        // A label that came last stays last, also behind new columns.
        let label = places
            .filter(|places| self.format() == Format::Conllu || places.label + 1 != places.total);
        let label = label.map(|places| (places.label + 1).to_string());
        ReadOptions {
            format: Some(self.format()),
            word_column: places.map(|places| (places.word + 1).to_string()),
            label_column: label.or(self.layout.table.as_ref().map(|table| table.label.clone())),
            extraction: (*self.extraction).clone(),
        }
    }
}

/// A model's weights in the labels and attributes of a corpus.
pub(super) struct Inheritance {
    pub weights: Vec<f64>,
    /// The attributes that the corpus lacks, with their rows.
    pub other_attributes: Vocabulary,
    pub other_weights: Vec<f64>,
}

impl Inheritance {
    pub fn new(base: &Predictor, corpus: &Corpus, grid: Grid) -> Result<Self> {
        let (attributes, width) = (&corpus.attributes.names, grid.width);
        let columns: Vec<usize> =
            base.labels().filter_map(|label| corpus.labels.find(label)).collect();
        let len = (attributes.len() + grid.last_rows()) * width;
        super::train::check_memory(len + base.attributes.len() * width, 1)?;
        let mut inheritance = Self {
            weights: vec![0.0; len],
            other_attributes: Vocabulary::default(),
            other_weights: Vec::new(),
        };
        for (index, row) in base.weights.chunks_exact(columns.len()).enumerate() {
            let (target, place) = match index.checked_sub(base.attributes.len()) {
                Some(previous) if grid.kind == TaskKind::Sequence => {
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
            row.iter()
                .zip(&columns)
                .for_each(|(&weight, column)| target[place * width + column] = weight);
        }
        Ok(inheritance)
    }
}

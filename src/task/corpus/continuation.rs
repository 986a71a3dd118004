//! Continues training from a model, with new data, features and labels.

use std::sync::Arc;

use super::layout;
use crate::data::{FeatureSet, Format, Places, ReadOptions};
use crate::task::structure::MAX_LABELS;
use crate::task::{Corpus, Predictor, TaskKind};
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
        if model.extraction.repeats_transitions {
            self = self.with_repeated_transitions()?;
        }
        self.conflict_with(&model).map_or(Ok(()), |cause| Err(Error::InvalidInput(cause)))?;
        if model.extraction.feature_set == FeatureSet::First {
            self = self.with_first_feature_set()?;
        }
        if self.is_from_memory {
            self.layout = layout::continued(&self, &model)?;
        }
        if model.labels().any(|label| self.labels.intern(label) >= MAX_LABELS) {
            return Err(Error::InvalidInput(format!(
                "the model and the data have more than {MAX_LABELS} labels together"
            )));
        }
        let scheme = match (self.scheme, model.scheme()) {
            (Some(of_data), Some(other)) if of_data != other => None,
            (of_data, other) => of_data.or(other),
        };
        Ok(Self { scheme, base: Some(model), ..self })
    }

    fn conflict_with(&self, model: &Predictor) -> Option<String> {
        let (format, data_format) = (model.format(), self.layout.format);
        if model.kind != self.kind || model.layout.has_columns() != self.layout.has_columns() {
            Some(format!(
                "the model is for {} data in the {format} format, but this is {} data in the {data_format} format",
                model.kind, self.kind
            ))
        } else if model.extraction.has_pairs() != self.extraction.has_pairs() {
            Some(
                "the model's transitions and this template's must both be plain `B`, or both not"
                    .into(),
            )
        } else if self.is_from_memory && !self.extraction.covers(&model.extraction) {
            Some(
                "the model has a template, a gazetteer or vectors: start from `CorpusBuilder::for_model`".into(),
            )
        } else if self.costs.is_some() {
            Some("the costs must be given after the model, which may add labels".into())
        } else {
            None
        }
    }
}

impl Predictor {
    /// The options that its training data was read with, to read more of it.
    pub fn read_options(&self) -> ReadOptions {
        let (layout, number) = (&self.layout, |place: usize| (place + 1).to_string());
        let (word_column, label_column) = match (&layout.table, &layout.extras.json, layout.places)
        {
            (Some(table), ..) => (None, Some(table.label.clone())),
            (_, Some(json), _) => (Some(json.input.clone()), Some(json.label.clone())),
            (.., Some(Places { word, label, total })) if layout.format != Format::Tagged => {
                let key =
                    layout.extras.label_key.as_ref().map(|label_key| format!(".{}", label_key.key));
                // If the label was the last column, leave it unnamed, so that new data may add
                // columns before it.
                let is_named = layout.format == Format::Conllu || label + 1 != total;
                (Some(number(word)), is_named.then(|| number(label) + &key.unwrap_or_default()))
            }
            _ => (None, None),
        };
        ReadOptions {
            format: Some(self.format()),
            word_column,
            label_column,
            label_cells: layout.label_cells(),
            label_names: layout
                .extras
                .json
                .as_ref()
                .map(|json| json.names.clone())
                .unwrap_or_default(),
            extraction: (*self.extraction).clone(),
            earlier: Some(layout.clone()),
            ..ReadOptions::new()
        }
    }
}

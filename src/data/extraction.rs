//! The named features of a sentence's items, from all their sources.

use std::fmt::Write;
use std::sync::Arc;

use super::features::Extractor;
use super::{Sentence, Template, WordVectors};

/// What a model extracts from columns, apart from the built-in features.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extraction {
    pub template: Option<Arc<Template>>,
    pub vectors: Option<Arc<WordVectors>>,
}

impl Extraction {
    /// Whether each position has transitions of its own, from [pair attributes](Attributes::of_pair).
    pub fn has_pairs(&self) -> bool {
        self.template.as_ref().is_some_and(|template| !template.has_plain_transitions())
    }

    /// A template must have been checked against the sentence's columns.
    pub fn of<'a>(&'a self, sentence: &'a Sentence) -> Attributes<'a> {
        let is_built_in =
            sentence.format.has_columns() && self.template.is_none() && !sentence.is_empty();
        Attributes {
            extraction: self,
            sentence,
            built_in: is_built_in.then(|| Extractor::new(sentence)),
            name: String::new(),
        }
    }
}

pub(crate) struct Attributes<'a> {
    extraction: &'a Extraction,
    sentence: &'a Sentence,
    built_in: Option<Extractor<'a>>,
    name: String,
}

impl Attributes<'_> {
    pub fn of_item(&mut self, item: usize, mut visit: impl FnMut(&str, f64)) {
        let Self { extraction, sentence, built_in, name } = self;
        match (built_in, &extraction.template) {
            (Some(extractor), _) => extractor.extract(item, |name| visit(name, 1.0)),
            (_, Some(template)) => {
                template.expand(false, sentence, item, name, |name| visit(name, 1.0))
            }
            _ => sentence
                .field_range(item)
                .for_each(|field| visit(sentence.fields.get(field), sentence.values[field])),
        }
        let mut visit_entry = |source: &str, index: usize, value: f64| {
            name.clear();
            // Writing to a string cannot fail.
            let _ = write!(name, "{source}[{index}]");
            visit(name, value);
        };
        let vector = extraction
            .vectors
            .as_ref()
            .and_then(|vectors| vectors.get(sentence.fields.get(sentence.field_range(item).start)));
        (0..)
            .zip(vector.unwrap_or_default())
            .for_each(|(index, &value)| visit_entry("vector", index, value.into()));
        let width = sentence.array_width();
        (0..)
            .zip(&sentence.arrays[item * width..][..width])
            .for_each(|(index, &value)| visit_entry("array", index, value));
    }

    /// The attributes of the transition into `item`.
    pub fn of_pair(&mut self, item: usize, visit: impl FnMut(&str)) {
        if let Some(template) = &self.extraction.template {
            template.expand(true, self.sentence, item, &mut self.name, visit);
        }
    }
}

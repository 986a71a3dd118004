//! The named features of a sentence's items, from all their sources.

use std::cell::Cell;
use std::fmt::Write;
use std::sync::Arc;

use super::built_in::Extractor;
use crate::data::{FeatureSet, Gazetteer, Items, Names, Template, UNKNOWN, WordVectors};
use crate::{Result, SparseRows, scratch};

/// About this many names are looked up together, so that their cache misses overlap.
const BATCH_NAMES: usize = 256;

/// The attributes of a few items.
#[derive(Default)]
struct AttributeBatch {
    names: Names,
    values: Vec<f64>,
    /// Where each item's attributes end.
    ends: Vec<usize>,
    features: Vec<u32>,
}

thread_local! {
    static BATCH: Cell<AttributeBatch> = Cell::default();
}

/// The sources of a model's features: a template, word vectors, a gazetteer and the built-in set.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extraction {
    pub template: Option<Arc<Template>>,
    pub vectors: Option<Arc<WordVectors>>,
    pub gazetteer: Option<Arc<Gazetteer>>,
    pub feature_set: FeatureSet,
    /// Whether transitions that do not depend on the input are still scored at each position. They
    /// then have the one pair attribute [`PLAIN_PAIR`](Self::PLAIN_PAIR).
    pub repeats_transitions: bool,
}

impl Extraction {
    /// The pair attribute that every position has. In a template it is the line `B`.
    pub const PLAIN_PAIR: &str = "B";

    /// Whether transitions are scored at each position, from
    /// [pair attributes](Attributes::of_pair).
    pub fn has_pairs(&self) -> bool {
        self.repeats_transitions || self.has_template_pairs()
    }

    pub fn has_template_pairs(&self) -> bool {
        self.template.as_ref().is_some_and(|template| !template.has_plain_transitions())
    }

    pub fn has_built_in(&self) -> bool {
        self.template.as_ref().is_none_or(|template| template.is_beside_built_in())
    }

    /// Whether the built-in features are all that these items get.
    pub fn is_only_built_in(&self, items: &Items) -> bool {
        items.has_columns && items.arrays.is_empty() && !self.needs_words() && !self.has_pairs()
    }

    /// Whether it has a template, vectors or a gazetteer. Those need words, not named attributes.
    pub fn needs_words(&self) -> bool {
        !Self::default().covers(self)
    }

    pub fn add_gazetteer(&mut self, gazetteer: Gazetteer) {
        let merged = match self.gazetteer.take() {
            Some(old) => Arc::unwrap_or_clone(old).merged(&gazetteer),
            None => gazetteer,
        };
        self.gazetteer = Some(Arc::new(merged));
    }

    /// Takes each source from `self`, or else from `other`.
    pub fn or(&self, other: &Self) -> Self {
        Self {
            template: self.template.clone().or(other.template.clone()),
            vectors: self.vectors.clone().or(other.vectors.clone()),
            gazetteer: self.gazetteer.clone().or(other.gazetteer.clone()),
            feature_set: self.feature_set.min(other.feature_set),
            repeats_transitions: self.repeats_transitions || other.repeats_transitions,
        }
    }

    /// Whether it has a template, vectors and a gazetteer wherever `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        (self.template.is_some() || other.template.is_none())
            && (self.vectors.is_some() || other.vectors.is_none())
            && (self.gazetteer.is_some() || other.gazetteer.is_none())
    }

    /// The attributes of `items`. Any template must have been checked against their columns.
    pub fn of<'a>(&'a self, items: &'a Items) -> Attributes<'a> {
        let is_built_in = items.has_columns && self.has_built_in() && items.len() > 0;
        Attributes {
            extraction: self,
            items,
            built_in: is_built_in.then(|| Extractor::new(self.feature_set, items)),
            gazetteer_features: self
                .gazetteer
                .as_ref()
                .map(|lists| lists.features(items))
                .unwrap_or_default(),
            name: String::new(),
        }
    }
}

pub(crate) struct Attributes<'a> {
    extraction: &'a Extraction,
    items: &'a Items,
    built_in: Option<Extractor>,
    /// The features of each item. Empty without a gazetteer.
    gazetteer_features: Vec<Vec<String>>,
    name: String,
}

impl Attributes<'_> {
    /// Adds the names and the values of an item's attributes.
    fn append(&mut self, item: usize, names: &mut Names, values: &mut Vec<f64>) {
        let Self { extraction, items, built_in, gazetteer_features, name } = self;
        if let Some(extractor) = built_in {
            extractor.extract(item, names);
        }
        if let Some(template) = &extraction.template {
            template.expand(false, items, item, name, |name| names.push(name));
        }
        if !items.has_columns {
            items.field_range(item).for_each(|field| names.push(items.fields.get(field)));
            values.extend_from_slice(&items.values[items.field_range(item)]);
        }
        gazetteer_features.get(item).into_iter().flatten().for_each(|name| names.push(name));
        values.resize(names.len(), 1.0);
        let mut add_entry = |source: &str, index: usize, value: f64| {
            name.clear();
            // Writing to a string cannot fail.
            let _ = write!(name, "{source}[{index}]");
            names.push(name);
            values.push(value);
        };
        let vector = extraction
            .vectors
            .as_ref()
            .and_then(|vectors| vectors.get(items.fields.get(items.field_range(item).start)));
        (0..)
            .zip(vector.unwrap_or_default())
            .for_each(|(index, &value)| add_entry("vector", index, value.into()));
        let width = items.array_width();
        (0..)
            .zip(&items.arrays[item * width..][..width])
            .for_each(|(index, &value)| add_entry("array", index, value));
    }

    pub fn of_item(&mut self, item: usize, mut visit: impl FnMut(&str, f64)) {
        let (mut names, mut values) = (Names::default(), Vec::new());
        self.append(item, &mut names, &mut values);
        names.iter().zip(values).for_each(|(name, value)| visit(name, value));
    }

    /// A sparse row for each item, followed by the feature `constant` if one is given. `number`
    /// writes each name's feature number, or [`UNKNOWN`] to leave the name out.
    pub fn rows(
        &mut self,
        constant: Option<usize>,
        mut number: impl FnMut(&Names, &mut Vec<u32>),
    ) -> Result<SparseRows> {
        scratch::with(&BATCH, |AttributeBatch { names, values, ends, features }| {
            let (len, mut rows) = (self.items.len(), SparseRows::new());
            while rows.num_rows() < len {
                names.clear();
                values.clear();
                ends.clear();
                while names.len() < BATCH_NAMES && rows.num_rows() + ends.len() < len {
                    self.append(rows.num_rows() + ends.len(), names, values);
                    ends.push(names.len());
                }
                if rows.num_rows() == 0 {
                    rows.reserve(len, (names.len() / ends.len() + 1) * len.min(BATCH_NAMES));
                }
                number(names, features);
                let mut start = 0;
                for &end in ends.iter() {
                    let (features, values) = (&features[start..end], &values[start..end]);
                    start = end;
                    if constant.is_none() && values.iter().fold(true, |all, &x| all & (x == 1.0)) {
                        rows.push_units(features);
                        continue;
                    }
                    let entries = features.iter().zip(values);
                    let known = entries.filter(|(feature, _)| **feature != UNKNOWN);
                    let known = known.map(|(&feature, &value)| (feature as usize, value));
                    rows.push_row(known.chain(constant.map(|feature| (feature, 1.0))))?;
                }
            }
            Ok(rows)
        })
    }

    /// The attributes of the transition into `item`.
    pub fn of_pair(&mut self, item: usize, mut visit: impl FnMut(&str)) {
        match self.extraction.template.as_ref().filter(|_| self.extraction.has_template_pairs()) {
            Some(template) => template.expand(true, self.items, item, &mut self.name, visit),
            None if self.extraction.repeats_transitions => visit(Extraction::PLAIN_PAIR),
            None => {}
        }
    }
}

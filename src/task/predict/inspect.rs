//! What a predictor has learned.

use serde::Serialize;

use crate::data::{Gazetteer, Template, WordVectors};
use crate::task::structure::PAIR_SEPARATOR;
use crate::task::{Predictor, TaskKind};

/// One weight. A transition has no attribute, and a bias has neither that nor a previous label.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Weight<'a> {
    /// The attribute whose value it multiplies.
    pub attribute: Option<&'a str>,
    /// The label that must come just before.
    pub previous: Option<&'a str>,
    /// The label whose score it adds to.
    pub label: &'a str,
    /// How much.
    pub value: f64,
}

impl Predictor {
    /// All weights that are not zero, the most frequent attributes first.
    pub fn weights(&self) -> impl Iterator<Item = Weight<'_>> {
        let has_pairs = self.structure().has_pairs;
        (0..self.weights.num_rows()).flat_map(move |index| {
            let (attribute, previous) = match index.checked_sub(self.attributes.len()) {
                Some(previous) => {
                    (None, (self.kind == TaskKind::Sequence).then(|| self.labels.name(previous)))
                }
                None => {
                    let name = self.attributes.name(index);
                    let pair = name.split_once(PAIR_SEPARATOR).filter(|_| has_pairs);
                    pair.map_or((Some(name), None), |(name, previous)| {
                        (Some(name).filter(|&name| name != "B"), Some(previous))
                    })
                }
            };
            let named = move |(label, value)| Weight {
                attribute,
                previous,
                label: self.labels.name(label),
                value,
            };
            self.weights.row(index).map(named)
        })
    }

    /// The weights of one label following another, whatever the input, from the highest down.
    pub fn transitions(&self) -> Vec<Weight<'_>> {
        let mut all = Vec::from_iter(
            self.weights().filter(|weight| weight.attribute.is_none() && weight.previous.is_some()),
        );
        all.sort_by(|a, b| b.value.total_cmp(&a.value));
        all
    }

    /// For each of the [labels](Self::labels), its `count` highest positive weights of attributes.
    pub fn strongest(&self, count: usize) -> Vec<Vec<Weight<'_>>> {
        let mut lists = vec![Vec::new(); self.labels.len()];
        let trim = |list: &mut Vec<Weight>| {
            list.sort_by(|a, b| b.value.total_cmp(&a.value));
            list.truncate(count);
        };
        for weight in
            self.weights().filter(|weight| weight.attribute.is_some() && weight.value > 0.0)
        {
            let list = &mut lists[self.labels.find(weight.label).unwrap_or(0)];
            list.push(weight);
            if list.len() / 2 > count {
                trim(list);
            }
        }
        lists.iter_mut().for_each(trim);
        lists
    }

    /// The number of attributes that have a weight.
    pub fn num_attributes(&self) -> usize {
        self.attributes.len()
    }

    /// The template that its features come from, if any.
    pub fn template(&self) -> Option<&Template> {
        self.extraction.template.as_deref()
    }

    /// The number of its set of built-in features, if it uses one.
    pub fn feature_set(&self) -> Option<u32> {
        let has_any = self.layout.has_columns() && self.extraction.has_built_in();
        has_any.then_some(self.extraction.feature_set as u32)
    }

    /// The lists that it holds, if any.
    pub fn gazetteer(&self) -> Option<&Gazetteer> {
        self.extraction.gazetteer.as_deref()
    }

    /// The word vectors that it holds, if any.
    pub fn vectors(&self) -> Option<&WordVectors> {
        self.extraction.vectors.as_deref()
    }
}

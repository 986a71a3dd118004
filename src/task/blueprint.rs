//! Turns a corpus into the inputs of a risk, and that risk's weights into a predictor.

use std::sync::Arc;

use super::continuation::Inheritance;
use super::corpus::Labelled;
use super::grid::{Grid, PAIR_SEPARATOR};
use super::scaling::Scaling;
use super::{Corpus, Predictor, TaskKind, Training};
use crate::data::Vocabulary;
use crate::model::ScoreModel;
use crate::{Result, SparseRows};

/// A corpus without its examples, and how their features were rewritten.
pub(super) struct Blueprint {
    pub corpus: Corpus,
    pub grid: Grid,
    scaling: Option<Scaling>,
    /// The weights of the model that is continued, where the trained ones add to them.
    inheritance: Option<Inheritance>,
    pub fingerprint: u32,
    /// For a table, the mean squared length of its rows.
    pub row_size: Option<f64>,
}

pub(super) struct Prepared {
    pub blueprint: Blueprint,
    pub examples: Vec<Labelled>,
    /// What the model that is continued gives to each example's parts.
    pub base_scores: Vec<Vec<f64>>,
    pub start: Option<Vec<f64>>,
}

/// Gives each (pair attribute, previous label) a row of weights, and each example its rows for them.
fn add_pair_rows(corpus: &mut Corpus, grid: Grid) -> Result<()> {
    let (first, width) = (corpus.attributes.names.len(), grid.width);
    super::train::check_memory(
        grid.model(first + corpus.pair_attributes.names.len() * width)?.num_weights(),
        1,
    )?;
    for name in corpus.pair_attributes.names.names() {
        for previous in corpus.labels.names() {
            corpus.attributes.names.intern(&format!("{name}{PAIR_SEPARATOR}{previous}"));
        }
    }
    for example in &mut corpus.examples {
        grid.chain(example.labels.len())?;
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
        let (grid, fingerprint) =
            (Grid::new(corpus.kind, corpus.labels.len(), &corpus.extraction), corpus.fingerprint());
        if grid.has_pairs {
            add_pair_rows(&mut corpus, grid)?;
        }
        let (mut examples, attributes) =
            (std::mem::take(&mut corpus.examples), corpus.attributes.names.len());
        let mut inheritance =
            corpus.base.as_ref().map(|base| Inheritance::new(base, &corpus, grid)).transpose()?;
        // Data that the model already knows would count twice if training were also drawn towards it.
        let is_known =
            corpus.base.as_ref().is_some_and(|base| base.fingerprint == Some(fingerprint));
        let mut start = inheritance.take_if(|_| is_known).map(|inheritance| inheritance.weights);

        let mut base_scores = Vec::new();
        if let Some(Inheritance { weights, .. }) = &inheritance {
            let model = grid.model(attributes)?;
            for Labelled { features, .. } in &examples {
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
            scaling.redo(start, grid.width);
        }
        Ok(Self {
            blueprint: Blueprint { corpus, grid, scaling, inheritance, fingerprint, row_size },
            examples,
            base_scores,
            start,
        })
    }
}

impl Blueprint {
    /// Keeps only the attributes that have a weight.
    pub fn predictor(&self, mut trained: Vec<f64>, training: Training) -> Predictor {
        let (corpus, width) = (&self.corpus, self.grid.width);
        if let Some(scaling) = &self.scaling {
            scaling.undo(&mut trained, width);
        }
        let (mut other_names, mut other_rows) = (&Vocabulary::default(), &[][..]);
        if let Some(inheritance) = &self.inheritance {
            trained
                .iter_mut()
                .zip(&inheritance.weights)
                .for_each(|(change, weight)| *change += weight);
            (other_names, other_rows) = (&inheritance.other_attributes, &inheritance.other_weights);
        }
        let (rows, last_rows) = trained.split_at(corpus.attributes.names.len() * width);
        let used = || {
            let own = corpus.attributes.names.names().zip(rows.chunks_exact(width));
            let named = own.chain(other_names.names().zip(other_rows.chunks_exact(width)));
            named.filter(|(_, row)| row.iter().any(|&weight| weight != 0.0))
        };
        let mut weights = Vec::new();
        used()
            .map(|(_, row)| row)
            .chain([last_rows])
            .for_each(|row| weights.extend_from_slice(row));
        let mut predictor = Predictor {
            kind: corpus.kind,
            layout: corpus.layout.clone(),
            extraction: Arc::clone(&corpus.extraction),
            labels: corpus.labels.clone(),
            attributes: used().map(|(name, _)| name).collect(),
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

//! Turns a corpus into the inputs of a risk, and that risk's weights into a predictor.

use std::sync::Arc;

use super::continuation::Inheritance;
use super::corpus::Labelled;
use super::grid::{Grid, PAIR_SEPARATOR};
use super::scaling::Scaling;
use super::twins::Twins;
use super::{Corpus, Predictor, TaskKind, Training};
use crate::model::{ScoreModel, SparseLinear};
use crate::{Result, SparseRows, check};

/// A corpus without its examples, and how their features were rewritten.
pub(super) struct Blueprint {
    pub corpus: Corpus,
    pub grid: Grid,
    scaling: Option<Scaling>,
    twins: Twins,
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
    check::memory(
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
        let twins = match corpus.kind {
            TaskKind::Sequence => Twins::merge(&mut examples, attributes)?,
            _ => Twins::none(attributes),
        };
        let start = start.map(|start| twins.fold(&start, grid.width));
        Ok(Self {
            blueprint: Blueprint {
                corpus,
                grid,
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

impl Blueprint {
    /// The model that is trained.
    pub fn model(&self) -> Result<SparseLinear> {
        Ok(self.grid.model(self.twins.num_rows())?.with_multiplicities(self.twins.sizes.clone()))
    }

    /// Keeps only the attributes that have a weight.
    pub fn predictor(&self, mut trained: Vec<f64>, mut training: Training) -> Predictor {
        let (corpus, width) = (&self.corpus, self.grid.width);
        if let Some(scaling) = &self.scaling {
            scaling.undo(&mut trained, width);
        }
        let own = corpus.attributes.names.len();
        training.weights = (own + self.grid.last_rows()) * width;
        let inherited = self.inheritance.as_ref().map_or(&[][..], |old| &old.weights);
        let last_rows = (self.twins.num_rows()..).map(|row| (row, 1.0)).take(self.grid.last_rows());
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

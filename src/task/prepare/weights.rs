//! Turns the weights of a risk into a predictor.

use std::sync::Arc;

use super::preprocessing::Preprocessing;
use crate::Result;
use crate::task::limits::ValueLimits;
use crate::task::{Decoder, LossKind, Predictor, Training};
use crate::weights::matrix::WeightMatrix;
use crate::weights::pattern::Pattern;
use crate::weights::storage::Storage;

/// Weights as a solver has stored them.
#[derive(Clone, Copy)]
pub(crate) struct SolverWeights<'a> {
    pub values: &'a [f64],
    pub pattern: Option<&'a Pattern>,
}

impl Preprocessing {
    /// Undoes the preprocessing in the weights, and makes a predictor of the attributes that have a
    /// weight.
    pub fn predictor(&self, trained: SolverWeights, mut training: Training) -> Result<Predictor> {
        let (corpus, structure, width) = (&self.corpus, self.structure, self.structure.width);
        let storage =
            Storage { shape: structure.shape(self.num_rows())?, pattern: trained.pattern };
        let num_attributes = corpus.attributes.names.len();
        // Visits the trained weights of a row. `place` counts the attributes, and then the
        // structure's last rows.
        let for_trained = |place: usize, visit: &mut dyn FnMut(usize, f64)| {
            let (row, share) = self.duplicates.share(place);
            let mut of_row = |row, factor: f64| {
                storage.for_row(row, |label, index| {
                    if trained.values[index] != 0.0 {
                        visit(label, factor * trained.values[index]);
                    }
                });
            };
            match &self.new_labels {
                None => of_row(row, share),
                Some(new) if row < new.rows => {
                    of_row(row, share);
                    of_row(new.rows + row, new.gain * share);
                }
                Some(new) => of_row(new.rows + row, share),
            }
        };
        let biases = self.scaling.as_ref().and_then(|scaling| scaling.biases(width, for_trained));
        let write_row = |place: usize, out: &mut Vec<(usize, f64)>| {
            let spread = self.scaling.as_ref().map_or(1.0, |scaling| scaling.spread(place));
            match &biases {
                Some((row, biases)) if *row == place => {
                    out.extend(biases.iter().copied().enumerate())
                }
                _ => for_trained(place, &mut |label, weight| out.push((label, weight / spread))),
            }
            if let Some(inheritance) = &self.inheritance {
                let mut sums = inheritance.weights[place * width..][..width].to_vec();
                out.drain(..).for_each(|(label, change)| sums[label] += change);
                out.extend(sums.into_iter().enumerate());
            }
            out.retain(|entry| entry.1 != 0.0);
        };
        let mut entries = Vec::new();
        let kept = Vec::from_iter((0..num_attributes).filter(|&place| {
            write_row(place, &mut entries);
            entries.drain(..).len() > 0
        }));
        let mut names =
            Vec::from_iter(kept.iter().map(|&place| corpus.attributes.names.name(place)));
        names.extend(self.inheritance.iter().flat_map(|old| old.other_attributes.names()));
        let weights = WeightMatrix::new(structure.shape(names.len())?, |row, out| {
            match (kept.get(row), row.checked_sub(names.len()), &self.inheritance) {
                (Some(&place), ..) => write_row(place, out),
                (_, Some(last), _) => write_row(num_attributes + last, out),
                (.., old) => {
                    let rows = old
                        .iter()
                        .flat_map(|old| &old.other_weights[(row - kept.len()) * width..][..width]);
                    out.extend(rows.copied().enumerate().filter(|entry| entry.1 != 0.0));
                }
            }
        })?;
        training.weights = (num_attributes + structure.last_rows()) * width;
        training.earlier_examples = self.earlier_examples;
        let attributes = names.into_iter().collect();
        // This loss never sees the costs, so only the decoder can heed them.
        let needs_risk = training.loss == LossKind::Projection && corpus.costs.is_some();
        let mut predictor = Predictor {
            kind: corpus.kind,
            layout: corpus.layout.clone(),
            extraction: Arc::clone(&corpus.extraction),
            labels: corpus.labels.clone(),
            limits: ValueLimits::new(self.limits.named().to_vec(), &attributes)?,
            attributes,
            weights,
            costs: corpus.costs.clone(),
            marks: corpus.marks.clone(),
            rules: None,
            temperature: None,
            decoder: if needs_risk { Decoder::Risk } else { Decoder::Best },
            threshold: None,
            fingerprint: (self.inheritance.is_none() && corpus.ranks.is_none())
                .then_some(self.fingerprint),
            metadata: Default::default(),
            index: Default::default(),
            training,
        };
        predictor.keep_to(corpus.scheme);
        Ok(predictor)
    }
}

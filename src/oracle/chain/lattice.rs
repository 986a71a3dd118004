//! A chain's scores, checked, with the task loss added and the constraints applied.

use std::cell::Cell;

use super::Chain;
use crate::oracle::InferenceOracle;
use crate::oracle::scores::check_scores;
use crate::weights::kernels::Kernels;
use crate::{Result, scratch};

thread_local! {
    static ADJUSTED_SCORES: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
pub(super) struct Lattice<'a> {
    pub len: usize,
    pub labels: usize,
    pub per_position: bool,
    /// `len × labels`
    pub unary: &'a [f64],
    /// One `labels × labels` matrix, or one for each position but the last.
    pub transitions: &'a [f64],
    pub kernels: Kernels,
}

impl Lattice<'_> {
    /// Runs `search` on the lattice of `chain`.
    pub fn with<R>(
        chain: &Chain,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        search: impl FnOnce(Lattice) -> Result<R>,
    ) -> Result<R> {
        let kernels = Kernels::detect();
        check_scores(chain.num_parts(), scores)?;
        let Chain { len, labels, per_position, .. } = *chain;
        let (unary, transitions) = scores.split_at(len * labels);
        let lattice = Lattice { len, labels, per_position, unary, transitions, kernels };
        if truth.is_none()
            && chain.forbidden_labels.is_empty()
            && chain.forbidden_transitions.is_empty()
        {
            return search(lattice);
        }
        scratch::with(&ADJUSTED_SCORES, |adjusted| {
            adjusted.clear();
            // With many labels the transitions are most of the scores.
            let keeps_transitions = chain.forbidden_transitions.is_empty();
            adjusted.extend_from_slice(if keeps_transitions { unary } else { scores });
            if let Some(truth) = truth {
                chain.check_labels(truth)?;
                add_task_loss(chain, truth, adjusted);
            }
            forbid(chain, adjusted);
            let (unary, rest) = adjusted.split_at(unary.len());
            let transitions = if keeps_transitions { transitions } else { rest };
            search(Lattice { unary, transitions, ..lattice })
        })
    }

    /// Where position `t` lies in a `len × labels` table.
    #[inline]
    pub fn row(&self, t: usize) -> std::ops::Range<usize> {
        t * self.labels..(t + 1) * self.labels
    }

    /// Where the matrix between positions `t` and `t + 1` lies among the transitions.
    #[inline]
    pub fn matrix(&self, t: usize) -> std::ops::Range<usize> {
        let size = self.labels * self.labels;
        let start = if self.per_position { t * size } else { 0 };
        start..start + size
    }
}

fn add_task_loss(chain: &Chain, truth: &[usize], scores: &mut [f64]) {
    for (row, &truth) in scores.chunks_exact_mut(chain.labels).zip(truth) {
        match &chain.costs {
            Some(costs) => {
                row.iter_mut().zip(costs.column(truth)).for_each(|(score, cost)| *score += cost)
            }
            None => {
                let true_score = row[truth];
                row.iter_mut().for_each(|score| *score += 1.0);
                row[truth] = true_score;
            }
        }
    }
}

fn forbid(chain: &Chain, scores: &mut [f64]) {
    let (unary, transitions) = scores.split_at_mut(chain.len * chain.labels);
    for &part in &chain.forbidden_labels {
        unary[part] = f64::NEG_INFINITY;
    }
    for matrix in transitions.chunks_exact_mut(chain.labels * chain.labels) {
        for &part in chain.forbidden_transitions.iter() {
            matrix[part] = f64::NEG_INFINITY;
        }
    }
}

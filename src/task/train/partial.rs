//! Training on sequences in which some tokens have no label.

use crate::oracle::{Chain, Partial};
use crate::task::corpus::encoded::UNLABELLED;
use crate::task::{Corpus, LossKind, SolverKind, TrainOptions};
use crate::{Error, Result};

impl TrainOptions {
    pub(super) fn obstacle_to_partial_truths(&self) -> Option<&'static str> {
        let is_latent_hinge = (self.loss, self.solver()) == (LossKind::Hinge, SolverKind::Dual);
        if self.is_compared {
            Some("solvers are compared on a convex problem, which needs every label")
        } else if self.tolerance.is_some() {
            Some("a tolerance needs a convex problem, and so every label")
        } else if self.loss != LossKind::Log && !is_latent_hinge {
            Some("only the log loss, and the hinge under the dual solver, can learn from them")
        } else {
            None
        }
    }

    /// The options to train with. If they cannot learn from partly labelled sentences, those are left
    /// out, and the second value warns of that.
    pub(super) fn for_labels_of(&self, corpus: &mut Corpus) -> Result<(Self, Option<String>)> {
        if corpus.num_unlabelled() == 0 {
            return Ok((self.clone(), None));
        }
        let may_choose_loss =
            !self.has_loss && self.clone().with_loss(LossKind::Log).check().is_ok();
        let loss = if may_choose_loss { LossKind::Log } else { self.loss };
        let options = Self { loss, has_loss: true, is_partial: true, ..self.clone() };
        let obstacle = if corpus.costs.is_some() || self.class_weights.is_some() {
            "costs and class weights need every label"
        } else if let Some(obstacle) = options.obstacle_to_partial_truths() {
            obstacle
        } else {
            return Ok((options, None));
        };
        let all = corpus.examples.len();
        corpus.examples.retain(|example| !example.labels.contains(&UNLABELLED));
        match all - corpus.examples.len() {
            count if count < all => {
                let warning = format!(
                    "{count} sentences that have unlabelled tokens were left out: {obstacle}"
                );
                Ok((self.clone(), Some(warning)))
            }
            _ => {
                Err(Error::Unsupported(format!("every sentence has unlabelled tokens: {obstacle}")))
            }
        }
    }
}

/// The set of sequences that agree with the known `labels`, and one member of it.
pub(super) fn truths(
    chain: Chain,
    labels: &[usize],
    width: usize,
) -> Result<(Partial<Chain>, Vec<usize>)> {
    let known = labels.iter().enumerate().filter(|&(_, &label)| label != UNLABELLED);
    let wrong = known.flat_map(|(t, &label)| {
        (0..width).filter(move |&other| other != label).map(move |other| t * width + other)
    });
    let any =
        Vec::from_iter(labels.iter().map(|&label| if label == UNLABELLED { 0 } else { label }));
    Ok((Partial::excluding(chain, wrong)?, any))
}

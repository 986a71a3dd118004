//! The preconditioner of a solver's steps: a basis, and a step factor for each row of weights.

use serde::{Deserialize, Serialize};

use super::row_sizes::{self, RowSizes};
use super::row_steps::RowSteps;
use crate::Result;
use crate::problem::{Basis, ExampleLosses, Usage};

/// The default keeps the problem's basis, and never adapts the factors.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Preconditioner {
    pub basis: Basis,
    /// The passes or epochs so far, or `None` if the factors do not adapt to the gradients.
    pub rounds: Option<u64>,
    /// How often each feature of this basis occurs. It is counted when first needed.
    #[serde(skip)]
    pub usage: Option<Usage>,
}

impl Preconditioner {
    /// Adapts the factors to the gradients, and does not rotate the features.
    pub fn aligned(losses: &ExampleLosses) -> Self {
        Self { basis: Basis::aligned(losses), rounds: Some(0), usage: None }
    }

    /// Adapts the factors to the gradients, and rotates the features if that helps.
    pub fn rotating(losses: &ExampleLosses) -> Result<Self> {
        let usage = losses.usage()?;
        let basis = Basis::of(losses, &usage)?;
        Ok(Self { usage: basis.rotation.is_none().then_some(usage), basis, rounds: Some(0) })
    }

    /// Counts a round. Returns empty sums if the gradients are to be measured in this one.
    pub fn begin_round(&mut self, losses: &ExampleLosses) -> Option<RowSizes> {
        let rounds = self.rounds.as_mut()?;
        *rounds = rounds.saturating_add(1);
        row_sizes::is_due(*rounds).then(|| RowSizes::new(losses.shape))
    }

    /// The rows' factors for gradients of these `sizes`. On a cluster it first sums `sizes` over
    /// the ranks.
    pub fn row_steps(&mut self, losses: &ExampleLosses, sizes: &mut RowSizes) -> Result<RowSteps> {
        sizes.pool(losses.communicator)?;
        let usage = match self.usage.take() {
            Some(usage) if usage.counts.len() == losses.shape.features => usage,
            _ => losses.usage()?,
        };
        RowSteps::measured(losses, self.usage.insert(usage), sizes)
    }
}

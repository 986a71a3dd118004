//! The metric in which a solver steps: a basis, and a factor for each of its rows.

use serde::{Deserialize, Serialize};

use super::row_sizes::{self, RowSizes};
use super::row_steps::RowSteps;
use crate::Result;
use crate::problem::{Basis, ExampleLosses, Usage};

/// The default is the problem's own basis, with factors that stay as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Preconditioner {
    pub basis: Basis,
    /// The rounds so far, if the factors follow the gradients.
    pub rounds: Option<u64>,
    /// Of the features in this basis, counted when first needed.
    #[serde(skip)]
    pub usage: Option<Usage>,
}

impl Preconditioner {
    /// With factors that follow the gradients, along the problem's own features.
    pub fn aligned(losses: &ExampleLosses) -> Self {
        Self { basis: Basis::aligned(losses), rounds: Some(0), usage: None }
    }

    /// The same, along rotated features if that helps.
    pub fn rotating(losses: &ExampleLosses) -> Result<Self> {
        let usage = losses.usage()?;
        let basis = Basis::of(losses, &usage)?;
        Ok(Self { usage: basis.rotation.is_none().then_some(usage), basis, rounds: Some(0) })
    }

    /// Counts a round, and gives room for its gradients if they are to be measured.
    pub fn begin_round(&mut self, losses: &ExampleLosses) -> Option<RowSizes> {
        let rounds = self.rounds.as_mut()?;
        *rounds = rounds.saturating_add(1);
        row_sizes::is_due(*rounds).then(|| RowSizes::new(losses.shape))
    }

    /// On a cluster, `sizes` become those of all ranks.
    pub fn row_steps(&mut self, losses: &ExampleLosses, sizes: &mut RowSizes) -> Result<RowSteps> {
        sizes.pool(losses.communicator)?;
        let usage = match self.usage.take() {
            Some(usage) if usage.counts.len() == losses.shape.features => usage,
            _ => losses.usage()?,
        };
        RowSteps::measured(losses, self.usage.insert(usage), sizes)
    }
}

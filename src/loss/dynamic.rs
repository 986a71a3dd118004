//! Losses on oracles whose searches are known only at run time.

use super::{Loss, LossValue};
use crate::Result;
use crate::oracle::{Dynamic, InferenceOracle, OracleKind};

/// `L` on any oracle. It fails where that does not [offer](InferenceOracle::searches) its search.
#[derive(Clone, Copy)]
pub(crate) struct OnAnyOracle<L>(pub L);

impl<O: InferenceOracle, L: for<'a> Loss<Dynamic<'a, O>>> Loss<O> for OnAnyOracle<L> {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        self.0.evaluate(&Dynamic(oracle), truth, scores, gradient)
    }

    fn is_convex(&self) -> bool {
        self.0.is_convex()
    }

    fn is_non_negative(&self) -> bool {
        self.0.is_non_negative()
    }

    fn has_margin(&self) -> bool {
        self.0.has_margin()
    }

    fn oracle_kind(&self) -> OracleKind {
        self.0.oracle_kind()
    }
}

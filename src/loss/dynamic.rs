//! Losses, and the searches that they need, which are known only at run time.

use super::{Loss, LossValue};
use crate::Result;
use crate::oracle::{Dynamic, InferenceOracle, OracleKind};

/// `L` on any oracle. It fails where that does not [offer](InferenceOracle::searches) its search.
#[derive(Clone, Copy)]
pub(crate) struct OnAnyOracle<L>(pub L);

/// A loss that is chosen at run time, so that a risk is compiled once for all losses.
pub(crate) struct AnyLoss<O>(pub Box<dyn Loss<O> + Send + Sync>);

/// Implements [`Loss`] by the loss in field 0, which gets this view of the oracle.
macro_rules! forward {
    (|$oracle:ident| $view:expr) => {
        fn evaluate(
            &self,
            $oracle: &O,
            truth: &O::Output,
            scores: &[f64],
            gradient: &mut [f64],
        ) -> Result<LossValue> {
            self.0.evaluate($view, truth, scores, gradient)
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
    };
}

impl<O: InferenceOracle, L: for<'a> Loss<Dynamic<'a, O>>> Loss<O> for OnAnyOracle<L> {
    forward!(|oracle| &Dynamic(oracle));
}

impl<O: InferenceOracle> Loss<O> for AnyLoss<O> {
    forward!(|oracle| oracle);
}

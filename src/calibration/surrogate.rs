//! The surrogate losses that can be analysed.

use std::fmt;
use std::sync::Arc;

use crate::loss::Link;

/// A loss of the [`loss`](crate::loss) module. All but the quadratic need free scores, and the log
/// loss and the hinges a square task loss.
///
/// | Surrogate | H | Level | Most predictions |
/// |---|---|---|---|
/// | quadratic | exact | exact | 512 |
/// | log | exact | exact | 64 |
/// | hinge | exact up to 4 labels, then an upper bound | the same, then a lower bound | 32 |
/// | smoothed hinges | an upper bound; exact for the 0-1 loss of two labels | a lower bound; exact for two labels and for the 0-1 loss | 32 |
/// | cost-weighted | both bounds; exact for the 0-1 loss | 0 | 64 |
#[derive(Clone)]
#[non_exhaustive]
pub enum Surrogate {
    /// [`Quadratic`](crate::loss::Quadratic)
    Quadratic,
    /// [`LogLoss`](crate::loss::LogLoss)
    Log,
    /// [`Hinge`](crate::loss::Hinge)
    Hinge,
    /// [`SmoothedHinge::entropy`](crate::loss::SmoothedHinge::entropy) at this μ.
    Entropy(f64),
    /// [`SmoothedHinge::l2`](crate::loss::SmoothedHinge::l2) at this μ.
    L2(f64),
    /// [`CostWeighted`](crate::loss::CostWeighted) with this link.
    CostWeighted(Arc<dyn Link + Send + Sync>),
}

impl Surrogate {
    /// The cost-weighted loss with this link.
    pub fn cost_weighted(link: impl Link + Send + Sync + 'static) -> Self {
        Self::CostWeighted(Arc::new(link))
    }

    pub(super) fn check_size(&self, predictions: f64) -> crate::Result<()> {
        let (what, limit) = match self {
            Self::Quadratic => return Ok(()),
            Self::Log => ("labels under the log loss", 64),
            Self::Hinge | Self::Entropy(_) | Self::L2(_) => ("labels under a hinge", 32),
            Self::CostWeighted(_) => ("predictions under a cost-weighted loss", 64),
        };
        super::loss_matrix::check_limit(predictions, what, limit)
    }
}

impl fmt::Display for Surrogate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Quadratic => write!(f, "quadratic surrogate"),
            Self::Log => write!(f, "log loss"),
            Self::Hinge => write!(f, "hinge"),
            Self::Entropy(mu) => write!(f, "entropy-smoothed hinge at mu = {mu}"),
            Self::L2(mu) => write!(f, "l2-smoothed hinge at mu = {mu}"),
            Self::CostWeighted(link) => write!(f, "{} cost-weighted loss", link.name()),
        }
    }
}

impl fmt::Debug for Surrogate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

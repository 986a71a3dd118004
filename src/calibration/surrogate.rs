//! The surrogate losses that can be analysed.

use std::fmt;
use std::sync::Arc;

use super::margin::Margin;
use crate::loss::Link;
use crate::oracle::Decoder;

/// A loss of the [`loss`](crate::loss) module. The cost-weighted ones need free scores. The hinges
/// need a square task loss, and so do the log loss and the projection loss under the best output.
///
/// With free scores and the best output:
///
/// | Surrogate | H | Level | Most predictions |
/// |---|---|---|---|
/// | quadratic | exact | exact | 512 |
/// | log | exact | exact | 64 |
/// | hinge | exact up to 4 labels, then an upper bound | the same, then a lower bound | 32 |
/// | smoothed hinges | an upper bound; exact for the 0-1 loss of two labels | a lower bound; exact for two labels and for the 0-1 loss | 32 |
/// | cost-weighted | both bounds; exact for the 0-1 loss | 0 | 64 |
/// | projection | an upper bound | a lower bound | 64 |
///
/// With other scores or under [`Decoder::Risk`], the quadratic surrogate stays exact. The log loss
/// and the projection loss have the exact level 0 under that decoder if the task loss splits over
/// the parts, with H between two bounds that often meet. All else is a search: an upper bound on H,
/// and a lower bound on the level.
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
    /// [`ProjectionLoss`](crate::loss::ProjectionLoss), with the rows of the basis as the parts.
    Projection,
}

impl Surrogate {
    /// The cost-weighted loss with this link.
    pub fn cost_weighted(link: impl Link + Send + Sync + 'static) -> Self {
        Self::CostWeighted(Arc::new(link))
    }

    pub(super) fn margin(&self) -> Option<Margin> {
        match *self {
            Self::Hinge => Some(Margin::Hinge),
            Self::Entropy(mu) => Some(Margin::Entropy(mu)),
            Self::L2(mu) => Some(Margin::L2(mu)),
            _ => None,
        }
    }

    /// The decoder that the analysis of this loss uses when `wanted` is asked for. The quadratic
    /// and cost-weighted losses already score each prediction by its risk, so they always use
    /// [`Decoder::Best`]. Under [`Decoder::Risk`], there is a score for each true label instead of
    /// each prediction.
    pub fn decoder(&self, wanted: Decoder) -> Decoder {
        if matches!(self, Self::Quadratic | Self::CostWeighted(_)) { Decoder::Best } else { wanted }
    }

    pub(super) fn check_size(&self, predictions: f64) -> crate::Result<()> {
        let (what, limit) = match self {
            Self::Quadratic => return Ok(()),
            Self::Log => ("labels under the log loss", 64),
            Self::Projection => ("labels under the projection loss", 64),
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
            Self::Projection => write!(f, "projection loss"),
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

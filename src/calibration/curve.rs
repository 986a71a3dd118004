//! What an analysis finds.

use serde::Serialize;

use crate::named_enum::named_enum;

named_enum! {
    /// Whether a result is exact or only a bound.
    Exactness {
        /// A bound from the other side agrees with it to six digits.
        Exact = "exact",
        /// A witness attains it, but a search may have missed a lower one.
        UpperBound = "upper_bound",
        /// A witness attains it, but a search may have missed a higher one.
        LowerBound = "lower_bound",
    }
}

/// Scores and a distribution of true labels, with their two excess risks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Witness {
    /// f, one for each row of the score space. A tie at the top is broken by about 10⁻¹².
    pub scores: Vec<f64>,
    /// q, one probability for each true label.
    pub distribution: Vec<f64>,
    /// What the scores predict.
    pub prediction: usize,
    /// The reachable prediction with the least task risk.
    pub best: usize,
    /// The excess task risk δℓ.
    pub excess_task_risk: f64,
    /// The excess surrogate risk δφ.
    pub excess_surrogate_risk: f64,
}

/// The calibration function at one ε.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// The excess task risk ε.
    pub eps: f64,
    /// H(ε). It is +∞, and null in JSON, if no excess is that large, or if a search found none.
    pub h: f64,
    /// Whether `h` is exact or an upper bound.
    pub kind: Exactness,
    /// A proved lower bound on H(ε). It equals `h` if that is exact.
    pub lower_bound: f64,
    /// The worst case. There is none at 0, at +∞, or for a closed form of more than 32 predictions.
    pub witness: Option<Witness>,
}

impl Point {
    pub(super) fn exact(eps: f64, h: f64, witness: Option<Witness>) -> Self {
        Self { eps, h, kind: Exactness::Exact, lower_bound: h, witness }
    }

    /// As [`between`](Self::between), but an exact point takes its value from the witness, unless
    /// the bound is higher.
    pub(super) fn verified(eps: f64, lower_bound: f64, witness: Witness) -> Self {
        let h = witness.excess_surrogate_risk.max(lower_bound);
        match Self::between(eps, lower_bound, witness) {
            Self { kind: Exactness::Exact, witness, .. } => Self::exact(eps, h, witness),
            bounded => bounded,
        }
    }

    /// As [`between`](Self::between), after a search that may have found nothing.
    pub(super) fn searched(eps: f64, lower_bound: f64, witness: Option<Witness>) -> Self {
        let kind = Exactness::UpperBound;
        let unknown = Self { eps, h: f64::INFINITY, kind, lower_bound, witness: None };
        witness.map_or(unknown, |witness| Self::between(eps, lower_bound, witness))
    }

    /// A point whose H lies between `lower_bound` and the witness's excess. It is exact if those
    /// agree and are positive.
    pub(super) fn between(eps: f64, lower_bound: f64, witness: Witness) -> Self {
        let h = witness.excess_surrogate_risk;
        if lower_bound > 0.0 && (h - lower_bound).abs() <= 1e-6 * lower_bound {
            return Self::exact(eps, lower_bound, Some(witness));
        }
        Self {
            eps,
            h: h.max(lower_bound),
            kind: Exactness::UpperBound,
            lower_bound: lower_bound.max(0.0),
            witness: Some(witness),
        }
    }
}

/// The consistency level η: the most excess task risk that the surrogate's best scores can have.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Level {
    /// η. Zero means that the surrogate is consistent.
    pub value: f64,
    /// Whether `value` is exact or a lower bound.
    pub kind: Exactness,
    /// Best scores with that excess. There are none at level 0, or for a closed form of more than
    /// 32 predictions.
    pub witness: Option<Witness>,
}

impl Level {
    pub(super) fn new(kind: Exactness, witness: Option<Witness>) -> Self {
        Self {
            value: witness.as_ref().map_or(0.0, |witness| witness.excess_task_risk),
            kind,
            witness,
        }
    }
}

/// Cheap bounds on the quadratic surrogate's H at one ε. Each is `None` where its theorem does not
/// apply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct QuadraticBounds {
    /// From below: ε²/(2k·max ‖P(eᵢ − eⱼ)‖²), if the scores contain the span of the loss.
    pub theorem7: Option<f64>,
    /// From below, for any scores. It uses only that the prediction must score at least as high as
    /// the best label.
    pub any_subspace: f64,
    /// From above: ε²/(2k), for a pseudometric with free scores, up to the largest loss.
    pub theorem8: Option<f64>,
    /// For comparison only: the lower bound ε²/max ‖L(i, :) − L(j, :)‖² for another surrogate, the
    /// regression on one-hot labels of Ciliberto, Rudi and Rosasco (2016). It can exceed this H, so
    /// it is not serialised with the bounds. The bound ε²/‖L‖₂² that is often quoted for that
    /// surrogate fails for two classes.
    #[serde(skip)]
    pub ciliberto: f64,
}

//! What a loss reports.

/// The value of a loss, with what else its oracle call revealed. A full pass returns the mean of
/// these over the examples.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LossValue {
    /// The value that goes with the gradient.
    pub value: f64,
    /// At least the true loss. It differs from `value` only if a top-K search or a projection hit
    /// its cap, or the oracle is [bounded](crate::oracle::Exactness::Bounded).
    pub upper_bound: f64,
    /// The unsmoothed hinge max z, if the call found it. It saves Casimir a pass.
    pub hinge: Option<f64>,
    /// ⟨u, z⟩ for the weights u behind the gradient, if they are a distribution over outputs. It
    /// gives Casimir a lower bound on the hinge objective.
    pub mean_violation: Option<f64>,
    /// 1 if a top-K search or a projection hit its cap, otherwise 0. In a mean, the share of such
    /// calls.
    pub capped: f64,
    /// Whether the truth scored above the search's upper bound, which shows the search to be
    /// inexact.
    pub(crate) has_missed_truth: bool,
    /// The searches that one example has taken beyond the first.
    pub(crate) further_calls: usize,
}

impl LossValue {
    /// The empty sum.
    pub(crate) const ZERO: Self = Self {
        value: 0.0,
        upper_bound: 0.0,
        hinge: Some(0.0),
        mean_violation: Some(0.0),
        capped: 0.0,
        has_missed_truth: false,
        further_calls: 0,
    };

    /// An exact value, and nothing more.
    pub fn new(value: f64) -> Self {
        Self { value, upper_bound: value, hinge: None, mean_violation: None, ..Self::ZERO }
    }

    /// Sets [`hinge`](Self::hinge).
    #[must_use]
    pub fn with_hinge(self, hinge: f64) -> Self {
        Self { hinge: Some(hinge), ..self }
    }

    /// Sets [`mean_violation`](Self::mean_violation).
    #[must_use]
    pub fn with_mean_violation(self, mean_violation: f64) -> Self {
        Self { mean_violation: Some(mean_violation), ..self }
    }

    /// Marks the value as that of a search cut short, with the true loss at most `upper_bound`.
    #[must_use]
    pub fn with_upper_bound(self, upper_bound: f64) -> Self {
        Self { upper_bound, capped: 1.0, ..self }
    }

    /// The loss of an example of this weight. `capped` and the count of calls do not change.
    pub(crate) fn weighted(self, weight: f64) -> Self {
        Self {
            value: weight * self.value,
            upper_bound: weight * self.upper_bound,
            hinge: self.hinge.map(|hinge| weight * hinge),
            mean_violation: self.mean_violation.map(|violation| weight * violation),
            ..self
        }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        let both = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        Self {
            value: self.value + other.value,
            upper_bound: self.upper_bound + other.upper_bound,
            hinge: both(self.hinge, other.hinge),
            mean_violation: both(self.mean_violation, other.mean_violation),
            capped: self.capped + other.capped,
            has_missed_truth: self.has_missed_truth || other.has_missed_truth,
            further_calls: 0,
        }
    }

    /// Turns a sum of `count` values into their mean.
    pub(crate) fn mean_of(self, count: usize) -> Self {
        Self { capped: self.capped / count as f64, ..self.weighted((count as f64).recip()) }
    }
}

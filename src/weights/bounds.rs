//! Limits on single weights.

use std::collections::BTreeMap;

use crate::{Error, Result, check};

/// Lower and upper limits on some of the weights, such as the pair weights of a graph cut.
///
/// The solvers for [finite sums](crate::problem::FiniteSum) call an oracle only at weights within
/// the limits, exactly. Each of their steps visits every limited weight, so those should be few.
///
/// ```
/// let bounds = structmin::problem::Bounds::new().with_limit(2..4, 0.0, f64::INFINITY)?;
/// let mut weights = [-1.0, 1.0, -1.0, 1.0];
/// bounds.clip(&mut weights);
/// assert_eq!(weights, [-1.0, 1.0, 0.0, 1.0]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds {
    /// In order of index, each at most once.
    limits: Vec<Limit>,
}

pub(crate) static NO_BOUNDS: Bounds = Bounds::new();

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limit {
    pub index: usize,
    pub lower: f64,
    pub upper: f64,
}

impl Limit {
    #[inline]
    pub fn clip(&self, weight: f64) -> f64 {
        weight.clamp(self.lower, self.upper)
    }
}

impl Bounds {
    /// No limits.
    pub const fn new() -> Self {
        Self { limits: Vec::new() }
    }

    /// Keeps the weights at `indices` within `lower..=upper`, as well as within any earlier limits.
    /// Either end may be infinite. Fails if no finite weight would be left.
    pub fn with_limit(
        self,
        indices: impl IntoIterator<Item = usize>,
        lower: f64,
        upper: f64,
    ) -> Result<Self> {
        check::parameter("a lower limit", lower, lower < f64::INFINITY, "finite or -inf")?;
        check::parameter("an upper limit", upper, upper > f64::NEG_INFINITY, "finite or +inf")?;
        let mut limits: BTreeMap<_, _> = self.limits.iter().map(|old| (old.index, *old)).collect();
        for index in indices {
            let limit = limits.entry(index).or_insert(Limit { index, lower, upper });
            (limit.lower, limit.upper) = (limit.lower.max(lower), limit.upper.min(upper));
            let is_open = limit.lower <= limit.upper;
            check::parameter("a lower limit", limit.lower, is_open, "at most the upper one")?;
        }
        Ok(Self { limits: limits.into_values().collect() })
    }

    /// Moves each of `weights` to the nearest value within its limits.
    pub fn clip(&self, weights: &mut [f64]) {
        for limit in &self.limits {
            if let Some(weight) = weights.get_mut(limit.index) {
                *weight = limit.clip(*weight);
            }
        }
    }

    /// Whether `weights` are the nearest to zero that the limits allow.
    pub(crate) fn is_origin(&self, weights: &[f64]) -> bool {
        let is_clipped_zero = |(index, &weight): (usize, &f64)| {
            let place = self.limits.binary_search_by_key(&index, |limit| limit.index);
            place.is_ok_and(|place| self.limits[place].clip(0.0) == weight)
        };
        weights.iter().enumerate().filter(|&(_, &weight)| weight != 0.0).all(is_clipped_zero)
    }

    /// The same limits on w − `origin`.
    pub(crate) fn measured_from(&self, origin: &[f64]) -> Self {
        let shift = |&Limit { index, lower, upper }: &Limit| Limit {
            index,
            lower: lower - origin[index],
            upper: upper - origin[index],
        };
        Self { limits: self.limits.iter().map(shift).collect() }
    }

    /// The same limits, with each index mapped by `place`, which must keep their order.
    pub(crate) fn renumbered(&self, place: impl Fn(usize) -> usize) -> Self {
        Self {
            limits: self
                .limits
                .iter()
                .map(|&limit| Limit { index: place(limit.index), ..limit })
                .collect(),
        }
    }

    pub(crate) fn limits(&self) -> &[Limit] {
        &self.limits
    }

    pub(crate) fn check_fit(&self, num_weights: usize) -> Result<()> {
        self.limits
            .last()
            .map_or(Ok(()), |last| check::index("limited weight", last.index, num_weights))
    }

    /// Stops a solver that knows nothing of limits from returning weights outside them.
    pub(crate) fn check_within(&self, weights: &[f64]) -> Result<()> {
        let is_outside =
            |limit: &&Limit| weights.get(limit.index).is_some_and(|&w| limit.clip(w) != w);
        self.limits.iter().find(is_outside).map_or(Ok(()), |Limit { index, lower, upper }| {
            Err(Error::Unsupported(format!(
                "weight {index} is {}, outside its bounds [{lower}, {upper}]: use a solver that keeps bounds",
                weights[*index]
            )))
        })
    }
}

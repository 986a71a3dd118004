//! The projection loss's guarantee, for output spaces of any size.

use ndarray::{Array1, ArrayView1};

use crate::oracle::{Exactness, InferenceOracle};
use crate::{Error, Result, check};

/// The work grows as the square of the parts.
const MAX_PARTS: usize = 1 << 14;

/// H(ε) ≥ ε²/(8σ²) for the [projection loss](crate::loss::ProjectionLoss) under least-risk
/// decoding, however many outputs there are.
///
/// If the task loss [splits](InferenceOracle::split_loss), an output ŷ has the risk ⟨Φ(ŷ), Vu +
/// b⟩ + c(u) when the truth has the mean parts u. σ is the radius of a ball that holds every
/// VᵀΦ(ŷ). It takes up to four calls of max for each part, and may be larger than the least such
/// radius.
///
/// ```
/// use structmin::calibration::ProjectionBound;
/// use structmin::oracle::Matching;
///
/// // There are over 10¹⁸ ways to pair 20 with 20.
/// let bound = ProjectionBound::new(&Matching::new(20, 20)?)?;
/// assert!(bound.at(1.0) > 1e-3);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # Reference
///
/// Blondel, *Structured Prediction with Projection Oracles*, NeurIPS 2019.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ProjectionBound {
    sigma: f64,
}

impl ProjectionBound {
    /// Needs an oracle with at most 16,384 parts, whose loss splits and whose max is exact or
    /// bounded.
    pub fn new<O: InferenceOracle>(oracle: &O) -> Result<Self> {
        let len = oracle.num_parts();
        if len > MAX_PARTS {
            let remedy = "bound a smaller instance of the oracle";
            return Err(Error::Limit { what: "parts for this bound", limit: MAX_PARTS, remedy });
        }
        if oracle.exactness() == Exactness::Approximate {
            return Err(Error::Unsupported(
                "a search that may miss outputs proves no bound".into(),
            ));
        }
        let costs = |marginals: &[f64]| {
            let mut costs = vec![0.0; len];
            let need = "this bound needs a task loss that the oracle declares in `split_loss`";
            oracle.split_loss(marginals, &mut costs).ok_or(Error::Unsupported(need.into()))?;
            costs.iter().try_for_each(|&cost| check::finite("a part's cost", cost).map(drop))?;
            Ok::<_, Error>(Array1::from(costs))
        };
        let highest = |scores: ArrayView1<f64>| {
            Ok::<_, Error>(oracle.max(&scores.to_vec(), None)?.upper_bound())
        };
        let range = |scores: ArrayView1<f64>| {
            Ok::<_, Error>([-highest((-&scores).view())?, highest(scores)?])
        };
        let one = |part: usize| Array1::from_shape_fn(len, |other| f64::from(other == part));

        // Recover V column by column. That assumes that the costs are affine in the marginals,
        // which one more probe checks.
        let probe = Vec::from_iter((0..len).map(|part| (part as f64 + 2.0).sqrt().recip()));
        let (base, probed) = (costs(&vec![0.0; len])?, costs(&probe)?);
        let (mut residue, mut row_sums, mut by_box) = (&probed - &base, Array1::zeros(len), 0.0);
        for (part, &share) in probe.iter().enumerate() {
            let column = costs(&one(part).to_vec())? - &base;
            let sizes = column.abs();
            if sizes.sum() > 0.0 {
                let [low, high] = range(column.view())?;
                by_box += (high - low).powi(2) / 4.0;
                row_sums.scaled_add(sizes.sum(), &sizes);
                residue.scaled_add(-share, &column);
            }
        }
        if residue.abs().sum() > 1e-9 * (probed.abs().sum() + base.abs().sum()) {
            let fault = "the costs of `split_loss` are not affine in the marginals";
            return Err(Error::Nonconforming(fault.into()));
        }

        // The bounding box above suits outputs with many parts. For outputs with few, ‖VᵀΦ‖² is at
        // most Σ part² · (row sum of |V||V|ᵀ). Each square lies below its chord, so one call of max
        // bounds that sum.
        let (mut chords, mut offset) = (Array1::zeros(len), 0.0);
        for (part, &sum) in row_sums.iter().enumerate().filter(|(_, sum)| **sum > 0.0) {
            let [low, high] = range(one(part).view())?;
            (chords[part], offset) = (sum * (low + high), offset - sum * low * high);
        }
        Ok(Self { sigma: f64::min(by_box, highest(chords.view())? + offset).max(0.0).sqrt() })
    }

    /// The radius σ.
    pub fn sigma(&self) -> f64 {
        self.sigma
    }

    /// The bound on H(`eps`).
    pub fn at(&self, eps: f64) -> f64 {
        if eps > 0.0 { (eps / self.sigma).powi(2) / 8.0 } else { 0.0 }
    }

    /// The most excess task risk that a predictor can have whose excess projection loss is
    /// `excess`. Both are population risks, as for
    /// [`Envelope::task_risk_bound`](super::Envelope::task_risk_bound).
    pub fn task_risk_bound(&self, excess: f64) -> f64 {
        if excess <= 0.0 { 0.0 } else { self.sigma * (8.0 * excess).sqrt() }
    }
}

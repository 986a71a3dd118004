//! When a run must end.

use crate::solver::Interrupt;
use crate::{Result, check};

/// The budget of a run that was given no limit of any kind.
const DEFAULT_PASSES: f64 = 100.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Limits {
    pub max_passes: Option<f64>,
    pub max_iters: Option<u64>,
    pub tolerance: Option<f64>,
    pub target_cost: Option<f64>,
    pub interrupt: Option<Interrupt>,
    pub batch: Option<usize>,
    /// Whether only the end of the run matters, so that it is evaluated no sooner than the gap
    /// looks closed.
    pub is_quiet: bool,
}

impl Limits {
    pub fn check(&self) -> Result<()> {
        if let Some(passes) = self.max_passes {
            check::parameter("the budget of passes", passes, passes >= 1.0, "at least 1")?;
        }
        check::at_least_one("the batch", self.batch.unwrap_or(1))?;
        check::non_negative("the tolerance", self.tolerance.unwrap_or(0.0)).map(drop)
    }

    /// Whether nothing but a tolerance would ever end the run.
    pub fn is_open_ended(&self) -> bool {
        self.tolerance.is_some() && self.max_passes.is_none() && self.max_iters.is_none()
    }

    pub fn passes(&self) -> f64 {
        let has_other =
            self.tolerance.is_some() || self.max_iters.is_some() || self.target_cost.is_some();
        self.max_passes.unwrap_or(if has_other { f64::INFINITY } else { DEFAULT_PASSES })
    }
}

//! The plain hinge.

use std::sync::Arc;

use super::corners::{Corners, Worst};
use super::subset::{Margin, Subset};
use crate::calibration::conic::Program;
use crate::calibration::rounding::above_rounding;
use crate::calibration::search::dot;
use crate::calibration::setting::Setting;
use crate::calibration::surrogate_analysis::{SurrogateAnalysis, Sweep};
use crate::calibration::{Exactness, Level, Point, Witness};
use crate::{Error, Result, parallel};

/// The corners of this many labels can be listed.
pub(super) const MAX_EXACT: usize = 4;

/// Beyond this many labels there are too many subsets of four, and those of three must do.
const MAX_FOR_LARGE_SUBSETS: usize = 8;

pub struct HingeAnalysis {
    setting: Arc<Setting>,
    subsets: Vec<(Subset, Corners)>,
}

impl HingeAnalysis {
    pub fn new(setting: Arc<Setting>) -> Result<Self> {
        let size = if setting.loss.num_labels() <= MAX_FOR_LARGE_SUBSETS { MAX_EXACT } else { 3 };
        let subsets = Subset::all(&setting, size, Margin::Hinge)?;
        let with_corners = |subset| Corners::of(&subset).map(|corners| (subset, corners));
        Ok(Self { subsets: parallel::try_map(subsets, with_corners)?, setting })
    }

    fn is_exact(&self) -> bool {
        self.setting.loss.num_labels() <= MAX_EXACT
    }

    /// The witness for which `case` returns the least number, over all subsets and pairs.
    fn search<'a>(
        &'a self,
        case: impl Fn(&Subset, &'a Corners, (usize, usize)) -> Option<(f64, Worst<'a>)> + Sync,
    ) -> Option<Witness> {
        let within = |(subset, corners): &'a (Subset, Corners)| {
            let cases = subset
                .pairs()
                .filter_map(|pair| Some((case(subset, corners, pair)?, subset, pair.1)));
            cases.min_by(|a, b| a.0.0.total_cmp(&b.0.0))
        };
        let all = parallel::map(&self.subsets, within);
        let ((_, worst), subset, prediction) =
            all.into_iter().flatten().min_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
        Some(subset.witness(
            &self.setting,
            prediction,
            worst.scores,
            &worst.distribution,
            worst.excess,
        ))
    }

    pub(super) fn least(&self, eps: f64) -> Result<Witness> {
        let worst = self.search(|subset, corners, pair| {
            corners.least(&self.setting, subset, pair, eps).map(|worst| (worst.excess, worst))
        });
        worst.ok_or(Error::Infeasible)
    }
}

impl SurrogateAnalysis for HingeAnalysis {
    /// By duality, the least risk is the largest mean loss of a transport plan from the
    /// distribution to itself.
    fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        let (loss, len) = (self.setting.loss.values(), scores.len());
        let mut program = Program::new(len * len);
        program.linear =
            loss.iter().map(|loss| -loss / self.setting.max_loss.max(f64::MIN_POSITIVE)).collect();
        (0..len * len).for_each(|entry| program.at_least([(entry, 1.0)], 0.0));
        for (label, &share) in distribution.iter().enumerate() {
            program.equal((0..len).map(|other| (label * len + other, 1.0)), share);
            if label > 0 {
                program.equal((0..len).map(|other| (other * len + label, 1.0)), share);
            }
        }
        let least: f64 =
            loss.iter().zip(program.solve_feasible()?).map(|(loss, share)| loss * share).sum();
        Ok(dot(&Subset::full(&self.setting, Margin::Hinge)?.values(scores)?, distribution) - least)
    }

    fn sweep(&self) -> Result<Sweep<'_>> {
        Ok(Box::new(|eps| {
            let witness = self.least(eps)?;
            Ok(match self.is_exact() {
                true => Point::exact(eps, witness.excess_surrogate_risk, Some(witness)),
                false => Point::between(eps, 0.0, witness),
            })
        }))
    }

    fn level(&self) -> Result<Level> {
        let witness = self.search(|subset, corners, pair| {
            let (regret, worst) = corners.level(subset, pair)?;
            (above_rounding(regret, self.setting.max_loss) > 0.0).then_some((-regret, worst))
        });
        Ok(Level::new(
            if self.is_exact() { Exactness::Exact } else { Exactness::LowerBound },
            witness,
        ))
    }
}

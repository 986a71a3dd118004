//! Chooses λ on a dev set.
//!
//! No trial is warm-started. A trial keeps the weights that do best on the dev set, and after a
//! warm start those could be the previous trial's.

use super::search::{FACTOR, MAX_STEPS, TABLE_RULE};
use crate::Result;
use crate::solver::Interrupt;
use crate::task::Predictor;
use crate::task::predict::dev::DevScore;

type DevTrial = (DevScore, Predictor);

/// Tries smaller λ than `first`, and larger ones if none was better. Returns the best trial.
pub(super) fn run(
    first: f64,
    interrupt: &Interrupt,
    mut trial: impl FnMut(f64) -> Result<DevTrial>,
) -> Result<DevTrial> {
    let mut best = trial(first)?;
    for factor in [FACTOR.recip(), FACTOR] {
        let (mut lambda, mut misses) = (first, 0);
        for _ in 0..=MAX_STEPS {
            if misses == TABLE_RULE.patience || interrupt.is_raised() {
                break;
            }
            lambda *= factor;
            match trial(lambda)? {
                next if next.0.signed > best.0.signed => (best, misses) = (next, 0),
                _ => misses += 1,
            }
        }
        if best.1.training.lambda != first {
            break;
        }
    }
    Ok(best)
}

//! Finds a first step size, from a few dozen oracle calls.
//!
//! Polyak's step, loss/‖gradient‖², has the right units whatever the scale of the data, and suits
//! a loss whose floor is zero. For any other function it shows itself wrong when tried on the
//! same examples, and a line search takes over. Comparing short runs of SGD would not do: near
//! zero every step raises the hinge loss at first, so the smallest step would win.

use std::ops::Range;

use crate::problem::Terms;
use crate::solver::Budget;
use crate::solver::primal::stepper::Stepper;
use crate::{Error, Result, scratch};

/// The examples on which a solver tries out its first step, κ or μ.
pub(crate) const TRIAL_EXAMPLES: usize = 16;

const MAX_TRIALS: usize = 12;

/// A step is kept if the loss falls by this share of what its gradient promises. Above the range
/// the function is still a plane; below it the step overshoots.
const ACCEPTED_SHARE: Range<f64> = 0.05..0.9;

/// Sums over the examples of a trial.
#[derive(Default)]
struct Trial {
    loss: f64,
    /// What the step would gain if the loss were linear.
    promise: f64,
    gain: f64,
}

pub(crate) fn find(
    stepper: &mut Stepper,
    terms: &Terms,
    start: &[f64],
    budget: &mut Budget,
) -> Result<f64> {
    let mut sample = stepper.order.shuffled();
    sample.truncate(TRIAL_EXAMPLES);
    stepper.restart(start);
    let polyak = try_step(stepper, terms, &sample, 1.0, false, budget)?
        .map(|trial| trial.loss / trial.promise);
    let guess = polyak.filter(|step| step.is_normal()).unwrap_or(1.0).abs();
    let (mut step, mut first_share) = (guess, None);
    for _ in 0..MAX_TRIALS {
        let Some(trial) = try_step(stepper, terms, &sample, step, true, budget)? else { break };
        let share = trial.gain / trial.promise;
        if ACCEPTED_SHARE.contains(&share) || trial.promise == 0.0 || share.is_nan() {
            break;
        }
        // At a kink the share is the same however small the step, so shrinking is no cure.
        if *first_share.get_or_insert(share) > -1.0
            && share < ACCEPTED_SHARE.start
            && step < guess / 50.0
        {
            return Ok(guess);
        }
        // The quotient lands on the minimum of a parabola.
        step *= if share > 0.5 { 4.0 } else { (0.5 / (1.0 - share)).clamp(1e-3, 0.25) };
    }
    Ok(step)
}

/// Takes and undoes a step on each of a few examples, if the budget allows. Measuring the gain
/// takes a second oracle call.
fn try_step(
    stepper: &mut Stepper,
    terms: &Terms,
    sample: &[usize],
    step: f64,
    measures_gain: bool,
    budget: &mut Budget,
) -> Result<Option<Trial>> {
    let (examples, call) = (sample.len(), (terms.len as f64).recip());
    if !budget.affords(examples as f64 * call * if measures_gain { 2.0 } else { 1.0 }) {
        return Ok(None);
    }
    let (mut trial, mut moved_scores) = (Trial::default(), Vec::new());
    stepper.iterate.set_steps(|factor| step * factor);
    for &index in sample {
        let design = terms.design(index)?;
        let before = stepper.visit(terms, index, &design, None, budget)?;
        stepper.iterate.add_step_scores(
            &design,
            &stepper.gradient,
            terms.bounds,
            scratch::zeroed(&mut moved_scores, design.num_parts()),
        );
        trial.loss += before.abs();
        trial.promise -= stepper
            .gradient
            .iter()
            .zip(&moved_scores)
            .map(|(slope, change)| slope * change)
            .sum::<f64>();
        if measures_gain {
            moved_scores.iter_mut().zip(&stepper.scores).for_each(|(moved, score)| *moved += score);
            budget.spend(call);
            trial.gain += match terms.loss(index, &moved_scores, &mut stepper.gradient) {
                Err(error) if matches!(error.root(), Error::NotFinite { .. }) => f64::NEG_INFINITY,
                after => before - after?.value,
            };
        }
    }
    Ok(Some(trial))
}

//! How prox-linear's γ follows the agreement of its subproblems with the true objective, as the
//! radius of a trust region does.

/// γ falls if a step gains less than the first share of what its subproblem promised, and may rise
/// above the second.
const AGREEMENT: [f64; 2] = [0.3, 0.6];

/// γ rises only if the proximal term is at least this share of the promise, and so held the step
/// back.
const BINDING: f64 = 0.05;

/// The factors on γ, from the worst outcome of a step to the best.
const AFTER_A_RISE: f64 = 0.4;
const AFTER_A_POOR_GAIN: f64 = 0.7;
const AFTER_A_GOOD_GAIN: f64 = 2.0;
const AFTER_MORE_THAN_PROMISED: f64 = 4.0;

/// Keeps γ, its inverse and their squares finite.
const RANGE: [f64; 2] = [1e-100, 1e100];

/// The next γ, after a step of length `distance`. The subproblem predicted that the objective would
/// fall by `promise`, and it fell by `gain`.
pub(crate) fn next(gamma: f64, distance: f64, promise: f64, gain: f64) -> f64 {
    let proximal_term = distance * distance / (2.0 * gamma);
    if gain < AGREEMENT[0] * promise {
        // If the proximal term did not limit the step, first lower γ to where it would have.
        let binding = gamma.min(distance * distance / (promise + proximal_term));
        (binding * if gain < 0.0 { AFTER_A_RISE } else { AFTER_A_POOR_GAIN }).max(RANGE[0])
    } else if gain > AGREEMENT[1] * promise && proximal_term > BINDING * promise {
        let rise = if gain > promise { AFTER_MORE_THAN_PROMISED } else { AFTER_A_GOOD_GAIN };
        (gamma * rise).min(RANGE[1])
    } else {
        gamma
    }
}

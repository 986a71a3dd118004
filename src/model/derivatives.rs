//! Tests a model's Jacobian products.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Differentiable, check_no_nan};
use crate::{Error, Result, check};

const ROUNDS: usize = 8;

/// One of these steps must confirm the derivative. Small ones avoid kinks, and large ones rounding.
const STEPS: [f64; 4] = [1e-4, 1e-6, 1e-8, 1e-2];
const DIFFERENCE_TOLERANCE: f64 = 1e-4;

/// Loose enough for a model that computes in single precision.
const PRODUCT_TOLERANCE: f64 = 1e-5;

/// Tests a model at `weights` and `input`, in seeded random directions.
///
/// | It checks that | By |
/// |---|---|
/// | `forward` gives the scores, and both overwrite their output | comparing with `scores` |
/// | `push_forward` is their derivative | finite differences |
/// | both pull-backs are its transpose, and add to their output | ⟨u, Jv⟩ = ⟨Jᵀu, v⟩ |
///
/// Choose weights away from any kink, such as random ones. A fault is [`Error::WrongDerivative`],
/// whose message names the method.
pub fn check_derivatives<M: Differentiable>(
    model: &M,
    weights: &[f64],
    input: &M::Input,
) -> Result<()> {
    check::length("weights", model.num_weights(), weights.len())?;
    let (parts, mut random) = (model.num_parts(input)?, Xoshiro256PlusPlus::seed_from_u64(0));
    let mut noise = |len| Vec::from_iter((0..len).map(|_| random.random_range(-1.0..1.0)));
    let scores_at = |weights: &[f64], mut scores: Vec<f64>| {
        model
            .scores(weights, input, &mut scores)
            .and_then(|()| check_no_nan(&scores))
            .map(|()| scores)
    };
    let (scores, mut again) = (scores_at(weights, noise(parts))?, noise(parts));
    let activations = model.forward(weights, input, &mut again)?;
    if let Some(part) = worst_part(&scores, &again, PRODUCT_TOLERANCE, 0.0) {
        let (first, second) = (scores[part], again[part]);
        return fault(format!(
            "`scores` gives {first:e} for part {part}, but `forward` gives {second:e}: each must overwrite its output"
        ));
    }
    let size = scores
        .iter()
        .filter(|score| score.is_finite())
        .fold(0.0, |max, score| score.abs().max(max));

    for _ in 0..ROUNDS {
        let (direction, mut change) = (noise(weights.len()), noise(parts));
        model.push_forward(weights, input, &activations, &direction, &mut change)?;
        let mut mismatch = None;
        for step in STEPS {
            let moved = |sign: f64| {
                Vec::from_iter(weights.iter().zip(&direction).map(|(w, v)| w + sign * step * v))
            };
            let above = scores_at(&moved(1.0), vec![0.0; parts])?;
            let below = scores_at(&moved(-1.0), vec![0.0; parts])?;
            // A forbidden part is −∞ on both sides.
            let slopes = Vec::from_iter(
                above
                    .iter()
                    .zip(below)
                    .map(|(&a, b)| if a == b { 0.0 } else { (a - b) / (2.0 * step) }),
            );
            let Some(part) = worst_part(&slopes, &change, DIFFERENCE_TOLERANCE, 1e-10 * size)
            else {
                mismatch = None;
                break;
            };
            mismatch.get_or_insert((part, slopes[part]));
        }
        if let Some((part, slope)) = mismatch {
            return fault(format!(
                "`push_forward` moves part {part} by {:e}, but finite differences of the scores give {slope:e}",
                change[part]
            ));
        }

        let mut covector = noise(parts);
        covector
            .iter_mut()
            .zip(&scores)
            .filter(|(_, score)| score.is_infinite())
            .for_each(|(entry, _)| *entry = 0.0);
        let products = || covector.iter().zip(&change).map(|(u, change)| u * change);
        let (forward, scale) = (products().sum::<f64>(), products().map(f64::abs).sum::<f64>());
        let before = Vec::from_iter(noise(weights.len()).into_iter().map(|entry| entry * scale));
        let [mut plain, mut cached] = [before.clone(), before.clone()];
        model.pull_back(weights, input, &covector, &mut plain)?;
        model.pull_back_with(weights, input, &activations, &covector, &mut cached)?;
        for (name, after) in [("pull_back", plain), ("pull_back_with", cached)] {
            let backward: f64 = after
                .iter()
                .zip(&before)
                .zip(&direction)
                .map(|((after, before), v)| (after - before) * v)
                .sum();
            if worst_part(&[forward], &[backward], PRODUCT_TOLERANCE, PRODUCT_TOLERANCE * scale)
                .is_some()
            {
                return fault(format!(
                    "⟨u, Jv⟩ is {forward:e}, but `{name}` gives ⟨Jᵀu, v⟩ = {backward:e}: it must add the transposed product to its output"
                ));
            }
        }
    }
    Ok(())
}

fn fault(cause: String) -> Result<()> {
    Err(Error::WrongDerivative(cause))
}

/// A place where `found` is off by more than this share of the largest of `expected`, plus `slack`.
fn worst_part(expected: &[f64], found: &[f64], tolerance: f64, slack: f64) -> Option<usize> {
    let size = expected.iter().filter(|x| x.is_finite()).fold(0.0, |max, x| x.abs().max(max));
    let agrees = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= tolerance * size + slack;
    expected.iter().zip(found).position(|pair| !agrees(pair))
}

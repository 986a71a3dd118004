//! Tells whether a model can learn from zero weights.

use rand::{Rng, SeedableRng};

use super::ScoreModel;
use crate::weights::bounds::Bounds;
use crate::{Error, Result};

/// Enough that a weight's gradient is not zero by chance.
const INPUTS: usize = 4;

/// How far from zero a weight counts as near it.
const NEAR: f64 = 0.01;

/// A model is trapped if this share of the weights that matter is out of the gradient's reach.
const TRAPPED_SHARE: f64 = 0.25;

/// Fails if many weights that matter near zero would never get a gradient from a start at zero,
/// like the hidden weights of a network. Some weights get one only once others have moved, so it
/// keeps moving those that have a gradient until no more are reached.
pub(crate) fn check_zero_is_no_trap<'a, M: ScoreModel<Input: 'a>>(
    model: &M,
    inputs: impl Iterator<Item = &'a M::Input>,
    bounds: &Bounds,
) -> Result<()> {
    let inputs = Vec::from_iter(inputs.take(INPUTS));
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
    let mut reach = |moved: &[bool]| -> Result<Vec<bool>> {
        let near = |&is_moved: &bool| if is_moved { random.random_range(0.0..NEAR) } else { 0.0 };
        let (mut weights, mut gradient) =
            (Vec::from_iter(moved.iter().map(near)), vec![0.0; moved.len()]);
        bounds.clip(&mut weights);
        for input in &inputs {
            let slope =
                Vec::from_iter((0..model.num_parts(input)?).map(|_| random.random::<f64>()));
            model.pull_back(&weights, input, &slope, &mut gradient)?;
        }
        Ok(gradient.iter().map(|&slope| slope != 0.0).collect())
    };
    let count = |flags: &[bool]| flags.iter().filter(|&&flag| flag).count();
    let mut reached = vec![false; model.num_weights()];
    // A model may well be undefined near zero. The run itself will say if it is at zero too.
    let Ok(live) = reach(&vec![true; reached.len()]) else { return Ok(()) };
    while let Ok(next) = reach(&reached) {
        let before = count(&reached);
        reached.iter_mut().zip(next).for_each(|(reached, next)| *reached |= next);
        if count(&reached) == before {
            let trapped =
                live.iter().zip(&reached).filter(|&(&live, &reached)| live && !reached).count();
            if trapped as f64 > TRAPPED_SHARE * count(&live) as f64 {
                return Err(Error::Unsupported(format!(
                    "from zero, {trapped} of the model's weights would never move: give the state a `param`, \
                     or implement `ScoreModel::starting_weights`"
                )));
            }
            break;
        }
    }
    Ok(())
}

//! Starting weights that need no oracle call, for when the budget or the solver would not get far
//! from zero.

use super::task_oracle::{HingeRisk, TaskOracle};
use crate::problem::{ExampleLosses, FiniteSum};
use crate::solver::Order;
use crate::task::{LossKind, TaskKind, TrainOptions};
use crate::{Parts, Result, scratch};

/// The share of an item's error that its first step removes. It falls to nothing over the sweep.
const FIRST_STEP: f64 = 0.8;

/// Smaller errors are left, which keeps most weights at zero.
const SLACK: f64 = 0.2;

/// One sweep of normalised least mean squares, in which each item's scores regress on its own labels.
pub(super) fn fit<O: TaskOracle>(
    risk: &HingeRisk<O>,
    kind: TaskKind,
    options: &TrainOptions,
) -> Result<Vec<f64>> {
    let (losses, mut weights) = (ExampleLosses::of(risk)?, vec![0.0; risk.num_weights()]);
    let (storage, mut errors) = (losses.storage(), Vec::new());
    let (width, mut truth, mut targets) = (losses.shape.width, Parts::new(), Vec::new());
    let absent = if kind == TaskKind::Multilabel { -1.0 } else { 0.0 };
    for (position, index) in Order::new(losses.len, options.seed).shuffled().into_iter().enumerate()
    {
        let (design, example) = (losses.design(index)?, &risk.examples()[index]);
        truth.clear();
        example.oracle().parts(example.truth(), &mut truth);
        truth.add_to(scratch::zeroed(&mut targets, design.num_parts()), 1.0 - absent)?;
        let step =
            FIRST_STEP * example.weight().min(1.0) * (1.0 - position as f64 / losses.len as f64);
        for (item, targets) in targets.chunks(width).take(design.num_items()).enumerate() {
            let features = design.item(item);
            let square: f64 = features.iter().map(|(_, value)| value * value).sum();
            errors.clear();
            errors.extend(targets.iter().map(|target| target + absent));
            features.for_each(|row, value| {
                storage.for_row(row, |label, index| errors[label] -= value * weights[index]);
            });
            features.for_each(|row, value| {
                storage.for_row(row, |label, index| {
                    if square.is_normal() && errors[label].abs() > SLACK {
                        weights[index] += step * errors[label] * value / square;
                    }
                });
            });
        }
    }
    // The fit gives the true label a margin of about ½. Scale that to the margin that suits the
    // loss.
    let scale = match options.loss {
        LossKind::Quadratic | LossKind::Projection => 1.0,
        LossKind::Hinge | LossKind::L2 => 2.0,
        LossKind::Log | LossKind::Entropy => 6.0,
    };
    weights.iter_mut().filter(|weight| **weight != 0.0).for_each(|weight| *weight *= scale);
    Ok(weights)
}

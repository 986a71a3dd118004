//! Which weights a run stores.

use super::metric::Truth;
use super::objective::TaskOracle;
use crate::model::{ScoreModel, SparseLinear};
use crate::problem::{Example, ExampleLosses, FiniteSum};
use crate::solver::WorkingSet;
use crate::task::corpus::examples::UNLABELLED;
use crate::task::prepare::pieces;
use crate::weights::pattern::Pattern;
use crate::{Parts, Result, SparseRows};

/// A feature's row is kept whole if it occurs this often for each label. Most of it is then in use.
const USES_PER_LABEL: f64 = 1.0;

/// A growing pattern pays from this many labels on, and once its rows would hold this many weights.
const MIN_WIDTH: usize = 8;
const MIN_SAVING: usize = 1 << 19;

/// The weights that the truths use, and all of the rows that are `whole`.
pub(super) fn seen<O: TaskOracle>(
    model: &SparseLinear,
    examples: &[Example<SparseRows, O>],
    truths: &[Truth],
    whole: &[usize],
) -> Pattern {
    let (shape, mut parts) = (model.storage().shape, Parts::new());
    let mut found = Pattern::new(shape, 0);
    whole.iter().for_each(|&row| (0..shape.width as u32).for_each(|column| found.add(row, column)));
    for (example, (labels, _)) in examples.iter().zip(truths) {
        let Some(design) = model.design(example.input()) else { continue };
        parts.clear();
        example.oracle().parts(example.truth(), &mut parts);
        for (part, _) in
            parts.iter().filter(|own| labels.get(own.0 / shape.width) != Some(&UNLABELLED))
        {
            design.for_rows_of((part / shape.width) as u32, |row, value| {
                if value != 0.0 {
                    found.add(row, (part % shape.width) as u32);
                }
            });
        }
    }
    // In the order of the rows, so that each row's weights share a cache line.
    let lengths = Vec::from_iter((0..shape.features).map(|row| found.slots(row).len()));
    let whole_rows = lengths.iter().take_while(|&&len| len == shape.width).count();
    let mut pattern = Pattern::with_room(shape, whole_rows, &lengths[whole_rows..]);
    for row in whole_rows..shape.features {
        found.slots(row).iter().for_each(|slot| pattern.add(row, slot.column));
    }
    pattern
}

/// The dual solver with a pattern that grows, if storing only the weights in use is worth it.
pub(super) fn growing(risk: &impl FiniteSum) -> Result<Option<WorkingSet>> {
    let losses = ExampleLosses::of(risk)?;
    let (shape, least) = (losses.shape, USES_PER_LABEL * losses.shape.width as f64);
    if losses.pattern.is_some() || shape.width < MIN_WIDTH || shape.num_weights() < MIN_SAVING {
        return Ok(None);
    }
    // The planes of very long sequences use nearly every weight.
    let items = (0..losses.len).map(|index| Ok(losses.design(index)?.num_items()));
    if items.sum::<Result<usize>>()? > pieces::LONG * losses.len {
        return Ok(None);
    }
    // The most frequent features come first.
    let whole_rows = losses.usage()?.counts.iter().take_while(|&&count| count >= least).count();
    let is_worth_it = (shape.features - whole_rows) * shape.width >= MIN_SAVING;
    Ok(is_worth_it.then(|| WorkingSet::new().growing(Pattern::new(shape, whole_rows))))
}

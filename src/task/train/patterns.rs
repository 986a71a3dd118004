//! Which weights a run stores.

use foldhash::HashMap;

use super::eval_metric::WeightedLabels;
use super::task_oracle::TaskOracle;
use crate::model::{ScoreModel, SparseLinear};
use crate::problem::{Bounds, Example, ExampleLosses, FiniteSum};
use crate::solver::WorkingSet;
use crate::task::Pairs;
use crate::task::corpus::encoded::{EncodedExample, UNLABELLED};
use crate::weights::pattern::{self, MAX_WIDTH, Pattern};
use crate::weights::shape::Shape;
use crate::{Parts, Result, SparseRows};

/// The weights that the true outputs use, and all weights of the `dense_rows`.
pub(super) fn seen<O: TaskOracle>(
    model: &SparseLinear,
    examples: &[Example<SparseRows, O>],
    truths: &[WeightedLabels],
    dense_rows: &[usize],
) -> Pattern {
    let (shape, mut parts) = (model.storage().shape, Parts::new());
    let mut found = PairSet::new(shape);
    dense_rows.iter().for_each(|&row| (0..shape.width).for_each(|column| found.add(row, column)));
    for (example, (labels, _)) in examples.iter().zip(truths) {
        let Some(design) = model.design(example.input()) else { continue };
        parts.clear();
        example.oracle().parts(example.truth(), &mut parts);
        for (part, _) in
            parts.iter().filter(|part| labels.get(part.0 / shape.width) != Some(&UNLABELLED))
        {
            design.for_rows_of((part / shape.width) as u32, |row, value| {
                if value != 0.0 {
                    found.add(row, part % shape.width);
                }
            });
        }
    }
    found.pattern()
}

/// The pairs that `pairs` allows and whose values sum to at least `least`. `None` if that is every
/// pair.
pub(super) fn frequent(
    model: &SparseLinear,
    examples: &[EncodedExample],
    (pairs, least): (Pairs, f64),
) -> Option<Pattern> {
    let (shape, mut sums) = (model.storage().shape, HashMap::<(usize, usize), f64>::default());
    for EncodedExample { features, labels, weight, .. } in examples {
        let design = model.design(features)?;
        for (item, &label) in (0..).zip(labels).filter(|(_, label)| **label != UNLABELLED) {
            design.for_rows_of(item, |row, value| {
                *sums.entry((row, label)).or_default() +=
                    weight * (value / design.multiplicity(row).sqrt());
            });
        }
    }
    let mut found = PairSet::new(shape);
    if pairs == Pairs::Seen || least > 0.0 {
        let kept = sums.into_iter().filter(|entry| entry.1 >= least);
        kept.for_each(|((row, label), _)| found.add(row, label));
    } else if sums.values().any(|&sum| sum < least) {
        let all =
            (0..shape.features).flat_map(|row| (0..shape.width).map(move |label| (row, label)));
        all.filter(|pair| sums.get(pair).is_none_or(|&sum| sum >= least))
            .for_each(|(row, label)| found.add(row, label));
    } else {
        return None;
    }
    Some(found.pattern())
}

/// Holds at zero the transitions that `transitions` does not allow, or that occur less than `least` times.
pub(super) fn transition_bounds(
    model: &SparseLinear,
    truths: &[WeightedLabels],
    (transitions, least): (Pairs, f64),
) -> Result<Bounds> {
    let (storage, width) = (model.storage(), model.storage().shape.width);
    let mut counts = vec![(transitions == Pairs::All).then_some(0.0); width * width];
    for (labels, weight) in truths {
        for pair in labels.windows(2).filter(|pair| !pair.contains(&UNLABELLED)) {
            *counts[pair[0] * width + pair[1]].get_or_insert(0.0) += weight;
        }
    }
    let rare = (0..counts.len()).filter(|&pair| counts[pair].is_none_or(|count| count < least));
    let first = storage.dense_row(storage.shape.features).start;
    Bounds::new().with_limit(rare.map(|pair| first + pair), 0.0, 0.0)
}

/// A bit for each weight.
struct PairSet {
    shape: Shape,
    words: Vec<u64>,
}

impl PairSet {
    fn new(shape: Shape) -> Self {
        Self { shape, words: vec![0; shape.num_rows() * shape.width.div_ceil(64)] }
    }

    fn add(&mut self, row: usize, column: usize) {
        self.words[row * self.shape.width.div_ceil(64) + column / 64] |= 1 << (column % 64);
    }

    fn pattern(&self) -> Pattern {
        let Shape { features, width, .. } = self.shape;
        let words = |row: usize| &self.words[row * width.div_ceil(64)..][..width.div_ceil(64)];
        let has = |row, column: usize| words(row)[column / 64] >> (column % 64) & 1 == 1;
        let len = |row| words(row).iter().map(|word| word.count_ones() as usize).sum();
        let dense_rows = pattern::dense_rows(width, (0..features).map(len));
        let mut pattern = Pattern::new(self.shape, dense_rows).with_holes(has);
        for row in dense_rows..features {
            (0..width)
                .filter(|&column| has(row, column))
                .for_each(|column| pattern.push(row, column));
        }
        pattern
    }
}

/// A dual solver that stores only the non-zero weights. `None` if there are too many labels for
/// that.
pub(super) fn compact_dual(risk: &impl FiniteSum) -> Result<Option<WorkingSet>> {
    let shape = ExampleLosses::of(risk)?.shape;
    Ok((shape.width <= MAX_WIDTH).then(|| WorkingSet::new().compact(Pattern::new(shape, 0))))
}

//! Splits the examples into folds.

use crate::solver::Order;
use crate::task::TaskKind;
use crate::task::corpus::copies::Copies;

/// The fold of each example, at random. The rows of each class are spread evenly, and copies follow their originals.
pub(super) fn assign_folds(
    kind: TaskKind,
    first_labels: &[Option<usize>],
    copies: &Copies,
    (folds, seed): (usize, u64),
) -> Vec<usize> {
    let distinct = Vec::from_iter(copies.firsts());
    let shuffled = Order::new(distinct.len(), seed).shuffled();
    let mut order = Vec::from_iter(shuffled.into_iter().map(|place| distinct[place]));
    if kind != TaskKind::Sequence {
        order.sort_by_key(|&example| first_labels[example]);
    }
    let mut fold_of = vec![0; first_labels.len()];
    order.into_iter().enumerate().for_each(|(place, example)| fold_of[example] = place % folds);
    copies.originals.iter().map(|&original| fold_of[original]).collect()
}

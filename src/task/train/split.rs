//! Deals the examples into folds.

use crate::solver::Order;
use crate::task::TaskKind;

/// The fold of each example, at random. The rows of each class are spread evenly.
pub(super) fn deal(
    kind: TaskKind,
    first_labels: &[Option<usize>],
    folds: usize,
    seed: u64,
) -> Vec<usize> {
    let mut order = Order::new(first_labels.len(), seed).shuffled();
    if kind != TaskKind::Sequence {
        order.sort_by_key(|&example| first_labels[example]);
    }
    let mut fold_of = vec![0; order.len()];
    order.into_iter().enumerate().for_each(|(turn, example)| fold_of[example] = turn % folds);
    fold_of
}

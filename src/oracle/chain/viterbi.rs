//! The best path.
//!
//! One forward pass stores the score of the best prefix that ends in each (position, label). It
//! keeps no back-pointers, so it vectorises. A path is then read backwards from any fixed suffix.

use std::cell::Cell;

use super::lattice::Lattice;
use super::pruning;
use crate::oracle::Scored;
use crate::{Error, Result, scratch};

thread_local! {
    static PREFIXES: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

pub(super) fn best(lattice: Lattice) -> Result<Scored<Vec<usize>>> {
    scratch::with(&PREFIXES, |prefixes| fill(lattice, prefixes))
}

/// Writes the table of best prefixes, and returns the best path.
pub(super) fn fill(lattice: Lattice, prefixes: &mut Vec<f64>) -> Result<Scored<Vec<usize>>> {
    let Some(last) = lattice.len.checked_sub(1) else {
        return Ok(Scored::new(Vec::new(), 0.0));
    };
    prefixes.clear();
    prefixes.extend_from_slice(lattice.unary);
    if pruning::is_worthwhile(&lattice) {
        pruning::forward(&lattice, prefixes);
    } else {
        for t in 0..last {
            let (previous, next) = prefixes[t * lattice.labels..].split_at_mut(lattice.labels);
            let matrix = &lattice.transitions[lattice.matrix(t)];
            lattice.kernels.add_max_plus(previous, matrix, &mut next[..lattice.labels]);
        }
    }
    let endings = &prefixes[lattice.row(last)];
    let score = lattice.kernels.max(endings);
    if score == f64::NEG_INFINITY {
        return Err(Error::Infeasible);
    }
    let mut path = vec![0; lattice.len];
    path[last] = endings.iter().take_while(|&&ending| ending < score).count();
    for t in (0..last).rev() {
        path[t] = predecessor(&lattice, prefixes, t, path[t + 1]);
    }
    Ok(Scored::new(path, score))
}

/// The first label at `t` on a best path to `next` at `t + 1`. It repeats the forward pass's
/// additions in the same order, so it reproduces the stored maximum exactly.
#[inline]
pub(super) fn predecessor(lattice: &Lattice, prefixes: &[f64], t: usize, next: usize) -> usize {
    let state = (t + 1) * lattice.labels + next;
    let (target, unary) = (prefixes[state], lattice.unary[state]);
    let column = lattice.transitions[lattice.matrix(t)][next..].iter().step_by(lattice.labels);
    let ways = prefixes[lattice.row(t)].iter().zip(column);
    ways.take_while(|&(prefix, transition)| (prefix + transition) + unary < target).count()
}

//! Viterbi and lazy top-K Viterbi.
//!
//! One forward pass stores the score of the best prefix that ends in each (position, label). It
//! keeps no back-pointers, so it vectorises. A path is then read backwards from any fixed suffix.
//! Every other path differs from an earlier one by a *deviation*: it shares a suffix, takes
//! another label just before it, and goes on with the best prefix. The table gives the exact score
//! of each deviation, so only paths that are asked for are ever built.

use std::cell::Cell;

use super::lattice::Lattice;
use crate::oracle::shortlist::Shortlist;
use crate::oracle::{Ranking, Scored};
use crate::{Error, Result, scratch};

#[derive(Default)]
struct Buffers {
    prefixes: Vec<f64>,
    /// Transposed transitions, so that the ways into a label are adjacent.
    arrivals: Vec<f64>,
    /// What the last position arrives by: nothing follows it.
    zeros: Vec<f64>,
    deviations: Shortlist<Deviation>,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

#[derive(Clone, Copy)]
struct Deviation {
    /// The rank of the path whose suffix it shares.
    parent: usize,
    position: usize,
    label: usize,
}

pub(super) fn best(lattice: Lattice) -> Result<Scored<Vec<usize>>> {
    scratch::with(&BUFFERS, |buffers| viterbi(lattice, &mut buffers.prefixes))
}

pub(super) fn rank(lattice: Lattice, ranking: &mut Ranking<Vec<usize>>) -> Result<()> {
    scratch::with(&BUFFERS, |buffers| {
        let best = viterbi(lattice, &mut buffers.prefixes)?;
        if !ranking.offer(best.output, best.score) {
            return Ok(());
        }
        lattice.transpose(lattice.transitions, &mut buffers.arrivals);
        scratch::zeroed(&mut buffers.zeros, lattice.labels);
        buffers.deviations.clear();
        let mut free_positions = lattice.len;
        loop {
            queue_deviations(lattice, free_positions, ranking, buffers);
            let Some((score, next)) = buffers.deviations.pop() else { return Ok(()) };
            let mut path = ranking.outputs()[next.parent].output.clone();
            path[next.position] = next.label;
            // Before its own deviation the parent follows best prefixes, so a meeting is for good.
            for t in (0..next.position).rev() {
                let label = predecessor(lattice, &buffers.prefixes, t, path[t + 1]);
                if std::mem::replace(&mut path[t], label) == label {
                    break;
                }
            }
            if !ranking.offer(path, score) {
                return Ok(());
            }
            free_positions = next.position;
        }
    })
}

fn viterbi(lattice: Lattice, prefixes: &mut Vec<f64>) -> Result<Scored<Vec<usize>>> {
    let Some(last) = lattice.len.checked_sub(1) else {
        return Ok(Scored::new(Vec::new(), 0.0));
    };
    prefixes.clear();
    prefixes.extend_from_slice(lattice.unary);
    for t in 0..last {
        let (previous, next) = prefixes[t * lattice.labels..].split_at_mut(lattice.labels);
        lattice.kernels.add_max_plus(
            previous,
            &lattice.transitions[lattice.matrix(t)],
            &mut next[..lattice.labels],
        );
    }
    let endings = &prefixes[lattice.row(last)];
    let score = lattice.kernels.max(endings);
    if score == f64::NEG_INFINITY {
        return Err(Error::Infeasible);
    }
    let mut path = vec![0; lattice.len];
    path[last] = endings.iter().take_while(|&&ending| ending < score).count();
    for t in (0..last).rev() {
        path[t] = predecessor(lattice, prefixes, t, path[t + 1]);
    }
    Ok(Scored::new(path, score))
}

/// The first label at `t` on a best way into `next`. It repeats the forward pass's additions in
/// their order, so the stored maximum is met exactly.
#[inline]
fn predecessor(lattice: Lattice, prefixes: &[f64], t: usize, next: usize) -> usize {
    let state = (t + 1) * lattice.labels + next;
    let (target, unary) = (prefixes[state], lattice.unary[state]);
    let column = lattice.transitions[lattice.matrix(t)][next..].iter().step_by(lattice.labels);
    let ways = prefixes[lattice.row(t)].iter().zip(column);
    ways.take_while(|&(prefix, transition)| (prefix + transition) + unary < target).count()
}

/// Queues the useful deviations from the newest path, among its first `free_positions`.
fn queue_deviations(
    lattice: Lattice,
    free_positions: usize,
    ranking: &Ranking<Vec<usize>>,
    buffers: &mut Buffers,
) {
    let Buffers { prefixes, arrivals, zeros, deviations } = buffers;
    let parent = ranking.outputs().len() - 1;
    let Scored { output: path, score: path_score } = &ranking.outputs()[parent];
    deviations.follow(ranking);
    let mut to_beat = deviations.score_to_beat();
    for position in (0..free_positions).rev() {
        if to_beat >= *path_score {
            return;
        }
        let prefix = &prefixes[lattice.row(position)];
        let arrival = match path.get(position + 1) {
            Some(&next) => &arrivals[lattice.matrix(position)][lattice.row(next)],
            None => &zeros[..],
        };
        let taken = prefix[path[position]] + arrival[path[position]];
        let threshold = taken - (path_score - to_beat);
        // At most positions only the label that was taken comes close.
        if lattice.kernels.count_sums_above(prefix, arrival, threshold)
            <= usize::from(taken > threshold)
        {
            continue;
        }
        for (label, (prefix, arrival)) in prefix.iter().zip(arrival).enumerate() {
            let score = path_score - (taken - (prefix + arrival)).max(0.0);
            if score > to_beat && label != path[position] {
                deviations.push(score, Deviation { parent, position, label });
                to_beat = deviations.score_to_beat();
            }
        }
    }
}

//! Viterbi and lazy top-K Viterbi.
//!
//! One forward pass stores the score of the best prefix that ends in each (position, label). It
//! keeps no back-pointers, so it vectorises. A path is then read backwards from any fixed suffix.
//! Every other path differs from an earlier one by a *deviation*: it shares a suffix, takes
//! another label just before it, and goes on with the best prefix. The table gives the exact score
//! of each deviation, so only paths that are asked for are ever built.

use std::cell::Cell;
use std::ops::Range;

use super::lattice::Lattice;
use crate::oracle::shortlist::Shortlist;
use crate::oracle::{Ranking, Scored};
use crate::{Error, Result, scratch};

type Path = Scored<Vec<usize>>;

#[derive(Default)]
struct Buffers {
    prefixes: Vec<f64>,
    arrivals: Arrivals,
    /// For each path and position, what its best deviation there loses.
    regrets: Vec<f64>,
    /// Zeros around one −∞. A window of it hides any one label.
    hiding: Vec<f64>,
    deviations: Shortlist<Deviation>,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

#[derive(Clone, Copy)]
struct Deviation {
    /// The rank, in this search, of the path whose suffix it shares.
    parent: usize,
    position: usize,
    /// Without a label it stands for all at its position, and has the score of their best.
    label: Option<usize>,
}

/// Columns of the transitions, each copied when it is first needed, so that its entries are adjacent.
#[derive(Default)]
struct Arrivals {
    /// Zeros, by which the last position arrives, and then the columns.
    scores: Vec<f64>,
    /// Where each column starts, or 0.
    starts: Vec<usize>,
}

impl Arrivals {
    fn clear(&mut self, lattice: Lattice) {
        scratch::zeroed(&mut self.scores, lattice.labels);
        self.starts.clear();
        self.starts.resize(lattice.transitions.len() / lattice.labels, 0);
    }

    /// The scores of going from each label at `t` on along `path`.
    #[inline]
    fn of(&mut self, lattice: Lattice, path: &[usize], t: usize) -> &[f64] {
        let Some(&next) = path.get(t + 1) else { return &self.scores[..lattice.labels] };
        let start = &mut self.starts[usize::from(lattice.per_position) * t * lattice.labels + next];
        if *start == 0 {
            *start = self.scores.len();
            let rows = lattice.transitions[lattice.matrix(t)].chunks_exact(lattice.labels);
            self.scores.extend(rows.map(|row| row[next]));
        }
        &self.scores[*start..][..lattice.labels]
    }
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
        let (Lattice { len, labels, .. }, first) = (lattice, ranking.outputs().len() - 1);
        buffers.arrivals.clear(lattice);
        buffers.deviations.clear();
        scratch::zeroed(&mut buffers.hiding, 2 * labels)[labels] = f64::NEG_INFINITY;
        scratch::zeroed(&mut buffers.regrets, len);
        // The newest path may deviate before the end of this, and has its parent's regrets before the start.
        let mut changed = 0..len;
        loop {
            let paths = &ranking.outputs()[first..];
            buffers.deviations.follow(ranking);
            buffers.queue_positions(lattice, paths, changed);
            let Some((score, parent, position, label)) = buffers.pop(lattice, paths) else {
                return Ok(());
            };
            let mut path = paths[parent].output.clone();
            path[position] = label;
            changed = position..position;
            // Before its own deviation the parent follows best prefixes, so a meeting is for good.
            for t in (0..position).rev() {
                let label = predecessor(lattice, &buffers.prefixes, t, path[t + 1]);
                changed.start = t;
                if std::mem::replace(&mut path[t], label) == label {
                    break;
                }
            }
            if !ranking.offer(path, score) {
                return Ok(());
            }
            buffers.regrets.extend_from_within(parent * len..(parent + 1) * len);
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

impl Buffers {
    /// Updates the newest path's regrets where it has `changed`, and queues its positions up to there.
    fn queue_positions(&mut self, lattice: Lattice, paths: &[Path], changed: Range<usize>) {
        let (parent, labels) = (paths.len() - 1, lattice.labels);
        let Scored { output: path, score } = &paths[parent];
        let regrets = &mut self.regrets[parent * lattice.len..][..changed.end];
        for t in changed {
            let (prefix, arrival) =
                (&self.prefixes[lattice.row(t)], self.arrivals.of(lattice, path, t));
            let hiding = &self.hiding[labels - path[t]..][..labels];
            let runner_up = lattice.kernels.max_of_sums([prefix, arrival, hiding]);
            regrets[t] = ((prefix[path[t]] + arrival[path[t]]) - runner_up).max(0.0);
        }
        let mut to_beat = self.deviations.score_to_beat();
        for (position, regret) in regrets.iter().enumerate().rev() {
            if score - regret > to_beat {
                self.deviations.push(score - regret, Deviation { parent, position, label: None });
                to_beat = self.deviations.score_to_beat();
            }
        }
    }

    /// The score, parent, position and label of the best deviation.
    fn pop(&mut self, lattice: Lattice, paths: &[Path]) -> Option<(f64, usize, usize, usize)> {
        loop {
            let (score, Deviation { parent, position, label }) = self.deviations.pop()?;
            if let Some(label) = label {
                return Some((score, parent, position, label));
            }
            let Scored { output: path, score } = &paths[parent];
            let prefix = &self.prefixes[lattice.row(position)];
            let arrival = self.arrivals.of(lattice, path, position);
            let taken = prefix[path[position]] + arrival[path[position]];
            let mut to_beat = self.deviations.score_to_beat();
            for (label, (prefix, arrival)) in prefix.iter().zip(arrival).enumerate() {
                let score = score - (taken - (prefix + arrival)).max(0.0);
                if score > to_beat && label != path[position] {
                    self.deviations.push(score, Deviation { parent, position, label: Some(label) });
                    to_beat = self.deviations.score_to_beat();
                }
            }
        }
    }
}

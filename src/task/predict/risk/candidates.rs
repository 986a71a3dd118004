//! The chunks that are worth considering, each with its probability.

use super::roles::Roles;

/// Less likely chunks are left out, unless the best output has them.
pub(super) const LEAST_PROBABILITY: f64 = 0.01;

/// A chunk by its extent and type, whichever tags spell it.
#[derive(Clone, Copy)]
pub(super) struct CandidateChunk {
    pub start: usize,
    pub end: usize,
    pub kind: usize,
    pub probability: f64,
}

/// The likely chunks, ordered by their ends. They include the chunks of `best`, so some choice of
/// them is always an allowed sequence. `given_next` gives the probability of a label at an item,
/// given the next label.
pub(super) fn find(
    roles: &Roles,
    best: &[usize],
    marginals: &[f64],
    given_next: &dyn Fn(usize, usize, usize) -> f64,
) -> Vec<CandidateChunk> {
    let (len, width) = (best.len(), roles.num_labels());
    let (mut found, mut masses, mut earlier) = (Vec::new(), Vec::new(), Vec::new());
    let mut best_start = 0;
    for end in 1..=len {
        let last = end - 1;
        if last > 0 && !roles.continues(best[last - 1], best[last]) {
            best_start = last;
        }
        let best_ends = end == len || !roles.continues(best[last], best[end]);
        let best_kind = roles.kind(best[last]).filter(|_| best_ends);
        let row = &marginals[last * width..][..width];
        for (kind, labels) in roles.members.iter().enumerate() {
            let needed = (best_kind == Some(kind)).then_some(best_start);
            let total: f64 = labels.iter().map(|&label| row[label]).sum();
            if total < LEAST_PROBABILITY && needed.is_none() {
                continue;
            }
            // One step backwards within a chunk: from the probability mass of each label at `item`
            // to the masses at the item before.
            let step_back = |item: usize, masses: &[f64], earlier: &mut Vec<f64>| {
                earlier.clear();
                earlier.resize(labels.len(), 0.0);
                for (&next, mass) in labels.iter().zip(masses).filter(|(_, mass)| **mass > 0.0) {
                    for (&label, sum) in labels.iter().zip(&mut *earlier) {
                        if item > 0 && roles.continues(label, next) {
                            *sum += mass * given_next(item - 1, label, next);
                        }
                    }
                }
            };
            masses.clear();
            masses.extend(
                labels.iter().map(|label| marginals.get(end * width + label).unwrap_or(&0.0)),
            );
            step_back(end, &masses, &mut earlier);
            masses.clear();
            masses
                .extend(labels.iter().zip(&earlier).map(|(&label, on)| (row[label] - on).max(0.0)));
            // The probability that a chunk ends here and reaches back to `start`, or further.
            let mut reaching: f64 = masses.iter().sum();
            for start in (0..end).rev() {
                if reaching < LEAST_PROBABILITY && needed.is_none_or(|needed| start < needed) {
                    break;
                }
                step_back(start, &masses, &mut earlier);
                let further: f64 = earlier.iter().sum();
                let probability = (reaching - further).clamp(0.0, 1.0);
                if probability >= LEAST_PROBABILITY || needed == Some(start) {
                    found.push(CandidateChunk { start, end, kind, probability });
                }
                std::mem::swap(&mut masses, &mut earlier);
                reaching = further;
            }
        }
    }
    found
}

//! The least excess over all pairs, solving only those that no bound rules out.

use super::{Descent, ExcessRisk, PairBound, Tangent};
use crate::calibration::Witness;
use crate::calibration::rounding::ROUNDING;
use crate::calibration::setting::{Pair, Setting};
use crate::{Error, Result, parallel};

/// A pair is ruled out if it cannot improve on the best by this share.
const TOLERANCE: f64 = 1e-7;

/// The steps of each round. Between rounds, the most promising pair is solved.
const ROUNDS: [usize; 5] = [0, 4, 24, 150, 1000];
const PROBES: usize = 6;

/// Pairs that are solved side by side. It is fixed, so that no result depends on the threads.
const BATCH: usize = 4;

/// One surrogate's problem for a pair of labels.
pub trait PairProblem: Sync {
    /// The most pairs that are pursued once each has an estimate. Fewer than all gives an upper
    /// bound.
    const PURSUED: usize = usize::MAX;

    fn setting(&self) -> &Setting;

    fn objective(&self, prediction: usize) -> impl ExcessRisk;

    /// A tangent that needs no distribution, and its slope.
    fn first_tangent(&self, pair: Pair, eps: f64) -> (Tangent, Vec<f64>);

    fn solve(&self, pair: Pair, eps: f64) -> Result<Solved>;
}

/// A witness, and a lower bound on the excess of any witness, proved by duality.
pub struct Solved {
    pub witness: Witness,
    pub bound: f64,
}

/// Up to `steps` steps on one pair, which end once its bound exceeds `enough`.
pub fn screen<'a>(
    problem: &impl PairProblem,
    pair: Pair,
    eps: f64,
    surpluses: &'a [f64],
    steps: usize,
    enough: f64,
) -> Result<Descent<'a>> {
    let (tangent, slope) = problem.first_tangent(pair, eps);
    let mut descent = Descent::from_tangent(tangent, &slope, surpluses)?;
    descent.run(&mut problem.objective(pair.prediction), steps, PROBES, enough)?;
    Ok(descent)
}

/// Keeps each pair's bound from one ε to the next, which is larger.
pub struct PairSearch<'a, P> {
    problem: &'a P,
    /// Each pair's certificate and the ε at which it was found, in the order of the setting's
    /// pairs.
    certificates: Vec<(PairBound, f64)>,
    winner: usize,
}

#[derive(Clone, Copy)]
struct Open {
    index: usize,
    bound: f64,
    estimate: f64,
}

struct Best {
    index: usize,
    witness: Witness,
    floor: f64,
    /// The lowest bound of a pair that was solved.
    bound: f64,
}

impl Best {
    /// A pair whose bound exceeds this is of no interest.
    fn target(&self) -> f64 {
        let excess = self.witness.excess_surrogate_risk;
        let target = (1.0 - TOLERANCE) * excess;
        if target <= self.floor { f64::NEG_INFINITY } else { target }
    }
}

impl<'a, P: PairProblem> PairSearch<'a, P> {
    pub fn new(problem: &'a P) -> Self {
        Self {
            problem,
            certificates: vec![Default::default(); problem.setting().pairs.len()],
            winner: 0,
        }
    }

    /// The worst case at `eps`. The search ends if it meets `floor`, a known lower bound.
    pub fn least(&mut self, eps: f64, floor: f64) -> Result<Solved> {
        let setting = self.problem.setting();
        let pairs = setting.pairs_reaching(eps);
        let index = if self.winner < pairs.len() { self.winner } else { 0 };
        let Solved { witness, bound } =
            self.problem.solve(*pairs.get(index).ok_or(Error::Infeasible)?, eps)?;
        let mut best = Best { index, witness, floor, bound };

        // Rounding the surpluses may have moved either ε.
        let slack = 2.0 * ROUNDING * setting.max_loss;
        let carried = |(index, &(certificate, then)): (usize, &(PairBound, f64))| Open {
            index,
            bound: certificate.raised((eps - then - slack).max(0.0)).bound(),
            estimate: 0.0,
        };
        let mut open: Vec<Open> =
            self.certificates[..pairs.len()].iter().enumerate().map(carried).collect();
        open.swap_remove(index);
        for steps in ROUNDS {
            open.retain(|pair| pair.bound <= best.target());
            self.refine(&mut open, eps, steps, best.target())?;
            open.retain(|pair| pair.bound <= best.target());
            open.sort_by(|a, b| b.estimate.total_cmp(&a.estimate).then(b.index.cmp(&a.index)));
            open.drain(..if steps > 0 { open.len().saturating_sub(P::PURSUED) } else { 0 });
            let promising = open.pop_if(|pair| pair.estimate < best.target());
            self.solve_all(promising.as_slice(), eps, &mut best)?;
        }
        while !open.is_empty() {
            let mut batch = open.split_off(open.len().saturating_sub(BATCH));
            batch.retain(|pair| pair.bound <= best.target());
            self.solve_all(&batch, eps, &mut best)?;
        }
        self.winner = best.index;
        // Every other pair was ruled out by a bound above the target, unless some were not pursued.
        let bound = if pairs.len() <= P::PURSUED { best.bound.min(best.target()) } else { 0.0 };
        Ok(Solved { witness: best.witness, bound: bound.max(floor) })
    }

    fn refine(&mut self, open: &mut [Open], eps: f64, steps: usize, target: f64) -> Result<()> {
        let (problem, setting) = (self.problem, self.problem.setting());
        let refine = |open: &mut Open| {
            let pair = setting.pairs[open.index];
            let surpluses = setting.surpluses(pair, eps);
            let Descent { certificate, value, .. } =
                screen(problem, pair, eps, &surpluses, steps, target)?;
            let is_better = certificate.bound() > open.bound;
            (open.bound, open.estimate) = (open.bound.max(certificate.bound()), value);
            Ok(is_better.then_some((open.index, certificate)))
        };
        let better = parallel::try_map(open.iter_mut(), refine)?;
        better
            .into_iter()
            .flatten()
            .for_each(|(index, certificate)| self.certificates[index] = (certificate, eps));
        Ok(())
    }

    fn solve_all(&self, open: &[Open], eps: f64, best: &mut Best) -> Result<()> {
        let solve = |open: &Open| self.problem.solve(self.problem.setting().pairs[open.index], eps);
        let solved: Vec<Solved> = parallel::try_map(open, solve)?;
        for (open, Solved { witness, bound }) in open.iter().zip(solved) {
            best.bound = best.bound.min(bound.max(open.bound));
            if witness.excess_surrogate_risk < best.witness.excess_surrogate_risk {
                (best.index, best.witness) = (open.index, witness);
            }
        }
        Ok(())
    }
}

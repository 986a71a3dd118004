//! The dual problem. A transport *plan* moves each truth's probability onto outputs. It is
//! *balanced* if that leaves the mean of every score vector in the space unchanged.
//!
//! The value of a plan is its mean margin plus Ω. For a balanced plan that is a lower bound on the
//! least risk, and the best plan attains it. So each witness here comes with a plan, whose balance
//! is checked.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1};

use super::form::{Bonus, Form, support};
use crate::calibration::conic::{Program, Solution};
use crate::calibration::margin::Margin;
use crate::calibration::search::repair;
use crate::{Error, Result};

/// A plan proves that scores are optimal only if its imbalance is at most this.
const IMBALANCE: f64 = 1e-9;

/// Outputs this near the hinge's maximum, in units, attain it.
const TIE: f64 = 1e-8;

/// The solver leaves residues in place of zeros. A probability below this counts as zero.
const RESIDUE: f64 = 1e-7;

impl Form {
    /// Requires that the net `flows` into the outputs, each a sum of terms, are balanced. The
    /// multipliers of the first constraints are the best scores, up to their sign.
    fn balance(&self, program: &mut Program, flows: Vec<Vec<(usize, f64)>>) {
        let Some(span) = &self.span else {
            return flows.into_iter().for_each(|flow| program.equal(flow, 0.0));
        };
        let totals = program.variables(self.len(), 0.0, 0.0);
        for (total, flow) in totals.clone().zip(flows) {
            program.equal(flow.into_iter().chain([(total, -1.0)]), 0.0);
        }
        for column in span.columns() {
            program.equal(totals.clone().zip(column.to_vec()), 0.0);
        }
    }

    /// The largest entry of the gradient that these net `flows` leave.
    fn imbalance(&self, flows: Array1<f64>) -> f64 {
        self.within_span(flows).fold(0.0, |largest, flow| flow.abs().max(largest))
    }

    /// A program that maximises the value of a balanced plan. Its first variables are the
    /// probabilities of the labels, of which only `truths` are used. Also returns the variables of
    /// each group's row of the plan, and the index of the first balance constraint.
    fn plan(&self, truths: &[usize]) -> (Program, Vec<Range<usize>>, usize) {
        let (len, mut rows) = (self.len(), Vec::new());
        let (mut program, mut flows) = (Program::new(len), vec![Vec::new(); len]);
        for group in self.groups(truths) {
            let [row, mass] = [len, 1].map(|count| program.variables(count, 0.0, 0.0));
            let sum = |variables: Vec<usize>| {
                variables.into_iter().map(|variable| (variable, 1.0)).chain([(mass.start, -1.0)])
            };
            program.equal(sum(group.to_vec()), 0.0);
            program.equal(sum(row.clone().collect()), 0.0);
            group.iter().for_each(|&truth| flows[truth].push((truth, -1.0)));
            for (output, weight) in row.clone().enumerate() {
                program.linear[weight] = -self.margins[[group[0], output]];
                flows[output].push((weight, 1.0));
            }
            self.add_bonus(&mut program, row.clone(), mass.start);
            rows.push(row);
        }
        let index = program.num_constraints();
        self.balance(&mut program, flows);
        (program, rows, index)
    }

    /// Subtracts mass·Ω(row/mass), and keeps the row from being negative.
    fn add_bonus(&self, program: &mut Program, row: Range<usize>, mass: usize) {
        match self.bonus {
            Bonus::Outputs(Margin::Entropy(mu)) => {
                let costs = program.variables(row.len(), mu, 0.0);
                return costs
                    .zip(row)
                    .for_each(|(cost, at)| program.relative_entropy(cost, at, mass));
            }
            Bonus::Outputs(Margin::Hinge) => {}
            Bonus::Outputs(Margin::L2(mu)) => {
                let cost = program.variables(1, mu / 2.0, 0.0).start;
                program.linear[mass] -= mu / 2.0;
                program.square_over(cost, row.clone(), mass);
            }
            // The projection loss has a single group, whose mass is 1.
            Bonus::Parts(ref rows) => {
                for (mean, column) in program.variables(rows.ncols(), 0.0, 1.0).zip(rows.columns())
                {
                    program.equal(row.clone().zip(column.to_vec()).chain([(mean, -1.0)]), 0.0);
                }
            }
        }
        row.for_each(|weight| program.at_least([(weight, 1.0)], 0.0));
    }

    /// A lower bound on the least risk under `distribution`.
    pub fn least_risk(&self, distribution: &[f64]) -> Result<f64> {
        let mut flows = -&ArrayView1::from(distribution);
        if self.fits_any() || matches!(self.bonus, Bonus::Parts(_)) {
            return Ok(self.unit * self.bonus_of(&-flows));
        }
        let truths = support(distribution);
        let (mut program, rows, balance) = self.plan(&truths);
        (0..).zip(distribution).for_each(|(truth, &share)| program.equal([(truth, 1.0)], share));
        let Solution { minimiser, multipliers } = program.solve(true)?;
        let (solution, mut collected) = (minimiser.ok_or(Error::Infeasible)?, 0.0);
        for (group, row) in self.groups(&truths).zip(rows) {
            let share: f64 = group.iter().map(|&truth| distribution[truth]).sum();
            let weights = Array1::from_iter(solution[row].iter().map(|x| x.max(f64::MIN_POSITIVE)));
            let weights = &weights / weights.sum();
            collected +=
                share * (weights.dot(&self.margins.row(group[0])) + self.bonus_of(&weights));
            flows.scaled_add(share, &weights);
        }
        // Subtract the most that the best scores could gain from the remaining imbalance.
        let best = ArrayView1::from(&multipliers[balance..][..self.len()]);
        Ok(self.unit * (collected - (self.within_span(flows) * best).abs().sum()))
    }

    /// Among the distributions whose mean surplus is not negative, the one under which `scores`
    /// have the least excess.
    pub fn least_excess_distribution(&self, scores: &[f64], surpluses: &[f64]) -> Result<Vec<f64>> {
        let largest = surpluses.iter().fold(0.0, |largest, surplus| surplus.max(largest));
        let counts = |label: &usize| largest > 0.0 || surpluses[*label] == 0.0;
        let truths = Vec::from_iter((0..self.len()).filter(counts));
        let (mut program, ..) = self.plan(&truths);
        for (label, value) in self.values(scores).into_iter().enumerate() {
            program.linear[label] = value / self.unit;
            match counts(&label) {
                true => program.at_least([(label, 1.0)], 0.0),
                false => program.equal([(label, 1.0)], 0.0),
            }
        }
        program.equal(truths.iter().map(|&truth| (truth, 1.0)), 1.0);
        if largest > 0.0 {
            let widest = surpluses.iter().fold(largest, |widest, surplus| widest.max(-surplus));
            program.at_least((0..).zip(surpluses.iter().map(|surplus| surplus / widest)), 0.0);
        }
        Ok(cleaned(&program.solve_feasible()?[..self.len()], surpluses))
    }

    /// Of the distributions for which `scores` are the best, that with the largest mean `gains`.
    ///
    /// Scores are optimal for a distribution if the plan that moves each truth to its maximiser p
    /// is balanced.
    pub fn worst_distribution(&self, scores: &[f64], gains: &[f64]) -> Result<Vec<f64>> {
        let (truths, mut moves) = (Vec::from_iter(0..self.len()), Vec::new());
        for group in self.groups(&truths) {
            for weights in self.maximisers(scores, group[0]) {
                moves.extend(group.iter().map(|&truth| (truth, &weights - self.certain(truth))));
            }
        }
        let flows = Array2::from_shape_fn((self.len(), moves.len()), |(to, by)| moves[by].1[to]);
        let mut program = Program::new(moves.len());
        program.linear = moves.iter().map(|(truth, _)| -gains[*truth]).collect();
        program.simplex(moves.len());
        let terms = |flow: ArrayView1<f64>| (0..).zip(flow.to_vec()).collect();
        self.balance(&mut program, flows.rows().into_iter().map(terms).collect());
        let shares =
            repair(program.solve_feasible()?[..moves.len()].to_vec(), &vec![0.0; moves.len()]);
        if self.imbalance(flows.dot(&ArrayView1::from(&shares))) > IMBALANCE {
            return Err(Error::Infeasible);
        }
        let mut distribution = vec![0.0; self.len()];
        moves.iter().zip(shares).for_each(|((truth, _), share)| distribution[*truth] += share);
        Ok(distribution)
    }

    /// The distributions p that attain the maximum. Only the plain hinge can have several.
    fn maximisers(&self, scores: &[f64], truth: usize) -> Vec<Array1<f64>> {
        let (weights, augmented) = (self.weights(scores, truth), self.augmented(scores, truth));
        let Bonus::Outputs(Margin::Hinge) = self.bonus else { return vec![weights] };
        let least = weights.dot(&augmented) - TIE;
        (0..self.len()).filter(|&at| augmented[at] >= least).map(|at| self.certain(at)).collect()
    }
}

/// A solver's distribution with its residues removed, repaired so that its mean surplus is not
/// negative.
pub(super) fn cleaned(shares: &[f64], surpluses: &[f64]) -> Vec<f64> {
    repair(
        shares.iter().map(|&share| if share < RESIDUE { 0.0 } else { share }).collect(),
        surpluses,
    )
}

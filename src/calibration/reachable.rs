//! The predictions that some scores make, and the approximation error due to the others.

use ndarray::Array2;

use super::conic::Program;
use super::search::repair;
use super::{LossMatrix, ScoreSpace};
use crate::{Result, parallel};

/// Two rows of an orthonormal basis are the same if they are nearer than this.
const SAME_ROW: f64 = 1e-10;

/// The least margin that counts as positive, for coefficients of at most 1 in an orthonormal basis.
const LEAD: f64 = 1e-8;

pub(super) fn predictions(space: &ScoreSpace) -> Result<Vec<usize>> {
    let all = 0..space.num_predictions();
    if space.is_free() {
        return Ok(all.collect());
    }
    let check = |label| Ok(is_reachable(space.orthonormal(), label)?.then_some(label));
    parallel::map(all, check).into_iter().filter_map(Result::transpose).collect()
}

/// Whether some scores put `label` above all earlier labels, and below no later one.
fn is_reachable(basis: &Array2<f64>, label: usize) -> Result<bool> {
    let (row, rank) = (basis.row(label), basis.ncols());
    let leads = &row - basis;
    let rivals = (0..).zip(leads.rows()).filter(|(_, lead)| lead.dot(lead).sqrt() > SAME_ROW);
    let rivals: Vec<(usize, _)> = rivals.collect();
    if rivals.iter().filter(|(other, _)| *other < label).count() < label {
        return Ok(false);
    }
    if label == 0 || rivals.iter().all(|(_, lead)| lead.dot(&row) > LEAD) {
        return Ok(true);
    }
    // The variables are the coefficients, and then the margin over the earlier labels.
    let mut program = Program::new(rank + 1);
    program.linear[rank] = -1.0;
    for (other, lead) in rivals {
        program
            .at_least((0..).zip(lead.to_vec()).chain((other < label).then_some((rank, -1.0))), 0.0);
    }
    for coefficient in 0..rank {
        [1.0, -1.0].into_iter().for_each(|sign| program.at_least([(coefficient, sign)], -1.0));
    }
    Ok(program.solve_feasible()?[rank] > LEAD)
}

/// For each prediction, the distribution under which it has the least risk by the widest margin.
/// The vector is empty if no distribution makes it the first prediction with the least risk.
pub(super) fn clearest_distributions(loss: &LossMatrix) -> Result<Vec<Vec<f64>>> {
    let (values, labels) = (loss.values() / loss.max().max(f64::MIN_POSITIVE), loss.num_labels());
    // The variables are the distribution, and then the margin over the rivals before `end`.
    let leading = |prediction: usize, end: usize| {
        let (leads, mut program) = (&values - &values.row(prediction), Program::new(labels + 1));
        program.linear[labels] = -1.0;
        program.simplex(labels);
        program.at_least([(labels, -1.0)], -1.0);
        for (rival, lead) in leads.rows().into_iter().enumerate() {
            let counts =
                rival < prediction || rival < end && lead.iter().any(|entry| entry.abs() > LEAD);
            program.at_least((0..).zip(lead.to_vec()).chain(counts.then_some((labels, -1.0))), 0.0);
        }
        let solution = program.solve(false)?.minimiser.filter(|variables| variables[labels] > LEAD);
        Ok(solution.map(|variables| repair(variables[..labels].to_vec(), &vec![0.0; labels])))
    };
    let clearest = |prediction| match leading(prediction, values.nrows())? {
        Some(distribution) => Ok(distribution),
        None => leading(prediction, prediction).map(Option::unwrap_or_default),
    };
    parallel::try_map(0..values.nrows(), clearest)
}

/// The most by which the best reachable prediction can lose to the best of all.
pub(super) fn approximation_error(loss: &LossMatrix, reachable: &[usize]) -> Result<f64> {
    let (values, labels, scale) = (loss.values(), loss.num_labels(), loss.max());
    let regret = |missing: usize| {
        let regrets: Vec<_> =
            reachable.iter().map(|&other| &values.row(other) - &values.row(missing)).collect();
        if regrets.iter().any(|regret| regret.iter().all(|&entry| entry <= 0.0)) {
            return Ok(0.0);
        }
        let mut program = Program::new(labels + 1);
        program.linear[labels] = -1.0;
        program.simplex(labels);
        for regret in &regrets {
            program.at_least((0..).zip(regret / scale).chain([(labels, -1.0)]), 0.0);
        }
        Ok(scale * super::rounding::above_rounding(program.solve_feasible()?[labels], 1.0))
    };
    Ok(parallel::try_map(0..loss.num_predictions(), regret)?.into_iter().fold(0.0, f64::max))
}

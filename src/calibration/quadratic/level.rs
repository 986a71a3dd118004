//! The most excess task risk of the best scores: a linear program for each pair that no bound rules
//! out.

use ndarray::Array1;

use super::QuadraticAnalysis;
use crate::calibration::conic::{Program, Solution};
use crate::calibration::rounding::{ROUNDING, above_rounding};
use crate::calibration::search::{repair, screen};
use crate::calibration::setting::Pair;
use crate::calibration::{Exactness, Level, Witness};
use crate::{Result, parallel};

const STEPS: usize = 100;

/// A level is exact if no pair's bound exceeds it by this share of the largest loss.
const TOLERANCE: f64 = 1e-6;

/// The level rises fastest at first, so batches start small.
const FIRST_BATCH: usize = 2;
const LARGEST_BATCH: usize = 64;

pub(super) fn find(problem: &QuadraticAnalysis) -> Result<Level> {
    let (setting, mut level) = (&problem.setting, Level::new(Exactness::Exact, None));
    let (mut pairs, mut batch_size, mut ceiling) = (&setting.pairs[..], FIRST_BATCH, 0f64);
    while !problem.contains_loss && !pairs.is_empty() {
        let batch;
        (batch, pairs) = pairs.split_at(batch_size.min(pairs.len()));
        batch_size = LARGEST_BATCH.min(batch_size + 1);
        let above = level.value + 10.0 * ROUNDING * setting.max_loss;
        let exceed = |&pair: &Pair| {
            let surpluses = setting.surpluses(pair, above);
            if pair.reach < above
                || screen(problem, pair, above, &surpluses, STEPS, 0.0)?.certificate.bound() > 0.0
            {
                return Ok((None, 0.0));
            }
            solve(problem, pair)
        };
        for (witness, bound) in parallel::try_map(batch.iter(), exceed)? {
            ceiling = ceiling.max(bound);
            if witness.as_ref().is_some_and(|witness| {
                above_rounding(witness.excess_task_risk, setting.max_loss) > level.value
            }) {
                level = Level::new(Exactness::Exact, witness);
            }
        }
    }
    if ceiling > level.value + TOLERANCE * setting.max_loss {
        level.kind = Exactness::LowerBound;
    }
    Ok(level)
}

/// The pair's worst case, and a proved upper bound on its excess task risk. There is no case if the
/// solver finds no best scores that make the pair's prediction.
fn solve(problem: &QuadraticAnalysis, pair: Pair) -> Result<(Option<Witness>, f64)> {
    let (setting, rows) = (&problem.setting, &problem.rows);
    let regrets = Array1::from_iter(setting.regrets(pair)) / setting.max_loss;
    let mut program = Program::new(rows.ncols());
    program.linear = (-&regrets).to_vec();
    program.simplex(rows.ncols());
    let leads = rows
        .rows()
        .into_iter()
        .map(|rival| (&rival - &rows.row(pair.prediction)) / setting.max_loss);
    let (first, leads) =
        (program.num_constraints(), leads.filter(|lead| lead.iter().any(|&entry| entry < -1e-12)));
    let leads = Vec::from_iter(leads);
    leads.iter().for_each(|lead| program.at_least((0..).zip(lead.iter().copied()), 0.0));
    let Solution { minimiser, multipliers } = program.solve(false)?;

    // Under any distribution that leads to the prediction, a non-negative combination of its
    // margins has a non-negative mean. The multipliers give such a combination.
    let mut mixture = Array1::zeros(rows.ncols());
    leads
        .iter()
        .zip(&multipliers[first..])
        .for_each(|(lead, multiplier)| mixture.scaled_add(multiplier.max(0.0), lead));
    let highest =
        |values: &Array1<f64>| values.fold(f64::NEG_INFINITY, |top, &value| top.max(value));
    let Some(solution) = minimiser else {
        return Ok((None, if highest(&mixture) < 0.0 { 0.0 } else { pair.reach }));
    };
    let distribution = repair(solution, &vec![0.0; rows.ncols()]);
    let scores = problem.best_scores(&distribution).to_vec();
    let witness = setting.witness(pair.prediction, scores, distribution, 0.0);
    Ok((Some(witness), setting.max_loss * highest(&(regrets + mixture))))
}

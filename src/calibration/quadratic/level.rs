//! The most excess task risk of the best scores: a linear program for each pair that no bound rules out.

use rayon::prelude::*;

use super::Quadratic;
use crate::Result;
use crate::calibration::conic::Program;
use crate::calibration::rounding::{ROUNDING, above_rounding};
use crate::calibration::search::{repair, screen};
use crate::calibration::setting::Pair;
use crate::calibration::{Exactness, Level, Witness};

const STEPS: usize = 100;

/// The level rises fastest at first, so batches start small.
const FIRST_BATCH: usize = 2;
const LARGEST_BATCH: usize = 64;

pub(super) fn find(problem: &Quadratic) -> Result<Level> {
    let (setting, mut level) = (&problem.setting, Level::new(Exactness::Exact, None));
    let (mut pairs, mut batch_size) = (&setting.pairs[..], FIRST_BATCH);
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
                return Ok(None);
            }
            solve(problem, pair)
        };
        for witness in
            batch.par_iter().map(exceed).collect::<Result<Vec<_>>>()?.into_iter().flatten()
        {
            if above_rounding(witness.excess_task_risk, setting.max_loss) > level.value {
                level = Level::new(Exactness::Exact, Some(witness));
            }
        }
    }
    Ok(level)
}

/// `None` if no best scores make the pair's prediction.
fn solve(problem: &Quadratic, pair: Pair) -> Result<Option<Witness>> {
    let (setting, rows) = (&problem.setting, &problem.rows);
    let mut program = Program::new(rows.ncols());
    program.linear = setting.regrets(pair).map(|regret| -regret / setting.max_loss).collect();
    program.simplex(rows.ncols());
    for rival in rows.rows() {
        let lead = (&rival - &rows.row(pair.prediction)) / setting.max_loss;
        if lead.iter().any(|&entry| entry < -1e-12) {
            program.at_least((0..).zip(lead), 0.0);
        }
    }
    Ok(program.solve()?.map(|solution| {
        let distribution = repair(solution, &vec![0.0; rows.ncols()]);
        setting.witness(
            pair.prediction,
            problem.best_scores(&distribution).to_vec(),
            distribution,
            0.0,
        )
    }))
}

//! The state, and the parts that several solvers share.

use ndarray::Array2;
use serde_bytes::ByteBuf;

use super::{Saved, impossible, is_amount, require};
use crate::file::packed::Packed;
use crate::problem::{Basis, OracleCalls};
use crate::solver::TrainState;
use crate::solver::checkpoint::v1;
use crate::solver::control::metric::Metric;
use crate::solver::control::monitor::Stall;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::run::certificate::Certificate;
use crate::solver::run::limits::Limits;
use crate::solver::run::order::Order;
use crate::solver::run::pacing::Pacing;
use crate::solver::run::state::{ExecutorRecord, Plan, Results};
use crate::weights::rotation::Rotation;

by_field!(OracleCalls => OracleCalls { max, top_k, exp, other, capped } check |calls: &OracleCalls| {
    [calls.max, calls.top_k, calls.exp, calls.other].iter().all(|&count| count < u64::MAX / 8)
});
by_field!(Limits => Limits {} same { max_passes, max_iters, tolerance, target_cost } fresh { interrupt, batch });
by_field!(Stall => Stall { evaluations, last_progress, last_shrinking } same { gap }
    check |stall: &Stall| stall.last_progress.max(stall.last_shrinking) <= stall.evaluations);
by_field!(Certificate => Certificate { slope } same { offset });
by_field!(Pacing => Pacing {} same { next_evaluation, guessed_gap, correction });
by_field!(Order => Order { len } same { generator });
by_field!(RowSteps => RowSteps { group_of_row } same { factors, is_bounded, typical_factor, rows_per_item }
check |rows: &RowSteps| {
    let is_group = |&group: &u8| usize::from(group) < rows.factors.len();
    rows.group_of_row.iter().all(is_group) && rows.is_bounded.len() == rows.factors.len()
});

impl Saved<Metric> for Option<v1::Metric> {
    fn save(Metric { basis, rounds, .. }: &Metric) -> Self {
        Some(v1::Metric {
            rotation: Saved::save(&basis.rotation),
            width: basis.width,
            rounds: *rounds,
        })
    }

    /// A run from before there were metrics keeps its rows' factors.
    fn restore(self) -> crate::Result<Metric> {
        let Some(v1::Metric { rotation, width, rounds }) = self else {
            return Ok(Metric::default());
        };
        let basis = Basis { rotation: rotation.restore()?, width, features: None };
        Ok(Metric { basis, rounds: rounds.restore()?, usage: None })
    }
}

impl Saved<Rotation> for v1::Rotation {
    fn save(Rotation { rows, left, right }: &Rotation) -> Self {
        let [left, right] =
            [left, right].map(|matrix| Packed::new(&Vec::from_iter(matrix.iter().copied())));
        Self { rows: rows.clone(), left, right }
    }

    fn restore(self) -> crate::Result<Rotation> {
        let (left, right): (Vec<f64>, Vec<f64>) = (self.left.restore()?, self.right.restore()?);
        let shape = (self.rows.len(), left.len() / self.rows.len().max(1));
        let [left, right] =
            [left, right].map(|entries| Array2::from_shape_vec(shape, entries).ok());
        let rotation =
            left.zip(right).map(|(left, right)| Rotation { rows: self.rows, left, right });
        rotation
            .filter(|rotation| rotation.rows.is_sorted_by(|a, b| a < b))
            .ok_or_else(|| impossible("Rotation"))
    }
}

impl Saved<Vec<u8>> for ByteBuf {
    fn save(live: &Vec<u8>) -> Self {
        live.clone().into()
    }

    fn restore(self) -> crate::Result<Vec<u8>> {
        Ok(self.into_vec())
    }
}

impl Saved<TrainState> for v1::TrainState {
    fn save(TrainState { limits, results, plan, stall, executor }: &TrainState) -> Self {
        Self {
            param: Saved::save(&results.param),
            best_param: Saved::save(&results.best_param),
            cost: results.cost,
            best_cost: results.best_cost,
            lower_bound: results.lower_bound,
            is_non_negative: results.is_non_negative,
            no_bound: results.no_bound,
            doubt: results.doubt,
            passes: results.passes,
            limits: Saved::save(limits),
            next_passes: plan.next_passes,
            is_pending: plan.is_pending,
            is_shortened: plan.is_shortened,
            iter: executor.iter,
            last_best_iter: results.last_best_iter,
            stall: Saved::save(stall),
            counts: executor.counts.clone().into_iter().collect(),
            time: executor.time,
            status: executor.status.clone(),
        }
    }

    fn restore(self) -> crate::Result<TrainState> {
        let Self { cost, best_cost, last_best_iter, lower_bound, passes, .. } = self;
        let Self { next_passes, is_pending, is_shortened, time, status, .. } = self;
        require(is_amount(passes), "TrainState")?;
        let (param, best_param) = (self.param.restore()?, self.best_param.restore()?);
        let (iter, counts) = (self.iter.restore()?, self.counts.into_iter().collect());
        Ok(TrainState {
            limits: self.limits.restore()?,
            results: Results {
                param,
                best_param,
                cost,
                best_cost,
                last_best_iter,
                lower_bound,
                is_non_negative: self.is_non_negative,
                no_bound: self.no_bound,
                doubt: self.doubt,
                pattern: None,
                passes,
            },
            plan: Plan { next_passes, is_pending, is_shortened },
            stall: self.stall.restore()?,
            executor: ExecutorRecord { iter, counts, time, status },
        })
    }
}

serde_through!(TrainState => TrainState);

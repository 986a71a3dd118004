//! The state, and the parts that several solvers share.

use serde_bytes::ByteBuf;

use super::{Saved, is_amount, require};
use crate::problem::OracleCalls;
use crate::solver::TrainState;
use crate::solver::checkpoint::v1;
use crate::solver::control::monitor::Stall;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::run::certificate::Certificate;
use crate::solver::run::limits::Limits;
use crate::solver::run::order::Order;
use crate::solver::run::pacing::Pacing;

by_field!(OracleCalls => OracleCalls { max, top_k, exp, other, capped } check |calls: &OracleCalls| {
    [calls.max, calls.top_k, calls.exp, calls.other].iter().all(|&count| count < u64::MAX / 8)
});
by_field!(Limits => Limits {} same { max_passes, max_iters, tolerance, target_cost } fresh { interrupt });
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

impl Saved<Vec<u8>> for ByteBuf {
    fn save(live: &Vec<u8>) -> Self {
        live.clone().into()
    }

    fn restore(self) -> crate::Result<Vec<u8>> {
        Ok(self.into_vec())
    }
}

impl Saved<TrainState> for v1::TrainState {
    fn save(state: &TrainState) -> Self {
        Self {
            param: Saved::save(&state.param),
            best_param: Saved::save(&state.best_param),
            cost: state.cost,
            best_cost: state.best_cost,
            lower_bound: state.lower_bound,
            passes: state.passes,
            limits: Saved::save(&state.limits),
            next_passes: state.next_passes,
            is_pending: state.is_pending,
            is_shortened: state.is_shortened,
            iter: state.iter,
            last_best_iter: state.last_best_iter,
            stall: Saved::save(&state.stall),
            counts: state.counts.clone().into_iter().collect(),
            time: state.time,
            status: state.status.clone(),
        }
    }

    fn restore(self) -> crate::Result<TrainState> {
        require(is_amount(self.passes), "TrainState")?;
        Ok(TrainState {
            param: self.param.restore()?,
            best_param: self.best_param.restore()?,
            cost: self.cost,
            best_cost: self.best_cost,
            lower_bound: self.lower_bound,
            passes: self.passes,
            limits: self.limits.restore()?,
            next_passes: self.next_passes,
            is_pending: self.is_pending,
            is_shortened: self.is_shortened,
            iter: self.iter.restore()?,
            last_best_iter: self.last_best_iter,
            stall: self.stall.restore()?,
            counts: self.counts.into_iter().collect(),
            time: self.time,
            status: self.status,
        })
    }
}

serde_through!(TrainState => TrainState);

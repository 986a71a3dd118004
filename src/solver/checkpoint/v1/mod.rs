//! The saved form. It is frozen: no field may be renamed, retyped, moved or removed.
//!
//! Format version 2 is version 1 with the fields after `later`, which an older reader must not skip.
//! The names are those in the files, so some differ from the live ones. The public enums and
//! argmin's types appear as they are, since their names are fixed by the public API.

mod identity;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::time::Duration;

use argmin::core::TerminationStatus;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub(crate) use identity::{ClassWeights, Options, Problem};

use crate::file::packed::Packed;
use crate::problem::Doubt;
use crate::solver::{Averaging, InnerAccuracy, InnerStop, NoBound, Schedule, StepRule, WarmStart};

/// Declares structs that are saved with all of their fields, by name and in this order. Those after
/// `later` are missing from older files.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident $(<$($generic:ident),+>)? { $($field:ident: $type:ty,)+ }
        $(+ later { $($later:ident: $later_type:ty,)+ })?)+) => {$(
        $(#[$doc])*
        #[derive(Serialize, Deserialize)]
        pub(crate) struct $name $(<$($generic),+>)? {
            $(pub $field: $type,)+
            $($(#[serde(default)] pub $later: $later_type,)+)?
        }
    )+};
}

/// The first value in a file. The second is the solver with its state.
#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    /// The text of a [`Problem`], or nothing.
    pub problem: String,
    /// The user's own, or the text of [`Options`].
    pub tag: String,
    pub calls: OracleCalls,
    /// A [`BestOnDev`] in MessagePack, or nothing.
    #[serde(default)]
    pub attachment: ByteBuf,
    /// How the loss and λ were chosen, in JSON, or nothing.
    #[serde(default)]
    pub notes: String,
    /// On a cluster, what the ranks' files of one iteration have in common.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moment: Option<u32>,
}

records! {
    OracleCalls { max: u64, top_k: u64, exp: u64, other: u64, capped: u64, }
    BestOnDev {
        weights: Packed, objective: f64, score: Option<f64>, idle: usize, last_seen: Option<f64>,
    }

    TrainState {
        param: Option<Packed>, best_param: Option<Packed>, cost: f64, best_cost: f64,
        lower_bound: Option<f64>, passes: f64, limits: Limits, next_passes: f64, is_pending: bool,
        is_shortened: bool, iter: u64, last_best_iter: u64, stall: Stall,
        counts: BTreeMap<String, u64>, time: Option<Duration>, status: TerminationStatus,
    } + later { is_non_negative: bool, no_bound: Option<NoBound>, doubt: Option<Doubt>, }
    Limits {
        max_passes: Option<f64>, max_iters: Option<u64>, tolerance: Option<f64>,
        target_cost: Option<f64>,
    }
    Stall { evaluations: u64, last_progress: u64, gap: Option<f64>, last_shrinking: u64, }
    Certificate { offset: Option<f64>, slope: Packed, }
    Pacing { next_evaluation: f64, guessed_gap: Option<f64>, correction: Option<f64>, }
    Order { len: usize, generator: Xoshiro256PlusPlus, }
    RowSteps {
        group_of_row: ByteBuf, factors: Vec<f64>, is_bounded: Vec<bool>, typical_factor: f64,
        rows_per_item: f64,
    }
    Metric { rotation: Option<Rotation>, width: Option<usize>, rounds: Option<u64>, }
    /// The matrices have a row for each of `rows`.
    Rotation { rows: Vec<usize>, left: Packed, right: Packed, }

    Sgd {
        seed: u64, fixed_step: Option<f64>, rule: StepRule, averaging: Averaging, step: f64,
        steps_taken: u64, stepper: Stepper, pacing: Pacing, certificate: Certificate,
    } + later { is_truncated: bool, }
    Svrg {
        seed: u64, fixed_step: Option<f64>, has_row_steps: bool, carried_step: Option<f64>,
        is_plain: bool, gradient_memory: usize, lambda: f64, step: f64, noise_target: f64,
        stepper: Stepper, anchor: Packed, is_anchor_fresh: bool, tangent: Tangent, outer: OuterLoop,
    } + later { step_squares: Vec<f64>, shared_len: Option<usize>, }
    Stepper { iterate: LazyIterate, order: Order, first_loss: f64, has_run_away: bool, }
        + later { metric: Option<Metric>, }
    LazyIterate {
        rows: RowSteps, width: usize, bounded_rows: Vec<usize>, moving: Packed, settled_sum: Packed,
        scale: Vec<f64>, drift_scale: Vec<f64>, scale_sum: Vec<f64>, drift_scale_sum: Vec<f64>,
        total_weight: f64, steps: Vec<f64>, factors: Vec<f64>,
    }
    Tangent {
        gradient: Packed, memory: PassMemory, offset: Option<f64>, smoothing_term: Option<f64>,
    }
    PassMemory { gradients: Vec<PartGradient>, allowance: usize, is_complete: bool, }
    PartGradient { blocks: Vec<usize>, values: Packed, }
    /// `S` is argmin's solver, and `T` its state.
    Stock<S, T> {
        solver: S, lambda: f64, iterations: usize, run: Option<Run<S, T>>, evaluated: Option<Point>,
        tangent: Option<(f64, Vec<f64>)>,
    } + later { is_non_negative: bool, l1: f64, }
    Run<S, T> { solver: S, state: Option<T>, is_started: bool, last: Point, }
    Point { weights: Packed, cost: f64, gradient: Packed, }

    Bcfw {
        seed: u64, ascent: Ascent, iterate: Packed, settled_sum: Packed, total_weight: f64,
        offset_sum: f64, steps_taken: u64, certificate: Certificate, pacing: Pacing,
    }
    WorkingSet {
        seed: u64, top_k: usize, search: PhantomData<()>, ascent: Ascent, slope: Packed,
        offset: f64, kappa: f64, first_kappa: f64, credit: f64, novelty: f64, outer: OuterLoop,
    } + later { metric: Option<Metric>, has_new_planes: bool, stepping_passes: u64, }
    Ascent {
        mixtures: Vec<Mixture>, order: Order, rows: RowSteps, steps: Vec<f64>, excess: Vec<f64>,
    } + later { pattern: Option<Pattern>, }
    /// `rows` and `columns` are those of the listed weights, in their order.
    Pattern {
        features: usize, width: usize, shared: usize, whole_rows: usize, rows: Vec<u32>,
        columns: Vec<u32>,
    }
    Mixture { members: Vec<Member>, support: Vec<Patch>, }
    Member { plane: Plane, mass: f64, idle: u32, products: Vec<f64>, }
    /// Each entry of the slope is a column, a block and a value.
    Plane { offset: f64, slope: Vec<(u32, u32, f64)>, }
    Patch { block: u32, start: u32, end: u32, }

    OuterLoop {
        settings: OuterSettings, steps: u64, kappa: f64, momentum: Momentum, center: Packed,
        previous_center: Packed, latest: Option<Packed>, values: Values, certificate: Certificate,
        pacing: Pacing, reserve: f64,
    } + later { secants: Option<Secants>, scale: Option<f64>, }
    Secants { history: Vec<Secant>, gradient: Packed, }
    Secant { step: Packed, change: Packed, }
    OuterSettings {
        fixed_kappa: Option<f64>, warm_start: WarmStart, inner_stop: InnerStop, is_plain: bool,
        kappa_grows: bool,
    }
    Momentum { alpha: Option<f64>, }
    Values { last: f64, lowest: f64, steps: u32, falls: f64, rises: f64, idle: Option<u32>, }
    Catalyst<I> { inner: I, outer: OuterLoop, }
    Casimir<S, I> {
        smoothing: S, first_mu: Option<f64>, schedule: SmoothingSchedule, inner: I,
        outer: OuterLoop, lacks_bound: bool,
    }
    L2Smoothing { top_k: usize, }
    SmoothingSchedule {
        kind: Schedule, first_mu: f64, mu: f64, least_mu: f64, steps: u64,
        expected_value: Option<f64>, progress: Option<f64>, smoothing_term: Option<f64>,
        is_solved: bool,
    }
    Cccp<I> { inner: I, warm_up: f64, tolerance: f64, gap: f64, has_converged: bool, }
    ProxLinear<I> {
        inner: I, settings: ProxLinearSettings, gamma: f64, steps: u64, effort: f64,
        tolerance: Option<f64>, has_converged: bool,
    }
    ProxLinearSettings {
        accuracy: InnerAccuracy, first_gamma: Option<f64>, mu_decay: f64, warm_up: f64,
        tolerance: Option<f64>,
    }
}

//! The constants that were tuned, and not derived.
//!
//! With the cargo feature `tuning`, the variable `STRUCTMIN_SETTINGS` overrides them, as in
//! `{"small_gap": 0}`. That is how the benchmarks measure what a rule gains.

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr,)+) => {
        #[derive(serde::Deserialize)]
        #[serde(default = "defaults", deny_unknown_fields)]
        pub(crate) struct Settings {
            $($(#[$doc])* pub $name: $type,)+
        }

        const fn defaults() -> Settings {
            Settings { $($name: $value,)+ }
        }
    };
}

/// How the dual solver divides its work between the oracle and the cached planes.
#[derive(Clone, Copy, serde::Deserialize)]
pub(crate) struct CallPolicy {
    /// The most oracle calls in one visit to an example. At 0 the oracle is called only between
    /// sweeps, at fixed weights.
    pub calls: usize,
    /// The most planes from one call.
    pub planes: usize,
    /// The work on cached planes between two passes of the oracle, as a number of passes over all
    /// parts.
    pub cache_work: f64,
    /// A plane without mass is kept for this many visits.
    pub patience: u32,
    /// The most examples of a batch.
    pub batch: usize,
}

settings! {
    // The dual solver.
    costly: CallPolicy = CallPolicy { calls: 0, planes: 5, cache_work: 2.0, patience: 2, batch: usize::MAX },
    /// For cheap oracles with shared parts.
    sequences: CallPolicy = CallPolicy { calls: 2, planes: 1, cache_work: 0.3, patience: 1, batch: 16 },
    /// For cheap oracles without shared parts.
    rows: CallPolicy = CallPolicy { calls: 1, planes: 5, cache_work: 4.0, patience: 1, batch: 16 },
    /// For BCFW. Its step uses only the newest plane, so stale planes hurt sooner and its batches
    /// are small.
    frank_wolfe: CallPolicy = CallPolicy { calls: 1, planes: 1, cache_work: 0.0, patience: 0, batch: 4 },
    /// The paper weighs the t-th iterate by t. Forgetting faster converges a little sooner.
    frank_wolfe_averaging: i32 = 4,
    /// A step leaves this share of its example's gap. The other examples' steps would undo a closer
    /// fit.
    remaining_gap: f64 = 0.1,
    /// An example with less than this share of the mean gap gets no second call.
    small_gap: f64 = 0.3,
    /// Sweeps over the cached planes stop once their gap is this share of the oracle's lead.
    lead_share: f64 = 0.5,
    /// With a costly oracle, the duality gap on the cached planes must also be within this share of
    /// the objective.
    known_gap: f64 = 0.8,
    /// With a lead of this share of the objective, even a costly oracle is called between steps.
    large_lead: f64 = 0.5,
    /// The cached planes get more work where the oracle adds little to their gap, up to this many
    /// times.
    most_cache_work: f64 = 32.0,
    /// The most iterates in the mean of a sweep.
    snapshots: usize = 8,
    /// The gap at that mean, as a share of the gap that was measured during the sweep.
    guess_share: f64 = 0.5,
    /// Single precision is left once the gap is this share of the objective.
    single_gap: f64 = 1e-4,
    /// The result is lengthened by at most this factor.
    longest_scale: f64 = 2.0,
    /// The first κ on dense and on sparse features, as a multiple of the κ at which a dual step
    /// equals Polyak's.
    dense_kappa: f64 = 5.0,
    sparse_kappa: f64 = 0.2,
    /// κ moves once its balance is off by this factor, and by no more than that.
    imbalance: f64 = 4.0,
    /// On sparse features κ stays above this share of the geometric mean of λ and the first κ. On
    /// separable data the dual variables are tiny, so balancing would drive κ to 0, and correlated
    /// features would then make the dual steps short.
    least_kappa: f64 = 0.2,
    /// A row has a centre if its feature occurs this often, and at least once for each column.
    centred_uses: f64 = 64.0,
    /// A row also has a centre if its κ is over this many times λ.
    centred_kappa: f64 = 30.0,

    // Steps along gradients.
    /// A row's step falls, and its κ grows, as this power of its frequency. A larger one pushes the
    /// weights into directions that no example constrains, and only the regulariser brings them
    /// back.
    step_exponent: f64 = 0.2,
    /// SVRG's κ + λ, times its step and its steps in an epoch.
    proximal_share: f64 = 0.1,
    /// An epoch with fewer probes than this moves the step only part of the way.
    trusted_probes: f64 = 64.0,
    /// If the ratio of noise to contraction is above 1, the step size moves at least this share of
    /// the way, times that ratio.
    unstable_trust: f64 = 0.5,
    /// A run from zero on a problem that is not convex is perturbed by this share of a step.
    perturbation: f64 = 0.01,
    /// With a step above this many 1/(ρn), an epoch forgets its start, and only the noise grows.
    longest_step: f64 = 4.0,
    /// A step that diverged may be far too long, so it is cut by more than half.
    back_off: f64 = 0.25,
    /// The factor on the step after SVRG's pass of SGD. The first step suits a single example, and
    /// a whole epoch needs a safety margin.
    after_warm_up: f64 = 0.5,
    /// A truncated step cannot overshoot its example, so it may be this many times as long.
    truncated_gain: f64 = 3.0,
    /// The step is steered towards this ratio of its noise to its contraction. At 1, steps stop
    /// contracting. The margin is wide since the ratio is a mean, which hides a few steep
    /// directions.
    noise_target: f64 = 0.4,
    /// A rise by this many times the lowest value is more than noise.
    divergence: f64 = 2.0,
    /// A run is going in circles if this many steps bring no new lowest value. A few examples for
    /// which the step is too long can cause that, and the method's probes may miss them.
    idle_steps: u32 = 3,
    /// After this many evaluations without progress, momentum is taken to feed on the noise of
    /// inexact steps.
    noisy_evaluations: u64 = 8,
    /// The most gradients of one measurement. Rows that they miss are rare, and go by their
    /// features.
    measured_examples: usize = 256,
    /// A row whose gradients are smaller than expected gets half of its correction, in logarithm,
    /// after this many of them. Larger gradients count in full at once, since too long a step costs
    /// more than too short a one.
    doubt: f64 = 2.0,
    /// The power of its measured size that a shared row's correction uses. A shared part's gradient
    /// is a count whose errors add up along a sequence, so its square grows as the length squared,
    /// but the curvature only as the length. The power applies only beyond the features' own
    /// correction, since only the ratios between rows matter.
    shared_exponent: f64 = 0.5,
    /// Where most features are rare, slowing the frequent ones pushes the weights into directions
    /// that no example constrains. There a row's size is corrected only if it is off by this many
    /// powers of two, and in full at twice as many.
    sparse_tolerance: f64 = 7.0,
    /// A feature's step starts to shrink once it occurs about this often.
    frequent: f64 = 30.0,
    /// Rows with small steps lag behind, and may raise κ for all by up to the inverse of this.
    min_lag: f64 = 0.2,
    /// The steps of a batch add up where they agree. Their number times their root mean square
    /// cosine is held at this, so that together they are as stable as one.
    agreement: f64 = 1.0,
    /// The steps of the secant model. More save hardly a pass.
    secants: usize = 3,
    /// An older step is left out of the model if less than this share of its curvature is
    /// independent of the newer steps. So small a remainder is mostly the model's error.
    min_novelty: f64 = 0.05,
    /// The model is trusted for this many times the newest step, in the norm of the curvature.
    max_reach: f64 = 1.5,
    /// The trials of a first step. They move it by many powers of ten, at a fraction of a pass on
    /// most data.
    step_trials: usize = 12,
    /// Once the step is this many times below Polyak's and still gains too little, it sits on a
    /// kink.
    kink_shrinkage: f64 = 50.0,
    /// μ stops falling when the smoothing's term is the expected progress times this.
    mu_balance: f64 = 0.1,
    /// μ moves by this power of the imbalance.
    mu_gain: f64 = 0.1,
    /// The smallest factor on μ in one step.
    fastest_fall: f64 = 0.85,
    /// A smaller μ shortens the steps, which slows progress, which would lower μ again until the
    /// run froze. So unless the lower bound justifies it, μ falls no faster than the faster of the
    /// published rate and this power of 1/k.
    decay_power: f64 = 0.8,
    /// The share of SVRG's visits that goes by an example's recent steps. The rest is spread
    /// evenly.
    by_steps: f64 = 0.7,
    /// The weight of the old value in the running mean of an example's squared steps.
    sampling_memory: f64 = 0.5,
    /// SVRG's step leaves out an item whose square is below this share of its example's mean.
    negligible: f64 = 0.01,

    // The search for λ.
    /// A large corpus is split into at most `most_parts` parts of at least `part_items` items, so
    /// that holding one out loses little training data.
    most_parts: usize = 20,
    part_items: usize = 5000,
    /// The gaps at which a trial ends, under the hinge and under a smooth loss. They are enough to
    /// rank the trials.
    costly_gaps: [f64; 2] = [0.25, 0.05],
    table_gaps: [f64; 2] = [0.03, 0.01],
}

#[cfg(not(feature = "tuning"))]
pub(crate) const fn settings() -> &'static Settings {
    &const { defaults() }
}

#[cfg(feature = "tuning")]
pub(crate) fn settings() -> &'static Settings {
    static SETTINGS: std::sync::LazyLock<Settings> = std::sync::LazyLock::new(|| {
        let text = std::env::var("STRUCTMIN_SETTINGS");
        text.map_or(defaults(), |text| serde_json::from_str(&text).expect("STRUCTMIN_SETTINGS"))
    });
    &SETTINGS
}

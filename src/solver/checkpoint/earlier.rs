//! Rewrites a checkpoint of version 1 or 2 in the current format. No other module knows those
//! versions.
//!
//! A run keeps its settings, weights, bound, passes and dual variables. SGD continues where it was,
//! and the other solvers restart from those. A solver is recognised by the names of its fields. A
//! user's own solver is left as it is.

use rmpv::Value;
use serde_bytes::ByteBuf;

use crate::file::message_pack;
use crate::file::packed::Packed;

/// Returns `run`, which is the solver and its state, in the current format. The best weights on a
/// dev set are rewritten in place.
pub(super) fn migrate(mut run: &[u8], best_on_dev: &mut ByteBuf) -> Result<Vec<u8>, String> {
    let unreadable = |error| format!("the checkpoint is not from this solver: {error}");
    let run = rmpv::decode::read_value(&mut run).map_err(unreadable)?;
    // All weights of the run had the pattern of its dual solver.
    let sorted_pattern = &SortedPattern::of(&run[0]["inner"]["ascent"]["pattern"]);
    if let Ok(old) = rmpv::decode::read_value(&mut &best_on_dev[..]) {
        let added = [
            ("weights", sorted_pattern.weights(&old["weights"])),
            ("pattern", sorted_pattern.pattern.clone()),
        ];
        let kept = ["objective", "score", "idle", "last_seen"];
        *best_on_dev = bytes_of(&record(&old, &kept, added)).into();
    }
    Ok(bytes_of(&Value::Array(vec![
        solver(&run[0], true),
        state(&run[1], &run[0], sorted_pattern),
    ])))
}

/// An old pattern, sorted by row. Old files list the sparse weights in the order in which they were
/// added, so a weight vector that was saved early lacks the last of them.
struct SortedPattern {
    pattern: Value,
    /// The index of the first sparse weight.
    start: usize,
    /// The old position of each sparse weight, in the new order.
    order: Vec<usize>,
}

impl SortedPattern {
    fn of(old: &Value) -> Self {
        let [rows, columns] = ["rows", "columns"].map(|name| items(&old[name]));
        let mut order = Vec::from_iter(0..rows.len().min(columns.len()));
        order.sort_by_key(|&place| (rows[place].as_u64(), columns[place].as_u64()));
        let sorted =
            |list: &[Value]| Value::from_iter(order.iter().map(|&place| list[place].clone()));
        let sizes = ["whole_rows", "width", "shared", "features"];
        let pattern = record(old, &sizes, [("rows", sorted(&rows)), ("columns", sorted(&columns))]);
        let [rows, width, shared, _] = sizes.map(|name| old[name].as_u64().unwrap_or(0) as usize);
        let start = rows.saturating_mul(width).saturating_add(shared);
        Self { pattern: if old.is_nil() { Value::Nil } else { pattern }, start, order }
    }

    /// An `old` weight vector in the sorted order.
    fn weights(&self, old: &Value) -> Value {
        let sorted = || {
            let weights: Vec<f64> =
                message_pack::read::<Packed>(&mut &*bytes_of(old)).ok()?.unpack()?;
            let (dense, sparse) = weights.split_at_checked(self.start)?;
            let sparse = self.order.iter().map(|&place| sparse.get(place).unwrap_or(&0.0));
            let bytes =
                rmp_serde::to_vec(&Packed::new(dense.iter().chain(sparse).copied())).ok()?;
            rmpv::decode::read_value(&mut &bytes[..]).ok()
        };
        self.pattern.as_map().and_then(|_| sorted()).unwrap_or_else(|| old.clone())
    }
}

fn items(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

fn bytes_of(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).expect("a vector takes any bytes");
    bytes
}

/// A map with those of the fields `kept` that `old` has, and the `new` ones.
fn record<const N: usize>(old: &Value, kept: &[&str], new: [(&str, Value); N]) -> Value {
    let fields = old.as_map().into_iter().flatten();
    let fields = fields.filter(|field| field.0.as_str().is_some_and(|name| kept.contains(&name)));
    Value::Map(fields.cloned().chain(new.map(|(name, value)| (name.into(), value))).collect())
}

fn or(value: &Value, default: impl Into<Value>) -> Value {
    if value.is_nil() { default.into() } else { value.clone() }
}

fn state(old: &Value, solver: &Value, sorted_pattern: &SortedPattern) -> Value {
    // `latest` holds newer weights that have not been evaluated, if there are any.
    let latest = &solver["outer"]["latest"];
    let found = ["best_cost", "last_best_iter", "lower_bound", "no_bound", "doubt", "passes"];
    let added = [
        ("param", sorted_pattern.weights(&or(latest, old["param"].clone()))),
        ("cost", if latest.is_nil() { old["cost"].clone() } else { f64::INFINITY.into() }),
        ("best_param", sorted_pattern.weights(&or(&old["best_param"], old["param"].clone()))),
        ("is_non_negative", or(&old["is_non_negative"], false)),
        ("pattern", sorted_pattern.pattern.clone()),
        ("best_pattern", sorted_pattern.pattern.clone()),
    ];
    let results = record(old, &found, added);
    // Starting again takes an evaluation, and should leave room for a step.
    let next_passes = old["next_passes"].as_f64().unwrap_or(0.0).max(3.0);
    let plan = [
        ("next_passes", next_passes.into()),
        ("spare_passes", 0.0.into()),
        ("is_pending", false.into()),
    ];
    let executor = record(old, &["iter", "counts", "time", "status"], []);
    // SGD goes on with its iterate and its average, and has no use for a centre.
    let sgd = if solver["steps"].is_map() { &solver["steps"] } else { solver };
    let driver = record(
        sgd,
        &["certificate", "pacing"],
        ["iterate", "center"].map(|name| (name, old["param"].clone())),
    );
    let driver = ("driver", if sgd["rule"].is_nil() { Value::Nil } else { driver });
    record(
        old,
        &["stall"],
        [
            driver,
            ("results", results),
            ("plan", record(old, &["is_shortened"], plan)),
            ("executor", executor),
        ],
    )
}

/// Converts a solver. `is_running` is false inside prox-linear or CCCP, where the inner solver is
/// saved between two subproblems.
fn solver(old: &Value, is_running: bool) -> Value {
    let has = |name: &str| {
        old.as_map().is_some_and(|fields| fields.iter().any(|field| field.0.as_str() == Some(name)))
    };
    let acceleration = || ("acceleration", old["outer"]["settings"].clone());
    let control = || ("control", record(old, &["step"], [("fixed", old["fixed_step"].clone())]));
    if has("ascent") {
        dual(old, is_running)
    } else if has("stepper") && has("rule") {
        let (stepper, metric) = (&old["stepper"], &old["stepper"]["metric"]);
        let metric = record(metric, &["rounds"], [("basis", record(metric, &["width"], []))]);
        let runaway =
            record(stepper, &["first_loss"], [("has_happened", stepper["has_run_away"].clone())]);
        let stepper = record(
            stepper,
            &["iterate", "order"],
            [("preconditioner", metric), ("runaway", runaway)],
        );
        record(
            old,
            &["seed", "rule", "averaging", "is_truncated", "steps_taken"],
            [control(), ("stepper", stepper)],
        )
    } else if has("stepper") {
        let step = ("carried_step", old[if is_running { "step" } else { "carried_step" }].clone());
        let settings =
            record(old, &["seed", "has_row_steps", "is_plain", "gradient_memory"], [step]);
        record(old, &[], [("settings", settings), control()])
    } else if has("lacks_bound") {
        let first_mu = if is_running { &old["schedule"]["mu"] } else { &old["first_mu"] };
        let added = [
            ("first_mu", first_mu.clone()),
            ("inner", solver(&old["inner"], is_running)),
            ("shift", 0.0.into()),
            ("knows_hinge", false.into()),
            ("needs_tangent", false.into()),
        ];
        record(
            old,
            &[],
            [acceleration(), ("method", record(old, &["smoothing", "schedule"], added))],
        )
    } else if has("outer") && has("inner") {
        record(old, &[], [acceleration(), ("inner", solver(&old["inner"], is_running))])
    } else if has("has_converged") && has("inner") {
        let kept = [
            "settings",
            "gamma",
            "steps",
            "effort",
            "tolerance",
            "has_converged",
            "warm_up",
            "gap",
        ];
        record(old, &kept, [("inner", solver(&old["inner"], false))])
    } else if has("evaluated") && has("solver") {
        let kept = ["solver", "lambda", "iterations", "run", "evaluated", "tangent"];
        record(
            old,
            &kept,
            [("l1", or(&old["l1"], 0.0)), ("is_non_negative", or(&old["is_non_negative"], false))],
        )
    } else if old["steps"].is_map() {
        record(old, &[], [("steps", solver(&old["steps"], is_running))])
    } else {
        old.clone()
    }
}

/// Converts the working-set solver or BCFW.
fn dual(old: &Value, is_running: bool) -> Value {
    let mixture = |old: Value| {
        let (mut members, mut entries) = (Vec::new(), Vec::new());
        for member in items(&old["members"]) {
            entries.extend(items(&member["plane"]["slope"]));
            let added =
                [("offset", member["plane"]["offset"].clone()), ("end", entries.len().into())];
            members.push(record(&member, &["mass", "idle"], added));
        }
        record(
            &old,
            &[],
            [
                ("members", members.into()),
                ("entries", entries.into()),
                ("is_additive", false.into()),
            ],
        )
    };
    let mixtures = Vec::from_iter(items(&old["ascent"]["mixtures"]).into_iter().map(mixture));
    let added = [
        ("seed", old["seed"].clone()),
        ("is_frank_wolfe", old["top_k"].is_nil().into()),
        ("is_warm", is_running.into()),
        ("mixtures", mixtures.into()),
        ("pattern", SortedPattern::of(&old["ascent"]["pattern"]).pattern),
    ];
    record(old, &[], [("top_k", or(&old["top_k"], 1)), ("ascent", record(old, &[], added))])
}

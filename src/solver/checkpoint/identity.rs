//! The values that identify a run, and their text in a checkpoint's header. That text must not
//! change, or older checkpoints would no longer match.

use std::fmt::{self, Display};

use super::header::CheckpointHeader;

const ROBUST_SCALES: &str = ", robust scales";
const SECOND_FEATURE_SET: &str = ", feature set 2";

/// Reads values back from the texts of a [`ProblemIdentity`] and its [`OptionsIdentity`].
impl CheckpointHeader {
    pub fn loss(&self) -> Option<&str> {
        self.tag.strip_prefix("loss ")?.split(',').next()
    }

    pub fn solver(&self) -> Option<&str> {
        self.tag.split_once(", solver ")?.1.split(',').next()
    }

    pub fn lambda(&self) -> Option<f64> {
        self.problem.split_once("lambda ")?.1.split(' ').next()?.parse().ok()
    }

    pub fn has_robust_scales(&self) -> bool {
        self.tag.contains(ROBUST_SCALES)
    }

    pub fn has_second_feature_set(&self) -> bool {
        self.tag.contains(SECOND_FEATURE_SET)
    }
}

/// What a checkpoint can check of a finite sum by itself.
pub(crate) struct ProblemIdentity {
    pub examples: usize,
    pub weights: usize,
    pub lambda: f64,
    pub l1: f64,
    /// A checksum of the designs and the bounds.
    pub features: u32,
}

impl Display for ProblemIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { examples, weights, lambda, l1, features } = self;
        write!(f, "{examples} examples, {weights} weights, ")?;
        if *l1 > 0.0 {
            write!(f, "l1 {l1:e}, ")?;
        }
        write!(f, "lambda {lambda:e} and features {features:08x}")
    }
}

/// The options and data of a training task that must also match. A new option adds its text only if
/// it is set, so that older checkpoints still match.
pub(crate) struct OptionsIdentity<'a> {
    /// The loss, solver and smoothing have their names from the command line.
    pub loss: String,
    pub solver: String,
    pub smoothing: Option<String>,
    pub seed: u64,
    pub mu: Option<f64>,
    pub top_k: Option<usize>,
    pub batch: Option<usize>,
    pub class_weights: Option<ClassWeightsIdentity<'a>>,
    pub has_robust_scales: bool,
    pub has_second_feature_set: bool,
    /// A checksum of the dev set.
    pub dev_set: Option<u32>,
    /// A checksum of the corpus, its costs and the model that it continues.
    pub labels: u32,
}

pub(crate) enum ClassWeightsIdentity<'a> {
    Balanced,
    Named(&'a [(String, f64)]),
}

impl Display for OptionsIdentity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let optional = [
            self.smoothing.as_ref().map(|smoothing| format!(", smoothing {smoothing}")),
            self.mu.map(|mu| format!(", mu {mu}")),
            self.top_k.map(|top_k| format!(", top-k {top_k}")),
            self.batch.map(|batch| format!(", batch {batch}")),
            self.class_weights.as_ref().map(|weights| match weights {
                ClassWeightsIdentity::Balanced => ", ClassWeights(None)".into(),
                ClassWeightsIdentity::Named(factors) => {
                    format!(", ClassWeights(Some({factors:?}))")
                }
            }),
            self.has_robust_scales.then(|| ROBUST_SCALES.into()),
            self.has_second_feature_set.then(|| SECOND_FEATURE_SET.into()),
            self.dev_set.map(|checksum| format!(", dev set {checksum:08x}")),
        ];
        let (Self { loss, solver, seed, labels, .. }, optional) =
            (self, String::from_iter(optional.into_iter().flatten()));
        write!(f, "loss {loss}, solver {solver}, seed {seed}{optional} and labels {labels:08x}")
    }
}

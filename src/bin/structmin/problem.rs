//! The options that `train` and `compare` share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use structmin::task::{ClassWeights, LossKind, Pairs, SmoothingKind, SolverKind, TrainOptions};
use structmin::{Error, Result};

use crate::general::{one_of, set};

/// What to minimise, and for how long.
#[derive(Args)]
pub struct ProblemArgs {
    /// The objective; l2 and entropy are the hinge smoothed at a fixed --mu, log is the CRF, and
    /// quadratic is consistent for any --costs, and so is projection, by its decoder [default: chosen on held-out examples; hinge with
    /// --solver, --smoothing, --mu or --top-k]
    #[arg(long, value_parser = one_of::<LossKind>(LossKind::NAMES))]
    loss: Option<LossKind>,
    /// What a wrong label costs: a CSV matrix with a row for each prediction, or `ordinal` for the
    /// distance between numbers [default: 1]
    #[arg(long, value_name = "FILE|ordinal")]
    pub costs: Option<PathBuf>,
    /// A factor on the mistakes of each true label: `balanced`, or a list such as B-PER=2,O=0.5
    #[arg(long, value_name = "WEIGHTS", allow_hyphen_values = true)]
    class_weights: Option<ClassWeights>,
    /// Drop the attributes that occur fewer than N times
    #[arg(long, value_name = "N")]
    pub min_count: Option<NonZeroUsize>,
    /// Train on the values as they are, without scaling, clipping, a table's bias or cutting long sequences
    #[arg(long)]
    raw_features: bool,
    /// How the solver smooths --loss hinge [default: l2]
    #[arg(long, value_parser = one_of::<SmoothingKind>(SmoothingKind::NAMES))]
    smoothing: Option<SmoothingKind>,
    /// The amount of smoothing, or where casimir starts
    #[arg(long)]
    mu: Option<f64>,
    /// The most outputs that one top-K call may return, or calls of max for one projection
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// L in: mean loss + (L/2) |w|^2 [default: by the size of the features, and then on held-out examples]
    #[arg(long, value_name = "L")]
    lambda: Option<f64>,
    /// Add L1 |w|_1 to the objective, which sets many weights to zero; --lambda may then be 0
    #[arg(long, value_name = "L1")]
    l1: Option<f64>,
    /// The (attribute, label) pairs that have a weight; seen is those in the training data
    #[arg(long, default_value = "all", value_parser = one_of::<Pairs>(Pairs::NAMES))]
    pairs: Pairs,
    /// Budget of oracle calls, in passes over the data; evaluations count too
    #[arg(long, value_name = "N")]
    pub passes: Option<f64>,
    /// Stop once objective - lower bound <= T * objective
    #[arg(long, value_name = "T")]
    tol: Option<f64>,
    /// Examples whose oracles are called at once; about 4 for each thread keeps all busy, and more
    /// take more passes [default: by the data, at most 32]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// Seeds the order of the examples
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl ProblemArgs {
    /// The solvers that are worth comparing on this loss.
    pub fn main_solvers(&self) -> &'static [SolverKind] {
        use SolverKind::{Bcfw, Casimir, Dual, Lbfgs, Secant, Sgd, Svrg};
        match self.loss.unwrap_or(LossKind::Hinge) {
            LossKind::Hinge if self.lambda == Some(0.0) => &[Sgd, Casimir, Dual],
            LossKind::Hinge => &[Sgd, Bcfw, Casimir, Dual],
            LossKind::Projection => &[Sgd, Svrg, Secant, Dual],
            _ => &[Sgd, Lbfgs, Svrg, Casimir, Secant],
        }
    }

    pub fn costs_file(&self) -> Option<&Path> {
        self.costs.as_deref().filter(|&costs| costs != Path::new("ordinal"))
    }

    pub fn options(&self) -> Result<TrainOptions> {
        let mut options = TrainOptions::new().with_seed(self.seed);
        if let Some(loss) = self.loss {
            options = options.with_loss(loss);
        }
        if self.costs.is_some() && self.loss == Some(LossKind::Log) {
            return Err(Error::InvalidOptions(
                "costs have no effect on the log loss: use --loss entropy".into(),
            ));
        }
        if let Some(weights) = &self.class_weights {
            options = options.with_class_weights(weights.clone());
        }
        if self.raw_features {
            options = options.with_raw_features();
        }
        if let Some(smoothing) = self.smoothing {
            options = options.with_smoothing(smoothing);
        }
        options = set(options, self.mu, TrainOptions::with_mu)?;
        options = set(options, self.top_k, TrainOptions::with_top_k)?;
        options = set(options, self.batch, TrainOptions::with_batch)?;
        options = set(options, self.lambda, TrainOptions::with_lambda)?;
        options = set(options.with_pairs(self.pairs), self.l1, TrainOptions::with_l1)?;
        options = set(options, self.passes, TrainOptions::with_passes)?;
        set(options, self.tol, TrainOptions::with_tolerance)
    }
}

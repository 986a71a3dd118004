//! The command line's grammar.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use structmin::data::{Input, TokenArrays};
use structmin::task::{ClassWeights, LossKind, SmoothingKind, SolverKind, TrainOptions};
use structmin::{Error, Result};

use crate::calibrate::CalibrateArgs;
use crate::evaluate::{EvalArgs, FitConfidenceArgs, ScoreArgs};
use crate::inspect::InspectArgs;
use crate::predict::PredictArgs;
use crate::prune::PruneArgs;
use crate::source::DataArgs;

/// Train and run sequence taggers and classifiers: structural SVMs and CRFs that need no tuning.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
    /// Print no progress; warnings and errors remain
    #[arg(long, short, global = true, help_heading = "General")]
    pub quiet: bool,
    /// Worker threads [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    pub threads: Option<NonZeroUsize>,
    /// Text encoding of the data, such as latin1 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, global = true, value_name = "NAME", help_heading = "General")]
    pub encoding: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Train, evaluate and predict on a built-in generated sample
    Demo,
    /// Train a tagger on sequences, or a classifier on a table
    Train(TrainArgs),
    /// Run several solvers on one problem, and plot how they converge
    Compare(CompareArgs),
    /// Repeat each input line with its predicted label added
    Predict(PredictArgs),
    /// Report accuracy, F1 and other scores on labelled data
    Eval(EvalArgs),
    /// Report the same scores for a file that holds the truth and a guess
    Score(ScoreArgs),
    /// Fit the temperature of a model's confidences on held-out data
    FitConfidence(FitConfidenceArgs),
    /// Show how a model was trained, and its weights
    Inspect(InspectArgs),
    /// Make a model smaller by dropping its weakest weights
    Prune(PruneArgs),
    /// Print the extracted features in CRFsuite's format
    Features(DataArgs),
    /// Tell whether a surrogate will learn a task loss, and from how many samples
    Calibrate(CalibrateArgs),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct TrainArgs {
    #[command(flatten)]
    pub source: DataArgs,
    /// Where to save the model
    #[arg(long, short, value_name = "MODEL")]
    pub output: PathBuf,
    /// The solver; auto is the fastest for the loss
    #[arg(long, default_value = "auto", value_parser = one_of::<SolverKind>(SolverKind::NAMES))]
    solver: SolverKind,
    #[command(flatten)]
    pub problem: ProblemArgs,
    /// Continue from this model: keep its labels, features and what the new data does not contradict
    #[arg(long, value_name = "MODEL")]
    pub init: Option<PathBuf>,
    /// Held-out data: keep the weights that do best on it, stop early, and calibrate the confidences
    #[arg(long, value_name = "FILE")]
    pub dev: Option<PathBuf>,
    /// The arrays of --dev
    #[arg(long, value_name = "FILE.npy", requires = "dev")]
    pub dev_arrays: Option<PathBuf>,
    /// Stop after N evaluations without gain on --dev [default: 5; never with --passes or --tol]
    #[arg(long, value_name = "N", requires = "dev")]
    patience: Option<usize>,
    /// Choose lambda on --dev
    #[arg(long, requires = "dev")]
    tune_lambda: bool,
    /// Write one line of JSON for each iteration
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Draw the gap against oracle passes and seconds
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Save the run as it goes, so that --resume can continue it
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Continue from --checkpoint, perhaps with a larger budget
    #[arg(long, requires = "checkpoint")]
    pub resume: bool,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct CompareArgs {
    #[command(flatten)]
    pub source: DataArgs,
    /// The solvers, separated by commas [default: the main ones for the loss]
    #[arg(long, value_delimiter = ',', value_parser = one_of::<SolverKind>(SolverKind::NAMES))]
    pub solvers: Vec<SolverKind>,
    #[command(flatten)]
    pub problem: ProblemArgs,
    /// Where to draw suboptimality against oracle passes and seconds
    #[arg(long, short = 'o', value_name = "FILE.svg", default_value = "compare.svg")]
    pub plot: PathBuf,
}

/// What to minimise, and for how long.
#[derive(Args)]
pub struct ProblemArgs {
    /// The objective; l2 and entropy are the hinge smoothed at a fixed --mu, log is the CRF, and
    /// quadratic is consistent for any --costs
    #[arg(long, default_value = "hinge", value_parser = one_of::<LossKind>(LossKind::NAMES))]
    loss: LossKind,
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
    /// Train on a table's values as they are, without scaling or a bias
    #[arg(long)]
    pub raw_features: bool,
    /// How the solver smooths --loss hinge [default: l2]
    #[arg(long, value_parser = one_of::<SmoothingKind>(SmoothingKind::NAMES))]
    smoothing: Option<SmoothingKind>,
    /// The amount of smoothing, or where casimir starts
    #[arg(long)]
    mu: Option<f64>,
    /// The most outputs that one top-K call may return
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// L in: mean loss + (L/2) |w|^2 [default: by the loss and the number of examples]
    #[arg(long, value_name = "L")]
    lambda: Option<f64>,
    /// Budget of oracle calls, in passes over the data; evaluations count too
    #[arg(long, value_name = "N")]
    pub passes: Option<f64>,
    /// Stop once objective - lower bound <= T * objective
    #[arg(long, value_name = "T")]
    tol: Option<f64>,
    /// Seeds the order of the examples
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn one_of<T: FromStr<Err = Error> + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

impl Cli {
    pub fn open(&self, path: &Path) -> Result<Input> {
        let input = if path == Path::new("-") {
            Input::from_reader("standard input", std::io::stdin())?
        } else {
            Input::open(path)?
        };
        self.decode(input)
    }

    pub fn open_with(&self, path: &Path, arrays: Option<&Path>) -> Result<Input> {
        let (input, arrays) = (self.open(path)?, arrays.map(TokenArrays::open).transpose()?);
        Ok(arrays.into_iter().fold(input, Input::with_arrays))
    }

    pub fn decode(&self, input: Input) -> Result<Input> {
        match &self.encoding {
            Some(encoding) => input.with_encoding(encoding),
            None => Ok(input),
        }
    }
}

impl TrainArgs {
    pub fn options(&self) -> Result<TrainOptions> {
        let mut options = self.problem.options()?.with_solver(self.solver);
        if let Some(path) = &self.checkpoint {
            options =
                if self.resume { options.resuming(path) } else { options.with_checkpoint(path) };
        }
        if self.tune_lambda {
            options = options.with_lambda_search();
        }
        options = set(options, self.patience, TrainOptions::with_patience)?;
        options.check()?;
        Ok(options)
    }
}

impl ProblemArgs {
    /// The solvers that are worth comparing on this loss.
    pub fn main_solvers(&self) -> &'static [SolverKind] {
        use SolverKind::{Bcfw, Casimir, Dual, Lbfgs, Sgd, Svrg};
        match self.loss {
            LossKind::Hinge if self.lambda == Some(0.0) => &[Sgd, Casimir, Dual],
            LossKind::Hinge => &[Sgd, Bcfw, Casimir, Dual],
            _ => &[Sgd, Lbfgs, Svrg, Casimir],
        }
    }

    pub fn costs_file(&self) -> Option<&Path> {
        self.costs.as_deref().filter(|&costs| costs != Path::new("ordinal"))
    }

    pub fn options(&self) -> Result<TrainOptions> {
        let mut options = TrainOptions::new().with_loss(self.loss).with_seed(self.seed);
        if self.costs.is_some() && self.loss == LossKind::Log {
            return Err(Error::Unsupported(
                "costs have no effect on the log loss: use --loss entropy".into(),
            ));
        }
        options =
            self.class_weights.clone().into_iter().fold(options, TrainOptions::with_class_weights);
        if self.raw_features {
            options = options.with_raw_features();
        }
        if let Some(smoothing) = self.smoothing {
            options = options.with_smoothing(smoothing);
        }
        options = set(options, self.mu, TrainOptions::with_mu)?;
        options = set(options, self.top_k, TrainOptions::with_top_k)?;
        options = set(options, self.lambda, TrainOptions::with_lambda)?;
        options = set(options, self.passes, TrainOptions::with_passes)?;
        set(options, self.tol, TrainOptions::with_tolerance)
    }
}

fn set<T>(
    options: TrainOptions,
    value: Option<T>,
    setter: fn(TrainOptions, T) -> Result<TrainOptions>,
) -> Result<TrainOptions> {
    match value {
        Some(value) => setter(options, value),
        None => Ok(options),
    }
}

//! The list of commands.

use clap::{Parser, Subcommand};

use crate::calibrate::CalibrateArgs;
use crate::compare::CompareArgs;
use crate::evaluate::{EvalArgs, FitConfidenceArgs, ScoreArgs};
use crate::export::ExportArgs;
use crate::general::General;
use crate::import::ImportArgs;
use crate::inspect::InspectArgs;
use crate::predict::PredictArgs;
use crate::prune::PruneArgs;
use crate::source::DataArgs;
use crate::train::TrainArgs;

/// Train and run sequence taggers and classifiers: structural SVMs and CRFs.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub general: General,
}

#[derive(Subcommand)]
pub enum Command {
    /// Train, evaluate and predict on a built-in generated sample
    Demo,
    /// Say how `train` would read a file, with counts and warnings
    Check(DataArgs),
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
    /// Convert a model that CRFsuite wrote
    Import(ImportArgs),
    /// Convert a tagger to CRFsuite's format
    Export(ExportArgs),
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

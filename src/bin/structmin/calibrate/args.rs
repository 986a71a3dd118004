//! The options of `structmin calibrate`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use structmin::calibration::{Assumptions, Decoder, NamedLoss, ScoreKind, Surrogate};
use structmin::loss::{ExponentialLink, LogisticLink};

use crate::Failure;
use crate::general::one_of;

#[derive(Args)]
#[command(allow_negative_numbers = true, group(ArgGroup::new("task").required(true)))]
pub struct CalibrateArgs {
    /// A task loss as CSV: a row for each prediction, a column for each true label, names optional
    #[arg(long, value_name = "FILE", group = "task")]
    pub matrix: Option<PathBuf>,
    /// A named task loss: zero-one:K, block:B,S, mixed:B,S,ETA, hamming:T, ordinal:K,
    /// ordinal-squared:K, precision:P,N, abstain:K,COST or pairwise:N.
    /// A size may be a power, such as 2^100
    #[arg(long, value_name = "NAME:SIZE", group = "task")]
    pub loss: Option<NamedLoss>,
    /// The scores that the model can give [default: free]
    #[arg(long, value_parser = one_of::<ScoreKind>(ScoreKind::NAMES))]
    pub scores: Option<ScoreKind>,
    /// A basis of the scores as CSV, with a row for each prediction, or for each true label
    /// if the scores stand for probabilities under --decode risk
    #[arg(long, value_name = "FILE", conflicts_with = "scores")]
    pub basis: Option<PathBuf>,
    /// The loss that training would minimise
    #[arg(long, value_enum, default_value = "quadratic")]
    pub surrogate: SurrogateName,
    /// Predict the output with the best score, or that with the least expected task loss
    #[arg(long, value_parser = one_of::<Decoder>(Decoder::NAMES), default_value = "best")]
    pub decode: Decoder,
    /// The smoothing of entropy and l2 [default: 1]
    #[arg(long, value_parser = positive)]
    mu: Option<f64>,
    /// The excess task risks to tabulate, separated by commas [default: 21 from 0 to the largest]
    #[arg(long, value_delimiter = ',', value_parser = not_negative, allow_hyphen_values = true)]
    pub eps: Vec<f64>,
    /// The excess task risk that the sample size is for [default: a tenth of the way from the level to the largest]
    #[arg(long, value_name = "EPS", value_parser = positive)]
    pub target: Option<f64>,
    /// Bound the excess task risk of a predictor with this excess surrogate risk
    #[arg(long, value_name = "RISK", value_parser = not_negative)]
    pub excess: Option<f64>,
    /// R in the sample size: the most that the features' norm can be [default: 1]
    #[arg(long, value_name = "R", value_parser = positive)]
    feature_bound: Option<f64>,
    /// Qmax in the sample size: the summed norms of the maps from features to label probabilities [default: 1]
    #[arg(long, value_name = "Q", value_parser = positive)]
    q_max: Option<f64>,
    /// Draw the calibration function and its bounds
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SurrogateName {
    Quadratic,
    Hinge,
    Entropy,
    L2,
    Log,
    Projection,
    Logistic,
    Exponential,
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|x: &f64| x.is_finite() && *x >= 0.0)
        .ok_or("expected a finite number that is not negative")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    not_negative(text).ok().filter(|&x| x > 0.0).ok_or("expected a finite number above 0")
}

impl CalibrateArgs {
    pub fn mu(&self) -> Option<f64> {
        matches!(self.surrogate, SurrogateName::Entropy | SurrogateName::L2)
            .then(|| self.mu.unwrap_or(1.0))
    }

    pub fn surrogate(&self) -> Result<Surrogate, Failure> {
        if self.mu.is_some() && self.mu().is_none() {
            return Err(Failure::usage("--mu has no effect: it is for --surrogate entropy and l2"));
        }
        let mu = self.mu().unwrap_or_default();
        Ok(match self.surrogate {
            SurrogateName::Quadratic => Surrogate::Quadratic,
            SurrogateName::Hinge => Surrogate::Hinge,
            SurrogateName::Entropy => Surrogate::Entropy(mu),
            SurrogateName::L2 => Surrogate::L2(mu),
            SurrogateName::Log => Surrogate::Log,
            SurrogateName::Projection => Surrogate::Projection,
            SurrogateName::Logistic => Surrogate::cost_weighted(LogisticLink),
            SurrogateName::Exponential => Surrogate::cost_weighted(ExponentialLink),
        })
    }

    /// `None` for a surrogate without a known sample size.
    pub fn assumptions(&self) -> Result<Option<Assumptions>, Failure> {
        if self.surrogate == SurrogateName::Quadratic {
            let given = Assumptions::new().with_feature_bound(self.feature_bound.unwrap_or(1.0))?;
            return Ok(Some(given.with_q_max(self.q_max.unwrap_or(1.0))?));
        }
        match self.target.or(self.feature_bound).or(self.q_max) {
            Some(_) => Err(Failure::usage(
                "--target, --feature-bound and --q-max are for the sample size, which only the quadratic surrogate has",
            )),
            None => Ok(None),
        }
    }
}

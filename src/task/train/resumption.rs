//! What a checkpoint fixes that the options leave open.

use crate::solver::CheckpointFile;
use crate::task::{Choice, LossKind, TrainOptions};

/// The run that is resumed.
pub(super) struct Resumption {
    pub loss: LossKind,
    pub lambda: f64,
    pub choice: Option<Choice>,
    pub has_robust_scales: bool,
    pub has_second_feature_set: bool,
}

impl Resumption {
    /// `None` unless the options resume from the checkpoint of a predictor.
    pub fn of(options: &TrainOptions) -> Option<Self> {
        let header =
            CheckpointFile::header(options.checkpoint.as_ref().filter(|_| options.resumes)?)?;
        Some(Self {
            loss: header.loss()?.parse().ok()?,
            lambda: header.lambda().filter(|lambda| (0.0..f64::INFINITY).contains(lambda))?,
            choice: serde_json::from_str(&header.notes).ok(),
            has_robust_scales: header.has_robust_scales(),
            has_second_feature_set: header.has_second_feature_set(),
        })
    }
}

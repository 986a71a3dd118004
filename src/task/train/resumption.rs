//! What a checkpoint fixes that the options leave open.

use std::path::Path;

use crate::Result;
use crate::cluster::Cluster;
use crate::solver::{CheckpointFile, RankFiles};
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
    pub fn of(options: &TrainOptions, cluster: Option<&Cluster>) -> Result<Option<Self>> {
        let Some(path) = options.checkpoint.as_ref().filter(|_| options.resumes) else {
            return Ok(None);
        };
        let ranks = cluster.map(|cluster| RankFiles::new(path, cluster));
        ranks.iter().try_for_each(RankFiles::settle)?;
        Ok(Self::of_file(ranks.as_ref().map_or(path, |own| &own.current)))
    }

    fn of_file(path: &Path) -> Option<Self> {
        let header = CheckpointFile::header(path)?;
        Some(Self {
            loss: header.loss()?.parse().ok()?,
            lambda: header.lambda().filter(|lambda| (0.0..f64::INFINITY).contains(lambda))?,
            choice: serde_json::from_str(&header.notes).ok(),
            has_robust_scales: header.has_robust_scales(),
            has_second_feature_set: header.has_second_feature_set(),
        })
    }
}

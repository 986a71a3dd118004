//! The choices that a resumed run takes from its checkpoint.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::decoders::DecoderChoice;
use crate::Result;
use crate::cluster::Cluster;
use crate::solver::{CheckpointHeader, RankFiles};
use crate::task::prepare::preprocessing::{Scales, Steps};
use crate::task::{Choice, LossKind, TrainOptions};

/// The results of the trials, as a checkpoint stores them. An older checkpoint has only the
/// `choice`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Findings {
    pub choice: Option<Choice>,
    pub temperature: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<DecoderChoice>,
}

/// The run that is resumed.
pub(super) struct Resumption {
    pub loss: LossKind,
    pub lambda: f64,
    pub has_momentum: bool,
    /// The text of its [`Findings`], which its later checkpoints repeat.
    pub notes: String,
    has_robust_scales: bool,
    pub has_second_feature_set: bool,
}

impl Resumption {
    /// `None` unless the options resume from a checkpoint of the final run, as opposed to one of
    /// the trials.
    pub fn of(options: &TrainOptions, cluster: Option<&Cluster>) -> Result<Option<Self>> {
        let Some(path) = options.checkpoint.as_ref().filter(|_| options.resumes) else {
            return Ok(None);
        };
        let ranks = cluster.map(|cluster| RankFiles::new(path, cluster));
        ranks.iter().try_for_each(RankFiles::keep_latest_common)?;
        Ok(Self::of_file(ranks.as_ref().map_or(path, |files| &files.current)))
    }

    fn of_file(path: &Path) -> Option<Self> {
        let header = CheckpointHeader::read(path)?;
        Some(Self {
            loss: header.loss()?.parse().ok()?,
            lambda: header.lambda().filter(|lambda| (0.0..f64::INFINITY).contains(lambda))?,
            has_momentum: header.solver() == Some("casimir"),
            has_robust_scales: header.has_robust_scales(),
            has_second_feature_set: header.has_second_feature_set(),
            notes: header.notes,
        })
    }

    pub fn findings(&self) -> Findings {
        serde_json::from_str(&self.notes).unwrap_or_else(|_| Findings {
            choice: serde_json::from_str(&self.notes).ok(),
            ..Findings::default()
        })
    }

    /// The preprocessing that reproduces the saved run's problem. `usual` is what a new run would
    /// do.
    pub fn steps(&self, usual: Steps) -> Steps {
        if serde_json::from_str::<Findings>(&self.notes).is_ok() {
            return usual;
        }
        let is_plain = usual.scales == Scales::Robust && !self.has_robust_scales;
        Steps {
            scales: if is_plain { Scales::Plain } else { usual.scales },
            cuts_long_sequences: self.findings().choice.is_some(),
            keeps_outliers_apart: false,
            frees_new_labels: false,
            ..usual
        }
    }
}

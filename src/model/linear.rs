//! Linear models.

use std::sync::Arc;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Differentiable, ScoreModel};
use crate::weights::pattern::Pattern;
use crate::weights::shape::Shape;
use crate::weights::storage::Storage;
use crate::{Design, Error, Result, SparseRows, check};

/// Scores each item of an example as its sparse features times a weight matrix.
///
/// The weights are a `features × width` matrix in row-major order, followed by any
/// [shared parts](Self::with_shared_parts). An input of T rows has T × `width` scores, followed by
/// the shared weights unchanged. That is the layout of a [`Chain`](crate::oracle::Chain) with
/// `width` labels and `width`² shared parts. For per-position transitions, leave the shared parts
/// out and append one input row for each position and previous label. With `width` 1, each row
/// scores one part, so any sparse linear map can be written.
///
/// ```
/// use structmin::SparseRows;
/// use structmin::model::{ScoreModel, SparseLinear};
///
/// let model = SparseLinear::new(2, 2)?.with_shared_parts(1)?;
/// let mut input = SparseRows::new();
/// input.push_row([(1, 2.0)])?;
/// let mut scores = [0.0; 3];
/// model.scores(&[1.0, 2.0, 3.0, 4.0, 5.0], &input, &mut scores)?;
/// assert_eq!(scores, [6.0, 8.0, 5.0]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "SavedLinear", try_from = "SavedLinear")]
pub struct SparseLinear {
    shape: Shape,
    multiplicities: Vec<u32>,
    pattern: Option<Arc<Pattern>>,
}

impl SparseLinear {
    /// A model that gives each item `width` scores from `features` features.
    pub fn new(features: usize, width: usize) -> Result<Self> {
        Ok(Self {
            shape: Shape::new(features, width, 0)?,
            multiplicities: Vec::new(),
            pattern: None,
        })
    }

    /// Appends `count` parts whose scores are weights of their own, such as transitions.
    pub fn with_shared_parts(self, count: usize) -> Result<Self> {
        Ok(Self { shape: Shape::new(self.shape.features, self.shape.width, count)?, ..self })
    }

    /// Says how many duplicate features each row stands for. Its step size is scaled to match
    /// theirs.
    pub(crate) fn with_multiplicities(self, multiplicities: Vec<u32>) -> Self {
        Self { multiplicities, ..self }
    }

    /// Keeps only the weights of `pattern`, which has its shape. All others are zero.
    pub(crate) fn with_pattern(self, pattern: Pattern) -> Self {
        Self { pattern: Some(Arc::new(pattern)), ..self }
    }

    pub(crate) fn pattern(&self) -> Option<&Arc<Pattern>> {
        self.pattern.as_ref()
    }

    pub(crate) fn storage(&self) -> Storage<'_> {
        Storage { shape: self.shape, pattern: self.pattern.as_deref() }
    }

    fn checked_design<'a>(&'a self, input: &'a SparseRows) -> Result<Design<'a>> {
        Ok(Design::of_rows(input, self.shape)?
            .with_multiplicities(&self.multiplicities)
            .with_pattern(self.pattern.as_deref()))
    }
}

/// The dense form of [`SparseLinear`], with the same layout. An input is an `items × features`
/// array in standard (row-major) order. There is no bias unless a column of ones supplies it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "SavedLinear", try_from = "SavedLinear")]
pub struct DenseLinear {
    shape: Shape,
    columns: Vec<u32>,
}

impl DenseLinear {
    /// A model that gives each item `width` scores from `features` features.
    pub fn new(features: usize, width: usize) -> Result<Self> {
        let shape = Shape::new(check::at_least_one("the number of features", features)?, width, 0)?;
        Ok(Self { shape, columns: (0..features as u32).collect() })
    }

    /// Appends `count` parts whose scores are weights of their own, such as transitions.
    pub fn with_shared_parts(self, count: usize) -> Result<Self> {
        Ok(Self { shape: Shape::new(self.shape.features, self.shape.width, count)?, ..self })
    }

    fn storage(&self) -> Storage<'_> {
        Storage { shape: self.shape, pattern: None }
    }

    fn checked_design<'a>(&'a self, input: &'a Array2<f64>) -> Result<Design<'a>> {
        check::length("feature columns", self.shape.features, input.ncols())?;
        let values = input.as_slice().ok_or_else(|| {
            Error::InvalidInput(
                "a dense input must be in row-major order: use `FeatureMatrix::to_input` or `as_standard_layout`".into(),
            )
        })?;
        Ok(Design::dense(&self.columns, values, self.shape))
    }
}

/// θ = w, for an oracle whose parts are a whole joint feature map Φ(x, y).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "SavedLinear", try_from = "SavedLinear")]
pub struct Identity {
    shape: Shape,
}

impl Identity {
    /// A model of `dimension` weights, and as many parts.
    pub fn new(dimension: usize) -> Self {
        Self { shape: Design::identity(dimension).shape() }
    }

    fn storage(&self) -> Storage<'_> {
        Storage { shape: self.shape, pattern: None }
    }

    fn checked_design(&self, _input: &()) -> Result<Design<'_>> {
        Ok(Design::identity(self.shape.shared))
    }
}

fn check_lengths(design: &Design, weights: usize, parts: usize) -> Result<()> {
    check::length("weights", design.storage().num_weights(), weights)?;
    check::length("part scores", design.num_parts(), parts)
}

macro_rules! score_by_design {
    ($model:ty, $input:ty) => {
        impl ScoreModel for $model {
            type Input = $input;

            fn num_weights(&self) -> usize {
                self.storage().num_weights()
            }

            fn num_parts(&self, input: &$input) -> Result<usize> {
                Ok(self.checked_design(input)?.num_parts())
            }

            fn scores(&self, weights: &[f64], input: &$input, scores: &mut [f64]) -> Result<()> {
                let design = self.checked_design(input)?;
                check_lengths(&design, weights.len(), scores.len())?;
                scores.fill(0.0);
                design.add_scores(weights, None, scores);
                Ok(())
            }

            fn pull_back(
                &self,
                _weights: &[f64],
                input: &$input,
                part_gradient: &[f64],
                gradient: &mut [f64],
            ) -> Result<()> {
                let design = self.checked_design(input)?;
                check_lengths(&design, gradient.len(), part_gradient.len())?;
                design.pull_back(part_gradient, None, gradient);
                Ok(())
            }

            fn is_affine(&self) -> bool {
                true
            }

            fn design<'a>(&'a self, input: &'a $input) -> Option<Design<'a>> {
                self.checked_design(input).ok()
            }
        }

        impl Differentiable for $model {
            type Activations = ();

            fn push_forward(
                &self,
                _weights: &[f64],
                input: &$input,
                _activations: &(),
                direction: &[f64],
                change: &mut [f64],
            ) -> Result<()> {
                self.scores(direction, input, change)
            }
        }
    };
}

score_by_design!(SparseLinear, SparseRows);
score_by_design!(DenseLinear, Array2<f64>);
score_by_design!(Identity, ());

/// A linear model as it is saved.
#[derive(Serialize, Deserialize)]
struct SavedLinear {
    input: String,
    features: usize,
    width: usize,
    shared_parts: usize,
}

macro_rules! saved_as {
    ($model:ty, $input:literal, |$layout:ident| $build:expr) => {
        impl From<$model> for SavedLinear {
            fn from(model: $model) -> Self {
                let Shape { features, width, shared } = model.shape;
                Self { input: $input.into(), features, width, shared_parts: shared }
            }
        }

        impl TryFrom<SavedLinear> for $model {
            type Error = Error;

            fn try_from($layout: SavedLinear) -> Result<Self> {
                match $layout.input.as_str() {
                    $input => $build,
                    other => Err(Error::InvalidInput(format!("it is {other}, not {}", $input))),
                }
            }
        }
    };
}

saved_as!(SparseLinear, "sparse", |saved| Self::new(saved.features, saved.width)?
    .with_shared_parts(saved.shared_parts));
saved_as!(DenseLinear, "dense", |saved| Self::new(saved.features, saved.width)?
    .with_shared_parts(saved.shared_parts));
saved_as!(Identity, "identity", |saved| Ok(Self::new(saved.shared_parts)));

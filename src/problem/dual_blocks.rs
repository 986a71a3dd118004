//! Terms that are maxima of planes, as the dual solvers need them.

use serde::{Deserialize, Serialize};

use super::FiniteSum;
use crate::{Design, Parts, Result, check};

/// A convex problem whose every term is the largest of a set of planes, one of which is zero:
/// fᵢ(w) = max over y of offset_y + ⟨slope_y, θ⟩.
///
/// θ are the scores of the example's [design](super::SparseSteps::design), or w itself if there is
/// none. The hinge loss has one plane for each output, and the truth's is zero. `S` says how many
/// planes one oracle call can find: [`MaxOnly`] or [`TopK`].
#[diagnostic::on_unimplemented(
    message = "the dual solver cannot minimise `{Self}`",
    note = "it takes a `Risk` under `Hinge`, `ProjectionLoss` or `SlackHinge`, and `WorkingSet::max_only()` needs no top-K oracle",
    note = "for a smooth loss use `Secant::new(Svrg::new())`, or `Admm::new(Svrg::new())` with a regulariser; or let `Risk::train` choose"
)]
pub trait DualBlocks<S>: FiniteSum {
    /// Makes one oracle call, and pushes the plane that is highest at `scores`. It may go on with
    /// the next highest, up to the [limit](Planes::limit), and may leave out any that is not above
    /// the [floor](Planes::floor).
    fn planes(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()>;

    /// Whether a call takes about as long as working out its scores. The solver then makes several
    /// at each visit to an example. By default it saves calls instead.
    fn is_cheap(&self) -> bool {
        false
    }
}

/// [`DualBlocks`] that finds one plane a call. Any oracle will do.
#[derive(Clone, Copy, Debug, Default)]
pub struct MaxOnly;

/// [`DualBlocks`] that finds several planes a call, with a top-K oracle.
#[derive(Clone, Copy, Debug, Default)]
pub struct TopK;

/// Collects the planes of one call of [`DualBlocks::planes`].
#[derive(Clone, Debug, Default)]
pub struct Planes {
    limit: usize,
    floor: f64,
    width: usize,
    /// Each plane's offset, and where its slope ends.
    found: Vec<(f64, usize)>,
    /// The slopes, each in order of [`SlopeEntry::key`].
    entries: Vec<SlopeEntry>,
    /// Whether the loss may be given as the sum of the planes above zero, and whether it was.
    may_add_up: bool,
    is_additive: bool,
    upper_bound: Option<f64>,
    /// If it is not 0, the loss is the maximum over *mixtures* of planes of the mixture's height
    /// minus `curvature`/2 times its squared slope.
    pub(crate) curvature: f64,
    /// One for each part, and all zero between calls.
    sums: Vec<f64>,
}

/// The slope along part `block · width + column`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u32, u32, f64)", into = "(u32, u32, f64)")]
pub(crate) struct SlopeEntry {
    pub column: u32,
    pub block: u32,
    pub value: f64,
}

impl From<(u32, u32, f64)> for SlopeEntry {
    fn from((column, block, value): (u32, u32, f64)) -> Self {
        Self { column, block, value }
    }
}

impl From<SlopeEntry> for (u32, u32, f64) {
    fn from(entry: SlopeEntry) -> Self {
        (entry.column, entry.block, entry.value)
    }
}

impl SlopeEntry {
    pub fn key(&self) -> (u32, u32) {
        (self.column, self.block)
    }

    #[inline]
    pub fn part(&self, width: usize) -> usize {
        self.block as usize * width + self.column as usize
    }
}

impl Planes {
    /// The most planes that are wanted.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// No plane at or below this height is wanted.
    pub fn floor(&self) -> f64 {
        self.floor
    }

    /// Adds the plane `offset` + ⟨`slope`, θ⟩. Fails if a number is not finite or a part does not
    /// exist.
    pub fn push(&mut self, offset: f64, slope: &Parts) -> Result<()> {
        check::finite("the task loss", offset)?;
        for (part, value) in slope.iter() {
            check::index("part", part, self.sums.len())?;
            check::finite("the value of a part", value)?;
        }
        slope.add_to(&mut self.sums, 1.0)?;
        let (start, width) = (self.entries.len(), self.width as u32);
        self.entries.extend(slope.iter().filter_map(|(part, _)| {
            let value = std::mem::take(&mut self.sums[part]);
            (value != 0.0).then(|| SlopeEntry {
                column: part as u32 % width,
                block: part as u32 / width,
                value,
            })
        }));
        self.entries[start..].sort_unstable_by_key(SlopeEntry::key);
        self.found.push((offset, self.entries.len()));
        Ok(())
    }

    /// Says that the search may have missed the highest plane, but that none lies above `height`.
    pub fn set_upper_bound(&mut self, height: f64) -> Result<()> {
        self.upper_bound = Some(check::finite("the upper bound", height)?);
        Ok(())
    }

    pub(crate) fn upper_bound(&self) -> Option<f64> {
        self.upper_bound
    }

    /// Clears the planes, and sets what the next oracle call is asked for.
    pub(crate) fn ask(&mut self, design: &Design, limit: usize, floor: f64, may_add_up: bool) {
        (self.limit, self.floor, self.width) = (limit, floor, design.shape().width);
        (self.may_add_up, self.is_additive, self.upper_bound) = (may_add_up, false, None);
        self.curvature = 0.0;
        self.found.clear();
        self.entries.clear();
        self.sums.resize(design.num_parts(), 0.0);
    }

    pub(crate) fn may_add_up(&self) -> bool {
        self.may_add_up
    }

    pub(crate) fn is_additive(&self) -> bool {
        self.is_additive
    }

    /// Splits the single plane into one for each part. `offset` gives each new plane's offset from
    /// its part and its slope.
    pub(crate) fn split(&mut self, offset: impl Fn(usize, f64) -> f64) {
        let planes = (1..)
            .zip(&self.entries)
            .map(|(end, entry)| (offset(entry.part(self.width), entry.value), end));
        self.found.clear();
        self.found.extend(planes);
        self.is_additive = true;
    }

    /// Each plane's offset and slope.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (f64, &[SlopeEntry])> {
        let starts = [0].into_iter().chain(self.found.iter().map(|plane| plane.1));
        starts.zip(&self.found).map(|(start, &(offset, end))| (offset, &self.entries[start..end]))
    }
}

//! Terms that are maxima of planes, as the dual solvers need them.

use super::FiniteSum;
use crate::{Design, Parts, Result, check};

/// A convex problem whose every term is the largest of a set of planes, one of which is zero:
/// fᵢ(w) = max over y of offset_y + ⟨slope_y, θ⟩.
///
/// θ are the scores of the example's [design](super::SparseSteps::design), or w itself if there is
/// none. The hinge loss has one plane for each output, and the truth's is zero. `S` says how many
/// planes one oracle call can find: [`MaxOnly`] or [`TopK`].
pub trait DualBlocks<S>: FiniteSum {
    /// Makes one oracle call, and pushes the plane that is highest at `scores`. It may go on with
    /// the next highest, up to the [limit](Planes::limit) and down to the [floor](Planes::floor).
    fn planes(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()>;
}

/// [`DualBlocks`] that finds one plane a call. Any oracle will do.
#[derive(Clone, Copy, Debug, Default)]
pub struct MaxOnly;

/// [`DualBlocks`] that finds several planes a call, with a top-K oracle.
#[derive(Clone, Copy, Debug, Default)]
pub struct TopK;

/// The receiving end of [`DualBlocks::planes`].
#[derive(Clone, Debug, Default)]
pub struct Planes {
    limit: usize,
    floor: f64,
    width: usize,
    found: Vec<Plane>,
    upper_bound: Option<f64>,
    /// One for each part, and all zero between calls.
    sums: Vec<f64>,
}

/// A plane over one example's part scores.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Plane {
    pub offset: f64,
    /// In order of [`Entry::key`].
    pub slope: Vec<Entry>,
}

/// The slope along part `block · width + column`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Entry {
    pub column: u32,
    pub block: u32,
    pub value: f64,
}

impl Entry {
    pub fn key(&self) -> (u32, u32) {
        (self.column, self.block)
    }

    #[inline]
    pub fn part(&self, width: usize) -> usize {
        self.block as usize * width + self.column as usize
    }
}

impl Plane {
    /// Writes the slope along every part to `buffer`.
    pub fn dense_slope<'a>(&self, design: &Design, buffer: &'a mut Vec<f64>) -> &'a [f64] {
        let slope = crate::scratch::zeroed(buffer, design.num_parts());
        self.slope.iter().for_each(|entry| slope[entry.part(design.shape().width)] = entry.value);
        slope
    }

    #[inline]
    pub fn height(&self, scores: &[f64], width: usize) -> f64 {
        self.offset + self.slope.iter().map(|e| e.value * scores[e.part(width)]).sum::<f64>()
    }
}

impl Planes {
    /// The most planes that are wanted.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Apart from the highest, no plane at or below this height is wanted.
    pub fn floor(&self) -> f64 {
        self.floor
    }

    /// Adds the plane `offset` + ⟨`slope`, θ⟩. Fails if a number is not finite or a part does not exist.
    pub fn push(&mut self, offset: f64, slope: &Parts) -> Result<()> {
        check::finite("the task loss", offset)?;
        for (part, value) in slope.iter() {
            check::index("part", part, self.sums.len())?;
            check::finite("the value of a part", value)?;
        }
        slope.add_to(&mut self.sums, 1.0)?;
        let merged = slope.iter().filter_map(|(part, _)| {
            let value = std::mem::take(&mut self.sums[part]);
            let (column, block) = ((part % self.width) as u32, (part / self.width) as u32);
            (value != 0.0).then_some(Entry { column, block, value })
        });
        let mut slope: Vec<Entry> = merged.collect();
        slope.sort_unstable_by_key(Entry::key);
        self.found.push(Plane { offset, slope });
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

    pub(crate) fn ask(&mut self, design: &Design, limit: usize, floor: f64) {
        (self.limit, self.floor, self.width) = (limit, floor, design.shape().width);
        self.found.clear();
        self.upper_bound = None;
        self.sums.resize(design.num_parts(), 0.0);
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Plane> {
        self.found.drain(..)
    }
}

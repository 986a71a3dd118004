//! Boxes on a grid.

mod rect;
mod sets;

pub use rect::Rect;

use super::scores::check_scores;
use super::{BranchAndBound, InferenceOracle, Ranking, Scored, Searches, TopKOracle};
use crate::{Error, Parts, Result, check};

/// The longest side of a grid. A set of boxes then fits in 16 bytes.
const MAX_SIDE: usize = u16::MAX as usize;

/// All boxes on a grid of `height` × `width` cells, scored by the cells that they cover.
///
/// | Parts | Meaning |
/// |---|---|
/// | H × W, in row-major order | the box covers this cell |
/// | then, [with sides](Self::with_sides), H + H | this row is its first; this row is its last |
/// | and W + W | this column is its first; this column is its last |
///
/// The task loss is 1 − IoU. The search is [`BranchAndBound`] over intervals of the four sides, so
/// it is exact, and fastest when few boxes come near the best.
///
/// ```
/// use structmin::oracle::{Boxes, InferenceOracle, Rect};
///
/// let scores = [-1.0, 2.0, 1.0, /* next row */ -1.0, -4.0, 1.0];
/// assert_eq!(Boxes::new(2, 3)?.max(&scores, None)?.output, Rect::new(0..1, 1..3)?);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # Reference
///
/// Blaschko and Lampert, *Learning to Localize Objects with Structured Output Regression*, ECCV
/// 2008.
#[derive(Clone, Debug)]
pub struct Boxes {
    height: usize,
    width: usize,
    has_sides: bool,
    search: BranchAndBound,
}

impl Boxes {
    /// The boxes on a grid with 1 to 65,535 rows and columns.
    pub fn new(height: usize, width: usize) -> Result<Self> {
        for side in [height, width] {
            let fits = (1..=MAX_SIDE).contains(&side);
            check::parameter("a side of the grid", side as f64, fits, "between 1 and 65,535")?;
        }
        Ok(Self { height, width, has_sides: false, search: BranchAndBound::new() })
    }

    /// Adds parts for where each of the four sides lies.
    #[must_use]
    pub fn with_sides(self) -> Self {
        Self { has_sides: true, ..self }
    }

    /// Sets the [node budget](BranchAndBound::with_node_budget) of one search.
    pub fn with_node_budget(self, nodes: usize) -> Result<Self> {
        Ok(Self { search: self.search.with_node_budget(nodes)?, ..self })
    }

    /// The first part of each side: top, bottom, left and right.
    fn side_parts(&self) -> [usize; 4] {
        let Self { height, width, .. } = *self;
        [0, height, 2 * height, 2 * height + width].map(|start| height * width + start)
    }
}

impl InferenceOracle for Boxes {
    type Output = Rect;

    fn num_parts(&self) -> usize {
        self.height * self.width + if self.has_sides { 2 * (self.height + self.width) } else { 0 }
    }

    fn parts(&self, output: &Rect, parts: &mut Parts) {
        for row in output.rows() {
            parts.extend(output.columns().map(|column| (row * self.width + column, 1.0)));
        }
        if self.has_sides {
            let [top, bottom, left, right] = output.sides;
            let places = self.side_parts().into_iter().zip([top, bottom - 1, left, right - 1]);
            parts.extend(places.map(|(start, index)| (start + index, 1.0)));
        }
    }

    fn task_loss(&self, truth: &Rect, output: &Rect) -> f64 {
        1.0 - truth.iou(output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Rect>) -> Result<Scored<Rect>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }

    fn check_output(&self, output: &Rect) -> Result<()> {
        let (rows, columns) = (output.rows(), output.columns());
        if rows.end <= self.height && columns.end <= self.width {
            return Ok(());
        }
        Err(Error::InvalidOutput(format!(
            "the box of rows {rows:?} and columns {columns:?} leaves the {} × {} grid",
            self.height, self.width
        )))
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k()
    }
}

impl TopKOracle for Boxes {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Rect>,
        ranking: &mut Ranking<Rect>,
    ) -> Result<()> {
        check_scores(self.num_parts(), scores)?;
        truth.map_or(Ok(()), |truth| self.check_output(truth))?;
        sets::with_space(self, scores, truth, |space| self.search.rank(space, ranking))
    }
}

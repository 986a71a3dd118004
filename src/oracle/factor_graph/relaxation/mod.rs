//! Factor graphs of any treewidth, by their linear relaxation.

mod decode;
mod decomposition;
mod primal_dual;
mod rounding;

use std::sync::Arc;

use super::layout::Layout;
use crate::oracle::scores::{check_scores, hamming};
use crate::oracle::{Exactness, InferenceOracle, Scored};
use crate::{Error, Parts, Result, check};
use decomposition::Decomposition;
use primal_dual::PrimalDual;

const DEFAULT_TOLERANCE: f64 = 1e-3;
const DEFAULT_ITERATIONS: usize = 2000;

/// Computing the bound and decoding cost as much as a few iterations, so they run only this often.
const CHECK_INTERVAL: usize = 20;

/// How far a variable's probabilities may be from summing to 1.
const SUM_ROUNDING: f64 = 1e-9;

/// The assignments of a factor graph whose treewidth is too high for a
/// [`FactorGraph`](super::FactorGraph), with the same parts and task loss. It is
/// [bounded](Exactness::Bounded).
///
/// Each factor is maximised on its own, and messages push the factors to agree. Any messages give
/// an upper bound, and the best messages give the optimum of the linear relaxation. The assignment
/// is decoded greedily and then improved one variable at a time. It is optimal if its score meets
/// the bound.
///
/// Where the relaxation is loose, the gap of a run on this oracle cannot close. Train on
/// [`relaxed`](Self::relaxed) then, and predict with this one.
///
/// ```
/// use structmin::oracle::{FactorGraph, InferenceOracle};
///
/// // Three binary variables that all want to differ. Only two pairs can, but the relaxation scores three.
/// let graph = FactorGraph::builder([2, 2, 2])?.factor([0, 1])?;
/// let graph = graph.tied_factor([1, 2], 0)?.tied_factor([2, 0], 0)?.decompose()?;
/// let best = graph.max(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, /* table */ 0.0, 1.0, 1.0, 0.0], None)?;
/// assert!(best.score == 2.0 && (best.upper_bound() - 3.0).abs() < 0.01);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # References
///
/// Sontag, Globerson and Jaakkola, *Introduction to Dual Decomposition for Inference*, 2011. Finley
/// and Joachims, *Training Structural SVMs when Exact Inference is Intractable*, ICML 2008.
#[derive(Clone, Debug)]
pub struct DualDecomposition {
    graph: Arc<Decomposition>,
    tolerance: f64,
    iterations: usize,
}

/// The best that a search has found: an assignment, a point of the polytope, and the bound on both.
struct Found {
    assignment: Scored<Vec<usize>>,
    point: Scored<Vec<f64>>,
    bound: f64,
}

impl DualDecomposition {
    pub(super) fn new(layout: Layout) -> Result<Self> {
        let graph = Arc::new(Decomposition::new(layout)?);
        Ok(Self { graph, tolerance: DEFAULT_TOLERANCE, iterations: DEFAULT_ITERATIONS })
    }

    /// Ends a search after `iterations`, or once the relaxation's gap is below `tolerance` for each
    /// variable. The tolerance is relative to the mean range of the scores in a table. The defaults
    /// are 10⁻³ and 2,000.
    pub fn with_limits(self, tolerance: f64, iterations: usize) -> Result<Self> {
        let tolerance = check::non_negative("the tolerance", tolerance)?;
        Ok(Self { tolerance, iterations, ..self })
    }

    /// The relaxation itself, as an output space.
    pub fn relaxed(&self) -> LocalPolytope {
        LocalPolytope(self.clone())
    }

    /// `truth` has a probability for each value of each variable.
    fn search(&self, scores: &[f64], truth: Option<&[f64]>) -> Result<Found> {
        let (layout, mut scores) = (&self.graph.layout, scores.to_vec());
        check_scores(layout.num_parts, &scores)?;
        for (score, right) in scores[..self.graph.values].iter_mut().zip(truth.unwrap_or_default())
        {
            *score += 1.0 - right;
        }
        let mut solver = PrimalDual::new(&self.graph, &scores);
        let allowed = self.tolerance * solver.spread * layout.variables.len() as f64;
        let none = f64::NEG_INFINITY;
        let (assignment, point) = (Scored::new(Vec::new(), none), Scored::new(Vec::new(), none));
        let (mut found, mut left) =
            (Found { assignment, point, bound: f64::INFINITY }, self.iterations);
        loop {
            let (beliefs, bound) = solver.beliefs();
            found.bound = found.bound.min(bound);
            let assignment = decode::assignment(&self.graph, &beliefs)?;
            let points =
                [self.point_of(&assignment)?, rounding::point(&self.graph, &solver.primal)];
            let [integral, fractional] = points.map(|point| {
                let terms = point.iter().zip(&scores).filter(|(share, _)| **share != 0.0);
                let score = terms.fold(0.0, |sum, (share, score)| sum + share * score);
                Scored::new(point, score)
            });
            if integral.score > found.assignment.score {
                found.assignment = Scored::new(assignment, integral.score);
            }
            for point in [integral, fractional] {
                found.point = if point.score > found.point.score { point } else { found.point };
            }
            if found.bound - found.point.score <= allowed || left == 0 {
                return Ok(found);
            }
            solver.iterate(left.min(CHECK_INTERVAL));
            left = left.saturating_sub(CHECK_INTERVAL);
        }
    }

    fn point_of(&self, assignment: &[usize]) -> Result<Vec<f64>> {
        self.graph.layout.check_assignment(assignment)?;
        let (mut parts, mut point) = (Parts::new(), vec![0.0; self.num_parts()]);
        self.graph.layout.parts(assignment, &mut parts);
        parts.add_to(&mut point, 1.0).map(|()| point)
    }
}

impl InferenceOracle for DualDecomposition {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        self.graph.layout.num_parts
    }

    fn parts(&self, output: &Vec<usize>, parts: &mut Parts) {
        self.graph.layout.parts(output, parts);
    }

    fn task_loss(&self, truth: &Vec<usize>, output: &Vec<usize>) -> f64 {
        hamming(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        let truth = truth.map(|truth| self.point_of(truth)).transpose()?;
        let Found { assignment, bound, .. } = self.search(scores, truth.as_deref())?;
        Ok(assignment.with_upper_bound(bound))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        self.graph.layout.split_loss(marginals, costs)
    }

    fn check_output(&self, output: &Vec<usize>) -> Result<()> {
        self.graph.layout.check_assignment(output)
    }

    fn exactness(&self) -> Exactness {
        Exactness::Bounded
    }
}

/// The linear relaxation of a factor graph: a distribution for each variable and each factor, which
/// agree with one another. It comes from [`DualDecomposition::relaxed`].
///
/// An output is its own vector of parts, and a truth is the [point](Self::point) of an assignment.
/// The task loss is the expected number of wrong variables. The search is
/// [bounded](Exactness::Bounded) to within its tolerance, so a run on it can prove its gap.
#[derive(Clone, Debug)]
pub struct LocalPolytope(DualDecomposition);

impl LocalPolytope {
    /// The output that puts all probability on `assignment`.
    pub fn point(&self, assignment: &[usize]) -> Result<Vec<f64>> {
        self.0.point_of(assignment)
    }
}

impl InferenceOracle for LocalPolytope {
    type Output = Vec<f64>;

    fn num_parts(&self) -> usize {
        self.0.num_parts()
    }

    fn parts(&self, output: &Vec<f64>, parts: &mut Parts) {
        parts.extend(output.iter().copied().enumerate().filter(|entry| entry.1 != 0.0));
    }

    fn task_loss(&self, truth: &Vec<f64>, output: &Vec<f64>) -> f64 {
        let values = truth.iter().zip(output).take(self.0.graph.values);
        values.fold(0.0, |sum, (right, share)| sum + (1.0 - right) * share)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<f64>>) -> Result<Scored<Vec<f64>>> {
        truth.map_or(Ok(()), |truth| self.check_truth(truth))?;
        let Found { point, bound, .. } = self.0.search(scores, truth.map(Vec::as_slice))?;
        Ok(point.with_upper_bound(bound))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        self.0.split_loss(marginals, costs)
    }

    fn check_output(&self, output: &Vec<f64>) -> Result<()> {
        check::length("parts in the output", self.num_parts(), output.len())?;
        output
            .iter()
            .try_for_each(|&share| check::non_negative("a probability", share).map(drop))?;
        self.0.graph.layout.variables.iter().try_for_each(|parts| {
            let sum: f64 = output[parts.clone()].iter().sum();
            check::parameter("a variable's probability", sum, (sum - 1.0).abs() < SUM_ROUNDING, "1")
                .map(drop)
        })
    }

    fn check_truth(&self, truth: &Vec<f64>) -> Result<()> {
        check::length("parts in the truth", self.num_parts(), truth.len())?;
        let value =
            |parts: &std::ops::Range<usize>| truth[parts.clone()].iter().position(|&p| p == 1.0);
        match self.0.graph.layout.variables.iter().map(value).collect::<Option<Vec<usize>>>() {
            Some(assignment) if self.point(&assignment)? == *truth => Ok(()),
            _ => Err(Error::InvalidOutput("a truth must be the point of an assignment".into())),
        }
    }

    fn exactness(&self) -> Exactness {
        Exactness::Bounded
    }
}

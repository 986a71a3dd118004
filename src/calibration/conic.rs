//! Linear, quadratic and conic programs, for Clarabel.

use std::ops::Range;

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, SolverStatus, SupportedConeT};

use crate::{Error, Result};

/// Pairs of a target accuracy and the loosest one that is accepted. They are tried in order.
const ACCURACIES: [(f64, f64); 3] = [(1e-12, 1e-9), (1e-9, 1e-7), (1e-8, 1e-5)];

/// Minimises Σ linear·x + curvature·x²/2 under constraints, each on a sum of (variable, factor)
/// terms.
pub(super) struct Program {
    pub linear: Vec<f64>,
    pub curvature: Vec<f64>,
    entries: (Vec<usize>, Vec<usize>, Vec<f64>),
    constants: Vec<f64>,
    cones: Vec<SupportedConeT<f64>>,
}

/// The solver's unverified answer. Callers that need a proof derive it from the multipliers.
pub(super) struct Solution {
    /// `None` if the constraints seem impossible to meet.
    pub minimiser: Option<Vec<f64>>,
    /// One for each constraint, in their order. Without a minimiser they should combine to a
    /// contradiction.
    pub multipliers: Vec<f64>,
}

impl Program {
    pub fn new(variables: usize) -> Self {
        let (linear, curvature) = (vec![0.0; variables], vec![0.0; variables]);
        Self {
            linear,
            curvature,
            entries: Default::default(),
            constants: Vec::new(),
            cones: Vec::new(),
        }
    }

    /// Adds `count` variables, each with this cost.
    pub fn variables(&mut self, count: usize, linear: f64, curvature: f64) -> Range<usize> {
        let added = self.linear.len()..self.linear.len() + count;
        self.linear.resize(added.end, linear);
        self.curvature.resize(added.end, curvature);
        added
    }

    /// Adds a row with the slack Σ terms − `bound`. The caller adds its cone.
    fn push(&mut self, terms: impl IntoIterator<Item = (usize, f64)>, bound: f64) {
        for (variable, factor) in terms.into_iter().filter(|(_, factor)| *factor != 0.0) {
            self.entries.0.push(self.constants.len());
            self.entries.1.push(variable);
            self.entries.2.push(-factor);
        }
        self.constants.push(-bound);
    }

    /// The number of constraints so far, which is the index of the next one's multiplier.
    pub fn num_constraints(&self) -> usize {
        self.constants.len()
    }

    pub fn equal(&mut self, terms: impl IntoIterator<Item = (usize, f64)>, value: f64) {
        self.push(terms, value);
        self.cones.push(SupportedConeT::ZeroConeT(1));
    }

    pub fn at_least(&mut self, terms: impl IntoIterator<Item = (usize, f64)>, bound: f64) {
        self.push(terms, bound);
        match self.cones.last_mut() {
            Some(SupportedConeT::NonnegativeConeT(rows)) => *rows += 1,
            _ => self.cones.push(SupportedConeT::NonnegativeConeT(1)),
        }
    }

    /// Constrains the first `len` variables to be a distribution.
    pub fn simplex(&mut self, len: usize) {
        self.equal((0..len).map(|variable| (variable, 1.0)), 1.0);
        (0..len).for_each(|variable| self.at_least([(variable, 1.0)], 0.0));
    }

    /// The variable `cost` is at least q·ln(q/p).
    pub fn relative_entropy(&mut self, cost: usize, q: usize, p: usize) {
        [(cost, -1.0), (q, 1.0), (p, 1.0)].into_iter().for_each(|term| self.push([term], 0.0));
        self.cones.push(SupportedConeT::ExponentialConeT());
    }

    /// The variable `cost` is at least exp(Σ `terms` + `constant`).
    pub fn exponential(
        &mut self,
        cost: usize,
        terms: impl IntoIterator<Item = (usize, f64)>,
        constant: f64,
    ) {
        self.push(terms, -constant);
        self.push([], -1.0);
        self.push([(cost, 1.0)], 0.0);
        self.cones.push(SupportedConeT::ExponentialConeT());
    }

    /// The variable `cost` is at least ‖`entries`‖²/`divisor`.
    pub fn square_over(&mut self, cost: usize, entries: Range<usize>, divisor: usize) {
        self.cones.push(SupportedConeT::SecondOrderConeT(entries.len() + 2));
        [1.0, -1.0].into_iter().for_each(|sign| self.push([(cost, 1.0), (divisor, sign)], 0.0));
        entries.for_each(|entry| self.push([(entry, 2.0)], 0.0));
    }

    /// Set `is_feasible` if the program is known to be feasible. A report of infeasibility then
    /// counts as a failure of the solver.
    pub fn solve(self, is_feasible: bool) -> Result<Solution> {
        let (len, (rows, columns, factors)) = (self.linear.len(), self.entries);
        let constraints =
            CscMatrix::new_from_triplets(self.constants.len(), len, rows, columns, factors);
        let hessian =
            CscMatrix::new(len, len, (0..=len).collect(), (0..len).collect(), self.curvature);
        let mut status = SolverStatus::Unsolved;
        for (wanted, enough) in ACCURACIES {
            let settings = DefaultSettings {
                verbose: false,
                input_sparse_dropzeros: true,
                tol_gap_abs: wanted,
                tol_gap_rel: wanted,
                tol_feas: wanted,
                reduced_tol_gap_abs: enough,
                reduced_tol_gap_rel: enough,
                reduced_tol_feas: enough,
                ..DefaultSettings::default()
            };
            let mut solver = DefaultSolver::new(
                &hessian,
                &self.linear,
                &constraints,
                &self.constants,
                &self.cones,
                settings,
            )
            .map_err(Error::internal)?;
            solver.solve();
            status = solver.solution.status;
            match status {
                SolverStatus::Solved | SolverStatus::AlmostSolved => {
                    return Ok(Solution {
                        minimiser: Some(solver.solution.x),
                        multipliers: solver.solution.z,
                    });
                }
                SolverStatus::PrimalInfeasible | SolverStatus::AlmostPrimalInfeasible
                    if !is_feasible =>
                {
                    return Ok(Solution { minimiser: None, multipliers: solver.solution.z });
                }
                _ => {}
            }
        }
        Err(Error::internal(format!(
            "the conic solver failed ({status}): the losses or the basis may be too badly scaled"
        )))
    }

    /// The minimiser of a program that has one.
    pub fn solve_feasible(self) -> Result<Vec<f64>> {
        self.solve(true)?.minimiser.ok_or(Error::Infeasible)
    }
}

//! The oracles of the ready-made tasks, and how a risk over one reaches the solvers.

use super::solvers::{Erased, RunInputs, Solution, Subject, solve};
use crate::Result;
use crate::loss::Hinge;
use crate::model::SparseLinear;
use crate::oracle::{Candidates, Chain, ExpOracle, IndependentLabels, Partial, TopKOracle};
use crate::problem::Risk;
use crate::task::TrainOptions;

/// A thousand outputs of a longer sequence would fill the memory.
const LONG_SEQUENCE: usize = 1 << 15;

/// An oracle of one of the tasks.
pub(super) trait TaskOracle:
    TopKOracle<Output: Send + Sync> + ExpOracle + Sized + Send + Sync + 'static
{
    /// A label for each item, or the members of a set.
    fn labels(output: Self::Output) -> Vec<usize>;

    fn erased(risk: &HingeRisk<Self>) -> Erased;
}

impl TaskOracle for Chain {
    fn labels(output: Vec<usize>) -> Vec<usize> {
        output
    }

    fn erased(risk: &HingeRisk<Self>) -> Erased {
        Erased::convex(risk)
    }
}

impl TaskOracle for Partial<Chain> {
    fn labels(output: Vec<usize>) -> Vec<usize> {
        output
    }

    fn erased(risk: &HingeRisk<Self>) -> Erased {
        Erased::Partial(Box::new(risk.clone()))
    }
}

impl TaskOracle for Candidates {
    fn labels(output: usize) -> Vec<usize> {
        vec![output]
    }

    fn erased(risk: &HingeRisk<Self>) -> Erased {
        Erased::convex(risk)
    }
}

impl TaskOracle for IndependentLabels {
    fn labels(output: Vec<bool>) -> Vec<usize> {
        (0..output.len()).filter(|&label| output[label]).collect()
    }

    fn erased(risk: &HingeRisk<Self>) -> Erased {
        Erased::convex(risk)
    }
}

pub(super) type HingeRisk<O> = Risk<SparseLinear, O, Hinge>;

pub(super) fn train<O: TaskOracle>(
    risk: &HingeRisk<O>,
    options: &TrainOptions,
    inputs: RunInputs,
) -> Result<Solution> {
    let is_long = risk.examples().iter().any(|example| example.input().num_rows() > LONG_SEQUENCE);
    let subject = Subject { risk, erased: O::erased(risk), calls: risk.call_counter(), is_long };
    let solution = solve(subject, options, inputs)?;
    Ok(Solution { pattern: solution.pattern.or(risk.model().pattern().cloned()), ..solution })
}

//! Oracles that are written in Python: by their rules, or by a search.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use structmin::oracle::{DynamicProgram, InferenceOracle, RuleTable, Scored};
use structmin::{Error, Parts, Result};

/// Its state, its piece, its children and its parts.
pub type Rule = (usize, Option<usize>, Vec<usize>, Vec<usize>);

pub fn recorded(
    parts: usize,
    states: usize,
    rules: Vec<Rule>,
) -> Result<DynamicProgram<RuleTable>> {
    let mut table = RuleTable::new(parts, states)?;
    for (state, piece, children, parts) in rules {
        table.push(state, piece, &children, &parts)?;
    }
    DynamicProgram::new(table)
}

/// An output says which parts it has, and the task loss counts those in which it differs from the truth.
#[derive(Clone)]
pub struct MaxInPython {
    /// Takes the scores, and gives the best output.
    pub search: Arc<Py<PyAny>>,
    pub size: usize,
}

impl InferenceOracle for MaxInPython {
    type Output = Vec<bool>;

    fn num_parts(&self) -> usize {
        self.size
    }

    fn parts(&self, output: &Vec<bool>, parts: &mut Parts) {
        parts.extend((0..output.len()).filter(|&part| output[part]).map(|part| (part, 1.0)));
    }

    fn task_loss(&self, truth: &Vec<bool>, output: &Vec<bool>) -> f64 {
        truth.iter().zip(output).filter(|(a, b)| a != b).count() as f64
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<bool>>) -> Result<Scored<Vec<bool>>> {
        if let Some(&value) = scores.iter().find(|&&score| score.is_nan() || score == f64::INFINITY)
        {
            return Err(Error::InvalidInput(format!("a score is {value}")));
        }
        let cost = |part: usize| truth.map_or(0.0, |truth| if truth[part] { -1.0 } else { 1.0 });
        let augmented = (0..).zip(scores).map(|(part, score)| score + cost(part));
        let found = Python::attach(|py| {
            let found = self.search.bind(py).call1((PyArray1::from_iter(py, augmented),))?;
            PyResult::Ok(found.extract::<PyReadonlyArray1<bool>>()?.as_slice()?.to_vec())
        });
        let output = found.map_err(Error::user)?;
        let unaugmented: f64 =
            scores.iter().zip(&output).filter(|pair| *pair.1).map(|pair| pair.0).sum();
        let score = unaugmented + truth.map_or(0.0, |truth| self.task_loss(truth, &output));
        if score > f64::NEG_INFINITY {
            Ok(Scored::new(output, score))
        } else {
            Err(Error::Infeasible)
        }
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        costs.iter_mut().zip(marginals).for_each(|(cost, marginal)| *cost = 1.0 - 2.0 * marginal);
        Some(marginals.iter().sum())
    }

    fn check_output(&self, output: &Vec<bool>) -> Result<()> {
        let (expected, found) = (self.size, output.len());
        let refusal =
            || Error::InvalidOutput(format!("expected {expected} numbers, found {found}"));
        (expected == found).then_some(()).ok_or_else(refusal)
    }
}

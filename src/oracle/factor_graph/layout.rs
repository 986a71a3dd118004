//! Where the parts of a factor graph's variables and factors lie.

use std::ops::Range;

use crate::oracle::scores::{check_size, count_wrong};
use crate::{Parts, Result, check};

#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    /// The parts of each variable's values.
    pub variables: Vec<Range<usize>>,
    pub factors: Vec<Factor>,
    pub num_parts: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Factor {
    pub scope: Vec<usize>,
    pub parts: Range<usize>,
}

impl Layout {
    pub fn reserve(&mut self, len: f64) -> Result<Range<usize>> {
        check_size("the number of parts", self.num_parts as f64 + len)?;
        let start = self.num_parts;
        self.num_parts += len as usize;
        Ok(start..self.num_parts)
    }

    pub fn parts(&self, assignment: &[usize], parts: &mut Parts) {
        let Self { variables, factors, .. } = self;
        parts.extend(
            variables.iter().zip(assignment).map(|(range, value)| (range.start + value, 1.0)),
        );
        parts.extend(factors.iter().filter_map(|factor| {
            let digit = |entry, &variable: &usize| {
                Some(entry * variables[variable].len() + assignment.get(variable)?)
            };
            Some((factor.parts.start + factor.scope.iter().try_fold(0, digit)?, 1.0))
        }));
    }

    pub fn check_assignment(&self, assignment: &[usize]) -> Result<()> {
        check::length("values in the assignment", self.variables.len(), assignment.len())?;
        let mut values = assignment.iter().zip(&self.variables);
        values.try_for_each(|(&value, range)| check::index("value", value, range.len()))
    }

    /// `split_loss` for the number of wrong variables.
    pub fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        count_wrong(&marginals[..self.variables.last().map_or(0, |last| last.end)], costs)
    }

    pub fn cardinality(&self, variable: usize) -> usize {
        self.variables[variable].len()
    }

    /// The number of entries in a table over these variables. It is a float because it may overflow
    /// any integer.
    pub fn table_size<'a>(&self, scope: impl IntoIterator<Item = &'a usize>) -> f64 {
        scope.into_iter().map(|&variable| self.cardinality(variable) as f64).product()
    }
}

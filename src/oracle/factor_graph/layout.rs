//! Where the parts of a factor graph's variables and factors lie.

use std::ops::Range;

use crate::Result;
use crate::oracle::scores::check_size;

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

    pub fn cardinality(&self, variable: usize) -> usize {
        self.variables[variable].len()
    }

    /// The entries in a table over these variables. It may be past any integer.
    pub fn table_size<'a>(&self, scope: impl IntoIterator<Item = &'a usize>) -> f64 {
        scope.into_iter().map(|&variable| self.cardinality(variable) as f64).product()
    }
}

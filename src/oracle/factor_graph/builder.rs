//! Describes a factor graph.

use std::sync::Arc;

use super::junction_tree::JunctionTree;
use super::layout::{Factor, Layout};
use super::{DualDecomposition, FactorGraph};
use crate::{Error, Result, check};

const DEFAULT_TABLE_LIMIT: usize = 1 << 26;

/// Collects the factors of a [`FactorGraph`]. They are numbered from 0 as they are added.
#[derive(Clone, Debug)]
pub struct FactorGraphBuilder {
    layout: Layout,
    table_limit: usize,
}

impl FactorGraphBuilder {
    pub(super) fn new(cardinalities: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut layout = Layout::default();
        for values in cardinalities {
            let parts =
                layout.reserve(check::at_least_one("a variable's cardinality", values)? as f64)?;
            layout.variables.push(parts);
        }
        Ok(Self { layout, table_limit: DEFAULT_TABLE_LIMIT })
    }

    /// Adds a factor over one or more different variables, with a table of its own.
    pub fn factor(mut self, scope: impl IntoIterator<Item = usize>) -> Result<Self> {
        let scope = self.checked(scope)?;
        let parts = self.layout.reserve(self.layout.table_size(&scope))?;
        self.layout.factors.push(Factor { scope, parts });
        Ok(self)
    }

    /// Adds a factor that reads the table of the `earlier` one, whose variables have the same
    /// cardinalities in the same order. It adds no parts.
    pub fn tied_factor(
        mut self,
        scope: impl IntoIterator<Item = usize>,
        earlier: usize,
    ) -> Result<Self> {
        let scope = self.checked(scope)?;
        check::index("factor", earlier, self.layout.factors.len())?;
        let model = &self.layout.factors[earlier];
        check::length("variables in a tied factor", model.scope.len(), scope.len())?;
        for (&theirs, &ours) in model.scope.iter().zip(&scope) {
            let [theirs, ours] = [theirs, ours].map(|variable| self.layout.cardinality(variable));
            check::length("values of a variable in a tied factor", theirs, ours)?;
        }
        self.layout.factors.push(Factor { scope, parts: model.parts.clone() });
        Ok(self)
    }

    /// Sets the most [table entries](FactorGraph::table_size) that the junction tree may have. The
    /// default is 2²⁶, at which a call needs up to 1.5 GiB.
    #[must_use]
    pub fn with_table_limit(self, entries: usize) -> Self {
        Self { table_limit: entries, ..self }
    }

    /// Plans the junction tree, by the min-fill heuristic. Past the limit it fails with
    /// [`Error::Limit`], and no table is ever allocated.
    pub fn build(self) -> Result<FactorGraph> {
        let tree = JunctionTree::new(&self.layout, self.table_limit)?;
        Ok(FactorGraph { layout: Arc::new(self.layout), tree: Arc::new(tree) })
    }

    /// The same graph with an approximate search and an upper bound, at any treewidth.
    pub fn decompose(self) -> Result<DualDecomposition> {
        DualDecomposition::new(self.layout)
    }

    fn checked(&self, scope: impl IntoIterator<Item = usize>) -> Result<Vec<usize>> {
        let scope: Vec<usize> = scope.into_iter().collect();
        let mut sorted = scope.clone();
        sorted.sort_unstable();
        check::at_least_one("the number of variables in a factor", scope.len())?;
        check::index("variable", sorted[sorted.len() - 1], self.layout.variables.len())?;
        match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                let factor = self.layout.factors.len();
                Err(Error::InvalidInput(format!("factor {factor} has variable {} twice", pair[0])))
            }
            None => Ok(scope),
        }
    }
}

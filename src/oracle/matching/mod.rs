//! Bipartite matchings.

mod assignment;
mod cycles;
mod search;

use super::scores::{check_size, hamming};
use super::{InferenceOracle, Ranking, Scored, Searches, TopKOracle, rank_by_max_marginals};
use crate::{Error, Parts, Result, check};
use search::Search;

/// All ways to pair `rows` with `columns`, one to one, until the smaller side is used up.
///
/// An output gives each row's column, which is `None` only if there are more rows than columns.
/// Part `row · columns + column` is that pair, and a score of −∞ forbids it. To let a row stay
/// unmatched at a price, add a column for that. The task loss is the number of wrong rows.
///
/// Max takes O(p³) time for p rows and columns. Top-K finds each further output from the dual
/// variables, usually in O(p²) time and at worst in O(p³).
///
/// ```
/// use structmin::oracle::{InferenceOracle, Matching};
///
/// let scores = [5.0, 4.0, 0.0, /* next row */ 5.0, 1.0, 0.0];
/// assert_eq!(Matching::new(2, 3)?.max(&scores, None)?.output, [Some(1), Some(0)]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matching {
    rows: usize,
    columns: usize,
    /// Indices of parts.
    forbidden: Vec<usize>,
}

impl Matching {
    /// The matchings between `rows` and `columns`.
    pub fn new(rows: usize, columns: usize) -> Result<Self> {
        check_size("rows · columns", (rows as f64 + 1.0) * (columns as f64 + 1.0))?;
        Ok(Self { rows, columns, forbidden: Vec::new() })
    }

    /// Removes the matchings that pair `row` with `column`.
    pub fn forbid_pair(mut self, row: usize, column: usize) -> Result<Self> {
        check::index("row", row, self.rows)?;
        check::index("column", column, self.columns)?;
        self.forbidden.push(row * self.columns + column);
        Ok(self)
    }

    fn pairs<'a>(&self, output: &'a [Option<usize>]) -> impl Iterator<Item = usize> + use<'a> {
        let columns = self.columns;
        (0..).zip(output).filter_map(move |(row, column)| Some(row * columns + (*column)?))
    }

    fn check_columns(&self, output: &[Option<usize>]) -> Result<()> {
        check::length("rows in the matching", self.rows, output.len())?;
        output.iter().flatten().try_for_each(|&column| check::index("column", column, self.columns))
    }
}

impl InferenceOracle for Matching {
    type Output = Vec<Option<usize>>;

    fn num_parts(&self) -> usize {
        self.rows * self.columns
    }

    fn parts(&self, output: &Self::Output, parts: &mut Parts) {
        parts.extend(self.pairs(output).map(|pair| (pair, 1.0)));
    }

    fn task_loss(&self, truth: &Self::Output, output: &Self::Output) -> f64 {
        hamming(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Self::Output>) -> Result<Scored<Self::Output>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        // An unmatched row is wrong with the probability that the truth matches it.
        for (row, costs) in
            marginals.chunks(self.columns.max(1)).zip(costs.chunks_mut(self.columns.max(1)))
        {
            let paired: f64 = row.iter().sum();
            costs.iter_mut().zip(row).for_each(|(cost, pair)| *cost = 1.0 - pair - paired);
        }
        Some(marginals.iter().sum())
    }

    fn check_output(&self, output: &Self::Output) -> Result<()> {
        self.check_columns(output)?;
        let pairs = output.iter().flatten().count();
        check::length("pairs in the matching", self.rows.min(self.columns), pairs)?;
        let mut is_taken = vec![false; self.columns];
        if let Some(column) =
            output.iter().flatten().find(|&&column| std::mem::replace(&mut is_taken[column], true))
        {
            return Err(Error::InvalidOutput(format!("two rows have column {column}")));
        }
        let mut forbidden =
            self.forbidden.iter().map(|pair| (pair / self.columns, pair % self.columns));
        match forbidden.find(|&(row, column)| output[row] == Some(column)) {
            Some((row, column)) => {
                Err(Error::InvalidOutput(format!("row {row} may not have column {column}")))
            }
            None => Ok(()),
        }
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k()
    }
}

impl TopKOracle for Matching {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        ranking: &mut Ranking<Self::Output>,
    ) -> Result<()> {
        Search::with(self, scores, truth, |search| rank_by_max_marginals(search, ranking))
    }
}

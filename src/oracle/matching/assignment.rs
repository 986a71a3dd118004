//! The assignment problem, by shortest augmenting paths.
//!
//! Each column has a price, and each assigned row has the column whose gain most exceeds its
//! price. The columns without a row all have the lowest price. They are treated as if rows of zero
//! gains held them, which makes a wide problem square.

use crate::scratch;
use crate::weights::kernels::Kernels;

pub(super) const NONE: usize = usize::MAX;

/// A matrix with no more rows than columns.
#[derive(Clone, Copy)]
pub(super) struct Gains<'a> {
    pub values: &'a [f64],
    pub columns: usize,
}

impl Gains<'_> {
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }
}

#[derive(Default)]
pub(super) struct Assignment {
    pub column_of: Vec<usize>,
    pub row_of: Vec<usize>,
    pub prices: Vec<f64>,
    /// The columns without a row.
    pub spare: Vec<usize>,
}

/// Dijkstra's search over columns, for the augmenting path with the highest gain.
#[derive(Default)]
pub(super) struct Paths {
    /// For each column, the best gain of a path to it; −∞ once it is settled.
    reach: Vec<f64>,
    /// The prices, and +∞ for a settled column.
    open_prices: Vec<f64>,
    settled: Vec<(usize, f64)>,
    scans: Vec<Scan>,
    zeros: Vec<f64>,
}

/// A row whose arcs were followed. `NONE` stands for the rows that hold the spare columns.
#[derive(Clone, Copy)]
struct Scan {
    row: usize,
    base: f64,
    /// The column that it gives up, and the gain of the path to that.
    leaves: (usize, f64),
}

impl Assignment {
    /// The best assignment of all rows. Returns false if there is none.
    pub fn solve(&mut self, gains: Gains, rows: usize, paths: &mut Paths) -> bool {
        for (list, len) in [(&mut self.column_of, rows), (&mut self.row_of, gains.columns)] {
            list.clear();
            list.resize(len, NONE);
        }
        scratch::zeroed(&mut self.prices, gains.columns);
        scratch::zeroed(&mut paths.zeros, gains.columns);
        self.spare.clear();
        self.spare.extend(0..gains.columns);
        (0..rows).all(|row| self.reassign(gains, row, paths))
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.column_of.clone_from(&other.column_of);
        self.row_of.clone_from(&other.row_of);
        self.prices.clone_from(&other.prices);
        self.spare.clone_from(&other.spare);
    }

    /// What `row` gains beyond the price of its column.
    #[inline]
    pub fn profit(&self, gains: Gains, row: usize) -> f64 {
        gains.row(row)[self.column_of[row]] - self.prices[self.column_of[row]]
    }

    /// Finds a column for a row that has none, or whose column is now forbidden. The assignment
    /// stays optimal for its rows. Returns false if there is no such assignment.
    pub fn reassign(&mut self, gains: Gains, row: usize, paths: &mut Paths) -> bool {
        let Some((end, gain)) = self.find_path(gains, row, paths) else { return false };
        let mut step = (end, gain);
        loop {
            // This repeats the search's sums in the same order, so the scan that gave the gain
            // matches it exactly.
            let (column, gain) = step;
            let gain_by = |scan: &Scan| {
                let value = if scan.row == NONE { 0.0 } else { gains.row(scan.row)[column] };
                (scan.base + value) - self.prices[column]
            };
            let scan =
                paths.scans[paths.scans.iter().take_while(|scan| gain_by(scan) < gain).count()];
            if let Some(index) = self.spare.iter().position(|&spare| spare == column) {
                self.spare.remove(index);
            }
            self.row_of[column] = scan.row;
            match self.column_of.get_mut(scan.row) {
                Some(assigned) => *assigned = column,
                None => self.spare.push(column),
            }
            if scan.row == row {
                break;
            }
            step = scan.leaves;
        }
        paths.settled.iter().for_each(|&(column, reach)| self.prices[column] += reach - gain);
        true
    }

    /// The last column of the best path from `row`, and the path's gain. If the row has a column,
    /// the path must end at that column. Otherwise it ends at a spare column.
    fn find_path(&self, gains: Gains, row: usize, paths: &mut Paths) -> Option<(usize, f64)> {
        let Paths { reach, open_prices, settled, scans, zeros } = paths;
        let (kernels, vacated) = (Kernels::detect(), self.column_of[row]);
        reach.clear();
        reach.resize(gains.columns, f64::NEG_INFINITY);
        open_prices.clone_from(&self.prices);
        settled.clear();
        scans.clear();
        let ends = if vacated == NONE { &self.spare[..] } else { std::slice::from_ref(&vacated) };
        let mut scan = Scan { row, base: 0.0, leaves: (NONE, 0.0) };
        loop {
            scans.push(scan);
            let values = if scan.row == NONE { &zeros[..] } else { gains.row(scan.row) };
            let gain = kernels.relax(reach, scan.base, values, open_prices);
            if gain == f64::NEG_INFINITY {
                return None;
            }
            // Ending at once on a tie keeps a matrix of equal gains from taking cubic time.
            if let Some(&end) = ends.iter().find(|&&end| reach[end] == gain) {
                return Some((end, gain));
            }
            let column = kernels.position(reach, gain);
            let holder = self.row_of[column];
            for &column in
                if holder == NONE { &self.spare[..] } else { std::slice::from_ref(&column) }
            {
                (reach[column], open_prices[column]) = (f64::NEG_INFINITY, f64::INFINITY);
                settled.push((column, gain));
            }
            let profit =
                if holder == NONE { -self.prices[column] } else { self.profit(gains, holder) };
            scan = Scan { row: holder, base: gain - profit, leaves: (column, gain) };
        }
    }
}

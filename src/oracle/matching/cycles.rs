//! The second-best assignment, as the cheapest cycle of rows that take each other's columns.
//!
//! With optimal prices, no move has a negative reduced cost. So once any cycle is known, only the
//! moves cheaper than that cycle matter, and those are few.

use super::assignment::{Assignment, Gains, NONE};

#[derive(Default)]
pub(super) struct Cycles {
    /// Grouped by the node that moves: each row, then the holders of all spare columns as one.
    moves: Vec<RowMove>,
    first_moves: Vec<usize>,
    /// For each node, the cost of the best path to it, and the first column that this path takes.
    ways: Vec<(f64, usize)>,
    touched: Vec<usize>,
    frontier: Vec<usize>,
}

#[derive(Clone, Copy)]
struct RowMove {
    column: usize,
    /// The node that loses the column.
    displaced: usize,
    cost: f64,
}

/// A cycle in which `row` takes `column`.
#[derive(Clone, Copy)]
pub(super) struct Cycle {
    pub row: usize,
    pub column: usize,
    pub cost: f64,
}

impl Cycles {
    /// The cheapest cycle, if it costs less than `limit`.
    pub fn cheapest(&mut self, gains: Gains, solved: &Assignment, limit: f64) -> Option<Cycle> {
        let mut best = Cycle { row: NONE, column: NONE, cost: limit };
        self.list_moves(gains, solved, &mut best);
        let rows = solved.column_of.len();
        self.ways.clear();
        self.ways.resize(rows + 1, (f64::INFINITY, NONE));
        for row in 0..rows {
            if best.cost > 0.0 {
                self.search_from(row, &mut best);
            }
        }
        (best.row != NONE).then_some(best)
    }

    /// Lists the moves that are cheaper than `best`, and updates `best` with any cheaper swap of
    /// two columns.
    fn list_moves(&mut self, gains: Gains, solved: &Assignment, best: &mut Cycle) {
        let Assignment { column_of, row_of, prices, spare } = solved;
        let (rows, spare_price) = (column_of.len(), spare.first().map(|&column| prices[column]));
        let cost_of_taking = |holder: usize, column: usize| {
            let cost = match spare_price {
                Some(price) if holder == NONE => prices[column] - price,
                _ => solved.profit(gains, holder) - (gains.row(holder)[column] - prices[column]),
            };
            cost.max(0.0)
        };
        self.moves.clear();
        self.first_moves.clear();
        for (row, &assigned) in column_of.iter().enumerate() {
            self.first_moves.push(self.moves.len());
            let profit = solved.profit(gains, row);
            for (column, (gain, price)) in gains.row(row).iter().zip(prices).enumerate() {
                let cost = profit - (gain - price);
                if cost < best.cost && column != assigned && best.cost > 0.0 {
                    let (cost, holder) = (cost.max(0.0), row_of[column]);
                    self.moves.push(RowMove { column, displaced: holder.min(rows), cost });
                    let swap = cost + cost_of_taking(holder, assigned);
                    if swap < best.cost {
                        *best = Cycle { row, column, cost: swap };
                    }
                }
            }
        }
        self.first_moves.push(self.moves.len());
        if spare_price.is_some() {
            self.moves.extend(column_of.iter().enumerate().map(|(displaced, &column)| RowMove {
                column,
                displaced,
                cost: cost_of_taking(NONE, column),
            }));
        }
        self.first_moves.push(self.moves.len());
    }

    /// Dijkstra's search for a cheaper cycle whose first row is `start`.
    fn search_from(&mut self, start: usize, best: &mut Cycle) {
        let Self { moves, first_moves, ways, touched, frontier } = self;
        let (mut node, mut way) = (start, (0.0, NONE));
        while way.0 < best.cost {
            for step in &moves[first_moves[node]..first_moves[node + 1]] {
                let (cost, next) = (way.0 + step.cost, step.displaced);
                let column = if node == start { step.column } else { way.1 };
                if cost >= best.cost || next < start {
                    continue;
                }
                if next == start {
                    *best = Cycle { row: start, column, cost };
                } else if cost < ways[next].0 {
                    if ways[next].1 == NONE {
                        touched.push(next);
                        frontier.push(next);
                    }
                    ways[next] = (cost, column);
                }
            }
            let by_cost =
                |&a: &usize, &b: &usize| ways[frontier[a]].0.total_cmp(&ways[frontier[b]].0);
            let Some(nearest) = (0..frontier.len()).min_by(by_cost) else { break };
            node = frontier.swap_remove(nearest);
            way = ways[node];
        }
        frontier.clear();
        touched.drain(..).for_each(|node| ways[node] = (f64::INFINITY, NONE));
    }
}

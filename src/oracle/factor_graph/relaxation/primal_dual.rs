//! Solves the relaxation by the diagonally scaled primal-dual method of Pock and Chambolle (2011).
//!
//! Unlike coordinate descent on the messages, it cannot get stuck above the relaxation's optimum,
//! and it gives probabilities too.

use super::decomposition::Decomposition;
use crate::weights::kernels::highest;

pub(super) struct PrimalDual<'a> {
    graph: &'a Decomposition,
    scores: Vec<f64>,
    /// The mean distance between the best and the worst allowed entry of a variable or table. All
    /// steps are in this unit.
    pub spread: f64,
    /// A probability for each entry.
    pub primal: Vec<f64>,
    messages: Vec<f64>,
    /// For each message, the variable's probability of its value minus the table's marginal for
    /// that value.
    disagreements: Vec<f64>,
    /// The step of each message.
    steps: Vec<f64>,
}

impl<'a> PrimalDual<'a> {
    pub fn new(graph: &'a Decomposition, part_scores: &[f64]) -> Self {
        let scores = Vec::from_iter(graph.parts.iter().map(|&part| part_scores[part]));
        let (mut primal, mut spreads) = (vec![0.0; scores.len()], Vec::new());
        for group in graph.groups() {
            primal[group.clone()].fill((group.len() as f64).recip());
            let (group_scores, top) = (&scores[group.clone()], highest(&scores[group]));
            spreads.push(
                group_scores
                    .iter()
                    .filter(|s| s.is_finite())
                    .fold(0.0, |most, s| (top - s).max(most)),
            );
        }
        let spread =
            Some(spreads.iter().sum::<f64>() / spreads.len() as f64).filter(|s| s.is_normal());
        let (spread, mut steps) = (spread.unwrap_or(1.0), vec![0.0; graph.subjects.len()]);
        for table in &graph.tables {
            for range in &table.messages {
                let terms = 1 + table.entries.len() / range.len();
                steps[range.clone()].fill(spread / terms as f64);
            }
        }
        let (messages, disagreements) = (vec![0.0; steps.len()], vec![0.0; steps.len()]);
        Self { graph, scores, spread, primal, messages, disagreements, steps }
    }

    /// The scores with the messages moved from the tables to the variables, which leaves every
    /// assignment's score as it was. The sum of their maxima is an upper bound.
    pub fn beliefs(&self) -> (Vec<f64>, f64) {
        let mut beliefs = self.scores.clone();
        self.add_messages(&mut beliefs);
        for (entry, links) in self.graph.tables.iter().flat_map(|table| self.graph.entries(table)) {
            links.iter().for_each(|&link| beliefs[entry] -= self.messages[link as usize]);
        }
        let bound = self.graph.groups().fold(0.0, |sum, group| sum + highest(&beliefs[group]));
        (beliefs, bound)
    }

    fn add_messages(&self, values: &mut [f64]) {
        for (&subject, message) in self.graph.subjects.iter().zip(&self.messages) {
            values[subject as usize] += message;
        }
    }

    pub fn iterate(&mut self, count: usize) {
        let (graph, unit) = (self.graph, self.spread.recip());
        let (mut beliefs, mut sums) = (vec![0.0; graph.values], vec![0.0; self.messages.len()]);
        let tops = Vec::from_iter(
            graph.tables.iter().map(|table| highest(&self.scores[table.entries.clone()])),
        );
        for _ in 0..count {
            beliefs.copy_from_slice(&self.scores[..graph.values]);
            self.add_messages(&mut beliefs);
            for (values, tables) in graph.layout.variables.iter().zip(&graph.tables_of) {
                let (probabilities, step) =
                    (&mut self.primal[values.clone()], unit / tables.len().max(1) as f64);
                let (beliefs, top) = (&beliefs[values.clone()], highest(&beliefs[values.clone()]));
                probabilities
                    .iter_mut()
                    .zip(beliefs)
                    .for_each(|(share, belief)| *share += step * (belief - top));
                project(probabilities);
            }
            // A table's probabilities sum to 1 once they agree with its variables'.
            for (table, top) in graph.tables.iter().zip(&tops) {
                let step = unit / table.messages.len() as f64;
                for (entry, links) in graph.entries(table) {
                    let sent: f64 = links.iter().map(|&link| self.messages[link as usize]).sum();
                    let share =
                        (self.primal[entry] + step * (self.scores[entry] - top - sent)).max(0.0);
                    self.primal[entry] = share;
                    links.iter().for_each(|&link| sums[link as usize] += share);
                }
            }
            for (index, &subject) in graph.subjects.iter().enumerate() {
                let now = self.primal[subject as usize] - std::mem::take(&mut sums[index]);
                let before = std::mem::replace(&mut self.disagreements[index], now);
                self.messages[index] -= self.steps[index] * (2.0 * now - before);
            }
        }
    }
}

/// Projects onto the simplex, by raising a threshold until the excess over it sums to 1.
#[inline]
fn project(shares: &mut [f64]) {
    let top = highest(shares);
    let (mut level, mut before) = (-1.0, usize::MAX);
    loop {
        let above = shares.iter().map(|share| share - top).filter(|&share| share > level);
        let (sum, count) = above.fold((0.0, 0), |(sum, count), share| (sum + share, count + 1));
        if count >= before {
            break;
        }
        (level, before) = ((sum - 1.0) / count as f64, count);
    }
    shares.iter_mut().for_each(|share| *share = (*share - top - level).max(0.0));
}

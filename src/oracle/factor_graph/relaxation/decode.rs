//! Reads an assignment off the beliefs.

use super::decomposition::Decomposition;
use crate::{Error, Result};

/// With forbidden entries, finding any assignment can be as hard as finding the best, so
/// backtracking is limited.
const MAX_DEAD_ENDS: usize = 1 << 20;

const POLISHING_SWEEPS: usize = 8;

/// Gives each variable in order its best value given the earlier ones, and backtracks from dead
/// ends. Then changes single variables while that raises the score.
pub(super) fn assignment(graph: &Decomposition, beliefs: &[f64]) -> Result<Vec<usize>> {
    let len = graph.layout.variables.len();
    let mut decoder = GreedyDecoder {
        graph,
        beliefs,
        values: vec![None; len],
        scores: Vec::new(),
        best: Vec::new(),
    };
    let (mut variable, mut dead_ends) = (0, 0);
    while variable < len {
        let tried = decoder.values[variable];
        decoder.values[variable] = decoder.best_value(variable, tried);
        if decoder.values[variable].is_some() {
            variable += 1;
        } else if dead_ends < MAX_DEAD_ENDS {
            (variable, dead_ends) =
                (variable.checked_sub(1).ok_or(Error::Infeasible)?, dead_ends + 1);
        } else {
            let (what, remedy) = ("tries to find an allowed assignment", "forbid fewer entries");
            return Err(Error::Limit { what, limit: MAX_DEAD_ENDS, remedy });
        }
    }
    for _ in 0..POLISHING_SWEEPS {
        let before = decoder.values.clone();
        (0..len).for_each(|variable| decoder.values[variable] = decoder.best_value(variable, None));
        if decoder.values == before {
            break;
        }
    }
    Ok(decoder.values.into_iter().flatten().collect())
}

struct GreedyDecoder<'a> {
    graph: &'a Decomposition,
    beliefs: &'a [f64],
    values: Vec<Option<usize>>,
    scores: Vec<f64>,
    best: Vec<f64>,
}

impl GreedyDecoder<'_> {
    /// The best allowed value that ranks after `tried`, given the other variables that are already
    /// set.
    fn best_value(&mut self, variable: usize, tried: Option<usize>) -> Option<usize> {
        let Self { graph, beliefs, values, scores, best } = self;
        scores.clear();
        scores.extend(&beliefs[graph.layout.variables[variable].clone()]);
        for &index in &graph.tables_of[variable] {
            let (table, scope) = (&graph.tables[index], &graph.layout.factors[index].scope);
            best.clear();
            best.resize(scores.len(), f64::NEG_INFINITY);
            'entries: for (entry, links) in graph.entries(table) {
                let mut entry_value = 0;
                for ((&other, &link), messages) in scope.iter().zip(links).zip(&table.messages) {
                    match link as usize - messages.start {
                        value if other == variable => entry_value = value,
                        value if values[other].is_some_and(|set| set != value) => continue 'entries,
                        _ => {}
                    }
                }
                best[entry_value] = best[entry_value].max(beliefs[entry]);
            }
            scores.iter_mut().zip(&*best).for_each(|(score, best)| *score += best);
        }
        let is_before =
            |a: usize, b: usize| scores[a] > scores[b] || scores[a] == scores[b] && a < b;
        let allowed = (0..scores.len()).filter(|&value| scores[value] > f64::NEG_INFINITY);
        let untried = allowed.filter(|&value| tried.is_none_or(|tried| is_before(tried, value)));
        untried.reduce(|a, b| if is_before(b, a) { b } else { a })
    }
}

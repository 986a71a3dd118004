//! Top-K from a constrained max, by the best-max-marginal-first (BMMF) algorithm.

use super::shortlist::Shortlist;
use super::{Ranking, Scored};
use crate::{Error, Result};

/// A condition on one variable of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Constraint {
    /// The variable.
    pub variable: usize,
    /// The value that it must take, or must avoid.
    pub value: usize,
    /// Whether it must take the value.
    pub is_required: bool,
}

impl Constraint {
    /// `variable` takes `value`.
    pub fn require(variable: usize, value: usize) -> Self {
        Self { variable, value, is_required: true }
    }

    /// `variable` takes any value but `value`.
    pub fn exclude(variable: usize, value: usize) -> Self {
        Self { variable, value, is_required: false }
    }

    /// Whether its variable may take `value`.
    pub fn allows(&self, value: usize) -> bool {
        (value == self.value) == self.is_required
    }
}

/// The best score among the outputs in which `variable` takes `value`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MaxMarginal {
    /// The variable.
    pub variable: usize,
    /// Its value.
    pub value: usize,
    /// The best score with it.
    pub score: f64,
}

impl MaxMarginal {
    /// Makes a max-marginal from its three fields.
    pub fn new(variable: usize, value: usize, score: f64) -> Self {
        Self { variable, value, score }
    }
}

/// A search for the best output under constraints, at fixed scores. [`rank_by_max_marginals`] turns
/// it into an exact top-K search.
///
/// An output gives each variable a value, and any two outputs differ in some variable. An instance
/// serves a single top-K search, so it may keep flows or dual variables between calls.
///
/// ```
/// use structmin::oracle::{ConstrainedMax, Constraint, Ranking, Scored, rank_by_max_marginals};
///
/// /// Chooses one column in each row.
/// struct Rows(Vec<[f64; 3]>);
///
/// impl ConstrainedMax for Rows {
///     type Output = Vec<usize>;
///     fn num_variables(&self) -> usize { self.0.len() }
///     fn value(&self, output: &Vec<usize>, row: usize) -> usize { output[row] }
///     fn max(&mut self, rules: &[Constraint]) -> structmin::Result<Option<Scored<Vec<usize>>>> {
///         let mut best = Scored::new(Vec::new(), 0.0);
///         for (row, scores) in self.0.iter().enumerate() {
///             let allowed = (0..3).filter(|&j| rules.iter().all(|c| c.variable != row || c.allows(j)));
///             let Some(j) = allowed.max_by(|&a, &b| scores[a].total_cmp(&scores[b])) else {
///                 return Ok(None);
///             };
///             best.output.push(j);
///             best.score += scores[j];
///         }
///         Ok(Some(best))
///     }
/// }
///
/// let mut ranking = Ranking::new(3);
/// rank_by_max_marginals(&mut Rows(vec![[5.0, 4.0, 0.0], [0.0, 1.0, 3.0]]), &mut ranking)?;
/// let scores: Vec<f64> = ranking.outputs().iter().map(|output| output.score).collect();
/// assert_eq!(scores, [8.0, 7.0, 6.0]);
/// # Ok::<(), structmin::Error>(())
/// ```
pub trait ConstrainedMax {
    /// One output.
    type Output: Clone;

    /// The number of variables.
    fn num_variables(&self) -> usize;

    /// The value that `output` gives to `variable`.
    fn value(&self, output: &Self::Output, variable: usize) -> usize;

    /// The best output that satisfies all `constraints`, or `None` if there is none.
    fn max(&mut self, constraints: &[Constraint]) -> Result<Option<Scored<Self::Output>>>;

    /// The max-marginal that leads to the second-best output under `constraints`: the largest one
    /// whose value differs from that in `best`, the best output under them. It may return `None` if
    /// that score does not exceed `floor`.
    ///
    /// The default calls [`max`](Self::max) once for each variable. Override it if one solution
    /// gives all max-marginals.
    fn runner_up(
        &mut self,
        constraints: &[Constraint],
        best: &Scored<Self::Output>,
        mut floor: f64,
    ) -> Result<Option<MaxMarginal>> {
        let (mut narrowed, mut found) = (constraints.to_vec(), None);
        for variable in 0..self.num_variables() {
            let value = self.value(&best.output, variable);
            let kept = Constraint::require(variable, value);
            if floor >= best.score || constraints.contains(&kept) {
                continue;
            }
            narrowed.push(Constraint::exclude(variable, value));
            if let Some(other) = checked_max(self, &narrowed)?.filter(|other| other.score > floor) {
                floor = other.score;
                found =
                    Some(MaxMarginal::new(variable, self.value(&other.output, variable), floor));
            }
            narrowed.pop();
        }
        Ok(found)
    }
}

/// The outputs that satisfy `constraints`. The best of them is already in the ranking, at `rank`.
struct OutputSet {
    constraints: Vec<Constraint>,
    rank: usize,
}

/// Offers the outputs of `search` to `ranking`, which is empty, from the best down.
///
/// It is exact under ties. Each output after the first takes one call of
/// [`max`](ConstrainedMax::max) and two of [`runner_up`](ConstrainedMax::runner_up). Fails with
/// [`Error::Infeasible`] if there is no output.
///
/// # Reference
///
/// Yanover and Weiss, *Finding the M Most Probable Configurations Using Loopy Belief Propagation*,
/// NeurIPS 2003.
pub fn rank_by_max_marginals<S: ConstrainedMax + ?Sized>(
    search: &mut S,
    ranking: &mut Ranking<S::Output>,
) -> Result<()> {
    let best = checked_max(search, &[])?.ok_or(Error::Infeasible)?;
    let (mut shortlist, mut last_score) = (Shortlist::default(), best.score);
    let mut new_sets = vec![OutputSet { constraints: Vec::new(), rank: ranking.outputs().len() }];
    let mut wants_more = ranking.offer(best.output, best.score);
    while wants_more {
        shortlist.follow(ranking);
        for set in new_sets.drain(..) {
            let (best, floor) = (&ranking.outputs()[set.rank], shortlist.score_to_beat());
            if floor < best.score
                && let Some(next) = search.runner_up(&set.constraints, best, floor)?
            {
                if next.score.is_nan() || next.value == search.value(&best.output, next.variable) {
                    return Err(Error::Nonconforming(format!(
                        "runner_up gave {next:?}, which does not lead to another output"
                    )));
                }
                shortlist.push(next.score, (set, next));
            }
        }
        let Some((_, (mut rest, MaxMarginal { variable, value, .. }))) = shortlist.pop() else {
            break;
        };
        let constraints = [&rest.constraints[..], &[Constraint::require(variable, value)]].concat();
        rest.constraints.push(Constraint::exclude(variable, value));
        // Reading the output off the max-marginals instead would mix up tied outputs.
        let next = checked_max(search, &constraints)?.ok_or_else(|| {
            Error::Nonconforming(format!(
                "max finds no output under {constraints:?}, but runner_up did"
            ))
        })?;
        new_sets.extend([OutputSet { constraints, rank: ranking.outputs().len() }, rest]);
        // Rounding must not undo the order.
        last_score = last_score.min(next.score);
        wants_more = ranking.offer(next.output, last_score);
    }
    Ok(())
}

fn checked_max<S: ConstrainedMax + ?Sized>(
    search: &mut S,
    constraints: &[Constraint],
) -> Result<Option<Scored<S::Output>>> {
    let Some(best) = search.max(constraints)?.filter(|best| best.score != f64::NEG_INFINITY) else {
        return Ok(None);
    };
    crate::check::finite("the score of an output", best.score)?;
    match constraints
        .iter()
        .find(|constraint| !constraint.allows(search.value(&best.output, constraint.variable)))
    {
        Some(broken) => {
            Err(Error::Nonconforming(format!("max gave an output that breaks {broken:?}")))
        }
        None => Ok(Some(best)),
    }
}

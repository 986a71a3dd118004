//! One call of the matching oracle. Its variables are the members of the smaller side.

use std::cell::Cell;

use super::Matching;
use super::assignment::{Assignment, Gains, NONE, Paths};
use super::cycles::Cycles;
use crate::oracle::scores::{check_scores, hamming};
use crate::oracle::{ConstrainedMax, Constraint, InferenceOracle, MaxMarginal, Scored};
use crate::{Error, Result, scratch};

type Output = Vec<Option<usize>>;

#[derive(Default)]
struct Buffers {
    /// A row for each variable.
    gains: Vec<f64>,
    /// The gains that constraints have replaced by −∞, with their indices.
    replaced: Vec<(usize, f64)>,
    /// The solution without constraints. `constrained` is a copy to which constraints are applied.
    first: Assignment,
    constrained: Assignment,
    paths: Paths,
    cycles: Cycles,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

pub(super) struct Search<'a> {
    matching: &'a Matching,
    scores: &'a [f64],
    truth: Option<&'a Output>,
    buffers: &'a mut Buffers,
}

impl Matching {
    fn is_tall(&self) -> bool {
        self.rows > self.columns
    }

    fn gains<'a>(&self, values: &'a [f64]) -> Gains<'a> {
        Gains { values, columns: self.rows.max(self.columns) }
    }

    /// Writes the scores with the task loss, up to a constant, and the smaller side as rows.
    fn write_gains(&self, scores: &[f64], truth: Option<&Output>, gains: &mut Vec<f64>) {
        let Self { rows, columns, .. } = *self;
        gains.clear();
        if self.is_tall() {
            gains.extend((0..columns).flat_map(|column| scores[column..].iter().step_by(columns)));
        } else {
            gains.extend_from_slice(scores);
        }
        let index =
            |row, column| if self.is_tall() { column * rows + row } else { row * columns + column };
        for (row, right) in truth.into_iter().flatten().enumerate() {
            match *right {
                Some(column) => gains[index(row, column)] -= 1.0,
                None => (0..columns).for_each(|column| gains[index(row, column)] += 1.0),
            }
        }
        for pair in &self.forbidden {
            gains[index(pair / columns, pair % columns)] = f64::NEG_INFINITY;
        }
    }
}

impl Search<'_> {
    pub fn with<R>(
        matching: &Matching,
        scores: &[f64],
        truth: Option<&Output>,
        work: impl FnOnce(&mut Search) -> Result<R>,
    ) -> Result<R> {
        check_scores(matching.num_parts(), scores)?;
        truth.map_or(Ok(()), |truth| matching.check_columns(truth))?;
        scratch::with(&BUFFERS, |buffers| {
            let Buffers { gains, replaced, first, paths, .. } = buffers;
            matching.write_gains(scores, truth, gains);
            replaced.clear();
            if !first.solve(matching.gains(gains), matching.rows.min(matching.columns), paths) {
                return Err(Error::Infeasible);
            }
            work(&mut Search { matching, scores, truth, buffers })
        })
    }

    /// Applies `constraints` in order, and returns whether they can all hold. A constraint that the
    /// current assignment already satisfies moves no row. So even under ties, the result is the
    /// output that the ranking holds for these constraints.
    fn constrain(&mut self, constraints: &[Constraint]) -> bool {
        let Buffers { gains, replaced, first, constrained, paths, .. } = self.buffers;
        replaced.drain(..).rev().for_each(|(index, gain)| gains[index] = gain);
        constrained.copy_from(first);
        let columns = first.row_of.len();
        constraints.iter().all(|constraint| {
            let row = constraint.variable;
            let affected = if constraint.is_required {
                0..columns
            } else {
                constraint.value..constraint.value + 1
            };
            for index in
                affected.filter(|&column| !constraint.allows(column)).map(|j| row * columns + j)
            {
                replaced.push((index, std::mem::replace(&mut gains[index], f64::NEG_INFINITY)));
            }
            constraint.allows(constrained.column_of[row])
                || constrained.reassign(self.matching.gains(gains), row, paths)
        })
    }
}

impl ConstrainedMax for Search<'_> {
    type Output = Output;

    fn num_variables(&self) -> usize {
        self.buffers.first.column_of.len()
    }

    fn value(&self, output: &Output, variable: usize) -> usize {
        let partner = if self.matching.is_tall() {
            output.iter().position(|&column| column == Some(variable))
        } else {
            output[variable]
        };
        partner.unwrap_or(NONE)
    }

    fn max(&mut self, constraints: &[Constraint]) -> Result<Option<Scored<Output>>> {
        if !self.constrain(constraints) {
            return Ok(None);
        }
        let Assignment { column_of, row_of, .. } = &self.buffers.constrained;
        let partners = if self.matching.is_tall() { row_of } else { column_of };
        let output: Output =
            partners.iter().map(|&other| (other != NONE).then_some(other)).collect();
        let score = self.matching.pairs(&output).fold(0.0, |sum, pair| sum + self.scores[pair]);
        let task_loss = self.truth.map_or(0.0, |truth| hamming(truth, &output));
        Ok(Some(Scored::new(output, score + task_loss)))
    }

    fn runner_up(
        &mut self,
        constraints: &[Constraint],
        best: &Scored<Output>,
        floor: f64,
    ) -> Result<Option<MaxMarginal>> {
        self.constrain(constraints);
        let Buffers { gains, constrained, cycles, .. } = self.buffers;
        let cycle = cycles.cheapest(self.matching.gains(gains), constrained, best.score - floor);
        Ok(cycle.map(|cycle| MaxMarginal::new(cycle.row, cycle.column, best.score - cycle.cost)))
    }
}

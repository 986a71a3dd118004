//! The best scores for a distribution.

use ndarray::{Array1, ArrayView1};

use super::form::{Bonus, Form, support};
use crate::Result;
use crate::calibration::conic::Program;
use crate::calibration::log_loss::scores_of;
use crate::calibration::margin::Margin;

/// How far scores may go from zero, in units. The best ones can lie at infinity.
const FAR: f64 = 30.0;

/// Where scores may lie.
pub(super) struct Region {
    pub centre: Vec<f64>,
    /// The most that any score may differ from the centre's.
    pub radius: f64,
    /// Linear constraints (slope, lead), each requiring slope·(f − centre) + lead ≥ 0.
    pub leads: Vec<(Array1<f64>, f64)>,
}

impl Form {
    pub fn anywhere(&self) -> Region {
        Region { centre: vec![0.0; self.len()], radius: FAR * self.unit, leads: Vec::new() }
    }

    pub fn best_scores(&self, distribution: &[f64]) -> Result<Vec<f64>> {
        match &self.bonus {
            Bonus::Parts(rows) => {
                Ok((rows.dot(&ArrayView1::from(distribution).dot(rows)) * self.unit).to_vec())
            }
            _ if self.fits_any() => Ok(scores_of(distribution.iter().copied())),
            _ => self.best_scores_in(&self.anywhere(), distribution),
        }
    }

    /// The scores in `region` with the least risk. They are the first variables of the program.
    pub fn best_scores_in(&self, region: &Region, distribution: &[f64]) -> Result<Vec<f64>> {
        let (len, centre) = (self.len(), &ArrayView1::from(&region.centre) / self.unit);
        let mut program = Program::new(len);
        program.linear = distribution.iter().map(|share| -share).collect();
        if let Some(span) = &self.span {
            let coefficients = program.variables(span.ncols(), 0.0, 0.0);
            for (output, row) in span.rows().into_iter().enumerate() {
                program.equal(coefficients.clone().zip(row.to_vec()).chain([(output, -1.0)]), 0.0);
            }
        }
        for (output, sign) in (0..len).flat_map(|output| [(output, 1.0), (output, -1.0)]) {
            program.at_least([(output, sign)], sign * centre[output] - region.radius / self.unit);
        }
        for (slope, lead) in &region.leads {
            program.at_least((0..).zip(slope.to_vec()), slope.dot(&centre) - lead / self.unit);
        }
        for group in self.groups(&support(distribution)) {
            let share = group.iter().map(|&truth| distribution[truth]).sum();
            self.add_maximum(&mut program, group[0], share);
        }
        let scores = Array1::from(program.solve_feasible()?[..len].to_vec()) * self.unit;
        Ok(self.within_span(scores).to_vec())
    }

    pub fn within_span(&self, scores: Array1<f64>) -> Array1<f64> {
        self.span.as_ref().map(|span| span.dot(&scores.dot(span))).unwrap_or(scores)
    }

    /// Adds `share` times the maximum for `truth`, in its dual form: a threshold, plus a penalty on
    /// the scores above it.
    fn add_maximum(&self, program: &mut Program, truth: usize, share: f64) {
        let level = program.variables(1, share, 0.0).start;
        let mean = match &self.bonus {
            Bonus::Parts(rows) => program.variables(rows.ncols(), 0.0, share),
            Bonus::Outputs(_) => 0..0,
        };
        for (output, &margin) in self.margins.row(truth).iter().enumerate() {
            let room = [(level, 1.0), (output, -1.0)].into_iter();
            match self.bonus {
                Bonus::Parts(ref rows) => {
                    program
                        .at_least(room.chain(mean.clone().zip(rows.row(output).to_vec())), margin);
                }
                Bonus::Outputs(Margin::Hinge) => program.at_least(room, margin),
                Bonus::Outputs(Margin::L2(mu)) => {
                    let weight = program.variables(1, 0.0, share * mu).start;
                    program.at_least(room.chain([(weight, mu)]), margin);
                }
                Bonus::Outputs(Margin::Entropy(mu)) => {
                    let weight = program.variables(1, share * mu, 0.0).start;
                    let exponent = room.map(|(variable, factor)| (variable, -factor / mu));
                    program.exponential(weight, exponent, margin / mu);
                }
            }
        }
    }
}

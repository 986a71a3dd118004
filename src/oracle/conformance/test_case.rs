//! One vector of scores and one truth, with what is known of the right answer.

use std::fmt::Debug;

use crate::oracle::scores::LOSS_ROUNDING;
use crate::oracle::{Exactness, InferenceOracle, Scored, parts_of};
use crate::{Error, Result};

/// A message shows at most this many scores.
const SHOWN_SCORES: usize = 40;

/// The result of a check. An error is a message that describes the fault.
pub(super) type Verdict<T = ()> = Result<T, String>;

/// Returns the message as an error unless the condition is true, so a comparison with NaN fails.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($message)+)),
        }
    };
}
pub(super) use require;

pub(super) struct TestCase<'a, O: InferenceOracle> {
    pub oracle: &'a O,
    pub scores: &'a [f64],
    pub truth: Option<&'a O::Output>,
    /// The known outputs that the scores allow, best first.
    pub known: Vec<Scored<&'a O::Output>>,
    /// Whether `known` holds every allowed output.
    pub is_complete: bool,
    /// The size of the terms of a score, which sets the tolerance.
    pub magnitude: f64,
}

impl<'a, O: InferenceOracle<Output: PartialEq + Debug>> TestCase<'a, O> {
    pub fn new(
        oracle: &'a O,
        scores: &'a [f64],
        truth: Option<&'a O::Output>,
        outputs: &'a [O::Output],
        is_complete: bool,
    ) -> Verdict<Self> {
        let sizes = scores.iter().filter(|score| score.is_finite()).map(|score| score.abs());
        let magnitude = 1.0 + sizes.sum::<f64>();
        let mut case = Self { oracle, scores, truth, known: Vec::new(), is_complete, magnitude };
        if let Some(truth) = truth {
            let loss = oracle.task_loss(truth, truth);
            require!(
                loss.abs() <= LOSS_ROUNDING,
                "the task loss of the truth itself is {loss}, not 0"
            );
        }
        for output in outputs {
            let score = case.part_score(output)? + case.task_loss(output)?;
            if score != f64::NEG_INFINITY {
                case.magnitude = case.magnitude.max(score.abs());
                case.known.push(Scored::new(output, score));
            }
        }
        case.known.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(case)
    }

    /// Scores that differ by no more than this count as equal.
    pub fn tolerance(&self) -> f64 {
        1e-9 * self.magnitude
    }

    pub fn is_exact(&self) -> bool {
        self.oracle.exactness() == Exactness::Exact
    }

    /// The usual reason why a loss-augmented search misses the best.
    pub fn hint(&self) -> &'static str {
        if self.truth.is_some() { " (is the task loss part of the search?)" } else { "" }
    }

    pub fn agree(&self, a: f64, b: f64) -> bool {
        (a - b).abs() <= self.tolerance()
    }

    pub fn part_score(&self, output: &O::Output) -> Verdict<f64> {
        (self.oracle.check_output(output))
            .map_err(|error| format!("check_output refuses the output {output:?}: {error}"))?;
        (parts_of(self.oracle, output).dot(self.scores))
            .map_err(|error| format!("the parts of {output:?} do not fit num_parts: {error}"))
    }

    pub fn task_loss(&self, output: &O::Output) -> Verdict<f64> {
        let loss = self.truth.map_or(0.0, |truth| self.oracle.task_loss(truth, output));
        require!(
            loss >= -LOSS_ROUNDING && loss.is_finite(),
            "the task loss of {output:?} is {loss}, but must be finite and not negative"
        );
        Ok(loss)
    }

    /// The result of a search, or `None` if it rightly found every output forbidden.
    pub fn outcome<T>(&self, method: &str, result: Result<T>) -> Verdict<Option<T>> {
        match (result, self.known.first()) {
            (Ok(_), None) if self.is_complete => {
                Err(format!("{method} gave a result, but no listed output is allowed"))
            }
            (Ok(found), _) => Ok(Some(found)),
            (Err(Error::Infeasible), None) => Ok(None),
            (Err(Error::Infeasible), Some(allowed)) => Err(format!(
                "{method} found every output forbidden, but {:?} is not",
                allowed.output
            )),
            (Err(error), _) => Err(format!("{method} failed: {error}")),
        }
    }

    /// Checks that `method` returned an output of the space, with its own score.
    pub fn check_scored(&self, method: &str, found: &Scored<O::Output>) -> Verdict {
        let Scored { output, score, .. } = found;
        let (of_parts, loss) = (self.part_score(output)?, self.task_loss(output)?);
        require!(
            self.agree(*score, of_parts + loss) || !self.agree(*score, of_parts),
            "{method} does not add the task loss: it scores {output:?} as {score}, which leaves out its loss of {loss}"
        );
        require!(
            self.agree(*score, of_parts + loss),
            "{method} scores {output:?} as {score}, but its parts score {of_parts} and its task loss is {loss}"
        );
        require!(
            !self.is_complete || self.known.iter().any(|known| known.output == output),
            "{method} gave {output:?}, which is not among the listed outputs"
        );
        Ok(())
    }
}

/// Appends the scores and the truth to the message of a fault.
pub(super) fn locate(cause: String, scores: &[f64], truth: Option<&impl Debug>) -> String {
    let truth = truth.map_or("no truth".into(), |truth| format!("the truth {truth:?}"));
    let more = if scores.len() > SHOWN_SCORES { " and more" } else { "" };
    format!(
        "{cause}; with {truth} and the scores {:?}{more}",
        &scores[..scores.len().min(SHOWN_SCORES)]
    )
}

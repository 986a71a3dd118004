//! Adds up truths and guesses of any task into a [`TestResult`].

use super::test_result::TestResult;
use crate::Result;
use crate::data::Metrics;
use crate::task::TaskKind;

pub(super) struct Tally {
    metrics: Metrics,
    /// Between classes that are numbers, while all are.
    distance: Option<f64>,
}

impl Tally {
    pub fn new() -> Self {
        Self { metrics: Metrics::new(), distance: Some(0.0) }
    }

    pub fn num_items(&self) -> usize {
        self.metrics.num_items()
    }

    pub fn add(&mut self, kind: TaskKind, truth: &[&str], guess: &[&str]) -> Result<()> {
        if kind == TaskKind::Multilabel {
            self.metrics.add_set(truth, guess);
            return Ok(());
        }
        if let (TaskKind::Multiclass, [truth], [guess]) = (kind, truth, guess) {
            let number = |label: &str| label.parse::<f64>().ok();
            self.distance =
                self.distance.and_then(|sum| Some(sum + (number(truth)? - number(guess)?).abs()));
        }
        self.metrics.add(truth, guess)
    }

    /// A set may have `members`, or else those that have come up.
    pub fn result(&self, kind: TaskKind, members: Option<usize>) -> TestResult {
        let (metrics, items) = (&self.metrics, self.num_items() as f64);
        if kind == TaskKind::Sequence {
            return TestResult::new(metrics);
        }
        let mut result = TestResult::of_items(metrics);
        if kind == TaskKind::Multiclass {
            result.mean_absolute_error =
                self.distance.map(|sum| sum / items).filter(|mean| mean.is_finite());
        } else {
            let ((found, wrong), members) =
                (metrics.pooled_labels(), members.unwrap_or(result.per_label.len()));
            (result.found, result.hamming_loss) =
                (Some(found), Some(wrong as f64 / items / members.max(1) as f64));
        }
        result
    }
}

//! Adds up truths and guesses of any task.

use crate::Result;
use crate::data::Metrics;
use crate::task::TaskKind;

pub(super) struct TestTally {
    pub metrics: Metrics,
    /// The sum of the distances between true and predicted classes. `None` once a class is no
    /// number.
    pub distance: Option<f64>,
}

impl TestTally {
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
}

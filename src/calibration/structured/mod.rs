//! The hinges, the log loss and the projection loss, on any scores and under either decoder.
//!
//! They have one [form](form), whose least risk is a conic program. Where least-risk decoding makes
//! a loss consistent, [`Moments`] finds H. Everywhere else, [`Alternation`] searches for witnesses.

mod alternation;
mod form;
mod learner;
mod moments;
mod nearest;
mod plans;
mod scores;

use std::sync::Arc;

use super::Surrogate;
use super::setting::Setting;
use super::surrogate_analysis::SurrogateAnalysis;
use crate::Result;
use alternation::Alternation;
use learner::Learner;
use moments::Moments;

pub(super) fn method(
    setting: Arc<Setting>,
    surrogate: &Surrogate,
) -> Result<Box<dyn SurrogateAnalysis>> {
    let learner = Learner::new(setting, surrogate)?;
    Ok(match learner.splits && surrogate.margin().is_none() {
        true => Box::new(Moments::new(learner)?),
        false => Box::new(Alternation::new(learner)),
    })
}

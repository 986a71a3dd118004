//! Runs the loss and the solver that options name, on a risk that the caller has built.

use super::defaults::DataKind;
use super::solvers::{Erased, RunInputs, Subject, solve};
use crate::loss::Hinge;
use crate::model::ScoreModel;
use crate::oracle::{AnyOracle, InferenceOracle, Partial};
use crate::problem::{FiniteSum, Risk};
use crate::report::Progress;
use crate::task::{Pairs, TrainOptions, Training};
use crate::{Error, Result};

/// Minimises `risk` under the loss and with the solver that `options` name, and returns the weights.
///
/// It is for programs that learn those names only as they run. Any oracle serves the hinge. Other
/// losses, and solvers that smooth, need one of its [`searches`](InferenceOracle::searches). Nothing is chosen on held-out examples: λ
/// and λ₁ are the risk's unless the options set them, and the default tolerance is 0.1%.
/// `on_progress` is called after each iteration.
///
/// ```
/// use structmin::problem::{Example, Risk};
/// use structmin::task::{TrainOptions, minimize};
/// use structmin::{loss::Hinge, model::Identity, oracle::Candidates};
///
/// let risk = Risk::new(Identity::new(2), vec![Example::new((), Candidates::new(2)?, 1)], Hinge, 0.1)?;
/// let options = TrainOptions::new().with_loss("log".parse()?).with_solver("lbfgs".parse()?);
/// let (weights, _) = minimize(&risk, &options, |_| {})?;
/// assert!(weights[1] > weights[0]);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # Errors
///
/// Also if the oracle does not offer the search that they need, for an example with a set of truths, and
/// for an option that is about a corpus: pairs, scales, class weights, a checkpoint and those of a dev set.
pub fn minimize<M, O>(
    risk: &Risk<M, O, Hinge>,
    options: &TrainOptions,
    on_progress: impl FnMut(&Progress) + 'static,
) -> Result<(Vec<f64>, Training)>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync + 'static,
    O: InferenceOracle<Output: Send + Sync> + Send + Sync + 'static,
{
    if let Some(index) = risk.examples().iter().position(|example| example.is_partial) {
        let cause = "a set of truths needs `minimize_partial`";
        return Err(Error::Unsupported(cause.into()).in_example(index));
    }
    run(risk, options, Erased::convex, on_progress)
}

/// As [`minimize`], on examples with [sets of truths](Partial). The log loss is then the
/// [marginal likelihood](crate::loss::MarginalLikelihood), and the hinge the [latent one](crate::loss::LatentHinge) under CCCP.
///
/// # Errors
///
/// Also for any other loss, for the hinge under any solver but the dual, and for a tolerance, since nothing is proved.
pub fn minimize_partial<M>(
    risk: &Risk<M, Partial<AnyOracle>, Hinge>,
    options: &TrainOptions,
    on_progress: impl FnMut(&Progress) + 'static,
) -> Result<(Vec<f64>, Training)>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync + 'static,
{
    let options = TrainOptions { is_partial: true, ..options.clone() };
    if let Some(obstacle) = options.obstacle_to_partial_truths() {
        return Err(Error::Unsupported(format!("there are sets of truths: {obstacle}")));
    }
    run(risk, &options, |risk| Erased::Partial(Box::new(risk.clone())), on_progress)
}

fn run<M, O>(
    risk: &Risk<M, O, Hinge>,
    options: &TrainOptions,
    erase: fn(&Risk<M, O, Hinge>) -> Erased,
    on_progress: impl FnMut(&Progress) + 'static,
) -> Result<(Vec<f64>, Training)>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync + 'static,
    O: InferenceOracle<Output: Send + Sync> + Send + Sync + 'static,
{
    let lambda = options.lambda.unwrap_or(risk.lambda());
    let l1 = if options.l1 > 0.0 { options.l1 } else { risk.l1() };
    let mut options =
        TrainOptions { lambda: Some(lambda), l1, data: DataKind::Table, ..options.clone() };
    options.suit(risk);
    options.check()?;
    if options.is_about_a_corpus() {
        return Err(Error::InvalidOptions(
            "pairs, scales, class weights, checkpoints, patience and the choice of lambda need a corpus".into(),
        ));
    }
    let risk = risk.clone().with_lambda(lambda)?.with_l1(0.0)?;
    let inputs = RunInputs {
        start: risk.starting_weights()?,
        on_progress: Some(Box::new(on_progress)),
        ..RunInputs::default()
    };
    let erased = erase(&risk);
    let subject = Subject { risk: &risk, erased, calls: risk.call_counter(), is_long: false };
    let solution = solve(subject, &options, inputs)?;
    Ok((solution.weights, solution.training))
}

impl TrainOptions {
    fn is_about_a_corpus(&self) -> bool {
        self.pairs == Pairs::Seen
            || self.counts_transitions()
            || self.has_raw_features
            || self.class_weights.is_some()
            || self.checkpoint.is_some()
            || self.patience.is_some()
            || self.tunes_lambda
    }
}

//! Trains one structural SVM with several solvers, and prints a row for each.

use std::time::Instant;

use argmin::core::{Executor, Solver};
use rayon::prelude::*;
use structmin::loss::{Hinge, ProjectionSmoothing, Smoothing};
use structmin::model::ScoreModel;
use structmin::oracle::TopKOracle;
use structmin::problem::{Bounds, Example, Risk};
use structmin::solver::{Casimir, TrainState};
use structmin::{Certificate, Error, Result, Trained};

const FOLDS: usize = 4;

/// The gaps that the dual solver closes while λ is chosen, and for the certificate.
const ROUGH_GAP: f64 = 0.05;
const CERTIFIED_GAP: f64 = 0.01;
const MAX_DUAL_PASSES: f64 = 200.0;
const MAX_CASIMIR_PASSES: f64 = 600.0;

/// Scores a guess against the truth: how much is right, out of how much.
pub type Metric<Y> = fn(&Y, &Y) -> (f64, f64);

pub struct Task<M, O: TopKOracle> {
    pub model: M,
    pub bounds: Bounds,
    pub metric: Metric<O::Output>,
}

impl<M, O> Task<M, O>
where
    M: ScoreModel<Input: Clone + Send + Sync> + Clone + Send + Sync,
    O: TopKOracle<Output: Clone + Send + Sync> + Clone + Send + Sync,
{
    pub fn score(&self, examples: &[Example<M::Input, O>], weights: &[f64]) -> Result<f64> {
        let score = |example: &Example<M::Input, O>| {
            Ok((self.metric)(example.truth(), &example.predict(&self.model, weights)?))
        };
        let scores: Vec<(f64, f64)> = examples.par_iter().map(score).collect::<Result<_>>()?;
        Ok(scores.iter().map(|score| score.0).sum::<f64>()
            / scores.iter().map(|score| score.1).sum::<f64>())
    }

    fn risk(&self, examples: Vec<Example<M::Input, O>>, lambda: f64) -> Result<Risk<M, O, Hinge>> {
        Risk::new(self.model.clone(), examples, Hinge, lambda)?.with_bounds(self.bounds.clone())
    }

    /// The first of `lambdas` with the best score in cross-validation on `train`.
    pub fn choose_lambda(&self, train: &[Example<M::Input, O>], lambdas: &[f64]) -> Result<f64> {
        if let [only] = lambdas {
            return Ok(*only);
        }
        let held_out_scores = |fold| {
            let part = |is_held_out| {
                let chosen =
                    (0..).zip(train).filter(|(index, _)| (index % FOLDS == fold) == is_held_out);
                chosen.map(|(_, example)| example.clone()).collect::<Vec<_>>()
            };
            let (risk, held_out) = (self.risk(part(false), 0.0)?, part(true));
            let score = |&lambda: &f64| {
                let trained = risk.clone().with_lambda(lambda)?.train_with(within(ROUGH_GAP))?;
                self.score(&held_out, trained.weights())
            };
            lambdas.iter().map(score).collect::<Result<Vec<f64>>>()
        };
        let folds: Vec<_> =
            (0..FOLDS).into_par_iter().map(held_out_scores).collect::<Result<_>>()?;
        let mut best = (f64::NEG_INFINITY, 0.0);
        for (place, &lambda) in lambdas.iter().enumerate() {
            let score = folds.iter().map(|fold| fold[place]).sum::<f64>() / FOLDS as f64;
            println!("  lambda {lambda:.1e} scores {score:.4} in cross-validation");
            if score > best.0 {
                best = (score, lambda);
            }
        }
        Ok(best.1)
    }

    /// Begins the table with the dual solver, whose lower bound certifies the gap of every row.
    pub fn certify<'a>(
        &'a self,
        train: Vec<Example<M::Input, O>>,
        test: &'a [Example<M::Input, O>],
        lambdas: &[f64],
    ) -> Result<Table<'a, M, O>> {
        let lambda = self.choose_lambda(&train, lambdas)?;
        let (risk, started) = (self.risk(train, lambda)?, Instant::now());
        let trained = risk.train_with(within(CERTIFIED_GAP))?;
        let bound = trained.certificate().lower_bound.ok_or(Error::user("no gap is proved"))?;
        let table = Table { task: self, risk, test, bound };
        println!("  At lambda {lambda:.1e}, the optimum is at least {:.6}.", table.bound);
        println!(
            "  {:18} {:>12} {:>13} {:>7} {:>8} {:>7}",
            "solver", "objective", "certified gap", "passes", "seconds", "test"
        );
        table.add_row("dual", &trained, started)?;
        Ok(table)
    }
}

pub struct Table<'a, M: ScoreModel, O: TopKOracle> {
    task: &'a Task<M, O>,
    risk: Risk<M, O, Hinge>,
    test: &'a [Example<M::Input, O>],
    bound: f64,
}

impl<M, O> Table<'_, M, O>
where
    M: ScoreModel<Input: Clone + Send + Sync> + Clone + Send + Sync,
    O: TopKOracle<Output: Clone + Send + Sync> + Clone + Send + Sync,
{
    /// Trains with Casimir. Returns the test score and the weights.
    pub fn casimir<S>(&self, name: &str, smoothing: S, passes: f64) -> Result<(f64, Vec<f64>)>
    where
        S: Smoothing<O> + Clone + Sync,
    {
        let started = Instant::now();
        let trained = self.solve(Casimir::new(smoothing), |state| state.max_passes(passes))?;
        self.add_row(&format!("Casimir, {name}"), &trained, started)
    }

    /// Trains with Casimir from calls of max alone, until the gap is certified. It fails if it never is.
    pub fn casimir_by_projection(&self) -> Result<()> {
        let (started, target) = (Instant::now(), self.bound / (1.0 - CERTIFIED_GAP));
        let solver = Casimir::new(ProjectionSmoothing::default());
        let trained =
            self.solve(solver, |state| state.max_passes(MAX_CASIMIR_PASSES).target_cost(target))?;
        let is_certified = trained.certificate().objective <= target;
        self.add_row("Casimir, max only", &trained, started)?;
        is_certified.then_some(()).ok_or(Error::user("Casimir did not close the gap"))
    }

    fn solve(
        &self,
        solver: impl Solver<Risk<M, O, Hinge>, TrainState>,
        limits: impl FnOnce(TrainState) -> TrainState,
    ) -> Result<Trained<M>> {
        let state = Executor::new(self.risk.clone(), solver).configure(limits).run()?.state;
        // The table calls its gaps certified.
        match state.doubt() {
            Some(doubt) => Err(Error::user(doubt.to_string())),
            None => self.risk.trained(state),
        }
    }

    fn add_row(
        &self,
        name: &str,
        trained: &Trained<M>,
        started: Instant,
    ) -> Result<(f64, Vec<f64>)> {
        let Certificate { objective, passes, .. } = *trained.certificate();
        let (gap, weights) = (100.0 * (1.0 - self.bound / objective), trained.weights().to_vec());
        let seconds = started.elapsed().as_secs_f64();
        let score = self.task.score(self.test, &weights)?;
        println!("  {name:18} {objective:12.6} {gap:12.2}% {passes:7.1} {seconds:8.2} {score:7.4}");
        Ok((score, weights))
    }
}

/// Trains with the dual solver at λ = `penalty`/n, and predicts the outputs of `test`.
pub fn fit_and_predict<M, O>(
    name: &str,
    model: M,
    train: Vec<Example<M::Input, O>>,
    test: Vec<Example<M::Input, O>>,
    penalty: f64,
) -> Result<Vec<O::Output>>
where
    M: ScoreModel<Input: Send + Sync> + Clone + Send + Sync,
    O: TopKOracle<Output: Send + Sync> + Send + Sync,
{
    let (lambda, started) = (penalty / train.len() as f64, Instant::now());
    let trained = Risk::new(model, train, Hinge, lambda)?.train_with(within(ROUGH_GAP))?;
    let certificate = trained.certificate();
    let (objective, gap) = (certificate.objective, certificate.gap().unwrap_or(f64::INFINITY));
    println!(
        "{name}: objective {objective:.4}, within {gap:.4} of the optimum, after {:.0} passes and {:.1} s",
        certificate.passes,
        started.elapsed().as_secs_f64()
    );
    test.par_iter().map(|example| trained.predict(example.input(), example.oracle())).collect()
}

fn within(gap: f64) -> impl Fn(TrainState) -> TrainState {
    move |state| state.tolerance(gap).max_passes(MAX_DUAL_PASSES)
}

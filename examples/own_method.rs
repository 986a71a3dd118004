//! Brings a method and a smoothing of its own. The driver adds the budget, the certificate and the acceleration.
//!
//! `cargo run --release --example own_method`

use argmin::core::{Executor, State};
use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use structmin::Result;
use structmin::loss::{Hinge, LogLoss, LossValue, Smoothing};
use structmin::model::DenseLinear;
use structmin::oracle::{Candidates, InferenceOracle};
use structmin::problem::{Example, FiniteSum, PassMemory, Proximal, Risk};
use structmin::solver::{
    Advice, Budget, Casimir, Catalyst, Evaluation, Method, Minorant, Outline, TrainState,
    WorkingSet,
};

const CLASSES: usize = 4;

/// Gradient descent with a fixed step. It keeps the tangent of its last evaluation.
#[derive(Default)]
struct Descent {
    step: f64,
    offset: f64,
    slope: Vec<f64>,
    memory: PassMemory,
}

impl<P: FiniteSum> Method<P> for Descent {
    fn outline<'a>(&self, problem: &'a P) -> Outline<'a> {
        Outline::of(problem)
    }

    fn step(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let (problem, kappa) = (subproblem.problem(), subproblem.kappa());
        budget.spend(1.0);
        self.evaluate(problem, weights)?;
        for ((weight, slope), center) in
            weights.iter_mut().zip(&self.slope).zip(subproblem.center())
        {
            *weight -=
                self.step * (slope + problem.lambda() * *weight + kappa * (*weight - center));
        }
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        self.slope.resize(weights.len(), 0.0);
        let loss = problem.full_pass(weights, Some(&mut self.slope), &mut self.memory)?.value;
        self.offset = loss - dot(&self.slope, weights);
        Ok(Evaluation::new(loss + problem.lambda() / 2.0 * dot(weights, weights)))
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        Some(Minorant::new(self.offset, &self.slope))
    }

    fn advice(&self) -> Advice {
        let mut advice = Advice::default();
        (advice.kappa, advice.needs_evaluation) = (Some(0.5 / self.step), false);
        advice
    }
}

/// The p-norm of the margin violations above zero, with p = 1 + 1/μ. It tends to the largest.
#[derive(Clone)]
struct Norm;

impl Smoothing<Candidates> for Norm {
    fn evaluate(
        &self,
        mu: f64,
        classes: &Candidates,
        truth: &usize,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let violation =
            |class| (scores[class] + classes.task_loss(truth, &class) - scores[*truth]).max(0.0);
        let (violations, power) =
            (Array1::from_shape_fn(scores.len(), violation), 1.0 + mu.recip());
        let largest =
            violations.fold(f64::MIN_POSITIVE, |largest, &violation| violation.max(largest));
        let norm = largest * (&violations / largest).powf(power).sum().powf(power.recip());
        for (class, violation) in violations.indexed_iter().filter(|entry| *entry.1 > 0.0) {
            let slope = (violation / norm).powf(power - 1.0);
            gradient[class] += slope;
            gradient[*truth] -= slope;
        }
        Ok(LossValue::new(norm))
    }
}

/// The gap that the method proves on the log loss, and how far the smoothing ends above the hinge's optimum.
fn gaps() -> Result<[f64; 2]> {
    let (random, classes) =
        (&mut rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0), Candidates::new(CLASSES)?);
    let example = |index: usize| {
        let value =
            |(_, feature)| f64::from(feature == index % CLASSES) + random.random_range(-0.8..0.8);
        Example::new(Array2::from_shape_fn((1, CLASSES), value), classes.clone(), index % CLASSES)
    };
    let hinge = Risk::new(
        DenseLinear::new(CLASSES, CLASSES)?,
        (0..200).map(example).collect(),
        Hinge,
        1e-3,
    )?;
    let limits = |state: TrainState| state.tolerance(1e-4).max_passes(200.0);

    let descent = Catalyst::new(Descent { step: 1.0, ..Descent::default() });
    let smooth = Executor::new(hinge.with_loss(LogLoss), descent).configure(limits).run()?.state;
    let smoothed = Executor::new(hinge.clone(), Casimir::new(Norm)).configure(limits).run()?.state;
    let exact =
        Executor::new(hinge, Catalyst::new(WorkingSet::new())).configure(limits).run()?.state;
    let above =
        |state: &TrainState, bound: Option<f64>| state.get_best_cost() / bound.unwrap_or(0.0) - 1.0;
    Ok([above(&smooth, smooth.lower_bound()), above(&smoothed, exact.lower_bound())])
}

fn main() -> Result<()> {
    let [method, smoothing] = gaps()?;
    println!("Catalyst around our gradient descent proves a gap of {method:.1e} on the log loss.");
    println!("Casimir with our smoothing ends {smoothing:.1e} above the hinge's optimum.");
    Ok(())
}

#[test]
fn both_reach_their_optima() {
    let [method, smoothing] = gaps().unwrap();
    assert!(method < 1.1e-4 && (0.0..0.01).contains(&smoothing), "{method} {smoothing}");
}

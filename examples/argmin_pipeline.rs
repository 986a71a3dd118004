//! structmin inside an argmin pipeline, and argmin's problems inside structmin's solvers.
//!
//! First argmin's Brent search tunes λ on a development set. Each of its evaluations is a whole
//! Casimir run, started from the weights of the run before. Then SVRG and Catalyst solve a finite
//! sum that has nothing to do with structured prediction. All data is generated.
//!
//! Run it with `cargo run --release --example argmin_pipeline`.

mod shared;

use std::sync::Mutex;

use argmin::core::{CostFunction, Executor, State};
use argmin::solver::brent::BrentOpt;
use ndarray::{Array1, Array2, aview_mut1, aview1};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use shared::generated::{ChainExample, chain_model, chains};
use structmin::Result;
use structmin::loss::{Hinge, L2Smoothing};
use structmin::model::SparseLinear;
use structmin::oracle::{Chain, InferenceOracle};
use structmin::problem::{FiniteSum, Risk};
use structmin::solver::{Casimir, Catalyst, Svrg, TrainState};

/// The error on the development set, as a function of log₁₀ λ.
struct DevError {
    train: Risk<SparseLinear, Chain, Hinge>,
    dev: Vec<ChainExample>,
    last_weights: Mutex<Array1<f64>>,
}

impl CostFunction for DevError {
    type Param = f64;
    type Output = f64;

    fn cost(&self, exponent: &f64) -> Result<f64, argmin::core::Error> {
        let mut weights = self.last_weights.lock().expect("no run has panicked");
        let risk = self.train.clone().with_lambda(10f64.powf(*exponent))?;
        let state = Executor::new(risk, Casimir::new(L2Smoothing::default()))
            .configure(|state| state.param(weights.clone()).tolerance(1e-4).max_passes(100.0))
            .run()?
            .state;
        let passes = state.passes();
        *weights = state.into_best_param().unwrap_or_default();

        let (flat, mut wrong, mut total) = (weights.to_vec(), 0.0, 0);
        for example in &self.dev {
            let guess = example.predict(self.train.model(), &flat)?;
            wrong += example.oracle().task_loss(example.truth(), &guess);
            total += guess.len();
        }
        let error = wrong / total as f64;
        println!("  lambda {:.2e}: {passes:3.0} passes, error {error:.4}", 10f64.powf(*exponent));
        Ok(error)
    }
}

/// The best log₁₀ λ.
fn tune_lambda() -> Result<f64> {
    println!("Brent's search over lambda, around warm-started Casimir runs");
    let train = Risk::new(chain_model()?, chains(300, 1)?, Hinge, 1.0)?;
    let last_weights = Mutex::new(Array1::zeros(train.num_weights()));
    let problem = DevError { train, dev: chains(1000, 2)?, last_weights };
    let search = BrentOpt::new(-5.0, 2.0).set_tolerance(1e-3, 0.05);
    let state = Executor::new(problem, search).configure(|state| state.max_iters(20)).run()?.state;
    let best = state.get_best_param().copied().unwrap_or(f64::NAN);
    println!("best: lambda {:.2e}, error {:.4}\n", 10f64.powf(best), state.get_best_cost());
    Ok(best)
}

/// Logistic regression: fᵢ(w) = ln(1 + exp(−⟨xᵢ, w⟩)), where each row is multiplied by its sign.
#[derive(Clone)]
struct Logistic {
    rows: Array2<f64>,
}

impl FiniteSum for Logistic {
    fn num_examples(&self) -> usize {
        self.rows.nrows()
    }

    fn num_weights(&self) -> usize {
        self.rows.ncols()
    }

    fn lambda(&self) -> f64 {
        1e-4
    }

    fn example(&self, index: usize, weights: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let margin = self.rows.row(index).dot(&aview1(weights));
        aview_mut1(gradient).scaled_add(-1.0 / (1.0 + margin.exp()), &self.rows.row(index));
        Ok((-margin).max(0.0) + (-margin.abs()).exp().ln_1p())
    }

    fn is_convex(&self) -> bool {
        true
    }
}

/// The results of SVRG and of Catalyst around it.
fn solve_own_sum() -> Result<[TrainState; 2]> {
    println!("Logistic regression on correlated features, to a proved gap of 1e-6");
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    let mut rows = Array2::from_shape_simple_fn((400, 30), || random.random_range(-0.3..0.3));
    for mut row in rows.rows_mut() {
        let is_positive = row[0] - row[1] + random.random_range(-0.1..0.1) > 0.0;
        row += random.random_range(-3.0..3.0);
        row *= if is_positive { 1.0 } else { -1.0 };
    }
    let (problem, limits) = (Logistic { rows }, |state: TrainState| state.tolerance(1e-6));
    let svrg = Executor::new(problem.clone(), Svrg::new()).configure(limits).run()?.state;
    let catalyst =
        Executor::new(problem, Catalyst::new(Svrg::new())).configure(limits).run()?.state;
    for (name, state) in [("SVRG", &svrg), ("Catalyst around SVRG", &catalyst)] {
        println!("  {name:21} {:.7} after {:.0} passes", state.get_best_cost(), state.passes());
    }
    Ok([svrg, catalyst])
}

fn main() -> Result<()> {
    tune_lambda()?;
    solve_own_sum().map(drop)
}

#[test]
fn the_search_settles_inside_its_interval() {
    assert!((-2.5..0.0).contains(&tune_lambda().unwrap()));
}

#[test]
fn catalyst_reaches_the_same_optimum_sooner() {
    let [svrg, catalyst] = solve_own_sum().unwrap();
    approx::assert_relative_eq!(
        svrg.get_best_cost(),
        catalyst.get_best_cost(),
        max_relative = 1e-6
    );
    assert!(catalyst.passes() < svrg.passes());
}

//! Oracle calls in batches: the same optimum at any size, and the same bytes on any number of threads.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use argmin::core::State;
use structmin::loss::{Hinge, L2Smoothing, LogLoss};
use structmin::oracle::{Chain, InferenceOracle, Scored};
use structmin::problem::{Example, Risk};
use structmin::solver::{Bcfw, Casimir, Catalyst, Svrg, TrainState, WorkingSet};
use structmin::{Error, Parts, Result};

use crate::common::{chain_examples, chain_model, chain_risk, on_threads, run};

fn runs(batch: Option<usize>, passes: f64) -> [TrainState; 4] {
    let risk = || chain_risk(3, 600, 0.01);
    let limit =
        |state: TrainState| batch.into_iter().fold(state.max_passes(passes), TrainState::batch);
    [
        run(risk(), Catalyst::new(WorkingSet::new()), limit),
        run(risk(), Bcfw::new(), limit),
        run(risk(), Casimir::new(L2Smoothing::default()), limit),
        run(risk().with_loss(LogLoss), Svrg::new(), limit),
    ]
    .map(Result::unwrap)
}

#[test]
fn every_size_finds_the_optimum_of_single_steps() {
    let singles = runs(Some(1), 60.0);
    for batch in [None, Some(7), Some(40)] {
        for (solver, (found, single)) in runs(batch, 60.0).iter().zip(&singles).enumerate() {
            let (cost, bound) = (found.get_best_cost(), found.lower_bound().unwrap());
            assert!(bound <= single.get_best_cost() + 1e-12, "{solver} at {batch:?}");
            let lead = cost / single.get_best_cost();
            assert!(lead <= 1.01, "{solver} at {batch:?}: {lead}");
        }
    }
    assert!(run(chain_risk(3, 5, 0.01), Bcfw::new(), |state| state.batch(0)).is_err());
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    for batch in [None, Some(150)] {
        let weights = || runs(batch, 8.0).map(TrainState::into_best_param);
        assert_eq!(on_threads(1, weights), on_threads(3, weights));
    }
}

/// Takes a while, notes its thread, and may fail.
struct Slow(Chain, Arc<Mutex<HashSet<ThreadId>>>, bool);

impl InferenceOracle for Slow {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        self.0.num_parts()
    }

    fn parts(&self, output: &Vec<usize>, parts: &mut Parts) {
        self.0.parts(output, parts);
    }

    fn task_loss(&self, truth: &Vec<usize>, output: &Vec<usize>) -> f64 {
        self.0.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        thread::sleep(Duration::from_micros(200));
        self.1.lock().unwrap().insert(thread::current().id());
        if self.2 { Err(Error::Infeasible) } else { self.0.max(scores, truth) }
    }
}

#[test]
fn steps_call_on_several_threads_and_name_the_same_faulty_example() {
    let failure = |threads: usize| {
        let seen = Arc::default();
        let slow = |(index, own): (usize, Example<_, Chain>)| {
            let oracle = Slow(own.oracle().clone(), Arc::clone(&seen), index % 97 == 50);
            Example::new(structmin::SparseRows::clone(own.input()), oracle, own.truth().clone())
        };
        let examples = chain_examples(1, 300).into_iter().enumerate().map(slow).collect();
        let risk = Risk::new(chain_model(), examples, Hinge, 0.01).unwrap();
        let error =
            on_threads(threads, || run(risk, Bcfw::new(), |state| state.batch(100))).unwrap_err();
        (error.example().unwrap(), seen.lock().unwrap().len() > 1)
    };
    let [one, three] = [1, 3].map(failure);
    assert_eq!((one.0 % 97, one.1, three), (50, false, (one.0, true)));
}

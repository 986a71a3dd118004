//! The dual solver's own paths: single precision, lists of weights, sets of labels and a path of λ.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, State};
use ndarray::Array1;
use rand::Rng;
use structmin::loss::Hinge;
use structmin::model::SparseLinear;
use structmin::oracle::{Candidates, Chain, IndependentLabels};
use structmin::problem::{Example, Risk};
use structmin::solver::*;
use structmin::{Result, SparseRows};

use crate::common::*;

fn dual() -> Catalyst<WorkingSet> {
    Catalyst::new(WorkingSet::new())
}

/// Features that no example has change no optimum. Enough of them bring single precision, and many labels lists.
#[test]
fn single_precision_proves_the_optimum_of_double() -> Result<()> {
    for (labels, l1) in [(5, 0.0), (40, 0.0), (40, 0.002)] {
        let random = &mut generator(labels as u64);
        let example = |_| {
            let truth = Vec::from_iter((0..4).map(|_| random.random_range(0..labels)));
            let mut rows = SparseRows::new();
            for &label in &truth {
                let [frequent, rare] = [3, 150].map(|count| random.random_range(0..count));
                rows.push_row([(frequent, 1.0), (3 + label / 2, 1.0), (25 + rare, 0.7)])?;
            }
            Ok(Example::new(rows, Chain::new(4, labels)?, truth))
        };
        let examples: Vec<_> = (0..60).map(example).collect::<Result<_>>()?;
        let solve = |features: usize, gap: f64| -> Result<TrainState> {
            let model = SparseLinear::new(features, labels)?.with_shared_parts(labels * labels)?;
            let risk = Risk::new(model, examples.clone(), Hinge, 0.05)?.with_l1(l1)?;
            let state = run(risk.clone(), dual(), |state| state.tolerance(gap).max_passes(400.0))?;
            assert_eq!(state.stop(), Some(Stop::Converged), "{labels} {features} {gap}");
            let cost = risk.cost(state.get_best_param().unwrap())?;
            assert_relative_eq!(cost, state.get_best_cost(), max_relative = 1e-12);
            Ok(state)
        };
        let optimum = solve(175, 1e-8)?;
        // The first ends in single precision, and the second cannot.
        for gap in [1e-2, 1e-8] {
            let state = solve(175 + (1 << 17) / labels, gap)?;
            assert!(state.lower_bound().unwrap() <= optimum.get_best_cost());
            assert!(state.get_best_cost() >= optimum.lower_bound().unwrap());
        }
    }
    Ok(())
}

/// Two classes with weights ±w/2 are the SVM of one label, at twice its λ.
#[test]
fn a_set_of_labels_is_one_problem_for_each() -> Result<()> {
    const LABELS: usize = 7;
    let random = &mut generator(1);
    let row = |_| {
        let (values, mut rows) = (numbers(random, 4), SparseRows::new());
        rows.push_row(values.iter().copied().enumerate()).unwrap();
        let is_on =
            |label: usize| values[label % 4] + random.random_range(-0.6..0.6) > 0.1 * label as f64;
        (rows, Vec::from_iter((0..LABELS).map(is_on)), random.random_range(0.5..2.0))
    };
    let rows = Vec::from_iter((0..40).map(row));
    let set = |(rows, truth, weight): (SparseRows, Vec<bool>, f64)| {
        Example::new(rows, IndependentLabels::new(LABELS), truth).with_weight(weight)
    };
    let sets = rows.iter().cloned().map(set).collect::<Result<_>>()?;
    let risk = Risk::new(SparseLinear::new(4, LABELS)?, sets, Hinge, 0.01)?;
    let together = run(risk, dual(), |state| state.tolerance(1e-9))?;
    let mut sum = 0.0;
    for label in 0..LABELS {
        let class = |(rows, truth, weight): (SparseRows, Vec<bool>, f64)| {
            Example::new(rows, Candidates::new(2)?, truth[label].into()).with_weight(weight)
        };
        let classes = rows.iter().cloned().map(class).collect::<Result<_>>()?;
        let risk = Risk::new(SparseLinear::new(4, 2)?, classes, Hinge, 0.02)?;
        sum += run(risk, dual(), |state| state.tolerance(1e-9))?.get_best_cost();
    }
    assert_relative_eq!(together.get_best_cost(), sum, max_relative = 1e-8);
    assert_relative_eq!(together.lower_bound().unwrap(), sum, max_relative = 1e-8);
    Ok(())
}

#[test]
fn a_path_finds_each_optimum_in_fewer_passes() -> Result<()> {
    let risk = chain_risk(5, 200, 1.0);
    let (mut path, mut passes) =
        (LambdaPath::new(risk.clone(), WorkingSet::new()), Array1::zeros(2));
    for lambda in (0..12).map(|step| 0.6f64.powi(step)) {
        let warm = path.solve(lambda, |state| state.tolerance(1e-3))?;
        let cold = run(risk.clone().with_lambda(lambda)?, dual(), |state| state.tolerance(1e-3))?;
        assert_eq!(warm.stop(), Some(Stop::Converged));
        assert!(warm.lower_bound().unwrap() <= cold.get_best_cost());
        assert!(cold.lower_bound().unwrap() <= warm.get_best_cost());
        passes += &ndarray::array![warm.passes(), cold.passes()];
    }
    assert!(passes[0] < 0.7 * passes[1], "{passes}");
    Ok(())
}

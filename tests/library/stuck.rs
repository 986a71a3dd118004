//! Problems on which a run from zero may blow up, or stick at a tie or a saddle.

use argmin::core::{CostFunction, State};
use ndarray::{Array1, Array2, array};
use rand::Rng;
use rand::distr::{Distribution, weighted::WeightedIndex};
use structmin::loss::{Hinge, L2Smoothing, MarginalLikelihood, Quadratic};
use structmin::model::{DenseLinear, Identity, SparseLinear};
use structmin::oracle::{Boxes, Candidates, Listed, Partial, Rect};
use structmin::problem::{Example, Risk};
use structmin::solver::*;
use structmin::{Result, SparseRows};

use crate::common::*;

#[test]
fn no_run_from_zero_ends_above_zero() -> Result<()> {
    const ITEMS: usize = 6;
    // Bit k says that a segment ends after item k. A part is a segment.
    let parts = |&cuts: &u32| {
        let (ends, mut start) =
            ((0..ITEMS).filter(|&end| end + 1 == ITEMS || cuts >> end & 1 == 1), 0);
        Vec::from_iter(ends.map(|end| (std::mem::replace(&mut start, end + 1) * ITEMS + end, 1.0)))
    };
    let wrong_cuts = |truth: &u32, cuts: &u32| f64::from((truth ^ cuts).count_ones());
    let oracle = Listed::new(ITEMS * ITEMS, 0..32, parts, wrong_cuts)?;
    for seed in 0..20 {
        let random = &mut generator(seed);
        let scores = numbers(random, ITEMS * ITEMS) * 1.7;
        let odds =
            (0..32).map(|cuts| parts(&cuts).iter().map(|part| scores[part.0]).sum::<f64>().exp());
        let truths = WeightedIndex::new(odds).unwrap().sample_iter(random).take(100);
        let examples = truths.map(|truth| Example::new((), oracle.clone(), truth as u32)).collect();
        let risk = Risk::new(Identity::new(ITEMS * ITEMS), examples, Quadratic, 1e-4)?;
        let zero = Array1::zeros(ITEMS * ITEMS);
        let limits = |state: TrainState| state.max_passes(60.0);
        let peer = run(risk.clone(), ArgminSolver::new(crate::family::lbfgs()), |state| {
            limits(state).param(zero.clone())
        })?;
        let (first, best) = (risk.cost(&zero)?, peer.get_best_cost());
        for state in [
            run(risk.clone(), Svrg::new(), limits)?,
            run(risk.clone(), Catalyst::new(Svrg::new()), limits)?,
        ] {
            let found = state.get_best_cost();
            assert!(
                found < best + 0.1 * (first - best),
                "seed {seed}: {found} for {best} from {first}"
            );
        }
    }
    Ok(())
}

#[test]
fn small_boxes_leave_the_tie_at_zero() -> Result<()> {
    const SIDE: usize = 16;
    let random = &mut generator(2);
    let example = |_| {
        let [rows, columns] =
            [(); 2].map(|()| random.random_range(0..SIDE - 2)).map(|start| start..start + 2);
        let mut features = SparseRows::new();
        for (row, column) in ndarray::indices((SIDE, SIDE)) {
            let is_within = rows.contains(&row) && columns.contains(&column);
            features
                .push_row([(0, f64::from(is_within) + random.random_range(-0.7..0.7)), (1, 1.0)])?;
        }
        Ok(Example::new(features, Boxes::new(SIDE, SIDE)?, Rect::new(rows, columns)?))
    };
    let risk = Risk::new(
        SparseLinear::new(2, 1)?,
        (0..60).map(example).collect::<Result<_>>()?,
        Hinge,
        0.01,
    )?;
    let optimum =
        run(risk.clone(), Catalyst::new(WorkingSet::new()), |state| state.tolerance(1e-3))?;
    // At zero the objective is 1, which is three times the optimum.
    let above = |state: TrainState| state.get_best_cost() / optimum.get_best_cost();
    assert!(optimum.get_best_cost() < 0.34);
    assert!(above(run(risk.clone(), Sgd::new(), |state| state.max_passes(40.0))?) < 1.02);
    for (passes, allowed) in [(40.0, 1.2), (200.0, 1.03)] {
        let found = above(run(risk.clone(), Casimir::new(L2Smoothing::default()), |state| {
            state.max_passes(passes)
        })?);
        assert!(found < allowed, "{found} after {passes} passes");
    }
    Ok(())
}

#[test]
fn hidden_subclasses_leave_the_saddle_at_zero() -> Result<()> {
    let random = &mut generator(3);
    let example = |_| {
        let [x, y]: [f64; 2] = [(); 2].map(|()| {
            random.random_range(0.3..1.0) * if random.random_bool(0.5) { 1.0 } else { -1.0 }
        });
        let (input, others): (Array2<f64>, _) =
            (array![[x, y, 1.0]], if x * y > 0.0 { [0, 1] } else { [2, 3] });
        Example::partial(input, Partial::excluding(Candidates::new(4)?, others)?)
    };
    let examples = (0..200).map(example).collect::<Result<_>>()?;
    let risk = Risk::new(DenseLinear::new(3, 4)?, examples, MarginalLikelihood, 1e-4)?;
    let near_zero = numbers(&mut generator(4), 12) * 0.017;
    let from = |start: &Array1<f64>| {
        let start = start.clone();
        move |state: TrainState| state.param(start).max_passes(100.0)
    };
    let peer = run(risk.clone(), ArgminSolver::new(crate::family::lbfgs()), from(&near_zero))?
        .get_best_cost();
    assert!(peer < 0.1, "{peer}");
    for start in [Array1::zeros(12), near_zero.clone()] {
        for state in [
            run(risk.clone(), Svrg::new(), from(&start))?,
            run(risk.clone(), Catalyst::new(Svrg::new()), from(&start))?,
        ] {
            assert!(state.get_best_cost() < 1.1 * peer, "{} for {peer}", state.get_best_cost());
        }
    }
    Ok(())
}

/// An epoch of a few steps says little about the step, and a few gradients little about the rows.
#[test]
fn casimir_does_not_freeze_on_a_handful_of_examples() -> Result<()> {
    for seed in 0..150 {
        let risk = chain_risk(seed, 1 + seed as usize % 8, 0.02 + 0.03 * (seed % 15) as f64);
        let optimum =
            run(risk.clone(), Catalyst::new(WorkingSet::new()), |state| state.tolerance(1e-7))?;
        let casimir = Casimir::new(L2Smoothing::default());
        let found = run(risk, casimir, |state| state.tolerance(5e-4).max_passes(2e4))?;
        assert!(found.get_best_cost() < 1.005 * optimum.get_best_cost(), "seed {seed}");
    }
    Ok(())
}

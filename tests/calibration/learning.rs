//! The quadratic surrogate against enumeration, and projected averaged SGD against its definition.

use std::fmt::Debug;

use approx::assert_abs_diff_eq;
use argmin::core::Executor;
use ndarray::{Array1, Array2, array};
use rand::Rng;
use structmin::calibration::{
    HammingBits, ListedOutputs, LossMatrix, ScoreSpace, TiedBlocks, TopItems,
};
use structmin::loss::{CostWeighted, ExponentialLink, LogisticLink, Loss, Quadratic};
use structmin::model::{FeatureModel, KernelModel, LinearKernel, RbfKernel, StreamModel};
use structmin::oracle::{Candidates, Chain, IndependentLabels, MomentOracle};
use structmin::problem::Stream;
use structmin::solver::ProjectedSgd;
use structmin::{Error, Result};

use crate::cases::generator;

/// With `is_centred`, the oracle adds the best constant to all scores.
fn assert_moments<O: MomentOracle<Output: Debug>>(
    oracle: &O,
    outputs: &[O::Output],
    truths: &[O::Output],
    is_centred: bool,
) {
    let (basis, mut random) =
        (ScoreSpace::of_oracle(oracle, outputs).unwrap().basis().clone(), generator(1));
    for truth in truths {
        let scores =
            Array1::from_shape_simple_fn(oracle.num_parts(), || random.random_range(-1.0..1.0));
        let all = basis.dot(&scores)
            + Array1::from_iter(outputs.iter().map(|output| oracle.task_loss(truth, output)));
        let residuals = &all - if is_centred { all.mean().unwrap() } else { 0.0 };
        let (scores, mut gradient, k) =
            (scores.to_vec(), vec![0.0; scores.len()], outputs.len() as f64);
        let value = Quadratic.evaluate(oracle, truth, &scores, &mut gradient).unwrap().value;
        assert_abs_diff_eq!(value, residuals.dot(&residuals) / (2.0 * k), epsilon = 1e-12);
        assert_abs_diff_eq!(Array1::from(gradient), residuals.dot(&basis) / k, epsilon = 1e-12);
        let best = all.fold(f64::NEG_INFINITY, |best, score| score.max(best));
        assert_abs_diff_eq!(oracle.max(&scores, Some(truth)).unwrap().score, best, epsilon = 1e-12);
        assert!(
            oracle
                .mean_square(&vec![f64::NEG_INFINITY; scores.len()], truth, &mut scores.clone())
                .is_err()
        );
    }
}

#[test]
fn moments_equal_the_sums_over_all_outputs() {
    let sets =
        Vec::from_iter((0..16).map(|set| Vec::from_iter((0..4).map(|bit| set >> bit & 1 == 1))));
    assert_moments(&IndependentLabels::new(4), &sets, &sets, true);
    assert_moments(&HammingBits::new(4).unwrap(), &sets, &sets, false);
    assert_moments(&HammingBits::new(4).unwrap().with_indicators(), &sets, &sets, false);
    for chosen in 1..4 {
        let outputs = Vec::from_iter(
            sets.iter().filter(|set| set.iter().filter(|&&on| on).count() == chosen).cloned(),
        );
        assert_moments(&TopItems::new(chosen, 4).unwrap(), &outputs, &sets, false);
    }
    let members = Vec::from_iter((0..12).map(|label| (label / 4, label as u128 % 4)));
    assert_moments(&TiedBlocks::new(3, 4, 0.3).unwrap(), &members, &members, false);

    let costs = array![[0., 1., 4.], [2., 0., 1.], [0.5, 3., 0.]];
    assert_moments(
        &Candidates::new(3).unwrap().with_costs(costs.clone()).unwrap(),
        &[0, 1, 2],
        &[0, 1, 2],
        false,
    );
    let (wide, basis) = (array![[0., 1., 2.], [1., 0., 0.5]], array![[1., 2., 0.], [0., -1., 3.]]);
    let listed =
        ListedOutputs::new(&LossMatrix::new(wide).unwrap(), &ScoreSpace::new(basis).unwrap())
            .unwrap();
    assert_moments(&listed, &[0, 1], &[0, 1, 2], false);
    for len in [1, 4] {
        let sequences = Vec::from_iter(
            (0..3_usize.pow(len))
                .map(|number| Vec::from_iter((0..len).map(|t| number / 3_usize.pow(t) % 3))),
        );
        let chain = Chain::new(len as usize, 3).unwrap().with_label_costs(costs.clone()).unwrap();
        assert_moments(&chain, &sequences, &sequences, true);
        assert_moments(&chain.with_per_position_transitions(), &sequences, &sequences, true);
    }
}

#[test]
fn cost_weighted_gradients_match_finite_differences() {
    let oracle = Candidates::new(3)
        .unwrap()
        .with_costs(array![[0., 1., 4.], [2., 0., 1.], [0.5, 3., 0.]])
        .unwrap();
    let losses: [&dyn Loss<Candidates>; 2] = [
        &CostWeighted::new(LogisticLink, 4.0).unwrap(),
        &CostWeighted::new(ExponentialLink, 4.0).unwrap(),
    ];
    for (loss, part) in losses.iter().flat_map(|loss| (0..3).map(move |part| (loss, part))) {
        let at = |shift: f64| {
            let (mut scores, mut gradient) = ([0.3, -1.2, 2.0], [0.0; 3]);
            scores[part] += shift;
            (loss.evaluate(&oracle, &2, &scores, &mut gradient).unwrap().value, gradient[part])
        };
        assert_abs_diff_eq!((at(1e-5).0 - at(-1e-5).0) / 2e-5, at(0.0).1, epsilon = 1e-8);
    }
    assert!(
        CostWeighted::new(LogisticLink, 1.0)
            .unwrap()
            .evaluate(&oracle, &2, &[0.0; 3], &mut [0.0; 3])
            .is_err()
    );
}

type Sample = (Vec<f64>, usize);

fn learn<M: StreamModel<Input = Vec<f64>>>(
    model: M,
    samples: &[Sample],
    radius: f64,
    count: u64,
) -> Result<M> {
    let stream = Stream::new(samples.to_vec(), Candidates::new(3)?, Quadratic);
    Ok(Executor::new(stream, ProjectedSgd::new(model, radius, 0.7, count)?)
        .run()?
        .state
        .best_param
        .unwrap())
}

#[test]
fn explicit_features_and_kernels_take_the_steps_of_the_definition() {
    let mut random = generator(2);
    let samples = Vec::from_iter(
        (0..90).map(|index| (vec![1.0, random.random(), f64::from(index as u8 % 3)], index % 3)),
    );
    // The small ball projects at most steps, and the large one at none. The stream ends before 500.
    for (radius, count) in [(0.4, 70), (100.0, 70), (0.4, 500)] {
        let (mut weights, mut sum) = (Array2::<f64>::zeros((3, 3)), Array2::zeros((3, 3)));
        let used = &samples[..count.min(samples.len())];
        for (input, truth) in used {
            let residuals = weights.dot(&Array1::from(input.clone()))
                + Array1::from_shape_fn(3, |c| f64::from(c != *truth));
            weights -= &Array2::from_shape_fn((3, 3), |(c, j)| 0.7 * residuals[c] / 3.0 * input[j]);
            weights *= (radius / weights.pow2().sum().sqrt()).min(1.0);
            sum += &weights;
        }
        let (average, query, count) = (sum / used.len() as f64, vec![1.0, -2.0, 0.5], count as u64);
        let explicit = learn(FeatureModel::new(3, 3).unwrap(), &samples, radius, count).unwrap();
        assert_abs_diff_eq!(explicit.weights(), &average, epsilon = 1e-12);
        let dot_kernel = |a: &Vec<f64>, b: &Vec<f64>| a.iter().zip(b).map(|(a, b)| a * b).sum();
        for scores in [
            learn(KernelModel::new(LinearKernel, 3).unwrap(), &samples, radius, count)
                .unwrap()
                .scores(&query),
            learn(KernelModel::new(dot_kernel, 3).unwrap(), &samples, radius, count)
                .unwrap()
                .scores(&query),
        ] {
            assert_abs_diff_eq!(
                &scores.unwrap()[..],
                &explicit.scores(&query).unwrap()[..],
                epsilon = 1e-12
            );
        }
    }
}

#[test]
fn a_bad_sample_is_named() {
    for bad in [(vec![f64::NAN], 0), (vec![1.0, 2.0], 0), (vec![1.0], 3)] {
        let samples = [(vec![0.5], 1), bad];
        let kernel = KernelModel::new(RbfKernel::new(1.0).unwrap(), 3).unwrap();
        for failure in [
            learn(FeatureModel::new(1, 3).unwrap(), &samples, 1.0, 9).err(),
            learn(kernel, &samples, 1.0, 9).err(),
        ] {
            assert!(matches!(failure, Some(Error::Example { index: 1, .. })), "{failure:?}");
        }
    }
    assert!(matches!(learn(FeatureModel::new(1, 3).unwrap(), &[], 1.0, 9), Err(Error::NoExamples)));
    assert!(learn(FeatureModel::new(1, 2).unwrap(), &[(vec![1.0], 0)], 1.0, 9).is_err());
}

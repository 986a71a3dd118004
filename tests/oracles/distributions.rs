//! Distributions and least-risk decoding against sums over listed outputs.

use std::fmt::Debug;

use approx::assert_abs_diff_eq;
use ndarray::{Array1, Array2, aview1};
use proptest::prelude::*;
use rand::Rng;
use structmin::oracle::*;
use structmin::{Parts, Result};

use crate::cases::{generator, numbers, seeded, sequences};
use crate::enumerated::{forbid_some, is_tree};
use crate::subsets;

/// A row of parts for each output.
pub fn parts_matrix<O: InferenceOracle>(oracle: &O, outputs: &[O::Output]) -> Array2<f64> {
    let mut matrix = Array2::zeros((outputs.len(), oracle.num_parts()));
    for (output, mut row) in outputs.iter().zip(matrix.rows_mut()) {
        let mut parts = Parts::new();
        oracle.parts(output, &mut parts);
        parts.add_to(row.as_slice_mut().unwrap(), 1.0).unwrap();
    }
    matrix
}

/// Whole numbers for even seeds, so that outputs tie.
pub fn some_scores(len: usize, seed: u64) -> Vec<f64> {
    let scores = numbers(&mut generator(seed), len) * 2.0;
    let mut scores = if seed.is_multiple_of(2) { scores.round() } else { scores }.to_vec();
    forbid_some(&mut scores, len, seed);
    scores
}

fn probabilities(parts: &Array2<f64>, scores: &[f64]) -> Array1<f64> {
    let weight = |row: ndarray::ArrayView1<f64>| {
        row.iter()
            .zip(scores)
            .filter(|pair| *pair.0 != 0.0)
            .map(|(x, score)| x * score)
            .sum::<f64>()
            .exp()
    };
    let weights = Array1::from_iter(parts.rows().into_iter().map(weight));
    &weights / weights.sum()
}

fn assert_agrees<O>(oracle: &O, outputs: &[O::Output], seed: u64, splits: bool) -> Result<()>
where
    O: ExpOracle + TopKOracle<Output: PartialEq + Debug>,
{
    let (parts, len) = (parts_matrix(oracle, outputs), oracle.num_parts());
    let [scores, others] = [seed, seed / 3].map(|seed| some_scores(len, seed));
    let [p, q] = [&scores, &others].map(|scores| probabilities(&parts, scores));
    if p[0].is_nan() || q[0].is_nan() {
        assert!(Distribution::new(oracle, if p[0].is_nan() { &scores } else { &others }).is_err());
        return Ok(());
    }
    let doubled = Vec::from_iter(others.iter().map(|score| 2.0 * score));
    let (distribution, other) =
        (Distribution::new(oracle, &scores)?, Distribution::at_temperature(oracle, &doubled, 2.0)?);
    let cross = |q: &Array1<f64>| {
        -p.iter().zip(q).filter(|pair| *pair.0 > 0.0).map(|(p, q)| p * q.ln()).sum::<f64>()
    };
    let found =
        [distribution.entropy(), distribution.cross_entropy(&other)?, distribution.kl(&other)?];
    approx::assert_relative_eq!(
        &found[..],
        &[cross(&p), cross(&q), cross(&q) - cross(&p)][..],
        epsilon = 1e-10
    );

    let (mean, vector) = (p.dot(&parts), numbers(&mut generator(!seed), len) * 50.0);
    let expected = (&p * &(&parts - &mean).dot(&vector)).dot(&parts);
    assert_abs_diff_eq!(
        aview1(&distribution.covariance_product(vector.as_slice().unwrap())?),
        expected,
        epsilon = 1e-7
    );

    let losses = Array2::from_shape_fn((outputs.len(), outputs.len()), |(a, b)| {
        oracle.task_loss(&outputs[a], &outputs[b])
    });
    let place = generator(seed).random_range(0..outputs.len());
    assert_abs_diff_eq!(
        distribution.log_probability(&outputs[place])?.exp(),
        p[place],
        epsilon = 1e-12
    );
    assert_abs_diff_eq!(
        distribution.expected_task_loss(&outputs[place])?,
        losses.row(place).dot(&p),
        epsilon = 1e-9
    );

    let risks = p.dot(&losses);
    let least = risks
        .iter()
        .zip(&p)
        .filter(|pair| *pair.1 > 0.0)
        .fold(f64::INFINITY, |least, pair| pair.0.min(least));
    let true_risk = |decision: &Decision<O::Output>| {
        let place = outputs.iter().position(|output| *output == decision.output).unwrap();
        assert!(p[place] > 0.0, "{decision:?} is forbidden");
        risks[place]
    };
    let (decision, of_all) =
        (distribution.least_risk()?, distribution.least_risk_of_top(outputs.len())?);
    assert_abs_diff_eq!(&[of_all.risk, true_risk(&of_all)][..], &[least; 2][..], epsilon = 1e-10);
    if splits {
        assert!(Decision::from_marginals(oracle, &scores, distribution.marginals())?.is_some());
        assert_abs_diff_eq!(
            &[decision.risk, true_risk(&decision)][..],
            &[least; 2][..],
            epsilon = 1e-9
        );
    } else {
        // The losses are at most 1, and 256 samples tell a risk to about 0.03.
        assert!(true_risk(&decision) < least + 0.1, "{decision:?} against {least}");
    }
    Ok(())
}

fn listed_sets(len: usize, loss: fn(&Vec<bool>, &Vec<bool>) -> f64) -> Result<Listed<Vec<bool>>> {
    let parts = |set: &Vec<bool>| {
        Vec::from_iter((0..len).filter(|&label| set[label]).map(|label| (label, 1.5)))
    };
    Listed::new(len, subsets(len), parts, loss)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn chains(len in 1..5usize, labels in 1..4usize, seed: u64) {
        let costs = Array2::from_shape_fn((labels, labels), |(a, b)| (a.abs_diff(b) * (a + 1)) as f64);
        assert_agrees(&Chain::new(len, labels)?.with_label_costs(costs)?, &sequences(len, labels), seed, true)?;
    }

    #[test]
    fn trees(len in 1..5usize, seed: u64) {
        let trees = Vec::from_iter(sequences(len, len + 1).into_iter().filter(|heads| is_tree(heads)));
        assert_agrees(&DependencyTree::new(len)?.with_several_roots(), &trees, seed, true)?;
    }

    #[test]
    fn recurrences(len in 1..5usize, seed: u64) {
        fn on<R: Recurrence>(recurrence: R, seed: u64) -> Result<()> {
            let oracle = DynamicProgram::new(recurrence)?;
            let all = oracle.top_k(&vec![0.0; oracle.num_parts()], None, 10_000)?;
            assert_agrees(&oracle, &Vec::from_iter(all.into_iter().map(|scored| scored.output)), seed, true)
        }
        on(SemiMarkov::new(len, 2, 3)?, seed)?;
        on(SpanTree::new(len.min(3), 1 + len % 2)?, seed)?;
        on(ProjectiveTree::new(len)?, seed)?;
    }

    #[test]
    fn losses_that_do_not_say_how_they_split(len in 1..5usize, seed: u64) {
        assert_agrees(&listed_sets(len, |a, b| LabelSets::f1(a.len()).task_loss(a, b))?, &subsets(len), seed, false)?;
        assert_agrees(&listed_sets(len, |a, b| IndependentLabels::new(a.len()).task_loss(a, b))?, &subsets(len), seed, true)?;
        let costs = |truth: &Vec<usize>, costs: &mut [f64]| (0..).zip(truth).for_each(|(t, label)| costs[2 * t + label] = -1.0 / len as f64);
        assert_agrees(&PartLoss::new(Chain::new(len, 2)?, costs), &sequences(len, 2), seed, false)?;
    }

    #[test]
    fn sets_of_independent_labels(len in 0..7usize, is_f1: bool, seed: u64) {
        let (random, outputs) = (&mut generator(seed), subsets(len));
        let mut chance = || [0.0, 0.25, 1.0, random.random(), random.random::<f64>() / 3.0][random.random_range(0..5)];
        let chances = Vec::from_iter((0..len).map(|_| chance()));
        let sets = if is_f1 { LabelSets::f1(len) } else { LabelSets::jaccard(len) };
        let share = |set: &[bool]| set.iter().zip(&chances).map(|(&is_on, p)| if is_on { *p } else { 1.0 - p }).product::<f64>();
        let risk = |guess: &Vec<bool>| outputs.iter().map(|truth| share(truth) * sets.task_loss(truth, guess)).sum::<f64>();
        let (decision, least) = (sets.least_risk(&chances)?, outputs.iter().map(risk).fold(1.0, f64::min));
        assert_abs_diff_eq!(&[decision.risk, risk(&decision.output)][..], &[least; 2][..], epsilon = 1e-12);
    }
}

#[test]
fn a_list_knows_that_f1_does_not_split() -> Result<()> {
    let sets = listed_sets(3, |a, b| LabelSets::f1(3).task_loss(a, b))?;
    assert_eq!(sets.split_loss(&[0.5; 3], &mut [0.0; 3]), None);
    Ok(())
}

#[test]
fn samples_of_a_chain_have_the_probability_of_each_whole_sequence() -> Result<()> {
    const COUNT: usize = 20_000;
    let (chain, outputs) = (Chain::new(4, 2)?, sequences(4, 2));
    let scores = numbers(&mut generator(3), chain.num_parts()).to_vec();
    let samples = Distribution::new(&chain, &scores)?.sample(COUNT, 1)?;
    let expected = probabilities(&parts_matrix(&chain, &outputs), &scores) * COUNT as f64;
    let term = |(output, expected): (&Vec<usize>, f64)| {
        (samples.iter().filter(|sample| *sample == output).count() as f64 - expected).powi(2)
            / expected
    };
    // χ² with 15 degrees of freedom passes 38 once in a thousand times.
    assert!(outputs.iter().zip(expected).map(term).sum::<f64>() < 38.0);
    // They come in no order, though equal ones were drawn together.
    assert!(samples.windows(2).filter(|pair| pair[0] == pair[1]).count() < COUNT / 2);
    Ok(())
}

#[test]
fn sampling_says_when_marginals_are_not_enough() -> Result<()> {
    let oracle = Constrained::new(listed_sets(2, |a, b| f64::from(a != b))?);
    let error = oracle.sample(&[0.0; 2], 1.0, 5, 0).unwrap_err().to_string();
    assert!(error.contains("must implement `sample`"), "{error}");
    Ok(())
}

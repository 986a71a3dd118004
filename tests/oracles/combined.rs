//! Oracles from oracles, and rankings, against enumeration.

use approx::assert_relative_eq;
use proptest::prelude::*;
use rand::Rng;
use structmin::oracle::*;
use structmin::{Parts, Result};

use crate::cases::{generator, numbers, seeded, sequences};
use crate::enumerated::{against, forbid_some};
use crate::subsets;

fn pairs<A: Clone, B: Clone>(first: &[A], second: &[B]) -> Vec<(A, B)> {
    first.iter().flat_map(|a| second.iter().map(move |b| (a.clone(), b.clone()))).collect()
}

fn orders(len: usize) -> Vec<Vec<usize>> {
    sequences(len, len).into_iter().filter(|order| (0..len).all(|d| order.contains(&d))).collect()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn products(len in 0..3usize, members in 0..4usize, seed: u64) {
        let pair = Product::new((Chain::new(len, 2)?, Candidates::new(3)?));
        against(&pair, pairs(&sequences(len, 2), &[0, 1, 2]), seed).with_exp().check()?;
        let many = Product::new(vec![Candidates::new(3)?; members]);
        against(&many, sequences(members, 3), seed).with_exp().check()?;
        prop_assert_eq!(many.task_loss(&vec![0; members], &vec![1; members]), members as f64);
    }

    #[test]
    fn labelled_trees(len in 1..4usize, labels in 1..3usize, seed: u64) {
        let trees = DependencyTree::new(len)?;
        let mut heads = sequences(len, len + 1);
        heads.retain(|heads| trees.check_output(heads).is_ok());
        let (labelled, outputs) = (Labelled::new(trees, labels)?, pairs(&heads, &sequences(len, labels)));
        let [a, b] = [seed as usize, (seed >> 32) as usize].map(|place| &outputs[place % outputs.len()]);
        let wrong = (0..len).filter(|&word| (a.0[word], a.1[word]) != (b.0[word], b.1[word])).count();
        prop_assert_eq!(labelled.task_loss(a, b), wrong as f64);
        against(&labelled, outputs, seed).with_exp().with_samples().check()?;
    }

    #[test]
    fn hidden_types(len in 1..4usize, seed: u64) {
        let chain = Chain::new(len, 2)?;
        let (any, scores) = (AnyOracle::new(AnyOracle::new(chain.clone())), numbers(&mut generator(seed), chain.num_parts()).to_vec());
        let shown = |output: &AnyOutput| output.get::<Vec<usize>>().unwrap().clone();
        let (truth, hidden) = (vec![1; len], AnyOutput::new(vec![1usize; len]));
        let found = any.top_k(&scores, Some(&hidden), 3)?.into_iter().map(|found| found.map(|output| shown(&output)));
        prop_assert_eq!(Vec::from_iter(found), chain.top_k(&scores, Some(&truth), 3)?);
        prop_assert_eq!(Vec::from_iter(any.sample(&scores, 1.0, 5, seed)?.iter().map(shown)), chain.sample(&scores, 1.0, 5, seed)?);
        prop_assert_eq!(Distribution::new(&any, &scores)?.least_risk()?.risk, Distribution::new(&chain, &scores)?.least_risk()?.risk);
        prop_assert!(any.max(&scores, Some(&AnyOutput::new("other"))).is_err());
        prop_assert!(any.guarded(|| Err(structmin::Error::user("no"))).max(&scores, None).is_err());
    }

    #[test]
    fn unions(len in 0..4usize, across in 0..3u8, seed: u64) {
        let union = Union::new(Candidates::new(1)?, Chain::new(len, 2)?, across.into())?;
        let outputs = sequences(len, 2).into_iter().map(Either::Second).chain([Either::First(0)]);
        against(&union, outputs.collect(), seed).with_exp().check()?;
        prop_assert_eq!(union.task_loss(&Either::First(0), &Either::Second(vec![0; len])), f64::from(across));
    }

    #[test]
    fn changed_losses(len in 0..4usize, factor in 0.01..50.0f64, seed: u64) {
        let (chain, outputs) = (Chain::new(len, 3)?, sequences(len, 3));
        let scaled = ScaledLoss::new(chain.clone(), factor)?;
        against(&scaled, outputs.clone(), seed).with_exp().check()?;
        let late_misses = PartLoss::new(chain, |truth: &Vec<usize>, costs: &mut [f64]| {
            (0..len).for_each(|t| costs[3 * t + truth[t]] = -(t as f64));
        });
        against(&late_misses, outputs, seed).with_exp().check()?;
        let (truth, output) = (vec![0; len], vec![2; len]);
        prop_assert_eq!(scaled.task_loss(&truth, &output), factor * len as f64);
        prop_assert_eq!(late_misses.task_loss(&truth, &output), (0..len).sum::<usize>() as f64);
    }

    #[test]
    fn constraints(forbidden in 0..21usize, forced in prop::collection::vec(0..12usize, 0..3), factor in 0..2i32, seed: u64) {
        let chain = ScaledLoss::new(Chain::new(4, 3)?, 3000f64.powi(factor))?;
        let has = |labels: &Vec<usize>, part: usize| {
            let mut parts = Parts::new();
            chain.parts(labels, &mut parts);
            parts.iter().any(|entry| entry.0 == part)
        };
        let mut outputs = sequences(4, 3);
        outputs.retain(|labels| !has(labels, forbidden) && forced.iter().all(|&part| has(labels, part)));
        let oracle = Constrained::new(chain.clone()).forbid([forbidden])?.force(forced)?;
        let passing = sequences(4, 3).into_iter().filter(|labels| oracle.check_output(labels).is_ok());
        prop_assert_eq!(Vec::from_iter(passing), outputs.clone());
        against(&oracle, outputs, seed).with_exp().check()?;
    }

    #[test]
    fn lists(len in 1..9usize, seed: u64) {
        let parts = |&y: &usize| [(y % 3, 1.0), (3 + y / 3, 0.5 * y as f64)];
        let listed = Listed::new(6, 0..len, parts, |a: &usize, b: &usize| (a.abs_diff(*b) as f64).sqrt())?;
        against(&listed, (0..len).collect(), seed).with_exp().check()?;
    }

    #[test]
    fn sets_of_truths(known in prop::collection::vec(prop::option::of(0..2usize), 0..5), seed: u64) {
        let len = known.len();
        let wrong = known.iter().enumerate().filter_map(|(t, label)| Some(2 * t + 1 - (*label)?));
        let partial = Partial::excluding(Chain::new(len, 2)?, wrong)?;
        against(&partial, sequences(len, 2), seed).with_exp().check()?;
        for labels in sequences(len, 2) {
            let errors = known.iter().zip(&labels).filter(|(known, label)| known.is_some_and(|k| k != **label)).count();
            prop_assert_eq!(partial.task_loss(&labels, &labels), errors as f64);
            prop_assert_eq!(partial.check_truth(&labels).is_ok(), errors == 0);
        }
    }

    #[test]
    fn rankings(len in 0..6usize, is_ndcg: bool, seed: u64) {
        let random = &mut generator(seed);
        let is_relevant = Vec::from_iter((0..len).map(|_| random.random::<bool>()));
        let oracle = if is_ndcg { Retrieval::ndcg(is_relevant) } else { Retrieval::average_precision(is_relevant) };
        let check = Conformance::new(&oracle).with_outputs(orders(len)).with_seed(seed);
        check.with_scores(|scores| forbid_some(scores, len, seed)).check()?;
    }
}

#[test]
fn ranking_losses_match_their_definitions() -> Result<()> {
    let (is_relevant, order) = ([true, false, true, false], vec![1, 0, 3, 2]);
    let (precision, ndcg) =
        (Retrieval::average_precision(is_relevant), Retrieval::ndcg(is_relevant));
    assert_eq!(
        precision.task_loss(&precision.ideal(), &order),
        1.0 - (1.0 / 2.0 + 2.0 / 4.0) / 2.0
    );
    let discount = |rank: f64| 1.0 / (1.0 + rank).log2();
    let expected = 1.0 - (discount(2.0) + discount(4.0)) / (discount(1.0) + discount(2.0));
    assert_relative_eq!(ndcg.task_loss(&ndcg.ideal(), &order), expected, epsilon = 1e-15);
    assert!(ndcg.check_truth(&order).is_err() && ndcg.check_output(&vec![0, 0, 1, 2]).is_err());
    Conformance::new(&ndcg).with_truths([ndcg.ideal()]).check()?;
    assert!(Conformance::new(&ndcg).with_truths([order]).check().is_err());
    Ok(())
}

#[test]
fn long_rankings_match_every_interleaving() -> Result<()> {
    let (len, random) = (12, &mut generator(1));
    for _ in 0..12 {
        let is_relevant = Vec::from_iter((0..len).map(|_| random.random::<bool>()));
        let scores = (numbers(random, len) * 0.7).to_vec();
        let mut sorted = Vec::from_iter(0..len);
        sorted.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let interleave = |pattern: &Vec<bool>| {
            let mut kinds = [false, true].map(|kind| {
                Vec::from_iter(sorted.iter().rev().filter(|&&d| is_relevant[d] == kind))
            });
            pattern
                .iter()
                .map(|&kind| kinds[usize::from(kind)].pop().copied())
                .collect::<Option<Vec<usize>>>()
        };
        let orders = Vec::from_iter(subsets(len).iter().filter_map(interleave));
        for oracle in
            [Retrieval::ndcg(&is_relevant[..]), Retrieval::average_precision(&is_relevant[..])]
        {
            let score = |order: &Vec<usize>| {
                let mut parts = Parts::new();
                oracle.parts(order, &mut parts);
                parts.dot(&scores).unwrap() + oracle.task_loss(order, order)
            };
            let best = orders.iter().map(score).fold(f64::MIN, f64::max);
            assert_relative_eq!(
                oracle.max(&scores, Some(&oracle.ideal()))?.score,
                best,
                epsilon = 1e-12
            );
        }
    }
    Ok(())
}

#[test]
fn a_list_of_a_chain_has_its_moments() -> Result<()> {
    let chain = Chain::new(3, 2)?;
    let parts = |labels: &Vec<usize>| {
        let mut parts = Parts::new();
        chain.parts(labels, &mut parts);
        Vec::from_iter(parts.iter())
    };
    let loss = |a: &Vec<usize>, b: &Vec<usize>| {
        2.5 * a.iter().zip(b).filter(|(a, b)| a != b).count() as f64
    };
    let (listed, scaled) =
        (Listed::new(10, sequences(3, 2), parts, loss)?, ScaledLoss::new(chain.clone(), 2.5)?);
    let (scores, truth, mut slopes) =
        (numbers(&mut generator(1), 10).to_vec(), vec![0, 1, 1], [[1.0; 10]; 2]);
    let square = listed.mean_square(&scores, &truth, &mut slopes[0])?;
    assert_relative_eq!(
        scaled.mean_square(&scores, &truth, &mut slopes[1])?,
        square,
        epsilon = 1e-12
    );
    assert_relative_eq!(slopes[0][..], slopes[1][..], epsilon = 1e-12);
    Ok(())
}

#[test]
fn a_set_of_truths_finds_its_wrong_parts() -> Result<()> {
    let segments = DynamicProgram::new(SemiMarkov::new(3, 1, 2)?)?;
    let truths = segments.clone().allowing(|span| span.start > 0 || span.end == 1);
    let partial = Partial::new(segments.clone(), truths)?;
    let outputs =
        Vec::from_iter(segments.top_k(&[0.0; 7], None, 9)?.into_iter().map(|found| found.output));
    for output in &outputs {
        assert_eq!(partial.task_loss(output, output), f64::from(output.pieces()[0].end == 2));
    }
    against(&partial, outputs, 1).with_exp().check()
}

#[test]
fn a_forced_part_that_repeats_is_refused() -> Result<()> {
    let oracle = Constrained::new(Chain::new(3, 1)?).force([3])?;
    assert!(
        oracle.max(&[0.0; 4], None).unwrap_err().to_string().contains("must be 0 or 1, but is 2")
    );
    assert!(oracle.forbid([4]).is_err());
    Ok(())
}

#[test]
fn a_forced_part_makes_its_rivals_wrong() -> Result<()> {
    let chain = Chain::new(3, 2)?;
    let partial = Partial::new(chain.clone(), Constrained::new(chain).force([0])?)?;
    for labels in sequences(3, 2) {
        assert_eq!(partial.task_loss(&labels, &labels), labels[0] as f64);
    }
    let beam = || Beam::new(SemiMarkov::new(3, 1, 2)?, 1);
    assert!(Partial::new(beam()?, beam()?).is_err());
    Ok(())
}

#[test]
fn a_part_stays_forced_at_a_small_mu() -> Result<()> {
    let (oracle, mut marginals) = (Constrained::new(Candidates::new(2)?).force([0])?, [0.0; 2]);
    let sum = oracle.marginals(&[0.0; 2], Some(&0), 1e-8, &mut marginals)?;
    assert_relative_eq!([sum.log_partition, marginals[0]][..], [0.0, 1.0][..], epsilon = 1e-12);
    Ok(())
}

//! Every shipped oracle under the conformance check, against outputs that are listed here.

use std::fmt::Debug;

use ndarray::Array2;
use proptest::prelude::*;
use rand::Rng;
use rand::seq::SliceRandom;
use structmin::oracle::*;

use crate::cases::{assignments, generator, seeded, sequences};
use crate::subsets;

/// Forbids about a sixth of the first `parts` in half of the vectors, by the scores' own bits.
pub fn forbid_some(scores: &mut [f64], parts: usize, seed: u64) {
    let mut random =
        generator(scores.iter().fold(seed, |hash, s| hash.rotate_left(7) ^ s.to_bits()));
    if random.random() {
        let forbidden = scores.iter_mut().take(parts).filter(|_| random.random_ratio(1, 6));
        forbidden.for_each(|score| *score = f64::NEG_INFINITY);
    }
}

pub fn against<O>(oracle: &O, outputs: Vec<O::Output>, seed: u64) -> Conformance<'_, O>
where
    O: TopKOracle<Output: Clone + PartialEq + Debug>,
{
    let check = Conformance::new(oracle).with_top_k().with_outputs(outputs);
    check.with_rounds(8).with_seed(seed).with_scores(move |s| forbid_some(s, usize::MAX, seed))
}

fn costs(labels: usize, random: &mut impl Rng) -> Array2<f64> {
    let cost = |(a, b)| if a == b { 0.0 } else { f64::from(random.random_range(0..4)) };
    Array2::from_shape_fn((labels, labels), cost)
}

fn all_boxes(height: usize, width: usize) -> Vec<Rect> {
    let spans = |len| (0..len).flat_map(move |start| (start + 1..=len).map(move |end| start..end));
    let in_rows =
        |rows: std::ops::Range<usize>| spans(width).map(move |x| Rect::new(rows.clone(), x));
    spans(height).flat_map(in_rows).collect::<Result<_, _>>().unwrap()
}

pub fn is_tree(heads: &[usize]) -> bool {
    let parent = |node: usize| if node == 0 { 0 } else { heads[node - 1] };
    (1..=heads.len()).all(|word| heads.iter().fold(word, |node, _| parent(node)) == 0)
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn candidates(len in 1..12usize, kind in 0..4, seed: u64) {
        let (random, plain) = (&mut generator(seed), Candidates::new(len)?);
        let oracle = match kind {
            0 => plain,
            1 => plain.with_costs(costs(len, random))?,
            2 => plain.with_candidate_costs(costs(len, random).row(0).to_vec())?,
            _ => Candidates::of_boxes(&all_boxes(3, 2)[..len])?,
        };
        against(&oracle, (0..len).collect(), seed).with_exp().with_samples().with_slack().check()?;
    }

    #[test]
    fn independent_labels(len in 0..8usize, seed: u64) {
        against(&IndependentLabels::new(len), subsets(len), seed).with_exp().with_samples().with_slack().check()?;
    }

    #[test]
    fn label_sets(len in 0..8usize, is_f1: bool, seed: u64) {
        let sets = if is_f1 { LabelSets::f1(len) } else { LabelSets::jaccard(len) };
        let check = Conformance::new(&sets).with_slack().with_outputs(subsets(len)).with_rounds(8).with_seed(seed);
        check.with_scores(|scores| forbid_some(scores, len, seed)).check()?;
    }

    #[test]
    fn chains_that_count_errors(len in 0..5usize, labels in 1..4usize, kind in 0..3, seed: u64) {
        let (chain, mut outputs) = (Chain::new(len, labels)?, sequences(len, labels));
        let chain = match kind {
            0 => chain.with_per_position_transitions(),
            1 if len > 0 && labels > 1 => chain.forbid_transition(0, 1)?.forbid_label(0, 1)?,
            _ => chain,
        };
        outputs.retain(|output| chain.check_output(output).is_ok());
        against(&chain, outputs.clone(), seed).with_samples().with_slack().check()?;
        against(&ExactMatch::new(chain), outputs, seed).with_slack().check()?;
    }

    #[test]
    fn chains(len in 0..5usize, labels in 1..4usize, per_position: bool, seed: u64) {
        let mut chain = Chain::new(len, labels)?.with_label_costs(costs(labels, &mut generator(seed)))?;
        if per_position {
            chain = chain.with_per_position_transitions();
        }
        against(&chain, sequences(len, labels), seed).with_exp().check()?;
    }

    #[test]
    fn factor_graphs(sizes in prop::collection::vec(1..4usize, 0..7), factors in 0..9, seed: u64) {
        let random = &mut generator(seed);
        let mut builder = FactorGraph::builder(sizes.clone())?;
        let (mut variables, mut shapes) = (Vec::from_iter(0..sizes.len()), Vec::new());
        for _ in (0..factors).filter(|_| !sizes.is_empty()) {
            variables.shuffle(random);
            let scope = variables[..[1, 2, 2, 2, 3][random.random_range(0..5)].min(sizes.len())].to_vec();
            let shape: Vec<usize> = scope.iter().map(|&variable| sizes[variable]).collect();
            builder = match shapes.iter().position(|earlier| *earlier == shape) {
                Some(earlier) if random.random() => builder.tied_factor(scope, earlier)?,
                _ => builder.factor(scope)?,
            };
            shapes.push(shape);
        }
        against(&builder.build()?, assignments(&sizes), seed).with_exp().with_samples().check()?;
    }

    #[test]
    fn dependency_trees(len in 0..6usize, several: bool, seed: u64) {
        let single = DependencyTree::new(len)?;
        let tree = if several { single.with_several_roots() } else { single };
        let (trees, others): (Vec<_>, Vec<_>) = sequences(len, len + 1).into_iter().partition(|heads| {
            is_tree(heads) && (several || heads.iter().filter(|&&head| head == 0).count() <= 1)
        });
        prop_assert!(others.iter().all(|heads| tree.check_output(heads).is_err()));
        against(&tree, trees, seed).with_exp().with_samples().check()?;
    }

    #[test]
    fn cuts(nodes in 0..10usize, edges in 0..20usize, tables: bool, seed: u64) {
        let random = &mut generator(seed);
        let ends = (0..edges * nodes.min(1)).map(|_| (random.random_range(0..nodes), random.random_range(0..nodes)));
        let (mut graph, mut outputs) = (GraphCut::new(nodes, ends.filter(|(a, b)| a != b))?, subsets(nodes));
        if nodes > 0 && random.random() {
            let (node, is_on) = (random.random_range(0..nodes), random.random());
            graph = graph.fix(node, is_on)?.with_error_costs(2.0, 0.5)?;
            outputs.retain(|labels| labels[node] == is_on);
        }
        let graph = if tables { graph.with_pair_tables() } else { graph };
        let submodular = |scores: &mut [f64]| {
            forbid_some(scores, nodes, seed);
            match &mut scores[nodes..] {
                pairs if tables => pairs.chunks_mut(4).for_each(|t| t[3] = t[3].max(t[1] + t[2] - t[0])),
                penalties => penalties.iter_mut().for_each(|penalty| *penalty = penalty.abs()),
            }
        };
        against(&graph, outputs, seed).with_scores(submodular).check()?;
    }

    #[test]
    fn matchings(rows in 0..6usize, columns in 0..6usize, forbids: bool, seed: u64) {
        let mut matching = Matching::new(rows, columns)?;
        let forbids = forbids && rows > 0 && columns > 1;
        if forbids {
            matching = matching.forbid_pair(0, 1)?;
        }
        let partners = |codes: Vec<usize>| codes.iter().map(|code| code.checked_sub(1)).collect();
        let is_matching = |output: &Vec<Option<usize>>| {
            let used: std::collections::HashSet<_> = output.iter().flatten().collect();
            [used.len(), output.iter().flatten().count()] == [rows.min(columns); 2]
                && !(forbids && output[0] == Some(1))
        };
        let (outputs, others): (Vec<_>, Vec<_>) =
            sequences(rows, columns + 1).into_iter().map(partners).partition(is_matching);
        prop_assert!(others.iter().all(|output| matching.check_output(output).is_err()));
        against(&matching, outputs, seed).check()?;
    }

    #[test]
    fn boxes(height in 1..7usize, width in 1..7usize, sides: bool, seed: u64) {
        let grid = Boxes::new(height, width)?;
        against(&if sides { grid.with_sides() } else { grid }, all_boxes(height, width), seed).check()?;
    }
}

#[test]
fn parts_follow_the_documented_layouts() {
    fn parts<O: InferenceOracle>(oracle: O, output: O::Output) -> Vec<(usize, f64)> {
        let mut parts = structmin::Parts::new();
        oracle.parts(&output, &mut parts);
        parts.iter().collect()
    }
    let ones = |indices: &[usize]| indices.iter().map(|&index| (index, 1.0)).collect::<Vec<_>>();
    let graph = FactorGraph::builder([2, 3]).unwrap().factor([1, 0]).unwrap().build().unwrap();
    assert_eq!((graph.variable_parts(1), graph.factor_parts(0)), (Some(2..5), Some(5..11)));
    assert_eq!(parts(graph, vec![1, 2]), ones(&[1, 4, 5 + 2 * 2 + 1]));
    assert_eq!(parts(DependencyTree::new(2).unwrap(), vec![2, 0]), ones(&[2, 3]));
    assert_eq!(parts(Matching::new(3, 2).unwrap(), vec![None, Some(1), Some(0)]), ones(&[3, 4]));
    let (grid, rect) = (Boxes::new(2, 3).unwrap().with_sides(), Rect::new(1..2, 1..3).unwrap());
    assert_eq!(parts(grid, rect), ones(&[4, 5, 6 + 1, 8 + 1, 10 + 1, 13 + 2]));

    let (pixels, mask) = (GraphCut::grid(2, 2).unwrap(), vec![false, true, false, false]);
    assert_eq!(Vec::from_iter(pixels.edges()), [(0, 1), (0, 2), (1, 3), (2, 3)]);
    assert_eq!(parts(pixels.clone(), mask.clone()), [(1, 1.0), (4, -1.0), (6, -1.0)]);
    assert_eq!(parts(pixels.with_pair_tables(), mask), ones(&[1, 4 + 1, 8, 12 + 2, 16]));
}

#[test]
fn task_losses_are_the_documented_ones() {
    let graph = GraphCut::grid(1, 3).unwrap().with_error_costs(5.0, 1.0).unwrap();
    assert_eq!(graph.task_loss(&vec![true, false, false], &vec![false, true, true]), 7.0);
    let classes =
        Candidates::new(2).unwrap().with_costs(ndarray::array![[0., 3.], [1., 0.]]).unwrap();
    assert_eq!(classes.task_loss(&1, &0), 3.0);
    let (truth, guess) = (vec![true, true, true, false], vec![true, false, false, true]);
    assert_eq!(LabelSets::f1(4).task_loss(&truth, &guess), 0.6);
    assert_eq!(LabelSets::jaccard(4).task_loss(&truth, &guess), 0.75);
    let (large, small) = (Rect::new(0..2, 0..2).unwrap(), Rect::new(1..2, 1..2).unwrap());
    assert_eq!(Boxes::new(2, 2).unwrap().task_loss(&large, &small), 0.75);
}

#[test]
fn a_single_root_holds_in_max_and_in_marginals() {
    let (scores, tree) = ([5.0, 0.0, 0.0, 5.0, 0.0, 0.0], DependencyTree::new(2).unwrap());
    assert_eq!(tree.max(&scores, None).unwrap().score, 5.0);
    let mut marginals = [0.0; 6];
    let sum = tree.marginals(&scores, None, 1.0, &mut marginals).unwrap().log_partition;
    approx::assert_relative_eq!(sum, 5.0 + 2f64.ln(), epsilon = 1e-12);
    approx::assert_relative_eq!(
        &marginals[..],
        &[0.5, 0.0, 0.5, 0.5, 0.5, 0.0][..],
        epsilon = 1e-12
    );
}

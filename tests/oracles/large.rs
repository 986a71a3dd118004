//! Oracles too large to enumerate, against other algorithms and closed forms.

use approx::assert_relative_eq;
use proptest::prelude::*;
use rand::Rng;
use structmin::Result;
use structmin::oracle::*;

use crate::cases::{generator, numbers, seeded};

const K: usize = 12;

fn best_scores<O: TopKOracle>(oracle: &O, scores: &[f64]) -> Vec<f64> {
    oracle.top_k(scores, None, K).unwrap().iter().map(|output| output.score).collect()
}

/// Any scores, or whole numbers that tie.
fn draw(seed: u64, len: usize) -> Vec<f64> {
    let scores = numbers(&mut generator(seed), len);
    (if seed.is_multiple_of(2) { scores } else { scores.mapv(|x| (4.0 * x).round()) }).to_vec()
}

/// Constrains an oracle whose parts are a matrix, with a row for each variable, by forbidding parts.
/// Each search starts afresh, and the runner-up is the default one.
struct Afresh<'a, O: InferenceOracle> {
    oracle: &'a O,
    scores: &'a [f64],
    width: usize,
    value: fn(&O::Output, usize) -> usize,
}

impl<O: InferenceOracle<Output: Clone>> ConstrainedMax for Afresh<'_, O> {
    type Output = O::Output;

    fn num_variables(&self) -> usize {
        self.scores.len() / self.width
    }

    fn value(&self, output: &O::Output, variable: usize) -> usize {
        (self.value)(output, variable)
    }

    fn max(&mut self, constraints: &[Constraint]) -> Result<Option<Scored<O::Output>>> {
        let mut scores = self.scores.to_vec();
        for rule in constraints {
            for value in (0..self.width).filter(|&value| !rule.allows(value)) {
                scores[rule.variable * self.width + value] = f64::NEG_INFINITY;
            }
        }
        Ok(self.oracle.max(&scores, None).ok())
    }
}

impl<O: TopKOracle<Output: Clone>> Afresh<'_, O> {
    fn assert_same_ranking(mut self) {
        let mut ranking = Ranking::new(K);
        rank_by_max_marginals(&mut self, &mut ranking).unwrap();
        let afresh: Vec<f64> = ranking.outputs().iter().map(|output| output.score).collect();
        assert_relative_eq!(
            &best_scores(self.oracle, self.scores)[..],
            &afresh[..],
            epsilon = 1e-9
        );
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_cut_ranks_like_the_junction_tree(height in 1..7usize, width in 4..20usize, pull in 0.1..3.0, seed: u64) {
        let (cut, nodes) = (GraphCut::grid(height, width)?, height * width);
        let mut scores = draw(seed, cut.num_parts());
        scores[nodes..].iter_mut().for_each(|penalty| *penalty = penalty.abs() * f64::ceil(8.0 * pull) / 8.0);
        let graph = cut.edges().try_fold(FactorGraph::builder(vec![2; nodes])?, |g, (a, b)| g.factor([a, b]))?;
        let unary = scores[..nodes].iter().flat_map(|&gain| [0.0, gain]);
        let tables: Vec<f64> = unary.chain(scores[nodes..].iter().flat_map(|p| [0.0, -p, -p, 0.0])).collect();
        assert_relative_eq!(&best_scores(&cut, &scores)[..], &best_scores(&graph.build()?, &tables)[..], epsilon = 1e-9);
    }

    #[test]
    fn a_path_graph_is_a_chain(len in 2..60usize, labels in 2..7usize, seed: u64) {
        let first = FactorGraph::builder(vec![labels; len])?.factor([0, 1])?;
        let graph = (2..len).try_fold(first, |graph, t| graph.tied_factor([t - 1, t], 0))?.build()?;
        prop_assert_eq!(graph.table_size(), (len - 1) * labels * labels + labels);
        let (chain, scores) = (Chain::new(len, labels)?, draw(seed, graph.num_parts()));
        assert_relative_eq!(&best_scores(&graph, &scores)[..], &best_scores(&chain, &scores)[..], epsilon = 1e-9);
        let (mut ours, mut theirs) = (scores.clone(), scores.clone());
        let sums = [graph.marginals(&scores, None, 0.5, &mut ours)?, chain.marginals(&scores, None, 0.5, &mut theirs)?];
        assert_relative_eq!(sums[0].log_partition, sums[1].log_partition, epsilon = 1e-9);
        assert_relative_eq!(&ours[..], &theirs[..], epsilon = 1e-9);
    }

    #[test]
    fn a_matching_ranks_as_if_solved_afresh(rows in 4..20usize, spare in 0..4usize, seed: u64) {
        let (width, value) = (rows + spare * spare, |output: &Vec<Option<usize>>, row: usize| output[row].unwrap());
        let (oracle, scores) = (&Matching::new(rows, width)?, &draw(seed, rows * width));
        Afresh { oracle, scores, width, value }.assert_same_ranking();
    }

    #[test]
    fn a_tree_ranks_as_if_solved_afresh(len in 4..20usize, several: bool, seed: u64) {
        let single = DependencyTree::new(len)?;
        let oracle = &if several { single.with_several_roots() } else { single };
        let scores = &draw(seed, oracle.num_parts());
        Afresh { oracle, scores, width: len + 1, value: |heads, word| heads[word] }.assert_same_ranking();
    }

    #[test]
    fn cold_tree_marginals_meet_the_max(len in 2..30usize, power in 0..21i32, several: bool, seed: u64) {
        let single = DependencyTree::new(len)?;
        let tree = if several { single.with_several_roots() } else { single };
        let (scores, mu) = (draw(seed, tree.num_parts()), 0.1f64.powi(if power < 20 { power } else { 310 }));
        let (best, mut marginals) = (tree.max(&scores, None)?.score, scores.clone());
        let sum = tree.marginals(&scores, None, mu, &mut marginals)?.log_partition;
        let mean: f64 = marginals.iter().zip(&scores).map(|(p, score)| p * score).sum();
        let entropy = mu * len as f64 * (len as f64 + 1.0).ln();
        prop_assert!((best - 1e-9..best + 1e-9 + entropy).contains(&sum));
        let rounding = (1e-14 / mu).clamp(1e-9, 0.1);
        prop_assert!((best - rounding - entropy..best + rounding).contains(&mean), "{mean} for {best}");
    }
}

#[test]
fn trees_are_counted_by_cayleys_formula() {
    for len in [1, 7, 150] {
        let (single, n) = (DependencyTree::new(len).unwrap(), len as f64);
        for (tree, base) in [(single.clone(), n), (single.with_several_roots(), n + 1.0)] {
            let (zeros, mut marginals) = (vec![0.0; tree.num_parts()], vec![0.0; tree.num_parts()]);
            let sum = tree.marginals(&zeros, None, 1.0, &mut marginals).unwrap().log_partition;
            assert_relative_eq!(sum, (n - 1.0) * base.ln(), epsilon = 1e-9);
        }
    }
}

#[test]
fn large_spaces_conform_without_a_list_of_outputs() -> Result<()> {
    let positive = |scores: &mut [f64]| scores[400..].iter_mut().for_each(|s| *s = s.abs());
    Conformance::new(&GraphCut::grid(20, 20)?)
        .with_top_k()
        .with_scores(positive)
        .with_rounds(6)
        .check()?;
    Conformance::new(&Matching::new(40, 25)?).with_top_k().with_rounds(6).check()?;
    Conformance::new(&Boxes::new(14, 17)?.with_sides()).with_top_k().with_rounds(6).check()?;
    Conformance::new(&DependencyTree::new(12)?).with_top_k().with_exp().with_rounds(6).check()
}

#[test]
fn a_huge_tree_needs_only_its_factors_tables() -> Result<()> {
    let (nodes, mut random) = (30_000, generator(1));
    let first = FactorGraph::builder(vec![2; nodes])?.factor([0, 1])?;
    // A third of the nodes hang from one hub, and a third form one long path.
    let mut parent =
        |node: usize| [0, node.saturating_sub(3), random.random_range(0..node)][node % 3];
    let tree = (2..nodes)
        .try_fold(first, |tree, node| tree.tied_factor([parent(node), node], 0))?
        .build()?;
    assert_eq!(tree.table_size(), 4 * nodes - 2);
    assert_eq!(best_scores(&tree, &vec![0.0; tree.num_parts()]), [0.0; K]);
    Ok(())
}

#[test]
fn ties_do_not_make_branch_and_bound_sweep_the_boxes() -> Result<()> {
    let grid = Boxes::new(500, 500)?.with_node_budget(200)?;
    assert_eq!(best_scores(&grid, &vec![0.0; grid.num_parts()]), [0.0; K]);
    Ok(())
}

#[test]
fn a_narrow_margin_saves_the_further_searches() -> Result<()> {
    struct Counted<S>(S, usize);
    impl<S: ConstrainedMax> ConstrainedMax for Counted<S> {
        type Output = S::Output;
        fn num_variables(&self) -> usize {
            self.0.num_variables()
        }
        fn value(&self, output: &S::Output, variable: usize) -> usize {
            self.0.value(output, variable)
        }
        fn max(&mut self, constraints: &[Constraint]) -> Result<Option<Scored<S::Output>>> {
            self.1 += 1;
            self.0.max(constraints)
        }
    }
    let (oracle, scores) = (&Matching::new(3, 3)?, &[9.0, 0.0, 0.0, 0.0, 9.0, 0.0, 0.0, 0.0, 9.0]);
    let mut search =
        Counted(Afresh { oracle, scores, width: 3, value: |y, row| y[row].unwrap() }, 0);
    let mut ranking = Ranking::within_margin(100, 1.0);
    rank_by_max_marginals(&mut search, &mut ranking)?;
    assert_eq!((ranking.outputs().len(), search.1), (1, 1 + 3));
    Ok(())
}

#[test]
fn a_few_best_trees_lose_no_arc_that_they_need() -> Result<()> {
    let random = &mut generator(5);
    for round in 0..2400 {
        // Many trees are too much for branch and bound, and take the other search.
        let most = if round % 37 == 0 { 200 } else { 8 };
        let (len, count) = (random.random_range(2..12), random.random_range(2..most));
        let tree = DependencyTree::new(len)?;
        let tree = if round % 2 == 0 { tree } else { tree.with_several_roots() };
        // With ties, forbidden arcs, and near heads that make nested cycles.
        let score = |arc: usize| {
            let distance = (arc / (len + 1) + 1).abs_diff(arc % (len + 1)) as f64;
            match random.random_range(-2.0..2.0) - f64::from(round % 5 == 0) * distance {
                _ if round % 7 < 2 && random.random_bool(0.4) => f64::NEG_INFINITY,
                score if round % 3 == 0 => f64::round(score),
                score => score,
            }
        };
        let (scores, mut expected) =
            (Vec::from_iter((0..tree.num_parts()).map(score)), Ranking::new(count));
        let mut afresh = Afresh {
            oracle: &tree,
            scores: &scores,
            width: len + 1,
            value: |heads, word| heads[word],
        };
        if rank_by_max_marginals(&mut afresh, &mut expected).is_err() {
            continue;
        }
        let found = tree.top_k(&scores, None, count)?;
        assert_eq!(found.len(), expected.outputs().len(), "round {round}");
        for (place, (found_one, expected)) in found.iter().zip(expected.outputs()).enumerate() {
            tree.check_output(&found_one.output)?;
            assert!((found_one.score - expected.score).abs() < 1e-9, "round {round}");
            assert!(found[..place].iter().all(|other| other.output != found_one.output));
        }
    }
    Ok(())
}

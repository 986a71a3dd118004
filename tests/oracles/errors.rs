//! Bad input to the oracles gets a typed error.

use structmin::oracle::*;
use structmin::{Error, Result};

const FORBIDDEN: f64 = f64::NEG_INFINITY;

fn refuses_bad_scores<O: TopKOracle>(oracle: &O, wrong_truth: O::Output) {
    let failures = |scores: &[f64], truth| {
        [oracle.max(scores, truth).err().unwrap(), oracle.top_k(scores, truth, 3).err().unwrap()]
    };
    let good = vec![1.0; oracle.num_parts()];
    assert!(oracle.top_k(&good, None, 0).unwrap().is_empty());
    assert!(oracle.check_output(&wrong_truth).is_err());
    failures(&good, Some(&wrong_truth));
    for error in failures(&good[1..], None) {
        assert!(matches!(error, Error::Length { .. }), "{error}");
    }
    for (part, bad) in [(0, f64::NAN), (good.len() - 1, f64::INFINITY), (1, -1e300)] {
        let mut scores = good.clone();
        scores[part] = bad;
        for error in failures(&scores, None) {
            assert!(matches!(error, Error::NotFinite { .. }));
            assert!(error.to_string().contains(&format!("part {part} ")), "{error}");
        }
    }
}

fn refuses_bad_sums<O: ExpOracle>(oracle: O, wrong_truth: O::Output) {
    let (good, mut out) = (vec![1.0; oracle.num_parts()], vec![0.0; oracle.num_parts()]);
    let nan = vec![f64::NAN; good.len()];
    assert!(oracle.marginals(&good, Some(&wrong_truth), 1.0, &mut out).is_err());
    assert!(matches!(oracle.marginals(&nan, None, 1.0, &mut out), Err(Error::NotFinite { .. })));
    assert!(matches!(oracle.marginals(&good, None, 0.0, &mut out), Err(Error::Parameter { .. })));
    assert!(matches!(oracle.marginals(&good[1..], None, 1.0, &mut out), Err(Error::Length { .. })));
    assert!(matches!(oracle.marginals(&good, None, 1.0, &mut out[1..]), Err(Error::Length { .. })));
}

fn refuses_both<O: TopKOracle<Output: Clone> + ExpOracle>(oracle: O, wrong_truth: O::Output) {
    refuses_bad_scores(&oracle, wrong_truth.clone());
    refuses_bad_sums(oracle, wrong_truth);
}

#[test]
fn unusable_scores_and_truths_are_refused() -> Result<()> {
    refuses_both(Candidates::new(3)?, 3);
    refuses_both(IndependentLabels::new(3), vec![true]);
    refuses_both(FactorGraph::builder([2, 3])?.factor([0, 1])?.build()?, vec![2, 0]);
    refuses_both(DependencyTree::new(2)?, vec![0, 3]);
    refuses_bad_scores(&GraphCut::grid(2, 2)?, vec![true]);
    refuses_bad_scores(&Matching::new(2, 2)?, vec![Some(0), Some(2)]);
    refuses_bad_scores(&Boxes::new(2, 2)?, Rect::new(0..3, 0..1)?);
    Ok(())
}

#[test]
fn a_cut_names_the_edge_that_is_not_submodular() -> Result<()> {
    let graph = GraphCut::new(3, [(0, 1), (2, 1)])?;
    // Scores are negated energies: E(0,0) = E(1,1) = 1 and E(0,1) = E(1,0) = 0.
    let tables = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, -1.0, 0.0, 0.0, -1.0];
    let potts = [0.0, 0.0, 0.0, 1.0, -1.0];
    for result in [graph.max(&potts, None), graph.with_pair_tables().max(&tables, None)] {
        let error = result.unwrap_err();
        assert!(matches!(error, Error::NotSubmodular { edge: 1, ends: (2, 1), reward: 1.0, .. }));
        assert!(error.to_string().starts_with("edge 1, between nodes 2 and 1"));
    }
    Ok(())
}

#[test]
fn an_empty_space_is_infeasible() -> Result<()> {
    let is_infeasible = |result: Result<()>| matches!(result, Err(Error::Infeasible));
    let costs_4_inf_7_inf = [-4.0, FORBIDDEN, -7.0, FORBIDDEN];
    assert!(is_infeasible(Matching::new(2, 2)?.max(&costs_4_inf_7_inf, None).map(drop)));
    assert!(matches!(Matching::new(1, 1)?.max(&[f64::NAN], None), Err(Error::NotFinite { .. })));
    let torn = GraphCut::grid(1, 1)?.fix(0, true)?.fix(0, false)?;
    assert!(is_infeasible(torn.max(&[0.0], None).map(drop)));
    let (tree, only_roots) = (DependencyTree::new(2)?, [0.0, 0.0, FORBIDDEN, 0.0, FORBIDDEN, 0.0]);
    assert!(is_infeasible(tree.max(&only_roots, None).map(drop)));
    assert!(is_infeasible(tree.marginals(&only_roots, None, 1.0, &mut [0.0; 6]).map(drop)));
    Ok(())
}

#[test]
fn a_junction_tree_past_its_limit_is_refused() -> Result<()> {
    let grid = |side: usize| {
        let builder = FactorGraph::builder(vec![2; side * side])?;
        GraphCut::grid(side, side)?.edges().try_fold(builder, |graph, (a, b)| graph.factor([a, b]))
    };
    assert!(matches!(grid(60)?.build(), Err(Error::Limit { limit: 67_108_864, .. })));
    let size = grid(5)?.build()?.table_size();
    grid(5)?.with_table_limit(size).build()?;
    assert!(matches!(grid(5)?.with_table_limit(size - 1).build(), Err(Error::Limit { .. })));
    assert!(FactorGraph::builder([4; 100])?.factor(0..100).is_err());
    Ok(())
}

#[test]
fn a_search_past_its_budget_is_refused() -> Result<()> {
    let checkerboard: Vec<f64> = (0..81).map(|cell| [1.0, -1.0][cell % 2]).collect();
    let result = Boxes::new(9, 9)?.with_node_budget(50)?.max(&checkerboard, None);
    assert!(matches!(result, Err(Error::Limit { limit: 50, .. })));
    Ok(())
}

#[test]
fn malformed_spaces_are_refused() -> Result<()> {
    let graph = || FactorGraph::builder([2, 3]).and_then(|graph| graph.factor([0, 1]));
    let failures = [
        graph()?.factor([1, 1]).err(),
        graph()?.factor([2]).err(),
        graph()?.factor([]).err(),
        graph()?.tied_factor([1, 0], 0).err(),
        graph()?.tied_factor([0, 1], 1).err(),
        FactorGraph::builder([0]).err(),
        GraphCut::new(2, [(1, 1)]).err(),
        GraphCut::new(2, [(0, 2)]).err(),
        GraphCut::grid(usize::MAX, 2).err(),
        Matching::new(usize::MAX, 2).err(),
        DependencyTree::new(usize::MAX).err(),
        Boxes::new(0, 1).err(),
        Rect::new(1..1, 0..1).err(),
        Candidates::new(0).err(),
        Candidates::new(2)?.with_candidate_costs([0.0, -1.0]).err(),
    ];
    assert!(failures.iter().all(Option::is_some), "{failures:#?}");
    Ok(())
}

#[test]
fn a_ranking_that_is_not_empty_is_added_to() -> Result<()> {
    fn check(oracle: impl TopKOracle<Output = Vec<usize>>) -> Result<()> {
        let scores = Vec::from_iter((0..oracle.num_parts()).map(|part| (part as f64).sin()));
        let mut ranking = Ranking::new(7);
        ranking.offer(Vec::new(), 100.0);
        oracle.rank(&scores, None, &mut ranking)?;
        assert_eq!(ranking.outputs()[1..], oracle.top_k(&scores, None, 6)?);
        Ok(())
    }
    check(Chain::new(3, 3)?)?;
    check(FactorGraph::builder([2, 3, 2])?.factor([0, 1])?.factor([1, 2])?.build()?)
}

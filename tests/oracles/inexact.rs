//! Dual decomposition, and what the conformance check asks of an inexact oracle.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT, ZeroConeT};
use proptest::prelude::*;
use rand::Rng;
use rand::seq::SliceRandom;
use structmin::oracle::*;
use structmin::{Parts, Result};

use crate::cases::{assignments, generator, numbers, seeded};
use crate::enumerated::forbid_some;

/// The sizes of some variables, and scopes over them.
fn random_graph(seed: u64) -> (Vec<usize>, Vec<Vec<usize>>) {
    let random = &mut generator(seed);
    let sizes = Vec::from_iter((0..5).map(|_| random.random_range(1..4)));
    let scope = |_| {
        let mut variables = Vec::from_iter(0..sizes.len());
        variables.shuffle(random);
        variables[..random.random_range(1..4)].to_vec()
    };
    let scopes = (0..seed % 9).map(scope).collect();
    (sizes, scopes)
}

fn builder(sizes: &[usize], scopes: &[Vec<usize>]) -> Result<FactorGraphBuilder> {
    scopes
        .iter()
        .try_fold(FactorGraph::builder(sizes.to_vec())?, |graph, scope| graph.factor(scope.clone()))
}

/// The rows A of the local polytope's equations Ax = b, with b.
fn equations(sizes: &[usize], scopes: &[Vec<usize>]) -> Vec<(Vec<f64>, f64)> {
    let (graph, mut rows) = (builder(sizes, scopes).unwrap().build().unwrap(), Vec::new());
    let values = |variable| graph.variable_parts(variable).unwrap();
    for variable in 0..sizes.len() {
        rows.push((
            (0..graph.num_parts())
                .map(|part| f64::from(values(variable).contains(&part)))
                .collect(),
            1.0,
        ));
    }
    for (factor, scope) in scopes.iter().enumerate() {
        for (axis, &variable) in scope.iter().enumerate() {
            let stride: usize = scope[axis + 1..].iter().map(|&later| sizes[later]).product();
            for (value, value_part) in values(variable).enumerate() {
                let mut row = vec![0.0; graph.num_parts()];
                for (entry, part) in graph.factor_parts(factor).unwrap().enumerate() {
                    row[part] = f64::from(entry / stride % sizes[variable] == value);
                }
                row[value_part] = -1.0;
                rows.push((row, 0.0));
            }
        }
    }
    rows
}

fn linear_optimum(equations: &[(Vec<f64>, f64)], scores: &[f64]) -> f64 {
    let len = scores.len();
    let signs = (0..len).map(|part| (Vec::from_iter((0..len).map(|k| -f64::from(k == part))), 0.0));
    let (rows, sides): (Vec<_>, Vec<_>) = equations.iter().cloned().chain(signs).unzip();
    let (costs, cones) = (
        Vec::from_iter(scores.iter().map(|s| -s)),
        [ZeroConeT(equations.len()), NonnegativeConeT(len)],
    );
    let settings = DefaultSettings { verbose: false, ..DefaultSettings::default() };
    let mut solver = DefaultSolver::new(
        &CscMatrix::zeros((len, len)),
        &costs,
        &CscMatrix::from(&rows),
        &sides,
        &cones,
        settings,
    )
    .unwrap();
    solver.solve();
    -solver.solution.obj_val
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn decomposition_bounds_every_assignment(seed: u64) {
        let (sizes, scopes) = random_graph(seed);
        let oracle = builder(&sizes, &scopes)?.decompose()?;
        let forbid = |scores: &mut [f64]| forbid_some(scores, usize::MAX, seed);
        Conformance::new(&oracle).with_outputs(assignments(&sizes)).with_scores(forbid).with_rounds(8).check()?;
        let relaxed = oracle.relaxed();
        let truths = [relaxed.point(&vec![0; sizes.len()])?];
        Conformance::new(&relaxed).with_truths(truths).with_scores(forbid).with_rounds(8).check()?;
    }

    #[test]
    fn the_relaxation_is_solved(seed: u64) {
        let (sizes, scopes) = random_graph(seed);
        let oracle = builder(&sizes, &scopes)?.decompose()?.with_limits(1e-6, 20_000)?.relaxed();
        let (scores, equations) = (numbers(&mut generator(seed), oracle.num_parts()).to_vec(), equations(&sizes, &scopes));
        let (best, optimum) = (oracle.max(&scores, None)?, linear_optimum(&equations, &scores));
        prop_assert!((optimum - 1e-4..optimum + 1e-6).contains(&best.score), "{} for {optimum}", best.score);
        prop_assert!((optimum - 1e-6..optimum + 1e-4).contains(&best.upper_bound()));
        for (row, side) in equations {
            prop_assert!((row.iter().zip(&best.output).map(|(a, x)| a * x).sum::<f64>() - side).abs() < 1e-12);
        }
    }
}

#[test]
fn an_attractive_grid_is_solved_exactly() -> Result<()> {
    let (side, random) = (12, &mut generator(1));
    let edges = (0..side * side).flat_map(|node| {
        [(node % side + 1 < side, 1), (node + side < side * side, side)]
            .map(|(exists, step)| exists.then(|| vec![node, node + step]))
    });
    let graph = builder(&vec![2; side * side], &Vec::from_iter(edges.flatten()))?;
    let (exact, decomposed) =
        (graph.clone().build()?, graph.decompose()?.with_limits(1e-7, 10_000)?);
    let mut scores = numbers(random, 2 * side * side).to_vec();
    while scores.len() < exact.num_parts() {
        scores
            .extend([1.0, 0.0, 0.0, 1.0].map(|is_equal| is_equal * random.random_range(0.0..1.0)));
    }
    let (best, found) = (exact.max(&scores, None)?, decomposed.max(&scores, None)?);
    assert!(found.output == best.output && found.upper_bound() < best.score + 1e-4);
    Ok(())
}

/// Finds only the first two of three candidates, and claims a bound this far above them.
struct Blind(Exactness, f64);

impl InferenceOracle for Blind {
    type Output = usize;

    fn num_parts(&self) -> usize {
        3
    }

    fn parts(&self, &output: &usize, parts: &mut Parts) {
        parts.push(output, 1.0);
    }

    fn task_loss(&self, truth: &usize, output: &usize) -> f64 {
        f64::from(truth != output)
    }

    fn max(&self, scores: &[f64], truth: Option<&usize>) -> Result<Scored<usize>> {
        let best = Candidates::new(3)?.max(&[scores[0], scores[1], f64::NEG_INFINITY], truth)?;
        let bound = best.score + self.1;
        Ok(best.with_upper_bound(bound))
    }

    fn exactness(&self) -> Exactness {
        self.0
    }
}

#[test]
fn an_oracle_is_held_to_what_it_claims() -> Result<()> {
    let check = |oracle: Blind| {
        Conformance::new(&oracle).with_outputs(0..3).check().map_err(|error| error.to_string())
    };
    assert!(check(Blind(Exactness::Exact, 0.0)).unwrap_err().contains("max is not the best"));
    assert!(
        check(Blind(Exactness::Bounded, 0.1)).unwrap_err().contains("max gives the upper bound")
    );
    assert_eq!(
        [check(Blind(Exactness::Bounded, 3e3)), check(Blind(Exactness::Approximate, 0.0))],
        [Ok(()), Ok(())]
    );

    let bounded = || Blind(Exactness::Bounded, 3e3);
    let union = Union::new(Product::new(vec![bounded(), bounded()]), Candidates::new(1)?, 1.0)?;
    let nested =
        Product::new((ScaledLoss::new(union, 0.5)?, Constrained::new(bounded()).forbid([0])?));
    assert_eq!(nested.exactness(), Exactness::Bounded);
    assert_eq!(nested.max(&[0.0; 10], None)?.upper_bound(), 9e3);
    Ok(())
}

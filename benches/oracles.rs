//! What top-5 and marginals cost beside max, for each oracle at one size and at ten times that.

#[path = "../examples/shared/mod.rs"]
mod shared;

use std::time::Instant;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;
use structmin::oracle::*;

use shared::timing::{Search, time};

/// A processor learns the branches of a few small inputs by heart, which no training run allows.
/// So the inputs hold about this many scores, within these counts.
const SCORES: usize = 1 << 17;
const INPUTS: [usize; 2] = [16, 512];

type Random = Xoshiro256PlusPlus;
fn noise(random: &mut Random, len: usize) -> Vec<f64> {
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// A disc that scores above its background, under noise that is twice as strong.
fn noisy_disc(random: &mut Random, side: usize) -> Vec<f64> {
    let centre = [0; 2].map(|_| random.random_range(0.3..0.7));
    let cell = |(index, noise): (usize, f64)| {
        let [y, x] = [index / side, index % side].map(|at| at as f64 / side as f64);
        noise + if (y - centre[0]).hypot(x - centre[1]) < 0.3 { 0.5 } else { -0.5 }
    };
    noise(random, side * side).into_iter().enumerate().map(cell).collect()
}

fn cut_scores(random: &mut Random, graph: &GraphCut) -> Vec<f64> {
    let penalties = noise(random, graph.edges().len()).into_iter().map(f64::abs);
    noisy_disc(random, graph.num_nodes().isqrt()).into_iter().chain(penalties).collect()
}

type Exp<O> =
    fn(&O, &[f64], Option<&<O as InferenceOracle>::Output>, f64, &mut [f64]) -> Result<Partition>;

/// One row of the table. The searches are loss-augmented, with the best output of the first scores as the truth.
fn row<O: TopKOracle>(
    name: &str,
    oracles: [O; 2],
    exp: Option<Exp<O>>,
    draw: impl Fn(&mut Random, &O) -> Vec<f64>,
) -> Result<()> {
    let mut times = Vec::new();
    for oracle in &oracles {
        let random = &mut Random::seed_from_u64(1);
        let count = (SCORES / oracle.num_parts()).clamp(INPUTS[0], INPUTS[1]);
        let inputs: Vec<_> = (0..count).map(|_| draw(random, oracle)).collect();
        let truth = oracle.max(&inputs[0], None)?.output;
        let (truth, mut marginals) = (Some(&truth), inputs[0].clone());
        let mut searches: Vec<Search> = vec![
            Box::new(|scores| Ok(oracle.max(scores, truth)?.score)),
            Box::new(|scores| Ok(oracle.top_k(scores, truth, 5)?[4].score)),
        ];
        if let Some(exp) = exp {
            searches.push(Box::new(move |scores| {
                Ok(exp(oracle, scores, truth, 1.0, &mut marginals)?.log_partition)
            }));
        }
        times.push(time(&inputs, &mut searches)?);
    }
    let ratio = |size: usize, search: usize| {
        times[size].get(search).map_or("".into(), |time| format!("{:.1}×", time / times[size][0]))
    };
    let (max, growth) = (times[0][0], times[1][0] / times[0][0]);
    println!(
        "| {name} | {max:.2} | {} | {} | {growth:.0}× | {} | {} |",
        ratio(0, 1),
        ratio(0, 2),
        ratio(1, 1),
        ratio(1, 2)
    );
    Ok(())
}

fn with_exp<O: TopKOracle + ExpOracle>(
    name: &str,
    size: usize,
    new: impl Fn(usize) -> Result<O>,
) -> Result<()> {
    row(name, [new(size)?, new(10 * size)?], Some(O::marginals), |random, oracle| {
        noise(random, oracle.num_parts())
    })
}

fn tree(nodes: usize, labels: usize) -> Result<FactorGraph> {
    let (mut random, builder) =
        (Random::seed_from_u64(2), FactorGraph::builder(vec![labels; nodes])?);
    (1..nodes)
        .try_fold(builder, |tree, node| tree.factor([random.random_range(0..node), node]))?
        .build()
}

fn loopy_strip(len: usize) -> Result<FactorGraph> {
    let builder = FactorGraph::builder(vec![3; 4 * len])?;
    GraphCut::grid(len, 4)?.edges().try_fold(builder, |graph, (a, b)| graph.factor([a, b]))?.build()
}

/// Solves each constrained cut from nothing.
struct Afresh<'a>(&'a GraphCut, &'a [f64]);

impl ConstrainedMax for Afresh<'_> {
    type Output = Vec<bool>;

    fn num_variables(&self) -> usize {
        self.0.num_nodes()
    }

    fn value(&self, output: &Vec<bool>, node: usize) -> usize {
        output[node].into()
    }

    fn max(&mut self, constraints: &[Constraint]) -> Result<Option<Scored<Vec<bool>>>> {
        let fixed = constraints
            .iter()
            .try_fold(self.0.clone(), |graph, rule| graph.fix(rule.variable, rule.allows(1)))?;
        match fixed.max(self.1, None) {
            Err(structmin::Error::Infeasible) => Ok(None),
            result => result.map(Some),
        }
    }
}

fn flow_reuse() -> Result<()> {
    let graph = GraphCut::grid(64, 64)?;
    let scores = cut_scores(&mut Random::seed_from_u64(1), &graph);
    let (started, mut afresh) = (Instant::now(), Ranking::new(5));
    rank_by_max_marginals(&mut Afresh(&graph, &scores), &mut afresh)?;
    let slow = started.elapsed().as_secs_f64() * 1e6;
    assert!((afresh.outputs()[4].score - graph.top_k(&scores, None, 5)?[4].score).abs() < 1e-9);
    let fast =
        time(&[scores], &mut [Box::new(|scores| Ok(graph.top_k(scores, None, 5)?[4].score))])?[0];
    println!(
        "\nTop-5 of a 64 × 64 cut: {fast:.0} µs, which is {:.0} times as fast as solving each constrained cut afresh.",
        slow / fast
    );
    Ok(())
}

fn main() -> Result<()> {
    println!(
        "| Oracle | Max, µs | Top-5 | Exp | Max at ten times the size | Top-5 there | Exp there |\n|---|---|---|---|---|---|---|"
    );
    with_exp("100 candidates", 100, Candidates::new)?;
    with_exp("100 independent labels", 100, |len| Ok(IndependentLabels::new(len)))?;
    with_exp("chain of 25, 22 labels", 25, |len| Chain::new(len, 22))?;
    with_exp("tree of 100, 2 labels", 100, |nodes| tree(nodes, 2))?;
    with_exp("tree of 100, 10 labels", 100, |nodes| tree(nodes, 10))?;
    with_exp("grid of 4 × 10 with loops, 3 labels", 10, loopy_strip)?;
    with_exp("dependency tree of 20 words", 20, DependencyTree::new)?;
    let matchings = [Matching::new(30, 30)?, Matching::new(300, 300)?];
    row("matching of 30 with 30", matchings, None, |random, oracle| {
        noise(random, oracle.num_parts())
    })?;
    row(
        "cut of 64 × 64 pixels",
        [GraphCut::grid(64, 64)?, GraphCut::grid(202, 202)?],
        None,
        cut_scores,
    )?;
    let grids = [Boxes::new(20, 20)?, Boxes::new(63, 63)?];
    row("boxes on 20 × 20 cells", grids, None, |random, oracle| {
        noisy_disc(random, oracle.num_parts().isqrt())
    })?;
    flow_reuse()
}

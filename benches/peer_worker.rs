//! Our side of `oracle_peers.py` and `structure_peers.py` in `benches/speed`.
//!
//! A line of input is a kind of problem, two sizes and the scores. The answer is the best score, or the
//! log-partition of `segments` and `tree`, and the seconds that the search took.

use std::time::Instant;

use structmin::oracle::{
    DynamicProgram, ExpOracle, GraphCut, InferenceOracle, Matching, Recurrence, SemiMarkov,
    SpanTree,
};

type Fault = Box<dyn std::error::Error>;

fn answer(oracle: &impl InferenceOracle, scores: &[f64]) -> Result<(), Fault> {
    let started = Instant::now();
    let best = oracle.max(scores, None)?.score;
    println!("{best} {}", started.elapsed().as_secs_f64());
    Ok(())
}

/// The mean of a batch of calls. The states are ordered beforehand, as they are in training.
fn sum(recurrence: impl Recurrence, scores: &[f64]) -> Result<(), Fault> {
    const BATCH: u32 = 32;
    let (oracle, mut marginals) = (DynamicProgram::new(recurrence)?, vec![0.0; scores.len()]);
    let (started, mut sum) = (Instant::now(), 0.0);
    for _ in 0..BATCH {
        sum = oracle.marginals(scores, None, 1.0, &mut marginals)?.log_partition;
    }
    println!("{sum} {}", (started.elapsed() / BATCH).as_secs_f64());
    Ok(())
}

fn main() -> Result<(), Fault> {
    // A plain `cargo bench` must not wait for input.
    if !std::env::args().any(|argument| argument == "--serve") {
        return Ok(());
    }
    for line in std::io::stdin().lines() {
        let line = line?;
        let [kind, rows, columns, ref scores @ ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return Err("expected a kind, two sizes and scores".into());
        };
        let scores: Vec<f64> =
            scores.iter().map(|score| score.parse()).collect::<Result<_, _>>()?;
        let (rows, columns): (usize, usize) = (rows.parse()?, columns.parse()?);
        match kind {
            "cut" => answer(&GraphCut::grid(rows, columns)?, &scores)?,
            "segments" => {
                let longest = (scores.len() / columns - columns) / rows;
                sum(SemiMarkov::new(rows, columns, longest)?, &scores)?;
            }
            "tree" => sum(SpanTree::new(rows, columns)?.binary(), &scores)?,
            _ => answer(&Matching::new(rows, columns)?, &scores)?,
        }
    }
    Ok(())
}

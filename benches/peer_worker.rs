//! Our side of `oracle_peers.py` in `benches/speed`.
//!
//! A line of input is a kind of problem, two sizes and the scores. The answer is the best score, and
//! the seconds that the search took.

use std::time::Instant;

use structmin::oracle::{GraphCut, InferenceOracle, Matching};

type Fault = Box<dyn std::error::Error>;

fn answer(oracle: &impl InferenceOracle, scores: &[f64]) -> Result<(), Fault> {
    let started = Instant::now();
    let best = oracle.max(scores, None)?.score;
    println!("{best} {}", started.elapsed().as_secs_f64());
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
            _ => answer(&Matching::new(rows, columns)?, &scores)?,
        }
    }
    Ok(())
}

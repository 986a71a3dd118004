//! Every solver on every kind of problem: the passes and seconds to within 1% and 0.1% of the optimum.
//!
//! `cargo bench --bench suite -- DIR [WORD…]` reads the data sets of `docs/data.md` from `DIR`. Words
//! narrow the run: to a half (`tuning`, `held-out`), problems, a loss, values of λ·n or solvers.
//! The solvers' constants are chosen on the tuning half alone.

mod awkward;
mod problems;
mod race;
#[path = "../../examples/shared/mod.rs"]
mod shared;

use std::path::Path;

use structmin::{Error, Result};

use problems::{HALVES, PROBLEMS};
use race::{LAMBDAS_TIMES_N, LOSSES, Race, SOLVERS};

/// The words of the command line.
struct Choice(Vec<String>);

impl Choice {
    /// Whether `name` was asked for, or none of its `kind` was.
    fn has(&self, name: &str, kind: &[&str]) -> bool {
        let is_named = |name: &&str| self.0.iter().any(|word| word == name);
        is_named(&name) || !kind.iter().any(is_named)
    }
}

fn main() -> Result<()> {
    let mut words = std::env::args().skip(1).filter(|word| word != "--bench");
    let Some(data) = words.next() else {
        println!("This benchmark needs data: cargo bench --bench suite -- DIR");
        return Ok(());
    };
    let (choice, names) = (Choice(words.collect()), PROBLEMS.map(|(name, ..)| name));
    let known = [&HALVES[..], &names, &LOSSES, &LAMBDAS_TIMES_N, &SOLVERS].concat();
    if let Some(word) = choice.0.iter().find(|word| !known.contains(&word.as_str())) {
        return Err(Error::user(format!("`{word}` is none of {}", known.join(", "))));
    }
    for half in HALVES.into_iter().filter(|half| choice.has(half, &HALVES)) {
        let mut problems = Vec::from(PROBLEMS);
        problems.retain(|problem| problem.1 == half && choice.has(problem.0, &names));
        if problems.is_empty() {
            continue;
        }
        println!("\nThe {half} half. A cell is passes to 1% / to 0.1% (seconds to both).\n");
        let mut race = Race::new(&choice);
        for (name, _, enter) in problems {
            race.problem = name;
            enter(Path::new(&data), &mut race)?;
        }
        race.summarise();
    }
    Ok(())
}

//! Times searches in turns, so that a busy machine slows them alike.

use std::hint::black_box;
use std::time::{Duration, Instant};

use structmin::Result;

const ROUNDS: usize = 7;
const ROUND_TIME: Duration = Duration::from_millis(40);

pub type Search<'a> = Box<dyn FnMut(&[f64]) -> Result<f64> + 'a>;

/// The median microseconds of each search.
pub fn time(inputs: &[Vec<f64>], searches: &mut [Search]) -> Result<Vec<f64>> {
    let mut rounds = vec![Vec::new(); searches.len()];
    for _ in 0..ROUNDS {
        for (search, times) in searches.iter_mut().zip(&mut rounds) {
            let (started, mut calls) = (Instant::now(), 0);
            while started.elapsed() < ROUND_TIME {
                inputs.iter().try_for_each(|scores| {
                    search(black_box(scores)).map(|best| _ = black_box(best))
                })?;
                calls += inputs.len();
            }
            times.push(started.elapsed().as_secs_f64() * 1e6 / calls as f64);
        }
    }
    rounds.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    Ok(rounds.iter().map(|times| times[ROUNDS / 2]).collect())
}

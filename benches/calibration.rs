//! A 21-point calibration curve, beside one quadratic program for each pair and point. Both use all cores.

#[path = "../tests/calibration/every_pair.rs"]
mod every_pair;

use std::time::Instant;

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use structmin::Result;
use structmin::calibration::{Calibration, LossMatrix, Point, ScoreSpace, Surrogate};

fn timed_curve(loss: &Array2<f64>) -> Result<(Vec<Point>, f64)> {
    let started = Instant::now();
    let calibration = Calibration::new(
        LossMatrix::new(loss.clone())?,
        ScoreSpace::free(loss.nrows())?,
        Surrogate::Quadratic,
    )?;
    Ok((calibration.curve(&calibration.grid(20))?, started.elapsed().as_secs_f64()))
}

fn main() -> Result<()> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let mut random_loss = |len| {
        Array2::from_shape_fn((len, len), |(a, b)| if a == b { 0.0 } else { random.random() })
    };
    let (loss, all) = (random_loss(32), Vec::from_iter(0..32));
    let ((curve, pruned), started) = (timed_curve(&loss)?, Instant::now());
    let difference =
        |point: &Point| (every_pair::h(&loss, &Array2::eye(32), &all, point.eps) - point.h).abs();
    let difference = curve[1..].iter().map(difference).fold(0.0, f64::max);
    let plain = started.elapsed().as_secs_f64();
    println!(
        "k = 32: {pruned:.3} s against {plain:.1} s, {:.0} times as fast. The curves differ by {difference:.0e}.",
        plain / pruned
    );
    println!("k = 128: {:.1} s", timed_curve(&random_loss(128))?.1);
    Ok(())
}

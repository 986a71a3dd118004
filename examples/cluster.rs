//! Trains the graph cut of the `segmentation` example on a cluster, where each rank keeps a share of the pictures.
//!
//! `cargo build --release --features mpi --example cluster`, and then
//! `mpiexec -n 2 target/release/examples/cluster [DIR]`. Without `DIR` it generates ovals.

mod shared;

use std::process::ExitCode;
use std::time::Instant;

use structmin::Result;
use structmin::cluster::Cluster;
use structmin::loss::Hinge;
use structmin::model::SparseLinear;
use structmin::problem::Risk;

use shared::{command, masks};

const LAMBDA: f64 = 1e-3;
const GAP: f64 = 0.01;

/// The figures of the run, as JSON.
fn train(cluster: &Cluster) -> Result<String> {
    let samples = match command::argument(0) {
        Some(folder) => masks::read(&folder, "train.txt")?,
        None => masks::generate(1),
    };
    let mean_mask = masks::MeanMask::of(&samples);
    let examples =
        cluster.share_of(samples).map(|sample| masks::example(&sample, &mean_mask, true));
    let model = SparseLinear::new(masks::FEATURES, 1)?;
    let risk = Risk::new(model, examples.collect::<Result<_>>()?, Hinge, LAMBDA)?;
    let (risk, started) = (risk.with_bounds(masks::bounds()?)?.across(cluster)?, Instant::now());

    let certificate = *risk.train_with(|state| state.tolerance(GAP))?.certificate();
    let figures = serde_json::json!({
        "ranks": cluster.size(),
        "objective": certificate.objective,
        "gap": certificate.gap(),
        "passes": certificate.passes,
        "bytes_reduced": cluster.bytes_reduced(),
        "seconds": started.elapsed().as_secs_f64(),
    });
    Ok(figures.to_string())
}

fn main() -> Result<ExitCode> {
    let cluster = Cluster::join()?;
    match (cluster.run(|| train(&cluster)), cluster.rank()) {
        (Ok(figures), 0) => println!("{figures}"),
        (Err(error), 0) => {
            eprintln!("error: {error}");
            return Ok(ExitCode::FAILURE);
        }
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

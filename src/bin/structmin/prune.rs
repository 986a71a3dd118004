//! `structmin prune`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use structmin::task::Predictor;

use crate::general::General;
use crate::text::escape_controls;
use crate::{Failure, paths, report_stream, write_json};

#[derive(Args)]
pub struct PruneArgs {
    /// A model saved by `train`
    model: PathBuf,
    /// Where to save the smaller model
    #[arg(long, short, value_name = "MODEL")]
    output: PathBuf,
    /// How many weights of attributes to keep; transitions and biases always stay
    #[arg(long, value_name = "N")]
    keep: usize,
}

#[derive(Serialize)]
struct Pruning {
    nonzero_weights_before: usize,
    nonzero_weights: usize,
    attributes: usize,
}

pub fn run(general: &General, args: &PruneArgs, out: &mut impl Write) -> Result<(), Failure> {
    // What pruning drops cannot be brought back, so it never replaces its input.
    paths::check(&[("the model", Some(&args.model))], [("--output", Some(&args.output))])?;
    let model = Predictor::load(&args.model)?;
    let (before, pruned) = (model.num_nonzero_weights(), model.pruned(args.keep));
    pruned.save(&args.output)?;
    let out = &mut report_stream(&args.output, out);
    let (after, attributes) = (pruned.num_nonzero_weights(), pruned.num_attributes());
    if general.json {
        let pruning =
            Pruning { nonzero_weights_before: before, nonzero_weights: after, attributes };
        return Ok(write_json(out, &pruning)?);
    }
    Ok(writeln!(
        out,
        "Saved {after} of {before} non-zero weights to {}.",
        escape_controls(&args.output.to_string_lossy())
    )?)
}

//! `structmin import`

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use structmin::task::Predictor;

use crate::general::General;
use crate::text::escape_controls;
use crate::{Failure, paths, report_stream, write_json};

#[derive(Args)]
pub struct ImportArgs {
    /// A model that CRFsuite, python-crfsuite or sklearn-crfsuite wrote
    #[arg(value_name = "CRFSUITE_MODEL")]
    model: PathBuf,
    /// Where to save it as one of ours
    #[arg(long, short, value_name = "MODEL")]
    output: PathBuf,
}

pub fn run(general: &General, args: &ImportArgs, out: &mut impl Write) -> Result<(), Failure> {
    paths::check(&[("the model", Some(&args.model))], [("--output", Some(&args.output))])?;
    let model = Predictor::load_crfsuite(&args.model)?;
    model.save(&args.output)?;
    report(general, &model, &args.output, out)
}

/// Says what was saved at `path`.
pub fn report(
    general: &General,
    model: &Predictor,
    path: &Path,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let out = &mut report_stream(path, out);
    let (labels, attributes, weights) =
        (model.labels().len(), model.num_attributes(), model.num_nonzero_weights());
    if general.json {
        return Ok(write_json(
            out,
            &json!({"labels": labels, "attributes": attributes, "nonzero_weights": weights}),
        )?);
    }
    let name = path.to_string_lossy();
    Ok(writeln!(
        out,
        "Saved {labels} labels, {attributes} attributes and {weights} non-zero weights to {}.",
        escape_controls(&name)
    )?)
}

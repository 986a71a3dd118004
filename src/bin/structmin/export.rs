//! `structmin export`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use structmin::task::{Decoder, Predictor};

use crate::general::General;
use crate::{Failure, import, note, paths};

#[derive(Args)]
pub struct ExportArgs {
    /// A tagger of ours
    model: PathBuf,
    /// Where to save it for CRFsuite, python-crfsuite or sklearn-crfsuite
    #[arg(long, short, value_name = "CRFSUITE_MODEL")]
    output: PathBuf,
}

pub fn run(general: &General, args: &ExportArgs, out: &mut impl Write) -> Result<(), Failure> {
    paths::check(&[("the model", Some(&args.model))], [("--output", Some(&args.output))])?;
    let model = Predictor::load(&args.model)?;
    model.save_crfsuite(&args.output)?;
    if model.reads_words() {
        note(format_args!(
            "warning: CRFsuite extracts no features: give it those that `structmin features` prints"
        ));
    }
    if model.scheme().is_some() || model.decoder() != Decoder::Best {
        note(format_args!(
            "warning: CRFsuite will give the tags of `predict --unconstrained --decode best`"
        ));
    }
    import::report(general, &model, &args.output, out)
}

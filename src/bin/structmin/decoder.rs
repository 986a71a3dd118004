//! `--decode`, and what is printed about a model's decoder.

use std::io::{self, Write};

use clap::Args;
use structmin::task::{Decoder, DecoderScores, Decoding, Predictor};

use crate::general::one_of;
use crate::note;
use crate::text::escape_name;

#[derive(Args)]
pub struct DecoderArgs {
    /// The likeliest output, or the one with the least expected task loss [default: what the model keeps]
    #[arg(long, value_name = "DECODER", value_parser = one_of::<Decoder>(Decoder::NAMES))]
    decode: Option<Decoder>,
}

impl DecoderArgs {
    pub fn decoding(&self) -> Decoding {
        self.decode.into_iter().fold(Decoding::new(), Decoding::with_decoder)
    }

    pub fn warn_unless_calibrated(&self, model: &Predictor) {
        if self.decode == Some(Decoder::Risk) && !model.is_calibrated() {
            note(format_args!(
                "warning: the least risk needs probabilities, and this model's are not calibrated: run `structmin fit-confidence`, or train with --dev"
            ));
        }
    }
}

pub fn write_decoder(
    decoder: Decoder,
    threshold: Option<f64>,
    scores: Option<&DecoderScores>,
    out: &mut impl Write,
) -> io::Result<()> {
    write!(out, "It keeps the {decoder} decoder")?;
    if let Some(threshold) = threshold.filter(|_| decoder == Decoder::Risk) {
        write!(out, ", for chunks with a probability above {threshold:.3}")?;
    }
    if let Some(DecoderScores { metric, held_out, best, risk, standard_error, .. }) = scores {
        write!(
            out,
            ". On {held_out} held-out examples, {} was {best:.4} for best and {risk:.4} for risk (standard error {standard_error:.4})",
            escape_name(metric)
        )?;
    }
    if let Some(metric) = scores.and_then(|scores| scores.worse_by.as_ref()) {
        write!(out, ", but risk did worse by {}", escape_name(metric))?;
    }
    writeln!(out, ".")
}

//! `structmin inspect`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use structmin::task::{Predictor, Weight};

use crate::decoder::write_decoder;
use crate::general::General;
use crate::summary::write_training;
use crate::text::escape_name;
use crate::{Failure, write_json};

#[derive(Args)]
pub struct InspectArgs {
    /// A model saved by `train`
    model: PathBuf,
    /// How many attributes to show for each label, and how many transitions at each end
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Print every weight instead: attribute, previous label, label and value, separated by TABs
    #[arg(long, conflicts_with = "top")]
    weights: bool,
}

pub fn run(general: &General, args: &InspectArgs, out: &mut impl Write) -> Result<(), Failure> {
    let model = Predictor::load(&args.model)?;
    if args.weights {
        return Ok(model.weights().try_for_each(|weight| {
            if general.json { write_json(out, &weight) } else { write_line(&weight, out) }
        })?);
    }
    if !general.json {
        return Ok(write_overview(&model, args.top, out)?);
    }
    let overview = json!({
        "task": model.kind(),
        "format": model.format(),
        "labels": Vec::from_iter(model.labels()),
        "attributes": model.num_attributes(),
        "nonzero_weights": model.num_nonzero_weights(),
        "scheme": model.scheme(),
        "temperature": model.temperature(),
        "decoder": model.decoder(),
        "threshold": model.threshold(),
        "template": model.template().map(|template| template.text()),
        "feature_set": model.feature_set(),
        "gazetteer_entries": model.gazetteer().map(|lists| lists.entries().count()),
        "vector_dimension": model.vectors().map(|vectors| vectors.dimension()),
        "training": model.training(),
        "transitions": model.transitions(),
        "strongest": model.strongest(args.top).concat(),
    });
    Ok(write_json(out, &overview)?)
}

fn write_line(weight: &Weight, out: &mut impl Write) -> io::Result<()> {
    let [attribute, previous] =
        [weight.attribute, weight.previous].map(|name| escape_name(name.unwrap_or("")));
    writeln!(out, "{attribute}\t{previous}\t{}\t{:?}", escape_name(weight.label), weight.value)
}

fn write_overview(model: &Predictor, top: usize, out: &mut impl Write) -> io::Result<()> {
    let (kind, format, labels) = (model.kind(), model.format(), model.labels().len());
    let (attributes, weights, examples) =
        (model.num_attributes(), model.num_nonzero_weights(), model.training().examples);
    let imported = model.training().imported_from.as_deref();
    let source = imported.map_or(format!("of {examples} examples"), |from| {
        format!("imported from {},", escape_name(from))
    });
    writeln!(
        out,
        "A {kind} model {source} in the {format} format: {labels} labels, {attributes} attributes, {weights} non-zero weights."
    )?;
    if imported.is_none() {
        write_training(model.training(), None, out)?;
    }
    model.scheme().map_or(Ok(()), |scheme| writeln!(out, "It keeps to the {scheme} scheme."))?;
    model.temperature().map_or(Ok(()), |temperature| {
        writeln!(out, "Its confidences are at temperature {temperature:.4}.")
    })?;
    write_decoder(model.decoder(), model.threshold(), model.training().decoders.as_ref(), out)?;
    model.vectors().map_or(Ok(()), |vectors| {
        writeln!(out, "It holds word vectors of {} numbers.", vectors.dimension())
    })?;
    model
        .feature_set()
        .map_or(Ok(()), |set| writeln!(out, "It has set {set} of the built-in features."))?;
    model.gazetteer().map_or(Ok(()), |lists| {
        writeln!(out, "It holds a gazetteer of {} entries.", lists.entries().count())
    })?;
    model.template().map_or(Ok(()), |template| write!(out, "\nTemplate:\n{}", template.text()))?;

    let transitions = model.transitions();
    if !transitions.is_empty() {
        writeln!(out, "\nTransitions, the highest and the lowest:")?;
    }
    for (_, weight) in transitions
        .iter()
        .enumerate()
        .filter(|(rank, _)| *rank < top || transitions.len() - rank <= top)
    {
        writeln!(
            out,
            "  {:8.4}  {} -> {}",
            weight.value,
            escape_name(weight.previous.unwrap_or("")),
            escape_name(weight.label)
        )?;
    }
    for (label, weights) in model.labels().zip(model.strongest(top)) {
        writeln!(out, "\nStrongest for {}:", escape_name(label))?;
        for weight in weights {
            let after = weight
                .previous
                .map(|previous| format!(" after {}", escape_name(previous)))
                .unwrap_or_default();
            writeln!(
                out,
                "  {:8.4}  {}{after}",
                weight.value,
                escape_name(weight.attribute.unwrap_or(""))
            )?;
        }
    }
    Ok(())
}

//! `structmin predict`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use structmin::data::{Format, Sentence};
use structmin::task::{Decoding, LossKind, Prediction, Predictor, TaskKind};

use crate::general::{General, set};
use crate::{Failure, note, write_json};

#[derive(Args)]
pub struct PredictArgs {
    /// A model saved by `train`
    model: PathBuf,
    /// Data in the training format, with or without labels; - is standard input
    #[arg(default_value = "-")]
    data: PathBuf,
    /// A row of numbers for each token, if the model was trained with them
    #[arg(long, value_name = "FILE.npy")]
    arrays: Option<PathBuf>,
    /// Add the K best outputs, each with its score
    #[arg(long, value_name = "K")]
    n_best: Option<usize>,
    /// Add each label's probability, and with --json each entity's
    #[arg(long)]
    confidence: bool,
    /// Keep the labels that the data gives; _ and ? leave a token free
    #[arg(long)]
    pinned: bool,
    /// Allow tag sequences that the model's scheme forbids
    #[arg(long)]
    unconstrained: bool,
    /// Write the prediction into CoNLL-U's label column, instead of adding one
    #[arg(long, conflicts_with_all = ["n_best", "confidence", "json"])]
    fill: bool,
    /// Answer each sentence as soon as it ends, as another program on a pipe needs
    #[arg(long)]
    flush: bool,
}

impl PredictArgs {
    fn decoding(&self) -> structmin::Result<Decoding> {
        type Switch = fn(Decoding) -> Decoding;
        let switches: [(bool, Switch); 3] = [
            (self.confidence, Decoding::with_confidence),
            (self.pinned, Decoding::with_pinned_labels),
            (self.unconstrained, Decoding::without_scheme),
        ];
        let decoding = switches
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .fold(Decoding::new(), |decoding, (_, switch)| switch(decoding));
        set(decoding, self.n_best, Decoding::with_n_best)
    }
}

pub fn run(general: &General, args: &PredictArgs, out: &mut impl Write) -> Result<(), Failure> {
    let decoding = args.decoding().map_err(Failure::usage)?;
    let decoding = if args.flush { decoding.without_batching() } else { decoding };
    let model = Predictor::load(&args.model)?;
    if args.confidence && model.temperature().is_none() && model.training().loss != LossKind::Log {
        note(format_args!(
            "warning: this model's confidences are not calibrated: run `structmin fit-confidence`, or train with --dev"
        ));
    }
    model.predict_all(
        general.open_with(&args.data, args.arrays.as_deref())?,
        &decoding,
        |sentence, prediction| {
            match (general.json, args.fill) {
                (true, _) if sentence.is_empty() => {}
                (true, _) => write_json(out, &prediction)?,
                (_, true) if sentence.format() != Format::Conllu => {
                    return Err(Failure::usage("--fill is for CoNLL-U"));
                }
                (_, true) => sentence.write_filled(&prediction.labels, out)?,
                _ => write_columns(
                    sentence,
                    &prediction,
                    model.kind() != TaskKind::Sequence,
                    args.n_best.unwrap_or(0),
                    out,
                )?,
            }
            Ok(if args.flush { out.flush() } else { Ok(()) }?)
        },
    )
}

/// The label and its confidence, and then each of the `n_best` labels with its output's score. `_` stands for none.
fn write_columns(
    sentence: &Sentence,
    prediction: &Prediction,
    is_row: bool,
    n_best: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    if n_best == 0 && prediction.confidence.is_none() {
        return sentence.write_tagged(&prediction.labels, out);
    }
    let cells = |cells: Vec<String>| if is_row { vec![cells.join(",")] } else { cells };
    let labels = |labels: &[&str]| cells(labels.iter().map(|&label| label.to_owned()).collect());
    let mut columns = vec![("predicted".to_owned(), labels(&prediction.labels))];
    columns.extend(
        prediction.confidence.iter().map(|all| {
            ("confidence".into(), cells(all.iter().map(|p| format!("{p:.6}")).collect()))
        }),
    );
    for rank in 1..=n_best {
        let (output, everywhere) =
            (prediction.n_best.as_ref().and_then(|all| all.get(rank - 1)), |cell: String| {
                vec![cell; sentence.len()]
            });
        columns.push((
            format!("best_{rank}"),
            output.map_or_else(|| everywhere("_".into()), |output| labels(&output.labels)),
        ));
        columns.push((
            format!("score_{rank}"),
            everywhere(output.map_or("_".into(), |output| format!("{:.6}", output.score))),
        ));
    }
    let borrowed = Vec::from_iter(
        columns.iter().map(|(_, cells)| Vec::from_iter(cells.iter().map(String::as_str))),
    );
    sentence.write_columns(
        &Vec::from_iter(
            columns.iter().zip(&borrowed).map(|((name, _), cells)| (name.as_str(), &cells[..])),
        ),
        out,
    )
}

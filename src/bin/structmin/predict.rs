//! `structmin predict`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::json;
use structmin::data::{Format, Sentence};
use structmin::task::{Decoding, Prediction, Predictor, Span, TaskKind};

use crate::decoder::DecoderArgs;
use crate::general::{General, set};
use crate::text::escape_controls;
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
    #[command(flatten)]
    decoder: DecoderArgs,
    /// Add the K best outputs, each with its score
    #[arg(long, value_name = "K")]
    n_best: Option<usize>,
    /// Add each label's probability, and with --json each entity's
    #[arg(long)]
    confidence: bool,
    /// Give every label's probability at each item, and the whole output's; implies --json
    #[arg(long)]
    marginals: bool,
    /// Each line is raw text, which is split at Unicode's word boundaries
    #[arg(long, conflicts_with_all = ["pinned", "fill"])]
    text: bool,
    /// Keep the labels that the data gives; _ and ? leave a token free
    #[arg(long)]
    pinned: bool,
    /// Allow tag sequences that the model's scheme forbids
    #[arg(long)]
    unconstrained: bool,
    /// Write the prediction into CoNLL-U's label column, instead of adding one
    #[arg(long, conflicts_with_all = ["n_best", "confidence", "marginals", "json"])]
    fill: bool,
    /// Answer each sentence as soon as it ends, and a bad one with an error, as a program on a pipe needs
    #[arg(long)]
    flush: bool,
}

impl PredictArgs {
    fn decoding(&self) -> structmin::Result<Decoding> {
        type Switch = fn(Decoding) -> Decoding;
        let switches: [(bool, Switch); 5] = [
            (self.marginals, Decoding::with_marginals),
            (self.text, Decoding::with_raw_text),
            (self.confidence, Decoding::with_confidence),
            (self.pinned, Decoding::with_pinned_labels),
            (self.unconstrained, Decoding::without_scheme),
        ];
        let decoding = switches
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .fold(self.decoder.decoding(), |decoding, (_, switch)| switch(decoding));
        set(decoding, self.n_best, Decoding::with_n_best)
    }
}

/// A prediction in JSON.
#[derive(Serialize)]
struct Answer<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    tokens: Option<Vec<&'a str>>,
    #[serde(flatten)]
    prediction: Prediction<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entities: Option<Vec<Span<'a>>>,
}

pub fn run(general: &General, args: &PredictArgs, out: &mut impl Write) -> Result<(), Failure> {
    let decoding = args.decoding().map_err(Failure::usage)?;
    let model = Predictor::load(&args.model)?;
    args.decoder.warn_unless_calibrated(&model);
    if (args.confidence || args.marginals) && !model.is_calibrated() {
        note(format_args!(
            "warning: this model's confidences are not calibrated: run `structmin fit-confidence`, or train with --dev"
        ));
    }
    let (input, is_json) =
        (general.open_with(&args.data, args.arrays.as_deref())?, general.json || args.marginals);
    let write =
        |sentence: &Sentence, prediction: Prediction, out: &mut _| match (is_json, args.fill) {
            (true, _) => Ok(write_answer(&model, sentence, prediction, out)?),
            (_, true) if sentence.format() != Format::Conllu => {
                Err(Failure::usage("--fill is for CoNLL-U"))
            }
            (_, true) => Ok(sentence.write_filled(&prediction.labels, out)?),
            _ => Ok(write_columns(sentence, &prediction, args.n_best.unwrap_or(0), out)?),
        };
    if !args.flush {
        return model.predict_all(input, &decoding, |sentence, prediction| {
            write(sentence, prediction, out)
        });
    }
    let (mut refused, mut format) = (0, model.format());
    model.serve(input, &decoding, |answer| {
        match answer {
            Ok((sentence, prediction)) => {
                format = sentence.format();
                write(sentence, prediction, out)?;
            }
            Err(error) => {
                refused += 1;
                note(format_args!("error: {error}"));
                match (is_json || format == Format::Jsonl, model.kind()) {
                    (true, _) => write_json(out, &json!({ "error": error.to_string() }))?,
                    (_, TaskKind::Sequence) => {
                        writeln!(out, "# error: {}\n", escape_controls(&error.to_string()))?
                    }
                    _ => writeln!(out, "# error: {}", escape_controls(&error.to_string()))?,
                }
            }
        }
        Ok::<_, Failure>(out.flush()?)
    })?;
    match refused {
        0 => Ok(()),
        _ => Err(structmin::Error::user(format!("requests that were refused: {refused}")).into()),
    }
}

fn write_answer<'a>(
    model: &Predictor,
    sentence: &'a Sentence,
    mut prediction: Prediction<'a>,
    out: &mut impl Write,
) -> io::Result<()> {
    if !sentence.is_example() {
        return Ok(());
    }
    let entities = model.spans(sentence, &prediction);
    prediction.entities = None;
    // These formats do not show where a token ends.
    let has_tokens = model.kind() == TaskKind::Sequence
        && matches!(sentence.format(), Format::Tagged | Format::Jsonl);
    write_json(
        out,
        &Answer { tokens: has_tokens.then(|| sentence.words().collect()), prediction, entities },
    )
}

/// The label and its confidence, and then each of the `n_best` labels with its output's score. `_` stands for none.
fn write_columns(
    sentence: &Sentence,
    prediction: &Prediction,
    n_best: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    if n_best == 0 && prediction.confidence.is_none() {
        return sentence.write_tagged(&prediction.labels, out);
    }
    let figure = |figure: &f64| format!("{figure:.6}");
    let outputs = prediction.n_best.as_deref().unwrap_or_default();
    let confidence =
        prediction.confidence.as_ref().map(|all| Vec::from_iter(all.iter().map(figure)));
    let scores = Vec::from_iter(outputs.iter().map(|output| figure(&output.score)));
    let mut columns = vec![("predicted".to_owned(), prediction.labels.clone())];
    columns.extend(
        confidence
            .iter()
            .map(|all| ("confidence".into(), all.iter().map(String::as_str).collect())),
    );
    for rank in 0..n_best {
        let everywhere = |cell| vec![cell; sentence.len()];
        let labels =
            outputs.get(rank).map_or_else(|| everywhere("_"), |output| output.labels.clone());
        columns.push((format!("best_{}", rank + 1), labels));
        columns.push((
            format!("score_{}", rank + 1),
            everywhere(scores.get(rank).map_or("_", String::as_str)),
        ));
    }
    let columns = Vec::from_iter(columns.iter().map(|(name, cells)| (name.as_str(), &cells[..])));
    sentence.write_columns(&columns, out)
}

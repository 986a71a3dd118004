//! `structmin eval`, `score` and `fit-confidence`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use structmin::data::{LabelScores, ReadOptions};
use structmin::task::{Predictor, TemperatureFit, TestResult};

use crate::decoder::DecoderArgs;
use crate::general::General;
use crate::layout::LayoutArgs;
use crate::text::escape_name;
use crate::{Failure, note, paths, report_stream, write_json};

/// A warning names at most this many labels.
const LABELS_IN_WARNING: usize = 10;

/// A model with labelled data.
#[derive(Args)]
pub struct Labelled {
    /// A model saved by `train`
    model: PathBuf,
    /// Labelled data in the training format; - is standard input
    data: PathBuf,
    /// A row of numbers for each token, if the model was trained with them
    #[arg(long, value_name = "FILE.npy")]
    arrays: Option<PathBuf>,
}

#[derive(Args)]
pub struct EvalArgs {
    #[command(flatten)]
    source: Labelled,
    #[command(flatten)]
    decoder: DecoderArgs,
    /// Count only well-formed chunks
    #[arg(long)]
    strict: bool,
    /// Report the calibration error of the confidences too
    #[arg(long)]
    confidence: bool,
    /// Allow tag sequences that the model's scheme forbids
    #[arg(long)]
    unconstrained: bool,
}

#[derive(Args)]
pub struct ScoreArgs {
    /// What `predict` wrote, or tagged text whose last two columns are the truth and a guess; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Count only well-formed chunks
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    layout: LayoutArgs,
}

#[derive(Args)]
pub struct FitConfidenceArgs {
    #[command(flatten)]
    source: Labelled,
    /// Where to save the model [default: over MODEL]
    #[arg(long, short, value_name = "MODEL")]
    output: Option<PathBuf>,
}

pub fn eval(general: &General, args: &EvalArgs, out: &mut impl Write) -> Result<(), Failure> {
    let (Labelled { model, data, arrays }, mut decoding) = (&args.source, args.decoder.decoding());
    if args.confidence {
        decoding = decoding.with_confidence();
    }
    if args.unconstrained {
        decoding = decoding.without_scheme();
    }
    let model = Predictor::load(model)?;
    args.decoder.warn_unless_calibrated(&model);
    let result = model.test_with(general.open_with(data, arrays.as_deref())?, &decoding)?;
    if !result.unseen_labels.is_empty() {
        let listed = result.unseen_labels.iter().take(LABELS_IN_WARNING);
        let labels: Vec<_> =
            listed.map(|(label, count)| format!("{} ({count})", escape_name(label))).collect();
        let more = if result.unseen_labels.len() > labels.len() { ", and more" } else { "" };
        note(format_args!(
            "warning: labels not seen in training count as missed: {}{more}",
            labels.join(", ")
        ));
    }
    report(general, result, args.strict, out)
}

pub fn score(general: &General, args: &ScoreArgs, out: &mut impl Write) -> Result<(), Failure> {
    let result =
        TestResult::read(general.open(&args.file)?, &args.layout.apply(ReadOptions::new())?)?;
    report(general, result, args.strict, out)
}

pub fn fit_confidence(
    general: &General,
    args: &FitConfidenceArgs,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let Labelled { model, data, arrays } = &args.source;
    let output = args.output.as_ref().unwrap_or(model);
    paths::check(
        &[("the data", Some(data)), ("the arrays", arrays.as_deref())],
        [("--output", Some(output))],
    )?;
    let mut predictor = Predictor::load(model)?;
    let fit = predictor.fit_temperature(general.open_with(data, arrays.as_deref())?)?;
    paths::save(&predictor, output)?;
    let out = &mut report_stream(output, out);
    Ok(if general.json { write_json(out, &fit) } else { write_temperature(&fit, out) }?)
}

pub fn write_temperature(fit: &TemperatureFit, out: &mut impl Write) -> io::Result<()> {
    let TemperatureFit {
        temperature,
        calibration_error_before: before,
        calibration_error_after: after,
        ..
    } = fit;
    writeln!(
        out,
        "At temperature {temperature:.4}, the calibration error goes from {before:.4} to {after:.4}."
    )
}

fn report(
    general: &General,
    result: TestResult,
    is_strict: bool,
    out: &mut impl Write,
) -> Result<(), Failure> {
    if is_strict && result.strict.is_none() {
        note(format_args!("warning: --strict has no effect: the labels are no chunk tags"));
    }
    if result.left_out > 0 {
        note(format_args!(
            "warning: sentences that have unlabelled tokens and were left out: {}",
            result.left_out
        ));
    }
    let result = if is_strict { result.into_strict() } else { result };
    if general.json {
        return Ok(write_json(out, &result)?);
    }
    write_scores(&result, out)?;
    if let (Some(lenient), Some(strict), Some(scheme)) =
        (result.lenient, result.strict, result.scheme)
    {
        writeln!(
            out,
            "\nChunk F1 is {:.4} as conlleval counts it, and {:.4} strictly in {scheme}.",
            lenient.f1, strict.f1
        )?;
    }
    write_table("chunk type", &result.per_type, out)?;
    write_table("label", &result.per_label, out)?;
    if !result.confusions.is_empty() {
        writeln!(out, "\nThe commonest confusions, as truth -> guess:")?;
    }
    for confusion in &result.confusions {
        writeln!(
            out,
            "{:8}  {} -> {}",
            confusion.count,
            escape_name(&confusion.truth),
            escape_name(&confusion.guess)
        )?;
    }
    Ok(())
}

fn write_table(title: &str, rows: &[LabelScores], out: &mut impl Write) -> io::Result<()> {
    let Some(longest) = rows.iter().map(|row| row.label.chars().count()).max() else {
        return Ok(());
    };
    let width = longest.clamp(title.len(), 40);
    writeln!(out, "\n{title:width$}  precision  recall      f1  support")?;
    rows.iter().try_for_each(|LabelScores { label, support, scores, .. }| {
        writeln!(
            out,
            "{:width$}  {:9.4}  {:6.4}  {:6.4}  {support:7}",
            escape_name(label),
            scores.precision,
            scores.recall,
            scores.f1
        )
    })
}

pub fn write_scores(result: &TestResult, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "examples   {}\nitems      {}", result.examples, result.items)?;
    let rates = [
        ("accuracy", Some(result.accuracy)),
        ("precision", result.found.map(|found| found.precision)),
        ("recall", result.found.map(|found| found.recall)),
        ("f1", result.found.map(|found| found.f1)),
        ("hamming", result.hamming_loss),
        ("mae", result.mean_absolute_error),
        ("cost", result.mean_cost),
        ("ece", result.calibration_error),
    ];
    let mut known = rates.into_iter().filter_map(|(name, rate)| Some((name, rate?)));
    known.try_for_each(|(name, rate)| writeln!(out, "{name:10} {rate:.4}"))
}

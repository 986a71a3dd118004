//! `structmin predict`, `eval` and `features`

use std::io::{self, Write};
use std::path::Path;

use structmin::task::{Predictor, TestResult};

use crate::args::{Cli, DataArgs};
use crate::{Failure, note, write_json};

/// A warning names at most this many labels.
const LABELS_IN_WARNING: usize = 10;

pub fn predict(cli: &Cli, model: &Path, data: &Path, out: &mut impl Write) -> Result<(), Failure> {
    Predictor::load(model)?.predict_all(cli.open(data)?, |sentence, tagged| {
        if !cli.json {
            sentence.write_tagged(&tagged.labels, out)?;
        } else if !sentence.is_empty() {
            write_json(out, &tagged)?;
        }
        Ok(())
    })
}

pub fn eval(cli: &Cli, model: &Path, data: &Path, out: &mut impl Write) -> Result<(), Failure> {
    let result = Predictor::load(model)?.test(cli.open(data)?)?;
    if !result.unseen_labels.is_empty() {
        let listed = result.unseen_labels.iter().take(LABELS_IN_WARNING);
        let labels: Vec<_> = listed.map(|(label, count)| format!("{label} ({count})")).collect();
        let more = if result.unseen_labels.len() > labels.len() { ", and more" } else { "" };
        note(format_args!(
            "warning: labels not seen in training count as missed: {}{more}",
            labels.join(", ")
        ));
    }
    Ok(if cli.json { write_json(out, &result) } else { write_scores(&result, out) }?)
}

pub fn features(cli: &Cli, args: &DataArgs, out: &mut impl Write) -> Result<(), Failure> {
    if cli.json {
        return Err(Failure::usage(
            "features are written in CRFsuite's format, so --json does not apply",
        ));
    }
    for sentence in cli.reader(args)? {
        sentence?.write_attributes(out)?;
    }
    Ok(())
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
    ];
    let mut known = rates.into_iter().filter_map(|(name, rate)| Some((name, rate?)));
    known.try_for_each(|(name, rate)| writeln!(out, "{name:10} {rate:.4}"))
}

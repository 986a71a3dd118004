//! `structmin predict`, `eval` and `features`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use structmin::data::{ChunkScores, Reader};
use structmin::task::{Tagger, TestResult};

use crate::args::{Cli, DataArgs};
use crate::{Failure, note, write_json};

/// A warning names at most this many labels.
const LABELS_IN_WARNING: usize = 10;

pub fn predict(cli: &Cli, model: &Path, data: &Path, out: &mut impl Write) -> Result<(), Failure> {
    Tagger::load(model)?.tag_all(cli.open(data)?, |sentence, tagged| {
        if !cli.json {
            sentence.write_tagged(&tagged.labels, out)?;
        } else if !sentence.is_empty() {
            write_json(out, &tagged)?;
        }
        Ok(())
    })
}

pub fn eval(cli: &Cli, model: &Path, data: &Path, out: &mut impl Write) -> Result<(), Failure> {
    let result = Tagger::load(model)?.test(cli.open(data)?)?;
    if !result.unseen_labels.is_empty() {
        let listed = result.unseen_labels.iter().take(LABELS_IN_WARNING);
        let labels: Vec<_> = listed.map(|(label, count)| format!("{label} ({count})")).collect();
        let more = if result.unseen_labels.len() > labels.len() { ", and more" } else { "" };
        note(format_args!(
            "warning: labels not seen in training count as missed: {}{more}",
            labels.join(", ")
        ));
    }
    let scores = Scores::new(&result);
    Ok(if cli.json { write_json(out, &scores) } else { scores.write(out) }?)
}

pub fn features(cli: &Cli, args: &DataArgs, out: &mut impl Write) -> Result<(), Failure> {
    if cli.json {
        return Err(Failure::usage(
            "features are written in CRFsuite's format, so --json does not apply",
        ));
    }
    for sentence in Reader::labelled(cli.open(&args.data)?, args.format)? {
        sentence?.write_attributes(out)?;
    }
    Ok(())
}

#[derive(Serialize)]
pub struct Scores<'a> {
    examples: usize,
    items: usize,
    accuracy: f64,
    #[serde(flatten)]
    chunks: Option<ChunkScores>,
    unseen_labels: &'a BTreeMap<String, usize>,
}

impl<'a> Scores<'a> {
    pub fn new(result: &'a TestResult) -> Self {
        let TestResult { metrics, unseen_labels, .. } = result;
        Self {
            examples: metrics.examples(),
            items: metrics.items(),
            accuracy: metrics.accuracy(),
            chunks: metrics.chunks(),
            unseen_labels,
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(
            out,
            "examples   {}\nitems      {}\naccuracy   {:.4}",
            self.examples, self.items, self.accuracy
        )?;
        if let Some(ChunkScores { precision, recall, f1, .. }) = self.chunks {
            writeln!(out, "precision  {precision:.4}\nrecall     {recall:.4}\nf1         {f1:.4}")?;
        }
        Ok(())
    }
}

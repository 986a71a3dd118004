//! `structmin demo`

use std::io::{Cursor, Write};
use std::time::Instant;

use structmin::data::{Input, Reader, generated_sample};
use structmin::report::Trace;
use structmin::task::{Corpus, TrainOptions};

use crate::evaluate::write_scores;
use crate::general::General;
use crate::source::read;
use crate::summary::Summary;
use crate::train::fit;
use crate::{Failure, write_json};

const TRAINING_SENTENCES: usize = 400;
const TEST_SENTENCES: usize = 200;

/// None of these follows a template of the sample.
const NEW_SENTENCES: [&str; 3] = [
    "Halvora Works bought a ferry in Port Isk on 12 May .",
    "Workers at Bank of Tessaly expect trains to Oslo by Friday .",
    "On Monday , a storm closed the bridge near Ardent Bay .",
];

pub fn run(general: &General, out: &mut impl Write) -> Result<(), Failure> {
    let started = Instant::now();
    let sample = |sentences, seed| {
        Input::from_reader("generated sample", Cursor::new(generated_sample(sentences, seed)))
    };
    let corpus =
        read(general, Reader::labelled(sample(TRAINING_SENTENCES, 1)?, None)?, Corpus::read)?;
    let tagger = fit(general, "training".into(), corpus, &TrainOptions::new(), &Trace::new())?;
    let summary = Summary::new(&tagger, started);
    let result = tagger.test(sample(TEST_SENTENCES, 2)?)?;
    let mut tagged = Vec::new();
    for sentence in NEW_SENTENCES {
        let words: Vec<&str> = sentence.split(' ').collect();
        tagged.push(bracket(&words, &tagger.tag_words(&words)?));
    }
    if general.json {
        return Ok(write_json(
            out,
            &serde_json::json!({"train": summary, "eval": result, "tagged": tagged}),
        )?);
    }
    writeln!(
        out,
        "The sample is generated: templates made its {TRAINING_SENTENCES} sentences and their labels.\n"
    )?;
    summary.write(out)?;
    writeln!(out, "\nOn {TEST_SENTENCES} other generated sentences:")?;
    write_scores(&result, out)?;
    writeln!(out, "\nOn new text:\n{}", tagged.join("\n"))?;
    writeln!(out, "\nTo train on your own columns: structmin train DATA -o MODEL")?;
    Ok(())
}

/// Shows chunks as `[Port Isk]LOC`.
fn bracket(words: &[&str], labels: &[&str]) -> String {
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < words.len() {
        let kind = labels[start].split_once('-').map(|(_, kind)| kind);
        let rest = labels[start + 1..]
            .iter()
            .take_while(|label| kind.is_some() && label.strip_prefix("I-") == kind);
        let end = start + 1 + rest.count();
        let text = words[start..end].join(" ");
        pieces.push(kind.map_or(text.clone(), |kind| format!("[{text}]{kind}")));
        start = end;
    }
    pieces.join(" ")
}

//! Finds the words of text without spaces. A semi-Markov model scores whole words, so it can ask a
//! lexicon, which a chain of tags on single characters cannot.
//!
//! `cargo run --release --example word_segmentation -- DIR` trains on `DIR/train.txt` and tests on
//! `DIR/test.txt`, which have a sentence on each line with spaces between its words. Without `DIR` it
//! generates them. The result is word F1, and the baseline is the chain.

mod shared;

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use structmin::Result;
use structmin::model::SparseLinear;
use structmin::oracle::{Chain, DynamicProgram, SemiMarkov, Span};
use structmin::problem::Example;

use shared::numbering::Numbering;
use shared::training::fit_and_predict;
use shared::unspaced::{self, Lexicon, Text};
use shared::{command, overlap};

/// Longer words are learned in pieces.
const LONGEST: usize = 10;

/// λ·n.
const PENALTY: f64 = 3.0;

type Words = Vec<Range<usize>>;

fn by_segments(train: &[Text], test: &[Text], lexicon: &Lexicon) -> Result<Vec<Words>> {
    // A row for each start and length, as the oracle's parts are laid out.
    let spans =
        |text: &Text| (0..text.chars.len()).flat_map(|t| (1..=LONGEST).map(move |len| t..t + len));
    let short = |text| spans(text).filter(|span| span.len() <= 2).chain(text.words.clone());
    let keys =
        train.iter().flat_map(|text| short(text).flat_map(|span| lexicon.word_keys(text, span)));
    let features = Numbering::new(keys, 2);

    let example = |text: &Text| {
        let oracle = DynamicProgram::new(SemiMarkov::new(text.chars.len(), 1, LONGEST)?)?;
        let pieces = text.words.iter().flat_map(|word| {
            word.clone()
                .step_by(LONGEST)
                .map(|start| Span::new(start..word.end.min(start + LONGEST), 0))
        });
        let (truth, rows) =
            (oracle.output(pieces)?, spans(text).map(|span| lexicon.word_keys(text, span)));
        Ok(Example::new(features.rows(rows)?, oracle, truth))
    };
    let [train, test] =
        [train, test].map(|texts| texts.par_iter().map(example).collect::<Result<_>>());
    let model = SparseLinear::new(features.len(), 1)?.with_shared_parts(1)?;
    let found = fit_and_predict("segments", model, train?, test?, PENALTY)?;
    Ok(found
        .iter()
        .map(|output| output.pieces().iter().map(|span| span.start..span.end).collect())
        .collect())
}

/// A tag says whether its character begins a word, and whether it ends one.
fn by_tags(train: &[Text], test: &[Text]) -> Result<Vec<Words>> {
    let keys = |text: &Text| Vec::from_iter((0..text.chars.len()).map(|t| text.character_keys(t)));
    let features = Numbering::new(train.iter().flat_map(keys).flatten(), 1);
    let example = |text: &Text| {
        let tag = |word: &Range<usize>, t| {
            usize::from(t == word.start) + 2 * usize::from(t + 1 == word.end)
        };
        let tags = text.words.iter().flat_map(|word| word.clone().map(move |t| tag(word, t)));
        Ok(Example::new(
            features.rows(keys(text))?,
            Chain::new(text.chars.len(), 4)?,
            tags.collect(),
        ))
    };
    let [train, test] = [train, test].map(|texts| texts.iter().map(example).collect::<Result<_>>());
    let model = SparseLinear::new(features.len(), 4)?.with_shared_parts(16)?;
    let words = |tags: &Vec<usize>| {
        let cuts = (0..=tags.len()).filter(|&t| t == 0 || t == tags.len() || tags[t] % 2 == 1);
        Vec::from_iter(cuts).windows(2).map(|pair| pair[0]..pair[1]).collect()
    };
    Ok(fit_and_predict("chain", model, train?, test?, PENALTY)?.iter().map(words).collect())
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (mut train, test) = match folder {
        Some(folder) => {
            (unspaced::read(&folder.join("train.txt"))?, unspaced::read(&folder.join("test.txt"))?)
        }
        None => (unspaced::generate(100, 1), unspaced::generate(50, 2)),
    };
    let lexicon = Lexicon::new(&mut train);
    let f1 = |found: Vec<Words>| overlap::f1(test.iter().map(|text| text.words.clone()).zip(found));
    Ok((f1(by_segments(&train, &test, &lexicon)?), f1(by_tags(&train, &test)?)))
}

fn main() -> std::process::ExitCode {
    command::main("word F1", run)
}

#[test]
fn a_lexicon_beats_tags_on_generated_words() {
    let (segments, chain) = run(None).unwrap();
    assert!(segments > 0.95 && segments > chain, "{segments} against {chain}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn chinese_is_segmented() {
    let (segments, chain) = run(Some(&command::data_set("zh-gsd-seg"))).unwrap();
    assert!(segments >= 0.915 && segments > chain, "{segments} against {chain}");
}

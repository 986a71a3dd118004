//! Cuts very long sequences into pieces for training.
//!
//! A solver steps once for each example, so a text without sentence breaks would take passes in
//! proportion to its length. The features still see across the cuts. Only the transition at each is lost.

use std::ops::Range;

use crate::data::Remedy;
use crate::task::corpus::encoded::EncodedExample;
use crate::task::{Corpus, TaskKind};
use crate::{Result, SparseRows};

/// A sequence of over `LONG` tokens is no real sentence, and is cut into pieces of `PIECE` tokens.
pub(crate) const LONG: usize = 1000;
const PIECE: usize = 50;

fn rows(all: &SparseRows, range: Range<usize>) -> Result<SparseRows> {
    let mut rows = SparseRows::new();
    range
        .take_while(|&row| row < all.num_rows())
        .try_for_each(|row| rows.push_row(all.entries(row)))?;
    rows.shrink();
    Ok(rows)
}

/// Cuts the long sequences of `corpus`, and returns a warning if there were any.
pub(crate) fn cut(corpus: &mut Corpus) -> Result<Option<String>> {
    let is_long = |example: &EncodedExample| example.labels.len() > LONG;
    if corpus.kind != TaskKind::Sequence || !corpus.examples.iter().any(is_long) {
        return Ok(None);
    }
    for example in std::mem::take(&mut corpus.examples) {
        if !is_long(&example) {
            corpus.examples.push(example);
            continue;
        }
        for (start, labels) in (0..).step_by(PIECE).zip(example.labels.chunks(PIECE)) {
            corpus.examples.push(EncodedExample {
                features: rows(&example.features, start..start + labels.len())?,
                pair_features: rows(&example.pair_features, start..start + labels.len() - 1)?,
                labels: labels.to_vec(),
                weight: example.weight,
                copies: example.copies,
                is_sample: example.is_sample,
            });
        }
    }
    let option = corpus.notes.caller.spell(Remedy::RAW_FEATURES);
    Ok(Some(format!(
        "sequences of over {LONG} tokens were trained on as examples of {PIECE}, which is far quicker: {option} keeps them whole"
    )))
}

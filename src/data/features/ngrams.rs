//! The features of a text that is classified as a whole.

use std::collections::BTreeSet;

use crate::data::Items;
use crate::data::text::words;

/// What a text is called where the format does not name it.
pub(crate) const TEXT: &str = "text";

const CHARACTERS: [usize; 2] = [3, 4];

/// Adds each lower-cased word, word bigram and character n-gram once. The feature vector has norm
/// 1, so that long and short texts weigh alike.
pub(crate) fn push(column: &str, text: &str, items: &mut Items) {
    let (text, mut grams, mut previous) = (text.to_lowercase(), BTreeSet::new(), None);
    for word in words::tokens(&text).map(|bytes| &text[bytes]) {
        grams.insert(format!("{column}:w={word}"));
        grams.extend(
            previous.replace(word).map(|previous| format!("{column}:ww={previous} {word}")),
        );
        let marked = format!("<{word}>");
        let starts = marked.char_indices().map(|(start, _)| start).chain([marked.len()]);
        let starts = Vec::from_iter(starts);
        // A piece that is the whole word would only repeat it.
        for len in CHARACTERS.into_iter().filter(|len| len + 1 < starts.len()) {
            let pieces = starts.windows(len + 1).map(|ends| &marked[ends[0]..ends[len]]);
            grams.extend(pieces.map(|piece| format!("{column}:c={piece}")));
        }
    }
    let value = (grams.len() as f64).sqrt().recip();
    grams.iter().for_each(|gram| items.push_attribute(gram, value));
}

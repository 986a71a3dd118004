//! Hashed features of one arc, after McDonald, Crammer and Pereira (2005).

use rayon::prelude::*;
use structmin::oracle::DependencyTree;
use structmin::problem::Example;
use structmin::{Result, SparseRows};

use super::treebank::{Sentence, Token};

/// Features of tags alone are hashed into eight weights for each training word, up to this many.
const MAX_TAG_FEATURES: usize = 1 << 19;

/// Slots for each training word in the table of features with words. Few are used, so few collide.
const SLOTS_PER_WORD: usize = 64;

/// Features with words are many, so only those of some true arc get a weight.
pub struct ArcFeatures {
    tag_features: usize,
    /// Each slot's feature, or 0.
    word_features: Vec<u32>,
    len: usize,
}

fn hash(template: usize, values: &[u64]) -> usize {
    let mix = |hash: u64, &value: &u64| {
        (hash.rotate_left(29) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    };
    (values.iter().fold(mix(0, &(template as u64 + 1)), mix) >> 32) as usize
}

/// A sentence with the root in place 0, and a border around it all.
struct Padded(Vec<Token>);

impl Padded {
    fn new(sentence: &Sentence) -> Self {
        let [border, root] = ["<border>", "<root>"].map(|name| Token::new(name, name, name));
        Self([&[border, root], &sentence.tokens[..], &[border]].concat())
    }

    /// The side on which the head lies, and that with its rough distance.
    fn span(word: usize, head: usize) -> (u64, u64) {
        let distance = word.abs_diff(head) as u64;
        let side = if head == 0 { 2 } else { u64::from(head < word) };
        (side, 3 * if distance < 6 { distance } else { 4 + u64::from(distance.ilog2()) } + side)
    }

    fn with_words(&self, word: usize, head: usize) -> impl Iterator<Item = usize> {
        let ((side, span), d, h) = (Self::span(word, head), self.0[word + 1], self.0[head + 1]);
        let templates: [&[u64]; 7] = [
            &[h.word, d.word, side],
            &[h.word, d.tag, side],
            &[h.tag, d.word, side],
            &[h.word, d.fine_tag, span],
            &[h.fine_tag, d.word, span],
            &[h.tag, d.tag, self.0[word].word, side],
            &[h.tag, d.tag, self.0[head].word, side],
        ];
        std::array::from_fn::<_, 7, _>(|template| hash(template, templates[template])).into_iter()
    }

    fn with_tags(&self, word: usize, head: usize, mut visit: impl FnMut(usize)) {
        let (side, span) = Self::span(word, head);
        let ([before_d, d, after_d], [before_h, h, after_h]) =
            ([0, 1, 2].map(|step| self.0[word + step]), [0, 1, 2].map(|step| self.0[head + step]));
        let between = if head == 0 {
            &self.0[2..=word]
        } else {
            &self.0[word.min(head) + 2..=word.max(head)]
        };
        let count = |tag| between.iter().filter(|token| token.tag == tag).count().min(3) as u64;
        let templates: [&[u64]; 13] = [
            &[span],
            &[h.tag, d.tag, span],
            &[h.fine_tag, d.fine_tag, span],
            &[h.fine_tag, d.fine_tag, side],
            &[h.tag, d.tag, count(h.tag), count(d.tag), side],
            &[h.tag, d.tag, after_h.tag, before_d.tag, side],
            &[h.tag, d.tag, before_h.tag, before_d.tag, side],
            &[h.tag, d.tag, after_h.tag, after_d.tag, side],
            &[h.tag, d.tag, before_h.tag, after_d.tag, side],
            &[h.fine_tag, d.tag, before_h.fine_tag, side],
            &[h.fine_tag, d.tag, after_h.fine_tag, side],
            &[h.tag, d.fine_tag, before_d.fine_tag, side],
            &[h.tag, d.fine_tag, after_d.fine_tag, side],
        ];
        templates.iter().enumerate().for_each(|(template, values)| visit(hash(template, values)));
        let mut seen = Vec::new();
        for token in between {
            if !seen.contains(&token.tag) {
                seen.push(token.tag);
                visit(hash(templates.len(), &[h.tag, d.tag, token.tag, side]));
            }
        }
    }
}

impl ArcFeatures {
    pub fn new(train: &[Sentence]) -> Self {
        let words: usize = train.iter().map(|sentence| sentence.heads.len()).sum();
        let tag_features = (8 * words).next_power_of_two().min(MAX_TAG_FEATURES);
        let word_features = vec![0; (SLOTS_PER_WORD * words).next_power_of_two()];
        let mut features = Self { tag_features, word_features, len: tag_features };
        for sentence in train {
            let padded = Padded::new(sentence);
            for hash in
                (1..).zip(&sentence.heads).flat_map(|(word, &head)| padded.with_words(word, head))
            {
                let slot = features.slot(hash);
                if features.word_features[slot] == 0 {
                    features.word_features[slot] = features.len as u32;
                    features.len += 1;
                }
            }
        }
        features
    }

    fn slot(&self, hash: usize) -> usize {
        hash & (self.word_features.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// A row for each word and head, in the order of the oracle's parts.
    pub fn examples(
        &self,
        sentences: &[Sentence],
    ) -> Result<Vec<Example<SparseRows, DependencyTree>>> {
        let example = |sentence: &Sentence| {
            let tree = DependencyTree::new(sentence.heads.len())?;
            Ok(Example::new(self.rows(sentence)?, tree, sentence.heads.clone()))
        };
        sentences.par_iter().map(example).collect()
    }

    fn rows(&self, sentence: &Sentence) -> Result<SparseRows> {
        let (padded, len) = (Padded::new(sentence), sentence.heads.len());
        let (mut rows, mut row) = (SparseRows::new(), Vec::new());
        for (word, head) in (1..=len).flat_map(|word| (0..=len).map(move |head| (word, head))) {
            if word != head {
                let known = padded
                    .with_words(word, head)
                    .map(|hash| self.word_features[self.slot(hash)] as usize);
                row.extend(known.filter(|&feature| feature != 0));
                padded.with_tags(word, head, |hash| row.push(hash & (self.tag_features - 1)));
            }
            rows.push_row(row.drain(..).map(|feature| (feature, 1.0)))?;
        }
        Ok(rows)
    }
}

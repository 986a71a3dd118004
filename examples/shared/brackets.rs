//! Constituency trees, and the features of a span after Hall, Durrett and Klein (2014).

use std::ops::Range;
use std::path::Path;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;

use super::lines;
use super::numbering::{key, keys};

/// A span, with the labels of all nodes over it from the lowest up.
pub type Bracket = (Range<usize>, Vec<String>);

#[derive(Default)]
pub struct Tree {
    tokens: Vec<Token>,
    /// Without the root and the tags.
    pub brackets: Vec<Bracket>,
}

#[derive(Clone, Copy, Default)]
struct Token {
    word: u64,
    ending: u64,
    tag: u64,
    /// The tag's first letter, which tells nouns, verbs and so on apart.
    class: u8,
}

/// A span's shape has at most this many classes from each end.
const SHAPE: usize = 3;

impl Tree {
    fn parse(line: &str) -> Option<Self> {
        let (mut tree, mut open, spaced) =
            (Self::default(), Vec::new(), line.replace('(', " ( ").replace(')', " ) "));
        let mut rest = &Vec::from_iter(spaced.split_ascii_whitespace())[..];
        while !rest.is_empty() {
            rest = match *rest {
                ["(", tag, word, ")", ref rest @ ..] if tag != "(" => {
                    let word = word.to_lowercase();
                    let ending = key(0, Vec::from_iter(word.chars().rev().take(3)));
                    tree.tokens.push(Token {
                        word: key(0, word),
                        ending,
                        tag: key(0, tag),
                        class: tag.as_bytes()[0],
                    });
                    rest
                }
                ["(", label, ref after @ ..] => {
                    open.push((tree.len(), label));
                    if label == "(" { &rest[1..] } else { after }
                }
                [")", ref rest @ ..] => {
                    let ((start, label), end) = (open.pop()?, tree.len());
                    match tree.brackets.last_mut() {
                        _ if open.is_empty() || start == end => {}
                        Some((span, labels)) if *span == (start..end) => labels.push(label.into()),
                        _ => tree.brackets.push((start..end, vec![label.into()])),
                    }
                    rest
                }
                _ => return None,
            };
        }
        (open.is_empty() && tree.len() > 0).then_some(tree)
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// By their start and then by their end.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.len()).flat_map(|start| (start + 1..=self.len()).map(move |end| start..end))
    }

    pub fn keys(&self, span: Range<usize>) -> Vec<u64> {
        let at = |place: usize, offset| {
            place
                .checked_add_signed(offset)
                .and_then(|t| self.tokens.get(t))
                .copied()
                .unwrap_or_default()
        };
        let [earlier, before, first, second] = [-2, -1, 0, 1].map(|offset| at(span.start, offset));
        let [late, last, after, later] = [-2, -1, 0, 1].map(|offset| at(span.end, offset));
        let inside = &self.tokens[span.clone()];
        let len = if span.len() < 6 { span.len() } else { 4 + span.len().ilog2() as usize };
        let (short, outer, inner) = (len.min(3), (before.tag, after.tag), (first.tag, last.tag));
        let count = |class| inside.iter().filter(|token| token.class == class).count();
        let [verbs, commas, links, places] =
            [b'V', b',', b'C', b'I'].map(|class| count(class).min(2));
        let mut shape = Vec::from_iter(inside.iter().map(|token| token.class));
        shape.dedup();
        shape.drain(
            SHAPE.min(shape.len())..shape.len().saturating_sub(SHAPE).max(SHAPE.min(shape.len())),
        );
        let tags = Vec::from_iter(inside.iter().take(6).map(|token| token.tag));
        let has_verb = |tokens: &[Token]| tokens.iter().any(|token| token.class == b'V');
        let around = [&self.tokens[..span.start], &self.tokens[span.end..]].map(has_verb);
        let next_verb = inside.iter().find(|token| token.class == b'V').map(|verb| verb.tag);
        keys![
            len,
            (len, first.tag),
            (len, last.tag),
            (len, before.tag),
            (len, after.tag),
            (short, inner),
            (short, outer),
            (short, before.tag, first.tag),
            (short, last.tag, after.tag),
            (short, first.tag, after.tag),
            (short, before.tag, last.tag),
            (inner, before.tag),
            (inner, after.tag),
            (outer, first.tag),
            (outer, last.tag),
            (short, inner, outer),
            (short, earlier.tag, before.tag, first.tag),
            (short, before.tag, first.tag, second.tag),
            (short, late.tag, last.tag, after.tag),
            (short, last.tag, after.tag, later.tag),
            (short, first.word),
            (short, last.word),
            (short, before.word),
            (short, after.word),
            (first.word, before.tag),
            (first.word, after.tag),
            (before.word, first.tag),
            (before.word, after.tag),
            (after.word, last.tag),
            (after.word, first.tag),
            (after.word, before.tag),
            (last.word, after.tag),
            (before.word, first.word),
            (last.word, after.word),
            (short, last.ending, after.class),
            (&shape, len > 5),
            (&shape, before.class),
            (&shape, after.class),
            (len, &tags),
            (len, &tags, outer),
            (first.tag, verbs, commas, links, places),
            (before.tag, after.class, verbs, commas, links),
            (first.tag, after.class, next_verb, around),
            (before.class, first.class, next_verb, around),
            (count(b'-') % 2, first.class == b'-', last.class == b'-'),
        ]
        .to_vec()
    }
}

/// One bracketed tree a line, with a root node and a tag over each word.
pub fn read(path: &Path) -> Result<Vec<Tree>> {
    lines::read(path, |fields| {
        Tree::parse(&fields.join(" ")).ok_or("this is not one bracketed tree".into())
    })
}

pub fn generate(count: usize, seed: u64) -> Vec<Tree> {
    fn phrase(random: &mut impl Rng) -> String {
        let noun =
            format!("(NP (DT the) {}(NN cat))", "(JJ old) ".repeat(random.random_range(0..3)));
        if random.random_bool(0.3) {
            format!("(NP {noun} (PP (IN of) {}))", phrase(random))
        } else {
            noun
        }
    }
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let sentence = |_| {
        let object = if random.random() { phrase(random) } else { String::new() };
        Tree::parse(&format!("(ROOT (S {} (VP (VBZ sees) {object})))", phrase(random)))
    };
    (0..count).filter_map(sentence).collect()
}

//! The built-in features of a token.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::Sentence;
use super::strings::Strings;

/// Names this set of features in a model file. Any change to them needs a new number, and the old
/// set must stay for the models that use it.
pub(crate) const FEATURE_SET: u32 = 1;

/// The farthest that a template looks. Outside the sentence it sees nothing, which no token looks like.
const REACH: usize = 2;

/// The longest prefix or suffix, in characters.
const AFFIX: usize = 4;

/// A way of looking at a token.
#[derive(Clone, Copy)]
enum View {
    Word,
    Lower,
    Shape,
    Prefix(usize),
    Suffix(usize),
    /// Each further column in turn.
    Column,
}
use View::{Column, Lower, Prefix, Shape, Suffix, Word};

impl View {
    /// Its place among a token's spans. Column 0 is the word.
    #[inline(always)]
    fn slot(self, column: usize) -> usize {
        match self {
            Lower => 0,
            Shape => 1,
            Prefix(chars) => 1 + chars,
            Suffix(chars) => 1 + AFFIX + chars,
            Word => 2 + 2 * AFFIX,
            Column => 2 + 2 * AFFIX + column,
        }
    }
}

/// A feature's name, and the views at offsets from the token that it joins.
type Template = (&'static str, &'static [(View, isize)]);

const WORD_TEMPLATES: &[Template] = &[
    ("w[0]", &[(Word, 0)]),
    ("l[-2]", &[(Lower, -2)]),
    ("l[-1]", &[(Lower, -1)]),
    ("l[0]", &[(Lower, 0)]),
    ("l[1]", &[(Lower, 1)]),
    ("l[2]", &[(Lower, 2)]),
    ("l[-1..0]", &[(Lower, -1), (Lower, 0)]),
    ("l[0..1]", &[(Lower, 0), (Lower, 1)]),
    ("s[-1]", &[(Shape, -1)]),
    ("s[0]", &[(Shape, 0)]),
    ("s[1]", &[(Shape, 1)]),
    ("s[-1..1]", &[(Shape, -1), (Shape, 0), (Shape, 1)]),
    ("pre1", &[(Prefix(1), 0)]),
    ("pre2", &[(Prefix(2), 0)]),
    ("pre3", &[(Prefix(3), 0)]),
    ("pre4", &[(Prefix(4), 0)]),
    ("suf1", &[(Suffix(1), 0)]),
    ("suf2", &[(Suffix(2), 0)]),
    ("suf3", &[(Suffix(3), 0)]),
    ("suf4", &[(Suffix(4), 0)]),
    ("suf3[-1]", &[(Suffix(3), -1)]),
    ("suf3[1]", &[(Suffix(3), 1)]),
];

/// Their names get the column's number in front, as in `c1[0]`.
const COLUMN_TEMPLATES: &[Template] = &[
    ("[-2]", &[(Column, -2)]),
    ("[-1]", &[(Column, -1)]),
    ("[0]", &[(Column, 0)]),
    ("[1]", &[(Column, 1)]),
    ("[2]", &[(Column, 2)]),
    ("[-2..-1]", &[(Column, -2), (Column, -1)]),
    ("[-1..0]", &[(Column, -1), (Column, 0)]),
    ("[0..1]", &[(Column, 0), (Column, 1)]),
    ("[1..2]", &[(Column, 1), (Column, 2)]),
    ("[-2..0]", &[(Column, -2), (Column, -1), (Column, 0)]),
    ("[-1..1]", &[(Column, -1), (Column, 0), (Column, 1)]),
    ("[0..2]", &[(Column, 0), (Column, 1), (Column, 2)]),
    ("[-1]l[0]", &[(Column, -1), (Lower, 0)]),
    ("[1]l[0]", &[(Column, 1), (Lower, 0)]),
    ("[0]l[-1]", &[(Column, 0), (Lower, -1)]),
    ("[0]l[0]", &[(Column, 0), (Lower, 0)]),
];

/// Text is copied in blocks of this many bytes, which takes one instruction and no branch.
const BLOCK: usize = 16;

/// A fixed text and then one view. A token's names are a list of these.
#[derive(Clone)]
struct Piece {
    text: [u8; BLOCK],
    text_len: usize,
    /// The view's place among the spans, from those of the token [`REACH`] before.
    span: usize,
    ends_name: bool,
}

fn plan(columns: usize) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for column in 0..columns {
        let tag = if column == 0 { String::new() } else { format!("c{column}") };
        for (name, views) in if column == 0 { WORD_TEMPLATES } else { COLUMN_TEMPLATES } {
            for (position, &(view, offset)) in views.iter().enumerate() {
                let fixed = if position == 0 { format!("{tag}{name}=") } else { "|".into() };
                let token = REACH.wrapping_add_signed(offset);
                pieces.push(Piece {
                    text: std::array::from_fn(|place| *fixed.as_bytes().get(place).unwrap_or(&0)),
                    // That holds the number of any column below a million.
                    text_len: fixed.len().min(BLOCK),
                    span: token * Column.slot(columns) + view.slot(column),
                    ends_name: position + 1 == views.len(),
                });
            }
        }
    }
    pieces
}

pub(super) struct Extractor {
    /// The text of every view, and then a block of padding.
    text: String,
    /// Where each token's views lie in the text, with empty tokens on both sides.
    spans: Vec<Range<usize>>,
    spans_per_token: usize,
    pieces: Cow<'static, [Piece]>,
    /// One token's names, and where they end.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Extractor {
    /// `sentence` has columns and at least one token.
    pub fn new(sentence: &Sentence) -> Self {
        static PLANS: [OnceLock<Vec<Piece>>; 16] = [const { OnceLock::new() }; 16];
        let (columns, fields) = (sentence.num_columns(), &sentence.fields);
        let spans_per_token = Column.slot(columns);
        let mut text = String::with_capacity(3 * fields.text().len() + BLOCK);
        text.push_str(fields.text());
        let mut spans = vec![0..0; (sentence.len() + 2 * REACH) * spans_per_token];
        let tokens = spans.chunks_exact_mut(spans_per_token).skip(REACH);
        for (token, spans) in (0..sentence.len()).zip(tokens) {
            write_views(fields.get(token * columns), &mut text, spans);
            for column in 0..columns {
                spans[Column.slot(column)] = fields.span(token * columns + column);
            }
        }
        text.extend([' '; BLOCK]);
        let pieces: Cow<[Piece]> = match PLANS.get(columns) {
            Some(known) => known.get_or_init(|| plan(columns)).into(),
            None => plan(columns).into(),
        };
        let (bytes, ends) = (vec![0; 2 * BLOCK * pieces.len()], vec![0; pieces.len()]);
        Self { text, spans, spans_per_token, pieces, bytes, ends }
    }

    /// Adds the names of a token's features to `names`.
    pub fn extract(&mut self, token: usize, names: &mut Strings) {
        let (spans, text) = (&self.spans[token * self.spans_per_token..], self.text.as_bytes());
        let (mut bytes, ends) = (std::mem::take(&mut self.bytes), &mut self.ends[..]);
        let (mut len, mut count) = (0, 0);
        for piece in self.pieces.iter() {
            bytes[len..][..BLOCK].copy_from_slice(&piece.text);
            len += piece.text_len;
            let span = spans[piece.span].clone();
            if span.len() <= BLOCK {
                bytes[len..][..BLOCK].copy_from_slice(&text[span.start..][..BLOCK]);
            } else {
                bytes.resize(len + span.len() + 2 * BLOCK * self.pieces.len(), 0);
                bytes[len..][..span.len()].copy_from_slice(&text[span.clone()]);
            }
            len += span.len();
            ends[count] = len;
            count += usize::from(piece.ends_name);
        }
        names.push("bias");
        let joined = str::from_utf8(&bytes[..len]).expect("views are whole characters");
        names.extend(joined, ends[..count].iter().copied());
        self.bytes = bytes;
    }
}

/// Appends the lower-cased word and its shape to `text`, and notes the views of them.
fn write_views(word: &str, text: &mut String, spans: &mut [Range<usize>]) {
    let start = text.len();
    if word.is_ascii() {
        text.push_str(word);
        text[start..].make_ascii_lowercase();
    } else {
        text.extend(word.chars().flat_map(char::to_lowercase));
    }
    let end = text.len();
    let (mut prefix_end, mut suffix_start) = (start, end);
    for chars in 1..=AFFIX {
        prefix_end += text[prefix_end..].chars().next().map_or(0, char::len_utf8);
        suffix_start -= text[start..suffix_start].chars().next_back().map_or(0, char::len_utf8);
        spans[Prefix(chars).slot(0)] = start..prefix_end;
        spans[Suffix(chars).slot(0)] = suffix_start..end;
    }
    append_shape(word, text);
    (spans[Lower.slot(0)], spans[Shape.slot(0)]) = (start..end, end..text.len());
}

/// Each run of capitals, other letters or digits becomes `A`, `a` or `0`: `McCoy-2` is `AaAa-0`.
fn append_shape(word: &str, shape: &mut String) {
    let mut previous = None;
    for character in word.chars() {
        let kind = match character {
            c if c.is_uppercase() => 'A',
            c if c.is_alphabetic() => 'a',
            c if c.is_numeric() => '0',
            other => other,
        };
        if previous.replace(kind) != Some(kind) {
            shape.push(kind);
        }
    }
}

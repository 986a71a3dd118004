//! The built-in features of a token.

use std::io::Write;
use std::ops::Range;

use super::Sentence;
use super::strings::{Joiner, Strings};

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

/// A short text with room behind it, as a [`Joiner`] needs it.
#[derive(Clone, Copy)]
struct Padded([u8; Joiner::PADDING], usize);

/// The start of a feature's name, and the views at offsets from the token that follow it.
type Template = (Padded, &'static [(View, isize)]);

const fn template(name: &str, views: &'static [(View, isize)]) -> Template {
    let mut bytes = [0; Joiner::PADDING];
    bytes.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
    (Padded(bytes, name.len()), views)
}

const WORD_TEMPLATES: &[Template] = &[
    template("bias", &[]),
    template("w[0]=", &[(Word, 0)]),
    template("l[-2]=", &[(Lower, -2)]),
    template("l[-1]=", &[(Lower, -1)]),
    template("l[0]=", &[(Lower, 0)]),
    template("l[1]=", &[(Lower, 1)]),
    template("l[2]=", &[(Lower, 2)]),
    template("l[-1..0]=", &[(Lower, -1), (Lower, 0)]),
    template("l[0..1]=", &[(Lower, 0), (Lower, 1)]),
    template("s[-1]=", &[(Shape, -1)]),
    template("s[0]=", &[(Shape, 0)]),
    template("s[1]=", &[(Shape, 1)]),
    template("s[-1..1]=", &[(Shape, -1), (Shape, 0), (Shape, 1)]),
    template("pre1=", &[(Prefix(1), 0)]),
    template("pre2=", &[(Prefix(2), 0)]),
    template("pre3=", &[(Prefix(3), 0)]),
    template("pre4=", &[(Prefix(4), 0)]),
    template("suf1=", &[(Suffix(1), 0)]),
    template("suf2=", &[(Suffix(2), 0)]),
    template("suf3=", &[(Suffix(3), 0)]),
    template("suf4=", &[(Suffix(4), 0)]),
    template("suf3[-1]=", &[(Suffix(3), -1)]),
    template("suf3[1]=", &[(Suffix(3), 1)]),
];

/// Their names get the column's number in front, as in `c1[0]`.
const COLUMN_TEMPLATES: &[Template] = &[
    template("[-2]=", &[(Column, -2)]),
    template("[-1]=", &[(Column, -1)]),
    template("[0]=", &[(Column, 0)]),
    template("[1]=", &[(Column, 1)]),
    template("[2]=", &[(Column, 2)]),
    template("[-2..-1]=", &[(Column, -2), (Column, -1)]),
    template("[-1..0]=", &[(Column, -1), (Column, 0)]),
    template("[0..1]=", &[(Column, 0), (Column, 1)]),
    template("[1..2]=", &[(Column, 1), (Column, 2)]),
    template("[-2..0]=", &[(Column, -2), (Column, -1), (Column, 0)]),
    template("[-1..1]=", &[(Column, -1), (Column, 0), (Column, 1)]),
    template("[0..2]=", &[(Column, 0), (Column, 1), (Column, 2)]),
    template("[-1]l[0]=", &[(Column, -1), (Lower, 0)]),
    template("[1]l[0]=", &[(Column, 1), (Lower, 0)]),
    template("[0]l[-1]=", &[(Column, 0), (Lower, -1)]),
    template("[0]l[0]=", &[(Column, 0), (Lower, 0)]),
];

pub(super) struct Extractor {
    /// The text of every view, and then padding.
    text: String,
    /// Where each token's views lie in the text, with empty tokens on both sides.
    spans: Vec<Range<usize>>,
    spans_per_token: usize,
    /// The start of each feature's name, and which of `pieces` follow it.
    names: Vec<(Padded, Range<usize>)>,
    /// Places among the spans, from those of the token [`REACH`] before.
    pieces: Vec<usize>,
    joiner: Joiner,
}

impl Extractor {
    /// `sentence` has columns and at least one token.
    pub fn new(sentence: &Sentence) -> Self {
        let (columns, fields) = (sentence.num_columns(), &sentence.fields);
        let spans_per_token = Column.slot(columns);
        let mut text = String::with_capacity(3 * fields.text().len() + Joiner::PADDING);
        text.push_str(fields.text());
        let mut spans = vec![0..0; (sentence.len() + 2 * REACH) * spans_per_token];
        let tokens = spans.chunks_exact_mut(spans_per_token).skip(REACH);
        for (token, spans) in (0..sentence.len()).zip(tokens) {
            write_views(fields.get(token * columns), &mut text, spans);
            for column in 0..columns {
                spans[Column.slot(column)] = fields.span(token * columns + column);
            }
        }
        text.extend([' '; Joiner::PADDING]);

        let (mut names, mut pieces) = (Vec::with_capacity(64), Vec::with_capacity(128));
        let mut add = |name: Padded, views: &[(View, isize)], column: usize| {
            names.push((name, pieces.len()..pieces.len() + views.len()));
            pieces.extend(views.iter().map(|&(view, offset)| {
                REACH.wrapping_add_signed(offset) * spans_per_token + view.slot(column)
            }));
        };
        WORD_TEMPLATES.iter().for_each(|&(name, views)| add(name, views, 0));
        for column in 1..columns {
            let tag = format!("c{column}");
            for (Padded(name, len), views) in COLUMN_TEMPLATES {
                let mut bytes = [0; Joiner::PADDING];
                let mut rest = &mut bytes[..];
                // Even the last of the columns that a file may have fits.
                let _ = rest.write_all(tag.as_bytes()).and(rest.write_all(&name[..*len]));
                let len = Joiner::PADDING - rest.len();
                add(Padded(bytes, len), views, column);
            }
        }
        Self { text, spans, spans_per_token, names, pieces, joiner: Joiner::default() }
    }

    /// Adds the names of a token's features to `names`.
    pub fn extract(&mut self, token: usize, names: &mut Strings) {
        let (spans, joiner) = (&self.spans[token * self.spans_per_token..], &mut self.joiner);
        for (Padded(name, len), pieces) in &self.names {
            joiner.append(name, *len);
            for (position, &piece) in self.pieces[pieces.clone()].iter().enumerate() {
                if position > 0 {
                    joiner.append_byte(b'|');
                }
                let span = &spans[piece];
                joiner.append(&self.text.as_bytes()[span.start..], span.len());
            }
            joiner.end_string();
        }
        joiner.drain_into(names);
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

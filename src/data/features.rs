//! The built-in features of a token.

use super::Sentence;
use super::strings::Strings;

/// Names this set of features in a model file. Any change to them needs a new number, and the old
/// set must stay for the models that use it.
pub(crate) const FEATURE_SET: u32 = 1;

/// What stands in a window outside the sentence. No column is empty, so no token looks like it.
const OUTSIDE: &str = "";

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

pub(super) struct Extractor<'a> {
    tokens: Tokens<'a>,
    column_prefixes: Vec<String>,
    name: String,
}

struct Tokens<'a> {
    sentence: &'a Sentence,
    columns: usize,
    lower: Strings,
    shapes: Strings,
}

impl<'a> Extractor<'a> {
    /// `sentence` has columns and at least one token.
    pub fn new(sentence: &'a Sentence) -> Self {
        let (mut lower, mut shapes) = (Strings::default(), Strings::default());
        for word in sentence.words() {
            lower.push_with(|text| text.extend(word.chars().flat_map(char::to_lowercase)));
            shapes.push_with(|text| append_shape(word, text));
        }
        let columns = sentence.num_columns();
        let column_prefixes = (1..columns).map(|column| format!("c{column}")).collect();
        Self {
            tokens: Tokens { sentence, columns, lower, shapes },
            column_prefixes,
            name: String::new(),
        }
    }

    pub fn extract(&mut self, token: usize, mut visit: impl FnMut(&str)) {
        visit("bias");
        let further_columns =
            self.column_prefixes.iter().map(|prefix| (prefix.as_str(), COLUMN_TEMPLATES));
        for (column, (prefix, templates)) in
            [("", WORD_TEMPLATES)].into_iter().chain(further_columns).enumerate()
        {
            for (name, views) in templates {
                self.name.clear();
                self.name.push_str(prefix);
                self.name.push_str(name);
                for (position, &(view, offset)) in views.iter().enumerate() {
                    self.name.push(if position == 0 { '=' } else { '|' });
                    self.name.push_str(self.tokens.view(
                        view,
                        token.wrapping_add_signed(offset),
                        column,
                    ));
                }
                visit(&self.name);
            }
        }
    }
}

impl Tokens<'_> {
    #[inline]
    fn view(&self, view: View, token: usize, column: usize) -> &str {
        if token >= self.lower.len() {
            return OUTSIDE;
        }
        match view {
            Word => self.sentence.fields.get(token * self.columns),
            Column => self.sentence.fields.get(token * self.columns + column),
            Lower => self.lower.get(token),
            Shape => self.shapes.get(token),
            Prefix(chars) => {
                let word = self.lower.get(token);
                word.char_indices().nth(chars).map_or(word, |(end, _)| &word[..end])
            }
            Suffix(chars) => {
                let word = self.lower.get(token);
                word.char_indices().nth_back(chars - 1).map_or(word, |(start, _)| &word[start..])
            }
        }
    }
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

//! The built-in features of a token.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::names::{Key, Names, SHORT};
use crate::data::Items;

/// A set of built-in features, by its number in a model file. Any change needs a new one, and the
/// old sets must stay for the models that use them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FeatureSet {
    First = 1,
    /// The first set, plus [`SECOND_TEMPLATES`].
    #[default]
    Second = 2,
}

impl FeatureSet {
    pub fn numbered(number: u32) -> Option<Self> {
        [Self::First, Self::Second].into_iter().find(|&set| set as u32 == number)
    }

    /// Whether only the second set has the feature of this name.
    pub fn is_added_by_second(name: &str) -> bool {
        let template = name.split_once('=').map(|(template, _)| template);
        SECOND_TEMPLATES.iter().any(|(added, _)| Some(*added) == template)
    }
}

/// How many tokens a template may look to either side. Past the ends of the sentence, it sees empty
/// text.
pub(super) const REACH: usize = 2;

/// The longest prefix or suffix, in characters.
const AFFIX: usize = 4;

/// The number of views that are derived from a word: its lower case, its shape and its affixes.
pub(super) const WORD_VIEWS: usize = 2 + 2 * AFFIX;

/// A text derived from a token. A feature's name joins up to three views.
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
    /// The index of this view among a token's spans. Column 0 is the word.
    #[inline(always)]
    fn slot(self, column: usize) -> usize {
        match self {
            Lower => 0,
            Shape => 1,
            Prefix(chars) => 1 + chars,
            Suffix(chars) => 1 + AFFIX + chars,
            Word => WORD_VIEWS,
            Column => WORD_VIEWS + column,
        }
    }
}

/// A feature's name, and the views at offsets from the token that it joins.
type BuiltInTemplate = (&'static str, &'static [(View, isize)]);

const WORD_TEMPLATES: &[BuiltInTemplate] = &[
    ("bias", &[]),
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

/// What the second set adds for the word.
const SECOND_TEMPLATES: &[BuiltInTemplate] = &[
    ("s[-2]", &[(Shape, -2)]),
    ("s[2]", &[(Shape, 2)]),
    ("s[-1..0]", &[(Shape, -1), (Shape, 0)]),
    ("s[0..1]", &[(Shape, 0), (Shape, 1)]),
    ("w[-1]", &[(Word, -1)]),
    ("w[1]", &[(Word, 1)]),
];

/// The templates of each further column. Their names start with the column's number, as in `c1[0]`.
const COLUMN_TEMPLATES: &[BuiltInTemplate] = &[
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

/// A view of up to this many bytes is copied as one block, without a branch on its length.
const BLOCK: usize = 16;

/// Mask n keeps the first n bytes of a block.
const MASKS: [u128; BLOCK + 1] = {
    let (mut masks, mut len) = ([0; BLOCK + 1], 1);
    while len <= BLOCK {
        masks[len] = masks[len - 1] << 8 | 0xff;
        len += 1;
    }
    masks
};

/// How to write one name: a fixed start, and then views with `|` between them.
#[derive(Clone)]
pub(super) struct Recipe {
    pub start: String,
    /// `start`, padded with zeros.
    padded: Key,
    /// Each view's index among the spans, counted from the first span of the token [`REACH`]
    /// before.
    pub views: Vec<usize>,
}

pub(super) fn recipes(set: FeatureSet, columns: usize) -> Vec<Recipe> {
    let recipe = |column: usize, (name, views): &BuiltInTemplate| {
        let tag = if column == 0 { String::new() } else { format!("c{column}") };
        let start = format!("{tag}{name}{}", if views.is_empty() { "" } else { "=" });
        let place = |&(view, offset): &(View, isize)| {
            REACH.wrapping_add_signed(offset) * Column.slot(columns) + view.slot(column)
        };
        let padded = std::array::from_fn(|byte| *start.as_bytes().get(byte).unwrap_or(&0));
        Recipe { start, padded, views: views.iter().map(place).collect() }
    };
    let added = if set == FeatureSet::Second { SECOND_TEMPLATES } else { &[] };
    let of_word = WORD_TEMPLATES.iter().chain(added).map(|template| recipe(0, template));
    let of_column = |column| COLUMN_TEMPLATES.iter().map(move |template| recipe(column, template));
    of_word.chain((1..columns).flat_map(of_column)).collect()
}

pub(super) struct Extractor {
    /// The text of every view, and then a block of padding.
    text: String,
    /// Where each token's views lie in the text, with empty tokens on both sides.
    spans: Vec<Range<usize>>,
    spans_per_token: usize,
    recipes: Cow<'static, [Recipe]>,
}

impl Extractor {
    /// `items` must have columns, and at least one token.
    pub fn new(set: FeatureSet, items: &Items) -> Self {
        static KNOWN: [OnceLock<Vec<Recipe>>; 32] = [const { OnceLock::new() }; 32];
        let (columns, fields) = (items.num_columns(), &items.fields);
        let spans_per_token = Column.slot(columns);
        let mut text = String::with_capacity(3 * fields.text().len() + BLOCK);
        text.push_str(fields.text());
        let mut spans = vec![0..0; (items.len() + 2 * REACH) * spans_per_token];
        let tokens = spans.chunks_exact_mut(spans_per_token).skip(REACH);
        for (token, spans) in (0..items.len()).zip(tokens) {
            write_views(fields.get(token * columns), &mut text, spans);
            for column in 0..columns {
                spans[Column.slot(column)] = fields.span(token * columns + column);
            }
        }
        text.extend([' '; BLOCK]);
        let recipes = match KNOWN.get(2 * columns + usize::from(set == FeatureSet::Second)) {
            Some(known) => known.get_or_init(|| recipes(set, columns)).into(),
            None => recipes(set, columns).into(),
        };
        Self { text, spans, spans_per_token, recipes }
    }

    /// Adds the names of a token's features to `names`.
    pub fn extract(&self, token: usize, names: &mut Names) {
        let (spans, first) = (&self.spans[token * self.spans_per_token..], names.len());
        // Copying a block may write zeros into the next key, so a spare key follows the last.
        names.keys.resize(first + self.recipes.len() + 1, Key::default());
        let (text, keys) = (self.text.as_bytes(), &mut names.keys[first..]);
        // Long names are added after this loop, because adding one would borrow `names` again.
        let mut long = Vec::new();
        for (index, recipe) in self.recipes.iter().enumerate() {
            if recipe.write_key(text, spans, keys[index..index + 2].as_flattened_mut()).is_none() {
                long.push(index);
            }
        }
        names.keys.pop();
        for index in long {
            let Recipe { start, views, .. } = &self.recipes[index];
            let views = views.iter().map(|&view| &self.text[spans[view].clone()]);
            names.keys[first + index] =
                names.adopt(&(start.clone() + &Vec::from_iter(views).join("|")));
        }
    }
}

impl Recipe {
    /// Writes the feature's key to `room`. `None` if the name or one of its views is too long for
    /// that.
    #[inline(always)]
    fn write_key(&self, text: &[u8], spans: &[Range<usize>], room: &mut [u8]) -> Option<()> {
        room[..=SHORT].copy_from_slice(&self.padded);
        let mut len = self.start.len();
        for (position, &view) in self.views.iter().enumerate() {
            if position > 0 {
                *room.get_mut(len)? = b'|';
                len += 1;
            }
            let Range { start, end } = *spans.get(view)?;
            let block = u128::from_le_bytes(*text.get(start..)?.first_chunk()?);
            *room.get_mut(len..)?.first_chunk_mut()? =
                (block & MASKS.get(end - start)?).to_le_bytes();
            len += end - start;
        }
        room[SHORT] = len as u8;
        (len <= SHORT).then_some(())
    }
}

/// Appends the lower-cased word and its shape to `text`, and records where each derived view lies.
pub(super) fn write_views(word: &str, text: &mut String, spans: &mut [Range<usize>]) {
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

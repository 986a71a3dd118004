//! The form of sentences in memory, as that of the files which their model will read.

use std::collections::HashSet;

use super::examples::EncodedExample;
use crate::data::{Column, Extraction, Format, Layout, Places, Sentence, TableLayout, Vocabulary};
use crate::task::TaskKind;
use crate::task::structure::PAIR_SEPARATOR;
use crate::{Error, Result, check};

/// The layout of one sentence that has items. Fails on what a reader would have refused.
pub(super) fn of(sentence: &Sentence, kind: TaskKind, extraction: &Extraction) -> Result<Layout> {
    let (items, refuse) = (&sentence.items, |cause: &str| Err(Error::Unsupported(cause.into())));
    for &value in items.values.iter().chain(&items.arrays) {
        check::finite("a feature value", value)?;
    }
    let mut layout = Layout { array_width: items.array_width(), ..Layout::of(Format::Crfsuite) };
    if items.has_columns {
        let columns = items.num_columns();
        layout.format = Format::Conll;
        layout.places = Some(Places { total: columns + 1, word: 0, label: columns });
        extraction.template.iter().try_for_each(|template| template.check_columns(columns))?;
    }
    if kind != TaskKind::Sequence && items.has_columns {
        refuse("a row of a table has attributes, not words: use `Sentence::from_bag_of_words`")
    } else if kind != TaskKind::Sequence && items.len() > 1 {
        check::length("items in a row", 1, items.len()).map(|()| layout)
    } else if !items.has_columns && (extraction.template.is_some() || extraction.vectors.is_some())
    {
        refuse("a template or word vectors need words, but it has named attributes")
    } else if extraction.has_pairs() && items.fields.text().contains(PAIR_SEPARATOR) {
        refuse("under a `B` template that reads the input, no column may hold a TAB")
    } else if !layout.is_possible() {
        refuse("it has more columns than a model can read")
    } else {
        Ok(layout)
    }
}

pub(super) fn check_same(first: &Layout, other: &Layout) -> Result<()> {
    if first.format != other.format {
        return Err(Error::Unsupported(
            "either all sentences have words, or all have named attributes".into(),
        ));
    }
    check::length("columns", first.num_inputs(), other.num_inputs())?;
    check::length("numbers in each row of the array", first.array_width, other.array_width)
}

/// LIBSVM if every attribute is an index, and otherwise CSV.
pub(super) fn of_table(
    kind: TaskKind,
    attributes: &Vocabulary,
    rows: &[EncodedExample],
    array_width: usize,
) -> Layout {
    let mut is_indicator = vec![true; attributes.len()];
    for (attribute, value) in rows.iter().flat_map(|row| row.features.entries(0)) {
        is_indicator[attribute] &= value == 1.0;
    }
    let is_named = |(name, _): &(&str, bool)| array_width == 0 || !name.starts_with("array[");
    let named = Vec::from_iter(attributes.names().zip(is_indicator).filter(is_named));
    let is_index = |name: &str| name.parse::<u64>().is_ok_and(|index| index.to_string() == name);
    if named.iter().all(|(name, _)| is_index(name)) {
        return Layout { array_width, ..Layout::of(Format::Libsvm) };
    }
    let (mut features, mut seen) = (Vec::new(), HashSet::new());
    for (name, is_indicator) in named {
        let (name, is_numeric) = match name.split_once('=') {
            Some((column, _)) if is_indicator => (column, false),
            _ => (name, true),
        };
        if seen.insert((name, is_numeric)) {
            features.push(Column { name: name.into(), is_numeric });
        }
    }
    let mut label = String::from("label");
    while features.iter().any(|column| column.name == label) {
        label.push('_');
    }
    let table = TableLayout { label, features, has_label_sets: kind == TaskKind::Multilabel };
    Layout { table: Some(table), array_width, ..Layout::of(Format::Csv) }
}

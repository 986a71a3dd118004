//! Infers a file layout from sentences in memory, so that their model can read files too.

use std::collections::HashSet;

use super::encoded::EncodedExample;
use super::examples::Corpus;
use crate::data::{
    Column, Extraction, Format, LabelCells, Layout, Places, Sentence, TableLayout, Vocabulary,
    without_zero_decimals,
};
use crate::task::structure::PAIR_SEPARATOR;
use crate::task::{Predictor, TaskKind};
use crate::{Error, Result, check};

/// The layout of one sentence that has items. Fails on what a reader would have refused.
pub(super) fn of(sentence: &Sentence, kind: TaskKind, extraction: &Extraction) -> Result<Layout> {
    let (items, refuse) = (&sentence.items, |cause: &str| Err(Error::InvalidInput(cause.into())));
    for &value in items.values.iter().chain(&items.arrays) {
        check::finite("a feature value", value)?;
    }
    let mut layout = Layout { array_width: items.array_width(), ..Layout::of(Format::Crfsuite) };
    if items.has_columns {
        let columns = items.num_columns();
        layout.format = Format::Conll;
        layout.places = Some(Places::of_inputs(columns));
        extraction.template.iter().try_for_each(|template| template.check_columns(columns))?;
    }
    if kind != TaskKind::Sequence {
        // Repeated names will be added up.
        check::finite("the size of the row", items.values.iter().map(|value| value.abs()).sum())?;
    }
    if sentence.labels().len() == 0 {
        refuse("it has no labels")
    } else if kind != TaskKind::Sequence && items.has_columns {
        refuse("a row of a table has attributes, not words: use `Sentence::from_bag_of_words`")
    } else if kind != TaskKind::Sequence && items.len() > 1 {
        check::length("items in a row", 1, items.len()).map(|()| layout)
    } else if !items.has_columns && extraction.needs_words() {
        refuse("a template, a gazetteer or word vectors need words, but it has named attributes")
    } else if extraction.has_pairs() && items.fields.text().contains(PAIR_SEPARATOR) {
        refuse("under a `B` template that reads the input, no column may hold a TAB")
    } else if !layout.is_possible() {
        refuse("it has more columns than a model can read")
    } else {
        Ok(layout)
    }
}

pub(super) fn check_same(first: &Layout, other: &Layout) -> Result<()> {
    if first.has_columns() != other.has_columns() {
        return Err(Error::InvalidInput(
            "either all sentences have words, or all have named attributes".into(),
        ));
    }
    check::length("columns", first.num_inputs(), other.num_inputs())?;
    check::length("numbers in each row of the array", first.array_width, other.array_width)
}

/// Infers a table's columns from attribute names. Attributes `name=text` make one categorical
/// column if their values are 1 and no row has two of them. Every other attribute is a numeric
/// column.
pub(super) fn columns(
    attributes: &Vocabulary,
    rows: &[EncodedExample],
    array_width: usize,
) -> Vec<Column> {
    let column_of = |name| {
        let (column, text) = str::split_once(name, '=')?;
        (column.ends_with(char::is_alphanumeric) && text == text.trim()).then_some(column)
    };
    let of_attribute: Vec<Option<&str>> = attributes.names().map(column_of).collect();
    let mut are_not_texts = HashSet::new();
    for row in rows {
        let mut in_row = HashSet::new();
        for (attribute, value) in row.features.entries(0) {
            are_not_texts.extend(
                of_attribute[attribute].filter(|&column| value != 1.0 || !in_row.insert(column)),
            );
        }
    }
    let named = attributes
        .names()
        .zip(of_attribute)
        .filter(|(name, _)| array_width == 0 || !name.starts_with("array["));
    let column = |(name, column): (&str, Option<&str>)| match column {
        Some(column) if !are_not_texts.contains(column) => Column::new(column, false),
        _ => Column::new(name, true),
    };
    named.map(column).collect()
}

/// The layout of rows from memory: LIBSVM if that format can hold all names and labels unchanged,
/// and otherwise CSV. With a `label_name` it is always CSV.
pub(super) fn of_table(
    kind: TaskKind,
    mut features: Vec<Column>,
    labels: &[&str],
    array_width: usize,
    label_name: Option<&str>,
) -> Layout {
    let is_integer =
        |text: &str| text.parse::<i64>().is_ok_and(|integer| integer.to_string() == text);
    let is_word = |text: &str| text.parse::<f64>().is_err() && !text.contains([' ', ',', ':', '#']);
    let is_index = |column: &Column| {
        column.is_numeric && is_integer(&column.name) && !column.name.starts_with('-')
    };
    if label_name.is_none()
        && features.iter().all(is_index)
        && labels.iter().all(|label| is_integer(label) || is_word(label))
    {
        return Layout { array_width, ..Layout::of(Format::Libsvm) };
    }
    let mut seen = HashSet::new();
    features.retain(|column| seen.insert((column.name.clone(), column.is_numeric)));
    let mut label = label_name.unwrap_or("label").to_owned();
    while features.iter().any(|column| column.name == label) {
        label.push('_');
    }
    let label_cells = match kind {
        TaskKind::Multilabel => Some(LabelCells::Sets),
        _ => labels
            .iter()
            .any(|&label| without_zero_decimals(label) != label)
            .then_some(LabelCells::Verbatim),
    };
    Layout {
        table: Some(TableLayout { label, features, label_cells, extras: Default::default() }),
        array_width,
        ..Layout::of(Format::Csv)
    }
}

/// The layout of `model` after it has learned `corpus`: it reads its old files, plus any new
/// columns.
pub(super) fn continued(corpus: &Corpus, model: &Predictor) -> Result<Layout> {
    check_same(&model.layout, &corpus.layout)?;
    if corpus.kind == TaskKind::Sequence || !model.layout.is_plain() {
        return Ok(model.layout.clone());
    }
    let array_width = model.layout.array_width;
    let columns_of = |layout: &Layout, attributes| {
        layout
            .table
            .as_ref()
            .map_or_else(|| columns(attributes, &[], array_width), |table| table.features.clone())
    };
    let all = [
        columns_of(&model.layout, &model.attributes),
        columns_of(&corpus.layout, &corpus.attributes.names),
    ];
    let labels = Vec::from_iter(model.labels().chain(corpus.labels.names()));
    let label_name = model.layout.table.as_ref().map(|table| &*table.label);
    Ok(of_table(corpus.kind, all.concat(), &labels, array_width, label_name))
}

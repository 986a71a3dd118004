//! Rows of a table in memory, with the features that they would have in a CSV file.

use super::features::ngrams;
use super::{Column, Format, Items, Layout, Sentence};
use crate::named_enum::named_enum;
use crate::{Error, Result, check};

named_enum! {
    /// What a table's column holds.
    ColumnKind {
        /// Numbers. A missing one gets the column's median, and a feature that says so.
        Number = "number",
        /// Names, each of which is a feature.
        Category = "category",
        /// Free text, whose words, pairs of words and pieces of words are features.
        Text = "text",
    }
}

/// One cell of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// For a column of numbers.
    Number(f64),
    /// For any other column.
    Text(&'a str),
    /// For any column.
    Missing,
}

/// The names and kinds of a table's columns. [`row`](Self::row) turns cells into a [`Sentence`].
///
/// ```
/// use structmin::data::{Cell, ColumnKind, Columns};
/// use structmin::task::{CorpusBuilder, Predictor, TaskKind, TrainOptions};
///
/// let columns = Columns::new([("grams", ColumnKind::Number), ("skin", ColumnKind::Category)])?;
/// let mut builder = CorpusBuilder::new(TaskKind::Multiclass).with_columns(&columns)?;
/// for (grams, skin, fruit) in [(150.0, "red", "apple"), (8.0, "red", "cherry"), (170.0, "green", "apple")] {
///     builder.push(&columns.row(&[Cell::Number(grams), Cell::Text(skin)])?.with_labels(&[fruit])?)?;
/// }
/// let classifier = Predictor::fit(builder.build()?, &TrainOptions::new())?;
///
/// // The model's own columns know their medians.
/// let row = classifier.columns().unwrap().row(&[Cell::Missing, Cell::Text("green")])?;
/// assert_eq!(classifier.predict(&row)?.labels, ["apple"]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Columns(pub(crate) Vec<Column>);

impl Columns {
    /// Fails if two columns have the same name.
    pub fn new(columns: impl IntoIterator<Item = (impl Into<String>, ColumnKind)>) -> Result<Self> {
        let column = |(name, kind)| Column {
            has_ngrams: kind == ColumnKind::Text,
            ..Column::new(name, kind == ColumnKind::Number)
        };
        let columns = Vec::from_iter(columns.into_iter().map(column));
        let mut names = std::collections::HashSet::new();
        match columns.iter().find(|column| !names.insert(&column.name)) {
            Some(Column { name, .. }) => {
                Err(Error::InvalidInput(format!("two columns have the name `{name}`")))
            }
            None => Ok(Self(columns)),
        }
    }

    /// The columns that a classifier reads, or `None` if its inputs have no names.
    pub(crate) fn of(layout: &Layout) -> Option<Self> {
        match (&layout.table, layout.only_text()) {
            (Some(table), _) if layout.has_rows() => Some(Self(table.features.clone())),
            (_, text) => Self::new([(text?, ColumnKind::Text)]).ok(),
        }
    }

    /// Each column's name and kind, in the order of a row's cells.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, ColumnKind)> {
        self.0.iter().map(|column| match (column.is_numeric, column.has_ngrams) {
            (true, _) => (&*column.name, ColumnKind::Number),
            (_, true) => (&*column.name, ColumnKind::Text),
            _ => (&*column.name, ColumnKind::Category),
        })
    }

    /// An unlabelled row. Fails unless each column has a cell of its kind, and each number is finite.
    pub fn row(&self, cells: &[Cell]) -> Result<Sentence> {
        check::length("cells", self.0.len(), cells.len())?;
        let mut sentence = Sentence::new(&Layout::of(Format::Crfsuite));
        let items = &mut sentence.items;
        for (column @ Column { name, .. }, &cell) in self.0.iter().zip(cells) {
            let refuse = |cause| Err(Error::InvalidInput(format!("column `{name}`: {cause}")));
            match (column.is_numeric, cell) {
                (true, Cell::Number(value)) if value.is_finite() => {
                    items.push_attribute(name, value)
                }
                (true, Cell::Number(value)) => {
                    return refuse(format!("the value {value} is not finite"));
                }
                (true, Cell::Text(text)) => return refuse(format!("`{text}` is not a number")),
                (true, Cell::Missing) => column.push_missing(items),
                (false, Cell::Number(value)) => {
                    return refuse(format!("expected text, found the number {value}"));
                }
                (false, Cell::Text(text)) => column.push_text(text, items),
                (false, Cell::Missing) => column.push_text("", items),
            }
        }
        items.end_item();
        Ok(sentence)
    }
}

impl Column {
    /// Adds the features of a missing number: an indicator, and the column's median. While training
    /// data is read the median is not known yet, so the corpus adds it later.
    pub(super) fn push_missing(&self, items: &mut Items) {
        items.push_attribute(&self.missing(), 1.0);
        self.typical.iter().for_each(|&value| items.push_attribute(&self.name, value));
    }

    pub(super) fn push_text(&self, text: &str, items: &mut Items) {
        if self.has_ngrams {
            ngrams::push(&self.name, text, items);
        } else {
            items.push_attribute(&format!("{}={text}", self.name), 1.0);
        }
    }
}

//! How to read labelled data.

use std::sync::Arc;

use crate::data::features::extraction::Extraction;
use crate::data::{
    EmptyRecords, FeatureSet, Format, Gazetteer, LabelCells, Layout, Offsets, TableLayout,
    Template, WordVectors,
};
use crate::{Error, Result};

/// Options for [`Reader::with_options`](crate::data::Reader::with_options).
///
/// A column is named by its number, from 1, or in CoNLL-U and CSV also by its name. In JSON lines it is a key.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub(crate) format: Option<Format>,
    pub(crate) word_column: Option<String>,
    pub(crate) label_column: Option<String>,
    pub(crate) label_cells: Option<LabelCells>,
    pub(crate) label_separator: Option<String>,
    pub(crate) extraction: Extraction,
    pub(crate) has_header: Option<bool>,
    pub(crate) has_no_quotes: bool,
    pub(crate) group_column: Option<String>,
    pub(crate) ignored_columns: Vec<String>,
    pub(crate) text_columns: Vec<String>,
    pub(crate) label_names: Vec<String>,
    pub(crate) offsets: Option<Offsets>,
    pub(crate) empty_records: Option<EmptyRecords>,
    /// The layout of the model that is continued. It applies where no option says otherwise.
    pub(crate) earlier: Option<Layout>,
}

impl ReadOptions {
    /// The defaults: a detected format, and the built-in features.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads this format, instead of telling it from the lines.
    #[must_use]
    pub fn with_format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Takes the word from this column. The default is the first, and FORM in CoNLL-U.
    #[must_use]
    pub fn with_word_column(self, column: impl ToString) -> Self {
        Self { word_column: Some(column.to_string()), ..self }
    }

    /// Takes the label from this column. The default is the last, unless the header or the cells
    /// suggest another. In CoNLL-U it is UPOS.
    ///
    /// In CoNLL columns, the inputs run from the word up to the label, or to the end if the label
    /// comes first. In CoNLL-U the word is the only input. In CSV all other columns are. In CoNLL-U,
    /// `misc.name` is the key `name` of that column.
    #[must_use]
    pub fn with_label_column(self, column: impl ToString) -> Self {
        Self { label_column: Some(column.to_string()), ..self }
    }

    /// Says whether a table's first row names its columns, instead of telling it from the rows.
    #[must_use]
    pub fn with_header(self, has_header: bool) -> Self {
        Self { has_header: Some(has_header), ..self }
    }

    /// Reads a table's quotes as text, so that each line is a row.
    #[must_use]
    pub fn without_quotes(self) -> Self {
        Self { has_no_quotes: true, ..self }
    }

    /// Makes a sequence of each run of rows that have the same value in this column. An empty cell
    /// continues the sequence.
    #[must_use]
    pub fn with_group_column(self, column: impl ToString) -> Self {
        Self { group_column: Some(column.to_string()), ..self }
    }

    /// Leaves out this column of a table. Call it once for each column.
    #[must_use]
    pub fn with_ignored_column(mut self, column: impl ToString) -> Self {
        self.ignored_columns.push(column.to_string());
        self
    }

    /// Takes word and character n-grams from this column of a table, however short its texts are.
    #[must_use]
    pub fn with_text_column(mut self, column: impl ToString) -> Self {
        self.text_columns.push(column.to_string());
        self
    }

    /// Reads a table's labels as sets, with this between their members. If it is empty, each cell is
    /// one class, even where it looks like a list.
    #[must_use]
    pub fn with_label_separator(self, separator: impl ToString) -> Self {
        Self { label_separator: Some(separator.to_string()), ..self }
    }

    /// Names the class numbers of JSON lines, from 0.
    #[must_use]
    pub fn with_label_names(self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { label_names: names.into_iter().map(|name| name.to_string()).collect(), ..self }
    }

    /// Says how the offsets of spans count, instead of telling it from their texts and the tokens.
    #[must_use]
    pub fn with_offsets(self, offsets: Offsets) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    /// Says what an empty list of spans or classes means. By default its record is kept, unless
    /// every other record has exactly one class.
    #[must_use]
    pub fn with_empty_records(self, empty: EmptyRecords) -> Self {
        Self { empty_records: Some(empty), ..self }
    }

    pub(crate) fn earlier_table(&self) -> Option<&TableLayout> {
        self.earlier.as_ref()?.table.as_ref()
    }

    /// Whether it has an option that only tables have.
    pub(crate) fn is_for_table(&self) -> bool {
        self.has_header.is_some()
            || self.has_no_quotes
            || self.group_column.is_some()
            || self.label_separator.is_some()
            || !(self.ignored_columns.is_empty() && self.text_columns.is_empty())
    }

    /// Extracts these features from columns, instead of the built-in ones.
    #[must_use]
    pub fn with_template(mut self, template: Template) -> Self {
        self.extraction.template = Some(Arc::new(template));
        self
    }

    /// Adds the matches of this gazetteer to the features of columns. Several gazetteers are
    /// merged.
    #[must_use]
    pub fn with_gazetteer(mut self, gazetteer: Gazetteer) -> Self {
        self.extraction.add_gazetteer(gazetteer);
        self
    }

    /// Takes this set of built-in features: 1, or 2, which has more and is the default.
    pub fn with_feature_set(mut self, number: u32) -> Result<Self> {
        let unknown =
            Error::Parameter { name: "the feature set", value: number.into(), expected: "1 or 2" };
        self.extraction.feature_set = FeatureSet::numbered(number).ok_or(unknown)?;
        Ok(self)
    }

    /// Adds each word's vector to the features of columns.
    #[must_use]
    pub fn with_vectors(mut self, vectors: impl Into<Arc<WordVectors>>) -> Self {
        self.extraction.vectors = Some(vectors.into());
        self
    }
}

//! How to read labelled data.

use std::sync::Arc;

use crate::data::features::extraction::Extraction;
use crate::data::{FeatureSet, Format, Gazetteer, LabelCells, Template, WordVectors};
use crate::{Error, Result};

/// Options for [`Reader::with_options`](crate::data::Reader::with_options).
///
/// A column is named by its number, from 1, or in CoNLL-U and CSV also by its name.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub(crate) format: Option<Format>,
    pub(crate) word_column: Option<String>,
    pub(crate) label_column: Option<String>,
    pub(crate) label_cells: Option<LabelCells>,
    pub(crate) extraction: Extraction,
}

impl ReadOptions {
    /// The defaults: a detected format, and the built-in features.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads this format, instead of telling it from the first lines.
    #[must_use]
    pub fn with_format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Takes the word from this column. The default is the first, and FORM in CoNLL-U.
    #[must_use]
    pub fn with_word_column(self, column: impl ToString) -> Self {
        Self { word_column: Some(column.to_string()), ..self }
    }

    /// Takes the label from this column. The default is the last, and UPOS in CoNLL-U.
    ///
    /// In CoNLL columns, the inputs run from the word up to the label, or to the end if the label
    /// comes first. In CoNLL-U the word is the only input. In CSV all other columns are.
    #[must_use]
    pub fn with_label_column(self, column: impl ToString) -> Self {
        Self { label_column: Some(column.to_string()), ..self }
    }

    /// Extracts these features from columns, instead of the built-in ones.
    #[must_use]
    pub fn with_template(mut self, template: Template) -> Self {
        self.extraction.template = Some(Arc::new(template));
        self
    }

    /// Adds the matches of these lists to the features of columns, beside those of earlier ones.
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

//! File formats, and what a model remembers of its data's.

use serde::{Deserialize, Serialize};

use crate::named_enum::named_enum;

/// Each column has sixteen built-in features.
pub(crate) const MAX_COLUMNS: usize = 4096;

pub(super) const CONLLU_COLUMNS: [&str; 10] =
    ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];

named_enum! {
    /// A file format. LIBSVM and CSV are tables, with one example in a row. The others hold
    /// sequences, with one item on a line.
    Format {
        /// Columns: the word, any others, and the label last.
        Conll = "conll",
        /// The ten columns of Universal Dependencies.
        Conllu = "conllu",
        /// The label, then TAB-separated attributes, each `name` or `name:value`.
        Crfsuite = "crfsuite",
        /// A label or a list of them, then `index:value` pairs.
        Libsvm = "libsvm",
        /// LIBSVM with a `qid:n` after the label, which numbers the sequence.
        SvmHmm = "svm-hmm",
        /// A header, and cells separated by commas, semicolons or TABs.
        Csv = "csv",
    }
}

impl Format {
    pub(crate) fn is_table(self) -> bool {
        matches!(self, Self::Libsvm | Self::Csv)
    }

    /// Whether its tokens are words and other text, from which features are extracted.
    pub(crate) fn has_columns(self) -> bool {
        matches!(self, Self::Conll | Self::Conllu)
    }
}

/// Where the word and the label stood in the training data, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Places {
    pub total: usize,
    pub word: usize,
    pub label: usize,
}

impl Places {
    /// From the word up to the label, or to the end. It is 0 if the places cannot be.
    pub fn num_inputs(self) -> usize {
        match self.word.max(self.label) < self.total.min(MAX_COLUMNS + 1) {
            true if self.label < self.word => self.total - self.word,
            true => self.label - self.word,
            false => 0,
        }
    }
}

/// The columns that a model was trained on. Its input may have them in any order, among others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableLayout {
    pub label: String,
    pub features: Vec<Column>,
    /// Only a corpus from memory sets it. Otherwise a cell is one label, and `5.0` is `5`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_cells: Option<LabelCells>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LabelCells {
    /// One label, as it is written.
    Verbatim,
    /// Any number of those, with commas between them.
    Sets,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    /// A number is the value of the attribute `name`. Other text is the attribute `name=text`.
    pub is_numeric: bool,
}

/// The form of a model's training data, which its input must share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub format: Format,
    pub places: Option<Places>,
    /// Whether only TABs separate columns, so that a word may hold spaces.
    pub tabs: bool,
    /// The columns of a CSV file.
    pub table: Option<TableLayout>,
    /// The numbers for each token that come from an array.
    pub array_width: usize,
}

impl Layout {
    pub fn of(format: Format) -> Self {
        Self { format, places: None, tabs: true, table: None, array_width: 0 }
    }

    /// The columns that features are extracted from.
    pub fn num_inputs(&self) -> usize {
        self.places.map_or(0, |places| {
            places.num_inputs().min(if self.format == Format::Conllu { 1 } else { usize::MAX })
        })
    }

    pub fn label_cells(&self) -> Option<LabelCells> {
        self.table.as_ref()?.label_cells
    }

    /// Whether a reader could have made it.
    pub fn is_possible(&self) -> bool {
        let has_ten = self.places.is_some_and(|places| places.total == CONLLU_COLUMNS.len());
        self.places.is_some() == self.format.has_columns()
            && self
                .places
                .is_none_or(|places| places.num_inputs() > 0 && places.total <= MAX_COLUMNS)
            && (has_ten || self.format != Format::Conllu)
            && self.table.is_some() == (self.format == Format::Csv)
    }

    pub fn check_arrays(&self, width: usize) -> Result<(), String> {
        match (self.array_width, width) {
            (wanted, given) if wanted == given => Ok(()),
            (0, _) => Err("the model was trained without per-token arrays".into()),
            (wanted, 0) => {
                Err(format!("the model needs an array with {wanted} numbers for each token"))
            }
            (wanted, given) => Err(format!(
                "the array has {given} numbers for each token, but the model needs {wanted}"
            )),
        }
    }
}

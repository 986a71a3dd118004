//! File formats, and the layout of its training data that a model remembers.

use serde::{Deserialize, Serialize};

use super::Offsets;
use super::features::ngrams;
use crate::named_enum::named_enum;

/// The most columns of a token. Each adds sixteen built-in features.
pub(crate) const MAX_COLUMNS: usize = 4096;

pub(super) const CONLLU_COLUMNS: [&str; 10] =
    ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];

named_enum! {
    /// A file format. LIBSVM and fastText have one example in a row. CSV and JSON lines hold rows or
    /// sequences, and the others sequences.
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
        /// Cells separated by commas, semicolons or TABs.
        Csv = "csv",
        /// A JSON object on each line: tokens with tags, or a text with spans or classes.
        Jsonl = "jsonl",
        /// A sentence on each line, as `word/TAG` with spaces between.
        Tagged = "tagged",
        /// A text on each line, with its classes as `__label__name`.
        Fasttext = "fasttext",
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
    /// This many inputs, followed by the label.
    pub fn of_inputs(inputs: usize) -> Self {
        Self { total: inputs + 1, word: 0, label: inputs }
    }

    /// The number of columns from the word up to the label, or to the end if the label comes first.
    /// It is 0 if the places are invalid.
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
    /// How a cell is read as labels, for a corpus from memory. With `None`, a cell is one label,
    /// and `5.0` is read as `5`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_cells: Option<LabelCells>,
    #[serde(flatten)]
    pub extras: TableExtras,
}

impl TableLayout {
    /// What stands between the labels of a set, if a cell holds one.
    pub fn separator(&self) -> Option<&str> {
        let given = Some(&*self.extras.label_separator).filter(|given| !given.is_empty());
        given.or((self.label_cells == Some(LabelCells::Sets)).then_some(","))
    }
}

/// What only some tables need.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TableExtras {
    /// The column that groups rows into sequences. If its name is empty, empty rows do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Without a header, the delimiter and the number of columns. Their names count from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headless: Option<(u8, usize)>,
    #[serde(skip_serializing_if = "is_default")]
    pub has_no_quotes: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub ignored: Vec<String>,
    /// What stands between the labels of a set. It is empty if a cell is one label.
    #[serde(skip_serializing_if = "is_default")]
    pub label_separator: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LabelCells {
    /// One label, as it is written.
    Verbatim,
    /// Any number of labels, with commas between them.
    Sets,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    /// A number is the value of the attribute `name`. Other text is the attribute `name=text`.
    pub is_numeric: bool,
    /// Whether its text gives n-grams instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_ngrams: bool,
    /// Whether a numeric column also has cells of text. Those count as missing, and also give
    /// `name=text`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_codes: bool,
    /// The median, which replaces a missing number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub typical: Option<f64>,
}

impl Column {
    pub fn new(name: impl Into<String>, is_numeric: bool) -> Self {
        Self { name: name.into(), is_numeric, has_ngrams: false, has_codes: false, typical: None }
    }

    /// The attribute of a row that lacks its number.
    pub fn missing(&self) -> String {
        format!("{}=missing", self.name)
    }
}

/// What the records of JSON lines hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AnnotationKind {
    Tags,
    Spans,
    Classes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JsonLayout {
    pub annotation: AnnotationKind,
    /// The key of the tokens or the text.
    pub input: String,
    pub label: String,
    /// The names of the class numbers, from 0.
    pub names: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offsets: Offsets,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub empty: Option<EmptyRecords>,
}

impl JsonLayout {
    pub fn new(annotation: AnnotationKind, input: String, label: String) -> Self {
        let (names, offsets) = Default::default();
        Self { annotation, input, label, names, offsets, empty: None }
    }

    /// Whether a text has a set of classes. It does if it may have none.
    fn has_sets(&self) -> bool {
        self.annotation == AnnotationKind::Classes && self.empty == Some(EmptyRecords::Keep)
    }
}

named_enum! {
    /// What becomes of a JSON record whose list of spans or classes is empty.
    EmptyRecords {
        /// It is an example without an entity or a class.
        Keep = "keep",
        /// Nobody has annotated it, so it is left out.
        Skip = "skip",
    }
}

/// One key of a CoNLL-U column such as MISC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LabelKey {
    pub key: String,
    /// The label of a word without the key.
    pub absent: String,
}

/// What only some formats need.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Extras {
    #[serde(skip_serializing_if = "is_default")]
    pub has_comments: bool,
    /// The column names of a variant of CoNLL-U, or of a header above tokens.
    #[serde(skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_key: Option<LabelKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<JsonLayout>,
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
    /// How many numbers each token gets from an array.
    pub array_width: usize,
    #[serde(flatten)]
    pub extras: Extras,
}

impl Layout {
    pub fn of(format: Format) -> Self {
        Self {
            format,
            places: None,
            tabs: true,
            table: None,
            array_width: 0,
            extras: Extras::default(),
        }
    }

    /// The layout of a format whose only input is the word.
    pub fn of_words(format: Format) -> Self {
        Self { places: Some(Places::of_inputs(1)), ..Self::of(format) }
    }

    /// Whether its tokens are words and other text, from which features are extracted.
    pub fn has_columns(&self) -> bool {
        self.places.is_some()
    }

    /// Whether an example is one row, and no sequence.
    pub fn has_rows(&self) -> bool {
        !self.has_columns() && !matches!(self.format, Format::Crfsuite | Format::SvmHmm)
    }

    /// The name of the text, if a row's only input is one.
    pub fn only_text(&self) -> Option<&str> {
        match (self.format, self.table.as_ref().map(|table| &table.features[..])) {
            (_, Some([column])) if column.has_ngrams => Some(&column.name),
            (Format::Fasttext | Format::Jsonl, _) if self.has_rows() => Some(ngrams::TEXT),
            _ => None,
        }
    }

    /// Whether the layout needs none of the extras, and has no columns of text n-grams.
    pub fn is_plain(&self) -> bool {
        let is_plain = |table: &TableLayout| {
            is_default(&table.extras) && table.features.iter().all(|column| !column.has_ngrams)
        };
        !matches!(self.format, Format::Tagged | Format::Fasttext)
            && is_default(&self.extras)
            && self.table.as_ref().is_none_or(is_plain)
    }

    /// The columns that features are extracted from.
    pub fn num_inputs(&self) -> usize {
        self.places.map_or(0, |places| {
            places.num_inputs().min(if self.format == Format::Conllu { 1 } else { usize::MAX })
        })
    }

    /// The column or key of the labels, by name or number. For a format without columns, it is the
    /// labels' marker.
    pub fn target(&self) -> String {
        let Extras { columns, label_key, json, .. } = &self.extras;
        let label = self.places.map_or(0, |places| places.label);
        let name = match (self.format, &self.table, json) {
            (_, Some(table), _) => table.label.clone(),
            (.., Some(json)) => json.label.clone(),
            (Format::Fasttext, ..) => "__label__".into(),
            (Format::Tagged, ..) => "/TAG".into(),
            (Format::Conllu, ..) if columns.is_empty() => CONLLU_COLUMNS[label].into(),
            _ => columns.get(label).cloned().unwrap_or((label + 1).to_string()),
        };
        label_key.iter().fold(name, |name, label_key| format!("{name}.{}", label_key.key))
    }

    pub fn label_cells(&self) -> Option<LabelCells> {
        match (&self.extras.json, &self.table) {
            (Some(json), _) => json.has_sets().then_some(LabelCells::Sets),
            (_, Some(table)) if table.separator().is_some() => Some(LabelCells::Sets),
            (_, table) => table.as_ref()?.label_cells,
        }
    }

    /// Whether the layout is consistent. One from a model file may not be.
    pub fn is_possible(&self) -> bool {
        let (Extras { columns, json, .. }, table) = (&self.extras, self.table.as_ref());
        let total = match self.format {
            Format::Conll => self.places.map(|places| places.total).or(Some(0)),
            Format::Conllu if columns.is_empty() => Some(CONLLU_COLUMNS.len()),
            Format::Conllu => Some(columns.len()),
            Format::Tagged => Some(2),
            Format::Jsonl => {
                json.as_ref().filter(|json| json.annotation != AnnotationKind::Classes).map(|_| 2)
            }
            _ => table
                .filter(|table| table.extras.group.is_some())
                .map(|table| table.features.len() + 1),
        };
        let is_narrow = |(_, width): (u8, usize)| width <= 1 << 24;
        self.places.map(|places| places.total) == total
            && self
                .places
                .is_none_or(|places| places.num_inputs() > 0 && places.total <= MAX_COLUMNS)
            && table.is_some() == (self.format == Format::Csv)
            && table.and_then(|table| table.extras.headless).is_none_or(is_narrow)
            && json.is_some() == (self.format == Format::Jsonl)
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

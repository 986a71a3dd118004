//! How a message names an option: as a Rust method, a command-line flag or a Python keyword.

/// Who reads the errors and warnings. They name an option in the way that this caller sets it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Caller {
    /// A user of this crate.
    #[default]
    Rust,
    /// The `structmin` command.
    Shell,
    /// The Python package.
    Python,
}

impl Caller {
    /// How this caller writes `remedy`.
    pub(crate) fn spell(self, Remedy(flag, method, keyword): Remedy) -> String {
        match self {
            Self::Shell => flag.into(),
            Self::Python => format!("`{}`", keyword.unwrap_or(method)),
            Self::Rust => format!("`{method}`"),
        }
    }

    /// As [`spell`](Self::spell), with `value` in place of the remedy's `{}`.
    pub(crate) fn spell_with(self, remedy: Remedy, value: impl ToString) -> String {
        self.spell(remedy).replace("{}", &value.to_string())
    }
}

/// An option that a message recommends: its flag, its method and its Python keyword. Python reads
/// no data files, so the options for reading them have no keyword.
pub(crate) struct Remedy(&'static str, &'static str, Option<&'static str>);

#[rustfmt::skip]
impl Remedy {
    pub const CSV: Self = Self("--format csv", "ReadOptions::with_format(Format::Csv)", None);
    pub const WORD_COLUMN: Self = Self("--word-column", "ReadOptions::with_word_column", None);
    pub const LABEL_COLUMN: Self = Self("--label-column", "ReadOptions::with_label_column", None);
    pub const LABEL_KEY: Self = Self("--label-column {}", r#"ReadOptions::with_label_column("{}")"#, None);
    pub const GROUP_COLUMN: Self = Self("--group-column", "ReadOptions::with_group_column", None);
    pub const IGNORE_COLUMN: Self = Self("--ignore-column", "ReadOptions::with_ignored_column", None);
    pub const HEADER: Self = Self("--header", "ReadOptions::with_header(true)", None);
    pub const NO_HEADER: Self = Self("--no-header", "ReadOptions::with_header(false)", None);
    pub const NO_QUOTES: Self = Self("--no-quotes", "ReadOptions::without_quotes", None);
    pub const LABEL_SEPARATOR: Self = Self("--label-separator '{}'", r#"ReadOptions::with_label_separator("{}")"#, None);
    pub const LABEL_NAMES: Self = Self("--label-names", "ReadOptions::with_label_names", None);
    pub const OFFSETS: Self = Self("--offsets {}", r#"ReadOptions::with_offsets("{}".parse()?)"#, None);
    pub const EMPTY_RECORDS: Self = Self("--empty-records", "ReadOptions::with_empty_records", None);
    pub const ENCODING: Self = Self("--encoding", "Input::with_encoding", None);
    pub const UTF16: Self = Self("--encoding utf-16le", r#"Input::with_encoding("utf-16le")"#, None);
    pub const RAW_TEXT: Self = Self("--text", "Decoding::with_raw_text", None);
    pub const UNLABELLED: Self = Self("--unlabelled '{}'", r#"Corpus::read_with_unlabelled(reader, &["{}"])"#, None);
    pub const NO_MARKS: Self = Self("--unlabelled ''", r#"Corpus::read_with_unlabelled(reader, &[""; 0])"#, None);
    pub const NO_MARKS_IN_MEMORY: Self = Self("--unlabelled ''", r#"CorpusBuilder::with_unlabelled(&[""; 0])"#, Some("unlabelled=()"));
    pub const RAW_FEATURES: Self = Self("--raw-features", "TrainOptions::with_raw_features", Some("raw_features=True"));
    pub const LOSS: Self = Self("--loss {}", r#"TrainOptions::with_loss("{}".parse()?)"#, Some("loss='{}'"));
}

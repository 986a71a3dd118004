//! The options that override the detected layout of a file.

use clap::Args;
use structmin::data::{EmptyRecords, Format, Offsets, ReadOptions};

use crate::Failure;
use crate::general::one_of;

#[derive(Args)]
pub struct LayoutArgs {
    /// The format of the data [default: detected]
    #[arg(long, value_parser = one_of::<Format>(Format::NAMES))]
    format: Option<Format>,
    /// The word's column: a number from 1, or a name in CoNLL-U, CSV and JSON lines [default: detected]
    #[arg(long, value_name = "COLUMN")]
    word_column: Option<String>,
    /// The label's column, likewise; misc.KEY is one key of that CoNLL-U column [default: detected]
    #[arg(long, value_name = "COLUMN")]
    label_column: Option<String>,
    /// The names of the class numbers in JSON lines, from 0
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    label_names: Vec<String>,
    /// How the offsets of spans count: characters, utf16 or bytes. Add ,inclusive if a span's end is
    /// its last place, and ,crlf if CRLF counts as one [default: detected]
    #[arg(long, value_name = "UNIT")]
    offsets: Option<Offsets>,
    /// Keep a JSON record with an empty list as an example without entities or classes, or skip it as
    /// not annotated [default: keep, unless all other texts have one class]
    #[arg(long, value_name = "WHAT", value_parser = one_of::<EmptyRecords>(EmptyRecords::NAMES))]
    empty_records: Option<EmptyRecords>,
    /// The first row names the columns [default: detected]
    #[arg(long, help_heading = "Tables")]
    header: bool,
    /// The first row is an example
    #[arg(long, conflicts_with = "header", help_heading = "Tables")]
    no_header: bool,
    /// Quotes are text, so each line is a row
    #[arg(long, help_heading = "Tables")]
    no_quotes: bool,
    /// Leave out this column; may be repeated
    #[arg(long, value_name = "COLUMN", help_heading = "Tables")]
    ignore_column: Vec<String>,
    /// Take word and character n-grams from this column; may be repeated [default: detected]
    #[arg(long, value_name = "COLUMN", help_heading = "Tables")]
    text_column: Vec<String>,
    /// The column that groups rows into sequences [default: detected]
    #[arg(long, value_name = "COLUMN", help_heading = "Tables")]
    group_column: Option<String>,
    /// What stands between the labels of a set; '' says that each cell is one class
    #[arg(long, value_name = "TEXT", help_heading = "Tables")]
    label_separator: Option<String>,
}

impl LayoutArgs {
    /// The options given replace those in `options`.
    pub fn apply(&self, mut options: ReadOptions) -> Result<ReadOptions, Failure> {
        let has_names = |format| matches!(format, Format::Csv | Format::Conllu | Format::Jsonl);
        if self.format.is_some_and(|format| !has_names(format))
            && self.label_column.as_ref().is_some_and(|column| column.parse::<usize>().is_err())
        {
            return Err(Failure::usage(
                "only the csv, conllu and jsonl formats name their columns: give --label-column a number",
            ));
        }
        options = self.format.into_iter().fold(options, ReadOptions::with_format);
        options = self.word_column.iter().fold(options, ReadOptions::with_word_column);
        options = self.label_column.iter().fold(options, ReadOptions::with_label_column);
        options = self.group_column.iter().fold(options, ReadOptions::with_group_column);
        options = self.label_separator.iter().fold(options, ReadOptions::with_label_separator);
        options = self.ignore_column.iter().fold(options, ReadOptions::with_ignored_column);
        options = self.text_column.iter().fold(options, ReadOptions::with_text_column);
        if self.header || self.no_header {
            options = options.with_header(self.header);
        }
        if self.no_quotes {
            options = options.without_quotes();
        }
        if !self.label_names.is_empty() {
            options = options.with_label_names(&self.label_names);
        }
        options = self.offsets.into_iter().fold(options, ReadOptions::with_offsets);
        Ok(self.empty_records.into_iter().fold(options, ReadOptions::with_empty_records))
    }
}

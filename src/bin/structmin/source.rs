//! The training data with its options, and `structmin features`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use structmin::data::{Format, Gazetteer, NamedMatrix, ReadOptions, Reader, Template, WordVectors};
use structmin::task::{Corpus, Predictor, TaskKind};

use crate::general::{General, one_of, set};
use crate::problem::ProblemArgs;
use crate::{Failure, note, progress};

#[derive(Args)]
pub struct DataArgs {
    /// Labelled data, gzipped or not; - is standard input
    data: PathBuf,
    /// The format of the data [default: detected]
    #[arg(long, value_parser = one_of::<Format>(Format::NAMES))]
    format: Option<Format>,
    /// The word's column: a number from 1, or a name in CoNLL-U [default: the first, or form]
    #[arg(long, value_name = "COLUMN")]
    word_column: Option<String>,
    /// The label's column: a number from 1, or a name in CoNLL-U and CSV [default: the last, or upos]
    #[arg(long, value_name = "COLUMN")]
    label_column: Option<String>,
    /// A CRF++ template or Wapiti pattern file, whose features replace the built-in ones
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Keep the built-in features beside those of --template
    #[arg(long, requires = "template")]
    built_in: bool,
    /// The set of built-in features; 1 has fewer [default: 2, or that of --init]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=2))]
    feature_set: Option<u32>,
    /// A list of words or phrases, one a line, perhaps with a TAB and a class; may be repeated
    #[arg(long, value_name = "FILE")]
    gazetteer: Vec<PathBuf>,
    /// Word vectors as word2vec or GloVe text, which the model then keeps
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,
    /// A row of numbers for each token
    #[arg(long, value_name = "FILE.npy")]
    arrays: Option<PathBuf>,
}

impl DataArgs {
    /// The files that are read, by what messages call them.
    pub fn inputs<'a>(&'a self, problem: &'a ProblemArgs) -> Vec<(&'static str, Option<&'a Path>)> {
        let others = [
            ("the template", &self.template),
            ("the vectors", &self.vectors),
            ("the arrays", &self.arrays),
        ];
        let others = others.map(|(name, path)| (name, path.as_deref()));
        [("the data", Some(&*self.data)), ("the costs", problem.costs_file())]
            .into_iter()
            .chain(others)
            .chain(self.gazetteer.iter().map(|path| ("a gazetteer", Some(&**path))))
            .collect()
    }

    /// The options given replace those in `options`.
    fn reader(&self, general: &General, mut options: ReadOptions) -> Result<Reader, Failure> {
        if self.format.is_some_and(|format| format != Format::Csv && format != Format::Conllu)
            && self.label_column.as_ref().is_some_and(|column| column.parse::<usize>().is_err())
        {
            return Err(Failure::usage(
                "only the csv and conllu formats name their columns: give --label-column a number",
            ));
        }
        if let Some(format) = self.format {
            options = options.with_format(format);
        }
        if let Some(column) = &self.word_column {
            options = options.with_word_column(column);
        }
        if let Some(column) = &self.label_column {
            options = options.with_label_column(column);
        }
        if let Some(path) = &self.template {
            let template = Template::read(general.open(path)?)?;
            options = options.with_template(if self.built_in {
                template.beside_built_in()
            } else {
                template
            });
        }
        options = set(options, self.feature_set, ReadOptions::with_feature_set)?;
        for path in &self.gazetteer {
            options = options.with_gazetteer(Gazetteer::read(general.open(path)?)?);
        }
        if let Some(path) = &self.vectors {
            let _bar = progress::start(general.quiet, "reading the vectors".into(), None);
            options = options.with_vectors(WordVectors::read(general.open(path)?)?);
        }
        Ok(Reader::with_options(general.open_with(&self.data, self.arrays.as_deref())?, &options)?)
    }

    /// The training data, with its costs and the model that it continues.
    pub fn load(
        &self,
        general: &General,
        problem: &ProblemArgs,
        base: Option<Predictor>,
    ) -> Result<Corpus, Failure> {
        let matrix = problem
            .costs_file()
            .map(|path| NamedMatrix::read_losses(general.open(path)?))
            .transpose()?;
        let corpus = read(
            general,
            self.reader(general, base.as_ref().map(Predictor::read_options).unwrap_or_default())?,
        )?;
        let corpus = set(corpus, problem.min_count.map(usize::from), Corpus::with_min_count)?;
        let corpus = set(corpus, base, Corpus::continuing)?;
        Ok(match matrix {
            Some(matrix) => corpus.with_costs(&matrix)?,
            None if problem.costs.is_some() => corpus.with_ordinal_costs()?,
            None => corpus,
        })
    }
}

pub fn features(general: &General, args: &DataArgs, out: &mut impl Write) -> Result<(), Failure> {
    if general.json {
        return Err(Failure::usage(
            "features are written in CRFsuite's format, so --json does not apply",
        ));
    }
    for sentence in args.reader(general, ReadOptions::new())? {
        sentence?.write_attributes(out)?;
    }
    Ok(())
}

pub fn read(general: &General, reader: Reader) -> Result<Corpus, Failure> {
    let (name, format) = (reader.name().to_owned(), reader.format());
    let bar = progress::start(general.quiet, "reading".into(), None);
    let corpus = Corpus::read(reader)?;
    drop(bar);
    let (examples, labels) = (corpus.num_examples(), corpus.num_labels());
    if !general.quiet {
        note(format_args!(
            "{name}: {format} format, {examples} {} examples, {labels} labels, {} attributes",
            corpus.kind(),
            corpus.num_attributes()
        ));
    }
    if let Some(scheme) = corpus.scheme().filter(|_| !general.quiet) {
        note(format_args!(
            "{name}: the tags are in the {scheme} scheme, which predictions will keep to"
        ));
    }
    if labels == 1 {
        note(format_args!(
            "warning: {name} has only one label, so the model will always predict it"
        ));
    }
    if corpus.kind() == TaskKind::Multiclass && labels > 20.max(examples / 2) {
        note(format_args!(
            "warning: {name} has {labels} labels on {examples} rows: is that the right column, and are they classes?"
        ));
    }
    Ok(corpus)
}

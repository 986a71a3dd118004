//! The training data with its options.

use std::path::{Path, PathBuf};

use clap::Args;
use structmin::cluster::Cluster;
use structmin::data::{Gazetteer, NamedMatrix, ReadOptions, Reader, Template, WordVectors};
use structmin::task::{Corpus, Predictor};

use crate::general::{General, read_beside, set};
use crate::layout::LayoutArgs;
use crate::problem::ProblemArgs;
use crate::text::reading;
use crate::{Failure, note, progress};

#[derive(Args)]
pub struct DataArgs {
    /// Labelled data, gzipped or not; - is standard input
    data: PathBuf,
    #[command(flatten)]
    layout: LayoutArgs,
    /// The label of tokens that have none; may be repeated, and '' says that there is no such label
    /// [default: `?`, `_` and `-100`, where that is clear]
    #[arg(long, value_name = "MARK")]
    unlabelled: Vec<String>,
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
    /// The files that are read, each with its name in messages.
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
    pub fn reader(&self, general: &General, options: ReadOptions) -> Result<Reader, Failure> {
        let mut options = self.layout.apply(options)?;
        if let Some(path) = &self.template {
            let template = read_beside(path, Template::read)?;
            options = options.with_template(if self.built_in {
                template.beside_built_in()
            } else {
                template
            });
        }
        options = set(options, self.feature_set, ReadOptions::with_feature_set)?;
        for path in &self.gazetteer {
            options = options.with_gazetteer(read_beside(path, Gazetteer::read)?);
        }
        if let Some(path) = &self.vectors {
            let _bar = progress::start(general.quiet, "reading the vectors".into(), None);
            options = options.with_vectors(read_beside(path, WordVectors::read)?);
        }
        Ok(Reader::with_options(general.open_with(&self.data, self.arrays.as_deref())?, &options)?)
    }

    pub fn corpus(&self, reader: Reader, cluster: Option<&Cluster>) -> structmin::Result<Corpus> {
        let marks = Vec::from_iter(
            self.unlabelled.iter().map(|mark| &**mark).filter(|mark| !mark.is_empty()),
        );
        match (cluster, (!self.unlabelled.is_empty()).then_some(&marks[..])) {
            (Some(cluster), marks) => Corpus::read_share(reader, marks, cluster),
            (None, Some(marks)) => Corpus::read_with_unlabelled(reader, marks),
            (None, None) => Corpus::read(reader),
        }
    }

    /// The training data, with its costs and the model that it continues.
    pub fn load(
        &self,
        general: &General,
        problem: &ProblemArgs,
        base: Option<Predictor>,
        cluster: Option<&Cluster>,
    ) -> Result<Corpus, Failure> {
        let matrix = problem
            .costs_file()
            .map(|path| read_beside(path, NamedMatrix::read_losses))
            .transpose()?;
        let corpus = read(
            general,
            self.reader(general, base.as_ref().map(Predictor::read_options).unwrap_or_default())?,
            |reader| self.corpus(reader, cluster),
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

pub fn read(
    general: &General,
    reader: Reader,
    gather: impl FnOnce(Reader) -> structmin::Result<Corpus>,
) -> Result<Corpus, Failure> {
    let name = reader.name().to_owned();
    let bar = progress::start(general.quiet, "reading".into(), None);
    let corpus = gather(reader)?;
    drop(bar);
    for line in reading(&corpus).filter(|_| !general.quiet) {
        note(format_args!("{name}: {line}"));
    }
    corpus.warnings().iter().for_each(|warning| note(format_args!("warning: {name}: {warning}")));
    Ok(corpus)
}

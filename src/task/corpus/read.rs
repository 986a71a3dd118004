//! Feeds the sentences of a file to the builder.

use std::sync::Arc;

use crate::data::{LabelCells, Reader};
use crate::task::{Corpus, CorpusBuilder, TaskKind};
use crate::{Error, Result};

impl Corpus {
    /// Reads all of `reader`. Fails on a malformed line, on more than 4,096 labels, and if there
    /// is no example. A LIBSVM file is multilabel if any row lists several labels.
    pub fn read(mut reader: Reader) -> Result<Self> {
        let format = reader.format();
        // Whether a table has classes or sets shows only at its end.
        let kind = if format.is_table() { TaskKind::Multilabel } else { TaskKind::Sequence };
        let mut builder = CorpusBuilder::extracting(kind, Arc::clone(reader.extraction()));
        let mut unlabelled_line = None;
        while let Some(sentence) = reader.next().transpose()? {
            builder.add(&sentence).map_err(|(item, cause)| {
                Error::line(reader.name(), sentence.line_of(item), cause)
            })?;
            if !sentence.is_empty() && sentence.labels().all(str::is_empty) {
                unlabelled_line.get_or_insert(sentence.line_of(0));
            }
        }
        let mut corpus = builder.finish(reader.layout());
        if corpus.examples.is_empty() {
            return Err(Error::file(reader.name(), "there are no examples to train on"));
        }
        let has_sets = corpus.layout.label_cells() == Some(LabelCells::Sets);
        if format.is_table()
            && !has_sets
            && corpus.examples.iter().all(|example| example.labels.len() <= 1)
        {
            if let Some(line) = unlabelled_line {
                return Err(Error::line(reader.name(), line, "the row has no label"));
            }
            corpus.kind = TaskKind::Multiclass;
        }
        Ok(corpus)
    }
}

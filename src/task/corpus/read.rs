//! Feeds the sentences of a file to the builder.

use std::sync::Arc;

use super::ranks::Ranks;
use super::warnings::TokenCounts;
use crate::cluster::Cluster;
use crate::data::{LabelCells, Reader, Sentence};
use crate::task::batches::read_batch;
use crate::task::{Corpus, CorpusBuilder, TaskKind};
use crate::{Error, Result, memory};

/// What an item's features and their names take while they are read, for each feature.
const BYTES_PER_FEATURE: usize = 16;

const FIRST_BATCH_WEIGHT: usize = 64;

impl Corpus {
    /// Reads all of `reader`. Fails on a malformed line, on more than 4,096 labels, and if there
    /// is no example. Rows have sets of labels if any lists several.
    ///
    /// A token has no label where its file says so, or has `?` or `_` for it by the rules in
    /// `docs/internals.md`. The [remarks](Self::remarks) then say that.
    pub fn read(reader: Reader) -> Result<Self> {
        Self::read_marked(reader, None, None)
    }

    /// As [`read`](Self::read), where exactly these labels mark a token that has none.
    pub fn read_with_unlabelled(reader: Reader, marks: &[impl AsRef<str>]) -> Result<Self> {
        Self::read_marked(reader, Some(marks.iter().map(AsRef::as_ref).collect()), None)
    }

    /// As [`read`](Self::read), but keeps only this rank's share of the examples. Every rank reads
    /// the same data, and [`Predictor::fit`](crate::task::Predictor::fit) then gives each the same model.
    /// Both are collective. `marks` are those of [`read_with_unlabelled`](Self::read_with_unlabelled),
    /// and no token may have one.
    pub fn read_share(reader: Reader, marks: Option<&[&str]>, cluster: &Cluster) -> Result<Self> {
        Self::read_marked(reader, marks.map(<[_]>::to_vec), Some(cluster))
    }

    fn read_marked(
        mut reader: Reader,
        marks: Option<Vec<&str>>,
        cluster: Option<&Cluster>,
    ) -> Result<Self> {
        let (name, has_rows) = (reader.name().to_owned(), reader.has_rows());
        // Whether a table has classes or sets shows only at its end.
        let kind = if has_rows { TaskKind::Multilabel } else { TaskKind::Sequence };
        let mut builder = CorpusBuilder::extracting(kind, Arc::clone(reader.extraction()));
        builder.ranks = cluster.map(Ranks::new);
        let (mut has_lists, mut checksum) = (false, crc32fast::Hasher::new());
        let (mut unlabelled_line, mut token_counts, mut granted) =
            (None, TokenCounts::default(), 0);
        let mut add = |builder: &mut CorpusBuilder, sentence: Sentence, draft| {
            // Skip a row without a label. The reader has counted it for a warning.
            if has_rows && sentence.is_partial {
                return Ok(());
            }
            let at_item = |item, cause| Error::line(&name, sentence.line_of(item), cause);
            builder.add(&sentence, 1.0, draft).map_err(|(item, cause)| at_item(item, cause))?;
            token_counts.add(&sentence);
            has_lists |= has_rows && !sentence.is_empty() && sentence.label_list().len() > 1;
            if cluster.is_some() {
                sentence
                    .labels()
                    .chain([sentence.items.fields.text()])
                    .for_each(|text| checksum.update(text.as_bytes()));
                let numbers = sentence.items.values.iter().chain(&sentence.items.arrays);
                numbers.for_each(|number| checksum.update(&number.to_le_bytes()));
            }
            if !sentence.is_empty() && sentence.labels().all(str::is_empty) {
                unlabelled_line.get_or_insert(sentence.line_of(0));
            }
            let held = builder.num_features() * BYTES_PER_FEATURE;
            if held > granted {
                granted = held + held / 2;
                memory::ensure(held / 2, || "reading further".into())
                    .map_err(|cause| at_item(0, cause))?;
            }
            Ok::<_, Error>(())
        };
        // Keep the first batch small: all its names are new, and those take much memory.
        let (mut batch, mut failure) = read_batch(&mut reader, FIRST_BATCH_WEIGHT);
        while !batch.is_empty() {
            let (current, mut drafts) = (std::mem::take(&mut batch), Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| drafts = builder.draft(&current));
                if failure.is_none() {
                    (batch, failure) = read_batch(&mut reader, 1);
                }
            });
            current
                .into_iter()
                .zip(drafts)
                .try_for_each(|(sentence, draft)| add(&mut builder, sentence, draft))?;
        }
        failure.map_or(Ok(()), Err)?;
        if let Some(named) = &marks {
            builder = builder.with_unlabelled(named);
        }
        let (found, is_guessed) = builder.marks(&reader.layout());
        let mut corpus = builder.finish(reader.layout());
        let has_any = !corpus.examples.is_empty();
        if has_rows && marks.as_ref().is_some_and(|marks| !marks.is_empty()) {
            return Err(Error::file(
                name,
                "only the tokens of sequences can be unlabelled, and these are rows",
            ));
        }
        corpus.unlabel(&found);
        if let Some(ranks) = &corpus.ranks {
            ranks.check(&name, checksum.finalize(), &corpus.marks)?;
        }
        token_counts.has_guessed_marks = is_guessed;
        if corpus.examples.is_empty() {
            let why = if has_any { ": no token has a label" } else { "" };
            return Err(Error::file(name, format!("there are no examples to train on{why}")));
        }
        let has_sets = corpus.layout.label_cells() == Some(LabelCells::Sets);
        corpus.notes = reader.notes();
        if has_rows && !has_sets && !has_lists {
            if let Some(line) = unlabelled_line {
                // Only now is it clear that these rows lack a label and do not have an empty set. A
                // cluster has assigned them to ranks already, so it cannot drop them.
                let all = corpus.examples.len();
                corpus.examples.retain(|example| !example.labels.is_empty());
                if cluster.is_some() || corpus.examples.is_empty() {
                    return Err(Error::line(name, line, "the row has no label"));
                }
                corpus.notes.warnings.push(format!(
                    "rows without a label, which were left out: {}, the first on line {line}",
                    all - corpus.examples.len()
                ));
            }
            corpus.kind = TaskKind::Multiclass;
        }
        corpus.record_medians();
        corpus.impute_missing()?;
        token_counts.report(&mut corpus);
        Ok(corpus)
    }
}

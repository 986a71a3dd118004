//! Builds a corpus from labelled sentences, one at a time.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::counted::CountedNames;
use super::draft::Draft;
use super::encoded::EncodedExample;
use super::examples::Corpus;
use super::layout;
use super::partial::MarkEvidence;
use super::ranks::Ranks;
use crate::data::{
    Caller, Columns, Extraction, Format, Gazetteer, Layout, Notes, SchemeVotes, Sentence, Template,
    WordVectors,
};
use crate::task::structure::MAX_LABELS;
use crate::task::{Predictor, TaskKind};
use crate::{Error, Result, SparseRows, check, parallel};

/// The most copies of one example. It keeps their sums finite.
const MAX_COPIES: f64 = 1e100;

/// Makes a [`Corpus`] of labelled [`Sentence`]s in memory. It keeps only their features' numbers.
///
/// | Inputs | A sequence | A row, for a class or a set of labels |
/// |---|---|---|
/// | words | [`Sentence::from_words`], [`from_columns`](Sentence::from_columns) | [`Sentence::from_bag_of_words`] |
/// | named features | [`Sentence::from_attributes`] | the same, with one item |
/// | a table's cells | | [`Columns::row`] |
/// | arrays | [`Sentence::from_arrays`], or [`with_arrays`](Sentence::with_arrays) beside the others | the same, with one row |
///
/// ```
/// use structmin::data::Sentence;
/// use structmin::task::{CorpusBuilder, Predictor, TaskKind, TrainOptions};
///
/// let mut builder = CorpusBuilder::new(TaskKind::Multiclass);
/// for (grams, skin, fruit) in [(150.0, "red", "apple"), (8.0, "red", "cherry"), (170.0, "green", "apple")] {
///     let row = Sentence::from_attributes([[("grams", grams), (skin, 1.0)]]);
///     builder.push(&row.with_labels(&[fruit])?)?;
/// }
/// let classifier = Predictor::fit(builder.build()?, &TrainOptions::new())?;
/// assert_eq!(classifier.classify([("grams", 10.0), ("red", 1.0)])?.labels, ["cherry"]);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// The model reads files too: CoNLL for words, CRFsuite's format for other sequences, and LIBSVM or
/// CSV for rows. `docs/formats.md` has the rules.
#[derive(Clone, Debug)]
pub struct CorpusBuilder {
    kind: TaskKind,
    extraction: Arc<Extraction>,
    /// The layout of the first sentence, which all must share.
    layout: Option<Layout>,
    /// The columns of a table, if they were given.
    columns: Option<Columns>,
    /// The number of sentences pushed, including empty and refused ones.
    pushed: usize,
    labels: CountedNames,
    attributes: CountedNames,
    pair_attributes: CountedNames,
    examples: Vec<EncodedExample>,
    votes: SchemeVotes,
    marks: MarkEvidence,
    /// The labels that mark an unlabelled token, if the user named them.
    named_marks: Option<Vec<String>>,
    keeps_label_order: bool,
    caller: Caller,
    /// The number of feature values in all examples that are kept.
    features: usize,
    pub(super) ranks: Option<Ranks>,
}

impl CorpusBuilder {
    /// An empty corpus for this task.
    pub fn new(kind: TaskKind) -> Self {
        Self::extracting(kind, Arc::default())
    }

    /// An empty corpus with the task and the features of `model`, to
    /// [continue](Corpus::continuing) from it.
    pub fn for_model(model: &Predictor) -> Self {
        Self::extracting(model.kind, Arc::clone(&model.extraction))
    }

    pub(super) fn extracting(kind: TaskKind, extraction: Arc<Extraction>) -> Self {
        Self {
            kind,
            extraction,
            layout: None,
            columns: None,
            pushed: 0,
            labels: CountedNames::default(),
            attributes: CountedNames::default(),
            pair_attributes: CountedNames::default(),
            examples: Vec::new(),
            votes: SchemeVotes::default(),
            marks: MarkEvidence::default(),
            named_marks: None,
            keeps_label_order: false,
            caller: Caller::Rust,
            features: 0,
            ranks: None,
        }
    }

    /// Extracts these features from columns, instead of the built-in ones. Fails once there are examples.
    pub fn with_template(mut self, template: Template) -> Result<Self> {
        self.extraction_to_change()?.template = Some(Arc::new(template));
        Ok(self)
    }

    /// Adds each word's vector to the features of columns. Fails once there are examples.
    pub fn with_vectors(mut self, vectors: impl Into<Arc<WordVectors>>) -> Result<Self> {
        self.extraction_to_change()?.vectors = Some(vectors.into());
        Ok(self)
    }

    /// Adds the matches of these lists to the features of columns. Fails once there are examples.
    pub fn with_gazetteer(mut self, gazetteer: Gazetteer) -> Result<Self> {
        self.extraction_to_change()?.add_gazetteer(gazetteer);
        Ok(self)
    }

    /// Says that the rows come from these `columns`. The model then reads CSV files that have them,
    /// and missing numbers get their median. Fails for sequences.
    pub fn with_columns(self, columns: &Columns) -> Result<Self> {
        if self.kind == TaskKind::Sequence {
            return Err(Error::InvalidOptions("columns are for the rows of a table".into()));
        }
        Ok(Self { columns: Some(columns.clone()), ..self })
    }

    /// Says that exactly these labels mark a token that has none. By default they are `?`, `_` and
    /// `-100` where that is clear, as in a [file](Corpus::read).
    #[must_use]
    pub fn with_unlabelled(self, marks: &[impl AsRef<str>]) -> Self {
        Self { named_marks: Some(marks.iter().map(|mark| mark.as_ref().into()).collect()), ..self }
    }

    /// Gives the model its [labels](Predictor::labels) in the order in which they first occur, as
    /// CRFsuite does. By default the most frequent come first.
    #[must_use]
    pub fn with_labels_as_they_occur(self) -> Self {
        Self { keeps_label_order: true, ..self }
    }

    /// Makes the warnings about the corpus, and about training on it, name options as `caller` sets them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_caller(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    fn extraction_to_change(&mut self) -> Result<&mut Extraction> {
        match self.examples.is_empty() {
            true => Ok(Arc::make_mut(&mut self.extraction)),
            false => Err(Error::InvalidOptions("set the features before the first example".into())),
        }
    }

    /// Adds a labelled sentence, unless it is empty. If the first comes from a [`Reader`](crate::data::Reader)
    /// with a template, vectors or a gazetteer, those apply where the builder has none.
    ///
    /// # Errors
    ///
    /// If its labels do not suit the task, a value is not finite, its inputs are not of the first
    /// sentence's form, or there would be more than 4,096 labels. The error has the sentence's
    /// [position](Error::example), and the builder stays as it was.
    pub fn push(&mut self, sentence: &Sentence) -> Result<()> {
        self.push_copies(sentence, 1.0)
    }

    /// As [`push`](Self::push), for a sentence that stands for so many `copies` of itself. It is
    /// stored once. The number may be a fraction, and 0 leaves the sentence out.
    ///
    /// The objective is then that of a corpus with those copies: its mean loss, its scales and its
    /// balanced class weights all count them. A [weight](Sentence::with_weight) only multiplies a loss.
    pub fn push_copies(&mut self, sentence: &Sentence, copies: f64) -> Result<()> {
        let position = self.pushed;
        self.pushed += 1;
        let is_valid = (0.0..=MAX_COPIES).contains(&copies);
        check::parameter("the number of copies", copies, is_valid, "between 0 and 1e100")
            .map_err(|cause| cause.in_example(position))?;
        if sentence.is_empty() || copies == 0.0 {
            return Ok(());
        }
        let before = Arc::clone(&self.extraction);
        if let Some(extraction) = sentence.extraction.as_ref().filter(|_| self.examples.is_empty())
        {
            self.extraction = Arc::new(before.or(extraction));
        }
        let added = layout::of(sentence, self.kind, &self.extraction).and_then(|layout| {
            self.layout.as_ref().map_or(Ok(()), |first| layout::check_same(first, &layout))?;
            self.add(sentence, copies, None).map_err(|(_, cause)| cause)?;
            self.layout = Some(layout);
            Ok(())
        });
        added.map_err(|cause| {
            self.extraction = before;
            cause.in_example(position)
        })
    }

    /// Extracts the features of these sentences on all threads, without adding new names.
    pub(super) fn draft(&self, sentences: &[Sentence]) -> Vec<Option<Draft>> {
        let draft = |sentence| Draft::of(sentence, &self.extraction, &self.attributes.names);
        parallel::map(sentences, draft)
    }

    /// Adds a sentence whose inputs have been checked. An error comes with the index of the item at
    /// fault.
    pub(super) fn add(
        &mut self,
        sentence: &Sentence,
        copies: f64,
        draft: Option<Draft>,
    ) -> Result<(), (usize, Error)> {
        if sentence.is_empty() {
            return Ok(());
        }
        let names = sentence.label_list();
        self.check_labels(sentence, &names).map_err(|(place, cause)| {
            (place.min(sentence.len() - 1), Error::InvalidInput(cause))
        })?;
        let (features, pair_features) =
            self.extract(sentence, copies, draft).map_err(|cause| (0, cause))?;
        self.votes.add(&names);
        self.marks.add(sentence, &names);
        let labels = names.iter().map(|label| self.labels.add(label)).collect();
        let example = EncodedExample {
            features,
            pair_features,
            labels,
            weight: copies * sentence.weight(),
            copies,
            is_sample: false,
        };
        let kept = match &mut self.ranks {
            Some(ranks) => ranks.assign(example, sentence.len()),
            None => Some(example),
        };
        self.features += kept.as_ref().map_or(0, |example| example.features.num_entries());
        self.examples.extend(kept);
        Ok(())
    }

    /// The labels that mark an unlabelled token, and whether they were guessed from the data.
    pub(super) fn marks(&self, layout: &Layout) -> (Vec<String>, bool) {
        let marks: Vec<&str> = match &self.named_marks {
            Some(named) => named.iter().map(String::as_str).chain(self.marks.stated()).collect(),
            None => self.marks.marks(&self.labels, layout, &self.examples),
        };
        let is_guessed = self.named_marks.is_none() && !self.marks.is_stated;
        (marks.into_iter().map(String::from).collect(), is_guessed)
    }

    pub(super) fn num_features(&self) -> usize {
        self.features
    }

    fn check_labels(&self, sentence: &Sentence, names: &[&str]) -> Result<(), (usize, String)> {
        let (items, found) = (sentence.len(), names.len());
        if self.kind != TaskKind::Multilabel && found != items {
            return Err((
                0,
                format!("{} data has one label for each item, not a set of {found}", self.kind),
            ));
        }
        if self.kind != TaskKind::Sequence && sentence.is_partial {
            return Err((0, "the row has no label".into()));
        }
        let mut new = HashSet::new();
        let may_overflow = self.labels.names.len() + found > MAX_LABELS;
        for (place, &label) in names.iter().enumerate() {
            if label.is_empty() {
                return Err((place, "the token has no label".into()));
            }
            if may_overflow && self.labels.names.find(label).is_none() {
                new.insert(label);
            }
            if self.labels.names.len() + new.len() > MAX_LABELS {
                let hint = match sentence.format() {
                    _ if sentence.line_of(0) == 0 => "",
                    Format::Conll | Format::Conllu | Format::Csv => {
                        ": is the label in the right column?"
                    }
                    _ => ": is the label in the first field?",
                };
                return Err((place, format!("more than {MAX_LABELS} different labels{hint}")));
            }
        }
        Ok(())
    }

    /// The features of the items, and of the transitions between them.
    fn extract(
        &mut self,
        sentence: &Sentence,
        copies: f64,
        draft: Option<Draft>,
    ) -> Result<(SparseRows, SparseRows)> {
        let (source, mut pairs) = (|| self.extraction.of(&sentence.items), SparseRows::new());
        let mut features = match draft {
            Some(draft) => draft.finish(&mut self.attributes),
            None => source().rows(None, |names, ids| self.attributes.add_all(names, ids))?,
        };
        self.attributes.count_copies(&features, copies);
        // LIBSVM's indices always increase.
        if self.kind != TaskKind::Sequence && sentence.format() != Format::Libsvm {
            features = add_up_repeats(features)?;
        }
        if self.extraction.has_pairs() {
            let (mut source, mut row) = (source(), Vec::new());
            for item in 1..sentence.len() {
                source.of_pair(item, |name| row.push((self.pair_attributes.add(name), 1.0)));
                pairs.push_row(row.drain(..))?;
            }
            self.pair_attributes.count_copies(&pairs, copies);
        }
        Ok((features, pairs))
    }

    /// The corpus. Fails if it has no example, or no label.
    pub fn build(mut self) -> Result<Corpus> {
        let mut layout = self.layout.take().ok_or(Error::NoExamples)?;
        if self.labels.names.len() == 0 {
            return Err(Error::InvalidInput("every set of labels is empty".into()));
        }
        if self.kind != TaskKind::Sequence {
            let (labels, width) = (Vec::from_iter(self.labels.names.names()), layout.array_width);
            layout = match self.columns.clone() {
                Some(Columns(given)) => {
                    layout::of_table(self.kind, given, &labels, width, Some("label"))
                }
                None => {
                    let found = layout::columns(&self.attributes.names, &self.examples, width);
                    layout::of_table(self.kind, found, &labels, width, None)
                }
            };
        }
        let ((marks, is_guessed), has_columns) = (self.marks(&layout), self.columns.is_some());
        let mut corpus = Corpus { is_from_memory: true, ..self.finish(layout) };
        corpus.unlabel(&marks);
        if corpus.examples.is_empty() {
            return Err(Error::InvalidInput("no token has a label".into()));
        }
        if is_guessed {
            corpus.warn_of_guessed_marks();
        }
        corpus.record_medians();
        if has_columns {
            corpus.impute_missing()?;
        }
        Ok(corpus)
    }

    pub(super) fn finish(self, layout: Layout) -> Corpus {
        let Self {
            kind,
            extraction,
            mut labels,
            mut attributes,
            mut pair_attributes,
            mut examples,
            votes,
            mut ranks,
            keeps_label_order,
            caller,
            ..
        } = self;
        ranks.iter_mut().for_each(|ranks| ranks.prepend_sample(&mut examples));
        // Sort by frequency, so that frequent rows of weights share cache lines, and Viterbi's
        // backward scan finds its label early.
        let [new_attribute, new_pair] =
            [&mut attributes, &mut pair_attributes].map(CountedNames::sort_by_frequency);
        let new_label = match keeps_label_order {
            true => (0..labels.names.len() as u32).collect(),
            false => labels.sort_by_frequency(),
        };
        parallel::map(examples.iter_mut(), |example| {
            example.features.renumber(&new_attribute);
            example.pair_features.renumber(&new_pair);
            example.labels.iter_mut().for_each(|label| *label = new_label[*label] as usize);
        });
        Corpus {
            kind,
            layout,
            is_from_memory: false,
            extraction,
            scheme: votes.scheme().filter(|_| kind == TaskKind::Sequence),
            labels: labels.names,
            marks: Vec::new(),
            attributes,
            pair_attributes,
            examples,
            costs: None,
            base: None,
            dev: None,
            notes: Notes::new(caller),
            ranks,
        }
    }
}

/// A table is scaled column by column, which needs one value for each attribute of a row.
fn add_up_repeats(row: SparseRows) -> Result<SparseRows> {
    let mut attributes = row.row(0).indices.to_vec();
    attributes.sort_unstable();
    if attributes.windows(2).all(|pair| pair[0] != pair[1]) {
        return Ok(row);
    }
    let (mut sums, mut added) = (BTreeMap::new(), SparseRows::new());
    row.entries(0).for_each(|(attribute, value)| *sums.entry(attribute).or_insert(0.0) += value);
    added.push_row(sums).map(|()| added)
}

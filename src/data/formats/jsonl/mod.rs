//! JSON lines: tokens with tags, or a text with spans or classes.

mod annotated_span;
mod classes;
mod document;
mod keys;
mod reading;
mod record;
mod votes;

use serde_json::Value;

use super::parser::{GUESS_SEPARATOR, Parser, is_blank};
use crate::data::features::ngrams;
use crate::data::layout::{AnnotationKind, JsonLayout};
use crate::data::lines::Role;
use crate::data::{EmptyRecords, Format, Items, Layout, Notes, Offsets, Remedy, Sentence};
use annotated_span::AnnotatedSpan;
use record::{get, is_declined, name_of};

/// The key that `predict` adds.
pub(super) const PREDICTED: &str = "predicted";

/// PyTorch's losses ignore this class, so data sets give it to tokens without a label.
const IGNORED: i64 = -100;

pub(super) fn is_record(line: &str) -> bool {
    let key = line.trim_ascii_start().strip_prefix('{').map(str::trim_ascii_start);
    key.is_some_and(|key| key.starts_with('"') && key.contains(':'))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum JsonPurpose {
    Training,
    Testing,
    /// What `predict` has added is read as the words.
    Scoring,
    Predicting,
}

#[derive(Debug)]
pub(super) struct JsonParser {
    keys: JsonLayout,
    purpose: JsonPurpose,
    /// Whether a record lists a 0 or a 1 for each class.
    has_flags: bool,
    /// The class of a record whose label was rejected.
    negative: Option<String>,
    /// Whether the user has said what an empty list means.
    is_told_of_empty: bool,
}

/// A label for each token, where it has one, or the classes of a text.
type Labels = Vec<Option<String>>;

impl JsonParser {
    /// Whether a record whose list of labels is empty is an example.
    fn keeps_empty(&self, is_submitted: bool, notes: &mut Notes) -> bool {
        let is_text = self.keys.annotation == AnnotationKind::Classes;
        let is_kept = self.keys.empty != Some(EmptyRecords::Skip) || is_submitted && !is_text;
        if !is_submitted && !self.is_told_of_empty {
            let what = if is_text { "class" } else { "entity" };
            let option = notes.caller.spell(Remedy::EMPTY_RECORDS);
            notes.count_warning(format!(
                "records with an empty list, which were {} ({option} keep if they have no {what}, skip if nobody has annotated them)",
                if is_kept { "kept" } else { "skipped" }
            ));
        }
        is_kept
    }

    fn tags(&self, record: &Value, key: &str, len: usize) -> Result<Labels, String> {
        let tags = get(record, key).as_array().ok_or(format!("there is no list `{key}`"))?;
        if tags.len() != len {
            return Err(format!("there are {len} tokens, but {} entries in `{key}`", tags.len()));
        }
        let is_label = |tag: &&Value| !tag.is_null() && **tag != IGNORED;
        let name = |tag| Some(tag).filter(is_label).map(|tag| name_of(tag, &self.keys.names));
        tags.iter().map(|tag| name(tag).transpose()).collect()
    }

    /// `None` if the record was rejected or never annotated.
    fn truth(
        &self,
        record: &Value,
        sentence: &Sentence,
        notes: &mut Notes,
    ) -> Result<Option<Labels>, String> {
        let JsonLayout { label, names, offsets, .. } = &self.keys;
        if is_declined(record) && label != "answer" {
            let negative = self.negative.as_ref().filter(|negative| {
                let asked = record[label].as_str().map(str::trim);
                record["answer"] == "reject" && asked == negative.strip_prefix(classes::NEGATION)
            });
            return Ok(negative.map(|class| vec![Some(class.clone())]));
        }
        if self.keys.annotation == AnnotationKind::Tags && sentence.raw.is_none() {
            let tags =
                (!get(record, label).is_null()).then(|| self.tags(record, label, sentence.len()));
            return tags.transpose();
        }
        let Some(mut annotations) = record::annotations(record, label) else { return Ok(None) };
        let (is_empty, len) = (annotations.all.is_empty(), annotations.all.len());
        if record::is_task(record, label) {
            annotations.all.retain(|annotation| sentence.is_row != AnnotatedSpan::fits(annotation));
        }
        for _ in annotations.all.len()..len + annotations.others {
            notes.count_warning("results of another type, such as ratings, which were left out");
        }
        if is_empty && !self.keeps_empty(annotations.is_submitted, notes) {
            return Ok(None);
        }
        let Some(raw) = &sentence.raw else {
            let classes = classes::names(&annotations.all, self.has_flags, names)?;
            let is_kept = !classes.is_empty() || self.keeps_empty(true, notes);
            return Ok(is_kept.then(|| classes.into_iter().map(Some).collect()));
        };
        let (declined, spans): (Vec<_>, Vec<_>) =
            annotations.all.into_iter().partition(|span| is_declined(span));
        declined.iter().for_each(|_| notes.count("spans that were rejected, and left out"));
        let tags = annotated_span::tags(&spans, raw, *offsets, names, notes)?;
        // A yes-or-no answer says nothing about the tokens outside its spans. If it has no span, it
        // says that the text has no entity.
        let outside = (is_empty || !record::is_binary(record)).then(|| String::from("O"));
        Ok(Some(tags.into_iter().map(|tag| tag.or_else(|| outside.clone())).collect()))
    }

    /// The predictions that `predict` has added to a record, one for each item.
    fn guesses(&self, record: &Value, sentence: &Sentence) -> Result<Vec<String>, String> {
        let guesses = record[PREDICTED].as_array().map(Vec::from_iter);
        let guesses = guesses.or(record.get(PREDICTED).map(|one| vec![one]));
        let (guesses, names) =
            (guesses.ok_or(format!("there is no `{PREDICTED}`"))?, &self.keys.names);
        let tags = match &sentence.raw {
            _ if sentence.is_row => {
                return Ok(vec![classes::names(&guesses, false, names)?.join(GUESS_SEPARATOR)]);
            }
            Some(raw) => annotated_span::tags(
                &guesses,
                raw,
                Offsets::default(),
                names,
                &mut Notes::default(),
            )?,
            None => self.tags(record, PREDICTED, sentence.len())?,
        };
        Ok(tags.into_iter().map(|tag| tag.unwrap_or_else(|| "O".into())).collect())
    }

    fn push_input(&self, record: &Value, sentence: &mut Sentence) -> Result<(), String> {
        let (input, is_free) = (&self.keys.input, self.purpose == JsonPurpose::Predicting);
        let has_tokens =
            self.keys.annotation == AnnotationKind::Tags || is_free && !sentence.is_row;
        let key = keys::input(record, input, has_tokens).filter(|key| key == input || is_free);
        match get(record, key.ok_or_else(|| format!("there is no `{input}`"))?) {
            Value::String(text) if sentence.is_row => {
                ngrams::push(ngrams::TEXT, text, &mut sentence.items);
                sentence.items.end_item();
            }
            Value::String(text) => sentence.push_text(text),
            tokens => {
                for token in tokens.as_array().into_iter().flatten() {
                    let word = token.as_str().or(token["text"].as_str());
                    sentence
                        .push_word(word.ok_or_else(|| format!("the token {token} is no text"))?);
                }
            }
        }
        Ok(())
    }
}

impl Parser for JsonParser {
    fn layout(&self) -> Layout {
        let of = if self.keys.annotation == AnnotationKind::Classes {
            Layout::of
        } else {
            Layout::of_words
        };
        let mut layout = of(Format::Jsonl);
        layout.extras.json = Some(self.keys.clone());
        layout
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        if is_blank(line) {
            return Ok(Role::Blank);
        }
        let record = record::parse(line)?;
        self.push_input(&record, sentence)?;
        let role = if sentence.is_row { Role::Item } else { Role::Sequence };
        if self.purpose == JsonPurpose::Predicting {
            return Ok(role);
        }
        let labels = match self.truth(&record, sentence, notes)? {
            Some(labels) => labels,
            None if self.purpose == JsonPurpose::Training => {
                notes.count_warning("records that were rejected or never annotated, and left out");
                (sentence.items, sentence.raw) = (Items::new(sentence.items.has_columns), None);
                return Ok(Role::Verbatim);
            }
            // Mark all items as unlabelled, so that a test leaves the record out and counts it.
            None => vec![None; sentence.len()],
        };
        sentence.is_partial = labels.contains(&None);
        let labels = labels.iter().map(|label| label.as_deref().unwrap_or("?"));
        match sentence.is_row {
            true => sentence.push_label_set(labels.collect()),
            false => labels.for_each(|label| sentence.labels.push(label)),
        }
        if self.purpose == JsonPurpose::Scoring && !sentence.is_partial {
            let guesses = self.guesses(&record, sentence)?;
            sentence.items = Items::default();
            guesses.iter().for_each(|guess| sentence.push_word(guess));
        }
        Ok(role)
    }
}

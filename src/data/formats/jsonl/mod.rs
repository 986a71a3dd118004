//! JSON lines: tokens with tags, or a text with spans or classes.

mod document;
mod keys;
mod spans;

use serde_json::Value;

use super::parser::{GUESS_SEPARATOR, Parser, SAMPLE_LINES, Wanted, is_blank};
use crate::data::features::ngrams;
use crate::data::layout::{Annotation, JsonLayout};
use crate::data::lines::Role;
use crate::data::{Format, Input, Layout, Notes, ReadOptions, Sentence};
use crate::{Error, Result};

/// The key that `predict` adds.
pub(super) const PREDICTED: &str = "predicted";

/// PyTorch's losses ignore this class, so data sets give it to tokens without a label.
const IGNORED: i64 = -100;

pub(super) fn is_record(line: &str) -> bool {
    let key = line.trim_ascii_start().strip_prefix('{').map(str::trim_ascii_start);
    key.is_some_and(|key| key.starts_with('"') && key.contains(':'))
}

fn name_of(label: &Value, names: &[String]) -> Result<String, String> {
    match label {
        Value::String(name) if !name.is_empty() => Ok(name.clone()),
        Value::Number(number) if !names.is_empty() => {
            let name = number.as_u64().and_then(|number| names.get(usize::try_from(number).ok()?));
            name.cloned().ok_or(format!(
                "the class {number} is not among the {} names, which count from 0",
                names.len()
            ))
        }
        Value::Number(_) | Value::Bool(_) => Ok(label.to_string()),
        _ => Err(format!("{label} is no label")),
    }
}

/// The spans or the classes under `key`. `None` if nobody has annotated the record, or if it was rejected.
fn marks<'a>(record: &'a Value, key: &str) -> Option<Vec<&'a Value>> {
    if record["answer"].as_str().is_some_and(|answer| answer != "accept") && key != "answer" {
        return None;
    }
    let list = |value: &'a Value| match value {
        Value::Array(all) => all.iter().collect(),
        Value::Null => Vec::new(),
        _ if value.get("choices").is_some() => {
            value["choices"].as_array().into_iter().flatten().collect()
        }
        one => vec![one],
    };
    let all = list(record.get(key).unwrap_or(&Value::Null));
    if !(record["data"].is_object() && ["annotations", "completions"].contains(&key)) {
        return Some(all);
    }
    // Label Studio has an entry for each annotator. Relations have no value.
    let own = all.into_iter().find(|own| own["was_cancelled"] != true)?;
    Some(list(&own["result"]).into_iter().flat_map(|result| list(&result["value"])).collect())
}

#[derive(Debug)]
pub(super) struct JsonParser {
    keys: JsonLayout,
    needs_labels: bool,
    /// Whether what `predict` has added is read as the words.
    has_guess: bool,
}

fn sample(input: &mut Input) -> Result<Vec<Value>> {
    let lines =
        Vec::from_iter(input.peek(SAMPLE_LINES)?.enumerate().filter(|(_, line)| !is_blank(line)));
    let records = Vec::from_iter(lines.iter().filter_map(|(_, line)| record(line).ok()));
    match lines.first().map(|&(offset, line)| (offset, record(line))) {
        Some((offset, Err(cause))) => Err(Error::line(input.name(), offset + 1, cause)),
        None => Err(Error::file(input.name(), "there are no examples")),
        _ => Ok(records),
    }
}

fn record(line: &str) -> Result<Value, String> {
    match serde_json::from_str(line) {
        Ok(record @ Value::Object(_)) => Ok(record),
        Ok(_) => Err("the line is no JSON object".into()),
        Err(error) => {
            Err(format!("the line is no JSON object: {}", error.to_string().replace("line 1 ", "")))
        }
    }
}

impl JsonParser {
    fn detected(input: &mut Input, text: Option<&str>, label: Option<&str>) -> Result<JsonLayout> {
        keys::layout(&sample(input)?, text, label).map_err(|cause| Error::file(input.name(), cause))
    }

    pub fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let mut keys =
            Self::detected(input, options.word_column.as_deref(), options.label_column.as_deref())?;
        keys.names = options.label_names.clone();
        let (inputs, labels) = match keys.annotation {
            Annotation::Tags => ("tokens", "tags"),
            Annotation::Spans => ("text", "spans"),
            Annotation::Classes => ("text", "classes"),
        };
        let remark =
            format!("`{}` has the {inputs}, and `{}` the {labels}", keys.input, keys.label);
        input.notes.remarks.push(remark);
        let has_numbers = |record: &Value| keys::get(record, &keys.label)[0].is_number();
        if keys.annotation == Annotation::Tags
            && keys.names.is_empty()
            && sample(input)?.iter().any(has_numbers)
        {
            let warning =
                "the tags are numbers, so no chunks are known: --label-names gives their names";
            input.notes.warnings.push(warning.into());
        }
        Ok(Self { keys, needs_labels: true, has_guess: false })
    }

    pub fn for_model(input: &mut Input, wanted: Wanted) -> Result<Self> {
        let keys = match &wanted.layout.extras.json {
            Some(own) if !wanted.needs_labels || input.is_live => own.clone(),
            Some(own)
                if sample(input)?.iter().any(|record| !keys::get(record, &own.label).is_null()) =>
            {
                own.clone()
            }
            own if wanted.needs_labels && !input.is_live => {
                let names = own.as_ref().map(|own| own.names.clone()).unwrap_or_default();
                JsonLayout { names, ..Self::detected(input, None, None)? }
            }
            _ => JsonLayout {
                annotation: Annotation::Tags,
                input: "tokens".into(),
                label: "tags".into(),
                names: Vec::new(),
            },
        };
        if (keys.annotation == Annotation::Classes) != wanted.layout.has_rows() {
            let cause = format!("`{}` has other labels than the model was trained on", keys.label);
            return Err(Error::file(input.name(), cause));
        }
        Ok(Self { keys, needs_labels: wanted.needs_labels, has_guess: false })
    }

    pub fn for_scoring(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let mut records = sample(input)?;
        let guesses = Vec::from_iter(
            records.iter_mut().filter_map(|own| own.as_object_mut()?.remove(PREDICTED)),
        );
        let keys =
            keys::layout(&records, options.word_column.as_deref(), options.label_column.as_deref());
        let keys = JsonLayout {
            names: options.label_names.clone(),
            ..keys.map_err(|cause| Error::file(input.name(), cause))?
        };
        let has_numbers = records.iter().any(|own| {
            let labels = keys::get(own, &keys.label);
            labels.is_number() || labels[0].is_number()
        });
        let has_names = guesses
            .iter()
            .any(|own| own[0].as_str().is_some_and(|name| name.parse::<f64>().is_err()));
        if keys.names.is_empty() && has_numbers && has_names {
            return Err(Error::file(
                input.name(),
                "the true labels are numbers, and the guesses names: pass --label-names",
            ));
        }
        Ok(Self { keys, needs_labels: true, has_guess: true })
    }

    /// The labels of `sentence` under `key`. `None` if the record has not been annotated.
    fn labels(
        &self,
        record: &Value,
        key: &str,
        sentence: &Sentence,
        notes: &mut Notes,
    ) -> Result<Option<Vec<String>>, String> {
        let names = &self.keys.names;
        let Some(marks) = marks(record, key) else { return Ok(None) };
        if sentence.is_row {
            let classes = marks.into_iter().map(|class| match class.as_object() {
                // spaCy's categories, each with whether it applies.
                Some(all) => Ok(all
                    .iter()
                    .filter(|(_, is_on)| **is_on == true || is_on.as_f64() > Some(0.5))
                    .map(|(name, _)| name.clone())
                    .collect()),
                None => name_of(class, names).map(|name| vec![name]),
            });
            return classes.collect::<Result<Vec<_>, _>>().map(|all| Some(all.concat()));
        }
        if let Some(raw) = &sentence.raw {
            let span = |mark: &Value| match spans::read(mark, &raw.text, names) {
                None if mark.is_string() && record["data"].is_object() => None,
                None => Some(Err(format!("{mark} is no span with a start, an end and a label"))),
                span => span,
            };
            return spans::tags(
                marks.into_iter().filter_map(span).collect::<Result<_, _>>()?,
                raw,
                notes,
            )
            .map(Some);
        }
        let tags = keys::get(record, key).as_array().ok_or(format!("there is no list `{key}`"))?;
        if tags.len() != sentence.len() {
            return Err(format!(
                "there are {} tokens, but {} entries in `{key}`",
                sentence.len(),
                tags.len()
            ));
        }
        let name = |tag: &Value| {
            if tag.is_null() || *tag == IGNORED { Ok(String::new()) } else { name_of(tag, names) }
        };
        tags.iter().map(name).collect::<Result<_, _>>().map(Some)
    }
}

impl Parser for JsonParser {
    fn layout(&self) -> Layout {
        let of =
            if self.keys.annotation == Annotation::Classes { Layout::of } else { Layout::of_words };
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
        let (record, JsonLayout { input, label, annotation, .. }) = (record(line)?, &self.keys);
        if self.needs_labels && marks(&record, label).is_none() {
            notes.count_doubt("records that were rejected or never annotated, and left out");
            return Ok(Role::Verbatim);
        }
        let has_tokens = *annotation == Annotation::Tags || !self.needs_labels && !sentence.is_row;
        let key = keys::input(&record, input, has_tokens)
            .filter(|key| key == input || !self.needs_labels);
        match keys::get(&record, key.ok_or(format!("there is no `{input}`"))?) {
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
        let role = if sentence.is_row { Role::Item } else { Role::Sequence };
        if !self.needs_labels {
            return Ok(role);
        }
        let labels = self.labels(&record, label, sentence, notes)?.unwrap_or_default();
        if sentence.is_row {
            sentence.push_label_set(labels.iter().map(String::as_str).collect());
        } else {
            sentence.is_partial = labels.iter().any(String::is_empty);
            labels
                .iter()
                .for_each(|label| sentence.labels.push(if label.is_empty() { "?" } else { label }));
        }
        if self.has_guess {
            record.get(PREDICTED).ok_or(format!("there is no `{PREDICTED}`"))?;
            let guesses = self.labels(&record, PREDICTED, sentence, notes)?.unwrap_or_default();
            let guesses =
                if sentence.is_row { vec![guesses.join(GUESS_SEPARATOR)] } else { guesses };
            sentence.items = Default::default();
            guesses.iter().for_each(|guess| sentence.push_word(guess));
        }
        Ok(role)
    }
}

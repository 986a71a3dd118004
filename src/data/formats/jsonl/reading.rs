//! Decides from all the records how they are read.

use serde_json::Value;

use super::classes::{NEGATION, Survey};
use super::keys::{Content, Keys};
use super::votes::{self, Votes};
use super::{JsonParser, JsonPurpose, PREDICTED, record};
use crate::data::formats::parser::{InputSpec, is_blank};
use crate::data::layout::{AnnotationKind, JsonLayout};
use crate::data::{EmptyRecords, Input, Offsets, ReadOptions, Remedy};
use crate::{Error, Result, parallel};

const RECORDS_AT_ONCE: usize = 1 << 10;

/// Runs `observe` on each record, and passes the result and the line's number to `add`. The records
/// stay unread.
fn scan<T: Send>(
    input: &mut Input,
    observe: impl Fn(&Value) -> T + Sync,
    mut add: impl FnMut(usize, T),
) -> Result<()> {
    let name = input.name().to_owned();
    let lines = Vec::from_iter((1..).zip(input.hold()?).filter(|numbered| !is_blank(numbered.1)));
    if lines.is_empty() {
        return Err(Error::file(name, "there are no examples"));
    }
    for chunk in lines.chunks(RECORDS_AT_ONCE) {
        let found =
            parallel::map(chunk, |(_, line)| record::parse(line).map(|parsed| observe(&parsed)));
        for (&(line, _), found) in chunk.iter().zip(found) {
            add(line, found.map_err(|cause| Error::line(&name, line, cause))?);
        }
    }
    Ok(())
}

fn keys(input: &mut Input, text: Option<&str>) -> Result<Keys> {
    let mut keys = Keys::default();
    scan(input, |record| Keys::of(record, text), |_, found| keys.add(found))?;
    Ok(keys)
}

impl JsonParser {
    fn new(keys: JsonLayout, purpose: JsonPurpose) -> Self {
        Self { keys, purpose, has_flags: false, negative: None, is_told_of_empty: false }
    }

    /// Detects how the offsets are counted. If the spans fit several conventions, a `known` one is
    /// preferred.
    fn survey_spans(&mut self, input: &mut Input, known: Option<Offsets>) -> Result<()> {
        let mut votes = Votes::default();
        let add = |line, found: Vec<_>| found.into_iter().for_each(|vote| votes.add(line, vote));
        scan(input, |record| votes::of(record, &self.keys), add)?;
        self.keys.offsets = votes
            .winner(known, input.notes.caller)
            .map_err(|cause| Error::file(input.name(), cause))?;
        Ok(())
    }

    fn survey_classes(&mut self, input: &mut Input) -> Result<Survey> {
        let mut survey = Survey::default();
        scan(input, |record| Survey::of(record, &self.keys.label), |_, found| survey.add(found))?;
        self.has_flags = survey.are_flags().map_err(|cause| Error::file(input.name(), cause))?;
        Ok(survey)
    }

    /// A parser whose layout is detected from the file and the options.
    fn of_file(
        input: &mut Input,
        keys: &Keys,
        options: &ReadOptions,
        purpose: JsonPurpose,
    ) -> Result<Self> {
        let earlier = options.earlier.as_ref().and_then(|layout| layout.extras.json.as_ref());
        let keys = keys.layout(
            options.word_column.as_deref(),
            options.label_column.as_deref(),
            input.notes.caller,
        );
        let keys = JsonLayout {
            names: options.label_names.clone(),
            offsets: options.offsets.unwrap_or_default(),
            empty: options.empty_records.or(earlier.and_then(|json| json.empty)),
            ..keys.map_err(|cause| Error::file(input.name(), cause))?
        };
        let mut parser = Self::new(keys, purpose);
        parser.is_told_of_empty = options.empty_records.is_some();
        match parser.keys.annotation {
            AnnotationKind::Spans if options.offsets.is_none() => {
                parser.survey_spans(input, earlier.map(|json| json.offsets))?;
            }
            AnnotationKind::Classes => {
                let survey = parser.survey_classes(input)?;
                parser.negative = survey.negative();
                // Among texts that have one class each, one without any lacks its label.
                parser.keys.empty.get_or_insert(match survey.has_sets(parser.has_flags) {
                    true => EmptyRecords::Keep,
                    false => EmptyRecords::Skip,
                });
            }
            _ => {}
        }
        Ok(parser)
    }

    pub fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let keys = keys(input, options.word_column.as_deref())?;
        let parser = Self::of_file(input, &keys, options, JsonPurpose::Training)?;
        let JsonLayout { annotation, input: text, label, names, offsets, .. } = &parser.keys;
        let (inputs, labels, detail) = match annotation {
            AnnotationKind::Tags => ("tokens", "tags", None),
            AnnotationKind::Spans => ("text", "spans", Some(offsets.described())),
            AnnotationKind::Classes if parser.has_flags => {
                ("text", "classes", Some("a list has a 0 or a 1 for each class".into()))
            }
            AnnotationKind::Classes => {
                let rejected = |class| format!("a rejected record has the class `{class}`");
                ("text", "classes", parser.negative.as_ref().map(rejected))
            }
        };
        input.notes.remarks.push(format!("`{text}` has the {inputs}, and `{label}` the {labels}"));
        input.notes.remarks.extend(detail);
        if *annotation == AnnotationKind::Tags
            && names.is_empty()
            && keys.has(label, Content::Numbers)
        {
            let option = input.notes.caller.spell(Remedy::LABEL_NAMES);
            let warning =
                format!("the tags are numbers, so no chunks are known: {option} gives their names");
            input.notes.warnings.push(warning);
        }
        Ok(parser)
    }

    pub fn for_model(input: &mut Input, wanted: InputSpec) -> Result<Self> {
        let of_tags = || JsonLayout::new(AnnotationKind::Tags, "tokens".into(), "tags".into());
        let known = wanted.layout.extras.json.clone();
        let purpose =
            if wanted.needs_labels { JsonPurpose::Testing } else { JsonPurpose::Predicting };
        let mut parser = Self::new(known.clone().unwrap_or_else(of_tags), purpose);
        if purpose == JsonPurpose::Testing && !input.is_live {
            let keys = keys(input, None)?;
            if !known.as_ref().is_some_and(|known| keys.0.contains_key(&known.label)) {
                let found = keys.layout(None, None, input.notes.caller);
                let JsonLayout { annotation, input, label, .. } =
                    found.map_err(|cause| Error::file(input.name(), cause))?;
                parser.keys = JsonLayout { annotation, input, label, ..parser.keys };
            }
            match parser.keys.annotation {
                AnnotationKind::Spans => parser.survey_spans(input, Some(parser.keys.offsets))?,
                AnnotationKind::Classes => drop(parser.survey_classes(input)?),
                AnnotationKind::Tags => {}
            }
        }
        if (parser.keys.annotation == AnnotationKind::Classes) != wanted.layout.has_rows() {
            let label = parser.keys.label;
            let cause = format!("`{label}` has other labels than the model was trained on");
            return Err(Error::file(input.name(), cause));
        }
        let negative = wanted.labels.names().find(|name| name.starts_with(NEGATION));
        Ok(Self { negative: negative.map(String::from), ..parser })
    }

    pub fn for_scoring(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let mut keys = keys(input, options.word_column.as_deref())?;
        keys.0.remove(PREDICTED);
        let parser = Self::of_file(input, &keys, options, JsonPurpose::Scoring)?;
        if parser.keys.names.is_empty() && keys.has(&parser.keys.label, Content::Numbers) {
            let is_name = |guess: &str| guess.parse::<f64>().is_err();
            let mut has_names = false;
            let observe = |record: &Value| record[PREDICTED][0].as_str().is_some_and(is_name);
            scan(input, observe, |_, found| has_names |= found)?;
            if has_names {
                let option = input.notes.caller.spell(Remedy::LABEL_NAMES);
                let cause =
                    format!("the true labels are numbers, and the guesses names: pass {option}");
                return Err(Error::file(input.name(), cause));
            }
        }
        Ok(parser)
    }
}

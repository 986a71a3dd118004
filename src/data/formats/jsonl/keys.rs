//! Finds the input and the labels among the keys of JSON records.

use std::collections::BTreeMap;

use serde_json::Value;

use super::annotated_span::AnnotatedSpan;
use super::record::{annotations, get};
use crate::data::layout::{AnnotationKind, JsonLayout};
use crate::data::{Caller, Remedy, quoted_list};

const TOKENS: [&str; 2] = ["tokens", "words"];
const TEXTS: [&str; 4] = ["text", "data", "content", "sentence"];

/// The usual keys of tags, in order of preference.
const TAGS: [&str; 5] = ["ner_tags", "tags", "labels", "label", "ner"];
const ANNOTATION_KEYS: [&str; 10] = [
    "spans",
    "entities",
    "label",
    "labels",
    "annotations",
    "completions",
    "accept",
    "cats",
    "class",
    "category",
];

/// The key of the tokens or the text that `record` has, with `preferred` first.
pub fn input<'a>(record: &Value, preferred: &'a str, has_tokens: bool) -> Option<&'a str> {
    let is_tokens = |key: &&str| has_tokens && get(record, key).is_array();
    let is_text = |key: &&str| get(record, key).is_string();
    let usable = Some(preferred).filter(|key| is_tokens(key) || is_text(key));
    usable.or(TOKENS.into_iter().find(is_tokens)).or(TEXTS.into_iter().find(is_text))
}

/// What a key may hold.
#[derive(Clone, Copy)]
pub enum Content {
    Text,
    /// A text that is the only entry of a Label Studio task's `data`.
    OnlyData,
    Words,
    /// A name or a number for each token.
    Tags,
    /// A number, or a list of them.
    Numbers,
    Spans,
    /// Any spans or classes.
    Annotations,
}

/// For each key, a bit for each [`Content`] that it has in some record.
#[derive(Default)]
pub struct Keys(pub BTreeMap<String, u8>);

fn among<'a>(given: Option<&'a str>, usual: &[&'a str]) -> Vec<&'a str> {
    given.map_or(usual.to_vec(), |key| vec![key])
}

impl Keys {
    /// What each key of `record` holds. `input` is the key of the tokens, if the user named one.
    pub fn of(record: &Value, input: Option<&str>) -> Self {
        let tokens = among(input, &TOKENS).into_iter().find_map(|key| get(record, key).as_array());
        let data = record["data"].as_object();
        let contents = |key: &String| {
            let (value, annotations) = (get(record, key), annotations(record, key));
            let first = annotations.as_ref().and_then(|annotations| annotations.all.first());
            let is_aligned = value.as_array().map(Vec::len) == tokens.map(Vec::len);
            let is_only = data.is_some_and(|data| data.len() == 1 && data.contains_key(key));
            let found = [
                (Content::Text, value.is_string()),
                (Content::OnlyData, value.is_string() && is_only),
                (Content::Words, value[0].is_string()),
                (Content::Tags, is_aligned && (value[0].is_string() || value[0].is_number())),
                (Content::Numbers, value.is_number() || value[0].is_number()),
                (
                    Content::Spans,
                    annotations
                        .iter()
                        .flat_map(|found| &found.all)
                        .any(|found| AnnotatedSpan::fits(found)),
                ),
                (Content::Annotations, first.is_some()),
            ];
            (key.clone(), found.iter().map(|&(content, has)| u8::from(has) << content as u8).sum())
        };
        let objects = record.as_object().into_iter().chain(data);
        Self(objects.flat_map(|object| object.keys()).map(contents).collect())
    }

    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, bits)| *self.0.entry(key).or_default() |= bits);
    }

    pub fn has(&self, key: &str, content: Content) -> bool {
        self.0.get(key).is_some_and(|bits| bits & (1 << content as u8) != 0)
    }

    fn with(&self, content: Content) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(move |key| self.has(key, content))
    }

    /// Chooses the keys of the input and the labels. `input` and `label` are the user's choices, if
    /// any.
    pub fn layout(
        &self,
        input: Option<&str>,
        label: Option<&str>,
        caller: Caller,
    ) -> Result<JsonLayout, String> {
        let [word_option, label_option] =
            [Remedy::WORD_COLUMN, Remedy::LABEL_COLUMN].map(|remedy| caller.spell(remedy));
        let first = |keys: &[&'_ str], content| {
            keys.iter().find(|key| self.has(key, content)).map(|key| key.to_string())
        };
        if let Some(tokens) = first(&among(input, &TOKENS), Content::Words) {
            let lists = Vec::from_iter(self.with(Content::Tags).filter(|key| *key != tokens));
            let content = if lists.is_empty() { Content::Words } else { Content::Tags };
            let tags = match (label, first(&TAGS, content), &lists[..]) {
                (Some(label), ..) => lists.contains(&label).then(|| label.into()),
                (_, Some(tags), _) => Some(tags),
                (_, _, [] | [_]) => lists.first().map(|key| key.to_string()),
                _ => {
                    let lists = quoted_list(lists);
                    return Err(format!(
                        "{lists} could each be the tags: choose one with {label_option}"
                    ));
                }
            };
            if let Some(tags) = tags {
                return Ok(JsonLayout::new(AnnotationKind::Tags, tokens, tags));
            }
        }

        let (keys, only) = (quoted_list(self.0.keys()), self.with(Content::OnlyData).next());
        let text = first(&among(input, &TEXTS), Content::Text)
            .or(only.filter(|_| input.is_none()).map(String::from))
            .ok_or(format!(
                "the JSON records need tokens with tags, or a text with labels, but have {keys}: name the keys with {word_option} and {label_option}"
            ))?;
        let labels =
            Vec::from_iter(among(label, &ANNOTATION_KEYS).into_iter().filter(|key| *key != text));
        match (first(&labels, Content::Spans), first(&labels, Content::Annotations)) {
            (Some(key), _) => Ok(JsonLayout::new(AnnotationKind::Spans, text, key)),
            (_, Some(key)) => Ok(JsonLayout::new(AnnotationKind::Classes, text, key)),
            _ => match labels.into_iter().find(|key| self.0.contains_key(*key)) {
                Some(key) => Ok(JsonLayout::new(AnnotationKind::Spans, text, key.into())),
                None => {
                    Err(format!("found no labels among {keys}: name their key with {label_option}"))
                }
            },
        }
    }
}

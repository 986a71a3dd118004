//! Finds the input and the labels among the keys of JSON records.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{marks, spans};
use crate::data::layout::{Annotation, JsonLayout};
use crate::data::listed;

const TOKENS: [&str; 2] = ["tokens", "words"];
const TEXTS: [&str; 4] = ["text", "data", "content", "sentence"];

/// Each in order of preference.
const TAGS: [&str; 5] = ["ner_tags", "tags", "labels", "label", "ner"];
const MARKS: [&str; 10] = [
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

/// Label Studio keeps a task's input under `data`.
pub fn get<'a>(record: &'a Value, key: &str) -> &'a Value {
    record.get(key).unwrap_or(&record["data"][key])
}

/// The key of the tokens or the text that `record` has, with `preferred` first.
pub fn input<'a>(record: &Value, preferred: &'a str, has_tokens: bool) -> Option<&'a str> {
    let is_tokens = |key: &&str| has_tokens && get(record, key).is_array();
    let is_text = |key: &&str| get(record, key).is_string();
    let own = Some(preferred).filter(|key| is_tokens(key) || is_text(key));
    own.or(TOKENS.into_iter().find(is_tokens)).or(TEXTS.into_iter().find(is_text))
}

/// `input` and `label` are keys that the user has named.
pub fn layout(
    records: &[Value],
    input: Option<&str>,
    label: Option<&str>,
) -> Result<JsonLayout, String> {
    let objects =
        || records.iter().flat_map(|record| [record, &record["data"]]).filter_map(Value::as_object);
    let keys = BTreeSet::from_iter(objects().flat_map(|object| object.keys()).map(String::as_str));
    let any = |test: &dyn Fn(&Value) -> bool| records.iter().any(test);
    let among =
        |given: Option<_>, usual: &[&'static str]| given.map_or(usual.to_vec(), |key| vec![key]);
    let found = |annotation, input: &str, label: &str| {
        Ok(JsonLayout { annotation, input: input.into(), label: label.into(), names: Vec::new() })
    };

    let are_words = |value: &Value| {
        value.as_array().is_some_and(|all| all.first().is_some_and(Value::is_string))
    };
    if let Some(tokens) =
        among(input, &TOKENS).into_iter().find(|key| any(&|record| are_words(get(record, key))))
    {
        let is_tags = |key: &&str| {
            *key != tokens
                && any(&|record| {
                    let [words, tags] = [tokens, key].map(|key| get(record, key).as_array());
                    words.zip(tags).is_some_and(|(words, tags)| {
                        words.len() == tags.len()
                            && tags.first().is_some_and(|tag| tag.is_string() || tag.is_number())
                    })
                })
        };
        let lists = Vec::from_iter(keys.iter().copied().filter(is_tags));
        let usual = TAGS.into_iter().find(|key| {
            lists.contains(key) || lists.is_empty() && any(&|record| are_words(get(record, key)))
        });
        match (label.filter(|key| lists.contains(key)), usual, &lists[..]) {
            (Some(tags), ..) => return found(Annotation::Tags, tokens, tags),
            _ if label.is_some() => {}
            (_, Some(tags), _) | (_, _, &[tags]) => return found(Annotation::Tags, tokens, tags),
            (_, _, []) => {}
            _ => {
                return Err(format!(
                    "{} could each be the tags: choose one with --label-column",
                    listed(lists)
                ));
            }
        }
    }

    let is_text = |key: &&str| any(&|record| get(record, key).is_string());
    let in_data = records
        .first()
        .and_then(|record| record["data"].as_object())
        .filter(|data| data.len() == 1);
    let only = in_data
        .into_iter()
        .flat_map(|data| data.keys())
        .map(String::as_str)
        .filter(|_| input.is_none());
    let Some(text) = among(input, &TEXTS).into_iter().chain(only).find(is_text) else {
        return Err(format!(
            "the records need tokens with tags, or a text with labels, but have {}: name the keys with --word-column and --label-column",
            listed(keys)
        ));
    };
    let marks_of =
        |key| records.iter().flat_map(move |record| marks(record, key).unwrap_or_default());
    let is_span = |mark: &Value| spans::read(mark, "", &[]).is_some();
    let labels = || among(label, &MARKS).into_iter().filter(|key| *key != text);
    if let Some(key) = labels().find(|key| marks_of(key).any(is_span)) {
        return found(Annotation::Spans, text, key);
    }
    match (
        labels().find(|key| marks_of(key).next().is_some()),
        labels().find(|key| keys.contains(key)),
    ) {
        (Some(key), _) => found(Annotation::Classes, text, key),
        (None, Some(key)) => found(Annotation::Spans, text, key),
        _ => Err(format!(
            "found no labels among {}: name their key with --label-column",
            listed(keys)
        )),
    }
}

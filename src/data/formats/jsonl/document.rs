//! Cuts JSON that is not one object on each line into records.

use serde::de::IgnoredAny;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use crate::data::Input;
use crate::{Error, Result};

/// This many bytes are examined to tell whether a text is JSON.
const HEAD_BYTES: usize = 1 << 16;

const FORMS: &str = r#"a record is an object, or spaCy's pair such as ["text", {"entities": …}]"#;

impl Input {
    /// If the text is a JSON list, or indented JSON, makes a line of each of its records.
    pub(crate) fn split_json_list(&mut self) -> Result<()> {
        if !self.head(HEAD_BYTES)?.is_some_and(is_document) {
            return Ok(());
        }
        let text = self.take_text()?;
        let records = records(&text).map_err(|cause| Error::file(self.name(), cause))?;
        self.replace_lines(records, " (by records)");
        Ok(())
    }
}

fn is_document(head: &[u8]) -> bool {
    let signs = Vec::from_iter(head.iter().copied().filter(|c| !c.is_ascii_whitespace()).take(3));
    let mut values = Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    let is_valid = |value: serde_json::Result<IgnoredAny>| {
        value.map_or_else(|error| error.is_eof() && head.len() >= HEAD_BYTES, |_| true)
    };
    match signs[..] {
        // These starts are enough, so that a later mistake is reported as invalid JSON.
        [b'[', b'{' | b'[', b'"'] => true,
        [b'[', ..] => values.all(is_valid),
        [b'{', b'"', _] => {
            let first_line = head.trim_ascii_start().split(|c| b"\r\n".contains(c)).next();
            first_line.is_some_and(|line| line.trim_ascii() == b"{")
                && values.next().is_some_and(is_valid)
        }
        _ => false,
    }
}

fn records(text: &str) -> Result<Vec<String>, String> {
    let mut records = Vec::new();
    for value in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|cause| format!("this is no valid JSON: {cause}"))?;
        if let Some(record) = record(value) {
            records.push(record);
            continue;
        }
        for member in serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]) {
            let number = records.len() + 1;
            let refusal = || format!("this is JSON, but its entry {number} is no record: {FORMS}");
            records.push(record(member).ok_or_else(refusal)?);
        }
    }
    Ok(records)
}

/// The record as an object on one line, with its keys and numbers as they were written.
fn record(value: &RawValue) -> Option<String> {
    let line = String::from_iter(value.get().split(['\n', '\r']).map(str::trim_ascii));
    if line.starts_with('{') {
        return Some(line);
    }
    let (text, labels): (&RawValue, &RawValue) = serde_json::from_str(&line).ok()?;
    let rest = labels.get().strip_prefix('{').filter(|_| text.get().starts_with('"'))?;
    let comma = if rest.trim_ascii() == "}" { "" } else { ", " };
    Some(format!("{{\"text\": {text}{comma}{rest}"))
}

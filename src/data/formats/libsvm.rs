//! Lines in LIBSVM's data format, with one label or a list of them, and in SVM-hmm's.

use std::fmt::Write;

use crate::data::Sentence;
use crate::data::lines::Role;
use crate::data::text::numbers::number;

/// A line without its comment.
pub(super) fn content(line: &str) -> &str {
    line.split('#').next().unwrap_or("")
}

/// The text after `qid:`, which comes first or follows the label.
pub(super) fn qid(line: &str) -> Option<&str> {
    content(line).split_ascii_whitespace().take(2).find_map(|field| field.strip_prefix("qid:"))
}

/// Groups lines into sequences by their `qid`.
#[derive(Debug, Default)]
pub(super) struct SequenceParser {
    current: Option<u64>,
}

impl SequenceParser {
    pub fn starts_another(&self, line: &str) -> bool {
        qid(line).is_some_and(|qid| qid.parse().ok() != self.current)
    }

    /// Adds a line to `sentence`.
    pub fn parse(&mut self, line: &str, sentence: &mut Sentence) -> Result<Role, String> {
        if content(line).trim_ascii().is_empty() {
            return Ok(Role::Verbatim);
        }
        let text =
            qid(line).ok_or("there is no `qid:` after the label, as there is on other lines")?;
        let qid: u64 =
            text.parse().map_err(|_| format!("the qid `{text}` is not a whole number"))?;
        if let Some(previous) = self.current.replace(qid).filter(|&previous| previous > qid) {
            return Err(format!("a qid may not fall, but {qid} follows {previous}"));
        }
        let mut fields = Vec::new();
        for field in content(line).split_ascii_whitespace() {
            match field.split_once(':') {
                Some(("qid" | "sid", _)) => {}
                Some(("cost", cost)) => {
                    sentence.weight = number(cost)
                        .filter(|&cost| cost >= 0.0)
                        .ok_or(format!("the cost `{cost}` is negative or no number"))?;
                }
                None if field.contains(',') => {
                    return Err(format!("a token has one label, not `{field}`"));
                }
                _ => fields.push(field),
            }
        }
        let label = parse_fields(fields.into_iter(), sentence)?.pop();
        sentence.labels.push(&label.unwrap_or_default());
        Ok(Role::Item)
    }
}

/// Adds a line that is not blank to `sentence`.
pub(super) fn parse(line: &str, sentence: &mut Sentence) -> Result<Role, String> {
    if content(line).trim_ascii().is_empty() {
        return Ok(Role::Blank);
    }
    let labels = parse_fields(content(line).split_ascii_whitespace(), sentence)?;
    sentence.push_label_set(labels.iter().map(String::as_str).collect());
    Ok(Role::Item)
}

/// Adds the attributes as an item, and returns the labels before them.
fn parse_fields<'a>(
    fields: impl Iterator<Item = &'a str>,
    sentence: &mut Sentence,
) -> Result<Vec<String>, String> {
    let mut fields = fields.peekable();
    let labels = fields.next_if(|field| !field.contains(':'));
    let labels: Vec<String> = labels
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(spelling)
        .collect::<Result<_, _>>()?;

    let mut previous = None;
    for field in fields {
        let (index, value) = field.split_once(':').ok_or_else(|| {
            format!("`{field}` is not index:value (a list of labels has commas and no spaces)")
        })?;
        if index == "qid" {
            return Err("found a `qid`, which makes sequences, among rows that have none".into());
        }
        let index: u64 =
            index.parse().map_err(|_| format!("the index of `{field}` is not a whole number"))?;
        if let Some(previous) = previous.replace(index).filter(|&previous| previous >= index) {
            return Err(format!("indices must increase, but {index} follows {previous}"));
        }
        let value = number(value)
            .ok_or_else(|| format!("the value of `{field}` is not a finite number"))?;
        // Writing to a string cannot fail.
        let _ = sentence.items.fields.push_with(|name| write!(name, "{index}"));
        sentence.items.values.push(value);
    }
    sentence.items.end_item();
    Ok(labels)
}

/// One spelling for each number, so that `+1` and `1.0` are the same class.
fn spelling(label: &str) -> Result<String, String> {
    match (label.parse::<i128>(), label.parse::<f64>()) {
        (Ok(whole), _) => Ok(whole.to_string()),
        (_, Ok(number)) if number.is_finite() => Ok((number + 0.0).to_string()),
        (_, Ok(_)) => Err(format!("the label `{label}` is not a finite number")),
        _ if label.is_empty() => Err("the list of labels has an empty entry".into()),
        _ => Ok(label.to_owned()),
    }
}

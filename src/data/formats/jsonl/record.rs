//! One JSON record, and where each annotation tool keeps its labels and its accept or reject.

use serde_json::Value;

pub fn parse(line: &str) -> Result<Value, String> {
    match serde_json::from_str(line) {
        Ok(record @ Value::Object(_)) => Ok(record),
        Ok(_) => Err("the line is no JSON object".into()),
        Err(error) => {
            Err(format!("the line is no JSON object: {}", error.to_string().replace("line 1 ", "")))
        }
    }
}

/// Label Studio keeps a task's input under `data`.
pub fn get<'a>(record: &'a Value, key: &str) -> &'a Value {
    record.get(key).unwrap_or(&record["data"][key])
}

/// The name of a class or a tag. `names` are those of the numbers, if they have any.
pub fn name_of(label: &Value, names: &[String]) -> Result<String, String> {
    match label {
        Value::String(name) if !name.trim().is_empty() => Ok(name.trim().into()),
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

/// Whether Prodigy's annotator has rejected or skipped a record or a span.
pub fn is_declined(value: &Value) -> bool {
    value["answer"] == "reject" || value["answer"] == "ignore"
}

/// Whether Prodigy has asked only about the spans that it showed, as `ner.teach` does.
pub fn is_binary(record: &Value) -> bool {
    // Early versions of Prodigy write no `_view_id`, and write `tokens` only for manual annotation.
    let is_suggested = record["answer"] == "accept"
        && record["tokens"].is_null()
        && record["meta"]["score"].is_number();
    let has_binary_view = record["_view_id"].as_str().map_or(is_suggested, |view| view == "ner");
    (has_binary_view || record["_is_binary"] == true) && record["no_missing"] != true
}

/// The spans or the classes of a record.
pub struct Annotations<'a> {
    pub all: Vec<&'a Value>,
    /// Whether the record shows that someone has looked at it, so that an empty list is an answer.
    pub is_submitted: bool,
    /// Label Studio's results that are neither spans nor choices.
    pub others: usize,
}

fn list(value: &Value) -> Vec<&Value> {
    match value.get("choices").unwrap_or(value) {
        Value::Array(all) => all.iter().collect(),
        Value::Null => Vec::new(),
        one => vec![one],
    }
}

pub fn is_task(record: &Value, key: &str) -> bool {
    record["data"].is_object() && ["annotations", "completions"].contains(&key)
}

/// `None` if nobody has annotated the record.
pub fn annotations<'a>(record: &'a Value, key: &str) -> Option<Annotations<'a>> {
    let value = &record[key];
    if !is_task(record, key) {
        // Prodigy and Label Studio's short form leave out a key that would be empty.
        let is_submitted = record["answer"] == "accept" || !record["annotation_id"].is_null();
        let is_missing =
            value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        let all = if is_missing { Vec::new() } else { list(value) };
        return (is_submitted || !is_missing).then_some(Annotations {
            all,
            is_submitted,
            others: 0,
        });
    }
    // Label Studio has an entry for each annotator.
    let annotation =
        list(value).into_iter().find(|annotation| annotation["was_cancelled"] != true)?;
    let (results, others): (Vec<_>, Vec<_>) =
        list(&annotation["result"]).into_iter().partition(|result| {
            let is_type = |name: &str| result["type"].as_str().is_none_or(|kind| kind == name);
            ["labels", "choices"]
                .iter()
                .any(|name| is_type(name) && result["value"].get(name).is_some())
        });
    let all = results.into_iter().flat_map(|result| list(&result["value"])).collect();
    Some(Annotations { all, is_submitted: true, others: others.len() })
}

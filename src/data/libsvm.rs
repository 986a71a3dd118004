//! Lines in LIBSVM's data format, with one label or a list of them.

use std::fmt::Write;

use super::Sentence;
use super::crfsuite::number;
use super::sentence::Role;

/// A line without its comment.
pub(super) fn content(line: &str) -> &str {
    line.split('#').next().unwrap_or("")
}

/// Adds a line that is not blank to `sentence`. A row without a label has the empty one.
pub(super) fn parse(line: &str, sentence: &mut Sentence) -> Result<Role, String> {
    let mut fields = content(line).split_ascii_whitespace().peekable();
    if fields.peek().is_none() {
        return Ok(Role::Blank);
    }
    let labels = fields.next_if(|field| !field.contains(':'));
    let mut labels: Vec<String> = labels
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(spelling)
        .collect::<Result<_, _>>()?;
    labels.sort_by(|a, b| super::label_order(a, b));
    labels.dedup();
    sentence.labels.push(&labels.join(","));

    let mut previous = None;
    for field in fields {
        let (index, value) = field.split_once(':').ok_or_else(|| {
            format!("`{field}` is not index:value (a list of labels has commas and no spaces)")
        })?;
        if index == "qid" {
            return Err(
                "`qid` groups rows into rankings or sequences, which is not supported".into()
            );
        }
        let index: u64 =
            index.parse().map_err(|_| format!("the index of `{field}` is not a whole number"))?;
        if let Some(previous) = previous.replace(index).filter(|&previous| previous >= index) {
            return Err(format!("indices must increase, but {index} follows {previous}"));
        }
        let value = number(value)
            .ok_or_else(|| format!("the value of `{field}` is not a finite number"))?;
        // Writing to a string cannot fail.
        let _ = sentence.fields.push_with(|name| write!(name, "{index}"));
        sentence.values.push(value);
    }
    sentence.field_ends.push(sentence.fields.len());
    Ok(Role::Item)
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

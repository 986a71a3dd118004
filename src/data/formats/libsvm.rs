//! Lines in LIBSVM's data format, with one label or a list of them, and in SVM-hmm's.

use std::fmt::Write;

use super::parser::{Parser, is_blank, mostly};
use crate::data::lines::Role;
use crate::data::text::numbers::number;
use crate::data::{Format, Layout, Notes, Sentence};

/// A line without its comment.
fn content(line: &str) -> &str {
    line.split('#').next().unwrap_or("")
}

/// The text after `qid:`, which comes first or follows the label.
fn qid(line: &str) -> Option<&str> {
    content(line).split_ascii_whitespace().take(2).find_map(|field| field.strip_prefix("qid:"))
}

/// Whether a line could count the rows, features and labels, as in sets for extreme classification.
fn is_header(line: &str) -> bool {
    let fields = || line.split_ascii_whitespace();
    fields().count() == 3 && fields().all(|count| count.parse::<u64>().is_ok())
}

pub(super) fn fits(lines: &[&str]) -> bool {
    let is_pair = |field: &str| {
        field
            .split_once(':')
            .is_some_and(|(index, value)| index.parse::<u64>().is_ok() && number(value).is_some())
    };
    let rows = lines.iter().skip(usize::from(lines.first().is_some_and(|line| is_header(line))));
    // A row without features has only its class.
    let rows = rows.map(|line| content(line)).filter(|row| !is_blank(row) && number(row).is_none());
    mostly(rows, |row| row.split_ascii_whitespace().next_back().is_some_and(is_pair))
}

/// Whether the lines are grouped into sequences.
pub(super) fn has_qid<'a>(mut lines: impl Iterator<Item = &'a str>) -> bool {
    lines.any(|line| qid(line).is_some())
}

/// Groups lines into sequences by their `qid`.
#[derive(Debug)]
pub(super) struct SequenceParser {
    current: Option<u64>,
    /// Whether the input is interactive. A blank line then ends a sequence, and the next `qid` may
    /// be any number.
    is_live: bool,
}

impl SequenceParser {
    pub fn new(is_live: bool) -> Self {
        Self { current: None, is_live }
    }
}

impl Parser for SequenceParser {
    fn layout(&self) -> Layout {
        Layout::of(Format::SvmHmm)
    }

    fn starts_another(&mut self, line: &str) -> bool {
        qid(line).is_some_and(|qid| qid.parse().ok() != self.current)
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        _: &mut Notes,
    ) -> Result<Role, String> {
        if self.is_live && is_blank(line) {
            self.current = None;
            return Ok(Role::Blank);
        }
        if is_blank(content(line)) {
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

#[derive(Debug, Default)]
pub(super) struct RowParser {
    /// The rows that a header has promised.
    promised: Option<usize>,
    rows: usize,
    /// Whether a row without a label is unlabelled. Otherwise it has the empty set of labels.
    needs_class: bool,
}

impl RowParser {
    pub fn new(needs_class: bool) -> Self {
        Self { needs_class, ..Self::default() }
    }
}

impl Parser for RowParser {
    fn layout(&self) -> Layout {
        Layout::of(Format::Libsvm)
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        if is_blank(content(line)) {
            return Ok(Role::Blank);
        }
        if self.rows == 0 && self.promised.is_none() && is_header(line) {
            self.promised = line.split_ascii_whitespace().next().and_then(|rows| rows.parse().ok());
            notes.remarks.push("the first line counts the rows, features and labels".into());
            return Ok(Role::Verbatim);
        }
        self.rows += 1;
        let labels = parse_fields(content(line).split_ascii_whitespace(), sentence)?;
        sentence.is_partial = self.needs_class && labels.is_empty();
        sentence.push_label_set(labels.iter().map(String::as_str).collect());
        Ok(Role::Item)
    }

    fn report(&self, notes: &mut Notes) {
        let wrong = self.promised.filter(|&promised| promised != self.rows);
        let warning = |promised| {
            format!("the first line promises {promised} rows, but there are {}", self.rows)
        };
        notes.warnings.extend(wrong.map(warning));
    }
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

//! Stretches of a text with a type, as annotation tools export them, and the tags that they make.

use std::ops::Range;

use serde_json::Value;

use super::name_of;
use crate::data::Notes;
use crate::data::text::words::RawText;

pub struct Span {
    /// In characters.
    range: Range<usize>,
    kind: String,
}

/// `None` unless `value` has the form of a span. Some tools repeat its part of the `text`.
pub fn read(value: &Value, text: &str, names: &[String]) -> Option<Result<Span, String>> {
    let field = |keys: &[&str]| keys.iter().find_map(|&key| value.get(key));
    let (start, end, kind) = match value {
        Value::Array(fields) if fields.len() >= 3 => (&fields[0], &fields[1], Some(&fields[2])),
        _ => (
            field(&["start", "start_offset"])?,
            field(&["end", "end_offset"])?,
            field(&["label", "labels", "type", "entity", "tag"]),
        ),
    };
    let offset = |value: &Value| usize::try_from(value.as_u64()?).ok();
    if !(start.is_number() && end.is_number()) {
        return None;
    }
    let span = || {
        let kind = kind
            .map(|kind| kind.get(0).unwrap_or(kind))
            .ok_or(format!("the span {value} has no label"))?;
        let range = offset(start).zip(offset(end)).map(|(start, end)| start..end);
        let range = range
            .filter(|range| range.start <= range.end)
            .ok_or(format!("the span {value} has no proper offsets"))?;
        let range = match value["text"].as_str() {
            Some(part) => located(range, part, text),
            None => range,
        };
        Ok(Span { range, kind: name_of(kind, names)? })
    };
    Some(span())
}

/// Tools that run in a browser may count UTF-16 units, which shows in the text that they repeat.
fn located(range: Range<usize>, part: &str, text: &str) -> Range<usize> {
    if text.is_ascii() || text.chars().skip(range.start).take(range.len()).eq(part.chars()) {
        return range;
    }
    let units = Vec::from_iter(text.encode_utf16());
    match units.get(range.clone()) {
        Some(found) if found.iter().copied().eq(part.encode_utf16()) => {
            let start = char::decode_utf16(units[..range.start].iter().copied()).count();
            start..start + part.chars().count()
        }
        _ => range,
    }
}

/// An IOB2 tag for each token. Of spans that overlap, the longest is kept.
pub fn tags(mut spans: Vec<Span>, raw: &RawText, notes: &mut Notes) -> Result<Vec<String>, String> {
    let (tokens, len) = (&raw.characters, raw.text.chars().count());
    let mut tags = vec![None; tokens.len()];
    spans.sort_by_key(|span| (std::cmp::Reverse(span.range.len()), span.range.start));
    for Span { range, kind } in spans {
        if range.end > len {
            return Err(format!("a span ends at {}, but the text has {len} characters", range.end));
        }
        let first = tokens.partition_point(|token| token.end <= range.start);
        let end = tokens.partition_point(|token| token.start < range.end);
        if first >= end || range.is_empty() {
            notes.count_doubt("spans that hold no token and were left out");
        } else if tags[first..end].iter().any(Option::is_some) {
            notes.count_doubt("spans that overlap a longer or an earlier one and were left out");
        } else {
            if tokens[first].start < range.start || tokens[end - 1].end > range.end {
                notes.count_doubt("spans that cut a token and were widened to it");
            }
            tags[first..end].fill(Some(format!("I-{kind}")));
            tags[first] = Some(format!("B-{kind}"));
        }
    }
    Ok(tags.into_iter().map(|tag| tag.unwrap_or_else(|| "O".into())).collect())
}

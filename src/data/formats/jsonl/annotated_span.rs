//! Labelled spans of a text, as annotation tools export them, and their conversion to tags.

use std::ops::Range;

use serde_json::Value;

use super::record::name_of;
use crate::data::text::offsets::OffsetMap;
use crate::data::text::words::RawText;
use crate::data::{Notes, Offsets};

const ENDS: [[&str; 2]; 8] = [
    ["start", "end"],
    ["start_offset", "end_offset"],
    ["start_position", "end_position"],
    ["start_char", "end_char"],
    ["start_idx", "end_idx"],
    ["start_index", "end_index"],
    ["char_start", "char_end"],
    ["begin", "end"],
];

/// The usual keys of a span's label. `entity` comes last, because next to another of these keys it
/// holds the span's text.
const LABELS: [&str; 7] =
    ["label", "labels", "type", "tag", "entity_type", "entity_group", "entity"];

pub struct AnnotatedSpan<'a> {
    value: &'a Value,
    offsets: Range<usize>,
    label: &'a Value,
}

/// What is wrong with a span under one convention for offsets. The worst fault comes first, so the
/// derived order ranks conventions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Faults {
    /// Whether the span lies outside the text, or its `text` field differs from the text at its
    /// offsets.
    pub is_impossible: bool,
    /// Whether none of the span's fields equals the text at its offsets.
    pub is_unconfirmed: bool,
    is_empty: bool,
    pub cuts_start: bool,
    cuts_end: bool,
    has_outer_space: bool,
}

/// Where a span lies in its text, under one convention for offsets.
#[derive(Clone)]
pub struct Placement {
    pub faults: Faults,
    bytes: Option<Range<usize>>,
    pub tokens: Range<usize>,
}

/// Tools trim a span's text, change its case, or write `\n` for its line ends.
fn is_same(stated: &str, found: &str) -> bool {
    let plain =
        |text: &str| text.replace("\\n", "").replace(char::is_whitespace, "").to_lowercase();
    stated == found || plain(stated) == plain(found)
}

impl<'a> AnnotatedSpan<'a> {
    fn ends(value: &Value) -> Option<[&Value; 2]> {
        let ends = match value.as_array() {
            Some(fields) => (fields.len() >= 3).then(|| [&fields[0], &fields[1]]),
            None => ENDS.iter().find_map(|[start, end]| Some([value.get(start)?, value.get(end)?])),
        };
        ends.filter(|ends| ends.iter().all(|end| end.is_number()))
    }

    /// Whether `value` has the form of a span.
    pub fn fits(value: &Value) -> bool {
        Self::ends(value).is_some()
    }

    pub fn read(value: &'a Value) -> Result<Self, String> {
        let ends = Self::ends(value)
            .ok_or_else(|| format!("{value} is no span with a `start`, an `end` and a `label`"))?;
        let [start, end] = ends.map(|end| usize::try_from(end.as_u64()?).ok());
        let (start, end) = (start.zip(end).filter(|(start, end)| start <= end))
            .ok_or_else(|| format!("the span {value} has no proper offsets"))?;
        let label = (value.get(2).or_else(|| LABELS.iter().find_map(|key| value.get(key))))
            .ok_or_else(|| format!("the span {value} has no `label`"))?;
        Ok(Self { value, offsets: start..end, label })
    }

    pub fn stated_text(&self) -> Option<&str> {
        self.value["text"].as_str().filter(|text| !text.is_empty())
    }

    fn at(&self, bytes: Option<Range<usize>>, raw: &RawText) -> Placement {
        let Range { start, end } = bytes.clone().unwrap_or_default();
        let first = raw.bytes.partition_point(|token| token.end <= start);
        let tokens = first..raw.bytes.partition_point(|token| token.start < end);
        let (found, is_empty) = (&raw.text[start..end], tokens.is_empty() || start == end);
        let mut fields = self.value.as_object().into_iter().flat_map(|object| object.values());
        let faults = Faults {
            is_impossible: bytes.is_none()
                || self.stated_text().is_some_and(|stated| !is_same(stated, found)),
            is_unconfirmed: is_empty || !fields.any(|field| field == found),
            is_empty,
            cuts_start: !is_empty && raw.bytes[first].start < start,
            cuts_end: !is_empty && raw.bytes[tokens.end - 1].end > end,
            has_outer_space: found.trim() != found,
        };
        Placement { faults, bytes, tokens: if is_empty { 0..0 } else { tokens } }
    }

    /// Where the span lies under each of [`Offsets::all`].
    pub fn places(&self, raw: &RawText, offset_map: &OffsetMap) -> Vec<Placement> {
        let mut places = Vec::<Placement>::with_capacity(Offsets::CONVENTIONS);
        for bytes in Offsets::all().map(|convention| offset_map.bytes(&self.offsets, convention)) {
            let known = places.iter().find(|place| place.bytes == bytes).cloned();
            places.push(known.unwrap_or_else(|| self.at(bytes, raw)));
        }
        places
    }

    /// Where the span lies under `offsets`. If its `text` field contradicts that, another
    /// convention is tried, so that one file may join the exports of two tools.
    fn place(
        &self,
        raw: &RawText,
        offset_map: &OffsetMap,
        offsets: Offsets,
    ) -> Result<Placement, String> {
        let place = self.at(offset_map.bytes(&self.offsets, offsets), raw);
        if !place.faults.is_impossible {
            return Ok(place);
        }
        let others =
            self.places(raw, offset_map).into_iter().filter(|other| !other.faults.is_impossible);
        let other = self.stated_text().and_then(|_| others.min_by_key(|other| other.faults));
        other.ok_or_else(|| match place.bytes {
            Some(bytes) => {
                format!("the offsets of the span {} give `{}`", self.value, &raw.text[bytes])
            }
            None => format!(
                "a span ends at {}, but the text has {} characters, and {}",
                self.offsets.end,
                raw.text.chars().count(),
                offsets.described()
            ),
        })
    }
}

/// An IOB2 tag for each token in a span. Of spans that overlap, the longest is kept.
pub fn tags(
    spans: &[&Value],
    raw: &RawText,
    offsets: Offsets,
    names: &[String],
    notes: &mut Notes,
) -> Result<Vec<Option<String>>, String> {
    let (offset_map, mut placed) = (OffsetMap::new(&raw.text), Vec::new());
    for span in spans {
        let span = AnnotatedSpan::read(span)?;
        if span.label.get(1).is_some() {
            notes.count_warning("spans with several labels, of which only the first was kept");
        }
        let kind = name_of(span.label.get(0).unwrap_or(span.label), names)?;
        placed.push((span.place(raw, &offset_map, offsets)?, span.offsets, kind));
    }
    placed.sort_by_key(|(_, range, _)| (std::cmp::Reverse(range.len()), range.start));
    let mut tags = vec![None; raw.bytes.len()];
    for (Placement { faults, tokens, .. }, _, kind) in placed {
        if faults.is_empty {
            notes.count_warning("spans that hold no token and were left out");
        } else if tags[tokens.clone()].iter().any(Option::is_some) {
            notes.count_warning("spans that overlap a longer or an earlier one and were left out");
        } else {
            if faults.cuts_start || faults.cuts_end {
                notes.count_warning("spans that cut a token and were widened to it");
            }
            tags[tokens.clone()].fill(Some(format!("I-{kind}")));
            tags[tokens.start] = Some(format!("B-{kind}"));
        }
    }
    Ok(tags)
}

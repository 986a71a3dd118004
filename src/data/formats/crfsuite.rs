//! Lines in CRFsuite's data format.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Write;

use super::fields::without_comments;
use super::parser::{Parser, is_blank, mostly};
use crate::data::lines::Role;
use crate::data::text::numbers::number;
use crate::data::{Format, Layout, Notes, Sentence};

pub(super) const WEIGHT_PREFIX: &str = "@weight:";

/// Two signs of this format: whether the fields after the first look like named attributes, and
/// failing that, whether their number varies from line to line.
pub(super) fn signs(lines: &[&str]) -> (bool, bool) {
    // Comments have any number of columns, which would look like a list of attributes.
    let rows =
        without_comments(lines).map(|line| line.split('\t').filter(|field| !field.is_empty()));
    let rows = Vec::from_iter(rows.map(Vec::from_iter));
    if !mostly(&rows, |row| row.len() > 1) {
        return (false, false);
    }
    // A few odd rows are mistakes in a file of columns. Many mean that there are no columns.
    let changes = rows.windows(2).filter(|pair| pair[0].len() != pair[1].len()).count();
    let is_ragged = changes > 2 && changes > rows.len() / 20;
    let first = HashSet::<_>::from_iter(rows.iter().map(|row| row.first())).len();
    let last = HashSet::<_>::from_iter(rows.iter().map(|row| row.last())).len();
    let is_attribute = |field: &&str| {
        field.find('=').is_some_and(|position| position > 0)
            || field.contains("\\:")
            || field.rsplit_once(':').is_some_and(|(_, value)| number(value).is_some())
    };
    // Labels repeat more than words do, so the end with fewer values is the label.
    if mostly(rows.iter().flat_map(|row| &row[1..]), is_attribute) {
        (is_ragged || first <= 2 * last || first * 8 < rows.len(), false)
    } else {
        (false, is_ragged && first * 4 < rows.len())
    }
}

#[derive(Debug)]
pub(super) struct CrfsuiteParser;

impl Parser for CrfsuiteParser {
    fn layout(&self) -> Layout {
        Layout::of(Format::Crfsuite)
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        _: &mut Notes,
    ) -> Result<Role, String> {
        if is_blank(line) { Ok(Role::Blank) } else { parse(line, sentence) }
    }
}

fn parse(line: &str, sentence: &mut Sentence) -> Result<Role, String> {
    let (label, attributes) = line.split_once('\t').unwrap_or((line, ""));
    if let Some(weight) = label.strip_prefix(WEIGHT_PREFIX) {
        sentence.weight = number(weight).filter(|&weight| weight >= 0.0 && attributes.trim_ascii().is_empty()).ok_or_else(|| {
            format!("`{WEIGHT_PREFIX}` takes one finite number that is not negative, alone on its line")
        })?;
        return Ok(Role::Weight);
    }
    if label.starts_with('@') {
        return Err(format!(
            "unknown declaration `{label}`: only `{WEIGHT_PREFIX}` may start with @"
        ));
    }
    if label.trim_ascii().is_empty() {
        return Err(
            "the first field is empty: it must be the label, or a placeholder for one".into()
        );
    }
    if attributes.is_empty() && label.trim_ascii().contains(' ') {
        return Err("found spaces but no TAB: in CRFsuite's format only TABs separate the label and the attributes".into());
    }
    let value = sentence.labels.push_with(|name| push_label(label.trim_ascii(), name));
    if value.is_some_and(|value| number(value).is_some()) {
        return Err(format!("the label `{label}` has a bare colon: write it as `\\:`"));
    }
    let (ends, mut start) =
        (memchr::memchr_iter(b'\t', attributes.as_bytes()).chain([attributes.len()]), 0);
    let fields = ends.map(|end| &attributes[std::mem::replace(&mut start, end + 1)..end]);
    for attribute in fields.filter(|attribute| !attribute.is_empty()) {
        let value = match sentence.items.fields.push_with(|name| unescape(attribute, name)) {
            None | Some("") => 1.0,
            Some(value) => number(value).ok_or_else(|| {
                format!("the value `{value}` of `{attribute}` is not a finite number (a colon in a name is written `\\:`)")
            })?,
        };
        sentence.items.values.push(value);
    }
    sentence.items.end_item();
    Ok(Role::Item)
}

/// A label has no value, so a bare colon is part of it. Returns what follows the last one.
pub(super) fn push_label<'a>(field: &'a str, label: &mut String) -> Option<&'a str> {
    let (mut rest, mut last) = (field, None);
    while let Some(after) = unescape(rest, label) {
        label.push(':');
        (rest, last) = (after, Some(after));
    }
    last
}

/// Appends the name in `field` to `name`, and returns what follows its first bare colon.
fn unescape<'a>(mut field: &'a str, name: &mut String) -> Option<&'a str> {
    while let Some(position) = field.bytes().position(|byte| byte == b':' || byte == b'\\') {
        let (plain, special) = field.split_at(position);
        name.push_str(plain);
        let (kept, skipped) = match special.as_bytes() {
            [b':', ..] => return Some(&special[1..]),
            [b'\\', b':', ..] => (':', 2),
            [b'\\', b'\\', ..] => ('\\', 2),
            _ => ('\\', 1),
        };
        name.push(kept);
        field = &special[skipped..];
    }
    name.push_str(field);
    None
}

/// The format cannot hold a TAB or a line end, so those are spelled out.
pub(super) fn escape(name: &str) -> Cow<'_, str> {
    const ESCAPES: [(char, &str); 6] =
        [('\\', "\\\\"), (':', "\\:"), ('\t', "\\t"), ('\n', "\\n"), ('\r', "\\r"), ('\0', "\\0")];
    if name.bytes().any(|byte| byte == b':' || byte == b'\\' || byte <= b'\r') {
        ESCAPES
            .iter()
            .fold(name.to_owned(), |name, (sign, escaped)| name.replace(*sign, escaped))
            .into()
    } else {
        name.into()
    }
}

pub(super) fn append_attribute(line: &mut String, name: &str, value: f64) {
    line.push('\t');
    line.push_str(&escape(name));
    if value != 1.0 || name.is_empty() {
        // Writing to a string cannot fail.
        let _ = write!(line, ":{value}");
    }
}

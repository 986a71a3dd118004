//! The fields of a line of columns, and which lines hold tokens.

use crate::data::text::cells::filled;

const DOCUMENT_START: &str = "-DOCSTART-";

/// Splits at TABs, and unless `tabs` is set at spaces too. A no-break space is part of a word.
pub fn split(line: &str, tabs: bool) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    let fields = std::iter::from_fn(move || {
        let text = rest?;
        let end = text.bytes().position(|byte| byte == b'\t' || (byte == b' ' && !tabs));
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    });
    fields.map(str::trim_ascii).filter(|field| !field.is_empty())
}

pub fn is_token(line: &str) -> bool {
    let text = line.trim_ascii_start();
    !text.is_empty()
        && (!text.starts_with('-') || split(text, false).next() != Some(DOCUMENT_START))
}

/// Whether a line has the form of a comment. It may still be a token, if it has a token's columns.
pub fn looks_like_comment(line: &str) -> bool {
    line.strip_prefix('#').is_some_and(|rest| {
        rest.is_empty() || rest.starts_with([' ', '\t', '#']) || rest.contains(['=', ':'])
    })
}

/// The lines of each sentence.
pub fn blocks<'a, 'b>(lines: &'b [&'a str]) -> impl Iterator<Item = &'b [&'a str]> {
    lines.split(|line| !is_token(line)).filter(|block| !block.is_empty())
}

/// The lines of tokens, without those that may be comments.
pub fn without_comments<'a>(lines: &[&'a str]) -> impl Iterator<Item = &'a str> {
    blocks(lines)
        .flat_map(|block| block.iter().copied().skip_while(|line| looks_like_comment(line)))
}

/// Whether `line`, whose cells are `row`, is a comment in a table of this `width`.
pub fn is_table_comment(line: &str, row: &[&str], width: usize) -> bool {
    row.len() < width && filled(row) == 1 && looks_like_comment(line)
}

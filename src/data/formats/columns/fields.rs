//! The fields of a line of columns, and which lines hold tokens.

const DOCUMENT_START: &str = "-DOCSTART-";

/// Only ASCII separates: a no-break space is part of a word.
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
    split(line, false).next().is_some_and(|word| word != DOCUMENT_START)
}

/// Whether a line could only be meant as a comment, if it does not have a token's columns.
pub fn looks_like_comment(line: &str) -> bool {
    line.strip_prefix('#').is_some_and(|rest| {
        rest.is_empty() || rest.starts_with([' ', '\t', '#']) || rest.contains(['=', ':'])
    })
}

/// Each sentence's lines that begin with `#` and come first, and its other lines.
pub fn blocks<'a, 'b>(
    lines: &'b [&'a str],
) -> impl Iterator<Item = (&'b [&'a str], &'b [&'a str])> + Clone {
    let blocks = lines.split(|line| !is_token(line)).filter(|block| !block.is_empty());
    blocks
        .map(|block| block.split_at(block.iter().take_while(|line| line.starts_with('#')).count()))
}

/// The lines of tokens, without those that may be comments.
pub fn without_comments<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let tokens = blocks(lines).flat_map(|(first, rest)| {
        first.iter().filter(|line| !looks_like_comment(line)).chain(rest)
    });
    tokens.copied().collect()
}

//! Text that several commands print, and the escaping of users' text.

use structmin::data::Format;
use structmin::task::Corpus;

/// Escapes backslashes and control characters, so that a name stays in its cell and off the terminal's controls.
pub fn escape_name(text: &str) -> String {
    escape_controls(&text.replace('\\', "\\\\"))
}

/// Escapes control characters, so that a message stays on its line and off the terminal's controls.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Where the labels stand, in words.
pub fn target(format: Format, target: &str) -> String {
    match format {
        Format::Jsonl => format!("the key `{target}`"),
        Format::Fasttext | Format::Tagged => format!("each `{target}`"),
        _ if target.parse::<usize>().is_ok() => format!("column {target}"),
        _ => format!("the column `{target}`"),
    }
}

/// What was understood of a file, line by line.
pub fn reading(corpus: &Corpus) -> impl Iterator<Item = String> {
    let counts = format!(
        "{} format, {} {} examples, {} labels, {} attributes",
        corpus.format(),
        corpus.num_examples(),
        corpus.kind(),
        corpus.num_labels(),
        corpus.num_attributes()
    );
    let target = format!("the target is {}", target(corpus.format(), &corpus.target()));
    [counts, target].into_iter().chain(corpus.remarks().iter().cloned())
}

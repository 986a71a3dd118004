//! Writes a sentence back: with predictions, or as its features.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::jsonl::PREDICTED;
use super::{crfsuite, fasttext};
use crate::data::lines::Role;
use crate::data::text::cells;
use crate::data::{Format, Sentence, chunks};

/// A name, and a cell for each item or for each member of a row's set.
type Added<'a> = (&'a str, &'a [&'a str]);

fn misfit(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
}

/// Whether an added column holds labels, and not numbers.
fn has_labels(name: &str) -> bool {
    name != "confidence" && !name.starts_with("score_")
}

/// Faster than `str::contains` on a few bytes.
fn has(text: &str, wanted: u8) -> bool {
    text.bytes().any(|byte| byte == wanted)
}

impl Sentence {
    /// Writes the lines as they were read, and appends each item's entry of `labels` to its line. A
    /// row of a table gets all the labels, joined by commas.
    pub fn write_tagged(&self, labels: &[&str], out: &mut impl Write) -> io::Result<()> {
        self.write_columns(&[(PREDICTED, labels)], out)
    }

    /// Writes the lines as they were read, and appends these named columns, each with a cell for
    /// every item. A row gets all the cells of a column, joined. The names go into the header of a
    /// CSV file, and are keys in JSON lines. In other formats, a line that holds a whole sentence
    /// becomes a line for each token.
    pub fn write_columns(
        &self,
        columns: &[(&str, &[&str])],
        out: &mut impl Write,
    ) -> io::Result<()> {
        if !self.is_row && columns.iter().any(|(_, cells)| cells.len() < self.len()) {
            return Err(misfit("fewer labels than items"));
        }
        match self.format {
            Format::Jsonl => self.write_records(columns, out),
            Format::Tagged => self.write_tokens(columns, out),
            _ if self.is_row => {
                let joined = Vec::from_iter(columns.iter().map(|column| self.joined(column)));
                let cells = Vec::from_iter(joined.iter().map(|cell| [cell.as_str()]));
                let columns =
                    columns.iter().zip(&cells).map(|((name, _), cell)| (*name, &cell[..]));
                self.write_lines(&Vec::from_iter(columns), out)
            }
            _ => self.write_lines(columns, out),
        }
    }

    fn joined(&self, (name, cells): &Added) -> String {
        match self.format {
            Format::Fasttext if has_labels(name) => {
                Vec::from_iter(cells.iter().map(|cell| [fasttext::PREFIX, cell].concat())).join(" ")
            }
            _ => cells.join(","),
        }
    }

    fn write_tokens(&self, columns: &[Added], out: &mut impl Write) -> io::Result<()> {
        let mut labels = self.labels();
        for (item, word) in self.words().enumerate() {
            let added = columns.iter().map(|(_, cells)| cells[item]);
            writeln!(
                out,
                "{}",
                Vec::from_iter([word].into_iter().chain(labels.next()).chain(added)).join("\t")
            )?;
        }
        if self.is_example() { writeln!(out) } else { Ok(()) }
    }

    /// A text gets spans, and tokens get tags.
    fn write_records(&self, columns: &[Added], out: &mut impl Write) -> io::Result<()> {
        for (line, role) in self.lines.iter() {
            let Some(open) = line
                .trim_ascii_end()
                .strip_suffix('}')
                .filter(|_| matches!(role, Role::Item | Role::Sequence))
            else {
                writeln!(out, "{line}")?;
                continue;
            };
            out.write_all(open.as_bytes())?;
            for &(name, cells) in columns {
                let value: Value = match &self.raw {
                    _ if !has_labels(name) => {
                        cells.iter().map(|cell| cell.parse::<f64>().ok()).collect()
                    }
                    Some(raw) => (chunks(&cells[..self.len()]).iter())
                        .map(|chunk| (raw.of_tokens(chunk.start, chunk.end).0, chunk.kind))
                        .map(|(characters, kind)| json!([characters.start, characters.end, kind]))
                        .collect(),
                    None => json!(cells),
                };
                write!(out, ", {}: {value}", json!(name))?;
            }
            writeln!(out, "}}")?;
        }
        Ok(())
    }

    fn write_lines(&self, columns: &[Added], out: &mut impl Write) -> io::Result<()> {
        if self.lines.len() < self.len() {
            return Err(misfit("a sentence that was made of attributes has no lines to write"));
        }
        let (mut item, mut added) = (0, Vec::with_capacity(columns.len()));
        for (line, role) in self.lines.iter() {
            added.clear();
            for &(name, cells) in columns {
                added.push(match role {
                    Role::Item => cells[item],
                    Role::Header => name,
                    // Scoring scripts want the same number of columns on every line.
                    Role::DocumentStart => "O",
                    _ => break,
                });
            }
            item += usize::from(*role == Role::Item);
            let (line, delimiter) = match self.format {
                Format::Csv if added.is_empty() => (line, '\t'),
                Format::Csv => {
                    let delimiter = self.lines.delimiter.map_or(b'\t', |sign| sign as u8);
                    out.write_all(line.as_bytes())?;
                    out.write_all(&cells::row_end(&added, delimiter))?;
                    continue;
                }
                Format::Crfsuite if *role == Role::Item => (line.trim_end_matches('\t'), '\t'),
                Format::Conll => {
                    let is_spaced =
                        !has(line.trim_ascii_end(), b'\t') && has(line.trim_ascii(), b' ');
                    let keeps_spaces = (self.lines.delimiter == Some(' ')
                        || *role == Role::DocumentStart)
                        && added.iter().all(|cell| !has(cell, b' '));
                    (line.trim_ascii_end(), if is_spaced && keeps_spaces { ' ' } else { '\t' })
                }
                _ => (line.trim_ascii_end(), '\t'),
            };
            out.write_all(line.as_bytes())?;
            for &cell in &added {
                let text = match self.format {
                    Format::Crfsuite => crfsuite::escape(cell),
                    _ => cell.into(),
                };
                out.write_all(delimiter.encode_utf8(&mut [0; 4]).as_bytes())?;
                out.write_all(text.as_bytes())?;
            }
            out.write_all(b"\n")?;
        }
        Ok(())
    }

    /// Writes CoNLL-U with `labels` in its label column, so that it stays CoNLL-U. Fails on any other format.
    pub fn write_filled(&self, labels: &[&str], out: &mut impl Write) -> io::Result<()> {
        if self.format != Format::Conllu {
            return Err(misfit("only CoNLL-U has a column to fill"));
        }
        let mut labels = labels.iter();
        for (line, role) in self.lines.iter() {
            let mut fields = Vec::from_iter(line.trim_ascii_end().split('\t').map(String::from));
            if *role == Role::Item {
                let missing =
                    || misfit("the file lacks the label's column, so there is none to fill");
                let column = self.lines.label_column.ok_or_else(missing)?;
                let label = labels.next().ok_or_else(|| misfit("fewer labels than items"))?;
                let key = self.lines.label_key.as_ref();
                fields[column] =
                    key.map_or(label.to_string(), |key| key.set(&fields[column], label));
            }
            writeln!(out, "{}", fields.join("\t"))?;
        }
        Ok(())
    }

    /// Writes the labels and attributes in CRFsuite's format. For columns, the attributes are the
    /// extracted features, without those of `B` templates, which that format cannot hold.
    pub fn write_attributes(&self, out: &mut impl Write) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut text =
            if self.weight == 1.0 { String::new() } else { format!("@weight:{}\n", self.weight) };
        let extraction = self.extraction.clone().unwrap_or_default();
        let mut attributes = extraction.of(&self.items);
        for item in 0..self.len() {
            let label = (item < self.labels.len()).then(|| self.labels.get(item));
            text += &crfsuite::escape(label.filter(|label| !label.is_empty()).unwrap_or("_"));
            attributes
                .of_item(item, |name, value| crfsuite::append_attribute(&mut text, name, value));
            text.push('\n');
            out.write_all(text.as_bytes())?;
            text.clear();
        }
        writeln!(out)
    }
}

//! Writes a sentence back: with predictions, or as its features.

use std::io::{self, Write};

use super::crfsuite;
use crate::data::lines::Role;
use crate::data::text::cells;
use crate::data::{Format, Sentence};

fn misfit(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
}

/// Faster than `str::contains` on a few bytes.
fn has(text: &str, wanted: u8) -> bool {
    text.bytes().any(|byte| byte == wanted)
}

impl Sentence {
    /// Writes the lines as they were read, each item's with its entry of `labels` added. A row of a
    /// table gets all of them, joined by commas.
    pub fn write_tagged(&self, labels: &[&str], out: &mut impl Write) -> io::Result<()> {
        match self.format.is_table() {
            true => self.write_columns(&[("predicted", &[&labels.join(",")])], out),
            false => self.write_columns(&[("predicted", labels)], out),
        }
    }

    /// Writes the lines as they were read, each item's with its cell of each of these columns added.
    /// Their names go into the header of a CSV file.
    pub fn write_columns(
        &self,
        columns: &[(&str, &[&str])],
        out: &mut impl Write,
    ) -> io::Result<()> {
        if self.lines.len() < self.len() {
            return Err(misfit("a sentence that was made of attributes has no lines to write"));
        }
        let (mut item, mut added) = (0, Vec::with_capacity(columns.len()));
        for (line, role) in self.lines.iter() {
            added.clear();
            for &(name, cells) in columns {
                added.push(match role {
                    Role::Item => {
                        cells.get(item).ok_or_else(|| misfit("fewer labels than items"))?
                    }
                    Role::Header => name,
                    // Scoring scripts want the same number of columns on every line.
                    Role::DocumentStart => "O",
                    _ => break,
                });
            }
            let (line, delimiter) = match self.format {
                Format::Csv => (line, self.lines.delimiter.unwrap_or('\t')),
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
                    Format::Csv => cells::quote(cell, delimiter),
                    Format::Crfsuite => crfsuite::escape(cell),
                    _ => cell.into(),
                };
                out.write_all(delimiter.encode_utf8(&mut [0; 4]).as_bytes())?;
                out.write_all(text.as_bytes())?;
            }
            out.write_all(b"\n")?;
            item += usize::from(*role == Role::Item);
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
            let mut fields: Vec<&str> = line.trim_ascii_end().split('\t').collect();
            if let (Role::Item, Some(column)) = (role, self.lines.label_column) {
                fields[column] = labels.next().ok_or_else(|| misfit("fewer labels than items"))?;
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

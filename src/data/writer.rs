//! Writes a sentence back: with predictions, or as its features.

use std::io::{self, Write};

use super::sentence::Role;
use super::{Format, Sentence, cells, crfsuite};

fn misfit(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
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
        let mut item = 0;
        for (line, role) in self.lines.iter().zip(&self.roles) {
            let cell = |&(name, cells): &(&str, &[&str])| match role {
                Role::Item => cells
                    .get(item)
                    .map(|&cell| cell.to_owned())
                    .ok_or_else(|| misfit("fewer labels than items")),
                Role::Header => Ok(name.to_owned()),
                // Scoring scripts want the same number of columns on every line.
                _ => Ok("O".to_owned()),
            };
            let added =
                matches!(role, Role::Item | Role::Header | Role::DocumentStart).then_some(columns);
            let added: Vec<String> =
                added.unwrap_or_default().iter().map(cell).collect::<Result<_, _>>()?;
            let (line, delimiter) = match self.format {
                Format::Csv => (line, self.delimiter),
                Format::Crfsuite if *role == Role::Item => (line.trim_end_matches('\t'), '\t'),
                Format::Conll => {
                    let is_spaced =
                        !line.trim_ascii_end().contains('\t') && line.trim_ascii().contains(' ');
                    let keeps_spaces = (self.delimiter == ' ' || *role == Role::DocumentStart)
                        && added.iter().all(|cell| !cell.contains(' '));
                    (line.trim_ascii_end(), if is_spaced && keeps_spaces { ' ' } else { '\t' })
                }
                _ => (line.trim_ascii_end(), '\t'),
            };
            out.write_all(line.as_bytes())?;
            for cell in &added {
                let text = match self.format {
                    Format::Csv => cells::quote(cell, delimiter),
                    Format::Crfsuite => crfsuite::escape(cell),
                    _ => cell.into(),
                };
                write!(out, "{delimiter}{text}")?;
            }
            writeln!(out)?;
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
        for (line, role) in self.lines.iter().zip(&self.roles) {
            let mut fields: Vec<&str> = line.trim_ascii_end().split('\t').collect();
            if let (Role::Item, Some(column)) = (role, self.label_column) {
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
        let mut attributes = extraction.of(self);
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

//! Lines of CoNLL-U, of CoNLL-U Plus, which names its columns, and of CoNLL-2009.

use super::columns::looks_like_comment;
use super::parser::{Parser, SAMPLE_LINES, is_blank, mostly, place};
use crate::data::layout::{CONLLU_COLUMNS, LabelKey, Places};
use crate::data::lines::Role;
use crate::data::{Format, Input, Layout, Notes, ReadOptions, Sentence, TagCounts};
use crate::{Error, Result};

/// After these comes a column for each predicate of the sentence.
const CONLL_2009: [&str; 14] = [
    "id", "form", "lemma", "plemma", "pos", "ppos", "feat", "pfeat", "head", "phead", "deprel",
    "pdeprel", "fillpred", "pred",
];

/// The columns that a line of CoNLL-U Plus declares.
fn declared(line: &str) -> Option<Vec<String>> {
    let rest = line.strip_prefix('#')?.trim_ascii_start().strip_prefix("global.columns")?;
    let names = rest.trim_ascii_start().strip_prefix('=')?.split_ascii_whitespace();
    Some(names.map(str::to_ascii_lowercase).collect())
}

fn is_count(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The lines that are no comments, split.
pub(super) fn rows<'a>(lines: &[&'a str]) -> Vec<Vec<&'a str>> {
    let rows = lines.iter().filter(|line| !is_blank(line) && !line.starts_with('#'));
    rows.map(|line| line.trim_ascii_end().split('\t').collect()).collect()
}

fn is_2009(rows: &[Vec<&str>]) -> bool {
    let is_head = |field: &str| field == "_" || is_count(field);
    mostly(rows, |row| {
        row.len() >= CONLL_2009.len()
            && is_count(row[0])
            && is_head(row[8])
            && is_head(row[9])
            && ["_", "Y"].contains(&row[12])
            && (row[8], row[9]) != ("_", "_")
    })
}

pub(super) fn has_id(row: &[&str]) -> bool {
    row[0].split(['-', '.']).all(is_count)
}

pub(super) fn fits(lines: &[&str]) -> bool {
    let rows = rows(lines);
    lines.iter().any(|line| declared(line).is_some())
        || mostly(&rows, |row| (10..=11).contains(&row.len()) && has_id(row))
        || is_2009(&rows)
}

/// Whether a file's first line could be one of this format.
pub(super) fn may_start(line: &str) -> bool {
    let columns = line.split('\t').count();
    columns > 2 || (columns == 1 && line.len() > 1 && looks_like_comment(line))
}

/// The names of a file's columns.
pub(super) fn names(lines: &[&str]) -> Vec<String> {
    let fixed = if is_2009(&rows(lines)) { &CONLL_2009[..] } else { &CONLLU_COLUMNS };
    lines
        .iter()
        .find_map(|line| declared(line))
        .unwrap_or(fixed.iter().map(|&name| name.into()).collect())
}

/// The part of speech, or else the last column.
pub(super) fn default_label(names: &[String]) -> usize {
    names
        .iter()
        .position(|name| name == "upos" || name == "pos")
        .unwrap_or(names.len().saturating_sub(1))
}

/// The keys and values in a field such as `SpaceAfter=No|name=B-LOC`.
pub(super) fn pairs(field: &str) -> impl Iterator<Item = (&str, &str)> {
    field.split('|').filter_map(|pair| pair.split_once('='))
}

impl LabelKey {
    /// A word without the key is outside any chunk, or else has no value.
    pub(super) fn of<'a>(key: &str, fields: impl Iterator<Item = &'a str>) -> Self {
        let values = fields.flat_map(pairs).filter(|pair| pair.0 == key).map(|pair| pair.1);
        let absent = if TagCounts::of(values).are_mostly_tags() { "O" } else { "_" };
        Self { key: key.into(), absent: absent.into() }
    }

    pub(super) fn get<'a>(&'a self, field: &'a str) -> &'a str {
        pairs(field).find(|pair| pair.0 == self.key).map_or(&self.absent, |pair| pair.1)
    }

    /// `field` with `label` under this key, and its other keys as they were.
    pub(super) fn set(&self, field: &str, label: &str) -> String {
        let mut parts = Vec::from_iter(field.split('|').filter(|part| *part != "_"));
        let own = parts
            .iter()
            .position(|part| part.split_once('=').is_some_and(|pair| pair.0 == self.key));
        let pair = format!("{}={label}", self.key);
        let replaced = own.map_or(parts.len()..parts.len(), |own| own..own + 1);
        parts.splice(replaced, (label != self.absent).then_some(&*pair));
        if parts.is_empty() { "_".into() } else { parts.join("|") }
    }
}

/// Reads one column as the word, and one as the label. Both count from 0.
#[derive(Debug)]
pub(super) struct ConlluParser {
    names: Vec<String>,
    word: usize,
    label: usize,
    key: Option<LabelKey>,
    /// The columns that `predict` has added to each word. The first is a guess, which is read as the word.
    added: usize,
}

impl ConlluParser {
    pub fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let (name, lines) = (input.name().to_owned(), Vec::from_iter(input.peek(SAMPLE_LINES)?));
        let (names, rows) = (names(&lines), rows(&lines));
        let word = place(options.word_column.as_deref().unwrap_or("form"), &names)?;
        let (label, key) = match options.label_column.as_deref() {
            Some(column) => match (place(column, &names), column.split_once('.')) {
                (Err(_), Some((column, key))) => (place(column, &names)?, Some(key)),
                (found, _) => (found?, None),
            },
            None => (default_label(&names), None),
        };
        if word == label {
            return Err(Error::file(name, "the word and the label cannot be the same column"));
        }
        let fields = || rows.iter().filter_map(|row| row.get(label).copied());
        let earlier = options.earlier.as_ref().and_then(|own| own.extras.label_key.clone());
        let key = key.map(|key| {
            earlier.filter(|own| own.key == key).unwrap_or_else(|| LabelKey::of(key, fields()))
        });
        let has_tags = |&(_, value): &(&str, &str)| TagCounts::of([value]).are_clearly_tags();
        let unused = fields().flat_map(pairs).find(has_tags).filter(|_| key.is_none());
        let warning = unused.map(|(key, _)| {
            format!("the whole of `{0}` is the label: --label-column {0}.{key} takes only its chunk tags", names[label])
        });
        input.notes.warnings.extend(warning);
        if names != CONLLU_COLUMNS {
            let remark =
                format!("the columns are {}, and the label is `{}`", names.join(" "), names[label]);
            input.notes.remarks.push(remark);
        }
        Ok(Self { names, word, label, key, added: 0 })
    }

    pub fn for_scoring(
        names: Vec<String>,
        label: usize,
        key: Option<LabelKey>,
        added: usize,
    ) -> Self {
        Self { names, word: label, label, key, added }
    }

    pub fn for_model(layout: &Layout) -> Self {
        let Places { word, label, .. } = layout.places.unwrap_or(Places::of_inputs(1));
        let own = Some(layout.extras.columns.clone()).filter(|names| !names.is_empty());
        let key = layout.extras.label_key.clone();
        Self { names: own.unwrap_or_else(|| names(&[])), word, label, key, added: 0 }
    }

    /// Finds its two columns among those of another file.
    fn adopt(&mut self, names: Vec<String>) -> Result<(), String> {
        let find = |old: usize| {
            let found = names.iter().position(|name| *name == self.names[old]);
            found.ok_or_else(|| format!("the column `{}` is missing", self.names[old]))
        };
        (self.word, self.label, self.names) = (find(self.word)?, find(self.label)?, names);
        Ok(())
    }
}

impl Parser for ConlluParser {
    fn layout(&self) -> Layout {
        let places = Places { total: self.names.len(), word: self.word, label: self.label };
        let mut layout = Layout { places: Some(places), ..Layout::of(Format::Conllu) };
        layout.extras.label_key = self.key.clone();
        if self.names != CONLLU_COLUMNS {
            layout.extras.columns = self.names.clone();
        }
        layout
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        _: &mut Notes,
    ) -> Result<Role, String> {
        if is_blank(line) {
            return Ok(Role::Blank);
        }
        let has_ids = self.names[0] == "id";
        if line.starts_with('#') && (has_ids || !line.contains('\t')) {
            declared(line).map_or(Ok(()), |names| self.adopt(names))?;
            return Ok(Role::Verbatim);
        }
        let fields: Vec<&str> = line.trim_ascii_end().split('\t').collect();
        let is_word = !(has_ids && has_id(&fields) && fields[0].contains(['-', '.']));
        let expected = self.names.len() + if is_word { self.added } else { 0 };
        if fields.len() != expected && !(fields.len() > expected && self.names == CONLL_2009) {
            return Err(format!(
                "found {} TAB-separated columns, but this CoNLL-U line needs {expected}",
                fields.len()
            ));
        }
        if !is_word {
            return Ok(Role::Verbatim);
        }
        if has_ids && fields[0].parse() != Ok(sentence.len() + 1) {
            return Err(format!(
                "found the id `{}`, but word {} is next: is a line or a blank line missing?",
                fields[0],
                sentence.len() + 1
            ));
        }
        let word = if self.added > 0 { fields.len() - self.added } else { self.word };
        if let Some(&empty) = [word, self.label].iter().find(|&&column| is_blank(fields[column])) {
            return Err(format!("column {} is empty: CoNLL-U writes `_` for that", empty + 1));
        }
        let label = fields[self.label].trim_ascii();
        sentence.labels.push(self.key.as_ref().map_or(label, |key| key.get(label)));
        if sentence.is_empty() {
            (sentence.lines.label_column, sentence.lines.label_key) =
                (Some(self.label), self.key.clone());
        }
        sentence.push_word(fields[word].trim_ascii());
        Ok(Role::Item)
    }
}

//! Lines of CoNLL-U, of CoNLL-U Plus, which names its columns, and of CoNLL-2009.

use super::fields::looks_like_comment;
use super::parser::{Parser, SAMPLE_LINES, head, is_blank, mostly};
use crate::data::layout::{CONLLU_COLUMNS, LabelKey, Places};
use crate::data::lines::Role;
use crate::data::{
    Format, Input, Layout, Notes, ReadOptions, Remedy, Sentence, TagCounts, quoted_list,
};
use crate::{Error, Result};

/// The fixed columns of CoNLL-2009. A column for each predicate of the sentence follows them.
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

/// The fields of each line that is neither blank nor a comment.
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

/// The place, from 0, of the column with this number or name.
fn place(column: &str, names: &[String]) -> Result<usize> {
    let numbered = column.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    let named = names.iter().position(|name| name.eq_ignore_ascii_case(column));
    numbered.filter(|&place| place < names.len()).or(named).ok_or_else(|| {
        let choices = format!("give its number, from 1, or one of {}", quoted_list(names));
        Error::InvalidOptions(format!("there is no column `{column}`: {choices}"))
    })
}

/// The place of the label's column, and the key within it if `label` has one, as in `misc.name`.
pub(super) fn label_place<'a>(
    label: &'a str,
    names: &[String],
) -> Result<(usize, Option<&'a str>)> {
    match (place(label, names), label.split_once('.')) {
        (Err(_), Some((column, key))) => Ok((place(column, names)?, Some(key))),
        (found, _) => Ok((found?, None)),
    }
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
    /// A word without the key gets `O` if the values are chunk tags, and otherwise `_`.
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
        let position = parts
            .iter()
            .position(|part| part.split_once('=').is_some_and(|pair| pair.0 == self.key));
        let pair = format!("{}={label}", self.key);
        let replaced = position.map_or(parts.len()..parts.len(), |position| position..position + 1);
        parts.splice(replaced, (label != self.absent).then_some(&*pair));
        if parts.is_empty() { "_".into() } else { parts.join("|") }
    }
}

/// Reads one column as the word, and one as the label. Both count from 0.
#[derive(Debug)]
pub(super) struct ConlluParser {
    names: Vec<String>,
    word: usize,
    /// A model's input may lack it, unless labels are needed.
    label: Option<usize>,
    needs_labels: bool,
    /// Whether `names` still come from the model, because the file has not shown its columns yet.
    is_undecided: bool,
    key: Option<LabelKey>,
    /// How many columns `predict` has added to each word. The first is the prediction, which is
    /// read as the word.
    added: usize,
}

impl ConlluParser {
    pub fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let (name, caller) = (input.name().to_owned(), input.notes.caller);
        // A key may be absent from all the first rows, so look at the whole file.
        let lines = match options.label_column.as_ref().is_some_and(|column| column.contains('.')) {
            true => input.hold()?,
            false => Vec::from_iter(input.peek(SAMPLE_LINES)?),
        };
        let names = names(head(&lines));
        let word = place(options.word_column.as_deref().unwrap_or("form"), &names)?;
        let (label, key) = match options.label_column.as_deref() {
            Some(column) => label_place(column, &names)?,
            None => (default_label(&names), None),
        };
        if word == label {
            return Err(Error::file(name, "the word and the label cannot be the same column"));
        }
        let words = lines.iter().filter(|line| !line.starts_with('#'));
        let fields =
            || words.clone().filter_map(|line| line.trim_ascii_end().split('\t').nth(label));
        let earlier = options.earlier.as_ref().and_then(|layout| layout.extras.label_key.clone());
        let key = key.map(|key| {
            earlier.filter(|known| known.key == key).unwrap_or_else(|| LabelKey::of(key, fields()))
        });
        let has_tags = |&(_, value): &(&str, &str)| TagCounts::of([value]).are_clearly_tags();
        let unused = fields().flat_map(pairs).find(has_tags).filter(|_| key.is_none());
        let warning = unused.map(|(key, _)| {
            let column = &names[label];
            let option = caller.spell_with(Remedy::LABEL_KEY, format!("{column}.{key}"));
            format!("the whole of `{column}` is the label: {option} takes only its chunk tags")
        });
        input.notes.warnings.extend(warning);
        if names != CONLLU_COLUMNS {
            let remark =
                format!("the columns are {}, and the label is `{}`", names.join(" "), names[label]);
            input.notes.remarks.push(remark);
        }
        Ok(Self { word, ..Self::for_scoring(names, label, key, 0) })
    }

    pub fn for_scoring(
        names: Vec<String>,
        label: usize,
        key: Option<LabelKey>,
        added: usize,
    ) -> Self {
        Self {
            names,
            word: label,
            label: Some(label),
            needs_labels: true,
            is_undecided: false,
            key,
            added,
        }
    }

    pub fn for_model(layout: &Layout, needs_labels: bool) -> Self {
        let Places { word, label, .. } = layout.places.unwrap_or(Places::of_inputs(1));
        let known = Some(layout.extras.columns.clone()).filter(|names| !names.is_empty());
        let key = layout.extras.label_key.clone();
        let names = known.unwrap_or_else(|| names(&[]));
        Self { word, needs_labels, is_undecided: true, ..Self::for_scoring(names, label, key, 0) }
    }

    /// Switches to a file with these column `names`, and finds the word and the label among them.
    fn adopt(&mut self, names: Vec<String>) -> Result<(), String> {
        let find = |old: usize| {
            let found = names.iter().position(|name| *name == self.names[old]);
            found.ok_or_else(|| format!("the column `{}` is missing", self.names[old]))
        };
        let label = self.label.map(find).filter(|found| self.needs_labels || found.is_ok());
        (self.word, self.label) = (find(self.word)?, label.transpose()?);
        (self.names, self.is_undecided) = (names, false);
        Ok(())
    }
}

impl Parser for ConlluParser {
    fn layout(&self) -> Layout {
        let places = Places {
            total: self.names.len(),
            word: self.word,
            label: self.label.unwrap_or(self.names.len()),
        };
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
        if line.starts_with('#') && (self.names[0] == "id" || !line.contains('\t')) {
            declared(line).map_or(Ok(()), |names| self.adopt(names))?;
            return Ok(Role::Verbatim);
        }
        let fields: Vec<&str> = line.trim_ascii_end().split('\t').collect();
        // A file that declares no columns has the usual ones, unless it fits the model's.
        if self.is_undecided
            && fields.len() == CONLLU_COLUMNS.len()
            && has_id(&fields)
            && (self.names.len() != fields.len() || self.names[0] != "id")
        {
            self.adopt(names(&[]))?;
        }
        let id =
            self.names.iter().position(|name| name == "id").and_then(|place| fields.get(place));
        let is_word = !id.is_some_and(|&id| id.contains(['-', '.']) && has_id(&[id]));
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
        self.is_undecided = false;
        if let Some(id) = id.filter(|id| id.parse() != Ok(sentence.len() + 1)) {
            return Err(format!(
                "found the id `{id}`, but word {} is next: is a line or a blank line missing?",
                sentence.len() + 1
            ));
        }
        let word = if self.added > 0 { fields.len() - self.added } else { self.word };
        if let Some(&empty) =
            [word].iter().chain(&self.label).find(|&&column| is_blank(fields[column]))
        {
            return Err(format!("column {} is empty: CoNLL-U writes `_` for that", empty + 1));
        }
        if let Some(label) = self.label.map(|label| fields[label].trim_ascii()) {
            sentence.labels.push(self.key.as_ref().map_or(label, |key| key.get(label)));
        }
        if sentence.is_empty() {
            (sentence.lines.label_column, sentence.lines.label_key) =
                (self.label, self.key.clone());
        }
        sentence.push_word(fields[word].trim_ascii());
        Ok(Role::Item)
    }
}

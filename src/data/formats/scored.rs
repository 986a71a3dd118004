//! Finds the truth and the guess in what `predict` has written, in any format.

use std::collections::BTreeSet;

use super::columns::ColumnParser;
use super::conllu::{self, ConlluParser};
use super::jsonl::{JsonParser, PREDICTED};
use super::parser::{GUESS_SEPARATOR, Parser, SAMPLE_LINES, is_blank, mostly};
use super::profile::Profile;
use super::table::{TableParser, TablePurpose};
use super::{choice, crfsuite, decision, fasttext, libsvm};
use crate::data::layout::{Column, LabelKey, Places, TableExtras, TableLayout};
use crate::data::lines::Role;
use crate::data::text::cells::unguarded;
use crate::data::{
    Caller, Format, Input, Layout, Notes, ReadOptions, Sentence, TagCounts, without_zero_decimals,
};
use crate::{Error, Result};

/// A column replaces the usual one as the truth if it agrees with the guess this many times as
/// often.
const FAR_MORE: usize = 10;

type SplitLine<'a> = Vec<&'a str>;

pub(super) fn parser(input: &mut Input, options: &ReadOptions) -> Result<Box<dyn Parser>> {
    input.split_json_list()?;
    let (name, label) = (input.name().to_owned(), options.label_column.as_deref());
    let (in_file, caller) = (|cause| Error::file(&name, cause), input.notes.caller);
    let lines = Vec::from_iter(input.peek(SAMPLE_LINES)?.map(without_boundary));
    let tabbed = lines.iter().filter(|line| line.contains('\t') && !line.starts_with('#'));
    let tabbed = Vec::from_iter(tabbed.map(|line| Vec::from_iter(line.split('\t'))));
    let added = added_cells(&tabbed);
    let heads =
        Vec::from_iter(lines.iter().map(|line| cut(line, added).map_or(*line, |(head, _)| head)));
    let has_header = lines
        .iter()
        .filter(|line| !is_blank(line))
        .take(FAR_MORE)
        .any(|line| line.split([',', ';', '|', '\t']).skip(1).any(|name| name == PREDICTED));
    let format = match (options.format, decision::format(&lines), decision::format(&heads)) {
        (Some(format), ..) => format,
        (_, Format::Jsonl, _) => Format::Jsonl,
        _ if options.is_for_table()
            || has_header
                && mostly(&lines, |line| {
                    !line.contains(' ') || line.contains([',', ';', '|', '\t'])
                })
                && is_table_with_guess(&lines) =>
        {
            Format::Csv
        }
        (.., format @ (Format::Fasttext | Format::Libsvm)) => format,
        (.., Format::Conllu) if !is_last_two(&tabbed, added) => Format::Conllu,
        (.., Format::Crfsuite) if !is_last_two(&tabbed, added) => Format::Crfsuite,
        (_, Format::Csv, _) => Format::Csv,
        (_, Format::Conllu, _) => Format::Conllu,
        _ => Format::Conll,
    };
    let format = if format == Format::Libsvm && libsvm::has_qid(heads.into_iter()) {
        Format::SvmHmm
    } else {
        format
    };
    let parser: Box<dyn Parser> = match format {
        Format::Jsonl => Box::new(JsonParser::for_scoring(input, options)?),
        Format::Conllu => Box::new(of_conllu(&lines, label)?),
        Format::Conll | Format::Tagged => {
            let mut profile = Profile::of_tokens(&lines);
            profile.set_header(decision::has_token_header(&profile), caller).map_err(in_file)?;
            // The guess is read as the word.
            let (label, word) = truth_and_guess(&profile, label, false).map_err(in_file)?;
            if label >= word {
                return Err(in_file(format!(
                    "the truth must stand before the guess, in column {}",
                    word + 1
                )));
            }
            Box::new(ColumnParser::new(
                &profile,
                Places { total: profile.width, word, label },
                &name,
            )?)
        }
        Format::Csv => {
            let shown = (has_header || !tabbed.is_empty()).then_some(has_header);
            let options =
                ReadOptions { has_header: options.has_header.or(shown), ..options.clone() };
            Box::new(of_table(&lines, &options, caller).map_err(in_file)?)
        }
        _ if label.is_some() => {
            return Err(in_file(format!("a label column does not apply to the {format} format")));
        }
        _ => Box::new(Appended {
            inner: choice::of_fixed_format(format, true, input),
            format,
            added,
        }),
    };
    Ok(if format == Format::Conll { Box::new(Bounded(parser)) } else { parser })
}

/// To conlleval, a line that begins with `-X-` ends a sentence as an empty one does.
fn without_boundary(line: &str) -> &str {
    if line.split_ascii_whitespace().next() == Some("-X-") { "" } else { line }
}

/// Reads columns in which `-X-` may end a sentence.
#[derive(Debug)]
struct Bounded(Box<dyn Parser>);

impl Parser for Bounded {
    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        self.0.parse(without_boundary(line), sentence, notes)
    }
}

/// Whether a line is a table's header with a `predicted` column. If `predicted` is only a word of
/// the text, a label follows it and not just the names that `predict` adds.
fn is_table_with_guess(lines: &[&str]) -> bool {
    let is_name =
        |name: &str| ["confidence", "best_", "score_"].iter().any(|start| name.starts_with(start));
    lines.iter().any(|line| {
        let names = line.split([',', ';', '|', '\t']).skip(1).skip_while(|name| *name != PREDICTED);
        names.clone().next().is_some() && names.skip(1).all(is_name)
    })
}

/// A line without its last `added` TAB-separated cells, and the first of those.
fn cut(line: &str, added: usize) -> Option<(&str, &str)> {
    let mut cells = line.rsplitn(added + 1, '\t').skip(added - 1);
    let guess = cells.next()?;
    Some((cells.next()?, guess))
}

/// Whether the truth is the cell just before the guess, and not where CRFsuite's format or CoNLL-U
/// has it.
fn is_last_two(rows: &[SplitLine], added: usize) -> bool {
    let agreeing = |place: &dyn Fn(&SplitLine) -> usize| {
        rows.iter()
            .filter(|row| row.len() > added && row[place(row)] == row[row.len() - added])
            .count()
    };
    let is_even = rows.windows(2).all(|pair| pair[0].len() == pair[1].len());
    let is_conllu = mostly(rows, |row| row.len() == 10 + added && conllu::has_id(row));
    is_even
        && !is_conllu
        && agreeing(&|row| row.len() - added - 1) > agreeing(&|_| 0)
        && !mostly(rows, |row| conllu::has_id(row))
}

/// How many cells `predict` has added: the guess, perhaps a confidence, and pairs of an output and its score.
fn added_cells(rows: &[SplitLine]) -> usize {
    let column = |back: usize| {
        rows.iter().filter_map(move |row| Some(row[row.len().checked_sub(back + 1)?]))
    };
    let is_figure = |cell: &str| {
        let has_six =
            |figure: &str| figure.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 6);
        cell.split([',', ' ']).all(|figure| has_six(figure) && figure.parse::<f64>().is_ok())
    };
    // Comments and multiword tokens may be among the rows.
    let has_figures =
        |&back: &usize| mostly(column(back), |cell| is_figure(cell) || ["", "_"].contains(&cell));
    let figures =
        (0..).step_by(2).take_while(has_figures).filter(|&back| column(back).any(is_figure));
    let Some(back) = figures.last() else { return 1 };
    // The leftmost number is either a confidence, or the score of the best output. A score follows
    // a copy of the guess.
    let is_copy = |row: &SplitLine| {
        row.len() > back + 3 && row[row.len() - back - 2] == row[row.len() - back - 3]
    };
    let has_truth = |row: &SplitLine| {
        let (others, guess) = (&row[..row.len() - back - 3], row[row.len() - back - 2]);
        others.iter().any(|cell| cell.split(' ').any(|word| word == guess))
    };
    let with_figure =
        || rows.iter().filter(|row| row.len() > back && is_figure(row[row.len() - back - 1]));
    let is_no_probability =
        |cell: &str| cell.parse().is_ok_and(|figure: f64| !(0.0..=1.0).contains(&figure));
    let is_score = with_figure().all(is_copy)
        && (column(back).any(is_no_probability) || mostly(with_figure(), has_truth));
    back + 2 + usize::from(is_score)
}

/// The place of the candidate that is the truth: the `usual` one, unless another agrees far more with the guesses.
fn agreeing(candidates: &[Vec<&str>], guesses: &[&str], usual: usize) -> usize {
    // Most tokens are `O` in every column of tags, so also count the agreement without them.
    let agreement = |place: usize| {
        let same = || {
            candidates[place]
                .iter()
                .zip(guesses)
                .filter(|(cell, guess)| without_zero_decimals(cell) == **guess)
        };
        (same().filter(|(cell, _)| **cell != "O").count(), same().count())
    };
    let Some(best) = (0..candidates.len()).max_by_key(|&place| agreement(place)) else {
        return usual;
    };
    let ((inside, all), (usual_inside, usual_all)) = (agreement(best), agreement(usual));
    let is_far_better = inside > FAR_MORE * usual_inside || all > FAR_MORE * usual_all;
    // The column of words agrees by chance where a punctuation mark is its own tag.
    let is_plausible = usual_all == 0
        || TagCounts::of(candidates[best].iter().copied()).are_mostly_tags()
        || 2 * all > guesses.len();
    if is_far_better && is_plausible { best } else { usual }
}

/// The columns of the truth and of the guess.
fn truth_and_guess(
    profile: &Profile,
    label: Option<&str>,
    is_table: bool,
) -> Result<(usize, usize), String> {
    let (names, rows) = (&profile.names, profile.sample.iter());
    let rows = rows.filter(|row| is_table || row.len() == profile.width);
    let rows =
        Vec::from_iter(rows.map(|row| Vec::from_iter(row.iter().map(|cell| unguarded(cell)))));
    let guess = profile.place(PREDICTED).unwrap_or(names.len().saturating_sub(added_cells(&rows)));
    let others = Vec::from_iter((0..guess).filter(|&place| !names[place].is_empty()));
    let column =
        |&place: &usize| Vec::from_iter(rows.iter().map(|row| *row.get(place).unwrap_or(&"")));
    let last = others
        .len()
        .checked_sub(1)
        .ok_or("found 1 column, but the truth and a guess are needed")?;
    // A header names the same target as in training.
    let target = decision::target(profile, &others, is_table, &mut Notes::default());
    let usual = others.iter().position(|&place| profile.has_header && target == Ok(place));
    let candidates = Vec::from_iter(others.iter().map(column));
    let found = others[agreeing(&candidates, &column(&guess), usual.unwrap_or(last))];
    Ok((label.map_or(Ok(found), |label| profile.find(label))?, guess))
}

fn of_conllu(lines: &[&str], label: Option<&str>) -> Result<ConlluParser> {
    let (names, mut rows) = (conllu::names(lines), conllu::rows(lines));
    rows.retain(|row| row.len() > names.len());
    let added = added_cells(&rows);
    let column = |place: usize| rows.iter().map(move |row| row[place]);
    let keyed = |place, key| (place, Some(LabelKey::of(key, column(place))));
    if let Some(label) = label {
        let (place, key) = conllu::label_place(label, &names)?;
        let key = key.and_then(|key| keyed(place, key).1);
        return Ok(ConlluParser::for_scoring(names, place, key, added));
    }
    let mut choices = Vec::from_iter((0..names.len()).map(|place| (place, None)));
    for place in 0..names.len() {
        let keys = BTreeSet::from_iter(column(place).flat_map(conllu::pairs).map(|(key, _)| key));
        choices.extend(keys.into_iter().take(SAMPLE_LINES).map(|key| keyed(place, key)));
    }
    let values = |(place, key): &'_ (usize, Option<LabelKey>)| -> Vec<String> {
        column(*place)
            .map(|field| key.as_ref().map_or(field, |key| key.get(field)).to_owned())
            .collect()
    };
    let values = Vec::from_iter(choices.iter().map(values));
    let candidates =
        Vec::from_iter(values.iter().map(|cells| cells.iter().map(String::as_str).collect()));
    let guesses = Vec::from_iter(rows.iter().map(|row| row[row.len().saturating_sub(added)]));
    let (place, key) =
        choices.swap_remove(agreeing(&candidates, &guesses, conllu::default_label(&names)));
    Ok(ConlluParser::for_scoring(names, place, key, added))
}

fn of_table(lines: &[&str], options: &ReadOptions, caller: Caller) -> Result<TableParser, String> {
    let profile = Profile::of_table(lines, !options.has_no_quotes, true);
    let profile = decision::decide_table_header(profile, lines, options, &mut Notes::new(caller))?;
    let (truth, guess) = truth_and_guess(&profile, options.label_column.as_deref(), true)?;
    let names = &profile.names;
    let among =
        Vec::from_iter((0..guess).filter(|&place| place != truth && !names[place].is_empty()));
    let group = options.group_column.as_ref().map(|group| profile.find(group)).transpose()?;
    let layout = TableLayout {
        label: names[truth].clone(),
        features: vec![Column::new(&names[guess], false)],
        label_cells: None,
        extras: TableExtras {
            group: group
                .map(|place| names[place].clone())
                .or(decision::group(&profile, &among, truth)),
            label_separator: options.label_separator.clone().unwrap_or_default(),
            ..TableExtras::default()
        },
    };
    TableParser::new(&profile, layout, TablePurpose::Scoring, true)
}

/// Reads lines whose truth comes first, and whose guess follows after a TAB.
#[derive(Debug)]
struct Appended {
    inner: Box<dyn Parser>,
    format: Format,
    added: usize,
}

impl Parser for Appended {
    fn layout(&self) -> Layout {
        self.inner.layout()
    }

    fn starts_another(&mut self, line: &str) -> bool {
        self.inner.starts_another(line)
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        let (parts, guesses) = (cut(line, self.added), std::mem::take(&mut sentence.items));
        let role = self.inner.parse(parts.map_or(line, |(head, _)| head), sentence, notes)?;
        sentence.items = guesses;
        if role == Role::Item {
            let (_, cell) = parts.ok_or("there is no guess after a TAB")?;
            let mut guess = String::new();
            match self.format {
                Format::Crfsuite => drop(crfsuite::push_label(cell, &mut guess)),
                Format::Fasttext => {
                    guess = cell
                        .replace(&format!(" {}", fasttext::PREFIX), GUESS_SEPARATOR)
                        .replacen(fasttext::PREFIX, "", 1)
                }
                _ => guess = cell.replace(',', GUESS_SEPARATOR),
            }
            sentence.push_word(&guess);
        }
        Ok(role)
    }
}

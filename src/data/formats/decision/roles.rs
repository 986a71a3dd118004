//! What each column is for: the label, a group, the word, a number, a category or a text.

use std::collections::BTreeSet;

use super::target::{check_single, target};
use crate::data::formats::profile::{MANY, Profile, TEXT_WORDS};
use crate::data::layout::{Column, MAX_COLUMNS, Places, TableExtras, TableLayout};
use crate::data::{Notes, ReadOptions, Remedy, quoted_list};

/// If over one cell in this many is no number, the column holds categories, such as ticket codes.
const CELLS_PER_CODE: usize = 10;

pub const WORD_NAMES: [&str; 6] = ["word", "words", "token", "tokens", "form", "text"];
const GROUP_NAMES: [&str; 5] = ["sent", "seq", "doc", "utt", "par"];

/// Where the word and the label stand among the columns of tokens.
pub fn token_places(
    profile: &Profile,
    options: &ReadOptions,
    notes: &mut Notes,
) -> Result<Places, String> {
    let (total, find) = (profile.width, |column: &String| profile.find(column));
    let word = options.word_column.as_ref().map(find).transpose()?;
    // A template refers to columns by position, and a continued model has fixed them already.
    let may_choose = options.extraction.template.is_none() && options.earlier.is_none();
    // If many lines have another width, do not guess: the parser will report the first of them.
    let is_undecided = may_choose && total <= MAX_COLUMNS && MANY * profile.misfits <= profile.rows;
    let label = match &options.label_column {
        Some(label) => find(label)?,
        None if is_undecided => Some(target(profile, &Vec::from_iter(0..total), false, notes)?)
            .filter(|&found| Some(found) != word)
            .unwrap_or(total - 1),
        None => total - 1,
    };
    let mut first = usize::from(label == 0);
    if may_choose && word.is_none() && total > 2 && profile.columns[first].counts_up() {
        let index = first;
        first += 1 + usize::from(label == first + 1);
        let remark =
            format!("column {} counts the tokens, so column {} is the word", index + 1, first + 1);
        notes.remarks.push(remark);
    }
    notes.remarks.extend(profile.has_header.then(|| "the first line is a header".into()));
    Ok(Places { total, word: word.unwrap_or(first), label })
}

fn word_column(profile: &Profile, among: &[usize]) -> Option<usize> {
    among.iter().copied().find(|&place| profile.is_named(place, &WORD_NAMES))
}

/// The number of groups of consecutive rows that a column makes, if it looks like the id of a
/// sequence.
fn groups(profile: &Profile, place: usize, has_tags: bool) -> Option<usize> {
    let (values, name) = (&profile.columns[place], profile.names[place].to_lowercase());
    let (groups, rows) =
        (values.distinct() + values.returns, profile.rows - usize::from(profile.has_header));
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let is_named = starts(&GROUP_NAMES) && !starts(&["sentiment", "part"]);
    let is_id = has_tags && groups > 1 && values.returns == 0 && 3 * groups <= 2 * rows;
    (values.starts_filled && groups < rows && (is_named || is_id)).then_some(groups)
}

/// The name of the column that groups rows into sequences, if the labels or the header suggest
/// sequences. Of several such columns, it is the one with the most groups. The name is empty if
/// empty rows separate the sequences.
pub fn group(profile: &Profile, among: &[usize], label: usize) -> Option<String> {
    let has_tags = profile.columns[label].tags().are_clearly_tags();
    let word = word_column(profile, among).filter(|&word| !profile.columns[word].are_texts());
    let candidates =
        among.iter().filter(|&&place| Some(place) != word && (has_tags || word.is_some()));
    let counted = candidates.filter_map(|&place| Some((groups(profile, place, has_tags)?, place)));
    let finest = counted.min_by_key(|&(groups, place)| (std::cmp::Reverse(groups), place));
    let has_tokens = word.is_some() && profile.delimiter == b'\t';
    let is_cut = profile.has_breaks() && profile.runs > 3;
    let is_sequence = has_tags && has_tokens || is_cut && (has_tags || has_tokens);
    finest.map(|(_, place)| profile.names[place].clone()).or(is_sequence.then(String::new))
}

/// Decides the role of each column of a table. A column without a name, such as a row number, is
/// left out.
pub fn table_layout(
    profile: &Profile,
    options: &ReadOptions,
    notes: &mut Notes,
) -> Result<TableLayout, String> {
    let names = &profile.names;
    let find = |column: &Option<String>| column.as_ref().map(|name| profile.find(name)).transpose();
    let find_all = |columns: &[String]| -> Result<BTreeSet<usize>, String> {
        columns.iter().map(|column| profile.find(column)).collect()
    };
    let earlier = options.earlier_table();
    let mut ignored = find_all(&options.ignored_columns)?;
    let earlier_ignored = earlier.into_iter().flat_map(|table| &table.extras.ignored);
    ignored.extend(earlier_ignored.filter_map(|name| profile.place(name).ok()));
    let given_group = find(&options.group_column)?;
    let is_used = |&place: &usize| {
        !names[place].is_empty() && !ignored.contains(&place) && Some(place) != given_group
    };
    let mut places = Vec::from_iter((0..names.len()).filter(is_used));
    let label =
        find(&options.label_column)?.map_or_else(|| target(profile, &places, true, notes), Ok)?;
    places.retain(|&place| place != label);

    let group = match (given_group, earlier) {
        (Some(group), _) => Some(names[group].clone()),
        (None, Some(earlier)) => earlier.extras.group.clone(),
        (None, None) => group(profile, &places, label),
    };
    places.retain(|&place| Some(&names[place]) != group.as_ref());
    if places.is_empty() {
        return Err("found one column, but features and a label are needed, separated by commas, semicolons or TABs".into());
    }
    let (labels, name) = (&profile.columns[label], &names[label]);
    let separator = (options.label_separator.clone())
        .or(earlier.map(|table| table.extras.label_separator.clone()));
    match &separator {
        None => check_single(labels, name, group.is_none(), notes.caller)?,
        Some(separator) if group.is_some() && !separator.is_empty() => {
            return Err("a token has one label, so a label separator does not apply".into());
        }
        Some(_) => {}
    }
    let features = match (&group, earlier) {
        (Some(_), Some(earlier)) if earlier.extras.group.is_some() => earlier.features.clone(),
        (Some(group), _) => {
            token_columns(profile, places, find(&options.word_column)?, group, notes)?
        }
        (None, _) => {
            row_columns(profile, &places, &find_all(&options.text_columns)?, earlier, notes)
        }
    };
    if group.is_none() && labels.tags().are_clearly_tags() {
        let option = notes.caller.spell(Remedy::GROUP_COLUMN);
        notes.warnings.push(format!(
            "the labels are chunk tags, but each row is an example: {option} makes sequences"
        ));
    }
    let extras = TableExtras {
        group,
        headless: (!profile.has_header).then_some((profile.delimiter, names.len())),
        has_no_quotes: !profile.has_quotes,
        ignored: ignored.iter().map(|&place| names[place].clone()).collect(),
        label_separator: separator.unwrap_or_default(),
    };
    Ok(TableLayout { label: name.clone(), features, label_cells: options.label_cells, extras })
}

/// The word, and then the columns that are neither an index nor a coarser group.
fn token_columns(
    profile: &Profile,
    mut places: Vec<usize>,
    word: Option<usize>,
    group: &str,
    notes: &mut Notes,
) -> Result<Vec<Column>, String> {
    let (first, named) = (places[0], word.or(word_column(profile, &places)));
    places.retain(|&place| {
        !profile.columns[place].counts_up() && groups(profile, place, false).is_none()
    });
    let word = named.or(places.first().copied()).unwrap_or(first);
    places.retain(|&place| place != word);
    if places.len() + 2 > MAX_COLUMNS {
        return Err(format!("a token may have at most {MAX_COLUMNS} columns"));
    }
    let names = |places: &[usize]| quoted_list(places.iter().map(|&place| &profile.names[place]));
    notes.remarks.push(format!(
        "{} the rows into sequences, and the word is {}{}",
        if group.is_empty() { "empty rows cut".into() } else { format!("`{group}` groups") },
        names(&[word]),
        if places.is_empty() { String::new() } else { format!(", beside {}", names(&places)) }
    ));
    Ok([word]
        .iter()
        .chain(&places)
        .map(|&place| Column::new(&profile.names[place], false))
        .collect())
}

fn row_columns(
    profile: &Profile,
    places: &[usize],
    texts: &BTreeSet<usize>,
    earlier: Option<&TableLayout>,
    notes: &mut Notes,
) -> Vec<Column> {
    let (mut columns, mut unique, mut mixed) = (Vec::new(), Vec::new(), Vec::new());
    for &place in places {
        let (name, values) = (&profile.names[place], &profile.columns[place]);
        let (cell_counts, is_given, is_alone) =
            (values.cell_counts(), texts.contains(&place), places.len() == 1);
        let has_few_codes = cell_counts.codes <= cell_counts.numbers.min(2)
            || CELLS_PER_CODE * cell_counts.codes <= cell_counts.numbers + cell_counts.codes;
        if !is_given && has_few_codes && cell_counts.units.len() < 2 {
            columns.push(Column { has_codes: cell_counts.has_codes, ..Column::new(name, true) });
            unique.extend((values.counts_up() && values.all_differ()).then_some(name));
            continue;
        }
        let known =
            earlier.and_then(|table| table.features.iter().find(|column| column.name == *name));
        let is_text = values.are_texts() && (is_alone || values.typically_differ());
        let has_ngrams = is_given || known.map_or(is_text, |known| known.has_ngrams);
        let is_prose = has_ngrams && (is_alone || is_given || cell_counts.words >= 2 * TEXT_WORDS);
        columns.push(Column { has_ngrams, ..Column::new(name, false) });
        unique.extend((!is_prose && values.all_differ()).then_some(name));
        mixed.extend((!is_given && values.are_mostly_numeric()).then_some(name));
    }
    let texts =
        quoted_list(columns.iter().filter(|column| column.has_ngrams).map(|column| &column.name));
    let (unique, mixed) = (quoted_list(unique), quoted_list(mixed));
    if !texts.is_empty() {
        notes.remarks.push(format!("word and character n-grams are taken from {texts}"));
    }
    if !unique.is_empty() {
        let advice =
            format!("leave out an id or a name with {}", notes.caller.spell(Remedy::IGNORE_COLUMN));
        notes.warnings.push(format!("all values differ in {unique}: {advice}"));
    }
    if !mixed.is_empty() {
        let outcome = "so all are read as categories";
        notes.warnings.push(format!("not all cells in {mixed} are numbers, {outcome}"));
    }
    columns
}

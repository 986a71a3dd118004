//! Whether the first row names the columns.

use super::has_quotes;
use super::roles::WORD_NAMES;
use super::target::{TAG_NAMES, TARGET_NAMES};
use crate::data::formats::parser::is_most;
use crate::data::formats::profile::{Profile, TEXT_WORDS, Values, words};
use crate::data::text::numbers::{is_code, looks_numeric};
use crate::data::{MARKS, Notes, ReadOptions, Remedy, is_in_chunk};

/// A row that recurs once in this many rows, or more often, is data and not a repeated header.
const MIN_ROWS_PER_HEADER: usize = 10;

/// Whether the first row's cell comes again in another row.
fn recurs(profile: &Profile, place: usize) -> bool {
    profile.columns[place].has(&profile.names[place])
}

fn is_frequent(profile: &Profile) -> bool {
    profile.repeats > 2 && (profile.repeats - 1) * MIN_ROWS_PER_HEADER >= profile.rows - 1
}

/// Whether the first row looks like names: none is a tag, and none recurs in its column. Names such
/// as `token` may recur, since a text may have that word.
pub fn are_names(profile: &Profile) -> bool {
    let is_name = |(place, name): (usize, &String)| {
        is_in_chunk(name).is_none()
            && !MARKS.contains(&&**name)
            && (!recurs(profile, place) || profile.is_named(place, &WORD_NAMES))
    };
    profile.rows > 1 && !is_frequent(profile) && profile.names.iter().enumerate().all(is_name)
}

/// Whether columns of tokens have a header. That is rare, so the first row must stand above chunk
/// tags, or name both the word and the label.
pub fn has_token_header(profile: &Profile) -> bool {
    let has = |names: &[&str]| (0..profile.width).any(|place| profile.is_named(place, names));
    are_names(profile)
        && (has(&WORD_NAMES) && (has(&TARGET_NAMES) || has(&TAG_NAMES))
            || profile.columns.iter().any(Values::are_tags))
}

/// Decides whether the table in `lines` has a header, and names its columns.
pub fn decide_table_header(
    mut profile: Profile,
    lines: &[&str],
    options: &ReadOptions,
    notes: &mut Notes,
) -> Result<Profile, String> {
    let is_name = |column: &String| column.parse::<usize>().is_err();
    let names_a_column = options.label_column.iter().chain(&options.group_column).any(is_name);
    let given = (options.has_header)
        .or(options.earlier_table().map(|table| table.extras.headless.is_none()))
        .or(names_a_column.then_some(true));
    let has_header = given.map_or_else(|| has_table_header(&profile, notes), Ok)?;
    if !profile.has_quotes && has_quotes(options) {
        notes.remarks.push("quotes are read as text, since they would join whole rows".into());
    }
    if !has_header {
        notes.remarks.push("there is no header, so the columns are named by their numbers".into());
        if profile.titles > 0 {
            profile = Profile::of_table(lines, profile.has_quotes, false);
        }
    }
    let titles = profile.titles;
    notes.remarks.extend((titles > 0).then(|| format!("title rows that were skipped: {titles}")));
    profile.set_header(has_header, notes.caller).map(|()| profile)
}

/// Whether a table's first row is a header. Fails if it could be a header or an example.
fn has_table_header(profile: &Profile, notes: &mut Notes) -> Result<bool, String> {
    let Profile { names: first, columns, .. } = profile;
    let (recurs, others) = (|place| recurs(profile, place), profile.rows - profile.repeats);
    let named = Vec::from_iter((0..first.len()).filter(|&place| !first[place].is_empty()));
    let Some((&last, features)) = named.split_last() else { return Ok(true) };
    let recurring = features.iter().filter(|&&place| recurs(place)).count();
    // Texts to classify may follow their label.
    if recurring > 0 && words(&first[last]) >= TEXT_WORDS && columns[last].are_texts() {
        return Ok(false);
    }
    let is_name_over_numbers = |&place: &usize| {
        let is_like_others = looks_numeric(&first[place]) && columns[place].cell_counts().has_codes;
        is_code(&first[place])
            && columns[place].are_mostly_numeric()
            && !is_like_others
            && !recurs(place)
    };
    if named.iter().any(is_name_over_numbers) {
        return Ok(true);
    }
    let has_classes = !columns[last].are_mostly_numeric();
    if is_frequent(profile) || has_classes && recurs(last) {
        return Ok(false);
    }
    // Names such as 0, 1, 2 or years count upwards. Measurements do not.
    let numbers = first.iter().filter(|name| looks_numeric(name));
    let integers: Option<Vec<u32>> = numbers.map(|name| name.parse().ok()).collect();
    let is_counted = integers.as_ref().is_some_and(|counts| {
        counts.len() > 1 && counts.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1))
    });
    let is_number = |&place: &usize| {
        looks_numeric(&first[place]) && (others == 0 || columns[place].are_mostly_numeric())
    };
    let has_few_classes = has_classes && others > 0 && 4 * columns[last].distinct() <= others;
    let [header, no_header] =
        [Remedy::HEADER, Remedy::NO_HEADER].map(|remedy| notes.caller.spell(remedy));
    match (named.iter().any(is_number), is_counted) {
        (true, true) => Ok(true),
        (true, false) if !(has_few_classes && integers.is_some()) => Ok(false),
        (false, _) if recurring < 2 || !is_most(recurring, features.len()) => {
            let warning = format!(
                "rows that equal the first are skipped as its header. If it is a row, pass {no_header}"
            );
            notes.warnings.extend((profile.repeats > 1).then_some(warning));
            Ok(true)
        }
        _ => Err(format!(
            "the first row could be a header or an example: pass {header} or {no_header}"
        )),
    }
}

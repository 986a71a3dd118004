//! Which column holds the labels, and whether its cells hold one each.

use std::collections::HashSet;

use crate::data::formats::parser::{is_most, mostly};
use crate::data::formats::profile::{MANY, Profile, Values};
use crate::data::metrics::chunks::chunk_type;
use crate::data::{Caller, Notes, Remedy, TagCounts, without_zero_decimals};

/// Usual names of the label's column. The first two are decisive, but an input may have one of the
/// others.
pub const TARGET_NAMES: [&str; 5] = ["label", "labels", "target", "class", "y"];
pub const TAG_NAMES: [&str; 8] = ["tag", "tags", "ner", "ne", "pos", "upos", "xpos", "chunk"];

/// A last column with this many times fewer chunk tags than another is taken to hold nested
/// entities.
const NESTING: usize = 3;

/// With fewer tokens, the number of different values in a column says nothing.
const MIN_TOKENS: usize = 40;

/// Why the last column may not be the label, and the columns that could be instead.
type Ambiguity = (String, Vec<usize>);

/// The label's column: the last of `places`, unless the names or the cells suggest another. Fails
/// if that leaves several candidates, or none.
pub fn target(
    profile: &Profile,
    places: &[usize],
    is_table: bool,
    notes: &mut Notes,
) -> Result<usize, String> {
    let Some((&last, others)) = places.split_last() else { return Ok(0) };
    let reason = by_tags(profile, last, others, is_table)
        .or_else(|| by_names(profile, last, others, notes.caller))
        .or_else(|| by_repeats(profile, last, others, is_table));
    let Some((reason, candidates)) = reason else { return Ok(last) };
    let name = |&place: &usize| match profile.has_header {
        true => format!("`{}`", profile.names[place]),
        false => format!("column {}", place + 1),
    };
    let names = Vec::from_iter(candidates.iter().take(MANY).map(name)).join(", ");
    let option = notes.caller.spell(Remedy::LABEL_COLUMN);
    match candidates[..] {
        [place] => {
            let warning = format!("{reason}, so {names} is the label: {option} chooses another");
            notes.warnings.push(warning);
            Ok(place)
        }
        [] => Err(format!("{reason}: name the label with {option}")),
        _ => {
            Err(format!("{reason}, so the label could be any of {names}: choose one with {option}"))
        }
    }
}

fn by_tags(profile: &Profile, last: usize, others: &[usize], is_table: bool) -> Option<Ambiguity> {
    let (columns, last_tags) = (&profile.columns, profile.columns[last].tags());
    let has_tags = |&place: &usize| match is_table {
        true => columns[place].are_tags(),
        false => columns[place].tags().are_clearly_tags(),
    };
    let tagged = Vec::from_iter(others.iter().copied().filter(has_tags));
    let &nearest = tagged.last()?;
    if !last_tags.are_mostly_tags() {
        return Some(("the chunk tags are not in the last column".into(), tagged));
    }
    let types =
        |place: usize| HashSet::<_>::from_iter(columns[place].names().filter_map(chunk_type));
    let is_outer = columns[last].distinct() == 1 && last_tags.outside > 0
        || columns[nearest].tags().typed >= NESTING * last_tags.typed
            && !types(last).is_disjoint(&types(nearest));
    is_outer.then(|| ("the last column has far fewer chunks than another".into(), vec![nearest]))
}

fn by_names(profile: &Profile, last: usize, others: &[usize], caller: Caller) -> Option<Ambiguity> {
    let Profile { columns, names, .. } = profile;
    // Beside `x`, `y` is a coordinate.
    let has_x = others.iter().any(|&place| profile.is_named(place, &["x"]));
    let targets = &TARGET_NAMES[..TARGET_NAMES.len() - usize::from(has_x)];
    let repeats = |place: &usize| !columns[*place].differ() || profile.rows < MANY;
    let among = |test: &dyn Fn(usize) -> bool| {
        Vec::from_iter(others.iter().copied().filter(|&place| test(place)).filter(repeats))
    };
    let named = among(&|place| profile.is_named(place, targets));
    let is_sure = named.iter().any(|&place| profile.is_named(place, &TARGET_NAMES[..2]));
    let last_name = names[last].to_lowercase();
    let mut parts = last_name.split(|sign: char| !sign.is_alphanumeric());
    if parts.any(|part| TARGET_NAMES.contains(&part) || TAG_NAMES.contains(&part)) {
        // As with `label` and `label_text`, one column would leak the other.
        let is_duplicate = |&place: &usize| columns[place].distinct() == columns[last].distinct();
        let option = caller.spell(Remedy::IGNORE_COLUMN);
        let reason =
            format!("two columns are named as targets, and {option} should leave out the other");
        return (is_sure && named.iter().any(is_duplicate))
            .then(|| (reason, [named, vec![last]].concat()));
    }
    // Inputs are often numbered, as in `pixel0` to `pixel63`.
    let stem = |place: usize| names[place].trim_end_matches(|sign: char| sign.is_ascii_digit());
    let is_numbered = |place: usize| names[place].ends_with(|sign: char| sign.is_ascii_digit());
    let is_in_series = !stem(last).is_empty()
        && is_numbered(last)
        && others.iter().filter(|&&place| stem(place) == stem(last)).count() > 1
        && columns[last].are_mostly_numeric();
    let is_rival = !is_sure && !is_in_series && repeats(&last);
    if !named.is_empty() {
        let rival = Vec::from_iter(is_rival.then_some(last));
        return Some((
            "a column before the last is named as a target".into(),
            [named, rival].concat(),
        ));
    }
    let apart = if is_in_series { among(&|place| !is_numbered(place)) } else { Vec::new() };
    (!apart.is_empty()).then(|| {
        ("the last column is numbered like the inputs".into(), [apart, vec![last]].concat())
    })
}

/// Labels repeat more than texts and words do.
fn by_repeats(
    profile: &Profile,
    last: usize,
    others: &[usize],
    is_table: bool,
) -> Option<Ambiguity> {
    let (last_values, first) = (&profile.columns[last], &profile.columns[*others.first()?]);
    if is_table {
        let repeats = |place: &usize| !profile.columns[*place].differ();
        let classes = Vec::from_iter(others.iter().copied().filter(repeats));
        let is_clear = profile.rows > MANY || !classes.is_empty();
        let are_texts =
            last_values.typically_differ() && last_values.are_texts() && !holds_lists(last_values);
        return (is_clear && are_texts)
            .then_some(("the last column holds texts that mostly differ".into(), classes));
    }
    let are_words = last_values.filled >= MIN_TOKENS
        && (3 * last_values.distinct() > last_values.filled || last_values.differ())
        && last_values.distinct() > 3 * first.distinct()
        && !first.counts_up();
    are_words.then_some((
        "the last column has far more different values than the first".into(),
        Vec::new(),
    ))
}

/// Whether the cells are lists as Python prints them, or rows of tags. `[0, 5]` may be a range.
fn holds_lists(labels: &Values) -> bool {
    let is_bracketed =
        |cell: &str| cell.starts_with(['[', '(', '{']) && cell.ends_with([']', ')', '}']);
    let is_list = |cell: &str| {
        cell.contains(['\'', '"'])
            || cell.split([',', ' ']).filter(|part| !part.is_empty()).count() > 2
    };
    let are_tags = |cell: &str| {
        let tags = TagCounts::of(cell.split_ascii_whitespace());
        tags.other == 0 && tags.typed + tags.outside > 1
    };
    labels.names().all(is_bracketed) && labels.names().any(is_list)
        || mostly(labels.names(), are_tags)
}

/// Fails if the cells may hold several labels. A cell such as `a,b` is ambiguous if `a` and `b`
/// also occur alone.
pub fn check_single(
    labels: &Values,
    name: &str,
    is_row: bool,
    caller: Caller,
) -> Result<(), String> {
    let joins = |&(cell, sign): &(&str, char)| {
        let known = cell.split(sign).filter(|part| labels.has(part.trim())).count();
        cell.contains(sign) && is_most(known, cell.split(sign).count())
    };
    let cells = labels.names().filter(|cell| is_row && without_zero_decimals(cell) == *cell);
    let joined = cells.flat_map(|cell| ['#', '|', ';', ','].map(|sign| (cell, sign))).filter(joins);
    let option = |separator: &str| caller.spell_with(Remedy::LABEL_SEPARATOR, separator);
    let cause = match joined.min() {
        _ if holds_lists(labels) => {
            "hold lists: save sequences or sets as JSON lines, or pass".into()
        }
        Some((cell, sign)) => format!(
            "may hold lists, such as `{cell}`: pass {} for sets, or",
            option(&sign.to_string())
        ),
        None => return Ok(()),
    };
    Err(format!("the cells of `{name}` {cause} {} if each cell is one class", option("")))
}

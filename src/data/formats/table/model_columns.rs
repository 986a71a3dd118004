//! Finds a model's columns in its input, from as few lines as show them.

use std::collections::HashSet;

use crate::data::Input;
use crate::data::formats::parser::{SAMPLE_LINES, is_blank};
use crate::data::formats::profile::Profile;
use crate::data::layout::TableLayout;
use crate::data::text::cells::{DELIMITERS, Splitter, common_width, filled};
use crate::{Error, Result};

pub fn profile(input: &mut Input, layout: &TableLayout) -> Result<Profile> {
    let (has_quotes, headless) = (!layout.extras.has_no_quotes, layout.extras.headless);
    let caller = input.notes.caller;
    let count = if input.is_live { first_lines(input, layout)? } else { SAMPLE_LINES };
    let (name, lines) = (input.name().to_owned(), Vec::from_iter(input.peek(count)?));
    let below_titles = |delimiter: u8| {
        let splitter = Splitter::fitting(&lines, delimiter, has_quotes);
        let rows = splitter.rows(&lines);
        let titles = match headless {
            Some((_, total)) => common_width(&rows)
                .filter(|&(width, _)| width == total || width + 1 == total)
                .and(rows.iter().position(|row| row.len() + 1 >= total)),
            None => rows.iter().position(|row| names_all(row, layout)),
        };
        Some(Profile::of_rows(&lines, splitter, titles?))
    };
    let guessed = Splitter::guess(&lines);
    let mut delimiters =
        headless.map(|(delimiter, _)| delimiter).into_iter().chain(guessed).chain(DELIMITERS);
    // If no delimiter shows the model's columns, profile the table as usual, so that the error says
    // what is missing.
    let mut profile = (delimiters.find_map(below_titles))
        .unwrap_or_else(|| Profile::of_table(&lines, has_quotes, headless.is_none()));
    profile.set_header(headless.is_none(), caller).map_err(|cause| Error::file(name, cause))?;
    Ok(profile)
}

fn names_all(row: &[String], layout: &TableLayout) -> bool {
    let names = HashSet::<_>::from_iter(row);
    layout.features.iter().all(|column| names.contains(&column.name))
}

/// How many lines of an interactive input show its columns. Reading more could block.
fn first_lines(input: &mut Input, layout: &TableLayout) -> Result<usize> {
    let may_be_title = |line: &str| {
        let rows = DELIMITERS.map(|delimiter| Splitter::new(delimiter, true).rows(&[line]));
        is_blank(line)
            || layout.extras.headless.is_none()
                && rows.iter().flatten().all(|row| filled(row) < 2 && !names_all(row, layout))
    };
    for count in 1..SAMPLE_LINES {
        if !input.peek(count)?.nth(count - 1).is_some_and(may_be_title) {
            return Ok(count);
        }
    }
    Ok(SAMPLE_LINES)
}

//! What the cells of a column are: numbers, codes, texts or a count.

use unicode_segmentation::UnicodeSegmentation;

use crate::data::text::numbers::{is_missing, looks_numeric};

/// Cells with this many words on average are texts, and with twice as many no names.
pub const TEXT_WORDS: usize = 3;

/// Whether at least half of the cells that hold something are numbers.
pub fn are_numbers<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    let cells = cells.filter(|cell| !cell.is_empty() && !is_missing(cell));
    2 * cells.clone().filter(|cell| looks_numeric(cell)).count() >= cells.count()
}

pub fn mean_words<'a>(cells: impl Iterator<Item = &'a str>) -> usize {
    // Some scripts have no spaces, but Unicode's words would also cut up codes and addresses.
    let words = |cell: &str| match cell.contains(|sign: char| sign.is_ascii())
        && !cell.contains('。')
    {
        true => cell.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count(),
        false => cell.unicode_words().count() / 2,
    };
    let filled = cells.filter(|cell| !cell.is_empty());
    let (total, count) =
        filled.fold((0, 0), |(total, count), cell| (total + words(cell), count + 1));
    total / count.max(1)
}

/// Whether a cell is no number, not even a badly written one: a word, a date or a range.
pub fn is_code(cell: &str) -> bool {
    let bare =
        cell.replace([',', '.', '\'', ' ', '\u{a0}', '\u{202f}', '$', '€', '£', '%', '(', ')'], "");
    !is_missing(cell) && bare.replace('−', "-").parse::<f64>().is_err()
}

pub fn are_texts<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    mean_words(cells) >= TEXT_WORDS
}

/// Whether each cell is one more than the last, or starts again at 0 or 1.
pub fn counts_up<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let numbers: Option<Vec<u32>> = cells.map(|cell| cell.parse().ok()).collect();
    numbers.is_some_and(|numbers| {
        let rises = |pair: &&[u32]| pair[1].checked_sub(pair[0]) == Some(1);
        numbers.windows(2).any(|pair| rises(&pair) && pair[1] > 1)
            && numbers.windows(2).all(|pair| rises(&pair) || pair[1] <= 1 && pair[1] <= pair[0])
    })
}

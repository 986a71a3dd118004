//! Statistics of one column's cells, which show whether they are tags, numbers, texts or a running
//! index.
//!
//! A *code* is a cell that is neither a number nor a missing value, such as a word or a date.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashMap;
use unicode_segmentation::UnicodeSegmentation;

use crate::data::TagCounts;
use crate::data::formats::parser::is_most;
use crate::data::text::numbers::{DecimalMark, UNITS, is_code, is_missing, looks_numeric};

/// Cells with this many words on average are texts. With twice as many, they are prose and not
/// names.
pub const TEXT_WORDS: usize = 3;

/// With fewer values or rows than this, distinct values are no evidence of anything.
pub const MANY: usize = 20;

/// Past this many distinct values, fractions or integers cannot be classes. Further ones are
/// counted but not stored.
const MAX_FRACTIONS: usize = 256;
const MAX_INTEGERS: usize = 4096;

#[derive(Clone, Default)]
pub struct Values {
    /// Each value's count, and the last row that had it.
    frequencies: HashMap<Box<str>, (usize, usize)>,
    pub filled: usize,
    overflow: Overflow,
    /// How often a value recurs after other values came between.
    pub returns: usize,
    pub starts_filled: bool,
    pub(super) count: Count,
    cell_counts: OnceCell<CellCounts>,
}

/// The numbers that are counted but not stored. Each run of equal numbers counts as one distinct
/// value.
#[derive(Clone, Default)]
struct Overflow {
    cells: usize,
    runs: usize,
    last: String,
    mark: DecimalMark,
}

/// Tracks whether the column is a running index: each cell is one more than the last, or restarts
/// at 0 or 1.
#[derive(Clone, Default)]
pub(super) struct Count {
    last: Option<u32>,
    rises: bool,
    is_broken: bool,
}

impl Count {
    #[inline]
    pub fn add(&mut self, cell: &str, is_after_break: bool) {
        if self.is_broken {
            return;
        }
        let Ok(number) = cell.parse::<u32>() else { return self.is_broken = true };
        if let Some(last) = self.last.replace(number) {
            let follows = number.checked_sub(last) == Some(1);
            self.rises |= follows && number > 1;
            self.is_broken = !(follows || number <= 1 && (number <= last || is_after_break));
        }
    }
}

/// How many cells are of each kind. Missing values and placeholder words are not counted.
#[derive(Clone, Default)]
pub struct CellCounts {
    pub numbers: usize,
    pub codes: usize,
    /// Numbers, and codes without a letter, such as dates.
    numeric: usize,
    /// Whether any cell is a code, placeholders included.
    pub has_codes: bool,
    pub mark: DecimalMark,
    pub units: BTreeSet<char>,
    /// The mean number of words in a cell.
    pub words: usize,
}

impl Values {
    /// Counts a cell of the row with this number, from 1.
    #[inline]
    pub(super) fn add(&mut self, cell: &str, row: usize) {
        if cell.is_empty() {
            return;
        }
        self.filled += 1;
        if self.frequencies.len() > MAX_FRACTIONS
            && let Some(mark) = DecimalMark::of_plain(cell)
            && (mark != DecimalMark::Unknown || self.frequencies.len() > MAX_INTEGERS)
        {
            self.overflow.cells += 1;
            self.overflow.runs += usize::from(self.overflow.last != cell);
            self.overflow.mark = mark.max(self.overflow.mark);
            cell.clone_into(&mut self.overflow.last);
        } else if let Some((count, last)) = self.frequencies.get_mut(cell) {
            self.returns += usize::from(*last + 1 != row);
            (*count, *last) = (*count + 1, row);
        } else {
            self.starts_filled |= row == 1;
            self.frequencies.insert(cell.into(), (1, row));
        }
    }

    /// Counts the cell of a first row that is no header after all.
    pub(super) fn add_first(&mut self, cell: &str, times: usize) {
        (self.starts_filled, self.cell_counts) = (!cell.is_empty(), OnceCell::new());
        if !cell.is_empty() {
            self.filled += times;
            self.frequencies.entry(cell.into()).or_default().0 += times;
        }
    }

    /// Each stored value, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (&str, usize)> + Clone {
        self.frequencies.iter().map(|(value, &(count, _))| (&**value, count))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.frequencies.keys().map(|value| &**value)
    }

    pub fn has(&self, value: &str) -> bool {
        self.frequencies.contains_key(value)
    }

    pub fn distinct(&self) -> usize {
        self.frequencies.len() + self.overflow.runs
    }

    /// Whether a value with this count is a placeholder: frequent among many rare values, as `none`
    /// is among texts.
    fn is_placeholder(&self, count: usize) -> bool {
        self.distinct() >= MANY && 10 * count > self.filled
    }

    /// Whether the values are too many to be classes.
    pub fn differ(&self) -> bool {
        are_many(self.distinct(), self.filled) || self.overflow.cells > 0
    }

    /// As [`differ`](Self::differ), without the placeholders.
    pub fn typically_differ(&self) -> bool {
        let counts =
            self.iter().map(|(_, count)| count).filter(|&count| !self.is_placeholder(count));
        are_many(counts.clone().count(), counts.sum())
    }

    pub fn all_differ(&self) -> bool {
        self.filled >= MANY && self.distinct() == self.filled
    }

    pub fn counts_up(&self) -> bool {
        self.count.rises && !self.count.is_broken
    }

    pub fn tags(&self) -> TagCounts {
        let mut tags = TagCounts::of_counted(self.iter());
        tags.other += self.overflow.cells;
        tags
    }

    /// Whether there are entities and tokens outside them. Codes such as `B-12` have no `O`.
    pub fn are_tags(&self) -> bool {
        self.has("O") && self.tags().are_clearly_tags()
    }

    /// Whether at least half of the cells are made of digits and signs.
    pub fn are_mostly_numeric(&self) -> bool {
        let CellCounts { numbers, codes, numeric, .. } = *self.cell_counts();
        numeric > 0 && 2 * numeric >= numbers + codes
    }

    pub fn are_texts(&self) -> bool {
        self.cell_counts().words >= TEXT_WORDS
    }

    pub fn cell_counts(&self) -> &CellCounts {
        self.cell_counts.get_or_init(|| {
            let Overflow { cells: numbers, mark, .. } = self.overflow;
            let mut cell_counts =
                CellCounts { numbers, numeric: numbers, mark, ..CellCounts::default() };
            for (value, count) in self.iter() {
                if is_code(value) {
                    let count = if self.is_placeholder(count) { 0 } else { count };
                    (cell_counts.codes, cell_counts.has_codes) = (cell_counts.codes + count, true);
                    cell_counts.numeric += count * usize::from(looks_numeric(value));
                    cell_counts.words += count * words(value);
                } else if !is_missing(value) {
                    (cell_counts.numbers, cell_counts.numeric) =
                        (cell_counts.numbers + count, cell_counts.numeric + count);
                    cell_counts.units.extend(value.chars().filter(|sign| UNITS.contains(sign)));
                    cell_counts.mark = cell_counts.mark.max(DecimalMark::of([value].into_iter()));
                }
            }
            CellCounts {
                words: cell_counts.words / (cell_counts.numbers + cell_counts.codes).max(1),
                ..cell_counts
            }
        })
    }
}

/// Whether more than half of the cells are distinct. Even texts and words recur in a long file, so
/// past 500 cells the bound grows only as the square root of their number.
fn are_many(distinct: usize, cells: usize) -> bool {
    is_most(distinct, cells) || distinct > (125 * cells).isqrt()
}

pub fn words(cell: &str) -> usize {
    // Some scripts have no spaces, but Unicode's words would also cut up codes and addresses.
    let has_letter = |word: &&str| word.contains(char::is_alphabetic);
    match cell.is_ascii() || cell.contains(|sign: char| sign.is_ascii()) && !cell.contains('。') {
        true => cell.split_ascii_whitespace().filter(has_letter).count(),
        false => cell.unicode_words().count() / 2,
    }
}

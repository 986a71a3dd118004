//! Feature templates in the form of CRF++.

use std::fmt::Write;

use crate::data::{Input, Items};
use crate::{Error, Result};

/// The farthest that a template may look.
const REACH: isize = 8;
const MAX_TEMPLATES: usize = 10_000;

/// The features of a CRF++ template file, which replace the built-in ones.
///
/// A line that starts with `U` is paired with the token's label, and one that starts with `B` with
/// the previous label too. In it, `%x[r,c]` stands for column c of the token r rows away, where the
/// word is column 0. Without any `B` line, labels do not see each other.
///
/// ```
/// use structmin::data::{Input, Template};
///
/// let text = "U00:%x[0,0]\nU01:%x[-1,0]/%x[0,0]\nB\n";
/// Template::read(Input::from_reader("template", text.as_bytes())?)?;
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    name: String,
    lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
struct Line {
    number: usize,
    text: String,
    /// Literal text, and the row and column that follow it.
    pieces: Vec<(String, isize, usize)>,
    rest: String,
}

impl Line {
    fn parse(number: usize, text: &str) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some((literal, after)) = rest.split_once('%') {
            let parts = || {
                let (place, after) = after.strip_prefix("x[")?.split_once(']')?;
                let (row, column) = place.split_once(',')?;
                Some((
                    row.trim().parse::<isize>().ok()?,
                    column.trim().parse::<usize>().ok()?,
                    after,
                ))
            };
            let (row, column, after) = parts().ok_or("a `%` must begin `%x[row,column]`")?;
            if !(-REACH..=REACH).contains(&row) {
                return Err(format!("row {row} is more than {REACH} away"));
            }
            pieces.push((literal.to_owned(), row, column));
            rest = after;
        }
        Ok(Self { number, text: text.to_owned(), pieces, rest: rest.to_owned() })
    }

    fn is_pair(&self) -> bool {
        self.text.starts_with('B')
    }

    fn expand(&self, items: &Items, token: usize, name: &mut String) {
        name.clear();
        for (literal, row, column) in &self.pieces {
            name.push_str(literal);
            let (place, len) = (token as isize + row, items.len() as isize);
            // Writing to a string cannot fail.
            let _ = match place {
                ..0 => write!(name, "_B{place}"),
                _ if place >= len => write!(name, "_B+{}", place - len + 1),
                _ => name
                    .write_str(items.fields.get(items.field_range(place as usize).start + column)),
            };
        }
        name.push_str(&self.rest);
    }
}

impl Template {
    /// Reads a template file. Empty lines and `#` comments are skipped. Any other line that is no
    /// template is an error, where CRF++ would silently drop it.
    pub fn read(mut input: Input) -> Result<Self> {
        let (mut lines, mut line) = (Vec::new(), String::new());
        while input.read_line(&mut line)? {
            let text = line.trim_ascii();
            let parsed =
                match text.chars().next() {
                    None | Some('#') => continue,
                    _ if lines.len() == MAX_TEMPLATES => {
                        Err(format!("there are more than {MAX_TEMPLATES} templates"))
                    }
                    _ if text.contains('\t') => Err("a template may not hold a TAB".into()),
                    Some('U' | 'B') => Line::parse(input.line_number(), text),
                    _ => Err("a template starts with a capital `U` or `B`, and a comment with `#`"
                        .into()),
                };
            lines.push(parsed.map_err(|cause| input.error(cause))?);
        }
        if lines.is_empty() {
            return Err(Error::file(input.name(), "there is no template"));
        }
        Ok(Self { name: input.name().to_owned(), lines })
    }

    /// The templates, one on each line.
    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{}\n", line.text)).collect()
    }

    /// Fails if a template reads past the `columns` that come before the label.
    pub(crate) fn check_columns(&self, columns: usize) -> Result<()> {
        for line in &self.lines {
            if let Some((.., column)) = line.pieces.iter().find(|piece| piece.2 >= columns) {
                let what = if *column == columns { "is the label" } else { "does not exist" };
                let cause = format!(
                    "`{}` reads column {column}, which {what}: the inputs are columns 0 to {}",
                    line.text,
                    columns.saturating_sub(1)
                );
                return Err(Error::line(&self.name, line.number, cause));
            }
        }
        Ok(())
    }

    /// Whether the transitions are the same everywhere: there are `B` lines, and none reads the input.
    pub(crate) fn has_plain_transitions(&self) -> bool {
        let mut pairs = self.lines.iter().filter(|line| line.is_pair()).peekable();
        pairs.peek().is_some() && pairs.all(|line| line.pieces.is_empty())
    }

    /// Calls `visit` with the expansion of each `B` line, or of each `U` line.
    pub(super) fn expand(
        &self,
        are_pairs: bool,
        items: &Items,
        token: usize,
        name: &mut String,
        mut visit: impl FnMut(&str),
    ) {
        for line in self.lines.iter().filter(|line| line.is_pair() == are_pairs) {
            line.expand(items, token, name);
            visit(name);
        }
    }
}

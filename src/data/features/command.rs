//! One `%` command of a template.

use std::fmt::Write;

use super::expression::Expression;
use crate::data::Items;

/// The farthest that a template may look from its token.
const REACH: isize = 8;

const FORMS: &str = r#"a `%` must begin `%x[row,column]`, `%t[row,column,"expression"]` or `%m[row,column,"expression"]`"#;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Command {
    row: isize,
    /// Whether `row` counts from the sequence's first token, which is 1, or from its last, which is −1.
    is_absolute: bool,
    pub column: usize,
    action: Action,
    lowers: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Action {
    Copy,
    Test(Expression),
    Match(Expression),
}

impl Command {
    /// Reads what follows a `%`, and returns the rest of the text too.
    pub fn parse(text: &str) -> Result<(Self, &str), String> {
        let (letter, rest) = text.split_once('[').ok_or(FORMS)?;
        let (row, rest) = rest.split_once(',').ok_or(FORMS)?;
        let (column, mut rest) = rest.split_at(rest.find([',', ']']).ok_or(FORMS)?);
        let action = match letter {
            "x" | "X" => Action::Copy,
            "t" | "T" => Action::Test(quoted(&mut rest)?),
            "m" | "M" => Action::Match(quoted(&mut rest)?),
            _ => return Err(FORMS.into()),
        };
        let absolute = row.trim().strip_prefix('@');
        let row: isize = absolute.unwrap_or(row.trim()).parse::<i32>().map_err(|_| FORMS)? as isize;
        if absolute.is_none() && row.abs() > REACH {
            return Err(format!("row {row} is more than {REACH} away"));
        }
        let (column, lowers) = (column.trim().parse().map_err(|_| FORMS)?, letter < "a");
        let command = Self { row, is_absolute: absolute.is_some(), column, action, lowers };
        Ok((command, rest.strip_prefix(']').ok_or(FORMS)?))
    }

    pub fn expand(&self, items: &Items, token: usize, name: &mut String) {
        let len = items.len() as isize;
        let place = match (self.is_absolute, self.row) {
            (false, row) => token as isize + row,
            (true, row @ ..0) => len + row,
            (true, row) => row - 1,
        };
        if !(0..len).contains(&place) {
            let distance = if place < 0 { place } else { place - len + 1 };
            // Past the ends, a copy gives the placeholder of CRF++, and an expression sees
            // Wapiti's. Writing to a string cannot fail.
            match self.action {
                Action::Copy => _ = write!(name, "_B{distance:+}"),
                _ => self.apply(&format!("_x{distance:+}"), name),
            }
            return;
        }
        self.apply(items.fields.get(items.field_range(place as usize).start + self.column), name);
    }

    fn apply(&self, field: &str, name: &mut String) {
        let text = match &self.action {
            Action::Copy => field,
            Action::Test(Expression(regex)) if regex.is_match(field) => "true",
            Action::Test(_) => "false",
            Action::Match(Expression(regex)) => {
                regex.find(field).map_or("", |found| found.as_str())
            }
        };
        if self.lowers {
            name.extend(text.chars().flat_map(char::to_lowercase));
        } else {
            name.push_str(text);
        }
    }
}

/// Takes `,"expression"` off the start of `text`.
fn quoted(text: &mut &str) -> Result<Expression, String> {
    let inner =
        text.strip_prefix(',').and_then(|rest| rest.trim_start().strip_prefix('"')).ok_or(FORMS)?;
    let mut is_escaped = false;
    let end = inner.find(|c| {
        let is_end = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    });
    let end = end.ok_or("an expression lacks its closing `\"`")?;
    *text = &inner[end + 1..];
    Expression::parse(&inner[..end])
}

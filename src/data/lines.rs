//! The lines that a sentence was read from, kept so that it can be written back.

use super::layout::LabelKey;
use super::text::strings::Strings;

/// What a line is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Item,
    /// All the items of a sequence.
    Sequence,
    Blank,
    /// `-DOCSTART-`, which is no token but has columns.
    DocumentStart,
    /// `@weight:`
    Weight,
    /// The names of a table's columns.
    Header,
    /// A comment, a title, an empty row, or the start of a row that goes on in the next line.
    Verbatim,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Lines {
    pub text: Strings,
    pub roles: Vec<Role>,
    /// The number of the first in its file, from 1.
    pub first: usize,
    /// What separates cells or columns, if it is no TAB.
    pub delimiter: Option<char>,
    /// In CoNLL-U, where the label stands.
    pub label_column: Option<usize>,
    pub label_key: Option<LabelKey>,
}

impl Lines {
    pub fn len(&self) -> usize {
        self.roles.len()
    }

    pub fn push(&mut self, line: &str, role: Role) {
        self.text.push(line);
        self.roles.push(role);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Role)> {
        self.text.iter().zip(&self.roles)
    }

    /// The number of the line that holds `item`.
    pub fn number_of(&self, item: usize) -> usize {
        let with_role =
            |wanted| (0..self.len()).filter(move |&offset| self.roles[offset] == wanted);
        self.first
            + with_role(Role::Item).nth(item).or(with_role(Role::Sequence).next()).unwrap_or(0)
    }
}

//! The lines that a sentence was read from, kept so that it can be written back.

use super::text::strings::Strings;

/// What a line is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Item,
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
        let items = self.roles.iter().enumerate().filter(|(_, role)| **role == Role::Item);
        self.first + items.map(|(offset, _)| offset).nth(item).unwrap_or(0)
    }
}

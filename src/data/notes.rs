//! The remarks and warnings that are collected while a file is read.

use std::collections::BTreeMap;

use super::Caller;

#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    /// Who reads these notes, and the errors about the same data.
    pub caller: Caller,
    /// One line for each decision about the file's layout.
    pub remarks: Vec<String>,
    pub warnings: Vec<String>,
    /// The line that is being read.
    pub line: usize,
    /// For each event, keyed by whether it is a warning and by its description: its count and its
    /// first line.
    counts: BTreeMap<(bool, String), (usize, usize)>,
}

impl Notes {
    pub fn new(caller: Caller) -> Self {
        Self { caller, ..Self::default() }
    }

    /// Counts a harmless event, for a remark.
    pub fn count(&mut self, what: impl Into<String>) {
        self.counts.entry((false, what.into())).or_insert((0, self.line)).0 += 1;
    }

    /// Counts an event that may lose or change data, for a warning.
    pub fn count_warning(&mut self, what: impl Into<String>) {
        self.counts.entry((true, what.into())).or_insert((0, self.line)).0 += 1;
    }

    /// Turns each count into a remark or a warning.
    pub fn with_counts_as_lines(mut self) -> Self {
        for ((is_warning, what), (count, line)) in std::mem::take(&mut self.counts) {
            let list = if is_warning { &mut self.warnings } else { &mut self.remarks };
            list.push(format!("{what}: {count}, the first on line {line}"));
        }
        self
    }
}

/// The first few of `names`, in quotes.
pub(crate) fn quoted_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown =
        Vec::from_iter(names.by_ref().take(SHOWN).map(|name| format!("`{}`", name.as_ref())));
    shown.join(", ") + if names.next().is_some() { " and more" } else { "" }
}

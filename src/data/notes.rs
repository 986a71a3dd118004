//! What a reader has understood of a file, and what it doubts.

use std::collections::BTreeMap;

use super::Caller;

#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    /// Who reads these notes, and the errors about the same data.
    pub caller: Caller,
    /// Each says in a line what was decided.
    pub remarks: Vec<String>,
    pub warnings: Vec<String>,
    /// The line that is being read.
    pub line: usize,
    /// By whether it deserves a warning and by its description: how often something came, and where first.
    counts: BTreeMap<(bool, String), (usize, usize)>,
}

impl Notes {
    pub fn new(caller: Caller) -> Self {
        Self { caller, ..Self::default() }
    }

    /// Counts something that is in order.
    pub fn count(&mut self, what: impl Into<String>) {
        self.counts.entry((false, what.into())).or_insert((0, self.line)).0 += 1;
    }

    /// Counts something that may lose or change data.
    pub fn count_warning(&mut self, what: impl Into<String>) {
        self.counts.entry((true, what.into())).or_insert((0, self.line)).0 += 1;
    }

    /// With a line for each thing that was counted.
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

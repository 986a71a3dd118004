//! Gives each factor a table of its own, and a message for each value of each of its variables.

use std::ops::Range;

use crate::oracle::factor_graph::layout::Layout;
use crate::{Error, Result};

const MAX_LINKS: usize = 1 << 28;

/// *Entries* are the variables' values, which are also the first parts, and then each factor's
/// table.
#[derive(Debug)]
pub(super) struct Decomposition {
    pub layout: Layout,
    /// The number of values of all variables.
    pub values: usize,
    pub tables: Vec<Table>,
    /// Each entry's part.
    pub parts: Vec<usize>,
    /// For each entry of a table and each of its variables, the message of that variable's value.
    pub links: Vec<u32>,
    /// For each message, the entry of the variable's value that it belongs to.
    pub subjects: Vec<u32>,
    /// The tables that each variable is in.
    pub tables_of: Vec<Vec<usize>>,
}

#[derive(Debug)]
pub(super) struct Table {
    pub entries: Range<usize>,
    pub links: Range<usize>,
    /// The range of messages for each variable in the factor's scope.
    pub messages: Vec<Range<usize>>,
}

impl Decomposition {
    pub fn new(layout: Layout) -> Result<Self> {
        let values = layout.variables.last().map_or(0, |last| last.end);
        let sizes = layout
            .factors
            .iter()
            .map(|factor| factor.parts.len() as f64 * factor.scope.len() as f64);
        if values as f64 + sizes.sum::<f64>() > MAX_LINKS as f64 {
            let (what, remedy) = ("table entries", "use smaller factors");
            return Err(Error::Limit { what, limit: MAX_LINKS, remedy });
        }
        let (mut parts, mut links, mut subjects) =
            (Vec::from_iter(0..values), Vec::new(), Vec::new());
        let (mut tables, mut tables_of) = (Vec::new(), vec![Vec::new(); layout.variables.len()]);
        for factor in &layout.factors {
            let (first_entry, first_link, mut messages) = (parts.len(), links.len(), Vec::new());
            for &variable in &factor.scope {
                messages.push(subjects.len()..subjects.len() + layout.cardinality(variable));
                subjects.extend(layout.variables[variable].clone().map(|value| value as u32));
                tables_of[variable].push(tables.len());
            }
            for entry in 0..factor.parts.len() {
                let mut stride = factor.parts.len();
                for range in &messages {
                    stride /= range.len();
                    links.push((range.start + entry / stride % range.len()) as u32);
                }
            }
            parts.extend(factor.parts.clone());
            tables.push(Table {
                entries: first_entry..parts.len(),
                links: first_link..links.len(),
                messages,
            });
        }
        Ok(Self { layout, values, tables, parts, links, subjects, tables_of })
    }

    /// Each entry of `table`, with its messages.
    #[inline]
    pub fn entries(&self, table: &Table) -> impl Iterator<Item = (usize, &[u32])> {
        table
            .entries
            .clone()
            .zip(self.links[table.links.clone()].chunks_exact(table.messages.len()))
    }

    /// The entries of each variable, and then of each table.
    pub fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        self.layout.variables.iter().chain(self.tables.iter().map(|table| &table.entries)).cloned()
    }
}

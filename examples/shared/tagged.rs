//! Tagged text as examples of a chain, through the public interface.

use std::collections::HashMap;
use std::path::Path;

use structmin::data::{Input, Reader, Sentence};
use structmin::model::SparseLinear;
use structmin::oracle::Chain;
use structmin::problem::Example;
use structmin::{Result, SparseRows};

/// The named values of each item of a sentence.
pub type Items = Vec<Vec<(String, f64)>>;

pub fn read(path: &Path) -> Result<Vec<Sentence>> {
    let sentences = Reader::labelled(Input::open(path)?, None)?;
    sentences.filter(|sentence| !sentence.as_ref().is_ok_and(Sentence::is_empty)).collect()
}

pub fn items(sentence: &Sentence) -> Items {
    let mut items = vec![Vec::new(); sentence.len()];
    sentence.for_each_attribute(|item, name, value| items[item].push((name.to_owned(), value)));
    items
}

/// Numbers the names from the most frequent down, as training from the shell does.
fn by_frequency<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<String, usize> {
    let mut counts = HashMap::<&str, usize>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut order = Vec::from_iter(counts);
    order.sort_unstable_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
    order.into_iter().zip(0..).map(|((name, _), number)| (name.to_owned(), number)).collect()
}

pub struct Tagged {
    pub attributes: HashMap<String, usize>,
    pub labels: HashMap<String, usize>,
    pub examples: Vec<Example<SparseRows, Chain>>,
}

impl Tagged {
    /// Attribute number i takes the row of weights `row(i)`.
    pub fn new(sentences: &[Sentence], row: impl Fn(usize) -> usize) -> Result<Self> {
        let all: Vec<Items> = sentences.iter().map(items).collect();
        let attributes = by_frequency(all.iter().flatten().flatten().map(|entry| &*entry.0));
        let labels = by_frequency(sentences.iter().flat_map(Sentence::labels));
        let example = |(sentence, items): (&Sentence, &Items)| {
            let mut rows = SparseRows::new();
            for item in items {
                rows.push_row(item.iter().map(|(name, value)| (row(attributes[name]), *value)))?;
            }
            let truth = sentence.labels().map(|label| labels[label]).collect();
            Ok(Example::new(rows, Chain::new(items.len(), labels.len())?, truth))
        };
        let examples = sentences.iter().zip(&all).map(example).collect::<Result<_>>()?;
        Ok(Self { attributes, labels, examples })
    }

    pub fn model(&self) -> Result<SparseLinear> {
        let width = self.labels.len();
        SparseLinear::new(self.attributes.len(), width)?.with_shared_parts(width * width)
    }
}

//! Lists of words and phrases, whose matches become features.

use std::collections::HashSet;
use std::path::Path;

use crate::data::{Input, Items, Vocabulary};
use crate::{Error, Result};

/// Each token may start a match this long, so a longer entry would make matching slow.
const MAX_WORDS: usize = 64;

/// Lists of entries of one or more words, each in a class such as `city`. A model keeps them all.
///
/// Matching ignores case, and every match in a sentence counts. A token's features give the class,
/// the token's place in the match, whether the case matched too, and the classes that match at its
/// neighbours.
///
/// ```
/// use structmin::data::{Gazetteer, Input, ReadOptions};
///
/// let cities = Gazetteer::read(Input::from_reader("city.txt", "Oslo\nNew York\n".as_bytes())?)?;
/// let options = ReadOptions::new().with_gazetteer(cities);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Gazetteer {
    classes: Vocabulary,
    /// Each entry as its words, a TAB and its class.
    entries: Vocabulary,
    /// Every prefix of one or more words of an entry, in lower case.
    starts: Vocabulary,
    /// For each prefix, the classes in which it is a complete entry.
    classes_of: Vec<Vec<u32>>,
}

impl Gazetteer {
    /// Reads an entry from each line, with spaces between its words. A TAB and its class may follow.
    /// Otherwise the class is the name of the file.
    pub fn read(mut input: Input) -> Result<Self> {
        let file = Path::new(input.name()).file_name().unwrap_or_default().to_string_lossy();
        let stem =
            file.split('.').find(|part| !part.trim().is_empty()).unwrap_or("list").to_owned();
        let (mut gazetteer, mut line) = (Self::default(), String::new());
        while input.read_line(&mut line)? {
            let (entry, class) = line.trim_end().split_once('\t').unwrap_or((&line, &stem));
            if class.trim().contains('\t') {
                return Err(input.error(
                    "a line has an entry and at most one class, but this has more columns",
                ));
            }
            if !line.trim().is_empty() {
                gazetteer.add(entry, class).map_err(|cause| input.error(cause))?;
            }
        }
        let (classes, phrases) = (gazetteer.classes.len(), gazetteer.phrases());
        match phrases {
            0 => Err(Error::file(input.name(), "there are no entries")),
            _ if classes > 2 * phrases => Err(Error::file(
                input.name(),
                format!(
                    "there are {classes} classes for {phrases} entries: the entry comes before the TAB, and its class after it"
                ),
            )),
            _ => Ok(gazetteer),
        }
    }

    /// Adds an entry of up to 64 words, with spaces between them.
    pub fn add(&mut self, entry: &str, class: &str) -> Result<()> {
        let [words, class] = [entry, class].map(|text| Vec::from_iter(text.split_whitespace()));
        if !(1..=MAX_WORDS).contains(&words.len()) || class.is_empty() {
            return Err(Error::InvalidInput(format!(
                "an entry has 1 to {MAX_WORDS} words and a class"
            )));
        }
        self.insert(&words, &class.join(" "));
        Ok(())
    }

    fn insert(&mut self, words: &[&str], class: &str) {
        self.entries.intern(&format!("{}\t{class}", words.join(" ")));
        let (class, mut start, mut place) = (self.classes.intern(class) as u32, String::new(), 0);
        for word in words {
            append(&mut start, word.chars().flat_map(char::to_lowercase));
            place = self.starts.intern(&start);
        }
        self.classes_of.resize(self.starts.len(), Vec::new());
        if !self.classes_of[place].contains(&class) {
            self.classes_of[place].push(class);
        }
    }

    /// Each entry and its class.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.names().filter_map(|entry| entry.split_once('\t'))
    }

    /// The entries of both.
    pub(crate) fn merged(mut self, other: &Self) -> Self {
        other
            .entries()
            .for_each(|(entry, class)| self.insert(&Vec::from_iter(entry.split(' ')), class));
        self
    }

    fn phrases(&self) -> usize {
        HashSet::<_>::from_iter(self.entries().map(|(entry, _)| entry)).len()
    }

    /// The names of each token's features.
    pub(super) fn features(&self, items: &Items) -> Vec<Vec<String>> {
        let mut features = vec![Vec::new(); items.len()];
        let (mut lower, mut exact) = (String::new(), String::new());
        for first in 0..items.len() {
            lower.clear();
            exact.clear();
            for last in first..items.len() {
                let word = items.fields.get(items.field_range(last).start);
                append(&mut lower, word.chars().flat_map(char::to_lowercase));
                append(&mut exact, word.chars());
                let Some(place) = self.starts.find(&lower) else { break };
                for class in
                    self.classes_of[place].iter().map(|&class| self.classes.name(class as usize))
                {
                    let is_exact = self.entries.find(&format!("{exact}\t{class}")).is_some();
                    mark(&mut features, [first, last], class, is_exact);
                }
            }
        }
        for names in &mut features {
            names.sort_unstable();
            names.dedup();
        }
        features
    }
}

fn append(phrase: &mut String, word: impl Iterator<Item = char>) {
    phrase.extend((!phrase.is_empty()).then_some(' ').into_iter().chain(word));
}

fn mark(features: &mut [Vec<String>], [first, last]: [usize; 2], class: &str, is_exact: bool) {
    for (token, names) in (first..).zip(&mut features[first..=last]) {
        let place = match (token == first, token == last) {
            (true, true) => 'S',
            (true, false) => 'B',
            (false, false) => 'I',
            (false, true) => 'E',
        };
        names.extend([format!("list={class}"), format!("list[0]={place}-{class}")]);
        names.extend(is_exact.then(|| format!("LIST[0]={place}-{class}")));
    }
    for (token, side) in [(first.wrapping_sub(1), 1), (last + 1, -1)] {
        features
            .get_mut(token)
            .into_iter()
            .for_each(|names| names.push(format!("list[{side}]={class}")));
    }
}

impl std::fmt::Debug for Gazetteer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gazetteer")
            .field("entries", &self.entries.len())
            .field("classes", &self.classes.len())
            .finish()
    }
}

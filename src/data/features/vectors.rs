//! Word vectors in text form.

use crate::data::text::arrays::MAX_DIMENSION;
use crate::data::{Input, Vocabulary};
use crate::{Error, Result};

/// A vector for each word, whose entries become further features of a token.
///
/// A word is looked up as it is written, and then in lower case. One without a vector gets none of
/// these features. A model keeps all the vectors, so that it needs no other file.
#[derive(Clone)]
pub struct WordVectors {
    pub(crate) words: Vocabulary,
    pub(crate) values: Vec<f32>,
}

impl WordVectors {
    /// Reads GloVe's text form, a word and its numbers on each line, or word2vec's, which begins
    /// with the two counts. A word may hold spaces. Of two equal words, the first counts.
    pub fn read(mut input: Input) -> Result<Self> {
        let (mut vectors, mut line) =
            (Self { words: Vocabulary::default(), values: Vec::new() }, String::new());
        let (mut dimension, mut stated, mut rows) = (None, None, 0_usize);
        let is_number = |field: &&str| field.parse::<f32>().is_ok();
        let binary = |error: Error| match error {
            Error::Line { file, line, cause } if line <= 2 => Error::line(
                file,
                line,
                format!("{cause}. Binary word2vec files are not read: save them as text"),
            ),
            other => other,
        };
        while input.read_line(&mut line).map_err(binary)? {
            let next_len = match dimension {
                None => input.peek(1).map_err(binary)?.next(),
                Some(_) => None,
            };
            let next_len =
                next_len.and_then(|next| next.split_ascii_whitespace().count().checked_sub(1));
            let fields: Vec<&str> = line.split_ascii_whitespace().collect();
            let counts =
                || Some((fields[0].parse::<usize>().ok()?, fields[1].parse::<usize>().ok()?));
            if fields.len() == 2
                && dimension.is_none()
                && let Some((words, numbers)) = counts()
            {
                (stated, dimension) = (Some(words), Some(numbers));
                continue;
            }
            let Some(last) = fields.len().checked_sub(1) else { continue };
            let dimension = *dimension.get_or_insert_with(|| {
                let has_decimals = |field: &&str| is_number(field) && field.contains('.');
                let entries = fields[1..].iter().rev().take_while(|field| has_decimals(field));
                Some(entries.count()).filter(|&count| Some(count) == next_len).unwrap_or(last)
            });
            if !(1..=MAX_DIMENSION).contains(&dimension) {
                return Err(input
                    .error(format!("a vector has 1 to {MAX_DIMENSION} numbers, not {dimension}")));
            }
            let (word, numbers) = fields.split_at(fields.len().saturating_sub(dimension));
            // Integers after the first field are part of the word, as in `Windows 7`, if no entry
            // of the vector is an integer.
            let is_integer = |field: &&str| field.parse::<u32>().is_ok();
            let is_name = word.iter().skip(1).all(is_integer) && !numbers.iter().any(is_integer);
            if word.is_empty() || (word.len() > 1 && word[1..].iter().all(is_number) && !is_name) {
                return Err(input.error(format!(
                    "found {last} numbers after the word, but the vectors have {dimension}"
                )));
            }
            let parse = |text: &&str| {
                text.parse()
                    .ok()
                    .filter(|x: &f32| x.is_finite())
                    .ok_or_else(|| input.error(format!("`{text}` is not a finite number")))
            };
            let numbers: Vec<f32> = numbers.iter().map(parse).collect::<Result<_>>()?;
            if vectors.words.len() == vectors.words.intern(&word.join(" ")) {
                vectors.values.extend(numbers);
            }
            rows += 1;
        }
        match stated.filter(|&stated| stated != rows) {
            Some(stated) => Err(Error::file(
                input.name(),
                format!("the first line promises {stated} vectors, but there are {rows}"),
            )),
            None if rows == 0 => Err(Error::file(input.name(), "there are no vectors")),
            None => Ok(vectors),
        }
    }

    /// `None` unless the words are distinct, the values are finite, and they make vectors of one
    /// allowed length.
    pub(crate) fn from_parts(words: &[&str], values: Vec<f32>) -> Option<Self> {
        let vectors = Self { words: words.iter().copied().collect(), values };
        let fits = vectors.words.len() == words.len()
            && vectors.values.len() == words.len() * vectors.dimension();
        (fits
            && (1..=MAX_DIMENSION).contains(&vectors.dimension())
            && vectors.values.iter().all(|x| x.is_finite()))
        .then_some(vectors)
    }

    /// The length of each vector.
    pub fn dimension(&self) -> usize {
        self.values.len() / self.words.len().max(1)
    }

    /// The vector of `word`, or else of its lower case.
    pub fn get(&self, word: &str) -> Option<&[f32]> {
        let index = self.words.find(word).or_else(|| self.words.find(&word.to_lowercase()))?;
        Some(&self.values[index * self.dimension()..][..self.dimension()])
    }
}

impl std::fmt::Debug for WordVectors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WordVectors")
            .field("words", &self.words.len())
            .field("dimension", &self.dimension())
            .finish()
    }
}

//! Text whose words are to be found, and the features of its characters and possible words.

use std::ops::Range;
use std::path::Path;

use foldhash::HashMap;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;

use super::lines;
use super::numbering::{key, keys};

/// A word's part of the training text is left out of the lexicon that describes it. Otherwise
/// every training word would be known, and no test word could be new.
const PARTS: usize = 10;

/// Longer words share their features.
const LONG: usize = 5;

pub struct Text {
    pub chars: Vec<char>,
    pub words: Vec<Range<usize>>,
    part: usize,
}

impl Text {
    fn new(words: &[impl AsRef<str>]) -> Self {
        let mut text = Self { chars: Vec::new(), words: Vec::new(), part: PARTS };
        for word in words {
            let start = text.chars.len();
            text.chars.extend(word.as_ref().chars());
            text.words.push(start..text.chars.len());
        }
        text
    }

    /// The character that is `offset` places after `t`, or a space.
    fn at(&self, t: usize, offset: isize) -> char {
        t.checked_add_signed(offset).and_then(|t| self.chars.get(t)).copied().unwrap_or(' ')
    }

    pub fn character_keys(&self, t: usize) -> [u64; 12] {
        let [a, b, c, d, e] = [-2, -1, 0, 1, 2].map(|offset| self.at(t, offset));
        keys![
            a,
            b,
            c,
            d,
            e,
            (a, b),
            (b, c),
            (c, d),
            (d, e),
            (b, d),
            [b, c, d].map(kind),
            [a == c, b == c, c == d, c == e]
        ]
    }
}

fn kind(character: char) -> u8 {
    match character {
        '0'..='9' => 0,
        _ if character.is_lowercase() => 1,
        _ if character.is_uppercase() => 2,
        _ if character.is_alphanumeric() => 3,
        _ => 4,
    }
}

/// One sentence a line, with spaces of any kind between its words.
pub fn read(path: &Path) -> Result<Vec<Text>> {
    lines::read(path, |fields| {
        Ok(Text::new(&Vec::from_iter(fields.iter().flat_map(|field| field.split_whitespace()))))
    })
}

/// Words of a made-up language. Its few letters say little about where a word ends.
pub fn generate(count: usize, seed: u64) -> Vec<Text> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut word = |_| {
        String::from_iter((0..random.random_range(2..6)).map(|_| random.random_range('a'..='h')))
    };
    let (words, mut random) =
        (Vec::from_iter((0..80).map(&mut word)), Xoshiro256PlusPlus::seed_from_u64(seed));
    let sentence =
        |_| Text::new(&Vec::from_iter((0..6).map(|_| &words[random.random_range(0..80)])));
    (0..count).map(sentence).collect()
}

/// How often each word occurs in each part of the training text.
pub struct Lexicon(HashMap<Vec<char>, [u32; PARTS + 1]>);

impl Lexicon {
    pub fn new(train: &mut [Text]) -> Self {
        let (mut counts, len) = (HashMap::<_, [u32; PARTS + 1]>::default(), train.len());
        for (index, text) in train.iter_mut().enumerate() {
            text.part = index * PARTS / len;
            for word in &text.words {
                counts.entry(text.chars[word.clone()].to_vec()).or_default()[text.part] += 1;
            }
        }
        Self(counts)
    }

    /// 0 for an unknown word, and more for more frequent ones.
    fn rank(&self, text: &Text, word: Range<usize>) -> u32 {
        let counts = text.chars.get(word).and_then(|word| self.0.get(word));
        let count = counts.map_or(0, |counts| counts.iter().sum::<u32>() - counts[text.part]);
        count.checked_ilog2().map_or(0, |log| 1 + log.div_ceil(2).min(3))
    }

    /// Those of its characters by their place in it, and those that only a whole word has.
    pub fn word_keys(&self, text: &Text, word: Range<usize>) -> Vec<u64> {
        let Some(chars) = text.chars.get(word.clone()) else { return Vec::new() };
        let (Range { start, end }, len) = (word.clone(), chars.len().min(LONG));
        let (first, last, rank) = (chars[0], chars[chars.len() - 1], self.rank(text, word.clone()));
        let [head, tail] =
            [start..end - 1, start + 1..end].map(|rest| self.rank(text, rest).min(1));
        let mut features = keys![
            (len, rank),
            (len, rank.min(1), head, tail),
            (len, kind(first), kind(last)),
            chars,
            (len, first),
            (len, last),
            (head, rank.min(1), last),
            (tail, rank.min(1), first)
        ]
        .to_vec();
        for t in word {
            let place = usize::from(t == start) + 2 * usize::from(t + 1 == end);
            // Most characters of a long span are inside it, so only their nearest features count.
            let all = text.character_keys(t);
            let used = if place == 0 { &[all[2], all[6], all[7], all[10]][..] } else { &all };
            features.extend(used.iter().map(|feature| key(place, feature)));
        }
        features
    }
}

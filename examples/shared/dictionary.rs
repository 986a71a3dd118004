//! A pronouncing dictionary, what each letter may stand for, and the features of a letter.

use std::collections::BTreeMap;
use std::path::Path;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;
use structmin::oracle::{Alignment, DynamicProgram, ExpOracle};

use super::lines;
use super::numbering::key;

/// A letter stands for no phone, one or two.
const STEPS: [[usize; 2]; 3] = [[1, 0], [1, 1], [1, 2]];

const EM_ROUNDS: usize = 6;

/// A letter's features are the strings around it that reach this far each way, of up to this length.
const REACH: usize = 5;
const LONGEST: usize = 7;

pub struct Entry {
    pub letters: Vec<char>,
    pub phones: Vec<usize>,
}

/// The sounds of each letter, the most frequent first. A sound is a list of phones.
pub type Sounds = BTreeMap<char, Vec<Vec<usize>>>;

/// A word and its phones on each line. `phones` numbers their names.
pub fn read(path: &Path, phones: &mut BTreeMap<String, usize>) -> Result<Vec<Entry>> {
    lines::read(path, |fields| {
        let number = |name: &&str| {
            let next = phones.len();
            *phones.entry(name.to_string()).or_insert(next)
        };
        Ok(Entry {
            letters: fields[0].chars().collect(),
            phones: fields[1..].iter().map(number).collect(),
        })
    })
}

/// Six letters and seven phones: `e` is silent at the end, `f` is two phones, and `c` changes before `e`.
pub fn generate(count: usize, seed: u64) -> Vec<Entry> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let entry = |_| {
        let letters =
            Vec::from_iter((0..random.random_range(3..7)).map(|_| random.random_range('a'..='f')));
        let sound = |t: usize| match (letters[t], letters.get(t + 1)) {
            ('e', None) => vec![],
            ('f', _) => vec![2, 5],
            ('c', Some('e')) => vec![6],
            (letter, _) => vec![letter as usize - 'a' as usize],
        };
        Entry { phones: (0..letters.len()).flat_map(sound).collect(), letters }
    };
    (0..count).map(entry).collect()
}

/// Finds up to `most` sounds for each letter, by EM over all alignments of each word with its phones.
pub fn sounds(train: &[Entry], most: usize) -> Result<Sounds> {
    let (mut numbers, mut words) = (BTreeMap::new(), Vec::new());
    for Entry { letters, phones } in
        train.iter().filter(|entry| entry.phones.len() <= 2 * entry.letters.len())
    {
        let cells = (0..=letters.len()).flat_map(|i| (0..=phones.len()).map(move |j| (i, j)));
        let mut number = |i: usize, j: usize, [_, len]: [usize; 2]| {
            let next = numbers.len();
            Some(*numbers.entry((*letters.get(i)?, phones.get(j..j + len)?)).or_insert(next))
        };
        let pairs = Vec::from_iter(cells.flat_map(|(i, j)| STEPS.map(|step| number(i, j, step))));
        words.push((
            DynamicProgram::new(Alignment::with_steps(letters.len(), phones.len(), STEPS)?)?,
            pairs,
        ));
    }
    let mut counts = vec![1.0f64; numbers.len()];
    for _ in 0..EM_ROUNDS {
        // Every alignment of a word has each letter once, so the counts need no normalising.
        let logs = Vec::from_iter(counts.iter_mut().map(|count| std::mem::take(count).ln()));
        for (oracle, pairs) in &words {
            let scores =
                Vec::from_iter(pairs.iter().map(|pair| pair.map_or(0.0, |pair| logs[pair])));
            let mut marginals = scores.clone();
            oracle.marginals(&scores, None, 1.0, &mut marginals)?;
            pairs
                .iter()
                .zip(marginals)
                .for_each(|(pair, share)| pair.iter().for_each(|&pair| counts[pair] += share));
        }
    }
    let (mut found, mut sounds) = (Vec::from_iter(numbers), Sounds::new());
    found.sort_by(|a, b| counts[b.1].total_cmp(&counts[a.1]));
    for ((letter, sound), _) in found.into_iter().filter(|pair| counts[pair.1] >= 0.5) {
        let of_letter = sounds.entry(letter).or_default();
        of_letter.extend((of_letter.len() < most).then(|| sound.to_vec()));
    }
    Ok(sounds)
}

impl Entry {
    /// Those of each letter. All hold the letter itself, since its sounds are its own.
    pub fn keys(&self) -> impl Iterator<Item = Vec<u64>> {
        let padded = [&[' '], &self.letters[..], &[' ']].concat();
        let vowels = Vec::from_iter(
            padded.iter().map(|&c| if c == ' ' { 2 } else { u8::from("aeiouy".contains(c)) }),
        );
        (1..=self.letters.len()).map(move |t| {
            let (letter, mut keys) = (padded[t], Vec::new());
            for start in t.saturating_sub(REACH)..padded.len() {
                for end in start + 1..=padded.len().min(t + REACH + 1).min(start + LONGEST) {
                    let place = start.wrapping_sub(t);
                    if (start..end).contains(&t) {
                        keys.push(key(0, (place, &padded[start..end])));
                        keys.extend(
                            (end - start > 2).then(|| key(1, (letter, place, &vowels[start..end]))),
                        );
                    } else if end - start <= 2 {
                        keys.push(key(2, (letter, place, &padded[start..end])));
                    }
                }
            }
            // Stress, and so a vowel's sound, follows from the syllables around it and from the ending.
            let syllables =
                |part: &[u8]| part.windows(2).filter(|pair| pair[0] != 1 && pair[1] == 1).count();
            let (before, after) = (syllables(&vowels[..=t]), syllables(&vowels[t..]));
            keys.push(key(3, (letter, before, after)));
            keys.extend(
                (2..6).map(|len| {
                    key(4, (letter, after, &padded[padded.len().saturating_sub(len)..]))
                }),
            );
            keys.extend(
                (3..5).map(|len| key(5, (letter, before, &padded[..len.min(padded.len())]))),
            );
            keys
        })
    }
}

/// The fewest phones to insert, delete or replace.
pub fn edit_distance(truth: &[usize], guess: &[usize]) -> usize {
    let mut row = Vec::from_iter(0..=guess.len());
    for (i, right) in truth.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, phone) in guess.iter().enumerate() {
            let best = (diagonal + usize::from(phone != right)).min(row[j].min(row[j + 1]) + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[guess.len()]
}

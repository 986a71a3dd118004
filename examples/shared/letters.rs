//! Handwritten words: the OCR letters of Kassel and Taskar, or generated glyphs.

use std::path::Path;

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::data::Input;
use structmin::oracle::Chain;
use structmin::problem::Example;
use structmin::{Error, Result};

pub const LETTERS: usize = 26;
pub const PIXELS: usize = 128;
pub const FEATURES: usize = PIXELS + 1;

pub type Word = Example<Array2<f64>, Chain>;

/// `features` holds each letter's pixels and a bias.
pub fn word(features: Vec<f64>, letters: Vec<usize>) -> Result<Word> {
    let features = Array2::from_shape_vec((letters.len(), FEATURES), features);
    Ok(Example::new(features.map_err(Error::user)?, Chain::new(letters.len(), LETTERS)?, letters))
}

/// The training words and the test words.
pub fn read(folder: &Path) -> Result<[Vec<Word>; 2]> {
    let mut input = Input::open(folder.join("letter.data.gz"))?;
    let (mut line, mut features, mut letters) = (String::new(), Vec::new(), Vec::new());
    let mut splits = [Vec::new(), Vec::new()];
    while input.read_line(&mut line)? {
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        let [_, letter, next, _, _, fold, pixels @ ..] = &fields[..] else {
            if fields.is_empty() {
                continue;
            }
            return Err(
                input.error("expected id, letter, next id, word, position, fold and pixels")
            );
        };
        match letter.as_bytes() {
            [letter @ b'a'..=b'z'] => letters.push(usize::from(letter - b'a')),
            _ => return Err(input.error(format!("`{letter}` is not a lower-case letter"))),
        }
        if pixels.len() != PIXELS || pixels.iter().any(|pixel| !matches!(*pixel, "0" | "1")) {
            return Err(input.error(format!("expected {PIXELS} pixels, each 0 or 1")));
        }
        features.extend(pixels.iter().map(|&pixel| f64::from(pixel == "1")).chain([1.0]));
        if *next == "-1" {
            let word = word(std::mem::take(&mut features), std::mem::take(&mut letters))?;
            splits[usize::from(*fold != "1")].push(word);
        }
    }
    if !letters.is_empty() {
        return Err(input.error("the file ends in the middle of a word"));
    }
    if splits[0].len() < 5 || splits[1].is_empty() {
        return Err(input.error("expected at least 5 words in fold 1, and one in another fold"));
    }
    Ok(splits)
}

/// Random glyphs with a third of their pixels flipped, in words whose letters mostly follow the alphabet.
pub fn generate() -> Result<[Vec<Word>; 2]> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let glyphs = Array2::from_shape_simple_fn((LETTERS, PIXELS), || random.random_bool(0.5));
    let mut next_word = |_| {
        let (mut features, mut letters) = (Vec::new(), vec![random.random_range(0..LETTERS)]);
        for position in 0..5 {
            letters.push((letters[position] + random.random_range(1..=3)) % LETTERS);
        }
        for &letter in &letters {
            let noisy = glyphs.row(letter).mapv(|ink| f64::from(ink != random.random_bool(0.35)));
            features.extend(noisy.into_iter().chain([1.0]));
        }
        word(features, letters)
    };
    Ok([
        (0..150).map(&mut next_word).collect::<Result<_>>()?,
        (0..150).map(next_word).collect::<Result<_>>()?,
    ])
}

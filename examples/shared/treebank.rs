//! Tagged sentences with their trees, read from CoNLL-U or generated.

use std::path::Path;

use rand::{Rng, SeedableRng};
use structmin::data::Input;
use structmin::oracle::{DependencyTree, InferenceOracle};
use structmin::{Error, Result};

/// Hashes of a word in lower case, of its universal tag and of its treebank's own.
#[derive(Clone, Copy)]
pub struct Token {
    pub word: u64,
    pub tag: u64,
    pub fine_tag: u64,
}

#[derive(Default)]
pub struct Sentence {
    pub tokens: Vec<Token>,
    pub heads: Vec<usize>,
}

impl Token {
    pub fn new(word: &str, tag: &str, fine_tag: &str) -> Self {
        let hash = |text: &str| u64::from(crc32fast::hash(text.as_bytes()));
        let fine_tag = if fine_tag == "_" { tag } else { fine_tag };
        Self { word: hash(&word.to_lowercase()), tag: hash(tag), fine_tag: hash(fine_tag) }
    }
}

pub fn read(folder: &Path, split: &str) -> Result<Vec<Sentence>> {
    let (ending, in_folder) =
        (format!("{split}.conllu"), |cause| Error::user(format!("{}: {cause}", folder.display())));
    let entries = folder.read_dir().map_err(|cause| in_folder(cause.to_string()))?.flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().contains(&ending));
    parse(Input::open(
        named
            .map(|entry| entry.path())
            .min()
            .ok_or_else(|| in_folder(format!("no file is named *{ending}")))?,
    )?)
}

fn parse(mut input: Input) -> Result<Vec<Sentence>> {
    let (mut line, mut sentence, mut sentences) = (String::new(), Sentence::default(), Vec::new());
    loop {
        let has_more = input.read_line(&mut line)?;
        match line.split('\t').collect::<Vec<_>>()[..] {
            _ if line.trim().is_empty() && !sentence.heads.is_empty() => {
                let tree = DependencyTree::new(sentence.heads.len())?;
                tree.check_output(&sentence.heads)
                    .map_err(|cause| input.error(format!("in the sentence above: {cause}")))?;
                sentences.push(std::mem::take(&mut sentence));
            }
            _ if line.trim().is_empty() || line.starts_with('#') => {}
            // Multiword tokens and empty nodes are not in the tree.
            [id, ..]
                if id
                    .split_once(['-', '.'])
                    .is_some_and(|(word, _)| word.parse::<u32>().is_ok()) => {}
            [id, word, _, tag, fine_tag, _, head, _, _, _]
                if id.parse() == Ok(sentence.heads.len() + 1) =>
            {
                sentence.heads.push(
                    head.parse()
                        .map_err(|_| input.error(format!("the head `{head}` is no number")))?,
                );
                sentence.tokens.push(Token::new(word, tag, fine_tag));
            }
            _ => {
                return Err(input.error(format!(
                    "expected word {} in ten fields separated by TABs",
                    sentence.heads.len() + 1
                )));
            }
        }
        if !has_more {
            return if sentences.is_empty() {
                Err(input.error("there is no sentence"))
            } else {
                Ok(sentences)
            };
        }
    }
}

/// A verb between two noun phrases, and perhaps more of those after prepositions.
pub fn generate(seed: u64) -> Vec<Sentence> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let sentence = |_| {
        let (mut words, mut verb) = (Vec::new(), 0);
        for phrase in 0..random.random_range(2..5) {
            let mut tags = if phrase < 2 { vec!["DET"] } else { vec!["ADP", "DET"] };
            tags.extend(vec!["ADJ"; random.random_range(0..3)]);
            let noun = words.len() + tags.len() + 1;
            verb = if phrase == 0 { noun + 1 } else { verb };
            words.extend(tags.into_iter().map(|tag| (tag, noun)).chain([("NOUN", verb)]));
            words.extend((phrase == 0).then_some(("VERB", 0)));
        }
        let token = |&(tag, _): &(&str, usize)| {
            Token::new(&format!("{tag}{}", random.random_range(0..30)), tag, tag)
        };
        Sentence {
            tokens: words.iter().map(token).collect(),
            heads: words.iter().map(|word| word.1).collect(),
        }
    };
    (0..200).map(sentence).collect()
}

#[test]
fn only_plain_words_are_read() {
    let parsed = |rows: &[(&str, &str)]| {
        let row = |(id, head): &(&str, &str)| format!("{id}\tword\t_\tX\t_\t_\t{head}\t_\t_\t_\n");
        let text = "# text = a comment\n".to_owned() + &rows.iter().map(row).collect::<String>();
        parse(Input::from_reader("trees", std::io::Cursor::new(text))?)
    };
    assert_eq!(
        parsed(&[("1-2", "_"), ("1", "2"), ("2", "0"), ("2.1", "_")]).unwrap()[0].heads,
        [2, 0]
    );
    let failure = |rows| parsed(rows).err().unwrap().to_string();
    assert!(failure(&[("1", "2"), ("2", "1")]).contains("cycle"));
    assert!(failure(&[("1", "0"), ("3", "1")]).starts_with("trees:3: expected word 2"));
}

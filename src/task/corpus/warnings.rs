//! Warnings that a file may not hold what its user thinks.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use crate::data::{Format, Remedy, Sentence, TagCounts, is_in_chunk, is_missing, quoted_list};
use crate::task::{Corpus, TaskKind};

/// With fewer sentences or tokens, their lengths say nothing.
const MANY_SENTENCES: usize = 3;
const MANY_TOKENS: usize = 100;

/// Below this share of tokens with a vector, the vectors are for another language, case or encoding.
const FEW_VECTORS: f64 = 0.5;

/// What is counted while a file is read.
#[derive(Default)]
pub(super) struct TokenCounts {
    tokens: usize,
    with_vector: usize,
    pub has_guessed_marks: bool,
}

impl TokenCounts {
    pub fn add(&mut self, sentence: &Sentence) {
        self.tokens += sentence.len();
        if let Some(vectors) =
            sentence.extraction.as_ref().and_then(|extraction| extraction.vectors.as_ref())
        {
            self.with_vector += sentence.words().filter(|word| vectors.get(word).is_some()).count();
        }
    }

    pub fn report(&self, corpus: &mut Corpus) {
        let (examples, is_sequence) = (corpus.num_examples(), corpus.kind == TaskKind::Sequence);
        let (is_conll, share) =
            (corpus.layout.format == Format::Conll, self.with_vector as f64 / self.tokens as f64);
        let unlabelled = self.tokens - corpus.num_items() + corpus.num_unlabelled();
        let has_unlabelled = is_sequence && unlabelled > 0;
        let tags = TagCounts::of(corpus.labels.names());
        if self.has_guessed_marks {
            corpus.warn_of_guessed_marks();
        }
        let caller = corpus.notes.caller;
        let found = [
            (has_unlabelled && tags.are_clearly_tags() && tags.outside == 0).then(|| {
                "no token is labelled O, so the model will find entities everywhere: label some of the others".into()
            }),
            (is_sequence && self.has_guessed_marks && corpus.scheme.is_none() && corpus.labels.find("?").is_some()).then(|| {
                format!("`?` is learned as a label. If it marks tokens without one, pass {}", caller.spell_with(Remedy::UNLABELLED, "?"))
            }),
            (is_conll && examples >= MANY_SENTENCES && self.tokens == examples).then(|| {
                "all sentences have one token: is there an empty line after each line, or a doubled line end?".into()
            }),
            (is_conll && examples == 1 && self.tokens >= MANY_TOKENS).then(|| {
                format!("no empty line ends a sentence, so all is one sequence. For a table, pass {}", caller.spell(Remedy::CSV))
            }),
            (corpus.extraction.vectors.is_some() && share < FEW_VECTORS).then(|| {
                format!("only {:.1}% of the tokens have a word vector", 100.0 * share)
            }),
        ];
        let warnings = found.into_iter().flatten().chain(of_labels(corpus, is_sequence));
        corpus.notes.warnings.extend(Vec::from_iter(warnings));
        corpus.notes.remarks.extend(has_unlabelled.then(|| {
            format!("{unlabelled} of {} tokens have no label, so training sums over those they could have", self.tokens)
        }));
        let copies = examples - corpus.copies().distinct;
        corpus.notes.remarks.extend((copies > 0).then(|| {
            format!("{copies} of {examples} examples are copies of earlier ones, and are held out together with them")
        }));
        corpus.notes.remarks.extend(corpus.scheme.map(|scheme| {
            format!("the tags are in the {scheme} scheme, which predictions will keep to")
        }));
    }
}

/// The labels that equal another label after `form` normalises both.
fn alike<'a>(labels: impl Iterator<Item = &'a str>, form: fn(&str) -> String) -> Vec<&'a str> {
    let mut spellings = BTreeMap::<_, Vec<_>>::new();
    labels.for_each(|label| spellings.entry(form(label)).or_default().push(label));
    spellings.into_values().filter(|all| all.len() > 1).flatten().collect()
}

fn of_labels(corpus: &Corpus, is_sequence: bool) -> Vec<String> {
    let (labels, examples) = (|| corpus.labels.names(), corpus.num_examples());
    let (count, mut warnings) = (labels().len(), Vec::new());
    if count == 1 {
        warnings.push("there is only one label, so the model will always predict it".into());
    }
    if corpus.kind == TaskKind::Multiclass && count > 20.max(examples / 2) {
        warnings.push(format!("there are {count} labels on {examples} rows: is that the right column, and are they classes?"));
    }
    let has_tags = corpus.scheme.is_some() && TagCounts::of(labels()).typed > 0;
    // In sequences without chunk tags, such as phonemes, case may be meaningful.
    let cased = alike(labels().filter(|_| has_tags || !is_sequence), str::to_lowercase);
    let spaced = alike(labels(), |label| label.nfc().filter(|c| !c.is_whitespace()).collect());
    let odd = Vec::from_iter(labels().filter(|label| match is_sequence {
        true => has_tags && is_in_chunk(label).is_none(),
        false => is_missing(label) && *label != "-",
    }));
    for (alike, how) in [(cased, "case"), (spaced, "spaces or in Unicode's normal form")] {
        warnings.extend((!alike.is_empty()).then(|| {
            format!(
                "these labels differ only in {how}, and are learned apart: {}",
                quoted_list(alike)
            )
        }));
    }
    if !odd.is_empty() {
        let problem =
            if is_sequence { "are no chunk tags" } else { "may stand for a missing value" };
        warnings.push(format!(
            "these labels {problem}, but are learned like the others: {}",
            quoted_list(odd)
        ));
    }
    warnings
}

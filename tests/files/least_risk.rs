//! The outputs with the least risk, against the list of all outputs.

use std::collections::BTreeMap;

use approx::assert_abs_diff_eq;
use rand::Rng;
use rand::seq::IndexedRandom;
use structmin::data::{NamedMatrix, Scheme, Sentence};
use structmin::task::{
    Corpus, CorpusBuilder, Decoder, Decoding, LossKind, Prediction, Predictor, TaskKind,
    TrainOptions,
};

use crate::cases::{generator, sequences};
use crate::decoding::is_legal;
use crate::formats::{fit, templated};
use crate::readers::input;

/// The start, the end and the type.
type Chunk<'a> = (usize, usize, &'a str);

/// As conlleval reads them.
fn chunks<'a>(tags: &[&'a str]) -> Vec<Chunk<'a>> {
    let joins =
        |a: &str, b: &str| "BI".contains(&a[..1]) && "IE".contains(&b[..1]) && a[1..] == b[1..];
    let starts = (0..tags.len()).filter(|&t| t == 0 || !joins(tags[t - 1], tags[t]));
    let end = |start| (start + 1..tags.len()).find(|&t| !joins(tags[t - 1], tags[t]));
    let chunk = |start: usize| (start, end(start).unwrap_or(tags.len()), &tags[start][2..]);
    starts.filter(|&t| tags[t] != "O").map(chunk).collect()
}

fn risk() -> Decoding {
    Decoding::new().with_decoder(Decoder::Risk)
}

/// Each output with its score and its probability. Another test checks the n best against the weights.
fn outputs<'a>(
    model: &'a Predictor,
    sentence: &Sentence,
    decoding: &Decoding,
) -> Vec<(Vec<&'a str>, f64, f64)> {
    let decoding = decoding.clone().with_decoder(Decoder::Best).with_n_best(100_000).unwrap();
    let found = model.predict_with(sentence, &decoding).unwrap();
    let weight = |score: f64| ((score - found.score) / model.temperature().unwrap_or(1.0)).exp();
    let all = found.n_best.unwrap();
    let total: f64 = all.iter().map(|own| weight(own.score)).sum();
    all.into_iter().map(|own| (own.labels, own.score, weight(own.score) / total)).collect()
}

/// The score, the probability, the confidences and the n best are those of the decoded output.
fn assert_coherent(found: &Prediction, all: &[(Vec<&str>, f64, f64)]) {
    let own = all.iter().find(|own| own.0 == found.labels).expect("an allowed output");
    assert_abs_diff_eq!(found.score, own.1, epsilon = 1e-9 * own.1.abs().max(1.0));
    assert_abs_diff_eq!(found.probability.unwrap(), own.2, epsilon = 1e-8);
    let n_best = found.n_best.as_ref().unwrap();
    assert_eq!((n_best.len(), &n_best[0].labels), (all.len().min(3), &found.labels));
    for (listed, other) in n_best[1..].iter().zip(all.iter().filter(|own| own.0 != found.labels)) {
        assert_ne!(listed.labels, found.labels);
        assert_abs_diff_eq!(listed.score, other.1, epsilon = 1e-9 * other.1.abs().max(1.0));
    }
}

fn with_everything(decoding: Decoding) -> Decoding {
    decoding.with_confidence().with_marginals().with_n_best(3).unwrap()
}

/// Whether the result differs from the best output.
fn check_chunks(
    model: &Predictor,
    sentence: &Sentence,
    decoding: Decoding,
    threshold: f64,
) -> bool {
    let all = outputs(model, sentence, &decoding);
    let mut chances = BTreeMap::<Chunk, f64>::new();
    for (tags, _, probability) in &all {
        chunks(tags).into_iter().for_each(|own| *chances.entry(own).or_default() += probability);
    }
    let decoding = with_everything(decoding.with_threshold(threshold).unwrap());
    let found = model.predict_with(sentence, &decoding).unwrap();
    assert_coherent(&found, &all);

    let gain = |tags: &[&str]| chunks(tags).iter().map(|own| chances[own] - threshold).sum::<f64>();
    // Unless something forces a chunk, leaving out the unlikely ones loses nothing.
    let is_free = all.iter().any(|own| chunks(&own.0).is_empty());
    let is_candidate = |own: &Chunk| chances[own] >= 0.01 || chunks(&all[0].0).contains(own);
    let rivals = all.iter().filter(|own| is_free || chunks(&own.0).iter().all(is_candidate));
    let most = rivals.map(|own| gain(&own.0)).fold(f64::NEG_INFINITY, f64::max);
    assert_abs_diff_eq!(gain(&found.labels), most, epsilon = 1e-9);

    let (entities, expected) = (found.entities.unwrap(), chunks(&found.labels));
    assert_eq!(Vec::from_iter(entities.iter().map(|own| (own.start, own.end, own.kind))), expected);
    for (entity, chunk) in entities.iter().zip(expected) {
        assert_abs_diff_eq!(entity.confidence, chances[&chunk], epsilon = 1e-9);
    }
    for (t, confidence) in found.confidence.unwrap().into_iter().enumerate() {
        let share = all.iter().filter(|own| own.0[t] == found.labels[t]).map(|own| own.2);
        assert_abs_diff_eq!(confidence, share.sum::<f64>(), epsilon = 1e-9);
    }
    found.labels != all[0].0
}

/// Some lack a tag that their scheme has, and the last has no `O`.
const TAGS: [(Scheme, &str); 8] = [
    (Scheme::Iob2, "O B-X I-X B-Y I-Y"),
    (Scheme::Iob2, "O B-X I-X B-Y"),
    (Scheme::Iob1, "O I-X B-X I-Y"),
    (Scheme::Ioe1, "O I-X E-X I-Y"),
    (Scheme::Ioe2, "O I-X E-X I-Y E-Y"),
    (Scheme::Bioes, "O B-X I-X E-X S-X S-Y"),
    (Scheme::Bioes, "O B-X E-X S-Y"),
    (Scheme::Bioes, "B-X I-X E-X S-X"),
];

/// Legal sequences at random, for tokens `a` to `d` that say a little about their tags.
fn noise(scheme: Scheme, tags: &[&str], random: &mut impl Rng) -> Vec<Vec<(&'static str, String)>> {
    let all = sequences(4, tags.len()).into_iter();
    let all = all.map(|own| Vec::from_iter(own.iter().map(|&label| tags[label])));
    let legal = Vec::from_iter(all.filter(|own| is_legal(scheme, own)));
    let sentence = |_| {
        let own = legal.choose(random).unwrap();
        let token = |tag: &&str| {
            let place = tags.iter().position(|own| own == tag).unwrap() + random.random_range(0..3);
            (["a", "b", "c", "d"][place % 4], tag.to_string())
        };
        own.iter().map(token).collect()
    };
    (0..40).map(sentence).collect()
}

#[test]
fn chunks_have_the_most_expected_gain_under_schemes_and_pins() {
    let (random, mut changed) = (&mut generator(1), 0);
    for (scheme, tags) in TAGS {
        let tags = Vec::from_iter(tags.split(' '));
        let lines = |own: &Vec<(&str, String)>| {
            String::from_iter(own.iter().map(|(word, tag)| format!("{word} {tag}\n"))) + "\n"
        };
        let text = String::from_iter(noise(scheme, &tags, random).iter().map(lines));
        // Without transitions, unknown words leave all sequences tied.
        for template in ["U:%x[0,0]\nB\n", "U:%x[0,0]\nB:%x[0,0]\n"] {
            let model = fit(input(&text), &templated(template));
            assert_eq!(model.scheme(), Some(scheme), "{tags:?}");
            for case in 0..18 {
                let known = if case < 3 { &["?"][..] } else { &["a", "b", "c", "d", "?"] };
                let words = (0..1 + (case + 3) % 4).map(|_| *known.choose(random).unwrap());
                let mut sentence = Sentence::from_words(&Vec::from_iter(words));
                if case % 3 == 1 {
                    let all = outputs(&model, &sentence, &risk());
                    let item = random.random_range(0..sentence.len());
                    sentence = sentence.pin(item, all.choose(random).unwrap().0[item]).unwrap();
                }
                let decoding = if case % 3 == 2 { risk().without_scheme() } else { risk() };
                let threshold = *[0.01, 0.1, 0.25, 0.5, 1.0].choose(random).unwrap();
                changed += usize::from(check_chunks(&model, &sentence, decoding, threshold));
            }
        }
    }
    assert!(changed > 100, "{changed}");
}

fn log_loss() -> TrainOptions {
    TrainOptions::new().with_loss(LossKind::Log).with_lambda(0.01).unwrap().with_raw_features()
}

fn corpus(kind: TaskKind, sentences: impl IntoIterator<Item = Sentence>) -> Corpus {
    let mut builder = CorpusBuilder::new(kind);
    sentences.into_iter().for_each(|own| builder.push(&own).unwrap());
    builder.build().unwrap()
}

fn noisy_corpus(scheme: Scheme, tags: &[&str]) -> Corpus {
    let sentence = |own: Vec<(&str, String)>| {
        let tags = Vec::from_iter(own.iter().map(|token| &token.1));
        Sentence::from_attributes(own.iter().map(|token| [(token.0, 1.0)]))
            .with_labels(&tags)
            .unwrap()
    };
    corpus(TaskKind::Sequence, noise(scheme, tags, &mut generator(2)).into_iter().map(sentence))
}

#[test]
fn scores_too_far_apart_for_plain_probabilities_give_the_same() {
    let corpus = noisy_corpus(Scheme::Iob2, &["O", "B-X", "I-X", "B-Y", "I-Y"]);
    let (model, random) = (Predictor::fit(corpus, &log_loss()).unwrap(), &mut generator(3));
    for _ in 0..30 {
        let mut item = || {
            [(*["a", "b", "c", "d"].choose(random).unwrap(), *[1.0, 2e3].choose(random).unwrap())]
        };
        let sentence = Sentence::from_attributes([item(), item(), item(), item()]);
        check_chunks(&model, &sentence, risk(), 0.2);
        check_chunks(&model, &sentence.pin(2, "I-X").unwrap(), risk(), 0.2);
    }
}

/// Whether the result differs from the best output. `loss` gets a guess and a truth.
fn check_risk(
    model: &Predictor,
    sentence: &Sentence,
    loss: &dyn Fn(&[&str], &[&str]) -> f64,
) -> bool {
    let all = outputs(model, sentence, &risk());
    let found = model.predict_with(sentence, &with_everything(risk())).unwrap();
    assert_coherent(&found, &all);
    let risk = |guess: &[&str]| all.iter().map(|own| own.2 * loss(guess, &own.0)).sum::<f64>();
    let least = all.iter().map(|own| risk(&own.0)).fold(f64::INFINITY, f64::min);
    assert_abs_diff_eq!(risk(&found.labels), least, epsilon = 1e-9);
    found.labels != all[0].0
}

fn random_items(len: usize, random: &mut impl Rng) -> Sentence {
    let item = |_| ["a", "b", "c", "d"].map(|name| (name, random.random_range(-1.0..1.0)));
    Sentence::from_attributes(Vec::from_iter((0..len).map(item)))
}

#[test]
fn sequences_and_classes_have_the_least_expected_cost() {
    let random = &mut generator(4);
    let (tags, numbers) = (["O", "B-X", "I-X"], ["0", "1", "5"]);
    let place =
        |label: &str| tags.iter().chain(&numbers).position(|own| *own == label).unwrap() % 3;
    let uneven = ndarray::array![[0.0, 3.0, 0.5], [1.0, 0.0, 2.0], [0.2, 4.0, 0.0]];
    let mut numbered = |kind, len| {
        let sentence = |_| {
            let labels = Vec::from_iter((0..len).map(|_| *numbers.choose(random).unwrap()));
            random_items(len, random).with_labels(&labels).unwrap()
        };
        corpus(kind, Vec::from_iter((0..20).map(sentence)))
    };
    let cases = [
        (numbered(TaskKind::Sequence, 4), 4, None),
        (numbered(TaskKind::Sequence, 4), 4, Some(numbers)),
        (numbered(TaskKind::Multiclass, 1), 1, Some(numbers)),
        (noisy_corpus(Scheme::Iob2, &tags), 4, Some(tags)),
    ];
    for (corpus, len, costly) in cases {
        let (corpus, options) = match costly {
            Some(labels) => (
                corpus
                    .with_costs(
                        &NamedMatrix::square(uneven.clone(), labels.map(String::from).into())
                            .unwrap(),
                    )
                    .unwrap(),
                log_loss().with_loss(LossKind::Entropy),
            ),
            None => (corpus, log_loss()),
        };
        let model = Predictor::fit(corpus, &options).unwrap();
        let cost = |(guess, truth): (&&str, &&str)| match costly {
            Some(_) => uneven[[place(guess), place(truth)]],
            None => f64::from(guess != truth),
        };
        let loss = |guess: &[&str], truth: &[&str]| guess.iter().zip(truth).map(cost).sum();
        let (mut changed, pinned) = (0, costly.unwrap_or(numbers)[if len > 1 { 2 } else { 0 }]);
        for _ in 0..40 {
            let sentence = random_items(len, random);
            changed += usize::from(check_risk(&model, &sentence, &loss));
            check_risk(&model, &sentence.pin(len / 2, pinned).unwrap(), &loss);
        }
        check_risk(&model, &Sentence::from_attributes(vec![[("new", 1.0)]; len]), &loss);
        assert!(changed > 0 && model.threshold().is_none(), "{costly:?}");
    }
}

#[test]
fn sets_have_the_highest_expected_f1() {
    let random = &mut generator(5);
    let row = |_| {
        let set = Vec::from_iter(
            ["v", "w", "x", "y", "z"].into_iter().filter(|_| random.random_bool(0.3)),
        );
        random_items(1, random).with_label_set(&set).unwrap()
    };
    let model =
        Predictor::fit(corpus(TaskKind::Multilabel, Vec::from_iter((0..30).map(row))), &log_loss())
            .unwrap();
    let loss = |guess: &[&str], truth: &[&str]| match guess.len() + truth.len() {
        0 => 0.0,
        size => {
            1.0 - 2.0 * guess.iter().filter(|own| truth.contains(own)).count() as f64 / size as f64
        }
    };
    let changed = (0..40).filter(|_| check_risk(&model, &random_items(1, random), &loss)).count();
    assert!(changed > 10, "{changed}");
}

#[test]
fn a_model_keeps_the_decoder_that_it_is_given() {
    let corpus = noisy_corpus(Scheme::Iob2, &["O", "B-X", "I-X", "B-Y", "I-Y"]);
    let model = Predictor::fit(corpus, &log_loss()).unwrap();
    assert_eq!((model.decoder(), model.threshold()), (Decoder::Best, Some(0.5)));
    let bytes = model.clone().with_decoder(Decoder::Risk).to_bytes().unwrap();
    let (kept, sentence) =
        (Predictor::from_bytes(&bytes).unwrap(), random_items(9, &mut generator(6)));
    assert_eq!(kept.predict(&sentence).unwrap(), model.predict_with(&sentence, &risk()).unwrap());
    assert_ne!(kept.predict(&sentence).unwrap(), model.predict(&sentence).unwrap());
    assert!(kept.predict(&Sentence::from_words(&[""; 0])).unwrap().labels.is_empty());
    let illegal = kept.predict(&sentence.pin(0, "I-X").unwrap()).unwrap_err();
    assert!(illegal.to_string().contains("no sequence in the iob2 scheme"));
    assert!([0.0, 1.5, f64::NAN].into_iter().all(|own| risk().with_threshold(own).is_err()));
}

#[test]
fn the_projection_loss_learns_the_shares_of_labels_and_is_decoded_by_them() {
    let options = log_loss().with_loss(LossKind::Projection).with_lambda(1e-4).unwrap();
    let row = || Sentence::from_attributes([[("a", 1.0)]]);
    // x is a member three times in five, and y two times.
    let sets = (0..25).map(|own| {
        let members = [("x", own % 5 < 3), ("y", own / 5 < 2), ("z", own == 24)];
        let set = Vec::from_iter(members.iter().filter(|own| own.1).map(|own| own.0));
        row().with_label_set(&set).unwrap()
    });
    let model = Predictor::fit(corpus(TaskKind::Multilabel, sets), &options).unwrap();
    assert_eq!(model.predict(&row()).unwrap().labels, ["x"]);
    assert_abs_diff_eq!(model.predict(&row()).unwrap().score, 0.6 - 0.5, epsilon = 0.02);
    assert_eq!(model.predict_with(&row(), &risk()).unwrap().labels, ["x", "y"]);

    // Under ordinal costs the median has the least risk, and not the mode.
    let grades = "111122333".chars().map(|own| row().with_labels(&[own.to_string()]).unwrap());
    let grades = corpus(TaskKind::Multiclass, grades).with_ordinal_costs().unwrap();
    let model = Predictor::fit(grades, &options).unwrap();
    assert_eq!(model.predict(&row()).unwrap().labels, ["2"]);
    let best = Decoding::new().with_decoder(Decoder::Best);
    assert_eq!(model.predict_with(&row(), &best).unwrap().labels, ["1"]);
}

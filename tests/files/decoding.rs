//! n-best, confidence and constraints against the list of all sequences.

use approx::assert_abs_diff_eq;
use rand::Rng;
use structmin::data::{Format, ReadOptions, Reader, Scheme, Sentence, generated_sample};
use structmin::task::{Corpus, Decoding, LossKind, Predictor, TrainOptions};

use crate::cases::{generator, sequences};
use crate::formats::{fit, templated};
use crate::readers::input;

/// Legality, written as each scheme is usually defined. The ends of the sequence are `O`.
pub fn is_legal(scheme: Scheme, tags: &[&str]) -> bool {
    let padded = [&["O"], tags, &["O"]].concat();
    padded.windows(2).all(|pair| {
        let ((before, kind), (after, next_kind)) = (pair[0].split_at(1), pair[1].split_at(1));
        match scheme {
            Scheme::Iob2 => after != "I" || kind == next_kind,
            Scheme::Iob1 => after != "B" || kind == next_kind,
            Scheme::Ioe1 => before != "E" || kind == next_kind,
            Scheme::Ioe2 => before != "I" || kind == next_kind,
            _ => {
                "BI".contains(before) == "IEL".contains(after)
                    && (!"BI".contains(before) || kind == next_kind)
            }
        }
    })
}

const SAMPLES: [(Scheme, &str); 5] = [
    (Scheme::Iob2, "B-X I-X O B-Y I-Y B-X"),
    (Scheme::Iob1, "I-X B-X O I-Y I-Y I-X"),
    (Scheme::Ioe2, "I-X E-X O E-Y I-Y E-Y"),
    (Scheme::Bioes, "B-X I-X E-X O S-Y S-X"),
    (Scheme::Bioes, "B-X I-X L-X O U-Y U-X"),
];

#[test]
fn n_best_and_confidences_are_those_of_the_legal_sequences() {
    for ((scheme, tags), template) in SAMPLES.into_iter().flat_map(|sample| {
        ["U:%x[0,0]\nB\n", "U:%x[0,0]\nB\nB:%x[0,0]\n"].map(|text| (sample, text))
    }) {
        let text: String = "abcdef"
            .chars()
            .zip(tags.split(' '))
            .map(|(word, tag)| format!("{word} {tag}\n"))
            .collect();
        let (model, words) = (fit(input(text), &templated(template)), ["c", "b", "a", "e"]);
        assert_eq!(model.scheme(), Some(scheme), "{tags}");
        let labels = Vec::from_iter(model.labels());
        let score = |tags: &[&str]| -> f64 {
            let fires = |weight: &structmin::task::Weight, t: usize| {
                weight.label == tags[t]
                    && weight.previous.is_none_or(|previous| t > 0 && tags[t - 1] == previous)
                    && weight.attribute.is_none_or(|name| name[2..] == *words[t])
            };
            model
                .weights()
                .map(|weight| weight.value * (0..4).filter(|&t| fires(&weight, t)).count() as f64)
                .sum()
        };
        for (pin, is_free) in
            [(None, false), (Some(tags.split(' ').nth(1).unwrap()), false), (None, true)]
        {
            let all = sequences(4, labels.len())
                .into_iter()
                .map(|tags| Vec::from_iter(tags.iter().map(|&label| labels[label])));
            let all = Vec::from_iter(all.filter(|tags| {
                (is_free || is_legal(scheme, tags)) && pin.is_none_or(|pin| tags[2] == pin)
            }));
            let share = |holds: &dyn Fn(&[&str]) -> bool| {
                all.iter().filter(|tags| holds(tags)).map(|tags| score(tags).exp()).sum::<f64>()
                    / all.iter().map(|tags| score(tags).exp()).sum::<f64>()
            };
            let sentence = pin
                .into_iter()
                .try_fold(Sentence::from_words(&words), |sentence, pin| sentence.pin(2, pin))
                .unwrap();
            let decoding = Decoding::new().with_confidence().with_n_best(10_000).unwrap();
            let found = model
                .predict_with(
                    &sentence,
                    &if is_free { decoding.without_scheme() } else { decoding },
                )
                .unwrap();

            let n_best = found.n_best.unwrap();
            assert_eq!((n_best.len(), &n_best[0].labels), (all.len(), &found.labels));
            assert!(
                n_best.windows(2).all(|pair| pair[0].score >= pair[1].score)
                    && n_best.iter().all(|output| all.contains(&output.labels))
            );
            n_best.iter().take(20).for_each(|output| {
                assert_abs_diff_eq!(output.score, score(&output.labels), epsilon = 1e-9)
            });
            for (t, confidence) in found.confidence.unwrap().into_iter().enumerate() {
                assert_abs_diff_eq!(
                    confidence,
                    share(&|tags| tags[t] == found.labels[t]),
                    epsilon = 1e-9
                );
            }
            let joins = |a: &str, b: &str| {
                "BI".contains(&a[..1]) && "IEL".contains(&b[..1]) && a[1..] == b[1..]
            };
            for entity in found.entities.unwrap() {
                let (start, end) = (entity.start, entity.end);
                let is_there = |tags: &[&str]| {
                    tags[start..end] == found.labels[start..end]
                        && !(start > 0 && joins(tags[start - 1], tags[start]))
                        && !(end < 4 && joins(tags[end - 1], tags[end]))
                };
                assert_abs_diff_eq!(entity.confidence, share(&is_there), epsilon = 1e-9);
            }
        }
    }
}

#[test]
fn scores_that_favour_an_illegal_pair_lose_and_impossible_pins_are_errors() {
    let words = |text: &str| fit(input(text), &templated("U:%x[0,0]\n"));
    let (iob2, iob1) = (words("o O\nb B-X\ni I-X\n"), words("o O\ni I-X\nb B-X\n"));
    let sentence = Sentence::from_words(&["o", "i"]);
    assert_eq!(
        iob2.predict_with(&sentence, &Decoding::new().without_scheme()).unwrap().labels,
        ["O", "I-X"]
    );
    assert_ne!(iob2.predict(&sentence).unwrap().labels, ["O", "I-X"]);
    assert_eq!(iob1.predict(&sentence).unwrap().labels, ["O", "I-X"]);
    assert_eq!(words("a NOUN\nb VERB\nc O\n").scheme(), None);
    for (label, message) in
        [("I-X", "no sequence in the iob2 scheme"), ("B-Z", "no label of the model")]
    {
        assert!(
            iob2.predict(&sentence.clone().pin(0, label).unwrap())
                .unwrap_err()
                .to_string()
                .contains(message)
        );
    }
    assert!(sentence.pin(2, "O").is_err() && Decoding::new().with_n_best(0).is_err());
}

#[test]
fn huge_values_and_tiny_spaces_give_sound_results() {
    let model = fit(input("A\ta:1\n\nB\tb:1\n"), &ReadOptions::new().with_format(Format::Crfsuite));
    let decoding = Decoding::new().with_confidence().with_n_best(5).unwrap();
    let predict = |value| {
        model.predict_with(&Sentence::from_attributes([[("a", value)]]), &decoding).unwrap()
    };
    assert_eq!((predict(1e4).labels, predict(1e4).confidence), (vec!["A"], Some(vec![1.0])));
    assert_eq!((predict(0.0).n_best.unwrap().len(), predict(0.0).confidence), (2, Some(vec![0.5])));
    assert_eq!(
        model.predict_with(&Sentence::from_words(&[""; 0]), &decoding).unwrap().confidence,
        Some(vec![])
    );
}

#[test]
fn a_million_tokens_without_a_break_are_one_sequence() {
    let text = "a B-X\nb I-X\nc O\nd O\n".repeat(250_000);
    let corpus =
        Corpus::read(Reader::with_options(input(&text), &templated("U:%x[0,0]\nB\n")).unwrap())
            .unwrap();
    let options = TrainOptions::new().with_passes(6.0).unwrap().with_lambda(1e3).unwrap();
    let model = Predictor::fit(corpus, &options).unwrap();
    let decoding = Decoding::new().with_confidence().with_n_best(2).unwrap();
    let mut entities = 0;
    let count = |_: &Sentence, found: structmin::task::Prediction| {
        entities += found.entities.unwrap().len();
        Ok::<_, structmin::Error>(())
    };
    model.predict_all(input(&text), &decoding, count).unwrap();
    assert_eq!(entities, 250_000);
}

#[test]
fn a_fitted_temperature_makes_confidence_match_accuracy() {
    // A word's own label is right 4 times in 5. The hinge learns a margin of 1 for it, so the temperature should be 1/ln 4.
    let noisy = |seed, count| {
        let random = &mut generator(seed);
        let line = |index: usize| {
            format!(
                "w{} {}\n\n",
                index % 2,
                ["yes", "no"][(index + usize::from(random.random_bool(0.2))) % 2]
            )
        };
        input(String::from_iter((0..count).map(line)))
    };
    let mut model = fit(noisy(1, 200), &templated("U:%x[0,0]\n"));
    assert_abs_diff_eq!(model.temperature().unwrap(), 4.0_f64.ln().recip(), epsilon = 0.2);
    // Labels that are always right ask for a far lower one.
    model.fit_temperature(input("w0 yes\n\nw1 no\n\n".repeat(20))).unwrap();
    let fitted = model.fit_temperature(noisy(2, 4000)).unwrap();
    assert_abs_diff_eq!(fitted.temperature, 4.0_f64.ln().recip(), epsilon = 0.12);
    assert!(
        fitted.calibration_error_before > 0.04 && fitted.calibration_error_after < 0.02,
        "{fitted:?}"
    );
    let model = Predictor::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert!(
        model
            .test_with(noisy(3, 4000), &Decoding::new().with_confidence())
            .unwrap()
            .calibration_error
            .unwrap()
            < 0.03
    );
}

#[test]
fn one_model_serves_many_threads() {
    let corpus =
        Corpus::read(Reader::labelled(input(generated_sample(100, 1)), None).unwrap()).unwrap();
    let model = Predictor::fit(corpus, &TrainOptions::new().with_loss(LossKind::Log)).unwrap();
    std::thread::scope(|scope| {
        (0..4).for_each(|_| {
            _ = scope.spawn(|| {
                assert_eq!(
                    model.tag_words(&["A", "storm", "reached", "Oslo"]).unwrap(),
                    ["O", "O", "O", "B-LOC"]
                )
            })
        });
    });
}

//! Training, tagging and the model file.

use approx::assert_relative_eq;
use structmin::data::{Format, Reader, Sentence, generated_sample};
use structmin::task::{Corpus, Decoding, LossKind, Predictor, SolverKind, TrainOptions};

use crate::cases::on_threads;
use crate::readers::input;

fn fit(text: &str, format: Format, options: &TrainOptions) -> Predictor {
    let reader = Reader::labelled(input(text), Some(format)).unwrap();
    Predictor::fit(Corpus::read(reader).unwrap(), options).unwrap()
}

fn tiny() -> Predictor {
    fit("A\ta\nB\tb\n\nB\tb\tunused:0\n", Format::Crfsuite, &TrainOptions::new())
}

#[test]
fn every_loss_and_solver_learns_the_sample() {
    let (train, test) = (generated_sample(60, 1), generated_sample(60, 2));
    for loss in LossKind::NAMES {
        for solver in SolverKind::NAMES {
            let options = TrainOptions::new()
                .with_loss(loss.parse().unwrap())
                .with_solver(solver.parse().unwrap())
                .with_passes(25.0)
                .unwrap();
            if options.check().is_err() {
                let needs_hinge =
                    *loss != "hinge" && ["dual", "bcfw", "casimir-plain"].contains(solver);
                assert!(
                    needs_hinge
                        || [("quadratic", "pegasos"), ("hinge", "secant")]
                            .contains(&(loss, solver))
                );
                continue;
            }
            let tagger = fit(&train, Format::Conll, &options);
            // The budget takes all the calls of one projection for one. The dual solver makes none.
            let projects = *loss == "projection" && !["auto", "dual"].contains(solver);
            assert!(projects || tagger.training().oracle_passes <= 25.0);
            let f1 = tagger.test(input(&test)).unwrap().found.unwrap().f1;
            assert!(f1 > 0.85, "{loss} with {solver}: {f1}");
        }
    }
}

#[test]
fn the_optimum_of_two_tokens_has_a_closed_form() {
    // The four weights are ±t, so F = max(0, 1 − 2t) + 2λt², which is least at t = 1/(2λ).
    let options = TrainOptions::new().with_lambda(4.0).unwrap().with_solver(SolverKind::Casimir);
    let tagger = fit("A\ta\n\nB\tb\n", Format::Crfsuite, &options);
    assert_eq!(tagger.training().weights, 2 * 2 + 2 * 2);
    assert_relative_eq!(tagger.training().objective, 1.0 - 1.0 / 8.0, max_relative = 1e-4);
}

#[test]
fn printed_features_train_the_same_model() {
    let (text, mut features) = (generated_sample(30, 1), Vec::new());
    for sentence in Reader::labelled(input(&text), None).unwrap() {
        sentence.unwrap().write_attributes(&mut features).unwrap();
    }
    let options = TrainOptions::new().with_passes(9.0).unwrap();
    let from_features = fit(str::from_utf8(&features).unwrap(), Format::Crfsuite, &options);
    assert_eq!(from_features.training(), fit(&text, Format::Conll, &options).training());
}

#[test]
fn model_bytes_do_not_depend_on_the_threads() {
    let options = TrainOptions::new().with_passes(9.0).unwrap();
    let bytes = || fit(&generated_sample(1500, 1), Format::Conll, &options).to_bytes().unwrap();
    assert!(on_threads(1, bytes) == on_threads(4, bytes));
}

#[test]
fn a_loaded_model_tags_alike() {
    let options = TrainOptions::new().with_passes(9.0).unwrap();
    let tagger = fit(&generated_sample(30, 1), Format::Conll, &options);
    let folder = tempfile::tempdir().unwrap();
    tagger.save(folder.path().join("m")).unwrap();
    let loaded = Predictor::load(folder.path().join("m")).unwrap();
    let sentence = Sentence::from_words(&["Trains", "to", "Port", "Nowhere", "stop"]);
    assert_eq!(loaded.predict(&sentence).unwrap(), tagger.predict(&sentence).unwrap());
    assert_eq!(loaded.training(), tagger.training());
    assert!(loaded.tag_words(&[] as &[&str]).unwrap().is_empty());
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "no temporary file is left");
}

#[test]
fn only_non_zero_weights_are_saved() {
    let bytes = tiny().to_bytes().unwrap();
    assert!(!bytes.windows(6).any(|window| window == b"unused"));
    assert!(tiny().num_nonzero_weights() < tiny().training().weights);
}

#[test]
fn every_cut_and_every_flipped_byte_is_noticed() {
    let bytes = tiny().to_bytes().unwrap();
    assert!(Predictor::from_bytes(&bytes).is_ok());
    for position in 0..bytes.len() {
        assert!(Predictor::from_bytes(&bytes[..position]).is_err());
        let mut flipped = bytes.clone();
        flipped[position] ^= 0x10;
        assert!(Predictor::from_bytes(&flipped).is_err());
    }
}

#[test]
fn a_newer_format_is_refused_by_its_number() {
    let mut bytes = tiny().to_bytes().unwrap();
    bytes.truncate(bytes.len() - 4);
    bytes[12] = 9;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    assert!(Predictor::from_bytes(&bytes).unwrap_err().to_string().contains("format version 9"));
}

/// The files never change: every release must open the first and give the second.
#[test]
fn a_model_of_version_1_predicts_as_it_did() {
    let model = Predictor::from_bytes(include_bytes!("../fixtures/version-1.model")).unwrap();
    let expected = include_str!("../fixtures/version-1.jsonl");
    for line in expected.lines() {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        let words = Vec::from_iter(
            line["words"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()),
        );
        let found = model
            .predict_with(&Sentence::from_words(&words), &Decoding::new().with_confidence())
            .unwrap();
        assert_eq!(line["labels"], serde_json::json!(found.labels));
        assert_relative_eq!(found.score, line["score"].as_f64().unwrap(), max_relative = 1e-12);
        assert_relative_eq!(
            found.confidence.unwrap()[0],
            line["confidence"][0].as_f64().unwrap(),
            max_relative = 1e-9
        );
    }
    assert_eq!(expected.lines().count(), 12);
}

//! Accuracy and optima on public corpora. `docs/data.md` says where to get them.
//!
//! `STRUCTMIN_DATA=DIR cargo test --release --test real_data -- --ignored`

use std::path::{Path, PathBuf};

use rand::{Rng, SeedableRng};
use structmin::data::{Input, Reader, Sentence};
use structmin::task::{
    Corpus, CorpusBuilder, Decoding, LossKind, Predictor, SolverKind, TaskKind, TestResult,
    TrainOptions,
};

fn path(name: &str) -> PathBuf {
    let folder =
        std::env::var("STRUCTMIN_DATA").expect("STRUCTMIN_DATA names the folder of data sets");
    Path::new(&folder).join(name)
}

fn open(name: &str) -> Input {
    Input::open(path(name)).unwrap()
}

fn corpus(name: &str) -> Corpus {
    Corpus::read(Reader::labelled(open(name), None).unwrap()).unwrap()
}

fn test_with_confidence(model: &Predictor, name: &str) -> TestResult {
    model.test_with(open(name), &Decoding::new().with_confidence()).unwrap()
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn the_defaults_chunk_conll2000() {
    let tagger = Predictor::fit(corpus("conll2000/train.txt"), &TrainOptions::new()).unwrap();
    let result = test_with_confidence(&tagger, "conll2000/test.txt");
    assert!(result.calibration_error.unwrap() <= 0.02);
    assert_eq!((tagger.training().examples, result.examples), (8936, 2012));
    assert!(result.found.unwrap().f1 >= 0.936);
    assert_eq!(result.unseen_labels.len(), 1);
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn a_small_chunker_is_calibrated_and_more_sentences_do_not_harm_it() {
    let reader = Reader::labelled(open("conll2000/train.txt"), None).unwrap();
    let sentences = Vec::from_iter(reader.take(700).map(Result::unwrap));
    let corpus = |sentences: &[Sentence]| {
        let mut builder = CorpusBuilder::new(TaskKind::Sequence);
        sentences.iter().for_each(|sentence| builder.push(sentence).unwrap());
        builder.build().unwrap()
    };
    let f1 = |tagger: &Predictor| {
        let result = test_with_confidence(tagger, "conll2000/test.txt");
        assert!(result.calibration_error.unwrap() <= 0.02, "{:?}", result.calibration_error);
        result.found.unwrap().f1
    };
    let first = Predictor::fit(corpus(&sentences[..400]), &TrainOptions::new()).unwrap();
    let before = f1(&first);
    for more in [30, 100, 300] {
        let corpus = corpus(&sentences[400..][..more]).continuing(first.clone()).unwrap();
        let after = f1(&Predictor::fit(corpus, &TrainOptions::new()).unwrap());
        assert!(after >= before - 0.002, "{more}: {after} after {before}");
    }
}

/// Suffixes, and the word, its case and its tag for three tokens.
fn with_usual_features(block: &str) -> Sentence {
    let rows = Vec::from_iter(block.lines().map(|line| Vec::from_iter(line.split(' '))));
    let item = |at: usize| {
        let suffix = |len: usize| &rows[at][0][rows[at][0].len().saturating_sub(len)..];
        let mut names = vec!["bias".into(), format!("2 {}", suffix(2)), format!("3 {}", suffix(3))];
        for (side, place) in [('<', at.wrapping_sub(1)), ('=', at), ('>', at + 1)] {
            let Some(&[word, tag, _]) = rows.get(place).map(Vec::as_slice) else {
                names.push(format!("{side}edge"));
                continue;
            };
            names.push(format!("{side}word {}", word.to_lowercase()));
            names.push(format!("{side}tag {tag}"));
            names.push(format!("{side}kind {tag:.2}"));
            names.extend(word.starts_with(char::is_uppercase).then(|| format!("{side}upper")));
        }
        names.into_iter().map(|name| (name, 1.0))
    };
    let labels = Vec::from_iter(rows.iter().map(|row| row[2]));
    Sentence::from_attributes((0..rows.len()).map(item)).with_labels(&labels).unwrap()
}

/// A third of the rule's λ wins the rough trials here, but trained to the end it loses 0.005.
#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn rough_trials_do_not_lead_to_a_lambda_that_overfits() {
    let [train, test] = ["conll2000/train.txt", "conll2000/test.txt"].map(|name| {
        let text = std::fs::read_to_string(path(name)).unwrap();
        Vec::from_iter(text.trim().split("\n\n").map(with_usual_features))
    });
    let mut builder = CorpusBuilder::new(TaskKind::Sequence);
    train.iter().for_each(|sentence| builder.push(sentence).unwrap());
    let options = TrainOptions::new().with_seed(4);
    let tagger = Predictor::fit(builder.build().unwrap(), &options).unwrap();
    let f1 = tagger.test_sentences(&test, &Decoding::new()).unwrap().found.unwrap().f1;
    assert!(f1 >= 0.9295, "{f1}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn the_defaults_tag_parts_of_speech_straight_from_conllu() {
    let tagger =
        Predictor::fit(corpus("ud-ewt/en_ewt-ud-train.conllu.gz"), &TrainOptions::new()).unwrap();
    let result = test_with_confidence(&tagger, "ud-ewt/en_ewt-ud-test.conllu.gz");
    assert!(result.calibration_error.unwrap() <= 0.02);
    assert!(result.examples == 2077 && result.accuracy >= 0.94, "{}", result.accuracy);
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn the_defaults_classify_tables() {
    let test = |corpus, name| {
        Predictor::fit(corpus, &TrainOptions::new()).unwrap().test(open(name)).unwrap()
    };
    let digits = test(corpus("digits/train.svm"), "digits/test.svm");
    assert!(digits.accuracy >= 0.93, "{digits:?}");
    let scene = test(corpus("scene/train.svm.gz"), "scene/test.svm.gz");
    assert!(scene.hamming_loss.unwrap() <= 0.11, "{scene:?}");
    for (colour, by_the_median) in [("red", 0.653), ("white", 0.628)] {
        let [train, held_out] =
            ["train", "test"].map(|split| format!("wine-quality/{colour}-{split}.csv"));
        for corpus in [corpus(&train), corpus(&train).with_ordinal_costs().unwrap()] {
            let wine = Predictor::fit(corpus, &TrainOptions::new())
                .unwrap()
                .test(open(&held_out))
                .unwrap();
            assert!(wine.mean_absolute_error.unwrap() < by_the_median, "{wine:?}");
        }
    }
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn two_solvers_certify_the_same_crf_on_wnut17() {
    let corpus = corpus("wnut17/wnut17train.conll");
    assert_eq!(corpus.num_examples(), 3394);
    let [ours, lbfgs] = [SolverKind::Auto, SolverKind::Lbfgs].map(|solver| {
        let options = TrainOptions::new().with_loss(LossKind::Log).with_solver(solver);
        let options = options.with_raw_features().with_lambda(2.0 / 3394.0).unwrap();
        Predictor::fit(corpus.clone(), &options).unwrap().training().clone()
    });
    for (one, other) in [(&ours, &lbfgs), (&lbfgs, &ours)] {
        assert!((0.999 * one.objective..=other.objective).contains(&one.lower_bound.unwrap()));
    }
    assert!(ours.oracle_passes < lbfgs.oracle_passes);
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn the_dual_solver_certifies_the_hinge_on_wnut17_and_casimir_beats_bcfw() {
    let corpus = corpus("wnut17/wnut17train.conll");
    let options = TrainOptions::new().with_lambda(1.0 / 3394.0).unwrap().with_passes(90.0).unwrap();
    let [dual, casimir, bcfw] =
        [SolverKind::Dual, SolverKind::Casimir, SolverKind::Bcfw].map(|solver| {
            let options = options.clone().with_solver(solver).with_tolerance(0.01).unwrap();
            Predictor::fit(corpus.clone(), &options).unwrap().training().clone()
        });
    assert_eq!(dual.stop, structmin::solver::Stop::Converged);
    assert!(bcfw.lower_bound.unwrap() <= dual.objective);
    assert!((dual.lower_bound.unwrap()..bcfw.objective).contains(&casimir.objective));
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn the_defaults_chunk_conll2000_from_three_labels_in_ten() {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let mut builder = CorpusBuilder::new(TaskKind::Sequence);
    for sentence in Reader::labelled(open("conll2000/train.txt"), None).unwrap() {
        let sentence = sentence.unwrap();
        let known =
            Vec::from_iter(sentence.labels().map(|tag| random.random_bool(0.3).then_some(tag)));
        builder.push(&sentence.clone().with_partial_labels(&known).unwrap()).unwrap();
    }
    let tagger =
        Predictor::fit(builder.build().unwrap(), &TrainOptions::new().without_search()).unwrap();
    let f1 = tagger.test(open("conll2000/test.txt")).unwrap().found.unwrap().f1;
    assert!(f1 >= 0.92, "{f1}");
}

//! Models for CRFsuite. The Python tests also give them to CRFsuite itself.

use approx::assert_abs_diff_eq;
use structmin::data::Sentence;
use structmin::task::{CorpusBuilder, Decoder, Decoding, Predictor, TaskKind, TrainOptions};

use crate::shell::Shell;

const MODEL: &[u8] = include_bytes!("../fixtures/crfsuite.model");

/// The section whose offset stands at `place` in the header.
fn section(file: &[u8], place: usize) -> &[u8] {
    let number = |at: usize| u32::from_le_bytes(file[at..at + 4].try_into().unwrap()) as usize;
    &file[number(place)..][..number(number(place) + 4)]
}

fn sentence(words: &[&str]) -> Sentence {
    Sentence::from_attributes(words.iter().map(|word| [(word, 1.0), (&"bias", 0.5)]))
}

fn tagger(first_word: &str) -> Predictor {
    let mut builder = CorpusBuilder::new(TaskKind::Sequence).with_labels_as_they_occur();
    for copy in 0..30 {
        let last = if copy % 5 == 0 { "B-X" } else { "O" };
        let words = sentence(&[first_word, "york", "and", "so", &format!("on{}", copy % 7)]);
        builder.push(&words.with_labels(&["B-X", "I-X", "O", "O", last]).unwrap()).unwrap();
    }
    Predictor::fit(builder.build().unwrap(), &TrainOptions::new()).unwrap()
}

#[test]
fn a_model_of_crfsuite_comes_back_with_its_own_tables_of_names() {
    let model = Predictor::from_crfsuite_bytes(MODEL).unwrap();
    let written = model.to_crfsuite_bytes().unwrap();
    assert_eq!(written[..48], MODEL[..48]);
    for place in [32, 36] {
        assert_eq!(section(&written, place), section(MODEL, place));
    }
    assert!(Predictor::from_crfsuite_bytes(&written).unwrap().weights().eq(model.weights()));
}

#[test]
fn a_round_trip_keeps_the_unconstrained_tags_and_probabilities() {
    let model = tagger("new");
    assert!(
        model.scheme().is_some() && model.temperature().is_some_and(|t| (t - 1.0).abs() > 0.01)
    );
    let back = Predictor::from_crfsuite_bytes(&model.to_crfsuite_bytes().unwrap()).unwrap();
    assert_eq!(Vec::from_iter(back.labels()), ["B-X", "I-X", "O"]);
    let free = Decoding::new().without_scheme().with_decoder(Decoder::Best).with_marginals();
    let input = sentence(&["york", "on3"]);
    let [ours, theirs] = [&model, &back].map(|model| model.predict_with(&input, &free).unwrap());
    assert_eq!(ours.labels, theirs.labels);
    let of_best = model.probability(&input, &ours.labels, &free).unwrap();
    assert_abs_diff_eq!(of_best, theirs.probability.unwrap(), epsilon = 1e-12);
    let mut total = 0.0;
    for labels in back.labels().flat_map(|first| back.labels().map(move |next| [first, next])) {
        let [ours, theirs] =
            [&model, &back].map(|model| model.probability(&input, &labels, &free).unwrap());
        assert_abs_diff_eq!(ours, theirs, epsilon = 1e-12);
        total += ours;
    }
    assert_abs_diff_eq!(total, 1.0, epsilon = 1e-12);
    assert_abs_diff_eq!(model.probability(&input, &["O", "I-X"], &Decoding::new()).unwrap(), 0.0);
}

#[test]
fn a_model_of_words_tags_its_printed_features() {
    let shell = Shell::new();
    shell.write("data", structmin::data::generated_sample(60, 1));
    shell.run("train data -o m", 0);
    let (report, warnings) = shell.run("export m -o theirs", 0);
    assert!(report.contains("Saved") && warnings.contains("`structmin features`"), "{warnings}");
    shell.run("import theirs -o back", 0);
    shell.write("features", shell.run("features data", 0).0);
    let labels = |command| {
        let labels =
            |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["labels"].take();
        Vec::from_iter(shell.run(command, 0).0.lines().map(labels))
    };
    let expected = labels("predict m data --unconstrained --decode best --json");
    assert_eq!(expected.len(), 60);
    assert_eq!(labels("predict back features --json"), expected);
}

#[test]
fn what_the_format_cannot_hold_is_refused() {
    let shell = Shell::new();
    shell.write("theirs", "earlier");
    shell.write("rows", "1 1:1\n2 2:1\n");
    shell.write("words", "a X\nb Y\n\nb Y\na X\n");
    shell.write("template", "U0:%x[0,0]\nB1:%x[0,0]\n");
    let value = |line: usize| if line == 7 { 1e9 } else { (line % 2 * 10 + line % 7) as f64 };
    let item = |line: usize| format!("{}\tsize:{}\n\n", ["X", "Y"][line % 2], value(line));
    shell.write("wild", String::from_iter((0..200).map(item)));
    for (data, cause) in [
        ("rows", "it is a classifier"),
        ("words --template template", "transitions depend on the input"),
        ("wild --format crfsuite", "clips the values of `size`"),
    ] {
        shell.run(&format!("train {data} -o m"), 0);
        let message = shell.run("export m -o theirs", 1).1;
        assert!(message.contains(cause), "{message}");
        assert_eq!(shell.read("theirs"), b"earlier");
    }
    assert!(tagger("a\0b").to_crfsuite_bytes().unwrap_err().to_string().contains("NUL"));
}

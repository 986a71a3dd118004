//! A message names an option in the way that its reader sets it.

use structmin::data::{Caller, Input, Reader, Sentence};
use structmin::task::{Corpus, CorpusBuilder, Predictor, TaskKind, TrainOptions};

use crate::readers::input;

fn corpus(input: Input) -> structmin::Result<Corpus> {
    Corpus::read(Reader::labelled(input, None)?)
}

#[test]
fn an_error_names_a_method_and_only_the_shell_reads_a_flag() {
    let text = "size,size,kind\n1,2,a\n3,4,b\n";
    let start = "data: the header names two columns `size`. If it is a row, pass";
    let message = |input| corpus(input).unwrap_err().to_string();
    assert_eq!(message(input(text)), format!("{start} `ReadOptions::with_header(false)`"));
    assert_eq!(message(input(text).with_caller(Caller::Shell)), format!("{start} --no-header"));
}

#[test]
fn a_warning_names_a_method_and_leaves_the_users_text_alone() {
    let rows = String::from_iter((0..30).map(|row| format!("x{row},{}\n", ["a", "b"][row % 2])));
    let text = format!("--ignore-column,kind\n{rows}");
    let start = "all values differ in `--ignore-column`: leave out an id or a name with";
    let warnings = |input| corpus(input).unwrap().warnings().to_vec();
    assert_eq!(warnings(input(&text)), [format!("{start} `ReadOptions::with_ignored_column`")]);
    let in_shell = warnings(input(&text).with_caller(Caller::Shell));
    assert_eq!(in_shell, [format!("{start} --ignore-column")]);
}

#[test]
fn a_warning_of_training_is_for_whoever_built_the_corpus() {
    let labels = Vec::from_iter((0..1001).map(|token| ["a", "b"][token % 2]));
    let items = labels.iter().map(|&label| [(label, 1.0)]);
    let sentence = Sentence::from_attributes(items).with_labels(&labels).unwrap();
    for (caller, option) in [
        (Caller::Rust, "`TrainOptions::with_raw_features`"),
        (Caller::Python, "`raw_features=True`"),
    ] {
        let mut builder = CorpusBuilder::new(TaskKind::Sequence).with_caller(caller);
        builder.push(&sentence).unwrap();
        let options = TrainOptions::new().without_search();
        let model = Predictor::fit(builder.build().unwrap(), &options).unwrap();
        let warning = &model.training().warnings[0];
        assert!(warning.ends_with(&format!(": {option} keeps them whole")), "{warning}");
    }
}

#[test]
fn python_is_not_told_of_an_option_that_it_lacks() {
    let mut latin = input(b"caf\xe9\n").with_caller(Caller::Python);
    let error = latin.read_line(&mut String::new()).unwrap_err();
    assert_eq!(error.to_string(), "data:1: not valid UTF-8: save the file as UTF-8");
}

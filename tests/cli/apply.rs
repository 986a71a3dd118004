//! `predict`, `eval` and `features`

use std::process::Stdio;

use serde_json::Value;

use crate::shell::{Shell, number};

fn trained() -> Shell {
    let shell = Shell::new();
    shell.run("train train -o m --passes 15", 0);
    shell
}

#[test]
fn predict_repeats_each_line_and_agrees_with_eval() {
    let shell = trained();
    let (out, _) = shell.run("predict m < test", 0);
    let test = String::from_utf8(shell.read("test")).unwrap();
    assert_eq!(out.lines().count(), test.lines().count());
    assert!(out.lines().zip(test.lines()).all(|(tagged, line)| tagged.starts_with(line)));
    let rows = out.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    let right = rows.filter(|row| row.len() == 3 && row[1] == row[2]).count();

    let scores = shell.json("eval m test");
    assert_eq!(number(&scores, "examples"), 40.0);
    assert_eq!(number(&scores, "accuracy"), right as f64 / number(&scores, "items"));
    assert!(["precision", "recall", "f1"].iter().all(|key| number(&scores, key) > 0.85));
}

#[test]
fn predict_prints_a_json_line_for_each_unlabelled_example() {
    let shell = trained();
    shell.write("words", "A\nstorm\nreached\nOslo\n\n\nOn\nFriday\n\n\n");
    let (out, _) = shell.run("predict m words --json", 0);
    let lines: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 2);
    assert_eq!(lines[0]["labels"], serde_json::json!(["O", "O", "O", "B-LOC"]));
    assert!(number(&lines[1], "score") > 0.0);
}

#[test]
fn an_unseen_label_is_missed_and_reported() {
    let shell = trained();
    shell.write("new", "the O\nstorm B-WEATHER\n");
    let (out, err) = shell.run("eval m new", 0);
    assert!(out.contains("accuracy   0.5000") && err.contains("B-WEATHER (1)"), "{out}{err}");
}

#[test]
fn data_or_models_that_do_not_fit_are_named() {
    let shell = trained();
    shell.write("wide", "a b c d\n");
    assert!(shell.run("predict m wide", 1).1.contains("wide:1: found 4 columns"));
    assert!(shell.run("eval train test", 1).1.contains("train: this is not a structmin model"));
    shell.write("cut", &shell.read("m")[..500]);
    assert!(shell.run("eval cut test", 1).1.contains("cut: the model is damaged"));
}

#[test]
fn printed_features_can_be_trained_on_and_evaluated() {
    let shell = trained();
    for name in ["train", "test"] {
        shell.write(&format!("{name}.crf"), shell.run(&format!("features {name}"), 0).0);
    }
    shell.run("train train.crf -o crf --passes 15", 0);
    assert_eq!(shell.json("eval crf test.crf"), shell.json("eval m test"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let shell = Shell::new();
    let mut command = shell.command("features train");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

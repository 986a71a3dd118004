//! n-best, confidence, pins, `score`, `inspect` and `--init`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::shell::{Shell, number};

#[test]
fn predict_adds_alternatives_and_confidences_and_keeps_pins() {
    let shell = Shell::new();
    shell.run("train train -o m --no-search", 0);
    shell.write("new", "A _\nstorm B-ORG\nreached ?\nOslo _\n");
    assert!(shell.run("predict m new --confidence", 0).1.contains("not calibrated"));
    let fit = shell.json("fit-confidence m test");
    assert!(number(&fit, "calibration_error_after") < number(&fit, "calibration_error_before"));

    let line = shell.json("predict m new --n-best 3 --confidence --pinned");
    let n_best = line["n_best"].as_array().unwrap();
    assert!(
        n_best.len() == 3
            && n_best.iter().all(|output| output["labels"][1] == "B-ORG")
            && n_best[0]["score"] == line["score"]
    );
    assert!(
        number(&line["entities"][0], "start") == 1.0
            && line["confidence"][1].as_f64().unwrap() > 0.999_999
    );
    let (text, warnings) = shell.run("predict m new --n-best 2 --confidence", 0);
    assert!(warnings.is_empty() && text.lines().all(|line| line.split(' ').count() == 8), "{text}");
    shell.write("new", "A O\n\nA O\nstorm I-LOC\n");
    assert!(
        shell.run("predict m new --pinned", 1).1.contains("new:3: no sequence in the iob2 scheme")
    );
    shell.run("predict m new --n-best 0", 2);
    shell.run("predict m new --fill", 2);
}

#[test]
fn a_pipe_gets_each_answer_before_it_sends_the_next_sentence() {
    let shell = Shell::new();
    shell.run("train train -o m", 0);
    let mut child = shell
        .command("predict m --flush --json")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut questions, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for _ in 0..2 {
        questions.write_all(b"in\nOslo\n\n").unwrap();
        assert!(answers.next().unwrap().unwrap().starts_with("{\"labels\":["));
    }
    drop(questions);
    assert!(child.wait().unwrap().success());
}

#[test]
fn score_agrees_with_eval_and_counts_strictly_when_asked() {
    let shell = Shell::new();
    shell.run("train train -o m --passes 3", 0);
    shell.write("tagged", shell.run("predict m test", 0).0);
    assert_eq!(shell.json("score tagged"), shell.json("eval m test"));
    shell.write("tagged", "a B-X I-X\nb I-X I-X\n");
    assert_eq!(
        [shell.json("score tagged"), shell.json("score --strict < tagged")]
            .map(|result| number(&result, "f1")),
        [1.0, 0.0]
    );
    let table = shell.run("score tagged", 0).0;
    assert!(table.contains("chunk type") && table.contains("B-X -> I-X"), "{table}");

    shell.write(
        "ud",
        "# c\n1\tHi\thi\tINTJ\tUH\t_\t0\troot\t_\t_\n2\tBo\tbo\tPROPN\tNNP\t_\t1\tdep\t_\t_\n\n",
    );
    shell.run("train ud -o m --label-column xpos", 0);
    shell.write("tagged", shell.run("predict m ud", 0).0);
    assert_eq!(number(&shell.json("score tagged --label-column xpos"), "accuracy"), 1.0);
    assert_eq!(shell.run("predict m ud --fill", 0).0.as_bytes(), shell.read("ud"));
}

#[test]
fn inspect_shows_the_model_and_odd_labels_stay_text() {
    let shell = Shell::new();
    let weights = number(&shell.json("train train -o m"), "nonzero_weights");
    let overview = shell.run("inspect m --top 2", 0).0;
    assert!(
        ["hinge loss", "iob2", "B-ORG -> I-ORG", "Strongest for B-LOC"]
            .iter()
            .all(|text| overview.contains(text)),
        "{overview}"
    );
    assert_eq!(shell.run("inspect m --weights", 0).0.lines().count() as f64, weights);

    shell.write("odd", "x,y\n1,\"<a>\t\"\"b\"\",\nc\"\n9,plain\n");
    shell.run("train odd -o m --format csv", 0);
    assert!(
        shell.json("inspect m")["labels"].as_array().unwrap().contains(&"<a>\t\"b\",\nc".into())
    );
    assert!(
        shell.run("inspect m --weights", 0).0.lines().all(|line| line.split('\t').count() == 4)
    );
    assert!(shell.run("predict m odd", 0).0.contains("c\",\"<a>\t\"\"b\"\",\nc\"\n"));
}

#[test]
fn init_keeps_the_columns_and_the_template_of_its_model() {
    let shell = Shell::new();
    shell.write("template", "U:%x[0,0]\nB\n");
    shell.write("old", "1 cat N x\n2 runs V x\n");
    shell.write("new", "1 red ADJ x\n");
    shell.run(
        "train old -o m --word-column 2 --label-column 3 --template template --lambda 0.01",
        0,
    );
    assert_eq!(number(&shell.json("train new -o m --init m --lambda 0.01"), "labels"), 3.0);
    assert!(
        ["old", "new"].iter().all(|data| shell.json(&format!("eval m {data}"))["accuracy"] == 1.0)
    );
    assert_eq!(shell.json("inspect m")["template"], "U:%x[0,0]\nB\n");
    shell.run("train new -o other --init m --checkpoint m", 2);
    shell.run("train old -o template --template template", 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let shell = Shell::new();
    assert!(shell.run("train train -o /dev/full", 1).1.contains("/dev/full"));
    shell.run("train train -o m", 0);
    let full = std::fs::File::create("/dev/full").unwrap();
    assert_eq!(
        shell.command("predict m test").stdout(full).stderr(Stdio::null()).status().unwrap().code(),
        Some(1)
    );
}

#[test]
fn prune_writes_a_smaller_model_beside_the_first() {
    let shell = Shell::new();
    shell.run("train train -o m --loss log", 0);
    let pruning = shell.json("prune m -o small --keep 2000");
    assert!(number(&pruning, "nonzero_weights") < number(&pruning, "nonzero_weights_before") / 4.0);
    assert!(shell.read("small").len() < shell.read("m").len() / 2);
    assert!(number(&shell.json("eval small test"), "accuracy") > 0.9);
    assert!(shell.run("prune m -o m --keep 1", 2).1.contains("the model"));
}

#[test]
fn completions_name_the_commands_and_their_values() {
    let shell = Shell::new();
    for name in ["bash", "zsh", "fish"] {
        let script = shell.run(&format!("completions {name}"), 0).0;
        assert!(script.contains("fit-confidence") && script.contains("casimir-const"), "{name}");
    }
    shell.run("completions cmd", 2);
}

//! A program that waits for each answer, and input that is not in the model's form.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use super::assert_says;
use crate::shell::Shell;

/// Only a run that would wait for ever takes this long.
const NEVER: Duration = Duration::from_secs(60);

/// Sends each request only once the last was answered. An answer is its labels, or `error`.
#[track_caller]
fn assert_dialogue(text: &str, options: &str, requests: &[(&[u8], &str)]) {
    let shell = Shell::new();
    shell.learn(text, "");
    let mut command = shell.command(format!("predict m --flush --json {options}").trim_end());
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
    for (request, expected) in requests {
        input.write_all(request).unwrap();
        let shown = String::from_utf8_lossy(request);
        let answer: Value =
            serde_json::from_str(&lines.recv_timeout(NEVER).expect(&shown)).unwrap();
        let labels = answer["labels"]
            .as_array()
            .map(|all| Vec::from_iter(all.iter().filter_map(Value::as_str)).join(" "));
        assert_eq!(
            labels.or(answer.get("error").map(|_| "error".into())).unwrap(),
            *expected,
            "{shown}: {answer}"
        );
    }
    drop(input);
    let has_errors = requests.iter().any(|(_, expected)| *expected == "error");
    assert_eq!((child.wait().unwrap().success(), lines.recv().ok()), (!has_errors, None));
}

#[test]
fn each_sentence_is_answered_in_step() {
    let words = "a B-X\nb O\n\nb O\n\n".repeat(3);
    assert_dialogue(
        &words,
        "",
        &[
            (b"\xff\nb\n\n", "error"),
            (b"a b c\nb\n\n", "error"),
            (b"a\nb\n\n", "B-X O"),
            (b"a\nb c d\na\n\n", "error"),
            (b"a\0b\n\n", "error"),
            (b"b\n\n", "O"),
        ],
    );
    assert_dialogue(&words, "--pinned", &[(b"a Z\n\n", "error"), (b"a O\n\n", "O")]);
    assert_dialogue(
        &words,
        "--text",
        &[(b"a\n", "B-X"), (b"\n", ""), (b"\xff\n", "error"), (b"a b\n", "B-X O")],
    );
    assert_dialogue(
        &words,
        "",
        &[
            (b"{\"tokens\": [\"a\"]}\n", "B-X"),
            (b"{\"tok\n", "error"),
            (b"{}\n", "error"),
            (b"{\"text\": \"a b\"}\n", "B-X O"),
        ],
    );
    assert_dialogue(
        &"A\tw=a\nB\tw=b\n\n".repeat(3),
        "",
        &[(b"_\tw=a:z\n_\tw=b\n\n", "error"), (b"_\tw=a\n\n", "A")],
    );
    assert_dialogue(
        "1 qid:1 1:1\n2 qid:1 2:1\n",
        "",
        &[(b"1 qid:1 x\n1 qid:1 1:1\n\n", "error"), (b"1 qid:1 1:1\n1 qid:1 2:1\n\n", "1 2")],
    );
    assert_dialogue(
        "sent,word,tag\n1,a,B-X\n1,b,O\n2,b,O\n",
        "",
        &[(b"sent,word\n1,a\n1,b\n\n", "B-X O"), (b"2,a,c\n2,b\n\n", "error"), (b"3,b\n\n", "O")],
    );
}

#[test]
fn so_is_each_row() {
    let table = format!("x,y,class\n{}", "0.5,a,low\n9.5,a,high\n".repeat(4));
    assert_dialogue(
        &table,
        "",
        &[
            (b"y,x\na,9\n", "high"),
            (b"a,nine\n", "error"),
            (b"\"a,1\n", "error"),
            (b"a,1\n", "low"),
        ],
    );
    assert_dialogue(&table, "", &[(b"Title\n\nx;y\n0,5;a\n", "low"), (b"9,125;a\n", "high")]);
    assert_dialogue(
        &table["x,y,class\n".len()..],
        "",
        &[(b"9,a\n", "high"), (b"9\n", "error"), (b"0,a\n", "low")],
    );
    assert_dialogue(
        "1 1:1\n2 2:1\n",
        "",
        &[(b"2:1\n", "2"), (b"2:1 1:1\n", "error"), (b"1:1\n", "1")],
    );
}

#[test]
fn without_json_an_error_takes_its_requests_place() {
    let shell = Shell::new();
    shell.learn("a B-X\nb O\n", "");
    shell.write("new", "a\n\nb c d\n\nb\n\n");
    let answers =
        Vec::from_iter(shell.run("predict m new --flush", 1).0.split("\n\n").map(String::from));
    assert_eq!(
        (&*answers[0], &answers[1][..15], &*answers[2]),
        ("a\tB-X", "# error: new:3:", "b\tO")
    );
}

#[test]
fn running_text_and_plain_words_are_no_columns() {
    let shell = Shell::new();
    for training in ["Oslo B-LOC\nsleeps O\n", "Oslo\tB-LOC\nsleeps\tO\n"] {
        shell.learn(training, "");
        for text in ["Oslo sleeps\n", "Oslo sleeps well\nIt is late\n"] {
            shell.write("new", text);
            assert_says(shell.run("predict m new", 1).1, "--text");
        }
        shell.write("new", "Oslo NNP\nsleeps VBZ\n");
        assert_eq!(
            shell.answers("predict m new")[0]["entities"],
            json!([{"start": 0, "end": 1, "type": "LOC"}])
        );
    }
    shell.learn("A\tw=Oslo\nB\tw=sleeps\n", "");
    for text in ["Oslo\nsleeps\n", "Oslo\tNNP\nsleeps\tVBZ\n"] {
        shell.write("new", text);
        assert_says(shell.run("predict m new", 1).1, "plain words");
    }
    shell.write("new", "Oslo\tw=Oslo\nrain\tw=rain\n");
    shell.run("predict m new", 0);
}

#[test]
fn vectors_that_match_few_words_are_doubted() {
    let shell = Shell::new();
    shell.write("vectors", "Windows 7 0.5 0.1\na 0.1 0.2\nRoute 66 0.3 0.4\n");
    let text = "Windows 7\tB-X\nb\tO\n\nc\tO\nd\tO\n";
    assert_says(&shell.check(text, "--vectors vectors")["warnings"], "only 25.0% of the tokens");
    assert_says(shell.features(text, "--vectors vectors"), "vector[0]:0.5");
}

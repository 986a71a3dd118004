//! Which file is this, and which of its columns is which?

use serde_json::json;

use super::{assert_says, bare, columns, sample};
use crate::shell::{Shell, number};

fn clean(shell: &Shell) -> String {
    shell.features(&columns(&sample(30, 1), bare, |_, word, tag| format!("{word} {tag}")), "")
}

#[test]
fn the_column_of_chunk_tags_is_the_label() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let first = columns(&sentences, bare, |_, word, tag| format!("{tag}\t{word}"));
    let middle =
        columns(&sentences, bare, |at, word, tag| format!("{word} {tag} {}", ["+", "-"][at % 2]));
    for text in [&first, &middle] {
        assert_eq!(shell.features(text, ""), clean(&shell));
        assert_says(&shell.check(text, "")["warnings"], "--label-column");
    }
    assert_eq!(shell.check(&middle, "--label-column 3")["labels"], 2);
    let two = columns(&sentences, bare, |_, word, tag| format!("{word} {tag} {tag} +"));
    assert_says(shell.refusal(&two, ""), "--label-column");
}

#[test]
fn the_last_column_stays_the_label_where_its_entities_are_rare() {
    let text = "a B-NP O\nb I-NP O\n\n".repeat(400) + "c B-NP B-LOC\n";
    assert!(Shell::new().features(&text, "").lines().any(|line| line.starts_with("B-LOC\t")));
}

#[test]
fn labels_that_hardly_repeat_are_refused() {
    let text =
        columns(&sample(30, 1), bare, |at, word, _| format!("{}\t{word}", ["N", "V"][at % 2]));
    assert_says(Shell::new().refusal(&text, ""), "--label-column");
}

#[test]
fn an_index_is_no_word() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    for start in [0, 1] {
        let text =
            columns(&sentences, bare, |at, word, tag| format!("{} {word} {tag}", at - start));
        assert_eq!(shell.features(&text, ""), clean(&shell));
    }
    assert_says(shell.features("1 CD B-X\n3 CD O\n\n", ""), "w[0]=3");
}

#[test]
fn comments_are_skipped_and_come_back() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let plain = |_, word: &str, tag: &str| format!("{word} {tag}");
    for (text, options) in [
        (columns(&sentences, |number| format!("# doc{number}\n"), plain), ""),
        (columns(&sentences, |number| format!("###MEDLINE:{number}\n\n"), plain), ""),
        (
            columns(
                &sentences,
                |_| "#\tsrc\t[1]\n".into(),
                |at, word, tag| format!("{at}\t{word}\t{tag}\tO"),
            ),
            "",
        ),
        (
            columns(
                &sentences,
                |number| format!("# sent_id = {number}\n# text = a, b\n"),
                |at, word, tag| format!("{at}\t{word}\t{tag}\t-\t-"),
            ),
            "",
        ),
        (
            columns(
                &sentences,
                |number| format!("# id s{number}\tlang=en\n"),
                |_, word, tag| format!("_ _ {word} {tag}"),
            ),
            "--word-column 3",
        ),
    ] {
        assert_eq!(shell.features(&text, options), clean(&shell), "{text}");
        shell.learn(&text, options);
        let tagged = shell.run("predict m data", 0).0;
        let comments = |text: &str| {
            Vec::from_iter(text.lines().filter(|line| line.starts_with('#')).map(String::from))
        };
        assert_eq!(comments(&tagged), comments(&text));
        assert!(number(&shell.json("eval m data"), "f1") > 0.9);
    }
    let others = "# doc1\na N\n\n# doc2\nb V\n\n# N\nc V\n\n";
    assert_eq!(shell.check(others, "")["items"], 4);
}

#[test]
fn a_real_hash_stays_a_token() {
    let shell = Shell::new();
    for text in [
        "#rust B-TOPIC\nis O\n# O\n\n",
        "# O\na B-X\nb O\n\n",
        "# #\n5 CD\nis VBZ\n\n",
        "# SYM\n5 CD\nis VBZ\n\n",
    ] {
        assert_eq!(shell.check(&text.repeat(3), "")["items"], 9, "{text}");
    }
    assert_says(shell.refusal("a O\n\n#rust\nis O\n", ""), "data:3: found 1 column");
}

#[test]
fn the_kin_of_conllu_are_read() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let usual = |at, word: &str, tag: &str| format!("{at}\t{word}\t_\t{tag}\t_\t_\t0\troot\t_\t_");
    let declared =
        |number| if number == 0 { "# global.columns = ID FORM NE\n".into() } else { String::new() };
    let predicates = |at, word: &str, tag: &str| {
        format!("{at}\t{word}\t_\t_\t{tag}\t_\t_\t_\t0\t0\tROOT\tROOT\t_\t_")
    };
    let ragged = columns(&sentences[..9].to_vec(), bare, predicates)
        + &columns(&sentences[9..].to_vec(), bare, |at, word, tag| {
            predicates(at, word, tag) + "\tA0\t_"
        });
    for text in [
        columns(&sentences, |number| format!("#sent_id={number}\n"), usual),
        columns(&sentences, declared, |at, word, tag| format!("{at}\t{word}\t{tag}")),
        ragged,
    ] {
        assert_eq!(shell.features(&text, ""), clean(&shell), "{text}");
        shell.learn(&text, "");
        assert!(number(&shell.json("eval m data"), "f1") > 0.9);
        assert_eq!(shell.run("predict m data --fill", 0).0.lines().count(), text.lines().count());
    }
}

#[test]
fn a_key_of_misc_can_be_the_label() {
    let shell = Shell::new();
    let misc = |at: usize, tag: &str| match (at.is_multiple_of(3), tag) {
        (true, "O") => "SpaceAfter=No".into(),
        (false, "O") => "_".into(),
        (true, _) => format!("SpaceAfter=No|name={tag}"),
        (false, _) => format!("name={tag}"),
    };
    let text = columns(&sample(30, 1), bare, |at, word, tag| {
        format!("{at}\t{word}\t_\tX\t_\t_\t0\troot\t_\t{}", misc(at, tag))
    });
    assert_eq!(shell.features(&text, "--label-column misc.name"), clean(&shell));
    assert_says(&shell.check(&text, "--label-column misc")["warnings"], "misc.name");
    shell.learn(&text, "--label-column misc.name");
    assert_eq!(shell.run("predict m data --fill", 0).0, text);
    shell.run("train data -o again --init m", 0);
    assert_eq!(shell.json("eval again data")["f1"], 1.0);
}

#[test]
fn whatever_features_are_written_are_read_back() {
    let shell = Shell::new();
    let text = columns(&sample(30, 1), bare, |at, word, _| {
        format!("{word} T{at} {}", ["N", "V", ":"][word.len() % 3])
    });
    for template in ["U0:%x[0,0]\nU1:%x[0,1]\nB\n", "U%x[0,0]\nB\n"] {
        shell.write("template", template);
        let direct = shell.check(&text, "--template template");
        let written = shell.check(&shell.features(&text, "--template template"), "");
        assert_eq!(written["format"], "crfsuite");
        for key in ["items", "labels", "attributes"] {
            assert_eq!(written[key], direct[key], "{template}");
        }
    }
}

#[test]
fn a_colon_is_a_label_in_crfsuites_format() {
    let shell = Shell::new();
    shell.learn(&":\tw=x\nnmod:poss\tw=y\n\n".repeat(5), "");
    assert_eq!(shell.answers("predict m data")[0]["labels"], json!([":", "nmod:poss"]));
    assert_says(shell.refusal("A:2\tw=x\n", "--format crfsuite"), "bare colon");
}

#[test]
fn the_header_of_extreme_classification_is_no_row() {
    let (shell, rows) = (Shell::new(), "0,1 0:1 2:1\n1 1:1\n 3:1\n");
    assert_eq!(shell.features(&format!("3 4 2\n{rows}"), ""), shell.features(rows, ""));
    let found = shell.check(&format!("9 4 2\n{rows}"), "");
    assert_eq!(found["task"], "multilabel");
    assert_says(&found["warnings"], "promises 9 rows");
}

#[test]
fn sentences_of_one_token_or_without_end_are_doubted() {
    let shell = Shell::new();
    assert_says(
        &shell.check(&"Le B-LOC\r\r\nHavre I-LOC\r\r\n".repeat(5), "")["warnings"],
        "one token",
    );
    let unbroken = shell.check(&"Le\tDET\nHavre\tPROPN\n".repeat(99), "");
    assert_eq!((&unbroken["task"], &unbroken["items"]), (&json!("sequence"), &json!(198)));
    assert_says(&unbroken["warnings"], "one sequence");
    assert_eq!(shell.json("check train")["warnings"], json!([]));
}

#[test]
fn a_text_without_breaks_takes_no_more_passes_for_being_longer() {
    let shell = Shell::new();
    shell.write("template", "U:%x[0,0]\nU1:%x[-1,0]\nB\nB1:%x[0,0]\n");
    for options in ["", " --template template"] {
        let passes = [150, 1200].map(|sentences| {
            shell.write(
                "data",
                structmin::data::generated_sample(sentences, 1).replace("\n\n", "\n"),
            );
            let trained = shell.json(&format!("train data -o m{options}"));
            assert_says(&trained["warnings"], "as examples of 50");
            number(&trained, "oracle_passes")
        });
        assert!(passes[1] <= passes[0], "{passes:?}");
        assert!(number(&shell.json("eval m test"), "f1") > 0.8);
    }
    assert_eq!(shell.json("train data -o m --raw-features --passes 2")["examples"], 1);
}

#[test]
fn a_token_may_be_a_space() {
    let shell = Shell::new();
    for text in ["Oslo B-LOC\n  O\nsleeps O\n", "Oslo\tB-LOC\n \tO\nsleeps\tO\n"] {
        assert_says(shell.features(text, "").lines().nth(1).unwrap(), "w[0]= \t");
    }
    assert_says(shell.refusal("Oslo B-LOC\n  sleeps\n", ""), "is a space");
}

#[test]
fn check_counts_and_saves_nothing() {
    let shell = Shell::new();
    let found = shell.check("a B-X\nb O\n\nc O\n", "");
    for (key, value) in [
        ("format", json!("conll")),
        ("task", json!("sequence")),
        ("examples", json!(2)),
        ("items", json!(3)),
        ("labels", json!(2)),
    ] {
        assert_eq!(found[key], value);
    }
    assert_says(shell.run("check data", 0).0, "2 sequence examples");
    assert_eq!(std::fs::read_dir(shell.path("")).unwrap().count(), 3);
}

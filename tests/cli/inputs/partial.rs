//! Sentences in which some tokens have no label.

use rand::Rng;

use super::{assert_says, bare, columns, sample};
use crate::shell::{Shell, generator, number};

/// Generated sentences with about 60% of their tags replaced by `marks` in turn, and how many that is.
fn hidden(marks: &[&str], rename: fn(&str) -> String) -> (String, usize) {
    let (mut sentences, mut random, mut count) = (sample(150, 1), generator(1), 0);
    for sentence in &mut sentences {
        let kept = random.random_range(0..sentence.len());
        for (t, (_, tag)) in sentence.iter_mut().enumerate() {
            let is_hidden = t != kept && random.random_bool(0.7);
            *tag = if is_hidden { marks[count % marks.len()].into() } else { rename(tag) };
            count += usize::from(is_hidden);
        }
    }
    (columns(&sentences, bare, |_, word, tag| format!("{word} {tag}")), count)
}

#[test]
fn a_tagger_learns_from_the_labels_that_are_there() {
    let (shell, (text, count)) = (Shell::new(), hidden(&["?", "_"], str::to_owned));
    let found = shell.check(&text, "");
    assert_eq!((&found["unlabelled"], &found["examples"]), (&count.into(), &150.into()));
    assert_eq!(found["scheme"], shell.json("check train")["scheme"]);
    // About as many labels, in whole sentences.
    shell.write("whole", structmin::data::generated_sample(60, 1));
    shell.run("train whole -o m", 0);
    let reference = number(&shell.json("eval m test"), "accuracy");
    for options in [
        "",
        "--loss hinge",
        "--solver lbfgs",
        "--solver lbfgs --l1 1e-4",
        "--pairs seen --l1 1e-4",
        "--dev test",
        "--folds 2",
        "--init m",
    ] {
        let trained = shell.json(format!("train data -o m {options}").trim_end());
        assert!(trained["lower_bound"].is_null() && trained["examples"] == 150, "{trained}");
        assert_eq!(trained["loss"], if options == "--loss hinge" { "hinge" } else { "log" });
        let accuracy = number(&shell.json("eval m test"), "accuracy");
        assert!(accuracy > reference - 0.03, "{options}: {accuracy} against {reference}");
    }
}

#[test]
fn such_a_run_resumes() {
    let shell = Shell::new();
    shell.learn(&hidden(&["?"], str::to_owned).0, "--passes 21");
    shell.run("train data -o resumed --lambda 0.01 --passes 9 --checkpoint run", 0);
    shell.run("train data -o resumed --lambda 0.01 --passes 21 --checkpoint run --resume", 0);
    assert!(shell.read("m") == shell.read("resumed"));
}

#[test]
fn beside_other_labels_a_mark_must_be_clear_or_named() {
    let (shell, plain) = (Shell::new(), |tag: &str| tag.replace('-', "").to_lowercase());
    for (mark, options, is_hidden) in [
        ("?", "", true),
        ("?", "--unlabelled=", false),
        ("_", "", true),
        ("-100", "", true),
        ("UNK", "", false),
        ("UNK", "--unlabelled UNK", true),
    ] {
        let (text, count) = hidden(&[mark], plain);
        assert_eq!(
            shell.check(&text, options)["unlabelled"],
            count * usize::from(is_hidden),
            "{mark} {options}"
        );
    }
    // A label that follows the words is one, whatever its name.
    for tag in ["O", "B-LOC"] {
        let rename = |_, word: &str, own: &str| {
            format!("{word} {}", if own == tag { "_".into() } else { plain(own) })
        };
        assert_eq!(shell.check(&columns(&sample(150, 1), bare, rename), "")["unlabelled"], 0);
    }
    let rare = format!("a ?\nb X\n\n{}", "a Y\nb X\n\n".repeat(9));
    assert_says(&shell.check(&rare, "")["warnings"], "pass --unlabelled '?'");
    assert_says(&shell.check(&hidden(&["?"], plain).0, "")["warnings"], "If it is a label");
    assert_eq!(shell.check(&"well ,\nwhy ?\n\nso NONE\n\n".repeat(5), "")["labels"], 3);
    let conllu = "1\ta\ta\tDET\t_\t_\t2\tdet\t_\t_\n2\tb\tb\t_\t_\tCase=Nom\t0\troot\t_\t_\n\n";
    assert_eq!(shell.check(conllu, "")["unlabelled"], 1);
    assert_eq!(shell.check(conllu, "--label-column FEATS")["unlabelled"], 0);
}

#[test]
fn what_cannot_be_learned_is_named() {
    let shell = Shell::new();
    assert_says(
        &shell.check(&"Oslo B-LOC\nsleeps ?\n\n".repeat(5), "")["warnings"],
        "entities everywhere",
    );
    assert_says(
        shell.run("train data -o m --loss l2", 1).1,
        "every sentence has unlabelled tokens: only the log loss",
    );
    assert_says(shell.refusal("a ?\nb ?\n\n", ""), "no token has a label");
    assert_says(shell.refusal("x,y\n1,a\n2,b\n", "--unlabelled a"), "these are rows");
}

#[test]
fn solvers_are_compared_on_the_same_sentences() {
    let shell = Shell::new();
    shell.write("data", [shell.read("train"), b"Oslo ?\nsleeps O\n\n".to_vec()].concat());
    let (compared, whole) =
        (shell.json("compare data --passes 6"), shell.json("compare train --passes 6"));
    for (run, same) in
        compared["runs"].as_array().unwrap().iter().zip(whole["runs"].as_array().unwrap())
    {
        assert_eq!((&run["examples"], &run["lambda"]), (&same["examples"], &same["lambda"]));
    }
    assert_says(shell.run("compare data --passes 6", 0).1, "were left out");
}

#[test]
fn a_named_mark_holds_for_the_dev_set_too() {
    let shell = Shell::new();
    let [usual, named] = ["?", "UNK"].map(|mark| {
        let text = hidden(&[mark], str::to_owned).0;
        shell.write("dev", [text.as_bytes(), &shell.read("test")].concat());
        shell.learn(&text, &format!("--unlabelled {mark} --dev dev"));
        (shell.run("inspect m --weights", 0).0, shell.json("eval m dev"))
    });
    assert!(usual == named);
}

#[test]
fn a_test_scores_the_tokens_that_training_would_learn_from() {
    let (shell, plain) = (Shell::new(), |tag: &str| tag.replace('-', "").to_lowercase());
    for (mark, options) in [("_", ""), ("?", ""), ("UNK", "--unlabelled UNK")] {
        let (text, count) = hidden(&[mark], plain);
        shell.learn(&text, options);
        let (result, tokens) =
            (shell.json("eval m data"), text.lines().filter(|own| !own.is_empty()));
        assert_eq!(result["items"], tokens.count() - count);
        assert!(number(&result, "accuracy") > 0.97, "{result}");
        assert_eq!(result["unseen_labels"], serde_json::json!({}));
    }
}

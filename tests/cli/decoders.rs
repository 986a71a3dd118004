//! Which decoder a model keeps, and `--decode`.

use rand::Rng;
use serde_json::Value;

use crate::shell::{Shell, generator, number};

/// `Jordan` is an entity two times in five, so the best output never finds one. The word that
/// tells the sentences apart is too far from it to be a feature.
fn ambiguous(sentences: usize, seed: u64) -> String {
    let mut random = generator(seed);
    String::from_iter((0..sentences).map(|_| {
        let tag = if random.random_bool(0.4) { "B-LOC" } else { "O" };
        sentence(random.random_range(0..10_000), tag)
    }))
}

fn sentence(number: usize, tag: &str) -> String {
    format!("w{number} O\nhas O\nnot O\nseen O\nJordan {tag}\n\n")
}

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("unsure", ambiguous(600, 1));
    shell.write("dev", ambiguous(300, 2) + &sentence(1, "B-NEW"));
    shell.write("new", ambiguous(300, 3));
    shell
}

const LOG: &str = "--loss log --lambda 0.05";

fn decoding(json: &Value) -> [&Value; 2] {
    [&json["decoder"], &json["threshold"]]
}

#[test]
fn the_least_risk_is_kept_only_where_it_is_clearly_better() {
    let shell = shell();
    for options in ["", " --dev dev"] {
        let trained = shell.json(&format!("train unsure -o m {LOG}{options}"));
        assert_eq!(trained["decoder"], "risk", "{trained}");
        assert!(trained["warnings"].to_string().contains("under the best decoder"), "{trained}");
        // Tagging every `Jordan` has a precision of 0.4, and so an F1 of 4/7.
        assert!((number(&trained, "threshold") - 2.0 / 7.0).abs() < 0.04, "{trained}");
        assert_eq!(decoding(&shell.json("inspect m")), decoding(&trained));
        assert!(shell.run("inspect m", 0).0.contains("keeps the risk decoder"));
        let f1 = |options: &str| number(&shell.json(&format!("eval m new{options}")), "f1");
        assert!(f1("") > 0.5 && f1("") == f1(" --decode risk") && f1(" --decode best") < 0.1);
        shell.write("tagged", shell.run("predict m new", 0).0);
        assert_eq!(number(&shell.json("score tagged"), "f1"), f1(""));
        assert_ne!(shell.run("predict m new --decode best", 0).0.as_bytes(), shell.read("tagged"));
        assert_eq!(shell.json(&format!("train train -o m {LOG}"))["decoder"], "best");
    }
    assert!(shell.run("predict m new --decode mean", 2).1.contains("best, risk"));
}

#[test]
fn reported_scores_are_those_of_the_kept_decoder() {
    let shell = shell();
    let trained = shell.json(&format!("train unsure -o m {LOG} --dev dev --folds 3"));
    let tested = shell.json("eval m dev --confidence");
    assert_eq!(
        [&trained["dev"]["score"], &tested["calibration_error"]],
        [&tested["f1"], &trained["dev"]["calibration_error_after"]]
    );
    for decoder in ["best", "risk"] {
        let f1 = number(&shell.json(&format!("eval m dev --decode {decoder}")), "f1");
        assert!((number(&trained["decoders"], decoder) - f1).abs() < 1e-12);
    }
    assert!(number(&trained["folds"], "mean") > 0.5, "{trained}");
}

#[test]
fn the_decoder_outlasts_pruning_continuing_resuming_and_a_new_temperature() {
    let shell = shell();
    let train = format!("train unsure -o m {LOG} --checkpoint run");
    let trained = shell.json(&train);
    assert_eq!(decoding(&shell.json(&format!("{train} --resume"))), decoding(&trained));
    assert_eq!(decoding(&shell.json("train unsure -o next --init m")), decoding(&trained));
    shell.json("prune m -o small --keep 20");
    assert_eq!(decoding(&shell.json("inspect small")), decoding(&trained));

    // Here `Jordan` is seldom an entity, so less F1 can be attained.
    shell.write("rare", ambiguous(100, 4) + &sentence(1, "O").repeat(300));
    let fit = shell.json("fit-confidence m rare");
    let refitted = shell.json("inspect m");
    assert!(refitted["decoder"] == "risk" && number(&refitted, "threshold") < 0.2, "{refitted}");
    assert_eq!(
        fit["calibration_error_after"],
        shell.json("eval m rare --confidence")["calibration_error"]
    );
}

#[test]
fn the_least_risk_warns_of_scores_that_are_no_probabilities() {
    let shell = Shell::new();
    shell.json("train train -o m --loss hinge --no-search");
    assert!(shell.run("eval m test --decode risk", 0).1.contains("not calibrated"));
    assert_eq!(shell.run("eval m test --decode best", 0).1, "");
}

#[test]
fn sets_keep_the_best_output_where_a_higher_f1_costs_more_wrong_labels() {
    let (shell, mut random) = (Shell::new(), generator(5));
    let rows = (0..400).map(|row| {
        let set = ["1", "2", "3"].into_iter().filter(|_| random.random_bool(0.35));
        format!("{} 1:{row}\n", Vec::from_iter(set).join(","))
    });
    shell.write("sets.svm", String::from_iter(rows));
    let trained = shell.json(&format!("train sets.svm -o m {LOG}"));
    let scores = &trained["decoders"];
    assert!(number(scores, "risk") > number(scores, "best") + 0.2, "{trained}");
    assert_eq!([&trained["decoder"], &scores["worse_by"]], ["best", "hamming_loss"]);
}

#[test]
fn solvers_agree_on_the_projection_loss_and_on_the_hinge_under_its_smoothing() {
    let shell = Shell::new();
    shell.write("small", ambiguous(12, 1));
    let smoothed = "--smoothing projection --top-k 30";
    for (loss, other) in [("projection", "--solver svrg"), ("hinge", smoothed)] {
        let train = format!("train small -o m --loss {loss} --lambda 0.5 --tol 0.02");
        let (dual, other) = (shell.json(&train), shell.json(&format!("{train} {other}")));
        assert_eq!(
            [&dual["solver"], &dual["stop"], &other["stop"]],
            ["dual", "converged", "converged"]
        );
        for (low, high) in [(&dual, &other), (&other, &dual)] {
            assert!(number(low, "lower_bound") <= number(high, "objective"), "{loss}");
        }
    }
}

#[test]
fn a_tagger_under_the_projection_loss_is_saved_validated_and_continued() {
    let shell = Shell::new();
    let trained = shell.json("train train -o m --loss projection --lambda 0.01 --folds 2");
    assert!(number(&trained["folds"], "mean") > 0.7, "{trained}");
    assert!(!shell.json("inspect m")["transitions"].as_array().unwrap().is_empty());
    shell.write("more", structmin::data::generated_sample(10, 3));
    shell.json("train more -o next --init m --loss projection");
    for line in ["eval m test", "eval m test --decode risk", "eval next test"] {
        assert!(number(&shell.json(line), "f1") > 0.85, "{line}");
    }
    shell.json("train train -o plain");
    let refused = shell.run("train more -o next --init plain --loss projection", 1).1;
    assert!(refused.contains("cannot continue"), "{refused}");
}

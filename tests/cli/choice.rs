//! The choice of λ and the loss, cross-validation, and warnings about useless models.

use rand::Rng;

use crate::shell::{Shell, generator, number};

/// Each of 20 cues has its own class in 35% of the rows, and otherwise any.
fn without_majority(seed: u64, rows: usize) -> String {
    let mut random = generator(seed);
    String::from_iter((0..rows).map(|_| {
        let cue = random.random_range(0..20);
        let class = if random.random_bool(0.35) { cue } else { random.random_range(0..20) };
        format!("{class} {}:1\n", cue + 1)
    }))
}

/// Sequences whose labels follow one attribute with this chance, among others that are noise.
fn cued(seed: u64, sentences: usize, chance: f64, value: f64) -> String {
    let mut random = generator(seed);
    String::from_iter((0..5 * sentences).map(|token| {
        let cue = random.random_range(0..8);
        let label = if random.random_bool(chance) { cue } else { random.random_range(0..8) };
        let [first, second] = [0; 2].map(|_| random.random_range(0..400));
        let end = if token % 5 == 4 { "\n" } else { "" };
        format!("L{label}\tcue={cue}:{value}\ta={first}:{value}\tb={second}:{value}\n{end}")
    }))
}

#[test]
fn the_default_learns_classes_without_a_majority_and_the_hinge_is_warned_of() {
    let shell = Shell::new();
    shell.write("rows", without_majority(1, 1500));
    shell.write("new", without_majority(2, 1500));
    // The best possible is 0.35 + 0.65/20.
    for options in ["", " --no-search", " --passes 20"] {
        assert!(!shell.run(&format!("train rows -o m{options}"), 0).1.contains("warning"));
        assert!(number(&shell.json("eval m new"), "accuracy") > 0.35, "{options}");
    }
    let warnings = shell.run("train rows -o m --loss hinge --lambda 0.001 --quiet", 0).1;
    assert!(warnings.contains("not consistent") && warnings.contains("--loss log"), "{warnings}");
}

#[test]
fn so_does_a_tagger() {
    let shell = Shell::new();
    shell.write("noisy", cued(1, 400, 0.3, 1.0));
    shell.write("new", cued(2, 400, 0.3, 1.0));
    let trained = shell.json("train noisy -o m");
    assert!(
        trained["choice"]["trials"].as_array().unwrap().iter().any(|trial| trial["loss"] == "log")
    );
    // The best possible is 0.3 + 0.7/8.
    assert!(number(&shell.json("eval m new"), "accuracy") > 0.34);
}

#[test]
fn a_model_that_is_no_better_than_a_constant_is_reported() {
    let shell = Shell::new();
    shell.write("noise", cued(1, 100, 0.0, 1.0));
    shell.write("same", "1 1:1\n1 1:1\n2 1:1\n".repeat(20));
    for line in ["train noise -o m", "train same -o m", "train same -o m --loss log --lambda 0.1"] {
        let warnings = shell.json(line)["warnings"].to_string();
        assert!(warnings.contains("no better than a constant"), "{line}: {warnings}");
    }
    assert!(shell.json("train train -o m").get("warnings").is_none());
}

#[test]
fn the_choice_is_told_and_its_calls_are_counted() {
    let shell = Shell::new();
    let trained = shell.json("train train -o m");
    let (choice, lambda) = (&trained["choice"], number(&trained, "lambda"));
    assert!(
        choice["trials"].as_array().unwrap().iter().any(|trial| number(trial, "lambda") == lambda)
    );
    assert!(number(choice, "oracle_passes") > 2.0);
    assert!(number(&trained, "oracle_passes") >= number(choice, "oracle_passes") + 1.0);
    assert!(
        shell
            .run("train train -o again --threads 1", 0)
            .1
            .contains(choice["reason"].as_str().unwrap())
    );
    assert_eq!(shell.read("m"), shell.read("again"));

    // The warm start leads to the optimum of the problem that it names.
    let warm = shell.json("train train -o m --loss hinge --tol 1e-5");
    let cold = shell.json(&format!(
        "train train -o m --solver dual --passes 1e4 --lambda {} --tol 1e-5",
        warm["lambda"]
    ));
    assert!(cold.get("choice").is_none());
    assert!((number(&warm, "objective") / number(&cold, "objective") - 1.0).abs() < 2e-5);
}

#[test]
fn the_unit_of_the_features_changes_nothing() {
    let shell = Shell::new();
    let accuracy = |value| {
        shell.write("data", cued(1, 150, 0.8, value));
        shell.write("new", cued(2, 150, 0.8, value));
        shell.json("train data -o m");
        number(&shell.json("eval m new"), "accuracy")
    };
    let plain = accuracy(1.0);
    assert!(plain > 0.78);
    for value in [1e-4, 1e4] {
        assert!((accuracy(value) - plain).abs() < 0.01, "{value}");
    }
}

#[test]
fn cross_validation_scores_what_was_not_trained_on() {
    let shell = Shell::new();
    // Each row can be learned by heart from its own attribute, and a quarter of the cues lie.
    let row = |row: usize| {
        format!("{} {}:1 {}:3\n", (row + usize::from(row % 8 < 2)) % 2, 1 + row % 2, row + 3)
    };
    shell.write("rows", String::from_iter((0..200).map(row)));
    let folds = &shell.json("train rows -o m --folds 4 --lambda 1e-4")["folds"];
    assert_eq!(number(&shell.json("eval m rows"), "accuracy"), 1.0);
    assert_eq!(
        (folds["metric"].as_str(), folds["scores"].as_array().unwrap().len()),
        (Some("accuracy"), 4)
    );
    assert!((number(folds, "mean") - 0.75).abs() < 1e-9, "{folds}");
    assert!(shell.run("train rows -o m --folds 201", 1).1.contains("folds"));
}

#[test]
fn a_resumed_run_keeps_its_choice() {
    let shell = Shell::new();
    let first = shell.json("train train -o m --checkpoint c");
    let resumed = shell.json("train train -o again --checkpoint c --resume");
    assert_eq!((&first["choice"], &first["lambda"]), (&resumed["choice"], &resumed["lambda"]));
    assert_eq!(shell.read("m"), shell.read("again"));
    let closer = shell.json("train train -o m --checkpoint c --resume --tol 1e-3");
    assert!(number(&closer, "lower_bound") >= 0.999 * number(&closer, "objective"));
    assert!(number(&closer, "objective") >= number(&first, "lower_bound"));
}

#[test]
fn the_printed_lambda_gives_the_same_problem() {
    let shell = Shell::new();
    // One sequence is cut, and all values are scaled.
    shell.write("data", cued(1, 60, 0.8, 50.0) + &cued(2, 220, 0.8, 50.0).replace("\n\n", "\n"));
    let first = shell.json("train data -o m --tol 1e-4");
    let reason = first["choice"]["reason"].as_str().unwrap();
    let printed = reason.split_once("lambda = ").unwrap().1.split(',').next().unwrap();
    let again = shell.json(&format!("train data -o m --tol 1e-4 --lambda {printed}"));
    for key in ["loss", "lambda", "examples"] {
        assert_eq!(first[key], again[key], "{key}");
    }
    assert!((number(&first, "objective") / number(&again, "objective") - 1.0).abs() < 2e-4);
    let raw = shell.json("train data -o m --raw-features --loss log --lambda 1 --tol 0.1");
    assert!(raw["examples"] == 61 && raw.get("choice").is_none(), "{raw}");
}

#[test]
fn copies_are_not_tested_on_each_other() {
    let shell = Shell::new();
    let mut random = generator(1);
    let rows = (0..200).map(|row| {
        let cue = random.random_range(1..=2);
        let class = if random.random_bool(0.75) { cue } else { 3 - cue };
        format!("{class} {cue}:1 {}:1 {}:1\n", 3 + 2 * row, 4 + 2 * row)
    });
    // Each example can be learned by heart.
    for (text, examples) in [(String::from_iter(rows), 200), (cued(1, 60, 0.7, 1.0), 60)] {
        shell.write("once", &text);
        shell.write("twice", text.repeat(2));
        let [once, twice] =
            ["once", "twice"].map(|name| shell.json(&format!("train {name} -o m --folds 3")));
        assert!((number(&once["folds"], "mean") - number(&twice["folds"], "mean")).abs() < 0.03);
        assert!(number(&twice["folds"], "mean") < 0.8);
        let remarks = shell.json("check twice")["remarks"].to_string();
        assert!(remarks.contains(&format!("{examples} of {} examples are copies", 2 * examples)));
    }
    shell.write("few", cued(1, 12, 0.7, 1.0).repeat(2));
    assert!(
        shell.json("check few")["remarks"].to_string().contains("12 of 24 examples are copies")
    );
    let shifted = (2..40).map(|value| format!("1,{value},x\n{value},0,y\n"));
    shell.write("rows", format!("a,b,label\n{}", String::from_iter(shifted)));
    assert!(!shell.json("check rows")["remarks"].to_string().contains("copies"));
    // Rows that are equal by chance are none.
    shell.write("rows", without_majority(1, 500));
    assert!(!shell.json("check rows")["remarks"].to_string().contains("copies"));
}

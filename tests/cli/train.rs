//! `demo` and `train`

use crate::shell::{Shell, number};

#[test]
fn the_demo_shows_tagged_text_and_says_that_its_sample_is_generated() {
    let (out, _) = Shell::new().run("demo", 0);
    assert!(out.contains("generated") && out.contains("[Port Isk]LOC"), "{out}");
}

#[test]
fn the_summary_has_every_field() {
    let summary = Shell::new().json("train train -o m --loss log --lambda 0.01 --tol 0.001");
    assert_eq!((number(&summary, "examples"), number(&summary, "labels")), (80.0, 7.0));
    assert_eq!((number(&summary, "lambda"), &summary["stop"]), (0.01, &"converged".into()));
    let (objective, bound) = (number(&summary, "objective"), number(&summary, "lower_bound"));
    assert!(bound <= objective && objective - bound <= 0.001 * objective);
    for key in ["weights", "oracle_passes", "seconds"] {
        assert!(number(&summary, key) > 0.0);
    }
}

#[test]
fn without_regularisation_there_is_no_bound() {
    let summary = Shell::new().json("train - -o m --lambda 0 --passes 7 < train");
    assert!(summary["lower_bound"].is_null() && summary["stop"] == "passes");
}

#[test]
fn malformed_data_leaves_the_model_untouched() {
    let shell = Shell::new();
    shell.write("m", "the old model");
    for (data, message) in [("a O\nb\n", "bad:2: found 1 column"), ("\n\n", "bad: there are no ex")]
    {
        shell.write("bad", data);
        let (out, err) = shell.run("train bad -o m", 1);
        assert!(out.is_empty() && err.contains(message), "{err}");
        assert_eq!(shell.read("m"), b"the old model");
    }
}

#[test]
fn paths_are_checked_before_training() {
    let shell = Shell::new();
    assert!(shell.run("train absent -o m", 1).1.starts_with("error: absent: "));
    assert!(shell.run("train train -o absent/m", 1).1.starts_with("error: absent/m: "));
    assert!(shell.run("train train -o ./train", 2).1.contains("would overwrite the data"));
}

#[test]
fn wrong_usage_exits_with_2() {
    let shell = Shell::new();
    for options in [
        "--loss squared",
        "--lambda -1",
        "--lambda nan",
        "--lambda 0 --tol 0.1",
        "--passes 0",
        "--mu 0",
        "--top-k 0",
        "--loss log --mu 2",
        "--loss log --solver dual",
        "--solver bcfw --lambda 0",
        "--solver dual --mu 1",
        "--resume",
        "--trace m",
        "--threads 0",
        "--encoding runes",
    ] {
        shell.run(&format!("train train -o m {options}"), 2);
        assert!(!shell.path("m").exists());
    }
}

#[test]
fn one_label_gives_a_warning_and_a_constant_model() {
    let shell = Shell::new();
    shell.write("one", "a X\nb X\n");
    shell.write("words", "c\n");
    assert!(shell.run("train one -o m --quiet", 0).1.contains("only one label"));
    assert_eq!(shell.run("predict m words", 0).0, "c\tX\n");
}

#[test]
fn any_budget_gives_a_useful_model() {
    let shell = Shell::new();
    let solvers = ["auto", "bcfw", "sgd", "pegasos", "casimir", "casimir-plain", "svrg", "lbfgs"];
    let runs = solvers.map(|solver| format!("--solver {solver}"));
    for options in
        runs.iter().map(String::as_str).chain(["--loss log", "--loss log --solver lbfgs"])
    {
        for passes in [1.0, 2.0, 3.0, 4.0] {
            let line = format!("train train -o m {options} --passes {passes}");
            assert!(number(&shell.json(&line), "oracle_passes") <= passes, "{line}");
            let accuracy = number(&shell.json("eval m test"), "accuracy");
            assert!(accuracy > 0.8, "{line}: {accuracy}");
        }
    }
}

//! Runs that store or keep only some of the weights.

use std::collections::HashSet;

use rand::Rng;

use crate::shell::{Shell, generator, number};

/// Enough labels and rare attributes that the dual solver stores only the weights in use.
fn many_labels() -> String {
    let mut random = generator(4);
    String::from_iter((0..600).map(|token| {
        let label = random.random_range(0..64);
        let rare =
            String::from_iter((0..30).map(|_| format!("\tr{}", random.random_range(0..100_000))));
        let [cue, other] = [label / 2, random.random_range(0..200)];
        format!(
            "L{label}\tbias\tcue{cue}\to{other}{rare}\n{}",
            if token % 4 == 3 { "\n" } else { "" }
        )
    }))
}

/// The attribute, previous label, label and value of each weight.
fn weights(shell: &Shell, model: &str) -> Vec<Vec<String>> {
    let lines = shell.run(&format!("inspect {model} --weights"), 0).0;
    lines.lines().map(|line| line.split('\t').map(String::from).collect()).collect()
}

#[test]
fn growing_rows_solve_the_same_problem_and_resume() {
    let shell = Shell::new();
    shell.write("data", many_labels());
    // A tiny λ₁ keeps the rare attributes from being merged into a few rows.
    let line = "train data --format crfsuite --lambda 1 --l1 1e-9";
    let grown = shell.json(&format!("{line} -o m --tol 1e-4"));
    let dense = shell.json(&format!("{line} -o dense --solver bcfw --tol 2e-2"));
    assert!(number(&grown, "weights") > 1e6 && grown["stop"] == "converged");
    assert!(number(&grown, "lower_bound") <= number(&dense, "objective"));
    assert!(number(&dense, "lower_bound") <= number(&grown, "objective"));
    // From that model all weights are stored, and its objective is computed anew.
    let again = shell.json(&format!("{line} -o again --init m --solver sgd --passes 1"));
    assert!(
        (number(&again, "objective") / number(&grown, "objective") - 1.0).abs() < 1e-9,
        "{again}"
    );

    shell.json(&format!("{line} -o whole --passes 9"));
    shell.json(&format!("{line} -o part --passes 5 --checkpoint c"));
    shell.json(&format!("{line} -o part --passes 9 --checkpoint c --resume --threads 1"));
    assert_eq!(shell.read("part"), shell.read("whole"));
}

#[test]
fn seen_pairs_are_the_only_weights_under_every_solver() {
    let shell = Shell::new();
    let text = shell.run("features train", 0).0;
    shell.write("data", &text);
    let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split('\t'))));
    let pairs = rows.iter().flat_map(|row| row[1..].iter().map(|attribute| [*attribute, row[0]]));
    let seen = HashSet::<_>::from_iter(pairs);
    for (loss, solvers) in [
        ("log", ["casimir", "lbfgs", "svrg", "sgd"]),
        ("hinge", ["dual", "bcfw", "casimir", "sgd"]),
    ] {
        let line = format!("train data -o m --loss {loss} --lambda 0.5");
        let all = number(&shell.json(&format!("{line} --tol 1e-3")), "objective");
        let best = number(&shell.json(&format!("{line} --pairs seen --tol 1e-3")), "objective");
        assert!(best > 1.01 * all);
        for solver in solvers {
            let run = shell.json(&format!("{line} --pairs seen --solver {solver} --passes 100"));
            assert!((0.999..1.05).contains(&(number(&run, "objective") / best)), "{solver}: {run}");
            for weight in weights(&shell, "m").iter().filter(|weight| weight[1].is_empty()) {
                assert!(seen.contains(&[&*weight[0], &*weight[2]]), "{solver}: {weight:?}");
            }
        }
    }
}

#[test]
fn the_penalty_has_its_closed_form_and_belongs_to_the_checkpoint() {
    let shell = Shell::new();
    // Weights ±t on `a` give the loss ln(1 + exp(−2t)), plus 2t·λ₁: least at 2t = ln(1/λ₁ − 1).
    // The other attribute is too rare to be worth its weights.
    shell.write("data", "A\ta\n\nB\ta:-1\n\n".repeat(10) + "A\ta\trare\n\n");
    for solver in ["casimir", "svrg", "lbfgs"] {
        let run = shell.json(&format!(
            "train data -o m --format crfsuite --raw-features --loss log --lambda 0 --l1 0.2 --tol 1e-6 --solver {solver}"
        ));
        assert_eq!(run["stop"], "converged", "{solver}");
        assert!(
            (number(&run, "objective") - (1.25f64.ln() + 0.2 * 4f64.ln())).abs() < 1e-6,
            "{run}"
        );
        assert!(weights(&shell, "m").iter().all(|weight| weight[0] == "a"), "{solver}");
    }
    shell.json("train train -o m --l1 0.01 --passes 5 --checkpoint c");
    shell.run("train train -o m --l1 0.02 --passes 9 --checkpoint c --resume", 1);
    shell.run("train train -o m --l1 -1", 2);
}

#[test]
fn the_penalty_thins_out_a_model_under_every_loss() {
    let shell = Shell::new();
    for loss in ["hinge", "l2", "entropy", "log"] {
        let [plain, thin] = ["0", "0.01"].map(|l1| {
            shell
                .json(&format!("train train -o m --loss {loss} --lambda 0.02 --l1 {l1} --tol 1e-3"))
        });
        assert_eq!(thin["stop"], "converged");
        assert!(
            3.0 * number(&thin, "nonzero_weights") < number(&plain, "nonzero_weights"),
            "{thin}"
        );
        assert!(number(&shell.json("eval m test"), "f1") > 0.85, "{loss}");
    }
}

//! `compare`, and the trace and plot of `train`

use serde_json::Value;

use crate::shell::{Shell, number};

#[test]
fn compare_gives_every_solver_the_same_problem_and_budget() {
    let shell = Shell::new();
    let result = shell.json("compare train --solvers sgd,bcfw,casimir,dual --passes 20 --mu 2");
    let runs = result["runs"].as_array().unwrap();
    assert!(runs.iter().map(|run| &run["solver"]).eq(["sgd", "bcfw", "casimir", "dual"].iter()));
    for run in runs {
        assert!((17.0..=20.0).contains(&number(run, "oracle_passes")));
        assert!(number(run, "objective") >= number(&result, "lower_bound"));
    }
    let alone = shell.json("train train -o m --solver bcfw --passes 20");
    assert_eq!(alone["objective"], runs[1]["objective"]);
    let svg = String::from_utf8(shell.read("compare.svg")).unwrap();
    assert!(svg.starts_with("<svg") && svg.contains("casimir"));
}

#[test]
fn compare_prints_a_table_of_the_main_solvers() {
    let (out, _) = Shell::new().run("compare train --loss log --passes 8 -o curves.svg", 0);
    let names: Vec<_> = out.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(names[..5], ["solver", "sgd", "lbfgs", "svrg", "casimir"]);
}

#[test]
fn compare_refuses_what_cannot_work_before_it_starts() {
    let shell = Shell::new();
    for options in
        ["--solvers sgd,dual --loss log", "--solvers sgd,bcfw --mu 1", "--solvers adam", "-o train"]
    {
        shell.run(&format!("compare train {options}"), 2);
    }
}

#[test]
fn a_trace_ends_at_the_summary() {
    let shell = Shell::new();
    let summary =
        shell.json("train train -o m --top-k 2 --tol 0.001 --trace trace --plot plot.svg");
    let trace = String::from_utf8(shell.read("trace")).unwrap();
    let last: Value = serde_json::from_str(trace.lines().last().unwrap()).unwrap();
    assert_eq!(number(&last, "iteration") + 1.0, trace.lines().count() as f64);
    assert_eq!(
        (&last["objective"], &last["lower_bound"]),
        (&summary["objective"], &summary["lower_bound"])
    );
    assert!(shell.read("plot.svg").starts_with(b"<svg"));

    let calls = &summary["oracle_calls"];
    let total = number(calls, "max") + number(calls, "top_k") + number(calls, "exp");
    assert_eq!(
        (total / 80.0, &summary["solver"]),
        (number(&summary, "oracle_passes"), &"dual".into())
    );
    assert_eq!(number(&summary, "capped_share"), number(calls, "capped") / number(calls, "top_k"));
}

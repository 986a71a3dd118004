//! `structmin calibrate`, and training on the quadratic surrogate.

use approx::assert_relative_eq;

use crate::shell::{Shell, number};

#[test]
fn a_matrix_and_a_basis_give_a_curve_in_the_order_asked() {
    let shell = Shell::new();
    shell.write("loss", "0,0.4,1,1\n0.4,0,1,1\n1,1,0,0.4\n1,1,0.4,0\n");
    shell.write("basis", "1,0\n1,0\n0,1\n0,1\n");
    let report = shell.json("calibrate --matrix loss --basis basis --eps 1,0.1,2,0 --plot p.svg");
    let curve = report["curve"].as_array().unwrap();
    assert_relative_eq!(number(&curve[0], "h"), 0.64 / 8.0, max_relative = 1e-7);
    assert!(curve[1]["h"] == 0.0 && curve[2]["h"].is_null() && curve[3]["eps"] == 0.0);
    assert!(curve.iter().all(|point| point["kind"] == "exact") && report["consistent"] == false);
    assert_relative_eq!(number(&report["level"], "value"), 0.2, max_relative = 1e-7);
    assert_relative_eq!(number(&report, "approximation_error"), 0.4, max_relative = 1e-7);
    assert!(
        number(&report["guarantee"], "samples") > 1e6 && shell.read("p.svg").starts_with(b"<svg")
    );
}

#[test]
fn the_verdict_uses_the_names_and_says_what_is_only_a_bound() {
    let shell = Shell::new();
    // The columns stand in another order than the rows.
    shell.write("loss", ";fox;cat;dog\ncat;1;0;1\ndog;1;1;0\nfox;0;1;1\n");
    let verdict = shell.run("calibrate --matrix loss --surrogate hinge", 0).0;
    assert!(
        verdict.contains("not consistent: its level is 0.5") && verdict.contains("`cat`"),
        "{verdict}"
    );
    assert_eq!(
        shell.json("calibrate --matrix loss --surrogate l2 --mu 0.1 --eps 0.25")["curve"][0]["kind"],
        "upper_bound"
    );
    assert!(shell.run("calibrate --loss ordinal:6 --surrogate hinge", 0).0.contains("no proof"));
    let verdict = shell.run("calibrate --loss hamming:10 --scores separable --excess 0.0005", 0).0;
    for text in [
        "is consistent",
        "approximation error is 0",
        "N* = 5.247e10",
        "population risk",
        "at most 0.2,",
    ] {
        assert!(verdict.contains(text), "{text}: {verdict}");
    }
    shell.write("nothing", "0,0\n0,0\n");
    for surrogate in ["quadratic", "hinge", "entropy", "log", "logistic"] {
        assert!(
            shell
                .run(&format!("calibrate --matrix nothing --surrogate {surrogate} --plot p"), 0)
                .0
                .contains("nothing to learn")
        );
    }
}

#[test]
fn bad_matrices_sizes_and_options_are_refused() {
    let shell = Shell::new();
    for (text, message) in [
        ("0,1\n-2,0\n", "loss:2: column 1"),
        ("0,inf\n1,0\n", "loss:1: column 2"),
        ("0,1\n1\n", "loss:2: found 1"),
    ] {
        shell.write("loss", text);
        assert!(shell.run("calibrate --matrix loss", 1).1.contains(message), "{message}");
    }
    assert!(shell.run("calibrate --loss ordinal:100000", 1).1.contains("closed forms"));
    for options in [
        "",
        " --loss hinge",
        " --loss hamming:2 --mu 1",
        " --loss hamming:2 --eps -1",
        " --matrix loss --plot loss",
    ] {
        shell.run(&format!("calibrate{options}"), 2);
    }
}

#[test]
fn the_quadratic_loss_learns_to_abstain() {
    let shell = Shell::new();
    shell.write("rows", "ham 1:1\nspam 2:1\nham 3:1\nspam 3:1\n".repeat(10));
    shell.write("costs", ",ham,spam\nham,0,1\nspam,1,0\nunsure,0.3,0.3\n");
    let report =
        shell.json("train rows -o m --loss quadratic --costs costs --lambda 1e-9 --tol 1e-6");
    // Half the rows are certain. On the others, two of the three residuals are ½.
    assert_relative_eq!(number(&report, "objective"), 0.5 * 0.5 / 6.0, max_relative = 1e-5);
    assert_relative_eq!(
        number(&shell.json("eval m rows"), "mean_cost"),
        0.15,
        max_relative = 1e-12
    );
    shell.write("signed", "+1 1:1\n-1 1:-1\n");
    shell.write("signed-costs", ",+1,-1\n+1,0,1\n-1,5,0\n");
    shell.run("train signed -o other --costs signed-costs", 0);
    shell.write("new", "1:1\n2:1\n3:1\n");
    assert_eq!(shell.run("predict m new", 0).0, "1:1\tham\n2:1\tspam\n3:1\tunsure\n");
}

#[test]
fn every_listed_bound_is_a_bound_on_h() {
    let report = Shell::new().json("calibrate --loss zero-one:4 --eps 0.5");
    let (point, h) = (&report["curve"][0], 0.5 * 0.5 / 16.0);
    assert_relative_eq!(number(point, "h"), h);
    for (name, bound) in point["bounds"].as_object().unwrap() {
        let bound = bound.as_f64().unwrap();
        assert!(if name == "theorem8" { bound >= h } else { bound <= h + 1e-15 }, "{name}");
    }
    assert_relative_eq!(number(&point["other_surrogates"], "ciliberto"), 0.5 * 0.5 / 2.0);
}

#[test]
fn the_decoder_decides_whether_a_loss_is_consistent() {
    let shell = Shell::new();
    for surrogate in ["log", "projection"] {
        let command = format!("calibrate --loss ordinal:3 --surrogate {surrogate} --eps 0.25");
        let (best, risk) = (shell.json(&command), shell.json(&format!("{command} --decode risk")));
        assert_relative_eq!(number(&best["level"], "value"), 1.0 / 6.0, max_relative = 1e-6);
        assert!(best["decode"] == "best" && risk["decode"] == "risk" && risk["consistent"] == true);
        assert!(risk["surrogate"] == surrogate && risk["curve"][0]["kind"] == "exact");
    }
    let large = "--loss hamming:100 --scores separable --surrogate projection --decode risk";
    let verdict = shell.run(&format!("calibrate {large} --excess 0.5"), 0).0;
    assert!(
        verdict.contains("least-risk decoding, the projection loss is consistent"),
        "{verdict}"
    );
    assert!(verdict.contains("at most 0.1,"), "{verdict}");
    let hinge = shell
        .run("calibrate --loss pairwise:3 --scores separable --surrogate hinge --eps 0.5", 0)
        .0;
    assert!(hinge.contains("its level is at least") && hinge.contains("Witness"), "{hinge}");

    // The scores are those of the true labels.
    shell.write("costs", ",ham,spam\nham,0,1\nspam,1,0\nunsure,0.3,0.3\n");
    shell.write("basis", ",a\nham,0\nspam,1\n");
    let command = "calibrate --matrix costs --surrogate log --eps 0.1";
    assert!(shell.run(command, 1).1.contains("least-risk decoding"));
    assert!(shell.run(&format!("{command} --decode risk"), 0).0.contains("free scores"));
    assert_eq!(shell.json(&format!("{command} --decode risk --basis basis"))["consistent"], true);
    shell.run(&format!("{command} --decode mode"), 2);
}

//! Probabilities of models that were trained with nothing set.

use rand::Rng;
use serde_json::Value;

use crate::shell::{Shell, generator, number};

/// Generated sentences, in which every tenth `O` has become the start of a place, at random.
fn noisy(sentences: usize, seed: u64) -> String {
    let (text, mut random) = (structmin::data::generated_sample(sentences, seed), generator(seed));
    String::from_iter(text.lines().map(|line| match line.strip_suffix('O') {
        Some(word) if random.random_bool(0.1) => format!("{word}B-LOC\n"),
        _ => format!("{line}\n"),
    }))
}

#[test]
fn a_tagger_is_as_sure_as_it_is_right() {
    let shell = Shell::new();
    shell.write("noisy", noisy(300, 1));
    shell.write("new", noisy(600, 2));
    let error = |options: &str| {
        shell.json(&format!("train noisy -o m{options}"));
        number(&shell.json("eval m new --confidence"), "calibration_error")
    };
    assert!(error(" --loss hinge --no-search") > 0.1);
    assert!(shell.run("predict m new --confidence", 0).1.contains("not calibrated"));
    for options in ["", " --loss hinge --lambda 0.05", " --init m"] {
        let error = error(options);
        assert!(error < 0.03, "{options}: {error}");
        assert_eq!(shell.run("predict m new --confidence -q", 0).1, "");
    }
}

#[test]
fn a_rare_class_gets_its_true_probability() {
    // The class never has a majority, so the best prediction is a constant.
    let (shell, mut random, chance) =
        (Shell::new(), generator(1), |x: f64| 1.0 / (1.0 + (4.0 - 2.0 * x).exp()));
    let rows = (0..4000).map(|_| {
        let [x, noise] = [0; 2].map(|_| random.random_range(-1.5..1.5));
        format!("{x},{noise},{}\n", if random.random_bool(chance(x)) { "rare" } else { "usual" })
    });
    shell.write("rows", format!("x,noise,class\n{}", String::from_iter(rows)));
    shell.write("new", "x,noise\n-1,0\n0,0\n1,0\n");
    for seed in 0..3 {
        shell.json(&format!("train rows -o m --seed {seed}"));
        let answers = shell.run("predict m new --marginals", 0).0;
        assert_eq!(answers.lines().count(), 3);
        for (line, x) in answers.lines().zip([-1.0, 0.0, 1.0]) {
            let found =
                number(&serde_json::from_str::<Value>(line).unwrap()["marginals"][0], "rare");
            assert!((found / chance(x)).ln().abs() < 0.7, "{found} for {}", chance(x));
        }
    }
}

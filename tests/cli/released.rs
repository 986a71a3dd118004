//! Checkpoints of format version 1, which every later release must resume. Never write them anew.

use std::path::Path;

use crate::shell::{Shell, number};

/// Each file is from `train version-1.data --lambda 0.01 --passes 9` with these options.
const RUNS: [(&str, &str); 7] = [
    ("dual", "--dev data"),
    ("bcfw", "--solver bcfw"),
    ("casimir", "--solver casimir"),
    ("sgd", "--solver sgd"),
    ("log", "--loss log"),
    ("svrg", "--loss entropy --solver svrg"),
    ("lbfgs", "--loss log --solver lbfgs"),
];

#[test]
fn checkpoints_of_version_1_resume() {
    let shell = Shell::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::fs::copy(fixtures.join("version-1.data"), shell.path("data")).unwrap();
    for (name, options) in RUNS {
        let saved = std::fs::read(fixtures.join(format!("version-1-{name}.checkpoint"))).unwrap();
        let train = |more: &str| {
            shell.write("run", &saved);
            shell.json(&format!("train data -o m --lambda 0.01 {options} {more}"))
        };
        let resumed = |passes| train(&format!("--checkpoint run --resume --passes {passes}"));
        assert!(number(&resumed(1), "oracle_passes") > 3.0, "{name} started afresh");
        let [continued, unbroken] =
            [resumed(300), train("--passes 300")].map(|run| number(&run, "objective"));
        assert!((continued / unbroken - 1.0).abs() < 0.05, "{name}: {continued}, {unbroken}");
    }
}

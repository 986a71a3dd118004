//! Checkpoints of format version 1, which every later release must resume. Never write them anew.
//!
//! The first release saved `version-1-NAME.checkpoint` early in each run below, and resumed it to
//! `version-1-NAME.model`. All of their data is generated.

use std::fs;
use std::path::Path;

use structmin::task::Predictor;

use crate::shell::{Shell, number};

/// A run goes on under today's rules, and may end this much above the first release.
const SLACK: f64 = 1.05;

const RUNS: [(&str, &str); 13] = [
    ("dual", "version-1.data --lambda 0.01 --dev version-1.data"),
    ("bcfw", "version-1.data --lambda 0.01 --solver bcfw"),
    ("casimir", "version-1.data --lambda 0.01 --solver casimir"),
    ("sgd", "version-1.data --lambda 0.01 --solver sgd"),
    ("log", "version-1.data --lambda 0.01 --loss log"),
    ("svrg", "version-1.data --lambda 0.01 --loss entropy --solver svrg"),
    ("lbfgs", "version-1.data --lambda 0.01 --loss log --solver lbfgs"),
    ("casimir-plain", "version-1.data --lambda 0.01 --solver casimir-plain --seed 7"),
    (
        "casimir-entropy",
        "version-1.data --lambda 0.01 --solver casimir-const --smoothing entropy --mu 0.5",
    ),
    ("table", "version-1-table.csv --costs ordinal --class-weights 1=2,3=0.5 --top-k 2"),
    ("sets", "version-1-sets.svm --solver pegasos"),
    (
        "template",
        "version-1-words.conll --template version-1.template --loss l2 --class-weights balanced",
    ),
    ("defaults", "version-1-words.conll"),
];

fn assert_as_good(name: &str, found: &Predictor, released: &Predictor) {
    let (ours, theirs) = (found.training(), released.training());
    assert_eq!(
        (ours.loss, ours.lambda, ours.weights),
        (theirs.loss, theirs.lambda, theirs.weights),
        "{name}"
    );
    let range = theirs.lower_bound.unwrap() - 1e-9..SLACK * theirs.objective;
    assert!(range.contains(&ours.objective), "{name}: {} outside {range:?}", ours.objective);
    assert!(ours.lower_bound.unwrap() <= theirs.objective + 1e-9, "{name}");
}

#[test]
fn checkpoints_of_version_1_resume_to_the_released_models() {
    let shell = Shell::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")).unwrap()
    {
        let file = file.unwrap();
        shell.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    for (name, arguments) in RUNS {
        let resume = |budget: &str| {
            shell.write("run", shell.read(&format!("version-1-{name}.checkpoint")));
            shell.json(&format!("train {arguments} -o m --checkpoint run --resume{budget}"))
        };
        assert!(number(&resume(" --passes 1"), "oracle_passes") > 3.0, "{name} started afresh");
        resume(if name == "defaults" { "" } else { " --passes 40" });
        let [found, released] = ["m".into(), format!("version-1-{name}.model")]
            .map(|file: String| Predictor::load(shell.path(&file)).unwrap());
        assert_as_good(name, &found, &released);
    }
}

//! Files of earlier releases, which every later one must open. Never write them anew.
//!
//! The release of each format version saved `version-V-NAME.checkpoint` early in each run below, and
//! resumed it to `version-V-NAME.model`. All of their data is generated.

use std::fs;
use std::path::Path;

use serde_json::Value;
use structmin::task::Predictor;

use crate::shell::{Shell, number};

/// A run goes on under today's rules, and may end this much above the release that saved it.
const SLACK: f64 = 1.02;

const VERSION_1: [(&str, &str); 13] = [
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

const VERSION_2: [(&str, &str); 16] = [
    ("dual", "version-1.data --lambda 0.01 --dev version-1.data"),
    ("bcfw", "version-1.data --lambda 0.01 --solver bcfw"),
    ("casimir", "version-1.data --lambda 0.01 --solver casimir"),
    (
        "casimir-const",
        "version-1.data --lambda 0.01 --solver casimir-const --smoothing entropy --mu 0.5",
    ),
    ("casimir-plain", "version-1.data --lambda 0.01 --solver casimir-plain"),
    ("sgd", "version-1.data --lambda 0.01 --solver sgd"),
    ("log", "version-1.data --lambda 0.01 --loss log --l1 0.001"),
    ("svrg", "version-1.data --lambda 0.01 --loss entropy --solver svrg"),
    ("lbfgs", "version-1.data --lambda 0.01 --loss log --solver lbfgs"),
    ("sets", "version-1-sets.svm --solver pegasos"),
    ("wild", "version-2-wild.csv"),
    ("unclipped", "version-2-wild.csv --lambda 0.01"),
    ("uncut", "version-2-long.data --lambda 1 --solver sgd"),
    ("partial", "version-2-partial.data --unlabelled ? --loss hinge"),
    ("continued", "version-2-more.data --init version-2-bcfw.model"),
    ("searched", "version-1-table.csv --costs ordinal"),
];

const VERSION_3: [(&str, &str); 5] = [
    ("dual", "version-1.data --lambda 0.01 --loss hinge --dev version-1.data"),
    ("casimir", "version-1.data --lambda 0.01 --solver casimir"),
    ("secant", "version-1.data --lambda 0.01 --loss log"),
    ("projection", "version-1-table.csv --lambda 0.001 --loss projection --costs ordinal"),
    ("sgd", "version-1-words.conll --lambda 0.01 --solver sgd"),
];

fn assert_as_good(name: &str, found: &Predictor, released: &Predictor) {
    let (ours, theirs) = (found.training(), released.training());
    assert_eq!(
        (ours.loss, ours.lambda, ours.weights),
        (theirs.loss, theirs.lambda, theirs.weights),
        "{name}"
    );
    assert!(theirs.choice.is_none() || ours.choice == theirs.choice, "{name}");
    // Partly labelled data has no bound.
    let least = theirs.lower_bound.unwrap_or(theirs.objective / SLACK);
    let range = least - 1e-9..SLACK * theirs.objective;
    assert!(range.contains(&ours.objective), "{name}: {} outside {range:?}", ours.objective);
    assert_eq!(ours.lower_bound.is_some(), theirs.lower_bound.is_some(), "{name}");
    assert!(ours.lower_bound <= Some(theirs.objective + 1e-9), "{name}");
}

fn with_fixtures() -> Shell {
    let shell = Shell::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")).unwrap()
    {
        let file = file.unwrap();
        shell.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    shell
}

#[test]
fn checkpoints_resume_to_the_released_models() {
    let shell = with_fixtures();
    let runs = VERSION_1.map(|run| (1, run)).into_iter().chain(VERSION_2.map(|run| (2, run)));
    for (version, (name, arguments)) in runs.chain(VERSION_3.map(|run| (3, run))) {
        let stem = format!("version-{version}-{name}");
        let resume = |budget: &str| {
            shell.write("run", shell.read(&format!("{stem}.checkpoint")));
            shell.json(&format!("train {arguments} -o m --checkpoint run --resume{budget}"))
        };
        let saved = resume(" --passes 1");
        assert!(number(&saved, "oracle_passes") > 3.0, "{stem} started afresh");
        let resumed = resume(match name {
            "defaults" => "",
            "searched" => " --passes 400",
            _ => " --passes 40",
        });
        let [before, after] = [&saved, &resumed].map(|run| number(run, "objective"));
        let [found, released] = ["m".into(), format!("{stem}.model")]
            .map(|file: String| Predictor::load(shell.path(&file)).unwrap());
        // Where the release got no lower either, the run must at least have gone on.
        let was_lowered = released.training().objective < before * (1.0 - 1e-12);
        let went_on = number(&resumed, "oracle_passes") > number(&saved, "oracle_passes");
        let has_moved = after < before || went_on && !was_lowered;
        assert!(has_moved || saved["stop"] == "converged", "{stem} stayed at {before}");
        assert_as_good(&stem, &found, &released);
    }
}

/// Whether `new` has all that `old` has, up to rounding.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter().all(|(key, old)| holds(&new[key], old))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new.as_f64().zip(old.as_f64()).map_or(new == old, |(a, b)| (a - b).abs() < 1e-9),
    }
}

#[test]
fn models_of_versions_2_and_3_open_whole_and_predict_as_they_did() {
    let shell = with_fixtures();
    let values = |text: &str| -> Vec<Value> {
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let records = values(concat!(
        include_str!("../fixtures/version-2-predictions.jsonl"),
        include_str!("../fixtures/version-3-predictions.jsonl")
    ));
    assert_eq!(records.len(), 13);
    for record in records {
        let [model, data] = ["model", "data"].map(|key| record[key].as_str().unwrap());
        let found = shell.json(&format!("inspect {model} --top 1"));
        assert!(holds(&found, &record["inspect"]), "{model}: {found}");
        let mut found =
            values(&shell.run(&format!("predict {model} {data} --confidence --json"), 0).0);
        found.truncate(record["predictions"].as_array().unwrap().len());
        assert!(holds(&found.into(), &record["predictions"]), "{model}");
    }
}

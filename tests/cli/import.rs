//! Models of CRFsuite. python-crfsuite 0.9 wrote the fixture and its answers, on generated data.

use approx::assert_abs_diff_eq;
use serde_json::Value;
use structmin::task::Predictor;

use crate::shell::{Shell, number};

const MODEL: &[u8] = include_bytes!("../fixtures/crfsuite.model");

fn imported() -> Shell {
    let shell = Shell::new();
    shell.write("theirs", MODEL);
    shell.write("data", include_str!("../fixtures/crfsuite.data"));
    assert_eq!(shell.json("import theirs -o m")["labels"], 3);
    shell
}

#[test]
fn an_imported_model_gives_the_same_tags_and_marginals() {
    let answers = imported().run("predict m data --marginals --json", 0).0;
    let expected = include_str!("../fixtures/crfsuite.jsonl");
    assert_eq!(answers.lines().count(), expected.lines().count());
    for lines in answers.lines().zip(expected.lines()) {
        let [ours, theirs] =
            [lines.0, lines.1].map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_eq!(ours["labels"], theirs["labels"]);
        for (item, marginals) in theirs["marginals"].as_array().unwrap().iter().enumerate() {
            for label in marginals.as_object().unwrap().keys() {
                assert_abs_diff_eq!(
                    number(&ours["marginals"][item], label),
                    number(marginals, label),
                    epsilon = 1e-12
                );
            }
        }
    }
}

#[test]
fn it_says_where_it_came_from_and_can_be_continued() {
    let shell = imported();
    let overview = shell.run("inspect m", 0).0;
    assert!(
        overview.contains("imported from CRFsuite") && !overview.contains("Objective"),
        "{overview}"
    );
    assert!(shell.json("train data --init m -o more").get("imported_from").is_none());
    assert!(shell.run("predict theirs data", 1).1.contains("`structmin import`"));
    assert!(shell.run("import m -o again", 1).1.contains("not a model of CRFsuite"));
}

#[test]
fn a_damaged_file_is_refused_or_stays_a_sound_model() {
    assert!((0..MODEL.len()).all(|len| Predictor::from_crfsuite_bytes(&MODEL[..len]).is_err()));
    for (place, flip) in (0..MODEL.len()).flat_map(|place| [(place, 1), (place, 0x80)]) {
        let mut bytes = MODEL.to_vec();
        bytes[place] ^= flip;
        if let Ok(model) = Predictor::from_crfsuite_bytes(&bytes) {
            // Of the header, only the count of weights and the places of the indexes are not read.
            assert!(place >= 40 || (16..20).contains(&place), "byte {place}");
            Predictor::from_bytes(&model.to_bytes().unwrap()).unwrap();
        }
    }
}

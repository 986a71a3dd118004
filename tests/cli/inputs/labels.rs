//! Tags in any spelling and scheme, and labels that are none.

use serde_json::json;

use super::{Tagged, assert_says, bare, columns, sample};
use crate::shell::{Shell, number};

#[test]
fn any_spelling_of_tags_scores_alike_and_comes_back() {
    let shell = Shell::new();
    let spellings: [fn(&str, &str) -> String; 4] = [
        |letter, kind| format!("{letter}-{kind}"),
        |letter, kind| format!("{letter}_{kind}"),
        |letter, kind| format!("{kind}-{letter}"),
        |letter, kind| format!("{kind}_{letter}"),
    ];
    let results = spellings.map(|spell| {
        let line = |_, word: &str, tag: &str| {
            format!(
                "{word} {}",
                tag.split_once('-').map_or(tag.into(), |(letter, kind)| spell(letter, kind))
            )
        };
        shell.write("new", columns(&sample(40, 2), bare, line));
        shell.learn(&columns(&sample(15, 1), bare, line), "");
        assert_says(shell.run("predict m new", 0).0, &format!("{0} {0}", spell("B", "LOC")));
        let result = shell.json("eval m new");
        json!([
            result["f1"],
            result["scheme"],
            result["per_type"],
            shell.answers("predict m new")[0]["entities"]
        ])
    });
    assert!((0.5..1.0).contains(&results[0][0].as_f64().unwrap()), "{}", results[0]);
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn ioe1_is_a_scheme_of_its_own() {
    let shell = Shell::new();
    shell.learn(&"a I-X\nb E-X\nc I-X\nd O\n\nc I-X\nd O\n\n".repeat(10), "");
    assert_eq!(shell.json("eval m data --strict")["f1"], 1.0);
    assert_eq!(shell.json("eval m data")["scheme"], "ioe1");
    // `E` is legal only before a chunk of its type, which leaves 5 of the 9 pairs.
    shell.write("new", "b\nd\n");
    let listed = &shell.answers("predict m new --n-best 9")[0]["n_best"];
    let mut legal = Vec::from_iter(
        listed
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["labels"].to_string().replace(['"', '-', 'X'], "")),
    );
    legal.sort();
    assert_eq!(legal, ["[E,I]", "[I,I]", "[I,O]", "[O,I]", "[O,O]"]);
}

#[test]
fn a_loss_that_needs_every_label_leaves_the_other_sentences_out() {
    let (shell, sentences) = (Shell::new(), sample(40, 1));
    let write =
        |sentences: &Tagged| columns(sentences, bare, |_, word, tag| format!("{word} {tag}"));
    let (mut partial, whole) =
        (sentences.clone(), Vec::from_iter(sentences.iter().skip(1).step_by(2).cloned()));
    for (number, sentence) in partial.iter_mut().step_by(2).enumerate() {
        let marked = if number == 0 { sentence.len() } else { 1 };
        sentence[..marked].iter_mut().for_each(|token| token.1 = ["_", "?"][number % 2].into());
    }
    shell.learn(&write(&whole), "--loss entropy");
    let scores = shell.json("eval m data");
    shell.learn(&write(&partial), "");
    let trained = shell.json("train data -o m --loss entropy");
    assert_eq!(trained["examples"], 20);
    assert_says(&trained["warnings"], "19 sentences that have unlabelled tokens were left out");
    let partly = shell.json("eval m data");
    assert_eq!((number(&partly, "left_out"), &partly["per_label"]), (20.0, &scores["per_label"]));
}

#[test]
fn elsewhere_those_marks_are_labels() {
    let shell = Shell::new();
    for text in ["why WRB\n? ?\n\nx _\n\n", "Oslo B-LOC\nsleeps _\n\nrain _\n\n"] {
        assert_eq!(shell.check(&text.repeat(5), "")["items"], 15, "{text}");
    }
}

#[test]
fn classes_that_look_like_slips_are_named() {
    let shell = Shell::new();
    let found = shell.check(&format!("x,y\n{}", "1,True\n2,TRUE\n3,NA\n4,False\n".repeat(3)), "");
    assert_eq!(found["labels"], 4);
    ["`True`", "`TRUE`", "`NA`"].into_iter().for_each(|name| assert_says(&found["warnings"], name));
    assert_says(
        &shell.check(&("a tag\n\n".to_owned() + &"a B-X\nb O\n\n".repeat(9)), "")["warnings"],
        "`tag`",
    );
}

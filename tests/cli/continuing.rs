//! `--init` with a little more data.

use rand::Rng;

use crate::shell::{Shell, generator, number};

/// Sequences whose labels follow a word in four cases of five. If `has_new`, two words have a label of their own.
fn words(seed: u64, sentences: usize, has_new: bool) -> String {
    let mut random = generator(seed);
    String::from_iter((0..8 * sentences).map(|token| {
        let word = random.random_range(0..60);
        let label = if random.random_bool(0.8) { word % 4 } else { random.random_range(0..4) };
        let label = if has_new && word < 2 { 4 } else { label };
        let end = if token % 8 == 7 { "\n" } else { "" };
        format!("L{label}\tbias\tw={word}\tgroup={}\n{end}", word / 3)
    }))
}

#[test]
fn a_few_sentences_do_not_outweigh_many_and_still_teach_a_new_label() {
    let shell = Shell::new();
    shell.write("many", words(1, 600, false));
    shell.write("new", words(2, 600, false));
    shell.write("newer", words(2, 600, true));
    let accuracy = |line: &str| number(&shell.json(line), "accuracy");
    for loss in ["hinge", "log"] {
        shell.json(&format!("train many -o old --loss {loss}"));
        let before = accuracy("eval old new");
        shell.write("few", words(3, 15, false));
        assert_eq!(shell.json("train few -o m --init old")["earlier_examples"], 600);
        assert!(accuracy("eval m new") > before - 0.002, "{loss}");

        shell.write("few", words(4, 60, true));
        assert_eq!(shell.json("train few -o m --init m")["earlier_examples"], 615);
        let result = shell.json("eval m newer");
        let mut labels = result["per_label"].as_array().unwrap().iter();
        let new = labels.find(|own| own["label"] == "L4").unwrap();
        assert!(number(new, "f1") > 0.95, "{loss}: {new}");
        assert!(number(&result, "accuracy") > before - 0.002, "{loss}");
    }
}

//! What makes training and models smaller must change nothing else.

use std::collections::HashMap;

use approx::assert_relative_eq;
use structmin::data::{Format, Reader, Sentence, generated_sample};
use structmin::task::{Corpus, LossKind, Predictor, TrainOptions, Weight};

use crate::readers::input;

type Place = [Option<String>; 3];

fn fit(text: &str, format: Format, loss: LossKind) -> Predictor {
    let corpus = Corpus::read(Reader::labelled(input(text), Some(format)).unwrap()).unwrap();
    let options = TrainOptions::new().with_loss(loss).with_lambda(0.3).unwrap();
    Predictor::fit(corpus, &options.with_tolerance(1e-10).unwrap()).unwrap()
}

fn weights(model: &Predictor) -> HashMap<Place, f64> {
    let entry = |Weight { attribute, previous, label, value, .. }| {
        ([attribute, previous, Some(label)].map(|name| name.map(str::to_owned)), value)
    };
    model.weights().map(entry).collect()
}

#[test]
fn attributes_that_always_occur_together_train_as_if_apart() {
    let twins = "A\ta\tb\tc\td\nB\td\te\tf\n\nB\ta\tb\tc\nA\tg\td\nC\th\ti\tj\tg\n";
    // Two halves are the same value, but are never merged.
    let halves = |line: &str| {
        let half = |name| format!("\t{name}:0.5\t{name}:0.5");
        line.chars().take(1).collect::<String>()
            + &String::from_iter(line.split('\t').skip(1).map(half))
            + "\n"
    };
    for loss in [LossKind::Hinge, LossKind::Log] {
        let merged = fit(twins, Format::Crfsuite, loss);
        let apart = fit(&String::from_iter(twins.lines().map(halves)), Format::Crfsuite, loss);
        assert_eq!([merged.training().weights, apart.training().weights], [(10 + 3) * 3; 2]);
        assert_relative_eq!(
            merged.training().objective,
            apart.training().objective,
            epsilon = 1e-9
        );
        let (merged, apart) = (weights(&merged), weights(&apart));
        for place in merged.keys().chain(apart.keys()) {
            let [a, b] = [&merged, &apart].map(|all| all.get(place).copied().unwrap_or(0.0));
            assert_relative_eq!(a, b, epsilon = 1e-4);
        }
    }
}

#[test]
fn pruning_keeps_the_largest_weights_and_every_transition() {
    let model = fit(&generated_sample(10, 1), Format::Conll, LossKind::Log);
    let (all, transitions) = (weights(&model), model.transitions().len());
    for count in [0, 1, 333, usize::MAX] {
        let pruned =
            Predictor::from_bytes(&model.clone().pruned(count).to_bytes().unwrap()).unwrap();
        let kept = weights(&pruned);
        assert_eq!(kept.len() - transitions, count.min(all.len() - transitions));
        assert_eq!(pruned.transitions(), model.transitions());
        assert!(kept.iter().all(|(place, value)| all[place] == *value));
        let dropped = all.iter().filter(|(place, _)| !kept.contains_key(*place));
        let largest = dropped.fold(0.0, |largest, (_, value)| value.abs().max(largest));
        assert!(kept.iter().all(|(place, value)| place[0].is_none() || value.abs() >= largest));
    }
}

#[test]
fn names_of_every_length_are_written_whole_and_found_again() {
    let words: Vec<String> =
        (1..40).flat_map(|len| ["x", "é"].map(|unit| unit.repeat(len))).collect();
    let mut names = vec![Vec::new(); words.len()];
    Sentence::from_words(&words)
        .for_each_attribute(|item, name, _| names[item].push(name.to_owned()));
    for (pair, names) in words.windows(2).zip(&names) {
        assert!(names.contains(&format!("w[0]={}", pair[0])), "{names:?}");
        assert!(names.contains(&format!("l[0..1]={}|{}", pair[0], pair[1])), "{names:?}");
    }

    // Only the whole word tells its label.
    let label = |index: usize| ["A", "B", "C"][index % 3];
    let line = |(index, word)| format!("{word} {}\n\n", label(index));
    let text = String::from_iter(words.iter().enumerate().map(line));
    let corpus = Corpus::read(Reader::labelled(input(&text), None).unwrap()).unwrap();
    let model = Predictor::fit(corpus, &TrainOptions::new().with_lambda(1e-4).unwrap()).unwrap();
    assert_eq!(model.test(input(text)).unwrap().accuracy, 1.0);
}

//! Continuing from a model, class weights, least counts and dev sets.

use std::cell::RefCell;
use std::rc::Rc;

use approx::assert_relative_eq;
use rand::Rng;
use structmin::data::{Format, Reader, generated_sample};
use structmin::solver::Stop;
use structmin::task::{ClassWeights, Corpus, LossKind, Predictor, SolverKind, TrainOptions};

use crate::cases::generator;
use crate::readers::input;

fn corpus(text: &str) -> Corpus {
    Corpus::read(Reader::labelled(input(text), None).unwrap()).unwrap()
}

fn exact(lambda: f64) -> TrainOptions {
    TrainOptions::new().with_lambda(lambda).unwrap().with_tolerance(1e-9).unwrap()
}

#[test]
fn continuing_learns_new_labels_and_columns_and_keeps_the_old() {
    let old = Predictor::fit(corpus(&generated_sample(200, 1)), &TrainOptions::new()).unwrap();
    let new_data = "A x O\nstorm x O\nreached x O\nzorbium y B-METAL\n\n".repeat(5);
    let continued = Predictor::fit(
        corpus(&new_data).continuing(old.clone()).unwrap(),
        &TrainOptions::new().with_lambda(0.1).unwrap(),
    )
    .unwrap();
    assert_eq!(continued.labels().len(), old.labels().len() + 1);
    assert_eq!(continued.test(input(&new_data)).unwrap().accuracy, 1.0);
    let with_column = String::from_iter(
        generated_sample(100, 2).lines().map(|line| line.replacen([' ', '\t'], " x ", 1) + "\n"),
    );
    assert!(continued.test(input(with_column)).unwrap().found.unwrap().f1 > 0.9);
    assert!(corpus("1 1:1\n2 2:1\n").continuing(old).is_err());
}

#[test]
fn continuing_is_drawn_to_the_model_under_every_solver() {
    // The model has weights ±1/8 on `a`. A further ±t for the opposite label costs 1 + 1/4 − 2t, plus λt²: least at t = 1/λ.
    let sequences = |text: &str| {
        Corpus::read(Reader::labelled(input(text), Some(Format::Crfsuite)).unwrap()).unwrap()
    };
    let rows = |text: &str| {
        corpus(
            &text.replace('A', "1").replace('B', "2").replace("\ta", " 1:1").replace("\tb", " 2:1"),
        )
    };
    for read in [&sequences as &dyn Fn(&str) -> Corpus, &rows] {
        let old = Predictor::fit(read("A\ta\n\nB\tb\n"), &exact(4.0).with_raw_features()).unwrap();
        for (solver, tolerance) in
            [(SolverKind::Dual, 1e-4), (SolverKind::Bcfw, 1e-4), (SolverKind::Casimir, 1e-3)]
        {
            let options =
                exact(4.0).with_raw_features().with_solver(solver).with_passes(300.0).unwrap();
            let model =
                Predictor::fit(read("B\ta\n").continuing(old.clone()).unwrap(), &options).unwrap();
            assert_relative_eq!(model.training().objective, 1.0, max_relative = tolerance);
            assert_eq!(model.weights().count(), 4);
            model.weights().for_each(|weight| {
                assert_relative_eq!(weight.value.abs(), 0.125, max_relative = 0.05)
            });
            assert_eq!(
                model
                    .test(input(if old.format() == Format::Libsvm {
                        "2 1:1\n2 2:1\n"
                    } else {
                        "B\ta\n\nB\tb\n"
                    }))
                    .unwrap()
                    .accuracy,
                1.0
            );
        }
    }
}

#[test]
fn continuing_on_the_same_data_is_a_warm_start() {
    let table: String = (0..40)
        .map(|row| format!("{} 1:{} 2:{}\n", row % 3, 900 + row % 3 + row % 2, row * 50))
        .collect();
    for text in [generated_sample(60, 1), table] {
        let first =
            Predictor::fit(corpus(&text), &TrainOptions::new().with_loss(LossKind::Log)).unwrap();
        let options = TrainOptions::new().with_loss(LossKind::Log).with_passes(1.0).unwrap();
        let again =
            Predictor::fit(corpus(&text).continuing(first.clone()).unwrap(), &options).unwrap();
        assert_relative_eq!(
            again.training().objective,
            first.training().objective,
            max_relative = 1e-9
        );
    }
}

#[test]
fn class_weights_move_the_decision_and_rare_attributes_can_go() {
    let weighted = |text: &str, weights: &str| {
        Predictor::fit(corpus(text), &exact(0.01).with_class_weights(weights.parse()?))
    };
    let (words, rows) = ("w a\n\n".repeat(3) + "w b\n", "a 1:1\n".repeat(3) + "b 1:1\nc 2:1\n");
    assert_eq!(weighted(&words, "a=1").unwrap().tag_words(&["w"]).unwrap(), ["a"]);
    assert_relative_eq!(
        weighted(&words, "b=5").unwrap().training().objective,
        6.0 / 4.0,
        max_relative = 1e-2
    );
    assert_eq!(weighted(&rows, "b=2").unwrap().classify([("1", 1.0)]).unwrap().labels, ["a"]);
    assert_eq!(weighted(&rows, "b=2,a=0.5").unwrap().classify([("1", 1.0)]).unwrap().labels, ["b"]);
    let objective = |weights| weighted(&words, weights).unwrap().training().objective;
    assert_relative_eq!(
        objective("balanced"),
        objective("a=0.6666666667,b=2"),
        max_relative = 1e-7
    );
    assert!(["z=2", "a=-1", "a", "a=1,"].iter().all(|weights| weighted(&words, weights).is_err()));
    assert_eq!(
        ",=2,a=b=3".parse::<ClassWeights>().unwrap(),
        ClassWeights::new([(",", 2.0), ("a=b", 3.0)]).unwrap()
    );

    let frequent = corpus("A\tf=1\tf=2\nB\tf=2:3\n\nA\tf=1\tf=3\n").with_min_count(2).unwrap();
    let [dropped, absent] = [frequent, corpus("A\tf=1\tf=2\nB\tf=2:3\n\nA\tf=1\n")]
        .map(|corpus| Predictor::fit(corpus, &exact(0.1)).unwrap());
    assert!(dropped.weights().eq(absent.weights()));
}

/// One weak cue, among many features of noise that a small λ learns by heart.
fn noisy(seed: u64, rows: usize) -> String {
    let random = &mut generator(seed);
    let row = |index: usize| {
        let cue = (index + usize::from(random.random_bool(0.25))) % 2;
        format!(
            "{}\tcue={cue}{}\n\n",
            ["yes", "no"][index % 2],
            String::from_iter(
                (0..6).map(|slot| format!("\tn{slot}={}", random.random_range(0..12)))
            )
        )
    };
    (0..rows).map(row).collect()
}

#[test]
fn a_dev_set_picks_the_weights_stops_the_run_and_chooses_lambda() {
    let (dev, options) =
        (noisy(2, 600), TrainOptions::new().with_loss(LossKind::Log).with_lambda(1e-5).unwrap());
    let with_dev = || corpus(&noisy(1, 80)).with_dev(input(&dev)).unwrap();
    let accuracy = |model: &Predictor| model.test(input(&dev)).unwrap().accuracy;
    let converged = Predictor::fit(corpus(&noisy(1, 80)), &options).unwrap();

    let objectives = Rc::new(RefCell::new(Vec::new()));
    let seen = Rc::clone(&objectives);
    let early = Predictor::fit_with_progress(with_dev(), &options, move |progress| {
        seen.borrow_mut().push(progress.objective)
    })
    .unwrap();
    let (training, score) = (early.training(), early.training().dev.as_ref().unwrap().score);
    assert!(
        training.stop == Stop::Dev
            && training.oracle_passes < converged.training().oracle_passes
            && early.temperature().is_some()
    );
    assert!(
        score == accuracy(&early)
            && score > accuracy(&converged)
            && training.objective >= *objectives.borrow().last().unwrap()
    );

    let start = options.clone().with_lambda(3e-3).unwrap();
    let [fixed, tuned] = [start.clone(), start.with_lambda_search()]
        .map(|options| Predictor::fit(with_dev(), &options).unwrap());
    assert!(tuned.training().lambda != 3e-3 && accuracy(&tuned) > accuracy(&fixed));
    assert_eq!(
        Predictor::fit(with_dev(), &options.clone().with_passes(60.0).unwrap())
            .unwrap()
            .training()
            .stop,
        Stop::Passes
    );
    assert!(Predictor::fit(corpus(&dev), &options.with_lambda_search()).is_err());
}

#[test]
fn costs_are_refused_where_the_loss_would_ignore_them() {
    let costed = corpus("1 1:1\n2 2:1\n4 3:1\n").with_ordinal_costs().unwrap();
    let error = Predictor::fit(costed, &TrainOptions::new().with_loss(LossKind::Log)).unwrap_err();
    assert!(error.to_string().contains("no effect on the log loss"), "{error}");
}

//! LIBSVM, CSV and matrix files, and the classifiers that they train.

use approx::assert_relative_eq;
use ndarray::array;
use structmin::data::{Format, NamedMatrix, Reader};
use structmin::task::{Corpus, LossKind, Predictor, SolverKind, TaskKind, TrainOptions};

use crate::readers::input;

fn corpus(text: &str, format: Format) -> structmin::Result<Corpus> {
    Corpus::read(Reader::labelled(input(text), Some(format))?)
}

fn fit(text: &str, format: Format, options: &TrainOptions) -> Predictor {
    Predictor::fit(corpus(text, format).unwrap(), options).unwrap()
}

/// Each row as `label name:value …`, in the detected format.
fn rows(text: &str) -> Vec<String> {
    let rows = Reader::labelled(input(text), None).unwrap().map(Result::unwrap);
    let describe = |row: structmin::data::Sentence| {
        let mut text: String = row.labels().collect();
        row.for_each_attribute(|_, name, value| text += &format!(" {name}:{value}"));
        text
    };
    rows.filter(|row| !row.is_empty()).map(describe).collect()
}

fn assert_failures(format: Format, cases: &[(&str, &str)]) {
    for (text, message) in cases {
        let failure = corpus(text, format).unwrap_err().to_string();
        assert!(failure.contains(message), "{text:?}: {failure}");
    }
}

#[test]
fn libsvm_labels_are_numbers_and_indices_are_names() {
    let text = "+1 0:1 02:1.5 # why\n\n1.0\t18446744073709551615:-2\n10,2 3:1\n 4:1\n-0.0\n";
    assert_eq!(rows(text), ["1 0:1 2:1.5", "1 18446744073709551615:-2", "2,10 3:1", " 4:1", "0"]);
    assert_eq!(corpus(text, Format::Libsvm).unwrap().kind(), TaskKind::Multilabel);
}

#[test]
fn malformed_libsvm_is_refused_with_its_line() {
    assert_failures(
        Format::Libsvm,
        &[
            ("1 1:1\n2 1:nan\n", "data:2: the value of `1:nan`"),
            ("1 1:1e999\n", "data:1: the value"),
            ("1 2:1 2:1\n", "indices must increase"),
            ("1 -1:1\n", "not a whole number"),
            ("1, 2 1:1\n", "empty entry"),
            ("1:1\n1:2\n", "data:1: the row has no label"),
        ],
    );
}

#[test]
fn a_csv_file_reads_alike_however_it_was_saved() {
    let expected = ["5 size:1.5 colour=red:1 age:1200", "7 size:-0.25 colour=dark, blue:1 age:0"];
    for text in [
        "size,colour,age,grade\n1.5,red,1200,5\n-0.25,\"dark, blue\",0,7\n",
        "\"size\";\"colour\";\"age\";\"grade\"\r\n1,5;red;1200;5\r\n-0,25;dark, blue;0;7",
        "My wines;;;\n\nsize;colour;age;grade\n1.5;red;1.2e3;5.0\n;;;\n-.25;dark, blue;0;7\n\n",
        "sep=,\n,size,colour,age,grade,\n0,\"1,5\", red ,1200,5,\n1,\"-0,25\",\"dark, blue\",0,7,\n",
        "size\tcolour\tage\tgrade\n1.5\tred\t1200\t5\n-0.25\tdark, blue\t0\t7\n",
    ] {
        assert_eq!(rows(text), expected, "{text:?}");
    }
    assert_eq!(rows("x,note,y\n1,\"two\n\nlines\",a\n2,one,b\n")[0], "a x:1 note=two\n\nlines:1");
}

#[test]
fn an_ambiguous_or_malformed_csv_file_is_refused() {
    assert_failures(
        Format::Csv,
        &[
            ("x;y\n1,200;a\n3,400;b\n", "data:2: column `x`: the comma in `1,200` could mark"),
            ("x,y\n1,a\ninf,b\n", "data:3: column `x`"),
            ("x;y\n1.5;a\n2,5;b\n", "data:3: column `x`: `2,5` has a decimal comma"),
            ("x,y\n1,a\n2,b,c\n3,a\n", "data:3: found 3 cells, but the header names 2"),
            ("x,y\n1,a\n2,\"b\n3,a\n", "a quote that opens 1 lines above"),
            ("x,x,y\n1,2,a\n", "two columns `x`"),
            ("y\na\n", "found one column"),
            ("x,y\n", "no examples"),
        ],
    );
}

#[test]
fn a_matrix_may_name_its_rows_and_columns() {
    let names = |names: &str| Some(names.split(' ').map(String::from).collect::<Vec<_>>());
    for (text, row_names, column_names) in [
        ("0,1.5\n2,0\n", None, None),
        ("0;1,5;\n\n2;0;\n", None, None),
        ("a,b\n0,1.5\n2,0\n", None, names("a b")),
        ("a,0,1.5\nb,2,0\n", names("a b"), None),
        ("Costs,,\nguess,c,d\na,0,1.5\nb,2,0\n", names("a b"), names("c d")),
        (",3,4\n3,0,1.5\n4,2,0\n", names("3 4"), names("3 4")),
        (",3,4\n3.0,0,1.5\n4.0,2,0\n", names("3 4"), names("3 4")),
        ("guess,3,4\n3,0,1.5\n4,2,0\n", names("3 4"), names("3 4")),
    ] {
        let matrix = NamedMatrix::read(input(text)).unwrap();
        assert_eq!(matrix.values, array![[0.0, 1.5], [2.0, 0.0]], "{text:?}");
        assert_eq!((matrix.row_names, matrix.column_names), (row_names, column_names), "{text:?}");
    }
    for (text, message) in [
        ("0,1\n-1,0\n", "data:2: column 1: the loss -1 is negative"),
        ("0,nan\n1,0\n", "data:1: column 2: `nan`"),
        ("0,1,1\n1,0\n1,1,0\n", "data:2: found 2 cells"),
        ("n/a,1,2\n1,0,1\n2,1,0\n", "data:1: column 1: `n/a`"),
        (",1,1\n1,0,5\n3,1,0\n", "used twice"),
        ("guess,1,2,3\nlow,0,1,2\nhigh,2,1,0\n", "first row counts upwards"),
        ("guess,a,b\n1,0,1\n2,1,0\n3,.4,.4\n", "first column counts upwards"),
        (",1\n1,0\n", "data:1: column 1"),
        ("0,1\nx,0\n", "data:2: column 1: `x`"),
        ("0,x\n1,0\n", "data:1: column 2: `x`"),
        ("a,a\n0,1\n1,0\n", "`a` is used twice"),
        ("\n", "no matrix"),
    ] {
        let failure = NamedMatrix::read_losses(input(text)).unwrap_err().to_string();
        assert!(failure.contains(message), "{text:?}: {failure}");
    }
}

#[test]
fn the_optimum_of_two_raw_rows_has_a_closed_form() {
    // The four weights are ±t, so F = max(0, 1 − 2t) + 2λt², which is least at t = 1/(2λ).
    let options = TrainOptions::new().with_raw_features().with_lambda(4.0).unwrap();
    let model = fit("1 1:1\n2 2:1\n", Format::Libsvm, &options.with_tolerance(1e-9).unwrap());
    assert_relative_eq!(model.training().objective, 1.0 - 1.0 / 8.0, max_relative = 1e-8);
    assert_relative_eq!(
        model.classify([("2", 1.0)]).unwrap().score,
        1.0 / 8.0,
        max_relative = 1e-4
    );
}

#[test]
fn the_units_of_a_column_do_not_matter() {
    let scores = |unit: f64, origin: f64| {
        let value = |row: i32| origin + unit * f64::from(row);
        let line = |row| {
            format!("{},{},{}\n", value(row), row % 2, ["low", "mid", "high"][row as usize / 10])
        };
        let text = "x,noise,y\n".to_owned() + &(0..30).map(line).collect::<String>();
        let model = fit(&text, Format::Csv, &TrainOptions::new().with_tolerance(1e-10).unwrap());
        let guesses = [0, 15, 29].map(|row| model.classify([("x", value(row))]).unwrap());
        assert_eq!(guesses.each_ref().map(|guess| guess.labels[0]), ["low", "mid", "high"]);
        guesses.map(|guess| guess.score)
    };
    assert_relative_eq!(&scores(1.0, 0.0)[..], &scores(1e-4, 990.0)[..], epsilon = 1e-3);
}

#[test]
fn every_loss_and_solver_classifies() {
    for (labels, kind) in
        [(["0", "1", "2"], TaskKind::Multiclass), (["0,1", "1", ""], TaskKind::Multilabel)]
    {
        let text: String =
            (0..30).map(|row| format!("{} {}:3 9:{row}\n", labels[row % 3], row % 3)).collect();
        for (loss, solver) in
            LossKind::NAMES.iter().flat_map(|l| SolverKind::NAMES.iter().map(move |s| (l, s)))
        {
            let options = TrainOptions::new()
                .with_loss(loss.parse().unwrap())
                .with_solver(solver.parse().unwrap());
            if options.check().is_ok() {
                let model = fit(&text, Format::Libsvm, &options.with_passes(30.0).unwrap());
                let model = Predictor::from_bytes(&model.to_bytes().unwrap()).unwrap();
                assert_eq!(
                    (model.kind(), model.test(input(&text)).unwrap().accuracy),
                    (kind, 1.0),
                    "{loss} {solver}"
                );
            }
        }
    }
}

#[test]
fn sets_of_labels_are_scored_label_by_label() {
    let model = fit("1,2 1:1\n3 2:1\n", Format::Libsvm, &TrainOptions::new());
    assert_eq!(model.classify([("1", 1.0)]).unwrap().labels, ["1", "2"]);
    // The first row is right. The second has a spurious 2, and misses the 4 that training never saw.
    let result = model.test(input("2,1 1:1\n1,4 1:1\n")).unwrap();
    assert_eq!((result.accuracy, result.hamming_loss), (0.5, Some(2.0 / 8.0)));
    assert_eq!((result.found.unwrap().f1, result.unseen_labels.len()), (0.75, 1));
}

#[test]
fn costs_are_read_by_prediction_and_truth() {
    let text = "1\n".repeat(4) + &"2\n".repeat(2) + &"3\n".repeat(3);
    let costing =
        |costs: &str| corpus(&text, Format::Libsvm)?.with_costs(&NamedMatrix::read(input(costs))?);
    // With no weights to speak of, each row's hinge is the dearest prediction for its truth.
    let options = TrainOptions::new().with_raw_features();
    for costs in ["0,1,9\n2,0,7\n1,4,0\n", ",3,2,1\n1,9,1,0\n3,0,4,1\n2,7,0,2\n"] {
        let model = Predictor::fit(costing(costs).unwrap(), &options).unwrap();
        assert_relative_eq!(model.training().objective, (4.0 * 2.0 + 2.0 * 4.0 + 3.0 * 9.0) / 9.0);
    }
    // The rows are all alike, so ordinal costs lead to their median.
    let ordinal = corpus(&text, Format::Libsvm).unwrap().with_ordinal_costs().unwrap();
    let result = Predictor::fit(ordinal, &TrainOptions::new()).unwrap().test(input(&text)).unwrap();
    assert_eq!((result.accuracy, result.mean_absolute_error), (2.0 / 9.0, Some(7.0 / 9.0)));
    for (costs, message) in [
        ("0,1\n1,0\n", "expected 3 rows"),
        (",1,2\n1,0,1\n2,1,0\n", "`3` is not among"),
        ("1,1,1\n1,1,1\n1,1,1\n", "must cost 0"),
    ] {
        assert!(costing(costs).unwrap_err().to_string().contains(message), "{costs:?}");
    }
}

//! A corpus from memory, against the same data in a file.

use std::fmt::Write;

use ndarray::{Array2, array, s};
use rand::Rng;
use structmin::Result;
use structmin::data::{
    Cell, ColumnKind, Columns, ReadOptions, Reader, Sentence, Template, TokenArrays, WordVectors,
    generated_sample,
};
use structmin::solver::Stop;
use structmin::task::TaskKind::{self, Multiclass, Multilabel, Sequence};
use structmin::task::{Corpus, CorpusBuilder, Decoding, LossKind, Pairs, Predictor, TrainOptions};

use crate::cases::generator;
use crate::readers::input;
use crate::targets::npy;

fn fit(corpus: Corpus) -> Predictor {
    let fitted = Predictor::fit(corpus, &TrainOptions::new().with_passes(12.0).unwrap()).unwrap();
    Predictor::from_bytes(&fitted.to_bytes().unwrap()).unwrap()
}

fn build(mut builder: CorpusBuilder, sentences: &[Sentence]) -> Corpus {
    sentences.iter().for_each(|sentence| builder.push(sentence).unwrap());
    builder.build().unwrap()
}

fn read(text: &str) -> Corpus {
    Corpus::read(Reader::labelled(input(text), None).unwrap()).unwrap()
}

#[track_caller]
fn assert_same_model(built: Corpus, read: Corpus) {
    let [built, read] = [built, read].map(fit);
    assert!(built.num_nonzero_weights() > 0);
    assert!(built.to_bytes().unwrap() == read.to_bytes().unwrap(), "{built:?}\n{read:?}");
}

/// Generated tagged text, with TABs, and its sentences.
fn tagged(seed: u64) -> (String, Vec<Sentence>) {
    let text = generated_sample(30, seed).replace(' ', "\t");
    let sentence = |lines: &str| {
        let tokens = lines.lines().map(|line| line.split_once('\t').unwrap());
        let (words, tags): (Vec<_>, Vec<_>) = tokens.unzip();
        Sentence::from_words(&words).with_labels(&tags).unwrap()
    };
    let sentences = text.split("\n\n").map(sentence).collect();
    (text, sentences)
}

/// Rows of three numbers, each with the place of its largest.
fn rows() -> (Array2<f64>, Vec<String>) {
    let random = &mut generator(1);
    let rows =
        Array2::from_shape_simple_fn((30, 3), || f64::from(random.random_range(1..99)) / 8.0);
    let largest = |row: ndarray::ArrayView1<f64>| (0..3).max_by(|&a, &b| row[a].total_cmp(&row[b]));
    let classes = rows.rows().into_iter().map(|row| largest(row).unwrap().to_string()).collect();
    (rows, classes)
}

#[test]
fn words_give_the_model_of_their_file() -> Result<()> {
    let ((text, sentences), (dev_text, dev)) = (tagged(1), tagged(2));
    let corpus = build(CorpusBuilder::new(Sequence), &sentences);
    assert_same_model(corpus.clone(), read(&text));
    let with_dev = corpus.clone().with_dev_sentences(dev.clone())?;
    assert_same_model(with_dev, read(&text).with_dev(input(&dev_text))?);

    let tagger = fit(corpus);
    let results = [tagger.test_sentences(&dev, &Decoding::new())?, tagger.test(input(dev_text))?];
    let [memory, file] = results.map(|result| serde_json::to_value(result).unwrap());
    assert_eq!(memory, file);
    Ok(())
}

#[test]
fn a_template_and_vectors_come_from_the_builder_or_from_a_reader() -> Result<()> {
    let (text, sentences) = tagged(1);
    let template = Template::read(input("U0:%x[0,0]\nB1:%x[-1,0]\n"))?;
    let vectors = WordVectors::read(input("the 1 0.5\nof -1 2\n"))?;
    let options = ReadOptions::new().with_template(template.clone()).with_vectors(vectors.clone());
    let reader = || Reader::with_options(input(&text), &options);
    let builder = CorpusBuilder::new(Sequence).with_template(template)?.with_vectors(vectors)?;
    assert_same_model(build(builder, &sentences), Corpus::read(reader()?)?);
    let sentences: Vec<_> = reader()?.collect::<Result<_>>()?;
    assert_same_model(build(CorpusBuilder::new(Sequence), &sentences), Corpus::read(reader()?)?);
    Ok(())
}

#[test]
fn named_features_and_weights_give_the_model_of_their_file() -> Result<()> {
    let ((rows, classes), mut text, mut sentences) = (rows(), String::new(), Vec::new());
    for start in (0..30).step_by(3) {
        let (items, weight) = (start..start + 3, start as f64 / 4.0);
        writeln!(text, "\n@weight:{weight}").unwrap();
        for i in items.clone() {
            writeln!(text, "{}\ta\\:b:{}\tc:{}", classes[i], rows[[i, 0]], rows[[i, 1]]).unwrap();
        }
        let named = items.clone().map(|i| [("a:b", rows[[i, 0]]), ("c", rows[[i, 1]])]);
        sentences.push(
            Sentence::from_attributes(named).with_labels(&classes[items])?.with_weight(weight)?,
        );
    }
    assert_same_model(build(CorpusBuilder::new(Sequence), &sentences), read(&text));
    Ok(())
}

#[test]
fn rows_give_the_model_of_their_table() -> Result<()> {
    let (rows, classes) = rows();
    let (mut csv, mut libsvm) = (String::from("x,size,label\n"), String::new());
    let (mut named, mut numbered, mut dense) = (Vec::new(), Vec::new(), Vec::new());
    for (i, class) in classes.iter().enumerate() {
        let (x, size) = (rows[[i, 0]], if rows[[i, 1]] > 6.0 { "large" } else { "small" });
        writeln!(csv, "{x},{size},{class}").unwrap();
        let row = [("x".into(), x), (format!("size={size}"), 1.0)];
        named.push(Sentence::from_attributes([row]).with_labels(&[class])?);
        let set = Vec::from_iter((0..3).filter(|&k| rows[[i, k]] > 6.0).map(|k| k.to_string()));
        writeln!(libsvm, "{} 1:{x} 7:{}", set.join(","), rows[[i, 2]]).unwrap();
        numbered.push(
            Sentence::from_attributes([[("1", x), ("7", rows[[i, 2]])]]).with_label_set(&set)?,
        );
        dense.push(Sentence::from_arrays(rows.slice(s![i..=i, ..])).with_labels(&[class])?);
    }
    assert_same_model(build(CorpusBuilder::new(Multiclass), &named), read(&csv));
    assert_same_model(build(CorpusBuilder::new(Multilabel), &numbered), read(&libsvm));

    let bytes = Vec::from_iter(rows.iter().flat_map(|x| x.to_le_bytes()));
    let arrays = std::io::Cursor::new(npy("<f8", "False", "30, 3", &bytes));
    let file = input(classes.join("\n")).with_arrays(TokenArrays::from_reader("arrays", arrays)?);
    let from_file = Corpus::read(Reader::labelled(file, Some("libsvm".parse()?))?)?;
    assert_same_model(build(CorpusBuilder::new(Multiclass), &dense), from_file);
    Ok(())
}

#[test]
fn an_attribute_that_is_repeated_in_a_row_adds_up() -> Result<()> {
    let texts =
        [(&["a", "a", "b"][..], "x"), (&["a", "b", "b", "b"], "y"), (&["a", "a", "a"], "x")];
    let (mut repeated, mut counted) = (Vec::new(), Vec::new());
    for (words, class) in texts {
        let row = words.iter().map(|word| (word, 1.0));
        repeated.push(Sentence::from_attributes([row]).with_labels(&[class])?);
        counted.push(Sentence::from_bag_of_words(words).with_labels(&[class])?);
    }
    let table = || read("a,b,label\n2,1,x\n1,3,y\n3,0,x\n");
    for rows in [repeated, counted] {
        let [ours, theirs] = [build(CorpusBuilder::new(Multiclass), &rows), table()].map(fit);
        let [ours, theirs] = [ours, theirs].map(|model| model.predict(&rows[1]).unwrap().score);
        approx::assert_relative_eq!(ours, theirs, max_relative = 1e-9);
    }
    Ok(())
}

#[test]
fn sets_keep_their_labels_whole_and_read_from_csv() -> Result<()> {
    let row = |hot, wet, set: &[&str]| {
        Sentence::from_attributes([[("hot", hot), ("label", wet)]]).with_label_set(set)
    };
    let sets = |sun| -> Result<Vec<Sentence>> {
        let all = [
            row(1., 0., &[sun])?,
            row(0., 1., &["rain"])?,
            row(1., 1., &[sun, "rain", sun])?,
            row(0., 0., &[])?,
        ];
        Ok(all.iter().cycle().take(40).cloned().collect())
    };
    let model = fit(build(CorpusBuilder::new(Multilabel), &sets("sun, strong")?));
    assert_eq!(model.classify([("hot", 1.0), ("label", 1.0)])?.labels, ["rain", "sun, strong"]);
    assert_eq!(model.test_sentences(&sets("sun, strong")?, &Decoding::new())?.accuracy, 1.0);

    let model = fit(build(CorpusBuilder::new(Multilabel), &sets("sun")?));
    let csv = "hot,label,label_\n1,1,\"sun, rain\"\n0,0,\n0,1,rain\n";
    let result = model.test(input(csv))?;
    assert_eq!((result.examples, result.accuracy), (3, 1.0));
    let more = Corpus::read(Reader::with_options(input(csv), &model.read_options())?)?;
    assert_eq!(more.continuing(model)?.num_labels(), 2);
    Ok(())
}

#[test]
fn a_refused_sentence_is_named_and_changes_nothing() -> Result<()> {
    let words = || Sentence::from_words(&["Oslo", "sleeps"]);
    let row = |value| Sentence::from_attributes([[("new", value)]]);
    let many = Vec::from_iter((0..4096).map(|label| label.to_string()));
    let sound = |kind: TaskKind| match kind {
        Sequence => words().with_labels(&["A", "B"]),
        _ => Sentence::from_attributes([[("x", 2.0)]]).with_labels(&["A"]),
    };
    for (kind, sentence, cause) in [
        (Sequence, words(), "no labels"),
        (Sequence, words().with_labels(&["C", ""])?, "no label"),
        (Sequence, row(1.0).with_labels(&["C"])?, "either all sentences have words"),
        (
            Sequence,
            Sentence::from_columns(&[["a", "b"]])?.with_labels(&["C"])?,
            "expected 1 columns",
        ),
        (Sequence, sound(Sequence)?.with_arrays(array![[1.0], [2.0]].view())?, "row of the array"),
        (Sequence, Sentence::from_words(&many).with_labels(&many)?, "more than 4096"),
        (Multiclass, row(f64::NAN).with_labels(&["C"])?, "NaN"),
        (Multiclass, row(1.0).with_label_set(&["C", "D"])?, "not a set of 2"),
        (Multiclass, Sentence::from_attributes([[("n", 1e308); 2]]).with_labels(&["C"])?, "size"),
        (Multiclass, sound(Sequence)?, "from_bag_of_words"),
        (Multilabel, row(1.0), "no labels"),
        (
            Multilabel,
            Sentence::from_arrays(array![[1.], [2.]].view()).with_labels(&["C", "D"])?,
            "items in a row",
        ),
    ] {
        let mut builder = CorpusBuilder::new(kind);
        builder.push(&sound(kind)?)?;
        let before = builder.clone().build()?;
        let error = builder.push(&sentence).unwrap_err();
        assert!(error.example() == Some(1) && error.to_string().contains(cause), "{error}");
        let [before, after] = [before, builder.build()?]
            .map(|corpus| (corpus.num_examples(), corpus.num_labels(), corpus.num_attributes()));
        assert_eq!(before, after, "{cause}");
    }
    assert!(CorpusBuilder::new(Sequence).build().is_err() && words().with_labels(&["A"]).is_err());
    let tagger = fit(build(CorpusBuilder::new(Sequence), &[sound(Sequence)?]));
    let unlabelled = tagger.test_sentences(&[sound(Sequence)?, words()], &Decoding::new());
    assert_eq!(unlabelled.unwrap_err().example(), Some(1));
    Ok(())
}

fn row(attributes: &[(&str, f64)], label: &str) -> Sentence {
    Sentence::from_attributes([attributes.iter().copied()]).with_labels(&[label]).unwrap()
}

#[test]
fn odd_names_and_labels_read_from_a_file_as_they_were_given() {
    for (rows, file) in [
        ([row(&[("1", 1.0)], "+1"), row(&[("7", 1.0)], "-1")], "1,7,label\n1,0,+1\n0,1,-1\n"),
        ([row(&[("x", 1.0)], "1.0"), row(&[("x", 3.0)], "2.0")], "x,label\n1,1.0\n3,2.0\n"),
        (
            [row(&[("age>=18", 1.0)], "a"), row(&[("=", 1.0)], "b")],
            "age>=18,=,label\n1,0,a\n0,1,b\n",
        ),
        (
            [row(&[("t=u", 1.0), ("t=v", 1.0)], "a"), row(&[("t=u", 1.0)], "b")],
            "t=u,t=v,label\n1,1,a\n1,0,b\n",
        ),
    ] {
        let result =
            fit(build(CorpusBuilder::new(Multiclass), &rows)).test(input(file)).expect(file);
        assert_eq!((result.examples, result.accuracy), (2, 1.0), "{file}");
    }
}

#[test]
fn a_continued_model_still_reads_its_files() -> Result<()> {
    let model = fit(read("x,y,species\n1,0,a\n0,1,b\n"));
    let more = build(
        CorpusBuilder::for_model(&model),
        &[row(&[("z", 1.0)], "c"), row(&[("x", 1.0)], "a")],
    );
    let model = fit(more.continuing(model)?);
    let guess = model.classify([("y", 9.0)])?.labels[0];
    assert_ne!(guess, model.classify([("y", 0.0)])?.labels[0]);
    assert_eq!(
        model.test(input(format!("x,y,z,species\n0,9,0,{guess}\n0,0,1,c\n")))?.accuracy,
        1.0
    );

    let (_, sentences) = tagged(1);
    let template = Template::read(input("U0:%x[0,0]\nB\n"))?;
    let tagger =
        fit(build(CorpusBuilder::new(Sequence).with_template(template.clone())?, &sentences));
    let plain = build(CorpusBuilder::new(Sequence), &sentences).continuing(tagger.clone());
    assert!(plain.unwrap_err().to_string().contains("for_model"));
    let continued = fit(build(CorpusBuilder::for_model(&tagger), &tagged(2).1).continuing(tagger)?);
    assert_eq!(continued.template().map(Template::text), Some(template.text()));
    Ok(())
}

#[test]
fn held_out_sentences_are_checked_and_never_pinned() -> Result<()> {
    let corpus =
        build(CorpusBuilder::new(Multiclass), &[row(&[("x", 1.0)], "a"), row(&[("y", 1.0)], "b")]);
    let wrong = [row(&[("x", 1.0)], "b").pin(0, "b")?];
    assert_eq!(fit(corpus.clone()).test_sentences(&wrong, &Decoding::new())?.accuracy, 0.0);
    let words = Sentence::from_words(&["x"]).with_labels(&["a"])?;
    let mixed = corpus.clone().with_dev_sentences([wrong[0].clone(), words]);
    assert_eq!(mixed.unwrap_err().example(), Some(1));
    let [pinned, free] = [wrong[0].clone(), row(&[("x", 1.0)], "b")]
        .map(|dev| corpus.clone().with_dev_sentences([dev]));
    let [pinned, free] = [pinned?, free?].map(|corpus| fit(corpus).training().dev.clone());
    assert_eq!(pinned, free);
    Ok(())
}

#[test]
fn partial_labels_give_the_model_of_a_file_with_marks() -> Result<()> {
    let (mut text, mut sentences) = (String::new(), Vec::new());
    for whole in tagged(1).1 {
        let words = Vec::from_iter(whole.words());
        let known =
            Vec::from_iter(whole.labels().zip(0..).map(|(tag, t)| (t % 3 != 1).then_some(tag)));
        words
            .iter()
            .zip(&known)
            .for_each(|(word, tag)| text += &format!("{word}\t{}\n", tag.unwrap_or("?")));
        text += "\n";
        sentences.push(Sentence::from_words(&words).with_partial_labels(&known)?);
    }
    let built = build(CorpusBuilder::new(Sequence), &sentences);
    assert_eq!(built.num_unlabelled(), text.matches("\t?").count());
    assert_same_model(built.clone(), read(&text));
    let tested = fit(built)
        .test_sentences(&[&sentences[..3], &tagged(2).1[..2]].concat(), &Decoding::new())?;
    assert_eq!((tested.examples, tested.left_out), (2, 3));
    Ok(())
}

#[test]
fn partly_labelled_dev_sentences_do_not_shape_the_temperature() -> Result<()> {
    let whole = tagged(2).1;
    let mut mixed = whole.clone();
    for sentence in tagged(3).1 {
        let known =
            Vec::from_iter(sentence.labels().zip(0..).map(|(tag, t)| (t > 0).then_some(tag)));
        mixed.push(sentence.clone().with_partial_labels(&known)?);
    }
    let [expected, found] = [whole, mixed].map(|dev| {
        let corpus = build(CorpusBuilder::new(Sequence), &tagged(1).1);
        fit(corpus.with_dev_sentences(dev).unwrap()).temperature().unwrap()
    });
    assert_eq!(found, expected);
    Ok(())
}

#[test]
fn only_frequent_pairs_and_seen_transitions_get_weights() -> Result<()> {
    let sentences = tagged(1).1;
    let follows = |before: &str, after: &str| {
        sentences
            .iter()
            .any(|own| Vec::from_iter(own.labels()).windows(2).any(|pair| pair == [before, after]))
    };
    for loss in [LossKind::Hinge, LossKind::Log] {
        let options =
            TrainOptions::new().with_loss(loss).with_lambda(0.05)?.with_tolerance(1e-3)?;
        let options = options.with_pairs(Pairs::Seen).with_transitions(Pairs::Seen);
        let [all, frequent] = [options.clone(), options.with_min_frequency(3.0)?].map(|options| {
            Predictor::fit(build(CorpusBuilder::new(Sequence), &sentences), &options).unwrap()
        });
        assert!([&all, &frequent].iter().all(|model| model.training().stop == Stop::Converged));
        assert!(2 * frequent.num_attributes() < all.num_attributes());
        let transitions = all.transitions();
        assert!(
            transitions.len() > 5
                && transitions.iter().all(|own| follows(own.previous.unwrap(), own.label))
        );
    }
    Ok(())
}

#[test]
fn cells_give_the_model_of_their_csv_file() {
    let kinds =
        [("size", ColumnKind::Number), ("skin", ColumnKind::Category), ("note", ColumnKind::Text)];
    let (columns, mut text) = (Columns::new(kinds).unwrap(), "size,skin,note,label\n".to_owned());
    let mut rows = Vec::new();
    for row in 0..30 {
        let (size, skin) =
            ((row % 4 > 0).then_some(row as f64 / 2.0), ["red", "", "green"][row % 3]);
        let (note, label) =
            (["very ripe fruit", "a hard one"][row / 7 % 2], ["pear", "plum"][row / 5 % 2]);
        let written = size.map(|size| size.to_string()).unwrap_or_default();
        writeln!(text, "{written},{skin},{note},{label}").unwrap();
        let cells = [size.map_or(Cell::Missing, Cell::Number), Cell::Text(skin), Cell::Text(note)];
        rows.push(columns.row(&cells).unwrap().with_labels(&[label]).unwrap());
    }
    let options = ReadOptions::new().with_text_column("note");
    let file = Corpus::read(Reader::with_options(input(&text), &options).unwrap()).unwrap();
    assert_same_model(
        build(CorpusBuilder::new(Multiclass).with_columns(&columns).unwrap(), &rows),
        file,
    );

    let error = columns.row(&[Cell::Text("big"), Cell::Missing, Cell::Missing]).unwrap_err();
    assert_eq!(error.to_string(), "column `size`: `big` is not a number");
}

#[test]
fn tokens_without_attributes_still_teach_the_transitions() {
    let bare = Sentence::from_attributes([[("", 0.0); 0]; 3]);
    let labelled = vec![bare.clone().with_labels(&["a", "b", "c"]).unwrap(); 5];
    for loss in [LossKind::Hinge, LossKind::Log] {
        let corpus = build(CorpusBuilder::new(Sequence), &labelled);
        let tagger = Predictor::fit(corpus, &TrainOptions::new().with_loss(loss)).unwrap();
        assert_eq!(tagger.predict(&bare).unwrap().labels, ["a", "b", "c"]);
    }
}

#[test]
fn metadata_is_saved_with_the_model() {
    let model = fit(read("a X\nb Y\n\nb Y\n")).with_metadata("source", "naïve\n\"text\"");
    let loaded = Predictor::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert_eq!([loaded.metadata("source"), loaded.metadata("a")], [Some("naïve\n\"text\""), None]);
}

#[test]
fn an_example_that_stands_for_copies_gives_their_objective() {
    let (mut counted, mut repeated) =
        (CorpusBuilder::new(Multiclass), CorpusBuilder::new(Multiclass));
    for index in 0..30 {
        let (x, copies) = (index as f64, index % 4);
        let row = Sentence::from_attributes([[("a", x.sin()), ("b", 5.0 + x.cos())]]);
        let row = row.with_labels(&[["x", "y", "z"][index % 3]]).unwrap();
        counted.push_copies(&row, copies as f64).unwrap();
        (0..copies).for_each(|_| repeated.push(&row).unwrap());
    }
    let refused = counted.push_copies(&Sentence::from_words(&["a"]), f64::NAN).unwrap_err();
    assert_eq!(refused.example(), Some(30));
    let options = TrainOptions::new().with_loss(LossKind::Log).without_search();
    let options = options.with_tolerance(1e-9).unwrap();
    let [counted, repeated] = [counted, repeated].map(|builder| {
        let corpus = builder.build().unwrap();
        assert_eq!(corpus.num_copies(), 43.0);
        Predictor::fit(corpus, &options).unwrap().training().clone()
    });
    assert_eq!((counted.examples, counted.lambda), (22, repeated.lambda));
    approx::assert_relative_eq!(counted.objective, repeated.objective, max_relative = 1e-8);
}

//! Chosen columns, CoNLL-U, SVM-hmm, templates, word vectors and arrays.

use approx::assert_relative_eq;
use ndarray::array;
use structmin::Result;
use structmin::data::{
    Format, Input, ReadOptions, Reader, Sentence, Template, TokenArrays, WordVectors,
};
use structmin::task::{Corpus, Decoding, Predictor, TrainOptions};

use crate::readers::input;
use crate::targets::{CONLLU, npy};

fn features(input: Input, options: &ReadOptions) -> Result<String> {
    let mut out = Vec::new();
    for sentence in Reader::with_options(input, options)? {
        sentence?.write_attributes(&mut out).unwrap();
    }
    Ok(String::from_utf8(out).unwrap())
}

pub fn templated(template: &str) -> ReadOptions {
    ReadOptions::new().with_template(Template::read(input(template)).unwrap())
}

/// Through its bytes, so that the file is tested too.
pub fn fit(input: Input, options: &ReadOptions) -> Predictor {
    let corpus = Corpus::read(Reader::with_options(input, options).unwrap()).unwrap();
    let options = TrainOptions::new().with_lambda(1e-3).unwrap();
    Predictor::from_bytes(&Predictor::fit(corpus, &options).unwrap().to_bytes().unwrap()).unwrap()
}

fn tagged(model: &Predictor, input: Input) -> Result<String> {
    let mut out = Vec::new();
    model.predict_all(input, &Decoding::new(), |sentence, best| {
        sentence.write_tagged(&best.labels, &mut out).map_err(structmin::Error::user)
    })?;
    Ok(String::from_utf8(out).unwrap())
}

#[test]
fn chosen_columns_leave_out_ids_and_later_labels() {
    const TEXT: &str = "1 Oslo N B-LOC\n2 sleeps V O\n";
    let options = || templated("U:%x[0,0]\n").with_word_column(2);
    assert_eq!(
        features(input(TEXT), &options().with_label_column(3)).unwrap(),
        "N\tU\\:Oslo\nV\tU\\:sleeps\n\n"
    );
    let model = fit(input(TEXT), &ReadOptions::new().with_word_column(2).with_label_column(3));
    for line in ["7 sleeps X X", "7 sleeps X", "7 sleeps"] {
        assert_eq!(tagged(&model, input(line)).unwrap(), format!("{line} V\n"));
    }
    assert_eq!(model.tag_words(&["Oslo"]).unwrap(), ["N"]);
    let label_first = fit(input("N Oslo\nV sleeps\n"), &ReadOptions::new().with_label_column(1));
    assert_eq!(tagged(&label_first, input("sleeps")).unwrap(), "sleeps\tV\n");
    for (options, message) in [
        (options().with_label_column(2), "cannot be columns 2 and 2"),
        (options().with_label_column(5), "no column `5`"),
        (options().with_label_column(0), "no column `0`"),
        (options().with_format(Format::Crfsuite), "does not apply"),
    ] {
        assert!(
            features(input(TEXT), &options).unwrap_err().to_string().contains(message),
            "{message}"
        );
    }
    let named = ReadOptions::new().with_label_column("kind");
    assert_eq!(features(input("kind\tcolour\na\tred\n"), &named).unwrap(), "a\tcolour=red\n\n");
}

#[test]
fn conllu_has_only_its_words_and_comes_back_whole() {
    let options = || templated("U:%x[0,0]\n");
    assert_eq!(features(input(CONLLU), &options()).unwrap(), "ADP\tU\\:de\nDET\tU\\:el mar\n\n");
    assert_eq!(
        features(input(CONLLU), &options().with_label_column("DEPREL")).unwrap(),
        "case\tU\\:de\nroot\tU\\:el mar\n\n"
    );
    let model = fit(input(CONLLU), &ReadOptions::new());
    let added =
        CONLLU.replace("case\t_\t_", "case\t_\t_\tADP").replace("root\t_\t_", "root\t_\t_\tDET");
    assert_eq!(tagged(&model, input(CONLLU)).unwrap(), added);
    assert_eq!(tagged(&model, input("de\nel mar\n")).unwrap(), "de\tADP\nel mar\tDET\n");
    let (blank, mut filled) = (CONLLU.replace("ADP", "_").replace("DET", "_"), Vec::new());
    let fill = |sentence: &Sentence, best: structmin::task::Prediction| {
        sentence.write_filled(&best.labels, &mut filled).map_err(structmin::Error::user)
    };
    model.predict_all(input(blank), &Decoding::new(), fill).unwrap();
    assert_eq!(filled, CONLLU.as_bytes());
    for (text, message) in [
        (CONLLU.trim_end().to_owned() + "\n" + CONLLU, "data:8: found the id `1`"),
        (CONLLU.replace("\tcase", ""), "data:3: found 9"),
    ] {
        let failure =
            features(input(text), &options().with_format(Format::Conllu)).unwrap_err().to_string();
        assert!(failure.contains(message), "{failure}");
    }
}

#[test]
fn a_qid_makes_sequences() {
    const TEXT: &str = "# first\n1 qid:1 1:1 # a\n2 qid:1 2:0.5\n\n+2 qid:4 cost:3 sid:9 2:1\n";
    for options in [ReadOptions::new(), ReadOptions::new().with_format(Format::Libsvm)] {
        assert_eq!(
            features(input(TEXT), &options).unwrap(),
            "1\t1\n2\t2:0.5\n\n@weight:3\n2\t2\n\n"
        );
    }
    let model = fit(input(TEXT), &ReadOptions::new());
    assert_eq!(
        tagged(&model, input("qid:1 1:1 9:1\nqid:2 2:1\n")).unwrap(),
        "qid:1 1:1 9:1\t1\nqid:2 2:1\t2\n"
    );
    for (line, message) in [
        ("1 qid:3 1:1", "3 follows 4"),
        ("1 1:1", "no `qid:`"),
        ("1,2 qid:4 1:1", "one label"),
        ("1 qid:x 1:1", "`x`"),
    ] {
        let failure =
            features(input(TEXT.to_owned() + line), &ReadOptions::new()).unwrap_err().to_string();
        assert!(failure.starts_with("data:6: ") && failure.contains(message), "{failure}");
    }
}

#[test]
fn templates_expand_as_in_crf_plus_plus() {
    let options = templated("# words\r\nU0:%x[-2,0]/%x[1,1]\r\n\r\nU\r\nB1:%x[0,0]\r\n");
    assert_eq!(
        features(input("a X A\nb Y B\n"), &options).unwrap(),
        "A\tU0\\:_B-2/Y\tU\nB\tU0\\:_B-1/_B+1\tU\n\n"
    );
    assert!(
        features(input("a A\n"), &templated("U:%x[0,0]\nU0:%x[0,1]"))
            .unwrap_err()
            .to_string()
            .contains("data:2: `U0:%x[0,1]` reads column 1, which is the label")
    );
    for (text, message) in [
        ("U:%x[9,0]", "more than 8"),
        ("U:%t[0,0]", "`%`"),
        ("U:%x[0,-1]", "`%`"),
        ("X:%x[0,0]", "`U`"),
        ("# none", "no template"),
    ] {
        assert!(Template::read(input(text)).unwrap_err().to_string().contains(message), "{text}");
    }
}

#[test]
fn only_a_b_template_lets_the_input_steer_a_transition() {
    // `same` keeps the label and `other` changes it, which no sum of a token's and a pair's score can do.
    let text = "a A\nsame A\n\na A\nother B\n\nb B\nsame B\n\nb B\nother A\n";
    let model = |template| fit(input(text), &templated(template));
    let accuracy = |template| model(template).test(input(text)).unwrap().accuracy;
    assert_eq!(accuracy("U:%x[0,0]\nB:%x[0,0]\n"), 1.0);
    assert!(accuracy("U:%x[0,0]\nB\n") < 1.0);
    assert_eq!(
        model("U:%x[0,0]\nB\nB:%x[0,0]\n").tag_words(&["a", "other", "same", "other"]).unwrap(),
        ["A", "B", "B", "A"]
    );
    assert!(model("U:%x[0,0]\n").weights().all(|weight| weight.previous.is_none()));

    // A constant template beside one that never fires is plain `B` in the other layout.
    let optimum = |template, count| {
        let corpus = Corpus::read(
            Reader::with_options(
                input("a A\nb B\n\na A\na A\n\nc B\nd B\n".to_owned() + "\na A\nc B\n"),
                &templated(template),
            )
            .unwrap(),
        );
        let options = TrainOptions::new().with_lambda(0.1).unwrap().with_tolerance(1e-9).unwrap();
        Predictor::fit(corpus.unwrap().with_min_count(count).unwrap(), &options)
            .unwrap()
            .training()
            .objective
    };
    assert_relative_eq!(
        optimum("U:%x[0,0]\nB\n", 2),
        optimum("U:%x[0,0]\nB\nB:%x[0,0]\n", 2),
        max_relative = 1e-7
    );
}

#[test]
fn word_vectors_carry_a_label_to_unseen_words() {
    const GLOVE: &str = "oslo 1 0.1\nrome 0.9 0\nrain 0 1\nsnow 0.1 0.9\nle havre 1 0\nrain 5 5\n";
    for text in [GLOVE.to_owned(), format!("6 2\n{GLOVE}")] {
        let vectors = WordVectors::read(input(text)).unwrap();
        assert_eq!(
            (vectors.get("Rain"), vectors.get("le havre"), vectors.get("x")),
            (Some(&[0.0, 1.0][..]), Some(&[1.0, 0.0][..]), None)
        );
        let model =
            fit(input("Oslo LOC\n\nrain O\n"), &templated("U:%x[0,0]\n").with_vectors(vectors));
        assert_eq!(model.tag_words(&["snow", "Rome"]).unwrap(), ["O", "LOC"]);
    }
    for (text, message) in [
        ("a 1 2\nb 1\n", "data:2: found 1 numbers"),
        ("a 1 2\nb 1 2 3\n", "data:2: found 3 numbers"),
        ("a 1 1e39\n", "not a finite"),
        ("3 1\na 1\n", "promises 3"),
        ("1 99999999999\na 1\n", "1 to 16384"),
        ("1 2\na \0\0\0\0", "Binary word2vec"),
    ] {
        assert!(
            WordVectors::read(input(text)).unwrap_err().to_string().contains(message),
            "{message}"
        );
    }
}

#[test]
fn arrays_follow_the_tokens_exactly() {
    let singles = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|x| x.to_le_bytes()));
    let with = |text: &str, bytes: Vec<u8>| {
        Ok(input(text).with_arrays(TokenArrays::from_reader("array", std::io::Cursor::new(bytes))?))
    };
    const TEXT: &str = "-DOCSTART- O\n\nx A\n\nx B\n";
    let (plain, big_endian) = (
        singles(&[1.0, 0.5, -1.0, 0.0]),
        Vec::from_iter([1.0, 0.5, -1.0, 0.0].into_iter().flat_map(f64::to_be_bytes)),
    );
    let halves = [0x3c00, 0x3800, 0xbc00, 0].map(u16::to_le_bytes).concat();
    let kinds = [("<f4", &plain), (">f8", &big_endian), ("<f2", &halves)];
    for bytes in kinds.map(|(kind, numbers)| npy(kind, "False", "2, 2", numbers)) {
        let data = |bytes: &Vec<u8>| -> Result<Input> { with(TEXT, bytes.clone()) };
        assert_eq!(
            features(data(&bytes).unwrap(), &templated("U")).unwrap(),
            "A\tU\tarray[0]\tarray[1]:0.5\n\nB\tU\tarray[0]:-1\tarray[1]:0\n\n"
        );
        let model = fit(data(&bytes).unwrap(), &ReadOptions::new());
        assert_eq!(model.test(data(&bytes).unwrap()).unwrap().accuracy, 1.0);
        assert_eq!(
            model
                .predict(
                    &Sentence::from_words(&["x"]).with_arrays(array![[-2.0, 0.0]].view()).unwrap()
                )
                .unwrap()
                .labels,
            ["B"]
        );
        assert!(
            model.test(input(TEXT)).unwrap_err().to_string().contains("needs an array")
                && model.tag_words(&["x"]).is_err()
        );
    }
    for (bytes, message) in [
        (npy("<f4", "False", "1, 4", &plain), "has more tokens"),
        (npy("<f4", "False", "4, 1", &plain), "has 2 tokens"),
        (npy("<f4", "False", "999999999999, 4", &plain), "row 1 of 999999999999"),
        (npy("<f4", "False", "4,", &plain), "the shape is [4]"),
        (npy("<f4", "True", "2, 2", &plain), "Fortran"),
        (npy("<i4", "False", "2, 2", &plain), "float32"),
        (npy("<f4", "False", "2, 1", &singles(&[0.0, f32::NAN])), "row 1, column 0 is NaN"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".to_vec(), "too long"),
        (b"PK".to_vec(), "not a .npy"),
    ] {
        let failure = with(TEXT, bytes)
            .and_then(|data| features(data, &ReadOptions::new()))
            .unwrap_err()
            .to_string();
        assert!(
            failure.starts_with("array: ") && failure.contains(message),
            "{message}: {failure}"
        );
    }
}

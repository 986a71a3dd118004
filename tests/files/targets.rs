//! Every parser behind one function of bytes, with a sound input for each. None may panic.

use std::io::{Cursor, sink};

use structmin::Result;
use structmin::data::{
    Format, Input, Metrics, NamedMatrix, ReadOptions, Reader, Template, TokenArrays, WordVectors,
};
use structmin::model::Network;
use structmin::task::{
    Corpus, Decoding, LossKind, Predictor, SolverKind, TestResult, TrainOptions,
};

pub const NAMES: [&str; 24] = [
    "conll",
    "conllu",
    "crfsuite",
    "libsvm",
    "svm-hmm",
    "csv",
    "tagged",
    "fasttext",
    "json-tags",
    "json-spans",
    "json-list",
    "grouped",
    "headless",
    "conllu-plus",
    "detected",
    "score",
    "matrix",
    "template",
    "vectors",
    "npy",
    "model",
    "network",
    "checkpoint",
    "lbfgs-checkpoint",
];

pub const CONLLU: &str = "# text = del mar\n1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t2\tcase\t_\t_\n\
    2\tel mar\tel\tDET\t_\t_\t0\troot\t_\t_\n2.1\tes\t_\t_\t_\t_\t_\t_\t2:cop\t_\n\n";
const CONLL: &str = "-DOCSTART- -X- O\n\nLe N B-LOC\nHavre N I-LOC\n\ndort V O\n";
const DATA: &str = include_str!("../fixtures/version-1.data");
const TEMPLATE: &str = "# words\nU0:%x[-1,0]/%x[0,1]\nB\nB1:%x[0,1]\n";
const VECTORS: &str = "2 2\nle 1 0.5\ndort -1e-2 3\n";

pub fn npy(kind: &str, is_fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{kind}', 'fortran_order': {is_fortran}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn input(bytes: impl AsRef<[u8]>) -> Result<Input> {
    Input::from_reader("data", Cursor::new(bytes.as_ref().to_vec()))
}

/// Trains a little on `data`, saves and loads the model, and applies it to the same data.
fn train(data: impl Fn() -> Result<Input>, options: &ReadOptions) -> Result<Predictor> {
    let corpus = Corpus::read(Reader::with_options(data()?, options)?)?;
    let bytes = Predictor::fit(corpus, &TrainOptions::new().with_passes(3.0)?)?.to_bytes()?;
    let model = Predictor::from_bytes(&bytes).expect("a saved model opens");
    apply(&model, data()?)?;
    model.test(data()?).map(|_| model)
}

fn apply(model: &Predictor, data: Input) -> Result<()> {
    let (decoding, mut tagged) =
        (Decoding::new().with_confidence().with_marginals().with_n_best(2)?, Vec::new());
    model.predict_all(data, &decoding, |sentence, best| {
        model.spans(sentence, &best);
        sentence
            .write_tagged(&best.labels, &mut tagged)
            .and(sentence.write_attributes(&mut sink()))
            .expect("a prediction fits its sentence");
        Ok::<_, structmin::Error>(())
    })?;
    let _ = TestResult::read(input(&tagged)?, &ReadOptions::new());
    // As requests, these lines are mostly bad ones.
    for decoding in [Decoding::new(), Decoding::new().with_raw_text()] {
        let _ = model.serve(input(&tagged)?, &decoding, |_| Ok::<_, structmin::Error>(()));
    }
    Ok(())
}

fn resume(checkpoint: &[u8], corpus: Corpus, options: TrainOptions) -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, checkpoint).unwrap();
    let options = options.with_lambda(0.01)?.with_passes(13.0)?.resuming(file.path());
    Predictor::fit(corpus, &options).map(drop)
}

pub fn sample(name: &str) -> Vec<u8> {
    let text = match name {
        "conll" | "detected" | "score" => CONLL,
        "conllu" => CONLLU,
        "crfsuite" => "@weight:2\nB-X\tt=12\\:30:2\tv:-1\nI-X\ta\n\nO\tb\n",
        "libsvm" => "1,2 1:0.5 7:2 # c\n-1 2:1e3\n",
        "svm-hmm" => "1 qid:1 1:1\n2 qid:1 cost:2 2:1\n2 qid:3 1:-1\n",
        "csv" => "Title\nx;\"a;b\";y\n1,5;\"red\nish\";u\n\n2;blue;v\n",
        "tagged" => "Le/B-LOC Havre/I-LOC 1/2/O\n\ndort/O\n",
        "fasttext" => "__label__a __label__b très bon\nbad __label__c\n",
        "json-tags" => {
            "{\"tokens\": [\"a\", \"é\"], \"tags\": [1, 2]}\n{\"tokens\": [\"b\"], \"tags\": [null]}\n"
        }
        "json-spans" => {
            r#"{"text": "Le Havre é", "label": [[0, 8, "LOC"], [3, 5, "X"]], "answer": "accept"}"#
        }
        "json-list" => {
            r#"[{"data": {"text": "🙂 é"}, "annotations": [{"result": [{"value": {"start": 3, "end": 4, "text": "é", "labels": ["X"]}}]}]}]"#
        }
        "grouped" => "sent,at,word,tag\ns1,1,Le,B-LOC\n,2,\",\",O\ns2,1,dort,O\n",
        "headless" => "1.5\tone two three\ta\nNA\t\"four five six\tb\n2\tsix and seven\"\ta\n",
        "conllu-plus" => "# global.columns = ID FORM NE\n1\tLe\tB-LOC\n2\tdort\tO\n",
        "matrix" => ",a,b\na,0,1.5\nb,2,0\n",
        "template" => TEMPLATE,
        "vectors" => VECTORS,
        "npy" => return npy("<f4", "False", "3, 1", &[0, 0, 128, 63].repeat(3)),
        "checkpoint" => return include_bytes!("../fixtures/version-1-dual.checkpoint").into(),
        "lbfgs-checkpoint" => {
            return include_bytes!("../fixtures/version-1-lbfgs.checkpoint").into();
        }
        "network" => {
            let network = Network::new(2, 2, 1)
                .and_then(|network| network.convolution(1, 1)?.max_pool(2)?.dense(2))
                .unwrap();
            return network.to_bytes(&network.initial_weights()).unwrap();
        }
        _ => {
            let options =
                ReadOptions::new().with_template(Template::read(input(TEMPLATE).unwrap()).unwrap());
            let options = options.with_vectors(WordVectors::read(input(VECTORS).unwrap()).unwrap());
            return train(|| input(CONLL), &options).unwrap().to_bytes().unwrap();
        }
    };
    text.into()
}

pub fn parse(name: &str, bytes: &[u8]) -> Result<()> {
    // With a right checksum, so that the damage reaches the parser.
    let sealed = || {
        let content = &bytes[..bytes.len().saturating_sub(4)];
        [content, &crc32fast::hash(content).to_le_bytes()].concat()
    };
    let plain = ReadOptions::new();
    let corpus = || Corpus::read(Reader::labelled(input(DATA)?, None)?);
    match name {
        "detected" | "json-tags" | "json-spans" | "json-list" | "grouped" | "headless"
        | "conllu-plus" => train(|| input(bytes), &plain).map(drop),
        "score" => Metrics::read(input(bytes)?, None).map(drop),
        "matrix" => {
            NamedMatrix::read_losses(input(bytes)?).map(|mut matrix| matrix.align_columns())
        }
        "template" => {
            train(|| input(CONLL), &plain.with_template(Template::read(input(bytes)?)?)).map(drop)
        }
        "vectors" => {
            train(|| input(CONLL), &plain.with_vectors(WordVectors::read(input(bytes)?)?)).map(drop)
        }
        "npy" => train(
            || {
                Ok(input(CONLL)?
                    .with_arrays(TokenArrays::from_reader("array", Cursor::new(bytes.to_vec()))?))
            },
            &plain,
        )
        .map(drop),
        "network" => Network::from_bytes(&sealed()).map(drop),
        "checkpoint" => resume(&sealed(), corpus()?.with_dev(input(DATA)?)?, TrainOptions::new()),
        "lbfgs-checkpoint" => {
            let options = TrainOptions::new().with_loss(LossKind::Log);
            resume(&sealed(), corpus()?, options.with_solver(SolverKind::Lbfgs))
        }
        "model" => {
            let model = Predictor::from_bytes(&sealed())?;
            assert!(model.strongest(2).concat().len() <= model.weights().count());
            apply(&model, input(CONLL)?)
        }
        format => train(|| input(bytes), &plain.with_format(format.parse::<Format>()?)).map(drop),
    }
}

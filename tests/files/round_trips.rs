//! Whatever is written in a format, with any line ends and blank rows, is read as it was meant.

use proptest::prelude::*;
use serde_json::json;
use structmin::data::{Format, ReadOptions, Reader, Sentence};

use crate::cases::seeded;
use crate::readers::input;

type Tokens = Vec<(String, String)>;

/// Words with every format's separators in them, and tags of chunks of one token.
fn sentences(word: &'static str) -> impl Strategy<Value = Vec<Tokens>> {
    prop::collection::vec(prop::collection::vec((word, "O|B-X|B-Y"), 1..5), 1..5)
}

fn read(lines: &[String], (end, has_blanks): (&str, bool), options: &ReadOptions) -> Vec<Sentence> {
    let text = lines.join(&end.repeat(1 + usize::from(has_blanks)));
    let reader = Reader::with_options(input(text), options).unwrap();
    reader.map(Result::unwrap).filter(|sentence| !sentence.is_empty()).collect()
}

fn tokens(sentences: &[Sentence]) -> Vec<Tokens> {
    let pairs = |own: &Sentence| {
        own.words().zip(own.labels()).map(|(word, tag)| (word.into(), tag.into())).collect()
    };
    sentences.iter().map(pairs).collect()
}

fn saving() -> impl Strategy<Value = (&'static str, bool)> {
    (prop::sample::select(vec!["\n", "\r\n", "\r"]), any::<bool>())
}

fn of(format: Format) -> ReadOptions {
    ReadOptions::new().with_format(format)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn sequences_come_back(all in sentences("[aé🙂#/,;\"{:\\\\]{1,4}"), saving in saving(), delimiter in "[,;\t|]") {
        let each = |line: &dyn Fn(&Tokens) -> String| Vec::from_iter(all.iter().map(line));
        let record = |own: &Tokens| {
            let (words, tags): (Vec<_>, Vec<_>) = own.iter().cloned().unzip();
            json!({"words": words, "ner": tags}).to_string()
        };
        let slashed = |own: &Tokens| Vec::from_iter(own.iter().map(|(word, tag)| format!("{word}/{tag}"))).join(" ");
        let mut rows = vec![["s", "w", "t"].join(&delimiter)];
        for (number, own) in all.iter().enumerate() {
            let row = |(word, tag): &(String, String)| format!("{number}{delimiter}\"{}\"{delimiter}{tag}", word.replace('"', "\"\""));
            rows.extend(own.iter().map(row));
        }
        let grouped = ReadOptions::new().with_group_column("s");
        for (lines, options) in [(each(&record), ReadOptions::new()), (each(&slashed), of(Format::Tagged)), (rows, grouped)] {
            prop_assert_eq!(&tokens(&read(&lines, saving, &options)), &all, "{:?}", lines);
        }
    }

    #[test]
    fn spans_become_the_tags_of_their_tokens(all in sentences("[aéß]{1,4}|語|🙂"), gap in "[ \u{a0}\t\n]{1,2}", saving in saving()) {
        let record = |own: &Tokens| {
            let (mut text, mut spans) = (String::new(), Vec::new());
            for (word, tag) in own {
                let start = text.chars().count();
                spans.extend(tag.strip_prefix("B-").map(|kind| json!([start, start + word.chars().count(), kind])));
                text = text + word + &gap;
            }
            json!({"text": text, "label": spans}).to_string()
        };
        let lines = Vec::from_iter(all.iter().map(record));
        prop_assert_eq!(tokens(&read(&lines, saving, &ReadOptions::new())), all);
    }

    #[test]
    fn a_text_has_the_same_features_in_every_format(text in "[a-cé,.]{1,6}( [a-cÉ'/]{1,6}){0,4}", saving in saving()) {
        let table = ReadOptions::new().with_text_column("text");
        let features = [
            (vec![format!("{text} __label__x")], ReadOptions::new()),
            (vec![json!({"text": text, "label": ["x"]}).to_string()], ReadOptions::new()),
            (vec!["text;y".into(), format!("\"{text}\";x")], table),
        ].map(|(lines, options)| {
            let mut written = Vec::new();
            read(&lines, saving, &options)[0].write_attributes(&mut written).unwrap();
            String::from_utf8(written).unwrap()
        });
        prop_assert!(features[0].starts_with("x\ttext\\:") && features.iter().all(|own| *own == features[0]), "{:?}", features);
    }
}

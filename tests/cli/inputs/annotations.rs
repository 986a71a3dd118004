//! The exports of annotation tools, tagged lines, and texts to classify.

use serde_json::{Value, json};

use super::{Tagged, assert_says, bare, columns, sample};
use crate::shell::{Shell, number};

pub const NAMES: [&str; 7] = ["O", "B-LOC", "I-LOC", "B-ORG", "I-ORG", "B-DATE", "I-DATE"];

type Span = (usize, usize, String);

/// The sentence as text, which begins with a sign of two UTF-16 units, and its spans in characters.
pub fn spanned(tokens: &[(String, String)]) -> (String, Vec<Span>) {
    let (mut text, mut spans) = (String::from("🙂"), Vec::<Span>::new());
    for (word, tag) in tokens {
        text += " ";
        let (start, end) = (text.chars().count(), text.chars().count() + word.chars().count());
        match (tag.split_once('-'), spans.last_mut()) {
            (Some(("I", _)), Some(last)) => last.1 = end,
            (Some((_, kind)), _) => spans.push((start, end, kind.into())),
            _ => {}
        }
        text += word;
    }
    (text, spans)
}

pub fn records(sentences: &Tagged, record: impl Fn(&[(String, String)]) -> Value) -> String {
    sentences.iter().map(|tokens| record(tokens).to_string() + "\n").collect()
}

pub fn with_tags(tokens: &[(String, String)]) -> Value {
    let (words, tags): (Vec<_>, Vec<_>) = tokens.iter().cloned().unzip();
    json!({"tokens": words, "tags": tags})
}

pub fn slashed(sentences: &Tagged) -> String {
    let line = |tokens: &Vec<(String, String)>| {
        Vec::from_iter(tokens.iter().map(|(word, tag)| format!("{word}/{tag}"))).join(" ") + "\n"
    };
    sentences.iter().map(line).collect()
}

/// A text and its class, which the third word decides.
pub fn review(index: usize) -> (String, &'static str) {
    let (verdict, class) =
        [("tasty", "good"), ("dreadful", "bad"), ("lovely", "good"), ("stale", "bad")][index % 4];
    (format!("{} was {verdict} on day {index}", ["Soup", "Bread", "Fish"][index % 3]), class)
}

#[test]
fn tokens_and_tags_give_the_features_of_their_columns() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let clean =
        shell.features(&columns(&sentences, bare, |_, word, tag| format!("{word} {tag}")), "");
    let numbered = records(&sentences, |tokens| {
        let numbers =
            Vec::from_iter(tokens.iter().map(|(_, tag)| NAMES.iter().position(|name| name == tag)));
        json!({"tokens": with_tags(tokens)["tokens"], "ner_tags": numbers, "pos_tags": vec![0; tokens.len()]})
    });
    assert_eq!(shell.features(&records(&sentences, with_tags), ""), clean);
    assert_eq!(shell.features(&numbered, &format!("--label-names {}", NAMES.join(","))), clean);
    assert_eq!(shell.features(&slashed(&sentences), ""), clean);
    assert_says(&shell.check(&numbered, "")["warnings"], "--label-names");
    assert_says(shell.refusal(&numbered, "--label-names O,B-LOC"), "not among the 2 names");
    assert_says(
        shell.refusal(r#"{"tokens": ["a"], "x": ["A"], "y": ["B"]}"#, ""),
        "--label-column",
    );
    let good = records(&sentences[..1].to_vec(), with_tags);
    assert_says(
        shell.refusal(&format!("{good}{}", r#"{"tokens": ["a"], "tags": []}"#), ""),
        "data:2: there are 1 tokens, but 0",
    );
    assert_says(
        shell.refusal(&format!("{good}{{\"tokens\": ["), ""),
        "data:2: the line is no JSON object",
    );
    assert_says(
        &shell.check(&format!("{good}{}", r#"{"tokens": ["a"], "tags": [-100]}"#), "")["remarks"],
        "tokens have no label",
    );
    assert_says(shell.features("and/or/CC 1/2/CD\n", ""), "w[0]=1/2\t");
    assert_says(
        shell.refusal("a/X b/Y\nc/X d\n", "--format tagged"),
        "data:2: `d` is not word/TAG",
    );
}

#[test]
fn the_spans_of_every_tool_give_the_same_tags() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let clean = shell.features(
        &columns(&sentences, |_| "🙂 O\n".into(), |_, word, tag| format!("{word} {tag}")),
        "",
    );
    let export = |record: &dyn Fn(&str, &[Span]) -> Value| {
        records(&sentences, |tokens| {
            let (text, spans) = spanned(tokens);
            record(&text, &spans)
        })
    };
    let each = |spans: &[Span], span: &dyn Fn(usize, usize, &str) -> Value| {
        Value::from_iter(spans.iter().map(|own| span(own.0, own.1, &own.2)))
    };
    let task = |text: &str, spans: &[Span]| {
        let part = |start, end| String::from_iter(text.chars().take(end).skip(start));
        let value = |start, end, kind: &str| json!({"value": {"start": start + 1, "end": end + 1, "text": part(start, end), "labels": [kind]}});
        json!({"data": {"text": text}, "annotations": [{"was_cancelled": true, "result": []}, {"result": each(spans, &value)}]})
    };
    let tasks = export(&task) + r#"{"data": {"text": "Not done"}, "annotations": []}"#;
    let list =
        Value::from_iter(tasks.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    for text in [
        export(&|text, spans| json!({"id": 1, "text": text, "label": spans})),
        export(
            &|text, spans| json!({"text": text, "entities": each(spans, &|start, end, kind| json!({"start_offset": start, "end_offset": end, "label": kind}))}),
        ),
        export(
            &|text, spans| json!({"text": text, "tokens": [{"text": "x"}], "answer": "accept", "spans": each(spans, &|start, end, kind| json!({"start": start, "end": end, "label": kind}))}),
        ) + r#"{"text": "Wrong", "spans": [], "answer": "reject"}"#,
        serde_json::to_string_pretty(&list).unwrap(),
        list.to_string(),
    ] {
        assert_eq!(shell.features(&text, ""), clean, "{text}");
    }
    assert_says(&shell.check(&tasks, "")["warnings"], "never annotated, and left out: 1");
}

#[test]
fn spans_that_do_not_fit_the_tokens_are_counted() {
    let shell = Shell::new();
    let text = r#"{"text": "New York sleeps, Oslo's awake", "label": [[4, 8, "X"], [0, 8, "LOC"], [17, 21, "LOC"], [8, 9, "X"]]}"#;
    let tags = Vec::from_iter(
        shell
            .features(text, "")
            .lines()
            .filter_map(|line| Some(line.split_once('\t')?.0.to_owned())),
    );
    assert_eq!(tags, ["B-LOC", "I-LOC", "O", "O", "B-LOC", "O"]);
    for doubt in [
        "widened to it: 1",
        "earlier one and were left out: 1",
        "hold no token and were left out: 1",
    ] {
        assert_says(&shell.check(text, "")["warnings"], doubt);
    }
    assert_says(
        shell.refusal(r#"{"text": "é", "label": [[0, 3, "X"]]}"#, ""),
        "data:1: a span ends at 3, but the text has 1",
    );
}

#[test]
fn raw_text_gives_entities_with_their_characters() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let texts = Vec::from_iter(sentences.iter().map(|tokens| spanned(tokens)));
    shell.learn(
        &records(
            &sentences,
            |tokens| json!({"text": spanned(tokens).0, "label": spanned(tokens).1}),
        ),
        "",
    );
    shell.write("raw", String::from_iter(texts.iter().map(|(text, _)| format!("{text}\n"))) + "\n");
    let answers = shell.answers("predict m raw --text");
    assert_eq!(
        (&answers[..30], &answers[30]["labels"]),
        (&shell.answers("predict m data")[..], &json!([]))
    );
    for ((text, spans), answer) in texts.iter().zip(&answers) {
        let entities = answer["entities"].as_array().unwrap();
        assert_eq!(
            Value::from_iter(entities.iter().map(|own| json!([
                own["char_start"],
                own["char_end"],
                own["type"]
            ]))),
            json!(spans)
        );
        for (entity, &(start, end, _)) in entities.iter().zip(spans) {
            assert_eq!(entity["text"], String::from_iter(text.chars().take(end).skip(start)));
        }
    }
    for line in shell.run("predict m data", 0).0.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        assert_eq!(record["predicted"], record["label"]);
    }
    shell.learn("a DT B-X\nb NN O\n", "");
    assert_says(shell.run("predict m raw --text", 1).1, "further columns");
}

#[test]
fn texts_are_classified_by_their_ngrams() {
    let shell = Shell::new();
    type Line = fn(&str, &str) -> String;
    let lines: [(&str, Line); 6] = [
        ("", |text, class| format!("{class}\t{text}")),
        ("", |text, class| format!("__label__{class} {text}")),
        ("", |text, class| format!("{text}\t{class}")),
        ("review,stars\n", |text, class| format!("\"{text}\",{class}")),
        ("", |text, class| json!({"text": text, "label": class}).to_string()),
        ("", |text, class| {
            json!({"text": text, "accept": [class], "answer": "accept"}).to_string()
        }),
    ];
    // Only the pieces of these words have been seen.
    shell.write("raw", "so TASTY!\ndreadfully so\nloveliest\n");
    for (header, line) in lines {
        shell.learn(
            &(header.to_owned()
                + &String::from_iter(
                    (0..48).map(review).map(|(text, class)| line(&text, class) + "\n"),
                )),
            "",
        );
        let scores = shell.json("eval m data");
        assert_eq!((number(&scores, "accuracy"), number(&scores, "items")), (1.0, 48.0));
        let classes = Value::from_iter(
            shell.answers("predict m raw --text").iter().map(|own| own["labels"][0].clone()),
        );
        assert_eq!(classes, json!(["good", "bad", "good"]), "{}", line("", ""));
    }
    shell.learn(&"__label__a __label__b one two\n__label__c three\n".repeat(5), "");
    shell.write("new", "one two\n");
    assert_eq!(shell.run("predict m new", 0).0, "one two\t__label__a __label__b\n");
    assert_says(shell.features("name,y\nAnn,a\nBo,b\n", "--text-column name"), "c=<an");
}

#[test]
fn marginals_are_those_of_all_outputs() {
    let shell = Shell::new();
    for (text, new) in
        [("a B-X\nb I-X\nc O\n\n", "b\nz\na\n"), ("1 1:1\n2 2:1\n3 3:1\n", "1:0.2\n")]
    {
        shell.learn(&text.repeat(3), "--loss log");
        shell.write("new", new);
        let answer = &shell.answers("predict m new --marginals --n-best 99")[0];
        let outputs = answer["n_best"].as_array().unwrap();
        let temperature = shell.json("inspect m")["temperature"].as_f64().unwrap_or(1.0);
        let weight = |output: &Value| (number(output, "score") / temperature).exp();
        let mass = |test: &dyn Fn(&Value) -> bool| {
            outputs.iter().filter(|own| test(own)).map(weight).sum::<f64>()
        };
        assert!((number(answer, "probability") - weight(answer) / mass(&|_| true)).abs() < 1e-12);
        for (item, marginals) in answer["marginals"].as_array().unwrap().iter().enumerate() {
            assert_eq!(marginals.as_object().unwrap().len(), 3);
            for (label, probability) in marginals.as_object().unwrap() {
                let expected = mass(&|own| own["labels"][item] == *label) / mass(&|_| true);
                assert!((probability.as_f64().unwrap() - expected).abs() < 1e-12);
            }
        }
    }
}

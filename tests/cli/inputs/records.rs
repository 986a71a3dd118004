//! JSON records and fastText's lines that can be read in more than one way.

use serde_json::{Value, json};

use super::annotations::{records, review, spanned};
use super::{assert_says, bare, columns, sample};
use crate::shell::{Shell, number};

impl Shell {
    /// The labels that are read, with spaces between those of one example and `|` between examples.
    fn labels_in(&self, text: &str, options: &str) -> String {
        let example = |lines: &str| {
            Vec::from_iter(lines.lines().filter_map(|line| line.split('\t').next())).join(" ")
        };
        Vec::from_iter(self.features(text, options).trim().split("\n\n").map(example)).join("|")
    }
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

#[test]
fn every_way_to_count_gives_the_same_tags() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let head = |_| "é O\n🙂 O\n".into();
    let clean =
        shell.features(&columns(&sentences, head, |_, word, tag| format!("{word} {tag}")), "");
    type Count = fn(&str) -> usize;
    let units: [(&str, Count); 3] = [
        ("characters", |text| text.chars().count()),
        ("UTF-16 units", |text| text.encode_utf16().count()),
        ("bytes", str::len),
    ];
    for (unit, count) in units {
        for (line_end, crlf) in [("\r\n", ""), ("\n", ", with CRLF as one")] {
            for (less, end) in [(0, ""), (1, ", and their end is inclusive")] {
                // Two line ends, so that none of the ways equals another.
                let start = "é\r\n\r\n";
                let export = records(&sentences, |tokens| {
                    let (text, spans) = spanned(tokens);
                    let at = |characters| {
                        let before = String::from_iter(text.chars().take(characters));
                        count(&(start.replace("\r\n", line_end) + &before))
                    };
                    let span =
                        |own: &(usize, usize, String)| json!([at(own.0), at(own.1) - less, own.2]);
                    json!({"text": format!("{start}{text}"), "label": Value::from_iter(spans.iter().map(span))})
                });
                let remark = format!("\"the offsets count {unit}{crlf}{end}\"");
                assert_says(&shell.check(&export, "")["remarks"], &remark);
                assert_eq!(shell.features(&export, ""), clean, "{remark}");
            }
        }
    }
}

#[test]
fn one_late_span_decides_the_unit_for_training_testing_and_scoring() {
    let shell = Shell::new();
    let rockets = json!({"text": "🚀🚀 Mira left Graz", "label": [[5, 9, "PER"], [15, 19, "LOC"]]});
    assert_eq!(shell.labels_in(&rockets.to_string(), ""), "O O B-PER O B-LOC");
    let plain = json!({"text": "Mira left Graz", "label": [[0, 4, "PER"], [10, 14, "LOC"]]});
    // A slip of the annotator does not outweigh it.
    let slip = json!({"text": "Mira left Graz", "label": [[0, 3, "PER"], [10, 14, "LOC"]]});
    let text = lines(vec![plain; 600]) + &lines([slip, rockets]);
    assert!(shell.labels_in(&text, "").ends_with("|B-PER O B-LOC|O O B-PER O B-LOC"));
    shell.learn(&text, "");
    shell.write("tagged", shell.run("predict m data", 0).0);
    for line in ["eval m data", "score tagged"] {
        assert_eq!(number(&shell.json(line), "accuracy"), 1.0, "{line}");
    }
}

#[test]
fn where_two_ways_or_none_fit_reading_stops() {
    let shell = Shell::new();
    let text = r#"{"text": "🚀🚀 a b c", "label": [[5, 6, "X"]]}"#;
    assert_says(shell.refusal(text, ""), "line 1: pass --offsets characters or --offsets utf16");
    assert_eq!(shell.labels_in(text, "--offsets characters"), "O O O B-X O");
    assert_eq!(shell.labels_in(text, "--offsets utf16"), "O O B-X O O");
    shell.learn(text, "--offsets utf16");
    assert_eq!(number(&shell.json("eval m data"), "accuracy"), 1.0);
    shell.run("check data --offsets words", 2);
    let of_tokens = lines(vec![json!({"text": "Then Mira left", "label": [[1, 2, "PER"]]}); 10]);
    assert_says(shell.refusal(&of_tokens, ""), "10 of 10 spans start inside a word");
    // An inclusive end and bytes would fit too, but nothing speaks for them.
    assert_eq!(shell.labels_in(r#"{"text": "Mira, go", "label": [[0, 4, "X"]]}"#, ""), "B-X O O");
    assert_eq!(
        shell.labels_in(r#"{"text": "林小舟去", "label": [[0, 3, "X"]]}"#, ""),
        "B-X I-X I-X O"
    );
}

#[test]
fn a_span_is_checked_against_its_own_text() {
    let shell = Shell::new();
    let with = |span: Value| lines([json!({"text": "林小舟去了青州。", "entities": [span]})]);
    let inclusive = with(json!({"start": 0, "end": 2, "text": "林小舟", "label": "PER"}));
    let exclusive = with(json!({"start": 0, "end": 3, "text": "林小舟", "label": "PER"}));
    let tags = "B-PER I-PER I-PER O O O O O";
    assert_eq!(shell.labels_in(&inclusive, ""), tags);
    assert_eq!(shell.labels_in(&(inclusive + &exclusive), ""), format!("{tags}|{tags}"));
    let other_keys = with(json!({"start_idx": 0, "end_idx": 2, "entity": "林小舟", "type": "PER"}));
    assert_eq!(shell.labels_in(&other_keys, ""), tags);
    let stale = with(json!({"start": 0, "end": 2, "text": "青州", "label": "LOC"}));
    assert_says(shell.refusal(&(exclusive + &stale), ""), "data:2: the offsets of the span");
}

#[test]
fn spans_are_never_taken_for_classes() {
    let shell = Shell::new();
    let with = |span: Value| json!({"text": "Mira left", "spans": [span]}).to_string();
    let known = with(json!({"start_position": 0, "end_position": 4, "entity_type": "PER"}));
    assert_eq!(shell.labels_in(&known, ""), "B-PER O");
    for span in [json!({"from": 0, "to": 4}), json!({"from": 0, "to": 1, "what": "PER"})] {
        assert_says(shell.refusal(&with(span), ""), "is no span with a `start`");
    }
}

#[test]
fn keys_are_decided_from_all_records() {
    let shell = Shell::new();
    let open = lines(vec![json!({"text": "not yet", "label": null}); 600]);
    let text =
        open + &lines([json!({"text": "a", "label": "x"}), json!({"text": "b", "label": "y"})]);
    assert_eq!(shell.labels_in(&text, ""), "x|y");
    assert_says(&shell.check(&text, "")["warnings"], "left out: 600");
}

#[test]
fn a_record_without_labels_is_left_out_but_answered() {
    let shell = Shell::new();
    for (key, labelled, open) in [
        ("text", json!({"text": "Mira left", "label": [[0, 4, "PER"]]}), json!("Mira left")),
        ("tokens", json!({"tokens": ["Mira", "left"], "tags": ["B-PER", "O"]}), json!(["Mira"])),
    ] {
        let text = lines([labelled.clone(), json!({key: open}), labelled]);
        assert_eq!(shell.labels_in(&text, ""), "B-PER O|B-PER O");
        assert_says(&shell.check(&text, "")["warnings"], "left out: 1, the first on line 2");
        shell.learn(&text, "");
        let scores = shell.json("eval m data");
        assert_eq!((number(&scores, "accuracy"), number(&scores, "left_out")), (1.0, 1.0));
        for line in ["predict m data", "predict m data --pinned"] {
            assert_eq!(shell.answers(line)[1]["labels"][0], "B-PER", "{line}");
        }
    }
    let of_json = |open| {
        lines([
            json!({"text": "hot", "label": ["a"]}),
            open,
            json!({"text": "cold", "label": ["b"]}),
        ])
    };
    for text in [
        of_json(json!({"text": "hot"})),
        of_json(json!({"text": "hot", "label": ""})),
        of_json(json!({"text": "hot", "label": []})),
        "__label__a hot\nhot\n__label__b cold\n".into(),
    ] {
        let found = shell.check(&text, "");
        assert_eq!((number(&found, "examples"), &found["task"]), (2.0, &json!("multiclass")));
        assert_says(&found["warnings"], "left out: 1, the first on line 2");
        shell.learn(&text, "");
        assert_eq!(shell.answers("predict m data")[1]["labels"], json!(["a"]));
        shell.write("tagged", shell.run("predict m data", 0).0);
        for scores in ["eval m data", "score tagged"].map(|line| shell.json(line)) {
            assert_eq!((number(&scores, "accuracy"), number(&scores, "items")), (1.0, 2.0));
        }
    }
}

#[test]
fn an_empty_list_has_two_readings() {
    let shell = Shell::new();
    let empty = json!({"text": "Mira left", "label": []});
    let text =
        lines([json!({"text": "Mira left", "label": [[0, 4, "PER"]]}), empty.clone(), empty]);
    assert_eq!(shell.labels_in(&text, ""), "B-PER O|O O|O O");
    for part in ["--empty-records keep", "skip if nobody", ": 2, the first on line 2"] {
        assert_says(&shell.check(&text, "")["warnings"], part);
    }
    assert_eq!(shell.check(&text, "--empty-records keep")["warnings"], json!([]));
    assert_eq!(shell.labels_in(&text, "--empty-records skip"), "B-PER O");
    shell.learn(&text, "--empty-records skip");
    assert_eq!(number(&shell.json("eval m data"), "left_out"), 2.0);
    // Prodigy's answer shows that someone has looked.
    let accepted = text + r#"{"text": "It rains", "answer": "accept"}"#;
    assert_eq!(shell.labels_in(&accepted, "--empty-records skip"), "B-PER O|O O");

    let sets =
        |first| lines([json!({"text": "a", "label": first}), json!({"text": "b", "label": []})]);
    for (text, options) in [(sets(vec!["x", "y"]), ""), (sets(vec!["x"]), "--empty-records keep")] {
        let found = shell.check(&text, options);
        assert_eq!((number(&found, "examples"), &found["task"]), (2.0, &json!("multilabel")));
    }
}

#[test]
fn prodigys_answers_are_heeded() {
    let shell = Shell::new();
    let (mira, left) = (
        json!({"start": 0, "end": 4, "label": "PER"}),
        json!({"start": 5, "end": 9, "label": "PER", "answer": "reject"}),
    );
    let text = lines([
        json!({"text": "Mira left", "spans": [mira, left]}),
        json!({"text": "Mira left", "spans": [mira], "answer": "accept", "_view_id": "ner"}),
        json!({"text": "Mira left", "spans": [mira], "answer": "accept", "meta": {"score": 0.5}}),
        json!({"text": "Mira left", "spans": [mira], "answer": "reject", "_view_id": "ner"}),
        json!({"text": "It rains", "spans": [], "answer": "accept", "_view_id": "ner"}),
        json!({"text": "Mira left", "spans": [mira], "answer": "accept", "_view_id": "ner_manual"}),
    ]);
    assert_eq!(shell.labels_in(&text, ""), "B-PER O|B-PER ?|B-PER ?|O O|B-PER O");
    assert_says(&shell.check(&text, "")["remarks"], "2 of 10 tokens have no label");

    let asked = |text: &str, label, answer| json!({"text": text, "label": label, "answer": answer});
    let text = lines([
        asked("fix the manual", "DOCS", "accept"),
        asked("it crashes", "DOCS", "reject"),
        asked("what", "DOCS", "ignore"),
    ]);
    assert_eq!(shell.labels_in(&text, ""), "DOCS|NOT_DOCS");
    shell.learn(&text, "");
    shell.write("tagged", shell.run("predict m data", 0).0);
    for scores in ["eval m data", "score tagged"].map(|line| shell.json(line)) {
        assert_eq!((number(&scores, "accuracy"), number(&scores, "items")), (1.0, 2.0));
    }
    // Beside another label, a rejected text may have that one.
    assert_eq!(shell.labels_in(&(text + &lines([asked("slow", "BUG", "accept")])), ""), "DOCS|BUG");
}

#[test]
fn label_studios_results_are_chosen_by_their_type() {
    let shell = Shell::new();
    let task = |own: Value| {
        let rating = json!({"type": "rating", "value": {"rating": 4}});
        let note = json!({"type": "textarea", "value": {"start": 5, "end": 9, "text": ["hm"]}});
        json!({"data": {"text": "Mira left"}, "annotations": [{"result": [rating, own, note]}]})
            .to_string()
    };
    let spans =
        task(json!({"type": "labels", "value": {"start": 0, "end": 4, "labels": ["NAME", "PER"]}}));
    assert_eq!(shell.labels_in(&spans, ""), "B-NAME O");
    for part in ["only the first was kept: 1", "such as ratings, which were left out: 2"] {
        assert_says(&shell.check(&spans, "")["warnings"], part);
    }
    let choices = task(json!({"type": "choices", "value": {"choices": ["news"]}}));
    assert_eq!(shell.labels_in(&choices, ""), "news");
}

#[test]
fn a_list_of_flags_has_a_label_for_each_place() {
    let shell = Shell::new();
    let with = |lists: &[Value]| {
        let record = |(index, list)| json!({"text": review(index).0, "labels": list});
        lines(lists.iter().enumerate().map(record))
    };
    let text = with(&[json!([1, 0, 1]), json!([0.0, 1.0, 0.0]), json!([0, 0, 0])]);
    assert_eq!(shell.labels_in(&text, ""), "0,2|1|_");
    assert_eq!(shell.labels_in(&text, "--label-names cold,hot,soup"), "cold,soup|hot|_");
    shell.learn(&text, "--label-names cold,hot,soup");
    assert_eq!(shell.answers("predict m data")[0]["labels"], json!(["cold", "soup"]));
    assert_eq!(number(&shell.json("eval m data"), "accuracy"), 1.0);
    assert_eq!(shell.labels_in(&with(&[json!([0, 1]), json!([1])]), ""), "0,1|1");
    assert_says(shell.refusal(&with(&[json!([1, 0, 1]), json!([0, 1])]), ""), "only some have 3");
}

#[test]
fn spacys_pairs_are_read_and_other_json_is_refused_as_json() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let head = |number| bare(number) + "🙂 O\n";
    let clean =
        shell.features(&columns(&sentences, head, |_, word, tag| format!("{word} {tag}")), "");
    let pairs = Vec::from_iter(sentences.iter().map(|tokens| {
        let (text, spans) = spanned(tokens);
        json!([text, {"entities": spans}])
    }));
    let indented = |value: &Value| format!("{value:#}\n");
    let objects = pairs.iter().map(|own| json!({"text": own[0], "entities": own[1]["entities"]}));
    for text in [
        indented(&json!(pairs)),
        json!(pairs).to_string(),
        lines(pairs.clone()),
        objects.map(|own| indented(&own)).collect(),
    ] {
        assert_eq!(shell.features(&text, ""), clean);
    }
    for other in
        [json!(["a", "b"]), json!([[1, 2], [3, 4]]), json!([["a", "X"]]), json!({"a": [1]})]
    {
        for text in [indented(&other), other.to_string()] {
            assert_says(shell.refusal(&text, ""), "JSON");
        }
    }
    assert_says(shell.refusal("[[\"a\", {}],\n]", ""), "no valid JSON: expected value at line 2");
    shell.write("data", b"[{\"text\": \"a\"},\n{\"text\": \"\xe9\"}]");
    assert_says(shell.run("check data", 1).1, "data:2: not valid UTF-8");
    assert_eq!(shell.labels_in("[ O\n1 B-X\n] O\n", ""), "O B-X O");
}

#[test]
fn labels_that_look_alike_are_one_or_are_named() {
    let shell = Shell::new();
    let text = r#"{"text": "Mira met Bo", "label": [[0, 4, "PER"], [9, 11, "PER "]]}"#;
    assert_eq!(shell.labels_in(text, ""), "B-PER O B-PER");
    for text in [
        "a caf\u{e9}\nb cafe\u{301}\n",
        "__label__caf\u{e9} a\n__label__cafe\u{301} b\n",
        "a PER\nb PER\u{a0}\n",
    ] {
        assert_says(&shell.check(text, "")["warnings"], "differ only in spaces or in Unicode's");
    }
}

#[test]
fn fasttexts_labels_end_at_ascii_spaces_and_commas() {
    let text =
        "__label__a, __label__b one\n__label__b,__label__c, two\n__label__New\u{a0}York three\n";
    let shell = Shell::new();
    assert_eq!(shell.labels_in(text, ""), "a,b|b,c|New\u{a0}York");
    assert_eq!(shell.labels_in("__label__a\u{3000}一\n__label__b\u{a0}two\n", ""), "a|b");
    shell.learn(text, "");
    assert_eq!(shell.answers("predict m data")[0]["labels"], json!(["a", "b"]));
}

#[test]
fn conllevals_boundary_is_no_token() {
    let shell = Shell::new();
    shell.write("blank", "a I-X I-X\n\nb I-X I-X\nc O I-X\n\nd I-X I-X\n");
    shell.write(
        "marked",
        "-X- O O\na I-X I-X\n-X- I-X I-X\nb I-X I-X\nc O I-X\n-X- O O\nd I-X I-X\n",
    );
    assert_eq!(number(&shell.json("score marked"), "items"), 4.0);
    assert_eq!(shell.json("score marked"), shell.json("score blank"));
}

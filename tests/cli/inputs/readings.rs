//! A reading must explain the whole file.

use serde_json::json;

use super::{assert_says, bare, columns, sample};
use crate::shell::{Shell, number};

fn rows(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| row(index) + "\n").collect()
}

fn sorted(text: &str) -> Vec<String> {
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    lines.sort();
    lines
}

#[test]
fn a_column_that_is_named_as_the_target_is_it_or_stops_the_reading() {
    let shell = Shell::new();
    let body = rows(40, |at| format!("{},{},{},{}", at % 3, at % 3 * 5, at % 7, at % 2));
    for (header, target, labels) in [
        ("label,pixel0,pixel1,pixel2", "label", 3),
        ("Class,V1,V2,V3", "Class", 3),
        ("label,size,age,town", "label", 3),
        ("size,y,x,sold", "sold", 2),
        ("class,size,age,target", "target", 2),
    ] {
        let found = shell.check(&format!("{header}\n{body}"), "");
        assert_eq!((&found["target"], &found["labels"]), (&json!(target), &json!(labels)));
    }
    for header in ["class,size,age,town", "digit,pixel0,pixel1,pixel2", "label,label_text"] {
        let body = match header {
            "label,label_text" => rows(40, |at| ["0,ham", "1,spam"][at % 2].into()),
            _ => body.clone(),
        };
        assert_says(shell.refusal(&format!("{header}\n{body}"), ""), "--label-column");
    }
    shell.learn(&format!("label,pixel0,pixel1,pixel2\n{body}"), "");
    shell.write("tagged", shell.run("predict m data", 0).0);
    assert_eq!(shell.json("score tagged"), shell.json("eval m data"));
}

#[test]
fn check_and_train_name_the_target() {
    let shell = Shell::new();
    for (text, name, words) in [
        ("x,kind\n1,a\n2,b\n", "kind", "the column `kind`"),
        ("Oslo N B-LOC\nsleeps V O\n", "3", "column 3"),
        ("1\tOslo\t_\tPROPN\t_\t_\t0\troot\t_\t_\n", "upos", "the column `upos`"),
        ("1 1:1\n2 2:1\n", "1", "column 1"),
        ("{\"text\": \"cold soup\", \"label\": \"bad\"}\n", "label", "the key `label`"),
        ("__label__bad cold soup\n", "__label__", "each `__label__`"),
    ] {
        assert_eq!(shell.check(text, "")["target"], name);
        assert_eq!(shell.json("train data -o m --lambda 1")["target"], name);
        for line in ["check data", "train data -o m --lambda 1 --quiet"] {
            assert_says(shell.run(line, 0).0, &format!("target is {words}"));
        }
    }
}

#[test]
fn the_order_of_the_rows_changes_nothing() {
    let shell = Shell::new();
    type Cell = fn(usize) -> String;
    let cases: [(&str, Cell, &str); 5] = [
        ("none", |at| format!("the soup was cold on day n{at}"), "soup"),
        ("", |at| format!("the soup was cold on day n{at}"), "soup"),
        ("7", |at| format!("town{}", at % 5), "x=7"),
        ("2,125", |at| format!("{at},5"), "x:2.125"),
        ("none", |at| format!("{at}.5"), "x:650.5"),
    ];
    for (early, late, feature) in cases {
        let cell = |at| if at < 600 { early.into() } else { late(at) };
        let text = |order: fn(usize) -> usize| {
            "x;z;kind\n".to_owned()
                + &rows(800, |at| format!("{};a;k{}", cell(order(at)), order(at) % 2))
        };
        let forwards = shell.features(&text(|at| at), "");
        assert_says(&forwards, feature);
        assert_eq!(sorted(&forwards), sorted(&shell.features(&text(|at| 799 - at), "")));
    }
    let late_tags = "O\ta\nO\tb\n\n".repeat(300) + "B-LOC\tOslo\nO\ta\n";
    assert_eq!(shell.check(&late_tags, "")["target"], "1");
    let word = |misc| format!("1\ta\t_\tX\t_\t_\t0\troot\t_\t{misc}\n\n");
    let late_key = word("_").repeat(300) + &word("name=B-LOC");
    assert!(shell.features(&late_key, "--label-column misc.name").starts_with("O\t"));
    assert_eq!(shell.check(&("1\n".repeat(600) + "2 1:1\n"), "")["format"], "libsvm");
}

#[test]
fn valid_csv_is_read_whatever_its_cells_hold() {
    let shell = Shell::new();
    let long = format!("\"{}\",ham\n", "see you soon\n".repeat(700));
    for (text, examples) in [
        ("text,label\n\"Hi Bob\n\nsee you\",ham\n".into(), 1),
        (
            "text\tlabel\n".to_owned()
                + &"\"Hi Bob\n\nsee you\"\tham\nbuy it all now\tspam\n".repeat(9),
            18,
        ),
        (
            "text,label\r\r\n".to_owned()
                + &"see you soon,ham\r\r\nbuy it now,spam\r\r\n".repeat(9),
            18,
        ),
        (
            "text\tlabel\r\r\n".to_owned()
                + &"see you soon\tham\r\r\nbuy it now\tspam\r\r\n".repeat(9),
            18,
        ),
        (format!("text,label\n{long}buy it now,spam\n{long}"), 3),
    ] {
        let found = shell.check(&text, "");
        assert_eq!((&found["task"], &found["examples"]), (&json!("multiclass"), &json!(examples)));
        shell.learn(&text, "");
        assert_eq!(shell.answers("predict m data").len(), examples);
    }
}

#[test]
fn a_list_in_a_cell_is_no_class() {
    let shell = Shell::new();
    for row in [
        "\"['Mira', 'left']\",\"['B-PER', 'O']\"",
        "['Mira' 'left' 'Graz'],[1 0 5]",
        "Mira left,B-PER O",
    ] {
        let text = format!("tokens,ner_tags\n{row}\n");
        assert_says(shell.refusal(&text, ""), "the cells of `ner_tags` hold lists");
    }
    let text = "x,topic\n".to_owned() + &"p,a\nq,b\nr,a#b\ns,\n".repeat(5);
    assert_says(shell.refusal(&text, ""), "such as `a#b`: pass --label-separator '#'");
    assert_eq!(shell.check(&text, "--label-separator=")["labels"], 3);
    shell.learn(&text, "--label-separator #");
    assert_eq!(shell.answers("predict m data")[2]["labels"], json!(["a", "b"]));
    shell.write("tagged", shell.run("predict m data", 0).0);
    for line in ["eval m data", "score tagged --label-separator #"] {
        assert_eq!(shell.json(line)["hamming_loss"], 0.0);
    }
    assert_eq!(shell.json("train data -o again --init m")["task"], "multilabel");
    assert_eq!(shell.check("x,y\n1,C\n2,C#\n3,\"[0, 5]\"\n", "")["labels"], 3);
}

#[test]
fn dates_versions_prices_and_shares_are_trained_on() {
    let shell = Shell::new();
    let text = "day;version;price;share;y\n24.04.2023;1.2.3;$152.19;23.6%;a\n\
        25.04.2023;1.2.4;-$1,200;5 %;b\n24.04.2023;1.10.0;$1,152.50;-0.5%;a\n";
    assert_eq!(
        Vec::from_iter(shell.features(text, "").split_terminator("\n\n")),
        [
            "a\tday=24.04.2023\tversion=1.2.3\tprice:152.19\tshare:23.6",
            "b\tday=25.04.2023\tversion=1.2.4\tprice:-1200\tshare:5",
            "a\tday=24.04.2023\tversion=1.10.0\tprice:1152.5\tshare:-0.5"
        ]
    );
    assert_says(shell.features("x;y\n1.234,5 €;a\n2 €;b\n", ""), "x:1234.5");
    assert_says(shell.features("x,y\n$5,a\n€5,b\n", ""), "x=€5");
}

#[test]
fn a_rare_word_among_numbers_is_a_feature_of_its_own() {
    let shell = Shell::new();
    let row = |at: usize| match at % 20 {
        19 => "3+,many".into(),
        _ => format!("{},{}", at % 3, ["none", "some", "some"][at % 3]),
    };
    let text = "children,kind\n".to_owned() + &rows(200, row);
    assert_says(&shell.check(&text, "")["warnings"], "no numbers, which get its median");
    assert_says(shell.features(&text, ""), "children:2");
    shell.learn(&text, "");
    assert_eq!(shell.json("eval m data")["accuracy"], 1.0);
}

#[test]
fn a_row_without_a_label_is_left_out_and_counted() {
    let shell = Shell::new();
    for (text, line) in [("x,y\n1,a\n2,\n9,b\n5,\n", 3), ("1 1:1\n1:2\n2 2:1\n2:2\n", 2)] {
        let found = shell.check(text, "");
        assert_eq!((&found["task"], &found["examples"]), (&json!("multiclass"), &json!(2)));
        assert_says(&found["warnings"], &format!("left out: 2, the first on line {line}"));
        shell.learn(text, "");
        assert_eq!(shell.answers("predict m data").len(), 4);
        let scores = shell.json("eval m data");
        assert_eq!((number(&scores, "accuracy"), number(&scores, "left_out")), (1.0, 2.0));
    }
}

#[test]
fn names_above_tokens_are_a_header() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let tabbed = columns(&sentences, bare, |_, word, tag| format!("{word}\t{tag}\t_"));
    let parts = columns(&sentences, bare, |_, word, _| format!("{word} P{}", word.len() % 3));
    for (header, body, target) in [
        ("TOKEN\tNE\tMISC\n", &tabbed, "NE"),
        ("TOKEN\tNE\tMISC\n# language = en\n", &tabbed.replace("\n\n", "\n"), "NE"),
        ("Wort Marke Rest\n\n", &tabbed.replace('\t', " "), "Marke"),
        ("word pos\n", &parts, "pos"),
    ] {
        let (clean, text) = (shell.features(body, ""), format!("{header}{body}"));
        assert_eq!(shell.features(&text, ""), clean, "{header}");
        assert_eq!(shell.check(&text, "")["target"], target);
        shell.learn(&text, "");
        let tagged = shell.run("predict m data", 0).0;
        assert!(tagged.lines().next().unwrap().ends_with("predicted"));
        shell.write("tagged", tagged);
        assert_eq!(shell.json("score tagged"), shell.json("eval m data"), "{header}");
    }
}

#[test]
fn arff_is_refused_by_name() {
    let text = "% heights\n@RELATION t\n@attribute h numeric\n@attribute c {a,b}\n@data\n1,a\n";
    assert_says(Shell::new().refusal(text, ""), "ARFF");
}

#[test]
fn conllu_plus_has_any_columns_in_any_order() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let text = |names: &str, line: fn(&str, &str, &str) -> String| {
        let range = line("1-2", "both", "_") + "\n";
        let body = columns(
            &sentences,
            |_| range.clone(),
            |at, word, tag| line(&at.to_string(), word, tag),
        );
        if names.is_empty() { body } else { format!("# global.columns = {names}\n{body}") }
    };
    let training = text("FORM ID NE", |id, word, tag| format!("{word}\t{id}\t{tag}"));
    assert_eq!(shell.check(&training, "")["items"], sentences.concat().len());
    shell.learn(&training, "");
    let expected = shell.answers("predict m data");
    for new in [
        text("ID FORM", |id, word, _| format!("{id}\t{word}")),
        text("", |id, word, _| format!("{id}\t{word}\t_\t_\t_\t_\t0\troot\t_\t_")),
    ] {
        shell.write("new", new);
        assert_eq!(shell.answers("predict m new"), expected);
        assert_says(shell.run("eval m new", 1).1, "the column `ne` is missing");
        assert_says(shell.run("predict m new --fill", 1).1, "none to fill");
    }
}

//! Tables as they are.

use serde_json::json;

use super::{assert_says, bare, columns, sample};
use crate::shell::{Shell, number};

const FRUIT: [&str; 4] =
    ["red,big,apple", "red,small,cherry", "green,big,apple", "green,small,pea"];

fn rows(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| row(index) + "\n").collect()
}

#[test]
fn a_missing_number_gets_the_median_and_a_feature() {
    let shell = Shell::new();
    let row = |index: usize| match index % 4 {
        0 => format!("{},unknown", ["", "NA", "?", "#DIV/0!"][index / 4 % 4]),
        _ => format!("{index},{}", if index < 20 { "young" } else { "old" }),
    };
    let text = "age,kind\n".to_owned() + &rows(80, row);
    let found = shell.check(&text, "");
    assert_eq!(
        (number(&found, "examples"), found["warnings"].as_array().unwrap().len()),
        (80.0, 1)
    );
    assert_says(
        &found["warnings"],
        "`age`, which get its median and a feature: 20, the first on line 2",
    );
    shell.learn(&text, "--loss log");
    assert!(number(&shell.json("eval m data"), "accuracy") > 0.95);

    // A model that has seen no gap takes the median alone.
    shell.learn(
        &("age,kind\n".to_owned() + &rows(21, |index| format!("{},{}", index * index, index / 8))),
        "",
    );
    shell.write("new", "age,other\n,1\n100,1\n");
    let answers = shell.answers("predict m new");
    assert_eq!(answers[0], answers[1]);
    assert_says(
        shell.refusal("a,y\n1,x\nnan,z\n", ""),
        "data:3: column `a`: `nan` is not a finite number",
    );
}

#[test]
fn a_table_without_a_header_keeps_every_row() {
    let shell = Shell::new();
    let flowers = rows(30, |index| {
        format!("{}.1,3.{},{}", index % 7, index % 9, ["setosa", "virginica"][index % 2])
    });
    for text in [
        &flowers,
        &flowers.replace(',', "\t"),
        &format!(",3.3,setosa\n{}", &flowers[15..]),
        &rows(30, |index| FRUIT[index % 4].into()),
        &rows(30, |index| FRUIT[index % 2].into()),
    ] {
        let found = shell.check(text, "");
        assert_eq!(
            (&found["task"], &found["examples"]),
            (&json!("multiclass"), &json!(30)),
            "{text}"
        );
    }
    assert_eq!(shell.check("2-9,10-19\n43,16\n6,11\n", "")["examples"], 2);
    let odd = "red,big,melon\n".to_owned() + &rows(30, |index| FRUIT[index % 4].into());
    assert_says(shell.refusal(&odd, ""), "--no-header");
    assert_eq!(shell.check(&odd, "--no-header")["examples"], 31);
    assert_eq!(shell.check(&odd, "--header")["examples"], 30);

    shell.learn(
        &rows(30, |index| format!("{},{}", ["a", "b"][index % 2], FRUIT[index % 2 * 3])),
        "--label-column 1 --no-header",
    );
    shell.write("new", "green,small,pea\nred,big,apple\n");
    assert_eq!(shell.run("predict m new", 0).0, "green,small,pea,b\nred,big,apple,a\n");
    assert_says(shell.run("eval m new", 1).1, "found 3 columns, but the model reads 4");
}

#[test]
fn words_between_tabs_are_a_table_under_a_header() {
    let (shell, text) = (
        Shell::new(),
        "colour,size,kind\n".to_owned() + &rows(12, |index| FRUIT[index % 4].into()),
    );
    assert_eq!(shell.features(&text.replace(',', "\t"), ""), shell.features(&text, ""));
}

#[test]
fn a_comment_between_rows_is_skipped_and_a_line_break_in_a_cell_stays_in_it() {
    let (shell, text) = (Shell::new(), "x,y\nred,a\n# second batch\n\"dark\nred\",b\nred,a\n");
    assert_eq!(shell.check(&shell.features(text, ""), "")["items"], 3);
}

#[test]
fn a_title_or_an_empty_row_does_not_make_sentences_of_texts() {
    let (shell, texts) =
        (Shell::new(), rows(24, |index| format!("the soup was cold {index}\t{}", index % 2)));
    let clean = shell.features(&format!("review\tstars\n{texts}{texts}"), "");
    assert_eq!(shell.features(&format!("Reviews\n\nreview\tstars\n{texts}\t\n{texts}"), ""), clean);
    assert_eq!(shell.check(&format!("{texts}\n").repeat(5), "")["task"], "sequence");
}

#[test]
fn a_column_groups_rows_into_sentences() {
    let (shell, sentences) = (Shell::new(), sample(30, 1));
    let clean =
        shell.features(&columns(&sentences, bare, |_, word, tag| format!("{word} {tag}")), "");
    let table = |header: &str, row: fn(usize, usize, &str, &str) -> String| {
        let tokens = sentences.iter().enumerate().flat_map(|(number, tokens)| {
            tokens
                .iter()
                .enumerate()
                .map(move |(at, (word, tag))| row(number, at, &format!("\"{word}\""), tag) + "\n")
        });
        format!("{header}\n") + &String::from_iter(tokens)
    };
    for (text, options) in [
        (table("sentence,word,tag", |number, _, word, tag| format!("s{number},{word},{tag}")), ""),
        (
            table("Sentence #,Word,Tag", |number, at, word, tag| {
                format!(
                    "{},{word},{tag}",
                    if at == 0 { format!("Sentence: {number}") } else { String::new() }
                )
            }),
            "",
        ),
        (
            table("id\tword\ttag", |number, at, word, tag| {
                format!(
                    "{}\t{word}\t{tag}",
                    if at == 0 { format!("s{number}") } else { String::new() }
                )
            }),
            "",
        ),
        (
            table("doc;sent;at;token;ner", |number, at, word, tag| {
                format!("{};{};{at};{word};{tag}", number / 9, number % 9)
            }),
            "",
        ),
        (table("tag,word,sentence", |number, _, word, tag| format!("{tag},{word},{number}")), ""),
        (
            table("y,x,g", |number, _, word, tag| format!("{tag},{word},{number}")),
            "--group-column g --label-column y",
        ),
        (
            table("word,tag", |_, at, word, tag| {
                format!("{}{word},{tag}", if at == 0 { "\n" } else { "" })
            }),
            "",
        ),
    ] {
        assert_eq!(shell.features(&text, options), clean, "{text}");
        shell.learn(&text, options);
        assert_eq!(shell.json("eval m data")["f1"], 1.0);
        assert_eq!(shell.run("predict m data", 0).0.lines().count(), text.lines().count());
    }
    assert_says(&shell.check("word,tag\nOslo,B-LOC\nsleeps,O\n", "")["warnings"], "--group-column");
    let by_shop = "shop,price,sold\n".to_owned()
        + &rows(30, |index| format!("s{},{},{}", index / 10, index % 7, index % 2));
    assert_eq!(shell.check(&by_shop, "")["task"], "multiclass");
}

#[test]
fn a_stray_quote_loses_no_row() {
    let (shell, stray) = (Shell::new(), "1\t\"big\ta\n2\tsmall\tb\n3\ttall\"\ta\n");
    assert_eq!(shell.check(&format!("id\tsize\tkind\n{stray}"), "")["examples"], 3);
    assert_eq!(shell.check(stray, "")["items"], 3);
    let late = format!("id\tsize\tkind\n{}{stray}", "4\tfat\ta\n5\tthin\tb\n".repeat(300));
    assert_eq!(shell.check(&late, "")["examples"], 603);
    let commas = late.replace('\t', ",");
    assert_says(shell.refusal(&commas, ""), "data:603: a stray quote on the line above");
    assert_eq!(shell.check(&commas, "--no-quotes")["examples"], 603);
    let meant = "id,text,kind\n1,\"one, two\nthree, four\",a\n2,five,b\n";
    assert_eq!(shell.check(meant, "")["examples"], 2);
}

#[test]
fn an_id_is_doubted_and_can_be_left_out() {
    let (shell, plain) = (
        Shell::new(),
        "colour,size,kind\n".to_owned() + &rows(24, |index| FRUIT[index % 4].into()),
    );
    let text = "id,name,colour,size,kind\n".to_owned()
        + &rows(24, |index| format!("{index},n{index}x,{}", FRUIT[index % 4]));
    assert_says(
        &shell.check(&text, "")["warnings"],
        "`id`, `name`: leave out an id or a name with --ignore-column",
    );
    assert_eq!(
        shell.features(&text, "--ignore-column id --ignore-column 2"),
        shell.features(&plain, "")
    );
    assert_says(shell.refusal(&text, "--ignore-column nom"), "no column `nom`");
    shell.learn(&text, "--ignore-column id --ignore-column name");
    shell.write("new", &plain);
    assert_eq!(shell.json("eval m new")["accuracy"], 1.0);
}

#[test]
fn numbers_among_many_codes_are_categories() {
    let text = "ticket,y\n".to_owned()
        + &rows(40, |index| format!("{}{},{}", ["PC ", "", ""][index % 3], index % 9, index % 2));
    let shell = Shell::new();
    assert_says(&shell.check(&text, "")["warnings"], "not all cells in `ticket`");
    assert_says(shell.features("age,y\n20-24,a\n25-29,b\n20-24,a\n", ""), "age=20-24");
    assert_says(shell.features(&text, ""), "ticket=PC 3");
}

#[test]
fn an_added_cell_is_no_formula() {
    let shell = Shell::new();
    shell.learn(&format!("x,y\n{}", "a,=1+1\nb,-1\nc,@cmd\n".repeat(4)), "");
    shell.write("new", "x,z\na,\nb,\nc,\n");
    assert_eq!(shell.run("predict m new", 0).0, "x,z,predicted\na,,'=1+1\nb,,-1\nc,,'@cmd\n");
    shell.write("tagged", shell.run("predict m data", 0).0);
    assert_eq!(shell.json("score tagged")["accuracy"], 1.0);
}

#[test]
fn tens_of_thousands_of_columns_are_found_by_name() {
    let (shell, width) = (Shell::new(), 30_000);
    let line = |cell: &dyn Fn(usize) -> String, label: &str| {
        Vec::from_iter((0..width).map(cell)).join(",") + "," + label + "\n"
    };
    let row =
        |index: usize| line(&|column| (column * index % 2).to_string(), ["a", "b"][index % 2]);
    shell.learn(
        &(line(&|column| format!("c{column}"), "y") + &String::from_iter((0..4).map(row))),
        "--passes 3",
    );
    assert_eq!(shell.json("eval m data")["accuracy"], 1.0);
}

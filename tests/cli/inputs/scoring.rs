//! What `predict` writes, `score` reads.

use serde_json::json;

use super::annotations::{NAMES, records, review, slashed, spanned, with_tags};
use super::{Tagged, bare, columns, sample};
use crate::shell::{Shell, number};

/// `write` makes a file from a seed. `both` are the options that `train` and `score` need.
#[track_caller]
fn assert_agrees(write: impl Fn(u64) -> String, options: &str, both: &str) {
    let shell = Shell::new();
    shell.write("new", write(2));
    shell.learn(&write(1), format!("{options} {both}").trim());
    let expected = shell.json("eval m new");
    assert!((0.3..1.0).contains(&number(&expected, "accuracy")), "{expected}");
    for extra in ["", " --confidence", " --n-best 2", " --confidence --n-best 40"] {
        let tagged = shell.run(&format!("predict m new{extra}"), 0).0;
        shell.write("tagged", &tagged);
        assert_eq!(
            shell.json(format!("score tagged {both}").trim_end()),
            expected,
            "{extra}\n{}",
            &tagged[..400]
        );
    }
}

fn sentences(seed: u64) -> Tagged {
    sample(if seed == 1 { 8 } else { 30 }, seed)
}

/// Two numbers, and a class that they mostly decide.
fn rows(seed: u64, row: impl Fn(usize, usize, usize) -> String) -> String {
    let class =
        |index: usize| (index % 3 + usize::from(index.is_multiple_of(5 + 2 * seed as usize))) % 3;
    (0..60).map(|index| row(index % 3 * 10 + index % 4, index % 7, class(index)) + "\n").collect()
}

#[test]
fn columns_score_as_they_evaluate() {
    let lines: [fn(usize, &str, &str) -> String; 4] = [
        |_, word, tag| format!("{word} {tag}"),
        |_, word, tag| format!("{tag}\t{word}"),
        |at, word, tag| format!("{at}\t{word}\t{tag}\tO"),
        |at, word, tag| format!("{word} {}", if at == 12 { "?" } else { tag }),
    ];
    for line in lines {
        assert_agrees(
            |seed| columns(&sentences(seed), |number| format!("# doc{number}\n"), line),
            "",
            "",
        );
    }
}

#[test]
fn so_does_conllu() {
    type Rest = fn(&str) -> String;
    let lines: [(&str, Rest); 3] = [
        ("", |tag| format!("{tag}\t_\t_\t0\troot\t_\t_")),
        ("--label-column xpos", |tag| format!("X\t{tag}\t_\t0\troot\t_\t_")),
        ("--label-column misc.name", |tag| format!("X\t_\t_\t0\troot\t_\tA=b|name={tag}")),
    ];
    for (options, rest) in lines {
        let head = |_| "# text = a\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n".into();
        assert_agrees(
            |seed| {
                columns(&sentences(seed), head, |at, word, tag| {
                    format!("{at}\t{word}\t_\t{}", rest(tag))
                })
            },
            options,
            "",
        );
    }
}

#[test]
fn so_do_the_other_sequences() {
    let number = |tag: &str| NAMES.iter().position(|name| *name == tag).unwrap();
    let each = |seed, line: &dyn Fn(usize, &str, &str) -> String| {
        let all = sentences(seed).into_iter().enumerate();
        String::from_iter(all.flat_map(|(at, tokens)| {
            tokens.into_iter().map(move |(word, tag)| line(at, &word, &tag) + "\n")
        }))
    };
    assert_agrees(
        |seed| {
            columns(&sentences(seed), bare, |_, word, tag| {
                format!("{tag}\tw={word}\tn:{}", word.len())
            })
        },
        "",
        "",
    );
    assert_agrees(
        |seed| {
            each(seed, &|at, word, tag| {
                format!("{} qid:{at} {}:1 # {word}", number(tag), word.as_bytes()[0])
            })
        },
        "",
        "",
    );
    assert_agrees(
        |seed| {
            "sentence,word,tag\n".to_owned()
                + &each(seed, &|at, word, tag| format!("s{at},\"{word}\",{tag}"))
        },
        "",
        "",
    );
    assert_agrees(|seed| slashed(&sentences(seed)), "", "");
    assert_agrees(|seed| records(&sentences(seed), with_tags), "", "");
    assert_agrees(
        |seed| {
            records(
                &sentences(seed),
                |own| json!({"text": spanned(own).0, "label": spanned(own).1}),
            )
        },
        "",
        "",
    );
    let numbered = |own: &[(String, String)]| json!({"tokens": with_tags(own)["tokens"], "tags": Vec::from_iter(own.iter().map(|token| number(&token.1)))});
    assert_agrees(
        |seed| records(&sentences(seed), numbered),
        "",
        &format!("--label-names {}", NAMES.join(",")),
    );
}

#[test]
fn so_do_rows() {
    assert_agrees(|seed| rows(seed, |x, y, class| format!("+{class} 1:{x} 2:{y}")), "", "");
    assert_agrees(
        |seed| rows(seed, |x, y, class| format!("{} 1:{x} 2:{y}", ["", "1", "1,2"][class])),
        "",
        "",
    );
    assert_agrees(
        |seed| "x;y;class\n".to_owned() + &rows(seed, |x, y, class| format!("{x},5;{y};{class},0")),
        "",
        "",
    );
    assert_agrees(
        |seed| {
            "class\tx\ty\n".to_owned() + &rows(seed, |x, y, class| format!("c {class}\t{x}\t{y}"))
        },
        "--label-column class",
        "",
    );
    assert_agrees(|seed| rows(seed, |x, y, class| format!("{x},{y},c{class}")), "", "");
    let text = |x: usize| review(x / 10).0;
    assert_agrees(|seed| rows(seed, |x, _, class| format!("{}\t{class}", text(x))), "", "");
    assert_agrees(
        |seed| rows(seed, |x, _, class| format!("__label__c{class} {}", text(x))),
        "",
        "",
    );
    assert_agrees(
        |seed| rows(seed, |x, _, class| format!("__label__any __label__c{class} {}", text(x))),
        "",
        "",
    );
    assert_agrees(
        |seed| {
            rows(seed, |x, _, class| {
                json!({"text": text(x), "label": format!("c,{class}")}).to_string()
            })
        },
        "",
        "",
    );
}

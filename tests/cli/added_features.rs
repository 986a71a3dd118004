//! Wapiti's patterns, templates beside the built-in features, word lists and feature sets.

use crate::shell::{Shell, number};

fn lines(shell: &Shell, options: &str) -> Vec<Vec<String>> {
    let text = shell.run(&format!("features text {options}"), 0).0.replace("\\:", ":");
    text.lines().map(|line| line.split('\t').skip(1).map(String::from).collect()).collect()
}

#[test]
fn pattern_commands_test_and_match() {
    let shell = Shell::new();
    shell.write("text", "Émile-42 X\nsaw Y\n");
    for (command, expected) in [
        (r#"%t[0,0,"^\u"]"#, ["true", "false"]),
        (r#"%t[0,0,"^\l*$"]"#, ["false", "true"]),
        (r#"%t[0,0,"\p\d"]"#, ["true", "false"]),
        (r#"%t[0,0,"\A"]"#, ["true", "false"]),
        (r#"%m[0,0,"^.?.?.?.?"]"#, ["Émil", "saw"]),
        (r#"%M[0,0,"^.?.?"]"#, ["ém", "sa"]),
        (r#"%m[0,0,".?.?$"]"#, ["42", "aw"]),
        (r#"%m[0,0,"\d\d*"]"#, ["4", ""]),
        (r#"%m[0,0,"\-.*$"]"#, ["-42", ""]),
        ("%X[-1,0]", ["_B-1", "émile-42"]),
        ("%x[@-1,0]/%x[@1,0]  # the ends", ["saw/Émile-42"; 2]),
        ("%x[0,0]\t\t# the word", ["Émile-42", "saw"]),
        ("%x[0,0] # the\tword", ["Émile-42", "saw"]),
        (r#"%t[0,0,"[a-z]+|(.)"]"#, ["false", "false"]),
        (r#"%m[0,0,"\P\W\S"]"#, ["e-4", ""]),
    ] {
        shell.write("pattern", format!("u:{command}\n"));
        let found = lines(&shell, "--template pattern");
        assert_eq!(found[..2], expected.map(|text| [format!("u:{text}")]), "{command}");
    }
    for (command, cause) in [
        (r#"%t[0,0,"*a"]"#, "repeat"),
        (r#"%m[0,0,"a]"#, "closing"),
        ("%t[0,0]", "must begin"),
        ("%x[0,1]", "the label"),
        ("%x[0,0]\t%x[1,0]", "TAB"),
    ] {
        shell.write("pattern", format!("u\nu:{command}\n"));
        let error = shell.run("features text --template pattern", 1).1;
        assert!(error.contains("pattern:2") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_template_joins_the_built_in_features_and_stays_in_the_model() {
    let shell = Shell::new();
    // Only a word four tokens back tells the last label.
    shell.write("text", "p O\nx O\nx O\nx O\nz P\n\nq O\nx O\nx O\nx O\nz Q\n\n".repeat(15));
    shell.write("pattern", "U:%x[-4,0]\n");
    let [own, built_in, both] =
        ["--template pattern", "--feature-set 2", "--template pattern --built-in"].map(|options| {
            let mut names = lines(&shell, options).swap_remove(4);
            names.sort();
            names
        });
    assert_eq!(both, [own, built_in].concat());
    shell.json("train text -o plain");
    shell.json("train text -o m --template pattern --built-in");
    std::fs::remove_file(shell.path("pattern")).unwrap();
    assert_eq!(
        ["plain", "m"].map(|model| number(&shell.json(&format!("eval {model} text")), "accuracy")),
        [0.9, 1.0]
    );
    assert!(!shell.json("inspect m")["transitions"].as_array().unwrap().is_empty());
}

#[test]
fn a_gazetteer_marks_every_match() {
    let shell = Shell::new();
    shell.write("text", "in O\nNew B\nyork I\nTimes I\nnew O\n");
    shell.write("city.txt", "New York\n\nyork\nNew Delhi\nNew york  Times\tpaper\n");
    let listed = |names: Vec<String>| {
        Vec::from_iter(names.into_iter().filter(|name| name.to_lowercase().starts_with("list")))
            .join(" ")
    };
    assert_eq!(
        Vec::from_iter(lines(&shell, "--gazetteer city.txt").into_iter().map(listed))[..5],
        [
            "list[1]=city list[1]=paper",
            "LIST[0]=B-paper list=city list=paper list[0]=B-city list[0]=B-paper list[1]=city",
            "LIST[0]=I-paper LIST[0]=S-city list=city list=paper list[0]=E-city list[0]=I-paper list[0]=S-city",
            "LIST[0]=E-paper list=paper list[-1]=city list[0]=E-paper",
            "list[-1]=paper",
        ]
    );
    for (list, cause) in [
        ("a\nb\tc\td\n", "bad:2"),
        ("\n", "no entries"),
        ("LOC\ta\nLOC\tb\nLOC\tc\n", "before the TAB"),
    ] {
        shell.write("bad", list);
        assert!(shell.run("features text --gazetteer bad", 1).1.contains(cause), "{list}");
    }
    shell.write("rows", "1 1:1\n2 2:1\n");
    shell.run("train rows -o m --gazetteer city.txt", 1);
}

#[test]
fn a_model_finds_the_entries_that_training_never_met() {
    let shell = Shell::new();
    // Whether a name is listed cannot be told from its letters.
    let is_listed = |name: u32| name.wrapping_mul(2_654_435_761) >> 13 & 1 == 1;
    let text = |names: std::ops::Range<u32>| {
        String::from_iter(names.map(|name| match is_listed(name) {
            true => format!("to O\nn{name} B-LOC\nbay I-LOC\n\n"),
            false => format!("to O\nn{name} O\nbay O\n\n"),
        }))
    };
    shell.write("old", text(0..100));
    shell.write("new", text(100..200));
    shell.write(
        "places",
        String::from_iter(
            (0..200).filter(|&name| is_listed(name)).map(|name| format!("N{name} Bay\n")),
        ),
    );
    shell.json("train old -o plain");
    shell.json("train old -o m --gazetteer places");
    std::fs::remove_file(shell.path("places")).unwrap();
    shell.json("train old -o continued --init m");
    shell.json("prune m -o pruned --keep 50");
    assert!(number(&shell.json("eval plain new"), "f1") < 0.8);
    for model in ["m", "continued", "pruned"] {
        assert_eq!(number(&shell.json(&format!("eval {model} new")), "f1"), 1.0, "{model}");
    }
}

#[test]
fn a_continued_model_keeps_its_feature_set() {
    let shell = Shell::new();
    for set in [1, 2] {
        shell.json(&format!("train train -o m --feature-set {set}"));
        shell.json("train test -o continued --init m");
        assert_eq!(shell.json("inspect continued")["feature_set"], set);
        assert_eq!(shell.read("continued")[12..16], [3, 0, 0, 0]);
    }
}

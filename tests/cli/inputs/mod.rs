//! Files as users bring them, and the machines that they run on.

mod annotations;
mod labels;
mod layouts;
#[cfg(target_os = "linux")]
mod machine;
mod partial;
mod readings;
mod records;
mod scoring;
mod serving;
mod tables;

use serde_json::Value;

use crate::shell::Shell;

type Tagged = Vec<Vec<(String, String)>>;

/// The words and tags of generated sentences.
fn sample(sentences: usize, seed: u64) -> Tagged {
    let text = structmin::data::generated_sample(sentences, seed);
    let token =
        |line: &str| line.split_once([' ', '\t']).map(|(word, tag)| (word.into(), tag.into()));
    text.trim().split("\n\n").map(|lines| lines.lines().filter_map(token).collect()).collect()
}

/// `line` writes a token from its position, word and tag, and `head` what stands before a sentence.
fn columns(
    sentences: &Tagged,
    head: impl Fn(usize) -> String,
    line: impl Fn(usize, &str, &str) -> String,
) -> String {
    let sentence = |(number, tokens): (usize, &Vec<(String, String)>)| {
        let lines = tokens
            .iter()
            .enumerate()
            .map(|(position, (word, tag))| line(position + 1, word, tag) + "\n");
        head(number) + &String::from_iter(lines) + "\n"
    };
    sentences.iter().enumerate().map(sentence).collect()
}

fn bare(_: usize) -> String {
    String::new()
}

impl Shell {
    /// What `check` finds in `text`, which stays in the file `data`.
    fn check(&self, text: &str, options: &str) -> Value {
        self.write("data", text);
        self.json(format!("check data {options}").trim_end())
    }

    /// The labels and features that `text` gives.
    fn features(&self, text: &str, options: &str) -> String {
        self.write("data", text);
        self.run(format!("features data {options}").trim_end(), 0).0
    }

    fn refusal(&self, text: &str, options: &str) -> String {
        self.write("data", text);
        self.run(format!("check data {options}").trim_end(), 1).1
    }

    /// Trains the model `m`.
    fn learn(&self, text: &str, options: &str) {
        self.write("data", text);
        self.run(format!("train data -o m --lambda 0.01 {options}").trim_end(), 0);
    }

    fn answers(&self, line: &str) -> Vec<Value> {
        let output = self.run(&format!("{line} --json"), 0).0;
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
fn assert_says(message: impl ToString, part: &str) {
    assert!(message.to_string().contains(part), "`{part}` is not in {}", message.to_string());
}

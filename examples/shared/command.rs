//! The command line that the examples on real data share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use structmin::{Error, Result};

/// The options, each of which takes a value.
const OPTIONS: [&str; 2] = ["--features", "--lambda"];

fn words() -> Vec<OsString> {
    // A test's words are its harness's. A benchmark is built as a test too, but gets this word.
    let (flags, words): (Vec<_>, _) =
        std::env::args_os().skip(1).partition(|word| word == "--bench");
    if cfg!(test) && flags.is_empty() { Vec::new() } else { words }
}

/// The argument at this place, not counting the options.
pub fn argument(place: usize) -> Option<PathBuf> {
    let words = words();
    let is_option = |index: usize| OPTIONS.iter().any(|option| words[index] == *option);
    let plain =
        (0..words.len()).filter(|&index| !is_option(index) && !is_option(index.saturating_sub(1)));
    plain.map(|index| PathBuf::from(&words[index])).nth(place)
}

/// The value of an option, if it is given.
pub fn option(name: &str) -> Result<Option<PathBuf>> {
    let words = words();
    let value = |index: usize| {
        words.get(index + 1).map(PathBuf::from).ok_or(Error::user(format!("{name} needs a value")))
    };
    words.iter().position(|word| word == name).map(value).transpose()
}

/// Gives `run` the folder that the first argument names, and ends with its result and its baseline as JSON.
pub fn main(metric: &str, run: fn(Option<&Path>) -> Result<(f64, f64)>) -> ExitCode {
    main_with_more(metric, |folder| {
        run(folder).map(|(test, baseline)| (test, baseline, Vec::new()))
    })
}

/// The result, its baseline, and further figures by name.
pub type Figures = (f64, f64, Vec<(&'static str, f64)>);

pub fn main_with_more(
    metric: &str,
    run: impl FnOnce(Option<&Path>) -> Result<Figures>,
) -> ExitCode {
    let started = Instant::now();
    match run(argument(0).as_deref()) {
        Ok((test, baseline, more)) => {
            let seconds = started.elapsed().as_secs_f64();
            let more = String::from_iter(
                more.iter().map(|(name, value)| format!(r#""{name}": {value}, "#)),
            );
            println!(
                r#"{{"metric": "{metric}", "test": {test}, "baseline": {baseline}, {more}"seconds": {seconds:.2}}}"#
            );
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
pub fn data_set(name: &str) -> PathBuf {
    let data = std::env::var("STRUCTMIN_DATA");
    Path::new(&data.expect("STRUCTMIN_DATA names the folder of data sets")).join(name)
}

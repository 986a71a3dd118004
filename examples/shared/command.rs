//! The command line that the examples on real data share.

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

/// Gives `run` the folder that the first argument names, and ends with its result and its baseline as JSON.
pub fn main(metric: &str, run: fn(Option<&Path>) -> structmin::Result<(f64, f64)>) -> ExitCode {
    let started = Instant::now();
    match run(std::env::args_os().nth(1).as_ref().map(Path::new)) {
        Ok((test, baseline)) => {
            let seconds = started.elapsed().as_secs_f64();
            println!(
                r#"{{"metric": "{metric}", "test": {test}, "baseline": {baseline}, "seconds": {seconds:.2}}}"#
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
pub fn data_set(name: &str) -> std::path::PathBuf {
    let data = std::env::var("STRUCTMIN_DATA");
    Path::new(&data.expect("STRUCTMIN_DATA names the folder of data sets")).join(name)
}

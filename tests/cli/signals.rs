//! Runs that a signal ends.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGTERM};
use serde_json::Value;

use crate::shell::{Shell, number};

const ENDLESS: &str = "--solver sgd --passes 1e9";

fn start(shell: &Shell, line: &str) -> Child {
    // A background job ignores some signals, and the child would inherit that. A handler is not inherited.
    for signal in [SIGHUP, SIGINT] {
        signal_hook::flag::register_conditional_default(signal, Arc::new(true.into())).unwrap();
    }
    shell.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn wait_for(shell: &Shell, name: &str, child: &mut Child) {
    while !shell.path(name).exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Returns once the command has opened the pipe `pipe`, and so is reading.
fn start_on_pipe(shell: &Shell, line: &str) -> (Child, File) {
    let _ = fs::remove_file(shell.path("pipe"));
    assert!(Command::new("mkfifo").arg(shell.path("pipe")).status().unwrap().success());
    let child = start(shell, line);
    (child, File::options().write(true).open(shell.path("pipe")).unwrap())
}

/// Standard output and standard error.
fn end(child: Child, signal: i32) -> (String, String) {
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|own| String::from_utf8(own).unwrap());
    assert_eq!(output.status.code(), Some(128 + signal), "{err}");
    assert!(err.contains("error: interrupted"), "{err}");
    (out, err)
}

#[test]
fn a_partial_model_is_saved_beside_the_finished_one() {
    let shell = Shell::new();
    shell.run("train train -o m --passes 3", 0);
    let finished = shell.read("m");
    for (signal, name) in [(SIGINT, "m.partial"), (SIGTERM, "m.partial.2"), (SIGHUP, "m.partial.3")]
    {
        let line =
            format!("train train -o m --json -q {ENDLESS} --folds 3 --checkpoint run{signal}");
        let mut child = start(&shell, &line);
        wait_for(&shell, &format!("run{signal}"), &mut child);
        let (out, err) = end(child, signal);
        assert!(err.contains(&format!("is in {name}, and m is as it was")), "{err}");
        let summary: Value = serde_json::from_str(&out).unwrap();
        assert!(summary["stop"] == "interrupted" && summary["folds"].is_null());
        assert!(number(&shell.json(&format!("eval {name} test")), "accuracy") > 0.8);
        assert!(shell.read("m") == finished);
    }
}

#[test]
fn a_signal_among_the_folds_keeps_the_model_and_gives_no_score() {
    let shell = Shell::new();
    shell.write("big", structmin::data::generated_sample(1000, 3));
    let line = "train big --no-search --passes 6";
    shell.run(&format!("{line} -o whole"), 0);
    let mut child = start(&shell, &format!("{line} -o m --folds 400 --checkpoint run"));
    wait_for(&shell, "run", &mut child);
    // The delay only chooses where the run is hit.
    std::thread::sleep(Duration::from_millis(500));
    let (out, _) = end(child, SIGTERM);
    assert!(!out.contains("Cross-validated") && !shell.path("m").exists(), "{out}");
    if !out.contains("interrupted") {
        assert_eq!(shell.json("eval m.partial test"), shell.json("eval whole test"));
    }
    assert!(number(&shell.json("eval m.partial test"), "accuracy") > 0.8);
}

#[test]
fn a_signal_at_any_moment_replaces_nothing() {
    let shell = Shell::new();
    let files = ["m", "trace", "plot"];
    files.iter().for_each(|name| shell.write(name, "earlier"));
    for line in [
        "train pipe -o m --trace trace --plot plot --folds 200".to_owned(),
        "compare pipe -o plot --solvers sgd,bcfw --passes 1e9".to_owned(),
    ] {
        // The delays only choose where the run is hit: as it reads, searches or trains.
        for milliseconds in [0, 30, 100, 300] {
            let (child, mut pipe) = start_on_pipe(&shell, &line);
            pipe.write_all(structmin::data::generated_sample(400, 3).as_bytes()).unwrap();
            drop(pipe);
            std::thread::sleep(Duration::from_millis(milliseconds));
            let (out, err) = end(child, SIGTERM);
            assert!(!(out + &err).contains("held-out"), "{err}");
            assert!(files.iter().all(|name| shell.read(name) == b"earlier"), "{line}");
        }
    }
}

#[test]
fn a_signal_ends_any_command_that_is_reading() {
    let shell = Shell::new();
    shell.run("train train -o m --passes 3", 0);
    let finished = shell.read("m");
    for (signal, line) in [
        (SIGINT, "train pipe -o m"),
        (SIGTERM, "predict m pipe"),
        (SIGINT, "eval m pipe"),
        (SIGTERM, "fit-confidence m pipe"),
        (SIGINT, "compare pipe"),
        (SIGTERM, "calibrate --matrix pipe"),
    ] {
        let (child, _open) = start_on_pipe(&shell, line);
        assert_eq!(end(child, signal).0, "", "{line}");
    }
    assert!(shell.read("m") == finished && !shell.path("m.partial").exists());
}

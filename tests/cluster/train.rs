//! `structmin train --cluster`, against a single process.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use rand::Rng;
use serde_json::Value;

use crate::mpiexec;
use crate::shell::{Shell, generator, number};

fn command(shell: &Shell, ranks: usize, line: &str) -> Command {
    let mut command = mpiexec(ranks, env!("CARGO_BIN_EXE_structmin"));
    command.args(["train", "--cluster", "--json", "--quiet"]).args(line.split(' '));
    command.current_dir(shell.path(""));
    command
}

/// The one report, or what was written to standard error.
fn train(shell: &Shell, ranks: usize, line: &str) -> Result<Value, String> {
    let output = command(shell, ranks, line).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    if output.status.success() {
        Ok(serde_json::from_slice(&output.stdout).unwrap())
    } else {
        Err(errors)
    }
}

/// With correlated columns of several scales, gaps, a wild value, and a class that only one rank has.
fn table() -> String {
    let random = &mut generator(1);
    let row = |row: usize| {
        let (class, noise) = (if row == 7 { 3 } else { row % 3 }, random.random_range(0.0..2.0));
        let size = if row == 40 { 1e9 } else { 1e3 * (class as f64 + noise) };
        let age = if row.is_multiple_of(9) {
            String::new()
        } else {
            (noise + random.random_range(0.0..0.2)).to_string()
        };
        format!("{size},{age},c{},class{class}\n", random.random_range(0..4))
    };
    String::from_iter(["size,age,colour,label\n".into()].into_iter().chain((0..90).map(row)))
}

#[test]
fn ranks_solve_the_problem_of_one_process() {
    let shell = Shell::new();
    shell.write("small", structmin::data::generated_sample(30, 1));
    shell.write("table.csv", table());
    for (ranks, line) in [
        (2, "small --loss hinge --tol 0.02"),
        (3, "small --loss log --tol 0.02 --min-count 2"),
        (4, "table.csv --loss hinge --tol 0.001 --class-weights balanced"),
        (3, "table.csv --loss log --tol 0.001 --l1 0.01"),
    ] {
        let alone = shell.json(&format!("train {line} -o alone --no-search"));
        let shared = train(&shell, ranks, &format!("{line} -o shared --no-search")).unwrap();
        for key in ["examples", "weights", "lambda", "stop"] {
            assert_eq!(shared[key], alone[key], "{line}: {key}");
        }
        assert_eq!(shared["cluster"]["ranks"], ranks);
        for (low, high) in [(&shared, &alone), (&alone, &shared)] {
            assert!(number(low, "lower_bound") <= number(high, "objective"), "{line}");
        }
        let data = line.split(' ').next().unwrap();
        let [shared, alone] = ["shared", "alone"]
            .map(|model| number(&shell.json(&format!("eval {model} {data}")), "accuracy"));
        assert!((shared - alone).abs() < 0.03, "{line}: {shared} against {alone}");
    }
}

#[test]
fn ranks_choose_and_calibrate_as_one_process_does() {
    let shell = Shell::new();
    shell.write("table.csv", table());
    // A whole path on the table would take so many rounds that ranks which share a core would crawl.
    for (data, test) in [("train", "test"), ("table.csv --loss hinge --lambda 0.01", "table.csv")] {
        let alone = shell.json(&format!("train {data} -o alone"));
        let shared =
            train(&shell, 2, &format!("{data} -o shared --checkpoint {test}.run")).unwrap();
        assert_eq!(shared["choice"]["metric"], alone["choice"]["metric"]);
        assert_eq!(shared["decoders"]["metric"], alone["decoders"]["metric"]);
        assert!(
            number(&shared["choice"], "held_out") >= 0.9 * number(&alone["choice"], "held_out")
        );
        assert!(number(&shared, "lower_bound") >= 0.9 * number(&shared, "objective"));
        let [shared, alone] = ["shared", "alone"]
            .map(|model| shell.json(&format!("eval {model} {test} --confidence")));
        for (key, allowed) in [("accuracy", 0.05), ("calibration_error", 0.08)] {
            assert!(
                (number(&shared, key) - number(&alone, key)).abs() < allowed,
                "{shared} {alone}"
            );
        }
    }
    shell.write("noise", "a 1:1\nb 1:1\nc 1:1\n".repeat(4));
    let warnings = &train(&shell, 2, "noise -o m --no-search").unwrap()["warnings"];
    assert!(warnings.to_string().contains("no better than a constant"), "{warnings}");
}

#[test]
fn an_error_ends_all_ranks_with_one_message() {
    let shell = Shell::new();
    shell.write("two", "a X\n\nb Y\n");
    // Only the second rank cannot write its checkpoint.
    fs::create_dir(shell.path("run.1")).unwrap();
    for (line, cause) in [
        ("train -o m --checkpoint run", "rank 1: run.1"),
        ("absent -o m", "absent"),
        ("two -o m", "2 examples for 3 ranks"),
        ("train -o m --solver sgd", "a cluster needs"),
        ("train -o m --pairs seen", "all pairs"),
        ("train -o m --unlabelled O", "needs every label"),
        ("train -o m --passes 1", "so few passes"),
        ("train -o other.2 --checkpoint other", "would overwrite a checkpoint"),
        ("- -o m", "standard input"),
    ] {
        let errors = train(&shell, 3, line).unwrap_err();
        assert!(errors.lines().count() == 1 && errors.contains(cause), "{line}: {errors}");
        assert!(!shell.path("m").exists());
    }
}

#[test]
fn ranks_that_are_given_different_files_say_so() {
    let shell = Shell::new();
    shell.write("rows", "a 1:1\nb 2:1\na 1:2\nb 2:2\n");
    shell.write("one", ",a,b\na,0,1\nb,1,0\n");
    shell.write("two", ",a,b\na,0,9\nb,1,0\n");
    for (first, second, cause) in
        [("train", "test", "different data"), ("rows --costs one", "rows --costs two", "costs")]
    {
        let mut both = command(&shell, 1, &format!("{first} -o m"));
        both.args([
            ":",
            "-n",
            "1",
            env!("CARGO_BIN_EXE_structmin"),
            "train",
            "--cluster",
            "-o",
            "m",
        ]);
        let errors =
            String::from_utf8(both.args(second.split(' ')).output().unwrap().stderr).unwrap();
        assert!(errors.contains("the ranks") && errors.contains(cause), "{errors}");
    }
    // Each rank has only one of the labels.
    assert_eq!(train(&shell, 2, "rows -o m").unwrap().get("warnings"), None);
}

#[test]
fn a_run_goes_on_after_a_rank_is_killed() {
    let shell = Shell::new();
    shell.write("table.csv", table());
    for options in ["--loss log", "--loss hinge"] {
        let line = |rest: &str| format!("table.csv --lambda 1e-7 {options} {rest}");
        let pid = shell.path("pid");
        let mut doomed = mpiexec(2, "sh");
        let script = r#"[ "$PMI_RANK" = 1 ] && echo $$ >pid; exec "$0" "$@""#;
        doomed.args(["-c", script, env!("CARGO_BIN_EXE_structmin"), "train", "--cluster"]);
        doomed
            .args(line("-o lost --passes 1e9 --checkpoint run").split(' '))
            .current_dir(shell.path(""));
        let mut doomed = doomed.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !shell.path("run.1").exists() && doomed.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        let kill = format!("kill -9 {}", fs::read_to_string(pid).unwrap());
        Command::new("sh").args(["-c", &kill]).status().unwrap();
        assert!(!doomed.wait().unwrap().success());

        let resumed =
            train(&shell, 2, &line("-o resumed --passes 80 --checkpoint run --resume")).unwrap();
        let unbroken = train(&shell, 2, &line("-o unbroken --passes 80")).unwrap();
        assert_eq!(resumed["objective"], unbroken["objective"]);
        assert!(shell.read("resumed") == shell.read("unbroken"), "{options}");
        ["run.0", "run.1"].iter().for_each(|name| fs::remove_file(shell.path(name)).unwrap());
    }
}

#[test]
fn ranks_resume_from_the_newest_moment_that_all_have() {
    let shell = Shell::new();
    shell.write("table.csv", table());
    let line = |rest: &str| format!("table.csv --loss log --lambda 1e-5 -o m {rest}");
    train(&shell, 2, &line("--passes 6 --checkpoint early")).unwrap();
    train(&shell, 2, &line("--passes 12 --checkpoint late")).unwrap();
    let unbroken = train(&shell, 2, &line("--passes 20")).unwrap();
    let resume = |ranks: usize, files: &[(&str, &str)]| {
        files.iter().for_each(|(from, to)| shell.write(to, shell.read(from)));
        let result = train(&shell, ranks, &line("--passes 20 --checkpoint run --resume --trace t"));
        let trace = fs::read_to_string(shell.path("t")).unwrap_or_default();
        for name in ["run.0", "run.1", "run.0.next", "run.1.next", "t"] {
            let _ = fs::remove_file(shell.path(name));
        }
        result.map(|report| (report["objective"].clone(), trace.lines().count()))
    };
    // One rank has written the next file, and then one has replaced the old.
    let early =
        resume(2, &[("early.0", "run.0"), ("early.1", "run.1"), ("late.0", "run.0.next")]).unwrap();
    let late =
        resume(2, &[("late.0", "run.0"), ("early.1", "run.1"), ("late.1", "run.1.next")]).unwrap();
    assert_eq!([&early.0, &late.0], [&unbroken["objective"]; 2]);
    assert!(late.1 < early.1);
    for (ranks, second) in [(2, "early.1"), (3, "late.1")] {
        let error = resume(ranks, &[("late.0", "run.0"), (second, "run.1")]).unwrap_err();
        assert!(error.contains("not all of the same iteration"), "{error}");
    }
}

#[test]
fn the_launcher_of_another_mpi_is_refused() {
    let shell = Shell::new();
    let run = |variables: &[(&str, &str)]| {
        let mut command = shell.command("train train -o m --cluster --passes 4");
        command.envs(variables.iter().copied()).output().unwrap()
    };
    for name in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let output = run(&[(name, "4")]);
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(errors.contains(&format!("{name} says that 4 processes")), "{errors}");
        assert!(output.status.code() == Some(1) && !shell.path("m").exists());
    }
    // One rank was asked for, within a step of four tasks.
    assert!(run(&[("OMPI_COMM_WORLD_SIZE", "1"), ("SLURM_STEP_NUM_TASKS", "4")]).status.success());
}

#[test]
fn a_signal_to_one_rank_keeps_the_finished_model() {
    let shell = Shell::new();
    shell.write("table.csv", table());
    shell.write("m", "earlier");
    let mut command = mpiexec(2, "sh");
    let script = r#"[ "$PMI_RANK" = 1 ] && echo $$ >pid; exec "$0" "$@""#;
    command.args(["-c", script, env!("CARGO_BIN_EXE_structmin"), "train", "--cluster"]);
    command
        .args("table.csv -o m --lambda 1e-9 --loss hinge --passes 1e9 --checkpoint run".split(' '));
    let mut job = command.current_dir(shell.path("")).stdout(Stdio::null()).spawn().unwrap();
    while !shell.path("run.1").exists() && job.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let kill = format!("kill -TERM {}", fs::read_to_string(shell.path("pid")).unwrap());
    Command::new("sh").args(["-c", &kill]).status().unwrap();
    assert_eq!(job.wait().unwrap().code(), Some(143));
    assert_eq!(shell.read("m"), b"earlier");
    shell.run("eval m.partial table.csv", 0);
}

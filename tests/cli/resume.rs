//! `--checkpoint` and `--resume`

use crate::shell::Shell;

#[test]
fn a_larger_budget_gives_the_bytes_of_an_unbroken_run() {
    for options in [
        "--solver dual",
        "--solver casimir",
        "--solver bcfw",
        "--loss log",
        "--loss l2 --solver lbfgs",
    ] {
        let shell = Shell::new();
        shell.run(&format!("train train -o whole --passes 16 {options}"), 0);
        shell.run(&format!("train train -o m --passes 9 --checkpoint run {options}"), 0);
        shell.run(&format!("train train -o m --passes 16 --checkpoint run --resume --trace t --threads 3 {options}"), 0);
        assert!(shell.read("m") == shell.read("whole"), "{options}");
        assert!(!shell.read("t").starts_with(b"{\"iteration\":0,"), "{options} started afresh");
    }
}

#[test]
fn a_resumed_run_continues_its_trace_and_reports_a_spent_budget() {
    let shell = Shell::new();
    let objectives = |name: &str| -> Vec<serde_json::Value> {
        let lines = serde_json::Deserializer::from_reader(std::io::Cursor::new(shell.read(name)));
        lines
            .into_iter::<serde_json::Value>()
            .map(|line| line.unwrap()["objective"].clone())
            .collect()
    };
    shell.run("train train -o m --passes 16 --trace whole", 0);
    shell.run("train train -o m --passes 9 --checkpoint run --trace t", 0);
    shell.run("train train -o m --passes 16 --checkpoint run --trace t --resume", 0);
    assert_eq!(objectives("t"), objectives("whole"));
    let (_, err) = shell.run("train train -o m --passes 5 --checkpoint run --resume", 0);
    assert!(err.contains("already used more passes"));
}

#[test]
fn other_data_or_options_are_refused() {
    let shell = Shell::new();
    let (_, warning) = shell.run("train train -o m --checkpoint run --resume", 0);
    assert!(warning.contains("run does not exist"));
    let text = String::from_utf8(shell.read("train")).unwrap();
    shell.write("relabelled", text.replacen("B-LOC", "O", 1));
    for change in [
        "test",
        "relabelled",
        "train --seed 1",
        "train --lambda 1",
        "train --loss log",
        "train --top-k 2",
    ] {
        let (_, err) = shell.run(&format!("train {change} -o m --checkpoint run --resume"), 1);
        assert!(err.contains("run: the checkpoint is from another run"), "{err}");
    }
    assert!(
        shell.run("train train -o m --checkpoint test", 1).1.contains("not a structmin checkpoint")
    );
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let shell = Shell::new();
    shell.write("big", structmin::data::generated_sample(500, 3));
    let line = "train big -o m -q --dev test --passes 40 --solver casimir";
    shell.run(line, 0);
    let whole = shell.read("m");
    shell.run("train train -o m", 0);
    let (previous, resumed) = (shell.read("m"), format!("{line} --checkpoint run --resume"));
    // The delays only choose where the run is hit. Any outcome must be whole.
    for milliseconds in [5, 30, 60, 90, 120, 150] {
        let mut child = shell
            .command(&resumed)
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!([&previous, &whole].contains(&&shell.read("m")));
    }
    shell.run(&resumed, 0);
    assert!(shell.read("m") == whole);
    for other in [
        resumed.replace("--dev test", "--dev train"),
        format!("{resumed} --min-count 2"),
        format!("{resumed} --class-weights O=2"),
    ] {
        assert!(shell.run(&other, 1).1.contains("another run"), "{other}");
    }
}

#[test]
fn the_best_weights_on_the_dev_set_survive_a_resume() {
    let shell = Shell::new();
    let line = "train train --dev test --loss log --patience 4 --lambda 1e-6";
    assert_eq!(shell.json(&format!("{line} -o whole --passes 200"))["stop"], "dev");
    for passes in [6, 9, 200, 200] {
        shell.run(&format!("{line} -o m --passes {passes} --checkpoint run --resume"), 0);
    }
    assert!(shell.read("m") == shell.read("whole"));
}

#[test]
fn the_trials_so_far_survive_a_kill() {
    let shell = Shell::new();
    shell.write("big", structmin::data::generated_sample(300, 3));
    let rows = (0..300)
        .map(|row| format!("{} 1:{} 2:{}\n", row % 3, row % 3 + row % 7, row % 11 - row % 3));
    shell.write("rows", String::from_iter(rows));
    for data in ["big", "rows"] {
        shell.run(&format!("train {data} -o whole"), 0);
        let line = format!("train {data} -o m -q --checkpoint run");
        let mut child = shell.command(&line).stdout(std::process::Stdio::null()).spawn().unwrap();
        // Each save replaces the file whole, so its first content is what a kill then would leave.
        let first = loop {
            let has_ended = child.try_wait().unwrap().is_some();
            match std::fs::read(shell.path("run")) {
                Ok(bytes) => break bytes,
                Err(error) => assert!(!has_ended, "{error}"),
            }
        };
        child.kill().and_then(|()| child.wait()).unwrap();
        shell.write("run", &first);
        let refusal = shell.run(&format!("{line} --resume --seed 1"), 1).1;
        assert!(refusal.contains("from another run"), "{refusal}");
        shell.run(&format!("{line} --resume"), 0);
        assert!(shell.read("m") == shell.read("whole"), "{data}");
        std::fs::remove_file(shell.path("run")).unwrap();
    }
}

//! Signals, links, full disks and memory caps.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use super::assert_says;
use crate::shell::Shell;

impl Shell {
    /// `script` calls the binary `$0`.
    fn sh(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_structmin")]).current_dir(self.path(""));
        command.env("TMPDIR", self.path(""));
        command
    }

    /// The standard error of a script that must end with `status`.
    fn script(&self, script: &str, status: i32) -> String {
        let output = self.sh(script).output().unwrap();
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(status), "{script}: {messages}");
        messages
    }
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let shell = Shell::new();
    let script =
        r#"trap "" HUP; exec "$0" train train -o m --solver sgd --passes 1e9 --checkpoint c"#;
    let mut child = shell.sh(script).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let messages = BufReader::new(child.stderr.take().unwrap());
    while !shell.path("c").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let mask = |name| {
        u64::from_str_radix(
            status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim(),
            16,
        )
        .unwrap()
    };
    // The bits count from SIGHUP, and SIGTERM is the fifteenth.
    assert_eq!((mask("SigIgn:") & 1, mask("SigCgt:") >> 14 & 1), (1, 1));
    shell.script(&format!("kill -HUP {0}; kill -TERM {0}", child.id()), 0);
    assert_eq!(
        messages.lines().filter(|line| line.as_ref().unwrap().starts_with("Finishing")).count(),
        1
    );
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

#[test]
fn our_own_output_is_written_through() {
    let shell = Shell::new();
    for script in [
        r#""$0" train train -o m --passes 3 --trace /dev/stdout >> log"#,
        r#""$0" train train -o m --passes 3 --trace /dev/fd/7 7>> log"#,
    ] {
        shell.write("log", "earlier\n");
        shell.script(script, 0);
        assert!(shell.read("log").starts_with(b"earlier\n{"));
    }
    for script in ["> piped", "| cat > piped"] {
        assert_says(
            shell.script(&format!(r#""$0" train train -o /dev/stdout --passes 3 {script}"#), 0),
            "Saved",
        );
        assert_eq!(shell.read("piped"), shell.read("m"));
    }
}

#[test]
fn data_on_standard_input_is_not_overwritten() {
    let (shell, before) = (Shell::new(), structmin::data::generated_sample(80, 1));
    assert_says(shell.run("train - -o train < train", 2).1, "would overwrite the data");
    assert_eq!(shell.read("train"), before.as_bytes());
}

#[test]
fn a_dangling_link_is_followed_or_refused_at_once() {
    let shell = Shell::new();
    shell.script("mkdir store; ln -s store/m good; ln -s gone/m bad; ln -s loop loop", 0);
    shell.run("train train -o good --passes 3", 0);
    assert!(shell.path("good").is_symlink() && shell.path("store/m").is_file());
    for link in ["bad", "loop"] {
        assert!(
            shell
                .run(&format!("train train -o {link}"), 1)
                .1
                .starts_with(&format!("error: {link}: "))
        );
    }
}

#[test]
fn a_mounted_file_is_written_in_place() {
    let shell = Shell::new();
    let mount = "touch m outside; unshare -rm sh -c 'mount --bind outside m";
    if !shell.sh(&format!("{mount}'")).output().unwrap().status.success() {
        return eprintln!("skipped: this user may not mount a file");
    }
    shell.script(&format!(r#"{mount} && "$0" train train -o m --passes 3' "$0""#), 0);
    shell.run("eval outside test", 0);
}

#[test]
fn a_full_disk_loses_no_model() {
    let shell = Shell::new();
    assert_says(
        shell.run("train train -o m --passes 9 --checkpoint /dev/full", 0).1,
        "warning: a checkpoint was not saved",
    );
    let messages = shell.script(r#""$0" train train -o /dev/full --passes 9"#, 1);
    let rescued = messages.trim_end().rsplit_once("The model is in ").unwrap().1;
    assert_eq!(shell.json(&format!("eval {rescued} test")), shell.json("eval m test"));
}

#[test]
fn what_a_killed_run_left_is_removed() {
    let shell = Shell::new();
    let names = [".structmin-dead00", ".structmin-live00", ".structmin-settings"];
    names.iter().for_each(|name| shell.write(name, "half"));
    let live = File::open(shell.path(names[1])).unwrap();
    live.lock().unwrap();
    shell.run("train train -o m --passes 3", 0);
    assert_eq!(names.map(|name| shell.path(name).exists()), [false, true, true]);
}

#[test]
fn the_encoding_is_that_of_the_data() {
    let shell = Shell::new();
    shell.write("latin", b"Le\xf3n B-LOC\n");
    shell.write("vectors", "León 0.5\n");
    let line = "features latin --encoding latin1 --template template --vectors vectors";
    shell.write("template", "Ué:%x[0,0]\n");
    assert_eq!(shell.run(line, 0).0, "B-LOC\tUé\\:León\tvector[0]:0.5\n\n");
    shell.write("template", b"B\nU\xe9:%x[0,0]\n");
    assert_says(shell.run(line, 1).1, "template:2: not valid UTF-8: save the file as UTF-8");
}

#[test]
fn gzip_may_have_several_members_and_nothing_after_them() {
    let (shell, members) = (Shell::new(), [gzip(b"a B-X\n"), gzip(b"b O\n")].concat());
    shell.write("packed", &members);
    assert_eq!(shell.json("check packed")["items"], 2);
    shell.write("packed", [members, vec![0; 20]].concat());
    assert_says(shell.run("check packed", 1).1, "packed: invalid gzip header");
}

#[test]
fn work_past_the_memory_cap_is_refused() {
    let shell = Shell::new();
    let capped =
        |line: &str| shell.script(&format!(r#"ulimit -v 400000; "$0" {line} --threads 1"#), 1);
    shell.write("bomb", gzip(&[&[b' '; 1 << 10][..], b"\n"].concat().repeat(1 << 10)).repeat(500));
    shell.run("train train -o m --passes 3", 0);
    shell.write("long", "a\n".repeat(1000));
    assert_says(capped("predict m long --n-best 100000"), "4578 MiB, more memory than there is");
    assert_says(capped("train bomb -o m"), "times its size");
    shell.write("endless", "a O\n".repeat(1 << 22));
    assert_says(capped("train endless -o m"), "MiB, more memory than there is");
}

#[test]
fn any_cap_on_memory_ends_in_a_whole_model_or_a_refusal() {
    let shell = Shell::new();
    let word = |n: usize| format!("w{} L{}\n{}", n * 7919 % 4001, n % 23, ["", "\n"][n % 9 / 8]);
    shell.write("words", String::from_iter((0..4000).map(word)));
    let line = "train words --loss log --no-search --passes 3 --threads 3";
    shell.run(&format!("{line} -o whole"), 0);
    let run = |mebibytes: usize, line: &str| {
        shell.sh(&format!(r#"ulimit -v {}; exec "$0" {line}"#, mebibytes << 10)).output().unwrap()
    };
    // Below this the system cannot load the program.
    let least = (1..).find(|&cap| run(cap, "--version").status.success()).unwrap();
    let mut refusals = 0;
    for cap in (least..).step_by(3) {
        shell.write("m", "earlier");
        let output = run(cap, &format!("{line} -o m --checkpoint run"));
        let messages = String::from_utf8_lossy(&output.stderr);
        let mut names = fs::read_dir(shell.path("")).unwrap().map(|own| own.unwrap().file_name());
        assert!(!names.any(|name| name.to_string_lossy().starts_with('.')), "{cap} MiB");
        if output.status.success() {
            break;
        }
        assert_eq!(output.status.code(), Some(1), "{cap} MiB: {messages}");
        assert_says(messages.into_owned(), "more memory than there is");
        assert_eq!(shell.read("m"), b"earlier");
        refusals += 1;
    }
    assert!(refusals > 3 && shell.read("m") == shell.read("whole"));
    let many = shell.script(r#"ulimit -v 400000; "$0" check train --threads 1000"#, 1);
    assert_says(many, "a worker thread cannot start");
}

#[test]
fn a_huge_file_of_another_kind_is_refused_by_its_first_bytes() {
    let shell = Shell::new();
    shell.write("crfsuite", "lCRF");
    for name in ["huge", "crfsuite"] {
        let file = File::options().append(true).create(true).open(shell.path(name)).unwrap();
        file.set_len(1 << 33).unwrap();
    }
    for (line, message) in [
        ("inspect huge", "huge: this is not a structmin model"),
        ("inspect /dev/zero", "this is not a structmin model"),
        ("predict crfsuite test", "this is a model of CRFsuite"),
        ("import huge -o m", "huge: this is not a model of CRFsuite"),
        ("train train -o m --init huge", "huge: this is not a structmin model"),
        ("train train -o m --checkpoint huge --resume", "not a structmin checkpoint"),
    ] {
        let script = format!(r#"ulimit -v 400000; "$0" {line} --threads 1"#);
        assert_says(shell.script(&script, 1), message);
    }
}

#[test]
fn an_escape_byte_never_reaches_the_terminal() {
    let shell = Shell::new();
    shell.write("d\x1b[2J", "x,y\n1,a\x1b[2J\n2,A\x1b[2J\n");
    for (line, status) in [
        ("train d\x1b[2J -o m\x1b", 0),
        ("check d\x1b[2J", 0),
        ("eval m\x1b gone\x1b", 1),
        ("inspect m\x1b", 0),
        ("eval m\x1b d\x1b[2J", 0),
    ] {
        let (out, messages) = shell.run(line, status);
        assert!(
            !(out.clone() + &messages).contains('\x1b') && (out + &messages).contains("\\u{1b}"),
            "{line}"
        );
    }
}

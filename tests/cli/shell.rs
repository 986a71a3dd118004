//! Runs the binary in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::Value;
use tempfile::TempDir;

pub struct Shell(TempDir);

impl Shell {
    /// A folder that holds the generated files `train` and `test`.
    pub fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        shell.write("train", structmin::data::generated_sample(80, 1));
        shell.write("test", structmin::data::generated_sample(40, 2));
        shell
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// `line` holds arguments separated by spaces, and perhaps a final `< FILE`.
    pub fn command(&self, line: &str) -> Command {
        let (arguments, stdin) = match line.split_once(" < ") {
            Some((arguments, file)) => (arguments, fs::File::open(self.path(file)).unwrap().into()),
            None => (line, Stdio::null()),
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_structmin"));
        command.args(arguments.split(' ')).current_dir(self.0.path()).stdin(stdin);
        command
    }

    /// Standard output and standard error of a run that must end with `status`.
    pub fn run(&self, line: &str, status: i32) -> (String, String) {
        let output = self.command(line).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}: {err}");
        (out, err)
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("--json {line}"), 0).0).unwrap()
    }
}

pub fn number(json: &Value, key: &str) -> f64 {
    json[key].as_f64().unwrap_or_else(|| panic!("no number `{key}` in {json}"))
}

pub fn generator(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

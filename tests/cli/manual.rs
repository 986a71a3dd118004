//! The manual's shell commands work, and its links lead somewhere.
//!
//! Its Rust runs as doctests (`mod manual` in `src/lib.rs`), and its Python in `python/tests/test_manual.py`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BINARY: &str = env!("CARGO_BIN_EXE_structmin");

/// Programs that build, install or need corpora. A block that calls one is checked instead of run.
const NOT_RUN: [&str; 6] = ["cargo", "maturin", "mpiexec", "pip", "pytest", "python3"];

type Check = Result<(), String>;

fn require(holds: bool, otherwise: String) -> Check {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn in_root(path: &str) -> PathBuf {
    Path::new(ROOT).join(path)
}

fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|own| own == extension)).collect()
}

struct Page {
    path: PathBuf,
    /// The lines outside the blocks.
    prose: String,
    /// Each fenced block's language and text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn new(path: PathBuf, text: &str) -> Self {
        let (mut prose, mut blocks, mut open) = (String::new(), Vec::new(), None);
        for line in text.lines() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(language), None) => open = Some((language.to_owned(), String::new())),
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (None, Some((_, text))) => *text += &format!("{line}\n"),
                (None, None) => prose += &format!("{line}\n"),
            }
        }
        assert!(open.is_none(), "{}: a block is not closed", path.display());
        Self { path, prose, blocks }
    }

    fn open(path: PathBuf) -> Self {
        let text = read(&path);
        Self::new(path, &text)
    }

    /// The headings' anchors, as GitHub makes them.
    fn anchors(&self) -> Vec<String> {
        let headings = self.prose.lines().filter(|line| line.starts_with('#'));
        let anchor = |heading: &str| {
            let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
        };
        headings.map(anchor).collect()
    }

    fn check_links(&self) -> Check {
        for rest in self.prose.split("](").skip(1).filter(|rest| !rest.starts_with("https://")) {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = match file {
                "" => self.path.clone(),
                _ => self.path.with_file_name(file),
            };
            require(path.exists(), format!("{link}: no such file"))?;
            let found = anchor.is_empty() || Self::open(path).anchors().contains(&anchor.into());
            require(found, format!("{link}: no such heading"))?;
        }
        Ok(())
    }

    /// Runs the shell blocks in order in one empty folder, and checks the commands that cannot run.
    fn check_commands(&self) -> Check {
        let folder = tempfile::tempdir().unwrap();
        for (_, block) in self.blocks.iter().filter(|(language, _)| language == "sh") {
            match block.lines().any(cannot_run) {
                true => block.lines().try_for_each(check_line)?,
                false => run(block, folder.path())?,
            }
        }
        let inline_code = self.prose.split('`').skip(1).step_by(2);
        inline_code.filter(|code| code.contains(' ') && cannot_run(code)).try_for_each(check_line)
    }

    /// Every block is of a kind that some test runs, or is plain text.
    fn check_blocks(&self) -> Check {
        let name = self.path.strip_prefix(ROOT).unwrap().display();
        let is_doctest = read(in_root("src/lib.rs")).contains(&format!("(\"../{name}\")"));
        self.blocks.iter().try_for_each(|(language, text)| match language.as_str() {
            "sh" | "python" | "text" => Ok(()),
            "rust,no_run" if !text.contains("Cluster::join") => Err("only MPI may not run".into()),
            "rust" | "rust,no_run" => require(is_doctest, "not listed in `mod manual`".into()),
            _ => Err(format!("no test runs a block of `{language}`")),
        })
    }
}

fn run(block: &str, folder: &Path) -> Check {
    // `sh -e` overlooks a failure before a pipe, so the command notes its own in a file.
    let failed = folder.join(".failed");
    let script =
        format!("structmin() {{ \"$BINARY\" \"$@\" || {{ : >\"$FAILED\"; false; }}; }}\n{block}");
    let mut shell = Command::new("sh");
    shell.args(["-e", "-c", &script]).env("BINARY", BINARY).env("FAILED", &failed);
    let output = shell.current_dir(folder).stdin(Stdio::null()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    require(output.status.success() && !failed.exists(), format!("{block}{errors}"))
}

/// The words of a command, without a comment or the variables that are set before it.
fn words(command: &str) -> Vec<&str> {
    let words = command.split_whitespace().take_while(|word| *word != "#");
    words.skip_while(|word| word.contains('=')).map(|word| word.trim_matches('\'')).collect()
}

fn cannot_run(line: &str) -> bool {
    words(line).first().is_some_and(|program| NOT_RUN.contains(program))
}

fn check_line(line: &str) -> Check {
    let check = |command| match words(command).as_slice() {
        ["cargo", "new", _] | ["cd", _] => Ok(()),
        ["cargo", "add" | "bench" | "doc" | "install" | "run" | "test", rest @ ..]
        | ["maturin", "build", rest @ ..] => check_cargo(rest),
        ["mpiexec", "-n", _, "structmin", rest @ ..] => check_parses(rest),
        ["pip", "install", package] => check_package(package),
        ["pytest", path] => check_exists(path),
        ["python3", script, rest @ ..] => check_script(script, rest),
        _ => Err("it is neither run nor checked".into()),
    };
    line.split("&&").try_for_each(check).map_err(|cause| format!("{line}: {cause}"))
}

/// A word such as `DIR` or `PATH/TO/structmin`, which the reader replaces.
fn is_placeholder(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
}

/// The crate's own package leaves the Python package out.
fn is_left_out(path: &str) -> bool {
    path.contains("python") && in_root("Cargo.toml.orig").exists()
}

fn check_exists(path: &str) -> Check {
    let exists = is_placeholder(path) || is_left_out(path) || in_root(path).exists();
    require(exists, format!("there is no {path}"))
}

fn check_cargo(mut arguments: &[&str]) -> Check {
    let mut runs_binary = true;
    loop {
        arguments = match arguments {
            [] => return Ok(()),
            ["--", rest @ ..] => return if runs_binary { check_parses(rest) } else { Ok(()) },
            [kind @ ("--example" | "--bench" | "--test"), name, rest @ ..] => {
                let folder =
                    if *kind == "--bench" { "benches" } else { &format!("{}s", &kind[2..]) };
                let exists = |file| in_root(&format!("{folder}/{name}{file}")).exists();
                let exists = is_placeholder(name) || exists(".rs") || exists("/main.rs");
                require(exists, format!("there is no {name} in {folder}"))?;
                runs_binary = false;
                rest
            }
            ["--features", features, rest @ ..] => {
                let manifest = read(in_root("Cargo.toml"));
                let table =
                    manifest.split("\n[").find(|table| table.starts_with("features]")).unwrap();
                let exists = |feature| table.contains(&format!("\n{feature} = "));
                require(
                    features.split(',').all(exists),
                    format!("there is no feature {features}"),
                )?;
                rest
            }
            ["--path" | "--manifest-path", path, rest @ ..] => check_exists(path).map(|()| rest)?,
            [
                "structmin"
                | "--examples"
                | "--locked"
                | "--no-default-features"
                | "--open"
                | "--release",
                rest @ ..,
            ] => rest,
            [other, ..] => return Err(format!("{other} is not checked")),
        };
    }
}

/// The binary reads its arguments in order, so it reaches `--help` only if it knows all before it.
fn check_parses(arguments: &[&str]) -> Check {
    let output = Command::new(BINARY).args(arguments).arg("--help").output().unwrap();
    require(output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
}

/// A folder with its extra, or a package that the build or an example needs.
fn check_package(package: &str) -> Check {
    if is_left_out("python") {
        return Ok(());
    }
    let project = read(in_root("python/pyproject.toml"));
    match package.trim_end_matches(']').split_once('[') {
        Some((folder, extra)) => {
            require(
                project.contains(&format!("\n{extra} = [")),
                format!("there is no extra {extra}"),
            )?;
            check_exists(folder)
        }
        None if package.starts_with("./") => check_exists(package),
        None => {
            let examples: String = files_in(&in_root("examples"), "py").iter().map(read).collect();
            let is_needed = project.contains(&format!("\"{package}\""))
                || examples.contains(&format!("import {package}\n"));
            require(is_needed, format!("nothing needs {package}"))
        }
    }
}

/// The script exists, and its source names each option and each choice.
fn check_script(script: &str, arguments: &[&str]) -> Check {
    check_exists(script)?;
    let path = in_root(script);
    let source = read(if path.is_dir() { path.join("__main__.py") } else { path });
    let options = arguments.iter().skip_while(|word| !word.starts_with("--"));
    let mut names = options.filter(|word| word.parse::<f64>().is_err());
    names.try_for_each(|name| {
        require(source.contains(&format!("\"{name}\"")), format!("it has no {name}"))
    })
}

fn check_all_pages(check: fn(&Page) -> Check) {
    let mut paths = files_in(&in_root("docs"), "md");
    paths.extend(["README.md", "CHANGELOG.md"].map(in_root));
    let failure =
        |page: Page| check(&page).err().map(|cause| format!("{}: {cause}", page.path.display()));
    let failures: Vec<_> = paths.into_iter().map(Page::open).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn every_command_runs_or_names_what_exists() {
    check_all_pages(Page::check_commands);
}

#[test]
fn every_link_resolves() {
    check_all_pages(Page::check_links);
}

#[test]
fn every_block_has_a_test() {
    check_all_pages(Page::check_blocks);
}

#[test]
fn mistakes_in_a_page_are_noticed() {
    let page = |text: &str| Page::new(in_root("docs/new.md"), text);
    for commands in [
        "structmin train absent.txt -o model\ntrue",
        "structmin predict absent.model | cat",
        "cargo run --release --example absent",
        "cargo bench --bench absent",
        "cargo install --path . --features absent",
        "cargo run --release -- absent",
        "cargo test\nstructmin demo",
        "mpiexec -n 2 structmin train data -o model --absent",
        "python3 benches/absent.py",
        "python3 benches/speed DIR --only absent",
    ] {
        assert!(page(&format!("```sh\n{commands}\n```")).check_commands().is_err(), "{commands}");
    }
    assert!(page("Run `cargo test --test absent`.").check_commands().is_err());
    for link in ["[a](absent.md)", "[a](glossary.md#absent)"] {
        assert!(page(link).check_links().is_err(), "{link}");
    }
    for language in ["rust", "rust,ignore", "bash", ""] {
        assert!(page(&format!("```{language}\n```")).check_blocks().is_err(), "{language}");
    }
}

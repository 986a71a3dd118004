//! The `structmin` command: parses arguments, calls the library and prints.

mod args;
mod calibrate;
mod check;
mod cluster;
mod compare;
mod demo;
mod evaluate;
mod general;
mod import;
mod inspect;
mod interrupt;
mod layout;
mod paths;
mod predict;
mod problem;
mod progress;
mod prune;
mod source;
mod summary;
mod text;
mod train;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use structmin::data::Input;

use args::{Cli, Command};

/// More than any machine has cores, and few enough to start.
const MAX_THREADS: usize = 1024;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Library(#[from] structmin::Error),
    #[error("standard output: {0}")]
    Output(#[from] io::Error),
}

impl Failure {
    fn usage(cause: impl ToString) -> Self {
        Self::Usage(cause.to_string())
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let result = run(&cli, &mut out);
    match result.and(out.flush().map_err(Failure::from)) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(failure) => {
            note(format_args!("error: {failure}"));
            ExitCode::from(if matches!(failure, Failure::Usage(_)) { 2 } else { 1 })
        }
    }
}

fn run(Cli { command, general }: &Cli, out: &mut impl Write) -> Result<(), Failure> {
    let threads = general.threads.map_or(0, NonZeroUsize::get);
    if threads > MAX_THREADS {
        return Err(Failure::usage(format_args!("--threads must be at most {MAX_THREADS}")));
    }
    // This thread is one of the workers, so that no more than were asked for ever run.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread();
    pool.build_global().map_err(structmin::Error::user)?;
    // An unknown encoding is wrong usage, so it is found before any file is opened.
    general.decode(Input::from_reader("", io::empty())?).map_err(Failure::usage)?;
    match command {
        Command::Demo => demo::run(general, out),
        Command::Train(args) if args.cluster => cluster::train(general, args, out),
        Command::Train(args) => train::run(general, args, None, out),
        Command::Compare(args) => compare::run(general, args, out),
        Command::Calibrate(args) => calibrate::run(general, args, out),
        Command::Predict(args) => predict::run(general, args, out),
        Command::Eval(args) => evaluate::eval(general, args, out),
        Command::Score(args) => evaluate::score(general, args, out),
        Command::FitConfidence(args) => evaluate::fit_confidence(general, args, out),
        Command::Inspect(args) => inspect::run(general, args, out),
        Command::Prune(args) => prune::run(general, args, out),
        Command::Import(args) => import::run(general, args, out),
        Command::Features(args) => check::features(general, args, out),
        Command::Check(args) => check::run(general, args, out),
        Command::Completions { shell } => {
            // The generator panics if it cannot write, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "structmin", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it survives a closed stream.
fn note(message: std::fmt::Arguments) {
    if !cluster::is_silent() {
        let _ = writeln!(io::stderr(), "{}", text::harmless(&message.to_string()));
    }
}

/// Where the report on a model goes: to standard error, if the model itself takes standard output.
fn report_stream<'a>(model: &Path, out: &'a mut impl Write) -> Box<dyn Write + 'a> {
    if paths::is_standard_output(model) { Box::new(io::stderr()) } else { Box::new(out) }
}

fn write_json(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

//! The `structmin` command: parses arguments, calls the library and prints.

mod args;
mod calibrate;
mod check;
mod cluster;
mod compare;
mod decoder;
mod demo;
mod evaluate;
mod export;
mod general;
mod import;
mod inspect;
mod interrupt;
mod layout;
#[cfg(unix)]
mod memory;
mod paths;
mod predict;
mod problem;
mod progress;
mod prune;
mod source;
mod summary;
mod text;
mod threads;
mod train;

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use structmin::data::Input;

use args::{Cli, Command};
use interrupt::Signal;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Library(#[from] structmin::Error),
    #[error("standard output: {0}")]
    Output(#[from] io::Error),
    /// A signal, and a text that says where any partial result is.
    #[error("interrupted{1}")]
    Interrupted(Signal, String),
}

impl Failure {
    fn usage(cause: impl ToString) -> Self {
        Self::Usage(cause.to_string())
    }

    /// Whatever fails after a signal, the status is the signal's.
    fn status(&self) -> u8 {
        match (self, Signal::received()) {
            (&Self::Interrupted(signal, _), _) | (_, Some(signal)) => signal.status(),
            (Self::Usage(_), _) => 2,
            _ => 1,
        }
    }
}

fn main() -> ExitCode {
    #[cfg(unix)]
    memory::adapt_to_limit();
    let cli = Cli::parse();
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let result = run(&cli, &mut out);
    let result = match (result.and(out.flush().map_err(Failure::from)), Signal::received()) {
        (Ok(()) | Err(Failure::Output(_)), Some(signal)) if !interrupt::is_deferred() => {
            Err(Failure::Interrupted(signal, String::new()))
        }
        // The reader, such as `head`, has all that it wants.
        (Err(Failure::Output(error)), _) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        (result, _) => result,
    };
    let Err(failure) = result else { return ExitCode::SUCCESS };
    note(format_args!("error: {failure}"));
    ExitCode::from(failure.status())
}

fn run(Cli { command, general }: &Cli, out: &mut impl Write) -> Result<(), Failure> {
    let explain = |cause| format!("the thread that handles signals cannot start: {cause}");
    interrupt::listen().map_err(|cause| structmin::Error::user(explain(cause)))?;
    threads::start_pool(general.threads)?;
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
        Command::Export(args) => export::run(general, args, out),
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
        let _ = writeln!(io::stderr(), "{}", text::escape_controls(&message.to_string()));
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

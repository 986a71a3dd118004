//! The options that every command takes.

use std::num::NonZeroUsize;
use std::path::Path;
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use structmin::data::{Caller, Input, TokenArrays};
use structmin::{Error, Result};

#[derive(Args, Clone)]
pub struct General {
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
    /// Print no progress; warnings and errors remain
    #[arg(long, short, global = true, help_heading = "General")]
    pub quiet: bool,
    /// Worker threads [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    pub threads: Option<NonZeroUsize>,
    /// Text encoding of the data, such as latin1 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, global = true, value_name = "NAME", help_heading = "General")]
    pub encoding: Option<String>,
}

impl General {
    pub fn open(&self, path: &Path) -> Result<Input> {
        self.decode(open(path)?)
    }

    pub fn open_with(&self, path: &Path, arrays: Option<&Path>) -> Result<Input> {
        set(self.open(path)?, arrays, |input, path| Ok(input.with_arrays(TokenArrays::open(path)?)))
    }

    pub fn decode(&self, input: Input) -> Result<Input> {
        match &self.encoding {
            Some(encoding) => input.with_encoding(encoding),
            None => Ok(input),
        }
    }
}

/// Reads a file that is not the data, such as a template. `--encoding` does not apply to it.
pub fn read_beside<T>(path: &Path, read: fn(Input) -> Result<T>) -> Result<T> {
    read(open(path)?)
}

fn open(path: &Path) -> Result<Input> {
    let input = match path == Path::new("-") {
        true => Input::from_reader("standard input", std::io::stdin()),
        false => Input::open(path),
    };
    Ok(input?.with_caller(Caller::Shell))
}

/// Parses one of the library's named options.
pub fn one_of<T: FromStr<Err = Error> + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

/// Applies `setter` if the option was given.
pub fn set<S, T>(target: S, option: Option<T>, setter: fn(S, T) -> Result<S>) -> Result<S> {
    match option {
        Some(value) => setter(target, value),
        None => Ok(target),
    }
}

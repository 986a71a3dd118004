//! Checks the files that a command will write, and saves a model so that it is not lost.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use same_file::Handle;
use structmin::Error;
use structmin::task::Predictor;

use crate::Failure;

/// Each output, named by its option, must be writable and differ from the inputs and the others.
pub fn check<'a>(
    inputs: &[(&str, Option<&Path>)],
    outputs: impl IntoIterator<Item = (&'a str, Option<&'a PathBuf>)>,
) -> Result<(), Failure> {
    let given = || inputs.iter().filter_map(|&(name, path)| Some((name, path?)));
    let mut taken: Vec<_> = given().map(|(name, path)| (name, resolve(path))).collect();
    let piped = given().find(|(_, path)| *path == Path::new("-")).map(|(name, _)| name);
    for (option, path) in outputs.into_iter().filter_map(|(option, path)| Some((option, path?))) {
        let resolved = resolve(path);
        // A device such as /dev/null can take any number of outputs.
        let is_device = path.exists() && !path.is_file();
        let same = taken.iter().find(|(_, other)| *other == resolved).map(|(name, _)| *name);
        let same = same.or(piped.filter(|_| is_stream(path, Handle::stdin())));
        if let Some(other) = same.filter(|_| !is_device) {
            return Err(Failure::usage(format_args!(
                "{}: {option} would overwrite {other}",
                path.display()
            )));
        }
        Predictor::check_destination(path)?;
        taken.push((option, resolved));
    }
    Ok(())
}

/// The checkpoint files of each rank under `--checkpoint path`. Without a cluster there is one
/// list.
pub fn checkpoint_files(path: &Path, ranks: Option<usize>) -> Vec<Vec<PathBuf>> {
    let with = |suffix: String| with_suffix(path, &suffix);
    let of_rank = |rank| vec![with(format!(".{rank}")), with(format!(".{rank}.next"))];
    ranks.map_or_else(|| vec![vec![path.to_owned()]], |ranks| (0..ranks).map(of_rank).collect())
}

/// Whether what is saved to `path` goes to standard output, which then has no room for a report.
pub fn is_standard_output(path: &Path) -> bool {
    is_stream(path, Handle::stdout())
        || ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].map(Path::new).contains(&path)
}

/// Only a plain file is compared, since opening a pipe could block.
fn is_stream(path: &Path, stream: std::io::Result<Handle>) -> bool {
    path.is_file()
        && stream.is_ok_and(|handle| Handle::from_path(path).is_ok_and(|file| file == handle))
}

/// The canonical path of a file, which need not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let in_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

/// Where an interrupted run saves what was meant for `path`: under a free name beside it, so that
/// `path` only ever holds a finished result. A stream has nothing to lose, and stays as it is.
pub fn partial(path: &Path) -> PathBuf {
    if is_standard_output(path) || path.exists() && !path.is_file() {
        return path.to_owned();
    }
    let (mut name, mut number) = (with_suffix(path, ".partial"), 1);
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = with_suffix(path, &format!(".partial.{number}"));
    }
    name
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    OsString::from_iter([path.as_os_str(), suffix.as_ref()]).into()
}

/// Saves to `path`. If that fails, the error says where else the model was put.
pub fn save(model: &Predictor, path: &Path) -> Result<(), Failure> {
    let Err(failure) = model.save(path) else { return Ok(()) };
    let rescue = || {
        let file =
            tempfile::Builder::new().prefix("structmin-").suffix(".model").tempfile().ok()?;
        model.save(file.path()).ok()?;
        file.into_temp_path().keep().ok()
    };
    Err(match rescue() {
        Some(other) => Error::user(format!("{failure}. The model is in {}", other.display())),
        None => failure,
    }
    .into())
}

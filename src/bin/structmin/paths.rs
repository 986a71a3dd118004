//! Checks the files that a command will write, before it starts its work.

use std::path::{Path, PathBuf};

use structmin::task::Predictor;

use crate::Failure;

/// Each output, named by its option, must be writable and differ from the inputs and the others.
pub fn check<'a>(
    inputs: &[(&str, Option<&Path>)],
    outputs: impl IntoIterator<Item = (&'a str, Option<&'a PathBuf>)>,
) -> Result<(), Failure> {
    let mut taken: Vec<_> =
        inputs.iter().filter_map(|&(name, path)| Some((name, resolve(path?)))).collect();
    for (option, path) in outputs.into_iter().filter_map(|(option, path)| Some((option, path?))) {
        let resolved = resolve(path);
        // A device such as /dev/null can take any number of outputs.
        let is_device = path.exists() && !path.is_file();
        if let Some((other, _)) = taken.iter().find(|(_, other)| *other == resolved && !is_device) {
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

/// One spelling for a file, which need not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let in_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

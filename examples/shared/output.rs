//! Where an example puts its files.

use std::fs;
use std::path::{Path, PathBuf};

use structmin::{Error, Result};

/// The folder that the second argument names, or else one under `target`.
pub fn folder(example: &str) -> Result<PathBuf> {
    let folder = super::command::argument(1).unwrap_or_else(|| Path::new("target").join(example));
    fs::create_dir_all(&folder)
        .map_err(|cause| Error::user(format!("{}: {cause}", folder.display())))?;
    Ok(folder)
}

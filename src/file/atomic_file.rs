//! Replaces a file all at once, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(bytes))
}

/// Lets `fill` write a file beside `path`, flushes it to disk, and renames it over `path`.
pub(super) fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let write = || match stage(path)? {
        Some((mut staged, target)) => {
            fill(staged.as_file_mut())?;
            staged.as_file().sync_all()?;
            staged.persist(&target)?;
            // Makes the rename durable, where the system lets a folder be opened.
            let _ = File::open(folder_of(&target)).and_then(|folder| folder.sync_all());
            Ok(())
        }
        None => fill(&mut File::create(path)?),
    };
    write().map_err(|error| Error::io(path.display(), error))
}

/// Fails if [`write`] could not create its file.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    stage(path).map(drop).map_err(|error| Error::io(path.display(), error))
}

/// A temporary file and the path it replaces; nothing for a device or pipe, which must stay.
fn stage(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    let target = match &existing {
        Some(metadata) if metadata.is_file() => fs::canonicalize(path)?,
        Some(metadata) if !metadata.is_dir() => return Ok(None),
        None if !path.to_string_lossy().ends_with(std::path::is_separator) => path.to_owned(),
        _ => return Err(io::ErrorKind::IsADirectory.into()),
    };
    // Opened by hand, the file gets the usual permissions instead of private ones.
    let staged = tempfile::Builder::new()
        .prefix(".structmin-")
        .make_in(folder_of(&target), |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        staged.as_file().set_permissions(metadata.permissions())?;
    }
    Ok(Some((staged, target)))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

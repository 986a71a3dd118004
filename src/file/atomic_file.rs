//! Replaces a file all at once, or not at all.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use same_file::Handle;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Begins the name of a file that is still being written. Its writer holds a lock on it.
const STAGED: &str = ".structmin-";
const RANDOM_LETTERS: usize = 6;

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// The files that this process has staged, and not yet renamed.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Keeps a staged file in `UNFINISHED` until it is dropped.
struct Unfinished(PathBuf);

impl Unfinished {
    fn list() -> MutexGuard<'static, Vec<PathBuf>> {
        UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn create(path: &Path) -> io::Result<(File, Self)> {
        let (listed, owned, mut list) = (path.to_owned(), path.to_owned(), Self::list());
        list.reserve(1);
        let file = File::create_new(path)?;
        list.push(listed);
        Ok((file, Self(owned)))
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        Self::list().retain(|path| *path != self.0);
    }
}

/// Removes the files that are still being written, and blocks any later save. It is for a process
/// that is about to end without unwinding.
#[doc(hidden)]
pub fn abandon_unfinished_files() {
    // The thread that holds the list may be this one, out of memory, so the wait has an end.
    for _ in 0..100 {
        if let Ok(list) = UNFINISHED.try_lock() {
            list.iter().for_each(|path| drop(fs::remove_file(path)));
            return std::mem::forget(list);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

enum Destination {
    /// A plain file, or the place for one.
    Plain(PathBuf),
    /// The file that our standard output or error goes to.
    Standard(Handle),
    /// A device, a pipe or an inherited descriptor, which must stay.
    Special,
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(bytes))
}

/// Lets `fill` write a file beside `path`, flushes it to disk, and renames it over `path`.
pub(super) fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let write = || match destination(path)? {
        Destination::Plain(target) => {
            let (mut staged, _listed) = stage(&target)?;
            fill(staged.as_file_mut())?;
            staged.as_file().sync_all()?;
            replace(&target, staged)
        }
        Destination::Standard(mut stream) => fill(stream.as_file_mut()),
        Destination::Special => fill(&mut File::options().append(true).open(path)?),
    };
    write().map_err(|error| Error::io(path.display(), error))
}

/// Fails if [`write()`] could not create its file.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    let check = || match destination(path)? {
        Destination::Plain(target) => stage(&target).map(drop),
        _ => Ok(()),
    };
    check().map_err(|error| Error::io(path.display(), error))
}

fn destination(path: &Path) -> io::Result<Destination> {
    if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if path.exists() && !path.is_file() {
        return Ok(Destination::Special);
    }
    let streams = [Handle::stdout(), Handle::stderr()].into_iter().flatten();
    let file = Handle::from_path(path).ok();
    if let Some(standard) = streams.into_iter().find(|stream| Some(stream) == file.as_ref()) {
        return Ok(Destination::Standard(standard));
    }
    // A link stays a link, even one whose file is not there yet.
    let mut target = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(next) = fs::read_link(&target) else { return Ok(Destination::Plain(target)) };
        let folder = fs::canonicalize(folder_of(&target))?;
        if folder.starts_with("/proc") {
            return Ok(Destination::Special);
        }
        target = folder.join(next);
    }
    Err(io::Error::other("the links go in a circle"))
}

fn stage(target: &Path) -> io::Result<(NamedTempFile, Unfinished)> {
    remove_abandoned(folder_of(target));
    loop {
        // Creating the file ourselves gives it the usual permissions, where `tempfile` would make
        // it private.
        let ((file, listed), path) = tempfile::Builder::new()
            .prefix(STAGED)
            .rand_bytes(RANDOM_LETTERS)
            .make_in(folder_of(target), Unfinished::create)?
            .into_parts();
        let staged = NamedTempFile::from_parts(file, path);
        // Where there are no locks, no other run can take one and remove the file either.
        let _ = staged.as_file().lock();
        // Another run may have removed it before the lock.
        if staged.path().exists() {
            if let Ok(metadata) = fs::metadata(target) {
                staged.as_file().set_permissions(metadata.permissions())?;
            }
            return Ok((staged, listed));
        }
    }
}

/// Removes what runs that were killed while saving have left.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let letters = name.to_str().and_then(|name| name.strip_prefix(STAGED));
        if letters.is_some_and(|letters| letters.len() == RANDOM_LETTERS)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn replace(target: &Path, staged: NamedTempFile) -> io::Result<()> {
    match staged.persist(target) {
        Ok(_) => {
            // Makes the rename durable, where the system lets a folder be opened.
            let _ = File::open(folder_of(target)).and_then(|folder| folder.sync_all());
            Ok(())
        }
        // A file that is mounted into a container can only be written in place.
        Err(mut refused) if refused.error.kind() == io::ErrorKind::ResourceBusy => {
            let mut file = File::create(target)?;
            refused.file.rewind()?;
            io::copy(&mut refused.file, &mut file)?;
            file.sync_all()
        }
        Err(refused) => Err(refused.error),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

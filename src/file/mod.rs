//! Framed, atomic, versioned files.

pub(crate) mod atomic_file;
pub(crate) mod envelope;
pub(crate) mod packed;

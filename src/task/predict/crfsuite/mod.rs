//! The model files of CRFsuite. `docs/migrating.md` says what carries over.
//!
//! A file is a header, a list of weights, and a table of names each for labels and attributes. The
//! rest only indexes those. All numbers are little-endian.

mod hash;
mod read;
mod write;

pub(super) const MAGIC: &[u8] = b"lCRF";

/// A first-order Markov chain, in the only version that CRFsuite 0.12 writes.
const KIND: &[u8] = b"FOMC";
const VERSION: usize = 100;

const BYTE_ORDER: usize = 0x6244_5371;
const WEIGHT_BYTES: usize = 20;

//! Writes a tagger as CRFsuite would have.

use std::path::Path;

use super::hash::lookup3;
use super::{BYTE_ORDER, KIND, MAGIC, VERSION};
use crate::data::Vocabulary;
use crate::file::atomic_file;
use crate::task::{Predictor, TaskKind};
use crate::{Error, Result, check};

/// A table of names is split into this many hash tables, by the hash's lowest byte.
const HASH_TABLES: usize = 256;

/// The bytes of a file being written. Its numbers have 32 bits, and one check of the final size
/// rules out overflow.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn push(&mut self, numbers: impl IntoIterator<Item = usize>) {
        self.0.extend(numbers.into_iter().flat_map(|number| (number as u32).to_le_bytes()));
    }

    fn set(&mut self, place: usize, number: usize) {
        self.0[place..place + 4].copy_from_slice(&(number as u32).to_le_bytes());
    }

    /// A section begins with its name and its size.
    fn section(&mut self, name: &[u8], fill: impl FnOnce(&mut Self)) {
        let start = self.len();
        self.0.extend(name);
        self.push([0]);
        fill(self);
        self.set(start + 4, self.len() - start);
    }

    /// Pads to whole words, and notes at `place` in the header that a section starts here.
    fn start_section(&mut self, place: usize, is_aligned: bool) {
        if is_aligned {
            self.0.resize(self.len().next_multiple_of(4), 0);
        }
        self.set(place, self.len());
    }

    /// Lists the numbers of each row's weights. `slots` may exceed the number of rows.
    fn index(&mut self, slots: usize, rows: &[std::ops::Range<usize>]) {
        self.push([slots]);
        let places = self.len();
        self.push(std::iter::repeat_n(0, slots));
        for (row, weights) in rows.iter().enumerate() {
            self.set(places + 4 * row, self.len());
            self.push([weights.len()].into_iter().chain(weights.clone()));
        }
    }
}

/// The records of the names, the hash tables that find them, and their places by number. These
/// places count from the table's start.
fn table_of(names: &Vocabulary) -> Bytes {
    let mut table = Bytes::default();
    table.section(b"CQDB", |table| {
        table.push([0, BYTE_ORDER, names.len(), 0]);
        let directory = table.len();
        table.push([0; 2 * HASH_TABLES]);
        let (mut records, mut hashed) = (Vec::new(), vec![Vec::new(); HASH_TABLES]);
        for (id, name) in names.names().enumerate() {
            let record = table.len();
            table.push([id, name.len() + 1]);
            table.0.extend(name.bytes().chain([0]));
            let hash = lookup3(&table.0[record + 8..]) as usize;
            hashed[hash % HASH_TABLES].push([hash, record]);
            records.push(record);
        }
        for (number, entries) in hashed.iter().enumerate().filter(|(_, all)| !all.is_empty()) {
            // CRFsuite counts the names as half the slots.
            let mut slots = vec![[0; 2]; 2 * entries.len()];
            for &[hash, record] in entries {
                let mut slot = hash / HASH_TABLES % slots.len();
                while slots[slot][1] != 0 {
                    slot = (slot + 1) % slots.len();
                }
                slots[slot] = [hash, record];
            }
            table.set(directory + 8 * number, table.len());
            table.set(directory + 8 * number + 4, slots.len());
            table.push(slots.into_iter().flatten());
        }
        if !records.is_empty() {
            table.set(20, table.len());
            table.push(records);
        }
    });
    table
}

impl Predictor {
    fn check_exportable(&self) -> Result<()> {
        let mut names = self.labels.names().chain(self.attributes.names());
        let obstacle = if self.kind != TaskKind::Sequence {
            "it is a classifier, and CRFsuite only tags sequences".into()
        } else if self.extraction.has_pairs() {
            "its template makes transitions depend on the input".into()
        } else if let Some(limit) =
            self.limits.named().iter().find(|limit| self.has_attribute(&limit.attribute))
        {
            format!("it clips the values of `{}`. Train it on raw features", limit.attribute)
        } else if let Some(name) = names.find(|name| name.contains('\0')) {
            format!("the name `{}` holds a NUL", name.escape_debug())
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(format!("CRFsuite's format cannot hold this model: {obstacle}")))
    }

    /// The bytes that [`save_crfsuite`](Self::save_crfsuite) writes.
    pub fn to_crfsuite_bytes(&self) -> Result<Vec<u8>> {
        self.check_exportable()?;
        let (attributes, labels) = (self.attributes.len(), self.labels.len());
        // CRFsuite has no temperature, so the weights are divided by it.
        let temperature = self.temperature.unwrap_or(1.0);
        let (mut records, mut rows, mut count) = (Bytes::default(), Vec::new(), 0);
        for row in 0..attributes + labels {
            let (first, source) = (count, row.checked_sub(attributes));
            for (label, weight) in self.weights.row(row) {
                records.push([usize::from(source.is_some()), source.unwrap_or(row), label]);
                records.0.extend(check::finite("a weight", weight / temperature)?.to_le_bytes());
                count += 1;
            }
            rows.push(first..count);
        }

        let mut file = Bytes::default();
        file.section(MAGIC, |file| {
            file.0.extend(KIND);
            // CRFsuite leaves the header's count of weights at 0.
            file.push([VERSION, 0, labels, attributes, 0, 0, 0, 0, 0]);
            file.start_section(28, false);
            file.section(b"FEAT", |file| {
                file.push([count]);
                file.0.append(&mut records.0);
            });
            for (place, names) in [(32, &self.labels), (36, &self.attributes)] {
                file.start_section(place, false);
                file.0.append(&mut table_of(names).0);
            }
            // CRFsuite keeps two unused slots, for the ends of a sequence.
            file.start_section(40, true);
            file.section(b"LFRF", |file| file.index(labels + 2, &rows[attributes..]));
            file.start_section(44, true);
            file.section(b"AFRF", |file| file.index(attributes, &rows[..attributes]));
        });
        if u32::try_from(file.len()).is_err() {
            return Err(Error::Limit {
                what: "bytes in a model of CRFsuite",
                limit: u32::MAX as usize,
                remedy: "prune the model",
            });
        }
        Ok(file.0)
    }

    /// Saves a tagger in CRFsuite's format. Given the same attributes, CRFsuite then finds its
    /// likeliest tags and its probabilities, both [without a scheme](crate::task::Decoding::without_scheme).
    /// The file at `path` is replaced all at once, or not at all.
    ///
    /// # Errors
    ///
    /// If it is a classifier, its transitions depend on the input, it clips an attribute's values,
    /// a name holds a NUL, or the file would pass 4 GiB.
    pub fn save_crfsuite(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic_file::write(path.as_ref(), &self.to_crfsuite_bytes()?)
    }
}

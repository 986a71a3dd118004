//! Reads the model files that CRFsuite writes.

use std::path::Path;
use std::sync::Arc;

use super::{BYTE_ORDER, KIND, MAGIC, VERSION, WEIGHT_BYTES};
use crate::data::{Format, Layout, Vocabulary};
use crate::solver::Stop;
use crate::task::limits::ValueLimits;
use crate::task::structure::{MAX_LABELS, Structure};
use crate::task::{Decoder, LossKind, Predictor, TaskKind, Training};
use crate::weights::matrix::WeightMatrix;
use crate::{Error, Result};

type Parsed<T> = Result<T, String>;

fn damaged(what: impl std::fmt::Display) -> String {
    format!("the CRFsuite model is damaged: {what}")
}

fn slice(bytes: &[u8], start: usize, len: usize) -> Parsed<&[u8]> {
    bytes
        .get(start..)
        .and_then(|rest| rest.get(..len))
        .ok_or_else(|| damaged("an offset points past its end"))
}

fn number(bytes: &[u8], start: usize) -> Parsed<usize> {
    slice(bytes, start, 4)
        .map(|word| u32::from_le_bytes([word[0], word[1], word[2], word[3]]) as usize)
}

/// The section whose offset stands at `place` in the header. It begins with its name and its size.
fn section<'a>(bytes: &'a [u8], place: usize, name: &str) -> Parsed<&'a [u8]> {
    let start = number(bytes, place)?;
    if slice(bytes, start, 4)? != name.as_bytes() {
        return Err(damaged(format!("a {name} section is missing")));
    }
    slice(bytes, start, number(bytes, start + 4)?)
}

/// A table lists where each number's record is. A record is that number, a length, and the name with a NUL.
fn names<'a>(table: &'a [u8], count: usize, what: &str) -> Parsed<Vec<&'a str>> {
    if number(table, 12)? != BYTE_ORDER || number(table, 16)? != count {
        return Err(damaged(format!("it does not have {count} {what}s")));
    }
    let places = slice(table, number(table, 20)?, count.saturating_mul(4))?;
    let name = |id: usize| {
        let record = number(places, 4 * id)?;
        match slice(table, record.saturating_add(8), number(table, record.saturating_add(4))?)? {
            [name @ .., 0] if number(table, record)? == id => std::str::from_utf8(name)
                .map_err(|_| format!("the {what} `{}` is not UTF-8", name.escape_ascii())),
            _ => Err(damaged(format!("{what} {id} has no name"))),
        }
    };
    (0..count).map(name).collect()
}

/// A row of weights for each attribute, and then for each previous label.
fn rows(list: &[u8], attributes: usize, labels: usize) -> Parsed<Vec<Vec<(usize, f64)>>> {
    let mut rows = vec![Vec::new(); attributes + labels];
    let records = slice(list, 12, number(list, 8)?.saturating_mul(WEIGHT_BYTES))?;
    if records.len() + 12 != list.len() {
        return Err(damaged("its weights do not fill their section"));
    }
    for (index, record) in records.as_chunks::<WEIGHT_BYTES>().0.iter().enumerate() {
        let (source, label) = (number(record, 4)?, number(record, 8)?);
        let weight = record.last_chunk().map_or(f64::NAN, |bytes| f64::from_le_bytes(*bytes));
        let row = match number(record, 0)? {
            0 if source < attributes => Some(source),
            1 if source < labels => Some(attributes + source),
            _ => None,
        };
        let row = row.filter(|_| label < labels && weight.is_finite());
        let row = row.ok_or_else(|| {
            damaged(format!("weight {index} is not finite, or belongs to nothing"))
        })?;
        rows[row].extend((weight != 0.0).then_some((label, weight)));
    }
    rows.iter_mut().for_each(|row| row.sort_by_key(|entry| entry.0));
    match rows.iter().all(|row| row.is_sorted_by(|a, b| a.0 < b.0)) {
        true => Ok(rows),
        false => Err(damaged("a weight is listed twice")),
    }
}

fn decode(bytes: &[u8]) -> Parsed<Predictor> {
    if !bytes.starts_with(MAGIC) {
        return Err("this is not a model of CRFsuite".into());
    }
    if number(bytes, 4)? != bytes.len() {
        return Err(damaged(format!(
            "it has {} bytes, but should have {}",
            bytes.len(),
            number(bytes, 4)?
        )));
    }
    if slice(bytes, 8, 4)? != KIND || number(bytes, 12)? != VERSION {
        return Err("this kind or version of CRFsuite model is not known".into());
    }
    let labels = names(section(bytes, 32, "CQDB")?, number(bytes, 20)?, "label")?;
    let attributes = names(section(bytes, 36, "CQDB")?, number(bytes, 24)?, "attribute")?;
    if !(1..=MAX_LABELS).contains(&labels.len()) {
        return Err(format!(
            "a model needs 1 to {MAX_LABELS} labels, and this one has {}",
            labels.len()
        ));
    }
    let mut rows = rows(section(bytes, 28, "FEAT")?, attributes.len(), labels.len())?;
    let transitions = rows.split_off(attributes.len());
    let used = attributes.into_iter().zip(rows).filter(|entry| !entry.1.is_empty());
    let (attributes, mut rows): (Vec<&str>, Vec<_>) = used.unzip();
    rows.extend(transitions);

    let counts = [labels.len(), attributes.len()];
    let [labels, attributes] = [labels, attributes].map(Vocabulary::from_iter);
    if [labels.len(), attributes.len()] != counts {
        return Err(damaged("a name is listed twice"));
    }
    let structure = Structure { kind: TaskKind::Sequence, width: labels.len(), has_pairs: false };
    let weights = (structure.shape(attributes.len()))
        .and_then(|shape| WeightMatrix::new(shape, |row, out| out.extend(&rows[row])))
        .map_err(|error| error.to_string())?;
    let training = Training {
        weights: rows.len() * labels.len(),
        loss: LossKind::Log,
        stop: Stop::Other,
        imported_from: Some("CRFsuite".into()),
        ..Training::blank()
    };
    Ok(Predictor {
        kind: TaskKind::Sequence,
        layout: Layout::of(Format::Crfsuite),
        extraction: Arc::default(),
        labels,
        attributes,
        weights,
        costs: None,
        limits: ValueLimits::default(),
        rules: None,
        marks: Vec::new(),
        temperature: None,
        decoder: Decoder::Best,
        threshold: None,
        fingerprint: None,
        metadata: Default::default(),
        index: Default::default(),
        training,
    })
}

impl Predictor {
    /// Reads a model that CRFsuite wrote. It gives CRFsuite's tags and marginals, so it keeps to no scheme.
    ///
    /// Fails if the file is cut short or its parts do not fit together. It has no checksum, so a changed
    /// digit in a weight cannot be noticed.
    pub fn load_crfsuite(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_by(path.as_ref(), MAGIC, decode)
    }

    /// The same from the file's bytes.
    pub fn from_crfsuite_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes).map_err(|cause| Error::file("model", cause))
    }
}

//! The bytes of a saved tagger. `docs/formats.md` describes them.

use serde::{Deserialize, Serialize};

use super::corpus::MAX_LABELS;
use super::{Tagger, Training};
use crate::data::{FEATURE_SET, Format, Layout, Vocabulary};
use crate::design::Shape;
use crate::envelope::Envelope;
use crate::{Error, Result};

const ENVELOPE: Envelope = Envelope { magic: b"structmin\0\r\n", version: 1, noun: "model" };
const KIND: &str = "tagger";

/// In JSON, so that a later release can add fields.
#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    layout: Layout,
    feature_set: u32,
    labels: Vec<String>,
    training: Training,
}

/// The weights in compressed sparse rows: one row for each attribute, then one for each label.
#[derive(Default, Serialize, Deserialize)]
struct Body<'a> {
    header: &'a str,
    #[serde(borrow)]
    attributes: Vec<&'a str>,
    row_lengths: Vec<u32>,
    labels: Vec<u32>,
    weights: Vec<f64>,
}

pub(super) fn encode(tagger: &Tagger) -> Result<Vec<u8>> {
    let header = serde_json::to_string(&Header {
        kind: KIND.into(),
        layout: tagger.layout,
        feature_set: FEATURE_SET,
        labels: tagger.labels.names().map(str::to_owned).collect(),
        training: tagger.training.clone(),
    })
    .map_err(Error::user)?;
    let mut body = Body {
        header: &header,
        attributes: tagger.attributes.names().collect(),
        ..Body::default()
    };
    for row in tagger.weights.chunks_exact(tagger.labels.len()) {
        let start = body.weights.len();
        for (label, &weight) in (0..).zip(row).filter(|&(_, &weight)| weight != 0.0) {
            body.labels.push(label);
            body.weights.push(crate::check::finite("a weight", weight)?);
        }
        body.row_lengths.push((body.weights.len() - start) as u32);
    }
    Ok(ENVELOPE.seal(postcard::to_extend(&body, ENVELOPE.head()).map_err(Error::user)?))
}

pub(super) fn decode(bytes: &[u8]) -> Result<Tagger, String> {
    let (body, rest) =
        postcard::take_from_bytes::<Body>(ENVELOPE.open(bytes)?).map_err(malformed)?;
    let header: Header = serde_json::from_str(body.header).map_err(malformed)?;
    if header.kind != KIND || header.feature_set != FEATURE_SET {
        return Err(format!(
            "this release cannot read a `{}` with feature set {}",
            header.kind, header.feature_set
        ));
    }
    let labels: Vocabulary = header.labels.iter().map(String::as_str).collect();
    let attributes: Vocabulary = body.attributes.iter().copied().collect();
    let stored: u64 = body.row_lengths.iter().map(|&length| u64::from(length)).sum();
    let is_consistent = rest.is_empty()
        && (1..=MAX_LABELS).contains(&labels.len())
        && (header.layout.format != Format::Conll || (1..1 << 24).contains(&header.layout.columns))
        && (labels.len(), attributes.len()) == (header.labels.len(), body.attributes.len())
        && body.row_lengths.len() == attributes.len() + labels.len()
        && [body.labels.len(), body.weights.len()].iter().all(|&len| len as u64 == stored);
    if !is_consistent {
        return Err(malformed("its sizes disagree"));
    }
    let weights = expand(&body, labels.len())?;
    Ok(Tagger { layout: header.layout, labels, attributes, weights, training: header.training })
}

fn malformed(cause: impl std::fmt::Display) -> String {
    format!("the model is malformed: {cause}")
}

fn expand(body: &Body, width: usize) -> Result<Vec<f64>, String> {
    let len = Shape::new(body.row_lengths.len(), width, 0).map_err(malformed)?.num_weights();
    let mut dense = Vec::new();
    dense
        .try_reserve_exact(len)
        .map_err(|_| format!("the model's {len} weights do not fit in memory"))?;
    dense.resize(len, 0.0);
    let mut entries = body.labels.iter().zip(&body.weights);
    for (row, &length) in dense.chunks_exact_mut(width).zip(&body.row_lengths) {
        for (&label, &weight) in entries.by_ref().take(length as usize) {
            match row.get_mut(label as usize) {
                Some(slot) if weight.is_finite() => *slot = weight,
                _ => return Err(malformed("a weight is not finite or has no label")),
            }
        }
    }
    Ok(dense)
}

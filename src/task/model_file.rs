//! The bytes of a saved predictor. `docs/formats.md` describes them.

use ndarray::ArcArray2;
use serde::{Deserialize, Serialize};

use super::corpus::MAX_LABELS;
use super::{Predictor, TaskKind, Training};
use crate::data::{FEATURE_SET, Format, Layout, Vocabulary};
use crate::design::Shape;
use crate::envelope::Envelope;
use crate::{Error, Result};

const ENVELOPE: Envelope = Envelope { magic: b"structmin\0\r\n", version: 1, noun: "model" };

/// In JSON, so that a later release can add fields.
#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    layout: Layout,
    feature_set: u32,
    labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    costs: Option<Vec<f64>>,
    training: Training,
}

/// The weights in compressed sparse rows: a row for each attribute, then transitions or biases.
#[derive(Default, Serialize, Deserialize)]
struct Body<'a> {
    header: &'a str,
    #[serde(borrow)]
    attributes: Vec<&'a str>,
    row_lengths: Vec<u32>,
    labels: Vec<u32>,
    weights: Vec<f64>,
}

pub(super) fn encode(predictor: &Predictor) -> Result<Vec<u8>> {
    let header = serde_json::to_string(&Header {
        kind: predictor.kind.to_string(),
        layout: predictor.layout.clone(),
        feature_set: FEATURE_SET,
        labels: predictor.labels.names().map(str::to_owned).collect(),
        costs: predictor.costs.as_ref().map(|costs| costs.iter().copied().collect()),
        training: predictor.training.clone(),
    })
    .map_err(Error::user)?;
    let mut body = Body {
        header: &header,
        attributes: predictor.attributes.names().collect(),
        ..Body::default()
    };
    for row in predictor.weights.chunks_exact(predictor.labels.len()) {
        let start = body.weights.len();
        for (label, &weight) in (0..).zip(row).filter(|&(_, &weight)| weight != 0.0) {
            body.labels.push(label);
            body.weights.push(crate::check::finite("a weight", weight)?);
        }
        body.row_lengths.push((body.weights.len() - start) as u32);
    }
    Ok(ENVELOPE.seal(postcard::to_extend(&body, ENVELOPE.head()).map_err(Error::user)?))
}

pub(super) fn decode(bytes: &[u8]) -> Result<Predictor, String> {
    let (body, rest) =
        postcard::take_from_bytes::<Body>(ENVELOPE.open(bytes)?).map_err(malformed)?;
    let header: Header = serde_json::from_str(body.header).map_err(malformed)?;
    let (Ok(kind), FEATURE_SET) = (header.kind.parse::<TaskKind>(), header.feature_set) else {
        return Err(format!(
            "this release cannot read a `{}` with feature set {}",
            header.kind, header.feature_set
        ));
    };
    let is_table = header.layout.format.is_table();
    let labels: Vocabulary = header.labels.iter().map(String::as_str).collect();
    let attributes: Vocabulary = body.attributes.iter().copied().collect();
    let stored: u64 = body.row_lengths.iter().map(|&length| u64::from(length)).sum();
    let is_consistent = rest.is_empty()
        && (1..=MAX_LABELS).contains(&labels.len())
        && (header.layout.format != Format::Conll || (1..1 << 24).contains(&header.layout.columns))
        && (labels.len(), attributes.len()) == (header.labels.len(), body.attributes.len())
        && body.row_lengths.len() == attributes.len() + if is_table { 1 } else { labels.len() }
        && is_table == (kind != TaskKind::Sequence)
        && header.layout.table.is_some() == (header.layout.format == Format::Csv)
        && [body.labels.len(), body.weights.len()].iter().all(|&len| len as u64 == stored);
    if !is_consistent {
        return Err(malformed("its sizes disagree"));
    }
    let weights = expand(&body, labels.len())?;
    let square =
        |costs| ArcArray2::from_shape_vec((labels.len(), labels.len()), costs).map_err(malformed);
    Ok(Predictor {
        costs: header.costs.map(square).transpose()?,
        kind,
        layout: header.layout,
        labels,
        attributes,
        weights,
        training: header.training,
    })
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

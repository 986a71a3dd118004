//! The bytes of a saved predictor. `docs/formats.md` describes them.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use ndarray::ArcArray2;
use serde::{Deserialize, Serialize};

use super::risk::threshold;
use crate::data::{
    Extraction, FeatureSet, Gazetteer, Input, Layout, Scheme, Template, Vocabulary, WordVectors,
};
use crate::file::envelope::FileEnvelope;
use crate::task::limits::{ValueLimit, ValueLimits};
use crate::task::structure::{MAX_LABELS, Structure};
use crate::task::{Decoder, Predictor, TaskKind, Training};
use crate::weights::matrix::WeightMatrix;
use crate::weights::shape::Shape;
use crate::{Error, Result};

pub(super) const ENVELOPE: FileEnvelope =
    FileEnvelope { magic: b"structmin\0\r\n", version: 3, noun: "model" };

/// All but the weights and the names. It is stored as JSON, so that a later release can add fields.
#[derive(Serialize, Deserialize)]
struct ModelHeader {
    kind: String,
    layout: Layout,
    feature_set: u32,
    template: Option<String>,
    labels: Vec<String>,
    costs: Option<Vec<f64>>,
    scheme: Option<Scheme>,
    temperature: Option<f64>,
    fingerprint: Option<u32>,
    training: Training,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    marks: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    template_is_beside_built_in: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    repeats_transitions: bool,
    /// Each entry and its class.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gazetteer: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    limits: Vec<ValueLimit>,
    /// `None` means [`Decoder::Best`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    decoder: Option<Decoder>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    threshold: Option<f64>,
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
    #[serde(borrow)]
    words: Vec<&'a str>,
    vectors: Vec<f32>,
}

pub(super) fn encode(predictor: &Predictor) -> Result<Vec<u8>> {
    let entries = predictor.gazetteer().into_iter().flat_map(Gazetteer::entries);
    let header = serde_json::to_string(&ModelHeader {
        kind: predictor.kind.to_string(),
        layout: predictor.layout.clone(),
        feature_set: predictor.feature_set().unwrap_or(1),
        template: predictor.template().map(Template::text),
        labels: predictor.labels.names().map(str::to_owned).collect(),
        costs: predictor.costs.as_ref().map(|costs| costs.iter().copied().collect()),
        scheme: predictor.scheme(),
        temperature: predictor.temperature,
        fingerprint: predictor.fingerprint,
        training: predictor.training.clone(),
        metadata: predictor.metadata.clone(),
        marks: predictor.marks.clone(),
        template_is_beside_built_in: predictor.template().is_some_and(Template::is_beside_built_in),
        repeats_transitions: predictor.extraction.repeats_transitions,
        gazetteer: entries.map(|(entry, class)| (entry.into(), class.into())).collect(),
        limits: predictor.limits.named().to_vec(),
        decoder: Some(predictor.decoder).filter(|&decoder| decoder != Decoder::Best),
        threshold: predictor.threshold,
    })
    .map_err(Error::internal)?;
    let mut body = Body {
        header: &header,
        attributes: predictor.attributes.names().collect(),
        ..Body::default()
    };
    if let Some(vectors) = predictor.vectors() {
        (body.words, body.vectors) = (vectors.words.names().collect(), vectors.values.clone());
    }
    for row in 0..predictor.weights.num_rows() {
        let start = body.weights.len();
        for (label, weight) in predictor.weights.row(row) {
            body.labels.push(label as u32);
            body.weights.push(crate::check::finite("a weight", weight)?);
        }
        body.row_lengths.push((body.weights.len() - start) as u32);
    }
    Ok(ENVELOPE.seal(postcard::to_extend(&body, ENVELOPE.head()).map_err(Error::internal)?))
}

pub(super) fn decode(bytes: &[u8]) -> Result<Predictor, String> {
    if bytes.starts_with(super::crfsuite::MAGIC) {
        return Err("this is a model of CRFsuite: convert it with `structmin import`".into());
    }
    let (mut body, rest) =
        postcard::take_from_bytes::<Body>(ENVELOPE.open(bytes)?).map_err(malformed)?;
    let header: ModelHeader = serde_json::from_str(body.header).map_err(malformed)?;
    let (Ok(kind), Some(feature_set)) =
        (header.kind.parse::<TaskKind>(), FeatureSet::numbered(header.feature_set))
    else {
        return Err(format!(
            "this release cannot read a `{}` with feature set {}",
            header.kind, header.feature_set
        ));
    };
    let repeats_transitions = header.repeats_transitions;
    let extraction =
        Extraction { feature_set, repeats_transitions, ..read_extraction(&header, &mut body)? };
    let labels: Vocabulary = header.labels.iter().map(String::as_str).collect();
    let attributes: Vocabulary = body.attributes.iter().copied().collect();
    let structure = Structure::new(kind, labels.len(), &extraction);
    let stored: u64 = body.row_lengths.iter().map(|&length| u64::from(length)).sum();
    let is_consistent = rest.is_empty()
        && (1..=MAX_LABELS).contains(&labels.len())
        && header.layout.is_possible()
        && header.layout.has_rows() == (kind != TaskKind::Sequence)
        && ((header.scheme.is_none() && !repeats_transitions) || kind == TaskKind::Sequence)
        && header.temperature.is_none_or(|temperature| temperature > 0.0)
        && (labels.len(), attributes.len()) == (header.labels.len(), body.attributes.len())
        && body.row_lengths.len() == attributes.len() + structure.last_rows()
        && !body.row_lengths[..attributes.len()].contains(&0)
        && [body.labels.len(), body.weights.len()].iter().all(|&len| len as u64 == stored);
    if !is_consistent {
        return Err(malformed("its sizes disagree"));
    }
    let square =
        |costs| ArcArray2::from_shape_vec((labels.len(), labels.len()), costs).map_err(malformed);
    let shape = structure.shape(attributes.len()).map_err(malformed)?;
    let (costs, weights) = (header.costs.map(square).transpose()?, read_weights(&body, shape)?);
    let decoder = header.decoder.unwrap_or(Decoder::Best);
    let threshold = header.threshold.map(threshold::check).transpose().map_err(malformed)?;
    let ModelHeader {
        layout,
        scheme,
        temperature,
        fingerprint,
        training,
        metadata,
        marks,
        limits,
        ..
    } = header;
    let limits = ValueLimits::new(limits, &attributes).map_err(malformed)?;
    let extraction = Arc::new(extraction);
    let mut predictor = Predictor {
        kind,
        layout,
        extraction,
        labels,
        marks,
        attributes,
        index: Default::default(),
        weights,
        costs,
        limits,
        rules: None,
        temperature,
        decoder,
        threshold,
        fingerprint,
        training,
        metadata,
    };
    predictor.keep_to(scheme);
    Ok(predictor)
}

fn malformed(cause: impl std::fmt::Display) -> String {
    format!("the model is malformed: {cause}")
}

fn read_extraction(header: &ModelHeader, body: &mut Body) -> Result<Extraction, String> {
    let read = |text: &String| {
        let template = Template::read(Input::from_reader("template", Cursor::new(text.clone()))?)?;
        let is_beside = header.template_is_beside_built_in;
        let template = if is_beside { template.beside_built_in() } else { template };
        template.check_columns(header.layout.num_inputs()).map(|()| Arc::new(template))
    };
    let template = header.template.as_ref().map(read).transpose().map_err(malformed)?;
    let has_vectors = !(body.words.is_empty() && body.vectors.is_empty());
    let vectors =
        WordVectors::from_parts(&body.words, std::mem::take(&mut body.vectors)).map(Arc::new);
    let mut extraction = Extraction { template, vectors, ..Extraction::default() };
    for (entry, class) in &header.gazetteer {
        Arc::make_mut(extraction.gazetteer.get_or_insert_default())
            .add(entry, class)
            .map_err(malformed)?;
    }
    let lacks_words = extraction.needs_words() && !header.layout.has_columns();
    if extraction.vectors.is_some() != has_vectors || lacks_words {
        return Err(malformed("its word vectors, its gazetteer or its template do not fit it"));
    }
    Ok(extraction)
}

fn read_weights(body: &Body, shape: Shape) -> Result<WeightMatrix, String> {
    let mut starts = vec![0];
    for &length in &body.row_lengths {
        starts.push(starts[starts.len() - 1] + length as usize);
    }
    let is_sound = |span: &[usize]| {
        let labels = &body.labels[span[0]..span[1]];
        labels.is_sorted_by(|a, b| a < b)
            && labels.last().is_none_or(|&last| (last as usize) < shape.width)
    };
    if !(starts.windows(2).all(is_sound) && body.weights.iter().all(|weight| weight.is_finite())) {
        return Err(malformed("a weight is not finite or has no label"));
    }
    let write_row = |row: usize, out: &mut Vec<_>| {
        let entry = |index: usize| (body.labels[index] as usize, body.weights[index]);
        out.extend((starts[row]..starts[row + 1]).map(entry));
    };
    WeightMatrix::new(shape, write_row).map_err(|error| error.to_string())
}

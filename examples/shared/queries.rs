//! Queries with their documents' features.

use std::path::Path;

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;

use super::lines;

/// More features than this would not be dense.
const MAX_FEATURES: usize = 10_000;

#[derive(Clone)]
pub struct Query {
    /// A row for each document.
    pub features: Array2<f64>,
    pub is_relevant: Vec<bool>,
}

struct Document {
    query: String,
    is_relevant: bool,
    values: Vec<(usize, f64)>,
}

fn parse(fields: &[&str]) -> Option<Document> {
    let [grade, query, rest @ ..] = fields else { return None };
    let entry = |field: &&str| {
        let (index, value) = field.split_once(':')?;
        let index = index.parse().ok().filter(|&index| index < MAX_FEATURES)?;
        Some((index, value.parse().ok().filter(|value: &f64| value.is_finite())?))
    };
    let values = rest
        .iter()
        .take_while(|field| !field.starts_with('#'))
        .map(entry)
        .collect::<Option<_>>()?;
    Some(Document {
        query: query.strip_prefix("qid:")?.into(),
        is_relevant: grade.parse::<i32>().ok()? > 0,
        values,
    })
}

/// LIBSVM lines with a `qid`, as LETOR has them. A grade above 0 is relevant, and queries without
/// such a document are left out.
pub fn read(paths: [&Path; 2]) -> Result<[Vec<Query>; 2]> {
    let read = |path| {
        lines::read(path, |fields| {
            parse(fields).ok_or("expected `GRADE qid:ID INDEX:VALUE ...`".into())
        })
    };
    let splits = [read(paths[0])?, read(paths[1])?];
    let indices =
        splits.iter().flatten().flat_map(|document| &document.values).map(|entry| entry.0);
    let columns = indices.max().unwrap_or(0) + 1;
    let query = |documents: &[Document]| {
        let mut features = Array2::zeros((documents.len(), columns));
        for (row, document) in documents.iter().enumerate() {
            document.values.iter().for_each(|&(column, value)| features[[row, column]] = value);
        }
        Query {
            features,
            is_relevant: documents.iter().map(|document| document.is_relevant).collect(),
        }
    };
    Ok(splits.map(|documents| {
        let queries = documents.chunk_by(|a, b| a.query == b.query).map(query);
        queries.filter(|query| query.is_relevant.contains(&true)).collect()
    }))
}

/// Three of ten documents are relevant, which shows in three of six noisy features.
pub fn generate(count: usize, seed: u64) -> Vec<Query> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let query = |_| {
        let first = random.random_range(0..10);
        let is_relevant = Vec::from_iter((0..10).map(|document| (first + document) % 10 < 3));
        let value = |(row, column): (usize, usize)| {
            f64::from(is_relevant[row] && column < 3) + random.random_range(-1.0..1.0)
        };
        Query { features: Array2::from_shape_fn((10, 6), value), is_relevant }
    };
    (0..count).map(query).collect()
}

//! Which tags a scheme lets follow which.

use pyo3::prelude::*;
use structmin::data::Scheme;

use crate::to_python;

/// A row for each tag and then for the start, with an entry for each tag and then for the end.
#[pyfunction]
pub fn scheme_allows(scheme: &str, tags: Vec<String>) -> PyResult<Vec<bool>> {
    let scheme: Scheme = scheme.parse().map_err(to_python)?;
    let all = || tags.iter().map(|tag| Some(tag.as_str())).chain([None]);
    Ok(all().flat_map(|previous| all().map(move |next| scheme.allows(previous, next))).collect())
}

/// The start, the end and the type of each chunk, as conlleval finds them.
#[pyfunction]
pub fn chunks(tags: Vec<String>) -> Vec<(usize, usize, String)> {
    let tags = Vec::from_iter(tags.iter().map(String::as_str));
    let found = structmin::data::chunks(&tags);
    found.iter().map(|chunk| (chunk.start, chunk.end, chunk.kind.to_owned())).collect()
}

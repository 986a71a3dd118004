//! Reads small text files.

use std::path::Path;

use structmin::Result;
use structmin::data::Input;

/// Parses the fields of each line that has any. An error names the file and the line.
pub fn read<T>(path: &Path, mut parse: impl FnMut(&[&str]) -> Result<T, String>) -> Result<Vec<T>> {
    let (mut input, mut line, mut parsed) = (Input::open(path)?, String::new(), Vec::new());
    while input.read_line(&mut line)? {
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        if !fields.is_empty() {
            parsed.push(parse(&fields).map_err(|cause| input.error(cause))?);
        }
    }
    if parsed.is_empty() { Err(input.error("the file is empty")) } else { Ok(parsed) }
}

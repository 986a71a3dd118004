//! Reads LIBSVM files as dense rows.

use std::collections::BTreeMap;
use std::path::Path;

use ndarray::Array2;
use structmin::data::{Format, Input, Reader};
use structmin::{Error, Result};

#[derive(Default)]
pub struct Row {
    pub values: BTreeMap<String, f64>,
    pub labels: Vec<String>,
}

pub fn read(path: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for line in Reader::labelled(Input::open(path)?, Some(Format::Libsvm))? {
        let (line, mut row) = (line?, Row::default());
        line.for_each_attribute(|_, name, value| _ = row.values.insert(name.into(), value));
        row.labels
            .extend(line.labels().flat_map(|set| set.split_terminator(',')).map(String::from));
        rows.extend((!line.is_empty()).then_some(row));
    }
    if rows.len() < 8 {
        Err(Error::user(format!("{}: fewer than 8 rows", path.display())))
    } else {
        Ok(rows)
    }
}

/// The training rows and the test rows, over the attributes of the first.
pub fn dense(splits: [&[Row]; 2]) -> [Array2<f64>; 2] {
    let mut names: Vec<&String> = splits[0].iter().flat_map(|row| row.values.keys()).collect();
    names.sort();
    names.dedup();
    splits.map(|rows| {
        Array2::from_shape_fn((rows.len(), names.len()), |(i, j)| {
            rows[i].values.get(names[j]).map_or(0.0, |&x| x)
        })
    })
}

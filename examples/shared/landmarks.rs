//! Pairs of views whose landmarks are to be matched: the CMU house, or generated ones.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use ndarray::{Array2, Axis, concatenate};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use structmin::oracle::Matching;
use structmin::problem::Example;
use structmin::{Error, Result};

use super::lines;

pub const BINS: usize = 60;

/// A landmark's shape context, and then its two standardised coordinates.
pub const FEATURES: usize = BINS + 2;

pub const WIDE_GAP: usize = 50;

/// The gap between two views, and their matching problem.
pub type Pair = (usize, Example<Array2<f64>, Matching>);

/// Each pair of landmarks is scored by how much they differ in each feature.
fn pair(gap: usize, first: &Array2<f64>, second: &Array2<f64>, shown: &[usize]) -> Result<Pair> {
    let len = shown.len();
    let features = Array2::from_shape_fn((len * len, FEATURES), |(part, feature)| {
        -(second[[shown[part / len], feature]] - first[[part % len, feature]]).powi(2)
    });
    Ok((
        gap,
        Example::new(features, Matching::new(len, len)?, shown.iter().copied().map(Some).collect()),
    ))
}

fn read_matrix(path: &Path, columns: usize) -> Result<Array2<f64>> {
    let rows = lines::read(path, |fields| {
        let row: Option<Vec<f64>> =
            fields.iter().map(|x| x.parse().ok().filter(|x: &f64| x.is_finite())).collect();
        row.filter(|row| row.len() == columns).ok_or(format!("expected {columns} numbers"))
    })?;
    Array2::from_shape_vec((rows.len(), columns), rows.concat()).map_err(Error::user)
}

fn read_frame(folder: &Path, number: usize) -> Result<Array2<f64>> {
    let path = folder.join("frames").join(format!("house{number:03}"));
    let (contexts, points) = (
        read_matrix(&path.with_extension("scf"), BINS)?,
        read_matrix(&path.with_extension("xy"), 2)?,
    );
    let centred = &points - points.sum_axis(Axis(0)) / points.nrows() as f64;
    let scaled = 3.0 * centred / points.std_axis(Axis(0), 0.0).mapv(|spread| spread.max(1e-9));
    concatenate(Axis(1), &[contexts.view(), scaled.view()]).map_err(|_| {
        Error::user(format!("{}: its points and contexts differ in number", path.display()))
    })
}

pub fn read(folder: &Path, list: &str) -> Result<Vec<Pair>> {
    let mut frames = HashMap::new();
    lines::read(&folder.join(list), |fields| {
        let numbers: Result<Vec<usize>, _> = fields.iter().map(|field| field.parse()).collect();
        let Ok([gap, first, second, shown @ ..]) = numbers.as_deref() else {
            return Err("expected a gap, two frames and a permutation".into());
        };
        for &number in [first, second] {
            if let Entry::Vacant(slot) = frames.entry(number) {
                slot.insert(read_frame(folder, number).map_err(|error| error.to_string())?);
            }
            let len = frames[&number].nrows();
            if len != shown.len() || !(0..len).all(|landmark| shown.contains(&landmark)) {
                return Err(format!(
                    "expected a permutation of the {len} landmarks of frame {number}"
                ));
            }
        }
        pair(*gap, &frames[first], &frames[second], shown).map_err(|error| error.to_string())
    })
}

/// Random landmarks. Between the views, a tenth of their features change a little and the rest a lot.
pub fn generate(seed: u64) -> Result<Vec<Pair>> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let views = |_| {
        let first = Array2::from_shape_simple_fn((10, FEATURES), || random.random_range(0.0..1.0));
        let second = Array2::from_shape_fn(first.dim(), |(landmark, feature)| {
            first[[landmark, feature]]
                + random.random_range(-1.0..1.0) * if feature % 10 == 0 { 0.3 } else { 3.0 }
        });
        let mut shown = Vec::from_iter(0..10);
        shown.shuffle(&mut random);
        pair(WIDE_GAP, &first, &second, &shown)
    };
    (0..40).map(views).collect()
}

//! Merges duplicate features: attributes that occur at exactly the same items share one row of
//! weights.
//!
//! The ℓ₂ penalty gives k duplicates equal weights, so one attribute of value √k has the same
//! optimum and the same objective. In text most rare attributes are duplicates, and merging halves
//! the rows.

use foldhash::{HashMap, HashMapExt};

use crate::cluster::Cluster;
use crate::task::corpus::encoded::EncodedExample;
use crate::{Result, SparseRows, parallel};

/// The row of each attribute. Rows are in the order of their first attributes.
pub(super) struct DuplicateFeatures {
    row_of: Vec<u32>,
    /// The number of attributes that share each row.
    pub sizes: Vec<u32>,
}

/// Where one attribute occurs.
#[derive(Clone, Copy, Default)]
struct Occurrences {
    hash: u64,
    /// The last item that had it, counted from 1.
    last_item: usize,
    count: u32,
    /// Whether it is repeated within an item, has a value other than 1, or is too frequent to count.
    is_irregular: bool,
}

/// Calls `visit` with each item's number, from 1, and its place.
fn for_items(examples: &[EncodedExample], mut visit: impl FnMut(usize, &SparseRows, usize)) {
    let items = examples.iter().flat_map(|EncodedExample { features, .. }| {
        (0..features.num_rows()).map(move |row| (features, row))
    });
    (1..).zip(items).for_each(|(item, (features, row))| visit(item, features, row));
}

/// For each attribute, its representative: the first attribute with the same hash and count of
/// occurrences.
fn guess_representatives(
    examples: &[EncodedExample],
    attributes: usize,
    cluster: Option<&Cluster>,
) -> Result<Vec<u32>> {
    let mut all = vec![Occurrences::default(); attributes];
    for_items(examples, |item, features, row| {
        features.row(row).for_each(|attribute, value| {
            let seen = &mut all[attribute];
            seen.count = seen.count.saturating_add(1);
            seen.is_irregular |=
                (seen.last_item == item) | (value != 1.0) | (seen.count == u32::MAX);
            seen.hash =
                (seen.hash.rotate_left(29) ^ item as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            seen.last_item = item;
        });
    });
    cluster.map_or(Ok(()), |cluster| pool(&mut all, cluster))?;
    let mut firsts = HashMap::with_capacity(attributes / 2);
    let representative = |(attribute, seen): (u32, &Occurrences)| match seen.is_irregular {
        true => attribute,
        false => *firsts.entry((seen.hash, seen.count)).or_insert(attribute),
    };
    Ok((0..).zip(&all).map(representative).collect())
}

/// Sums the occurrences over all ranks. The hashes are cut to 40 bits, so that they add exactly as
/// floats.
fn pool(all: &mut [Occurrences], cluster: &Cluster) -> Result<()> {
    let short = |hash: u64| (hash.wrapping_mul(2 * cluster.rank() as u64 + 1) >> 24) as f64;
    let mut sums = Vec::from_iter(
        all.iter().map(|seen| [short(seen.hash), seen.count.into(), seen.is_irregular.into()]),
    );
    cluster.sum(sums.as_flattened_mut())?;
    for (seen, [hash, count, irregular]) in all.iter_mut().zip(sums) {
        (seen.hash, seen.count) = (hash as u64, count as u32);
        seen.is_irregular = irregular > 0.0 || seen.count == u32::MAX;
    }
    Ok(())
}

/// Undoes hash collisions: an attribute that occurs without its representative represents itself.
/// The two are equally frequent, so the remaining pairs are true duplicates.
fn confirm_representatives(examples: &[EncodedExample], representatives: &mut [u32]) {
    let mut last_item = vec![0; representatives.len()];
    for_items(examples, |item, features, row| {
        let attributes = features.row(row).indices;
        attributes.iter().for_each(|&attribute| last_item[attribute as usize] = item);
        for &attribute in attributes {
            let representative = &mut representatives[attribute as usize];
            if last_item[*representative as usize] != item {
                *representative = attribute;
            }
        }
    });
}

impl DuplicateFeatures {
    /// Each attribute keeps its own row.
    pub fn none(attributes: usize) -> Self {
        Self { row_of: (0..attributes as u32).collect(), sizes: vec![1; attributes] }
    }

    /// Finds the duplicates, and renumbers the examples' features by their rows.
    pub fn merge(
        examples: &mut [EncodedExample],
        attributes: usize,
        cluster: Option<&Cluster>,
    ) -> Result<Self> {
        let mut representatives = guess_representatives(examples, attributes, cluster)?;
        confirm_representatives(examples, &mut representatives);
        if let Some(cluster) = cluster {
            // An attribute that any rank split off represents itself. Its number is higher than its
            // old representative's, so the maximum finds it.
            let mut latest = Vec::from_iter(representatives.iter().copied().map(f64::from));
            cluster.max(&mut latest)?;
            representatives =
                latest.into_iter().map(|representative| representative as u32).collect();
        }
        let (mut row_of, mut sizes) = (Vec::with_capacity(attributes), Vec::new());
        // The row of each representative, and `None` for the other attributes.
        let mut kept = vec![None; attributes];
        for (attribute, representative) in
            representatives.into_iter().map(|representative| representative as usize).enumerate()
        {
            if representative == attribute {
                kept[attribute] = Some(sizes.len() as u32);
                sizes.push(0u32);
            }
            row_of.extend(kept[representative]);
            sizes[row_of[attribute] as usize] += 1;
        }
        let values: Vec<f64> = sizes.iter().map(|&size| f64::from(size).sqrt()).collect();
        parallel::try_map(examples.iter_mut(), |example| {
            let merged = |attribute: usize, value: f64| {
                kept[attribute].map(|row| (row as usize, value * values[row as usize]))
            };
            example.features.mapped(merged).map(|rows| example.features = rows)
        })?;
        Ok(Self { row_of, sizes })
    }

    pub fn num_rows(&self) -> usize {
        self.sizes.len()
    }

    /// An attribute's row, and the factor that turns that row's weights into its own. Further rows
    /// follow those of the attributes.
    pub fn share(&self, attribute: usize) -> (usize, f64) {
        match self.row_of.get(attribute) {
            Some(&row) => (row as usize, f64::from(self.sizes[row as usize]).sqrt().recip()),
            None => (self.num_rows() + attribute - self.row_of.len(), 1.0),
        }
    }

    /// Converts weights for the attributes into weights for the merged rows that give the same
    /// scores. Further rows stay as they are.
    pub fn fold(&self, weights: &[f64], width: usize) -> Vec<f64> {
        let (attribute_rows, last_rows) = weights.split_at(self.row_of.len() * width);
        let mut folded = vec![0.0; self.num_rows() * width];
        for (attribute, weights) in attribute_rows.chunks_exact(width).enumerate() {
            let (row, share) = self.share(attribute);
            let sums = folded[row * width..].iter_mut().zip(weights);
            sums.for_each(|(sum, weight)| *sum += share * weight);
        }
        folded.extend_from_slice(last_rows);
        folded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example(rows: &[&[(usize, f64)]]) -> EncodedExample {
        let mut features = SparseRows::new();
        rows.iter().for_each(|row| features.push_row(row.iter().copied()).unwrap());
        EncodedExample {
            features,
            pair_features: SparseRows::new(),
            labels: Vec::new(),
            weight: 1.0,
            copies: 1.0,
            is_sample: false,
        }
    }

    #[test]
    fn only_plain_attributes_at_the_same_items_share_a_row() {
        let unit = |attribute| (attribute, 1.0);
        let mut examples = [
            example(&[&[0, 1, 2, 3, 3].map(unit), &[unit(4), (5, 2.0)]]),
            example(&[&[2, 0].map(unit)]),
        ];
        let duplicates = DuplicateFeatures::merge(&mut examples, 6, None).unwrap();
        assert_eq!(duplicates.row_of, [0, 1, 0, 2, 3, 4]);
        assert_eq!(Vec::from_iter(examples[1].features.entries(0)), [(0, 2f64.sqrt())]);
    }

    #[test]
    fn a_collision_of_hashes_merges_nothing() {
        let examples = [example(&[&[(0, 1.0), (2, 1.0)], &[(1, 1.0)]])];
        let mut representatives = [0, 0, 0];
        confirm_representatives(&examples, &mut representatives);
        assert_eq!(representatives, [0, 1, 0]);
    }
}

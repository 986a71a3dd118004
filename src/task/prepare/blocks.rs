//! The scales of a sequence's real-valued attributes.
//!
//! Indicator features keep the value 1. A dense block, such as a token's vector, is scaled so that
//! it neither dominates them nor vanishes beside them, whatever its scale and width.

use super::columns::{Cells, ColumnStats};
use super::scaling::Scaling;
use crate::data::Vocabulary;

/// A block's mean squared norm is scaled to `BLOCK_SHARE` times that of the sparse attributes,
/// which is taken to be at least `MIN_SPARSE`.
const BLOCK_SHARE: f64 = 1.0;
const MIN_SPARSE: f64 = 8.0;

/// A narrow block gets at most this mean square for each of its attributes.
const ATTRIBUTE_SQUARE: f64 = 0.5;

/// Sparse values within this factor of their usual size are left as they are.
const TOLERANCE: f64 = 4.0;

/// There are three dense blocks: word vectors, arrays, and the other attributes that most items
/// have.
const BLOCKS: usize = 3;

fn block_of(name: &str, column: &ColumnStats) -> Option<usize> {
    let source = ["vector[", "array["].iter().position(|start| name.starts_with(start));
    source.or((column.is_dense && column.low < column.high).then_some(2))
}

/// `None` if there is nothing to scale.
pub(super) fn scaling(cells: Cells, attributes: &Vocabulary) -> Option<Scaling> {
    if cells.has_only_units() {
        return None;
    }
    let (items, columns) = (cells.num_items(), cells.columns(attributes.len()));
    let blocks = Vec::from_iter(
        attributes.names().zip(&columns).map(|(name, column)| block_of(name, column)),
    );
    let size = |column: &ColumnStats| column.low.abs().max(column.high.abs());
    let sparse =
        columns.iter().zip(&blocks).filter(|(column, block)| block.is_none() && column.count > 0);
    let usual = weighted_median(sparse.map(|(column, _)| (size(column), column.copies)).collect());
    let unit = usual
        .filter(|usual| usual.is_normal() && usual.max(usual.recip()) > TOLERANCE)
        .unwrap_or(1.0);

    let is_bias = |column: &ColumnStats| {
        column.count == items && column.low == column.high && column.low.is_normal()
    };
    let bias = columns.iter().position(is_bias).filter(|&bias| {
        let has_it = |features: &crate::SparseRows, item| {
            features.row(item).indices.contains(&(bias as u32))
        };
        cells
            .examples
            .iter()
            .all(|one| (0..one.labels.len()).all(|item| has_it(&one.features, item)))
    });
    let (mut shifts, mut spreads) = (vec![0.0; columns.len()], vec![1.0; columns.len()]);
    for (attribute, column) in columns.iter().enumerate().filter(|(_, column)| column.count > 0) {
        spreads[attribute] = match blocks[attribute] {
            _ if bias == Some(attribute) => column.low,
            Some(_) => column.spread(items),
            None if size(column) > TOLERANCE * unit => size(column),
            None => unit,
        };
        if blocks[attribute].is_some() && bias.is_some_and(|bias| bias != attribute) {
            shifts[attribute] = column.shift(items);
        }
    }

    let (mut squares, mut widths, mut sparse_square) = ([0.0; BLOCKS], [0.0; BLOCKS], 0.0);
    let total = cells.num_copies();
    cells.for_each_with_copies(|attribute, value, copies| match blocks[attribute] {
        Some(block) => {
            let centred = value / 2.0 - columns[attribute].shift(items) / 2.0;
            squares[block] += (2.0 * (centred / spreads[attribute])).powi(2) / (total / copies);
        }
        None => sparse_square += (value / spreads[attribute]).powi(2) / (total / copies),
    });
    blocks.iter().flatten().for_each(|&block| widths[block] += 1.0);
    for (attribute, block) in blocks.into_iter().enumerate() {
        if let Some(block) = block.filter(|&block| squares[block] > 0.0 && bias != Some(attribute))
        {
            let wanted =
                (BLOCK_SHARE * MIN_SPARSE.max(sparse_square)).min(ATTRIBUTE_SQUARE * widths[block]);
            spreads[attribute] =
                (spreads[attribute] * (squares[block] / wanted).sqrt()).min(f64::MAX);
        }
    }
    let changes =
        spreads.iter().any(|&spread| spread != 1.0) || shifts.iter().any(|&shift| shift != 0.0);
    changes.then_some(Scaling { shifts, spreads, bias, constant: 1.0 })
}

/// The median of (value, weight) pairs.
fn weighted_median(mut values: Vec<(f64, f64)>) -> Option<f64> {
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (total, mut seen) = (values.iter().map(|entry| entry.1).sum::<f64>(), 0.0);
    let middle = values.into_iter().find(|(_, count)| {
        seen += count;
        2.0 * seen >= total
    });
    middle.map(|(value, _)| value)
}

//! Finds outliers: values so extreme that they would set their attribute's scale.
//!
//! Scaling by quantiles alone would not do. The loss grows with such a value, so one wrong label
//! beside it would hold the attribute's weights at zero.

use std::collections::BTreeMap;

use super::columns::Cells;
use crate::data::Vocabulary;
use crate::task::limits::ValueLimit;

/// An attribute's *core* is the range of its values without this share at each end.
const TRIM: f64 = 0.2;

/// A value is an outlier this many core widths outside the core. For normal values that is 20
/// standard deviations.
const FENCE: f64 = 12.0;

/// Outliers are clipped to the inliers' range, widened by this share at each end, so that they
/// still stand out.
const ROOM: f64 = 0.5;

/// Outliers may differ in meaning, so `KNOTS` of their quantiles on each side stay distinct.
/// Together those span at most `KNOTS_ROOM` times the inliers' range.
const KNOTS: usize = 32;
const KNOTS_ROOM: f64 = 2.0;

/// The fewest values that make a core, and the most that it is taken from.
const MIN_VALUES: usize = 5;
const MAX_VALUES: usize = 512;

/// The limits of the attributes that have outliers, and the number of outliers.
pub(super) fn find(cells: Cells, attributes: &Vocabulary) -> (Vec<ValueLimit>, usize) {
    if cells.has_only_units() {
        return (Vec::new(), 0);
    }
    let (items, columns) = (cells.num_items(), cells.columns(attributes.len()));
    let mut samples = vec![(0, Vec::new()); attributes.len()];
    cells.for_each(|attribute, value| {
        let (column, (nonzeros, sample)) = (&columns[attribute], &mut samples[attribute]);
        if value != 0.0 && column.low < column.high {
            sample.extend((*nonzeros % column.count.div_ceil(MAX_VALUES) == 0).then_some(value));
            *nonzeros += 1;
        }
    });
    // For each attribute with outliers: its fences, the range of its inliers, and its outliers.
    let mut suspects = BTreeMap::new();
    for (attribute, (nonzeros, mut sample)) in samples.into_iter().enumerate() {
        let zeros = items.saturating_sub(nonzeros);
        let Some((low, high)) = fences(&mut sample, zeros as f64 >= TRIM * items as f64) else {
            continue;
        };
        let range = columns[attribute].range(items);
        if range.0 < low || range.1 > high {
            let is_zero_inlier = zeros > 0 && (low..=high).contains(&0.0);
            let inliers =
                if is_zero_inlier { (0.0, 0.0) } else { (f64::INFINITY, f64::NEG_INFINITY) };
            suspects.insert(
                attribute,
                (low..=high, inliers, vec![0.0; if is_zero_inlier { 0 } else { zeros }]),
            );
        }
    }
    cells.for_each(|attribute, value| {
        match suspects.get_mut(&attribute).filter(|_| value != 0.0) {
            Some((fences, inliers, _)) if fences.contains(&value) => {
                *inliers = (value.min(inliers.0), value.max(inliers.1))
            }
            Some((.., outliers)) => outliers.push(value),
            None => {}
        }
    });
    let count = suspects.values().map(|suspect| suspect.2.len()).sum();
    let limit =
        |(attribute, (_, (low, high), mut outliers)): (usize, (_, (f64, f64), Vec<f64>))| {
            outliers.sort_unstable_by(f64::total_cmp);
            let (below, above) = outliers.split_at(outliers.partition_point(|&value| value < low));
            let room = ROOM * high - ROOM * low;
            let (low, high) = ((low - room).max(f64::MIN), (high + room).min(f64::MAX));
            let mut knots = knots_from(low, -room, below.iter().rev());
            knots.reverse();
            knots.extend(knots_from(high, room, above.iter()));
            ValueLimit { attribute: attributes.name(attribute).into(), low, high, knots }
        };
    (suspects.into_iter().map(limit).collect(), count)
}

/// Maps the `outliers` of one side, nearest first, to values from `edge` outwards. The gap between
/// two neighbours shrinks logarithmically, to at most one `step`.
fn knots_from<'a>(
    edge: f64,
    step: f64,
    outliers: impl ExactSizeIterator<Item = &'a f64>,
) -> Vec<[f64; 2]> {
    let stride = outliers.len().div_ceil(KNOTS).max(1);
    let mut values =
        Vec::from_iter(outliers.step_by(stride).filter(|&&value| (value - edge) * step > 0.0));
    values.dedup();
    if values.len() < 2 {
        return Vec::new();
    }
    let shrunk =
        |pair: &[&f64]| (ROOM * (pair[1] - pair[0]) / step).min(FENCE).ln_1p() / FENCE.ln_1p();
    let gaps = Vec::from_iter(values.windows(2).map(shrunk));
    let step = step * (KNOTS_ROOM / ROOM / gaps.iter().sum::<f64>()).min(1.0);
    let places = [0.0].iter().chain(&gaps).scan(edge, |place, gap| {
        *place = (*place + step * gap).clamp(f64::MIN, f64::MAX);
        Some(*place)
    });
    values.into_iter().zip(places).map(|(&value, place)| [value, place]).collect()
}

/// The bounds outside which a value is an outlier, from a `sample` of the non-zero values.
fn fences(sample: &mut [f64], is_often_zero: bool) -> Option<(f64, f64)> {
    sample.sort_unstable_by(f64::total_cmp);
    let trimmed = (sample.len() >= MIN_VALUES).then_some((TRIM * sample.len() as f64) as usize)?;
    let (low, high) = (sample[trimmed], sample[sample.len() - 1 - trimmed]);
    let (low, high) = if is_often_zero { (low.min(0.0), high.max(0.0)) } else { (low, high) };
    (low < high).then_some((low - FENCE * (high - low), high + FENCE * (high - low)))
}

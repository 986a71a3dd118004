//! The factors of transitions that mostly have no score, as the hinge leaves those of many labels.

/// With fewer labels, or a smaller share of zeros, whole rows are quicker.
const MIN_LABELS: usize = 256;
const MIN_ZEROS: f64 = 0.75;

/// A product subtracts from the usual factor. If no score is this many μ below zero, ten digits are left.
const MAX_DEPTH: f64 = 14.0;

/// A square matrix, as one usual factor and the entries that differ from it.
pub(super) struct SparseFactors {
    common_factor: f64,
    /// For each column, the rows of those entries and their differences.
    columns: Vec<(Vec<u16>, Vec<f64>)>,
}

impl SparseFactors {
    /// The factor of a zero among the `scores` that have these `factors`, if this form pays and is accurate.
    pub fn common_factor(scores: &[f64], factors: &[f64], labels: usize, mu: f64) -> Option<f64> {
        let zeros = || scores.iter().filter(|&&score| score == 0.0).count();
        let suits = (MIN_LABELS..usize::from(u16::MAX)).contains(&labels)
            && zeros() as f64 >= MIN_ZEROS * scores.len() as f64
            && scores.iter().all(|&score| score >= -MAX_DEPTH * mu);
        suits.then(|| scores.iter().position(|&score| score == 0.0))?.map(|index| factors[index])
    }

    /// From the whole matrix, column by column.
    pub fn new(columns: &[f64], labels: usize, common_factor: f64) -> Self {
        let differences = |column: &[f64]| {
            let entries = (0..).zip(column).filter(|(_, factor)| **factor != common_factor);
            entries.map(|(row, factor)| (row, factor - common_factor)).unzip()
        };
        Self { common_factor, columns: columns.chunks_exact(labels).map(differences).collect() }
    }

    /// `out += Σ vector[row] · matrix[row]`
    pub fn add_product(&self, vector: &[f64], out: &mut [f64]) {
        let base = self.common_factor * vector.iter().sum::<f64>();
        for (out, (rows, differences)) in out.iter_mut().zip(&self.columns) {
            // Four sums, so that no addition waits for the last.
            let (rows, differences) = (rows.as_chunks::<4>(), differences.as_chunks::<4>());
            let mut sums = [0.0; 4];
            for (rows, differences) in rows.0.iter().zip(differences.0) {
                for k in 0..4 {
                    sums[k] += vector[usize::from(rows[k])] * differences[k];
                }
            }
            for (&row, difference) in rows.1.iter().zip(differences.1) {
                sums[0] += vector[usize::from(row)] * difference;
            }
            *out += base + (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
    }
}

//! Exponentiated transitions in sparse form. With many labels, hinge training leaves most
//! transition scores at zero.

/// With fewer labels, or a smaller share of zeros, dense rows are faster.
const MIN_LABELS: usize = 256;
const MIN_ZEROS: f64 = 0.75;

/// Small factors are stored as differences from the common one, which cancels digits. About ten are
/// left if no score is more than this many μ below zero.
const MAX_DEPTH: f64 = 14.0;

/// A square matrix, as one common factor and the entries that differ from it.
pub(super) struct SparseFactors {
    common_factor: f64,
    /// For each column, the rows of those entries and their differences.
    columns: Vec<(Vec<u16>, Vec<f64>)>,
}

impl SparseFactors {
    /// The factor that belongs to a score of zero, or `None` if the sparse form would be slower or
    /// inaccurate.
    pub fn common_factor(scores: &[f64], factors: &[f64], labels: usize, mu: f64) -> Option<f64> {
        let zeros = || scores.iter().filter(|&&score| score == 0.0).count();
        let suits = (MIN_LABELS..usize::from(u16::MAX)).contains(&labels)
            && zeros() as f64 >= MIN_ZEROS * scores.len() as f64
            && scores.iter().all(|&score| score >= -MAX_DEPTH * mu);
        suits.then(|| scores.iter().position(|&score| score == 0.0))?.map(|index| factors[index])
    }

    /// Builds it from the dense matrix in column-major order.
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
            // Four independent sums keep each addition from waiting for the previous one.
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

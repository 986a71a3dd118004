//! Slack rescaling on a chain: Viterbi for each number of wrong labels.

use super::Chain;
use crate::oracle::scores::{true_score, worst_of};
use crate::oracle::{Scored, SlackOracle};
use crate::weights::kernels::Kernels;
use crate::{Error, Result, check};

/// It takes O(T²·L²) time, and fails under label costs.
impl SlackOracle for Chain {
    fn max_rescaled(&self, scores: &[f64], truth: &Vec<usize>) -> Result<Scored<Vec<usize>>> {
        if self.costs.is_some() {
            return Err(Error::Unsupported(
                "slack rescaling on a chain counts wrong labels, and takes no costs".into(),
            ));
        }
        let (truth_score, &Self { len, labels, .. }) = (true_score(self, scores, truth)?, self);
        let mut scores = scores.to_vec();
        let (items, transitions) = scores.split_at_mut(len * labels);
        self.forbidden_labels.iter().for_each(|&part| items[part] = f64::NEG_INFINITY);
        for matrix in transitions.chunks_mut(labels * labels) {
            self.forbidden_transitions.iter().for_each(|&pair| matrix[pair] = f64::NEG_INFINITY);
        }
        let into = |t: usize| {
            &transitions[usize::from(self.per_position) * (t - 1) * labels * labels..]
                [..labels * labels]
        };

        // The best prefix that ends at each position, with each number of errors and each label.
        check::memory(len * labels, len + 1)?;
        let row = |t: usize, errors: usize| (t * (len + 1) + errors) * labels;
        let (mut best, mut arrivals) = (vec![f64::NEG_INFINITY; row(len, 0)], vec![0.0; labels]);
        for (t, errors) in (0..len).flat_map(|t| (0..=t).map(move |errors| (t, errors))) {
            arrivals.copy_from_slice(&items[t * labels..][..labels]);
            if t > 0 {
                Kernels::detect().add_max_plus(
                    &best[row(t - 1, errors)..][..labels],
                    into(t),
                    &mut arrivals,
                );
            }
            for (label, &score) in arrivals.iter().enumerate() {
                best[row(t, errors + usize::from(label != truth[t])) + label] = score;
            }
        }
        let ends = (1..=len).flat_map(|errors| (0..labels).map(move |label| (errors, label)));
        let rescaled = |(errors, label)| {
            errors as f64 * (1.0 + best[row(len - 1, errors) + label] - truth_score)
        };
        let worst = worst_of(None, ends.map(|end| (Some(end), rescaled(end))));
        Ok(worst.map(|end| {
            let (mut output, Some((mut errors, mut label))) = (truth.clone(), end) else {
                return truth.clone();
            };
            for t in (1..len).rev() {
                (output[t], errors) = (label, errors - usize::from(label != truth[t]));
                let via =
                    |from: usize| best[row(t - 1, errors) + from] + into(t)[from * labels + label];
                label =
                    (1..labels).fold(0, |top, from| if via(from) > via(top) { from } else { top });
            }
            output[0] = label;
            output
        }))
    }
}

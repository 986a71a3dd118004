//! A label on each part of an output.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Product, parts_of};
use crate::oracle::scores::{best_and_lead, check_scores, check_size, count_wrong, soft_max};
use crate::oracle::{
    Candidates, Exactness, ExpOracle, InferenceOracle, Partition, Ranking, Scored, TopKOracle,
};
use crate::{Error, Parts, Result, check};

/// The outputs of an oracle with one of L labels on each of their parts, such as trees with
/// labelled arcs.
///
/// The inner oracle's parts must be binary. Its part p with the label a is part p·L + a here. An
/// output lists its labels in the order of its parts. The task loss counts the output's labelled
/// parts that the truth lacks.
///
/// ```
/// use structmin::oracle::{DependencyTree, InferenceOracle, Labelled};
///
/// // The one word's head is the root or itself, with one of two labels.
/// let trees = Labelled::new(DependencyTree::new(1)?, 2)?;
/// assert_eq!(trees.max(&[0.0, 1.0, 9.0, 9.0], None)?.output, (vec![0], vec![1]));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Labelled<O> {
    oracle: O,
    labels: usize,
}

type Output<O> = (<O as InferenceOracle>::Output, Vec<usize>);

impl<O: InferenceOracle> Labelled<O> {
    /// With at least one label.
    pub fn new(oracle: O, labels: usize) -> Result<Self> {
        check::at_least_one("the number of labels", labels)?;
        check_size("the number of parts", oracle.num_parts() as f64 * labels as f64)?;
        Ok(Self { oracle, labels })
    }

    /// The oracle of the outputs without their labels.
    pub fn unlabelled(&self) -> &O {
        &self.oracle
    }

    /// Where the scores of each part of `output` begin, in ascending order.
    fn rows(&self, output: &O::Output) -> Vec<usize> {
        let parts = parts_of(&self.oracle, output);
        let mut rows = Vec::from_iter(parts.iter().map(|(part, _)| part * self.labels));
        rows.sort_unstable();
        rows
    }

    fn part_indices(&self, (output, labels): &Output<O>) -> Vec<usize> {
        self.rows(output).into_iter().zip(labels).map(|(row, label)| row + label).collect()
    }

    fn augmented(&self, scores: &[f64], truth: Option<&Output<O>>) -> Result<Vec<f64>> {
        check_scores(self.num_parts(), scores)?;
        let Some(truth) = truth else { return Ok(scores.to_vec()) };
        self.check_output(truth)?;
        let mut augmented = Vec::from_iter(scores.iter().map(|score| score + 1.0));
        self.part_indices(truth).into_iter().for_each(|index| augmented[index] = scores[index]);
        Ok(augmented)
    }

    fn best_of_rows(&self, scores: &[f64]) -> Vec<f64> {
        scores.chunks(self.labels).map(|row| row[best_and_lead(row).0]).collect()
    }

    /// Applies softmax to each row, and returns the rows' log-partitions.
    fn normalize(&self, scores: &mut [f64], mu: f64) -> Result<Vec<f64>> {
        check::positive("mu", mu)?;
        Ok(scores.chunks_mut(self.labels).map(|row| soft_max(row, mu)).collect())
    }
}

impl<O: InferenceOracle> InferenceOracle for Labelled<O> {
    type Output = Output<O>;

    fn num_parts(&self) -> usize {
        self.oracle.num_parts() * self.labels
    }

    fn parts(&self, output: &Output<O>, parts: &mut Parts) {
        parts.extend(self.part_indices(output).into_iter().map(|index| (index, 1.0)));
    }

    fn task_loss(&self, truth: &Output<O>, output: &Output<O>) -> f64 {
        let right = self.part_indices(truth);
        self.part_indices(output).iter().filter(|index| right.binary_search(index).is_err()).count()
            as f64
    }

    fn max(&self, scores: &[f64], truth: Option<&Output<O>>) -> Result<Scored<Output<O>>> {
        let scores = self.augmented(scores, truth)?;
        let label = |row: usize| best_and_lead(&scores[row..][..self.labels]).0;
        Ok(self.oracle.max(&self.best_of_rows(&scores), None)?.map(|output| {
            let labels = self.rows(&output).into_iter().map(label).collect();
            (output, labels)
        }))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        count_wrong(marginals, costs)
    }

    fn check_output(&self, (output, labels): &Output<O>) -> Result<()> {
        self.oracle.check_output(output)?;
        let (parts, rows) = (parts_of(&self.oracle, output), self.rows(output));
        if parts.iter().any(|part| part.1 != 1.0) || !rows.is_sorted_by(|a, b| a < b) {
            return Err(Error::Nonconforming("only a part that is 0 or 1 can have a label".into()));
        }
        check::length("labels", rows.len(), labels.len())?;
        labels.iter().try_for_each(|&label| check::index("label", label, self.labels))
    }

    fn exactness(&self) -> Exactness {
        self.oracle.exactness()
    }
}

impl<O: TopKOracle<Output: Clone>> TopKOracle for Labelled<O> {
    /// A labelled output can be in the top K only if its structure is, with each part at its best
    /// label.
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Output<O>>,
        ranking: &mut Ranking<Output<O>>,
    ) -> Result<()> {
        let (scores, mut plain) = (self.augmented(scores, truth)?, ranking.relay(1.0, 0.0));
        self.oracle.rank(&self.best_of_rows(&scores), None, &mut plain)?;
        let mut kept: Ranking<Output<O>> = ranking.relay(1.0, 0.0);
        for Scored { output, score, .. } in plain.into_outputs() {
            let last = kept.outputs().last().filter(|_| kept.remaining() == 0);
            if score <= last.map_or(kept.floor(), |last| last.score) {
                break;
            }
            let rows = self.rows(&output);
            let label_scores =
                Vec::from_iter(rows.iter().flat_map(|&row| &scores[row..][..self.labels]).copied());
            let mut labellings = ranking.relay(1.0, 0.0);
            Product::new(vec![Candidates::new(self.labels)?; rows.len()]).rank(
                &label_scores,
                None,
                &mut labellings,
            )?;
            let found = labellings
                .into_outputs()
                .into_iter()
                .map(|scored| scored.map(|labels| (output.clone(), labels)));
            let earlier = std::mem::replace(&mut kept, ranking.relay(1.0, 0.0)).into_outputs();
            kept.offer_sorted(earlier.into_iter().chain(found));
        }
        ranking.offer_sorted(kept.into_outputs());
        Ok(())
    }
}

impl<O: ExpOracle> ExpOracle for Labelled<O> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Output<O>>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        check::length("marginals", self.num_parts(), marginals.len())?;
        marginals.copy_from_slice(&self.augmented(scores, truth)?);
        let (sums, mut plain) =
            (self.normalize(marginals, mu)?, vec![0.0; self.oracle.num_parts()]);
        let log_partition = self.oracle.marginals(&sums, None, mu, &mut plain)?.log_partition;
        for (row, share) in marginals.chunks_mut(self.labels).zip(&plain) {
            row.iter_mut().for_each(|marginal| *marginal *= share);
        }
        let right =
            |truth| self.part_indices(truth).iter().map(|&index| marginals[index]).sum::<f64>();
        let loss = truth.map_or(0.0, |truth| plain.iter().sum::<f64>() - right(truth));
        Ok(Partition::new(log_partition, loss.max(0.0)))
    }

    fn sample(&self, scores: &[f64], mu: f64, count: usize, seed: u64) -> Result<Vec<Output<O>>> {
        let mut shares = self.augmented(scores, None)?;
        let outputs = self.oracle.sample(&self.normalize(&mut shares, mu)?, mu, count, seed)?;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(!seed);
        let mut draw = |row: usize| {
            let (row, mut left) = (&shares[row..][..self.labels], random.random::<f64>());
            let is_drawn = |share: &f64| {
                left -= share;
                left < 0.0
            };
            row.iter().position(is_drawn).unwrap_or(best_and_lead(row).0)
        };
        let labelled = |output| {
            let labels = self.rows(&output).into_iter().map(&mut draw).collect();
            (output, labels)
        };
        Ok(outputs.into_iter().map(labelled).collect())
    }
}

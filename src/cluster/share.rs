//! One rank's part of a finite sum, and the sums and means that make it the whole.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Cluster;
use crate::loss::LossValue;
use crate::weights::sweep;
use crate::{Result, check};

/// Says that a [finite sum](crate::problem::FiniteSum::share) has only one rank's examples.
#[derive(Clone, Debug)]
pub struct Share {
    pub(crate) cluster: Cluster,
    /// This rank's examples, and those of all.
    local: usize,
    all: usize,
    /// 1 + the index of an example, on any rank, whose oracle proved to be inexact. It is 0 if
    /// there is none.
    pub(crate) inexact_example: Arc<AtomicUsize>,
}

impl Share {
    /// The share of a rank that has this many `examples`, which is at least 1. It is collective.
    pub fn new(cluster: &Cluster, examples: usize) -> Result<Self> {
        let mut all = [check::at_least_one("the examples of a rank", examples)? as f64];
        cluster.sum(&mut all)?;
        Ok(Self {
            cluster: cluster.clone(),
            local: examples,
            all: all[0] as usize,
            inexact_example: Arc::default(),
        })
    }

    /// The share of a subset, of which this rank has this many `examples`. It is collective.
    pub(crate) fn part(&self, examples: usize) -> Result<Self> {
        Ok(Self {
            inexact_example: Arc::clone(&self.inexact_example),
            ..Self::new(&self.cluster, examples)?
        })
    }

    /// The examples of all ranks.
    pub fn num_examples(&self) -> usize {
        self.all
    }
}

/// Sums and means over the ranks that hold a problem. Without a cluster they change nothing. On a
/// cluster, every method but `ranks` and `examples` is collective.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Communicator<'a>(pub Option<&'a Share>);

impl Communicator<'_> {
    pub fn ranks(self) -> usize {
        self.0.map_or(1, |share| share.cluster.size())
    }

    /// The examples of all ranks, where this one has `local`.
    pub fn examples(self, local: usize) -> usize {
        self.0.map_or(local, Share::num_examples)
    }

    pub fn sum(self, values: &mut [f64]) -> Result<()> {
        self.0.map_or(Ok(()), |share| share.cluster.sum(values))
    }

    pub fn sums<const N: usize>(self, mut values: [f64; N]) -> Result<[f64; N]> {
        self.sum(&mut values).map(|()| values)
    }

    /// Turns means over this rank's examples into those over all.
    pub fn mean(self, values: &mut [f64]) -> Result<()> {
        let Some(Share { local, all, .. }) = self.0 else { return Ok(()) };
        let fraction = *local as f64 / *all as f64;
        values.iter_mut().for_each(|value| *value *= fraction);
        self.sum(values)
    }

    pub fn means<const N: usize>(self, mut values: [f64; N]) -> Result<[f64; N]> {
        self.mean(&mut values).map(|()| values)
    }

    pub fn maxima<const N: usize>(self, mut values: [f64; N]) -> Result<[f64; N]> {
        self.0.map_or(Ok(()), |share| share.cluster.max(&mut values)).map(|()| values)
    }

    pub fn any(self, is_so: bool) -> Result<bool> {
        Ok(self.maxima([is_so.into()])?[0] > 0.0)
    }

    /// The sum of `count` over the ranks before this one.
    pub fn before(self, count: usize) -> Result<usize> {
        let (rank, mut counts) =
            (self.0.map_or(0, |share| share.cluster.rank()), vec![0.0; self.ranks()]);
        counts[rank] = count as f64;
        self.sum(&mut counts).map(|()| counts[..rank].iter().sum::<f64>() as usize)
    }

    /// The `local` pairs of all ranks, in their order.
    pub fn concatenate(self, local: Vec<[f64; 2]>) -> Result<Vec<[f64; 2]>> {
        let (start, [len]) = (self.before(local.len())?, self.sums([local.len() as f64])?);
        let mut all = vec![[0.0; 2]; len as usize];
        all[start..][..local.len()].copy_from_slice(&local);
        self.sum(all.as_flattened_mut()).map(|()| all)
    }

    /// Fails unless all ranks have the same `weights`. Their losses add up to an objective only
    /// then.
    pub fn check_same(self, weights: &[f64]) -> Result<()> {
        let Some(Share { cluster, .. }) = self.0 else { return Ok(()) };
        let [checksum] = sweep::in_ranges(weights.len(), |range| {
            let mix = |hash: u64, weight: &f64| hash.rotate_left(7).wrapping_add(weight.to_bits());
            let hash = weights[range].iter().fold(0, mix);
            [f64::from((hash ^ hash >> 32) as u32)]
        });
        let cause = "the ranks hold different weights: all need the same start and settings, a solver that works on a cluster, and one kind of processor";
        cluster.check_same(&[checksum], cause)
    }

    /// Tells all ranks if an oracle has proved to be inexact on any.
    pub fn pool_doubt(self) -> Result<()> {
        let Some(Share { inexact_example, .. }) = self.0 else { return Ok(()) };
        let [example] = self.maxima([inexact_example.load(Ordering::Relaxed) as f64])?;
        inexact_example.store(example as usize, Ordering::Relaxed);
        Ok(())
    }

    /// Turns this rank's mean loss into that of all examples.
    pub fn mean_loss(self, loss: LossValue) -> Result<LossValue> {
        let known = |part: Option<f64>| part.unwrap_or(f64::NAN);
        let local = [
            loss.value,
            loss.upper_bound,
            known(loss.hinge),
            known(loss.mean_violation),
            loss.capped,
        ];
        let [value, upper_bound, hinge, mean_violation, capped] = self.means(local)?;
        let [hinge, mean_violation] =
            [hinge, mean_violation].map(|part| (!part.is_nan()).then_some(part));
        Ok(LossValue { value, upper_bound, hinge, mean_violation, capped, ..loss })
    }
}

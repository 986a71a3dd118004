//! The group lasso.

use super::{ExampleLosses, FiniteSum, Regularizer};
use crate::weights::shape::Shape;
use crate::{Error, Result, check};

/// R(w) = strength · Σ ‖w_g‖₂ over disjoint groups g of weights. It sets whole groups to exactly zero.
///
/// Weights in no group are left to λ. If there are any, the lower bound needs λ > 0.
#[derive(Clone, Debug)]
pub struct GroupLasso {
    strength: f64,
    /// The weights of all groups, one group after another.
    members: Vec<usize>,
    /// Where each group starts in `members`, and where the last ends.
    starts: Vec<usize>,
}

impl GroupLasso {
    /// Each group lists the indices of its weights. Fails unless `strength` is positive, or if an index occurs twice.
    pub fn new<G: IntoIterator<Item = usize>>(
        strength: f64,
        groups: impl IntoIterator<Item = G>,
    ) -> Result<Self> {
        let strength = check::positive("the strength of the group lasso", strength)?;
        let (mut members, mut starts) = (Vec::new(), vec![0]);
        for group in groups {
            members.extend(group);
            starts.push(members.len());
        }
        let mut sorted = members.clone();
        sorted.sort_unstable();
        match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(Error::InvalidInput(format!(
                "weight {} is listed twice, but the groups must not overlap",
                pair[0]
            ))),
            None => Ok(Self { strength, members, starts }),
        }
    }

    /// A group for each feature of the `problem`'s linear model, so that it selects features. Shared parts are in
    /// no group. Fails if the model has no features, as [`Identity`](crate::model::Identity) has none.
    pub fn of_features(strength: f64, problem: &impl FiniteSum) -> Result<Self> {
        let Shape { features, width, .. } = ExampleLosses::of(problem)?.shape;
        check::at_least_one("the number of the model's features", features)?;
        Self::new(strength, (0..features).map(|row| row * width..(row + 1) * width))
    }

    fn groups(&self) -> impl Iterator<Item = &[usize]> {
        self.starts.windows(2).map(|ends| &self.members[ends[0]..ends[1]])
    }
}

fn norm(group: &[usize], vector: &[f64]) -> f64 {
    group.iter().map(|&index| vector[index] * vector[index]).sum::<f64>().sqrt()
}

impl Regularizer for GroupLasso {
    fn value(&self, weights: &[f64]) -> f64 {
        self.strength * self.groups().map(|group| norm(group, weights)).sum::<f64>()
    }

    fn prox(&self, step: f64, weights: &mut [f64]) {
        for group in self.groups() {
            let kept = 1.0 - step * self.strength / norm(group, weights);
            let shrink = |weight: f64| if kept > 0.0 { kept * weight } else { 0.0 };
            group.iter().for_each(|&index| weights[index] = shrink(weights[index]));
        }
    }

    fn conjugate(&self, slope: &[f64]) -> f64 {
        let in_groups = self.members.iter().filter(|&&index| slope[index] != 0.0).count();
        let is_flat_outside = slope.iter().filter(|&&entry| entry != 0.0).count() == in_groups;
        let is_within = self.groups().all(|group| norm(group, slope) <= self.strength);
        if is_flat_outside && is_within { 0.0 } else { f64::INFINITY }
    }

    fn check_fit(&self, num_weights: usize) -> Result<()> {
        self.members.iter().try_for_each(|&index| check::index("weight", index, num_weights))
    }
}

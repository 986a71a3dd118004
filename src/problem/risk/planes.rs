//! The hinge risk as [`DualBlocks`].

use std::cell::Cell;

use super::Risk;
use crate::loss::{Hinge, Loss, OnAnyOracle, falls_short};
use crate::model::ScoreModel;
use crate::oracle::{
    Complexity, Dynamic, Exactness, InferenceOracle, OracleKind, Ranking, Scored, TopKOracle,
};
use crate::problem::{DualBlocks, MaxOnly, Planes, TopK};
use crate::{Error, Parts, Result, check, scratch};

thread_local! {
    static TRUTH_AND_SLOPE: Cell<(Parts, Parts)> = Cell::default();
}

/// Implements [`DualBlocks`] for a risk, by this way to push its planes.
macro_rules! dual_blocks {
    ($search:ty, $oracle:path, $loss:ty, $push:expr) => {
        impl<M: ScoreModel, O: $oracle> DualBlocks<$search> for Risk<M, O, $loss>
        where
            Self: Sync,
        {
            fn planes(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()> {
                let push: fn(&Self, usize, &[f64], &mut Planes) -> Result<()> = $push;
                push(self, index, scores, planes)
            }

            fn is_cheap(&self) -> bool {
                self.data.has_designs
                    && self.data.examples[0].oracle().complexity() != Complexity::High
            }
        }
    };
}

dual_blocks!(MaxOnly, InferenceOracle, Hinge, Self::push_best_plane);
dual_blocks!(MaxOnly, InferenceOracle, OnAnyOracle<Hinge>, Self::push_best_plane);
dual_blocks!(TopK, TopKOracle, Hinge, |risk, index, scores, planes| {
    risk.push_ranked_planes(risk.example_at(index)?.oracle(), index, scores, planes)
});
// It makes do with max where the oracle offers no top-K.
dual_blocks!(TopK, InferenceOracle, OnAnyOracle<Hinge>, |risk, index, scores, planes| {
    if !O::searches().has_top_k() {
        return risk.push_best_plane(index, scores, planes);
    }
    risk.push_ranked_planes(&Dynamic(risk.example_at(index)?.oracle()), index, scores, planes)
});

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O>> Risk<M, O, L> {
    fn push_best_plane(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()> {
        self.push_planes(index, scores, planes, |oracle, truth, scores, _| {
            self.data.calls.count(OracleKind::Max, false);
            Ok(vec![oracle.max(scores, Some(truth))?])
        })
    }

    /// Whether the example's loss is to be given as a sum over its parts.
    fn adds_up(&self, index: usize, planes: &Planes) -> bool {
        let complexity = self.data.examples[index].oracle().complexity();
        planes.may_add_up() && self.data.has_designs && complexity == Complexity::Separable
    }

    /// `oracle` is the example's.
    fn push_ranked_planes(
        &self,
        oracle: &impl TopKOracle<Output = O::Output>,
        index: usize,
        scores: &[f64],
        planes: &mut Planes,
    ) -> Result<()> {
        // Only the max of a bounded oracle has the bound.
        if oracle.exactness() == Exactness::Bounded
            || planes.limit() == 1
            || self.adds_up(index, planes)
        {
            return self.push_best_plane(index, scores, planes);
        }
        let limit = planes.limit();
        self.push_planes(index, scores, planes, |_, truth, scores, floor| {
            let mut ranking = Ranking::above(limit, floor);
            let result = oracle.rank(scores, Some(truth), &mut ranking);
            let is_open = ranking.outputs().last().is_some_and(|last| last.score > floor);
            self.data.calls.count(OracleKind::TopK, ranking.remaining() == 0 && is_open);
            result.map(|()| ranking.into_outputs())
        })
    }

    /// Pushes the plane of `output`, with no oracle call.
    pub(crate) fn push_plane_of(
        &self,
        index: usize,
        output: &O::Output,
        planes: &mut Planes,
    ) -> Result<()>
    where
        O::Output: Clone,
    {
        let parts = self.example_at(index)?.oracle().num_parts();
        let zeros =
            vec![0.0; if self.data.has_designs { parts } else { self.data.model.num_weights() }];
        // It is no search's result, so it gets a score that nothing beats.
        self.push_planes(index, &zeros, planes, |_, _, _, _| {
            Ok(vec![Scored::new(output.clone(), f64::MAX)])
        })
    }

    /// `search` gets the oracle, the truth, the part scores and the floor in the oracle's terms.
    fn push_planes(
        &self,
        index: usize,
        design_scores: &[f64],
        planes: &mut Planes,
        search: impl FnOnce(&O, &O::Output, &[f64], f64) -> Result<Vec<Scored<O::Output>>>,
    ) -> Result<()> {
        self.data.check_own_losses()?;
        let (example, model) = (self.example_at(index)?, &self.data.model);
        let (oracle, weight, right) = (example.oracle(), example.weight(), self.truth_at(index));
        let own_scores;
        let scores = if self.data.has_designs {
            design_scores
        } else {
            own_scores = self.checked_scores(example, design_scores)?;
            &own_scores
        };
        let scores = &*example.total_scores(scores);
        scratch::with(&TRUTH_AND_SLOPE, |(truth, slope)| {
            truth.clear();
            oracle.parts(right, truth);
            let true_score = check::finite("the score of the true output", truth.dot(scores)?)?;
            let floor = if weight > 0.0 { true_score + planes.floor() / weight } else { f64::MAX };
            let outputs = search(oracle, right, scores, floor)?;
            let best = outputs.first().ok_or(Error::Infeasible)?;
            // The floor is the height of a known plane.
            if weight > 0.0 && falls_short(best.upper_bound(), floor.max(true_score), scores) {
                self.note_beaten(index, OracleKind::Max);
            }
            if best.slack != 0.0 {
                planes.set_upper_bound(weight * (best.upper_bound() - true_score))?;
            }
            for Scored { output, .. } in outputs.into_iter().filter(|own| own.score > floor) {
                slope.clear();
                oracle.parts(&output, slope);
                slope.subtract(truth);
                slope.scale(weight);
                let mut offset = weight * oracle.task_loss(right, &output);
                if !self.data.has_designs {
                    // The model's own offset θ(0) goes into the plane's.
                    offset += slope.dot(scores)?;
                    let (mut in_parts, mut in_weights) =
                        (vec![0.0; scores.len()], vec![0.0; design_scores.len()]);
                    slope.add_to(&mut in_parts, 1.0)?;
                    model.pull_back(design_scores, example.input(), &in_parts, &mut in_weights)?;
                    slope.clear();
                    slope.extend(in_weights.into_iter().enumerate());
                    offset -= slope.dot(design_scores)?;
                } else if !example.base_scores().is_empty() {
                    offset += slope.dot(example.base_scores())?;
                }
                planes.push(offset, slope)?;
                if self.adds_up(index, planes) {
                    planes.split(|part, value| {
                        weight + value * example.base_scores().get(part).unwrap_or(&0.0)
                    });
                }
            }
            Ok(())
        })
    }
}

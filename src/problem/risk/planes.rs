//! The risks of the hinges and of the projection loss as [`DualBlocks`].

use std::borrow::Cow;
use std::cell::Cell;

use super::Risk;
use crate::loss::{Hinge, Loss, OnAnyOracle, ProjectionLoss, SlackHinge, falls_short};
use crate::model::ScoreModel;
use crate::oracle::{
    Complexity, Dynamic, Exactness, InferenceOracle, OracleKind, Ranking, Scored, SlackOracle,
    TopKOracle,
};
use crate::problem::{DualBlocks, MaxOnly, Planes, TopK};
use crate::{Error, Parts, Result, check, scratch};

thread_local! {
    static TRUTH_AND_SLOPE: Cell<(Parts, Parts)> = Cell::default();
}

/// A score that subtracting the truth's part has shrunk below this share of that part is rounding
/// error.
const CANCELLATION: f64 = 1e-9;

/// A search for outputs. It gets the oracle, the truth, the part scores, and the score that an
/// output must exceed.
type OutputSearch<'a, O, Y> = dyn Fn(&O, &Y, &[f64], f64) -> Result<Vec<Scored<Y>>> + 'a;

/// The form of an output's plane, where s = Φ(output) − Φ(truth), and ℓ is the task loss.
#[derive(Clone, Copy, PartialEq)]
enum PlaneForm {
    /// ℓ + ⟨s, θ⟩
    Margin,
    /// ℓ + ⟨ℓ·s, θ⟩
    Slack,
    /// ⟨s, θ − Φ(truth)⟩, with a curvature of 1.
    Projection,
}

/// Implements [`DualBlocks`] for a risk. `$push` pushes an example's planes.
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
dual_blocks!(MaxOnly, InferenceOracle, ProjectionLoss, Self::push_projection_plane);
// Even under top-K it takes one output a call, since more at the same scores would hardly help a
// projection.
dual_blocks!(TopK, InferenceOracle, ProjectionLoss, Self::push_projection_plane);
dual_blocks!(MaxOnly, SlackOracle, SlackHinge, |risk, index, scores, planes| {
    risk.push_planes((index, PlaneForm::Slack), scores, planes, &|oracle, truth, scores, _| {
        risk.data.calls.count(OracleKind::Max, false);
        Ok(vec![oracle.max_rescaled(scores, truth)?])
    })
});

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O>> Risk<M, O, L> {
    fn push_projection_plane(
        &self,
        index: usize,
        scores: &[f64],
        planes: &mut Planes,
    ) -> Result<()> {
        if !self.data.has_designs {
            return Err(Error::Unsupported(
                "the dual solver needs a model with designs for the projection loss: use SVRG"
                    .into(),
            ));
        }
        self.push_planes((index, PlaneForm::Projection), scores, planes, &|oracle, _, scores, _| {
            self.data.calls.count(OracleKind::Max, false);
            Ok(vec![oracle.max(scores, None)?])
        })
    }

    fn push_best_plane(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()> {
        self.push_planes((index, PlaneForm::Margin), scores, planes, &|oracle, truth, scores, _| {
            self.data.calls.count(OracleKind::Max, false);
            Ok(vec![oracle.max(scores, Some(truth))?])
        })
    }

    /// Whether the example's loss is to be given as a sum over its parts.
    fn adds_up(&self, index: usize, planes: &Planes) -> bool {
        let complexity = self.data.examples[index].oracle().complexity();
        planes.may_add_up() && self.data.has_designs && complexity == Complexity::Separable
    }

    /// Pushes the highest few planes. `oracle` is that of example `index`.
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
        self.push_planes((index, PlaneForm::Margin), scores, planes, &|_, truth, scores, floor| {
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
        // The output does not come from a search, so give it the highest score, which passes any
        // floor.
        self.push_planes((index, PlaneForm::Margin), &zeros, planes, &|_, _, _, _| {
            Ok(vec![Scored::new(output.clone(), f64::MAX)])
        })
    }

    fn push_planes(
        &self,
        (index, form): (usize, PlaneForm),
        design_scores: &[f64],
        planes: &mut Planes,
        search: &OutputSearch<O, O::Output>,
    ) -> Result<()> {
        if form != PlaneForm::Projection {
            self.data.check_own_losses()?;
        }
        let (example, model) = (self.example_at(index)?, &self.data.model);
        let (oracle, weight, right) = (example.oracle(), example.weight(), self.truth_at(index));
        let model_scores;
        let scores = if self.data.has_designs {
            design_scores
        } else {
            model_scores = self.checked_scores(example, design_scores)?;
            &model_scores
        };
        let (mut scores, mut base) =
            (example.total_scores(scores), Cow::Borrowed(example.base_scores()));
        scratch::with(&TRUTH_AND_SLOPE, |(truth, slope)| {
            truth.clear();
            oracle.parts(right, truth);
            if form == PlaneForm::Projection {
                base.to_mut().resize(scores.len(), 0.0);
                truth.add_to(base.to_mut(), -1.0)?;
                truth.add_to(scores.to_mut(), -1.0)?;
                // Rounding must not make the score of a graph cut's edge negative.
                for (part, value) in truth.iter().filter(|entry| entry.1 != 0.0) {
                    if scores[part].abs() < CANCELLATION * value.abs() {
                        scores.to_mut()[part] = 0.0;
                    }
                }
                planes.curvature = if weight > 0.0 { weight.recip() } else { 0.0 };
            }
            let scores = &*scores;
            let true_score = check::finite("the score of the true output", truth.dot(scores)?)?;
            // The scores of a rescaled search are already relative to the truth.
            let true_score = if form == PlaneForm::Slack { 0.0 } else { true_score };
            let floor = if weight > 0.0 { true_score + planes.floor() / weight } else { f64::MAX };
            let outputs = search(oracle, right, scores, floor)?;
            let best = outputs.first().ok_or(Error::Infeasible)?;
            // The floor is the height of a known plane.
            if weight > 0.0 && falls_short(best.upper_bound(), floor.max(true_score), scores) {
                self.note_inexact(index, OracleKind::Max);
            }
            if best.slack != 0.0 {
                planes.set_upper_bound(weight * (best.upper_bound() - true_score))?;
            }
            for Scored { output, .. } in outputs.into_iter().filter(|scored| scored.score > floor) {
                slope.clear();
                oracle.parts(&output, slope);
                slope.subtract(truth);
                let loss = if form == PlaneForm::Projection {
                    0.0
                } else {
                    oracle.task_loss(right, &output)
                };
                slope.scale(if form == PlaneForm::Slack { weight * loss } else { weight });
                let mut offset = weight * loss;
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
                } else if !base.is_empty() {
                    offset += slope.dot(&base)?;
                }
                planes.push(offset, slope)?;
                if form != PlaneForm::Slack && self.adds_up(index, planes) {
                    let error = if form == PlaneForm::Margin { weight } else { 0.0 };
                    planes.split(|part, value| error + value * base.get(part).unwrap_or(&0.0));
                }
            }
            Ok(())
        })
    }
}

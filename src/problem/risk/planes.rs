//! The hinge risk as [`DualBlocks`].

use std::cell::Cell;

use super::Risk;
use crate::loss::Hinge;
use crate::model::ScoreModel;
use crate::oracle::{InferenceOracle, OracleKind, Ranking, Scored, TopKOracle};
use crate::problem::{DualBlocks, Example, MaxOnly, Planes, TopK};
use crate::{Error, Parts, Result, check, scratch};

thread_local! {
    static TRUTH_AND_SLOPE: Cell<(Parts, Parts)> = Cell::default();
}

impl<M: ScoreModel, O: InferenceOracle> DualBlocks<MaxOnly> for Risk<M, O, Hinge>
where
    Self: Sync,
{
    fn planes(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()> {
        self.push_planes(index, scores, planes, |example, scores, _| {
            self.data.calls.count(OracleKind::Max, false);
            Ok(vec![example.oracle().max(scores, Some(example.truth()))?])
        })
    }
}

impl<M: ScoreModel, O: TopKOracle> DualBlocks<TopK> for Risk<M, O, Hinge>
where
    Self: Sync,
{
    fn planes(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()> {
        let limit = planes.limit();
        self.push_planes(index, scores, planes, |example, scores, floor| {
            let mut ranking = Ranking::above(limit, floor);
            let result = example.oracle().rank(scores, Some(example.truth()), &mut ranking);
            let is_open = ranking.outputs().last().is_some_and(|last| last.score > floor);
            self.data.calls.count(OracleKind::TopK, ranking.remaining() == 0 && is_open);
            result.map(|()| ranking.into_outputs())
        })
    }
}

impl<M: ScoreModel, O: InferenceOracle> Risk<M, O, Hinge> {
    /// `search` gets the example, its part scores and the floor in the oracle's terms.
    fn push_planes(
        &self,
        index: usize,
        design_scores: &[f64],
        planes: &mut Planes,
        search: impl FnOnce(&Example<M::Input, O>, &[f64], f64) -> Result<Vec<Scored<O::Output>>>,
    ) -> Result<()> {
        let (example, model) = (self.example_at(index)?, &self.data.model);
        let (oracle, weight) = (example.oracle(), example.weight());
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
            oracle.parts(example.truth(), truth);
            let true_score = check::finite("the score of the true output", truth.dot(scores)?)?;
            let floor = if weight > 0.0 { true_score + planes.floor() / weight } else { f64::MAX };
            let outputs = search(example, scores, floor)?;
            if outputs.is_empty() {
                return Err(Error::Infeasible);
            }
            for Scored { output, .. } in outputs {
                slope.clear();
                oracle.parts(&output, slope);
                slope.extend(truth.iter().map(|(part, value)| (part, -value)));
                slope.scale(weight);
                let mut offset = weight * oracle.task_loss(example.truth(), &output);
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
            }
            Ok(())
        })
    }
}

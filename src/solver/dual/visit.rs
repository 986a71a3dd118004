//! The work on one example that leaves the weights as they are.

use std::cell::Cell;

use super::gram::Gram;
use super::mixture::Mixture;
use crate::problem::{DualBlocks, Planes};
use crate::weights::kernels::highest;
use crate::{Design, Result, check, scratch};

/// A plane without mass is dropped after this many oracle calls. Sooner, the oracle would often
/// have to find it again.
const PATIENCE: u32 = 2;

/// A plane must lead the cached ones by this share, or one of those could pass again by rounding.
const NEW_PLANE_MARGIN: f64 = 1e-12;

thread_local! {
    pub(super) static BUFFERS: Cell<Buffers> = Cell::default();
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Buffers {
    scores: Vec<f64>,
    pub heights: Vec<f64>,
    planes: Planes,
    pub gram: Gram,
}

/// What one example looked like before its step.
#[derive(Clone, Copy, Default)]
pub(crate) struct Visit {
    /// The highest known plane.
    pub loss: f64,
    /// Its lead over the mixture.
    pub gap: f64,
    /// The part of that lead that the oracle has just revealed.
    pub oracle_lead: f64,
    /// How much higher a plane may be that the oracle has missed.
    pub slack: f64,
}

impl Buffers {
    /// One oracle call at these scores, whose planes join the mixture.
    fn search<S>(
        &mut self,
        (problem, limit): (&impl DualBlocks<S>, usize),
        design: &Design,
        (index, mixture): (usize, &mut Mixture),
        scores: &[f64],
    ) -> Result<Visit> {
        let (Self { heights, planes, .. }, width) = (self, design.shape().width);
        mixture.drop_idle(PATIENCE);
        mixture.write_heights(scores, width, heights);
        let floor = highest(heights);
        planes.ask(design, limit, floor + NEW_PLANE_MARGIN * floor.abs());
        problem.planes(index, scores, planes).map_err(|error| error.in_example(index))?;
        mixture.add(planes.drain());
        let visit = measure((index, mixture), (scores, width), heights)?;
        let slack = planes.upper_bound().map_or(0.0, |bound| (bound - visit.loss).max(0.0));
        Ok(Visit { oracle_lead: visit.loss - floor, slack, ..visit })
    }

    /// Makes that call at the scores of `weights`.
    pub(super) fn visit_oracle(
        &mut self,
        search: &Search,
        design: &Design,
        example: (usize, &mut Mixture),
        weights: &[f64],
    ) -> Result<Visit> {
        let mut scores = std::mem::take(&mut self.scores);
        design.add_scores(weights, None, scratch::zeroed(&mut scores, design.num_parts()));
        let visit = search(self, design, example, &scores);
        self.scores = scores;
        visit
    }

    /// Makes it at these scores of the items and of the shared parts.
    pub(super) fn visit_joined(
        &mut self,
        search: &Search,
        design: &Design,
        example: (usize, &mut Mixture),
        pieces: [&[f64]; 2],
    ) -> Result<Visit> {
        let mut scores = std::mem::take(&mut self.scores);
        scores.clear();
        pieces.into_iter().for_each(|piece| scores.extend_from_slice(piece));
        let visit = search(self, design, example, &scores);
        self.scores = scores;
        visit
    }

    /// Looks at the cached planes only.
    pub fn visit_cache(
        &mut self,
        design: &Design,
        (index, mixture): (usize, &mut Mixture),
        weights: &[f64],
    ) -> Result<Visit> {
        self.scores.resize(self.scores.len().max(design.num_parts()), 0.0);
        design.write_patch_scores(weights, mixture.support(), &mut self.scores);
        measure((index, mixture), (&self.scores, design.shape().width), &mut self.heights)
    }
}

fn measure(
    (index, mixture): (usize, &Mixture),
    (scores, width): (&[f64], usize),
    heights: &mut Vec<f64>,
) -> Result<Visit> {
    mixture.write_heights(scores, width, heights);
    let loss = highest(heights);
    let gap = check::finite("the loss", loss - mixture.mean(heights));
    Ok(Visit { loss, gap: gap.map_err(|error| error.in_example(index))?, ..Visit::default() })
}

/// [`Buffers::search`] with its problem hidden, so that the passes are compiled once.
pub(super) type Search<'a> =
    dyn Fn(&mut Buffers, &Design, (usize, &mut Mixture), &[f64]) -> Result<Visit> + Sync + 'a;

/// The search of `problem` for up to `limit` planes.
pub(super) fn search_of<'a, S>(problem: &'a impl DualBlocks<S>, limit: usize) -> Box<Search<'a>> {
    Box::new(move |buffers, design, example, scores| {
        buffers.search((problem, limit), design, example, scores)
    })
}

//! The search for an example's planes. It changes neither the weights nor the masses, so it runs on
//! all threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use super::gram::Scratch;
use super::mixture::Mixture;
use super::step::mean;
use crate::problem::{ExampleLosses, Planes};
use crate::solver::settings::settings;
use crate::weights::kernels::RowScales;
use crate::{Design, Result, check};

/// A new plane must lie above the cached ones by this share. Otherwise rounding could make a cached
/// one look new.
const NEW_PLANE_MARGIN: f64 = 1e-12;

thread_local! {
    pub(super) static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

/// [`DualBlocks::planes`](crate::problem::DualBlocks::planes) with its type erased, so that the
/// solver is compiled once.
pub(super) type PlaneOracle<'a> = dyn Fn(usize, &[f64], &mut Planes) -> Result<()> + Sync + 'a;

/// How the oracle is called.
#[derive(Clone, Copy)]
pub(super) struct PlaneSearch<'a> {
    pub losses: &'a ExampleLosses<'a>,
    pub oracle: &'a PlaneOracle<'a>,
    /// The most planes from a call, and the most calls for an example.
    pub planes: usize,
    pub calls: usize,
    /// An example with a smaller gap is not worth a second call.
    pub small_gap: f64,
    /// A plane without mass is kept for this many searches.
    pub patience: u32,
    /// Whether a loss that is a sum over the parts may be given as one plane for each part.
    pub may_add_up: bool,
    /// Whether a step is likely to follow, and need the products of the planes.
    pub fills_products: bool,
}

/// What the first oracle call of a visit found out about an example.
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    /// The height of the highest plane. With a curvature it is an upper bound on the loss.
    pub loss: f64,
    /// How far the highest plane lies above the mixture.
    pub gap: f64,
    /// The part of the gap that is due to the oracle's new planes.
    pub lead: f64,
    /// How much higher a plane may be that the oracle has missed.
    pub slack: f64,
    pub calls: usize,
}

/// A snapshot of the shared parts' scores. They can far outnumber an example's own, so a thread
/// copies them only when the stamp changes.
pub(super) struct SharedScores {
    scores: Vec<f64>,
    stamp: u64,
}

impl SharedScores {
    pub fn new(scores: Vec<f64>) -> Self {
        static STAMPS: AtomicU64 = AtomicU64::new(1);
        Self { scores, stamp: STAMPS.fetch_add(1, Ordering::Relaxed) }
    }
}

/// One thread's buffers.
#[derive(Default)]
pub(super) struct Workspace {
    /// The shared scores are at its end, and stay there while the items before them change.
    scores: Vec<f64>,
    stamp: u64,
    pub heights: Vec<f64>,
    masses: Vec<f64>,
    earlier_masses: Vec<f64>,
    planes: Planes,
    scratch: Scratch,
}

impl Workspace {
    /// The place for the scores of an example's items.
    pub fn items(&mut self, design: &Design, shared: &SharedScores) -> &mut [f64] {
        if self.stamp != shared.stamp || self.scores.len() < design.num_parts() {
            self.scores.resize(self.scores.len().max(design.num_parts()), 0.0);
            let start = self.scores.len() - shared.scores.len();
            self.scores[start..].copy_from_slice(&shared.scores);
            self.stamp = shared.stamp;
        }
        let start = self.scores.len() - design.num_parts();
        &mut self.scores[start..][..design.num_item_parts()]
    }

    /// Adds the planes that are highest at the scores. While the gap is large, it then takes a
    /// trial step that moves only the scores, and calls the oracle again. So one read of the
    /// weights nearly solves the example's part of the dual.
    pub fn search(
        &mut self,
        search: PlaneSearch,
        (step_scales, shared): (RowScales, &SharedScores),
        (index, design, mixture): (usize, &Design, &mut Mixture),
    ) -> Result<Visit> {
        let Self { scores, heights, masses, earlier_masses, planes, scratch, stamp } = self;
        let (start, width) = (scores.len() - design.num_parts(), design.shape().width);
        let (scores, mut visit, items) =
            (&mut scores[start..], Visit::default(), design.num_items());
        // An early return would leave the shared scores changed, so mark them as stale until the
        // end.
        *stamp = 0;
        mixture.drop_idle(search.patience);
        mixture.shift_scores(scores, width);
        masses.clear();
        loop {
            heights.clear();
            mixture.push_heights(scores, width, heights);
            let floor = mixture.loss(heights);
            let may_add_up = search.may_add_up && mixture.may_add_up(design);
            planes.ask(design, search.planes, floor + NEW_PLANE_MARGIN * floor.abs(), may_add_up);
            (search.oracle)(index, scores, planes).map_err(|error| error.in_example(index))?;
            heights.truncate(if planes.is_additive() == mixture.is_additive {
                usize::MAX
            } else {
                0
            });
            mixture.add(planes);
            mixture.push_heights(scores, width, heights);
            masses.extend(mixture.members[masses.len()..].iter().map(|member| member.mass));
            let loss = mixture.loss(heights);
            let gap = check::finite("the loss", loss - mean(masses, heights))
                .map_err(|error| error.in_example(index))?;
            if visit.calls == 0 {
                let slack = planes.upper_bound().map_or(0.0, |bound| (bound - loss).max(0.0));
                visit =
                    Visit { loss: loss + mixture.depth, gap, lead: loss - floor, slack, calls: 0 };
            }
            visit.calls += 1;
            let is_solved = gap <= search.small_gap.max(settings().remaining_gap * visit.gap);
            if visit.calls == search.calls || is_solved || items < 2 {
                break;
            }
            let was_known = mixture.gram.as_ref().filter(|_| visit.calls == 1);
            was_known.iter().for_each(|gram| gram.unfold(items, &mut scratch.square));
            mixture.fill_products(scratch, design, step_scales, mixture.gram.is_some());
            if mixture.gram.is_none() || !mixture.has_choice() {
                break;
            }
            earlier_masses.clone_from(masses);
            mixture.optimize(masses, heights, settings().remaining_gap * gap);
            for (member, (mass, earlier)) in masses.iter().zip(&*earlier_masses).enumerate() {
                for entry in if mass == earlier { &[] } else { mixture.slope(member) } {
                    let change = (earlier - mass) * entry.value;
                    scores[entry.part(width)] += change * mixture.curvature;
                    match design.shared_row(entry.block) {
                        Some(row) => scores[entry.part(width)] += change * step_scales.of(row),
                        None => {
                            let products = &scratch.square[entry.block as usize * items..][..items];
                            let column = scores[entry.column as usize..].iter_mut().step_by(width);
                            column
                                .zip(products)
                                .for_each(|(score, product)| *score += change * product);
                        }
                    }
                }
            }
        }
        mixture.find_support();
        if search.fills_products {
            mixture.fill_products(scratch, design, step_scales, visit.calls > 1);
        }
        let first = design.num_item_parts();
        for &(block, column) in
            mixture.support.iter().filter(|_| visit.calls > 1 || mixture.curvature > 0.0)
        {
            let part = block as usize * width + column as usize;
            scores[part] = part.checked_sub(first).map_or(0.0, |place| shared.scores[place]);
        }
        *stamp = shared.stamp;
        Ok(visit)
    }
}

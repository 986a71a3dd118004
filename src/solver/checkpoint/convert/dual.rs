//! BCFW and the working-set solver.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Saved, is_amount, require};
use crate::problem::{Entry, Plane};
use crate::solver::checkpoint::v1;
use crate::solver::control::kappa::DualKappa;
use crate::solver::dual::ascent::Ascent;
use crate::solver::dual::cached_ascent::CachedAscent;
use crate::solver::dual::mixture::{Member, Mixture};
use crate::solver::{Bcfw, WorkingSet};
use crate::weights::patch::Patch;
use crate::weights::pattern::{MAX_WIDTH, Pattern};
use crate::weights::shape::Shape;

/// Many pairwise steps move the sum of a mixture's masses from 1 by far less than this.
const MASS_ROUNDING: f64 = 1e-6;

by_field!(Bcfw => Bcfw { ascent, iterate, settled_sum, steps_taken, certificate, pacing }
    same { seed, total_weight, offset_sum } fresh { spare }
    check |bcfw: &Bcfw| bcfw.ascent.steps.len() == bcfw.ascent.rows.factors.len());
by_field!(Member => Member { plane, idle } same { mass, products } fresh { is_stored });

serde_through!(Bcfw => Bcfw);
serde_through!(WorkingSet => WorkingSet<S>);

impl<S> Saved<WorkingSet<S>> for v1::WorkingSet {
    fn save(WorkingSet { method, outer }: &WorkingSet<S>) -> Self {
        Self {
            seed: method.seed,
            top_k: method.top_k,
            search: PhantomData,
            ascent: Saved::save(&method.ascent),
            slope: Saved::save(&method.slope),
            offset: method.offset,
            kappa: method.kappa.current,
            first_kappa: method.kappa.first,
            credit: method.cache_budget,
            novelty: method.oracle_lead,
            outer: Saved::save(outer),
            metric: Saved::save(&method.metric),
            has_new_planes: method.has_new_planes,
            stepping_passes: method.stepping_passes,
        }
    }

    fn restore(self) -> crate::Result<WorkingSet<S>> {
        require(is_amount(self.first_kappa) && self.top_k > 0, "WorkingSet")?;
        let method = CachedAscent {
            seed: self.seed,
            top_k: self.top_k,
            search: PhantomData,
            ascent: self.ascent.restore()?,
            metric: self.metric.restore()?,
            has_new_planes: self.has_new_planes,
            stepping_passes: self.stepping_passes,
            slope: self.slope.restore()?,
            offset: self.offset,
            kappa: DualKappa { first: self.first_kappa, current: self.kappa },
            cache_budget: self.credit,
            oracle_lead: self.novelty,
            added: Vec::new(),
            is_warm: false,
        };
        Ok(WorkingSet { method, outer: self.outer.restore()? })
    }
}

impl Saved<Ascent> for v1::Ascent {
    fn save(ascent: &Ascent) -> Self {
        let pattern = ascent.pattern.as_ref().map(|pattern| {
            let Shape { features, width, shared } = pattern.shape();
            let (rows, columns) = (pattern.listed_rows().to_vec(), pattern.listed_columns());
            v1::Pattern { features, width, shared, whole_rows: pattern.whole_rows(), rows, columns }
        });
        Self {
            mixtures: Saved::save(&ascent.mixtures),
            order: Saved::save(&ascent.order),
            rows: Saved::save(&ascent.rows),
            steps: ascent.steps.clone(),
            excess: ascent.excess.clone(),
            pattern,
        }
    }

    fn restore(self) -> crate::Result<Ascent> {
        let num_rows = self.rows.group_of_row.len();
        let pattern = self.pattern.map(|pattern| restore_pattern(pattern, num_rows)).transpose()?;
        Ok(Ascent {
            mixtures: self.mixtures.restore()?,
            order: self.order.restore()?,
            rows: self.rows.restore()?,
            steps: self.steps,
            excess: self.excess,
            pattern: pattern.map(Arc::new),
            ..Ascent::default()
        })
    }
}

fn restore_pattern(saved: v1::Pattern, num_rows: usize) -> crate::Result<Pattern> {
    let v1::Pattern { features, width, shared, whole_rows, rows, columns } = saved;
    let shape = Shape::new(features, width, shared)?;
    let is_sound = shape.num_rows() == num_rows
        && whole_rows <= features
        && width <= MAX_WIDTH
        && columns.iter().all(|&column| (column as usize) < width);
    require(is_sound, "Pattern")?;
    let mut pattern = Pattern::new(shape, whole_rows);
    rows.iter().zip(columns).for_each(|(&row, column)| pattern.add(row as usize, column));
    require(pattern.listed_rows() == rows, "Pattern").map(|()| pattern)
}

impl Saved<Mixture> for v1::Mixture {
    fn save(mixture: &Mixture) -> Self {
        let patch = |&Patch { block, start, end }: &Patch| v1::Patch { block, start, end };
        let support = mixture.support().iter().map(patch).collect();
        Self { members: Saved::save(&mixture.members), support }
    }

    /// The support follows from the members.
    fn restore(self) -> crate::Result<Mixture> {
        let is_sound = |(place, member): (usize, &v1::Member)| {
            is_amount(member.mass) && [0, place + 1].contains(&member.products.len())
        };
        let mass: f64 = self.members.iter().map(|member| member.mass).sum();
        let is_distribution = (mass - 1.0).abs() < MASS_ROUNDING;
        require(is_distribution && self.members.iter().enumerate().all(is_sound), "Mixture")?;
        self.members.restore().map(Mixture::of)
    }
}

impl Saved<Plane> for v1::Plane {
    fn save(plane: &Plane) -> Self {
        let slope = plane.slope.iter().map(|entry| (entry.column, entry.block, entry.value));
        Self { offset: plane.offset, slope: slope.collect() }
    }

    fn restore(self) -> crate::Result<Plane> {
        let entry = |(column, block, value)| Entry { column, block, value };
        Ok(Plane { offset: self.offset, slope: self.slope.into_iter().map(entry).collect() })
    }
}

//! One example's dual variables: a distribution over a few of its planes.

use std::cell::Cell;

use super::gram::Gram;
use crate::problem::{Entry, Plane};
use crate::weights::kernels::{RowScales, prefetch};
use crate::weights::patch::Patch;
use crate::weights::pattern::Pattern;
use crate::{Design, Result, check, scratch};

const SLOTS: usize = 1 << 12;

thread_local! {
    /// Where a block's patch may be in the support that is being found.
    static PLACES: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Mixture {
    pub members: Vec<Member>,
    /// In order of block, one patch for each on which any member has a slope.
    support: Vec<Patch>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Member {
    pub plane: Plane,
    pub mass: f64,
    /// The oracle calls since it last had mass.
    pub idle: u32,
    /// Its products with the members up to itself, or nothing until they are needed.
    pub products: Vec<f64>,
    /// Whether a growing pattern is known to hold the weights that its plane moves.
    pub is_stored: bool,
}

impl Mixture {
    /// All mass on the zero plane.
    pub fn new() -> Self {
        Self::of(vec![Member { mass: 1.0, ..Member::default() }])
    }

    pub fn of(members: Vec<Member>) -> Self {
        let mut mixture = Self { members, support: Vec::new() };
        mixture.find_support();
        mixture
    }

    /// Fails if a plane has a slope along a part that the example lacks.
    pub fn check_fit(&self, design: &Design) -> Result<()> {
        let width = design.shape().width;
        self.members.iter().flat_map(|member| &member.plane.slope).try_for_each(|entry| {
            check::index("column", entry.column as usize, width)?;
            check::index("part", entry.part(width), design.num_parts())
        })
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn prefetch_members(&self) {
        self.members.iter().for_each(|member| prefetch(member));
        prefetch(self.members.as_ptr_range().end.cast::<u8>().wrapping_sub(1));
        prefetch(self.support.as_ptr());
    }

    pub fn prefetch_planes(&self) {
        for member in &self.members {
            prefetch(member.plane.slope.as_ptr());
            prefetch(member.plane.slope.as_ptr().wrapping_add(4));
            prefetch(member.products.as_ptr());
        }
    }

    pub fn support(&self) -> &[Patch] {
        &self.support
    }

    pub fn mean_offset(&self) -> f64 {
        self.members.iter().map(|member| member.mass * member.plane.offset).sum()
    }

    pub fn write_heights(&self, scores: &[f64], width: usize, heights: &mut Vec<f64>) {
        heights.clear();
        heights.extend(self.members.iter().map(|member| member.plane.height(scores, width)));
    }

    pub fn mean(&self, heights: &[f64]) -> f64 {
        self.members.iter().zip(heights).map(|(member, height)| member.mass * height).sum()
    }

    pub fn has_products(&self) -> bool {
        self.members.iter().all(|member| !member.products.is_empty())
    }

    pub fn forget_products(&mut self) {
        self.members.iter_mut().for_each(|member| member.products.clear());
    }

    /// Drops the members that have had no mass for more than `patience` calls of this.
    pub fn drop_idle(&mut self, patience: u32) {
        let count = self.members.len();
        for index in (0..count).rev() {
            let member = &mut self.members[index];
            member.idle = if member.mass > 0.0 { 0 } else { member.idle + 1 };
            if member.idle > patience {
                self.members.remove(index);
                for later in self.members[index..].iter_mut().filter(|m| !m.products.is_empty()) {
                    later.products.remove(index);
                }
            }
        }
        if self.members.len() < count {
            self.find_support();
        }
    }

    /// Adds those of `planes` that are new, without mass.
    pub fn add(&mut self, planes: impl Iterator<Item = Plane>) {
        let count = self.members.len();
        for mut plane in planes {
            if self.members.iter().all(|member| member.plane != plane) {
                plane.slope.shrink_to_fit();
                self.members.push(Member { plane, ..Member::default() });
            }
        }
        if self.members.len() > count {
            self.find_support();
        }
    }

    fn find_support(&mut self) {
        self.support.clear();
        // Most entries share their block with another, so they are merged before they are sorted.
        scratch::with(&PLACES, |places| {
            places.resize(SLOTS, 0);
            for &Entry { block, column, .. } in self.members.iter().flat_map(|m| &m.plane.slope) {
                let (patch, place) =
                    (Patch::around(block, column), &mut places[block as usize % SLOTS]);
                match self.support.get_mut(*place as usize).filter(|kept| kept.block == block) {
                    Some(kept) => kept.cover(patch),
                    None => {
                        *place = self.support.len() as u32;
                        self.support.push(patch);
                    }
                }
            }
        });
        self.support.sort_unstable_by_key(|patch| patch.block);
        self.support.dedup_by(|next, kept| {
            let is_same = next.block == kept.block;
            kept.cover(if is_same { *next } else { *kept });
            is_same
        });
    }

    pub fn fill_products(&mut self, gram: &mut Gram, design: &Design, steps: RowScales) {
        for index in 0..self.members.len() {
            if self.members[index].products.is_empty() {
                let planes: Vec<_> = self.members[..=index].iter().map(|m| &m.plane).collect();
                self.members[index].products = gram.products(design, steps, planes[index], &planes);
            }
        }
    }

    #[inline]
    fn product(&self, a: usize, b: usize) -> f64 {
        self.members[a.max(b)].products[a.min(b)]
    }

    /// The squared length of the mean slope.
    pub fn mean_square(&self) -> f64 {
        let rows = self.members.iter().filter(|member| member.mass > 0.0);
        let row_sum = |member: &Member| {
            let Some((own, earlier)) = member.products.split_last() else { return 0.0 };
            let across: f64 =
                self.members.iter().zip(earlier).map(|(other, product)| other.mass * product).sum();
            member.mass * (member.mass * own + 2.0 * across)
        };
        rows.map(row_sum).sum()
    }

    pub fn newest(&self) -> &Plane {
        &self.members[self.len() - 1].plane
    }

    /// Raises the dual by pairwise steps, each of which moves mass to the highest plane by exact
    /// line search. It stops once the gap is within `target`, and writes each member's gain in mass.
    pub fn optimize(&mut self, heights: &mut [f64], target: f64, gains: &mut Vec<f64>) {
        let len = self.members.len();
        gains.clear();
        gains.resize(len, 0.0);
        for _ in 0..2 * len - 3 {
            let top = (1..len).fold(0, |top, k| if heights[k] > heights[top] { k } else { top });
            if heights[top] - self.mean(heights) <= target {
                break;
            }
            let (mut from, mut amount, mut best_rise) = (top, 0.0, 0.0);
            for (k, member) in self.members.iter().enumerate().filter(|(_, m)| m.mass > 0.0) {
                let lead = heights[top] - heights[k];
                let distance =
                    self.product(top, top) + self.product(k, k) - 2.0 * self.product(top, k);
                let moved =
                    if lead >= distance * member.mass { member.mass } else { lead / distance };
                let rise = moved * (lead - moved * distance / 2.0);
                if lead > 0.0 && rise > best_rise {
                    (from, amount, best_rise) = (k, moved, rise);
                }
            }
            for (k, change) in [(top, amount), (from, -amount)] {
                self.members[k].mass += change;
                gains[k] += change;
            }
            for (k, height) in heights.iter_mut().enumerate() {
                *height -= amount * (self.product(k, top) - self.product(k, from));
            }
        }
    }

    /// Adds the weights that the members with mass move to `pattern`.
    pub fn store_weights(&mut self, design: &Design, pattern: &mut Pattern) {
        for member in self.members.iter_mut().filter(|m| m.mass > 0.0 && !m.is_stored) {
            for entry in &member.plane.slope {
                design.for_rows_of(entry.block, |row, _| pattern.add(row, entry.column));
            }
            member.is_stored = true;
        }
    }

    /// Writes −Σ gain·slope on the support. That is the direction in which the scores' weights move.
    pub fn write_descent(&self, gains: &[f64], design: &Design, descent: &mut [f64]) {
        self.support.iter().for_each(|patch| descent[design.parts_of(patch)].fill(0.0));
        for (member, &gain) in self.members.iter().zip(gains).filter(|&(_, &gain)| gain != 0.0) {
            for entry in &member.plane.slope {
                descent[entry.part(design.shape().width)] -= gain * entry.value;
            }
        }
    }

    /// Measures the planes from a new truth, given the plane that the earlier one has now. The mass
    /// on the truth stays there. Returns the mass that was shifted.
    pub fn shift(&mut self, earlier: &Plane) -> f64 {
        let mut mass = 0.0;
        for member in self.members.iter_mut().filter(|member| member.plane != Plane::default()) {
            let slope = merged(member.plane.slope.iter().chain(&earlier.slope).copied());
            let slope = slope.into_iter().filter(|entry| entry.value != 0.0).collect();
            member.plane = Plane { offset: member.plane.offset + earlier.offset, slope };
            (member.is_stored, mass) = (false, mass + member.mass);
        }
        self.forget_products();
        self.find_support();
        mass
    }

    /// Replaces the members by their mean, which is all that Frank-Wolfe remembers.
    pub fn collapse(&mut self) {
        self.drop_idle(0);
        if self.members.len() < 2 {
            return;
        }
        let square = self.mean_square();
        let weighted = self.members.iter().flat_map(|member| {
            member
                .plane
                .slope
                .iter()
                .map(|&entry| Entry { value: member.mass * entry.value, ..entry })
        });
        let plane = Plane { offset: self.mean_offset(), slope: merged(weighted) };
        self.members =
            vec![Member { plane, mass: 1.0, products: vec![square], ..Member::default() }];
    }
}

/// In order, with the entries of each part added up.
fn merged(entries: impl Iterator<Item = Entry>) -> Vec<Entry> {
    let mut slope: Vec<Entry> = entries.collect();
    slope.sort_by_key(Entry::key);
    slope.dedup_by(|next, kept| {
        let is_same = next.key() == kept.key();
        kept.value += if is_same { next.value } else { 0.0 };
        is_same
    });
    slope
}

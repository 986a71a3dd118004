//! One example's dual variables: a distribution over a few of its planes.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use super::gram::{ItemGram, Scratch};
use crate::file::fields::amount;
use crate::problem::{Planes, SlopeEntry};
use crate::weights::kernels::{RowScales, highest, prefetch};
use crate::{Design, Result, check, scratch};

/// Rounding moves the sum of a mixture's masses from 1 by far less than this.
const MASS_ROUNDING: f64 = 1e-6;

thread_local! {
    static KEYS: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Mixture {
    pub members: Vec<MixtureMember>,
    /// The slopes of the members, end to end.
    entries: Vec<SlopeEntry>,
    /// Whether the loss is the sum of the planes above zero, and not the highest. Each mass is then
    /// at most 1, and each plane has a part of its own.
    pub is_additive: bool,
    /// The curvature of its [`Planes`]. It acts like a private weight of the example for each part,
    /// with this step scale.
    #[serde(default, deserialize_with = "amount")]
    pub curvature: f64,
    /// Half the curvature times the squared mean slope.
    #[serde(default, deserialize_with = "amount")]
    pub depth: f64,
    /// The block and column of each part along which a member has a slope, in order.
    #[serde(skip)]
    pub support: Vec<(u32, u32)>,
    /// The lower triangle of the members' inner products. The newest members may still lack theirs.
    #[serde(skip)]
    products: Vec<f64>,
    #[serde(skip)]
    pub gram: Option<ItemGram>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct MixtureMember {
    pub offset: f64,
    #[serde(deserialize_with = "amount")]
    pub mass: f64,
    /// The end of its slope in `entries`.
    end: u32,
    /// The searches since it last had mass.
    idle: u32,
}

fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

impl Mixture {
    /// All mass on the zero plane.
    pub fn new() -> Self {
        Self {
            members: vec![MixtureMember { mass: 1.0, ..MixtureMember::default() }],
            ..Self::default()
        }
    }

    /// Fails unless it is a mixture of planes over this design, as one from a damaged file may not
    /// be.
    pub fn check_fit(&mut self, design: &Design) -> Result<()> {
        let (width, masses) = (design.shape().width, self.members.iter().map(|member| member.mass));
        let is_sound = match self.is_additive {
            true => {
                design.num_items() == 1
                    && (1..)
                        .zip(&self.members)
                        .all(|(k, member)| member.end == k && member.mass <= 1.0)
            }
            false => (masses.sum::<f64>() - 1.0).abs() < MASS_ROUNDING,
        };
        check::saved("a mixture", is_sound && self.members.is_sorted_by_key(|member| member.end))?;
        let len = self.members.last().map_or(0, |last| last.end as usize);
        check::length("entries of the planes", len, self.entries.len())?;
        for entry in &self.entries {
            check::index("column", entry.column as usize, width)?;
            check::index("part", entry.part(width), design.num_parts())?;
        }
        self.find_support();
        Ok(())
    }

    #[inline]
    pub fn slope(&self, member: usize) -> &[SlopeEntry] {
        let start = member.checked_sub(1).map_or(0, |last| self.members[last].end);
        &self.entries[start as usize..self.members[member].end as usize]
    }

    /// Whether a step could change it.
    pub fn has_choice(&self) -> bool {
        self.members.len() + usize::from(self.is_additive) > 1
    }

    /// Whether it can take the planes of a loss that is a sum over the parts.
    pub fn may_add_up(&self, design: &Design) -> bool {
        let is_one_row = design.num_items() == 1 && design.shape().shared == 0;
        is_one_row && (self.is_additive || self.entries.is_empty())
    }

    pub fn prefetch(&self) {
        prefetch(self.members.as_ptr());
        prefetch(self.support.as_ptr());
        prefetch(self.products.as_ptr());
        self.entries.iter().step_by(4).take(16).for_each(|entry| prefetch(entry));
    }

    pub fn mean_offset(&self) -> f64 {
        self.members.iter().map(|member| member.mass * member.offset).sum()
    }

    /// Subtracts the curvature times the mean slope from `scores`. Heights are measured at the
    /// result.
    pub fn shift_scores(&self, scores: &mut [f64], width: usize) {
        for (place, member) in self.members.iter().enumerate().filter(|_| self.curvature > 0.0) {
            let factor = self.curvature * member.mass;
            self.slope(place)
                .iter()
                .for_each(|entry| scores[entry.part(width)] -= factor * entry.value);
        }
    }

    /// Updates `depth` after the masses have changed. It overwrites `buffer` on the support.
    pub fn find_depth(&mut self, width: usize, buffer: &mut [f64]) {
        if self.curvature > 0.0 {
            self.write_descent(self.members.iter().map(|member| member.mass), width, buffer);
            let slopes = self
                .support
                .iter()
                .map(|&(block, column)| buffer[block as usize * width + column as usize]);
            self.depth = self.curvature / 2.0 * slopes.map(|slope| slope * slope).sum::<f64>();
        }
    }

    /// Appends the heights of the members that have none yet.
    #[inline]
    pub fn push_heights(&self, scores: &[f64], width: usize, heights: &mut Vec<f64>) {
        for member in heights.len()..self.members.len() {
            let rise =
                self.slope(member).iter().map(|entry| entry.value * scores[entry.part(width)]);
            heights.push(self.members[member].offset + rise.sum::<f64>());
        }
    }

    /// The loss according to the cached planes.
    pub fn loss(&self, heights: &[f64]) -> f64 {
        match self.is_additive {
            true => heights.iter().map(|height| height.max(0.0)).sum(),
            false => highest(heights),
        }
    }

    pub fn forget_products(&mut self) {
        self.products.clear();
        self.gram = None;
    }

    #[inline]
    pub fn product(&self, a: usize, b: usize) -> f64 {
        self.products[triangle(a.max(b)) + a.min(b)]
    }

    /// Computes the missing inner products, with each row of weights times its step scale.
    /// `are_unfolded` says that `scratch` already holds the example's Gram matrix. Otherwise that
    /// is written there if a product is missing.
    pub fn fill_products(
        &mut self,
        scratch: &mut Scratch,
        design: &Design,
        step_scales: RowScales,
        are_unfolded: bool,
    ) {
        if self.gram.is_none() && self.has_choice() {
            self.gram = ItemGram::of(scratch, design, step_scales, self.is_additive);
        }
        if self.is_additive
            || !self.has_choice()
            || self.products.len() == triangle(self.members.len())
        {
            return;
        }
        self.gram
            .iter()
            .filter(|_| !are_unfolded)
            .for_each(|gram| gram.unfold(design.num_items(), &mut scratch.square));
        let mut products = std::mem::take(&mut self.products);
        let known = products.len();
        for member in (0..self.members.len()).filter(|&member| triangle(member) >= known) {
            let (slope, others) = (self.slope(member), (0..=member).map(|other| self.slope(other)));
            match &self.gram {
                Some(_) => scratch.push_products_of_items(
                    design,
                    step_scales,
                    slope,
                    others,
                    &mut products,
                ),
                None => scratch.push_products(design, step_scales, slope, others, &mut products),
            }
            for (other, product) in
                products[triangle(member)..].iter_mut().enumerate().filter(|_| self.curvature > 0.0)
            {
                *product += self.curvature * dot(slope, self.slope(other));
            }
        }
        self.products = products;
    }

    /// Drops the members that have had no mass for more than `patience` calls of this.
    pub fn drop_idle(&mut self, patience: u32) {
        for member in &mut self.members {
            member.idle = if member.mass > 0.0 { 0 } else { member.idle.saturating_add(1) };
        }
        let Self { members, entries, products, .. } = self;
        let is_kept = |member: &MixtureMember| member.idle <= patience;
        if members.iter().all(is_kept) {
            return;
        }
        let mut pairs = (0..).flat_map(|a: usize| (0..=a).map(move |b| [a, b]));
        products.retain(|_| {
            pairs.next().is_some_and(|pair| pair.iter().all(|&k| is_kept(&members[k])))
        });
        let (mut start, mut len) = (0, 0);
        members.retain_mut(|member| {
            let span = std::mem::replace(&mut start, member.end as usize)..member.end as usize;
            if is_kept(member) {
                entries.copy_within(span.clone(), len);
                len += span.len();
                member.end = len as u32;
            }
            is_kept(member)
        });
        entries.truncate(len);
        self.support.clear();
    }

    /// Adds those of `planes` that are new, without mass. The support must then be found again.
    pub fn add(&mut self, planes: &Planes) {
        self.curvature = planes.curvature;
        if planes.is_additive() && !std::mem::replace(&mut self.is_additive, true) {
            self.members.clear();
        }
        let known = self.members.len();
        for (offset, slope) in planes.iter() {
            let is_same = |member: usize| {
                self.members[member].offset == offset && self.slope(member) == slope
            };
            if !(0..if self.is_additive { known } else { self.members.len() }).any(is_same) {
                self.push(offset, slope, 0.0);
                self.support.clear();
            }
        }
    }

    fn push(&mut self, offset: f64, slope: &[SlopeEntry], mass: f64) {
        self.entries.extend_from_slice(slope);
        self.members.push(MixtureMember { offset, mass, end: self.entries.len() as u32, idle: 0 });
    }

    /// Recomputes the support if a change of members has cleared it, and frees spare capacity.
    pub fn find_support(&mut self) {
        if !self.support.is_empty() {
            return;
        }
        scratch::with(&KEYS, |keys| {
            keys.clear();
            keys.extend(
                self.entries
                    .iter()
                    .map(|entry| u64::from(entry.block) << 32 | u64::from(entry.column)),
            );
            keys.sort_unstable();
            keys.dedup();
            self.support.extend(keys.iter().map(|&key| ((key >> 32) as u32, key as u32)));
        });
        if self.entries.capacity() > 3 * self.entries.len() {
            self.entries.shrink_to_fit();
            self.support.shrink_to_fit();
            self.products.shrink_to_fit();
        }
    }

    /// Writes −Σ amount·slope on the support. That is the direction in which the scores' weights
    /// move.
    pub fn write_descent(
        &self,
        amounts: impl Iterator<Item = f64>,
        width: usize,
        descent: &mut [f64],
    ) {
        self.support
            .iter()
            .for_each(|&(block, column)| descent[block as usize * width + column as usize] = 0.0);
        for (member, amount) in amounts.enumerate().filter(|pair| pair.1 != 0.0) {
            self.slope(member)
                .iter()
                .for_each(|entry| descent[entry.part(width)] -= amount * entry.value);
        }
    }

    /// Σ mass·slope
    pub fn mean_slope(&self) -> Vec<SlopeEntry> {
        let with_mass = self.members.iter().enumerate().filter(|pair| pair.1.mass > 0.0);
        merged(with_mass.flat_map(|(place, member)| {
            self.slope(place)
                .iter()
                .map(|&entry| SlopeEntry { value: member.mass * entry.value, ..entry })
        }))
    }

    /// Changes the planes to those of a new truth, given the plane that the earlier truth has now.
    /// The mass of the truth moves to the new truth.
    pub fn shift(&mut self, (offset, slope): (f64, &[SlopeEntry])) {
        let old = std::mem::take(self);
        for (place, member) in old.members.iter().enumerate() {
            match old.slope(place) {
                [] if member.offset == 0.0 => self.push(0.0, &[], member.mass),
                old_slope => self.push(
                    member.offset + offset,
                    &merged(old_slope.iter().chain(slope).copied()),
                    member.mass,
                ),
            }
        }
        self.find_support();
    }

    /// Replaces the members by their mean, which is all that Frank-Wolfe remembers.
    pub fn collapse(&mut self) {
        if self.has_choice() {
            let (offset, slope) = (self.mean_offset(), self.mean_slope());
            let (gram, curvature, depth) = (self.gram.take(), self.curvature, self.depth);
            *self = Self { gram, curvature, depth, ..Self::default() };
            self.push(offset, &slope, 1.0);
            self.find_support();
        }
    }
}

fn dot(a: &[SlopeEntry], mut b: &[SlopeEntry]) -> f64 {
    let term = |entry: &SlopeEntry| {
        while b.first().is_some_and(|other| other.key() < entry.key()) {
            b = &b[1..];
        }
        b.first()
            .filter(|other| other.key() == entry.key())
            .map_or(0.0, |other| entry.value * other.value)
    };
    a.iter().map(term).sum()
}

/// In order, with the entries of each part added up.
fn merged(entries: impl Iterator<Item = SlopeEntry>) -> Vec<SlopeEntry> {
    let mut slope: Vec<SlopeEntry> = entries.collect();
    slope.sort_by_key(SlopeEntry::key);
    slope.dedup_by(|next, kept| {
        let is_same = next.key() == kept.key();
        kept.value += if is_same { next.value } else { 0.0 };
        is_same
    });
    slope.retain(|entry| entry.value != 0.0);
    slope
}

//! Task losses and scores that have a name, at any size.

mod closed_form;
mod text;

pub(super) use closed_form::ClosedForm;

use ndarray::Array2;

use super::loss_matrix::check_size;
use super::{Decoder, LossMatrix, ScoreSpace, TopItems};
use crate::named_enum::named_enum;
use crate::{Error, Result, check};

/// 2 to this power still fits a float.
const MAX_BITS: usize = 1000;

/// The factorial of this still fits a float.
const MAX_RANKED: usize = 170;

named_enum! {
    /// A score space that follows from the task loss.
    ScoreKind {
        /// Any scores.
        Free = "free",
        /// The span of the loss's columns.
        Span = "span",
        /// Equal scores within each block of a block or mixed loss.
        Tied = "tied",
        /// Scores that add up over bits, in the ±1 basis, or over the items of precision@p or of a
        /// ranking.
        Separable = "separable",
        /// The same scores over bits, in the basis (½, c).
        Indicators = "indicators",
        /// Scores on each bit and on each pair of neighbouring bits.
        Chain = "chain",
    }
}

impl ScoreKind {
    /// The space for `loss`. The kinds over bits need a power of 2 as the number of predictions.
    /// `Tied` fails, since a matrix does not say what its blocks are.
    pub fn space(self, loss: &LossMatrix) -> Result<ScoreSpace> {
        let len = loss.num_predictions();
        let bits = len.ilog2() as usize;
        match self {
            Self::Free => ScoreSpace::free(len),
            Self::Span => ScoreSpace::span_of(loss),
            Self::Tied => Err(Error::InvalidOptions(
                "tied scores need a block or mixed loss, or their basis".into(),
            )),
            _ if !len.is_power_of_two() => Err(Error::InvalidOptions(format!(
                "{self} scores need a power of 2 as the number of predictions, not {len}"
            ))),
            Self::Separable => ScoreSpace::separable(bits),
            Self::Indicators => ScoreSpace::separable_by_indicators(bits),
            Self::Chain => ScoreSpace::sequence(bits, 2),
        }
    }

    /// The space for what `decoder` scores: the predictions, or the true labels.
    pub(super) fn space_under(self, loss: &LossMatrix, decoder: Decoder) -> Result<ScoreSpace> {
        match decoder {
            Decoder::Best => self.space(loss),
            Decoder::Risk => self.space(&loss.transposed()?),
        }
    }
}

/// A task loss with entries in [0, 1], which may be far too large to list.
///
/// Its text is `zero-one:K`, `block:B,S`, `mixed:B,S,ETA`, `hamming:T`, `ordinal:K`,
/// `ordinal-squared:K`, `precision:P,N`, `abstain:K,COST` or `pairwise:N`. A size may
/// be a power, as in `zero-one:2^100`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NamedLoss(Shape);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// Also the block loss, at η = 0, and the 0-1 loss, with blocks of one.
    Mixed {
        blocks: u128,
        size: u128,
        eta: f64,
    },
    Hamming {
        bits: usize,
    },
    Ordinal {
        grades: usize,
        power: i32,
    },
    Precision {
        chosen: usize,
        items: usize,
    },
    Abstain {
        labels: usize,
        cost: f64,
    },
    Pairwise {
        items: usize,
    },
}

fn at_least_two(name: &'static str, count: f64) -> Result<f64> {
    check::parameter(name, count, count >= 2.0, "at least 2")
}

fn check_bits(name: &'static str, bits: usize) -> Result<f64> {
    check::parameter(name, bits as f64, (1..=MAX_BITS).contains(&bits), "between 1 and 1,000")
}

/// The subsets of `size` out of `len`, in lexicographic order.
pub(super) fn combinations(len: usize, size: usize) -> Vec<Vec<usize>> {
    (0..size).fold(vec![Vec::new()], |shorter, _| {
        let grow = |start: Vec<usize>| {
            (start.last().map_or(0, |last| last + 1)..len)
                .map(move |next| [&start[..], &[next]].concat())
        };
        shorter.into_iter().flat_map(grow).collect()
    })
}

/// Each item's position in each ranking of `items`, in lexicographic order.
fn rankings(items: usize) -> Vec<Vec<usize>> {
    (0..items).fold(vec![Vec::new()], |shorter, _| {
        let grow = |start: Vec<usize>| {
            let free = Vec::from_iter((0..items).filter(|position| !start.contains(position)));
            free.into_iter().map(move |next| [&start[..], &[next]].concat())
        };
        shorter.into_iter().flat_map(grow).collect()
    })
}

/// C(n, 0), C(n, 1) and so on to C(n, n).
fn binomials(n: usize) -> Vec<f64> {
    let mut row = vec![1.0];
    (0..n).for_each(|k| row.push((row[k] / (k + 1) as f64 * (n - k) as f64).round()));
    row
}

impl NamedLoss {
    /// 1 for any wrong label, of two or more.
    pub fn zero_one(labels: u128) -> Result<Self> {
        at_least_two("the number of labels", labels as f64)?;
        Self::block(labels, 1)
    }

    /// 1 across `blocks` of `size` consecutive labels, and 0 inside one.
    pub fn block(blocks: u128, size: u128) -> Result<Self> {
        Self::mixed(blocks, size, 0.0)
    }

    /// `eta` times the 0-1 loss, plus 1 − `eta` times the block loss.
    pub fn mixed(blocks: u128, size: u128, eta: f64) -> Result<Self> {
        at_least_two("the number of blocks", blocks as f64)?;
        check::parameter("a block's size", size as f64, size > 0, "at least 1")?;
        check::parameter("eta", eta, (0.0..=1.0).contains(&eta), "between 0 and 1")?;
        Ok(Self(Shape::Mixed { blocks, size, eta: if size > 1 { eta } else { 0.0 } }))
    }

    /// The share of `bits`, at most 1,000, that differ.
    pub fn hamming(bits: usize) -> Result<Self> {
        check_bits("the number of bits", bits)?;
        Ok(Self(Shape::Hamming { bits }))
    }

    /// The distance between `grades`, over the largest distance.
    pub fn ordinal(grades: usize) -> Result<Self> {
        at_least_two("the number of grades", grades as f64)?;
        Ok(Self(Shape::Ordinal { grades, power: 1 }))
    }

    /// The square of [`ordinal`](Self::ordinal).
    pub fn ordinal_squared(grades: usize) -> Result<Self> {
        Self::ordinal(grades).map(|_| Self(Shape::Ordinal { grades, power: 2 }))
    }

    /// 1 − precision@p: the share of p `chosen` items that are not relevant. The predictions are
    /// the subsets of p in lexicographic order, and the true labels all subsets, as bits.
    pub fn precision(chosen: usize, items: usize) -> Result<Self> {
        check_bits("the number of items", items)?;
        TopItems::new(chosen, items)?;
        Ok(Self(Shape::Precision { chosen, items }))
    }

    /// The 0-1 loss with one more prediction, the last, which abstains at this `cost`.
    pub fn abstain(labels: usize, cost: f64) -> Result<Self> {
        at_least_two("the number of labels", labels as f64)?;
        check::parameter(
            "the cost of abstaining",
            cost,
            (0.0..=1.0).contains(&cost),
            "between 0 and 1",
        )?;
        Ok(Self(Shape::Abstain { labels, cost }))
    }

    /// Pairwise disagreement: the share of pairs of `items` that two rankings order differently. A
    /// ranking lists each item's position, and they come in lexicographic order.
    pub fn pairwise(items: usize) -> Result<Self> {
        let is_valid = (2..=MAX_RANKED).contains(&items);
        check::parameter("the number of items", items as f64, is_valid, "between 2 and 170")?;
        Ok(Self(Shape::Pairwise { items }))
    }

    /// k, the number of predictions.
    pub fn num_predictions(&self) -> f64 {
        match self.0 {
            Shape::Precision { chosen, items } => binomials(items)[chosen],
            Shape::Abstain { labels, .. } => labels as f64 + 1.0,
            _ => self.num_labels(),
        }
    }

    /// The number of true labels.
    pub fn num_labels(&self) -> f64 {
        match self.0 {
            Shape::Mixed { blocks, size, .. } => blocks as f64 * size as f64,
            Shape::Hamming { bits } | Shape::Precision { items: bits, .. } => (bits as f64).exp2(),
            Shape::Ordinal { grades, .. } => grades as f64,
            Shape::Abstain { labels, .. } => labels as f64,
            Shape::Pairwise { items } => (1..=items).map(|count| count as f64).product(),
        }
    }

    /// All its entries. Fails at once beyond the limits of [`LossMatrix`].
    pub fn matrix(&self) -> Result<LossMatrix> {
        check_size(self.num_predictions(), self.num_labels())?;
        let shape = (self.num_predictions() as usize, self.num_labels() as usize);
        LossMatrix::new(match self.0 {
            Shape::Mixed { size, eta, .. } => Array2::from_shape_fn(shape, |(a, b)| {
                if a / size as usize == b / size as usize { eta * f64::from(a != b) } else { 1.0 }
            }),
            Shape::Hamming { bits } => {
                Array2::from_shape_fn(shape, |(a, b)| f64::from((a ^ b).count_ones()) / bits as f64)
            }
            Shape::Ordinal { grades, power } => Array2::from_shape_fn(shape, |(a, b)| {
                (a.abs_diff(b) as f64 / (grades - 1) as f64).powi(power)
            }),
            Shape::Precision { chosen, items } => {
                let sets = combinations(items, chosen);
                let misses = |set: &[usize], truth: usize| {
                    set.iter().filter(|&item| truth >> (items - 1 - item) & 1 == 0).count()
                };
                Array2::from_shape_fn(shape, |(set, truth)| {
                    misses(&sets[set], truth) as f64 / chosen as f64
                })
            }
            Shape::Abstain { labels, cost } => {
                Array2::from_shape_fn(
                    shape,
                    |(a, b)| if a == labels { cost } else { f64::from(a != b) },
                )
            }
            Shape::Pairwise { items } => {
                let (rankings, pairs) = (rankings(items), combinations(items, 2));
                Array2::from_shape_fn(shape, |(a, b)| {
                    let agrees = |ranking: usize, pair: &[usize]| {
                        rankings[ranking][pair[0]] < rankings[ranking][pair[1]]
                    };
                    let swapped = pairs.iter().filter(|pair| agrees(a, pair) != agrees(b, pair));
                    swapped.count() as f64 / pairs.len() as f64
                })
            }
        })
    }

    /// The scores of that kind, with all their entries.
    pub fn space(&self, kind: ScoreKind) -> Result<ScoreSpace> {
        self.space_under(kind, Decoder::Best)
    }

    pub(super) fn space_under(&self, kind: ScoreKind, decoder: Decoder) -> Result<ScoreSpace> {
        let matrix = self.matrix()?;
        match (self.0, kind) {
            (Shape::Mixed { blocks, size, .. }, ScoreKind::Tied) => {
                ScoreSpace::tied(&vec![size as usize; blocks as usize])
            }
            (Shape::Precision { chosen, items }, ScoreKind::Separable)
                if decoder == Decoder::Best =>
            {
                let sets = combinations(items, chosen);
                ScoreSpace::new(Array2::from_shape_fn((sets.len(), items), |(set, item)| {
                    sets[set].contains(&item).into()
                }))
            }
            // The best ranking sorts the items by their scores.
            (Shape::Pairwise { items }, ScoreKind::Separable) => {
                let rankings = rankings(items);
                ScoreSpace::new(Array2::from_shape_fn(
                    (rankings.len(), items),
                    |(ranking, item)| (items - 1 - rankings[ranking][item]) as f64,
                ))
            }
            _ => kind.space_under(&matrix, decoder),
        }
    }

    /// ‖L‖₂, for the 0-1, block, mixed and Hamming losses. All their rows have the same sum, which
    /// is that norm.
    pub fn spectral_norm(&self) -> Option<f64> {
        match self.0 {
            Shape::Mixed { size, eta, .. } => {
                Some(self.num_labels() - size as f64 + eta * (size - 1) as f64)
            }
            Shape::Hamming { .. } => Some(self.num_labels() / 2.0),
            _ => None,
        }
    }
}

//! The quadratic surrogate and the projection loss on named losses, without listing their labels.

use super::{NamedLoss, ScoreKind, Shape, binomials};
use crate::calibration::QuadraticBounds;
use crate::calibration::guarantee::Spectrum;
use crate::calibration::rounding::ROUNDING;

#[derive(Clone, Copy, Debug)]
pub struct ClosedForm {
    loss: NamedLoss,
    formula: Formula,
    pub spectrum: Spectrum,
    pub max_eps: f64,
}

#[derive(Clone, Copy, Debug)]
enum Formula {
    /// This factor times ε².
    Parabola(f64),
    FreeMixed {
        size: f64,
        eta: f64,
    },
    TiedMixed {
        blocks: f64,
        size: f64,
        eta: f64,
    },
    FreeHamming {
        bits: usize,
    },
}

impl ClosedForm {
    pub fn of(loss: NamedLoss, kind: ScoreKind) -> Option<Self> {
        use ScoreKind::{Free, Indicators, Separable, Span, Tied};
        let len = loss.num_predictions();
        // From the extreme eigenvalues of FᵀF/k.
        let spectrum = |rank, largest: f64, smallest: f64| Spectrum {
            rank,
            largest: largest.sqrt(),
            smallest: smallest.sqrt(),
        };
        let orthonormal = |rank| spectrum(rank, len.recip(), len.recip());
        let (formula, spectrum) = match (loss.0, kind) {
            (Shape::Mixed { blocks, eta: 0.0, .. }, Span) => {
                (Formula::Parabola(0.25 / blocks as f64), orthonormal(blocks as f64))
            }
            (Shape::Mixed { size, eta, .. }, Free | Span) => {
                (Formula::FreeMixed { size: size as f64, eta }, orthonormal(len))
            }
            (Shape::Mixed { blocks, size, eta }, Tied) => {
                let (blocks, size) = (blocks as f64, size as f64);
                let formula = if eta == 0.0 {
                    Formula::Parabola(0.25 / blocks)
                } else {
                    Formula::TiedMixed { blocks, size, eta }
                };
                (formula, spectrum(blocks, blocks.recip(), blocks.recip()))
            }
            (Shape::Hamming { bits }, Free) => (Formula::FreeHamming { bits }, orthonormal(len)),
            (Shape::Hamming { bits }, Span | Separable | Indicators) => {
                let bits = bits as f64;
                let kappa = (bits + 2.0 + (bits * bits + 4.0 * bits).sqrt()) / 2.0;
                let basis = match kind {
                    Span => orthonormal(bits + 1.0),
                    Separable => spectrum(bits + 1.0, 1.0, 1.0),
                    _ => spectrum(bits + 1.0, kappa / 4.0, 0.25 / kappa),
                };
                (Formula::Parabola(0.125 / bits), basis)
            }
            (Shape::Precision { chosen, items }, Span | Separable) => {
                let (p, n) = (chosen as f64, items as f64);
                let basis = if kind == Span {
                    orthonormal(n)
                } else {
                    spectrum(n, p * p / n, p * (n - p) / (n * (n - 1.0)))
                };
                (Formula::Parabola(p.max(n - p) / (4.0 * n * (n - 1.0))), basis)
            }
            _ => return None,
        };
        let max_eps = match loss.0 {
            Shape::Precision { chosen, items } => chosen.min(items - chosen) as f64 / chosen as f64,
            _ => 1.0,
        };
        Some(Self { loss, formula, spectrum, max_eps })
    }

    /// The projection loss under least-risk decoding. The worst case spreads ε over all parts that
    /// the two predictions differ in.
    pub fn of_projection(loss: NamedLoss, kind: ScoreKind) -> Option<Self> {
        let factor = match (loss.0, kind) {
            (Shape::Mixed { size: 1, .. }, ScoreKind::Free) => 0.25,
            (Shape::Hamming { bits }, ScoreKind::Separable) => bits as f64 / 2.0,
            (Shape::Hamming { bits }, ScoreKind::Indicators) => bits as f64 / 8.0,
            _ => return None,
        };
        Some(Self { formula: Formula::Parabola(factor), ..Self::of(loss, kind)? })
    }

    pub fn num_predictions(&self) -> f64 {
        self.loss.num_predictions()
    }

    pub fn h(&self, eps: f64) -> f64 {
        if eps > self.max_eps + ROUNDING {
            return f64::INFINITY;
        }
        let (eps, len) = (eps.min(self.max_eps), self.num_predictions());
        match self.formula {
            Formula::Parabola(factor) => factor * eps * eps,
            Formula::FreeMixed { size, eta } => {
                (eps * eps
                    + (size - 1.0) / (size + 1.0) * (eps * (1.0 - eta) - eta).max(0.0).powi(2))
                    / (4.0 * len)
            }
            Formula::TiedMixed { blocks, size, eta } => {
                ((eps - eta / 2.0).max(0.0) * (1.0 - eta + eta / size) / (1.0 - eta / 2.0)).powi(2)
                    / (4.0 * blocks)
            }
            Formula::FreeHamming { bits } => free_hamming(bits, eps) / (2.0 * len),
        }
    }

    /// A convex lower bound. It is H itself, unless that is not convex.
    pub fn floor(&self, eps: f64) -> f64 {
        match self.formula {
            Formula::FreeHamming { .. } => eps * eps / (4.0 * self.num_predictions()),
            _ => self.h(eps),
        }
    }

    pub fn approximation_error(&self) -> f64 {
        if let Formula::TiedMixed { eta, .. } = self.formula { eta } else { 0.0 }
    }

    pub fn level(&self) -> f64 {
        self.approximation_error() / 2.0
    }

    pub fn bounds(&self, eps: f64) -> QuadraticBounds {
        let (len, square) = (self.num_predictions(), eps * eps);
        let theorem7 = match self.formula {
            Formula::Parabola(factor) => Some(factor * square),
            Formula::FreeMixed { .. } | Formula::FreeHamming { .. } => Some(square / (4.0 * len)),
            Formula::TiedMixed { .. } => None,
        };
        let (row_spread, is_metric) = match self.loss.0 {
            Shape::Mixed { size, eta, .. } => {
                (2.0 + 2.0 * (size - 1) as f64 * (1.0 - eta).powi(2), true)
            }
            Shape::Precision { chosen, .. } => {
                (self.loss.num_labels() * self.max_eps / (2 * chosen) as f64, false)
            }
            Shape::Hamming { bits } => (len / bits as f64, true),
            _ => (f64::INFINITY, false),
        };
        let is_within = eps <= self.max_eps + ROUNDING;
        QuadraticBounds {
            theorem7,
            any_subspace: theorem7.filter(|_| is_within).unwrap_or_else(|| self.h(eps)),
            theorem8: (is_metric && is_within && self.spectrum.rank == len)
                .then(|| square / (2.0 * len)),
            ciliberto: square / row_spread,
        }
    }
}

/// The least squared distance from the best scores, 2k·H, for the Hamming loss with free scores.
///
/// The prediction lies ⌈εT⌉ bits from the best label, and has the excess risk ε. That risk is
/// averaged with all risks below the resulting mean. Labels are counted in groups, by flipping a of
/// those bits and c of the others.
fn free_hamming(bits: usize, eps: f64) -> f64 {
    let flipped = (((eps - ROUNDING) * bits as f64).ceil() as usize).clamp(1, bits);
    let mut risks = Vec::new();
    for (a, ways) in binomials(flipped).into_iter().enumerate() {
        let others = binomials(bits - flipped)
            .into_iter()
            .enumerate()
            .filter(|&(c, _)| (a, c) != (flipped, 0));
        risks.extend(others.map(|(c, more)| {
            (a as f64 * eps / flipped as f64 + c as f64 / bits as f64, ways * more)
        }));
    }
    risks.sort_by(|a, b| a.0.total_cmp(&b.0));
    // A running variance loses no digits to counts such as 2¹⁰⁰.
    let (mut level, mut count, mut squares) = (eps, 1.0, 0.0);
    for (risk, ways) in risks {
        if risk >= level {
            break;
        }
        let share = ways / (count + ways);
        squares += share * count * (level - risk).powi(2);
        (level, count) = (level - share * (level - risk), count + ways);
    }
    squares
}

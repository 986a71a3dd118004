//! Pairwise Frank-Wolfe steps over the distributions that qualify.

use super::polytope::{Cheapest, Vertex, cheapest};
use super::{argmax, dot};
use crate::{Error, Result};

/// A run ends at this relative gap.
const CLOSED_GAP: f64 = 1e-9;

/// The least excess, under a distribution, of any scores that make one prediction.
pub trait ExcessRisk {
    /// Writes the gradient in `distribution` to `slope`.
    fn tangent(&mut self, distribution: &[f64], slope: &mut [f64]) -> Result<Tangent>;
}

/// A value, and the bound that its slope gives. With a = slope·q − `offset`, the objective at q is
/// at least a, or at least `factor`·a₊² if there is a factor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tangent {
    pub value: f64,
    pub offset: f64,
    pub factor: Option<f64>,
}

impl Tangent {
    /// The tangent of a convex objective.
    pub fn linear(value: f64, distribution: &[f64], slope: &[f64]) -> Self {
        Self { value, offset: dot(slope, distribution) - value, factor: None }
    }
}

/// A lower bound for one pair at one ε. It extends to larger ε, where it is higher.
#[derive(Clone, Copy, Debug, Default)]
pub struct PairBound {
    height: f64,
    price: f64,
    factor: Option<f64>,
}

impl PairBound {
    fn new(tangent: Tangent, cheapest: Cheapest) -> Self {
        Self {
            height: cheapest.cost - tangent.offset,
            price: cheapest.price,
            factor: tangent.factor,
        }
    }

    /// The same bound at an ε that is larger by `rise`.
    pub fn raised(self, rise: f64) -> Self {
        Self { height: self.height + self.price * rise, ..self }
    }

    pub fn bound(&self) -> f64 {
        let height = self.height.max(0.0);
        self.factor.map_or(height, |factor| factor * height * height)
    }
}

pub struct Descent<'a> {
    surpluses: &'a [f64],
    /// The points that the distribution mixes, with their weights. `None` is the start.
    atoms: Vec<(Option<Vertex>, f64)>,
    start: Vec<f64>,
    slope: Vec<f64>,
    pub distribution: Vec<f64>,
    pub value: f64,
    /// The best lower bound so far.
    pub certificate: PairBound,
}

impl<'a> Descent<'a> {
    /// Starts from a distribution that qualifies.
    pub fn new(start: Vec<f64>, surpluses: &'a [f64]) -> Self {
        let (slope, distribution, certificate) =
            (vec![0.0; start.len()], start.clone(), PairBound::default());
        Self {
            surpluses,
            atoms: vec![(None, 1.0)],
            start,
            slope,
            distribution,
            value: f64::INFINITY,
            certificate,
        }
    }

    /// Starts where a guessed tangent is lowest.
    pub fn from_tangent(tangent: Tangent, slope: &[f64], surpluses: &'a [f64]) -> Result<Self> {
        let (lowest, mut start) =
            (cheapest(slope, surpluses).ok_or(Error::Infeasible)?, vec![0.0; slope.len()]);
        lowest.vertex.add_to(&mut start, 1.0);
        Ok(Self { certificate: PairBound::new(tangent, lowest), ..Self::new(start, surpluses) })
    }

    pub fn has_converged(&self) -> bool {
        self.certificate.bound() >= (1.0 - CLOSED_GAP) * self.value
    }

    /// Takes up to `steps` steps, and stops once the bound exceeds `enough`. Each line search
    /// evaluates the objective up to `probes` times.
    pub fn run(
        &mut self,
        objective: &mut impl ExcessRisk,
        steps: usize,
        probes: usize,
        enough: f64,
    ) -> Result<()> {
        if self.certificate.bound() > enough {
            return Ok(());
        }
        let mut tangent = objective.tangent(&self.distribution, &mut self.slope)?;
        let mut direction = vec![0.0; self.slope.len()];
        for step in 0..=steps {
            let lowest = cheapest(&self.slope, self.surpluses).ok_or(Error::Infeasible)?;
            let certificate = PairBound::new(tangent, lowest);
            self.value = tangent.value;
            if certificate.bound() > self.certificate.bound() {
                self.certificate = certificate;
            }
            let height = |atom: Option<Vertex>| {
                atom.map_or_else(|| dot(&self.start, &self.slope), |vertex| vertex.dot(&self.slope))
            };
            let away = argmax(self.atoms.iter().map(|(atom, _)| height(*atom)));
            let (worst, weight) = self.atoms[away];
            let is_stationary =
                height(worst) - lowest.vertex.dot(&self.slope) <= CLOSED_GAP * self.value.max(0.0);
            if step == steps || is_stationary || self.certificate.bound() > enough {
                break;
            }
            direction.fill(0.0);
            lowest.vertex.add_to(&mut direction, weight);
            match worst {
                Some(vertex) => vertex.add_to(&mut direction, -weight),
                None => direction
                    .iter_mut()
                    .zip(&self.start)
                    .for_each(|(change, share)| *change -= weight * share),
            }
            let length;
            (length, tangent) = self.line_search(objective, &direction, probes)?;
            self.shift_weight(away, lowest.vertex, length * weight);
        }
        Ok(())
    }

    /// Moves along `direction`, by at most all of it, to where the derivative is nearly zero.
    fn line_search(
        &mut self,
        objective: &mut impl ExcessRisk,
        direction: &[f64],
        probes: usize,
    ) -> Result<(f64, Tangent)> {
        let (origin, first) = (self.distribution.clone(), dot(&self.slope, direction));
        let (mut low, mut high, mut length) = ((0.0, first), (1.0, 0.0), 1.0);
        let mut probe = 1;
        loop {
            for ((share, old), change) in self.distribution.iter_mut().zip(&origin).zip(direction) {
                *share = Some(old + length * change).filter(|share| *share > 1e-15).unwrap_or(0.0);
            }
            let tangent = objective.tangent(&self.distribution, &mut self.slope)?;
            let derivative = dot(&self.slope, direction);
            let has_fallen = tangent.value <= self.value;
            let is_flat =
                derivative.abs() <= 0.05 * first.abs() || (length == 1.0 && derivative < 0.0);
            if (is_flat && has_fallen) || probe >= probes {
                return Ok((length, tangent));
            }
            // Without convexity, a higher value may come with a falling slope.
            match derivative > 0.0 || tangent.value > self.value * (1.0 + 1e-6) {
                true => high = (length, derivative.abs()),
                false => low = (length, derivative),
            }
            // Secants suit smooth pieces, and halving suits kinks.
            let share = if probe % 3 == 0 { 0.5 } else { low.1 / (low.1 - high.1) };
            length = low.0 + (high.0 - low.0) * if share.is_finite() { share } else { 0.5 };
            probe += 1;
        }
    }

    fn shift_weight(&mut self, away: usize, toward: Vertex, weight: f64) {
        self.atoms[away].1 -= weight;
        match self.atoms.iter_mut().find(|(atom, _)| *atom == Some(toward)) {
            Some((_, atom_weight)) => *atom_weight += weight,
            None => self.atoms.push((Some(toward), weight)),
        }
        self.atoms.retain(|(_, weight)| *weight > 0.0);
    }
}

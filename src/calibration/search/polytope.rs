//! The distributions that qualify: those under which the mean surplus is not negative.

use super::{argmax, dot};

/// A vertex of that set. It mixes a label `above`, whose surplus is not negative, with `share` of a
/// label `below`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vertex {
    pub above: usize,
    pub below: usize,
    pub share: f64,
}

impl Vertex {
    pub fn dot(&self, values: &[f64]) -> f64 {
        (1.0 - self.share) * values[self.above] + self.share * values[self.below]
    }

    pub fn add_to(&self, distribution: &mut [f64], weight: f64) {
        distribution[self.above] += weight * (1.0 - self.share);
        distribution[self.below] += weight * self.share;
    }
}

/// The least mean cost of a distribution that qualifies.
#[derive(Clone, Copy, Debug)]
pub struct Cheapest {
    pub vertex: Vertex,
    /// A lower bound on the least cost, proved by duality.
    pub cost: f64,
    /// The multiplier of the surplus constraint. The least cost rises by at least this for each
    /// unit that the surpluses fall.
    pub price: f64,
}

/// Minimises the mean of `costs` over the distributions that qualify. Returns `None` if every
/// surplus is negative.
pub fn cheapest(costs: &[f64], surpluses: &[f64]) -> Option<Cheapest> {
    let cheapest_at = |price: f64| {
        argmax(costs.iter().zip(surpluses).map(|(cost, surplus)| price * surplus - cost))
    };
    let worth =
        |(cost, surplus): (&f64, &f64)| if *surplus >= 0.0 { -cost } else { f64::NEG_INFINITY };
    let (mut below, mut above) = (cheapest_at(0.0), argmax(costs.iter().zip(surpluses).map(worth)));
    if surpluses[above] < 0.0 {
        return None;
    }
    if costs[above] <= costs[below] {
        return Some(Cheapest {
            vertex: Vertex { above, below: above, share: 0.0 },
            cost: costs[above],
            price: 0.0,
        });
    }
    // Each label is a point (surplus, cost). Lower a chord that crosses zero surplus until no point
    // lies below it.
    let mut rounds = costs.len();
    loop {
        let width = surpluses[above] - surpluses[below];
        let price = ((costs[above] - costs[below]) / width).max(0.0);
        let (lowest, height) =
            (cheapest_at(price), |label: usize| costs[label] - price * surpluses[label]);
        let rounding = 1e-14 * (costs[above].abs() + costs[below].abs());
        if height(lowest) >= height(above).min(height(below)) - rounding || rounds == 0 {
            let vertex = Vertex { above, below, share: surpluses[above] / width };
            return Some(Cheapest { vertex, cost: height(lowest), price });
        }
        *if surpluses[lowest] >= 0.0 { &mut above } else { &mut below } = lowest;
        rounds -= 1;
    }
}

/// Turns a solver's approximate answer into a distribution that qualifies exactly.
pub fn repair(mut distribution: Vec<f64>, surpluses: &[f64]) -> Vec<f64> {
    distribution.iter_mut().filter(|share| **share < 1e-10).for_each(|share| *share = 0.0);
    let (largest, shortfall) = (argmax(surpluses.iter().copied()), -dot(&distribution, surpluses));
    if shortfall > 0.0 {
        let part = |is_gain: bool| {
            let terms = distribution
                .iter()
                .zip(surpluses)
                .filter(|(_, surplus)| (**surplus > 0.0) == is_gain);
            terms.map(|(share, surplus)| share * surplus.abs()).sum::<f64>()
        };
        let kept = part(true) / part(false);
        distribution
            .iter_mut()
            .zip(surpluses)
            .filter(|(_, surplus)| **surplus < 0.0)
            .for_each(|(share, _)| *share *= kept);
    }
    if distribution.iter().all(|&share| share == 0.0) {
        distribution[largest] = 1.0;
    }
    let total: f64 = distribution.iter().sum();
    distribution.iter_mut().for_each(|share| *share /= total);
    distribution
}

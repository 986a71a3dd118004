//! The losses against their definitions, finite differences and the smoothing bounds.

use approx::assert_relative_eq;
use ndarray::Array1;
use proptest::prelude::*;
use rand::Rng;
use structmin::Parts;
use structmin::loss::{Hinge, L2Smoothing, LogLoss, Loss, LossValue, SmoothedHinge};
use structmin::oracle::{Chain, InferenceOracle};

use crate::common::{generator, numbers, seeded, sequences, slopes};

#[derive(Debug)]
struct Case {
    chain: Chain,
    truth: Vec<usize>,
    scores: Array1<f64>,
    outputs: Vec<Vec<usize>>,
}

fn cases(scales: &'static [f64]) -> impl Strategy<Value = Case> {
    let inputs = (1..=4usize, 2..=3usize, prop::sample::select(scales), any::<u64>());
    inputs.prop_map(|(len, labels, scale, seed)| {
        let (chain, random) = (Chain::new(len, labels).unwrap(), &mut generator(seed));
        let truth = (0..len).map(|_| random.random_range(0..labels)).collect();
        let scores = scale * numbers(random, chain.num_parts());
        Case { chain, truth, scores, outputs: sequences(len, labels) }
    })
}

impl Case {
    fn at(&self, loss: &dyn Loss<Chain>, scores: &Array1<f64>) -> (LossValue, Array1<f64>) {
        let mut gradient = vec![0.0; scores.len()];
        let value = loss.evaluate(&self.chain, &self.truth, &scores.to_vec(), &mut gradient);
        (value.unwrap(), gradient.into())
    }

    fn value(&self, loss: &dyn Loss<Chain>) -> LossValue {
        self.at(loss, &self.scores).0
    }

    /// z for every output, with the task loss counted `loss_weight` times.
    fn violations(&self, loss_weight: f64) -> Array1<f64> {
        let score = |output| {
            let mut parts = Parts::new();
            self.chain.parts(output, &mut parts);
            parts.dot(&self.scores.to_vec()).unwrap()
                + loss_weight * self.chain.task_loss(&self.truth, output)
        };
        self.outputs.iter().map(|output| score(output) - score(&self.truth)).collect()
    }
}

fn max(values: &Array1<f64>) -> f64 {
    values.fold(f64::NEG_INFINITY, |max, &value| max.max(value))
}

fn l2(top_k: usize, mu: f64) -> SmoothedHinge<L2Smoothing> {
    SmoothedHinge::new(L2Smoothing::default().with_top_k(top_k).unwrap(), mu).unwrap()
}

/// The projection of z/μ onto the simplex, by bisection on its threshold.
fn project(z: &Array1<f64>, mu: f64) -> Array1<f64> {
    let weights = |threshold: f64| z.mapv(|z| (z - threshold).max(0.0) / mu);
    let (mut low, mut high) = (max(z) - mu, max(z));
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        *(if weights(middle).sum() > 1.0 { &mut low } else { &mut high }) = middle;
    }
    weights(low)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn values_follow_their_definitions(case in cases(&[0.0, 0.3, 3.0]), mu in 0.05..5.0f64) {
        let z = case.violations(1.0);
        assert_relative_eq!(case.value(&Hinge).value, max(&z), epsilon = 1e-12);
        let log = case.violations(0.0).exp().sum().ln();
        assert_relative_eq!(case.value(&LogLoss).value, log, epsilon = 1e-12);

        let soft = ((&z - max(&z)) / mu).exp();
        let entropy = case.value(&SmoothedHinge::entropy(mu).unwrap());
        assert_relative_eq!(entropy.value, max(&z) + mu * soft.sum().ln(), epsilon = 1e-11);
        assert_relative_eq!(entropy.mean_violation.unwrap(), soft.dot(&z) / soft.sum(), epsilon = 1e-11);

        let (u, found) = (project(&z, mu), case.value(&l2(100, mu)));
        assert_relative_eq!(found.value, u.dot(&z) - mu / 2.0 * (u.dot(&u) - 1.0), epsilon = 1e-10);
        assert_relative_eq!(found.mean_violation.unwrap(), u.dot(&z), epsilon = 1e-9);
        assert_relative_eq!(found.hinge.unwrap(), max(&z), epsilon = 1e-12);
        assert_eq!((found.capped, found.upper_bound), (0.0, found.value));
    }

    #[test]
    fn smoothing_adds_no_more_than_its_bound(case in cases(&[0.0, 0.3, 3.0]), mu in 0.001..5.0) {
        let excess = |loss: &dyn Loss<Chain>| case.value(loss).value - case.value(&Hinge).value;
        let within = |limit: f64| -1e-11..=limit + 1e-11;
        assert!(within(mu / 2.0).contains(&excess(&l2(100, mu))));
        let entropy = SmoothedHinge::entropy(mu).unwrap();
        assert!(within(mu * (case.outputs.len() as f64).ln()).contains(&excess(&entropy)));
    }

    #[test]
    fn a_capped_call_brackets_the_true_value(case in cases(&[0.0, 0.3]), mu in 0.05..5.0, k in 1..6usize) {
        let (exact, capped) = (case.value(&l2(100, mu)).value, case.value(&l2(k, mu)));
        assert!(capped.value <= exact + 1e-12 && exact <= capped.upper_bound + 1e-12);
        let active = project(&case.violations(1.0), mu).iter().filter(|&&u| u > 1e-9).count();
        assert_eq!(capped.capped, f64::from(active > k));
    }

    #[test]
    fn gradients_match_finite_differences(case in cases(&[0.3, 3.0]), mu in 0.1..5.0) {
        let entropy = SmoothedHinge::entropy(mu).unwrap();
        for loss in [&Hinge as &dyn Loss<Chain>, &LogLoss, &entropy, &l2(100, mu), &l2(2, mu)] {
            let expected = slopes(&case.scores, |scores| case.at(loss, scores).0.value);
            assert_relative_eq!(case.at(loss, &case.scores).1, expected, epsilon = 1e-5);
        }
    }
}

#[test]
fn settings_out_of_range_are_refused() {
    for mu in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(SmoothedHinge::l2(mu).is_err());
    }
    assert!(L2Smoothing::default().with_top_k(0).is_err());
}

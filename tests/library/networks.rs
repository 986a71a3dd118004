//! Networks against their definitions, and the check of a model's derivatives.

use approx::assert_abs_diff_eq;
use ndarray::{Array2, array};
use proptest::prelude::*;
use rand::Rng;
use structmin::model::{
    Activation, Differentiable, Linearized, Network, ScoreModel, check_derivatives,
};
use structmin::{Error, Result};

use crate::common::{chain_examples, chain_model, generator, seeded};

fn scores<M: ScoreModel>(model: &M, weights: &[f64], input: &M::Input) -> Vec<f64> {
    let mut scores = vec![0.0; model.num_parts(input).unwrap()];
    model.scores(weights, input, &mut scores).unwrap();
    scores
}

fn noise(random: &mut impl Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// Any layers in any order, with random weights and items.
fn random_network(seed: u64) -> (Network, Vec<f64>, Array2<f64>) {
    let random = &mut generator(seed);
    let [height, width, channels] = [7, 6, 3].map(|most| random.random_range(1..=most));
    let mut network = Network::new(height, width, channels).unwrap();
    for _ in 0..random.random_range(0..7) {
        let size = random.random_range(1..=3);
        network =
            match random.random_range(0..7) {
                0 => network.dense(size + 1),
                1 | 2 => network.convolution(2 * size - 1, random.random_range(1..4)),
                3 => network.max_pool(size),
                4 => network.mean_pool(size),
                _ => Ok(network
                    .activation(Activation::NAMES[random.random_range(0..4)].parse().unwrap())),
            }
            .unwrap();
    }
    let network = network
        .with_output_scale(0.5)
        .unwrap()
        .with_shared_parts(random.random_range(0..3))
        .unwrap();
    // Forty items take several groups of windows.
    let shape = ([0, 1, 3, 40][random.random_range(0..4)], height * width * channels);
    let input = Array2::from_shape_vec(shape, noise(random, shape.0 * shape.1)).unwrap();
    let weights = noise(random, network.num_weights());
    (network, weights, input)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn products_are_derivatives_and_files_keep_everything(seed in any::<u64>()) {
        let (network, weights, input) = random_network(seed);
        check_derivatives(&network, &weights, &input).unwrap();
        prop_assert_eq!(Network::from_bytes(&network.to_bytes(&weights).unwrap()).unwrap(), (network, weights));
    }

    /// Items without a gradient are skipped on the way back.
    #[test]
    fn a_sparse_gradient_is_pulled_back_like_any_other(seed in any::<u64>()) {
        let ((network, weights, input), random) = (random_network(seed), &mut generator(seed));
        let (linearized, direction) = (Linearized::new(network.clone(), &weights).unwrap(), noise(random, weights.len()));
        let prepared = linearized.prepare(input.clone()).unwrap();
        let moved = Vec::from_iter(weights.iter().zip(&direction).map(|(w, v)| w + v));
        let (before, after) = (scores(&network, &weights, &input), scores(&linearized, &moved, &prepared));
        prop_assert_eq!(&before, &scores(&linearized, &weights, &prepared));
        let covector = Vec::from_iter(before.iter().map(|_| f64::from(random.random_range(0..before.len()) < 2)));
        let mut gradient = vec![0.0; weights.len()];
        linearized.pull_back(&moved, &prepared, &covector, &mut gradient).unwrap();
        let forward: f64 = covector.iter().zip(after.iter().zip(&before)).map(|(u, (a, b))| u * (a - b)).sum();
        assert_abs_diff_eq!(forward, gradient.iter().zip(&direction).map(|(g, v)| g * v).sum::<f64>(), epsilon = 1e-9);
    }

    #[test]
    fn a_convolution_is_its_sum_over_windows(seed in any::<u64>(), height in 1..6usize, width in 1..6usize, reach in 0..3usize) {
        let (size, random) = (2 * reach + 1, &mut generator(seed));
        let network = Network::new(height, width, 2).unwrap().convolution(size, 3).unwrap();
        let (weights, pixels) = (noise(random, network.num_weights()), noise(random, height * width * 2));
        let found = scores(&network, &weights, &Array2::from_shape_vec((1, pixels.len()), pixels.clone()).unwrap());
        for ((row, column, output), found) in ndarray::indices((height, width, 3)).into_iter().zip(found) {
            let term = |(down, right, input): (usize, usize, usize)| {
                let (y, x) = ((row + down).checked_sub(reach)?, (column + right).checked_sub(reach)?);
                (y < height && x < width).then(|| pixels[(y * width + x) * 2 + input] * weights[((down * size + right) * 2 + input) * 3 + output])
            };
            let sum: f64 = ndarray::indices((size, size, 2)).into_iter().filter_map(term).sum();
            assert_abs_diff_eq!(found, sum + weights[size * size * 6 + output], epsilon = 1e-12);
        }
    }
}

#[test]
fn pools_and_activations_follow_their_definitions_and_keep_nan() {
    let (picture, plain) =
        (array![[1., 2., 9., 3., -8., 7., 5., 4., 6.]], || Network::new(3, 3, 1).unwrap());
    assert_eq!(scores(&plain().max_pool(2).unwrap(), &[], &picture), [3., 9., 5., 6.]);
    assert_eq!(scores(&plain().mean_pool(2).unwrap(), &[], &picture), [-0.5, 8., 4.5, 6.]);
    type Definition = fn(f64) -> f64;
    let definitions: [(Activation, Definition); 4] = [
        (Activation::Relu, |x| x.max(0.0)),
        (Activation::Tanh, f64::tanh),
        (Activation::Softplus, |x| x.exp().ln_1p()),
        (Activation::Silu, |x| x / (1.0 + (-x).exp())),
    ];
    let values = array![[-700., -20., -1., -1e-3, 0., 0.3, 2., 30., 700.]];
    let spoilt = array![[9., f64::NAN, 0., 0., 9., 0., 0., 0., 0.]];
    for (activation, definition) in definitions {
        let network = plain().activation(activation);
        assert_abs_diff_eq!(
            &scores(&network, &[], &values)[..],
            values.mapv(definition).as_slice().unwrap(),
            epsilon = 1e-13
        );
        assert!(scores(&network.max_pool(2).unwrap(), &[], &spoilt)[0].is_nan());
    }
}

#[test]
fn seeds_sizes_and_damaged_files() {
    let network = Network::new(1, 1, 50).unwrap().dense(40).unwrap();
    let weights = network.initial_weights();
    assert!(
        weights == network.initial_weights()
            && weights != network.clone().with_seed(1).initial_weights()
    );
    assert_abs_diff_eq!(weights.iter().map(|w| w * w).sum::<f64>(), 40.0, epsilon = 3.0);
    let new = || Network::new(4, 4, 1).unwrap();
    assert!(
        [
            new().convolution(2, 1),
            new().dense(0),
            new().dense(usize::MAX),
            new().max_pool(0),
            Network::new(0, 1, 1)
        ]
        .iter()
        .all(Result::is_err)
    );
    assert!(network.num_parts(&Array2::zeros((2, 49))).is_err());
    let (input, foreign) = (
        Array2::zeros((1, 50)),
        new().forward(&[], &Array2::zeros((1, 16)), &mut [0.0; 16]).unwrap(),
    );
    assert!(network.push_forward(&weights, &input, &foreign, &weights, &mut [0.0; 40]).is_err());

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("network");
    network.save(&path, &weights).unwrap();
    assert!(
        network.save(&path, &weights[1..]).is_err()
            && network.save(&path, &vec![f64::NAN; weights.len()]).is_err()
    );
    assert_eq!(Network::load(&path).unwrap(), (network, weights));
    let mut bytes = std::fs::read(&path).unwrap();
    assert!((0..bytes.len()).step_by(97).all(|len| Network::from_bytes(&bytes[..len]).is_err()));
    bytes[300] ^= 1;
    assert!(Network::from_bytes(&bytes).unwrap_err().to_string().contains("damaged"));
}

/// The score w₀·w₁, with the fault that it names.
struct Product(&'static str);

impl ScoreModel for Product {
    type Input = ();

    fn num_weights(&self) -> usize {
        2
    }

    fn num_parts(&self, (): &()) -> Result<usize> {
        Ok(1)
    }

    fn scores(&self, w: &[f64], (): &(), scores: &mut [f64]) -> Result<()> {
        scores[0] = w[0] * w[1] + if self.0 == "`scores`" { scores[0] } else { 0.0 };
        Ok(())
    }

    fn pull_back(&self, w: &[f64], (): &(), u: &[f64], gradient: &mut [f64]) -> Result<()> {
        gradient[0] += u[0] * w[usize::from(self.0 != "`pull_back`")];
        gradient[1] = u[0] * w[0] + if self.0 == "must add" { 0.0 } else { gradient[1] };
        Ok(())
    }
}

impl Differentiable for Product {
    type Activations = ();

    fn push_forward(
        &self,
        w: &[f64],
        (): &(),
        (): &(),
        v: &[f64],
        change: &mut [f64],
    ) -> Result<()> {
        change[0] = v[0] * w[1] + w[0] * v[1] * if self.0 == "`push_forward`" { 1.01 } else { 1.0 };
        Ok(())
    }
}

#[test]
fn the_check_names_the_faulty_method() {
    check_derivatives(&Product("none"), &[0.7, -1.9], &()).unwrap();
    check_derivatives(
        &chain_model(),
        &noise(&mut generator(1), 27),
        chain_examples(1, 1)[0].input(),
    )
    .unwrap();
    for fault in ["`scores`", "`push_forward`", "`pull_back`", "must add"] {
        let result = check_derivatives(&Product(fault), &[0.7, -1.9], &());
        assert!(
            matches!(&result, Err(Error::WrongDerivative(message)) if message.contains(fault)),
            "{fault}: {result:?}"
        );
    }
}

#[test]
fn a_network_of_version_1_scores_as_it_did() {
    let bytes = include_bytes!("../fixtures/version-1.network");
    let (network, weights) = Network::from_bytes(bytes).unwrap();
    let (input, mut scores) = (Array2::from_shape_fn((1, 8), |(_, j)| j as f64 / 4.0), [0.0; 3]);
    network.scores(&weights, &input, &mut scores).unwrap();
    for (score, known) in
        scores.iter().zip([0.31869588046530073, 0.5223724809741654, 0.15425144988758405])
    {
        assert!((score - known).abs() < 1e-12, "{scores:?}");
    }
}

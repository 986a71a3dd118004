//! Feed-forward networks.

mod activation;
mod affine;
mod file;
mod passes;
mod pool;

pub use activation::Activation;
pub use passes::NetworkActivations;

use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::{Result, check};
use affine::Affine;
use pool::Pool;

/// No layer may have more numbers than this for one item.
const MAX_SIZE: f64 = (1u64 << 30) as f64;

/// Layers in sequence, applied to each item of an example: a letter of a word, or one whole
/// picture.
///
/// An input is an `items × (height · width · channels)` array in row-major order, with the channel
/// changing fastest. The scores are each item's outputs in that same order, followed by any [shared
/// parts](Self::with_shared_parts). The weights are each layer's matrix, with a row for each of its
/// inputs, and then its biases; the shared parts come last.
///
/// ```
/// use structmin::model::{Activation, Network, ScoreModel};
///
/// // 16 × 8 pixels to 26 letters, and the transitions of a chain.
/// let network = Network::new(16, 8, 1)?.convolution(5, 8)?.max_pool(2)?.activation(Activation::Silu);
/// let network = network.dense(26)?.with_shared_parts(26 * 26)?.with_seed(7);
/// let (weights, word) = (network.initial_weights(), ndarray::Array2::zeros((3, 128)));
/// assert_eq!(network.num_parts(&word)?, 3 * 26 + 26 * 26);
///
/// let bytes = network.to_bytes(&weights)?;
/// assert_eq!(Network::from_bytes(&bytes)?, (network, weights));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    architecture: Architecture,
    layers: Vec<Layer>,
    output: ItemShape,
    /// The number of weights in the layers, without the shared parts.
    layer_weights: usize,
}

/// All that it takes to build the network again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Architecture {
    input: ItemShape,
    steps: Vec<LayerSpec>,
    output_scale: f64,
    shared_parts: usize,
    seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LayerSpec {
    Dense { outputs: usize },
    Convolution { size: usize, channels: usize },
    MaxPool { size: usize },
    MeanPool { size: usize },
    Activation(Activation),
}

#[derive(Clone, Debug, PartialEq)]
enum Layer {
    Affine(Affine),
    Pool(Pool),
    Activation(Activation),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct ItemShape {
    height: usize,
    width: usize,
    channels: usize,
}

impl ItemShape {
    fn new(height: usize, width: usize, channels: usize) -> Result<Self> {
        check_size(height as f64 * width as f64 * channels as f64)?;
        Ok(Self { height, width, channels })
    }

    fn len(self) -> usize {
        self.height * self.width * self.channels
    }
}

fn check_size(size: f64) -> Result<()> {
    let is_valid = (1.0..=MAX_SIZE).contains(&size);
    check::parameter("the size of a layer", size, is_valid, "between 1 and 2^30").map(drop)
}

impl Network {
    /// No layers yet, for items of this shape. Plain features are `Network::new(1, 1, features)`.
    pub fn new(height: usize, width: usize, channels: usize) -> Result<Self> {
        let input = ItemShape::new(height, width, channels)?;
        let architecture =
            Architecture { input, steps: Vec::new(), output_scale: 1.0, shared_parts: 0, seed: 0 };
        Ok(Self { architecture, layers: Vec::new(), output: input, layer_weights: 0 })
    }

    /// Adds a layer that maps all of an item to `outputs` numbers.
    pub fn dense(self, outputs: usize) -> Result<Self> {
        self.then(LayerSpec::Dense { outputs })
    }

    /// Adds a convolution with an odd `size` × `size` window. Zeros pad the edges, so height and
    /// width stay.
    pub fn convolution(self, size: usize, channels: usize) -> Result<Self> {
        self.then(LayerSpec::Convolution { size, channels })
    }

    /// Keeps each channel's largest value in each `size` × `size` block. Blocks at the edges may be
    /// smaller.
    pub fn max_pool(self, size: usize) -> Result<Self> {
        self.then(LayerSpec::MaxPool { size })
    }

    /// As [`max_pool`](Self::max_pool) with the mean, which is smooth.
    pub fn mean_pool(self, size: usize) -> Result<Self> {
        self.then(LayerSpec::MeanPool { size })
    }

    /// Applies `activation` to every number.
    #[must_use]
    pub fn activation(mut self, activation: Activation) -> Self {
        self.architecture.steps.push(LayerSpec::Activation(activation));
        self.layers.push(Layer::Activation(activation));
        self
    }

    /// Appends `count` parts whose scores are weights of their own, such as transitions.
    pub fn with_shared_parts(mut self, count: usize) -> Result<Self> {
        check_size(count.max(1) as f64)?;
        self.architecture.shared_parts = count;
        Ok(self)
    }

    /// Multiplies the last layer's outputs by `scale`, which is positive. Where an output sums very
    /// many parts, as a box does its cells, a small one keeps its score in range.
    pub fn with_output_scale(mut self, scale: f64) -> Result<Self> {
        self.architecture.output_scale = check::positive("the output scale", scale)?;
        Ok(self)
    }

    /// Seeds the [initial weights](Self::initial_weights). The default is 0.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.architecture.seed = seed;
        self
    }

    fn then(mut self, step: LayerSpec) -> Result<Self> {
        let (input, start) = (self.output, self.layer_weights);
        let layer = match step {
            LayerSpec::Dense { outputs } => {
                Layer::Affine(Affine::new(ItemShape::new(1, 1, input.len())?, 1, outputs, start)?)
            }
            LayerSpec::Convolution { size, channels } => {
                Layer::Affine(Affine::new(input, size, channels, start)?)
            }
            LayerSpec::MaxPool { size } => Layer::Pool(Pool::new(input, size, true)?),
            LayerSpec::MeanPool { size } => Layer::Pool(Pool::new(input, size, false)?),
            LayerSpec::Activation(activation) => return Ok(self.activation(activation)),
        };
        match &layer {
            Layer::Affine(affine) => {
                (self.output, self.layer_weights) = (affine.output, affine.weights().end)
            }
            Layer::Pool(pool) => self.output = pool.output,
            Layer::Activation(_) => {}
        }
        check_size(self.layer_weights.max(1) as f64)?;
        self.architecture.steps.push(step);
        self.layers.push(layer);
        Ok(self)
    }

    /// Where solvers start: uniform, with variance 1 over the number of inputs. Biases and shared
    /// parts are zero.
    pub fn initial_weights(&self) -> Vec<f64> {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(self.architecture.seed);
        let mut weights = vec![0.0; self.layer_weights + self.architecture.shared_parts];
        for layer in &self.layers {
            if let Layer::Affine(affine) = layer {
                let limit = (3.0 / affine.patch_len() as f64).sqrt();
                weights[affine.matrix()].fill_with(|| random.random_range(-limit..limit));
            }
        }
        weights
    }
}

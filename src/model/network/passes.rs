//! The scores of a network, and its Jacobian products.

use std::borrow::Cow;

use ndarray::Array2;

use super::{Layer, Network};
use crate::model::{Differentiable, PartLoss, ScoreModel};
use crate::{Error, Result, check};

/// What a [`Network`]'s Jacobian products reuse of one example.
#[derive(Clone, Debug, Default)]
pub struct NetworkActivations {
    items: usize,
    layers: Vec<Kept>,
}

/// What one layer keeps of the forward pass, for each item in turn.
#[derive(Clone, Debug, Default)]
struct Kept {
    /// An affine layer's inputs, or an activation's derivatives.
    values: Vec<f64>,
    winners: Vec<u32>,
}

/// The rows of `chosen` items, out of `items`.
fn rows<'a, T: Clone>(all: &'a [T], items: usize, chosen: &[usize]) -> Cow<'a, [T]> {
    if chosen.len() == items {
        return all.into();
    }
    let len = all.len() / items;
    chosen.iter().map(|item| &all[item * len..][..len]).collect::<Vec<_>>().concat().into()
}

fn multiply(values: &mut [f64], factors: &[f64]) {
    values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
}

impl Network {
    fn check_lengths(&self, weights: [usize; 2], input: &Array2<f64>, parts: usize) -> Result<()> {
        weights
            .into_iter()
            .try_for_each(|len| check::length("weights", self.num_weights(), len))?;
        check::length("part scores", self.num_parts(input)?, parts)
    }

    /// Fails unless the activations fit this network and `input`.
    fn check_kept(&self, activations: &NetworkActivations, input: &Array2<f64>) -> Result<()> {
        let (items, mut len) = (input.nrows(), self.architecture.input.len());
        let mut fits = |(layer, kept): (&Layer, &Kept)| match layer {
            Layer::Affine(affine) => {
                kept.values.len() == items * std::mem::replace(&mut len, affine.output.len())
            }
            Layer::Activation(_) => kept.values.len() == items * len,
            Layer::Pool(pool) => {
                let inputs = std::mem::replace(&mut len, pool.output.len());
                !pool.is_max
                    || kept.winners.len() == items * len
                        && kept.winners.iter().fold(0, |max, &place| place.max(max)) < inputs as u32
            }
        };
        let has_same_sizes =
            (activations.items, activations.layers.len()) == (items, self.layers.len());
        if has_same_sizes && self.layers.iter().zip(&activations.layers).all(&mut fits) {
            return Ok(());
        }
        Err(Error::InvalidInput("the activations are from another network or input".into()))
    }

    /// Writes the last layer's `outputs`, and then the shared parts out of `weights`.
    fn write_parts(&self, outputs: Option<&[f64]>, weights: &[f64], parts: &mut [f64]) {
        let (of_items, shared) = parts.split_at_mut(parts.len() - self.architecture.shared_parts);
        match outputs {
            Some(outputs) => of_items
                .iter_mut()
                .zip(outputs)
                .for_each(|(part, output)| *part = self.architecture.output_scale * output),
            None => of_items.fill(0.0),
        }
        shared.copy_from_slice(&weights[self.layer_weights..]);
    }
}

impl ScoreModel for Network {
    type Input = Array2<f64>;

    fn num_weights(&self) -> usize {
        self.layer_weights + self.architecture.shared_parts
    }

    fn num_parts(&self, input: &Array2<f64>) -> Result<usize> {
        check::length("numbers in an item", self.architecture.input.len(), input.ncols())?;
        Ok(input.nrows() * self.output.len() + self.architecture.shared_parts)
    }

    fn scores(&self, weights: &[f64], input: &Array2<f64>, scores: &mut [f64]) -> Result<()> {
        self.forward(weights, input, scores).map(drop)
    }

    fn pull_back(
        &self,
        weights: &[f64],
        input: &Array2<f64>,
        part_gradient: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        let activations = self.forward(weights, input, &mut vec![0.0; part_gradient.len()])?;
        self.pull_back_with(weights, input, &activations, part_gradient, gradient)
    }

    fn backpropagate(
        &self,
        weights: &[f64],
        input: &Array2<f64>,
        loss: &mut PartLoss,
        gradient: &mut [f64],
    ) -> Result<()> {
        let parts = self.num_parts(input)?;
        let (mut scores, mut part_gradient) = (vec![0.0; parts], vec![0.0; parts]);
        let activations = self.forward(weights, input, &mut scores)?;
        loss(&scores, &mut part_gradient)?;
        self.pull_back_with(weights, input, &activations, &part_gradient, gradient)
    }

    fn starting_weights(&self) -> Option<Vec<f64>> {
        Some(self.initial_weights())
    }
}

impl Differentiable for Network {
    type Activations = NetworkActivations;

    fn forward(
        &self,
        weights: &[f64],
        input: &Array2<f64>,
        scores: &mut [f64],
    ) -> Result<NetworkActivations> {
        self.check_lengths([weights.len(); 2], input, scores.len())?;
        let (items, mut layers) = (input.nrows(), Vec::with_capacity(self.layers.len()));
        let mut values =
            input.as_slice().map_or_else(|| input.iter().copied().collect(), <[f64]>::to_vec);
        for layer in &self.layers {
            let mut kept = Kept::default();
            match layer {
                Layer::Affine(affine) => {
                    kept.values =
                        std::mem::replace(&mut values, affine.bias_outputs(weights, items));
                    affine.add_product(weights, &kept.values, &mut values);
                }
                Layer::Pool(pool) => {
                    kept.winners = if pool.is_max { pool.winners(&values) } else { Vec::new() };
                    values = pool.apply(&kept.winners, &values);
                }
                Layer::Activation(activation) => kept.values = activation.apply(&mut values),
            }
            layers.push(kept);
        }
        self.write_parts(Some(&values), weights, scores);
        Ok(NetworkActivations { items, layers })
    }

    fn push_forward(
        &self,
        weights: &[f64],
        input: &Array2<f64>,
        activations: &NetworkActivations,
        direction: &[f64],
        change: &mut [f64],
    ) -> Result<()> {
        self.check_lengths([weights.len(), direction.len()], input, change.len())?;
        self.check_kept(activations, input)?;
        // The change is zero until the first layer with weights.
        let mut moved: Option<Vec<f64>> = None;
        for (layer, kept) in self.layers.iter().zip(&activations.layers) {
            match (layer, &mut moved) {
                (Layer::Affine(affine), _) => {
                    let mut outputs = affine.bias_outputs(direction, activations.items);
                    affine.add_product(direction, &kept.values, &mut outputs);
                    moved
                        .iter()
                        .for_each(|inputs| affine.add_product(weights, inputs, &mut outputs));
                    moved = Some(outputs);
                }
                (Layer::Pool(pool), Some(values)) => *values = pool.apply(&kept.winners, values),
                (Layer::Activation(_), Some(values)) => multiply(values, &kept.values),
                (_, None) => {}
            }
        }
        self.write_parts(moved.as_deref(), direction, change);
        Ok(())
    }

    /// Items whose parts have no gradient are skipped. Under a margin loss, most items soon have
    /// none.
    fn pull_back_with(
        &self,
        weights: &[f64],
        input: &Array2<f64>,
        activations: &NetworkActivations,
        part_gradient: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        self.check_lengths([weights.len(), gradient.len()], input, part_gradient.len())?;
        self.check_kept(activations, input)?;
        let (items, len) = (activations.items, self.output.len());
        let (of_items, shared) = part_gradient.split_at(items * len);
        gradient[self.layer_weights..]
            .iter_mut()
            .zip(shared)
            .for_each(|(sum, slope)| *sum += slope);

        let chosen = Vec::from_iter(
            (0..items)
                .filter(|item| of_items[item * len..][..len].iter().any(|&slope| slope != 0.0)),
        );
        let first = self.layers.iter().position(|layer| matches!(layer, Layer::Affine(_)));
        let Some(first) = first.filter(|_| !chosen.is_empty()) else { return Ok(()) };
        let mut slopes = Vec::from_iter(
            rows(of_items, items, &chosen)
                .iter()
                .map(|slope| self.architecture.output_scale * slope),
        );
        for (index, (layer, kept)) in
            self.layers.iter().zip(&activations.layers).enumerate().skip(first).rev()
        {
            let values = rows(&kept.values, items, &chosen);
            match layer {
                Layer::Affine(affine) => {
                    affine.add_gradient(&values, &slopes, gradient);
                    if index > first {
                        slopes = affine.input_slopes(weights, &slopes);
                    }
                }
                Layer::Pool(pool) => {
                    slopes = pool.input_slopes(&rows(&kept.winners, items, &chosen), &slopes)
                }
                Layer::Activation(_) => multiply(&mut slopes, &values),
            }
        }
        Ok(())
    }
}

//! A set of truths whose wrong parts do not tell it from other outputs: the alignments of CTC.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, State};
use ndarray::Array2;
use rand::Rng;
use structmin::Result;
use structmin::loss::LatentHinge;
use structmin::model::DenseLinear;
use structmin::oracle::*;
use structmin::problem::{Example, Risk};
use structmin::solver::{Catalyst, Cccp, WorkingSet};

use crate::common::{generator, run, sequences};

/// The first is the blank.
const SYMBOLS: usize = 4;

/// A symbol for each frame. With a `target`, only those that spell it once repeats and blanks are gone.
#[derive(Clone)]
struct Frames {
    len: usize,
    target: Option<Vec<usize>>,
}

impl Recurrence for Frames {
    /// The frames and the letters that are left, and the symbol after them.
    type State = [usize; 3];
    type Piece = (usize, usize);

    fn num_parts(&self) -> usize {
        self.len * SYMBOLS
    }

    fn goal(&self) -> [usize; 3] {
        [self.len, self.target.as_ref().map_or(0, Vec::len), 0]
    }

    fn last(&self) -> [usize; 3] {
        [self.len, self.goal()[1], SYMBOLS - 1]
    }

    fn rules(&self, [frames, letters, next]: [usize; 3], rules: &mut impl Rules<Self>) {
        let Some(t) = frames.checked_sub(1) else {
            return if letters == 0 {
                rules.add([], [])
            };
        };
        rules.add([[t, letters, 0]], [t * SYMBOLS]);
        for symbol in 1..SYMBOLS {
            let left = match &self.target {
                Some(target) if symbol != next => {
                    target[..letters].strip_suffix(&[symbol]).map(<[_]>::len)
                }
                _ => Some(letters),
            };
            if let Some(left) = left {
                rules.emit((t, symbol), [[t, left, symbol]], [t * SYMBOLS + symbol]);
            }
        }
    }
}

fn ctc(
    len: usize,
    target: &[usize],
) -> Result<Partial<DynamicProgram<Frames>, DynamicProgram<Frames>>> {
    let frames = |target| DynamicProgram::new(Frames { len, target });
    Partial::new(frames(None)?, frames(Some(target.to_vec()))?)
}

fn pieces(symbols: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    symbols.iter().copied().enumerate().filter(|piece| piece.1 > 0)
}

fn spelled(mut symbols: Vec<usize>) -> Vec<usize> {
    symbols.dedup();
    symbols.retain(|&symbol| symbol > 0);
    symbols
}

#[test]
fn only_the_truth_has_no_loss() -> Result<()> {
    for (len, target) in [(2, &[1][..]), (3, &[2]), (3, &[1, 2]), (4, &[3, 1]), (4, &[1, 1])] {
        let (partial, all) = (ctc(len, target)?, sequences(len, SYMBOLS));
        let outputs = all.iter().map(|symbols| partial.outputs().output(pieces(symbols)));
        let (outputs, mut truths) = (outputs.collect::<Result<Vec<_>>>()?, Vec::new());
        for right in all.iter().filter(|&symbols| spelled(symbols.clone()) == target) {
            let truth = partial.truths().output(pieces(right))?;
            for (symbols, output) in all.iter().zip(&outputs) {
                let differing = right.iter().zip(symbols).filter(|(a, b)| a != b);
                let loss: f64 = differing.map(|(&a, &b)| f64::from(a > 0) + f64::from(b > 0)).sum();
                assert_eq!(partial.task_loss(&truth, output), loss, "{right:?}, {symbols:?}");
            }
            truths.push(truth);
        }
        let check = Conformance::new(&partial).with_top_k().with_exp().with_rounds(6);
        check.with_outputs(outputs).with_truths(truths).check()?;
    }
    Ok(())
}

#[test]
fn a_beam_takes_the_truths_of_another_recurrence() -> Result<()> {
    let exact = ctc(4, &[3, 1])?;
    let beam =
        Partial::new(Beam::new(Frames { len: 4, target: None }, 50)?, exact.truths().clone())?;
    let truth = exact.truths().output(pieces(&[3, 0, 1, 1]))?;
    assert_eq!(beam.max(&[0.0; 16], Some(&truth))?.score, 7.0);
    Ok(())
}

/// Noisy frames, of which each letter takes one or two between blanks.
fn utterance(random: &mut impl Rng) -> (Array2<f64>, Vec<usize>) {
    let target = Vec::from_iter((0..3).map(|_| random.random_range(1..SYMBOLS)));
    let mut symbols = vec![0];
    for &letter in &target {
        symbols.extend(vec![letter; random.random_range(1..3)]);
        symbols.extend(vec![0; random.random_range(1..3)]);
    }
    let feature =
        |(t, own): (usize, usize)| f64::from(symbols[t] == own) + random.random_range(-0.3..0.3);
    (Array2::from_shape_fn((symbols.len(), SYMBOLS), feature), target)
}

#[test]
fn the_latent_hinge_learns_to_spell() -> Result<()> {
    let (random, model) = (&mut generator(1), DenseLinear::new(SYMBOLS, SYMBOLS)?);
    let mut example = || -> Result<_> {
        let (frames, target) = utterance(random);
        let oracle = ctc(frames.nrows(), &target)?;
        Ok((Example::partial(frames, oracle)?, target))
    };
    let train = (0..60).map(|_| Ok(example()?.0)).collect::<Result<_>>()?;
    let risk = Risk::new(model.clone(), train, LatentHinge, 0.01)?;
    let state = run(risk.clone(), Cccp::new(Catalyst::new(WorkingSet::new())), |own| {
        own.max_passes(100.0)
    })?;
    assert_relative_eq!(state.passes(), risk.oracle_calls().total() as f64 / 60.0, epsilon = 1e-9);
    let weights = state.get_best_param().unwrap();
    assert_relative_eq!(state.get_best_cost(), risk.cost(weights)?, max_relative = 1e-6);

    let mut right = 0;
    for _ in 0..100 {
        let (example, target) = example()?;
        let mut symbols = vec![0; example.input().nrows()];
        let best = example.predict(&model, &weights.to_vec())?;
        best.pieces().iter().for_each(|&(t, symbol)| symbols[t] = symbol);
        right += usize::from(spelled(symbols) == target);
    }
    assert!(right >= 95, "{right}");
    Ok(())
}
